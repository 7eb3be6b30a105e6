//! Files fetched in ranges, perhaps out of order and over several flows, put together again.

use std::cell::Cell;
use std::collections::{BTreeMap, HashMap};
use std::sync::{Mutex, PoisonError};

use wire::Timestamp;

use crate::memory;
use crate::{BadOption, Configure, File, Options};

/// A larger range is a file of its own only.
const MAX_PIECE: u64 = 16 << 20;
/// What a download or a piece is charged besides its bytes.
const OVERHEAD: usize = 512;

thread_local!(static REFUSED: Cell<u64> = const { Cell::new(0) });

/// A proper part of a file of known size.
#[derive(Clone, Copy)]
pub struct Partial {
    pub first: u64,
    pub last: u64,
    pub size: u64,
}

/// One range, as it arrives.
pub struct Piece {
    key: Vec<u8>,
    range: Partial,
    data: Vec<u8>,
}

impl Piece {
    pub fn new(host: &[u8], name: &[u8], range: Partial) -> Option<Self> {
        (range.last - range.first < MAX_PIECE).then(|| Self {
            key: [host, b" ", name].concat(),
            range,
            data: Vec::new(),
        })
    }

    pub fn append(&mut self, data: &[u8]) {
        self.data.extend_from_slice(&data[..data.len().min(self.missing())]);
    }

    fn missing(&self) -> usize {
        (self.range.last - self.range.first + 1) as usize - self.data.len()
    }
}

struct Download {
    /// The file up to its first missing byte.
    file: File,
    size: u64,
    /// Pieces beyond that, by offset.
    ahead: BTreeMap<u64, Vec<u8>>,
    charge: usize,
    expires: Timestamp,
}

#[derive(Default)]
struct Downloads {
    by_key: HashMap<Vec<u8>, Download>,
    charge: usize,
    next_sweep: Timestamp,
}

/// The downloads under way in all flows. Its lock is taken once for each range.
pub struct Ranges {
    downloads: Mutex<Downloads>,
    memory: usize,
    timeout: u64,
}

impl Configure for Ranges {
    fn configure(options: &dyn Options) -> Result<Self, BadOption> {
        let (memory, timeout) = (options.size("memcap", 100 << 20)?, options.size("timeout", 60)?);
        Ok(Self { downloads: Mutex::default(), memory, timeout })
    }
}

impl Ranges {
    /// How many of this thread's pieces have found no room.
    pub fn refused() -> u64 {
        REFUSED.get()
    }

    /// Adds a piece, and gives the whole file if it was the last one missing.
    pub fn add(&self, piece: Piece, now: Timestamp, open: impl FnOnce() -> File) -> Option<File> {
        // The piece leaves its flow's charge for that of the downloads, which have a cap of their own.
        memory::note(-((piece.key.capacity() + piece.data.capacity()) as isize));
        memory::measure(|| self.join(piece, now, open)).0
    }

    fn join(&self, piece: Piece, now: Timestamp, open: impl FnOnce() -> File) -> Option<File> {
        let mut downloads = self.downloads.lock().unwrap_or_else(PoisonError::into_inner);
        downloads.sweep(now);
        let Downloads { by_key, charge: total, .. } = &mut *downloads;
        let charge = piece.key.len() + piece.data.len() + OVERHEAD;
        if piece.missing() > 0 {
            return None;
        }
        if *total + charge > self.memory {
            REFUSED.set(REFUSED.get() + 1);
            return None;
        }
        let Piece { key, range, data } = piece;
        let start = || Download { file: open(), size: range.size, ahead: BTreeMap::new(), charge: 0, expires: now };
        let download = by_key.entry(key.clone()).or_insert_with(start);
        download.expires = now.plus_seconds(self.timeout);
        download.charge += charge;
        *total += charge;
        download.take(range.first, data);
        if download.file.size() < download.size {
            return None;
        }
        let mut download = by_key.remove(&key)?;
        *total -= download.charge;
        download.file.close();
        Some(download.file)
    }
}

impl Downloads {
    fn sweep(&mut self, now: Timestamp) {
        if now >= self.next_sweep {
            self.next_sweep = now.plus_seconds(1);
            self.by_key.retain(|_, download| download.expires >= now);
            self.charge = self.by_key.values().map(|download| download.charge).sum();
        }
    }
}

impl Download {
    fn take(&mut self, offset: u64, data: Vec<u8>) {
        let held = self.ahead.entry(offset).or_default();
        if data.len() > held.len() {
            *held = data;
        }
        while let Some(next) = self.ahead.first_entry().filter(|next| *next.key() <= self.file.size()) {
            let (offset, data) = next.remove_entry();
            self.file.append(data.get((self.file.size() - offset) as usize..).unwrap_or_default());
        }
    }
}
