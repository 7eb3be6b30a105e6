use serde_json::{Value, json};
use testkit::Side::Client;
use testkit::{Capture, dns, ip, udp};
use wire::LinkType;

use super::*;
use crate::settings::{Settings, Sources};
use crate::{Engine, Request};

const REQUEST: &str = "GET /a HTTP/1.1\r\nHost: a\r\n\r\n";

/// The records and counters of one worker.
struct Run {
    records: Vec<Value>,
    counters: Vec<Counter>,
}

impl Run {
    fn new(overrides: &[(&str, &str)], prevention: bool, capture: &Capture) -> Self {
        Self::with(overrides, prevention, |worker| worker.process(frames(capture), |_| ()))
    }

    fn with(overrides: &[(&str, &str)], prevention: bool, work: impl FnOnce(&mut Worker)) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let logs = [("default-log-dir", folder.path().to_str().unwrap()), ("runmode", "single")];
        let overrides = logs.iter().chain(overrides).map(|&(key, value)| (key.into(), value.into())).collect();
        let settings = Settings::load(&Sources { overrides, ..Sources::default() }).unwrap();
        let engine = Engine::new(&settings, &Request { prevention, ..Request::default() }).unwrap();
        let (mut worker, _) = engine.worker(0, detect::Ungated);
        work(&mut worker);
        worker.finish();
        engine.outputs().close();
        let log = std::fs::read(folder.path().join("eve.json")).unwrap();
        let records = serde_json::Deserializer::from_slice(&log).into_iter().map(Result::unwrap).collect();
        Self { records, counters: worker.counters() }
    }

    /// The members at `paths` of each record of one type.
    fn members(&self, event_type: &str, paths: &[&str]) -> Value {
        let of_type = self.records.iter().filter(|record| record["event_type"] == event_type);
        of_type.map(|record| paths.iter().map(|path| record.pointer(path).cloned()).collect::<Value>()).collect()
    }

    fn counter(&self, wanted: &str) -> u64 {
        self.counters.iter().find(|(name, _)| name == wanted).unwrap().1
    }
}

fn frames(capture: &Capture) -> impl Iterator<Item = Frame<'_>> {
    let records = (1..).zip(capture.records());
    records.map(|(number, record)| Frame::new(&record.data, LinkType::ETHERNET, Timestamp(record.time), number))
}

#[test]
fn a_transaction_is_logged_on_the_acknowledgement_or_else_when_its_flow_ends() {
    let mut capture = Capture::new();
    let mut tcp = capture.tcp("10.0.0.1:1", "10.0.0.2:80");
    tcp.handshake().client(REQUEST).server("HTTP/1.1 204 No Content\r\n\r\n").send(Client, REQUEST);
    let run = Run::new(&[], false, &capture);
    assert_eq!(
        run.members("http", &["/pcap_cnt", "/pkt_src"]),
        json!([[7, "wire/pcap"], [null, "stream (flow timeout)"]])
    );
    assert_eq!(run.members("flow", &["/app_proto", "/flow/tx_cnt", "/flow/reason"]), json!([["http", 2, "shutdown"]]));
    assert_eq!([run.counter("flow.memuse"), run.counter("tcp.memuse"), run.counter("tcp.reassembly_memuse")], [0; 3]);
}

#[test]
fn fragments_and_tunnels_are_inspected_as_the_packets_that_they_hold() {
    let query = |port: u16| udp(&format!("10.0.0.1:{port}"), "10.0.0.2:53", dns::query(1, "a.example", dns::A));
    let mut capture = Capture::new();
    capture.push_all(query(1).fragments(24)).push(ip("192.0.2.1", "192.0.2.2", 4, query(2).datagram()));
    let run = Run::new(&[], false, &capture);
    assert_eq!(run.members("dns", &["/src_port", "/pkt_src"]), json!([[1, "defrag"], [2, "ipv4 tunnel"]]));
    assert_eq!([run.counter("decoder.pkts"), run.counter("decoder.udp")], [3, 2]);
}

#[test]
fn a_tick_ends_only_the_flows_that_have_timed_out() {
    let mut capture = Capture::new();
    capture.push(udp("10.0.0.1:1", "10.0.0.2:9", "a")).wait(20).push(udp("10.0.0.1:2", "10.0.0.2:9", "a"));
    let run = Run::with(&[], false, |worker| {
        worker.process(frames(&capture), |_| ());
        worker.tick(Timestamp(Capture::START).plus_seconds(40));
    });
    assert_eq!(run.members("flow", &["/src_port", "/flow/reason"]), json!([[1, "timeout"], [2, "shutdown"]]));
}

#[test]
fn once_a_worker_has_ticked_a_connection_is_freed_as_it_closes() {
    let mut capture = Capture::new();
    capture.tcp("10.0.0.1:1", "10.0.0.2:80").handshake().client("neither ").server("is a protocol").close();
    for has_ticked in [false, true] {
        Run::with(&[], false, |worker| {
            if has_ticked {
                worker.tick(Timestamp(Capture::START));
            }
            worker.process(frames(&capture), |_| ());
            let handle = worker.flows.handles().next().unwrap();
            assert_eq!(worker.flows.get_mut(handle).unwrap().upper.flushed, has_ticked);
        });
    }
}

#[test]
fn a_segment_with_a_wrong_checksum_is_left_out_and_counted() {
    let mut capture = Capture::new();
    let mut tcp = capture.tcp("10.0.0.1:1", "10.0.0.2:80");
    let forged = tcp.handshake().next_segment(Client).payload(REQUEST.replace("/a", "/b")).packet().bad_checksum();
    tcp.push(forged).client(REQUEST);
    let run = Run::new(&[], false, &capture);
    assert_eq!((run.members("http", &["/http/url"]), run.counter("tcp.invalid_checksum")), (json!([["/a"]]), 1));
}

#[test]
fn automatic_checksum_checks_end_if_too_many_fail() {
    for (failures, settled) in [(100, ChecksumChecks::All), (101, ChecksumChecks::None)] {
        let (mut checks, sample) = (ChecksumChecks::Auto, super::ChecksumSample::default());
        (0..failures).for_each(|_| checks.note_failure(&sample));
        checks.review(999, &sample);
        assert_eq!(checks, ChecksumChecks::Auto);
        checks.review(1000, &sample);
        assert_eq!(checks, settled);
    }
}

#[test]
fn the_midstream_policy_decides_for_the_whole_flow() {
    let mut capture = Capture::new();
    capture.tcp("10.0.0.1:1", "10.0.0.2:80").client(REQUEST);
    let run = |policy| Run::new(&[("stream.midstream", "no"), ("stream.midstream-policy", policy)], true, &capture);
    let paths = ["/flow/action", "/flow/state", "/flow/exception_policy/0/policy"];

    let dropped = run("drop-flow");
    assert_eq!(dropped.members("flow", &paths), json!([["drop", "new", "drop_flow"]]));
    assert_eq!([dropped.counter("ips.blocked"), dropped.counter("ips.drop_reason.stream_midstream")], [2, 1]);
    let bypassed = run("bypass");
    assert_eq!(bypassed.members("flow", &paths), json!([["pass", "bypassed", "bypass"]]));
    assert_eq!(bypassed.counter("flow_bypassed.local_pkts"), 1);
}

#[test]
fn a_passive_sensor_goes_on_logging_a_flow_that_it_would_have_dropped() {
    let mut capture = Capture::new();
    capture.tcp("10.0.0.1:1", "10.0.0.2:80").handshake().client(REQUEST).server("HTTP/1.1 204 No Content\r\n\r\n");
    let run = |prevention| {
        Run::with(&[], prevention, |worker| {
            worker.process(frames(&capture).take(1), |_| ());
            let entry = worker.flows.handles().next().and_then(|handle| worker.flows.get_mut(handle)).unwrap();
            entry.upper.rules.verdict = detect::Verdict { drop: true, whole_flow: true, ..Default::default() };
            worker.process(frames(&capture).skip(1), |_| ());
        })
    };
    assert_eq!(run(false).members("http", &["/http/status"]), json!([[204]]));
    let inline = run(true);
    assert_eq!((inline.members("http", &[]), inline.counter("ips.drop_reason.flow_drop")), (json!([]), 6));
}

#[test]
fn work_resumes_after_a_panic_with_the_next_frame() {
    let mut capture = Capture::new();
    capture.push_all((1..=40).map(|port| udp(&format!("10.0.0.1:{port}"), "10.0.0.2:9", "a")));
    let run = Run::with(&[], false, |worker| worker.process(frames(&capture), |number| assert_ne!(number, 7)));
    assert_eq!([run.counter("engine.panics"), run.counter("flow.udp")], [1, 39]);
}

#[test]
fn totals_add_counts_but_not_sizes() {
    let run = |payload: &str| {
        let mut capture = Capture::new();
        capture.push(udp("10.0.0.1:1", "10.0.0.2:9", payload.repeat(100)));
        Run::new(&[], false, &capture).counters
    };
    let totals = Run { records: Vec::new(), counters: add_up([&run("a")[..], &run("abc")[..]]) };
    let names = ["decoder.pkts", "decoder.max_pkt_size", "decoder.avg_pkt_size"];
    assert_eq!(names.map(|name| totals.counter(name)), [2, 342, 242]);
}

#[test]
fn only_frames_that_are_not_simply_forwarded_have_a_verdict() {
    let mut capture = Capture::new();
    capture.push(udp("10.0.0.1:1", "10.0.0.2:9", "a")).tcp("10.0.0.1:1", "10.0.0.2:80").client(REQUEST);
    Run::with(&[("stream.midstream", "no"), ("stream.midstream-policy", "reject-both")], true, |worker| {
        worker.keep_verdicts();
        worker.process(frames(&capture), |_| ());
        let verdicts = worker.take_verdicts().map(|verdict| (verdict.number, verdict.drop, verdict.rejects.len()));
        assert_eq!(verdicts.collect::<Vec<_>>(), [(2, true, 2), (3, true, 0)]);
        assert_eq!(worker.take_verdicts().count(), 0);
    });
}
