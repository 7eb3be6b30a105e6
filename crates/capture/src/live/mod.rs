//! Frames from an interface, and verdicts back to it.
//!
//! Opening an interface gives a [`Port`]: one [`Source`] for each of its queues, which goes to the thread that reads
//! it, and one [`Link`], which tells how the interface as a whole is doing.

#[cfg(target_os = "linux")]
pub mod af_packet;
mod arrival;
#[cfg(target_os = "linux")]
pub mod balancer;
#[cfg(target_os = "linux")]
mod bypass;
#[cfg(target_os = "linux")]
mod classic;
mod copies;
#[cfg(all(target_os = "linux", feature = "dpdk"))]
pub mod dpdk;
mod filtered;
mod flow_map;
#[cfg(target_os = "linux")]
mod mapping;
#[cfg(target_os = "linux")]
pub mod nfqueue;
mod pcap;
pub mod processors;
#[cfg(target_os = "linux")]
mod rejects;
#[cfg_attr(not(target_os = "linux"), path = "elsewhere.rs")]
mod system;
#[cfg(target_os = "linux")]
mod unclaimed;
#[cfg_attr(windows, path = "wait_windows.rs")]
mod wait;
#[cfg(target_os = "linux")]
pub mod xdp;

use std::io;
use std::sync::Arc;

pub use self::arrival::{Arrival, Arrivals, ChecksumStatus, MOST_ARRIVALS, PerFrame};
pub use self::copies::Copies;
pub use self::flow_map::{FlowMap, Shortcut, Traffic};
pub use self::pcap::Pcap;
#[cfg(target_os = "linux")]
pub use self::rejects::RejectOutlet;
pub use self::system::SystemLink;
pub use self::wait::{Descriptor, wait_for_frames};
use crate::Verdict;

/// Takes a batch, and gives the verdicts on those of its frames that are not simply forwarded, in their order. A
/// verdict's `number` is its frame's index in the batch. Only in [`CopyMode::Ips`] does one drop or change a frame.
pub type Inspect<'a> = dyn FnMut(&[Arrival<'_>]) -> Vec<Verdict> + 'a;

/// An open interface.
pub struct Port {
    /// Both directions of a flow must reach the same index, in both ports of a pair.
    pub sources: Vec<Box<dyn Source>>,
    pub link: Box<dyn Link>,
}

/// One receive queue and, inline, the transmit queue that its frames leave by.
pub trait Source: Send {
    /// Lends the frames that are waiting, if any, to `inspect`, then carries out their verdicts, rejects included. It
    /// does not wait, and returns how many frames it lent. An interface that is down has no frames, which is no error;
    /// after an error the port is closed and opened anew.
    fn receive(&mut self, inspect: &mut Inspect<'_>) -> io::Result<usize>;

    /// Becomes readable when frames wait. Without one, the source is polled without pause.
    fn descriptor(&self) -> Option<Descriptor<'_>>;

    /// What this queue has lost since the last call. Asked a few times a second.
    fn take_losses(&mut self) -> Losses;

    /// Called at the end of a run. Frames that are already queued are still received after it.
    fn stop(&mut self) {}
}

/// The part of an interface that its queues share.
pub trait Link: Send {
    /// Asked a few times a second, as is `take_losses`.
    fn state(&mut self) -> LinkState;

    /// What was lost since the last call, and is in no queue's count.
    fn take_losses(&mut self) -> Losses;

    /// Where flows can be bypassed in the kernel.
    fn flow_map(&self) -> Option<Arc<dyn FlowMap>> {
        None
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LinkState {
    Up,
    /// Its sources will work again when it comes up.
    Down,
    /// Removed, or replaced by another of its name: it must be opened anew.
    Gone,
}

/// Frames that were lost, by place. No frame is in two counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Losses {
    /// The card had no room for them.
    pub card: u64,
    /// The driver or the kernel dropped them before they reached a ring.
    pub kernel: u64,
    /// The ring between the kernel and us was full.
    pub ring: u64,
    /// They were received and should have been forwarded, but could not be sent.
    pub unsent: u64,
}

impl std::ops::AddAssign for Losses {
    fn add_assign(&mut self, more: Self) {
        self.card += more.card;
        self.kernel += more.kernel;
        self.ring += more.ring;
        self.unsent += more.unsent;
    }
}

/// What becomes of an interface's frames after inspection.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum CopyMode {
    /// They were only copies.
    #[default]
    None,
    /// All are forwarded.
    Tap,
    /// Those that are not dropped are forwarded.
    Ips,
}
