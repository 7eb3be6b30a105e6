//! Inline, a receiver must get no byte but the one that the stream has in its place.
//!
//! So data that the state machine passes over is stored all the same, or else refused. Where a segment differs from
//! data already stored, the earlier data stays, and the segment is rewritten to match it.

use wire::Tcp;
use wire::tcp_flags::{RST, SYN};

use super::segment::Seq;
use super::tracker::Step;
use super::{Refusal, StreamEvent, TcpSession, TcpState};
use crate::Direction;

impl Step<'_> {
    /// Sees to data that has not been refused, and has not been stored either.
    #[inline(never)]
    pub fn vet_unstored(&mut self) {
        let (segment, session) = (self.segment, &*self.session);
        let stream = &session.streams[self.direction];
        let first = segment.seq + u32::from(segment.has(SYN));
        let is_old =
            stream.offset_of(first) + segment.payload.len() as i64 <= session.acknowledged(self.direction) as i64;
        let own = self.own();
        let was_reset = session.state == TcpState::Closed && session.before_reset.is_some();
        // An end that goes on sending did not mean its reset to arrive.
        let feigned_reset = was_reset && own.flags & RST != 0;
        // No host delivers the data of a reset, nor any that it has acknowledged already.
        if segment.has(RST) || is_old && session.is_established() && !feigned_reset {
            return;
        }
        let is_plausible = match session.state {
            _ if was_reset => !feigned_reset,
            _ if segment.has(SYN) => segment.seq == own.isn,
            TcpState::SynSent => false,
            _ => segment.seq <= own.next_win || segment.seq <= own.window_end() || session.midstream,
        };
        let was_offered = self.tracked.deliver_own;
        if !is_plausible && !was_offered {
            self.tracked.refusal = Some(Refusal::Invalid);
        } else if !stream.is_wanted() || stream.depth_reached {
            if session.differences(self.direction, first, segment.payload).next().is_some() {
                self.raise(StreamEvent::ReassemblyOverlapDifferentData);
            }
        } else if !was_offered && !was_reset {
            self.reassemble();
            if segment.has(SYN) && !self.session.is_established() {
                // Few hosts take it, and none before the handshake ends. Until then it is inspected as a packet.
                (self.tracked.added, self.tracked.deliver_own) = (None, false);
            }
        }
    }
}

impl TcpSession {
    /// The segment's payload with the stream's bytes wherever the two differ.
    pub fn as_inspected(&self, direction: Direction, tcp: &Tcp<'_>, payload: &[u8]) -> Vec<u8> {
        let mut mended = payload.to_vec();
        let first = Seq(tcp.seq()) + u32::from(tcp.flags() & SYN != 0);
        for (at, held) in self.differences(direction, first, payload) {
            mended.iter_mut().skip(at).zip(held).for_each(|(byte, held)| *byte = *held);
        }
        mended
    }

    /// The runs of held bytes that `payload`, which starts at `first`, contradicts, each with its place in `payload`.
    fn differences(&self, direction: Direction, first: Seq, payload: &[u8]) -> impl Iterator<Item = (usize, &[u8])> {
        let stream = &self.streams[direction];
        let start = stream.offset_of(first);
        let chunks = stream.chunks(start.max(0) as u64..(start + payload.len() as i64).max(0) as u64);
        let placed = chunks.map(move |chunk| ((chunk.offset as i64 - start) as usize, chunk.bytes));
        placed.filter(|&(at, held)| payload.get(at..at + held.len()) != Some(held))
    }
}
