//! A host that does far more than it ever has.
//!
//! The baseline is the host's own highest figure, not its mean, so that a nightly backup that has been seen once is normal.

use std::net::IpAddr;

use foldhash::HashMap;
use protocols::BadOption;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::detector::{Detector, Section};
use super::finding::Finding;
use crate::windows::{Item, Key, Tally, shed};

struct Aspect {
    /// Of its setting, and in the evidence.
    name: &'static str,
    note: &'static str,
    /// No lower figure is reported, however quiet the host has been.
    floor: u64,
    figure: fn(&Tally) -> u64,
    examples: fn(&Tally) -> Vec<&Item>,
}

#[rustfmt::skip]
const ASPECTS: [Aspect; 3] = [
    Aspect { name: "bytes", note: "Baseline::Volume", floor: 50 << 20, figure: |tally| tally.amount, examples: Tally::peer_examples },
    Aspect { name: "peers", note: "Baseline::Peers", floor: 50, figure: Tally::peers, examples: Tally::peer_examples },
    Aspect { name: "services", note: "Baseline::Services", floor: 10, figure: Tally::values, examples: Tally::value_examples },
];

/// One for each of [`ASPECTS`].
type Figures = [u64; 3];

/// A peak is remembered for this many seconds, and at most for twice as many.
const MEMORY: u64 = 8 * 24 * 3600;

#[derive(Default, Serialize, Deserialize)]
struct Profile {
    /// When the host was first seen, and the start of the window that it was last seen in.
    since: u64,
    window: u64,
    latest: Figures,
    /// Of earlier windows: in the present span of [`MEMORY`], and in the one before.
    peaks: [Figures; 2],
}

impl Profile {
    fn enter(&mut self, window: u64) {
        if window != self.window {
            self.peaks[0] = std::array::from_fn(|aspect| self.peaks[0][aspect].max(self.latest[aspect]));
            if window / MEMORY != self.window / MEMORY {
                self.peaks = [Figures::default(), self.peaks[0]];
            }
            self.window = window;
        }
    }
}

struct Baseline {
    window: u64,
    learning: u64,
    factor: u64,
    floors: Figures,
    most_hosts: usize,
    profiles: HashMap<IpAddr, Profile>,
}

pub fn make(section: &Section<'_>) -> Result<Box<dyn Detector>, BadOption> {
    let [bytes, peers, services] = ASPECTS.map(|aspect| section.number(aspect.name, aspect.floor));
    Ok(Box::new(Baseline {
        window: section.window,
        learning: section.number("learning", 24 * 3600)?,
        factor: section.number("factor", 4)?,
        floors: [bytes?, peers?, services?],
        most_hosts: section.most_keys,
        profiles: HashMap::default(),
    }))
}

impl Detector for Baseline {
    fn least_count(&self) -> u64 {
        0
    }

    fn slides(&self) -> bool {
        false
    }

    fn remember(&self) -> serde_json::Result<Value> {
        serde_json::to_value(&self.profiles)
    }

    fn recall(&mut self, learnt: Value) -> serde_json::Result<()> {
        serde_json::from_value(learnt).map(|profiles| self.profiles = profiles)
    }

    fn judge(&mut self, key: &Key, tally: &Tally, findings: &mut Vec<Finding>) {
        if self.profiles.len() >= self.most_hosts && !self.profiles.contains_key(&key.host) {
            // Forged addresses are seen once, and must not push out hosts that have a history.
            shed(&mut self.profiles, |profile| profile.window.saturating_mul(2).saturating_sub(profile.since));
        }
        let since = tally.first().seconds();
        let window = since - since % self.window;
        let profile = self.profiles.entry(key.host).or_insert_with(|| Profile { since, window, ..Profile::default() });
        profile.enter(window);
        profile.latest = ASPECTS.map(|aspect| (aspect.figure)(tally));
        if window.saturating_sub(profile.since) < self.learning {
            return;
        }
        for (index, Aspect { name, note, examples, .. }) in ASPECTS.into_iter().enumerate() {
            let (figure, peak) = (profile.latest[index], profile.peaks[0][index].max(profile.peaks[1][index]));
            if figure >= self.floors[index] && figure > peak.saturating_mul(self.factor) {
                let message =
                    format!("{} has reached {figure} {name}, where its most in {} s was {peak}", key.host, self.window);
                let numbers = [(name, figure), ("baseline", peak)];
                findings.push(Finding::new(note, key, tally, figure, message).evidence(numbers, examples(tally)));
            }
        }
    }
}
