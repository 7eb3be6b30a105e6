//! What is counted for one host in one window.

use std::net::IpAddr;

use serde::{Deserialize, Serialize};
use wire::{Address, Timestamp};

use super::sketch::Smallest;
use super::{Item, Service, Sketch};

/// A host, and what sets one of its tallies apart from another.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Key {
    pub host: IpAddr,
    pub peer: Option<IpAddr>,
    pub service: Option<Service>,
    pub name: Option<Box<[u8]>>,
}

impl Key {
    #[inline]
    pub fn of(host: Address) -> Self {
        Self { host: host.to_ip(), peer: None, service: None, name: None }
    }
}

/// The most moments that a tally keeps.
pub const MOMENTS: usize = 64;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tally {
    /// Of the events that matter most. A full window forgets the tallies that have the fewest.
    pub count: u64,
    /// A second sum, such as of bytes.
    pub amount: u64,
    /// In microseconds since 1970.
    pub(super) first: u64,
    pub(super) last: u64,
    pub(super) peers: Sketch,
    pub(super) values: Sketch,
    pub(super) moments: Smallest<MOMENTS>,
}

impl Default for Tally {
    #[inline]
    fn default() -> Self {
        Self {
            count: 0,
            amount: 0,
            first: u64::MAX,
            last: 0,
            peers: Sketch::Empty,
            values: Sketch::Empty,
            moments: Smallest::default(),
        }
    }
}

impl Tally {
    #[inline]
    pub(super) fn touch(&mut self, time: Timestamp) -> &mut Self {
        (self.first, self.last) = (self.first.min(time.0), self.last.max(time.0));
        self
    }

    #[inline]
    pub fn add(&mut self, count: u64, amount: u64) -> &mut Self {
        (self.count, self.amount) = (self.count.saturating_add(count), self.amount.saturating_add(amount));
        self
    }

    #[inline]
    pub fn see_peer(&mut self, peer: Address) -> &mut Self {
        self.peers.insert_made(|| Item::Host(peer.to_ip()));
        self
    }

    #[inline]
    pub fn see_value(&mut self, value: Item) -> &mut Self {
        self.values.insert(value);
        self
    }

    #[inline]
    pub fn see_service(&mut self, service: Service) -> &mut Self {
        self.values.insert_made(|| Item::Service(service));
        self
    }

    #[inline]
    pub fn see_moment(&mut self, time: Timestamp) -> &mut Self {
        self.moments.insert(u32::try_from(time.seconds()).unwrap_or(u32::MAX));
        self
    }

    pub fn merge(&mut self, other: &Self) {
        self.add(other.count, other.amount);
        (self.first, self.last) = (self.first.min(other.first), self.last.max(other.last));
        self.peers.merge(&other.peers);
        self.values.merge(&other.values);
        self.moments.merge(&other.moments);
    }

    /// As [`Self::merge`], but a tally that is still empty takes the other's sketches without copying them.
    #[inline]
    pub fn absorb(&mut self, other: Self) {
        if *self == Self::default() { *self = other } else { self.merge(&other) }
    }

    #[inline]
    pub fn first(&self) -> Timestamp {
        Timestamp(self.first)
    }

    pub fn last(&self) -> Timestamp {
        Timestamp(self.last)
    }

    pub fn peers(&self) -> u64 {
        self.peers.count()
    }

    pub fn values(&self) -> u64 {
        self.values.count()
    }

    pub fn peer_examples(&self) -> Vec<&Item> {
        self.peers.examples()
    }

    pub fn value_examples(&self) -> Vec<&Item> {
        self.values.examples()
    }

    /// The earliest seconds in which anything was seen, in order.
    #[inline]
    pub fn moments(&self) -> &[u32] {
        self.moments.numbers()
    }
}
