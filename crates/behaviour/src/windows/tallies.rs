//! A table of tallies that lie side by side, in the order in which they began.
//!
//! Most keys come once or twice, so the cost is in making room. Here growing moves only a small index.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use search::prefetch;

use super::{Key, Tally, lighter_half};

const CHUNK: usize = 256;

#[derive(Clone, Debug, Default)]
pub struct Tallies {
    hasher: RandomState,
    /// Part of each key's hash, and its place.
    index: HashTable<(u32, u32)>,
    chunks: Vec<Vec<(Key, Tally)>>,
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

    #[inline]
    fn place_of(&self, tag: u32, key: &Key) -> Option<usize> {
        let is_key = |place: usize| self.chunks[place / CHUNK][place % CHUNK].0 == *key;
        let found = self.index.find(spread(tag), |&(known, place)| known == tag && is_key(place as usize));
        found.map(|&(_, place)| place as usize)
    }

    pub fn get(&self, key: &Key) -> Option<&Tally> {
        let place = self.place_of(self.hasher.hash_one(key) as u32, key)?;
        Some(&self.chunks[place / CHUNK][place % CHUNK].1)
    }

    #[inline(always)]
    pub fn get_or_begin(&mut self, key: Key) -> &mut Tally {
        let tag = self.hasher.hash_one(&key) as u32;
        let place = self.place_of(tag, &key).unwrap_or_else(|| self.begin(tag, key, Tally::default()));
        &mut self.chunks[place / CHUNK][place % CHUNK].1
    }

    #[inline(always)]
    fn begin(&mut self, tag: u32, key: Key, tally: Tally) -> usize {
        let place = self.len();
        self.index.insert_unique(spread(tag), (tag, place as u32), |&(tag, _)| spread(tag));
        if place.is_multiple_of(CHUNK) {
            // A quiet window stays small.
            self.chunks.push(Vec::with_capacity(place.min(CHUNK)));
        }
        let chunk = &mut self.chunks[place / CHUNK];
        chunk.push((key, tally));
        chunk.spare_capacity_mut().iter().skip(1).take(1).for_each(prefetch);
        place
    }

    /// Forgets the half that has the lowest counts, and says how many that were.
    pub fn shed(&mut self) -> usize {
        let mut is_light = lighter_half(self.iter().map(|(_, tally)| tally.count).collect());
        let before = self.len();
        self.index.clear();
        let entries = std::mem::take(&mut self.chunks).into_iter().flatten();
        for (key, tally) in entries.filter(|(_, tally)| !is_light(tally.count)) {
            self.begin(self.hasher.hash_one(&key) as u32, key, tally);
        }
        before - self.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = &(Key, Tally)> {
        self.chunks.iter().flatten()
    }

    pub fn into_entries(self) -> impl Iterator<Item = (Key, Tally)> {
        self.chunks.into_iter().flatten()
    }
}

impl PartialEq for Tallies {
    fn eq(&self, other: &Self) -> bool {
        self.len() == other.len() && self.iter().all(|(key, tally)| other.get(key) == Some(tally))
    }
}

impl Eq for Tallies {}
