//! One file of the spool: a line with the format's version, and then batches.

use std::fs::{self, File};
use std::io::{self, BufReader, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use platform::At;

use super::batch::{Batch, HEADING, Heading};

const FIRST_LINE: &[u8; 16] = b"lapwing spool 1\n";
/// The part of it that every version has.
const NAME: &[u8] = b"lapwing spool ";

/// A place between two batches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Place {
    pub offset: u64,
    /// How many messages this process knows to lie before it.
    pub messages: u64,
}

impl Place {
    pub const FIRST: Self = Self { offset: FIRST_LINE.len() as u64, messages: 0 };

    fn after(self, length: u64, messages: u32) -> Self {
        Self { offset: self.offset + length, messages: self.messages + u64::from(messages) }
    }
}

pub struct Segment {
    pub number: u64,
    /// After what the broker has confirmed.
    pub start: Place,
    pub end: Place,
    path: PathBuf,
    /// While it is being written or read.
    file: Option<File>,
    /// The one batch of a segment for which the disk had no room.
    held: Option<Vec<u8>>,
}

impl Segment {
    /// It has no file until it is given a batch.
    pub fn new(folder: &Path, number: u64) -> Self {
        let path = folder.join(format!("{number:016}.spool"));
        Self { number, start: Place::FIRST, end: Place::FIRST, path, file: None, held: None }
    }

    pub fn number_in(name: &str) -> Option<u64> {
        name.strip_suffix(".spool").filter(|digits| digits.len() == 16)?.parse().ok()
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn is_held(&self) -> bool {
        self.held.is_some()
    }

    /// Finds the whole batches that an earlier run left after `confirmed`. If something else follows them, gives the
    /// number of messages that it is known to have had, which is at least one.
    pub fn recover(&mut self, confirmed: u64) -> io::Result<Option<u32>> {
        let mut file = BufReader::new(File::open(&self.path)?);
        let (length, mut line) = (file.get_ref().metadata()?.len(), [0; FIRST_LINE.len()]);
        if length < Place::FIRST.offset {
            return Ok(None);
        }
        file.read_exact(&mut line)?;
        if line != *FIRST_LINE && line.starts_with(NAME) {
            return Err(io::Error::other("it is a spool of another version; send it with that version, or remove it"));
        }
        self.start.offset = file.seek(SeekFrom::Start(confirmed.clamp(Place::FIRST.offset, length)))?;
        self.end = self.start;
        while self.end.offset < length {
            let mut bytes = [0; HEADING];
            let Some(heading) = file.read_exact(&mut bytes).ok().and_then(|()| Heading::parse(&bytes)) else {
                return Ok(Some(1));
            };
            let end = self.end.after(HEADING as u64 + u64::from(heading.length), heading.messages);
            if end.offset > length {
                return Ok(Some(heading.messages));
            }
            file.seek_relative(heading.length.into())?;
            self.end = end;
        }
        Ok(None)
    }

    /// On an error it is as it was before.
    pub fn append(&mut self, bytes: &[u8], messages: u32) -> io::Result<()> {
        self.write(bytes, self.end)?;
        self.end = self.end.after(bytes.len() as u64, messages);
        Ok(())
    }

    /// Makes a new segment keep a batch in memory.
    pub fn hold(&mut self, bytes: Vec<u8>, messages: u32) {
        self.end = self.end.after(bytes.len() as u64, messages);
        self.held = Some(bytes);
    }

    /// Sees to it that all that it has is on the disk.
    pub fn persist(&mut self) -> io::Result<()> {
        if let Some(bytes) = self.held.clone() {
            self.write(&bytes, Place::FIRST)?;
            self.held = None;
        }
        File::open(&self.path)?.sync_data()
    }

    fn write(&mut self, bytes: &[u8], at: Place) -> io::Result<()> {
        let is_first = at == Place::FIRST;
        let file = self.file()?;
        let begun = if is_first { At { file, offset: 0 }.write_all(FIRST_LINE) } else { Ok(()) };
        let written = begun.and_then(|()| At { file, offset: at.offset }.write_all(bytes));
        if written.is_err() {
            // If this fails too, what is left is a torn end, which the next run cuts off.
            let _ = if is_first { self.remove() } else { file.set_len(at.offset) };
        }
        written
    }

    /// The batch at a place, unless it is damaged, and the place of the next that can be found.
    pub fn read(&mut self, at: Place) -> (Option<Batch>, Place) {
        let mut bytes = [0; HEADING];
        let heading = self.read_at(&mut bytes, at.offset).and_then(|()| Heading::parse(&bytes));
        let next = heading.map(|heading| at.after(HEADING as u64 + u64::from(heading.length), heading.messages));
        match heading.zip(next).filter(|(_, next)| next.offset <= self.end.offset && next.messages <= self.end.messages)
        {
            Some((heading, next)) => {
                let mut body = vec![0; heading.length as usize];
                let batch = self.read_at(&mut body, at.offset + HEADING as u64);
                (batch.and_then(|()| Batch::from_parts(heading, body)), next)
            }
            None => (None, self.end),
        }
    }

    fn read_at(&mut self, bytes: &mut [u8], offset: u64) -> Option<()> {
        match &self.held {
            Some(held) => held.get((offset - Place::FIRST.offset) as usize..)?.read_exact(bytes).ok(),
            None => At { file: self.file().ok()?, offset }.read_exact(bytes).ok(),
        }
    }

    fn file(&mut self) -> io::Result<&File> {
        let open =
            || platform::creating_with_mode(0o640).read(true).write(true).create(true).truncate(false).open(&self.path);
        let file = self.file.take().map_or_else(open, Ok)?;
        Ok(self.file.insert(file))
    }

    pub fn close(&mut self) {
        self.file = None;
    }

    pub fn remove(&mut self) -> io::Result<()> {
        self.close();
        if self.is_held() { Ok(()) } else { fs::remove_file(&self.path) }
    }
}
