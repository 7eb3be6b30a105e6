//! A dataset's saved state, which survives a crash.
//!
//! The file itself is only ever replaced whole. Changes since then are appended to `FILE.journal`
//! as they happen, and read back at the next start.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use platform::At;

use super::files;

const JOURNAL_HEADER: &str = "lapwing dataset journal 1\n";

pub struct Saved {
    path: PathBuf,
    journal: Option<File>,
    /// The bytes of the journal that are whole lines.
    length: u64,
    /// How many changes there have been since the file was last due to be replaced.
    pub changes: usize,
}

impl Saved {
    pub fn new(path: PathBuf) -> Self {
        Self { path, journal: None, length: 0, changes: 0 }
    }

    fn journal_path(&self) -> PathBuf {
        self.path.with_added_extension("journal")
    }

    /// The lines that an interrupted run added, or else removed.
    pub fn recover(&mut self) -> Result<Vec<(bool, String)>, String> {
        let path = self.journal_path();
        let text = if path.exists() { files::read_text(&path)? } else { String::new() };
        // A last line with no end was torn by the crash.
        self.length = text.rfind('\n').map_or(0, |last| last as u64 + 1);
        let mut lines = text.split_inclusive('\n').filter(|line| line.ends_with('\n'));
        if lines.next().is_some_and(|header| header != JOURNAL_HEADER) {
            return Err(format!("{} is not a journal that this version can read", path.display()));
        }
        Ok(lines
            .filter_map(|line| line.trim_end().split_at_checked(1))
            .map(|(sign, line)| (sign == "+", line.to_owned()))
            .collect())
    }

    /// A line that is written only in part is overwritten by the next.
    pub fn record(&mut self, added: bool, line: &str) -> io::Result<()> {
        let journal = match &mut self.journal {
            Some(journal) => journal,
            None => {
                let journal = File::options().create(true).write(true).truncate(false).open(self.journal_path())?;
                journal.set_len(self.length)?;
                self.journal.insert(journal)
            }
        };
        let header = if self.length == 0 { JOURNAL_HEADER } else { "" };
        let text = format!("{header}{}{line}\n", if added { '+' } else { '-' });
        self.changes += 1;
        At { file: journal, offset: self.length }.write_all(text.as_bytes())?;
        self.length += text.len() as u64;
        Ok(())
    }

    /// If it fails, the file and the journal stay as they were.
    pub fn replace(&mut self, lines: &[String]) -> io::Result<()> {
        // Even then the next attempt must wait for many changes, or each would write the whole set.
        self.changes = 0;
        let draft = self.path.with_added_extension("new");
        if let Err(error) = write_synced(&draft, lines).and_then(|()| fs::rename(&draft, &self.path)) {
            // There may be none.
            let _ = fs::remove_file(&draft);
            return Err(io::Error::new(error.kind(), format!("cannot save {}: {error}", self.path.display())));
        }
        (self.journal, self.length) = (None, 0);
        if self.journal_path().exists() { fs::remove_file(self.journal_path()) } else { Ok(()) }
    }
}

fn write_synced(path: &Path, lines: &[String]) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    let mut file = BufWriter::new(File::create(path)?);
    lines.iter().try_for_each(|line| writeln!(file, "{line}"))?;
    file.into_inner()?.sync_all()
}
