//! `quic.log`, and the handshake's row in `ssl.log`.
//!
//! The parser stops at the hellos, so the history comes from the headers of the packets that follow.

use std::io::Write;

use flow::Direction::{self, ToClient, ToServer};
use flow::PerDirection;
use smallvec::SmallVec;
use wire::Timestamp;

use super::packet::{FIXED_BIT, Kind, LONG_FORM, Packet, VERSION_2, long_type};
use super::protection;
use crate::tls::{Hello, Trace};
use crate::zeek::{Hex, Memory, Notes, Scribe, Spelled, Table};

const MAX_HISTORY: usize = 100;

type ConnectionId = SmallVec<[u8; 20]>;

/// One row. A Retry starts another.
#[derive(Default)]
struct Attempt {
    time: Timestamp,
    version: Option<u32>,
    destination: Option<ConnectionId>,
    sources: PerDirection<Option<ConnectionId>>,
    history: SmallVec<[u8; 32]>,
}

#[derive(Default)]
struct Course {
    attempt: Attempt,
    short_packets: PerDirection<u64>,
    hellos: PerDirection<Option<Hello>>,
    handshake: Trace,
    greeted: Timestamp,
}

pub(super) fn tabulate(hello: Option<&Hello>, direction: Direction, notes: &mut Notes, scribe: &mut Scribe<'_>) {
    notes.of::<Course>(scribe);
    notes.watch(scribe);
    let Some((course, hello)) = notes.of::<Course>(scribe).zip(hello) else { return };
    // The packet that completed the hello is in the history already, and so are the others of its datagram.
    let history = &mut course.attempt.history;
    if let Some(initial) = history.iter().rposition(|&letter| letter == cased(b'I', direction)) {
        history.insert(initial + 1, cased(b'S', direction));
    }
    if course.hellos.0.iter().all(Option::is_none) {
        course.greeted = scribe.sent[direction];
    }
    course.handshake.note(if direction == ToServer { b'C' } else { b'S' }, direction);
    course.hellos[direction] = Some(hello.clone());
}

fn cased(letter: u8, direction: Direction) -> u8 {
    if direction == ToServer { letter } else { letter.to_ascii_lowercase() }
}

impl Course {
    fn note(&mut self, letter: u8, direction: Direction) {
        if self.attempt.history.len() < MAX_HISTORY {
            self.attempt.history.push(cased(letter, direction));
        }
    }

    fn long_packet(&mut self, packet: &Packet<'_>, first: u8, direction: Direction, scribe: &mut Scribe<'_>) {
        let attempt = &mut self.attempt;
        if attempt.version.is_none() {
            (attempt.time, attempt.version) = (scribe.sent[direction], Some(packet.version));
        }
        let is_known = protection::salt(packet.version).is_some();
        if packet.kind == Kind::Initial || !is_known {
            attempt.sources[direction].get_or_insert_with(|| packet.source.into());
            if direction == ToServer {
                attempt.destination.get_or_insert_with(|| packet.destination.into());
            }
        }
        self.note(if is_known { b"IZHR"[usize::from(long_type(first, packet.version))] } else { b'U' }, direction);
        if is_known && packet.kind == Kind::Retry {
            self.write_attempt(scribe);
        }
    }

    fn write_attempt(&mut self, scribe: &mut Scribe<'_>) {
        let Attempt { time, version: Some(version), destination, sources, history } = std::mem::take(&mut self.attempt)
        else {
            return;
        };
        let hello = self.hellos[ToServer].as_ref();
        scribe.row(Table::Quic, time, |row| {
            row.put(Spelled(|out: &mut Vec<u8>| {
                let _ = match version.to_be_bytes() {
                    [0, 0, 0, 1] => out.write_all(b"1"),
                    [0xff, 0, 0, draft] => write!(out, "draft-{draft}"),
                    _ if version == VERSION_2 => out.write_all(b"quicv2"),
                    _ => write!(out, "unknown-{version:x}"),
                };
            }));
            for id in [&destination, &sources[ToServer], &sources[ToClient]] {
                row.put(id.as_ref().map(Hex));
            }
            row.put(hello.and_then(Hello::server_name)).put(hello.and_then(|hello| hello.protocols().next()));
            row.put(&history[..]);
        });
    }
}

impl Memory for Course {
    fn packet(&mut self, packet: &wire::Packet<'_>, direction: Direction, scribe: &mut Scribe<'_>) -> bool {
        let mut data = packet.payload;
        while let [first, ..] = *data {
            if first & FIXED_BIT == 0 {
                self.note(b'X', direction);
            } else if first & LONG_FORM == 0 {
                self.short_packets[direction] += 1;
                if self.short_packets[direction].is_power_of_two() {
                    self.note(b'O', direction);
                }
            } else if let Some((packet, rest)) = Packet::split(data) {
                self.long_packet(&packet, first, direction, scribe);
                data = rest;
                continue;
            }
            break;
        }
        true
    }

    fn finish(&mut self, scribe: &mut Scribe<'_>) {
        self.write_attempt(scribe);
        if self.hellos.0.iter().any(Option::is_some) {
            let hellos = PerDirection::from_fn(|direction| self.hellos[direction].as_ref());
            self.handshake.tabulate(self.greeted, hellos, PerDirection::default(), scribe);
        }
    }
}
