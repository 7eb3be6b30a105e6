//! A filter for a few literals of any length, which share sixteen buckets.
//!
//! Each literal enters up to four of its bytes. A table says which buckets allow each byte at each of the four places,
//! and one shift and one AND per byte follow all of them. Where they can, byte shuffles first rule out 32 positions at a
//! time by the nibbles of the last three places.

use super::{Hits, Literal};
use crate::{Rarity, Simd};

const BUCKETS: usize = 16;
const PLACES: usize = 4;
/// Nibbles that pass more than one in this many positions of random data cost more than they save.
const LEAST_SIFTING: u32 = 24;

/// This few literals are found quicker one after another, in this many bytes or more.
const MOST_SINGLY: usize = 2;
const LONG_ENOUGH_FOR_SINGLY: usize = 256;

/// The low and the high nibbles of the last three places, with a bit for each pair of buckets.
type Nibbles = [[[u8; 16]; 2]; 3];

pub struct Buckets {
    /// For each byte, sixteen bits for each place.
    allowed: [u64; 256],
    nibbles: Option<Nibbles>,
    /// Where each bucket's entries start, and after them where the last one's end.
    starts: [u16; BUCKETS + 1],
    entries: Box<[Entry]>,
}

/// A literal's window, by which most near misses are rejected without touching the literal.
struct Entry {
    window: u32,
    /// The bits of `window` that count.
    mask: u32,
    literal: u32,
    /// How far into the literal the window ends.
    reach: u32,
}

impl Entry {
    fn new(window: &[u8], nocase: bool, literal: u32, reach: u32) -> Self {
        let push = |word: u32, byte: u8| word >> 8 | u32::from(byte) << 24;
        let significant = |byte: &u8| if nocase && byte.is_ascii_alphabetic() { !0x20 } else { u8::MAX };
        let mask = window.iter().map(significant).fold(0, push);
        Self { window: window.iter().copied().fold(0, push), mask, literal, reach }
    }

    #[inline]
    fn accepts(&self, window: [u8; PLACES]) -> bool {
        (u32::from_le_bytes(window) ^ self.window) & self.mask == 0
    }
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
        let nibbles = simd.has_avx2().then(|| [1, 2, 3].map(|place| nibbles(&allowed, place))).filter(sift_well);
        let entries = windows.into_iter().map(|(window, nocase, index, end)| Entry::new(window, nocase, index, end));
        Self { allowed, nibbles, starts, entries: entries.collect() }
    }

    #[inline]
    pub fn scan(&self, literals: &[Literal], haystack: &[u8], hits: &mut Hits) {
        if self.entries.len() <= MOST_SINGLY && haystack.len() >= LONG_ENOUGH_FOR_SINGLY {
            let found =
                self.entries.iter().map(|entry| entry.literal).filter(|&it| literals[it as usize].occurs_in(haystack));
            return found.for_each(|literal| hits.insert(literal));
        }
        #[cfg(target_arch = "x86_64")]
        if let Some(nibbles) = self.nibbles.as_ref().filter(|_| haystack.len() >= avx2::SHORTEST) {
            // SAFETY: there are nibbles only where the processor has AVX2.
            #[allow(unsafe_code)]
            return unsafe { avx2::scan(self, nibbles, literals, haystack, hits) };
        }
        let mut state = u64::MAX;
        for (at, &byte) in haystack.iter().enumerate() {
            state = (state << BUCKETS | 0xffff) & self.allowed[usize::from(byte)];
            if state >> (3 * BUCKETS) != 0 {
                self.verify(literals, haystack, at + 1, hits);
            }
        }
    }

    /// The entries of the buckets that allow these four bytes.
    #[inline]
    fn allowing(&self, window: [u8; PLACES]) -> impl Iterator<Item = &[Entry]> {
        let at = |place: usize| (self.allowed[usize::from(window[place])] >> (place * BUCKETS)) as u16;
        let mut buckets = at(0) & at(1) & at(2) & at(3);
        std::iter::from_fn(move || {
            let bucket = std::num::NonZero::new(buckets)?.trailing_zeros() as usize;
            buckets &= buckets - 1;
            self.entries.get(self.starts[bucket].into()..self.starts[bucket + 1].into())
        })
    }

    /// Tries the literals whose windows may end at `end`.
    #[inline(never)]
    fn verify(&self, literals: &[Literal], haystack: &[u8], end: usize, hits: &mut Hits) {
        let padded = || haystack[..end].iter().fold(0, |word, &byte| word >> 8 | u32::from(byte) << 24).to_le_bytes();
        let window = haystack[..end].last_chunk().copied().unwrap_or_else(padded);
        for entries in self.allowing(window) {
            for entry in entries {
                if entry.accepts(window)
                    && let Some(start) = end.checked_sub(entry.reach as usize)
                {
                    literals[entry.literal as usize].confirm(entry.literal, haystack, start, hits);
                }
            }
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

fn sift_well(nibbles: &Nibbles) -> bool {
    let values = |table: &[u8; 16], pair: u8| table.iter().filter(|&&pairs| pairs >> pair & 1 != 0).count() as u32;
    let windows = |pair| nibbles.as_flattened().iter().map(|table| values(table, pair)).product::<u32>();
    (0..8).map(windows).sum::<u32>() <= (1 << 24) / LEAST_SIFTING
}

#[cfg(target_arch = "x86_64")]
mod avx2 {
    use std::arch::x86_64::*;

    use super::{Buckets, Entry, Hits, Literal, Nibbles};
    use crate::simd::{load, run_length};

    /// Fewer bytes are quicker one by one.
    pub const SHORTEST: usize = 8;
    /// A block is 32 windows of three bytes.
    const SPAN: usize = 34;

    #[target_feature(enable = "avx2")]
    pub fn scan(buckets: &Buckets, nibbles: &Nibbles, literals: &[Literal], haystack: &[u8], hits: &mut Hits) {
        let twice = |table: [u8; 16]| load([table; 2].as_flattened(), 0);
        // `map` would call the closure, as it cannot inline one that needs AVX2.
        let both = |place: usize| [twice(nibbles[place][0]), twice(nibbles[place][1])];
        let tables = [both(0), both(1), both(2)];
        let low_four = _mm256_set1_epi8(15);
        let allowing = |place: usize, bytes: __m256i| {
            _mm256_and_si256(
                _mm256_shuffle_epi8(tables[place][0], _mm256_and_si256(bytes, low_four)),
                _mm256_shuffle_epi8(tables[place][1], _mm256_and_si256(_mm256_srli_epi16::<4>(bytes), low_four)),
            )
        };
        let candidates = |[first, second, third]: [__m256i; 3]| {
            let all = _mm256_and_si256(_mm256_and_si256(allowing(0, first), allowing(1, second)), allowing(2, third));
            u64::from(!_mm256_movemask_epi8(_mm256_cmpeq_epi8(all, _mm256_setzero_si256())) as u32)
        };
        let block = |bytes: &[u8], at: usize| candidates([load(bytes, at), load(bytes, at + 1), load(bytes, at + 2)]);
        // Bit 0 stands for the window that ends at `end`.
        let verify = |end: usize, mut lanes: u64, hits: &mut Hits| {
            while lanes != 0 {
                buckets.verify(literals, haystack, end + lanes.trailing_zeros() as usize, hits);
                lanes &= lanes - 1;
            }
        };

        // The first windows reach before the start, where zeros are shifted in.
        let (mut padded, head) = ([0; 32], haystack.len().min(32));
        let start = haystack.first_chunk().unwrap_or_else(|| {
            padded[..head].copy_from_slice(haystack);
            &padded
        });
        let third = load(start, 0);
        let before = _mm256_permute2x128_si256::<0x08>(third, third);
        let lanes =
            candidates([_mm256_alignr_epi8::<14>(third, before), _mm256_alignr_epi8::<15>(third, before), third]);
        verify(1, lanes & ((1 << head) - 1), hits);

        let mut at = 30;
        'blocks: loop {
            // With no call in this loop, the tables stay in registers.
            let (two, lanes) = loop {
                let Some(two) = haystack.get(at..at + 32 + SPAN) else { break 'blocks };
                let lanes = block(two, 0) | block(two, 32) << 32;
                if lanes != 0 || may_be_run(two) {
                    break (two, lanes);
                }
                at += 64;
            };
            verify(at + 3, lanes, hits);
            if may_be_run(two) && is_spent(buckets, two[0], hits) {
                at += run_length(&haystack[at..]).saturating_sub(two.len());
            }
            at += 64;
        }
        // The last block overlaps the one before it.
        while at + 2 < haystack.len() {
            let lanes = match haystack.len().checked_sub(SPAN) {
                Some(last) => block(haystack, at.min(last)) >> at.saturating_sub(last),
                None => 1,
            };
            verify(at + 3, lanes, hits);
            at += 32;
        }
    }

    #[inline]
    fn may_be_run(bytes: &[u8]) -> bool {
        bytes.first_chunk::<4>() == bytes.last_chunk()
    }

    /// Whether a run of `byte` can show nothing new.
    #[inline(never)]
    fn is_spent(buckets: &Buckets, byte: u8, hits: &Hits) -> bool {
        let is_awaited = |entry: &Entry| entry.accepts([byte; 4]) && !hits.contains(entry.literal);
        !buckets.allowing([byte; 4]).flatten().any(is_awaited)
    }
}
