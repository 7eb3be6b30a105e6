//! With AVX-512, one shuffle looks up 64 bytes, by their low seven bits, in a table for eight buckets.

#![allow(unsafe_code)]

use std::arch::x86_64::*;
use std::array::from_fn;

use super::{Allowed, Buckets, Hits, PLACES, Runs, Sought};
use crate::byte_set::ones;

/// For each eight buckets, a table for each place.
#[repr(align(64))]
pub struct Planes<const EIGHTS: usize>([[[u8; 128]; PLACES]; EIGHTS]);

/// Its 64 windows.
type Block = [u8; 63 + PLACES];

impl<const EIGHTS: usize> Planes<EIGHTS> {
    pub fn new(allowed: &Allowed) -> Self {
        let buckets = |place: usize, low: usize| allowed[low][place] | allowed[low + 128][place];
        Self(from_fn(|eight| from_fn(|place| from_fn(|low| buckets(place, low).to_le_bytes()[eight]))))
    }

    #[target_feature(enable = "avx512bw,avx512vbmi,bmi1,bmi2")]
    pub fn scan(&self, buckets: &Buckets, literals: &[impl Sought], haystack: &[u8], hits: &mut Hits) {
        if haystack.len() > 64 || self.test(haystack, 0).0 != 0 {
            self.scan_and_verify(buckets, literals, haystack, hits);
        }
    }

    #[target_feature(enable = "avx512bw,avx512vbmi,bmi1,bmi2")]
    #[inline(never)]
    fn scan_and_verify(&self, buckets: &Buckets, literals: &[impl Sought], haystack: &[u8], hits: &mut Hits) {
        let mut at = 0;
        while at < haystack.len() {
            let (lanes, eights) = self.test(haystack, at);
            if lanes != 0 {
                verify(buckets, literals, haystack, at, lanes, eights, hits);
            }
            at += 64;
            if haystack.get(at..).is_some_and(Runs::may_start) {
                at += buckets.spent_run(&haystack[at - PLACES..], hits).saturating_sub(PLACES);
            }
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
    fn test(&self, haystack: &[u8], at: usize) -> (u64, [__m512i; EIGHTS]) {
        let lanes = _bzhi_u64(u64::MAX, haystack.len().saturating_sub(at).min(64) as u32);
        let eights = self.allowing(|place| {
            let behind = PLACES - 1 - place;
            let start = haystack.as_ptr().wrapping_add(at).wrapping_sub(behind);
            // SAFETY: the lanes that lie before the haystack or after it are not read.
            unsafe { _mm512_maskz_loadu_epi8(lanes & u64::MAX << behind.saturating_sub(at), start.cast()) }
        });
        (lanes & in_any(eights), eights)
    }

    #[target_feature(enable = "avx512bw,avx512vbmi")]
    #[inline]
    fn passes_none(&self, block: &Block) -> bool {
        // SAFETY: 64 bytes follow each place, and the load needs no alignment.
        in_any(self.allowing(|place| unsafe { _mm512_loadu_si512(block[place..].as_ptr().cast()) })) == 0
    }

    #[target_feature(enable = "avx512bw,avx512vbmi")]
    #[inline]
    fn allowing(&self, bytes_at: impl Fn(usize) -> __m512i) -> [__m512i; EIGHTS] {
        let mut eights = [_mm512_set1_epi8(-1); EIGHTS];
        for place in 0..PLACES {
            let bytes = bytes_at(place);
            for (eight, tables) in eights.iter_mut().zip(&self.0) {
                // SAFETY: any 128 bytes are two vectors.
                let [low, high] = unsafe { std::mem::transmute::<[u8; 128], [__m512i; 2]>(tables[place]) };
                *eight = _mm512_and_si512(*eight, _mm512_permutex2var_epi8(low, bytes, high));
            }
        }
        eights
    }
}

#[target_feature(enable = "avx512bw")]
#[inline]
fn in_any<const EIGHTS: usize>(eights: [__m512i; EIGHTS]) -> u64 {
    let any = _mm512_or_si512(eights[0], eights[EIGHTS - 1]);
    _mm512_test_epi8_mask(any, any)
}

#[target_feature(enable = "avx512bw,bmi1")]
#[inline(never)]
fn verify<const EIGHTS: usize>(
    buckets: &Buckets,
    literals: &[impl Sought],
    haystack: &[u8],
    at: usize,
    lanes: u64,
    eights: [__m512i; EIGHTS],
    hits: &mut Hits,
) {
    // SAFETY: a vector is 64 bytes.
    let eights = eights.map(|eight| unsafe { std::mem::transmute::<__m512i, [u8; 64]>(eight) });
    for lane in ones(&[lanes]) {
        let allowing = eights.iter().rfold(0, |all, eight| all << 8 | u16::from(eight[lane]));
        buckets.verify(allowing, literals, haystack, at + lane + 1, hits);
    }
}
