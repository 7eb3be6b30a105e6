//! Lets time pass in a partition whose sensors have all finished or died, so that its last windows are judged.
//!
//! The hub speaks as a sensor without a name that has nothing to say. As that goes through Kafka, a replay hears the same.

use std::time::{Duration, Instant};

use cluster::format::{Run, WindowPacker};

use super::partition::Partition;
use crate::Error;

/// A little more than sensors leave between their messages.
const INTERVAL: Duration = Duration::from_millis(2500);

pub struct Metronome {
    packer: WindowPacker,
    quiet_since: Instant,
}

impl Metronome {
    pub fn new() -> Result<Self, Error> {
        Ok(Self { packer: WindowPacker::new("", Run::random()?), quiet_since: Instant::now() })
    }

    pub fn reset(&mut self) {
        self.quiet_since = Instant::now();
    }

    pub fn is_due(&self) -> bool {
        self.quiet_since.elapsed() >= INTERVAL
    }

    /// The keys and values of the messages for the partition. There are none unless windows wait in it.
    pub fn beat(&mut self, partition: &Partition) -> Result<Vec<(String, Vec<u8>)>, Error> {
        self.reset();
        let mut messages = Vec::new();
        if partition.is_waiting() {
            self.packer.flush(None, &mut |shard, value| {
                messages.extend(partition.has(shard).then(|| (shard.to_string(), value.to_vec())));
            })?;
        }
        Ok(messages)
    }
}
