//! A broker that is away, a sensor that is killed, and a spool or a disk that is full.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::Command;

use servers::Kafka;
use tempfile::TempDir;
use testkit::Capture;

use super::site::{Broker, Site, probe};
use crate::harness::{PROBE_RULE, Sensor};
use crate::running::{Running, eventually};

/// It logs nothing but alerts, and its spool outlives it.
fn sensor(site: &Site, spool: &Path) -> Sensor {
    let sensor = site.sensor().rules(PROBE_RULE).set("outputs.1.eve-log.types=").set("outputs.1.eve-log.types.0=alert");
    sensor.set(&format!("kafka.spool.dir={}", spool.display()))
}

/// How many different alerts the broker has. Those with one id are seen to be the same.
fn distinct_alerts(site: &Site) -> u64 {
    let mut by_id = BTreeMap::new();
    for alert in site.alerts() {
        assert_eq!(*by_id.entry(alert["event_id"].to_string()).or_insert(alert.clone()), alert);
    }
    by_id.len() as u64
}

#[test]
fn nothing_is_lost_when_the_broker_and_then_the_sensor_are_killed() {
    let (mut kafka, spool, mut capture) = (Kafka::start(), TempDir::new().unwrap(), Capture::new());
    let site = Site::new(&kafka, "outage");
    let (mut patient, mut doomed) = (
        Running::on_stream(sensor(&site, &spool.path().join("patient"))),
        Running::on_stream(sensor(&site, &spool.path().join("doomed"))),
    );
    probe(&mut capture, 100);
    for sensor in [&mut patient, &mut doomed] {
        sensor.feed(&capture);
        sensor.await_counter("kafka/sent", 100);
    }
    kafka.kill();
    probe(&mut capture, 2000);
    for sensor in [&mut patient, &mut doomed] {
        sensor.feed(&capture);
        sensor.await_counter("kafka/waiting", 2000);
    }
    drop(doomed);

    kafka.restart();
    patient.await_counter("kafka/sent", 2100);
    assert_eq!(patient.counter("output/lost_records"), 0);
    patient.shut_down();
    let heir = sensor(&site, &spool.path().join("doomed")).capture(&Capture::new()).run();
    heir.assert_says("records sent to Kafka: 2000");
    assert_eq!(distinct_alerts(&site), 2 * 2100);
}

#[test]
fn a_full_spool_counts_what_it_discards_and_sends_the_rest_after_a_restart() {
    let (spool, mut capture) = (TempDir::new().unwrap(), Capture::new());
    let small = |site: &Site| sensor(site, spool.path()).set("kafka.spool.limit=1MiB");
    let mut first = Running::on_stream(small(&Site::without_broker()).set("kafka.timeout=1"));
    first.feed(probe(&mut capture, 4000));
    let [waiting, discarded, lost, bytes] =
        ["kafka/waiting", "kafka/discarded", "output/lost_records", "kafka/spool_bytes"].map(|it| first.counter(it));
    assert!(waiting > 0 && discarded > 0 && bytes <= 1 << 20, "{waiting} {discarded} {bytes}");
    assert_eq!((waiting + discarded, lost), (4000, discarded));
    let outcome = first.shut_down();
    outcome.assert_says("has reached kafka.spool.limit").assert_says(&format!("the next run will send: {waiting}"));

    // A copy, as a crash before the broker's answer would leave it, gives the same records once more.
    let files: Vec<_> = fs::read_dir(&spool).unwrap().map(|entry| entry.unwrap().path()).collect();
    let contents: Vec<_> = files.iter().map(|file| fs::read(file).unwrap()).collect();
    let broker = Broker::shared();
    let site = Site::new(&broker.kafka, "full");
    small(&site).capture(&capture).run().assert_says(&format!("records sent to Kafka: {}", waiting + 4000));
    files.iter().zip(contents).for_each(|(file, bytes)| fs::write(file, bytes).unwrap());
    small(&site).capture(&Capture::new()).run();
    assert_eq!((site.alerts().len() as u64, distinct_alerts(&site)), (2 * waiting + 4000, waiting + 4000));
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_loses_nothing_while_the_broker_keeps_up() {
    if lab::skipped() {
        return;
    }
    let (broker, spool, mut capture) = (Broker::shared(), TempDir::new().unwrap(), Capture::new());
    let site = Site::new(&broker.kafka, "disk");
    let mut sensor = Running::start_with(sensor(&site, spool.path()).args(&["-r", "-"]), |plain| {
        let mut inside = Command::new("unshare");
        inside
            .args(["--mount", "sh", "-c", r#"mount -n -t tmpfs -o size=16k none "$0" && exec "$@""#])
            .arg(spool.path());
        inside.arg(plain.get_program()).args(plain.get_args()).current_dir(plain.get_current_dir().unwrap());
        inside
    });
    sensor.feed(probe(&mut capture, 3000));
    sensor.await_counter("kafka/sent", 3000);
    sensor.shut_down().assert_says("No space left on device");
    assert_eq!(distinct_alerts(&site), 3000);
}

#[cfg(target_os = "linux")]
#[test]
fn a_live_sensor_without_root_spools_and_loses_no_packet() {
    use std::os::unix::fs::PermissionsExt;

    if lab::skipped() {
        return;
    }
    let (net, mut capture) = (lab::Passive::new(lab::Veth::default()).unwrap(), Capture::new());
    let sensor = sensor(&Site::without_broker(), "spool".as_ref()).set("kafka.timeout=1");
    fs::set_permissions(sensor.path(""), fs::Permissions::from_mode(0o755)).unwrap();
    let sensor = sensor.args(&["-i", lab::Passive::SENSOR, "--threads", "1", "--user", "nobody", "-l", "logs"]);
    let sensor = Running::start_with(sensor, |plain| {
        let mut inside = net.sensor.command(plain.get_program());
        inside.args(plain.get_args()).current_dir(plain.get_current_dir().unwrap());
        inside
    });
    let frames = probe(&mut capture, 200).records().iter().map(|record| &record.data);
    net.sender().unwrap().send(frames, lab::Pace::FramesPerSecond(5000.0)).unwrap();
    eventually("the records", || (sensor.counter("kafka/waiting") == 200).then_some(()));
    let outcome = sensor.shut_down();
    outcome.assert_says("+ 0 lost").assert_says("the next run will send: 200");
    assert!(outcome.path("logs/spool/0000000000000001.spool").exists());
}
