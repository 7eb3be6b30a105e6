//! A record of how chosen rules fare, for `lapwing explain`.
//!
//! Whether a rule matched, and what became of the match, is taken from the evaluator itself. Why it did not is found
//! by `inspect/watched.rs`, which puts the rule's tests to the same code one at a time and changes nothing.

mod tests_of;

use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use flow::{Direction, Endpoint};
use foldhash::HashMap;
use wire::Timestamp;

pub(crate) use self::tests_of::{Probe, Probes};
use crate::RuleId;
use crate::program::Rank;

/// The most directions of flows that are kept for one rule. Past it the half that came least close are forgotten.
const MAX_TRAILS: usize = 20_000;
/// How many of a rule's matches are kept in full. The rest are counted.
pub const MAX_MATCHES: usize = 100;

/// The rules to watch, and what has been seen of them.
#[derive(Debug)]
pub struct Watch {
    /// Whether to find out why. Without it only matches are counted, which is much quicker.
    pub(crate) examines: bool,
    records: Mutex<Records>,
}

#[derive(Debug, Default)]
pub(crate) struct Records {
    pub rules: HashMap<RuleId, Record>,
    /// Those of each watched program, from the first packet on.
    pub probes: Option<Arc<[(Rank, Probes)]>>,
}

impl Watch {
    pub fn new(rules: impl IntoIterator<Item = RuleId>, examines: bool) -> Self {
        let rules = rules.into_iter().map(|rule| (rule, Record::default())).collect();
        Self { examines, records: Mutex::new(Records { rules, probes: None }) }
    }

    pub fn take(&self, rule: RuleId) -> Record {
        self.records().rules.remove(&rule).unwrap_or_default()
    }

    pub(crate) fn records(&self) -> MutexGuard<'_, Records> {
        self.records.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A program, a flow's id or else a packet's number, and the sender.
pub(crate) type TrailKey = (Rank, u64, (wire::Address, u16));

#[derive(Debug, Default)]
pub struct Record {
    pub alerts: u64,
    /// Matches that gave no alert.
    pub held_back: u64,
    /// The first alerts, and the first matches that were held back, each with its trail as it then was.
    pub matches: Vec<(Fate, Trail)>,
    pub(crate) trails: HashMap<TrailKey, Trail>,
}

impl Record {
    /// The closest first.
    pub fn trails(&self) -> Vec<&Trail> {
        let mut trails: Vec<_> = self.trails.iter().collect();
        trails.sort_by_cached_key(|&(key, trail)| (std::cmp::Reverse(trail.closeness()), trail.first_packet, key.0));
        trails.into_iter().map(|(_, trail)| trail).collect()
    }

    pub(crate) fn make_room(&mut self) {
        if self.trails.len() >= MAX_TRAILS {
            let rank = |trail: &Trail| (trail.closeness(), std::cmp::Reverse(trail.first_packet));
            let bar = self.trails().get(MAX_TRAILS / 2).map(|trail| rank(trail));
            self.trails.retain(|_, trail| Some(rank(trail)) > bar);
        }
    }
}

/// What became of a match.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    Alerted,
    /// The rule has `noalert`, does not alert by its action, or is suppressed for all hosts.
    Silent,
    Suppressed,
    Threshold(rules::Threshold),
    /// That rule passed the packet first.
    Passed(RuleId),
    /// The packet had its fill of alerts.
    Overflowed,
}

/// What kept data from the rules.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Obstacle {
    /// That rule passed, dropped or bypassed the rest of the flow.
    Rule(RuleId),
    Encryption,
    BadChecksum,
    /// The handshake was not seen, and the settings do not pick up connections later.
    NoSession,
    StreamDepth,
    BodyLimit,
    /// The limit on a rule's steps, or on a regular expression's work.
    Work,
}

/// The best that one direction of one flow has done against each of a rule's tests.
#[derive(Clone, Debug)]
pub struct Trail {
    pub flow_id: Option<u64>,
    pub direction: Direction,
    pub source: Endpoint,
    pub destination: Endpoint,
    /// The IP protocol, and the application protocol's name.
    pub protocols: (u8, &'static str),
    pub first_packet: u64,
    /// The number of the latest packet, unless that was the flow's end, and its time.
    pub latest: (Option<u64>, Timestamp),
    /// The latest few that carried data.
    pub data_packets: Vec<u64>,
    /// What the rule asks of the sender. It is the rule's destination where its ends were swapped.
    pub wanted_source: rules::Endpoint,
    /// Whether the rule's addresses and ports fit the other way round.
    pub fits_reversed: bool,
    pub obstacles: Vec<Obstacle>,
    pub tests: Arc<[Test]>,
    /// One for each test.
    pub results: Vec<Observation>,
}

impl Trail {
    /// Bytes that match say more than addresses do, and a near miss nearly as much.
    pub fn closeness(&self) -> usize {
        let worth = |(test, result): (&Test, &Observation)| match test.subject {
            Subject::Buffer(_) => {
                8 * result.held + 6 * usize::from(result.hint.is_some()) + usize::from(result.excerpt.is_some())
            }
            _ => 2 * result.held,
        };
        self.tests.iter().zip(&self.results).map(worth).sum::<usize>() + usize::from(!self.obstacles.is_empty())
    }
}

/// One thing that a rule asks.
#[derive(Clone, Debug)]
pub struct Test {
    pub subject: Subject,
    /// In the rule language, roughly. Only a buffer has several.
    pub steps: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Subject {
    Transport,
    Protocol,
    Direction,
    FlowState,
    /// The sender's, or else the receiver's.
    Address {
        of_source: bool,
    },
    Port {
        of_source: bool,
    },
    /// Bits or an integer that other rules set. It holds if any one is as it wants.
    State {
        names: Vec<&'static str>,
        wants_set: bool,
    },
    Buffer(&'static str),
    Other,
}

#[derive(Clone, Debug, Default)]
pub struct Observation {
    pub holds: bool,
    /// How many steps held, from the first on.
    pub held: usize,
    /// The packet on which it was made, unless that was the flow's end.
    pub packet: Option<u64>,
    /// The numbers that a test of a number was given.
    pub numbers: Vec<u64>,
    pub excerpt: Option<Excerpt>,
    pub hint: Option<Hint>,
}

impl Observation {
    pub(crate) fn merit(&self) -> impl Ord + use<> {
        (self.holds, self.held, self.hint.is_some(), self.excerpt.is_some(), !self.numbers.is_empty())
    }
}

/// Why a `content` failed, though its bytes are near.
#[derive(Clone, Debug)]
pub enum Hint {
    /// They are there in other letter case.
    Case,
    /// They are there at that offset, which its modifiers rule out.
    Position(u64),
    /// They are there, and it is negated.
    Present,
    Elsewhere(&'static str, Excerpt),
}

/// Part of a buffer as it was inspected.
#[derive(Clone, Debug)]
pub struct Excerpt {
    /// Where `bytes` start in the buffer, and where the buffer ends.
    pub offset: u64,
    pub end: u64,
    pub bytes: Vec<u8>,
    /// Places in `bytes`: those that matched, and what the hint is about.
    pub matched: Vec<Range<usize>>,
    pub missed: Option<Range<usize>>,
}

impl Excerpt {
    /// The most bytes shown, and how many of them come before the place of interest.
    const SIZE: usize = 320;
    const LEAD: usize = 96;

    pub(crate) fn new(window: protocols::Window<'_>, matched: &[Range<usize>], missed: Option<Range<usize>>) -> Self {
        let focus = missed.as_ref().or(matched.iter().min_by_key(|range| range.start)).map_or(0, |range| range.start);
        let start = focus.saturating_sub(Self::LEAD).min(window.data.len().saturating_sub(Self::SIZE));
        let end = window.data.len().min(start + Self::SIZE);
        let clip = |range: &Range<usize>| {
            Some(range.start.clamp(start, end) - start..range.end.clamp(start, end) - start).filter(|it| !it.is_empty())
        };
        let mut matched: Vec<_> = matched.iter().filter_map(clip).collect();
        matched.sort_by_key(|range| range.start);
        Self {
            offset: window.offset + start as u64,
            end: window.offset + window.data.len() as u64,
            bytes: window.data[start..end].to_vec(),
            matched,
            missed: missed.as_ref().and_then(clip),
        }
    }
}
