//! Files carried by transactions.
//!
//! A file keeps only what [`FileSettings`] asks for: a window for `file.data`, running hashes, its
//! first bytes for the type, and the bytes that the store has yet to write.

mod chunks;
mod hashes;
mod magic;
mod mime;
mod ranges;
mod store;
#[cfg(test)]
mod tests;

use flow::Direction;
use wire::Timestamp;

pub(crate) use self::chunks::{Arriving, Chunks};
use self::hashes::Hashes;
use self::magic::Magic;
pub use self::ranges::{Partial, Piece, Ranges};
pub use self::store::{Store, StoreDecision};
use crate::{Body, BodyLimits};

/// What rules and logs want to know of files. Nothing else is worked out.
#[derive(Clone, Debug, Default)]
pub struct FileSettings {
    /// Whether any rule looks at `file.data`.
    pub inspect: bool,
    pub md5: bool,
    pub sha1: bool,
    pub sha256: bool,
    /// Whether to work out each file's type.
    pub magic: bool,
    /// Whether to work out its media type, which takes far less.
    pub mime: bool,
    /// How each file starts out: `Store` to keep them all, `Undecided` where rules choose.
    pub store: StoreDecision,
    /// The reassembly depth for flows that carry a file to be stored, where 0 is no limit.
    pub store_depth: Option<u32>,
}

impl FileSettings {
    /// Adds what `other` wants to know. Only logs decide whether files can be stored.
    pub fn join(&mut self, other: &Self) {
        self.inspect |= other.inspect;
        self.md5 |= other.md5;
        self.sha1 |= other.sha1;
        self.sha256 |= other.sha256;
        self.magic |= other.magic;
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileState {
    Open,
    Closed,
    /// Ended early or with bytes missing.
    Truncated,
}

/// What only `files.log` tells.
#[derive(Debug, Default)]
struct Description {
    mime_type: Option<&'static str>,
    /// Those of its first and its latest bytes, and its size by then.
    times: Option<(Timestamp, Timestamp)>,
    timed_size: u64,
}

/// A file in transit. A parser pushes it on its transaction's `meta.files`.
#[derive(Debug)]
pub struct File {
    /// Counts from 1 in each flow. It is set when the parser's call returns.
    pub id: u32,
    pub name: Vec<u8>,
    pub direction: Direction,
    /// The first and last byte of a partial transfer.
    pub range: Option<(u64, u64)>,
    /// Whether its fileinfo record has been written.
    pub logged: bool,
    state: FileState,
    size: u64,
    missing: u64,
    has_gaps: bool,
    /// Whether `content` is still the whole file, so that `magic` needs no copy of its start.
    is_magic_in_content: bool,
    description: Option<Box<Description>>,
    content: Option<Body>,
    hashes: Option<Box<Hashes>>,
    magic: Option<Box<Magic>>,
    store: Option<Box<Store>>,
}

impl File {
    pub fn open(name: &[u8], direction: Direction, limits: BodyLimits, settings: &FileSettings) -> Self {
        Self {
            id: 0,
            name: name.to_vec(),
            direction,
            range: None,
            logged: false,
            state: FileState::Open,
            size: 0,
            missing: 0,
            has_gaps: false,
            is_magic_in_content: true,
            description: settings.mime.then(Box::default),
            content: settings.inspect.then(|| Body::new(limits)),
            hashes: (settings.md5 || settings.sha1 || settings.sha256).then(|| Box::new(Hashes::new(settings))),
            magic: settings.magic.then(Box::default),
            store: (settings.store != StoreDecision::Discard).then(|| Box::new(Store::new(settings.store))),
        }
    }

    /// Has `file.data` inspected as bytes come, as prevention needs.
    pub fn inspect_eagerly(&mut self) {
        if let Some(content) = &mut self.content {
            content.eager = true;
        }
    }

    /// Adds the next bytes, unless the file has ended.
    pub fn append(&mut self, data: &[u8]) {
        let is_doubled = self.content.as_ref().is_some_and(|it| it.size() == self.size && it.stays_whole(data.len()));
        if !(is_doubled && self.is_magic_in_content) {
            self.keep_for_magic(data);
        }
        self.show(data);
        self.absorb(data);
    }

    /// Adds bytes to `file.data` alone, for a file that rules see in another form than it travels in.
    pub fn show(&mut self, data: &[u8]) {
        if let Some(content) = self.content.as_mut().filter(|_| self.state == FileState::Open) {
            content.append(data);
        }
    }

    /// Adds the next bytes to all but `file.data`.
    pub fn append_unseen(&mut self, data: &[u8]) {
        self.keep_for_magic(data);
        self.absorb(data);
    }

    fn keep_for_magic(&mut self, data: &[u8]) {
        if let Some(magic) = self.magic.as_mut().filter(|_| self.state == FileState::Open) {
            if std::mem::take(&mut self.is_magic_in_content) {
                self.content.iter().for_each(|content| magic.update(content.kept()));
            }
            magic.update(data);
        }
    }

    fn absorb(&mut self, data: &[u8]) {
        if self.state != FileState::Open {
            return;
        }
        if let Some(description) = self.description.as_mut().filter(|_| self.size == 0 && !data.is_empty()) {
            description.mime_type = mime::media_type(data);
        }
        self.size = self.size.saturating_add(data.len() as u64);
        if let Some(hashes) = &mut self.hashes {
            hashes.update(data);
        }

        if let Some(store) = &mut self.store {
            store.hold(data);
        }
    }

    /// Notes that `length` bytes were lost.
    pub fn gap(&mut self, length: u64) {
        if self.state == FileState::Open {
            self.size = self.size.saturating_add(length);
            self.missing = self.missing.saturating_add(length);
            self.has_gaps = true;
        }
    }

    pub fn close(&mut self) {
        self.finish(if self.has_gaps { FileState::Truncated } else { FileState::Closed });
    }

    pub fn truncate(&mut self) {
        self.finish(FileState::Truncated);
    }

    fn finish(&mut self, state: FileState) {
        if self.state == FileState::Open {
            self.state = state;
            if let Some(hashes) = &mut self.hashes {
                hashes.finish();
            }
        }
    }

    pub fn state(&self) -> FileState {
        self.state
    }

    pub fn size(&self) -> u64 {
        self.size
    }

    pub fn has_gaps(&self) -> bool {
        self.has_gaps
    }

    /// How many of its bytes were lost.
    pub fn missing(&self) -> u64 {
        self.missing
    }

    pub fn mime_type(&self) -> Option<&'static str> {
        self.description.as_ref()?.mime_type
    }

    /// Takes `time` for that of the bytes that have come since the last call.
    pub fn note_time(&mut self, time: Timestamp) {
        if let Some(description) = self.description.as_mut().filter(|it| it.timed_size < self.size) {
            description.times = Some((description.times.map_or(time, |(first, _)| first), time));
            description.timed_size = self.size;
        }
    }

    pub fn times(&self) -> Option<(Timestamp, Timestamp)> {
        self.description.as_ref()?.times
    }

    pub fn content(&self) -> Option<&Body> {
        self.content.as_ref()
    }

    /// Known once the whole file has been seen.
    pub fn md5(&self) -> Option<&[u8; 16]> {
        self.hashes.as_ref().filter(|_| self.state == FileState::Closed)?.md5.as_ref()
    }

    /// Known once the whole file has been seen.
    pub fn sha1(&self) -> Option<&[u8; 20]> {
        self.hashes.as_ref().filter(|_| self.state == FileState::Closed)?.sha1.as_ref()
    }

    /// Known once the file has ended, even if truncated, as it names the file in the store.
    pub fn sha256(&self) -> Option<&[u8; 32]> {
        self.hashes.as_ref()?.sha256.as_ref()
    }

    /// The file's type in libmagic's words, known once enough bytes have come or the file has ended.
    pub fn magic(&self) -> Option<&str> {
        let content = self.content.as_ref().filter(|_| self.is_magic_in_content).map_or(&[][..], Body::kept);
        self.magic.as_ref()?.description(content, self.state != FileState::Open)
    }

    /// `None` where the file could never be stored.
    pub fn store(&self) -> Option<&Store> {
        self.store.as_deref()
    }
}
