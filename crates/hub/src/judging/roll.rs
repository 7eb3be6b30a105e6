//! The sensors that a shard has heard from, how far each has come, and a clock made of their messages.

use std::collections::BTreeMap;

use cluster::format::{Progress, Run};
use serde::{Deserialize, Serialize};

/// Past this many runs, the one that was heard longest ago is forgotten.
const MOST_RUNS: usize = 4096;
/// In milliseconds. Sensors speak every two seconds, so a longer gap is an outage, in which nobody could be heard.
const LONGEST_STEP: u64 = 3000;
/// In milliseconds. When one sensor starts, others may be about to, with their parts of the same traffic.
const GATHERING: u64 = 10_000;

#[derive(Default, Serialize, Deserialize)]
struct Entry {
    serial: u64,
    complete_to: u64,
    finished: bool,
    /// Of its latest message: Kafka's timestamp, and the roll's clock.
    stamp: i64,
    heard: u64,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Roll {
    /// The milliseconds for which sensors have been heard. Only each sensor's own gaps move it, so their clocks need
    /// not agree.
    pub clock: u64,
    /// By that clock.
    gathering_until: u64,
    runs: BTreeMap<Run, Entry>,
}

impl Roll {
    /// Gives how many of the run's messages are missing before this one, or `None` if it has been heard before.
    pub fn hear(&mut self, progress: &Progress, stamp: i64) -> Option<u64> {
        let &Progress { run, serial, complete_to, finished, .. } = progress;
        let mut missing = 0;
        if let Some(known) = self.runs.get(&run) {
            missing = serial.checked_sub(known.serial)?.checked_sub(1)?;
            let step = u64::try_from(stamp.saturating_sub(known.stamp)).unwrap_or(0).min(LONGEST_STEP);
            self.clock = self.clock.max(known.heard.saturating_add(step));
        } else if !progress.sensor.is_empty() {
            self.gathering_until = self.clock.saturating_add(GATHERING);
        }
        self.runs.insert(run, Entry { serial, complete_to, finished, stamp, heard: self.clock });
        if self.runs.len() > MOST_RUNS {
            let oldest = self.runs.iter().min_by_key(|(_, entry)| entry.heard).map(|(&run, _)| run);
            self.runs.retain(|&run, _| Some(run) != oldest);
        }
        Some(missing)
    }

    /// The second of packet time up to which no more is expected.
    pub fn complete_to(&self, patience: u64) -> u64 {
        if self.clock < self.gathering_until { 0 } else { self.reached(patience).min().unwrap_or(u64::MAX) }
    }

    /// The seconds of packet time that the runs have come to which are neither finished nor silent.
    pub fn reached(&self, patience: u64) -> impl Iterator<Item = u64> {
        let awaited = move |entry: &&Entry| !entry.finished && self.clock.saturating_sub(entry.heard) < patience;
        self.runs.values().filter(awaited).map(|entry| entry.complete_to)
    }
}
