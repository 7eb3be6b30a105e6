//! From hashes to places in the slab, by linear probing.
//!
//! A lookup reads a few slots, whose address follows from the hash alone and so can be fetched early. Growing and
//! removing never read a flow.

/// Each part grows by itself. Moving a million flows' slots at once would hold up frames until a capture ring overflowed.
const PARTS: usize = 64;

#[derive(Clone, Copy, Default)]
pub struct Slot {
    /// Zero where the slot is empty.
    tag: u32,
    place: u32,
}

pub(super) struct Index {
    parts: [Part; PARTS],
    length: usize,
}

pub(super) struct Part {
    /// A power of two of them, at most half in use.
    slots: Box<[Slot]>,
    length: usize,
}

#[inline]
fn tag_of(hash: u64) -> u32 {
    ((hash >> 32) as u32 ^ hash as u32).max(1)
}

#[inline]
fn part_of(hash: u64) -> usize {
    (hash >> (u64::BITS - PARTS.ilog2())) as usize
}

impl Index {
    pub fn new() -> Self {
        Self { parts: std::array::from_fn(|_| Part { slots: [Slot::default(); 16].into(), length: 0 }), length: 0 }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.length
    }

    #[inline]
    pub fn part(&self, hash: u64) -> &Part {
        &self.parts[part_of(hash)]
    }

    pub fn insert(&mut self, hash: u64, place: u32) {
        self.length += 1;
        self.parts[part_of(hash)].insert(hash, place);
    }

    pub fn remove(&mut self, hash: u64, place: u32) {
        self.length -= usize::from(self.parts[part_of(hash)].remove(hash, place));
    }
}

impl Part {
    #[inline]
    fn wrap(&self, at: usize) -> usize {
        at & (self.slots.len() - 1)
    }

    /// The first few slots that a search reads, unless they wrap around.
    #[inline]
    pub fn home(&self, hash: u64) -> Option<&[Slot; 4]> {
        self.slots.get(self.wrap(tag_of(hash) as usize)..)?.first_chunk()
    }

    /// The place that most likely has this hash, or `u32::MAX`. Unlike a search, it has no branch to mispredict.
    #[inline]
    pub fn guess(&self, hash: u64) -> u32 {
        let pick = |place, slot: &Slot| std::hint::select_unpredictable(slot.tag == tag_of(hash), slot.place, place);
        self.home(hash).map_or(u32::MAX, |slots| slots.iter().fold(u32::MAX, pick))
    }

    /// What `check` makes of the first place that it accepts, among those that may have this hash.
    #[inline]
    pub fn find<R>(&self, hash: u64, mut check: impl FnMut(u32) -> Option<R>) -> Option<R> {
        let tag = tag_of(hash);
        let mut at = tag as usize;
        loop {
            let slot = self.slots[self.wrap(at)];
            if slot.tag == tag
                && let found @ Some(_) = check(slot.place)
            {
                return found;
            }
            if slot.tag == 0 {
                return None;
            }
            at += 1;
        }
    }

    fn insert(&mut self, hash: u64, place: u32) {
        self.length += 1;
        if 2 * self.length > self.slots.len() {
            let larger = vec![Slot::default(); 2 * self.slots.len()].into();
            let old = std::mem::replace(&mut self.slots, larger);
            old.iter().filter(|slot| slot.tag != 0).for_each(|&slot| self.put(slot));
        }
        self.put(Slot { tag: tag_of(hash), place });
    }

    fn put(&mut self, slot: Slot) {
        let mut at = self.wrap(slot.tag as usize);
        while self.slots[at].tag != 0 {
            at = self.wrap(at + 1);
        }
        self.slots[at] = slot;
    }

    /// Says whether it was there.
    fn remove(&mut self, hash: u64, place: u32) -> bool {
        let mut hole = self.wrap(tag_of(hash) as usize);
        while self.slots[hole].place != place && self.slots[hole].tag != 0 {
            hole = self.wrap(hole + 1);
        }
        if self.slots[hole].tag == 0 {
            return false;
        }
        self.length -= 1;
        // A later slot moves back if the hole would otherwise end the search for it.
        let mut at = self.wrap(hole + 1);
        while self.slots[at].tag != 0 {
            if self.wrap(at.wrapping_sub(self.slots[at].tag as usize)) >= self.wrap(at.wrapping_sub(hole)) {
                self.slots[hole] = self.slots[at];
                hole = at;
            }
            at = self.wrap(at + 1);
        }
        self.slots[hole] = Slot::default();
        true
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 40, ..Config::default() })]

        #[test]
        fn finds_what_was_inserted_and_not_removed(toggles in prop::collection::vec(0..150_u32, 0..600)) {
            // Few hashes, near the end of the table, so that runs are long and wrap around.
            let hash = |place: u32| u64::from(place % 2) << 63 | u64::from(u32::MAX - place % 40);
            let (mut index, mut model) = (Index::new(), BTreeSet::new());
            for place in toggles {
                if model.remove(&place) {
                    index.remove(hash(place), place);
                } else {
                    model.insert(place);
                    index.insert(hash(place), place);
                }
            }
            let is_found = |&place: &u32| index.part(hash(place)).find(hash(place), |found| (found == place).then_some(())).is_some();
            prop_assert_eq!(index.len(), model.len());
            prop_assert_eq!((0..150).filter(is_found).collect::<BTreeSet<_>>(), model);
        }
    }
}
