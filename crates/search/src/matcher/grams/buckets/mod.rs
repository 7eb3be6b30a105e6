//! A filter for a few literals of any length, or shapes, which share sixteen buckets.
//!
//! Each literal enters up to four of its bytes. A table says which buckets allow each byte at each of the four places,
//! and one shift and one AND per byte follow all of them. Where they can, vector instructions do it for many positions.

#[cfg(target_arch = "x86_64")]
mod nibbles;
#[cfg(target_arch = "x86_64")]
mod planes;

use smallvec::SmallVec;

use super::runs::Runs;
use super::{Hits, Literal};
use crate::shape::WINDOW as PLACES;
use crate::{ByteSet, Rarity, Simd};

const BUCKETS: usize = 16;
/// Planes for eight buckets take half the time and half the cache.
const MOST_IN_EIGHT: usize = 16;

/// For each byte and each place, a bit for each bucket.
type Allowed = [[u16; PLACES]; 256];

pub struct Buckets {
    screen: Screen,
    /// Where each bucket's entries start, and after them where the last one's end.
    starts: [u16; BUCKETS + 1],
    entries: Box<[Entry]>,
    allowed: Box<Allowed>,
}

enum Screen {
    None,
    #[cfg(target_arch = "x86_64")]
    Nibbles(nibbles::Nibbles),
    #[cfg(target_arch = "x86_64")]
    Planes(Box<planes::Planes<1>>),
    #[cfg(target_arch = "x86_64")]
    DoublePlanes(Box<planes::Planes<2>>),
}

/// A literal or a shape.
pub trait Sought {
    /// Adds it, under the index given, if it does start at `at`.
    fn confirm(&self, index: u32, haystack: &[u8], at: usize, hits: &mut Hits);
}

impl Sought for Literal {
    #[inline]
    fn confirm(&self, index: u32, haystack: &[u8], at: usize, hits: &mut Hits) {
        Literal::confirm(self, index, haystack, at, hits);
    }
}

/// The part of one that is entered.
pub struct Window {
    pub places: SmallVec<[ByteSet; PLACES]>,
    pub index: u32,
    /// How far into it the window ends.
    pub reach: u32,
}

impl Window {
    pub fn rarest(index: u32, literal: &Literal, rarity: &Rarity) -> Self {
        let (bytes, nocase) = (literal.needle.bytes(), literal.needle.nocase());
        let windows = bytes.windows(bytes.len().min(PLACES)).zip(0_u32..);
        let (window, at) = windows.max_by_key(|&(window, _)| super::score(window, rarity)).unwrap_or((bytes, 0));
        let cases = |&byte: &u8| ByteSet::from_iter([byte, if nocase { byte.to_ascii_uppercase() } else { byte }]);
        Self { places: window.iter().map(cases).collect(), index, reach: at + window.len() as u32 }
    }
}

/// A window's bits, by which most near misses are rejected without touching the literal.
struct Entry {
    window: u32,
    /// The bits of `window` that count.
    mask: u32,
    literal: u32,
    reach: u32,
}

impl Entry {
    fn new(Window { places, index, reach }: &Window) -> Self {
        let push = |word: u32, byte: u8| word >> 8 | u32::from(byte) << 24;
        let any = |place: &ByteSet| place.iter().next().unwrap_or(0);
        let shared_bits = |place: &ByteSet| place.iter().fold(u8::MAX, |bits, byte| bits & !(byte ^ any(place)));
        let (window, mask) = (places.iter().map(any).fold(0, push), places.iter().map(shared_bits).fold(0, push));
        Self { window, mask, literal: *index, reach: *reach }
    }

    #[inline]
    fn accepts(&self, window: [u8; PLACES]) -> bool {
        (u32::from_le_bytes(window) ^ self.window) & self.mask == 0
    }
}

impl Buckets {
    /// Takes fewer than 65,536 windows.
    pub fn new(mut windows: Vec<Window>, simd: Simd) -> Self {
        // A short window allows any byte at the places before it, which would spoil a bucket of longer ones.
        windows.sort_by_cached_key(|Window { places, .. }| {
            (places.len(), places.iter().fold(0, |key, place| key << 8 | place.iter().last().map_or(0, u32::from)))
        });
        let (mut allowed, mut starts) = (Box::new([[0; PLACES]; 256]), [0; BUCKETS + 1]);
        let mut anywhere = [0; PLACES];
        let has_single_planes = simd.has_avx512() && windows.len() <= MOST_IN_EIGHT;
        let used = if has_single_planes { BUCKETS / 2 } else { BUCKETS };
        for (number, Window { places, .. }) in windows.iter().enumerate() {
            let bucket = number * used / windows.len();
            starts[bucket + 1..].fill(number as u16 + 1);
            let first = PLACES - places.len();
            anywhere[..first].iter_mut().for_each(|buckets| *buckets |= 1 << bucket);
            for (place, bytes) in (first..).zip(places) {
                bytes.iter().for_each(|byte| allowed[usize::from(byte)][place] |= 1 << bucket);
            }
        }
        allowed.iter_mut().for_each(|places| *places = std::array::from_fn(|place| places[place] | anywhere[place]));
        let screen = match simd {
            #[cfg(target_arch = "x86_64")]
            _ if has_single_planes => Screen::Planes(planes::Planes::new(&allowed).into()),
            #[cfg(target_arch = "x86_64")]
            _ if simd.has_avx512() => Screen::DoublePlanes(planes::Planes::new(&allowed).into()),
            #[cfg(target_arch = "x86_64")]
            _ if simd.has_avx2() => nibbles::Nibbles::new(&allowed).map_or(Screen::None, Screen::Nibbles),
            _ => Screen::None,
        };
        Self { screen, starts, entries: windows.iter().map(Entry::new).collect(), allowed }
    }

    #[inline]
    #[allow(unsafe_code)]
    pub fn scan(&self, literals: &[impl Sought], haystack: &[u8], hits: &mut Hits) {
        match &self.screen {
            #[cfg(target_arch = "x86_64")]
            // SAFETY: there are planes only where the processor has AVX-512.
            Screen::Planes(planes) => unsafe { planes.scan(self, literals, haystack, hits) },
            #[cfg(target_arch = "x86_64")]
            // SAFETY: as above.
            Screen::DoublePlanes(planes) => unsafe { planes.scan(self, literals, haystack, hits) },
            #[cfg(target_arch = "x86_64")]
            // SAFETY: there are nibbles only where the processor has AVX2.
            Screen::Nibbles(nibbles) if haystack.len() >= nibbles::SHORTEST => unsafe {
                nibbles::scan(self, nibbles, literals, haystack, hits)
            },
            _ => self.scan_singly(literals, haystack, hits),
        }
    }

    #[inline(never)]
    fn scan_singly(&self, literals: &[impl Sought], haystack: &[u8], hits: &mut Hits) {
        let mut state = u64::MAX;
        for (at, &byte) in haystack.iter().enumerate() {
            let places =
                self.allowed[usize::from(byte)].iter().rfold(0, |all, &buckets| all << BUCKETS | u64::from(buckets));
            state = (state << BUCKETS | 0xffff) & places;
            if state >> (3 * BUCKETS) != 0 {
                self.verify_allowed(literals, haystack, at + 1, hits);
            }
        }
    }

    /// The buckets that allow these four bytes.
    #[inline]
    fn allowing(&self, window: [u8; PLACES]) -> u16 {
        (0..PLACES).fold(u16::MAX, |buckets, place| buckets & self.allowed[usize::from(window[place])][place])
    }

    #[inline]
    fn entries_in(&self, mut buckets: u16) -> impl Iterator<Item = &[Entry]> {
        std::iter::from_fn(move || {
            let bucket = std::num::NonZero::new(buckets)?.trailing_zeros() as usize;
            buckets &= buckets - 1;
            self.entries.get(self.starts[bucket].into()..self.starts[bucket + 1].into())
        })
    }

    #[inline(never)]
    fn verify_allowed(&self, literals: &[impl Sought], haystack: &[u8], end: usize, hits: &mut Hits) {
        self.verify(self.allowing(window_before(haystack, end)), literals, haystack, end, hits);
    }

    /// Tries the entries of those buckets whose windows end at `end`.
    #[inline]
    fn verify(&self, buckets: u16, literals: &[impl Sought], haystack: &[u8], end: usize, hits: &mut Hits) {
        let window = window_before(haystack, end);
        for entries in self.entries_in(buckets) {
            for entry in entries {
                if entry.accepts(window)
                    && let Some(start) = end.checked_sub(entry.reach as usize)
                {
                    literals[entry.literal as usize].confirm(entry.literal, haystack, start, hits);
                }
            }
        }
    }

    /// The length of a run of one byte at the start, if it can show nothing new.
    #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "avx2")]
    #[inline]
    fn spent_run(&self, bytes: &[u8], hits: &Hits) -> usize {
        let is_awaited = |entry: &Entry| entry.accepts([bytes[0]; PLACES]) && !hits.contains(entry.literal);
        let is_spent = || !self.entries_in(self.allowing([bytes[0]; PLACES])).flatten().any(is_awaited);
        if Runs::may_start(bytes) && is_spent() { crate::simd::run_length(bytes) } else { 0 }
    }
}

/// Zeros stand for bytes before the start.
#[inline]
fn window_before(haystack: &[u8], end: usize) -> [u8; PLACES] {
    let padded = || haystack[..end].iter().fold(0, |word, &byte| word >> 8 | u32::from(byte) << 24).to_le_bytes();
    haystack[..end].last_chunk().copied().unwrap_or_else(padded)
}
