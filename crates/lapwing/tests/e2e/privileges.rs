//! A live sensor that has given up root, and one whose logs stall.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::process::Command;

use lab::{Pace, Passive, Veth};
use serde_json::json;

use crate::harness::{PROBE_RULE, Sensor, probes};
use crate::running::{Running, SOCKET, eventually};

const NOBODY: u32 = 65534;

fn listening(net: &Passive, sensor: Sensor) -> Running {
    fs::set_permissions(sensor.path(""), fs::Permissions::from_mode(0o755)).unwrap();
    Running::start_with(sensor.rules(PROBE_RULE).args(&["-i", Passive::SENSOR, "--threads", "1"]), |plain| {
        let mut inside = net.sensor.command(plain.get_program());
        inside.args(plain.get_args()).current_dir(plain.get_current_dir().unwrap());
        inside
    })
}

fn send_probes(net: &Passive, count: u8) {
    let capture = probes(count);
    net.sender()
        .unwrap()
        .send(capture.records().iter().map(|record| &record.data), Pace::FramesPerSecond(5000.0))
        .unwrap();
}

#[test]
fn root_is_given_up_and_an_interface_can_still_be_opened_again() {
    if lab::skipped() {
        return;
    }
    let net = Passive::new(Veth::default()).unwrap();
    let sensor = listening(&net, Sensor::new().args(&["--user", "nobody", "-l", "logs"]));
    assert_eq!(sensor.ask("iface-list"), json!({ "count": 1, "ifaces": [Passive::SENSOR] }));
    for thread in fs::read_dir(format!("/proc/{}/task", sensor.pid())).unwrap() {
        // The thread of a command may have ended meanwhile.
        let Ok(status) = fs::read_to_string(thread.unwrap().path().join("status")) else { continue };
        let field = |name| status.lines().find_map(|line| line.strip_prefix(name)).unwrap().trim();
        assert_eq!([field("Uid:"), field("Gid:")], ["65534\t65534\t65534\t65534"; 2]);
        let (net_admin, net_raw) = (1 << 12, 1 << 13);
        assert_eq!(u64::from_str_radix(field("CapPrm:"), 16).unwrap() & !(net_admin | net_raw), 0, "{status}");
    }
    for name in ["logs/eve.json", SOCKET] {
        assert_eq!(sensor.path(name).metadata().unwrap().uid(), NOBODY, "{name}");
    }

    net.sensor.run("ip link delete sensor0").unwrap();
    Veth::default().connect((&net.source, Passive::SOURCE), (&net.sensor, Passive::SENSOR)).unwrap();
    sensor.await_text("console", "has resumed", 1);
    fs::remove_file(sensor.path("logs/fast.log")).unwrap();
    sensor.ask("reopen-log-files");
    sensor.reload(PROBE_RULE);
    send_probes(&net, 5);
    sensor.await_text("logs/fast.log", "probe", 5);
    eventually("the count", || (sensor.ask("iface-stat sensor0")["pkts"] == 5).then_some(()));
    assert_eq!(sensor.attempt("iface-stat other").unwrap_err(), "Iface does not exist");
    sensor.shut_down();
}

#[test]
fn a_pipe_that_no_one_reads_costs_its_records_and_no_packet() {
    if lab::skipped() {
        return;
    }
    let (net, sensor) = (Passive::new(Veth::default()).unwrap(), Sensor::new());
    assert!(Command::new("mkfifo").arg(sensor.path("fast.log")).status().unwrap().success());
    let sensor = listening(&net, sensor);
    for round in 1..=3 {
        send_probes(&net, 100);
        sensor.await_counter("detect/alert", round * 100);
    }
    let outcome = sensor.shut_down();
    assert_eq!(outcome.sids().len(), 300);
    outcome.assert_says("fast.log: 300").assert_says("+ 0 lost");
}
