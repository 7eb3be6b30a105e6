//! Stats records: the counters of all workers, at intervals and at the end.

use std::sync::{MutexGuard, PoisonError};
use std::time::{Instant, SystemTime};

use output::{Counter, RuleCounts, Stats};
use wire::Timestamp;

use crate::Engine;
use crate::worker::add_up;

pub(super) struct StatsWriter<'a> {
    engine: &'a Engine,
    last_due: Instant,
}

impl<'a> StatsWriter<'a> {
    pub fn new(engine: &'a Engine, start: Instant) -> Self {
        Self { engine, last_due: start }
    }

    /// True once in each interval.
    pub fn is_due(&mut self) -> bool {
        let is_due = self.engine.run.stats_interval.is_some_and(|interval| self.last_due.elapsed() >= interval);
        if is_due {
            self.last_due = Instant::now();
        }
        is_due
    }

    /// Takes each worker's counters and returns their totals.
    pub fn write(&self, workers: Vec<Vec<Counter>>) -> Vec<Counter> {
        let snapshot = self.engine.snapshot_of((0..).map(worker_name).zip(workers).collect());
        self.engine.write_stats(&snapshot);
        *self.engine.final_counters() = snapshot.threads;
        snapshot.totals
    }
}

/// All counters at one moment.
pub struct Snapshot {
    /// In seconds.
    pub uptime: u64,
    pub totals: Vec<Counter>,
    /// Each worker's name and counters.
    pub threads: Vec<(String, Vec<Counter>)>,
    /// `None` with detection off.
    pub rules: Option<RuleCounts>,
}

impl Snapshot {
    /// The sum of the totals that `pattern` names, in which one `*` stands for any text.
    pub fn count(&self, pattern: &str) -> u64 {
        crate::accounts::sum(&self.totals, pattern)
    }
}

impl Engine {
    /// Asks the running workers for their counters. Records that these count have been handed to the logs.
    /// Between runs, gives those of the last.
    pub fn snapshot(&self) -> Snapshot {
        let running = self.control().ask(|worker| {
            worker.flush();
            worker.counters()
        });
        self.snapshot_of(if running.is_empty() { self.final_counters().clone() } else { running })
    }

    pub(crate) fn final_counters(&self) -> MutexGuard<'_, Vec<(String, Vec<Counter>)>> {
        self.final_counters.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn snapshot_of(&self, threads: Vec<(String, Vec<Counter>)>) -> Snapshot {
        let mut totals = add_up(threads.iter().map(|(_, counters)| counters.as_slice()));
        self.accounts.get().inspect(|accounts| accounts.complete(&mut totals));
        totals.extend(self.outputs().counters());
        totals.extend(self.watchers.script_errors.counters().map(|(name, count)| (name.into(), count)));
        let rules = self.generation().map(|generation| generation.counts);
        Snapshot { uptime: self.uptime(), totals, threads, rules }
    }

    pub(crate) fn write_stats(&self, snapshot: &Snapshot) {
        if self.run.stats_interval.is_some() && self.outputs().needs().stats {
            let Snapshot { uptime, totals, threads, rules } = snapshot;
            self.outputs().stats(&Stats { time: wall_clock(), uptime: *uptime, totals, threads, rules: *rules });
        }
    }
}

pub(super) fn worker_name(index: usize) -> String {
    format!("W#{:02}", index + 1)
}

pub fn wall_clock() -> Timestamp {
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    Timestamp::new(now.as_secs(), now.subsec_micros())
}
