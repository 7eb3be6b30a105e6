//! Where records go. Every output writes through here.
//!
//! A worker appends whole records to its own [`Buffer`] and hands them to the shared [`Sink`] in
//! large blocks. A sink never fails: what it cannot deliver is counted in its [`Health`], and the
//! next block tries again.

mod carrier;
mod file;
mod folder;
mod ledger;
mod names;
mod redis;
mod relay;
mod socket;
#[cfg(test)]
mod tests;
mod torn;

use std::fmt::Display;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use wire::Timestamp;

pub use self::carrier::{Carriage, Carried, Carrier};
pub use self::file::{Cover, FilePlan, Rotation};
pub use self::folder::{Folder, append_whole};
pub use self::names::NamePattern;
pub use self::redis::Redis;
use self::relay::{Pending, Relay};
pub use self::socket::{SocketKind, SocketPlan};
pub use self::torn::Framing;
use crate::Warn;

/// Whole records, one after another.
#[derive(Clone, Default)]
struct Block {
    bytes: Vec<u8>,
    marks: Vec<Mark>,
}

/// Where a record ends in its block, and the time of what it records.
#[derive(Clone, Copy)]
struct Mark {
    end: usize,
    time: Timestamp,
}

impl Block {
    fn records(&self) -> impl Iterator<Item = &[u8]> {
        self.marks.iter().scan(0, |start, mark| Some(&self.bytes[std::mem::replace(start, mark.end)..mark.end]))
    }
}

type Chore = Box<dyn FnOnce() + Send>;

struct Nowhere;

impl Destination for Nowhere {
    fn write(&mut self, _: &Block, _: &Health) {}
}

trait Destination: Send {
    fn write(&mut self, block: &Block, health: &Health);
    /// Does work on files of its own that holds `size` bytes. Says whether it was taken.
    fn run(&mut self, _size: usize, chore: Chore) -> bool {
        chore();
        true
    }
    /// Lets go of a file that someone else has moved away.
    fn reopen(&mut self, _health: &Health) {}
    /// Finishes delivery, as far as that is possible.
    fn close(&mut self, _health: &Health) {}
    /// What it has been told so far, if another thread carries that out.
    fn pending(&self) -> Option<Pending> {
        None
    }
}

/// The count of what one destination has lost.
pub struct Health {
    name: String,
    warn: Warn,
    warned: AtomicBool,
    lost: AtomicU64,
}

impl Health {
    pub fn new(name: impl Display, warn: Warn) -> Arc<Self> {
        Arc::new(Self { name: name.to_string(), warn, warned: AtomicBool::new(false), lost: AtomicU64::new(0) })
    }

    /// Counts the loss, and reports it if it is the first.
    pub fn lose(&self, records: usize, cause: impl Display) {
        self.lost.fetch_add(records as u64, Relaxed);
        if !self.warned.swap(true, Relaxed) {
            let name = &self.name;
            (self.warn)(&format!("cannot write to {name}: {cause}; its records are lost until it recovers"));
        }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn lost(&self) -> u64 {
        self.lost.load(Relaxed)
    }
}

pub struct Sink {
    destination: Mutex<Box<dyn Destination>>,
    health: Arc<Health>,
    block_size: usize,
}

impl Sink {
    /// Large enough to make system calls rare, and small enough to stay in the processor's cache.
    pub const BLOCK_SIZE: usize = 128 << 10;

    pub fn file(plan: FilePlan, block_size: usize, health: Arc<Health>) -> std::io::Result<Arc<Self>> {
        let (never_waits, file) = (plan.never_waits, file::RotatingFile::open(plan, &health)?);
        if never_waits {
            Self::relayed(file, block_size, health)
        } else {
            Ok(Self::new(Box::new(file), block_size, health))
        }
    }

    /// A file that is not touched before its first record.
    pub fn lazy_file(plan: FilePlan, health: Arc<Health>) -> Arc<Self> {
        let file = || file::LazyFile::Planned(Box::new(plan.clone()));
        let relayed = plan.never_waits.then(|| Self::relayed(file(), Self::BLOCK_SIZE, health.clone()));
        relayed.and_then(Result::ok).unwrap_or_else(|| Self::new(Box::new(file()), Self::BLOCK_SIZE, health))
    }

    pub fn socket(plan: SocketPlan, block_size: usize, health: Arc<Health>) -> std::io::Result<Arc<Self>> {
        Self::relayed(socket::Socket::new(plan), block_size, health)
    }

    pub fn redis(redis: Redis, block_size: usize, health: Arc<Health>) -> std::io::Result<Arc<Self>> {
        Self::relayed(redis, block_size, health)
    }

    fn relayed(to: impl Destination + 'static, block_size: usize, health: Arc<Health>) -> std::io::Result<Arc<Self>> {
        Ok(Self::new(Box::new(Relay::start(to, health.clone())?), block_size, health))
    }

    /// A thread for the work of a [`Folder`].
    pub fn for_chores(health: Arc<Health>) -> std::io::Result<Arc<Self>> {
        Self::relayed(Nowhere, Self::BLOCK_SIZE, health)
    }

    /// Discards what it is given.
    pub fn nowhere(health: Arc<Health>) -> Arc<Self> {
        Self::new(Box::new(Nowhere), Self::BLOCK_SIZE, health)
    }

    fn new(destination: Box<dyn Destination>, block_size: usize, health: Arc<Health>) -> Arc<Self> {
        Arc::new(Self { destination: Mutex::new(destination), health, block_size })
    }

    pub fn reopen(&self) {
        self.destination().reopen(&self.health);
        let pending = self.destination().pending();
        pending.map(Pending::wait);
    }

    pub fn close(&self) {
        self.destination().close(&self.health);
        let pending = self.destination().pending();
        if let Some(waiting @ 1..) = pending.map(Pending::wait) {
            self.health.lose(waiting, "the reader has stalled");
        }
    }

    fn destination(&self) -> MutexGuard<'_, Box<dyn Destination>> {
        self.destination.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// One worker's records on their way to a sink.
pub struct Buffer {
    block: Block,
    whole: usize,
    sink: Arc<Sink>,
}

impl Buffer {
    pub fn new(sink: Arc<Sink>) -> Self {
        Self { block: Block::default(), whole: 0, sink }
    }

    #[inline]
    pub fn record(&mut self, time: Timestamp, write: impl FnOnce(&mut Vec<u8>)) {
        // A panic in the previous call may have left half a record.
        self.block.bytes.truncate(self.whole);
        write(&mut self.block.bytes);
        self.whole = self.block.bytes.len();
        self.block.marks.push(Mark { end: self.whole, time });
        if self.whole >= self.sink.block_size {
            self.flush();
        }
    }

    pub fn flush(&mut self) {
        if !self.block.marks.is_empty() {
            self.sink.destination().write(&self.block, &self.sink.health);
            self.block.marks.clear();
            self.whole = 0;
        }
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        self.flush();
    }
}
