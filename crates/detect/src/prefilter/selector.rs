//! One worker's classes, and each index as narrowed to them.
//!
//! All of it follows from the rules and from packet headers alone, and is worked out when first needed. Past the limits
//! a packet is classified afresh and meets whole indexes, which is slower and picks the same rules or more.

use flow::Direction;
use foldhash::HashMap;
use protocols::Window;

use super::class::{Class, FlowStage};
use super::index::{Index, Narrowed, Picks};
use crate::RuleSet;
use crate::program::Rank;
use crate::state::Remembered;
use crate::subject::View;

const MOST_CLASSES: usize = 16_384;
const MOST_NARROWED: usize = 4096;

/// In a slot, in place of an index into `narrowed`.
const UNKNOWN: u16 = u16::MAX;
const WHOLE: u16 = u16::MAX - 1;
/// No rule of the index can match.
const IDLE: u16 = u16::MAX - 2;

#[derive(Clone, Copy, Default)]
struct Known {
    class: Class,
    /// The class that a flow last went on to from this one. Most go the same way, which saves a lookup.
    next: u16,
}

pub struct Selector {
    picks: Picks,
    /// That of the packet under inspection.
    class: Class,
    /// Where its slots start.
    first_slot: usize,
    /// The same for the class that the rules so far were picked for, if the packet has since changed its class.
    earlier_first_slot: Option<usize>,
    /// The first stands for every class that has found no room.
    classes: Vec<Known>,
    numbers: HashMap<Class, u16>,
    /// For each class, one for each index.
    slots: Vec<u16>,
    slots_per_class: usize,
    narrowed: Vec<Narrowed>,
    narrowed_by_places: HashMap<(usize, Vec<u32>), u16>,
}

impl Selector {
    pub fn new(rules: &RuleSet) -> Self {
        let slots_per_class = rules.prefilters.index_count;
        Self {
            picks: Picks::default(),
            class: Class::default(),
            first_slot: 0,
            earlier_first_slot: None,
            classes: vec![Known::default()],
            numbers: HashMap::default(),
            slots: vec![WHOLE; slots_per_class],
            slots_per_class,
            narrowed: Vec::new(),
            narrowed_by_places: HashMap::default(),
        }
    }

    /// The rules picked so far.
    #[inline]
    pub fn ranks(&mut self) -> &mut Vec<Rank> {
        &mut self.picks.ranks
    }

    /// Forgets the rules picked so far.
    #[inline]
    pub fn clear(&mut self) {
        self.picks.ranks.clear();
        self.picks.withheld.clear();
        self.earlier_first_slot = None;
    }

    /// Takes in that the packet's flow has gained bits. The indexes must then be asked again, for more rules.
    pub fn widen(&mut self, rules: &RuleSet, view: &View<'_>, flow_bits: u32, remembered: &mut Remembered) {
        self.earlier_first_slot = Some(self.first_slot).filter(|_| !self.class.is_listed);
        self.classify(rules, view, flow_bits, remembered);
        self.picks.ranks.append(&mut self.picks.withheld);
    }

    /// The memory that a flow's next packet will read first, so that it can be fetched ahead.
    #[inline]
    pub fn places(&self, remembered: &Remembered) -> impl Iterator<Item = (&impl Sized, &impl Sized)> {
        let places = |number: usize| self.classes.get(number).zip(self.slots.get(number * self.slots_per_class));
        remembered.0.0.into_iter().filter_map(move |number| places(number.into()))
    }

    /// Turns to a packet.
    #[inline]
    pub fn classify(&mut self, rules: &RuleSet, view: &View<'_>, flow_bits: u32, remembered: &mut Remembered) {
        let stage = rules.prefilters.means.classifier.stage(view, flow_bits);
        // An ICMP error belongs to the flow that it quotes, but has ends of its own.
        let flow = view.flow.filter(|flow| flow.protocol() == view.packet.protocol);
        let mut unremembered = 0;
        let number = flow.map_or(&mut unremembered, |flow| {
            let is_first_sender = (view.direction == Direction::ToServer) != flow.is_reversed();
            &mut remembered.0.0[usize::from(is_first_sender)]
        });
        self.class = self.classes[usize::from(*number)].class;
        if *number == 0 || self.class.stage != stage {
            *number = self.reclassify(rules, view, stage, *number);
        }
        self.first_slot = usize::from(*number) * self.slots_per_class;
    }

    #[inline(never)]
    fn reclassify(&mut self, rules: &RuleSet, view: &View<'_>, stage: FlowStage, earlier: u16) -> u16 {
        if earlier == 0 {
            self.class = rules.prefilters.means.classifier.classify(view, stage);
            return self.number();
        }
        self.class.stage = stage;
        let mut next = self.classes[usize::from(earlier)].next;
        if next == 0 || self.classes[usize::from(next)].class.stage != stage {
            next = self.number();
            self.classes[usize::from(earlier)].next = next;
        }
        next
    }

    /// That of the present class, or 0 where there is no room for it.
    fn number(&mut self) -> u16 {
        if let Some(&number) = self.numbers.get(&self.class) {
            return number;
        }
        if self.classes.len() == MOST_CLASSES {
            return 0;
        }
        let number = self.classes.len() as u16;
        self.numbers.insert(self.class, number);
        self.classes.push(Known { class: self.class, next: 0 });
        self.slots.resize(self.classes.len() * self.slots_per_class, UNKNOWN);
        number
    }

    /// Whether it is known that the index with that number has no rule to add.
    #[inline]
    pub fn rules_out(&self, index: usize) -> bool {
        let slot = self.slots[self.first_slot + index];
        slot == IDLE
            || slot < IDLE && self.earlier_first_slot.is_some_and(|earlier| self.slots[earlier + index] == slot)
    }

    /// Adds the rules of `index` that might match `window`, in any order and perhaps more than once.
    #[inline]
    pub fn select(&mut self, rules: &RuleSet, index: &Index, view: &View<'_>, window: Window<'_>) {
        let slot = match self.slots[self.first_slot + index.number] {
            UNKNOWN => self.narrow(rules, index),
            slot => slot,
        };
        if slot != IDLE {
            let narrowed = self.narrowed.get(usize::from(slot)).unwrap_or(&index.whole);
            if !narrowed.is_idle(&self.class, view, window) {
                index.select(narrowed, &self.class, &rules.prefilters.means.keys, view, window, &mut self.picks);
            }
        }
    }

    #[cold]
    fn narrow(&mut self, rules: &RuleSet, index: &Index) -> u16 {
        let key = (index.number, index.eligible(&self.class, &rules.programs));
        let slot = match self.narrowed_by_places.get(&key) {
            _ if key.1.is_empty() && index.is_idle_without_others(&self.class) => IDLE,
            Some(&slot) => slot,
            None if self.narrowed.len() == MOST_NARROWED => WHOLE,
            None => {
                self.narrowed.push(index.narrow(&key.1, &rules.prefilters.means.rarity));
                *self.narrowed_by_places.entry(key).or_insert(self.narrowed.len() as u16 - 1)
            }
        };
        self.slots[self.first_slot + index.number] = slot;
        slot
    }
}
