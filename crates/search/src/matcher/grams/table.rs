//! The literals behind each gram that the filter passes.

use super::filter::Filter;
use super::gram::{Folding, hash};
use super::parity::{self, Parity};
use super::{Hits, Literal, score};
use crate::{Rarity, Simd, prefetch};

/// Places that the filter has passed are verified this many at a time, so that their waits for memory overlap.
const WAITING: usize = 16;

pub struct Table {
    screen: Screen,
    folding: Folding,
    /// Where each hash bucket's entries start, and after them where the last one's end.
    buckets: Box<[u32]>,
    bucket_shift: u32,
    entries: Box<[Entry]>,
}

enum Screen {
    Bloom(Filter),
    Parity(Parity),
}

#[derive(Clone, Copy)]
struct Entry {
    gram: u32,
    /// A second gram of the literal, to reject most near misses without touching the literal.
    witness: u32,
    literal: u32,
    gram_at: u16,
    witness_at: u16,
}

impl Table {
    pub fn new(literals: &[(u32, &Literal)], rarity: &Rarity, simd: Simd) -> Self {
        let shortest = literals.iter().map(|(_, literal)| literal.needle.bytes().len()).min().unwrap_or(1);
        let by_parity = shortest > 1 && Parity::tables_for(literals.len(), simd).is_some();
        let width = shortest.min(if by_parity { parity::WIDEST } else { 4 });
        let stride = if by_parity { 1 } else { 1 << (shortest - width + 1).min(4).ilog2() };
        let folding = Folding::of_width(width);
        let mut entries = Vec::with_capacity(literals.len() * stride);
        let (mut scores, mut windows) = (Vec::new(), Vec::new());
        for &(index, literal) in literals {
            let bytes = literal.needle.bytes();
            scores.clear();
            scores.extend((0..=u16::MAX).zip(bytes.windows(width)).map(|(at, gram)| (score(gram, rarity), at)));
            for phase in 0..stride {
                let gram_at = scores.iter().skip(phase).step_by(stride).max().map_or(0, |&(_, at)| at);
                let apart = scores.iter().max_by_key(|&&(score, at)| (at.abs_diff(gram_at).min(4), score));
                let witness_at = apart.map_or(0, |&(_, at)| at);
                let [gram, witness] = [gram_at, witness_at].map(|at| folding.gram(bytes, at.into()));
                windows.push(&bytes[gram_at.into()..][..width]);
                entries.push(Entry { gram, witness, literal: index, gram_at, witness_at });
            }
        }
        let bucket_bits = entries.len().next_power_of_two().ilog2().max(1);
        let bucket_shift = 32 - bucket_bits;
        entries.sort_unstable_by_key(|entry| hash(entry.gram));
        let mut buckets = vec![0; (1 << bucket_bits) + 1];
        entries.iter().for_each(|entry| buckets[(hash(entry.gram) >> bucket_shift) as usize + 1] += 1);
        (1..buckets.len()).for_each(|bucket| buckets[bucket] += buckets[bucket - 1]);
        let nocase = literals.iter().any(|(_, literal)| literal.needle.nocase());
        let screen = match by_parity.then(|| Parity::new(&windows, nocase, simd)).flatten() {
            Some(parity) => Screen::Parity(parity),
            None => Screen::Bloom(Filter::new(&windows, width, stride, simd)),
        };
        Self { screen, folding, buckets: buckets.into(), bucket_shift, entries: entries.into() }
    }

    #[inline(never)]
    pub fn scan(&self, literals: &[Literal], haystack: &[u8], hits: &mut Hits) {
        match &self.screen {
            Screen::Parity(parity) => parity.scan(haystack, |at| self.verify(literals, haystack, at, hits)),
            Screen::Bloom(filter) => self.scan_with(filter, literals, haystack, hits),
        }
    }

    #[inline(never)]
    fn scan_with(&self, filter: &Filter, literals: &[Literal], haystack: &[u8], hits: &mut Hits) {
        let (mut waiting, mut count) = ([0; WAITING], 0);
        filter.scan(haystack, |at| {
            prefetch(&self.buckets[self.bucket_of(self.folding.gram(haystack, at))]);
            waiting[count % WAITING] = at;
            count += 1;
            if count == WAITING {
                self.verify_all(literals, haystack, &waiting, hits);
                count = 0;
            }
        });
        if count > 0 {
            self.verify_all(literals, haystack, &waiting[..count], hits);
        }
    }

    #[inline]
    fn bucket_of(&self, gram: u32) -> usize {
        (hash(gram) >> self.bucket_shift) as usize
    }

    #[inline(never)]
    fn verify_all(&self, literals: &[Literal], haystack: &[u8], places: &[usize], hits: &mut Hits) {
        for &at in &places[1..] {
            let first = self.buckets[self.bucket_of(self.folding.gram(haystack, at))];
            self.entries.get(first as usize).into_iter().for_each(prefetch);
        }
        places.iter().for_each(|&at| self.verify(literals, haystack, at, hits));
    }

    #[inline]
    fn verify(&self, literals: &[Literal], haystack: &[u8], at: usize, hits: &mut Hits) {
        let gram = self.folding.gram(haystack, at);
        let bucket = self.bucket_of(gram);
        for entry in &self.entries[self.buckets[bucket] as usize..self.buckets[bucket + 1] as usize] {
            if entry.gram == gram
                && let Some(start) = at.checked_sub(entry.gram_at.into())
                && self.folding.gram(haystack, start + usize::from(entry.witness_at)) == entry.witness
            {
                literals[entry.literal as usize].confirm(entry.literal, haystack, start, hits);
            }
        }
    }
}
