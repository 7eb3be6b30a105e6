//! Taking back the half record that a killed run left at the end of a file.
//!
//! A write is not atomic: `kill -9` or a power cut can end it at the edge of any page.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::Path;

use platform::At;

const PAGE: usize = 4096;

/// How to find the ends of a file's records.
#[derive(Clone, Copy, Debug)]
pub enum Framing {
    Lines,
    /// After the file's first `start` bytes, each record has a head of `head` bytes, and `length` more.
    Counted {
        start: u64,
        head: usize,
        length: fn(&[u8]) -> Option<u32>,
    },
    Unknown,
}

impl Framing {
    /// Gives the number of bytes that it took back. A file that cannot be read is left as it is.
    pub(super) fn mend(self, path: &Path) -> io::Result<u64> {
        let Some(size) = path.metadata().ok().filter(|about| about.is_file()).map(|about| about.len()) else {
            return Ok(0);
        };
        let whole = File::open(path).and_then(|file| match self {
            Self::Lines => end_of_last_line(&file, size),
            // Following every record is slow, so it is only done where a write can have been cut.
            Self::Counted { start, head, length } if size.is_multiple_of(PAGE as u64) => {
                end_of_last_record(file, size, start, head, length)
            }
            _ => Ok(size),
        });
        let whole = whole.unwrap_or(size);
        if whole < size {
            File::options().write(true).open(path)?.set_len(whole)?;
        }
        Ok(size - whole)
    }
}

fn end_of_last_line(file: &File, mut end: u64) -> io::Result<u64> {
    let mut page = [0; PAGE];
    while end > 0 {
        let start = end.saturating_sub(PAGE as u64);
        let page = &mut page[..(end - start) as usize];
        At { file, offset: start }.read_exact(page)?;
        if let Some(at) = page.iter().rposition(|&byte| byte == b'\n') {
            return Ok(start + at as u64 + 1);
        }
        end = start;
    }
    Ok(0)
}

fn end_of_last_record(
    file: File,
    size: u64,
    start: u64,
    head: usize,
    length: fn(&[u8]) -> Option<u32>,
) -> io::Result<u64> {
    let (mut file, mut bytes, mut end, mut skip) = (BufReader::new(file), vec![0; head], start.min(size), start);
    while end + head as u64 <= size {
        file.seek_relative(skip as i64)?;
        file.read_exact(&mut bytes)?;
        skip = length(&bytes).ok_or(io::ErrorKind::InvalidData)?.into();
        if end + head as u64 + skip > size {
            break;
        }
        end += head as u64 + skip;
    }
    Ok(end)
}
