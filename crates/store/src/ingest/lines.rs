//! A log file, plain or gzipped, as lines.

use std::fs::{File, Metadata};
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use flate2::read::MultiGzDecoder;
use platform::At;

use crate::{Error, Event};

/// The longest line. A longer one is counted as unreadable.
const MAX_LINE: usize = 16 << 20;
/// A file is no EVE log if none of this many lines at its start is a record.
const LINES_TO_RECOGNISE: usize = 100;
const GZIP: &[u8] = b"\x1f\x8b";

/// How files that are mistaken for logs start, and what to say of them.
const MISTAKES: &[(&[&[u8]], &str)] = &[
    (&[b"\xff\xfe", b"\xfe\xff"], "it is UTF-16; save it as UTF-8"),
    (&[b"\xd4\xc3\xb2\xa1", b"\xa1\xb2\xc3\xd4", b"\x4d\x3c\xb2\xa1", b"\n\r\r\n"], "it is a capture, not an EVE log"),
    (&[b"\x28\xb5\x2f\xfd", b"\xfd7zXZ", b"BZh", b"PK\x03\x04"], "it is compressed, and not with gzip; unpack it"),
];

/// An open log. It stays readable if its file is renamed or deleted.
#[derive(Debug)]
pub struct Log {
    pub(super) path: PathBuf,
    pub(super) file: File,
}

impl Log {
    /// Fails if the file holds something else than EVE records. It may be empty.
    pub fn open(path: &Path) -> Result<Self, Error> {
        let log = Self::open_unchecked(path)?;
        match log.fault().map_err(|error| log.error(error))? {
            Some(fault) => Err(log.error(fault)),
            None => Ok(log),
        }
    }

    pub(super) fn open_unchecked(path: &Path) -> Result<Self, Error> {
        let open = || {
            // Opening a named pipe would wait for its writer.
            if path.metadata()?.is_file() {
                File::open(path)
            } else {
                Err(io::Error::other("it is not a regular file"))
            }
        };
        Ok(Self { path: path.to_owned(), file: open().map_err(|error| Error::log(path, error))? })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub(super) fn error(&self, reason: impl ToString) -> Error {
        Error::log(&self.path, reason)
    }

    pub(super) fn metadata(&self) -> Result<Metadata, Error> {
        self.file.metadata().map_err(|error| self.error(error))
    }

    /// Why this is no EVE log, if it is not.
    pub(super) fn fault(&self) -> io::Result<Option<String>> {
        let mut lines = self.lines_from(0)?;
        let start = lines.input.fill_buf()?;
        if let Some((_, mistake)) = MISTAKES.iter().find(|(magics, _)| magics.iter().any(|it| start.starts_with(it))) {
            return Ok(Some((*mistake).into()));
        }
        let mut fault = None;
        for _ in 0..LINES_TO_RECOGNISE {
            let Some(line) = lines.next()? else { break };
            match line.event() {
                Some(Ok(_)) => return Ok(None),
                // The sensor may be half way through its first record.
                Some(Err(reason)) if line.is_ended || !line.bytes.contains(&b'{') => drop(fault.get_or_insert(reason)),
                _ => {}
            }
        }
        Ok(fault.map(|reason| format!("it needs an EVE record on each line, but of the first: {reason}")))
    }

    /// The offset counts bytes after decompression.
    pub(super) fn lines_from(&self, offset: u64) -> io::Result<Lines<'_>> {
        let mut magic = [0; GZIP.len()];
        let is_compressed = At { file: &self.file, offset: 0 }.read_exact(&mut magic).is_ok() && magic == GZIP;
        let input: Box<dyn Read + Send> = if is_compressed {
            let mut input = MultiGzDecoder::new(At { file: &self.file, offset: 0 });
            io::copy(&mut input.by_ref().take(offset), &mut io::sink())?;
            Box::new(input)
        } else {
            Box::new(At { file: &self.file, offset })
        };
        Ok(Lines { input: BufReader::with_capacity(256 << 10, input), line: Vec::new() })
    }
}

pub(super) struct Lines<'a> {
    pub input: BufReader<Box<dyn Read + Send + 'a>>,
    line: Vec<u8>,
}

pub(super) struct Line<'a> {
    /// With the line end. Of a line that is too long, only the last part.
    pub bytes: &'a [u8],
    pub length: u64,
    pub is_ended: bool,
}

impl Lines<'_> {
    pub fn next(&mut self) -> io::Result<Option<Line<'_>>> {
        let mut length = 0;
        loop {
            self.line.clear();
            length += self.input.by_ref().take(MAX_LINE as u64).read_until(b'\n', &mut self.line)? as u64;
            let is_ended = self.line.ends_with(b"\n");
            if is_ended || self.line.len() < MAX_LINE {
                return Ok((length > 0).then_some(Line { bytes: &self.line, length, is_ended }));
            }
        }
    }
}

impl Line<'_> {
    /// `None` for a blank line. Whatever comes before the record, such as the log's `prefix`, is left out.
    pub fn event(&self) -> Option<Result<Event, String>> {
        if self.length > self.bytes.len() as u64 {
            return Some(Err(format!("it is longer than {} MiB", MAX_LINE >> 20)));
        }
        let line = self.bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(self.bytes).trim_ascii();
        let record = &line[line.iter().position(|byte| *byte == b'{').unwrap_or(0)..];
        let text = || String::from_utf8(record.into()).unwrap_or_else(|_| String::from_utf8_lossy(record).into());
        (!line.is_empty()).then(|| Event::parse(text()))
    }
}
