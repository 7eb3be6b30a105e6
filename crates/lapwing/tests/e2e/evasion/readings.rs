//! Where a flow can be read in two ways, an event says so, and the receiver's way is the one that is inspected.

use std::ops::Range;

use testkit::Side::{Client, Server};
use testkit::{Capture, udp};

use super::involves;
use crate::harness::Sensor;

/// A later piece against an earlier one at 2..6: it starts before, with or after that, and ends before, with or after it.
const EARLIER: Range<usize> = 2..6;
const LATER: [Range<usize>; 9] = [1..5, 1..6, 1..7, 2..5, 2..6, 2..7, 3..5, 3..6, 3..7];

/// For each of `LATER`, a `+` where the host takes its bytes: as a TCP segment, and as a fragment.
const POLICIES: [(&str, [&str; 2]); 14] = [
    ("bsd", ["+++......", "+++......"]),
    ("bsd-right", ["+++......", "...++++++"]),
    ("old-linux", ["+++.++...", "++++++..."]),
    ("linux", ["+++..+...", "++++++..."]),
    ("old-solaris", [".++.++..+", "........."]),
    ("solaris", [".++.++..+", ".++......"]),
    ("hpux10", ["+++......", "+++......"]),
    ("hpux11", [".++.++..+", "........."]),
    ("irix", ["+++......", "+++......"]),
    ("macos", ["+++......", "........."]),
    ("windows", ["+++......", "..+......"]),
    ("vista", [".........", "..+......"]),
    ("windows2k3", ["+++......", "..+......"]),
    ("last", ["+++++++++", "+++++++++"]),
];

/// The first two need more than any one piece holds.
const OVERLAP_RULES: &str = r#"
    alert ip any any -> any any (content:"earlier."; content:"    "; distance:24; sid:1;)
    alert ip any any -> any any (content:"later..."; content:"    "; distance:24; sid:2;)
    alert tcp any any -> any any (stream-event:reassembly_overlap_different_data; sid:3;)
    alert ip any any -> any any (decode-event:ipv4.frag_overlap; sid:4;)"#;

/// The offsets and bytes of the two pieces, which count in eights and hold different words, then of what they leave out.
fn contradicting(later: &Range<usize>) -> Vec<(usize, Vec<u8>)> {
    let piece = |units: &Range<usize>, word: &str| {
        (8 * units.start, format!("{:28}{word}{:28}", "", "").as_bytes()[8 * units.start..8 * units.end].to_vec())
    };
    let rest = [EARLIER.end.max(later.end)..8, 0..EARLIER.start.min(later.start)];
    vec![
        piece(&EARLIER, "earlier."),
        piece(later, "later..."),
        piece(&rest[0], "--------"),
        piece(&rest[1], "--------"),
    ]
}

#[test]
fn of_overlapping_bytes_that_differ_the_receiver_s_are_inspected() {
    let (mut capture, mut sensor, mut expected) = (Capture::new(), Sensor::new(), Vec::new());
    for (host, (policy, winners)) in (1..).zip(POLICIES) {
        sensor = sensor.set(&format!("host-os-policy.{policy}.0=10.0.0.{host}"));
        for (way, winners) in winners.iter().enumerate() {
            for (case, (later, winner)) in LATER.iter().zip(winners.chars()).enumerate() {
                let client = format!("10.{host}.{way}.{case}");
                let (from, to) = (format!("{client}:4000"), format!("10.0.0.{host}:9"));
                let mut flow = capture.tcp(&from, &to);
                if way == 0 {
                    flow.handshake();
                    contradicting(later).iter().for_each(|(at, data)| _ = flow.send_at(Client, *at as u32, data));
                    flow.ack(Server).close();
                } else {
                    let whole = udp(&from, &to, [b' '; 56]);
                    for (at, data) in contradicting(later) {
                        let data = if at == 0 { &whole.payload()[..data.len()] } else { &data };
                        flow.push(whole.fragment(at, at + data.len() < 64, data));
                    }
                }
                expected.push((
                    client,
                    format!("{policy} {way} {later:?}"),
                    [if winner == '+' { 2 } else { 1 }, 3 + way as u64],
                ));
            }
        }
    }
    let alerts = sensor.rules(OVERLAP_RULES).capture(&capture).run().records("alert");
    for (client, case, wanted) in expected {
        let mut sids: Vec<_> = alerts
            .iter()
            .filter(|it| involves(it, &client))
            .filter_map(|it| it["alert"]["signature_id"].as_u64())
            .collect();
        sids.sort_unstable();
        sids.dedup();
        assert_eq!(sids, wanted, "{case}");
    }
}

#[test]
fn an_http_message_that_can_be_read_in_two_ways_raises_an_event() {
    const CHUNKS: &str = "\r\n\r\n1\r\na\r\n0\r\n\r\n";
    let cases = [
        (Client, "Content-Length: 3\r\nTransfer-Encoding: chunked", "REQUEST_CHUNKED_WITH_LENGTH"),
        (Server, "Transfer-Encoding: chunked\r\nContent-Length: 3", "RESPONSE_CHUNKED_WITH_LENGTH"),
        (Client, "Content-Length: 3\r\nContent-Length: 11", "DUPLICATE_CONTENT_LENGTH_FIELD_IN_REQUEST"),
        (Server, "Content-Length: 3\r\nContent-Length: 11", "DUPLICATE_CONTENT_LENGTH_FIELD_IN_RESPONSE"),
        (Client, "Content-Length: -11", "CONTENT_LENGTH_EXTRA_DATA_START"),
        (Client, "Content-Length: 3, 11", "CONTENT_LENGTH_EXTRA_DATA_END"),
        (Client, "Transfer-Encoding : chunked", "REQUEST_INVALID_LWS_AFTER_NAME"),
        (Client, "Transfer-Encoding: identity", "INVALID_TRANSFER_ENCODING_VALUE_IN_REQUEST"),
        (Client, "Transfer-Encoding: xchunked", "INVALID_TRANSFER_ENCODING_VALUE_IN_REQUEST"),
        (Client, "Transfer-Encoding: chunked, identity", "INVALID_TRANSFER_ENCODING_VALUE_IN_REQUEST"),
        (Server, "Transfer-Encoding: gzip, chunked", "RESPONSE_ABNORMAL_TRANSFER_ENCODING"),
        (Client, "Host: b\r\nContent-Length: 11", "REQUEST_HEADER_REPETITION"),
        (Server, "Content-Encoding: zstd\r\nContent-Length: 11", "ABNORMAL_CE_HEADER"),
    ];
    let mut capture = Capture::new();
    for (host, (side, headers, _)) in (1..).zip(cases) {
        let mut flow = capture.tcp(&format!("10.1.0.{host}:4000"), "10.0.0.1:80");
        flow.handshake().client("POST / HTTP/1.1\r\nHost: a\r\n");
        match side {
            Client => flow.client([headers, CHUNKS].concat()).close(),
            Server => flow.client("\r\n").server(["HTTP/1.1 200 OK\r\n", headers, CHUNKS].concat()).close(),
        };
    }
    let anomalies = Sensor::new().capture(&capture).run().records("anomaly");
    let is_told = |host, event| {
        anomalies.iter().any(|it| involves(it, &format!("10.1.0.{host}")) && it["anomaly"]["event"] == event)
    };
    let untold: Vec<_> = (1..).zip(cases).filter(|&(host, (.., event))| !is_told(host, event)).collect();
    assert_eq!(untold, []);
}
