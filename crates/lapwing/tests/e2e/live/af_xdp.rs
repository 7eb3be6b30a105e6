//! AF_XDP's own features.

use lab::{Inline, Listener, Veth};
use testkit::udp;

use super::rig::{CABLE, PATIENCE, Rig, Setup, counter, probe_frames};
use super::{guarding, watching};
use crate::harness::{PROBE_RULE, Sensor};
use crate::running::{eventually, signal};

const SMALL_RING: &str = "--set af-xdp.0.ring-size=256";
const AF_XDP: Setup = Setup { cramped: SMALL_RING, ..Setup::new("--af-xdp=sensor0 --set af-xdp.0.interface=default") };
const PAIR: Setup = Setup {
    cramped: SMALL_RING,
    ..Setup::new(
        "--af-xdp --set af-xdp.0.interface=default --set af-xdp.0.copy-mode=ips
     --set af-xdp.1.interface=sensor0 --set af-xdp.1.copy-iface=sensor1
     --set af-xdp.2.interface=sensor1 --set af-xdp.2.copy-iface=sensor0",
    )
};

for_each_method! {
    watching: [replay_of_unrelated_flows_gives_the_alerts_of_the_file, an_overload_is_accounted_for_exactly];
    native: AF_XDP,
    generic: AF_XDP.with("--set af-xdp.0.force-xdp-mode=skb"),
    one_thread_without_busy_polling: AF_XDP.with("--runmode single --set af-xdp.0.enable-busy-poll=no"),
}

for_each_method! {
    watching: [replay_gives_the_alerts_of_the_file, reloads_under_traffic_lose_nothing, capture_resumes_when_the_link_returns];
    one_queue_autofp: Setup { cable: Veth::default(), ..AF_XDP }.with("--runmode autofp"),
}

// Each end of a real connection picks its queue of a veth at random, so one worker must read both.
for_each_method! {
    guarding: [transfers_pass_and_matching_requests_do_not, what_is_forwarded_and_lost_adds_up_to_what_was_sent];
    native_pair: PAIR.with("--runmode single"),
    generic_pair: PAIR.with("--runmode single --set af-xdp.0.force-xdp-mode=skb --set af-xdp.0.enable-busy-poll=no"),
}

#[test]
fn two_workers_drop_what_matches_and_forward_the_rest() {
    if lab::skipped() {
        return;
    }
    let rig = PAIR.start(Sensor::new().rules(&PROBE_RULE.replace("alert", "drop")));
    let listener = rig.net.server.enter(|| Listener::open(Inline::SERVER)).unwrap();
    let sender = rig.net.sender().unwrap();
    for host in 1..=40 {
        let frames = [(1, "probe"), (2, "plain")]
            .map(|(port, text)| udp(&format!("10.0.0.{host}:{port}"), "192.0.2.1:9", text).frame());
        sender.send(&frames, lab::Pace::Unlimited).unwrap();
        assert_eq!(listener.receive(PATIENCE).unwrap().unwrap().frame, frames[1]);
    }
    rig.await_count("ips.blocked", 40);
    assert_eq!(rig.net.server.counters(Inline::SERVER).unwrap().received, 40);
    assert_eq!(counter(&rig.finish().1, "capture.seen"), 80);
}

fn details(rig: &Rig) -> String {
    rig.net.sensor.run("ip -details link show sensor0").unwrap()
}

#[test]
fn each_queue_has_its_worker_in_the_best_mode_that_the_driver_has() {
    if lab::skipped() {
        return;
    }
    let rig = AF_XDP.start(Sensor::new().rules(PROBE_RULE).set("outputs.eve-log.types.stats.threads=yes"));
    rig.await_count("capture.seen", rig.send(probe_frames(100)));
    let (outcome, stats) = rig.finish();
    outcome.assert_says("sensor0: native XDP, copy mode, queues: 2");
    assert!(["W#01", "W#02"].iter().all(|name| counter(&stats, &format!("threads.{name}.decoder.pkts")) > 0));
}

#[test]
fn nothing_stays_attached_after_a_kill() {
    if lab::skipped() {
        return;
    }
    let rig = AF_XDP.start(Sensor::new().rules(PROBE_RULE));
    let running = details(&rig);
    assert!(running.contains("prog/xdp") && running.contains("promiscuity 1"), "{running}");
    signal(rig.sensor.pid(), "KILL");
    eventually("a bare interface", || {
        Some(details(&rig)).filter(|now| !now.contains("xdp") && now.contains("promiscuity 0"))
    });
}

#[test]
fn busy_polling_defers_interrupts_only_while_the_sensor_runs() {
    if lab::skipped() {
        return;
    }
    let rig = AF_XDP.with("--set af-xdp.0.napi-defer-hard-irq=3").start(Sensor::new().rules(PROBE_RULE));
    let deferred = || lab::output_of(rig.net.sensor.command("cat").arg("/sys/class/net/sensor0/napi_defer_hard_irqs"));
    assert_eq!(deferred().unwrap(), "3\n");
    signal(rig.sensor.pid(), "TERM");
    rig.sensor.ended();
    assert_eq!(deferred().unwrap(), "0\n");
}

#[test]
fn a_pair_forwards_tagged_and_jumbo_frames_as_they_came() {
    if lab::skipped() {
        return;
    }
    let rig = Setup { cable: Veth { mtu: 9000, ..CABLE }, ..PAIR }.start(Sensor::new().rules(PROBE_RULE));
    let padded = |length| udp("10.0.0.1:1", "192.0.2.1:2", [&vec![7; length][..], b"probe"].concat());
    let listener = rig.net.server.enter(|| Listener::open(Inline::SERVER)).unwrap();
    for frame in [padded(10).frame(), padded(8900).frame(), padded(5000).vlan(7).frame()] {
        rig.send([&frame]);
        assert!(listener.receive(PATIENCE).unwrap().unwrap().frame.ends_with(&frame[16..]));
    }
    let mut vlans: Vec<_> = rig.finish().0.records("alert").iter().map(|alert| alert["vlan"].to_string()).collect();
    vlans.sort();
    assert_eq!(vlans, ["[7]", "null", "null"]);
}

#[test]
fn a_new_mtu_makes_new_sockets_and_the_filter_still_holds() {
    if lab::skipped() {
        return;
    }
    let setup = Setup { cable: Veth { mtu: 3000, ..CABLE }, prepare: "ip link set sensor0 mtu 1500", ..AF_XDP };
    let rig =
        setup.with("--set af-xdp.0.force-xdp-mode=skb").start(Sensor::new().rules(PROBE_RULE).args(&["port", "2"]));
    rig.net.sensor.run("ip link set sensor0 mtu 3000").unwrap();
    rig.sensor.await_text("console", "capture on sensor0 has resumed", 1);
    rig.send(
        ["192.0.2.1:3", "192.0.2.1:2"].map(|to| udp("10.0.0.1:1", to, [&[0; 2900][..], b"probe"].concat()).frame()),
    );
    rig.await_count("capture.seen", 1);
    assert_eq!(rig.finish().0.sids(), [1]);
}

#[test]
fn what_cannot_be_had_is_an_error() {
    if lab::skipped() {
        return;
    }
    let net = lab::Passive::new(CABLE).unwrap();
    for (interface, setting, cause) in [
        ("absent0", "threads=1", "there is no interface named absent0"),
        ("sensor0", "force-bind-mode=zero", "cannot bind queue 0 of sensor0 in zero-copy mode"),
        ("lo", "force-xdp-mode=drv", "cannot attach the XDP program"),
        ("sensor0", "ring-size=1", "a number from 64 to 262144"),
    ] {
        let sensor = Sensor::new().rules(PROBE_RULE).set(&format!("af-xdp.0.interface={interface}"));
        let sensor = sensor.set(&format!("af-xdp.0.{setting}")).args(&["--af-xdp"]);
        let mut command = net.sensor.command(env!("CARGO_BIN_EXE_lapwing"));
        let output = command.args(sensor.command().get_args()).current_dir(sensor.path("")).output().unwrap();
        sensor.outcome(&output, 1).assert_says(cause);
    }
}
