//! When a stream's raw bytes are inspected, and which.
//!
//! Passively, acknowledged data is inspected once, on a later packet of its own direction. Inline, each packet's data
//! is inspected on that packet, in a window of the data around it.

use std::ops::Range;

use super::stream::Raw;
use super::{Chunk, Stream, TcpSession, TcpState, Tracked};
use crate::Direction;

/// How far back raw inspection starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    /// Where the last inspection ended.
    New,
    /// Also at the start of a message that the parser has just completed.
    Message,
}

impl TcpSession {
    /// Whether raw data is due for inspection on this packet.
    #[inline]
    pub fn raw_ready(&self, direction: Direction, tracked: &Tracked) -> bool {
        let stream = &self.streams[direction];
        if stream.raw == Raw::Off {
            false
        } else if self.inline {
            tracked.added.is_some()
        } else {
            stream.retained().end > stream.inspected && self.raw_due(direction, tracked)
        }
    }

    /// Whether enough has gathered, or there is another reason not to wait for more. Unlike [`Self::raw_ready`], it
    /// also holds when nothing is new.
    #[inline]
    pub fn raw_due(&self, direction: Direction, tracked: &Tracked) -> bool {
        let stream = &self.streams[direction];
        self.inline
            || stream.raw != Raw::On
            || stream.depth_reached
            || tracked.at_end
            || self.state > TcpState::TimeWait
            || self.acknowledged(direction) >= stream.inspected + u64::from(stream.chunk_size)
    }

    /// The chunks to inspect on this packet, however few their bytes. Each is inspected by itself.
    #[inline]
    pub fn raw_chunks(
        &self,
        direction: Direction,
        tracked: &Tracked,
        reach: Reach,
    ) -> impl Iterator<Item = Chunk<'_>> + Clone + use<'_> {
        self.streams[direction].chunks(self.raw_range(direction, tracked, reach))
    }

    /// Moves past what [`Self::raw_chunks`] gave. To be called after each packet on which raw data was ready.
    pub fn raw_advance(&mut self, direction: Direction, tracked: &Tracked) {
        let range = self.raw_range(direction, tracked, Reach::New);
        let acknowledged = self.acknowledged(direction);
        let stream = &mut self.streams[direction];
        let mut end = range.end;
        if self.inline {
            // Data that fills a hole must still find its neighbours.
            let first_block = stream.buffer.blocks().first().filter(|block| block.start <= stream.base);
            end = end.min(first_block.map_or(0, |block| block.end).max(acknowledged));
        }
        let moved = end > stream.inspected;
        stream.inspected = stream.inspected.max(end);
        match stream.raw {
            Raw::Triggered if moved => stream.raw = Raw::On,
            Raw::Finishing => stream.raw = Raw::Off,
            _ => {}
        }
    }

    #[inline]
    fn raw_range(&self, direction: Direction, tracked: &Tracked, reach: Reach) -> Range<u64> {
        let stream = &self.streams[direction];
        let completed = reach == Reach::Message && stream.raw == Raw::Triggered && stream.lookback != 0;
        let message = if completed { stream.parsed.saturating_sub(stream.lookback.into()) } else { u64::MAX };
        if stream.raw == Raw::Off {
            0..0
        } else if self.inline {
            tracked.added.as_ref().map_or(0..0, |packet| stream.window_around(packet, message))
        } else {
            let end = stream.retained().end;
            stream.inspected.min(message)..if tracked.at_end { end } else { end.min(self.acknowledged(direction)) }
        }
    }
}

impl Stream {
    /// Has the data inspected at the next chance, without waiting for a whole chunk.
    #[inline]
    pub fn trigger_raw(&mut self) {
        if self.raw == Raw::On {
            self.raw = Raw::Triggered;
        }
    }

    /// Sets how many bytes before the parser's position [`Reach::Message`] starts.
    pub fn set_lookback(&mut self, bytes: u32) {
        self.lookback = bytes;
    }

    /// Ends raw inspection after one more look at what has arrived.
    pub fn finish_raw(&mut self) {
        let pending = self.raw != Raw::Off && self.retained().end > self.inspected;
        self.raw = if pending { Raw::Finishing } else { Raw::Off };
    }

    /// Ends raw inspection, as no rule needs it.
    #[inline]
    pub fn stop_raw(&mut self) {
        self.raw = Raw::Off;
    }

    /// About a chunk of contiguous data around `packet`, reaching back to `message` if that is earlier.
    fn window_around(&self, packet: &Range<u64>, message: u64) -> Range<u64> {
        let Some(block) = self.buffer.blocks_after(packet.start).first() else { return 0..0 };
        let (length, chunk) = (packet.end - packet.start, u64::from(self.chunk_size));
        let context = if length > chunk * 2 / 3 { chunk / 3 } else { chunk - length };
        let (before, after) = (packet.start.saturating_sub(block.start), block.end.saturating_sub(packet.end));
        let after = after.min(context - before.min(context / 2));
        let start = packet.start - before.min(context - after);
        start.min(message).max(block.start)..packet.end + after
    }
}
