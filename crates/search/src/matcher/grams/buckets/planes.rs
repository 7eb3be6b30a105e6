//! With AVX-512, one shuffle looks up 64 bytes, by their low seven bits, in a table for eight buckets.

#![allow(unsafe_code)]

use std::arch::x86_64::*;

use super::{Allowed, Buckets, Hits, PLACES, Sought, in_pairs};

/// Where pairs of buckets would pass more than one in this many positions of random data, each gets a bit of its own.
const LEAST_SIFTING: u64 = 4096;

#[derive(Clone, Copy)]
#[repr(align(64))]
struct Plane([[u8; 128]; PLACES]);

/// One for pairs of buckets, or else one for each half of them.
pub struct Planes(Box<[Plane]>);

impl Plane {
    fn new(allowed: &Allowed, bits: impl Fn(u16) -> u8) -> Self {
        Self(std::array::from_fn(|place| {
            std::array::from_fn(|low| bits(allowed[low][place] | allowed[low + 128][place]))
        }))
    }

    fn sifts_well(&self) -> bool {
        let values = |table: &[u8; 128], bit: u8| table.iter().filter(|&&bits| bits >> bit & 1 != 0).count() as u64;
        let windows = |bit| self.0.iter().map(|table| values(table, bit)).product::<u64>();
        (0..8).map(windows).sum::<u64>() <= (1 << (7 * PLACES)) / LEAST_SIFTING
    }

    #[target_feature(enable = "avx512bw,avx512vbmi")]
    #[inline]
    fn allowing(&self, bytes: &[__m512i; PLACES]) -> __m512i {
        let mut all = _mm512_set1_epi8(-1);
        for (&table, &bytes) in self.0.iter().zip(bytes) {
            // SAFETY: any 128 bytes are two vectors.
            let [low, high] = unsafe { std::mem::transmute::<[u8; 128], [__m512i; 2]>(table) };
            all = _mm512_and_si512(all, _mm512_permutex2var_epi8(low, bytes, high));
        }
        all
    }
}

impl Planes {
    pub fn new(allowed: &Allowed) -> Self {
        let pairs = Plane::new(allowed, in_pairs);
        let half = |shift: u32| Plane::new(allowed, |buckets| (buckets >> shift) as u8);
        Self(if pairs.sifts_well() { [pairs].into() } else { [0, 8].map(half).into() })
    }

    #[target_feature(enable = "avx512bw,avx512vbmi,bmi1,bmi2")]
    pub fn scan(&self, buckets: &Buckets, literals: &[impl Sought], haystack: &[u8], hits: &mut Hits) {
        match &*self.0 {
            [pairs] => scan([pairs], buckets, literals, haystack, hits),
            [low, high] => scan([low, high], buckets, literals, haystack, hits),
            _ => {}
        }
    }
}

#[target_feature(enable = "avx512bw,avx512vbmi,bmi1,bmi2")]
#[inline]
fn scan<const N: usize>(
    planes: [&Plane; N],
    buckets: &Buckets,
    literals: &[impl Sought],
    haystack: &[u8],
    hits: &mut Hits,
) {
    let mut at = 0;
    while at < haystack.len() {
        // With no call in this loop, the tables stay in registers.
        let (mut lanes, found) = loop {
            let (lanes, found) = test(planes, haystack, at);
            if lanes != 0 {
                break (lanes, found);
            }
            at += 64;
            if at >= haystack.len() {
                return;
            }
        };
        while lanes != 0 {
            let lane = lanes.trailing_zeros() as usize;
            let [low, high] = [0, N - 1].map(|plane| u32::from(found[plane][lane]));
            let allowing = if N == 1 { _pdep_u32(low, 0x5555) * 3 } else { high << 8 | low };
            buckets.verify(allowing as u16, literals, haystack, at + lane + 1, hits);
            lanes &= lanes - 1;
        }
        at += buckets.spent_run(&haystack[at..], hits).max(64);
    }
}

/// Which of the 64 bytes from `at` on may end a window, and what each plane says of each.
#[target_feature(enable = "avx512bw,avx512vbmi,bmi1,bmi2")]
#[inline]
fn test<const N: usize>(planes: [&Plane; N], haystack: &[u8], at: usize) -> (u64, [[u8; 64]; N]) {
    let lanes = _bzhi_u64(u64::MAX, haystack.len().saturating_sub(at).min(64) as u32);
    let mut bytes = [_mm512_setzero_si512(); PLACES];
    for (behind, bytes) in bytes.iter_mut().rev().enumerate() {
        let (start, inside) =
            (haystack.as_ptr().wrapping_add(at).wrapping_sub(behind), u64::MAX << behind.saturating_sub(at));
        // SAFETY: the lanes that lie before the haystack or after it are not read.
        *bytes = unsafe { _mm512_maskz_loadu_epi8(lanes & inside, start.cast()) };
    }
    let (mut any, mut found) = (_mm512_setzero_si512(), [[0; 64]; N]);
    for (plane, found) in planes.iter().zip(&mut found) {
        let allowing = plane.allowing(&bytes);
        any = _mm512_or_si512(any, allowing);
        // SAFETY: a vector is 64 bytes.
        *found = unsafe { std::mem::transmute::<__m512i, [u8; 64]>(allowing) };
    }
    (_mm512_mask_test_epi8_mask(lanes, any, any), found)
}
