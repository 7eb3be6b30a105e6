//! Starting and calling parsers, acting on their requests, and counting.

use std::any::Any;
use std::sync::Arc;

use flow::tcp::TcpSession;
use flow::{Direction, Flow, PerDirection};
use wire::Timestamp;

use super::expectations::Expectations;
use super::{AppProto, Phase, Session, SessionEvent, SessionEvents, SessionSetup};
use crate::memory::{self, Charge};
use crate::{AnyParser, Encryption, Endpoints, Link, ProtocolId, Requests, Start, Transport, Upgrade, all, by_name};

/// The most that one packet usually has a parser take, which is Brotli's widest window. Sessions are shed that far
/// short of their cap, so that the packet which passes the mark still stays within it.
const LARGEST_STEP: u64 = 16 << 20;

/// What one packet meant to the application layer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Fed {
    pub events: SessionEvents,
    /// The flow's protocol became known, or known to have failed, on this packet.
    pub recognised: bool,
    /// The parser was called, so transactions may have changed.
    pub parsed: bool,
    /// The parser gave up, which calls for the error policy.
    pub error: bool,
    /// The protocol is about to change, or to be encrypted. Both directions should first be inspected and logged, on pseudo packets.
    pub flush: bool,
    /// The parser has no more use for the flow, which may be bypassed.
    pub bypass: bool,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Counts {
    pub flows: u64,
    transactions: u64,
    pub gap_errors: u64,
    pub parser_errors: u64,
    shed: u64,
}

/// One worker's application layer.
pub struct Driver {
    pub(super) setup: Arc<SessionSetup>,
    pub(super) expectations: Expectations,
    requests: Requests,
    /// For TCP and for UDP: those of unrecognised flows, then those of each protocol.
    counts: [Vec<Counts>; 2],
    /// The most that all of this worker's sessions may hold.
    pub memcap: u64,
    /// A protocol that has just passed its own cap.
    overfull: Option<ProtocolId>,
}

/// One packet on its way through its flow's session.
pub(super) struct Feed<'a> {
    pub driver: &'a mut Driver,
    pub flow: &'a mut Flow,
    pub session: &'a mut Session,
    /// That of the packet.
    pub direction: &'a mut Direction,
    pub transport: Transport,
    pub time: Timestamp,
    pub fed: &'a mut Fed,
}

/// The bytes for one call of a parser.
pub(super) enum Input<'a> {
    Datagram(&'a [u8]),
    /// This many bytes of the stream, from the parser's position on.
    Stream(usize),
}

impl Driver {
    /// For new rules, which may need other things of the parsers.
    pub fn set_setup(&mut self, setup: Arc<SessionSetup>) {
        self.setup = setup;
    }

    pub fn new(setup: Arc<SessionSetup>) -> Self {
        let counts = vec![Counts::default(); 1 + all().len()];
        Self {
            setup,
            expectations: Expectations::default(),
            requests: Requests::default(),
            counts: [counts.clone(), counts],
            memcap: u64::MAX,
            overfull: None,
        }
    }

    /// If some sessions must be shed, says of which protocol. `Some(None)` is of any.
    #[inline]
    pub fn crowded(&mut self) -> Option<Option<ProtocolId>> {
        let headroom = (self.memcap / 4).min(LARGEST_STEP);
        (self.overfull.is_some() || memory::held() > self.memcap - headroom).then(|| self.overfull.take())
    }

    /// Frees a session's parser to make room. A stream is left to raw inspection, but a datagram can start afresh.
    pub fn shed(&mut self, flow: &mut Flow, session: &mut Session) {
        let transport = if flow.tcp.is_some() { Transport::Tcp } else { Transport::Udp };
        self.counts[transport as usize][session.protocol.id().map_or(0, |id| 1 + id.index())].shed += 1;
        if transport == Transport::Tcp {
            session.forget_parser(flow);
        } else if session.parser.take().is_some() {
            (session.extras, session.seen) = Default::default();
        }
    }

    /// Drops what a parser asked for before it panicked.
    pub fn forget_requests(&mut self) {
        self.requests = Requests::default();
    }

    pub fn each_counter(&self, visit: &mut dyn FnMut(&str, u64)) {
        let [tcp, udp] = &self.counts;
        visit("app_layer.flow.failed_tcp", tcp[0].flows);
        visit("app_layer.flow.failed_udp", udp[0].flows);
        visit("app_layer.error.failed_tcp.gap", tcp[0].gap_errors);
        for (id, protocol) in all().filter(|&(id, _)| self.setup.is_enabled(id)) {
            for &transport in protocol.transports {
                let counts = self.counts[transport as usize][1 + id.index()];
                let name = match (protocol.transports.len(), transport) {
                    (1, _) => protocol.name.to_owned(),
                    (_, Transport::Tcp) => format!("{}_tcp", protocol.name),
                    (_, Transport::Udp) => format!("{}_udp", protocol.name),
                };
                visit(&format!("app_layer.flow.{name}"), counts.flows);
                visit(&format!("app_layer.tx.{name}"), counts.transactions);
                visit(&format!("app_layer.error.{name}.parser"), counts.parser_errors);
                if transport == Transport::Tcp {
                    visit(&format!("app_layer.error.{name}.gap"), counts.gap_errors);
                }
            }
        }
        visit("app_layer.memuse", memory::held());
        visit("app_layer.memcap", tcp.iter().chain(udp).map(|counts| counts.shed).sum());
        // Suricata counts these two apart.
        for id in ["http", "ftp"].into_iter().filter_map(by_name) {
            visit(&format!("{}.memuse", id.protocol().name), memory::held_by(id));
            visit(&format!("{}.memcap", id.protocol().name), tcp[1 + id.index()].shed);
        }
        visit("http.byterange.memcap", crate::file::Ranges::refused());
        visit("app_layer.expectations", self.expectations.waiting.len() as u64);
        visit("app_layer.expectations_forgotten", self.expectations.forgotten);
    }
}

impl Feed<'_> {
    /// Those of the flow's protocol.
    pub fn counts(&mut self) -> &mut Counts {
        &mut self.driver.counts[self.transport as usize][self.session.protocol.id().map_or(0, |id| 1 + id.index())]
    }

    pub fn raise(&mut self, event: SessionEvent) {
        self.fed.events.insert(event);
    }

    pub fn reverse(&mut self) {
        self.flow.reverse();
        self.session.reverse();
        *self.direction = self.direction.opposite();
    }

    /// Makes `protocol` the flow's, in place of any that asked for an upgrade. Gives what that one handed over.
    pub fn choose(&mut self, protocol: AppProto) -> Option<Box<dyn Any + Send>> {
        let upgrade = self.session.extras.take().and_then(|extras| extras.upgrade);
        if upgrade.is_some() {
            for direction in Direction::BOTH {
                if self.session.phase[direction] != Phase::Settled {
                    self.session.seen[direction] = AppProto::Unknown;
                }
            }
            if let Some(expected) = self.session.expected.filter(|&expected| protocol.id() != Some(expected)) {
                self.raise(SessionEvent::UnexpectedProtocol);
                if expected.protocol().name == "tls" {
                    self.raise(SessionEvent::NoTlsAfterStarttls);
                }
            }
        }
        self.session.protocol = protocol;
        self.session.parser = None;
        self.fed.recognised = true;
        upgrade?.note.filter(|_| self.session.expected.is_none_or(|expected| protocol.id() == Some(expected)))
    }

    /// Makes `id` the flow's protocol, and starts its parser.
    pub fn start(&mut self, id: ProtocolId, note: Option<Box<dyn Any + Send>>) {
        let note = self.choose(AppProto::Known(id)).or(note);
        let configuration = &self.driver.setup.protocols[id.index()];
        let (client, server) = (self.flow.client().into(), self.flow.server().into());
        let endpoints = Endpoints { transport: self.transport, client, server };
        let midstream = self.flow.tcp.as_ref().is_some_and(|tcp| tcp.is_midstream());
        let start = Start { endpoints, midstream, original: self.session.original, note };
        self.session.parser = configuration.parser.map(|parser| {
            let (mut parser, bytes) = memory::measure(|| parser.start(start));
            *parser.charge() = Charge::to(id, bytes);
            parser
        });
        if configuration.frames {
            self.session.extras = Some(Box::default());
        }
        if let (Some(tcp), Some(depth)) = (&mut self.flow.tcp, configuration.depth) {
            tcp.raise_depth(depth);
        }
    }

    /// Calls the parser, if there is one. Its requests wait for [`Self::grant`].
    #[inline]
    pub fn call<R>(
        &mut self,
        direction: Direction,
        input: Input<'_>,
        call: impl FnOnce(&mut dyn AnyParser, &[u8], &mut Link<'_>) -> R,
    ) -> Option<R> {
        let (id, parser) = (self.session.protocol.id()?, self.session.parser.as_deref_mut()?);
        let tcp = self.flow.tcp.as_deref();
        let (offset, data) = match input {
            Input::Datagram(data) => (0, data),
            Input::Stream(length) => {
                let stream = tcp?.stream(direction);
                (stream.parsed(), stream.unparsed(length))
            }
        };
        let Driver { setup, requests, .. } = &mut *self.driver;
        let frames = self.session.extras.as_mut().filter(|_| setup.protocols[id.index()].frames);
        let mut link = Link {
            direction,
            time: self.time,
            offset,
            inline: tcp.is_some_and(TcpSession::is_inline),
            at_depth: tcp.is_some_and(|tcp| tcp.stream(direction).depth_reached()),
            zeek: setup.zeek,
            files: &setup.files,
            ranges: &setup.ranges,
            frames: frames.map(|extras| &mut extras.frames),
            requests,
        };
        let before = parser.started();
        let result = call(parser, data, &mut link);
        let started = parser.started() - before;
        if memory::held_by(id) > setup.protocols[id.index()].memcap {
            self.driver.overfull = Some(id);
        }
        self.counts().transactions += started;
        self.fed.parsed = true;
        self.session.changed = PerDirection::new(true, true);
        Some(result)
    }

    /// Acts on what the parser has asked for.
    #[inline]
    pub fn grant(&mut self) {
        let requests = &mut self.driver.requests;
        let (inspect, lookback) =
            (std::mem::take(&mut requests.inspect_raw), std::mem::take(&mut requests.raw_lookback));
        let depth = requests.depth.take();
        if let Some(tcp) = &mut self.flow.tcp {
            for direction in Direction::BOTH {
                if inspect[direction] {
                    tcp.stream_mut(direction).trigger_raw();
                }
                if let Some(bytes) = lookback[direction].filter(|_| self.driver.setup.lookback[direction]) {
                    tcp.stream_mut(direction).set_lookback(bytes);
                }
            }
            if let Some(depth) = depth {
                tcp.raise_depth(depth);
            }
        }
        for expectation in requests.expect.drain(..) {
            if let Some(id) = by_name(expectation.protocol) {
                self.driver.expectations.add(self.flow, id, expectation.server_port, expectation.note);
            }
        }
        let variant = requests.variant.take().and_then(by_name);
        let (encryption, upgrade) = (requests.encryption.take(), requests.upgrade.take());
        if let Some(id) = variant.filter(|&id| self.driver.setup.is_enabled(id)) {
            self.become_variant(id);
        }
        if let Some(encryption) = encryption {
            self.encrypt(encryption);
        }
        if let Some(upgrade) = upgrade {
            self.begin_upgrade(upgrade);
        }
    }

    fn become_variant(&mut self, id: ProtocolId) {
        let (session, variant) = (&mut *self.session, AppProto::Known(id));
        if session.protocol != variant {
            session.original = session.protocol.id();
            (session.protocol, session.seen) = (variant, PerDirection::new(variant, variant));
            session.phase = PerDirection::new(Phase::Settled, Phase::Settled);
            self.fed.recognised = true;
        }
    }

    fn encrypt(&mut self, encryption: Encryption) {
        self.flow.inspect_payload = false;
        self.fed.bypass |= encryption == Encryption::Bypass;
        if let Some(tcp) = &mut self.flow.tcp {
            Direction::BOTH.into_iter().for_each(|direction| tcp.stream_mut(direction).finish_raw());
        }
        if encryption != Encryption::TrackOnly {
            self.fed.flush = self.flow.tcp.is_some() && !self.session.is_over();
            self.session.abandon(self.flow);
        }
    }

    fn begin_upgrade(&mut self, upgrade: Upgrade) {
        let Some(tcp) = &mut self.flow.tcp else { return };
        for direction in Direction::BOTH {
            let stream = tcp.stream_mut(direction);
            stream.trigger_raw();
            stream.consume(0, 0);
        }
        let session = &mut *self.session;
        session.original = session.protocol.id();
        session.expected = upgrade.protocol.and_then(by_name);
        session.phase = PerDirection::default();
        session.extras.get_or_insert_default().upgrade = Some(upgrade);
        self.fed.flush = true;
    }
}
