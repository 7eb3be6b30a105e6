//! A filter for up to a thousand or so windows of five bytes, whose tables fit in AVX-512's registers.
//!
//! A window picks one byte from each of a few tables of 128. The tables are solved for, as a system of linear equations,
//! so that the bytes of every inserted window XOR to zero. Those of any other do so once in 256 times, and a second set of
//! tables leaves one in 65,536. A lookup is one shuffle for 64 positions, where a Bloom filter needs a load for each.

#![cfg_attr(not(target_arch = "x86_64"), allow(dead_code))]

use super::runs::Runs;
use crate::Simd;
use crate::byte_set::ones;

pub const WIDEST: usize = 5;
const SLOTS: usize = 128;
/// How many windows each number of tables takes. With more, too few slots are left free to tell other windows from them.
const SIZES: [(usize, usize); 5] = [(3, 256), (4, 430), (6, 690), (8, 920), (12, 1380)];

/// A term is a linear function of one byte: the XOR of these for its bits. None loses anything but the bit of case.
const TERMS: [[u8; 8]; WIDEST] = [
    [2, 94, 28, 53, 36, 24, 118, 112],
    [1, 77, 87, 91, 44, 9, 40, 46],
    [96, 46, 109, 52, 3, 71, 101, 54],
    [119, 105, 121, 60, 45, 66, 46, 115],
    [103, 48, 111, 38, 5, 56, 122, 126],
];
const CASE_BIT: usize = 5;
/// A table's slot is the XOR of these terms.
#[rustfmt::skip]
const SLOT_TERMS: [&[usize]; 12] = [
    &[0, 1, 2], &[2, 3, 4], &[0, 3, 4], &[1, 2, 3], &[0, 1, 4], &[1, 3, 4],
    &[0, 2, 4], &[0, 1, 3], &[1, 2, 4], &[0, 2, 3], &[0, 3], &[1, 4],
];

#[derive(Clone, Copy)]
#[repr(align(64))]
struct Lookup([u8; SLOTS]);

/// A bit for each slot of all tables.
type Equation = [u64; SLOT_TERMS.len() * SLOTS / 64];

pub struct Parity {
    /// The first set, and then the second.
    tables: Box<[Lookup]>,
    /// For each term, its function as GFNI takes it.
    matrices: [u64; WIDEST],
    /// For each term, the place of its byte. A narrower window's bytes make several terms.
    places: [u8; WIDEST],
    width: usize,
    runs: Runs,
}

impl Parity {
    /// How many tables that many windows need. `None` where they are too many, or the processor lacks the instructions.
    pub fn tables_for(windows: usize, simd: Simd) -> Option<usize> {
        SIZES.iter().find(|&&(_, most)| windows <= most && simd.has_avx512()).map(|&(tables, _)| tables)
    }

    /// The windows are equally wide.
    pub fn new(windows: &[&[u8]], nocase: bool, simd: Simd) -> Option<Self> {
        let count = Self::tables_for(windows.len(), simd)?;
        let width = windows.first()?.len();
        let mut terms = TERMS;
        terms.iter_mut().filter(|_| nocase).for_each(|term| term[CASE_BIT] = 0);
        let places = std::array::from_fn(|term| (term % width) as u8);
        let equation = |window: &&[u8]| {
            let values: [u8; WIDEST] = std::array::from_fn(|term| apply(&terms[term], window[term % width]));
            let mut equation: Equation = [0; _];
            for (table, terms) in SLOT_TERMS[..count].iter().enumerate() {
                let slot = table * SLOTS + usize::from(terms.iter().fold(0, |slot, &term| slot ^ values[term]));
                equation[slot / 64] |= 1 << (slot % 64);
            }
            equation
        };
        let solution = solve(windows.iter().map(equation), count * SLOTS);
        let set = |byte: usize| {
            solution.as_chunks().0.iter().map(move |slots| Lookup(slots.map(|it| it.to_le_bytes()[byte])))
        };
        let (tables, runs) = (set(0).chain(set(1)).collect(), Runs::among(windows.iter().copied()));
        Some(Self { tables, matrices: terms.map(matrix), places, width, runs })
    }

    /// Calls `passed` with every place at which an inserted window may start.
    #[inline]
    pub fn scan(&self, haystack: &[u8], mut passed: impl FnMut(usize)) {
        #[cfg(not(target_arch = "x86_64"))]
        let _ = (haystack, &mut passed);
        #[cfg(target_arch = "x86_64")]
        #[allow(unsafe_code)]
        // SAFETY: a filter is made only where the processor has these instructions.
        unsafe {
            match self.tables.len() / 2 {
                3 => avx512::scan::<3>(self, haystack, &mut passed),
                4 => avx512::scan::<4>(self, haystack, &mut passed),
                6 => avx512::scan::<6>(self, haystack, &mut passed),
                8 => avx512::scan::<8>(self, haystack, &mut passed),
                _ => avx512::scan::<12>(self, haystack, &mut passed),
            }
        }
    }
}

fn apply(term: &[u8; 8], byte: u8) -> u8 {
    (0..8).filter(|bit| byte >> bit & 1 != 0).fold(0, |value, bit| value ^ term[bit])
}

/// Its highest byte says which bits make the lowest bit of the value.
fn matrix(term: [u8; 8]) -> u64 {
    u64::from_be_bytes(std::array::from_fn(|out| (0..8).map(|bit| (term[bit] >> out & 1) << bit).sum()))
}

/// Values for the slots, as arbitrary as they can be while those of each equation XOR to zero.
fn solve(equations: impl Iterator<Item = Equation>, slots: usize) -> Vec<u16> {
    let words = slots / 64;
    // Gaussian elimination: each equation that is kept settles its lowest slot.
    let (mut kept, mut settled_by) = (Vec::<Equation>::new(), vec![None; slots]);
    for mut equation in equations {
        let mut word = 0;
        while word < words {
            if equation[word] == 0 {
                word += 1;
            } else if let Some(earlier) = settled_by[word * 64 + equation[word].trailing_zeros() as usize] {
                let earlier: &Equation = &kept[earlier];
                equation[word..words].iter_mut().zip(&earlier[word..]).for_each(|(own, other)| *own ^= other);
            } else {
                settled_by[word * 64 + equation[word].trailing_zeros() as usize] = Some(kept.len());
                kept.push(equation);
                break;
            }
        }
    }
    let (mut values, mut arbitrary) = (vec![0; slots], 1_u64);
    for slot in (0..slots).rev() {
        arbitrary = arbitrary.wrapping_mul(0x5851_f42d_4c95_7f2d).wrapping_add(1);
        let others = |equation: usize| ones(&kept[equation][..words]).fold(0, |value, other| value ^ values[other]);
        values[slot] = settled_by[slot].map_or((arbitrary >> 48) as u16, others);
    }
    values
}

#[cfg(target_arch = "x86_64")]
#[allow(unsafe_code)]
mod avx512 {
    use std::arch::x86_64::*;

    use super::{Lookup, Parity, Runs, SLOT_TERMS, WIDEST, ones};

    /// This many blocks of 64 positions meet the first set of tables before any meets the second.
    const GROUP: usize = 32;

    #[target_feature(enable = "avx512bw,avx512vbmi,gfni,bmi1,bmi2")]
    #[inline(never)]
    pub fn scan<const TABLES: usize>(filter: &Parity, haystack: &[u8], passed: &mut impl FnMut(usize)) {
        let [first, second] = filter.tables.as_chunks::<TABLES>().0 else { return };
        if haystack.len() >= 64 + filter.width {
            scan_long(filter, [first, second], haystack, passed);
        } else if let lanes @ 1.. = test(filter, first, haystack, 0) {
            confirm_short(filter, second, haystack, lanes, passed);
        }
    }

    #[target_feature(enable = "avx512bw,avx512vbmi,gfni,bmi1,bmi2")]
    #[inline(never)]
    fn confirm_short<const TABLES: usize>(
        filter: &Parity,
        tables: &[Lookup; TABLES],
        haystack: &[u8],
        lanes: u64,
        passed: &mut impl FnMut(usize),
    ) {
        ones(&[lanes & test(filter, tables, haystack, 0)]).for_each(passed);
    }

    #[target_feature(enable = "avx512bw,avx512vbmi,gfni,bmi1,bmi2")]
    #[inline(never)]
    fn scan_long<const TABLES: usize>(
        filter: &Parity,
        [first, second]: [&[Lookup; TABLES]; 2],
        mut haystack: &[u8],
        passed: &mut impl FnMut(usize),
    ) {
        let (length, mut lanes) = (haystack.len(), [0; GROUP]);
        while haystack.len() >= filter.width {
            haystack = &haystack[filter.runs.skip(haystack)..];
            let (mut blocks, count) = sift(filter, first, haystack, &mut lanes);
            if blocks != 0 {
                blocks = confirm(filter, second, haystack, blocks, &mut lanes);
            }
            for block in ones(&[blocks]) {
                ones(&[lanes[block]]).for_each(|lane| passed(length - haystack.len() + 64 * block + lane));
            }
            haystack = haystack.get(64 * count..).unwrap_or_default();
        }
    }

    /// Notes the positions that pass in the first blocks. Gives a bit for each block that has one, and how many it tested.
    #[target_feature(enable = "avx512bw,avx512vbmi,gfni,bmi1,bmi2")]
    #[inline(never)]
    fn sift<const TABLES: usize>(
        filter: &Parity,
        tables: &[Lookup; TABLES],
        haystack: &[u8],
        lanes: &mut [u64; GROUP],
    ) -> (u64, usize) {
        let (mut blocks, mut count) = (0, 0);
        loop {
            lanes[count] = test(filter, tables, haystack, 64 * count);
            blocks |= u64::from(lanes[count] != 0) << count;
            count += 1;
            if count == GROUP || 64 * count + filter.width > haystack.len() || Runs::may_start(&haystack[64 * count..])
            {
                return (blocks, count);
            }
        }
    }

    /// Keeps the positions that pass these tables too, and gives the blocks that still have one.
    #[target_feature(enable = "avx512bw,avx512vbmi,gfni,bmi1,bmi2")]
    #[inline(never)]
    fn confirm<const TABLES: usize>(
        filter: &Parity,
        tables: &[Lookup; TABLES],
        haystack: &[u8],
        mut blocks: u64,
        lanes: &mut [u64; GROUP],
    ) -> u64 {
        let mut left = 0;
        while blocks != 0 {
            let block = blocks.trailing_zeros() as usize % GROUP;
            lanes[block] &= test(filter, tables, haystack, 64 * block);
            left |= u64::from(lanes[block] != 0) << block;
            blocks &= blocks - 1;
        }
        left
    }

    /// A bit for each of the 64 positions from `at` on whose window's bytes in the tables XOR to zero.
    #[target_feature(enable = "avx512bw,avx512vbmi,gfni,bmi1,bmi2")]
    #[inline]
    fn test<const TABLES: usize>(filter: &Parity, tables: &[Lookup; TABLES], haystack: &[u8], at: usize) -> u64 {
        let starts = (haystack.len() + 1).saturating_sub(at + filter.width);
        let lanes = _bzhi_u64(u64::MAX, starts.min(64) as u32);
        let mut terms = [_mm512_setzero_si512(); WIDEST];
        for (term, (&place, &matrix)) in terms.iter_mut().zip(filter.places.iter().zip(&filter.matrices)) {
            let bytes = haystack.as_ptr().wrapping_add(at + usize::from(place));
            // SAFETY: only the lanes whose windows lie in the haystack are read, and a place is less than the width.
            let bytes = unsafe { _mm512_maskz_loadu_epi8(lanes, bytes.cast()) };
            *term = _mm512_gf2p8affine_epi64_epi8::<0>(bytes, _mm512_set1_epi64(matrix as i64));
        }
        let mut sum = _mm512_setzero_si512();
        for table in 0..TABLES {
            let mut slots = _mm512_setzero_si512();
            for &term in SLOT_TERMS[table] {
                slots = _mm512_xor_si512(slots, terms[term]);
            }
            // SAFETY: any 128 bytes are two vectors.
            let [low, high] = unsafe { std::mem::transmute::<[u8; 128], [__m512i; 2]>(tables[table].0) };
            sum = _mm512_xor_si512(sum, _mm512_permutex2var_epi8(low, slots, high));
        }
        _mm512_mask_testn_epi8_mask(lanes, sum, sum)
    }
}
