//! How far the broker has confirmed the oldest segment. Its file is also the lock on the spool.
//!
//! It holds the segment's number and an offset, in 64 bits each, and their CRC-32. Losing it only has messages sent twice.

use std::fs::{File, TryLockError};
use std::io::{self, Read, Write};
use std::path::Path;

use platform::At;

pub struct Bookmark(File);

impl Bookmark {
    pub fn open(folder: &Path) -> io::Result<Self> {
        let file = File::options().read(true).write(true).create(true).truncate(false).open(folder.join("bookmark"))?;
        match file.try_lock() {
            Ok(()) => Ok(Self(file)),
            Err(TryLockError::WouldBlock) => {
                Err(io::Error::other("another sensor uses it; give each a kafka.spool.dir"))
            }
            Err(TryLockError::Error(error)) => Err(error),
        }
    }

    pub fn get(&self) -> Option<(u64, u64)> {
        let mut bytes = [0; 20];
        At { file: &self.0, offset: 0 }.read_exact(&mut bytes).ok()?;
        let [segment, offset] = [0, 8].map(|at| bytes[at..].first_chunk().copied().map(u64::from_le_bytes));
        segment.zip(offset).filter(|&(segment, offset)| encode(segment, offset) == bytes)
    }

    pub fn set(&self, segment: u64, offset: u64) {
        if let Err(error) = (At { file: &self.0, offset: 0 }).write_all(&encode(segment, offset)) {
            log::debug!("cannot write the spool's bookmark: {error}");
        }
    }
}

fn encode(segment: u64, offset: u64) -> Vec<u8> {
    let mut bytes = [segment, offset].map(u64::to_le_bytes).concat();
    bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
    bytes
}
