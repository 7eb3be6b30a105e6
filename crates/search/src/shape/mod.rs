//! What every match of a regular expression has in it, for a rule that has no good literal.

mod front;
mod syntax;
#[cfg(test)]
mod tests;

use self::front::Front;
use crate::rarity::surprise;
use crate::{ByteSet, Regex};

/// How many neighbouring places a scan looks at, before it compares the others.
pub(crate) const WINDOW: usize = 4;
/// A window with fewer bits of surprise would stop a scan every few bytes.
const LEAST_TELLING: u32 = 9;

/// Consecutive bytes, each from a set of its own.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Shape {
    places: Box<[ByteSet]>,
    /// Where its most telling window ends.
    reach: usize,
}

impl Shape {
    /// The most telling one that is part of every match. `None` where none tells enough, or the syntax is unusual.
    pub fn of(regex: &Regex) -> Option<Self> {
        let items = syntax::sequence(regex.pattern().as_bytes(), regex.is_caseless(), regex.is_extended())?;
        let tails = items.iter().rev().scan(Front::NOTHING, |tail, item| {
            *tail = item.then(tail);
            Some(Self::scored(tail.certain()))
        });
        tails.flatten().max_by_key(|&(score, _)| score).map(|(_, shape)| shape)
    }

    fn scored(places: &[ByteSet]) -> Option<(u32, Self)> {
        let bits: Vec<u32> = places.iter().map(bits_of_surprise).collect();
        let width = bits.len().clamp(1, WINDOW);
        let (best, reach) = bits.windows(width).map(|window| window.iter().sum::<u32>()).zip(width..).max()?;
        (best >= LEAST_TELLING).then(|| (2 * best + bits.iter().sum::<u32>(), Self { places: places.into(), reach }))
    }

    /// The places to scan for, and how far into the shape they end.
    pub(crate) fn window(&self) -> (&[ByteSet], usize) {
        (&self.places[self.reach.saturating_sub(WINDOW)..self.reach], self.reach)
    }

    #[inline]
    pub(crate) fn is_at(&self, haystack: &[u8], at: usize) -> bool {
        let text = haystack.get(at..at + self.places.len());
        text.is_some_and(|text| self.places.iter().zip(text).all(|(place, &byte)| place.contains(byte)))
    }
}

fn bits_of_surprise(set: &ByteSet) -> u32 {
    /// The sum of all bytes' weights, roughly.
    const ALL: u32 = 1024;
    let weight: u32 = set.iter().map(|byte| 1 << (7 - surprise(byte))).sum();
    (ALL / weight.clamp(1, ALL)).ilog2()
}
