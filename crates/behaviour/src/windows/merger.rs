//! Adds up the workers' windows.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use wire::Timestamp;

use super::{GRACE, Window};

/// The most tallies that wait for a worker that lags. Past it the oldest windows go on without that worker.
const MOST_WAITING: usize = 1 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Progress {
    Unstarted,
    At(Timestamp),
    Finished,
}

impl Progress {
    fn is_past(self, window: &Window) -> bool {
        self == Self::Finished || matches!(self, Self::At(now) if window.is_over(now))
    }

    /// If this holds for every worker the clock has stepped back. If only for some, those lag.
    fn is_far_before(self, window: &Window) -> bool {
        matches!(self, Self::At(now) if window.is_far_ahead(now))
    }
}

pub struct Merger {
    workers: Vec<Progress>,
    /// By end, and then by series.
    waiting: BTreeMap<(u64, usize), Window>,
}

impl Merger {
    pub fn new(workers: usize) -> Self {
        Self { workers: vec![Progress::Unstarted; workers], waiting: BTreeMap::new() }
    }

    /// Takes what a worker's collector gave for `now`, where `None` ends that worker's run. Gives the windows that
    /// are now whole, in the order of their ends.
    pub fn hand_in(
        &mut self,
        worker: usize,
        now: Option<Timestamp>,
        windows: Vec<(usize, Window)>,
    ) -> Vec<(usize, Window)> {
        if self.complete_to().is_none() {
            self.workers.fill(Progress::Unstarted);
        }
        for (series, window) in windows {
            match self.waiting.entry((window.start + window.seconds, series)) {
                Entry::Vacant(place) => _ = place.insert(window),
                Entry::Occupied(mut place) => place.get_mut().merge(window),
            }
        }
        if let Some(progress) = self.workers.get_mut(worker) {
            *progress = now.map_or(Progress::Finished, Progress::At);
        }
        let mut keys: usize = self.waiting.values().map(Window::keys).sum();
        let whole = self.waiting.extract_if(.., |_, window| {
            let is_whole = keys > MOST_WAITING
                || self.workers.iter().all(|progress| progress.is_past(window))
                || self.workers.iter().all(|progress| progress.is_far_before(window));
            keys -= if is_whole { window.keys() } else { 0 };
            is_whole
        });
        whole.map(|((_, series), window)| (series, window)).collect()
    }

    /// The second by which all windows that end have been given. `None` once every worker's run has ended.
    pub fn complete_to(&self) -> Option<u64> {
        let second = |progress: &Progress| match progress {
            Progress::Unstarted => Some(0),
            Progress::At(now) => Some(now.seconds().saturating_sub(GRACE)),
            Progress::Finished => None,
        };
        self.workers.iter().filter_map(second).min()
    }
}
