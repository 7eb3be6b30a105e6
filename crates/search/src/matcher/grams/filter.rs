//! A Bloom filter of grams, with all four of a gram's bits in one word, one in each byte.

use super::gram::{Folding, MULTIPLIER, hash};
use super::runs::Runs;
use crate::Simd;

/// The top three bits of each byte of this second product pick the gram's bit in that byte of its word.
const BIT_MULTIPLIER: u32 = 0x85eb_ca77;

pub struct Filter {
    /// There are `1 << (32 - shift)` of them.
    words: Box<[u32]>,
    shift: u32,
    folding: Folding,
    width: usize,
    stride: usize,
    simd: Simd,
    runs: Runs,
}

impl Filter {
    /// The grams have that width. `stride` is 1, 2 or 4.
    pub fn new(grams: &[&[u8]], width: usize, stride: usize, simd: Simd) -> Self {
        // Past 32 KiB the table leaves the fastest cache, so it fills up further before it grows.
        let words = grams.len().next_power_of_two().clamp(64, 8192).max((grams.len() / 2).next_power_of_two());
        let (folding, runs) = (Folding::of_width(width), Runs::among(grams.iter().copied()));
        let mut filter =
            Self { words: vec![0; words].into(), shift: 32 - words.ilog2(), folding, width, stride, simd, runs };
        for gram in grams {
            let (word, bits) = filter.place(folding.gram(gram, 0));
            filter.words[word] |= bits;
        }
        filter
    }

    #[inline]
    fn place(&self, gram: u32) -> (usize, u32) {
        let bits = gram.wrapping_mul(BIT_MULTIPLIER).to_le_bytes().map(|byte| 1 << (byte >> 5));
        ((hash(gram) >> self.shift) as usize, u32::from_le_bytes(bits))
    }

    /// Calls `passed` with every multiple of the stride at which an inserted gram may start.
    #[inline]
    pub fn scan(&self, haystack: &[u8], mut passed: impl FnMut(usize)) {
        #[cfg(target_arch = "x86_64")]
        if self.simd.has_avx2() {
            // SAFETY: the processor has AVX2.
            #[allow(unsafe_code)]
            return unsafe {
                match self.stride {
                    1 => avx2::scan::<4>(self, haystack, &mut passed),
                    2 => avx2::scan::<2>(self, haystack, &mut passed),
                    _ => avx2::scan::<1>(self, haystack, &mut passed),
                }
            };
        }
        self.scan_singly(haystack, 0, &mut passed);
    }

    fn scan_singly(&self, haystack: &[u8], mut at: usize, passed: &mut impl FnMut(usize)) {
        while at + self.width <= haystack.len() {
            let (word, bits) = self.place(self.folding.gram(haystack, at));
            if self.words[word] & bits == bits {
                passed(at);
            }
            at += self.stride;
        }
    }
}

#[cfg(target_arch = "x86_64")]
mod avx2 {
    use std::arch::x86_64::*;

    use super::{BIT_MULTIPLIER, Filter, MULTIPLIER};
    use crate::simd::{load, load_words};

    /// A block is 32 positions, and its last gram needs three bytes more.
    const SPAN: usize = 35;

    /// Scans by blocks, with `PHASES` loads of eight grams each.
    #[target_feature(enable = "avx2")]
    #[allow(unsafe_code)]
    pub fn scan<const PHASES: usize>(filter: &Filter, haystack: &[u8], passed: &mut impl FnMut(usize)) {
        let (stride, table) = (4 / PHASES, &filter.words[..]);
        let splat = |value: u32| _mm256_set1_epi32(value as i32);
        let [fold, multiplier, shift, bit_multiplier] =
            [splat(filter.folding.0), splat(MULTIPLIER), splat(filter.shift), splat(BIT_MULTIPLIER)];
        let (low_three, bit_of) = (_mm256_set1_epi8(7), _mm256_set1_epi64x(0x8040_2010_0804_0201_u64 as i64));
        let test = |grams: __m256i| {
            let grams = _mm256_or_si256(grams, fold);
            let hashes = _mm256_mullo_epi32(grams, multiplier);
            // Eight plain loads are quicker than the gather instruction on many processors.
            // SAFETY: any 32 bytes are eight numbers.
            let places: [u32; 8] = unsafe { std::mem::transmute(_mm256_srlv_epi32(hashes, shift)) };
            // SAFETY: a hash shifted right by `shift` is below the number of words.
            let word = |lane: usize| unsafe { *table.get_unchecked(places[lane] as usize) as i32 };
            let words = _mm256_setr_epi32(word(0), word(1), word(2), word(3), word(4), word(5), word(6), word(7));
            let numbers = _mm256_srli_epi32::<5>(_mm256_mullo_epi32(grams, bit_multiplier));
            let missing = _mm256_andnot_si256(words, _mm256_shuffle_epi8(bit_of, _mm256_and_si256(numbers, low_three)));
            _mm256_movemask_ps(_mm256_castsi256_ps(_mm256_cmpeq_epi32(missing, _mm256_setzero_si256()))) as u8
        };
        let mut at = 0;
        while at + SPAN <= haystack.len() {
            at += filter.runs.skip(&haystack[at..]);
            // Testing many blocks before looking at any keeps mispredicted branches out of the loads' way.
            let (start, mut masks) = (at, [0_u8; 32]);
            for masks in masks.as_chunks_mut::<PHASES>().0 {
                let Some(block) = haystack.get(at..at + SPAN) else { break };
                for (phase, mask) in masks.iter_mut().enumerate() {
                    *mask = test(load(block, phase * stride));
                }
                at += 32;
            }
            for (group, &masks) in masks.as_chunks::<8>().0.iter().enumerate() {
                let mut lanes = u64::from_le_bytes(masks);
                while lanes != 0 {
                    let bit = group * 64 + lanes.trailing_zeros() as usize;
                    let (mask, lane) = (bit / 8, bit % 8);
                    passed(start + mask / PHASES * 32 + mask % PHASES * stride + lane * 4);
                    lanes &= lanes - 1;
                }
            }
        }
        // What is left is less than a block and its overhang.
        while at + 4 <= haystack.len() {
            let mut lanes = 0_u32;
            for phase in 0..PHASES {
                let (grams, count) = load_words(&haystack[at + phase * stride..]);
                lanes |= (u32::from(test(grams)) & ((1 << count) - 1)) << (8 * phase);
            }
            while lanes != 0 {
                let bit = lanes.trailing_zeros() as usize;
                passed(at + bit / 8 * stride + bit % 8 * 4);
                lanes &= lanes - 1;
            }
            at += 32;
        }
        if filter.width < 4 {
            filter.scan_singly(haystack, haystack.len().saturating_sub(3), passed);
        }
    }
}
