//! With AVX2, byte shuffles rule out 32 positions at a time by the nibbles of the last three places.

use std::arch::x86_64::*;

use super::{Allowed, Buckets, Hits, Runs, Sought};
use crate::simd::load;

/// Nibbles that pass more than one in this many positions of random data cost more than they save.
const LEAST_SIFTING: u32 = 24;

/// For the low and the high nibble of each place, a bit for each pair of buckets.
pub struct Nibbles([[[u8; 16]; 2]; 3]);

impl Nibbles {
    pub fn new(allowed: &Allowed) -> Option<Self> {
        let mut tables = [[[0; 16]; 2]; 3];
        for (byte, places) in allowed.iter().enumerate() {
            for ([low, high], &buckets) in tables.iter_mut().zip(&places[1..]) {
                low[byte % 16] |= in_pairs(buckets);
                high[byte / 16] |= in_pairs(buckets);
            }
        }
        let values = |table: &[u8; 16], pair: u8| table.iter().filter(|&&pairs| pairs >> pair & 1 != 0).count() as u32;
        let windows = |pair| tables.as_flattened().iter().map(|table| values(table, pair)).product::<u32>();
        ((0..8).map(windows).sum::<u32>() <= (1 << 24) / LEAST_SIFTING).then_some(Self(tables))
    }
}

fn in_pairs(buckets: u16) -> u8 {
    (0..8).map(|pair| u8::from(buckets >> (2 * pair) & 3 != 0) << pair).sum()
}

/// Fewer bytes are quicker one by one.
pub const SHORTEST: usize = 8;
/// A block is 32 windows of three bytes.
const SPAN: usize = 34;

#[target_feature(enable = "avx2")]
pub fn scan(buckets: &Buckets, Nibbles(nibbles): &Nibbles, literals: &[impl Sought], haystack: &[u8], hits: &mut Hits) {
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
            buckets.verify_allowed(literals, haystack, end + lanes.trailing_zeros() as usize, hits);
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
    let lanes = candidates([_mm256_alignr_epi8::<14>(third, before), _mm256_alignr_epi8::<15>(third, before), third]);
    verify(1, lanes & ((1 << head) - 1), hits);

    let mut at = 30;
    'blocks: loop {
        // With no call in this loop, the tables stay in registers.
        let (two, lanes) = loop {
            let Some(two) = haystack.get(at..at + 32 + SPAN) else { break 'blocks };
            let lanes = block(two, 0) | block(two, 32) << 32;
            if lanes != 0 || Runs::may_start(two) {
                break (two, lanes);
            }
            at += 64;
        };
        verify(at + 3, lanes, hits);
        at += 64 + buckets.spent_run(&haystack[at..], hits).saturating_sub(two.len());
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
