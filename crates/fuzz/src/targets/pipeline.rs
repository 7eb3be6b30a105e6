//! The whole pipeline, from frames and rules to records.

use capture::Batch;
use testkit::dialogue::{Act, Dialogue};
use testkit::{Capture, Side, dns, ping, tls, udp};
use wire::{Frame, LinkType, Timestamp};

use super::Work;
use super::files::each_batch;
use super::sensor::{self, Sensor, inspect};

/// The most segments that one step of a dialogue is cut into. The rest of its data follows in large ones.
const MOST_PIECES: usize = 48;
const LARGEST_PAYLOAD: usize = 9000;

fn passive_and_inline() -> [Sensor; 2] {
    [false, true].map(|prevention| Sensor::new(&sensor::rules(), prevention))
}

fn play(sensor: &Sensor, capture: &Capture) {
    let records = capture.records().iter().zip(1..);
    let frames = records.map(|(it, number)| Frame::new(&it.data, LinkType::ETHERNET, Timestamp(it.time), number));
    sensor.run(|worker| inspect(worker, frames));
}

/// A capture file, whose checksums do not count.
pub fn packets() -> Work {
    let (sensors, mut batch) = (passive_and_inline(), Batch::new());
    Box::new(move |file| {
        for sensor in &sensors {
            sensor.run(|worker| each_batch(file, &mut batch, |batch| inspect(worker, batch.frames())));
        }
    })
}

/// A dialogue in sound packets, so that every mutation reaches recognition, a parser and the rules.
pub fn dialogues() -> Work {
    let sensors = passive_and_inline();
    Box::new(move |input| {
        let dialogue = Dialogue::from_bytes(input);
        play(&sensors[usize::from(dialogue.inline)], &capture_of(&dialogue));
    })
}

fn capture_of(dialogue: &Dialogue) -> Capture {
    let (mut capture, ends) = (Capture::new(), ["10.0.0.1:40000".to_owned(), format!("10.0.0.2:{}", dialogue.port)]);
    let mut flow = capture.tcp(&ends[0], &ends[1]);
    if !dialogue.udp && !dialogue.midstream {
        flow.handshake();
    }
    for &(side, ref act) in &dialogue.steps {
        match act {
            Act::Send { data, .. } if dialogue.udp => {
                let data = &data[..data.len().min(LARGEST_PAYLOAD)];
                flow.push(udp(&ends[side as usize], &ends[side.other() as usize], data))
            }
            _ if dialogue.udp => flow.wait(1),
            Act::Send { data, piece } => {
                let piece = LARGEST_PAYLOAD.min(*piece);
                let (start, rest) = data.split_at(data.len().min(piece * MOST_PIECES));
                let pieces = start.chunks(piece).chain(rest.chunks(LARGEST_PAYLOAD));
                pieces.fold(&mut flow, |flow, piece| flow.send(side, piece).ack(side.other()))
            }
            Act::Lose(count) => flow.lose(side, count % 60_000).ack(side.other()),
            Act::Close => flow.fin(side).ack(side.other()),
        };
    }
    capture
}

/// A file of rules, variables, classes and thresholds. What loads then meets the [`sample`].
pub fn rules() -> Work {
    let (sensor, capture) = (Sensor::new("", true), sample());
    Box::new(move |file| {
        if !may_leave_folder(&encoding_rs::UTF_8.decode(file).0.to_lowercase()) && sensor.reload(file) {
            play(&sensor, &capture);
        }
    })
}

/// Whether rules might have the fuzzer read the machine's files.
fn may_leave_folder(rules: &str) -> bool {
    let names_files = ["dataset", "datarep", "filemd5", "filesha", "lua"].iter().any(|word| rules.contains(word));
    rules.contains("include") || names_files && (rules.contains('/') || rules.contains(".."))
}

/// A little of the commonest traffic.
pub fn sample() -> Capture {
    let mut capture = Capture::new();
    capture.push(udp("10.0.0.1:5000", "192.0.2.1:53", dns::query(7, "www.example.org", dns::A)));
    capture.push(ping("10.0.0.1", "192.0.2.1", 1, 1, b"\x30\x82\x00\x02ab\xff\xff\xff\xff\xff\xff\xff\xff 0x10 -99"));
    capture
        .tcp("10.0.0.1:40001", "192.0.2.1:443")
        .send(Side::Client, tls::client_hello("example.org"))
        .ack(Side::Server);
    capture
        .tcp("10.0.0.1:40000", "192.0.2.1:80")
        .handshake()
        .client("POST /a/../b%20c?d=YWJj HTTP/1.1\r\nHost: example.org\r\nContent-Length: 3\r\n\r\nabc")
        .server("HTTP/1.1 200 OK\r\nContent-Length: 6\r\n\r\nMZ\0\x01ab");
    capture
}
