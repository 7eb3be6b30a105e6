//! The ways of capturing live. Each is a row of [`METHODS`], and a module that turns its settings into a [`Plan`].
//!
//! A plan touches no interface, so settings can be checked without privileges, and rules load before frames queue up.

#[cfg(target_os = "linux")]
mod af_packet;
#[cfg(target_os = "linux")]
mod af_xdp;
#[cfg(target_os = "linux")]
#[cfg_attr(not(feature = "dpdk"), path = "without_dpdk.rs")]
mod dpdk;
mod interface;
#[cfg(target_os = "linux")]
mod nfqueue;
mod pcap;
mod rejects;

use std::io;

use capture::live::Port;
use protocols::Options;

pub use self::interface::{Interface, InterfaceOptions, LiveChecksums};
pub(crate) use self::rejects::with_reject_outlet;
use crate::Error;

#[derive(Debug)]
pub struct Method {
    /// The long flag that selects it, without its dashes.
    pub flag: &'static str,
    /// The key of its settings.
    pub section: &'static str,
    pub help: &'static str,
    /// Where the settings name none.
    pub run_mode: RunMode,
    pub plan: fn(&Wish<'_>) -> Result<Plan, Error>,
}

/// The one method whose flag is short, and names queues.
pub const NFQUEUE: &str = "q";

/// `-i` takes the first.
pub const METHODS: &[Method] = &[
    #[cfg(target_os = "linux")]
    Method {
        flag: "af-packet",
        section: "af-packet",
        help: "Capture with AF_PACKET, on IFACE or on the interfaces in the settings",
        run_mode: RunMode::Workers,
        plan: af_packet::plan,
    },
    Method {
        flag: "pcap",
        section: "pcap",
        help: "Capture with libpcap, on IFACE or on the interfaces in the settings",
        run_mode: RunMode::AutoFp,
        plan: pcap::plan,
    },
    #[cfg(target_os = "linux")]
    Method {
        flag: "af-xdp",
        section: "af-xdp",
        help: "Capture with AF_XDP, on IFACE or on the interfaces in the settings",
        run_mode: RunMode::Workers,
        plan: af_xdp::plan,
    },
    #[cfg(target_os = "linux")]
    Method {
        flag: "dpdk",
        section: "dpdk",
        help: "Capture with DPDK, on the port IFACE or on those in the settings",
        run_mode: RunMode::Workers,
        plan: dpdk::plan,
    },
    #[cfg(target_os = "linux")]
    Method {
        flag: NFQUEUE,
        section: "nfq",
        help: "Sit inline on a netfilter queue, or on a range such as 0:3; may be repeated",
        run_mode: RunMode::AutoFp,
        plan: nfqueue::plan,
    },
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RunMode {
    Single,
    AutoFp,
    Workers,
}

/// What the user asks of a method.
pub struct Wish<'a> {
    /// The method's section of the settings.
    pub options: &'a dyn Options,
    /// The interfaces or queues named on the command line. With none, those in the settings are meant.
    pub names: &'a [String],
    /// The filter from the command line or the top of the settings, for interfaces that have none of their own.
    pub filter: Option<&'a str>,
    /// How many queues `threads: auto` stands for, if the interface can have that many.
    pub automatic_queues: usize,
    /// No interface may have more queues than this, whatever its settings say.
    pub most_queues: usize,
}

/// Opens one interface, or the two of a pair, and returns their ports in the same order. It is called again, once the
/// old ports are dropped, if one of them fails or is gone.
pub type Opener = Box<dyn Fn(&[&Interface]) -> io::Result<Vec<Port>> + Send>;

pub struct Plan {
    pub interfaces: Vec<Interface>,
    pub open: Opener,
}
