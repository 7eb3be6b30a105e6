//! Reads an engine's alerts and counters as its files grow.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{BufRead, BufReader, ErrorKind, Read, Seek};
use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use nix::fcntl::{FallocateFlags, fallocate};
use search::{Regex, RegexFlags, RegexLimits, RegexScratch};
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::error::Context;
use crate::profile::{AlertLog, CounterLog};
use crate::traffic::Block;
use crate::traffic::probes::{FENCE_SID, MARKER_SID, PROBE_SID};

/// A longer line is read as several.
const LONGEST_LINE: usize = 1 << 20;

pub struct Pattern {
    regex: Regex,
    scratch: RegexScratch,
}

impl Pattern {
    pub fn new(pattern: &str) -> Result<Self> {
        let flags = RegexFlags { captures: true, generous: true, ..RegexFlags::default() };
        let regex = Regex::new(pattern, flags).context(format_args!("the profile's pattern `{pattern}`"))?;
        Ok(Self { regex, scratch: RegexScratch::new(RegexLimits::default()) })
    }

    pub fn matches(&mut self, line: &[u8]) -> bool {
        matches!(self.regex.find(line, 0, &mut self.scratch), Ok(Some(_)))
    }

    /// The first `N` groups, where the line matches and they parse.
    fn groups<T: FromStr, const N: usize>(&mut self, line: &[u8]) -> [Option<T>; N] {
        let is_match = self.matches(line);
        std::array::from_fn(|index| {
            let place = self.scratch.group(index + 1).filter(|_| is_match)?;
            str::from_utf8(line.get(place)?).ok()?.parse().ok()
        })
    }
}

/// A file that another program appends to, and may not have made yet.
pub struct Tail {
    path: PathBuf,
    file: Option<BufReader<File>>,
    line: Vec<u8>,
}

impl Tail {
    pub fn new(path: PathBuf) -> Self {
        Self { path, file: None, line: Vec::new() }
    }

    /// Hands over each line that has been finished since the last call.
    pub fn read(&mut self, mut take: impl FnMut(&[u8])) -> Result {
        let file = match &mut self.file {
            Some(file) => file,
            None => match File::options().read(true).write(true).open(&self.path) {
                Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
                file => self.file.insert(BufReader::new(file.context(self.path.display())?)),
            },
        };
        while file.take(LONGEST_LINE as u64).read_until(b'\n', &mut self.line)? > 0 {
            if self.line.ends_with(b"\n") || self.line.len() >= LONGEST_LINE {
                take(&self.line);
                self.line.clear();
            }
        }
        Ok(())
    }

    /// Gives back the disk space of what has been read, where the file system can.
    fn release(&mut self) {
        if let Some(file) = &mut self.file {
            let length = file.stream_position().unwrap_or(0) as _;
            let flags = FallocateFlags::FALLOC_FL_PUNCH_HOLE | FallocateFlags::FALLOC_FL_KEEP_SIZE;
            let _ = fallocate(file.get_ref(), flags, 0, length);
        }
    }
}

/// Alerts by what they were raised on.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Alerts {
    pub probes: BTreeSet<u16>,
    pub markers: u64,
    /// Each attack's serial number with each rule that alerted on it.
    pub attacks: BTreeSet<(u16, u32)>,
    pub on_attacks: u64,
    pub on_background: u64,
}

pub struct AlertReader {
    tail: Tail,
    sid: Pattern,
    addresses: Pattern,
    /// Since they were last taken.
    pub alerts: Alerts,
    pub fences: Vec<u16>,
}

impl AlertReader {
    pub fn new(log: &AlertLog, folder: &Path) -> Result<Self> {
        let (sid, addresses) = (Pattern::new(&log.sid)?, Pattern::new(&log.addresses)?);
        Ok(Self { tail: Tail::new(folder.join(&log.file)), sid, addresses, alerts: Alerts::default(), fences: vec![] })
    }

    pub fn read(&mut self) -> Result {
        self.tail.read(|line| {
            let [Some(sid)] = self.sid.groups::<u32, 1>(line) else { return };
            if sid == MARKER_SID {
                return self.alerts.markers += 1;
            }
            let addresses = self.addresses.groups::<Ipv4Addr, 2>(line);
            let serial = |block: Block| addresses.iter().flatten().find_map(|&address| block.serial(address));
            match (serial(Block::PROBES), serial(Block::ATTACKS)) {
                (Some(serial), _) if sid == PROBE_SID => drop(self.alerts.probes.insert(serial)),
                (Some(serial), _) if sid == FENCE_SID => self.fences.push(serial),
                // The user's rules are not judged on the testbed's own datagrams.
                (Some(_), _) => {}
                (_, Some(serial)) => {
                    self.alerts.attacks.insert((serial, sid));
                    self.alerts.on_attacks += 1;
                }
                (None, None) => self.alerts.on_background += 1,
            }
        })?;
        self.tail.release();
        Ok(())
    }
}

/// The engine's own account, since it started.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reported {
    pub packets: u64,
    pub drops: u64,
    pub bypassed: u64,
}

impl Reported {
    pub fn total(&self) -> u64 {
        self.packets.saturating_add(self.drops).saturating_add(self.bypassed)
    }
}

pub struct CounterReader {
    tail: Tail,
    patterns: [Option<Pattern>; 3],
    /// The latest value of each.
    pub reported: Reported,
}

impl CounterReader {
    pub fn new(log: &CounterLog, folder: &Path) -> Result<Self> {
        let bypassed = log.bypassed.as_deref().map(Pattern::new).transpose()?;
        let patterns = [Some(Pattern::new(&log.packets)?), Some(Pattern::new(&log.drops)?), bypassed];
        Ok(Self { tail: Tail::new(folder.join(&log.file)), patterns, reported: Reported::default() })
    }

    pub fn read(&mut self) -> Result {
        let Reported { packets, drops, bypassed } = &mut self.reported;
        self.tail.read(|line| {
            for (pattern, total) in self.patterns.iter_mut().zip([&mut *packets, drops, bypassed]) {
                if let Some([Some(value)]) = pattern.as_mut().map(|pattern| pattern.groups(line)) {
                    *total = value;
                }
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;
    use crate::profile::Profile;
    use crate::setup::Launch;

    #[test]
    fn alerts_are_sorted_by_address_and_a_half_written_line_waits() {
        let folder = tempfile::tempdir().unwrap();
        let log = Profile::load("suricata", folder.path()).unwrap().recipe(&Launch::default()).unwrap().alerts;
        let mut reader = AlertReader::new(&log, folder.path()).unwrap();
        reader.read().unwrap();
        let line = |sid: u32, from: &str| {
            let message = "[1:9:9] {TCP} 198.19.0.9:1 -> 198.19.0.9:1";
            format!("01/01/2026-00:00:00.000000  [**] [1:{sid}:1] {message} [**] {{UDP}} {from}:5 -> 10.1.0.1:9\n")
        };
        let lines = [(PROBE_SID, "10.254.1.2"), (7, "198.19.0.3"), (7, "198.18.0.3"), (FENCE_SID, "10.254.0.4")];
        let text = lines.map(|(sid, from)| line(sid, from)).concat();
        let mut file = File::create(folder.path().join(&log.file)).unwrap();
        for (part, fences) in [(&text[..text.len() - 5], &[][..]), (&text[text.len() - 5..], &[4])] {
            file.write_all(part.as_bytes()).unwrap();
            reader.read().unwrap();
            assert_eq!(reader.fences, fences);
        }
        let Alerts { probes, attacks, on_background, .. } = reader.alerts;
        assert_eq!((probes, attacks, on_background), ([258].into(), [(3, 7)].into(), 1));
    }
}
