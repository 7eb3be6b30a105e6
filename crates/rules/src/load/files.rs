//! Finding files and reading them as text.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

/// Some fifty times the largest public rule set.
const LARGEST_FILE: u64 = 1 << 30;

/// The file itself, the `.rules` files in a folder, or the matches of a pattern, in order of name.
pub fn expand(pattern: &Path) -> Vec<PathBuf> {
    let text = pattern.to_string_lossy();
    let pattern = match pattern {
        folder if folder.is_dir() => format!("{}/*.rules", glob::Pattern::escape(&text)),
        file if file.exists() || !text.contains(['*', '?', '[']) => return vec![file.into()],
        _ => text.into_owned(),
    };
    glob::glob(&pattern).into_iter().flatten().flatten().filter(|path| !path.is_dir()).collect()
}

/// Lends `take` the text, and tells it whether any bytes had to be replaced to get it.
pub fn read<R>(path: &Path, take: impl FnOnce(&str, bool) -> R) -> io::Result<R> {
    let file = File::open(path)?;
    let mut bytes = Vec::with_capacity(file.metadata()?.len().min(LARGEST_FILE) as usize);
    if file.take(LARGEST_FILE).read_to_end(&mut bytes)? as u64 == LARGEST_FILE {
        return Err(io::Error::new(io::ErrorKind::FileTooLarge, "it is 1 GiB or larger"));
    }
    let (text, _, lossy) = encoding_rs::UTF_8.decode(&bytes);
    if lossy && text.chars().take(8).any(|c| c.is_control() && !c.is_whitespace()) {
        return Err(io::Error::new(io::ErrorKind::InvalidData, "it is not text; an archive must be unpacked first"));
    }
    // Where lines end in a carriage return alone, a leading comment would otherwise hide the whole file.
    Ok(take(&if text.contains('\n') { text } else { text.replace('\r', "\n").into() }, lossy))
}
