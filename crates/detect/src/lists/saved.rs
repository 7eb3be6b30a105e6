//! A dataset's saved state, which survives a crash.
//!
//! The file itself is only ever replaced whole. Changes since then are appended to `FILE.journal`
//! as they happen, and read back at the next start.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use super::files;

const JOURNAL_HEADER: &str = "lapwing dataset journal 1\n";

pub struct Saved {
    path: PathBuf,
    journal: Option<File>,
    /// How many changes the journal holds.
    pub changes: usize,
}

impl Saved {
    pub fn new(path: PathBuf) -> Self {
        Self { path, journal: None, changes: 0 }
    }

    fn journal_path(&self) -> PathBuf {
        self.path.with_added_extension("journal")
    }

    /// The lines that an interrupted run added, or else removed.
    pub fn recover(&self) -> Result<Vec<(bool, String)>, String> {
        let path = self.journal_path();
        let text = if path.exists() { files::read_text(&path)? } else { String::new() };
        // A last line with no end was torn by the crash.
        let mut lines = text.split_inclusive('\n').filter(|line| line.ends_with('\n'));
        if lines.next().is_some_and(|header| header != JOURNAL_HEADER) {
            return Err(format!("{} is not a journal that this version can read", path.display()));
        }
        Ok(lines
            .filter_map(|line| line.trim_end().split_at_checked(1))
            .map(|(sign, line)| (sign == "+", line.to_owned()))
            .collect())
    }

    pub fn record(&mut self, added: bool, line: &str) -> io::Result<()> {
        let journal = match &mut self.journal {
            Some(journal) => journal,
            None => {
                let mut journal = File::create(self.journal_path())?;
                journal.write_all(JOURNAL_HEADER.as_bytes())?;
                self.journal.insert(journal)
            }
        };
        self.changes += 1;
        journal.write_all(format!("{}{line}\n", if added { '+' } else { '-' }).as_bytes())
    }

    pub fn replace(&mut self, lines: &[String]) -> io::Result<()> {
        let named =
            |error: io::Error| io::Error::new(error.kind(), format!("cannot save {}: {error}", self.path.display()));
        let draft = self.path.with_added_extension("new");
        write_synced(&draft, lines).and_then(|()| fs::rename(&draft, &self.path)).map_err(named)?;
        (self.journal, self.changes) = (None, 0);
        if self.journal_path().exists() { fs::remove_file(self.journal_path()) } else { Ok(()) }
    }
}

fn write_synced(path: &Path, lines: &[String]) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    let mut file = BufWriter::new(File::create(path)?);
    lines.iter().try_for_each(|line| writeln!(file, "{line}"))?;
    file.into_inner()?.sync_all()
}
