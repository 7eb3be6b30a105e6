//! Small versions of the floods that `examples/floods` measures.

#[path = "../../examples/floods/flood.rs"]
mod flood;
#[path = "../../examples/floods/packets.rs"]
mod packets;
#[path = "../../examples/floods/sessions.rs"]
mod sessions;
#[expect(dead_code, reason = "tests never judge by time")]
#[path = "../../examples/floods/trial.rs"]
mod trial;

use serde_json::json;
use testkit::{Capture, Side, dns, udp};

use self::trial::Trial;
use crate::harness::Sensor;

const CAP: u64 = 2 << 20;

/// What the allocator's pages add whatever the caps are. Unchecked, each of these floods takes several times as much.
const SLACK: u64 = 10 << 20;

fn holds(name: &str, size: u64) {
    let trial = Trial { program: env!("CARGO_BIN_EXE_lapwing").as_ref(), arguments: &[], cap: CAP };
    let flood = packets::FLOODS.iter().chain(sessions::FLOODS).find(|flood| flood.name == name).unwrap();
    let (idle, run) = (trial.run(&packets::IDLE, packets::IDLE_SIZE).unwrap(), trial.run(flood, size).unwrap());
    assert!(run.alerted && run.shed.is_some(), "{run:?}");
    assert!(run.peak <= idle.peak + run.allowed + SLACK, "{run:?} against {idle:?}");
}

#[test]
fn new_flows() {
    holds("new TCP flows", 50_000);
}

#[test]
fn variables_of_new_flows() {
    holds("new flows with variables", 100_000);
}

#[test]
fn fragments_that_never_complete() {
    holds("large fragments", 200_000);
}

#[test]
fn gaps_that_never_fill() {
    holds("one byte behind a wide gap", 200_000);
}

#[test]
fn requests_that_are_never_answered() {
    holds("HTTP requests", 400_000);
}

#[test]
fn decompression_bombs() {
    holds("HTTP gzip bombs", 1_200_000);
}

/// One connection holds 30 KB of a request's body, and then sends `later`. Another holds little.
fn heavy_and_light(setting: &str) -> Sensor {
    let head = "POST /heavy HTTP/1.1\r\nHost: a\r\nContent-Length: 90000\r\n\r\n";
    let mut capture = Capture::new();
    capture.tcp("10.0.0.1:40000", "192.0.2.1:80").handshake().client(head).client([b'x'; 30_000]).client("later");
    capture.tcp("10.0.0.2:40000", "192.0.2.1:80").handshake().client("GET /light HTTP/1.1\r\n\r\n");
    let rules = r#"alert http any any -> any any (http.request_body; content:"xxxx"; sid:1;)
                   alert tcp any any -> any any (content:"later"; sid:2;)
                   alert http any any -> any any (http.uri; content:"/light"; sid:3;)"#;
    Sensor::new().rules(rules).capture(&capture).args(&["--threads", "1"]).set(setting)
}

#[test]
fn what_a_shed_parser_held_is_inspected_and_raw_inspection_goes_on() {
    for setting in ["app-layer.memcap=20kb", "app-layer.protocols.http.memcap=20kb"] {
        let outcome = heavy_and_light(setting).run();
        assert_eq!(outcome.assert_says("raise app-layer.memcap").sids(), [1, 2, 3]);
        let stats = &outcome.records("stats").pop().unwrap()["stats"];
        assert_eq!([&stats["app_layer"]["memcap"], &stats["http"]["memcap"], &stats["app_layer"]["memuse"]], [1, 1, 0]);
    }
}

#[test]
fn inline_a_shed_flow_is_dropped_unless_the_policy_says_otherwise() {
    let inline = || heavy_and_light("app-layer.memcap=20kb").args(&["--simulate-ips"]);
    let outcome = inline().run();
    assert_eq!(outcome.sids(), [1, 3]);
    let policies = &outcome.records("flow")[0]["flow"]["exception_policy"];
    assert_eq!(*policies, json!([{ "target": "app_layer_memcap", "policy": "drop_flow" }]));
    assert!(inline().set("app-layer.memcap-policy=ignore").run().sids().contains(&2));
}

#[test]
fn datagrams_are_parsed_again_after_their_flow_was_shed() {
    let mut capture = Capture::new();
    capture.push_all((0..3).map(|id| udp("10.0.0.1:4000", "192.0.2.1:53", dns::query(id, "a.example", dns::A))));
    let rule = r#"alert dns any any -> any any (dns.query; content:"example"; sid:1;)"#;
    assert_eq!(Sensor::new().rules(rule).capture(&capture).set("app-layer.memcap=1").run().sids(), [1, 1, 1]);
}

#[test]
fn data_behind_a_gap_is_inspected_before_it_is_shed() {
    let mut capture = Capture::new();
    let mut connection = capture.tcp("10.0.0.1:40000", "192.0.2.1:80");
    connection.handshake().lose(Side::Client, 1).send(Side::Client, "ear").send(Side::Client, "ly");
    (0..20).for_each(|_| _ = connection.send(Side::Client, [b'x'; 1000]));
    connection.send(Side::Client, "la").client("te");
    let rules = r#"alert tcp any any -> any any (content:"early"; sid:1;)
                   alert tcp any any -> any any (content:"late"; sid:2;)"#;
    let sensor = Sensor::new().rules(rules).capture(&capture).args(&["--threads", "1"]);
    assert_eq!(sensor.set("stream.reassembly.memcap=16kb").run().assert_says("held the most data").sids(), [1, 2]);
}
