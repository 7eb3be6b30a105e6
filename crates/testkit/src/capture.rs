//! Frames with their times.

use std::path::Path;

use crate::Conversation;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record {
    /// Microseconds since the Unix epoch.
    pub time: u64,
    pub data: Vec<u8>,
}

/// Collects frames, a millisecond apart from [`Capture::START`] on.
#[derive(Clone, Debug)]
pub struct Capture {
    link_type: u16,
    now: u64,
    records: Vec<Record>,
}

const SECOND: u64 = 1_000_000;

impl Default for Capture {
    fn default() -> Self {
        Self::new()
    }
}

impl Drop for Capture {
    fn drop(&mut self) {
        crate::offer_seed("packets", || self.pcap());
    }
}

impl Capture {
    /// 2023-11-14T22:13:20Z, in microseconds.
    pub const START: u64 = 1_700_000_000 * SECOND;

    /// A capture of Ethernet frames.
    pub fn new() -> Self {
        Self::with_link_type(1)
    }

    pub fn with_link_type(link_type: u16) -> Self {
        Self { link_type, now: Self::START, records: Vec::new() }
    }

    /// Adds a packet, a segment or the bytes of a frame.
    pub fn push(&mut self, frame: impl Into<Vec<u8>>) -> &mut Self {
        self.records.push(Record { time: self.now, data: frame.into() });
        self.now += SECOND / 1000;
        self
    }

    pub fn push_all(&mut self, frames: impl IntoIterator<Item: Into<Vec<u8>>>) -> &mut Self {
        frames.into_iter().fold(self, Self::push)
    }

    pub fn wait(&mut self, seconds: u64) -> &mut Self {
        self.now += seconds * SECOND;
        self
    }

    /// Starts a script between endpoints such as `10.0.0.1:40000` and `10.0.0.2:80`.
    pub fn tcp(&mut self, client: &str, server: &str) -> Conversation<'_> {
        Conversation::new(self, client, server)
    }

    pub fn records(&self) -> &[Record] {
        &self.records
    }

    /// The capture as a little-endian pcap file.
    pub fn pcap(&self) -> Vec<u8> {
        let mut file = [0xa1b2_c3d4, 0x0004_0002, 0, 0, 262_144, self.link_type.into()].map(u32::to_le_bytes).concat();
        for Record { time, data } in &self.records {
            let header = [(time / SECOND) as u32, (time % SECOND) as u32, data.len() as u32, data.len() as u32];
            file.extend(header.map(u32::to_le_bytes).as_flattened());
            file.extend(data);
        }
        file
    }

    pub fn write(&self, path: impl AsRef<Path>) -> std::io::Result<()> {
        std::fs::write(path, self.pcap())
    }
}
