//! Handing a stream to the application layer.

use wire::tcp_flags::RST;

use super::{Stream, StreamEvent, TcpSession, TcpState, Tracked, Tracker};
use crate::Direction;

/// What the application layer should take next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Delivery {
    /// This many bytes are ready in [`Stream::unparsed`]. Answer with [`Stream::consume`].
    Data(usize),
    /// This many bytes will never be complete. Answer with [`Tracker::skip_gap`].
    Gap(u64),
    /// Nothing more will come after this many bytes, too few to use. Answer with [`Stream::stop_parsing`].
    End(usize),
    Nothing,
}

impl TcpSession {
    /// The offset up to which data counts as received: all of it when inline or at the end, else what is acknowledged.
    #[inline]
    pub fn settled(&self, direction: Direction, at_end: bool) -> u64 {
        if self.inline || at_end || self.is_closed_by_fins() { u64::MAX } else { self.acknowledged(direction) }
    }

    #[inline]
    pub(super) fn is_closed_by_fins(&self) -> bool {
        self.state == TcpState::Closed && self.before_reset.is_none()
    }

    /// Whether both ends have sent a FIN, and have acknowledged all the data that is held.
    pub fn has_closed_in_order(&self) -> bool {
        self.is_closed_by_fins() && !Direction::BOTH.iter().any(|&direction| self.holds_unacknowledged(direction))
    }

    #[inline]
    pub(super) fn holds_unacknowledged(&self, direction: Direction) -> bool {
        self.acknowledged(direction) < self.streams[direction].retained().end
    }

    /// The offset up to which data is for the parser. Data that has crossed its receiver's FIN waits for the end, by when
    /// a reset may have shown that nobody was left to read it.
    #[inline]
    fn readable(&self, direction: Direction, at_end: bool) -> u64 {
        let is_refused = || self.is_closed_by_fins() && self.flags(direction.opposite()) & RST != 0;
        if self.inline || at_end && !is_refused() { u64::MAX } else { self.acknowledged(direction) }
    }

    #[inline]
    pub fn next_delivery(&self, direction: Direction, at_end: bool) -> Delivery {
        let stream = &self.streams[direction];
        if !stream.parsing {
            return Delivery::Nothing;
        }
        let (offset, settled) = (stream.parsed, self.readable(direction, at_end));
        let (ready, ahead) = match stream.buffer.blocks_after(offset) {
            [block, rest @ ..] if block.start <= offset => (offset..block.end.min(settled).max(offset), rest.first()),
            blocks => (offset..offset, blocks.first()),
        };
        let length = (ready.end - offset) as usize;
        if length >= stream.need.max(1) as usize {
            return Delivery::Data(length);
        }
        if let Some(next) = ahead
            && self.acknowledged(direction) > ready.end
        {
            return Delivery::Gap(next.start - offset);
        }
        let drained = stream.retained().end <= ready.end;
        let over = at_end || stream.depth_reached || drained && self.is_closed_for_good();
        if over { Delivery::End(length) } else { Delivery::Nothing }
    }
}

impl Stream {
    /// How far the application layer has read.
    #[inline]
    pub fn parsed(&self) -> u64 {
        self.parsed
    }

    /// The next `length` bytes for the application layer.
    #[inline]
    pub fn unparsed(&self, length: usize) -> &[u8] {
        self.buffer.bytes(self.parsed..self.parsed + length as u64)
    }

    /// How many bytes the application layer has yet to consume before the next that is missing.
    pub fn before_gap(&self) -> usize {
        let block = self.buffer.blocks_after(self.parsed).first().filter(|block| block.start <= self.parsed);
        block.map_or(0, |block| (block.end - self.parsed) as usize)
    }

    /// Moves past `used` bytes. The next delivery waits until `need` bytes follow them.
    #[inline]
    pub fn consume(&mut self, used: usize, need: usize) {
        self.parsed += used as u64;
        self.need = need.try_into().unwrap_or(u32::MAX);
    }

    pub fn stop_parsing(&mut self) {
        self.parsing = false;
    }
}

impl Tracker {
    /// Moves past a [`Delivery::Gap`].
    pub fn skip_gap(&mut self, session: &mut TcpSession, direction: Direction, length: u64, tracked: &mut Tracked) {
        let stream = &mut session.streams[direction];
        (stream.parsed, stream.need, stream.has_gap) = (stream.parsed + length, 0, true);
        session.lossy = true;
        self.counters.gaps += 1;
        tracked.events.insert(StreamEvent::ReassemblySeqGap);
    }
}
