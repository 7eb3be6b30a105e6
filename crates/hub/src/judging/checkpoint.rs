//! Keeps a partition's state in Kafka.
//!
//! The bytes go to a topic, in chunks. A note of where they lie goes into the commit of the offset that they are good
//! for, so state and offset change together, and only the hub that owns the partition can change them.

use std::ops::RangeInclusive;
use std::time::{Duration, Instant};

use cluster::Topic;
use cluster::format::Run;
use cluster::kafka::rdkafka::Message;
use serde::{Deserialize, Serialize};

use crate::Error;
use crate::kafka::{Outbox, Reader, Site};

const CHUNK: usize = 512 << 10;
const SHORTEST_INTERVAL: Duration = Duration::from_secs(10);
const LONGEST_INTERVAL: Duration = Duration::from_secs(3600);
/// A checkpoint is due once this many times its own size has been read, which keeps its share of the work constant.
const READ_PER_BYTE: usize = 8;

#[derive(Serialize, Deserialize)]
struct Note {
    partition: i32,
    offsets: RangeInclusive<i64>,
    /// Of its chunks. Those of others may lie between them.
    key: String,
}

/// Gives the note to commit.
pub fn store(site: &Site<'_>, outbox: &Outbox<'_>, partition: i32, bytes: &[u8]) -> Result<String, Error> {
    let (partition, key) = (partition % site.partitions(Topic::Checkpoints), Run::random()?.to_string());
    let chunks: Vec<_> = bytes.chunks(CHUNK).map(|chunk| (key.as_bytes(), chunk)).collect();
    let offsets = outbox.send((Topic::Checkpoints, Some(partition)), &chunks)?;
    Ok(serde_json::to_string(&Note { partition, offsets, key })?)
}

/// There are no bytes where Kafka has deleted them.
pub fn fetch(site: &Site<'_>, note: &str) -> Result<Vec<u8>, Error> {
    let (Note { partition, offsets, key }, mut bytes) = (serde_json::from_str(note)?, Vec::new());
    if partition < site.partitions(Topic::Checkpoints) {
        Reader::replay(site, (Topic::Checkpoints, partition), &offsets, |message| {
            if message.key() == Some(key.as_bytes()) {
                bytes.extend_from_slice(message.payload().unwrap_or_default());
            }
        })?;
    }
    Ok(bytes)
}

/// When a partition's next checkpoint is due.
pub struct Schedule {
    since: Instant,
    /// The bytes still to be read before it.
    unread: usize,
}

impl Schedule {
    /// `size` is that of the latest checkpoint.
    pub fn after(size: usize) -> Self {
        Self { since: Instant::now(), unread: size.saturating_mul(READ_PER_BYTE) }
    }

    pub fn is_due_after(&mut self, read: usize) -> bool {
        self.unread = self.unread.saturating_sub(read);
        self.since.elapsed() >= if self.unread == 0 { SHORTEST_INTERVAL } else { LONGEST_INTERVAL }
    }
}
