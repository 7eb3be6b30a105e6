//! Opening a connection: the three-way handshake, its split and Fast Open forms, and joining one midway.

use wire::tcp_flags::{ACK, FIN, RST, SYN};
use wire::{Tcp, TcpOptions};

use super::StreamEvent::*;
use super::opening::Offer;
use super::segment::{Segment, Seq};
use super::tracker::{Checked, Step, require};
use super::{TcpSession, TcpState, Tracked, Tracker};
use crate::{Direction, Exception, ExceptionPolicy, Flow, FlowState, PerDirection};

/// Whether a segment opens a new connection on the ports of `flow`.
#[inline]
pub(crate) fn starts_anew(flow: &Flow, tcp: &Tcp<'_>, direction: Direction) -> bool {
    if tcp.flags() & (SYN | ACK | FIN | RST) != SYN {
        return false;
    }
    let Some(session) = &flow.tcp else { return true };
    if direction == Direction::ToServer && session.senders[direction].isn == Seq(tcp.seq()) {
        // A refused SYN is often sent again. One that repeats after a whole connection is a replay,
        // unless it is in a tunnel, where it is more likely a copy from another mirror.
        let was_open = session.before_reset.is_none_or(|state| state >= TcpState::Established);
        return session.state == TcpState::Closed && was_open && flow.key.depth() == 0
            || session.state == TcpState::SynRecv && session.opening.data_refused;
    }
    // The end of a bypassed connection goes unseen.
    session.state >= TcpState::LastAck || flow.state == FlowState::Bypassed
}

impl Tracker {
    /// Gives the flow a session if its first segment may start one.
    pub(super) fn admit(
        &mut self,
        flow: &mut Flow,
        direction: &mut Direction,
        segment: &Segment<'_>,
        tracked: &mut Tracked,
    ) -> Checked {
        require(!segment.has(RST), RstButNoSession)?;
        let midway = segment.flags & (ACK | FIN) != 0;
        let synack = segment.flags & (SYN | ACK | FIN) == SYN | ACK;
        if midway {
            tracked.exception = Some(Exception::Midstream);
            let wanted = (self.settings.midstream || synack && self.settings.async_oneside)
                && matches!(self.midstream_policy, ExceptionPolicy::Ignore | ExceptionPolicy::PassFlow);
            require(!segment.has(FIN) || wanted && !segment.payload.is_empty(), FinButNoSession)?;
            if !wanted {
                return Ok(());
            }
        } else if !segment.has(SYN) {
            return Ok(());
        }

        let size = size_of::<TcpSession>() as u64;
        if self.counters.memory + size > self.settings.memcap {
            self.counters.session_memcap += 1;
            tracked.exception = Some(Exception::StreamMemcap);
            return Ok(());
        }
        self.counters.memory += size;
        self.counters.sessions += 1;
        self.counters.active_sessions += 1;
        self.counters.midstream_pickups += u64::from(midway);

        if synack == (*direction == Direction::ToServer) {
            flow.reverse();
            *direction = direction.opposite();
        }
        let ends = PerDirection::from_fn(|direction| flow.sender(direction).address);
        flow.tcp = Some(Box::new(TcpSession::new(ends, &self.settings)));
        Ok(())
    }
}

impl Step<'_> {
    /// Takes the first segment of a session.
    pub fn open(&mut self) {
        match self.segment.flags & (SYN | ACK | FIN) {
            SYN => self.first_syn(),
            flags if flags == SYN | ACK => self.join_at_synack(),
            _ => self.join_midway(),
        }
    }

    fn first_syn(&mut self) {
        self.session.opening.syn = Offer::of(self.segment);
        self.adopt(self.direction, Offer::of(self.segment));
        if self.segment.options.fast_open {
            self.session.opening.fast_open = true;
            self.own_mut().next_seq = self.segment.end + 1;
            self.reassemble();
        }
    }

    fn join_at_synack(&mut self) {
        let segment = self.segment;
        self.session.state = TcpState::SynRecv;
        self.session.midstream = true;
        self.infer(self.direction, segment.seq + 1);
        self.infer(self.direction.opposite(), segment.ack);
        let server = self.own_mut();
        (server.last_ack, server.window) = (segment.seq, segment.window.into());
        server.next_win = server.window_end();
        if let Some(scale) = segment.window_scale() {
            server.scale = TcpOptions::MAX_WINDOW_SCALE;
            self.other_mut().scale = scale;
        }
        self.infer_timestamps();
    }

    fn join_midway(&mut self) {
        let segment = self.segment;
        self.session.state = if segment.has(FIN) { TcpState::FinWait1 } else { TcpState::Established };
        self.session.midstream = true;
        self.infer(self.direction, segment.seq);
        self.infer(self.direction.opposite(), segment.ack);
        self.own_mut().next_seq = segment.end + u32::from(segment.has(FIN));
        for sender in &mut self.session.senders.0 {
            // The scales were missed, so the widest is assumed.
            sender.scale = TcpOptions::MAX_WINDOW_SCALE;
            sender.window = sender.scaled(segment.window.max(1));
            sender.next_win = sender.window_end();
        }
        self.infer_timestamps();
        self.reassemble();
    }

    /// Starts a direction whose SYN was missed at sequence number `first`.
    fn infer(&mut self, direction: Direction, first: Seq) {
        let sender = &mut self.session.senders[direction];
        (sender.isn, sender.next_seq, sender.last_ack, sender.next_win) = (first - 1, first, first, first);
        self.session.streams[direction].begin_at(first);
    }

    fn infer_timestamps(&mut self) {
        if let Some((own, echoed)) = self.segment.options.timestamps {
            let second = self.segment.second;
            self.session.timestamps = true;
            self.own_mut().start_timestamps(own, second);
            self.other_mut().start_timestamps(echoed, second);
        }
    }

    /// Puts in force an offer that was sent in `direction`.
    fn adopt(&mut self, direction: Direction, offer: Offer) {
        let sender = &mut self.session.senders[direction];
        (sender.isn, sender.last_ack, sender.next_seq) = (offer.isn, offer.isn, offer.isn + 1);
        if let Some(timestamp) = offer.timestamp {
            sender.start_timestamps(timestamp, self.segment.second);
        }
        let answerer = &mut self.session.senders[direction.opposite()];
        (answerer.window, answerer.scale) = (offer.window.into(), offer.scale.unwrap_or(0));
        self.session.streams[direction].begin_at(offer.isn + 1);
    }

    pub fn after_syn(&mut self) -> Checked {
        match (self.segment.flags & (SYN | ACK), self.direction) {
            (flags, Direction::ToClient) if flags == SYN | ACK => self.synack(),
            (flags, Direction::ToServer) if flags == SYN | ACK => self.split_synack(),
            _ if self.segment.has(FIN) => Ok(()),
            (SYN, Direction::ToClient) => {
                self.session.opening.split = true;
                self.adopt(self.direction, Offer::of(self.segment));
                Ok(())
            }
            (SYN, Direction::ToServer) => {
                self.repeated_syn();
                Ok(())
            }
            (ACK, _) if self.settings.async_oneside => self.one_sided_ack(),
            _ => Ok(()),
        }
    }

    fn repeated_syn(&mut self) {
        let (offer, opening) = (Offer::of(self.segment), &mut self.session.opening);
        if offer == opening.syn {
            return;
        }
        let earlier = std::mem::replace(&mut opening.syn, offer);
        if !opening.alternatives.contains(&earlier) {
            opening.alternatives.push(earlier);
        }
        if opening.alternatives.len() > self.settings.max_syn_queued.into() {
            opening.alternatives.remove(0);
            self.raise(HandshakeSynFlood);
        }
        self.adopt(self.direction, offer);
    }

    fn synack(&mut self) -> Checked {
        let (segment, client) = (self.segment, Direction::ToServer);
        let echoed = segment.options.timestamps.map(|(_, echoed)| echoed);
        let echoes = |offer: &Offer| offer.timestamp.zip(echoed).is_none_or(|(sent, echoed)| sent == echoed);
        let opening = &self.session.opening;
        if opening.fast_open && self.other().next_seq != opening.syn.isn + 1 && segment.ack == opening.syn.isn + 1 {
            self.other_mut().next_seq = segment.ack;
            self.session.opening.data_refused = true;
            self.raise(HandshakeSynackTfoDataIgnored);
        }

        let opening = &mut self.session.opening;
        let acknowledges = segment.ack == self.session.senders[client].next_seq;
        let earlier = opening.alternatives.iter().find(|offer| offer.isn + 1 == segment.ack && echoes(offer));
        match earlier.copied() {
            Some(offer) if !acknowledges || !echoes(&opening.syn) => {
                opening.syn = offer;
                self.adopt(client, offer);
            }
            _ => require(acknowledges, HandshakeSynackWithWrongAck)?,
        }
        self.session.opening.alternatives = Vec::new();
        self.session.opening.split = false;
        self.agree(self.direction, Offer::of(segment), segment.ack);
        Ok(())
    }

    /// The client answers the server's own SYN.
    fn split_synack(&mut self) -> Checked {
        require(self.session.opening.split, HandshakeSynackInWrongDirection)?;
        require(self.segment.ack == self.other().isn + 1, SplitSynackWithWrongAck)?;
        require(self.segment.seq == self.own().isn, SplitSynackWithWrongSyn)?;
        self.agree(self.direction, Offer::of(self.segment), self.segment.ack);
        Ok(())
    }

    /// Puts in force a SYN/ACK that was sent in `direction`.
    fn agree(&mut self, direction: Direction, offer: Offer, ack: Seq) {
        let syn = self.session.opening.syn;
        self.adopt(direction, Offer { scale: syn.scale.and(offer.scale), ..offer });
        let session = &mut *self.session;
        session.state = TcpState::SynRecv;
        session.timestamps = syn.timestamp.is_some() && offer.timestamp.is_some();
        session.senders[direction].last_ack = offer.isn + 1;
        session.senders[direction.opposite()].last_ack = ack;
        for sender in &mut session.senders.0 {
            sender.next_win = sender.window_end();
        }
    }

    /// The client goes on although no SYN/ACK was seen.
    fn one_sided_ack(&mut self) -> Checked {
        let segment = self.segment;
        require(segment.seq == self.own().next_seq, HandshakeAsyncWrongSeq)?;
        self.session.state = TcpState::Established;
        self.session.one_sided = true;
        self.infer(self.direction.opposite(), segment.ack);
        let scaled = self.session.opening.syn.scale.is_some();
        let own = self.own_mut();
        (own.last_ack, own.next_seq, own.window) = (segment.seq, segment.end, segment.window.into());
        own.next_win = own.window_end();
        own.scale = if scaled { TcpOptions::MAX_WINDOW_SCALE } else { 0 };
        self.session.timestamps = self.session.opening.syn.timestamp.is_some() && segment.timestamp().is_some();
        self.reassemble();
        Ok(())
    }

    pub fn after_synack(&mut self) -> Checked {
        let segment = self.segment;
        if segment.has(FIN) {
            self.first_fin()
        } else if segment.has(SYN | ACK) {
            self.repeated_synack()
        } else if segment.has(SYN) {
            require(self.is_to_server(), HandshakeSynToclientOnSynRecv)?;
            require(segment.seq == self.own().isn, HandshakeSynResendDiffSeqOnSynRecv)
        } else if segment.has(ACK) {
            self.final_ack()
        } else {
            Ok(())
        }
    }

    fn repeated_synack(&mut self) -> Checked {
        require(!self.is_to_server(), HandshakeSynackToserverOnSynRecv)?;
        require(self.segment.ack == self.other().last_ack, HandshakeSynackResendWithDiffAck)?;
        let offer = Offer::of(self.segment);
        if offer.isn != self.own().isn && !self.session.opening.alternatives.contains(&offer) {
            let alternatives = &mut self.session.opening.alternatives;
            require(alternatives.len() < self.settings.max_synack_queued.into(), HandshakeSynackFlood)?;
            alternatives.push(offer);
        }
        Ok(())
    }

    fn final_ack(&mut self) -> Checked {
        let segment = self.segment;
        let chosen = self.session.opening.alternatives.iter().find(|offer| offer.isn + 1 == segment.ack);
        if let Some(&offer) = chosen.filter(|_| self.is_to_server()) {
            self.agree(Direction::ToClient, offer, self.own().last_ack);
        }
        self.check_timestamp()?;

        let (own, other, opening) = (self.own(), self.other(), &self.session.opening);
        let in_order = segment.seq == own.next_seq;
        if self.is_to_server() {
            let in_window = segment.seq >= own.next_seq && segment.seq <= own.next_win;
            if !in_window || segment.ack != other.next_seq {
                self.session.opening.suspicious |= in_order;
                return Err(if in_order { HandshakeRightSeqWrongAckEvasion } else { HandshakeWrongSeqWrongAck });
            }
        } else if opening.split {
            require(in_order, SplitWrongSeq)?;
            self.check_ack(SplitInvalidAck)?;
        } else if !self.session.one_sided {
            // The client's acknowledgement was lost. Inline, it should have come through here.
            let follows = in_order && segment.ack == other.last_ack;
            if self.session.inline && !self.session.midstream && !opening.fast_open {
                let injected = follows && !segment.payload.is_empty();
                return Err(if injected { HandshakeAckDataInject } else { HandshakeAckInWrongDir });
            }
            require(segment.seq <= own.next_win, HandshakeWrongSeqWrongAck)?;
        }
        if self.session.midstream && self.is_to_server() {
            // Until the server is heard again, its window is taken to be like the client's.
            let client = self.own_mut();
            client.window = client.scaled(segment.window);
            client.next_win = client.window_end();
        }
        self.session.state = TcpState::Established;
        self.session.opening.alternatives = Vec::new();
        self.own_mut().next_seq = segment.end;
        if self.session.one_sided {
            self.own_mut().acknowledge(segment.end);
        }
        self.other_mut().next_win = self.other().last_ack;
        self.accept();
        Ok(())
    }
}
