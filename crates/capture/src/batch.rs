//! Frames that share one buffer.

use std::ops::Range;

use wire::{Frame, LinkType, Timestamp};

/// A stretch of a capture, as it was read, and where the frames lie in it. Refill a batch rather
/// than make another: its buffer is allocated once.
#[derive(Debug, Default)]
pub struct Batch {
    pub(crate) buffer: Vec<u8>,
    pub(crate) places: Vec<Place>,
    pub(crate) first_number: u64,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Place {
    pub time: Timestamp,
    pub start: u32,
    pub length: u32,
    pub wire_length: u32,
    pub link: LinkType,
}

impl Place {
    #[inline]
    pub fn frame<'a>(&self, buffer: &'a [u8], number: u64) -> Frame<'a> {
        let start = self.start as usize;
        let data = buffer.get(start..start + self.length as usize).unwrap_or_default();
        Frame { data, wire_length: self.wire_length, time: self.time, link: self.link, number }
    }
}

impl Batch {
    pub fn new() -> Self {
        Self::default()
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.places.len()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.places.is_empty()
    }

    #[inline]
    pub fn get(&self, index: usize) -> Option<Frame<'_>> {
        Some(self.places.get(index)?.frame(&self.buffer, self.first_number + index as u64))
    }

    #[inline]
    pub fn frames(&self) -> impl ExactSizeIterator<Item = Frame<'_>> + DoubleEndedIterator + Clone {
        self.part(0..self.len())
    }

    #[inline]
    pub fn part(&self, range: Range<usize>) -> impl ExactSizeIterator<Item = Frame<'_>> + DoubleEndedIterator + Clone {
        let (buffer, first) = (&self.buffer[..], self.first_number + range.start as u64);
        self.places[range].iter().enumerate().map(move |(index, place)| place.frame(buffer, first + index as u64))
    }
}
