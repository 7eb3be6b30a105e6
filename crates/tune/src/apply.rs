//! Makes changes, each only once the way back is on disk.

use std::fs::File;
use std::io::{self, Seek, Write};
use std::path::{Path, PathBuf};

use crate::Change;
use crate::read::command;

const HEAD: &str =
    "#!/bin/sh\n# Takes back the changes of `lapwing tune --apply`, last first.\nPATH=$PATH:/usr/sbin:/sbin\n";

pub struct UndoScript {
    path: PathBuf,
    file: File,
    lines: Vec<String>,
}

impl UndoScript {
    /// An existing script may hold the only record of the original settings, so it is never replaced.
    pub fn create(path: &Path) -> io::Result<Self> {
        let file = platform::creating_with_mode(0o755).write(true).create_new(true).open(path)?;
        Ok(Self { path: path.to_owned(), file, lines: Vec::new() })
    }

    /// Runs a change. The inner error is the complaint of a command that failed.
    pub fn apply(&mut self, change: &Change) -> io::Result<Result<(), String>> {
        self.lines.push(change.undo.clone());
        self.save()?;
        let output = command("sh").args(["-c", &change.command]).output()?;
        if output.status.success() {
            return Ok(Ok(()));
        }
        self.lines.pop();
        self.save()?;
        Ok(Err(String::from_utf8_lossy(&output.stderr).split_whitespace().collect::<Vec<_>>().join(" ")))
    }

    /// Whether anything was changed. If not, the script is removed.
    pub fn finish(self) -> io::Result<bool> {
        if self.lines.is_empty() {
            std::fs::remove_file(&self.path)?;
        }
        Ok(!self.lines.is_empty())
    }

    fn save(&mut self) -> io::Result<()> {
        let text = self.lines.iter().rev().fold(HEAD.to_owned(), |text, line| text + line + "\n");
        self.file.rewind()?;
        self.file.write_all(text.as_bytes())?;
        self.file.set_len(text.len() as u64)
    }
}
