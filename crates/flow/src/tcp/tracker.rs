//! The way in for a worker's segments, and the budgets and counters of all its sessions.

use std::ops::Range;

use wire::tcp_flags::{ACK, FIN, RST, SYN, URG};
use wire::{Packet, Tcp};

use super::segment::{Segment, Seq};
use super::sender::Sender;
use super::{Stream, StreamEvent, StreamEvents, TcpSession, TcpSettings, TcpState, UrgentPolicy};
use crate::{Direction, Exception, ExceptionPolicy, Flow, counters};

counters! {
    TcpCounters {
        active_sessions = "tcp.active_sessions",
        sessions = "tcp.sessions",
        session_memcap = "tcp.ssn_memcap_drop",
        pseudo = "tcp.pseudo",
        invalid_checksum = "tcp.invalid_checksum",
        midstream_pickups = "tcp.midstream_pickups",
        ack_unseen_data = "tcp.ack_unseen_data",
        segment_memcap = "tcp.segment_memcap_drop",
        /// Connections whose waiting data was inspected early and freed, to make room.
        shed = "tcp.reassembly_shed",
        depth_reached = "tcp.stream_depth_reached",
        gaps = "tcp.reassembly_gap",
        overlaps = "tcp.overlap",
        overlaps_that_differ = "tcp.overlap_diff_data",
        too_scattered = "tcp.insert_data_normal_fail",
        urgent_bytes = "tcp.urgent_oob_data",
        memory = "tcp.memuse",
        reassembly_memory = "tcp.reassembly_memuse",
        ended_lossy = "flow.end.tcp_liberal",
    }
}

/// Why a segment was kept out of its session.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    BadChecksum,
    /// The receiver would not accept it. An event says why.
    Invalid,
    /// It has the URG flag, under [`UrgentPolicy::Drop`].
    Urgent,
}

/// What one packet meant to its session.
#[derive(Clone, Debug, Default)]
pub struct Tracked {
    pub events: StreamEvents,
    /// The packet belongs to a session whose handshake is complete.
    pub established: bool,
    /// Where its data went in the stream.
    pub added: Option<Range<u64>>,
    pub refusal: Option<Refusal>,
    pub exception: Option<Exception>,
    /// It stands for the end of the flow, when even unacknowledged data is inspected.
    pub at_end: bool,
    /// The application layer should now read the opposite direction, which the packet acknowledges...
    pub deliver_opposite: bool,
    /// ...and then the packet's own.
    pub deliver_own: bool,
}

impl Tracked {
    /// For a pseudo packet that flushes a session, at its end or before a change of protocol.
    pub fn pseudo(at_end: bool) -> Self {
        Self { established: true, at_end, deliver_own: at_end, ..Self::default() }
    }
}

/// Bytes that hosts acknowledged, and how many of those were not seen.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Coverage {
    pub acknowledged: u64,
    pub missed: u64,
}

pub struct Tracker {
    pub(super) settings: TcpSettings,
    pub(super) midstream_policy: ExceptionPolicy,
    pub counters: TcpCounters,
    pub coverage: Coverage,
    ended_in: [u64; TcpState::NAMES.len()],
    events: [u64; StreamEvent::ALL.len()],
}

/// One segment on its way through its session.
pub(super) struct Step<'a> {
    pub session: &'a mut TcpSession,
    pub segment: &'a Segment<'a>,
    pub direction: Direction,
    pub settings: &'a TcpSettings,
    pub counters: &'a mut TcpCounters,
    pub coverage: &'a mut Coverage,
    pub tracked: &'a mut Tracked,
}

/// An error refuses the segment and raises that event.
pub(super) type Checked = Result<(), StreamEvent>;

impl Tracker {
    pub fn set_memcap(&mut self, bytes: u64) {
        self.settings.memcap = bytes;
    }

    pub fn set_reassembly_memcap(&mut self, bytes: u64) {
        self.settings.reassembly_memcap = bytes;
    }

    pub fn new(settings: TcpSettings, midstream_policy: ExceptionPolicy) -> Self {
        Self {
            settings,
            midstream_policy,
            counters: TcpCounters::default(),
            coverage: Coverage::default(),
            ended_in: [0; _],
            events: [0; _],
        }
    }

    /// Takes a segment of `flow`. If it shows that the flow was seen backwards, both the flow and `direction` turn.
    ///
    /// `tracked` starts as the default. Returning one would mean a copy, which waits for the segment's data to be stored.
    #[inline]
    pub fn track(
        &mut self,
        flow: &mut Flow,
        direction: &mut Direction,
        packet: &Packet<'_>,
        tcp: &Tcp<'_>,
        tracked: &mut Tracked,
    ) {
        let segment = Segment::new(packet, tcp);
        if !segment.has(ACK) && segment.ack != Seq(0) {
            tracked.events.insert(StreamEvent::PktBrokenAck);
        }
        let first = flow.tcp.is_none();
        let mut checked = if first { self.admit(flow, direction, &segment, tracked) } else { Ok(()) };
        if let Some(session) = flow.tcp.as_deref_mut() {
            session.note_flags(*direction, segment.flags);
            let Self { settings, counters, coverage, .. } = self;
            let mut step =
                Step { session, segment: &segment, direction: *direction, settings, counters, coverage, tracked };
            if first {
                step.open();
            } else {
                checked = step.run();
            }
            if step.session.inline
                && step.tracked.added.is_none()
                && !segment.payload.is_empty()
                && checked.is_ok()
                && step.tracked.refusal.is_none()
            {
                step.vet_unstored();
            }
            tracked.established = checked.is_ok() && session.is_established();
            flow.state = session.state.of_flow();
        }
        if let Err(event) = checked {
            tracked.events.insert(event);
            tracked.refusal = Some(Refusal::Invalid);
        }
    }

    /// Counts the events of a packet, once all have been raised.
    pub fn count_events(&mut self, events: &StreamEvents) {
        events.iter().for_each(|event| self.events[event as usize] += 1);
    }

    /// Frees what both readers of a direction have passed, but nothing from `keep` on.
    #[inline]
    pub fn prune(&mut self, session: &mut TcpSession, direction: Direction, keep: u64) {
        if session.streams[direction].buffer.end().is_none() {
            return;
        }
        let acknowledged = session.acknowledged(direction);
        // Inline, data may be sent again until it is acknowledged, and must then be the same.
        let closed = session.is_closed_for_good() && !(session.inline && session.holds_unacknowledged(direction));
        let stream = &mut session.streams[direction];
        let limit = if closed { keep } else { keep.min(acknowledged) };
        self.counters.reassembly_memory -= stream.prune(limit, session.inline && !closed);
    }

    /// Frees all the data of a session that has left inspection.
    pub fn give_up(&mut self, session: &mut TcpSession) {
        for stream in &mut session.streams.0 {
            stream.stop_raw();
            self.counters.reassembly_memory -= stream.prune(u64::MAX, false);
        }
    }

    /// Whether waiting data has nearly filled its memory, so that some should make room before a segment is refused.
    #[inline]
    pub fn is_crowded(&self) -> bool {
        self.counters.reassembly_memory > self.settings.reassembly_memcap - self.settings.reassembly_memcap / 16
    }

    /// Frees all the data that a session holds, read or not. Later data is taken as before.
    pub fn shed(&mut self, session: &mut TcpSession) {
        self.counters.shed += 1;
        self.counters.reassembly_memory -= session.heap_size();
        session.streams.0.iter_mut().for_each(Stream::discard_all);
    }

    /// Accounts for a session whose flow has ended.
    pub fn release(&mut self, session: &TcpSession) {
        let counters = &mut self.counters;
        counters.active_sessions -= 1;
        counters.memory -= size_of::<TcpSession>() as u64;
        counters.reassembly_memory = counters.reassembly_memory.saturating_sub(session.heap_size());
        counters.ended_lossy += u64::from(session.lossy);
        self.ended_in[session.state as usize] += 1;
    }

    pub fn each_counter(&self, visit: &mut dyn FnMut(&str, u64)) {
        self.counters.each(visit);
        for (state, &count) in TcpState::NAMES.iter().zip(&self.ended_in) {
            visit(&format!("flow.end.tcp_state.{state}"), count);
        }
    }

    /// How often each event was raised.
    pub fn event_counts(&self) -> impl Iterator<Item = (StreamEvent, u64)> {
        StreamEvent::ALL.iter().copied().zip(self.events)
    }
}

impl Step<'_> {
    #[inline]
    fn run(&mut self) -> Checked {
        if self.segment.has(URG) && self.settings.urgent == UrgentPolicy::Drop {
            self.tracked.refusal = Some(Refusal::Urgent);
            return Ok(());
        }
        if self.own().sent_doubtful_reset && !self.segment.has(RST) {
            self.undo_reset();
        }
        if self.is_next_in_order() {
            self.check_timestamp()?;
            return self.transfer();
        }
        if self.is_noise() { Ok(()) } else { self.dispatch(self.session.state) }
    }

    /// Whether it is the usual case: new data that continues an established stream.
    #[inline]
    fn is_next_in_order(&self) -> bool {
        let (segment, own) = (self.segment, self.own());
        self.session.state == TcpState::Established
            && segment.flags & (SYN | FIN | RST | ACK) == ACK
            && segment.seq == own.next_seq
            && segment.seq >= own.last_ack
            && !segment.payload.is_empty()
    }

    fn dispatch(&mut self, state: TcpState) -> Checked {
        match state {
            TcpState::Closed => self.after_close(),
            _ if self.segment.has(RST) => self.reset(state),
            TcpState::SynSent => self.after_syn(),
            TcpState::SynRecv => self.after_synack(),
            TcpState::Established => self.established(),
            _ => self.closing(state),
        }
    }

    /// The direction in which the segment travels.
    #[inline]
    pub fn own(&self) -> &Sender {
        &self.session.senders[self.direction]
    }

    /// The direction that the segment acknowledges.
    #[inline]
    pub fn other(&self) -> &Sender {
        &self.session.senders[self.direction.opposite()]
    }

    #[inline]
    pub fn own_mut(&mut self) -> &mut Sender {
        &mut self.session.senders[self.direction]
    }

    #[inline]
    pub fn other_mut(&mut self) -> &mut Sender {
        &mut self.session.senders[self.direction.opposite()]
    }

    #[inline]
    pub fn is_to_server(&self) -> bool {
        self.direction == Direction::ToServer
    }

    pub fn raise(&mut self, event: StreamEvent) {
        self.tracked.events.insert(event);
    }
}

#[inline]
pub(super) fn require(condition: bool, otherwise: StreamEvent) -> Checked {
    if condition { Ok(()) } else { Err(otherwise) }
}
