//! Where captures come from, and what is said when they cannot be inspected in full.

use std::io::Write;
use std::process::{Command, Stdio};

use testkit::{Capture, Side, udp};

use crate::harness::{PROBE_RULE, Sensor, probes};

fn sensor() -> Sensor {
    Sensor::new().rules(PROBE_RULE)
}

#[test]
fn a_plain_run_writes_the_three_logs_and_a_summary() {
    let outcome = sensor().capture(&probes(3)).args(&["-l", "new/logs"]).run();
    outcome.assert_says("engine started").assert_says("3 packets").assert_says("3 alerts");
    assert_eq!(outcome.read("new/logs/fast.log").matches("[1:1:0] probe").count(), 3);
    assert_eq!(outcome.read("new/logs/eve.json").matches(r#""event_type":"alert""#).count(), 3);
    assert!(outcome.read("new/logs/stats.log").contains("decoder.pkts"));
}

#[test]
fn files_and_folders_are_read_as_one_capture() {
    let read = |flags: &[&str]| {
        let files = [("a.pcap", 1), ("more/b.pcap", 2), ("more/deeper/c.pcap", 4)];
        let sensor = files.iter().fold(sensor(), |sensor, &(name, count)| sensor.file(name, probes(count).pcap()));
        sensor.args(&["-r", "a.pcap", "-r", "more"]).args(flags).run().sids().len()
    };
    assert_eq!(read(&[]), 3);
    assert_eq!(read(&["--pcap-file-recursive"]), 7);
}

#[test]
fn standard_input_is_read_to_its_end() {
    for name in ["-", "/dev/stdin"] {
        let sensor = sensor().args(&["-r", name]);
        let mut child = sensor.command().stdin(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        child.stdin.take().unwrap().write_all(&probes(2).pcap()).unwrap();
        assert_eq!(sensor.outcome(&child.wait_with_output().unwrap(), 0).sids(), [1, 1]);
    }
}

#[test]
fn a_signal_ends_the_run_cleanly_even_while_a_pipe_is_silent() {
    for (signal, threads) in [("-TERM", "1"), ("-INT", "2")] {
        let sensor = sensor().args(&["-r", "-", "--threads", threads]);
        let mut child = sensor.command().stdin(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let mut pipe = child.stdin.take().unwrap();
        pipe.write_all(&probes(2).pcap()).unwrap();
        let has_alerted = || std::fs::read_to_string(sensor.path("fast.log")).is_ok_and(|log| log.lines().count() == 2);
        while !has_alerted() && child.try_wait().unwrap().is_none() {
            std::thread::sleep(std::time::Duration::from_millis(10));
        }
        assert!(Command::new("sh").arg("-c").arg(format!("kill {signal} {}", child.id())).status().unwrap().success());
        let outcome = sensor.outcome(&child.wait_with_output().unwrap(), 0);
        assert_eq!(outcome.assert_says("stopped by a signal").records("flow").len(), 2);
    }
}

#[test]
fn a_filter_comes_from_the_arguments_or_a_file() {
    let filtered = |sensor: Sensor| sensor.capture(&probes(5)).run().sids().len();
    assert_eq!(filtered(sensor().args(&["not", "host", "10.0.0.2"])), 4);
    assert_eq!(filtered(sensor().file("f", "# One host\r\nhost\r\n10.0.0.2\r\n").args(&["-F", "f"])), 1);
    sensor().capture(&probes(1)).args(&["hots"]).run_to_status(1).assert_says("hots");
}

#[test]
fn an_unreadable_capture_fails_the_run_but_the_others_are_inspected() {
    let outcome = sensor().file("notes", "Not a capture at all, only some text.").args(&["-r", "notes"]);
    assert_eq!(outcome.capture(&probes(2)).run_to_status(1).assert_says("error: notes").sids(), [1, 1]);
    sensor().args(&["-r", "absent.pcap"]).run_to_status(1).assert_says("absent.pcap");
    sensor().run_to_status(1).assert_says("-r");
}

#[test]
fn a_capture_cut_short_gives_its_results_and_a_warning() {
    let file = probes(3).pcap();
    let outcome = sensor().file("cut.pcap", &file[..file.len() - 4]).args(&["-r", "cut.pcap"]).run();
    assert_eq!(outcome.assert_says("warning: cut.pcap").sids(), [1, 1]);
}

#[test]
fn what_went_uninspected_is_named_with_its_remedy() {
    let mut capture = Capture::new();
    let mut flow = capture.tcp("10.0.0.1:4000", "192.0.2.1:5000");
    flow.handshake().client("a").lose(Side::Client, 9).client("b").client("c");
    let spoiled = flow.next_segment(Side::Client).payload("d").packet().bad_checksum();
    flow.push(spoiled).close();
    let outcome = sensor().capture(&capture).args(&["-k", "all"]).run();
    outcome.assert_says("1 packet with a bad checksum").assert_says("-k none").assert_says("1 gap");
}

#[test]
fn traffic_wholly_outside_home_net_is_pointed_out() {
    let mut capture = Capture::new();
    capture.push(udp("198.51.100.1:4000", "192.0.2.1:5000", "probe"));
    sensor().capture(&capture).run().assert_says("HOME_NET");
    assert!(!sensor().capture(&probes(1)).run().console.contains("HOME_NET"));
}

#[test]
fn a_closed_connection_is_finished_long_before_it_times_out() {
    let mut capture = Capture::new();
    let mut flow = capture.tcp("10.0.0.1:4000", "192.0.2.1:80");
    flow.handshake().client("GET / HTTP/1.1\r\n\r\n");
    flow.send(Side::Server, "HTTP/1.1 200 OK\r\nContent-Length: 4\r\n\r\nlate").reset(Side::Client);
    capture.push_all(std::iter::repeat_n(testkit::udp("10.0.0.2:1", "192.0.2.1:2", ""), 17_000));
    capture.push(testkit::udp("10.0.0.2:1", "192.0.2.1:2", "probe"));
    let rules = format!("{PROBE_RULE}\nalert http any any -> any any (file.data; content:\"late\"; sid:2;)");
    let alerts = Sensor::new().rules(&rules).capture(&capture).args(&["--runmode", "single"]).run().records("alert");
    assert_eq!(alerts.iter().map(|alert| &alert["alert"]["signature_id"]).collect::<Vec<_>>(), [2, 1]);
}

#[test]
fn a_response_that_crosses_the_client_s_fin_is_parsed_unless_the_client_refuses_it() {
    use testkit::Side::{Client, Server};
    use testkit::flags::{ACK, FIN};

    const REQUEST: &str = "GET / HTTP/1.1\r\nHost: a\r\n\r\n";
    const RESPONSE: &str = "HTTP/1.1 204 OK\r\n\r\n";
    for (acknowledges, resets) in [(false, false), (false, true), (true, true)] {
        let mut capture = Capture::new();
        let mut flow = capture.tcp("10.0.0.1:4000", "192.0.2.1:80");
        flow.handshake().client(REQUEST);
        let crossing = flow.next_segment(Client).flags(FIN | ACK);
        flow.raw(Server, 0, FIN | ACK, RESPONSE).push(crossing.packet());
        let last = flow.next_segment(Server).ack(flow.seq(Client, REQUEST.len() as u32 + 1));
        flow.push(last.packet());
        if acknowledges {
            flow.ack(Client);
        }
        if resets {
            flow.reset(Client);
        }
        let records = Sensor::new().capture(&capture).run().records("http");
        assert_eq!(records[0]["http"]["status"] == 204, acknowledges || !resets, "{acknowledges} {resets}");
    }
}
