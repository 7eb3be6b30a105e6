//! Flows whose frames the kernel keeps from us, and counts.

use wire::{Packet, Timestamp};

/// The bypassed flows of one interface.
pub trait FlowMap: Send + Sync {
    /// Enters the flow of a frame that came in on this interface, unless the map is full or cannot describe it.
    fn insert(&self, packet: &Packet<'_>) -> Option<Box<dyn Shortcut>>;

    /// All that has bypassed user space on this interface since the last call.
    fn take_total(&self) -> Traffic;
}

/// A flow's place in the map, which it leaves when this is dropped.
pub trait Shortcut: Send {
    /// What has passed since the last call: the way that the flow was entered, and back.
    fn take_traffic(&mut self) -> [Traffic; 2];
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Traffic {
    pub packets: u64,
    pub bytes: u64,
    /// When the latest of them came, if that is known.
    pub last: Option<Timestamp>,
}
