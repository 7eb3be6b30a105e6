//! AF_PACKET's own features, and the threads of a live run.

use std::fs;

use lab::{Inline, Listener, Veth};
use testkit::{ethernet, icmp, udp};

use super::guarding::{RULES, download};
use super::rig::{CABLE, PATIENCE, Setup, counter, probe_frames};
use super::{AF_PACKET, PAIR};
use crate::harness::{PROBE_RULE, Sensor};

const JUMBO: Veth = Veth { mtu: 9000, ..CABLE };

#[test]
fn a_pair_forwards_tagged_and_jumbo_frames_as_they_came() {
    if lab::skipped() {
        return;
    }
    let rig = Setup { cable: JUMBO, ..PAIR }.start(Sensor::new().rules(PROBE_RULE));
    let long = udp("10.0.0.1:1", "192.0.2.1:2", [&[0; 8900][..], b"probe"].concat());
    let mut provider_tagged = long.clone().vlan(5).vlan(6).frame();
    provider_tagged[12..14].copy_from_slice(&[0x88, 0xa8]);
    let listener = rig.net.server.enter(|| Listener::open(Inline::SERVER)).unwrap();
    let frames = [long.frame(), long.vlan(7).frame(), provider_tagged];
    for frame in &frames {
        rig.send([frame]);
        assert!(listener.receive(PATIENCE).unwrap().unwrap().frame.ends_with(&frame[16..]));
    }
    // The listener is not shown outer tags, but they are counted.
    let bytes = rig.net.sensor.counters("sensor1").unwrap().sent_bytes;
    assert_eq!(bytes, frames.iter().map(|frame| frame.len() as u64).sum::<u64>());
    let vlans: Vec<_> = rig.finish().0.records("alert").iter().map(|alert| alert["vlan"].to_string()).collect();
    assert_eq!(vlans, ["null", "[7]", "[5,6]"]);
}

#[test]
fn a_pair_copes_with_merged_segments_and_checksums_left_to_the_card() {
    if lab::skipped() {
        return;
    }
    let rig = PAIR.start(Sensor::new().rules(RULES));
    rig.net.client.run("ethtool -K client0 tx on sg on tso on").unwrap();
    rig.net.server.run("ethtool -K server0 tx on sg on tso on").unwrap();
    download(&rig, "/allowed");
    let (outcome, stats) = rig.finish();
    assert!(counter(&stats, "decoder.max_pkt_size") > 3000, "{stats}");
    assert_eq!([counter(&stats, "tcp.invalid_checksum"), counter(&stats, "capture.unsent")], [0, 0]);
    assert_eq!(outcome.records("http")[0]["http"]["status"], 200);
}

#[test]
fn frames_that_the_far_side_refuses_are_counted_and_hold_up_no_others() {
    if lab::skipped() {
        return;
    }
    let rig = PAIR.start(Sensor::new().rules(PROBE_RULE));
    rig.net.server.run("ip link set server0 mtu 1000").unwrap();
    let listener = rig.net.server.enter(|| Listener::open(Inline::SERVER)).unwrap();
    let frame = |number: u16| {
        udp("10.0.0.1:1", &format!("192.0.2.1:{}", 30_000 + number), vec![0; 1200 / (1 + usize::from(number % 7))])
            .frame()
    };
    // Several times round the transmit ring, and in batches.
    for first in (1..1000).step_by(70) {
        rig.flood((first..first + 70).map(frame));
        for passing in (first..first + 70).filter(|number| number % 7 != 0) {
            assert_eq!(listener.receive(PATIENCE).unwrap().unwrap().frame, frame(passing));
        }
    }
    assert_eq!(counter(&rig.finish().1, "capture.unsent"), 150);
}

#[test]
fn a_tap_forwards_what_rules_would_drop() {
    if lab::skipped() {
        return;
    }
    let tap = PAIR.with("--set af-packet.0.copy-mode=tap --set af-packet.1.copy-mode=tap");
    let rig = tap.start(Sensor::new().rules(RULES));
    download(&rig, "/dropped");
    assert_eq!(rig.finish().0.records("alert")[0]["alert"]["action"], "allowed");
}

#[test]
fn fanout_keeps_each_pair_of_hosts_at_one_worker_under_any_link_header() {
    if lab::skipped() {
        return;
    }
    let wrappers: [fn(testkit::Packet) -> Vec<u8>; 4] = [
        |packet| packet.frame(),
        |packet| packet.vlan(1).vlan(2).frame(),
        |packet| ethernet(0x8847, [&[0, 1, 0, 64, 0, 2, 1, 64][..], &packet.datagram()].concat()),
        |packet| {
            let length = packet.datagram().len() as u8 + 2;
            ethernet(0x8864, [&[0x11, 0, 0, 1, 0, length, 0, 0x21][..], &packet.datagram()].concat())
        },
    ];
    for wrap in wrappers {
        let rig = AF_PACKET.start(Sensor::new().rules(PROBE_RULE).set("outputs.eve-log.types.stats.threads=yes"));
        let exchange = |host| {
            let (client, server) = (format!("10.0.0.{host}"), "192.0.2.1:9");
            let (there, back) = (udp(&format!("{client}:7"), server, "a"), udp(server, &format!("{client}:7"), "b"));
            let error = icmp("198.51.100.7", &client, 3, 1, [&[0; 4][..], &there.datagram()].concat());
            [there, back, error].map(wrap)
        };
        rig.send((1..=30).flat_map(exchange));
        let (outcome, stats) = rig.finish();
        let flows = outcome.records("flow");
        assert!(flows.len() == 30 && flows.iter().all(|flow| flow["flow"]["pkts_toclient"] == 2), "{flows:?}");
        assert!(["W#01", "W#02"].iter().all(|name| counter(&stats, &format!("threads.{name}.decoder.pkts")) > 0));
    }
}

#[test]
fn a_filter_sees_vlan_tags_and_each_interface_names_its_records() {
    if lab::skipped() {
        return;
    }
    let both = AF_PACKET.with("-i sensor1 --set af-packet.1.interface=sensor1 --set af-packet.1.bpf-filter=udp");
    let rig = both.start(Sensor::new().rules(PROBE_RULE).args(&["vlan", "7"]));
    let probe = udp("10.0.0.1:1", "192.0.2.1:2", "probe");
    rig.send([probe.frame(), probe.clone().vlan(7).frame(), probe.clone().vlan(8).frame()]);
    rig.net.server.enter(|| lab::Sender::open(Inline::SERVER)?.send([probe.frame()], lab::Pace::Unlimited)).unwrap();
    assert!(rig.net.sensor.run("ip -details link show sensor0").unwrap().contains("promiscuity 2"));
    let alerts = rig.finish().0.records("alert");
    let mut places: Vec<_> = alerts.iter().map(|alert| format!("{} {}", alert["in_iface"], alert["vlan"])).collect();
    places.sort();
    assert_eq!(places, [r#""sensor0" [7]"#, r#""sensor1" null"#]);
}

#[test]
fn loopback_frames_count_once_and_flows_end_on_a_quiet_link() {
    if lab::skipped() {
        return;
    }
    for mode in ["single", "autofp"] {
        let setup = Setup::new("-i lo --set flow-timeouts.udp.new=1");
        let rig = setup.start(Sensor::new().rules(PROBE_RULE).args(&["--runmode", mode]));
        let socket = rig.net.sensor.enter(|| std::net::UdpSocket::bind("127.0.0.1:0")).unwrap();
        socket.send_to(b"probe", socket.local_addr().unwrap()).unwrap();
        rig.sensor.await_text("eve.json", r#""reason":"timeout""#, 1);
        assert_eq!(rig.finish().0.sids(), [1]);
    }
}

#[test]
fn workers_keep_to_the_processor_and_priority_of_their_set() {
    if lab::skipped() {
        return;
    }
    let cpu = capture::live::processors::allowed().pop().unwrap();
    let set = "threading.cpu-affinity.worker-cpu-set";
    let sensor = Sensor::new().rules(PROBE_RULE).set("threading.set-cpu-affinity=yes");
    let rig = AF_PACKET.start(sensor.set(&format!("{set}.cpu={cpu}")).set(&format!("{set}.prio.default=low")));
    rig.await_count("capture.seen", rig.send(probe_frames(100)));
    let tasks = fs::read_dir(format!("/proc/{}/task", rig.sensor.pid())).unwrap().map(|task| task.unwrap().path());
    let read = |task: &std::path::Path, name| fs::read_to_string(task.join(name)).unwrap_or_default();
    let workers: Vec<_> = tasks.filter(|task| read(task, "comm").starts_with("W#")).collect();
    assert_eq!(workers.len(), 2);
    for worker in workers {
        assert!(read(&worker, "status").contains(&format!("Cpus_allowed_list:\t{cpu}\n")));
        assert_eq!(read(&worker, "stat").split(' ').nth(18), Some("2"));
    }
}

#[test]
fn an_interface_or_a_filter_that_cannot_be_used_is_an_error() {
    if lab::skipped() {
        return;
    }
    let namespace = lab::Namespace::new().unwrap();
    let cases: [(&[&str], &str); 4] = [
        (&["-i", "absent0"], "there is no interface named absent0"),
        (&["--pcap=absent0"], "cannot capture on absent0"),
        (&["-i", "lo", "port", "nonsense"], "bad capture filter"),
        (&["--pcap=lo", "--af-packet"], "cannot be used together"),
    ];
    for (args, cause) in cases {
        let sensor = Sensor::new().rules(PROBE_RULE).args(args);
        let output = namespace.enter(|| sensor.command().output()).unwrap();
        sensor.outcome(&output, 1).assert_says(cause);
    }
}

#[test]
fn a_sensor_that_is_no_longer_root_can_still_open_an_interface_that_returns() {
    if lab::skipped() {
        return;
    }
    let sensor = Sensor::new().rules(PROBE_RULE).args(&["--user", "nobody"]);
    fs::set_permissions(sensor.path(""), std::os::unix::fs::PermissionsExt::from_mode(0o777)).unwrap();
    let rig = AF_PACKET.start(sensor);
    assert!(!fs::read_to_string(format!("/proc/{}/status", rig.sensor.pid())).unwrap().contains("Uid:\t0"));
    rig.net.sensor.run("ip link delete sensor0").unwrap();
    CABLE.connect((&rig.net.client, Inline::CLIENT), (&rig.net.sensor, "sensor0")).unwrap();
    rig.sensor.await_text("console", "capture on sensor0 has resumed", 1);
    rig.send(probe_frames(1));
    assert_eq!(rig.finish().0.sids(), [1]);
}
