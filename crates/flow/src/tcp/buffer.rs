//! The bytes of one stream that are still needed.
//!
//! Bytes lie at their place in one vector, with zeros in the holes, so that data is contiguous as soon as its holes are
//! filled. Only data far ahead of the rest starts another such region.

use std::ops::Range;

use smallvec::SmallVec;

use crate::intervals::{Intervals, TooManyHoles};

/// A wider hole than this separates two regions.
const REGION_GAP: u64 = 256 << 10;
/// A region after a hole starts at a multiple of this, so that data arriving backwards seldom moves it.
const REGION_ALIGNMENT: u64 = 64 << 10;

#[derive(Debug)]
struct Region {
    start: u64,
    bytes: Vec<u8>,
}

impl Region {
    #[inline]
    fn end(&self) -> u64 {
        self.start + self.bytes.len() as u64
    }

    #[inline]
    fn indices(&self, range: &Range<u64>) -> Range<usize> {
        range.start.wrapping_sub(self.start) as usize..range.end.wrapping_sub(self.start) as usize
    }
}

/// How new data related to what was there.
#[derive(Default)]
pub(super) struct Overlap {
    pub any: bool,
    pub differs: bool,
}

#[derive(Debug, Default)]
pub(super) struct Buffer {
    /// Most streams are empty most of the time, and a closed one stays in the table for a minute.
    contents: Option<Box<Contents>>,
    /// How much had gathered when it was last emptied.
    usual_size: u32,
}

#[derive(Debug, Default)]
struct Contents {
    /// Sorted and disjoint. Each block lies in one region.
    regions: SmallVec<[Region; 1]>,
    held: Intervals,
}

impl Buffer {
    /// The runs of bytes held, in order, with a hole between each and the next.
    #[inline]
    pub fn blocks(&self) -> &[Range<u64>] {
        self.contents.as_ref().map_or(&[], |contents| contents.held.blocks())
    }

    /// The runs that end after `offset`.
    #[inline]
    pub fn blocks_after(&self, offset: u64) -> &[Range<u64>] {
        self.contents.as_ref().map_or(&[], |contents| contents.held.blocks_after(offset))
    }

    /// The offset after the last byte held.
    #[inline]
    pub fn end(&self) -> Option<u64> {
        self.blocks().last().map(|block| block.end)
    }

    #[inline]
    pub fn place(&self) -> Option<&impl Sized> {
        self.contents.as_deref()
    }

    #[inline]
    fn regions(&self) -> &[Region] {
        self.contents.as_ref().map_or(&[], |contents| &contents.regions)
    }

    /// The bytes of part of a block.
    #[inline]
    pub fn bytes(&self, range: Range<u64>) -> &[u8] {
        let region = self.regions().iter().rfind(|region| region.start <= range.start);
        region.and_then(|region| region.bytes.get(region.indices(&range))).unwrap_or_default()
    }

    /// Stores `data` at `start`, which is at or after `base`, the first offset still wanted. Where it overlaps a
    /// segment with the extent `earlier`, it wins from offset `replaces(earlier)` on.
    #[inline]
    pub fn insert(
        &mut self,
        base: u64,
        start: u64,
        data: &[u8],
        max_regions: u16,
        replaces: impl Fn(&Range<u64>) -> u64,
    ) -> Result<Overlap, TooManyHoles> {
        let new = start..start + data.len() as u64;
        let contents = &mut **self.contents.get_or_insert_default();
        match contents.regions.last_mut() {
            Some(last) if last.end() == start && contents.held.append(new.clone()) => {
                last.bytes.extend_from_slice(data)
            }
            None if start == base && contents.held.append(new.clone()) => {
                // A full segment is seldom acknowledged before the next one comes, and growing means copying.
                let expected = (2 * data.len()).max(self.usual_size as usize);
                let mut bytes = Vec::with_capacity(if data.len() > 1000 { expected } else { data.len() });
                bytes.extend_from_slice(data);
                contents.regions.push(Region { start, bytes });
            }
            _ => return contents.insert_anywhere(base, new, data, max_regions, &replaces),
        }
        Ok(Overlap::default())
    }

    /// Tells that no byte before `offset` will be replaced.
    #[inline]
    pub fn settle_before(&mut self, offset: u64) {
        self.contents.iter_mut().for_each(|contents| contents.held.settle_before(offset));
    }

    pub fn discard_before(&mut self, offset: u64) {
        if let Some(emptied) = self.contents.take_if(|contents| contents.held.blocks_after(offset).is_empty()) {
            self.usual_size = emptied.regions.first().map_or(0, |first| first.bytes.len().min(32 << 10) as u32);
        }
        self.contents.iter_mut().for_each(|contents| contents.discard_before(offset));
    }

    pub fn region_count(&self) -> usize {
        self.regions().len()
    }

    #[inline]
    pub fn heap_size(&self) -> u64 {
        let bytes: usize = self.regions().iter().map(|region| region.bytes.capacity()).sum();
        self.contents.as_ref().map_or(0, |contents| size_of::<Contents>() + bytes + contents.held.heap_size()) as u64
    }
}

impl Contents {
    #[cold]
    fn insert_anywhere(
        &mut self,
        base: u64,
        new: Range<u64>,
        data: &[u8],
        max_regions: u16,
        replaces: &dyn Fn(&Range<u64>) -> u64,
    ) -> Result<Overlap, TooManyHoles> {
        let at = self.make_room(base, &new, max_regions)?;
        let region = &mut self.regions[at];
        let mut overlap = Overlap::default();
        self.held.insert(new.clone(), |part, earlier| {
            let (to, from) =
                (region.indices(&part), (part.start - new.start) as usize..(part.end - new.start) as usize);
            let (Some(to), Some(from)) = (region.bytes.get_mut(to), data.get(from)) else { return false };
            overlap.any |= earlier.is_some();
            overlap.differs |= earlier.is_some() && to != from;
            let kept = (earlier.map_or(0, replaces).clamp(part.start, part.end) - part.start) as usize;
            to[kept..].copy_from_slice(&from[kept..]);
            kept < to.len()
        })?;
        Ok(overlap)
    }

    /// Makes one region cover `new`, and gives its index.
    fn make_room(&mut self, base: u64, new: &Range<u64>, max_regions: u16) -> Result<usize, TooManyHoles> {
        let after = self.regions.partition_point(|region| region.start <= new.start);
        let near = after.checked_sub(1).filter(|&before| new.start <= self.regions[before].end() + REGION_GAP);
        let at = near.unwrap_or(after);
        if near.is_none() {
            let far = new.start > base + REGION_GAP;
            let joins_next = self.regions.get(at).is_some_and(|next| next.start <= new.end);
            if far && !joins_next && max_regions != 0 && self.regions.len() >= max_regions.into() {
                return Err(TooManyHoles);
            }
            let start = if far { new.start - new.start % REGION_ALIGNMENT } else { base };
            self.regions.insert(at, Region { start, bytes: Vec::new() });
        }
        while self.regions.get(at + 1).is_some_and(|next| next.start <= new.end) {
            let next = self.regions.remove(at + 1);
            let region = &mut self.regions[at];
            region.bytes.resize((next.start - region.start) as usize, 0);
            region.bytes.extend_from_slice(&next.bytes);
        }
        let region = &mut self.regions[at];
        region.bytes.resize((region.end().max(new.end) - region.start) as usize, 0);
        Ok(at)
    }

    fn discard_before(&mut self, offset: u64) {
        self.held.discard_before(offset);
        self.regions.retain(|region| region.end() > offset);
        // Moving the live bytes only once as many are dead keeps the work linear.
        if let Some(first) = self.regions.first_mut()
            && let dead = offset.saturating_sub(first.start) as usize
            && dead >= first.bytes.len() - dead
        {
            first.bytes.drain(..dead);
            first.start = offset;
            if first.bytes.capacity() > REGION_ALIGNMENT as usize + 4 * first.bytes.len() {
                first.bytes.shrink_to_fit();
            }
        }
    }
}
