//! The routes, over HTTP on loopback.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;

use lapwing_web::{Console, PacketSource};
use serde_json::{Value, json};
use store::{Event, Repeats, Retention, Store};
use tempfile::TempDir;
use testkit::{Capture, udp};

const TOKEN: &str = "0123456789abcdef";

struct Server {
    address: SocketAddr,
    folder: TempDir,
}

struct Answer {
    status: u16,
    head: String,
    body: Vec<u8>,
}

impl Server {
    fn start(records: &[Value], token: Option<&str>) -> Self {
        let (folder, listener) = (TempDir::new().unwrap(), TcpListener::bind("127.0.0.1:0").unwrap());
        let store = Store::open(&folder.path().join("db"), Retention::default()).unwrap();
        let events: Vec<Event> = records.iter().map(|record| Event::parse(record.to_string()).unwrap()).collect();
        store.append(&events, Repeats::Keep).unwrap();
        let (token, packets) =
            (token.map(|it| it.parse().unwrap()), vec![PacketSource::LogFolder(folder.path().into())]);
        let console = Console { store, token, packets, rules: Default::default(), intake: Default::default() };
        let address = listener.local_addr().unwrap();
        std::thread::spawn(|| Arc::new(console).serve(listener));
        Self { address, folder }
    }

    fn ask(&self, line: &str, headers: &str, body: &str) -> Answer {
        let (mut stream, mut bytes) = (TcpStream::connect(self.address).unwrap(), Vec::new());
        let request = format!("{line} HTTP/1.0\r\n{headers}\r\nContent-Length: {}\r\n\r\n{body}", body.len());
        stream.write_all(request.as_bytes()).unwrap();
        stream.read_to_end(&mut bytes).unwrap();
        let body = bytes.split_off(bytes.windows(4).position(|it| it == b"\r\n\r\n").unwrap() + 4);
        let head = String::from_utf8(bytes).unwrap();
        Answer { status: head[9..12].parse().unwrap(), head, body }
    }

    fn get(&self, path: &str) -> Answer {
        self.ask(&format!("GET /api/{path}"), "Host: localhost", "")
    }

    fn json(&self, path: &str) -> Value {
        serde_json::from_slice(&self.get(path).body).unwrap()
    }
}

/// At that many seconds after the start of a [`Capture`].
fn record(second: i64, kind: &str, more: Value) -> Value {
    let mut record = json!({
        "timestamp": jiff::Timestamp::from_second(1_700_000_000 + second).unwrap().to_string(), "event_type": kind,
        "flow_id": 7, "src_ip": "10.0.0.1", "src_port": 4000, "dest_ip": "192.0.2.1", "dest_port": 53, "proto": "UDP",
    });
    record.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    record
}

fn alert(signature: &str) -> Value {
    record(0, "alert", json!({ "alert": { "signature_id": 1, "signature": signature } }))
}

#[test]
fn without_a_token_only_loopback_names_and_the_pages_own_origin_are_answered() {
    let server = Server::start(&[alert("one")], None);
    for (headers, status) in [
        ("Host: localhost:9000", 200),
        ("Host: [::1]:9000\r\nOrigin: http://[::1]:9000", 200),
        ("Host: rebound.example", 403),
        ("Host: 127.0.0.1.rebound.example", 403),
        ("Accept: */*", 403),
        ("Host: localhost:9000\r\nOrigin: http://localhost:9001", 403),
        ("Host: localhost\r\nOrigin: null", 403),
    ] {
        for line in ["GET /", "GET /api/groups"] {
            let answer = server.ask(line, headers, "");
            assert_eq!(answer.status, status, "{headers}");
            assert!(answer.head.contains("content-security-policy: default-src 'none'"));
        }
    }
    let mark =
        |kind| server.ask("POST /api/marks", &format!("Host: localhost\r\nContent-Type: {kind}"), r#"[{"group":1}]"#);
    assert_eq!([mark("text/plain").status, mark("application/json").status], [415, 204]);
}

#[test]
fn with_a_token_all_data_needs_it() {
    let server = Server::start(&[], Some(TOKEN));
    let ask =
        |line: &str, token: &str| server.ask(line, &format!("Host: ids.example\r\nAuthorization: Bearer {token}"), "");
    for line in ["GET /api/status", "GET /api/export.csv", "GET /api/events/1/packets", "POST /api/marks"] {
        assert_eq!(["", &TOKEN[1..], "1123456789abcdef"].map(|wrong| ask(line, wrong).status), [401; 3], "{line}");
    }
    assert_eq!([ask("GET /api/status", TOKEN).status, ask("GET /", "").status], [200; 2]);
}

#[test]
fn bad_requests_say_what_is_wrong() {
    let server = Server::start(&[], None);
    for (path, status, message) in [
        ("events?q=port:x", 400, "needs a number"),
        ("events?from=yesterday", 400, "is not a time"),
        ("events?from=2024-02-01T00:00:00Z&to=2024-01-01T00:00:00Z", 400, "ends before"),
        ("events?limit=0", 400, "from 1 to 1000"),
        ("events?query=x", 400, "unknown field"),
        ("groups?view=spam", 400, "unknown variant"),
        ("events/x", 400, "not an event's id"),
        ("events/1", 404, "no such event"),
    ] {
        let answer = server.get(path);
        let body = String::from_utf8(answer.body).unwrap();
        assert!(answer.status == status && body.contains(message), "{path}: {} {body}", answer.status);
    }
}

#[test]
fn exports_hold_every_match_and_no_formula() {
    let cases =
        [("=1+1", "'=1+1"), (" \t@SUM(A1)", "  '@SUM(A1)"), ("a;-2", "a;'-2"), ("a \"b\",\r\n+c", "a \"b\",  +c")];
    let mut records: Vec<Value> = cases.iter().rev().map(|(signature, _)| alert(signature)).collect();
    records.extend((1..2500).map(|second| record(second, "flow", json!({}))));
    let server = Server::start(&records, None);
    let body = server.get("export.csv?q=type:alert").body;
    let summaries: Vec<String> =
        csv::Reader::from_reader(&body[..]).records().map(|row| row.unwrap()[14].into()).collect();
    assert_eq!(summaries, cases.map(|(_, cell)| cell));
    records.reverse();
    assert_eq!(server.json("export.json"), Value::from(records));
    assert_eq!(server.json("export.json?q=nothing"), json!([]));
}

#[test]
fn a_flows_packets_are_cut_from_the_capture_log() {
    let span = json!({ "flow": { "start": "2023-11-14T22:13:20Z", "end": "2023-11-14T22:13:25Z" } });
    let quoted = json!({ "flow_id": 8, "src_port": 1, "packet": "cHJvYmU=", "packet_info": { "linktype": 1 } });
    let server = Server::start(&[alert("one"), record(5, "flow", span), record(9, "drop", quoted)], None);
    let packets = |kind| {
        let id = server.json(&format!("events?q=type:{kind}"))["events"][0]["id"].as_str().unwrap().to_owned();
        server.get(&format!("events/{id}/packets"))
    };
    assert_eq!(packets("alert").status, 404);
    assert!(packets("drop").body.ends_with(b"probe") && packets("drop").head.contains("-partial.pcap"));

    let mut capture = Capture::new();
    capture.push(udp("10.0.0.1:4000", "192.0.2.1:53", "question")).push(udp("192.0.2.1:53", "10.0.0.1:4000", "answer"));
    let wanted = capture.pcap();
    capture.push(udp("10.0.0.1:4001", "192.0.2.1:53", "another port"));
    capture.wait(30).push(udp("10.0.0.1:4000", "192.0.2.1:53", "a later flow"));
    capture.write(server.folder.path().join("log.pcap.1700000000")).unwrap();
    assert_eq!(packets("alert").body[24..], wanted[24..]);
}

#[test]
fn health_adds_up_across_a_restart_for_both_engines() {
    let stats = |second, host, uptime, pkts: u64, capture| {
        let counters = json!({ "uptime": uptime, "decoder": { "pkts": pkts, "bytes": pkts * 100 }, "capture": capture, "tcp": { "memuse": 5 } });
        record(second, "stats", json!({ "host": host, "stats": counters }))
    };
    let server = Server::start(
        &[
            stats(10, "suricata", 10, 1000, json!({ "kernel_drops": 10 })),
            stats(20, "suricata", 20, 3000, json!({ "kernel_drops": 30 })),
            stats(40, "suricata", 5, 500, json!({ "kernel_drops": 1 })),
            stats(10, "lapwing", 10, 90, json!({ "seen": 100, "kernel_drops": 7, "lost": { "ring": 7, "queue": 3 } })),
        ],
        None,
    );
    let each = |list: &Value, member| list.as_array().unwrap().iter().map(|it| it[member].clone()).collect::<Value>();
    let sensors = server.json("sensors");
    assert_eq!(each(&sensors, "offered"), json!([100, 3531]));
    assert_eq!(each(&sensors[0]["lost"], "counter"), json!(["capture.lost.ring", "capture.lost.queue"]));
    assert_eq!(each(&sensors[1]["lost"], "count"), json!([31]));
    assert_eq!(each(&sensors[1]["samples"], "bits"), json!([80_000.0, 160_000.0, 80_000.0]));
    assert_eq!(sensors[1]["memory"], json!([["tcp.memuse", 5]]));
    assert_eq!(server.json("sensors?from=2023-11-14T22:13:25Z")[1]["offered"], 2521);
}
