//! Loss that is not the ring's.

use testkit::{Capture, Side, ethernet, udp};

use super::AF_PACKET;
use super::rig::{Rig, Setup, counter, datagrams};
use crate::harness::{PROBE_RULE, Sensor};
use crate::running::eventually;

fn replay(rig: &Rig, capture: &Capture) -> u64 {
    rig.send(capture.records().iter().map(|record| &record.data))
}

#[test]
fn bypassed_frames_and_those_that_meet_a_memory_cap_are_counted_apart() {
    if lab::skipped() {
        return;
    }
    let sensor = Sensor::new().rules("alert udp any any -> any 9 (bypass; sid:1;)");
    let rig = AF_PACKET.start(sensor.set("stream.reassembly.memcap=1000"));
    let mut capture = Capture::new();
    capture.push_all(vec![udp("10.0.0.1:1", "192.0.2.1:9", "a"); 5]);
    capture.tcp("10.0.0.1:1", "192.0.2.1:80").handshake().client([b'a'; 1000]);
    // No protocol of the kernel's takes these, which is no loss.
    capture.push(ethernet(0x88b5, [0; 50])).push(ethernet(0x8100, [&[0, 7, 0x88, 0xb5][..], &[0; 50]].concat()));
    let sent = replay(&rig, &capture);
    let (outcome, stats) = rig.finish();
    let counts = ["seen", "bypassed", "lost.reassembly_memcap", "lost.total"];
    assert_eq!(counts.map(|name| counter(&stats, &format!("capture.{name}"))), [sent, 4, 1, 1], "{stats}");
    outcome.assert_says("unreassembled for want of memory (1 so far): raise stream.reassembly.memcap");
}

#[test]
fn frames_that_the_kernel_drops_before_capture_are_seen_and_lost() {
    if lab::skipped() {
        return;
    }
    // A veth refuses what is longer than its own MTU, and counts that as dropped on arrival.
    let rig = Setup { prepare: "ip link set sensor0 mtu 1000", ..AF_PACKET }.start(Sensor::new().rules(PROBE_RULE));
    let sender = rig.net.sender().unwrap();
    let _refused = sender.send(datagrams(1, &[0; 1400]), lab::Pace::Unlimited);
    let drops = rig.net.sensor.counters("sensor0").unwrap().receive_drops;
    let (outcome, stats) = rig.finish();
    assert!(drops > 0);
    assert_eq!([counter(&stats, "capture.seen"), counter(&stats, "capture.lost.kernel")], [drops; 2]);
    outcome.assert_says("sensor0: the driver or the kernel is dropping packets before capture");
}

#[test]
fn acknowledged_data_that_never_came_is_blamed_on_the_way_here() {
    if lab::skipped() {
        return;
    }
    let rig = AF_PACKET.start(Sensor::new().rules(PROBE_RULE));
    let mut capture = Capture::new();
    let mut connection = capture.tcp("10.0.0.1:1", "192.0.2.1:4444");
    connection.handshake();
    for _ in 0..10 {
        connection.server([b'a'; 9000]).lose(Side::Server, 1000).ack(Side::Client);
    }
    connection.close();
    replay(&rig, &capture);
    let (outcome, stats) = rig.finish();
    let bytes = ["acked_bytes", "missed_bytes"].map(|name| counter(&stats, &format!("capture.tcp.{name}")));
    assert_eq!(bytes, [100_000, 10_000]);
    outcome.assert_says("packets are being lost before they reach this machine");
}

#[test]
fn two_directions_at_different_workers_are_noticed_and_can_be_joined() {
    if lab::skipped() {
        return;
    }
    for (apart, split) in [("yes", 1), ("no", 0)] {
        let sensor = Sensor::new().rules(PROBE_RULE).set(&format!("livedev.use-for-tracking={apart}"));
        let rig = AF_PACKET.with("-i sensor1").start(sensor);
        let mut capture = Capture::new();
        capture.tcp("10.0.0.1:1", "192.0.2.1:80").handshake();
        let frame = |index: usize| [&capture.records()[index].data];
        rig.await_count("capture.seen", rig.send(frame(0)));
        rig.net.server.enter(|| lab::Sender::open("server0")?.send(frame(1), lab::Pace::Unlimited)).unwrap();
        rig.await_count("capture.split_flows", split);
        let (outcome, stats) = rig.finish();
        assert_eq!(counter(&stats, "flow.total"), 1 + split);
        assert_eq!(outcome.console.contains("are reaching different workers"), split > 0);
    }
}

#[test]
fn an_overloaded_worker_sheds_long_flows_and_still_inspects_new_ones() {
    if lab::skipped() {
        return;
    }
    let setup = AF_PACKET.with("--runmode single --set af-packet.0.ring-size=100");
    let sensor = Sensor::new().rules(PROBE_RULE).set("capture.shedding.enabled=yes");
    let rig = setup.start(sensor.set("capture.shedding.longer-than=10KiB"));
    let (long, mut sent) = (vec![udp("10.0.0.1:1", "192.0.2.1:9", [0; 1400]).frame(); 500], 0);
    eventually("shedding", || {
        sent += rig.flood(&long);
        rig.sensor.read("console").contains("giving up the rest of encrypted or long flows").then_some(())
    });
    rig.await_count("capture.seen", sent);
    sent += rig.send([long[0].clone(), udp("10.0.0.2:1", "192.0.2.1:9", "probe").frame()]);
    let (outcome, stats) = rig.finish();
    assert_eq!([counter(&stats, "capture.seen"), counter(&stats, "capture.shed.flows")], [sent, 1]);
    assert!(counter(&stats, "capture.shed.packets") > 0);
    assert_eq!(counter(&stats, "capture.shed.packets"), counter(&stats, "capture.bypassed"));
    assert_eq!(outcome.sids(), [1]);
}
