//! The names of an output's files: made from a pattern, and recognised again for pruning.

use std::path::{Path, PathBuf};

use jiff::Zoned;
use jiff::fmt::strtime;

/// A path in which `%` starts a `strftime` conversion. The folder is taken literally.
#[derive(Clone, Debug)]
pub struct NamePattern {
    folder: PathBuf,
    pattern: String,
}

/// What is put after a file's name when it is moved aside.
const STAMP: &str = ".%Y%m%dT%H%M%S";

impl NamePattern {
    /// `None` if the pattern has a conversion that is not known.
    pub fn new(folder: &Path, pattern: &str) -> Option<Self> {
        strtime::format(pattern, &Zoned::now()).ok()?;
        Some(Self { folder: folder.to_owned(), pattern: pattern.to_owned() })
    }

    /// Another name in the same folder. It must have no `%`.
    pub fn renamed(self, pattern: String) -> Self {
        Self { pattern, ..self }
    }

    pub fn varies(&self) -> bool {
        self.pattern.contains('%')
    }

    pub fn unexpanded(&self) -> PathBuf {
        self.folder.join(&self.pattern)
    }

    pub fn path_at(&self, time: &Zoned) -> PathBuf {
        self.folder.join(time.strftime(&self.pattern).to_string())
    }

    /// The file of this pattern's that was changed last.
    pub fn latest_in(&self, folder: &Path) -> Option<PathBuf> {
        let files = folder.read_dir().ok()?.flatten();
        let own = files.filter(|file| file.file_name().to_str().is_some_and(|name| self.owns(name)));
        Some(own.max_by_key(|file| file.metadata().and_then(|about| about.modified()).ok())?.path())
    }

    /// Whether this pattern could have given a file that name, counting [`set_aside`] and [`unused`].
    pub fn owns(&self, name: &str) -> bool {
        let pattern = self.pattern.rsplit('/').next().unwrap_or_default();
        let sample = Zoned::now();
        let Some(rest) = strip_pattern(name, pattern, &sample) else { return false };
        let stamped = strip_pattern(rest, STAMP, &sample);
        let rest = stamped.unwrap_or(rest);
        let is_serial = |rest: &str| rest.strip_prefix('_').is_some_and(|digits| digits.parse::<u32>().is_ok());
        rest.is_empty() || (is_serial(rest) && (stamped.is_some() || self.varies()))
    }
}

/// What is left of `name` after text of the pattern's shape.
fn strip_pattern<'a>(mut name: &'a str, mut pattern: &str, sample: &Zoned) -> Option<&'a str> {
    while let Some(at) = pattern.find('%') {
        name = name.strip_prefix(&pattern[..at])?;
        let length = pattern[at + 1..].find(|c: char| c.is_ascii_alphabetic() || c == '%')? + 2;
        let (conversion, rest) = pattern[at..].split_at(length);
        let mut letters = name.chars();
        for like in sample.strftime(conversion).to_string().chars() {
            letters.next().filter(|&found| is_same_kind(found, like))?;
        }
        (name, pattern) = (letters.as_str(), rest);
    }
    name.strip_prefix(pattern)
}

fn is_same_kind(a: char, b: char) -> bool {
    a == b || (a.is_ascii_digit() && b.is_ascii_digit()) || (a.is_ascii_alphabetic() && b.is_ascii_alphabetic())
}

/// A free name to move the file at `path` to.
pub fn set_aside(path: &Path, time: &Zoned) -> PathBuf {
    unused(with_suffix(path, &time.strftime(STAMP).to_string()))
}

/// `path`, with a serial number if it is taken.
pub fn unused(path: PathBuf) -> PathBuf {
    let numbered = (1_u32..).map(|serial| with_suffix(&path, &format!("_{serial}")));
    std::iter::once(path.clone()).chain(numbered).find(|path| !path.exists()).unwrap_or(path)
}

fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}
