//! Which bytes of a stream or datagram have arrived, and which arrival each byte was taken from.
//!
//! IP and TCP reassembly share this bookkeeping. The caller keeps the bytes and decides who wins an overlap.

use std::ops::Range;

use smallvec::SmallVec;

#[cfg(test)]
mod tests;

/// Most runs of bytes with holes between them. This bounds the work of one insertion.
pub const MAX_BLOCKS: usize = 4096;
/// Past this many pieces, each block is taken to have arrived whole.
const MAX_PIECES: usize = 2 * MAX_BLOCKS;
/// A few segments usually wait for their acknowledgement.
const INLINE_PIECES: usize = 4;

/// The insertion would leave more than [`MAX_BLOCKS`] separate runs. Nothing was changed.
#[derive(Debug, PartialEq, Eq)]
pub struct TooManyHoles;

/// Bytes that were all taken from one arrival.
#[derive(Clone, Debug)]
struct Piece {
    bytes: Range<u64>,
    arrival: Range<u64>,
}

#[derive(Debug, Default)]
pub struct Intervals {
    /// Sorted; no two touch.
    blocks: SmallVec<[Range<u64>; 1]>,
    /// Sorted and disjoint; together they cover the blocks.
    pieces: SmallVec<[Piece; INLINE_PIECES]>,
}

impl Intervals {
    /// Records an arrival.
    ///
    /// `place(part, earlier)` is called for each part of `new`, in order. With `None` the part is a hole, which the
    /// caller fills. With `Some(extent)` it holds bytes of an earlier arrival that had that whole extent, and the
    /// caller answers whether it replaced them.
    pub fn insert(
        &mut self,
        new: Range<u64>,
        mut place: impl FnMut(Range<u64>, Option<&Range<u64>>) -> bool,
    ) -> Result<(), TooManyHoles> {
        if new.is_empty() {
            return Ok(());
        }
        if self.append(new.clone()) {
            place(new, None);
            return Ok(());
        }
        self.cover(&new)?;

        let first = self.pieces.partition_point(|piece| piece.bytes.end <= new.start);
        let last = self.pieces.partition_point(|piece| piece.bytes.start < new.end);
        let mut rebuilt = SmallVec::<[Piece; 4]>::new();
        let mut keep = |bytes: Range<u64>, arrival: &Range<u64>| match rebuilt.last_mut() {
            _ if bytes.is_empty() => {}
            Some(previous) if previous.arrival == *arrival => previous.bytes.end = bytes.end,
            _ => rebuilt.push(Piece { bytes, arrival: arrival.clone() }),
        };
        let mut next = new.start;
        for old in self.pieces.drain(first..last) {
            let shared = old.bytes.start.max(new.start)..old.bytes.end.min(new.end);
            if next < shared.start {
                place(next..shared.start, None);
                keep(next..shared.start, &new);
            }
            next = shared.end;
            keep(old.bytes.start..shared.start, &old.arrival);
            let replaced = place(shared.clone(), Some(&old.arrival));
            keep(shared, if replaced { &new } else { &old.arrival });
            keep(next..old.bytes.end, &old.arrival);
        }
        if next < new.end {
            place(next..new.end, None);
            keep(next..new.end, &new);
        }
        self.pieces.insert_many(first, rebuilt);
        Ok(())
    }

    /// Records an arrival if it is the first or directly follows the last byte held, and tells whether it did.
    #[inline]
    pub fn append(&mut self, new: Range<u64>) -> bool {
        self.limit_pieces();
        match self.blocks.last_mut() {
            Some(last) if last.end == new.start => last.end = new.end,
            Some(_) => return false,
            None => self.blocks.push(new.clone()),
        }
        self.pieces.push(Piece { bytes: new.clone(), arrival: new });
        true
    }

    /// Tells that no byte before `offset` will be replaced, so that it no longer matters which arrival each came from.
    #[inline]
    pub fn settle_before(&mut self, offset: u64) {
        while let [.., earlier, later] = &mut self.pieces[..]
            && later.bytes.end <= offset
            && earlier.bytes.end == later.bytes.start
        {
            earlier.bytes.end = later.bytes.end;
            self.pieces.pop();
        }
    }

    /// The runs of bytes held, in order, with a hole between each and the next.
    #[inline]
    pub fn blocks(&self) -> &[Range<u64>] {
        &self.blocks
    }

    /// The runs that end after `offset`.
    #[inline]
    pub fn blocks_after(&self, offset: u64) -> &[Range<u64>] {
        &self.blocks[self.blocks.partition_point(|block| block.end <= offset)..]
    }

    /// Forgets everything before `offset`.
    pub fn discard_before(&mut self, offset: u64) {
        self.blocks.drain(..self.blocks.partition_point(|block| block.end <= offset));
        self.pieces.drain(..self.pieces.partition_point(|piece| piece.bytes.end <= offset));
        if let (Some(block), Some(piece)) = (self.blocks.first_mut(), self.pieces.first_mut()) {
            block.start = block.start.max(offset);
            piece.bytes.start = block.start;
        }
    }

    /// Bytes held on the heap, for memory budgets.
    #[inline]
    pub fn heap_size(&self) -> usize {
        (self.blocks.capacity() - 1) * size_of::<Range<u64>>()
            + (self.pieces.capacity() - INLINE_PIECES) * size_of::<Piece>()
    }

    fn cover(&mut self, new: &Range<u64>) -> Result<(), TooManyHoles> {
        let first = self.blocks.partition_point(|block| block.end < new.start);
        let last = self.blocks.partition_point(|block| block.start <= new.end);
        if first == last && self.blocks.len() >= MAX_BLOCKS {
            return Err(TooManyHoles);
        }
        let touching = self.blocks.drain(first..last);
        let joined = touching.fold(new.clone(), |all, block| all.start.min(block.start)..all.end.max(block.end));
        self.blocks.insert(first, joined);
        Ok(())
    }

    #[inline]
    fn limit_pieces(&mut self) {
        if self.pieces.len() >= MAX_PIECES {
            self.pieces = self.blocks.iter().map(|b| Piece { bytes: b.clone(), arrival: b.clone() }).collect();
        }
    }
}
