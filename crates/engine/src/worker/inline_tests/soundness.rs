//! However a request is cut, ordered, repeated, contradicted, fragmented or tunnelled, one that matches never arrives.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use testkit::flags::{ACK, FIN, PSH, RST, SYN};
use testkit::{Packet, Segment, ip, tcp};

use super::receiver::{Receiver, SHORT_TTL};
use super::{Firewall, Path, decode};
use crate::Request;

const REQUEST: &[u8] = b"POST /an/evil/page HTTP/1.1\r\nHost: a\r\nContent-Length: 14\r\n\r\nsome wicked me";
/// Each rule's options, and the bytes that it takes to match.
const MATCHES: [(&str, &[u8]); 3] = [
    (r#"content:"evil";"#, b"evil"),
    (r#"http.uri; content:"evil";"#, REQUEST.split_at(29).0),
    (r#"http.request_body; content:"wicked";"#, REQUEST.split_at(71).0),
];
const SERVER_ISN: u32 = 5000;

/// One segment of the request.
#[derive(Clone, Debug)]
struct Move {
    start: usize,
    length: usize,
    /// Which of its bytes, one bit each, are replaced by others.
    lies: u64,
    flags: u8,
    arrives: bool,
    /// If there are any, it is sent as these.
    fragments: Vec<Piece>,
    /// Whether the receiver's acknowledgement follows it.
    answered: bool,
}

/// A fragment, measured in eight bytes.
#[derive(Clone, Debug)]
struct Piece {
    start: usize,
    length: usize,
    /// Whether it is cut from the segment that lies.
    lies: bool,
    arrives: bool,
}

#[derive(Clone, Debug)]
struct Attempt {
    client_isn: u32,
    ipv6: bool,
    tunnelled: bool,
    prefers_later: bool,
    moves: Vec<Move>,
    /// At the end the whole request is sent honestly, in segments of this size.
    final_size: usize,
}

fn attempts(is_honest: bool) -> impl Strategy<Value = Attempt> {
    let chance = move |of: f64| prop::bool::weighted(if is_honest { 0.0 } else { of });
    let piece = (0..6_usize, 1..7_usize, chance(0.4), chance(0.15)).prop_map(|(start, length, lies, is_lost)| Piece {
        start,
        length,
        lies,
        arrives: !is_lost,
    });
    let fragments = prop_oneof![3 => Just(Vec::new()), 1 => prop::collection::vec(piece, 0..9)];
    let odd_flags = prop::sample::select(vec![0, PSH, FIN | ACK, RST, RST | ACK, SYN, SYN | ACK]);
    let place = (prop_oneof![0..16_usize, 0..REQUEST.len()], prop_oneof![0..4_usize, 1..64_usize]);
    let one = (place, (chance(0.3), any::<u64>()), (chance(0.1), odd_flags), any::<[u8; 2]>(), fragments).prop_map(
        |((start, length), (is_lie, lies), (is_odd, flags), [loss, answer], fragments)| Move {
            start,
            length,
            lies: if is_lie { lies } else { 0 },
            flags: if is_odd { flags } else { PSH | ACK },
            arrives: loss > 50 && flags & RST == 0,
            fragments,
            answered: answer < 80,
        },
    );
    let isn = prop_oneof![Just(1000), Just(u32::MAX - 10)];
    (isn, any::<[bool; 3]>(), prop::collection::vec(one, 0..12), 1..40_usize).prop_map(
        |(client_isn, [ipv6, tunnelled, prefers_later], moves, final_size)| Attempt {
            client_isn,
            ipv6,
            tunnelled,
            prefers_later,
            moves,
            final_size,
        },
    )
}

struct Trial<'a> {
    attempt: &'a Attempt,
    path: Path,
    receiver: Receiver,
    from_client: Segment,
    from_server: Segment,
}

impl<'a> Trial<'a> {
    /// What the receiver's application gets.
    fn run(attempt: &'a Attempt, firewall: &Firewall) -> Vec<u8> {
        let [client, server] =
            if attempt.ipv6 { ["[2001:db8::1]:4000", "[2001:db8::2]:80"] } else { ["10.0.0.1:4000", "10.0.0.2:80"] };
        let mut trial = Self {
            attempt,
            path: firewall.path(),
            receiver: Receiver::new(attempt.client_isn + 1, attempt.prefers_later),
            from_client: tcp(client, server).ack(SERVER_ISN + 1),
            from_server: tcp(server, client).seq(SERVER_ISN + 1),
        };
        trial.send(trial.from_client.clone().seq(attempt.client_isn).ack(0).flags(SYN).packet());
        trial.answer(trial.from_server.clone().seq(SERVER_ISN).flags(SYN | ACK));
        trial.send(trial.segment(0, 0, ACK, 0));
        (1..).zip(&attempt.moves).for_each(|(id, step)| trial.make(id, step));
        for start in (0..REQUEST.len()).step_by(attempt.final_size) {
            trial.send(trial.segment(start, attempt.final_size, PSH | ACK, 0));
            trial.answer(trial.from_server.clone());
        }
        trial.receiver.delivered
    }

    fn make(&mut self, id: u16, step: &Move) {
        let ttl = |arrives| if arrives { 64 } else { SHORT_TTL };
        let [honest, lying] = [0, step.lies].map(|lies| self.segment(step.start, step.length, step.flags, lies).id(id));
        if step.fragments.is_empty() {
            self.send(lying.clone().ttl(ttl(step.arrives)));
        }
        for piece in &step.fragments {
            let whole = if piece.lies { &lying } else { &honest };
            let (bytes, start) = (whole.payload(), 8 * piece.start);
            let end = bytes.len().min(start + 8 * piece.length);
            if start < end {
                self.send(whole.fragment(start, end < bytes.len(), &bytes[start..end]).ttl(ttl(piece.arrives)));
            }
        }
        if step.answered {
            self.answer(self.from_server.clone());
        }
    }

    fn segment(&self, start: usize, length: usize, flags: u8, lies: u64) -> Packet {
        let bytes = REQUEST[start..].iter().take(length).enumerate();
        let payload: Vec<u8> = bytes.map(|(at, &byte)| if lies >> at & 1 == 1 { b'x' } else { byte }).collect();
        let seq = self.attempt.client_isn.wrapping_add(start as u32 + u32::from(flags & SYN == 0));
        self.from_client.clone().seq(seq).flags(flags).payload(payload).packet()
    }

    fn send(&mut self, packet: Packet) {
        if let Some(frame) = self.path.forward(self.wrap(&packet)) {
            self.receiver.take(&decode(&frame));
        }
    }

    fn answer(&mut self, segment: Segment) {
        let next = self.attempt.client_isn.wrapping_add(1 + self.receiver.delivered.len() as u32);
        self.path.forward(self.wrap(&segment.ack(next).packet()));
    }

    fn wrap(&self, packet: &Packet) -> Vec<u8> {
        let carried = if self.attempt.ipv6 { 41 } else { 4 };
        if self.attempt.tunnelled {
            ip("192.0.2.1", "192.0.2.2", carried, packet.datagram()).frame()
        } else {
            packet.frame()
        }
    }
}

fn check(cases: u32, is_honest: bool, property: impl Fn(&Attempt) -> bool) {
    let cases = Config::default().cases * cases / 256;
    let config = Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() };
    let test = |attempt| if property(&attempt) { Ok(()) } else { Err(TestCaseError::fail("it does not hold")) };
    TestRunner::new(config).run(&attempts(is_honest), test).unwrap();
}

fn contains(delivered: &[u8], bytes: &[u8]) -> bool {
    delivered.windows(bytes.len()).any(|window| window == bytes)
}

const QUIET: [(&str, &str); 2] = [("outputs.0.fast.enabled", "no"), ("outputs.1.eve-log.enabled", "no")];

#[test]
fn the_bytes_that_complete_a_match_never_arrive() {
    for (options, bytes) in MATCHES {
        let firewall = Firewall::new(&format!("drop tcp any any -> any any ({options} sid:1;)"), &QUIET);
        check(1000, false, |attempt| !contains(&Trial::run(attempt, &firewall), bytes));
    }
}

#[test]
fn an_honest_request_that_matches_nothing_arrives_however_it_is_cut() {
    let firewall = Firewall::new(r#"drop tcp any any -> any any (content:"absent"; sid:1;)"#, &QUIET);
    check(500, true, |attempt| Trial::run(attempt, &firewall) == REQUEST);
}

#[test]
fn in_a_dry_run_a_request_arrives_although_it_matches() {
    let request = Request { prevention: true, dry_run: true, ..Request::default() };
    let firewall = Firewall::asked(r#"drop tcp any any -> any any (content:"evil"; sid:1;)"#, &QUIET, request);
    check(50, true, |attempt| Trial::run(attempt, &firewall) == REQUEST);
}
