//! What an operator may ask of a running worker.

use flow::Flow;

use super::Worker;

/// A memory cap that can be changed while running.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Memcap {
    Stream,
    Reassembly,
    Flow,
    Defrag,
}

impl Worker {
    /// Looks at every flow, so it is for occasional use.
    pub fn flow(&mut self, id: u64) -> Option<&Flow> {
        let mut handles = self.flows.handles();
        let has_id = |&handle: &_| self.flows.get_mut(handle).is_some_and(|entry| entry.flow.id == id);
        let handle = handles.find(has_id)?;
        self.flows.get_mut(handle).map(|entry| &entry.flow)
    }

    pub(crate) fn memory_in_use(&self, cap: Memcap) -> u64 {
        match cap {
            Memcap::Stream => self.stages.tracker.counters.memory,
            Memcap::Reassembly => self.stages.tracker.counters.reassembly_memory,
            Memcap::Flow => self.flows.counters.memory,
            Memcap::Defrag => self.defragmenter.counters().memuse,
        }
    }

    pub(crate) fn set_memcap(&mut self, cap: Memcap, bytes: u64) {
        match cap {
            Memcap::Stream => self.stages.tracker.set_memcap(bytes),
            Memcap::Reassembly => self.stages.tracker.set_reassembly_memcap(bytes),
            Memcap::Flow => self.flows.set_memcap(bytes),
            Memcap::Defrag => self.defragmenter.set_memcap(usize::try_from(bytes).unwrap_or(usize::MAX)),
        }
    }
}
