//! DPDK on its virtual devices.

use std::fs::{self, File};
use std::process::Command;

use lab::{Inline, Listener, Veth};
use nix::sched::{CloneFlags, unshare};
use testkit::{Capture, udp};
use wire::{Frame, LinkType, Timestamp};

use super::rig::{CABLE, PATIENCE, Setup, counter};
use super::{guarding, watching};
use crate::harness::{PROBE_RULE, Sensor};
use crate::running::{Running, eventually};

/// Ordinary memory, no cards, no files outside the test's folder, and threads that sleep when they can.
macro_rules! dpdk {
    ($more:literal) => {
        Setup::new(concat!(
            "--dpdk --set dpdk.eal-params.no-huge=yes --set dpdk.eal-params.m=256 --set dpdk.eal-params.no-pci=yes
             --set dpdk.eal-params.no-shconf=yes --set dpdk.eal-params.no-telemetry=yes
             --set dpdk.interfaces.0.interface=default --set dpdk.interfaces.0.interrupt-mode=yes ",
            $more
        ))
    };
}

/// Of the virtual devices that read an interface, only this one counts what it loses. Its buffer is small.
const PCAP: Setup =
    dpdk!("--set dpdk.eal-params.vdev=net_pcap0,rx_iface_in=sensor0 --set dpdk.interfaces.1.interface=net_pcap0");
const TWO_QUEUES: Setup = dpdk!(
    "--set dpdk.eal-params.vdev=net_af_packet0,iface=sensor0,qpairs=2,framecnt=4096
     --set dpdk.interfaces.1.interface=net_af_packet0"
);
const PAIR: Setup = dpdk!(
    "--set dpdk.eal-params.vdev.0=net_af_packet0,iface=sensor0,qpairs=2,framecnt=4096
     --set dpdk.eal-params.vdev.1=net_af_packet1,iface=sensor1,qpairs=2,framecnt=4096
     --set dpdk.interfaces.0.copy-mode=ips
     --set dpdk.interfaces.1.interface=net_af_packet0 --set dpdk.interfaces.1.copy-iface=net_af_packet1
     --set dpdk.interfaces.2.interface=net_af_packet1 --set dpdk.interfaces.2.copy-iface=net_af_packet0"
);
const PCAP_PAIR: Setup = dpdk!(
    "--set dpdk.eal-params.vdev.0=net_pcap0,rx_iface_in=sensor0,tx_iface=sensor0
     --set dpdk.eal-params.vdev.1=net_pcap1,rx_iface_in=sensor1,tx_iface=sensor1
     --set dpdk.interfaces.0.copy-mode=ips
     --set dpdk.interfaces.1.interface=net_pcap0 --set dpdk.interfaces.1.copy-iface=net_pcap1
     --set dpdk.interfaces.2.interface=net_pcap1 --set dpdk.interfaces.2.copy-iface=net_pcap0"
);

for_each_method! {
    watching: [an_overload_is_accounted_for_exactly];
    pcap: PCAP,
    pcap_autofp: PCAP.with("--runmode autofp"),
}

for_each_method! {
    guarding: [transfers_pass_and_matching_requests_do_not];
    pair: PAIR,
    pair_autofp: PAIR.with("--runmode autofp --set dpdk.interfaces.0.threads=2"),
}

for_each_method! {
    guarding: [what_is_forwarded_and_lost_adds_up_to_what_was_sent];
    pcap_pair: PCAP_PAIR,
}

#[test]
fn two_queues_fed_from_captures_give_the_alerts_of_the_file() {
    let whole = watching::with_ftp(watching::traffic());
    let read = Sensor::new().rules(watching::RULES).capture(&whole).run();
    let mut halves = [Capture::new(), Capture::new()];
    for record in whole.records() {
        let hash = wire::host_pair_hash(&Frame::new(&record.data, LinkType::ETHERNET, Timestamp::default(), 0));
        halves[(hash >> 31) as usize].push(record.data.clone());
    }
    assert!(halves.iter().all(|half| !half.records().is_empty()));
    let setup = dpdk!(
        "--set dpdk.eal-params.vdev=net_pcap0,rx_pcap=0.pcap,rx_pcap=1.pcap
         --set dpdk.interfaces.1.interface=net_pcap0 --set dpdk.interfaces.1.threads=2"
    );
    for mode in ["workers", "autofp"] {
        let sensor =
            Sensor::new().rules(watching::RULES).file("0.pcap", halves[0].pcap()).file("1.pcap", halves[1].pcap());
        let sensor = sensor.args(&setup.args[0].split_whitespace().collect::<Vec<_>>());
        let running = Running::start(sensor.args(&["--runmode", mode, "--threads", "2"]));
        running.await_counter("capture/inspected", whole.records().len() as u64);
        assert_eq!(watching::alerts(&running.shut_down()), watching::alerts(&read), "{mode}");
    }
}

#[test]
fn two_queues_have_a_worker_each_and_stripped_tags_are_put_back() {
    if lab::skipped() {
        return;
    }
    let sensor = Sensor::new().rules(PROBE_RULE).set("outputs.eve-log.types.stats.threads=yes");
    let rig = TWO_QUEUES.with("--set dpdk.interfaces.0.vlan-strip-offload=yes").start(sensor);
    let probe = |host| udp(&format!("10.0.0.{host}:1"), "192.0.2.1:2", "probe").vlan(7).frame();
    rig.await_count("capture.seen", rig.send((1..=50).map(probe)));
    let (outcome, stats) = rig.finish();
    assert_eq!(outcome.records("alert").iter().filter(|alert| alert["vlan"][0] == 7).count(), 50);
    assert!(["W#01", "W#02"].iter().all(|name| counter(&stats, &format!("threads.{name}.decoder.pkts")) > 0));
}

#[test]
fn a_tap_forwards_a_frame_of_several_segments_that_rules_would_drop() {
    if lab::skipped() {
        return;
    }
    let setup = Setup { cable: Veth { mtu: 9000, ..CABLE }, ..PCAP_PAIR }.with("--set dpdk.interfaces.0.copy-mode=tap");
    let rig = setup.start(Sensor::new().rules(&PROBE_RULE.replace("alert", "drop")));
    let listener = rig.net.server.enter(|| Listener::open(Inline::SERVER)).unwrap();
    let frame = udp("10.0.0.1:1", "192.0.2.1:2", [&[7; 8900][..], b"probe"].concat()).frame();
    rig.send([&frame]);
    assert!(listener.receive(PATIENCE).unwrap().unwrap().frame == frame);
    assert_eq!(rig.finish().0.sids(), [1]);
}

#[test]
fn what_cannot_be_had_is_an_error() {
    for (setting, cause) in [
        ("interfaces.1.interface=0000:3b:00.0", "DPDK has no port 0000:3b:00.0"),
        ("interfaces.1.mempool-size=100", "too few for its 4096 rx-descriptors"),
        ("interfaces.1.mempool-size=10000000", "are there enough hugepages?"),
        ("interfaces.1.mtu=1", "a number from 68 to 16000"),
        ("interfaces.1.rx-ring=in_{queue}", "takes `proc-type: secondary`"),
        ("eal-params.nonsense=1", "cannot start DPDK with the eal-params"),
    ] {
        let setup = dpdk!(
            "--set dpdk.eal-params.vdev=net_pcap0,rx_pcap=empty.pcap --set dpdk.interfaces.1.interface=net_pcap0"
        );
        let sensor = Sensor::new().rules(PROBE_RULE).file("empty.pcap", Capture::new().pcap());
        let sensor = sensor.args(&setup.args[0].split_whitespace().collect::<Vec<_>>());
        sensor.set(&format!("dpdk.{setting}")).run_to_status(1).assert_says(cause);
    }
}

/// Hugepages belong to the whole machine, so they are given back however the test ends.
struct Hugepages(i64);

impl Hugepages {
    const FILE: &str = "/sys/kernel/mm/hugepages/hugepages-2048kB/nr_hugepages";

    /// Returns how many were added.
    fn add(pages: i64) -> Option<i64> {
        let count = || fs::read_to_string(Self::FILE).ok()?.trim().parse::<i64>().ok();
        let before = count()?;
        fs::write(Self::FILE, (before + pages).max(0).to_string()).ok()?;
        Some(count()? - before)
    }

    fn reserve(pages: i64) -> Option<Self> {
        Self::add(pages).map(Self).filter(|reserved| reserved.0 == pages)
    }
}

impl Drop for Hugepages {
    fn drop(&mut self) {
        Self::add(-self.0);
    }
}

/// The example feeder owns both of the sensor's interfaces. It ends with their namespace.
fn fed_network(cable: Veth) -> std::io::Result<Inline> {
    let net = Inline::bridged(cable)?;
    let mut feeder = net.sensor.command("nice");
    feeder.args(["/run/feeder", "--no-pci", "--no-telemetry", "--huge-dir=/run/huge"]);
    feeder.args((0..2).map(|port| format!("--vdev=net_af_packet{port},iface=sensor{port},framecnt=4096")));
    let mut child = feeder.args(["--", "2"]).stderr(File::create("/run/feeder.log")?).spawn()?;
    eventually("the feeder", || {
        let said = fs::read_to_string("/run/feeder.log").unwrap();
        assert_eq!(child.try_wait().unwrap(), None, "{said}");
        said.contains("feeding").then_some(())
    });
    std::thread::spawn(move || child.wait());
    Ok(net)
}

#[test]
fn a_secondary_process_guards_the_rings_of_a_primary() {
    if lab::skipped() {
        return;
    }
    // The two processes meet in files, which only this thread and its children see.
    unshare(CloneFlags::CLONE_NEWNS).unwrap();
    let prepare = r#"mount --make-rprivate /; mount -n -t tmpfs none /run; mkdir /run/huge
        mount -n -t hugetlbfs -o pagesize=2M none /run/huge
        cc "$0/../capture/dpdk/feeder.c" -o /run/feeder $(pkg-config --cflags --libs libdpdk)"#;
    lab::output_of(Command::new("sh").args(["-ec", prepare, env!("CARGO_MANIFEST_DIR")])).unwrap();
    let setup = Setup::new(
        "--dpdk --set dpdk.eal-params.proc-type=secondary --set dpdk.eal-params.no-pci=yes
         --set dpdk.interfaces.0.interface=default --set dpdk.interfaces.0.interrupt-mode=yes
         --set dpdk.interfaces.0.copy-mode=ips
         --set dpdk.interfaces.1.interface=outside --set dpdk.interfaces.1.copy-iface=inside
         --set dpdk.interfaces.1.rx-ring=port0_rx_{queue} --set dpdk.interfaces.1.tx-ring=port0_tx_{queue}
         --set dpdk.interfaces.2.interface=inside --set dpdk.interfaces.2.copy-iface=outside
         --set dpdk.interfaces.2.rx-ring=port1_rx_{queue} --set dpdk.interfaces.2.tx-ring=port1_tx_{queue}",
    );
    let Some(_pages) = Hugepages::reserve(64) else { return eprintln!("skipped: there are no hugepages to be had") };
    guarding::transfers_pass_and_matching_requests_do_not(Setup { net: fed_network, ..setup });
}
