//! What is compared.

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Feed {
    Veth,
    /// The sensor's kernel routes the traffic and queues it.
    Netfilter,
    /// lapwing loops over a capture in memory.
    Memory,
}

pub struct Method {
    pub name: &'static str,
    pub feed: Feed,
    pub args: &'static [&'static str],
    /// What moves bypass into the kernel.
    pub bypass_args: &'static str,
}

const DPDK: &str = "--set dpdk.eal-params.no-huge=yes --set dpdk.eal-params.no-pci=yes --set dpdk.eal-params.m={mib}
    --set dpdk.eal-params.no-shconf=yes --set dpdk.eal-params.no-telemetry=yes --set dpdk.interfaces.0.interface=default";

/// The first is the yardstick. Threads that wait for a sender sleep, since spinning is no cost of a packet.
pub const METHODS: [Method; 6] = [
    Method {
        name: "AF_PACKET",
        feed: Feed::Veth,
        args: &["--af-packet --set af-packet.0.interface=sensor0"],
        bypass_args: "--set af-packet.0.bypass=yes",
    },
    Method { name: "libpcap", feed: Feed::Veth, args: &["--pcap=sensor0"], bypass_args: "" },
    Method {
        name: "AF_XDP",
        feed: Feed::Veth,
        args: &["--af-xdp --set af-xdp.0.interface=sensor0 --set af-xdp.0.enable-busy-poll=no"],
        bypass_args: "--set af-xdp.0.bypass=yes",
    },
    Method { name: "NFQUEUE, forwarding included", feed: Feed::Netfilter, args: &["-q 0"], bypass_args: "" },
    Method {
        name: "DPDK on net_af_packet",
        feed: Feed::Veth,
        args: &[
            DPDK,
            "--dpdk=net_af_packet0 --set dpdk.eal-params.vdev=net_af_packet0,iface=sensor0,framecnt=4096
             --set dpdk.interfaces.0.interrupt-mode=yes",
        ],
        bypass_args: "",
    },
    Method {
        name: "DPDK on net_pcap",
        feed: Feed::Memory,
        args: &[
            DPDK,
            "--dpdk=net_pcap0 --set dpdk.eal-params.vdev=net_pcap0,rx_pcap={capture},infinite_rx=1
             --set dpdk.interfaces.0.mempool-size={buffers}",
        ],
        bypass_args: "",
    },
];

pub struct Load {
    pub name: &'static str,
    pub has_rules: bool,
    /// What takes flows out of inspection.
    pub relief: Option<&'static str>,
}

const BYPASS: Option<&str> = Some("--set stream.bypass=yes --set stream.reassembly.depth=64KiB");
const SHUNT: Option<&str> = Some("--set flow.shunt.packets=20");

/// The first is the yardstick.
pub const LOADS: [Load; 6] = [
    Load { name: "Rules", has_rules: true, relief: None },
    Load { name: "Rules, bypass", has_rules: true, relief: BYPASS },
    Load { name: "Rules, shunting", has_rules: true, relief: SHUNT },
    Load { name: "No rules", has_rules: false, relief: None },
    Load { name: "No rules, bypass", has_rules: false, relief: BYPASS },
    Load { name: "No rules, shunting", has_rules: false, relief: SHUNT },
];
