//! From a frame to its packets, and from each packet to its flow.

use flow::defrag::Reassembly;
use flow::{Direction, EndReason, Exception, ExceptionPolicy, FlowState, FlowTable, Found, Handle, Lookup};
use wire::{Origin, Packet};

use super::Worker;
use super::stages::{Upper, Visit};
use super::verdict::{DropReason, Fate};

impl Worker {
    #[inline]
    pub(super) fn handle_frame(&mut self, packet: &mut Packet<'_>, lookup: Option<&Lookup>) {
        self.stages.arrive(packet);
        let fate = self.handle(packet, lookup, None);
        self.stages.counters.verdict(fate.verdict, fate.reason);
    }

    /// `outer` is the frame that the packet came out of, if it is not one itself.
    #[inline]
    fn handle(&mut self, packet: &mut Packet<'_>, lookup: Option<&Lookup>, outer: Option<&Packet<'_>>) -> Fate {
        let has_contents = packet.fragment.is_some() || packet.tunnel.is_some();
        let inherited = has_contents.then(|| self.handle_contents(packet, outer));
        self.stages.counters.packet(packet);

        let mut visit = Visit::new(packet, outer);
        // Copying a fate that was just made would wait for every earlier store, so most packets have none to copy.
        if let Some(fate) = inherited {
            visit.fate = fate;
        }
        let found = lookup.and_then(|lookup| self.find_flow(lookup, packet, &mut visit.fate));
        let mut closing = None;
        match found.and_then(|(handle, direction)| Some((handle, direction, self.flows.get_mut(handle)?))) {
            Some((handle, direction, entry)) => {
                let state = entry.flow.state;
                visit.direction = direction;
                self.current = Some(handle);
                self.stages.watch_before(&visit, &entry.flow, &entry.upper);
                self.stages.in_flow(&mut visit, &mut entry.flow, &mut entry.upper);
                self.stages.watch_after(&visit, &entry.flow, &entry.upper, state);
                self.current = None;
                let closes = entry.flow.state == FlowState::Closed && !entry.upper.is_closed;
                closing = closes.then_some(handle);
                if entry.flow.state != state {
                    self.flows.reschedule(handle);
                }
            }
            None => self.stages.without_flow(&mut visit),
        }
        if visit.fate.verdict.drop | visit.fate.bypass | visit.fate.edited {
            self.stages.enforce(&visit);
            if visit.fate.reason.is_some_and(|reason| reason != DropReason::DefragMemcap) {
                self.defragmenter.bar(packet);
            }
        }
        if let Some(handle) = closing {
            self.note_closing(handle);
        }
        visit.fate
    }

    /// Handles the packet that this one carries or completes. Decoding bounds how deep that goes.
    #[inline(never)]
    fn handle_contents(&mut self, packet: &mut Packet<'_>, outer: Option<&Packet<'_>>) -> Fate {
        let mut fate = Fate::default();
        let reassembly = self.defragmenter.insert(packet);
        if self.defragmenter.is_barred(packet, &reassembly) && !matches!(reassembly, Reassembly::Refused) {
            fate.drop(DropReason::DefragError);
        }
        let decode = &self.stages.settings.decode;
        let inner = match &reassembly {
            Reassembly::Complete(datagram) => Some(datagram.decode(packet, decode)),
            Reassembly::Incomplete => packet.inner(decode),
            Reassembly::Refused => {
                self.stages.except(Exception::DefragMemcap, &mut fate, None);
                None
            }
        };
        if let Some(mut inner) = inner {
            let lookup = self.flows.lookup(&inner);
            if self.handle(&mut inner, lookup.as_ref(), outer.or(Some(packet))).verdict.drop {
                fate.inner_dropped = true;
            }
            // Suricata leaves the others shut, so that rules for it may look for their contents in the payload.
            packet.is_wrapping = matches!(inner.origin, Origin::Vxlan | Origin::Geneve | Origin::Teredo);
        }
        fate
    }

    #[inline]
    fn find_flow(&mut self, lookup: &Lookup, packet: &Packet<'_>, fate: &mut Fate) -> Option<(Handle, Direction)> {
        match self.flows.find(lookup, packet) {
            Found::Flow(handle, direction) => return Some((handle, direction)),
            Found::Over(handle, EndReason::Timeout) if self.goes_on(handle) => {
                return self.find_renewed(lookup, packet, fate);
            }
            Found::Over(handle, reason) => self.end_flow(handle, reason),
            Found::Nothing => {}
        }
        self.start_flow(lookup, packet, fate)
    }

    #[inline(never)]
    fn start_flow(&mut self, lookup: &Lookup, packet: &Packet<'_>, fate: &mut Fate) -> Option<(Handle, Direction)> {
        if !FlowTable::<Upper>::may_start(lookup, packet) {
            return None;
        }
        if self.flows.is_full() {
            self.make_room(packet, fate)?;
        }
        if self.stages.settings.live {
            self.note_stray(packet);
        }
        if packet.depth > 0 && self.tunnelled.is_elsewhere_too(packet) {
            self.stages.counters.plain.split_flows += 1;
        }
        if let Some(is_home) = &self.stages.settings.home_net {
            self.stages.counters.plain.home_flows += u64::from(is_home(packet.src) || is_home(packet.dst));
        }
        Some((self.flows.insert(lookup, packet, Upper::default()), Direction::ToServer))
    }

    #[cold]
    fn find_renewed(&mut self, lookup: &Lookup, packet: &Packet<'_>, fate: &mut Fate) -> Option<(Handle, Direction)> {
        self.find_flow(lookup, packet, fate)
    }

    /// With a `flow.memcap-policy`, only a flow that has timed out gives way. If none has, the policy applies.
    #[cold]
    fn make_room(&mut self, packet: &Packet<'_>, fate: &mut Fate) -> Option<()> {
        let has_policy = self.stages.settings.exceptions.get(Exception::FlowMemcap) != ExceptionPolicy::Ignore;
        let (by, reason) =
            if has_policy { (packet.time.seconds(), EndReason::Timeout) } else { (u64::MAX, EndReason::Forced) };
        let mut victim = self.flows.crowded_out(by);
        while has_policy && victim.is_some_and(|victim| self.goes_on(victim)) {
            victim = self.flows.expired(packet.time);
        }
        if victim.is_none() {
            self.stages.except(Exception::FlowMemcap, fate, None);
        }
        victim.map(|victim| self.end_flow(victim, reason))
    }
}
