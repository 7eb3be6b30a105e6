//! Bypassed flows whose frames stay in the kernel. Their totals are fetched when they seem to have ended.

use capture::live::{FlowMap, Shortcut};
use flow::{Direction, FlowState, Handle, Totals};
use foldhash::HashMap;
use wire::{Frame, Packet};

use super::Worker;

/// Each flow that was offered to the kernel. If that took it: its place there, and which way it was entered.
pub(super) type Offloaded = HashMap<Handle, Option<(Box<dyn Shortcut>, Direction)>>;

impl Worker {
    /// Offers the flow of a frame whose verdict was to bypass it. It is offered once, so a full map costs no more.
    pub(crate) fn offload(&mut self, frame: &Frame<'_>, map: &dyn FlowMap) -> Option<()> {
        let packet = Packet::decode(frame, &self.stages.settings.decode);
        let (handle, direction) = self.flow_of(&packet)?;
        let flow = &mut self.flows.get_mut(handle)?.flow;
        // An ICMP error belongs to a flow that it cannot describe.
        let is_candidate = flow.state == FlowState::Bypassed && flow.protocol() == packet.protocol;
        if is_candidate && !self.offloaded.contains_key(&handle) {
            let shortcut = map.insert(&packet);
            if shortcut.is_some() {
                flow.count_in_kernel(direction, Totals::default());
                self.stages.counters.plain.offloaded_flows += 1;
            } else {
                self.stages.counters.plain.flows_not_offloaded += 1;
            }
            self.offloaded.insert(handle, shortcut.map(|shortcut| (shortcut, direction)));
        }
        Some(())
    }

    /// Whether a flow that seems to have timed out is still going on in the kernel. It then gets more time.
    #[inline]
    pub(super) fn goes_on(&mut self, handle: Handle) -> bool {
        !self.offloaded.is_empty() && self.fetch_totals(handle).is_some() && self.flows.renew(handle, self.stages.now)
    }

    /// Takes a flow that is about to end out of the kernel's map.
    #[inline]
    pub(super) fn recall(&mut self, handle: Handle) {
        if !self.offloaded.is_empty() {
            self.fetch_totals(handle);
            self.offloaded.remove(&handle);
        }
    }

    #[inline(never)]
    fn fetch_totals(&mut self, handle: Handle) -> Option<()> {
        let (shortcut, onward) = self.offloaded.get_mut(&handle)?.as_mut()?;
        let flow = &mut self.flows.get_mut(handle)?.flow;
        for (direction, traffic) in [*onward, onward.opposite()].into_iter().zip(shortcut.take_traffic()) {
            flow.count_in_kernel(direction, Totals { packets: traffic.packets, bytes: traffic.bytes });
            flow.last = flow.last.max(traffic.last.unwrap_or_default());
        }
        Some(())
    }
}
