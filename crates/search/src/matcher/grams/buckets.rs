//! A filter for a few literals of any length, which share sixteen buckets.
//!
//! Each literal enters up to four of its bytes. A table says which buckets allow each byte at each of the four places,
//! and one shift and one AND per byte follow all of them. On long data, byte shuffles first rule out 32 positions at a
//! time by the nibbles of the last three places.

use super::{Hits, Literal};
use crate::{Rarity, Simd};

const BUCKETS: usize = 16;
const PLACES: usize = 4;
/// With more literals than this the nibbles let too much through.
const MOST_BY_NIBBLES: usize = 64;

pub struct Buckets {
    /// For each byte, sixteen bits for each place.
    allowed: [u64; 256],
    /// The low and the high nibbles of the last three places, with a bit for each pair of buckets.
    nibbles: Option<[[[u8; 16]; 2]; 3]>,
    /// Where each bucket's entries start, and after them where the last one's end.
    starts: [u16; BUCKETS + 1],
    /// Each literal's index, and how far into it the bytes that it entered end.
    entries: Box<[(u32, u32)]>,
}

impl Buckets {
    /// Takes fewer than 65,536 literals.
    pub fn new(literals: &[(u32, &Literal)], rarity: &Rarity, simd: Simd) -> Self {
        let windows = literals.iter().map(|&(index, literal)| {
            let bytes = literal.needle.bytes();
            let windows = bytes.windows(bytes.len().min(PLACES)).zip(0_u32..);
            let rarest = windows.max_by_key(|&(window, _)| super::score(window, rarity));
            let (window, at) = rarest.unwrap_or((bytes, 0));
            (window, literal.needle.nocase(), index, at + window.len() as u32)
        });
        // A short window allows any byte at the places before it, which would spoil a bucket of longer ones.
        let mut windows: Vec<_> = windows.collect();
        windows.sort_unstable_by_key(|&(window, ..)| (window.len(), window));
        let (mut allowed, mut starts) = ([0_u64; 256], [0; BUCKETS + 1]);
        for (number, &(window, nocase, ..)) in windows.iter().enumerate() {
            let bucket = number * BUCKETS / windows.len();
            starts[bucket + 1..].fill(number as u16 + 1);
            let bit = |place: usize| 1 << (place * BUCKETS + bucket);
            let first = PLACES - window.len();
            let before: u64 = (0..first).map(bit).sum();
            allowed.iter_mut().for_each(|buckets| *buckets |= before);
            for (place, &byte) in (first..).zip(window) {
                allowed[usize::from(byte)] |= bit(place);
                allowed[usize::from(if nocase { byte.to_ascii_uppercase() } else { byte })] |= bit(place);
            }
        }
        let nibbles = (simd.has_avx2() && windows.len() <= MOST_BY_NIBBLES)
            .then(|| [1, 2, 3].map(|place| nibbles(&allowed, place)));
        let entries = windows.into_iter().map(|(_, _, index, end)| (index, end)).collect();
        Self { allowed, nibbles, starts, entries }
    }

    #[inline]
    pub fn scan(&self, literals: &[Literal], haystack: &[u8], hits: &mut Hits) {
        #[cfg(target_arch = "x86_64")]
        if let Some(nibbles) = self.nibbles.as_ref().filter(|_| haystack.len() >= avx2::SPAN) {
            self.scan_bytewise(literals, haystack, 0..2, hits);
            // SAFETY: there are nibbles only where the processor has AVX2.
            #[allow(unsafe_code)]
            return unsafe { avx2::scan(self, nibbles, literals, haystack, hits) };
        }
        self.scan_bytewise(literals, haystack, 0..haystack.len(), hits);
    }

    /// Tries the windows that end within `range`, whatever comes before it.
    #[inline]
    fn scan_bytewise(&self, literals: &[Literal], haystack: &[u8], range: std::ops::Range<usize>, hits: &mut Hits) {
        let mut state = u64::MAX;
        for (&byte, at) in haystack[range.clone()].iter().zip(range) {
            state = (state << BUCKETS | 0xffff) & self.allowed[usize::from(byte)];
            if state >> (3 * BUCKETS) != 0 {
                self.verify((state >> (3 * BUCKETS)) as u16, literals, haystack, at + 1, hits);
            }
        }
    }

    /// The buckets that allow these four bytes.
    #[inline]
    fn allowing(&self, window: [u8; PLACES]) -> u16 {
        (0..PLACES)
            .fold(u16::MAX, |left, place| left & (self.allowed[usize::from(window[place])] >> (place * BUCKETS)) as u16)
    }

    #[inline(never)]
    fn verify(&self, mut buckets: u16, literals: &[Literal], haystack: &[u8], end: usize, hits: &mut Hits) {
        while buckets != 0 {
            let bucket = buckets.trailing_zeros() as usize;
            for &(index, reach) in &self.entries[self.starts[bucket].into()..self.starts[bucket + 1].into()] {
                if let Some(start) = end.checked_sub(reach as usize) {
                    literals[index as usize].confirm(index, haystack, start, hits);
                }
            }
            buckets &= buckets - 1;
        }
    }
}

fn nibbles(allowed: &[u64; 256], place: usize) -> [[u8; 16]; 2] {
    let mut tables = [[0; 16]; 2];
    for (byte, buckets) in allowed.iter().enumerate() {
        let pairs = (0..8).filter(|pair| buckets >> (place * BUCKETS + 2 * pair) & 3 != 0);
        let pairs: u8 = pairs.map(|pair| 1 << pair).sum();
        tables[0][byte % 16] |= pairs;
        tables[1][byte / 16] |= pairs;
    }
    tables
}

#[cfg(target_arch = "x86_64")]
mod avx2 {
    use std::arch::x86_64::*;

    use super::{Buckets, Hits, Literal};
    use crate::simd::{load, run_length};

    /// A block is 32 windows of three bytes.
    pub const SPAN: usize = 34;

    /// Tries every window that ends at the third byte or later.
    #[target_feature(enable = "avx2")]
    pub fn scan(
        buckets: &Buckets,
        nibbles: &[[[u8; 16]; 2]; 3],
        literals: &[Literal],
        haystack: &[u8],
        hits: &mut Hits,
    ) {
        let twice = |table: [u8; 16]| load([table; 2].as_flattened(), 0);
        let tables = [0, 1, 2].map(|place| [twice(nibbles[place][0]), twice(nibbles[place][1])]);
        let low_four = _mm256_set1_epi8(15);
        let candidates = |block: &[u8; SPAN]| {
            let allowing = |place: usize| {
                let (bytes, [low, high]) = (load(block, place), tables[place]);
                _mm256_and_si256(
                    _mm256_shuffle_epi8(low, _mm256_and_si256(bytes, low_four)),
                    _mm256_shuffle_epi8(high, _mm256_and_si256(_mm256_srli_epi16::<4>(bytes), low_four)),
                )
            };
            let all = _mm256_and_si256(_mm256_and_si256(allowing(0), allowing(1)), allowing(2));
            !_mm256_movemask_epi8(_mm256_cmpeq_epi8(all, _mm256_setzero_si256())) as u32
        };
        let mut confirm = |at: usize, mut lanes: u32| {
            while lanes != 0 {
                let end = at + lanes.trailing_zeros() as usize + 3;
                match haystack[..end].last_chunk().map_or(u16::MAX, |&window| buckets.allowing(window)) {
                    0 => {}
                    allowing => buckets.verify(allowing, literals, haystack, end, hits),
                }
                lanes &= lanes - 1;
            }
        };
        let mut at = 0;
        while let Some(block) = haystack.get(at..).and_then(<[u8]>::first_chunk::<SPAN>) {
            let lanes = candidates(block);
            if lanes != 0 {
                confirm(at, lanes);
            }
            if block[..2] == block[SPAN - 2..] && buckets.allowing([block[0]; 4]) == 0 {
                at += run_length(&haystack[at..]).saturating_sub(SPAN);
            }
            at += 32;
        }
        // The last block overlaps the one before it.
        if let Some(block) = haystack.last_chunk().filter(|_| at + 2 < haystack.len()) {
            let start = haystack.len() - SPAN;
            confirm(start, candidates(block) & u32::MAX << (at - start));
        }
    }
}
