//! What every method that bypasses flows in the kernel must do.

use std::time::Instant;

use lab::{Inline, Pace, Sender};
use serde_json::Value;
use testkit::flags::SYN;
use testkit::{Packet, tcp, udp};

use super::guarding::{download, request};
use super::rig::{Rig, Setup, counter, until};
use crate::harness::Sensor;
use crate::running::signal;

const RULE: &str = "alert ip any any -> any 9 (dsize:>0; bypass; sid:1;)";
const REPEATS: u64 = 50;

/// A flow's packets to the server and to the client.
fn exchange(client: &str, server: &str, vlans: &[u16]) -> [Packet; 2] {
    [udp(client, server, "question"), udp(server, client, "a longer answer")]
        .map(|packet| vlans.iter().fold(packet, |packet, &id| packet.vlan(id)))
}

/// Sends each the way that it would come: a pair hears answers on its other side.
fn exchange_often(rig: &Rig, [question, answer]: &[Packet; 2], is_pair: bool) {
    rig.send(vec![question.frame(); REPEATS as usize]);
    let (host, interface) = if is_pair { (&rig.net.server, Inline::SERVER) } else { (&rig.net.client, Inline::CLIENT) };
    let answers = vec![answer.frame(); REPEATS as usize];
    host.enter(|| Sender::open(interface)?.send(answers, Pace::FramesPerSecond(20_000.0))).unwrap();
}

fn is_pair(setup: &Setup) -> bool {
    setup.args.concat().contains("copy-mode")
}

fn traffic(record: &Value) -> [u64; 4] {
    ["pkts_toserver", "pkts_toclient", "bytes_toserver", "bytes_toclient"].map(|name| record[name].as_u64().unwrap())
}

pub fn bypassed_frames_stay_in_the_kernel_and_totals_stay_exact(setup: Setup) {
    let rig = setup.start(Sensor::new().rules(RULE));
    let flows = [
        exchange("10.0.0.1:1", "192.0.2.1:9", &[]),
        exchange("10.0.0.1:2", "192.0.2.1:9", &[]).map(|packet| packet.options(&[1; 8])),
        exchange("[2001:db8::1]:3", "[2001:db8::2]:9", &[]),
        exchange("10.0.0.1:4", "192.0.2.1:9", &[7]),
        exchange("[2001:db8::1]:5", "[2001:db8::2]:9", &[7, 8]),
    ];
    let count = rig.send(flows.iter().map(|[question, _]| question.frame()));
    rig.await_count("flow_bypassed.kernel_flows", count);
    flows.iter().for_each(|flow| exchange_often(&rig, flow, is_pair(&setup)));
    // The same ports on another VLAN are another flow.
    let others = rig.send([udp("192.0.2.1:9", "10.0.0.1:4", "stranger").vlan(8).frame()]);
    let sent = count * (1 + 2 * REPEATS) + others;
    rig.await_count("capture.seen", sent);
    if is_pair(&setup) {
        let ends = [(&rig.net.client, Inline::CLIENT), (&rig.net.server, Inline::SERVER)];
        until("the frames", || {
            ends.iter().map(|(host, name)| host.counters(name).unwrap().received).sum::<u64>() == sent
        });
    }

    let (outcome, stats) = rig.finish();
    let counts = ["capture.seen", "decoder.pkts", "capture.bypassed", "flow_bypassed.pkts", "capture.lost.total"];
    let bypassed = count * 2 * REPEATS;
    assert_eq!(counts.map(|name| counter(&stats, name)), [sent, count + others, bypassed, bypassed, 0], "{stats}");
    let records = outcome.records("flow");
    for (port, flow) in (1..).zip(&flows) {
        let record = &records.iter().find(|record| record["src_port"] == port).unwrap()["flow"];
        let [question, answer] = flow.each_ref().map(|packet| packet.frame().len() as u64);
        assert_eq!(traffic(record), [1 + REPEATS, REPEATS, (1 + REPEATS) * question, REPEATS * answer]);
        assert_eq!(traffic(&record["bypassed"]), [REPEATS, REPEATS, REPEATS * question, REPEATS * answer]);
        assert_eq!(record["bypass"], "capture");
    }
}

pub fn a_full_map_leaves_flows_to_the_engine_until_an_entry_leaves(setup: Setup) {
    let sensor = ["af-packet", "af-xdp"]
        .iter()
        .fold(Sensor::new().rules(RULE), |sensor, section| sensor.set(&format!("{section}.0.max-bypassed-flows=1")));
    let rig = setup.start(sensor.set("flow-timeouts.tcp.bypassed=3600").set("flow-timeouts.udp.bypassed=3600"));
    let datagram = udp("10.0.0.1:1", "192.0.2.1:9", "a").frame();
    let segment = tcp("10.0.0.1:2", "192.0.2.1:9");
    rig.send([segment.clone().payload("a").frame()]);
    rig.await_count("flow_bypassed.kernel_flows", 1);
    rig.send(vec![datagram; 10]);
    rig.await_count("flow_bypassed.local_pkts", 9);
    // A new connection on the same ports ends the old one's flow, and is inspected.
    rig.send([segment.clone().flags(SYN).seq(77).frame()]);
    rig.await_count("flow.tcp_reuse", 1);
    rig.send([udp("10.0.0.1:3", "192.0.2.1:9", "a").frame()]);
    rig.await_count("flow_bypassed.kernel_flows", 2);
    let (_, stats) = rig.finish();
    assert_eq!(counter(&stats, "flow_bypassed.kernel_refused"), 1);
}

pub fn an_entry_lasts_while_its_flow_does_and_no_longer(setup: Setup) {
    let rig = setup.start(Sensor::new().rules(RULE).set("flow-timeouts.udp.bypassed=3"));
    let frame = [udp("10.0.0.1:1", "192.0.2.1:9", "a").frame()];
    let (mut times, mut sent) = (vec![Instant::now()], 0);
    until("two timeouts to pass", || {
        sent += rig.send(&frame);
        times.push(Instant::now());
        times[0].elapsed().as_secs() >= 6
    });
    let ended = rig.sensor.read("eve.json").matches(r#""reason":"timeout""#).count();
    rig.sensor.await_text("eve.json", r#""reason":"timeout""#, ended + 1);
    sent += rig.send(&frame);
    rig.sensor.await_text("fast.log", "[1:1:", 2);
    let flows = rig.finish().0.records("flow");
    assert_eq!(flows.iter().map(|record| traffic(&record["flow"])[0]).sum::<u64>(), sent);
    // A busy machine may hold the sender up for so long that the flow does end.
    let was_steady = times.windows(2).all(|pair| (pair[1] - pair[0]).as_secs() < 1);
    assert!(flows.len() == 2 || !was_steady, "{flows:?}");
}

pub fn nothing_stays_attached_after_a_kill(setup: Setup) {
    let rig = setup.start(Sensor::new().rules(RULE));
    let descriptors = std::fs::read_dir(format!("/proc/{}/fd", rig.sensor.pid())).unwrap();
    let targets = descriptors.filter_map(|entry| std::fs::read_link(entry.ok()?.path()).ok());
    assert!(targets.filter(|target| target.to_string_lossy().contains("bpf-map")).count() >= 2);
    signal(rig.sensor.pid(), "KILL");
    let leftovers =
        || rig.net.sensor.run("ip link show; tail -n +2 /proc/thread-self/net/packet | sed s/^/socket/").unwrap();
    until("all to be gone", || !["xdp", "socket"].iter().any(|word| leftovers().contains(word)));
}

pub fn a_shunted_transfer_arrives_and_other_requests_are_still_dropped(setup: Setup) {
    let rig = setup.start(Sensor::new().rules(super::guarding::RULES).set("flow.shunt.packets=20"));
    download(&rig, "/allowed");
    let _held = request(&rig, "/dropped");
    rig.await_count("ips.blocked", 1);
    let (outcome, stats) = rig.finish();
    assert!(counter(&stats, "flow_bypassed.pkts") > 0, "{stats}");
    let flows = outcome.records("flow");
    assert!(
        flows.iter().any(|record| record["flow"]["bypass"] == "capture" && traffic(&record["flow"])[3] > 2_000_000)
    );
}
