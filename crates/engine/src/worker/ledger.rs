//! What became of each frame that reached a worker. A frame is entered once, however many packets it holds.

use flow::Exception;

/// Why a frame was not fully inspected.
#[derive(Clone, Copy, Debug)]
pub(super) enum Omission {
    Bypassed,
    FlowMemcap,
    StreamMemcap,
    ReassemblyMemcap,
    DefragMemcap,
}

impl Omission {
    const COUNTERS: [&str; 5] = [
        "capture.bypassed",
        "capture.lost.flow_memcap",
        "capture.lost.stream_memcap",
        "capture.lost.reassembly_memcap",
        "capture.lost.defrag_memcap",
    ];

    pub fn of(exception: Exception) -> Option<Self> {
        match exception {
            Exception::FlowMemcap => Some(Self::FlowMemcap),
            Exception::StreamMemcap => Some(Self::StreamMemcap),
            Exception::ReassemblyMemcap => Some(Self::ReassemblyMemcap),
            Exception::DefragMemcap => Some(Self::DefragMemcap),
            Exception::Midstream | Exception::AppLayerError | Exception::AppLayerMemcap => None,
        }
    }
}

#[derive(Default)]
pub(super) struct Ledger {
    omitted: [u64; Omission::COUNTERS.len()],
    /// Which of the worker's frames was entered last, counting from 1.
    last: u64,
    pub shed_flows: u64,
    /// Bypassed frames of those flows.
    pub shed_packets: u64,
}

impl Ledger {
    #[inline]
    pub fn enter(&mut self, frame: u64, omission: Omission) {
        self.omitted[omission as usize] += u64::from(std::mem::replace(&mut self.last, frame) != frame);
    }

    pub fn each(&self, frames: u64, visit: &mut dyn FnMut(&str, u64)) {
        visit("capture.inspected", frames.saturating_sub(self.omitted.iter().sum()));
        Omission::COUNTERS.into_iter().zip(self.omitted).for_each(|(name, count)| visit(name, count));
        visit("capture.shed.flows", self.shed_flows);
        visit("capture.shed.packets", self.shed_packets);
    }
}
