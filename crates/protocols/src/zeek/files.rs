//! `files.log`.

use std::hash::{BuildHasher, Hash};

use flow::Direction;
use foldhash::quality::FixedState;
use wire::Timestamp;

use super::backlog::Gathered;
use super::{Cell, Connection, Hex, Interval, List, Logs, Row, Scribe, Table};
use crate::{File, FileState};

/// A download in more ranges than this goes on as another file.
const MAX_RANGES: usize = 256;

/// A file's `fuid`: `F`, the `flow_id`, `n` and the file's number in its flow.
#[derive(Clone, Copy, Default)]
pub struct Fuid(pub u64, pub u32);

impl Cell for Fuid {
    fn write(self, row: &mut Row<'_>) {
        row.plain(|out| {
            for (letter, number) in [(b'F', self.0), (b'n', self.1.into())] {
                out.push(letter);
                out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
            }
        });
    }
}

/// What a row says of a file, whichever connection it names.
#[derive(Clone, Copy, Default)]
pub struct FileFacts<'a> {
    pub name: Option<&'a [u8]>,
    /// How many bytes travelled, lost ones included.
    pub size: u64,
    /// The size that was announced.
    pub total: Option<u64>,
    fuid: Fuid,
    source: &'static str,
    mime_type: Option<&'static str>,
    times: (Timestamp, Timestamp),
    is_orig: bool,
    missing: u64,
    /// It was logged when the wait for the rest ran out.
    timed_out: bool,
    hashes: [Option<&'a [u8]>; 3],
}

impl FileFacts<'_> {
    pub fn write(&self, connection: &Connection, logs: &mut dyn Logs) {
        let is_local = logs.is_local(if self.is_orig { connection.client } else { connection.server }.address);
        let cut_off = self.total.filter(|_| !self.timed_out).map_or(0, |total| total.saturating_sub(self.size));
        logs.row(Table::Files, self.times.0, &mut |row| {
            connection.write_id(row.put(self.fuid));
            let analyzers = self.hashes.iter().zip(["MD5", "SHA1", "SHA256"]).map(|(hash, name)| hash.and(Some(name)));
            row.put(self.source).put(0_u8).put(List(analyzers)).put(self.mime_type).put(self.name);
            row.put(Interval::between(self.times.0, self.times.1)).put(is_local).put(self.is_orig);
            row.put(self.size.saturating_sub(self.missing)).put(self.total).put(self.missing.saturating_add(cut_off));
            row.put(0_u8).put(self.timed_out).skip(1);
            self.hashes.iter().for_each(|hash| _ = row.put(hash.map(Hex)));
        });
    }
}

/// A file that comes in ranges, maybe over several connections. Each of those gets a row.
#[derive(Default)]
pub struct Download {
    facts: FileFacts<'static>,
    name: Option<Vec<u8>>,
    connections: Vec<Connection>,
    /// Each as its start and length.
    ranges: Vec<(u64, u64)>,
}

impl Gathered for Download {
    const SECONDS: u64 = 120;

    fn write(mut self, logs: &mut dyn Logs) {
        let mut facts = FileFacts { name: self.name.as_deref(), size: 0, ..self.facts };
        self.ranges.sort_unstable();
        for (start, length) in self.ranges {
            facts.missing = facts.missing.saturating_add(start.saturating_sub(facts.size));
            facts.size = facts.size.max(start.saturating_add(length));
        }
        facts.timed_out = facts.missing > 0 || facts.total != Some(facts.size);
        self.connections.iter().for_each(|connection| facts.write(connection, logs));
    }
}

impl Scribe<'_> {
    /// What the file itself tells. Its protocol may know better.
    pub fn facts<'f>(&self, file: &'f File) -> FileFacts<'f> {
        let (source, is_sized) = match self.protocol {
            "smtp" => ("SMTP", false),
            "ftp-data" => ("FTP_DATA", false),
            "smb" => ("SMB", true),
            "nfs" => ("NFS", true),
            _ => ("HTTP", false),
        };
        let (is_whole, sent) = (file.state() == FileState::Closed, self.sent[file.direction]);
        let sha256 = file.sha256().filter(|_| is_whole).map(|hash| &hash[..]);
        FileFacts {
            name: Some(&file.name[..]).filter(|name| !name.is_empty()),
            size: file.size(),
            total: (is_sized && is_whole).then_some(file.size()),
            fuid: Fuid(self.connection.flow_id, file.id),
            source,
            mime_type: file.mime_type(),
            times: file.times().unwrap_or((sent, sent)),
            is_orig: file.direction == Direction::ToServer,
            missing: file.missing(),
            timed_out: false,
            hashes: [file.md5().map(|hash| &hash[..]), file.sha1().map(|hash| &hash[..]), sha256],
        }
    }

    pub fn files(&mut self, files: &[File]) {
        files.iter().for_each(|file| self.facts(file).write(self.connection, self.logs));
    }

    /// Adds the range from `start` on to this client's download of `resource`, and gives the `fuid` of the whole.
    pub fn file_range(&mut self, resource: impl Hash, start: u64, range: FileFacts<'_>) -> Fuid {
        let (connection, mut fuid) = (*self.connection, range.fuid);
        let key = FixedState::default().hash_one((connection.client.address, resource));
        self.recall.downloads.add(key, range.times.1, self.logs, |download| {
            let FileFacts { source, total, times, .. } = range;
            if download.ranges.is_empty() {
                download.facts = FileFacts { fuid, source, total, times, ..FileFacts::default() };
                download.name = range.name.map(<[u8]>::to_vec);
            }
            let facts = &mut download.facts;
            facts.times = (facts.times.0.min(times.0), facts.times.1.max(times.1));
            facts.mime_type = facts.mime_type.or(range.mime_type.filter(|_| start == 0));
            facts.missing = facts.missing.saturating_add(range.missing);
            fuid = facts.fuid;
            if download.connections.iter().all(|known| known.flow_id != connection.flow_id) {
                download.connections.push(connection);
            }
            download.ranges.push((start, range.size));
            download.ranges.len() == MAX_RANGES
        });
        fuid
    }
}
