//! With AVX-512, one shuffle looks up 64 bytes, by their low seven bits, in a table for eight buckets.
//!
//! It passes far less than nibbles do, but its tables are ten times their size.

#![allow(unsafe_code)]

use std::arch::x86_64::*;

use super::{Allowed, Buckets, Hits, PLACES, Runs, Sought};

/// For each half of the buckets, a table for each place.
#[repr(align(64))]
pub struct Planes([[[u8; 128]; PLACES]; 2]);

/// Its 64 windows.
type Block = [u8; 63 + PLACES];

impl Planes {
    pub fn new(allowed: &Allowed) -> Self {
        let buckets = |place: usize, low: usize| allowed[low][place] | allowed[low + 128][place];
        Self(
            [0, 8].map(|shift| {
                std::array::from_fn(|place| std::array::from_fn(|low| (buckets(place, low) >> shift) as u8))
            }),
        )
    }

    #[target_feature(enable = "avx512bw,avx512vbmi,bmi1,bmi2")]
    pub fn scan(&self, buckets: &Buckets, literals: &[impl Sought], haystack: &[u8], hits: &mut Hits) {
        let mut at = 0;
        while at < haystack.len() {
            let (mut lanes, [low, high]) = self.test(haystack, at);
            while lanes != 0 {
                let lane = lanes.trailing_zeros() as usize;
                buckets.verify(u16::from_le_bytes([low[lane], high[lane]]), literals, haystack, at + lane + 1, hits);
                lanes &= lanes - 1;
            }
            at += buckets.spent_run(&haystack[at..], hits).max(64);
            // With no call and no mask in this loop, the tables stay in registers.
            while let Some(block) = haystack.get(at + 1 - PLACES..).and_then(<[u8]>::first_chunk)
                && self.passes_none(block)
                && !Runs::may_start(&block[PLACES - 1..])
            {
                at += 64;
            }
        }
    }

    /// Which of the 64 bytes from `at` on may end a window, and in which buckets.
    #[target_feature(enable = "avx512bw,avx512vbmi,bmi1,bmi2")]
    #[inline]
    fn test(&self, haystack: &[u8], at: usize) -> (u64, [[u8; 64]; 2]) {
        let lanes = _bzhi_u64(u64::MAX, haystack.len().saturating_sub(at).min(64) as u32);
        let [low, high] = self.allowing(|place| {
            let behind = PLACES - 1 - place;
            let start = haystack.as_ptr().wrapping_add(at).wrapping_sub(behind);
            // SAFETY: the lanes that lie before the haystack or after it are not read.
            unsafe { _mm512_maskz_loadu_epi8(lanes & u64::MAX << behind.saturating_sub(at), start.cast()) }
        });
        let any = _mm512_or_si512(low, high);
        // SAFETY: a vector is 64 bytes.
        (_mm512_mask_test_epi8_mask(lanes, any, any), unsafe {
            std::mem::transmute::<[__m512i; 2], [[u8; 64]; 2]>([low, high])
        })
    }

    #[target_feature(enable = "avx512bw,avx512vbmi")]
    #[inline]
    fn passes_none(&self, block: &Block) -> bool {
        // SAFETY: 64 bytes follow each place, and the load needs no alignment.
        let [low, high] = self.allowing(|place| unsafe { _mm512_loadu_si512(block[place..].as_ptr().cast()) });
        let any = _mm512_or_si512(low, high);
        _mm512_test_epi8_mask(any, any) == 0
    }

    #[target_feature(enable = "avx512bw,avx512vbmi")]
    #[inline]
    fn allowing(&self, bytes_at: impl Fn(usize) -> __m512i) -> [__m512i; 2] {
        let mut halves = [_mm512_set1_epi8(-1); 2];
        for place in 0..PLACES {
            let bytes = bytes_at(place);
            for (half, tables) in halves.iter_mut().zip(&self.0) {
                // SAFETY: any 128 bytes are two vectors.
                let [low, high] = unsafe { std::mem::transmute::<[u8; 128], [__m512i; 2]>(tables[place]) };
                *half = _mm512_and_si512(*half, _mm512_permutex2var_epi8(low, bytes, high));
            }
        }
        halves
    }
}
