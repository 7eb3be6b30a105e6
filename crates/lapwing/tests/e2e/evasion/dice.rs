//! Seeded choices.

use std::ops::Range;

use proptest::prelude::RngExt;
use proptest::test_runner::{RngAlgorithm, TestRng};

pub struct Dice(TestRng);

impl Dice {
    pub fn new() -> Self {
        Self(TestRng::deterministic_rng(RngAlgorithm::XorShift))
    }

    pub fn roll(&mut self, range: Range<usize>) -> usize {
        self.0.random_range(range)
    }

    pub fn one_in(&mut self, cases: usize) -> bool {
        self.roll(0..cases) == 0
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.roll(0..choices.len())]
    }

    pub fn shuffle<T>(&mut self, items: &mut [T]) {
        (1..items.len()).for_each(|last| items.swap(last, self.roll(0..last + 1)));
    }

    /// `0..length` in consecutive pieces, which are all tiny, or all small, or of any size.
    pub fn cut(&mut self, length: usize) -> Vec<Range<usize>> {
        let (most, mut pieces, mut start) = (self.pick(&[2, 6, 20, 20, 300, 300]), Vec::new(), 0);
        while start < length {
            let end = length.min(start + 1 + self.roll(0..most));
            pieces.push(std::mem::replace(&mut start, end)..end);
        }
        pieces
    }

    /// As [`Self::cut`], but perhaps with pieces that are repeated, that overlap, or that are out of order.
    pub fn scatter(&mut self, length: usize, may_overlap: bool) -> Vec<Range<usize>> {
        let mut pieces = self.cut(length);
        for _ in 0..if may_overlap { self.pick(&[0, 1, 6]) } else { 0 } {
            let (piece, place) = (pieces[self.roll(0..pieces.len())].clone(), self.roll(0..pieces.len() + 1));
            let [before, after] = [(); 2].map(|()| self.pick(&[0, 0, 1, 9]));
            pieces.insert(place, piece.start.saturating_sub(before)..length.min(piece.end + after));
        }
        match self.roll(0..4) {
            0 => self.shuffle(&mut pieces),
            1 => pieces.reverse(),
            _ => {}
        }
        pieces
    }
}
