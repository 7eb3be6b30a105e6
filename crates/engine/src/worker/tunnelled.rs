//! Notices a flow that takes several tunnels, and so reaches more than one worker.

use std::hash::BuildHasher;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use wire::Packet;

/// How many of the latest tunnelled flows are remembered, at most.
const SLOTS: usize = 1 << 14;
/// The part of a slot that names the worker. The rest is the flow's hash.
const WORKER: u64 = 0xffff;

/// Which worker last started each flow inside a tunnel. Its clones share that.
#[derive(Clone, Default)]
pub(crate) struct TunnelledFlows {
    slots: Arc<OnceLock<Box<[AtomicU64]>>>,
    worker: u64,
}

impl TunnelledFlows {
    pub fn for_worker(&self, index: usize) -> Self {
        Self { worker: index as u64 & WORKER, ..self.clone() }
    }

    /// Takes a flow's first packet, and says whether another worker has had the same flow.
    #[cold]
    pub fn is_elsewhere_too(&self, packet: &Packet<'_>) -> bool {
        let (src, dst) = ((packet.src, packet.src_port), (packet.dst, packet.dst_port));
        let flow = (src.min(dst), src.max(dst), packet.protocol, packet.depth, packet.vlans.padded());
        let hash = foldhash::fast::FixedState::default().hash_one(flow);
        let slots = self.slots.get_or_init(|| (0..SLOTS).map(|_| AtomicU64::new(0)).collect());
        let earlier = slots[hash as usize % SLOTS].swap(hash & !WORKER | self.worker, Ordering::Relaxed);
        earlier & !WORKER == hash & !WORKER && earlier & WORKER != self.worker
    }
}
