//! Finding and reading the files of lists.

use std::path::{Path, PathBuf};

pub fn locate(path: &str, folders: &[&Path]) -> PathBuf {
    folders.iter().map(|folder| folder.join(path)).find(|path| path.exists()).unwrap_or_else(|| path.into())
}

pub(super) fn read_text(path: &Path) -> Result<String, String> {
    let bytes = std::fs::read(path).map_err(|error| format!("cannot read {}: {error}", path.display()))?;
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

/// Hands `take` each line that is neither blank nor a comment. Its complaint is given the file and line.
pub(super) fn each_line(path: &Path, mut take: impl FnMut(&str) -> Result<(), String>) -> Result<(), String> {
    let text = read_text(path)?;
    let line_end = if text.contains('\n') { '\n' } else { '\r' };
    for (number, line) in (1..).zip(text.split(line_end).map(str::trim)) {
        if !line.is_empty() && !line.starts_with('#') {
            take(line).map_err(|message| format!("{}:{number}: {message}", path.display()))?;
        }
    }
    Ok(())
}
