//! Live capture, in network namespaces. A capture method is a row in each table, and gets every test of that table.

mod accounting;
mod af_packet;
mod bypassing;
mod guarding;
mod nfqueue;
mod reloading;
pub mod rig;
mod watching;

use self::rig::Setup;

/// Makes a module of tests for each row.
macro_rules! for_each_method {
    ($suite:ident: $tests:tt; $($(#[$condition:meta])* $row:ident: $setup:expr,)*) => {
        $($(#[$condition])* mod $row {
            for_each_method!(@tests $suite $tests $setup);
        })*
    };
    (@tests $suite:ident [$($test:ident),*] $setup:expr) => {
        use super::*;
        $(#[test]
        fn $test() {
            if !lab::skipped() {
                $suite::$test($setup);
            }
        })*
    };
}

// These have rows of their own, so they come after the macro.
mod af_xdp;
#[cfg(feature = "dpdk")]
mod dpdk;

const SMALL_RING: &str = "--set af-packet.0.ring-size=300";
const AF_PACKET: Setup = Setup { cramped: SMALL_RING, ..Setup::new("-i sensor0 --set af-packet.0.interface=default") };
const PAIR: Setup = Setup { cramped: SMALL_RING, ..Setup::new(
    "--af-packet --set af-packet.0.interface=sensor0 --set af-packet.0.copy-mode=ips --set af-packet.0.copy-iface=sensor1
     --set af-packet.1.interface=sensor1 --set af-packet.1.copy-mode=ips --set af-packet.1.copy-iface=sensor0",
) };
const BYPASSING_PAIR: Setup = PAIR.with("--set af-packet.0.bypass=yes");
const BYPASSING_XDP_PAIR: Setup = Setup::new(
    "--af-xdp --set af-xdp.0.interface=default --set af-xdp.0.copy-mode=ips --set af-xdp.0.bypass=yes
     --set af-xdp.1.interface=sensor0 --set af-xdp.1.copy-iface=sensor1
     --set af-xdp.2.interface=sensor1 --set af-xdp.2.copy-iface=sensor0",
);
const NFQUEUE: Setup = Setup {
    net: lab::Inline::routed,
    prepare: "iptables -A FORWARD -j NFQUEUE --queue-balance 0:1",
    cramped: "--set nfq.buffer-size=200KiB",
    ..Setup::new("-q 0:1")
};

for_each_method! {
    watching: [
        replay_gives_the_alerts_of_the_file,
        reloads_under_traffic_lose_nothing,
        an_overload_is_accounted_for_exactly,
        capture_resumes_when_the_link_returns
    ];
    af_packet_v3: AF_PACKET,
    af_packet_v2: AF_PACKET.with("--set af-packet.0.tpacket-v3=no"),
    af_packet_autofp: AF_PACKET.with("--runmode autofp"),
    libpcap: Setup { cramped: "--set pcap.0.buffer-size=1MiB", ..Setup::new("--pcap=sensor0 --set pcap.0.interface=default") },
}

for_each_method! {
    guarding: [
        transfers_pass_and_matching_requests_do_not,
        reloads_under_traffic_lose_nothing,
        what_is_forwarded_and_lost_adds_up_to_what_was_sent
    ];
    af_packet_pair: PAIR,
    af_packet_pair_autofp: PAIR.with("--runmode autofp"),
    nfqueue_autofp: NFQUEUE,
    nfqueue_workers: NFQUEUE.with("--runmode workers"),
}

for_each_method! {
    bypassing: [
        bypassed_frames_stay_in_the_kernel_and_totals_stay_exact,
        a_full_map_leaves_flows_to_the_engine_until_an_entry_leaves,
        nothing_stays_attached_after_a_kill
    ];
    socket_filter: AF_PACKET.with("--set af-packet.0.bypass=yes"),
    xdp_before_af_packet: AF_PACKET.with("--set af-packet.0.bypass=yes --set af-packet.0.xdp-mode=driver --runmode autofp"),
    xdp_before_a_pair: BYPASSING_PAIR,
    af_xdp_bypassing: Setup::new("--af-xdp=sensor0 --set af-xdp.0.interface=default --set af-xdp.0.bypass=yes"),
    af_xdp_bypassing_pair: BYPASSING_XDP_PAIR,
}

for_each_method! {
    bypassing: [an_entry_lasts_while_its_flow_does_and_no_longer, a_shunted_transfer_arrives_and_other_requests_are_still_dropped];
    bypassing_pair: BYPASSING_PAIR,
}
