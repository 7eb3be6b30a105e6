//! What a packet goes through once its flow is known.

use detect::{Detector, Findings, Stage};
use flow::tcp::{Refusal, StreamEvent, TcpSession, Tracked, Tracker};
use flow::{Direction, EndReason, Exception, Flow, FlowState, PerDirection};
use output::{Logger, Needs, Pseudo};

use protocols::session::{Driver, Fed, Segment, Session};
use wire::{Frame, LinkType, Packet, Tcp, Timestamp, Transport};

use super::counters::Counters;
use super::verdict::{DropReason, Fate};
use super::watch::Watch;
use super::{WorkerSettings, WorkerSetup};
use crate::tally::Tally;

/// Without `app-layer.memcap`, a worker's sessions may hold twice as much as its streams, but at least this.
const LEAST_FOR_SESSIONS: u64 = 256 << 20;

/// What the stages above the flow table keep for each flow.
#[derive(Default)]
pub(super) struct Upper {
    pub session: Session,
    pub rules: detect::FlowState,
    /// Whether a packet has been dropped.
    pub dropped: PerDirection<bool>,
    /// Whether an exception policy, and not a rule, gave the flow its verdict.
    by_policy: bool,
    /// Whether the pseudo packets that end it have been sent.
    pub flushed: bool,
    /// Whether its connection has been seen to close for good.
    pub is_closed: bool,
    /// Whether it was bypassed to relieve an overload.
    pub is_shed: bool,
    /// Whether it is bypassed, and no verdict has said so.
    pub is_unannounced: bool,
    pub conn: output::ConnSlot,
}

/// One packet, real or pseudo, and what has been made of it so far.
pub(super) struct Visit<'a> {
    pub packet: &'a Packet<'a>,
    pub outer: Option<&'a Packet<'a>>,
    pub pseudo: Option<Pseudo>,
    /// Nothing of the flow will follow it.
    pub is_last: bool,
    pub direction: Direction,
    /// `flow:established`, which the packet that completes a TCP handshake satisfies only if it has data.
    pub established: bool,
    pub tracked: Tracked,
    pub fed: Fed,
    /// Whether the flow's transactions need a look.
    pub changed: bool,
    /// Whether its checksum is already known to be acceptable.
    pub verified: bool,
    pub fate: Fate,
}

impl<'a> Visit<'a> {
    #[inline]
    pub fn new(packet: &'a Packet<'a>, outer: Option<&'a Packet<'a>>) -> Self {
        let (direction, tracked, fed) = (Direction::ToServer, Tracked::default(), Fed::default());
        Self {
            packet,
            outer,
            pseudo: None,
            is_last: false,
            changed: false,
            verified: false,
            direction,
            established: false,
            tracked,
            fed,
            fate: Fate::default(),
        }
    }
}

pub(super) struct Stages {
    pub settings: WorkerSettings,
    pub needs: Needs,
    pub tracker: Tracker,
    pub driver: Driver,
    /// `None` with detection off.
    pub detector: Option<Detector>,
    pub logger: Logger,
    pub watch: Watch,
    pub findings: Findings,
    pub counters: Counters,
    pub tally: Option<Tally>,
    /// Those not yet taken. `None` where nothing would carry them out.
    pub verdicts: Option<Vec<capture::Verdict>>,
    /// The latest packet time.
    pub now: Timestamp,
}

impl Stages {
    pub fn new(setup: &WorkerSetup, mut settings: WorkerSettings, detector: Option<Detector>, logger: Logger) -> Self {
        let needs = detector.as_ref().map(|detector| detector.rules().needs());
        settings.tcp.raw &= needs.is_some_and(|needs| needs.raw || settings.live);
        settings.tcp.measures_coverage = settings.live;
        settings.tcp.logged = setup.needs.stream_data;
        let mut driver = Driver::new(setup.sessions_for(needs));
        driver.memcap = settings
            .sessions_memcap
            .unwrap_or(settings.tcp.reassembly_memcap.saturating_mul(2).max(LEAST_FOR_SESSIONS));
        Self {
            tracker: Tracker::new(settings.tcp.clone(), settings.exceptions.get(Exception::Midstream)),
            driver,
            detector,
            needs: setup.needs.clone(),
            tally: settings.tally.then(Tally::default),
            settings,
            logger,
            watch: Watch::default(),
            findings: Findings::default(),
            counters: Counters::new(),
            verdicts: None,
            now: Timestamp::default(),
        }
    }

    #[inline]
    pub fn arrive(&mut self, frame: &Packet<'_>) {
        self.now = frame.time;
        self.counters.frame(frame);
        self.settings.checksums.review(frame.number, &self.settings.checksum_sample);
    }

    pub fn without_flow(&mut self, visit: &mut Visit<'_>) {
        let packet = visit.packet;
        if self.settings.prevention && self.settings.live && packet.data.len() < packet.wire_length as usize {
            // The rest of it would go on unseen.
            visit.fate.drop(DropReason::DecodeError);
        }
        if self.needs.zeek {
            self.report_connection(visit, None);
        }
        self.inspect(visit, None);
        self.report_packet(visit, None);
    }

    #[inline]
    pub fn in_flow(&mut self, visit: &mut Visit<'_>, flow: &mut Flow, upper: &mut Upper) {
        self.lap(Stage::Flows);
        let packet = visit.packet;
        flow.count(packet, visit.direction);
        if self.needs.macs {
            flow.record_macs(packet, visit.direction);
        }
        if self.needs.zeek {
            self.report_connection(visit, Some((flow, upper)));
        }
        if flow.state == FlowState::Bypassed {
            self.pass_by(visit, flow, upper);
        } else if !self.passes_over(visit, flow, upper) {
            self.work_on(visit, flow, upper);
        }
    }

    #[inline(never)]
    fn work_on(&mut self, visit: &mut Visit<'_>, flow: &mut Flow, upper: &mut Upper) {
        let packet = visit.packet;
        self.inherit_verdict(visit, upper);
        visit.established = flow.is_established();

        match packet.transport {
            Transport::Tcp(tcp) => self.segment(visit, &tcp, flow, upper),
            Transport::Udp(_) if !visit.fate.verdict.drop => {
                self.driver.datagram(flow, &mut upper.session, &mut visit.direction, packet, &mut visit.fed);
            }
            _ => {}
        }
        if visit.fed.error {
            self.except(Exception::AppLayerError, &mut visit.fate, Some((flow, upper)));
        }
        if visit.fed.flush {
            self.flush_protocol(visit, flow, upper);
            self.inherit_verdict(visit, upper);
        }
        if visit.tracked.events.contains(StreamEvent::ReassemblyOverlapDifferentData) && self.settings.mends() {
            self.conclude_mended(visit, flow, upper);
        } else {
            self.conclude(visit, flow, upper);
        }
        if self.settings.shunt.is_some_and(|shunt| shunt.is_due(flow)) {
            // Data that is waiting for its acknowledgement, or for a chunk to fill, is still inspected.
            let findings = std::mem::take(&mut self.findings);
            self.flush_connection(flow, upper);
            self.findings = findings;
            visit.fate.bypass = true;
        }
        if visit.fate.bypass {
            visit.fate.bypass = self.bypass(flow, upper);
        }
    }

    /// Gives the packet the verdict of its flow. A drop that takes no effect leaves the flow to be followed and logged.
    #[inline]
    fn inherit_verdict(&self, visit: &mut Visit<'_>, upper: &Upper) {
        let verdict = upper.rules.verdict;
        if verdict.pass || verdict.drop && self.settings.prevention {
            visit.fate.add(verdict, if upper.by_policy { DropReason::PolicyFlowDrop } else { DropReason::FlowDrop });
        }
    }

    #[inline(never)]
    fn segment(&mut self, visit: &mut Visit<'_>, tcp: &Tcp<'_>, flow: &mut Flow, upper: &mut Upper) {
        if !visit.verified && !self.settings.checksums.accepts(visit.packet) {
            self.tracker.counters.invalid_checksum += 1;
            self.settings.checksums.note_failure(&self.settings.checksum_sample);
            visit.tracked.refusal = Some(Refusal::BadChecksum);
            return;
        }
        if visit.fate.verdict.drop {
            upper.session.abandon(flow);
            if let Some(session) = &mut flow.tcp {
                session.note_flags(visit.direction, tcp.flags());
            }
            return;
        }
        let had_session = flow.tcp.is_some();
        self.tracker.track(flow, &mut visit.direction, visit.packet, tcp, &mut visit.tracked);
        visit.established |= had_session && visit.tracked.established && !visit.packet.payload.is_empty();
        self.counters.plain.without_session += u64::from(flow.tcp.is_none() && !visit.packet.payload.is_empty());
        if let Some(exception) = visit.tracked.exception {
            self.except(exception, &mut visit.fate, Some((flow, upper)));
        }
        match visit.tracked.refusal {
            Some(Refusal::Urgent) => visit.fate.drop(DropReason::StreamUrgent),
            Some(Refusal::Invalid) if self.settings.tcp.inline && self.settings.tcp.drop_invalid => {
                visit.fate.drop(DropReason::StreamError);
            }
            _ => {}
        }
        self.lap(Stage::Reassembly);
        self.deliver(visit, flow, upper);
        let at_depth = |session: &TcpSession| Direction::BOTH.iter().any(|&side| session.stream(side).depth_reached());
        visit.fate.bypass |= visit.fed.bypass || self.settings.tcp.bypass && flow.tcp.as_deref().is_some_and(at_depth);
    }

    #[inline]
    fn deliver(&mut self, visit: &mut Visit<'_>, flow: &mut Flow, upper: &mut Upper) {
        let Visit { direction, tracked, packet, fed, .. } = visit;
        let segment = Segment { direction, tracked, time: packet.time };
        self.driver.segment(&mut self.tracker, flow, &mut upper.session, segment, fed);
        if !tracked.events.is_empty() {
            self.tracker.count_events(&tracked.events);
        }
    }

    /// Inspects and logs a packet, then frees what that has finished with.
    #[inline]
    pub fn conclude(&mut self, visit: &mut Visit<'_>, flow: &mut Flow, upper: &mut Upper) {
        let has_transactions = flow.tcp.is_none() || visit.tracked.established;
        // A packet that rules will not see leaves the changes to the next one.
        let is_seen = !visit.fate.is_settled() || upper.rules.verdict.whole_flow;
        visit.changed =
            !has_transactions || !is_seen || upper.session.take_changed(visit.direction) || visit.pseudo.is_some();
        if visit.pseudo.is_some() {
            upper.session.make_all_due();
        }
        self.inspect(visit, Some((flow, upper)));
        self.report_packet(visit, Some((flow, upper)));

        if self.needs.stream_data {
            self.report_streams(visit, flow, upper);
        }

        let direction = visit.direction;
        let inspecting = self.is_inspecting(upper);
        let settled = upper.session.frames().map(|_| settled(visit, flow, upper));
        if (visit.changed || self.needs.frames) && has_transactions && upper.session.parser().is_some() {
            self.report_session(visit, flow, upper);
            upper.session.free_transactions(flow, direction, inspecting, |tx| self.logger.is_done_with(tx));
            if !is_seen {
                upper.session.make_all_due();
            }
        }
        let keep = settled.map_or(u64::MAX, |settled| upper.session.free_frames(direction, settled, self.needs.frames));
        if let Some(session) = &mut flow.tcp {
            if !inspecting {
                session.stream_mut(direction).stop_raw();
            }
            self.tracker.prune(session, direction, keep);
        }
        self.lap(Stage::Logging);
    }

    /// Inspects and logs both directions of a protocol that is about to give way to another, or to encryption.
    #[cold]
    fn flush_protocol(&mut self, visit: &Visit<'_>, flow: &mut Flow, upper: &mut Upper) {
        // The direction that has just been parsed comes last.
        let first = if self.settings.tcp.inline { visit.direction.opposite() } else { visit.direction };
        for direction in [first, first.opposite()] {
            self.tracker.counters.pseudo += 1;
            self.pseudo(Pseudo::Flush, direction, false, flow, upper);
        }
    }

    fn pseudo(&mut self, kind: Pseudo, direction: Direction, is_last: bool, flow: &mut Flow, upper: &mut Upper) {
        let (source, destination) = (flow.sender(direction), flow.sender(direction.opposite()));
        let mut packet = Packet::new(&Frame::new(&[], LinkType::RAW, self.now, 0));
        (packet.src, packet.src_port) = (source.address, source.port);
        (packet.dst, packet.dst_port) = (destination.address, destination.port);
        (packet.protocol, packet.vlans) = (flow.protocol(), flow.vlans);

        let tracked = Tracked::pseudo(kind == Pseudo::FlowTimeout);

        let blank = Visit::new(&packet, None);
        let mut visit =
            Visit { pseudo: Some(kind), is_last, direction, established: flow.is_established(), tracked, ..blank };
        self.deliver(&mut visit, flow, upper);
        self.conclude(&mut visit, flow, upper);
    }

    pub fn flush_connection(&mut self, flow: &mut Flow, upper: &mut Upper) {
        let is_live = flow.state != FlowState::Bypassed
            && !upper.rules.verdict.drop
            && !std::mem::replace(&mut upper.flushed, true);
        let Some(session) = flow.tcp.as_ref().filter(|_| is_live) else { return };
        let [to_server, to_client] =
            Direction::BOTH.map(|direction| upper.session.has_pending(direction) || session.needs_flush(direction));
        if to_server {
            self.pseudo(Pseudo::FlowTimeout, Direction::ToServer, !to_client, flow, upper);
        }
        if to_client {
            self.pseudo(Pseudo::FlowTimeout, Direction::ToClient, true, flow, upper);
        }
    }

    /// Inspects and logs what is left of a flow, and then the flow itself.
    pub fn end(&mut self, flow: &mut Flow, upper: &mut Upper, reason: EndReason) {
        self.flush_connection(flow, upper);
        self.report_flow(flow, upper, reason);
        self.lap(Stage::Logging);
        if let Some(session) = &flow.tcp {
            self.tracker.release(session);
        }
    }

    /// Applies the policy for an exception.
    #[cold]
    pub fn except(&mut self, exception: Exception, fate: &mut Fate, flow: Option<(&mut Flow, &mut Upper)>) {
        self.counters.exception(exception);
        self.apply_policy(exception, fate, flow);
    }

    pub fn apply_policy(&mut self, exception: Exception, fate: &mut Fate, flow: Option<(&mut Flow, &mut Upper)>) {
        let lasting = fate.apply(exception, self.settings.exceptions.get(exception), self.settings.prevention);
        let Some((flow, upper)) = flow else { return };
        flow.note_exception(exception);
        if let Some(verdict) = lasting {
            (upper.rules.verdict, upper.by_policy) = (verdict, true);
        }
    }

    /// Carries on after a panic, without the flow that was being worked on.
    #[cold]
    pub fn recover(&mut self, flow: Option<(&mut Flow, &mut Upper)>) {
        self.counters.plain.panics += 1;
        self.findings = Findings::default();
        self.driver.forget_requests();
        let Some((flow, upper)) = flow else { return };
        upper.session.forget_parser(flow);
        self.except(Exception::AppLayerError, &mut Fate::default(), Some((flow, upper)));
        self.bypass(flow, upper);
    }
}

/// The stream offset up to which the packet's direction is final.
#[inline]
fn settled(visit: &Visit<'_>, flow: &Flow, upper: &Upper) -> u64 {
    match &flow.tcp {
        Some(session) if !upper.session.has_ended(visit.direction) => {
            let received = session.stream(visit.direction).retained().end;
            session.settled(visit.direction, visit.tracked.at_end).min(received)
        }
        _ => u64::MAX,
    }
}
