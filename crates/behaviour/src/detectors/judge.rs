//! Shows each detector the sum of its latest windows, and holds back findings that repeat.
//!
//! Workers count in short windows, so that a finding comes soon after its cause. The judge adds those up into periods.
//! A detector that slides sees the running period and the one before it, each half as long as its `window` setting.

use std::borrow::Cow;

use foldhash::HashMap;
use protocols::{BadOption, Options};

use super::DETECTORS;
use super::detector::{Detector, Section, positive};
use super::finding::Finding;
use super::memory::{CaseMemory, Memory};
use crate::windows::{Key, Window, shed};

/// The windows that workers count in are about this many to a period, and no longer than a minute.
const WINDOWS_PER_PERIOD: u64 = 30;
const LONGEST_WINDOW: u64 = 60;

struct Case {
    detector: Box<dyn Detector>,
    current: Window,
    previous: Option<Window>,
}

pub struct Judge {
    /// By series; `None` for a detector that is turned off.
    cases: Vec<Option<Case>>,
    most_keys: usize,
    suppress_for: u32,
    /// The second at which each finding was last raised.
    raised: HashMap<(Cow<'static, str>, Key), u64>,
    evicted: u64,
}

impl Judge {
    /// Reads `behaviour`.
    pub fn new(options: &dyn Options) -> Result<Self, BadOption> {
        let most_keys = positive(options, "behaviour.max-keys", 1 << 16)?;
        let mut cases = Vec::new();
        for (name, window, make) in DETECTORS {
            let window = positive(options, &format!("behaviour.{name}.window"), window)?.into();
            let section = Section { options, name, window, most_keys };
            let detector = make(&section)?;
            let current = Window::around(0, if detector.slides() { window.div_ceil(2) } else { window }, most_keys);
            cases.push(options.flag(&section.key("enabled"), true)?.then_some(Case {
                detector,
                current,
                previous: None,
            }));
        }
        let suppress_for = positive(options, "behaviour.suppress-for", 3600)?;
        Ok(Self { cases, most_keys, suppress_for, raised: HashMap::default(), evicted: 0 })
    }

    /// For each series, the length of the windows that it wants, if it wants any.
    pub fn lengths(&self) -> Vec<Option<u64>> {
        let length = |period: u64| {
            let longest = (period / WINDOWS_PER_PERIOD).min(LONGEST_WINDOW);
            (1..=longest).rfind(|&length| period.is_multiple_of(length)).unwrap_or(1)
        };
        self.cases.iter().map(|case| case.as_ref().map(|case| length(case.current.seconds))).collect()
    }

    pub fn most_keys(&self) -> usize {
        self.most_keys
    }

    /// How many tallies have been forgotten since the last call, for want of room.
    pub fn take_evicted(&mut self) -> u64 {
        std::mem::take(&mut self.evicted)
    }

    /// Takes the next whole window of a series.
    pub fn judge(&mut self, series: usize, window: Window) -> Vec<Finding> {
        let Some(Some(case)) = self.cases.get_mut(series) else { return Vec::new() };
        case.turn_to(window.start, self.most_keys);
        let (Case { detector, current, previous }, mut findings) = (case, Vec::new());
        current.take_in(window, |key, tally| {
            let earlier = previous.as_ref().and_then(|window| window.get(key));
            if tally.count.saturating_add(earlier.as_ref().map_or(0, |earlier| earlier.count)) >= detector.least_count()
            {
                let both = earlier.map(Cow::into_owned).map(|mut both| {
                    both.merge(tally);
                    both
                });
                detector.judge(key, both.as_ref().unwrap_or(tally), &mut findings);
            }
        });
        self.evicted += std::mem::take(&mut current.evicted);
        findings.sort_by(|one, other| (one.time, &one.key).cmp(&(other.time, &other.key)));
        findings.retain_mut(|finding| self.is_news(finding));
        findings
    }

    /// The second before which a window of the series is too late to join the running period, and would end it.
    pub fn earliest(&self, series: usize) -> u64 {
        let case = self.cases.get(series).and_then(Option::as_ref);
        case.map_or(0, |case| case.current.start.saturating_sub(case.current.seconds))
    }

    pub fn remember(&self) -> serde_json::Result<Memory> {
        let case = |Case { detector, current, previous }: &Case| {
            let (current, previous) = (current.clone(), previous.clone());
            detector.remember().map(|detector| CaseMemory { current, previous, detector })
        };
        let cases = self.cases.iter().map(|it| it.as_ref().map(case).transpose()).collect::<Result<_, _>>()?;
        let raised = self.raised.iter().map(|((note, key), &then)| (note.to_string(), key.clone(), then)).collect();
        Ok(Memory { cases, raised })
    }

    /// Makes a new judge go on where another left off. A detector whose `window` has been changed since starts afresh.
    pub fn recall(&mut self, memory: Memory) -> serde_json::Result<()> {
        let pairs = self.cases.iter_mut().zip(memory.cases).filter_map(|(case, memory)| case.as_mut().zip(memory));
        for (case, memory) in pairs.filter(|(case, memory)| case.current.seconds == memory.current.seconds) {
            (case.current, case.previous) = (memory.current.limited_to(self.most_keys), memory.previous);
            case.detector.recall(memory.detector)?;
        }
        self.raised = memory.raised.into_iter().map(|(note, key, then)| ((note.into(), key), then)).collect();
        Ok(())
    }

    fn is_news(&mut self, finding: &mut Finding) -> bool {
        let (what, now) = ((finding.note.into(), finding.key.clone()), finding.time.seconds());
        if self.raised.get(&what).is_some_and(|then| now.abs_diff(*then) < self.suppress_for.into()) {
            return false;
        }
        if self.raised.len() >= self.most_keys {
            shed(&mut self.raised, |&then| then);
        }
        self.raised.insert(what, now);
        finding.suppress_for = self.suppress_for;
        true
    }
}

impl Case {
    /// Starts the period that holds the second `time`. A window that is only a little late joins the running one.
    fn turn_to(&mut self, time: u64, most_keys: usize) {
        let Window { start, seconds, .. } = self.current;
        if !(start.saturating_sub(seconds)..start + seconds).contains(&time) {
            let ended = std::mem::replace(&mut self.current, Window::around(time, seconds, most_keys));
            self.previous = (self.detector.slides() && self.current.start == start + seconds).then_some(ended);
        }
    }
}
