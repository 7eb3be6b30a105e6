//! What a sensor sends while all is well.

use std::collections::{BTreeMap, BTreeSet};

use cluster::format::{SHARDS, Windows, shard_of};
use cluster::kafka::rdkafka::Message;
use serde_json::Value;
use testkit::flags::{ACK, RST, SYN};
use testkit::{Capture, tcp};

use super::site::{Broker, Site};
use crate::harness::{PROBE_RULE, Sensor, probes};

#[test]
fn records_are_those_of_the_files_with_a_name_and_an_id() {
    let broker = Broker::shared();
    let site = Site::new(&broker.kafka, "records");
    let mut capture = probes(20);
    let request = "GET / HTTP/1.1\r\nHost: example.org\r\n\r\n";
    capture.tcp("10.0.0.1:40000", "192.0.2.1:80").handshake().client(request).server("HTTP/1.1 204 OK\r\n\r\n").close();
    let run = |sensor: Sensor| sensor.rules(PROBE_RULE).capture(&capture).args(&["--zeek-logs=json"]).run();
    let local = run(Sensor::new().set("sensor-name=north"));
    for _ in 0..2 {
        let shipped = run(site.sensor().set("zeek-logs.filetype=kafka"));
        shipped.assert_says("records sent to Kafka");
        assert!(!shipped.console.contains("unknown setting") && !shipped.console.contains("without effect"));
        assert!(!shipped.path("eve.json").exists() && !shipped.path("conn.log").exists());
        assert_eq!(shipped.path("spool").read_dir().unwrap().count(), 1, "more than the bookmark is left");
    }

    let (events, rows) = (site.records("events"), site.records("zeek"));
    let ids: BTreeSet<&str> = events.iter().chain(&rows).map(|record| record["event_id"].as_str().unwrap()).collect();
    assert_eq!(ids.len(), events.len() + rows.len());
    assert!(events.iter().all(|it| it["host"] == "north") && rows.iter().all(|it| it["_system_name"] == "north"));
    let assert_twice = |sent: &[Value], member: &str, kind: &str, written: Vec<Value>| {
        let plain = |mut record: Value| {
            record.as_object_mut().unwrap().retain(|name, _| name != "event_id" && !name.starts_with('_'));
            record.to_string()
        };
        let mut sent: Vec<String> = sent.iter().filter(|it| it[member] == kind).cloned().map(plain).collect();
        let mut written: Vec<String> = written.iter().chain(&written).map(Value::to_string).collect();
        sent.sort();
        written.sort();
        assert!(!sent.is_empty() && sent == written, "{sent:#?}\n{written:#?}");
    };
    for kind in ["alert", "http", "flow"] {
        assert_twice(&events, "event_type", kind, local.records(kind));
    }
    for log in ["conn", "http"] {
        let text = local.read(&format!("{log}.log"));
        assert_twice(&rows, "_path", log, text.lines().map(|line| line.parse().unwrap()).collect());
    }

    let status = site.await_status(|status| status.stopped);
    assert_eq!((&*status.sensor, status.alerts, status.rules.loaded), ("north", 20, 1));
    assert_eq!((status.packets, status.spool.sent), (capture.records().len() as u64, ids.len() as u64 / 2));
}

#[test]
fn a_record_that_is_too_large_costs_only_itself() {
    let broker = Broker::shared();
    let site = Site::new(&broker.kafka, "large");
    let large = format!(r#"alert udp 10.0.0.2 any -> any any (msg:"{}"; sid:2;)"#, "x".repeat(30_000));
    let sensor = site.sensor().set("kafka.properties.message.max.bytes=30000").capture(&probes(5));
    let outcome = sensor.rules(&format!("{PROBE_RULE}\n{large}")).run();
    outcome.assert_says("Kafka refuses").assert_says("records for Kafka that were discarded: 1");
    assert_eq!(site.alerts().len(), 5);
}

#[test]
fn windows_go_to_their_hosts_partition_in_place_of_notices() {
    let broker = Broker::shared();
    let site = Site::new(&broker.kafka, "windows");
    let mut capture = Capture::new();
    for port in 1..=40 {
        let target = format!("10.0.0.9:{port}");
        capture.push(tcp("192.0.2.1:5555", &target).flags(SYN).seq(1).ack(0));
        capture.push(tcp(&target, "192.0.2.1:5555").flags(RST | ACK).ack(2)).wait(1);
    }
    let notices = || site.records("events").iter().filter(|record| record["event_type"] == "notice").count();
    let sensor = || site.sensor().capture(&capture).args(&["--behaviour", "--threads", "2"]);
    sensor().set("kafka.windows=yes").run();
    assert_eq!(notices(), 0);

    let (mut latest, mut failed_attempts) = (BTreeMap::new(), 0);
    for message in site.messages("windows") {
        let Windows { progress, parts } = Windows::decode(message.payload().unwrap(), 1000).unwrap();
        assert_eq!(message.partition(), i32::from(progress.shard) % 3);
        let earlier = latest.insert(progress.shard, progress.clone());
        let (serial, complete_to) = earlier.map_or((0, 0), |earlier| (earlier.serial, earlier.complete_to));
        assert_eq!(progress.serial, serial + 1);
        for (series, window) in parts {
            assert!(window.start + window.seconds > complete_to);
            for (key, tally) in window.into_tallies() {
                assert_eq!(shard_of(key.host), progress.shard);
                failed_attempts += if series == 0 { tally.count } else { 0 };
            }
        }
    }
    assert_eq!(failed_attempts, 40);
    assert_eq!(latest.values().filter(|progress| progress.finished).count(), usize::from(SHARDS));

    sensor().run();
    assert_eq!(notices(), 1);
}

#[test]
fn settings_that_cannot_work_are_refused_at_the_start() {
    let cases = [
        ("kafka.brokers=", "only a sensor with kafka.brokers"),
        ("kafka.spool.limit=5", "1 MiB or more"),
        ("kafka.properties.lingr.ms=5", "lingr.ms"),
        ("kafka.tls.ca-file=missing.pem", "ssl.ca.location"),
        ("outputs.1.eve-log.prefix=x", "none for Kafka"),
        ("zeek-logs.filetype=redis", "one of regular, kafka"),
    ];
    let sensor = || Site::without_broker().sensor().rules(PROBE_RULE);
    for (setting, message) in cases {
        sensor().set(setting).args(&["-T"]).run_to_status(1).assert_says(message);
        sensor().set(setting).capture(&probes(1)).run_to_status(1).assert_says(message);
    }
    let checked = sensor().set("kafka.brokerz=x").args(&["-T"]).run();
    assert!(!checked.assert_says("did you mean kafka.brokers?").path("spool").exists());
}
