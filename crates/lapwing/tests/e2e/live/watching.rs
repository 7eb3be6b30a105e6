//! What every passive capture method must do.

use testkit::{Capture, dns, ping, udp};

pub use super::reloading::reloads_under_traffic_lose_nothing;
use super::rig::{Setup, counter, probe_frames};
use crate::harness::{Outcome, PROBE_RULE, Sensor};
use crate::running::eventually;

pub const RULES: &str = r#"
alert http any any -> any any (http.uri; content:"/admin"; flowbits:set,asked; sid:1;)
alert http any any -> any any (flowbits:isset,asked; file.data; content:"the end"; sid:2;)
alert dns any any -> any any (dns.query; content:"bad.example"; sid:3;)
alert udp any any -> any any (content:"scattered"; sid:4;)
alert icmp any any -> any any (itype:128; sid:5;)
alert ftp-data any any -> any any (ftpdata_command:retr; sid:6;)
"#;

pub fn traffic() -> Capture {
    let mut capture = Capture::new();
    let body = format!("HTTP/1.1 200 OK\r\nContent-Length: 5007\r\n\r\n{}the end", "x".repeat(5000));
    for host in 1..=12 {
        let at = |port: u16| format!("10.0.0.{host}:{port}");
        for (client, server) in [(at(40000), "192.0.2.1:80"), (format!("[fd00::{host}]:40000"), "[2001:db8::1]:80")] {
            let mut web = capture.tcp(&client, server);
            web.segment_size(1400).handshake().client("GET /admin HTTP/1.1\r\nHost: a\r\n\r\n").server(&body).close();
        }
        capture.push(udp(&at(5000), "192.0.2.53:53", dns::query(1, "bad.example", 1)).vlan(7));
        capture.push_all(udp(&at(6000), "192.0.2.1:9", "scattered over three fragments").fragments(16));
        capture.push(ping(&format!("fd00::{host}"), "2001:db8::1", 1, 1, "hello"));
    }
    capture
}

pub fn with_ftp(mut capture: Capture) -> Capture {
    for host in 1..=12 {
        let at = |port: u16| format!("10.0.0.{host}:{port}");
        let mut control = capture.tcp(&at(41000), "192.0.2.1:21");
        control.handshake().server("220 ready\r\n").client("USER a\r\n").server("230 in\r\n").client("PASV\r\n");
        control.server("227 Entering Passive Mode (192,0,2,1,200,0)\r\n").client("RETR a\r\n").server("150 ok\r\n");
        capture.tcp(&at(41001), "192.0.2.1:51200").handshake().server("contents").close();
    }
    capture
}

pub fn alerts(outcome: &Outcome) -> Vec<String> {
    let describe = |alert: &serde_json::Value| {
        let fields = ["src_ip", "src_port", "dest_ip", "dest_port", "vlan", "app_proto"].map(|name| &alert[name]);
        format!("{} {fields:?}", alert["alert"]["signature_id"])
    };
    let mut all: Vec<_> = outcome.records("alert").iter().map(describe).collect();
    all.sort();
    all
}

pub fn replay_gives_the_alerts_of_the_file(setup: Setup) {
    replay(setup, with_ftp(traffic()), 6);
}

/// A veth hashes ports too when it picks a queue, and cannot be told otherwise, so it parts FTP's two connections.
pub fn replay_of_unrelated_flows_gives_the_alerts_of_the_file(setup: Setup) {
    replay(setup, traffic(), 5);
}

fn replay(setup: Setup, capture: Capture, last_sid: u64) {
    let read = Sensor::new().rules(RULES).capture(&capture).run();
    assert!((1..=last_sid).all(|sid| read.sids().contains(&sid)), "{:?}", read.sids());

    let rig = setup.start(Sensor::new().rules(RULES));
    let sent = rig.send(capture.records().iter().map(|record| &record.data));
    rig.await_count("capture.seen", sent);
    let (outcome, stats) = rig.finish();
    assert_eq!(alerts(&outcome), alerts(&read));
    assert_eq!([counter(&stats, "capture.seen"), counter(&stats, "capture.inspected")], [sent; 2]);
    assert_eq!(counter(&stats, "capture.tcp.missed_bytes"), 0);
    assert!(outcome.records("alert").iter().all(|alert| alert["in_iface"].is_string() && alert["pcap_cnt"].is_null()));
}

pub fn an_overload_is_accounted_for_exactly(setup: Setup) {
    let (rig, sent) = setup.overload();
    let (outcome, stats) = rig.finish();
    assert_eq!(counter(&stats, "capture.seen"), sent);
    assert!(counter(&stats, "capture.inspected") > 0 && counter(&stats, "capture.lost.total") > 0, "{stats}");
    outcome.assert_says(" so far): ").assert_says(&format!("packets: {sent} seen = "));
}

pub fn capture_resumes_when_the_link_returns(setup: Setup) {
    let rig = setup.start(Sensor::new().rules(PROBE_RULE));
    // Probes are lost until the kernel has noticed the carrier, so they are sent until one is heard.
    let await_alert = || {
        let before = rig.sensor.read("fast.log").len();
        eventually("an alert", || {
            rig.send(probe_frames(1));
            (rig.sensor.read("fast.log").len() > before).then_some(())
        });
    };
    rig.net.sensor.run("ip link set sensor0 down").unwrap();
    rig.sensor.await_text("console", "sensor0 is down", 1);
    rig.net.sensor.run("ip link set sensor0 up").unwrap();
    rig.sensor.await_text("console", "sensor0 is up", 1);
    await_alert();

    rig.net.sensor.run("ip link delete sensor0").unwrap();
    rig.sensor.await_text("console", "capture on sensor0 has stopped", 1);
    setup.cable.connect((&rig.net.client, "client0"), (&rig.net.sensor, "sensor0")).unwrap();
    rig.sensor.await_text("console", "capture on sensor0 has resumed", 1);
    await_alert();
    rig.finish();
}
