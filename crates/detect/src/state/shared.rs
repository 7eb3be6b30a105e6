//! State that spans flows. Workers enter it one at a time, in packet order.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use rules::{BitScope, BitVerb, Tag, Threshold, Track};
use wire::{Address, Packet, Timestamp};

use super::variables::bit_after;
use super::{Allowance, Gate, Name, Tags, Tally, Ungated};
use crate::RuleId;

pub struct Shared {
    hosts: Mutex<Hosts>,
    /// Lets packets pass without waiting their turn while no host is tagged.
    any_tags: AtomicBool,
}

/// One host, or two in either order, or none.
type Who = [Address; 2];

pub struct Hosts {
    /// When each bit expires.
    bits: Bounded<(Who, Name), Timestamp>,
    tallies: Bounded<(Who, (RuleId, u8)), Tally>,
    tags: Bounded<Address, Tags>,
    /// Snort's activated groups, with how many packets each has taken.
    active: HashMap<u32, u32>,
}

impl Shared {
    pub fn new(memcap: u64) -> Self {
        let (bits, tallies, tags) =
            (Bounded::new(memcap, 0), Bounded::new(memcap, 0), Bounded::new(memcap, Tags::USUAL_HEAP));
        Self {
            hosts: Mutex::new(Hosts { bits, tallies, tags, active: HashMap::new() }),
            any_tags: AtomicBool::new(false),
        }
    }

    pub fn enter(&self, gate: &dyn Gate) -> MutexGuard<'_, Hosts> {
        gate.wait_turn();
        self.hosts.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn clear(&self) {
        let Hosts { bits, tallies, tags, active } = &mut *self.enter(&Ungated);
        bits.entries.clear();
        tallies.entries.clear();
        tags.entries.clear();
        active.clear();
    }

    /// `None` where the table is full.
    pub fn tag(&self, gate: &dyn Gate, host: Address, rule: RuleId, tag: Tag, now: Timestamp) -> Option<()> {
        self.enter(gate).tags.entry(host, now, Tags::is_empty)?.start(rule, tag, now);
        self.any_tags.store(true, Ordering::Relaxed);
        Some(())
    }

    #[inline]
    pub fn has_tags(&self) -> bool {
        self.any_tags.load(Ordering::Relaxed)
    }

    /// Counts a packet against its hosts' tags, and says whether to record it.
    #[inline]
    pub fn is_tagged(&self, gate: &dyn Gate, packet: &Packet<'_>) -> bool {
        self.has_tags() && {
            let tags = &mut self.enter(gate).tags.entries;
            let covered = [packet.src, packet.dst].map(|host| {
                let Entry::Occupied(mut entry) = tags.entry(host) else { return false };
                let covered = entry.get_mut().cover(packet);
                if entry.get().is_empty() {
                    entry.remove();
                }
                covered
            });
            self.any_tags.store(!tags.is_empty(), Ordering::Relaxed);
            covered.contains(&true)
        }
    }
}

/// The bits of single hosts, for an operator to see and change.
pub struct HostBits<'a>(pub(crate) &'a Shared);

impl HostBits<'_> {
    /// Says whether there was room for it.
    pub fn set(&self, host: Address, name: Name, now: Timestamp, seconds: u32) -> bool {
        let bits = &mut self.0.enter(&Ungated).bits;
        let expiry = bits.entry(([host, Address::default()], name), now, |&expiry| expiry < now);
        expiry.map(|expiry| *expiry = now.plus_seconds(seconds.into())).is_some()
    }

    pub fn unset(&self, host: Address, name: Name) {
        self.0.enter(&Ungated).bits.entries.remove(&([host, Address::default()], name));
    }

    /// The host's bits, each with the seconds that it has left.
    pub fn of(&self, host: Address, now: Timestamp) -> Vec<(Name, u64)> {
        let bits = &self.0.enter(&Ungated).bits.entries;
        let own = bits.iter().filter(|&((who, _), &expiry)| *who == [host, Address::default()] && expiry >= now);
        own.map(|(&(_, name), expiry)| (name, expiry.seconds() - now.seconds())).collect()
    }
}

fn who(track: Track, packet: &Packet<'_>) -> Who {
    match track {
        Track::Source => [packet.src, Address::default()],
        Track::Destination => [packet.dst, Address::default()],
        Track::Both => [packet.src.min(packet.dst), packet.src.max(packet.dst)],
        Track::Rule | Track::Flow => Who::default(),
    }
}

fn owner(scope: BitScope, packet: &Packet<'_>) -> Who {
    match scope {
        BitScope::SourceHost => who(Track::Source, packet),
        BitScope::DestinationHost => who(Track::Destination, packet),
        _ => who(Track::Both, packet),
    }
}

impl Hosts {
    pub fn has_bit(&self, scope: BitScope, name: Name, packet: &Packet<'_>) -> bool {
        self.bits.entries.get(&(owner(scope, packet), name)).is_some_and(|&expiry| expiry >= packet.time)
    }

    /// `None` where the table is full.
    pub fn change_bit(
        &mut self,
        scope: BitScope,
        verb: BitVerb,
        name: Name,
        seconds: u32,
        packet: &Packet<'_>,
    ) -> Option<()> {
        let (key, now) = ((owner(scope, packet), name), packet.time);
        if bit_after(verb, self.has_bit(scope, name, packet)) {
            *self.bits.entry(key, now, |&expiry| expiry < now)? = now.plus_seconds(seconds.into());
        } else {
            self.bits.entries.remove(&key);
        }
        Some(())
    }

    /// Counts a match of the rule and limit that `counter` names. `None` where the table is full.
    pub fn count(&mut self, counter: (RuleId, u8), threshold: &Threshold, packet: &Packet<'_>) -> Option<Allowance> {
        let (key, now) = ((who(threshold.track, packet), counter), packet.time);
        Some(self.tallies.entry(key, now, |tally| tally.is_spent(now))?.count(threshold, now))
    }

    pub fn activate(&mut self, group: u32) {
        self.active.insert(group, 0);
    }

    pub fn is_active(&self, group: u32) -> bool {
        self.active.contains_key(&group)
    }

    /// Counts a packet that an activated rule took, and turns the group off after `count` of them.
    pub fn spend(&mut self, group: u32, count: u32) {
        let used = self.active.entry(group).or_default();
        *used += 1;
        if *used >= count {
            self.active.remove(&group);
        }
    }
}

/// A table that makes room by forgetting spent entries, and otherwise refuses new ones.
struct Bounded<K, V> {
    /// A hash table that entries keep entering and leaving can grow to several times their size.
    entries: BTreeMap<K, V>,
    capacity: usize,
    /// A full table is swept at most once a second, so that a flood costs linear time.
    swept: Option<u64>,
}

impl<K: Ord, V: Default> Bounded<K, V> {
    /// A value also has `on_heap` bytes.
    fn new(memcap: u64, on_heap: usize) -> Self {
        // A tree's nodes may be half empty.
        Self { entries: BTreeMap::new(), capacity: memcap as usize / (2 * size_of::<(K, V)>() + on_heap), swept: None }
    }

    fn entry(&mut self, key: K, now: Timestamp, is_spent: impl Fn(&V) -> bool) -> Option<&mut V> {
        if self.entries.len() >= self.capacity && self.swept.replace(now.seconds()) != Some(now.seconds()) {
            self.entries.retain(|_, value| !is_spent(value));
        }
        let has_room = self.entries.len() < self.capacity || self.entries.contains_key(&key);
        has_room.then(|| self.entries.entry(key).or_default())
    }
}
