//! The established state, and the checks that all states share.

use wire::tcp_flags::{ACK, FIN, SYN};

use super::StreamEvent::{self, *};
use super::TcpState;
use super::tracker::{Checked, Step, require};
use crate::OsPolicy;

impl Step<'_> {
    /// Whether the segment tells nothing new: a keep-alive, its answer, or something long since superseded.
    pub fn is_noise(&mut self) -> bool {
        let (segment, own, other) = (self.segment, self.own(), self.other());
        if segment.is_plain() && segment.payload.len() <= 1 && segment.ack == other.last_ack {
            if segment.seq == own.next_seq - 1 {
                self.own_mut().sent_keepalive = true;
                return true;
            }
            let same_window = segment.window != 0 && other.scaled(segment.window) == other.window;
            if other.sent_keepalive && segment.payload.is_empty() && segment.seq == own.next_seq && same_window {
                self.other_mut().sent_keepalive = false;
                return true;
            }
        }
        self.own_mut().sent_keepalive = false;
        if self.session.state == TcpState::SynSent || segment.has(SYN) {
            return false;
        }
        if self.shrinks_window_wrongly() {
            self.raise(PktBadWindowUpdate);
            return true;
        }
        if segment.payload.is_empty() {
            let other = self.other();
            return self.session.is_established()
                && segment.is_bare_ack()
                && segment.ack < other.last_ack
                && !other.learns_from_sack(segment);
        }
        let freed = self.session.streams[self.direction].has_freed(segment.end);
        if freed || segment.end <= self.own().last_ack {
            self.raise(PktSpuriousRetransmission);
        }
        freed
    }

    /// Whether a segment that is ahead in both directions takes more from the window than it acknowledges.
    fn shrinks_window_wrongly(&self) -> bool {
        let (segment, own, other) = (self.segment, self.own(), self.other());
        let ahead = segment.ack > other.next_seq && segment.seq > own.next_seq;
        if !ahead || !segment.is_plain() || matches!(self.session.state, TcpState::SynRecv | TcpState::Closed) {
            return false;
        }
        let answers_fins = matches!(self.session.state, TcpState::TimeWait | TcpState::CloseWait | TcpState::LastAck)
            && segment.is_bare_ack()
            && (segment.seq, segment.ack) == (own.next_seq + 1, other.next_seq + 1);
        let window = other.scaled(segment.window);
        let shrunk = other.window.saturating_sub(window);
        let allowed = (segment.ack.since(other.last_ack) as u32).saturating_add(if window > 1024 { 32 } else { 0 });
        !answers_fins && shrunk as usize > segment.payload.len() && shrunk > allowed
    }

    pub fn established(&mut self) -> Checked {
        let segment = self.segment;
        if segment.has(FIN) {
            self.first_fin()
        } else if segment.has(SYN | ACK) {
            require(!self.is_to_server(), EstSynackToserver)?;
            require(segment.ack == self.other().last_ack, EstSynackResendWithDiffAck)?;
            require(segment.seq == self.own().isn, EstSynackResendWithDiffSeq)?;
            // Until the server is heard from, it may have missed the end of the handshake.
            require(!self.session.confirmed, EstSynackResend)
        } else if segment.has(SYN) {
            require(self.is_to_server(), EstSynToclient)?;
            Err(if segment.seq == self.own().isn { EstSynResend } else { EstSynResendDiffSeq })
        } else if segment.has(ACK) {
            self.check_timestamp()?;
            self.transfer()
        } else {
            Ok(())
        }
    }

    /// Takes data or an acknowledgement in the established state.
    #[inline]
    pub fn transfer(&mut self) -> Checked {
        let segment = self.segment;
        self.session.confirmed |= !self.is_to_server();
        if self.other().sent_window_probe && segment.ack == self.other().next_seq + 1 {
            self.raise(EstAckZwpData);
        } else {
            self.check_ack(EstInvalidAck)?;
        }
        if segment.end < self.own().last_ack {
            self.check_old_data()?;
        }

        let lenient = self.session.midstream || self.session.one_sided;
        let own = self.own_mut();
        own.sent_window_probe = own.window == 0 && segment.payload.len() == 1 && segment.seq == own.next_seq;
        if own.sent_window_probe {
            return Ok(());
        }
        own.next_seq.advance(segment.end);
        require(segment.end <= own.next_win || lenient, EstPacketOutOfWindow)?;
        if self.session.one_sided {
            // Nobody is heard to acknowledge, so going on counts as having been acknowledged.
            self.own_mut().acknowledge(segment.end);
        }
        self.accept();
        if self.other().last_ack > self.other().next_seq && !self.session.one_sided {
            self.counters.ack_unseen_data += 1;
        }
        Ok(())
    }

    /// Judges a segment that ends before what has been acknowledged.
    #[cold]
    fn check_old_data(&mut self) -> Checked {
        let (segment, own) = (self.segment, self.own());
        let keepalive = segment.payload.len() <= 1 && segment.seq == own.next_seq - 1;
        let acknowledged_unseen = own.last_ack > own.next_seq && segment.end > own.next_seq;
        require(keepalive || acknowledged_unseen || self.session.one_sided, EstPktBeforeLastAck)
    }

    /// Takes in the acknowledgement, window, timestamp and data of a segment that has passed its checks.
    #[inline]
    pub fn accept(&mut self) {
        let segment = self.segment;
        if self.settings.measures_coverage && segment.has(ACK) {
            self.measure_coverage();
        }
        let other = self.other_mut();
        other.window = other.scaled(segment.window);
        if segment.has(ACK) {
            other.acknowledge(segment.ack);
        }
        other.slide_window(segment);
        self.note_timestamp();
        self.reassemble();
    }

    #[inline]
    pub fn note_timestamp(&mut self) {
        if self.session.timestamps {
            let segment = self.segment;
            self.own_mut().note_timestamp(segment);
            // Solaris stops checking timestamps at the first segment without one.
            self.session.timestamps = segment.timestamp().is_some() || self.own().policy != OsPolicy::Solaris;
        }
    }

    /// Refuses with `event` an acknowledgement of what cannot have been sent, or from over a window ago.
    #[inline]
    pub fn check_ack(&mut self, event: StreamEvent) -> Checked {
        let (ack, other) = (self.segment.ack, self.other());
        let too_new = ack > other.next_win && ack > other.last_ack;
        let too_old = other.window != 0 && ack < other.last_ack - other.window;
        if !(too_new || too_old) || !self.segment.has(ACK) || self.session.one_sided {
            return Ok(());
        }
        self.raise(PktInvalidAck);
        Err(event)
    }

    #[inline]
    pub fn check_timestamp(&self) -> Checked {
        let valid =
            !self.session.timestamps || self.own().timestamp_is_valid(self.segment, self.settings.liberal_timestamps);
        require(valid, PktInvalidTimestamp)
    }
}
