//! One worker's open windows.

use std::collections::BTreeMap;

use wire::Timestamp;

use super::{Key, Tally, Window};

/// Each thing that is counted is a series of windows, known by its index.
pub struct Collector {
    series: Vec<Series>,
    most_keys: usize,
}

struct Series {
    seconds: u64,
    /// By start. There is one for each span of time that the packets since the last [`Collector::take`] have touched.
    open: BTreeMap<u64, Window>,
}

impl Collector {
    /// `lengths` are those of each series' windows, in seconds.
    pub fn new(lengths: impl IntoIterator<Item = u64>, most_keys: usize) -> Self {
        let series = lengths.into_iter().map(|seconds| Series { seconds: seconds.max(1), open: BTreeMap::new() });
        Self { series: series.collect(), most_keys }
    }

    #[inline(always)]
    pub fn count(&mut self, series: usize, time: Timestamp, key: Key, add: impl FnOnce(&mut Tally) -> &mut Tally) {
        let (Series { seconds, open }, now) = (&mut self.series[series], time.seconds());
        let window = open.entry(now - now % *seconds).or_insert_with(|| Window::around(now, *seconds, self.most_keys));
        window.change(key, |_, tally| _ = add(tally.touch(time)));
    }

    /// Takes the windows that have ended by `now`, each with its series. With `None` that is all of them.
    pub fn take(&mut self, now: Option<Timestamp>) -> Vec<(usize, Window)> {
        let mut ended = Vec::new();
        for (index, series) in self.series.iter_mut().enumerate() {
            let has_ended =
                |_: &u64, window: &mut Window| now.is_none_or(|now| window.is_over(now) || window.is_far_ahead(now));
            ended.extend(series.open.extract_if(.., has_ended).map(|(_, window)| (index, window)));
        }
        ended
    }
}
