//! EVE records and Zeek's rows: one JSON object each, with an id that is also the message's key.

use std::fmt;
use std::io::Write;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::VERSION;
use crate::Error;

/// One life of one sensor's process, as a random number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Run(pub u64);

impl Run {
    pub fn random() -> Result<Self, Error> {
        getrandom::u64().map(Self).map_err(|error| std::io::Error::other(error.to_string()).into())
    }
}

impl fmt::Display for Run {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{:016x}", self.0)
    }
}

impl From<Run> for String {
    fn from(run: Run) -> Self {
        run.to_string()
    }
}

impl TryFrom<String> for Run {
    type Error = std::num::ParseIntError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        u64::from_str_radix(&text, 16).map(Self)
    }
}

/// Given once, before a record is spooled or sent, so that every copy of the record has the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RecordId {
    pub run: Run,
    /// Counts the run's records, EVE's and Zeek's together.
    pub serial: u64,
}

impl RecordId {
    /// From a message's key.
    pub fn from_key(key: &[u8]) -> Result<Self, Error> {
        String::from_utf8_lossy(key).parse()
    }
}

impl fmt::Display for RecordId {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{VERSION}-{}-{}", self.run, self.serial)
    }
}

impl FromStr for RecordId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let parse = || {
            let (version, rest) = text.split_once('-')?;
            let (run, serial) = rest.split_once('-').filter(|_| version.parse() == Ok(VERSION))?;
            Some(Self { run: Run(u64::from_str_radix(run, 16).ok()?), serial: serial.parse().ok()? })
        };
        parse().ok_or_else(|| Error::Malformed(format!("its key is not a record's id of version {VERSION}")))
    }
}

/// Gives one run's records their ids.
pub struct Stamper {
    /// An id without its serial number.
    stem: String,
    serial: u64,
    id: Vec<u8>,
    record: Vec<u8>,
}

impl Stamper {
    pub fn new(run: Run) -> Self {
        Self { stem: format!("{VERSION}-{run}-"), serial: 0, id: Vec::new(), record: Vec::new() }
    }

    pub fn stamped(&self) -> u64 {
        self.serial
    }

    /// The key and the value for a JSON object. `members` are added to it, and each starts with a comma.
    pub fn stamp(&mut self, record: &[u8], members: &str) -> (&[u8], &[u8]) {
        self.serial += 1;
        self.id.clear();
        // Writing to memory cannot fail.
        let _ = write!(self.id, "{}{}", self.stem, self.serial);
        let record = record.trim_ascii_end();
        let open = record.strip_suffix(b"}").unwrap_or(record);
        self.record.clear();
        for part in [open, members.as_bytes(), br#","event_id":""#, &self.id, br#""}"#] {
            self.record.extend_from_slice(part);
        }
        if open == b"{" {
            self.record.remove(1);
        }
        (&self.id, &self.record)
    }
}
