use std::sync::Arc;

use flow::Direction::{ToClient, ToServer};
use flow::tcp::{TcpSettings, Tracked, Tracker};
use flow::{Entry, ExceptionPolicy, FlowSettings, FlowTable, Found, Handle};
use testkit::Side::{Client, Server};
use testkit::{Capture, Conversation, dns, tls, udp};
use wire::{DecodeSettings, Frame, LinkType, Packet, Timestamp};

use super::SessionEvent::*;
use super::*;
use crate::{NoOptions, Options};

const REQUEST: &str = "GET / HTTP/1.1\r\nHost: a\r\n\r\n";
const RESPONSE: &str = "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n";
const NOISE: [u8; 200] = [0xa7; 200];

/// Plays a capture of one flow through a driver.
struct Run {
    driver: Driver,
    tracker: Tracker,
    table: FlowTable<Session>,
    handle: Option<Handle>,
    fed: Vec<Fed>,
}

impl Run {
    fn new(options: &dyn Options, midstream: bool, capture: &Capture) -> Self {
        let setup = SessionSetup { midstream, ..SessionSetup::configure(options, false).unwrap() };
        let mut run = Self {
            driver: Driver::new(Arc::new(setup)),
            tracker: Tracker::new(TcpSettings { midstream, ..TcpSettings::default() }, ExceptionPolicy::Ignore),
            table: FlowTable::new(FlowSettings::default()),
            handle: None,
            fed: Vec::new(),
        };
        for record in capture.records() {
            let frame = Frame::new(&record.data, LinkType::ETHERNET, Timestamp(record.time), 0);
            run.take(&Packet::decode(&frame, &DecodeSettings::default()));
        }
        run
    }

    fn tcp(midstream: bool, script: impl FnOnce(&mut Conversation<'_>)) -> Self {
        let mut capture = Capture::new();
        script(&mut capture.tcp("10.0.0.1:40000", "10.0.0.2:8123"));
        Self::new(&NoOptions, midstream, &capture)
    }

    fn take(&mut self, packet: &Packet<'_>) {
        let lookup = self.table.lookup(packet).unwrap();
        let (handle, mut direction) = match self.table.find(&lookup, packet) {
            Found::Flow(handle, direction) => (handle, direction),
            _ => (self.table.insert(&lookup, packet, Session::default()), ToServer),
        };
        self.handle = Some(handle);
        let Entry { flow, upper: session, .. } = self.table.get_mut(handle).unwrap();
        flow.count(packet, direction);
        let (direction, tracked, fed) = (&mut direction, &mut Tracked::default(), self.fed.push_mut(Fed::default()));
        if let Some(tcp) = packet.tcp() {
            self.tracker.track(flow, direction, packet, &tcp, tracked);
            self.driver.segment(
                &mut self.tracker,
                flow,
                session,
                Segment { direction, tracked, time: packet.time },
                fed,
            );
        } else {
            self.driver.datagram(flow, session, direction, packet, fed);
        }
    }

    fn entry(&mut self) -> &mut Entry<Session> {
        self.table.get_mut(self.handle.unwrap()).unwrap()
    }

    /// The flow's protocol, and that of each direction.
    fn names(&mut self) -> [&'static str; 3] {
        let session = &self.entry().upper;
        [session.protocol(), session.seen(ToServer), session.seen(ToClient)].map(AppProto::name)
    }

    fn events(&self) -> Vec<SessionEvent> {
        self.fed.iter().flat_map(|fed| fed.events.iter()).collect()
    }

    fn counter(&self, wanted: &str) -> u64 {
        let mut total = 0;
        self.driver.each_counter(&mut |name, value| total += if name == wanted { value } else { 0 });
        total
    }
}

#[test]
fn a_signature_is_found_on_any_port_however_the_bytes_are_cut() {
    for size in [1, 1460] {
        let mut run = Run::tcp(false, |tcp| {
            tcp.segment_size(size).handshake().client(REQUEST).server(RESPONSE);
        });
        assert_eq!((run.names(), run.events()), (["http"; 3], vec![]));
        assert_eq!([run.counter("app_layer.flow.http"), run.counter("app_layer.tx.http")], [1, 1]);
    }
}

#[test]
fn recognition_fails_only_once_both_directions_have_matched_nothing() {
    let mut half = Run::tcp(false, |tcp| {
        tcp.handshake().client(NOISE);
    });
    assert_eq!(half.names(), ["unknown"; 3]);
    let mut both = Run::tcp(false, |tcp| {
        tcp.handshake().client(NOISE).server(NOISE);
    });
    assert_eq!((both.names(), both.counter("app_layer.flow.failed_tcp")), (["failed"; 3], 1));
}

#[test]
fn a_silent_direction_is_not_waited_for_without_end() {
    let mut run = Run::tcp(false, |tcp| {
        tcp.handshake().client(NOISE.repeat(501));
    });
    assert_eq!((run.names(), run.events()), (["failed"; 3], vec![ProtoDetectionSkipped]));
}

#[test]
fn one_direction_can_speak_for_both() {
    let mut run = Run::tcp(false, |tcp| {
        tcp.handshake().client(NOISE).server(RESPONSE);
    });
    assert_eq!((run.names(), run.events()), (["http", "failed", "http"], vec![DetectProtocolOnlyOneDirection]));
}

#[test]
fn the_protocol_that_was_parsed_first_stays_when_the_directions_differ() {
    let mut run = Run::tcp(false, |tcp| {
        tcp.handshake().client(tls::client_hello("a.example")).server(RESPONSE);
    });
    assert_eq!((run.names(), run.events()), (["tls", "tls", "http"], vec![MismatchProtocolBothDirections]));
}

#[test]
fn a_tls_server_is_recognised_after_a_client_that_has_said_too_little() {
    let mut run = Run::tcp(false, |tcp| {
        tcp.handshake().client("hello\n").server(tls::record(tls::HANDSHAKE, &[0; 4]));
    });
    assert_eq!(run.names(), ["tls", "unknown", "tls"]);
}

#[test]
fn a_flow_joined_at_a_response_is_turned_round() {
    let mut run = Run::tcp(true, |tcp| {
        tcp.server(RESPONSE).client(REQUEST);
    });
    assert_eq!((run.names(), run.entry().flow.server().port), (["http"; 3], 8123));
}

#[test]
fn an_upgrade_flushes_the_old_protocol_and_recognises_the_new() {
    let mut run = Run::tcp(false, |tcp| {
        tcp.handshake().client("CONNECT a.example:443 HTTP/1.1\r\nHost: a.example\r\n\r\n");
        tcp.server("HTTP/1.1 200 OK\r\n\r\n").client(tls::client_hello("a.example"));
    });
    assert_eq!(run.names(), ["tls", "tls", "unknown"]);
    assert_eq!(run.entry().upper.apps().original.id().map(|id| id.protocol().name), Some("http"));
    assert_eq!(run.fed.iter().filter(|fed| fed.flush).count(), 1);
}

#[test]
fn a_direction_that_lost_its_start_is_recognised_by_the_other() {
    let mut run = Run::tcp(false, |tcp| {
        tcp.handshake().lose(Client, 10).send(Client, REQUEST).ack(Server).server(RESPONSE);
    });
    assert_eq!((run.names(), run.events()), (["http", "unknown", "http"], vec![]));
    assert_eq!(run.counter("app_layer.tx.http"), 1);
}

#[test]
fn a_transaction_is_freed_once_it_is_complete_inspected_and_logged() {
    let mut run = Run::tcp(false, |tcp| {
        tcp.handshake().client(REQUEST).server(RESPONSE).client(REQUEST);
    });
    let Entry { flow, upper: session, .. } = run.entry();
    let mut live = |inspecting, logged| {
        session.make_all_due();
        session.free_transactions(flow, Direction::ToServer, inspecting, |_| logged);
        session.parser().unwrap().txs().map(|tx| tx.meta().id).collect::<Vec<_>>()
    };
    assert_eq!([live(true, true), live(false, false), live(false, true)], [vec![0, 1], vec![0, 1], vec![1]]);
}

#[test]
fn probes_run_on_their_ports_or_everywhere_if_asked() {
    let name = |options: &dyn Options, port: u16| {
        let mut capture = Capture::new();
        capture.push(udp("10.0.0.1:4000", &format!("10.0.0.2:{port}"), dns::query(1, "a.example", dns::A)));
        Run::new(options, false, &capture).names()[0]
    };
    assert_eq!([name(&NoOptions, 53), name(&NoOptions, 5300)], ["dns", "failed"]);
    assert_eq!(name(&[("protocols.dns.udp.detection-ports.dp", "[5000:5400, 7]")], 5300), "dns");
    assert_eq!(name(&[("probe-all-ports", "yes")], 5300), "dns");
    assert_eq!(name(&[("protocols.dns.enabled", "no")], 53), "failed");
}

#[test]
fn a_bad_port_list_is_an_error() {
    let error = SessionSetup::configure(&[("protocols.tls.detection-ports.dp", "443, https")], false).err().unwrap();
    assert_eq!((error.setting.as_str(), error.found.as_str()), ("protocols.tls.detection-ports.dp", "443, https"));
}
