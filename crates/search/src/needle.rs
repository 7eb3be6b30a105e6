//! Search for one literal, in either case or exactly. A needle is small and costs nothing to build,
//! as a rule set holds a hundred thousand.

use crate::Simd;
use crate::rarity::surprise;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Needle {
    /// In lower case if `nocase`.
    bytes: Box<[u8]>,
    nocase: bool,
    /// The places of two rare bytes, which are compared first.
    probes: [u16; 2],
}

/// The bit that makes a letter small, in each byte of `word` that is a capital.
#[inline]
fn case_bits(word: u64) -> u64 {
    let each = |byte: u8| u64::from_ne_bytes([byte; 8]);
    let at_least = |bound: u8| (word & each(0x7f)) + each(0x80 - bound);
    (at_least(b'A') & !at_least(b'Z' + 1) & !word & each(0x80)) >> 2
}

impl Needle {
    /// `bytes` must not be empty.
    pub fn new(bytes: &[u8], nocase: bool) -> Self {
        let nocase = nocase && bytes.iter().any(u8::is_ascii_alphabetic);
        let bytes: Box<[u8]> = if nocase { bytes.to_ascii_lowercase().into() } else { bytes.into() };
        let places = || (0..=u16::MAX).zip(&bytes);
        let (first, &rarest) = places().max_by_key(|&(_, &byte)| surprise(byte)).unwrap_or((0, &0));
        let second = places().max_by_key(|&(at, &byte)| (byte != rarest, surprise(byte), at.abs_diff(first)));
        Self { probes: [first, second.map_or(0, |(at, _)| at)], bytes, nocase }
    }

    #[inline]
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub fn nocase(&self) -> bool {
        self.nocase
    }

    #[inline]
    pub fn is_at(&self, haystack: &[u8], at: usize) -> bool {
        let Some(text) = haystack.get(at..at + self.bytes.len()) else { return false };
        // Most comparisons fail at once, which is not worth a call.
        let starts_alike = text.first().zip(self.bytes.first()).is_none_or(|(a, b)| a | 0x20 == b | 0x20);
        starts_alike && self.equals(text)
    }

    /// Compares word by word, the last of which overlaps the one before it.
    #[inline]
    fn equals(&self, text: &[u8]) -> bool {
        let (Some(own_last), Some(last)) = (self.bytes.last_chunk(), text.last_chunk()) else {
            let fold = |byte: &u8| if self.nocase { byte.to_ascii_lowercase() } else { *byte };
            return text.iter().map(fold).eq(self.bytes.iter().copied());
        };
        let fold = if self.nocase { u64::MAX } else { 0 };
        let same = |(own, word): (&[u8; 8], &[u8; 8])| {
            let word = u64::from_ne_bytes(*word);
            u64::from_ne_bytes(*own) == word | case_bits(word) & fold
        };
        same((own_last, last)) && self.bytes.as_chunks().0.iter().zip(text.as_chunks().0).all(same)
    }

    /// Where the first occurrence starts.
    #[inline]
    pub fn find(&self, haystack: &[u8]) -> Option<usize> {
        self.find_with(Simd::best(), haystack)
    }

    #[inline]
    pub fn find_with(&self, simd: Simd, haystack: &[u8]) -> Option<usize> {
        let starts = (haystack.len() + 1).checked_sub(self.bytes.len())?;
        if starts < 4 {
            return (0..starts).find(|&at| self.is_at(haystack, at));
        }
        #[cfg(target_arch = "x86_64")]
        if simd.has_avx2() {
            // SAFETY: the processor has AVX2.
            #[allow(unsafe_code)]
            return unsafe { self.find_avx2(haystack, starts) };
        }
        let _ = simd;
        self.find_portably(haystack, starts)
    }

    fn find_portably(&self, haystack: &[u8], starts: usize) -> Option<usize> {
        let [(first, first_byte), (second, second_byte)] = self.probes();
        let fold = self.fold();
        let pairs = haystack[first..first + starts].iter().zip(&haystack[second..second + starts]);
        pairs.enumerate().find_map(|(at, (a, b))| {
            ((a | fold == first_byte) & (b | fold == second_byte) && self.is_at(haystack, at)).then_some(at)
        })
    }

    fn fold(&self) -> u8 {
        if self.nocase { 0x20 } else { 0 }
    }

    #[inline]
    fn probes(&self) -> [(usize, u8); 2] {
        self.probes.map(|at| (usize::from(at), self.bytes[usize::from(at)] | self.fold()))
    }

    #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "avx2")]
    fn find_avx2(&self, haystack: &[u8], starts: usize) -> Option<usize> {
        use std::arch::x86_64::*;

        use crate::simd::{load, load_ends};

        let fold = _mm256_set1_epi8(self.fold() as i8);
        let [(first, first_byte), (second, second_byte)] = self.probes();
        let (first_byte, second_byte) = (_mm256_set1_epi8(first_byte as i8), _mm256_set1_epi8(second_byte as i8));
        let (firsts, seconds) = (&haystack[first..first + starts], &haystack[second..second + starts]);
        let candidates = |firsts, seconds| {
            let equal = |bytes, byte| _mm256_cmpeq_epi8(_mm256_or_si256(bytes, fold), byte);
            _mm256_and_si256(equal(firsts, first_byte), equal(seconds, second_byte))
        };
        let matches = |firsts, seconds| _mm256_movemask_epi8(candidates(firsts, seconds)) as u32;
        if starts < 32 {
            // The first and the last `half` places, which may overlap, fill one lane each.
            let half = 1 << starts.ilog2();
            let mut lanes = matches(load_ends(firsts, half), load_ends(seconds, half)) & (((1 << half) - 1) * 0x1_0001);
            while lanes != 0 {
                let lane = lanes.trailing_zeros() as usize;
                let at = if lane < 16 { lane } else { starts - half + lane - 16 };
                if self.is_at(haystack, at) {
                    return Some(at);
                }
                lanes &= lanes - 1;
            }
            return None;
        }
        let mut next = 0;
        while next < starts {
            // Most stretches hold no candidate, and are passed with one test.
            for (firsts, seconds) in
                firsts[next..].as_chunks::<128>().0.iter().zip(seconds[next..].as_chunks::<128>().0)
            {
                let at = |at| candidates(load(firsts, at), load(seconds, at));
                if _mm256_movemask_epi8(_mm256_or_si256(
                    _mm256_or_si256(at(0), at(32)),
                    _mm256_or_si256(at(64), at(96)),
                )) != 0
                {
                    break;
                }
                next += 128;
            }
            let stretch_end = starts.min(next + 128);
            while next < stretch_end {
                // The last block overlaps the one before it.
                let block = next.min(starts - 32);
                let mut lanes = matches(load(firsts, block), load(seconds, block));
                while lanes != 0 {
                    let at = block + lanes.trailing_zeros() as usize;
                    if self.is_at(haystack, at) {
                        return Some(at);
                    }
                    lanes &= lanes - 1;
                }
                next += 32;
            }
            next = next.min(starts);
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::{seeded, text};

    #[test]
    fn only_letters_have_two_cases() {
        for (own, other) in (0..=u8::MAX).flat_map(|own| (0..=u8::MAX).map(move |other| (own, other))) {
            for (length, place) in [(3, 1), (8, 7), (19, 9), (19, 18)] {
                let with = |byte| (0..length).map(|at| if at == place { byte } else { b'q' }).collect::<Vec<_>>();
                assert_eq!(Needle::new(&with(own), true).is_at(&with(other), 0), own.eq_ignore_ascii_case(&other));
                assert_eq!(Needle::new(&with(own), false).is_at(&with(other), 0), own == other);
            }
        }
    }

    proptest! { #![proptest_config(seeded())]

        #[test]
        fn every_path_finds_the_first_occurrence(needle in text(1..6), haystack in text(0..600), nocase: bool) {
            let same = |window: &[u8]| if nocase { window.eq_ignore_ascii_case(&needle) } else { window == needle };
            let first = haystack.windows(needle.len()).position(same);
            for simd in [Simd::PORTABLE, Simd::best()] {
                prop_assert_eq!(Needle::new(&needle, nocase).find_with(simd, &haystack), first);
            }
        }
    }
}
