//! The flow table of one worker.
//!
//! Flows live in a slab, found through a keyed hash index. Packets never touch the timers: a flow is looked at when
//! its timeout might have passed, and put back if it has been active since. No order depends on the hash key.

mod index;
#[cfg(test)]
mod tests;
mod timers;

use foldhash::fast::RandomState;
use wire::{Packet, Timestamp, protocol};

use self::index::Index;
use self::timers::Timers;
use crate::Slab;
use crate::key::Key;
use crate::{Direction, EndReason, Flow, FlowSettings, FlowState, FlowTimeouts, counters};

counters! {
    FlowCounters {
        memcap = "flow.memcap",
        total = "flow.total",
        active = "flow.active",
        tcp = "flow.tcp",
        udp = "flow.udp",
        icmpv4 = "flow.icmpv4",
        icmpv6 = "flow.icmpv6",
        tcp_reuse = "flow.tcp_reuse",
        forced = "flow.get_used",
        ended_new = "flow.end.state.new",
        ended_established = "flow.end.state.established",
        ended_closed = "flow.end.state.closed",
        ended_bypassed = "flow.end.state.local_bypassed",
        ended_in_kernel = "flow.end.state.capture_bypassed",
        timed_out = "flow.mgr.flows_timeout",
        emergencies = "flow.emerg_mode_entered",
        emergencies_over = "flow.emerg_mode_over",
        memory = "flow.memuse",
    }
}

/// For each flow that the table can hold. Past that, the stale ones are dropped.
const TIMERS_PER_FLOW: usize = 3;

/// A flow beside the upper layers' state, so that both can be borrowed at once.
pub struct Entry<T> {
    pub flow: Flow,
    pub upper: T,
    /// The second under which the timers list it.
    due: u64,
}

/// A flow's place in the table, good until the flow is removed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Handle(u32);

/// A packet's key and its hash.
#[derive(Clone, Copy, Debug)]
pub struct Lookup {
    key: Key,
    hash: u64,
    /// Where the flow probably is, once [`FlowTable::guess`] has looked.
    pub likely: Handle,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Found {
    Flow(Handle, Direction),
    /// This flow has the packet's key, but is over. Remove it and insert another.
    Over(Handle, EndReason),
    Nothing,
}

pub struct FlowTable<T> {
    settings: FlowSettings,
    hasher: RandomState,
    index: Index,
    entries: Slab<Entry<T>>,
    timers: Timers,
    capacity: usize,
    emergency: bool,
    /// The id of the flow removed last, so that a successor with the same key and time gets another.
    last_removed: u64,
    pub counters: FlowCounters,
}

impl<T> FlowTable<T> {
    /// An entry with its share of the index and the timers.
    const BYTES_PER_FLOW: u64 = size_of::<Entry<T>>() as u64 + 32;

    pub fn new(settings: FlowSettings) -> Self {
        Self {
            capacity: Self::capacity_within(settings.memcap, &settings),
            settings,
            hasher: RandomState::default(),
            index: Index::new(),
            entries: Slab::default(),
            timers: Timers::default(),
            emergency: false,
            last_removed: 0,
            counters: FlowCounters::default(),
        }
    }

    fn capacity_within(memcap: u64, settings: &FlowSettings) -> usize {
        (memcap / (Self::BYTES_PER_FLOW + settings.kept_elsewhere)).clamp(1, u64::from(u32::MAX)) as usize
    }

    pub fn set_memcap(&mut self, bytes: u64) {
        self.capacity = Self::capacity_within(bytes, &self.settings);
    }

    /// `None` for a packet of a kind that belongs to no flow.
    #[inline(always)]
    pub fn lookup(&self, packet: &Packet<'_>) -> Option<Lookup> {
        let key = Key::of(packet, &self.settings)?;
        Some(Lookup { hash: key.hash(&self.hasher), key, likely: Handle(u32::MAX) })
    }

    /// The memory that finding the flow reads first. This and the next four are for fetching ahead.
    #[inline]
    pub fn first_slots(&self, lookup: &Lookup) -> Option<&impl Sized> {
        self.index.part(lookup.hash).home(lookup.hash)
    }

    /// The same for removing a flow.
    #[inline]
    pub fn slots_of(&self, flow: &Flow) -> Option<&impl Sized> {
        let hash = flow.key.hash(&self.hasher);
        self.index.part(hash).home(hash)
    }

    /// Notes where the flow probably is, without reading the flow.
    #[inline]
    pub fn guess(&self, lookup: &mut Lookup) {
        lookup.likely = Handle(self.index.part(lookup.hash).guess(lookup.hash));
    }

    /// The flow that [`Self::expired`] will probably look at after that many others.
    #[inline]
    pub fn expiring(&self, after: usize) -> Option<Handle> {
        self.timers.peek(after).map(Handle)
    }

    #[inline]
    pub fn place(&self, handle: Handle) -> Option<&Option<Entry<T>>> {
        self.entries.slot(handle.0)
    }

    #[inline]
    pub fn find(&self, lookup: &Lookup, packet: &Packet<'_>) -> Found {
        let found = self.flow_at(lookup.likely.0, lookup).or_else(|| self.search(lookup));
        let Some((handle, Entry { flow, due, .. }, direction)) = found else { return Found::Nothing };
        // A flow is never listed later than it times out, so most packets need no look at the timeouts.
        if packet.time >= Timestamp::new(due - 1, 0) && packet.time >= deadline(flow, self.timeouts()) {
            Found::Over(handle, EndReason::Timeout)
        } else if packet.tcp().is_some_and(|tcp| crate::tcp::starts_anew(flow, &tcp, direction)) {
            Found::Over(handle, EndReason::TcpReuse)
        } else {
            Found::Flow(handle, direction)
        }
    }

    #[inline(always)]
    fn flow_at(&self, index: u32, lookup: &Lookup) -> Option<(Handle, &Entry<T>, Direction)> {
        let entry = self.entries.get(index)?;
        Some((Handle(index), entry, entry.flow.key.direction_of(&lookup.key)?))
    }

    #[inline(never)]
    fn search(&self, lookup: &Lookup) -> Option<(Handle, &Entry<T>, Direction)> {
        self.index.part(lookup.hash).find(lookup.hash, |index| self.flow_at(index, lookup))
    }

    /// Whether the packet may start a flow. An ICMP error only joins one.
    #[inline]
    pub fn may_start(lookup: &Lookup, packet: &Packet<'_>) -> bool {
        lookup.key.protocol() == packet.protocol
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        self.index.len() >= self.capacity
    }

    /// In a full table, declares an emergency and picks the flow that is nearest its timeout, to be removed, if that
    /// comes by the given second.
    pub fn crowded_out(&mut self, second: u64) -> Option<Handle> {
        if !self.is_full() {
            return None;
        }
        self.counters.memcap += 1;
        if !self.emergency {
            self.emergency = true;
            self.counters.emergencies += 1;
            (0..self.entries.end).for_each(|index| self.reschedule(Handle(index)));
        }
        self.next_due(second)
    }

    /// Starts a flow whose client sent `packet`. The packet is not counted yet.
    #[inline]
    pub fn insert(&mut self, lookup: &Lookup, packet: &Packet<'_>, upper: T) -> Handle {
        let mut flow = Flow::new(lookup.key, packet, 0);
        if flow.id == self.last_removed {
            flow = Flow::new(lookup.key, packet, packet.number);
        }
        match flow.protocol() {
            protocol::TCP => self.counters.tcp += 1,
            protocol::UDP => self.counters.udp += 1,
            protocol::ICMP => self.counters.icmpv4 += 1,
            protocol::ICMPV6 => self.counters.icmpv6 += 1,
            _ => {}
        }
        self.counters.total += 1;

        let due = due(&flow, self.timeouts());
        let index = self.entries.insert(Entry { flow, upper, due });
        self.timers.add(due, index);
        if self.timers.entries > TIMERS_PER_FLOW * self.capacity.max(self.index.len()) {
            self.drop_stale_timers();
        }
        self.index.insert(lookup.hash, index);
        self.measure();
        Handle(index)
    }

    /// The flow at `handle`, unless another has taken its place.
    pub fn still_there(&mut self, handle: Handle, id: u64) -> Option<&mut Entry<T>> {
        self.get_mut(handle).filter(|entry| entry.flow.id == id)
    }

    #[inline]
    pub fn get_mut(&mut self, handle: Handle) -> Option<&mut Entry<T>> {
        self.entries.get_mut(handle.0)
    }

    /// To be called when a flow's state has changed, as its timeout may now be shorter.
    pub fn reschedule(&mut self, handle: Handle) {
        let timeouts = *self.timeouts();
        let Some(entry) = self.entries.get_mut(handle.0) else { return };
        let due = due(&entry.flow, &timeouts);
        if due < entry.due {
            entry.due = due;
            self.timers.add(due, handle.0);
        }
    }

    /// Keeps a flow that was found to have timed out, if news of it has since put its timeout after `now`.
    pub fn renew(&mut self, handle: Handle, now: Timestamp) -> bool {
        let timeouts = *self.timeouts();
        let Some(entry) = self.entries.get_mut(handle.0).filter(|entry| now < deadline(&entry.flow, &timeouts)) else {
            return false;
        };
        entry.due = due(&entry.flow, &timeouts);
        self.timers.add(entry.due, handle.0);
        true
    }

    /// The next flow that has timed out by `now`, to be removed.
    pub fn expired(&mut self, now: Timestamp) -> Option<Handle> {
        self.next_due(now.seconds())
    }

    /// Every place in the table. Some may be empty.
    pub fn handles(&self) -> impl Iterator<Item = Handle> + Clone + use<T> {
        (0..self.entries.end).map(Handle)
    }

    pub fn remove(&mut self, handle: Handle, reason: EndReason) -> Option<Entry<T>> {
        let mut entry = self.entries.remove(handle.0)?;
        self.index.remove(entry.flow.key.hash(&self.hasher), handle.0);
        self.last_removed = entry.flow.id;
        entry.flow.emergency = self.emergency;

        let counters = &mut self.counters;
        match reason {
            EndReason::Timeout => counters.timed_out += 1,
            EndReason::Forced => counters.forced += 1,
            EndReason::TcpReuse => counters.tcp_reuse += 1,
            EndReason::Shutdown => {}
        }
        *match entry.flow.state {
            FlowState::New => &mut counters.ended_new,
            FlowState::Established => &mut counters.ended_established,
            FlowState::Closed => &mut counters.ended_closed,
            FlowState::Bypassed if entry.flow.in_kernel().is_some() => &mut counters.ended_in_kernel,
            FlowState::Bypassed => &mut counters.ended_bypassed,
        } += 1;

        let recovered = self.capacity * (100 - usize::from(self.settings.emergency_recovery.clamp(1, 100))) / 100;
        if self.emergency && self.index.len() <= recovered && reason != EndReason::Forced {
            self.emergency = false;
            counters.emergencies_over += 1;
        }
        self.measure();
        Some(entry)
    }

    /// Flows that end before their time leave entries behind, as fast as a flood can replace them.
    #[cold]
    fn drop_stale_timers(&mut self) {
        let mut is_listed = vec![false; self.entries.end as usize];
        self.timers.retain(|second, index| {
            self.entries.get(index).is_some_and(|entry| entry.due == second)
                && !std::mem::replace(&mut is_listed[index as usize], true)
        });
    }

    fn next_due(&mut self, second: u64) -> Option<Handle> {
        loop {
            let (listed, index) = self.timers.take(second)?;
            let timeouts = *self.timeouts();
            let Some(entry) = self.entries.get_mut(index).filter(|entry| entry.due == listed) else { continue };
            entry.due = due(&entry.flow, &timeouts);
            if entry.due <= listed {
                return Some(Handle(index));
            }
            self.timers.add(entry.due, index);
        }
    }

    #[inline]
    fn timeouts(&self) -> &FlowTimeouts {
        if self.emergency { &self.settings.emergency_timeouts } else { &self.settings.timeouts }
    }

    fn measure(&mut self) {
        self.counters.active = self.index.len() as u64;
        self.counters.memory = self.counters.active * (Self::BYTES_PER_FLOW + self.settings.kept_elsewhere);
    }
}

#[inline]
fn deadline(flow: &Flow, timeouts: &FlowTimeouts) -> Timestamp {
    flow.last.plus_seconds(timeouts.seconds(flow.protocol(), flow.state).into())
}

/// The first whole second after the deadline.
fn due(flow: &Flow, timeouts: &FlowTimeouts) -> u64 {
    deadline(flow, timeouts).seconds() + 1
}
