//! Adds up the sensors' windows for one share of the hosts, and shows the whole ones to the detectors.

use std::collections::BTreeMap;

use behaviour::windows::Window;
use behaviour::{Finding, Judge, Memory};
use cluster::format::Windows;
use serde::{Deserialize, Serialize};

use super::bench::Bench;
use super::roll::Roll;
use crate::Error;
use crate::counts::{Count, Counts};

/// The most that wait for a sensor. Past either, the earliest windows go on without it.
const MOST_WINDOWS: usize = 4096;
const MOST_TALLIES: usize = 1 << 17;

/// A window's end, its series and its length.
type Place = (u64, usize, u64);

#[derive(Serialize, Deserialize)]
struct Waiting {
    window: Window,
    /// By the roll's clock.
    since: u64,
}

pub struct Shard {
    roll: Roll,
    waiting: BTreeMap<Place, Waiting>,
    /// The second takes windows that are too late for the first, which would forget the present to go back to them.
    judges: [Judge; 2],
}

/// What a checkpoint holds of a shard.
#[derive(Deserialize)]
pub struct Saved(Roll, Vec<(Place, Waiting)>, [Memory; 2]);

impl Shard {
    pub fn new(bench: &Bench<'_>) -> Result<Self, protocols::BadOption> {
        Ok(Self { roll: Roll::default(), waiting: BTreeMap::new(), judges: [bench.judge()?, bench.judge()?] })
    }

    /// It is read back as a [`Saved`].
    pub fn save(&self) -> serde_json::Result<impl Serialize> {
        let [present, late] = &self.judges;
        Ok((&self.roll, Vec::from_iter(&self.waiting), [present.remember()?, late.remember()?]))
    }

    pub fn load(bench: &Bench<'_>, Saved(roll, waiting, memories): Saved) -> Result<Self, Error> {
        let limited =
            |(place, Waiting { window, since })| (place, Waiting { window: window.limited_to(bench.most_keys), since });
        let mut shard = Self { roll, waiting: waiting.into_iter().map(limited).collect(), ..Self::new(bench)? };
        shard.judges.iter_mut().zip(memories).try_for_each(|(judge, memory)| judge.recall(memory))?;
        Ok(shard)
    }

    pub fn is_waiting(&self) -> bool {
        !self.waiting.is_empty()
    }

    /// `stamp` is the message's time in Kafka.
    pub fn take(&mut self, bench: &Bench<'_>, message: Windows, stamp: i64, counts: &Counts) -> Vec<Finding> {
        let Some(missing) = self.roll.hear(&message.progress, stamp) else { return Vec::new() };
        counts.add(Count::MissingMessages, missing);
        for (series, part) in message.parts {
            let empty = Window::around(part.start, part.seconds, bench.most_keys);
            let waiting = self.waiting.entry((part.start + part.seconds, series, part.seconds));
            waiting.or_insert(Waiting { window: empty, since: self.roll.clock }).window.merge(part);
        }

        let (mut findings, foremost) = (Vec::new(), self.roll.reached(bench.patience).max().unwrap_or(0));
        for (series, window) in self.take_whole(bench.patience) {
            // Where no sensor is ahead, it is time itself that has gone back, as with another capture.
            let is_late = (window.start + 1..foremost).contains(&self.judges[0].earliest(series));
            let judge = &mut self.judges[usize::from(is_late)];
            findings.extend(judge.judge(series, window));
            counts.add(Count::LateWindows, is_late);
            counts.add(Count::Evicted, judge.take_evicted());
        }
        findings
    }

    /// The windows that wait no longer, each with its series, in the order of their ends.
    fn take_whole(&mut self, patience: u64) -> Vec<(usize, Window)> {
        let complete_to = self.roll.complete_to(patience);
        let mut windows = self.waiting.len();
        let mut tallies: usize = self.waiting.values().map(|waiting| waiting.window.keys()).sum();
        let whole = self.waiting.extract_if(.., |&(end, ..), Waiting { window, since }| {
            let is_crowded = windows > MOST_WINDOWS || tallies > MOST_TALLIES;
            let goes = end <= complete_to || is_crowded || self.roll.clock.saturating_sub(*since) >= patience;
            if goes {
                (windows, tallies) = (windows - 1, tallies - window.keys());
            }
            goes
        });
        whole.map(|((_, series, _), waiting)| (series, waiting.window)).collect()
    }
}
