//! The detector's part of a flow.

use flow::PerDirection;
use protocols::memory::Charge;
use protocols::session::AppProto;
use rules::BitVerb;

use super::variables::{assign, bit_after};
use super::{Tags, Tally};
use crate::{Name, RuleId, Variables, Verdict};

/// Where a flow's two ends found their classes last.
#[derive(Clone, Copy, Debug, Default)]
pub struct Remembered(pub PerDirection<u16>);

#[derive(Debug, Default)]
pub struct FlowState {
    /// Whether any alert has been raised on the flow.
    pub alerted: bool,
    /// The verdict that holds for all of the flow's packets.
    pub verdict: Verdict,
    /// A `config` rule has turned off the logging of its transactions.
    pub unlogged: bool,
    pub(crate) seen: PerDirection<bool>,
    /// No rule was tried on its latest packet.
    pub(crate) is_calm: bool,
    pub(crate) recognised: PerDirection<AppProto>,
    pub(crate) store_files: PerDirection<bool>,
    /// The summaries of all bits that have ever been set, by which prefilters skip rules that need others.
    pub(crate) bit_summary: u32,
    pub(crate) classes: Remembered,
    /// That of the rules that it was last inspected by.
    pub(crate) generation: u8,
    pub(crate) extras: Option<Box<Extras>>,
}

/// What few flows have.
#[derive(Debug, Default)]
pub(crate) struct Extras {
    pub variables: Variables,
    /// With the id of the transaction that each belongs to.
    pub transaction_bits: Vec<(u64, Name)>,
    /// With the rule and limit that each counts for.
    pub tallies: Vec<((RuleId, u8), Tally)>,
    pub tags: Tags,
    /// The pairings of requests whose logging a `config` rule turned off.
    pub unlogged_replies: Vec<u64>,
    charge: Charge,
}

impl Extras {
    /// The most texts that a flow keeps. Their keys may come from the traffic.
    const MAX_TEXTS: usize = 1024;
    /// What a text is charged besides its bytes: its place in the list, and two blocks' rounding.
    const PER_TEXT: usize = 96;
    /// What the short lists are charged. The rules bound their lengths.
    const LISTS: usize = 128;

    fn new() -> Box<Self> {
        let mut extras = Box::<Self>::default();
        extras.charge.set(size_of::<Self>() + Self::LISTS);
        extras
    }

    /// Says whether there was room for it.
    pub fn set_text(&mut self, key: Box<[u8]>, text: Box<[u8]>) -> bool {
        let size = |text: &[u8]| Self::PER_TEXT + key.len() + text.len();
        let replaced = self.variables.text(&key).map(size);
        let has_room = replaced.is_some() || self.variables.texts.len() < Self::MAX_TEXTS;
        if has_room {
            self.charge.set(self.charge.bytes() + size(&text) - replaced.unwrap_or(0));
            assign(&mut self.variables.texts, key, text);
        }
        has_room
    }
}

impl FlowState {
    #[inline]
    pub fn variables(&self) -> Option<&Variables> {
        self.extras.as_ref().map(|extras| &extras.variables)
    }

    pub(crate) fn extras(&mut self) -> &mut Extras {
        self.extras.get_or_insert_with(Extras::new)
    }

    /// The bytes that [`Self::forget`] would free.
    pub fn held(&self) -> u64 {
        self.extras.as_ref().map_or(0, |extras| extras.charge.bytes() as u64)
    }

    /// Forgets the flow's bits, variables, thresholds and tags.
    pub fn forget(&mut self) {
        self.extras = None;
    }

    #[inline]
    pub(crate) fn has_bit(&self, name: Name) -> bool {
        self.variables().is_some_and(|variables| variables.bits.contains(&name))
    }

    pub(crate) fn has_transaction_bit(&self, tx: u64, name: Name) -> bool {
        self.extras.as_ref().is_some_and(|extras| extras.transaction_bits.contains(&(tx, name)))
    }

    pub(crate) fn change_bit(&mut self, verb: BitVerb, name: Name) {
        self.bit_summary |= name.summary();
        change(&mut self.extras().variables.bits, verb, name);
    }

    pub(crate) fn change_transaction_bit(&mut self, verb: BitVerb, tx: u64, name: Name) {
        change(&mut self.extras().transaction_bits, verb, (tx, name));
    }
}

fn change<T: PartialEq>(set: &mut Vec<T>, verb: BitVerb, member: T) {
    let place = set.iter().position(|known| *known == member);
    match (place, bit_after(verb, place.is_some())) {
        (None, true) => set.push(member),
        (Some(place), false) => drop(set.remove(place)),
        _ => {}
    }
}
