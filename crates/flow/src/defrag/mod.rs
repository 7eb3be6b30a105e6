//! IPv4 and IPv6 reassembly.
//!
//! Where fragments overlap, the bytes are those that the destination's operating system would keep.
//! At a limit the datagram nearest to its timeout is given up, so a flood of fragments that never
//! complete cannot shut later ones out.

mod guard;
mod partial;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use wire::{Address, DecodeSettings, Event, Fragment, Packet, Timestamp, Vlans};

use crate::{HostTable, OsPolicies};
use partial::Partial;

#[derive(Clone, Debug)]
pub struct DefragSettings {
    /// Most bytes held.
    pub memcap: usize,
    /// Most datagrams being put together.
    pub trackers: usize,
    /// Most fragments held.
    pub max_fragments: usize,
    /// Seconds to wait for a datagram's next fragment.
    pub timeout: u32,
    /// By destination, in place of `timeout`.
    pub host_timeouts: HostTable<u32>,
    pub policies: OsPolicies,
    /// Fragments on different VLANs belong to different datagrams.
    pub use_vlans: bool,
    /// Fragments are forwarded, so the receiver must not be left to put together what was not inspected.
    pub inline: bool,
    /// At a limit, a new fragment is refused, and no datagram is given up for it.
    pub keeps_oldest: bool,
}

impl Default for DefragSettings {
    fn default() -> Self {
        Self {
            memcap: 32 << 20,
            trackers: 65_535,
            max_fragments: 65_535,
            timeout: 60,
            host_timeouts: HostTable::default(),
            policies: OsPolicies::default(),
            use_vlans: true,
            inline: false,
            keeps_oldest: false,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct DefragCounters {
    pub ipv4_fragments: u64,
    pub ipv4_reassembled: u64,
    pub ipv6_fragments: u64,
    pub ipv6_reassembled: u64,
    /// Fragments refused for want of a tracker or of memory.
    pub max_trackers_reached: u64,
    /// Fragments refused because too many were held.
    pub max_frags_reached: u64,
    /// Datagrams given up to make room.
    pub evicted: u64,
    pub timed_out: u64,
    pub memuse: u64,
}

impl DefragCounters {
    /// Each value under its name in stats.
    pub fn named(&self) -> [(&'static str, u64); 9] {
        [
            ("defrag.ipv4.fragments", self.ipv4_fragments),
            ("defrag.ipv4.reassembled", self.ipv4_reassembled),
            ("defrag.ipv6.fragments", self.ipv6_fragments),
            ("defrag.ipv6.reassembled", self.ipv6_reassembled),
            ("defrag.max_trackers_reached", self.max_trackers_reached),
            ("defrag.max_frags_reached", self.max_frags_reached),
            ("defrag.tracker_hard_reuse", self.evicted),
            ("defrag.wrk.tracker_timeout", self.timed_out),
            ("defrag.memuse", self.memuse),
        ]
    }
}

/// What became of a fragment.
#[derive(Debug)]
pub enum Reassembly {
    /// There is no datagram yet. A malformed fragment has been given its event.
    Incomplete,
    Complete(Datagram),
    /// There was no room for it, which is when `defrag.memcap-policy` applies.
    Refused,
}

/// A whole datagram, behind the link headers of its first fragment.
#[derive(Debug)]
pub struct Datagram {
    frame: Vec<u8>,
    ip_offset: usize,
    /// The fragment that completed it must not be forwarded.
    is_barred: bool,
}

impl Datagram {
    /// Decodes it as a packet of its own. `last` is the fragment that completed it.
    pub fn decode<'a>(&'a self, last: &Packet<'a>, settings: &DecodeSettings) -> Packet<'a> {
        last.reassembled(&self.frame, self.ip_offset, settings)
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Key {
    src: Address,
    dst: Address,
    id: u32,
    protocol: u8,
    vlans: [u16; Vlans::MAX],
}

/// When a datagram times out, and a serial number to tell equal times apart.
type Deadline = (Timestamp, u64);

struct Tracker {
    partial: Partial,
    deadline: Deadline,
}

impl Tracker {
    fn memory(partial: &Partial) -> usize {
        // The nodes of both trees may be half empty.
        2 * size_of::<(Key, Box<Self>, Deadline, Key)>() + size_of::<Self>() + partial.heap_size()
    }
}

pub struct Defragmenter {
    settings: DefragSettings,
    /// A hash table that entries keep entering and leaving can grow to several times their size.
    trackers: BTreeMap<Key, Box<Tracker>>,
    deadlines: BTreeMap<Deadline, Key>,
    serial: u64,
    memory: usize,
    fragments: usize,
    counters: DefragCounters,
}

impl Defragmenter {
    pub fn new(settings: DefragSettings) -> Self {
        Self {
            settings,
            trackers: BTreeMap::new(),
            deadlines: BTreeMap::new(),
            serial: 0,
            memory: 0,
            fragments: 0,
            counters: DefragCounters::default(),
        }
    }

    pub fn set_memcap(&mut self, bytes: usize) {
        self.settings.memcap = bytes;
    }

    pub fn counters(&self) -> DefragCounters {
        DefragCounters { memuse: self.memory as u64, ..self.counters }
    }

    /// Takes in the packet's fragment, and adds to the packet any events that this raises.
    pub fn insert(&mut self, packet: &mut Packet<'_>) -> Reassembly {
        let Some(fragment) = packet.fragment else { return Reassembly::Incomplete };
        let is_ipv4 = packet.src.is_ipv4();
        *if is_ipv4 { &mut self.counters.ipv4_fragments } else { &mut self.counters.ipv6_fragments } += 1;
        self.expire(packet.time);

        let key = self.key(packet, &fragment);
        let held = self.take(&key);
        let mut partial = held.unwrap_or_else(|| self.start(packet));
        if partial.add(packet, &fragment).is_err() {
            self.counters.max_frags_reached += 1;
            self.keep(key, partial, packet.time);
            return refuse(packet);
        }
        if !partial.is_complete() {
            return if self.keep(key, partial, packet.time) { Reassembly::Incomplete } else { refuse(packet) };
        }
        let is_suspect = partial.guard.is_barred || partial.guard.is_doubtful;
        let datagram = partial.assemble();
        if is_suspect || datagram.is_none() {
            self.bar(packet);
        }
        let Some(datagram) = datagram else {
            packet.events.insert(by_family(packet, Event::Ipv4FragPktTooLarge, Event::Ipv6FragPktTooLarge));
            return Reassembly::Incomplete;
        };
        *if is_ipv4 { &mut self.counters.ipv4_reassembled } else { &mut self.counters.ipv6_reassembled } += 1;
        Reassembly::Complete(datagram)
    }

    /// Whether the fragment that has just been inserted, with this result, must not be forwarded.
    pub fn is_barred(&self, packet: &Packet<'_>, result: &Reassembly) -> bool {
        let tracker = || self.trackers.get(&self.key(packet, packet.fragment.as_ref()?));
        self.settings.inline
            && match result {
                Reassembly::Complete(datagram) => datagram.is_barred,
                _ => tracker().is_some_and(|tracker| tracker.partial.guard.is_barred),
            }
    }

    /// Bars all later fragments with this one's identity, as its receiver may be left with a place for other bytes.
    pub fn bar(&mut self, packet: &Packet<'_>) {
        let Some(fragment) = packet.fragment.filter(|_| self.settings.inline) else { return };
        let key = self.key(packet, &fragment);
        let mut partial = self.take(&key).unwrap_or_else(|| self.start(packet));
        partial.guard.condemn();
        self.keep(key, partial, packet.time);
    }

    fn start(&self, packet: &Packet<'_>) -> Partial {
        Partial::new(self.settings.policies.get(packet.dst.to_ip()).unwrap_or_default())
    }

    /// Gives up the datagrams that have timed out.
    pub fn expire(&mut self, now: Timestamp) {
        while self.deadlines.first_key_value().is_some_and(|(&(deadline, _), _)| deadline < now) {
            self.drop_first();
            self.counters.timed_out += 1;
        }
    }

    fn key(&self, packet: &Packet<'_>, fragment: &Fragment<'_>) -> Key {
        Key {
            src: packet.src,
            dst: packet.dst,
            id: fragment.id,
            // IPv6 fragments of one datagram may name different protocols. The first one's counts.
            protocol: by_family(packet, fragment.protocol, 0),
            vlans: if self.settings.use_vlans { packet.vlans.padded() } else { [0; Vlans::MAX] },
        }
    }

    fn take(&mut self, key: &Key) -> Option<Partial> {
        let Tracker { partial, deadline } = *self.trackers.remove(key)?;
        self.deadlines.remove(&deadline);
        self.memory -= Tracker::memory(&partial);
        self.fragments -= partial.fragments();
        Some(partial)
    }

    fn drop_first(&mut self) -> Option<Partial> {
        let (_, key) = self.deadlines.pop_first()?;
        self.take(&key)
    }

    /// Holds a datagram until its next fragment, unless it exceeds a limit all by itself.
    fn keep(&mut self, key: Key, mut partial: Partial, now: Timestamp) -> bool {
        let (mut memory, mut fragments) = (Tracker::memory(&partial), partial.fragments());
        let Some(spare_fragments) = self.settings.max_fragments.checked_sub(fragments) else {
            self.counters.max_frags_reached += 1;
            return false;
        };
        let spare = self.settings.memcap.checked_sub(memory).zip(self.settings.trackers.checked_sub(1));
        let Some((spare_memory, spare_trackers)) = spare else {
            self.counters.max_trackers_reached += 1;
            return false;
        };
        let is_full = |all: &Self| {
            all.memory > spare_memory || all.fragments > spare_fragments || all.trackers.len() > spare_trackers
        };
        let is_refused = self.settings.keeps_oldest && is_full(self);
        if is_refused {
            self.counters.max_trackers_reached += 1;
            if !partial.has_history() {
                return false;
            }
            // Its earlier fragments have gone on. An empty record of it takes no more room than it had.
            partial = partial.emptied_and_barred();
            (memory, fragments) = (Tracker::memory(&partial), 0);
        }
        while !is_refused && is_full(self) {
            self.drop_first();
            self.counters.evicted += 1;
        }
        let timeout = self.settings.host_timeouts.get(key.dst.to_ip()).unwrap_or(self.settings.timeout);
        self.serial += 1;
        let deadline = (now.plus_seconds(timeout.into()), self.serial);
        self.deadlines.insert(deadline, key);
        self.trackers.insert(key, Box::new(Tracker { partial, deadline }));
        self.memory += memory;
        self.fragments += fragments;
        !is_refused
    }
}

fn refuse(packet: &mut Packet<'_>) -> Reassembly {
    packet.events.insert(by_family(packet, Event::Ipv4FragIgnored, Event::Ipv6FragIgnored));
    Reassembly::Refused
}

fn by_family<T>(packet: &Packet<'_>, ipv4: T, ipv6: T) -> T {
    if packet.src.is_ipv4() { ipv4 } else { ipv6 }
}
