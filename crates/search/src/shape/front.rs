//! How the matches of part of a pattern can begin.

use crate::ByteSet;

/// How many bytes are followed.
const DEPTH: usize = 16;

/// It may allow more than the pattern does, but never less.
#[derive(Clone)]
pub struct Front {
    /// The bytes that a match can have at each place that it reaches.
    places: [ByteSet; DEPTH],
    /// A bit for each length that a match can have. That of `DEPTH` stands for all longer ones too.
    lengths: u32,
}

impl Front {
    /// Matches no bytes, as an assertion does.
    pub const NOTHING: Self = Self { places: [ByteSet::EMPTY; DEPTH], lengths: 1 };
    pub const ANYTHING: Self = Self { places: [ByteSet::ALL; DEPTH], lengths: (2 << DEPTH) - 1 };

    pub fn one_of(set: ByteSet) -> Self {
        let mut front = Self { lengths: 1 << 1, ..Self::NOTHING };
        front.places[0] = set;
        front
    }

    /// The places that every match reaches.
    pub fn certain(&self) -> &[ByteSet] {
        &self.places[..self.lengths.trailing_zeros() as usize]
    }

    pub fn or(&self, other: &Self) -> Self {
        Self {
            places: std::array::from_fn(|at| self.places[at] | other.places[at]),
            lengths: self.lengths | other.lengths,
        }
    }

    pub fn then(&self, next: &Self) -> Self {
        let (mut places, mut lengths) = (self.places, 0_u64);
        for length in (0..=DEPTH).filter(|length| self.lengths >> length & 1 != 0) {
            places[length..].iter_mut().zip(next.places).for_each(|(place, more)| *place = *place | more);
            lengths |= u64::from(next.lengths) << length;
        }
        Self { places, lengths: lengths as u32 & ((1 << DEPTH) - 1) | u32::from(lengths >> DEPTH != 0) << DEPTH }
    }

    pub fn repeated(&self, least: usize, most: usize) -> Self {
        // Past `DEPTH` times, one more changes nothing that is followed.
        let optional = self.or(&Self::NOTHING);
        let times = (0..most.min(DEPTH)).map(|time| if time < least { self } else { &optional });
        times.rfold(Self::NOTHING, |rest, time| time.then(&rest))
    }
}
