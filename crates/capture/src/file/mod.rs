//! Reads pcap and pcapng, from files and streams, compressed or not.
//!
//! Bytes are read straight into a batch's buffer and parsed where they lie. Only the incomplete
//! record at the end of a buffer is copied, to start the next one.

mod pcap;
mod pcapng;
mod record;
mod source;
#[cfg(test)]
mod tests;

use std::fs::File;
use std::io::{self, ErrorKind, Read};

use crate::batch::Place;
use crate::{Batch, Filter, Input, ReadError};
use pcap::Pcap;
use pcapng::Pcapng;
use record::{Record, Stop};
use source::Source;

/// Small enough to stay in a core's cache between the read and the inspection.
const BATCH_SIZE: usize = 128 << 10;

enum Format {
    Pcap(Pcap),
    Pcapng(Pcapng),
}

pub struct Reader {
    source: Source,
    /// Whether to wait for a full batch. A live stream's frames are passed on as they come.
    fills_batches: bool,
    format: Format,
    filter: Option<Filter>,
    /// Read, but not yet parsed.
    unparsed: Vec<u8>,
    packets_read: u64,
    next_number: u64,
    /// How the source ended. What it gave before that is delivered first.
    source_end: Option<io::Result<()>>,
    /// How the capture ended, until the caller has been told.
    end: Option<Result<(), ReadError>>,
}

impl Reader {
    pub fn open(input: &Input) -> Result<Self, ReadError> {
        let reader = match input {
            Input::Stdin => Self::new(io::stdin()),
            Input::File(path) => Self::new(File::open(path)?),
        };
        Ok(Self { fills_batches: input.size().is_some(), ..reader? })
    }

    pub fn new(stream: impl Read + Send + 'static) -> Result<Self, ReadError> {
        let mut source = Source::new(stream)?;
        let start = source::read_up_to(&mut source, pcap::HEADER_SIZE)?;
        let (format, unparsed) = match Pcap::new(&start)? {
            Some(pcap) => (Format::Pcap(pcap), Vec::new()),
            None if Pcapng::recognises(&start) => (Format::Pcapng(Pcapng::default()), start),
            None => return Err(ReadError::NotACapture(source::describe(&start))),
        };
        Ok(Self {
            source,
            fills_batches: false,
            format,
            filter: None,
            unparsed,
            packets_read: 0,
            next_number: 1,
            source_end: None,
            end: None,
        })
    }

    /// Frames that the filter rejects are left out, and get no number.
    pub fn set_filter(&mut self, filter: Filter) {
        self.filter = Some(filter);
    }

    /// Numbers frames on from those of an earlier capture.
    pub fn set_next_number(&mut self, number: u64) {
        self.next_number = number;
    }

    pub fn next_number(&self) -> u64 {
        self.next_number
    }

    /// How much of the file has been read, before any decompression.
    pub fn bytes_read(&self) -> u64 {
        self.source.bytes_read()
    }

    /// Replaces the batch's frames with at least one more, or returns false at the end. An error
    /// comes only after every frame before it, and ends the capture.
    pub fn fill(&mut self, batch: &mut Batch) -> Result<bool, ReadError> {
        batch.places.clear();
        batch.first_number = self.next_number;
        let mut wanted = 0;
        let mut filled = self.unparsed.len();
        grow(&mut batch.buffer, BATCH_SIZE.max(filled + 1));
        batch.buffer[..filled].copy_from_slice(&self.unparsed);
        while self.end.is_none() {
            grow(&mut batch.buffer, wanted);
            filled += self.read(&mut batch.buffer[filled..]);
            let (parsed, stop) = self.parse(batch, filled);
            match stop {
                Stop::Wants(size) => {
                    wanted = size;
                    self.end = self.source_end.take().map(|end| self.judge_end(end, parsed < filled));
                }
                Stop::Corrupt(reason) => self.end = Some(Err(self.corrupt(reason))),
                Stop::Filter(error) => self.end = Some(Err(ReadError::Filter(*error))),
            }
            if !batch.is_empty() {
                self.unparsed.clear();
                self.unparsed.extend_from_slice(&batch.buffer[parsed..filled]);
                self.next_number += batch.len() as u64;
                return Ok(true);
            }
            if parsed > 0 {
                batch.buffer.copy_within(parsed..filled, 0);
                filled -= parsed;
            }
        }
        self.end.replace(Ok(())).transpose().map(|_| false)
    }

    fn read(&mut self, space: &mut [u8]) -> usize {
        let mut count = 0;
        while count < space.len() && (count == 0 || self.fills_batches) && self.source_end.is_none() {
            match self.source.read(&mut space[count..]) {
                Ok(0) => self.source_end = Some(Ok(())),
                Ok(more) => count += more,
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => self.source_end = Some(Err(error)),
            }
        }
        count
    }

    /// Lists the frames among the first `filled` bytes of the batch, and says how far it got.
    fn parse(&mut self, batch: &mut Batch, filled: usize) -> (usize, Stop) {
        let (buffer, places) = (&batch.buffer[..filled], &mut batch.places);
        let (parsed, mut stop) = match &mut self.format {
            Format::Pcap(pcap) => list(buffer, places, |rest| pcap.record(rest)),
            Format::Pcapng(pcapng) => list(buffer, places, |rest| pcapng.record(rest)),
        };
        self.packets_read += places.len() as u64;
        if let Some(filter) = &mut self.filter {
            let mut failure = None;
            let mut accepts = |place: &Place| filter.accepts(&place.frame(buffer, 0));
            places
                .retain(|place| failure.is_none() && accepts(place).map_err(|error| failure = Some(error)) == Ok(true));
            stop = failure.map_or(stop, |error| Stop::Filter(Box::new(error)));
        }
        (parsed, stop)
    }

    fn judge_end(&self, end: io::Result<()>, within_record: bool) -> Result<(), ReadError> {
        match end {
            Ok(()) if !within_record => Ok(()),
            Err(error) if error.raw_os_error().is_some() => Err(error.into()),
            Err(error) if error.kind() != ErrorKind::UnexpectedEof => Err(self.corrupt(error)),
            _ => Err(ReadError::CutShort { packets: self.packets_read }),
        }
    }

    fn corrupt(&self, reason: impl ToString) -> ReadError {
        ReadError::Corrupt { packets: self.packets_read, reason: reason.to_string() }
    }
}

/// Adds the places of the frames in `buffer`, and says how far it got.
#[inline(never)]
fn list(
    buffer: &[u8],
    places: &mut Vec<Place>,
    mut record: impl FnMut(&[u8]) -> Result<Record, Stop>,
) -> (usize, Stop) {
    let mut at = 0;
    loop {
        let Record { size, frame } = match record(&buffer[at..]) {
            Ok(record) => record,
            Err(stop) => return (at, stop),
        };
        if let Some(place) = frame {
            places.push(Place { start: place.start + at as u32, ..place });
        }
        at += size;
    }
}

fn grow(buffer: &mut Vec<u8>, size: usize) {
    if buffer.len() < size {
        buffer.resize(size, 0);
    }
}
