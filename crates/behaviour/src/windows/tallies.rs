//! A table of tallies that lie side by side, in the order in which they began.
//!
//! Most keys come once or twice, so the cost is in making room. Here growing moves only a small index.

use std::borrow::Cow;
use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

use super::packed::{Packed, PackedKey};
use super::{Key, Tally, lighter_half};

const CHUNK: usize = 1024;

#[derive(Clone, Debug)]
enum Slot {
    Packed(Packed),
    Whole(Box<(Key, Tally)>),
}

impl Slot {
    #[inline(always)]
    fn has(&self, key: &Key, packed: Option<PackedKey>) -> bool {
        match self {
            Self::Packed(own) => Some(own.key) == packed,
            Self::Whole(entry) => entry.0 == *key,
        }
    }

    fn count(&self) -> u64 {
        match self {
            Self::Packed(packed) => packed.count.into(),
            Self::Whole(entry) => entry.1.count,
        }
    }

    #[inline]
    fn entry(&self) -> Cow<'_, (Key, Tally)> {
        match self {
            Self::Packed(packed) => Cow::Owned((packed.key.unpack(), packed.tally())),
            Self::Whole(entry) => Cow::Borrowed(entry),
        }
    }

    #[inline]
    fn into_entry(self) -> (Key, Tally) {
        match self {
            Self::Packed(packed) => (packed.key.unpack(), packed.tally()),
            Self::Whole(entry) => *entry,
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Tallies {
    hasher: RandomState,
    /// Part of each key's hash, and its place.
    index: HashTable<(u32, u32)>,
    chunks: Vec<Vec<Slot>>,
}

#[inline]
fn spread(tag: u32) -> u64 {
    u64::from(tag) << 32 | u64::from(tag)
}

impl Tallies {
    #[inline]
    pub fn len(&self) -> usize {
        self.index.len()
    }

    /// The key's tag, and its place if it has one.
    #[inline(always)]
    fn find(&self, key: &Key, packed: Option<PackedKey>) -> (u32, Option<usize>) {
        let tag = match packed {
            Some(packed) => self.hasher.hash_one(packed.as_number()),
            None => self.hasher.hash_one(key),
        } as u32;
        for &(known, place) in self.index.iter_hash(spread(tag)) {
            if known == tag && self.chunks[place as usize / CHUNK][place as usize % CHUNK].has(key, packed) {
                return (tag, Some(place as usize));
            }
        }
        (tag, None)
    }

    #[inline]
    pub fn get(&self, key: &Key) -> Option<Cow<'_, Tally>> {
        let place = self.find(key, PackedKey::of(key)).1?;
        Some(match &self.chunks[place / CHUNK][place % CHUNK] {
            Slot::Packed(packed) => Cow::Owned(packed.tally()),
            Slot::Whole(entry) => Cow::Borrowed(&entry.1),
        })
    }

    /// Changes the key's tally, which begins empty. `make_room` is called before one begins.
    #[inline(always)]
    pub fn change(&mut self, key: Key, make_room: impl FnOnce(&mut Self), change: impl FnOnce(&Key, &mut Tally)) {
        let packed = PackedKey::of(&key);
        let (tag, place) = self.find(&key, packed);
        if place.is_none() {
            make_room(self);
        }
        let slot = place.map(|place| &mut self.chunks[place / CHUNK][place % CHUNK]);
        let mut tally = match slot {
            Some(Slot::Whole(entry)) => return change(&key, &mut entry.1),
            Some(Slot::Packed(packed)) => packed.tally(),
            None => Tally::default(),
        };
        change(&key, &mut tally);
        let changed = match packed.and_then(|key| Packed::of(key, &tally)) {
            Some(packed) => Slot::Packed(packed),
            None => Slot::Whole(Box::new((key, tally))),
        };
        match slot {
            Some(slot) => *slot = changed,
            None => self.push(tag, changed),
        }
    }

    #[inline(always)]
    fn push(&mut self, tag: u32, slot: Slot) {
        let place = self.len();
        self.index.insert_unique(spread(tag), (tag, place as u32), |&(tag, _)| spread(tag));
        if place.is_multiple_of(CHUNK) {
            // A quiet window stays small.
            self.chunks.push(Vec::with_capacity(place.min(CHUNK)));
        }
        self.chunks[place / CHUNK].push(slot);
    }

    /// Forgets the half that has the lowest counts, and says how many that were.
    pub fn shed(&mut self) -> usize {
        let mut is_light = lighter_half(self.chunks.iter().flatten().map(Slot::count).collect());
        let mut tags = vec![0; self.len()];
        self.index.drain().for_each(|(tag, place)| tags[place as usize] = tag);
        let slots = std::mem::take(&mut self.chunks).into_iter().flatten().zip(&tags);
        slots.filter(|(slot, _)| !is_light(slot.count())).for_each(|(slot, &tag)| self.push(tag, slot));
        tags.len() - self.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = Cow<'_, (Key, Tally)>> {
        self.chunks.iter().flatten().map(Slot::entry)
    }

    pub fn into_entries(self) -> impl Iterator<Item = (Key, Tally)> {
        self.chunks.into_iter().flatten().map(Slot::into_entry)
    }
}

impl PartialEq for Tallies {
    fn eq(&self, other: &Self) -> bool {
        self.len() == other.len() && self.iter().all(|entry| other.get(&entry.0).as_deref() == Some(&entry.1))
    }
}

impl Eq for Tallies {}
