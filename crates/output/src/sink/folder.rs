//! A folder of many small files, kept to a disk budget.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::SystemTime;

use super::ledger::Ledger;
use super::{Health, Sink};

pub struct Folder {
    pub root: PathBuf,
    pub health: Arc<Health>,
    budget: Option<(u64, Mutex<Ledger>)>,
    /// The thread that does its work, where workers must not wait for the disk.
    pub relay: Option<Arc<Sink>>,
}

/// What a piece of work that waits is taken to hold besides its bytes.
const PER_CHORE: usize = 512;

impl Folder {
    /// `is_own` tells the names that the output gives from any others, which are never deleted.
    pub fn open(root: PathBuf, budget: Option<u64>, is_own: fn(&str) -> bool, health: Arc<Health>) -> io::Result<Self> {
        fs::create_dir_all(&root)?;
        let is_own = |path: &Path| path.file_name().and_then(|name| name.to_str()).is_some_and(is_own);
        let ledger = budget.map(|_| Ledger::of_earlier_runs(&root, 1, &is_own)).transpose()?;
        Ok(Self { root, health, budget: budget.zip(ledger.map(Mutex::new)), relay: None })
    }

    /// For checking settings, which must leave the disk alone.
    pub fn unopened(root: PathBuf, health: Arc<Health>) -> Self {
        Self { root, health, budget: None, relay: None }
    }

    /// Does work that holds `size` bytes, now or in its turn. Work that finds too much waiting is counted as lost.
    pub fn run(self: &Arc<Self>, size: usize, work: impl FnOnce(&Self) + Send + 'static) -> bool {
        let Some(relay) = &self.relay else {
            work(self);
            return true;
        };
        let this = self.clone();
        let is_taken = relay.destination().run(size + PER_CHORE, Box::new(move || work(&this)));
        if !is_taken {
            self.health.lose(1, "the disk is not keeping up");
        }
        is_taken
    }

    /// Adds to a file in its turn.
    pub fn append_soon(self: &Arc<Self>, name: String, bytes: Vec<u8>) {
        self.run(bytes.capacity(), move |folder| folder.append(&name, &bytes));
    }

    /// Adds to a file, all or nothing. A failure is counted.
    pub fn append(&self, name: &str, bytes: &[u8]) {
        let path = self.root.join(name);
        match append_whole(&path, bytes) {
            Ok(()) => self.charge(path, bytes.len() as u64),
            Err(error) => self.health.lose(1, error),
        }
    }

    /// Moves a finished file in. If it is there already, it only gets a new date.
    pub fn adopt(&self, finished: &Path, name: &str) -> io::Result<()> {
        let path = self.root.join(name);
        if let Ok(existing) = File::options().write(true).open(&path) {
            existing.set_modified(SystemTime::now())?;
            return fs::remove_file(finished);
        }
        let size = fs::metadata(finished)?.len();
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        fs::rename(finished, &path)?;
        self.charge(path, size);
        Ok(())
    }

    fn charge(&self, path: PathBuf, size: u64) {
        if let Some((budget, ledger)) = &self.budget {
            let mut ledger = ledger.lock().unwrap_or_else(PoisonError::into_inner);
            ledger.add(path, size);
            ledger.prune(*budget, usize::MAX);
        }
    }
}

/// Appends all of `bytes` to a file, which it creates if need be, or none of them.
pub fn append_whole(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut file = File::options().create(true).append(true).open(path)?;
    let before = file.metadata()?.len();
    let take_back = |file: &File| if before == 0 { fs::remove_file(path) } else { file.set_len(before) };
    file.write_all(bytes).or_else(|error| take_back(&file).and(Err(error)))
}
