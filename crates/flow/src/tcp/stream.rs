//! One direction's data, and how far each of its readers has come. Offsets count from its first byte.

use std::ops::Range;

use super::buffer::Buffer;
use super::segment::Seq;

/// Contiguous bytes of a stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Chunk<'a> {
    pub offset: u64,
    pub bytes: &'a [u8],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Raw {
    Off,
    /// Inspected a chunk at a time.
    On,
    /// To be inspected at the next chance, whatever its size.
    Triggered,
    /// As `Triggered`, and then `Off`.
    Finishing,
}

#[derive(Debug)]
pub struct Stream {
    pub(super) buffer: Buffer,
    /// Everything before this offset has been freed.
    pub(super) base: u64,
    /// The sequence number at `base`, but for urgent bytes.
    base_seq: Seq,
    /// How far the application layer has read.
    pub(super) parsed: u64,
    /// How many bytes after `parsed` it is waiting for.
    pub(super) need: u32,
    /// How far raw inspection has come.
    pub(super) inspected: u64,
    /// How far a log has copied it; `u64::MAX` if none does.
    logged: u64,
    pub(super) lookback: u32,
    /// The sequence number after the latest byte that was taken out of band.
    pub(super) urgent_end: Seq,
    pub(super) urgent_bytes: u16,
    pub(super) chunk_size: u16,
    pub(super) max_regions: u16,
    pub(super) parsing: bool,
    pub(super) raw: Raw,
    pub(super) depth_reached: bool,
    pub(super) has_gap: bool,
}

impl Stream {
    pub(super) fn new(chunk_size: u16, raw: bool, is_logged: bool) -> Self {
        Self {
            buffer: Buffer::default(),
            base: 0,
            base_seq: Seq(0),
            parsed: 0,
            need: 0,
            inspected: 0,
            logged: if is_logged { 0 } else { u64::MAX },
            lookback: 0,
            urgent_end: Seq(0),
            urgent_bytes: 0,
            chunk_size,
            max_regions: 1,
            parsing: true,
            raw: if raw { Raw::On } else { Raw::Off },
            depth_reached: false,
            has_gap: false,
        }
    }

    /// The retained bytes within `range`, with a hole between each chunk and the next.
    #[inline]
    pub fn chunks(&self, range: Range<u64>) -> impl Iterator<Item = Chunk<'_>> + Clone {
        self.buffer.blocks_after(range.start).iter().map_while(move |block| {
            let part = block.start.max(range.start)..block.end.min(range.end);
            (!part.is_empty()).then(|| Chunk { offset: part.start, bytes: self.buffer.bytes(part) })
        })
    }

    /// From the first offset that may still be held to the one after the last byte received.
    #[inline]
    pub fn retained(&self) -> Range<u64> {
        self.base..self.buffer.end().unwrap_or(self.base)
    }

    /// Whether the application layer has had to skip missing data.
    pub fn has_gap(&self) -> bool {
        self.has_gap
    }

    #[inline]
    pub fn depth_reached(&self) -> bool {
        self.depth_reached
    }

    /// Whether anything still reads it.
    #[inline]
    pub fn is_wanted(&self) -> bool {
        self.parsing || self.raw != Raw::Off || self.logged != u64::MAX
    }

    /// The offsets before `settled` that a log has yet to copy. They count as copied from now on.
    pub fn take_unlogged(&mut self, settled: u64) -> Range<u64> {
        let end = settled.min(self.retained().end).max(self.logged);
        std::mem::replace(&mut self.logged, end)..end
    }

    /// The most widely separated parts that it has had at once.
    pub fn max_regions(&self) -> u16 {
        self.max_regions
    }

    /// How many bytes were taken out of band.
    pub fn urgent_bytes(&self) -> u16 {
        self.urgent_bytes
    }

    /// Sets the sequence number of the first byte.
    pub(super) fn begin_at(&mut self, first: Seq) {
        if self.base == 0 {
            self.base_seq = first;
        }
    }

    /// Negative for a sequence number before the stream began.
    #[inline]
    pub(super) fn offset_of(&self, seq: Seq) -> i64 {
        let urgent = self.urgent_bytes - u16::from(self.urgent_bytes != 0 && seq < self.urgent_end);
        self.base as i64 + i64::from(seq.since(self.base_seq)) - i64::from(urgent)
    }

    /// Whether everything before `seq` has been read and freed.
    pub(super) fn has_freed(&self, seq: Seq) -> bool {
        self.is_wanted() && !self.depth_reached && self.offset_of(seq) <= self.base as i64
    }

    pub(super) fn has_unread(&self) -> bool {
        self.buffer.end().is_some_and(|end| self.first_unread() < end)
    }

    #[inline]
    pub(super) fn heap_size(&self) -> u64 {
        self.buffer.heap_size()
    }

    #[inline]
    fn first_unread(&self) -> u64 {
        let parsed = if self.parsing { self.parsed } else { u64::MAX };
        let parsed = parsed.min(self.logged);
        if self.raw == Raw::Off { parsed } else { parsed.min(self.inspected) }
    }

    pub(super) fn discard_all(&mut self) {
        let end = self.retained().end;
        self.base_seq = self.base_seq + (end - self.base) as u32;
        (self.base, self.inspected, self.logged) = (end, self.inspected.max(end), self.logged.max(end));
        self.buffer = Buffer::default();
    }

    /// Frees what has been read, up to `limit`, and says how much memory that was. With `sliding`, the next inspection
    /// needs a chunk of earlier data.
    #[inline]
    pub(super) fn prune(&mut self, limit: u64, sliding: bool) -> u64 {
        let Some(end) = self.buffer.end() else { return 0 };
        let mut edge = self.first_unread();
        if self.raw != Raw::Off {
            if sliding {
                edge = edge.min(self.inspected.saturating_sub(self.chunk_size.into()));
            }
            if self.parsing {
                edge = edge.min(self.parsed.saturating_sub(self.lookback.into()));
            }
        }
        let finished = !self.is_wanted() || self.depth_reached;
        edge = match (finished, sliding) {
            (true, false) => end,
            (true, true) => limit.min(end),
            (false, _) => edge.min(limit).min(end),
        };
        if edge <= self.base {
            return 0;
        }
        let before = self.heap_size();
        self.base_seq = self.base_seq + (edge - self.base) as u32;
        self.base = edge;
        self.buffer.discard_before(edge);
        before - self.heap_size()
    }
}
