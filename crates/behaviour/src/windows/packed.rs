//! A key and its tally in a quarter of the space, for the many that concern one IPv4 host, one peer and one service.
//!
//! A scan or a flood from forged addresses begins a tally in several detectors with each packet, and most of the cost of
//! that is fresh memory.

use std::net::{IpAddr, Ipv4Addr};

use wire::Timestamp;

use super::{Item, Key, Service, Sketch, Tally};

/// The host, the peer and the service. Here and below, zero stands for none.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PackedKey([u32; 3]);

#[derive(Clone, Copy, Debug)]
pub struct Packed {
    pub key: PackedKey,
    first: u64,
    /// The microseconds from the first event to the last.
    span: u32,
    amount: u32,
    peer: u32,
    service: u32,
    pub count: u16,
    /// Whether its moments hold the second of its first event. They hold no other.
    has_moment: bool,
}

/// These take references: a copy would be read whole, and so wait until its parts and all stores before them are done.
#[inline(always)]
fn pack_host(host: &IpAddr) -> Option<u32> {
    let IpAddr::V4(host) = host else { return None };
    Some(host.to_bits()).filter(|&bits| bits != 0)
}

#[inline(always)]
fn unpack_host(bits: u32) -> Option<IpAddr> {
    (bits != 0).then(|| Ipv4Addr::from_bits(bits).into())
}

#[inline(always)]
fn pack_service(service: &Service) -> u32 {
    1 << 24 | u32::from(service.protocol) << 16 | u32::from(service.port)
}

#[inline(always)]
fn unpack_service(bits: u32) -> Option<Service> {
    (bits != 0).then_some(Service { protocol: (bits >> 16) as u8, port: bits as u16 })
}

impl PackedKey {
    #[inline(always)]
    pub fn of(key: &Key) -> Option<Self> {
        let (host, peer) = (pack_host(&key.host)?, key.peer.as_ref().map_or(Some(0), pack_host)?);
        key.name.is_none().then(|| Self([host, peer, key.service.as_ref().map_or(0, pack_service)]))
    }

    #[inline(always)]
    pub fn as_number(self) -> u128 {
        self.0.into_iter().fold(0, |number, word| number << 32 | u128::from(word))
    }

    #[inline(always)]
    pub fn unpack(self) -> Key {
        let [host, peer, service] = self.0;
        Key {
            host: Ipv4Addr::from_bits(host).into(),
            peer: unpack_host(peer),
            service: unpack_service(service),
            name: None,
        }
    }
}

impl Packed {
    #[inline(always)]
    pub fn of(key: PackedKey, tally: &Tally) -> Option<Self> {
        Some(Self {
            key,
            first: tally.first,
            span: tally.last.checked_sub(tally.first)?.try_into().ok()?,
            amount: tally.amount.try_into().ok()?,
            count: tally.count.try_into().ok()?,
            peer: match &tally.peers {
                Sketch::Empty => 0,
                Sketch::One(Item::Host(peer)) => pack_host(peer)?,
                _ => return None,
            },
            service: match &tally.values {
                Sketch::Empty => 0,
                Sketch::One(Item::Service(service)) => pack_service(service),
                _ => return None,
            },
            has_moment: match *tally.moments() {
                [] => false,
                [second] if u64::from(second) == tally.first().seconds() => true,
                _ => return None,
            },
        })
    }

    #[inline(always)]
    pub fn tally(&self) -> Tally {
        let mut tally = Tally {
            count: self.count.into(),
            amount: self.amount.into(),
            first: self.first,
            last: self.first + u64::from(self.span),
            peers: unpack_host(self.peer).map_or(Sketch::Empty, |peer| Sketch::One(Item::Host(peer))),
            values: unpack_service(self.service).map_or(Sketch::Empty, |service| Sketch::One(Item::Service(service))),
            moments: Default::default(),
        };
        if self.has_moment {
            tally.see_moment(Timestamp(self.first));
        }
        tally
    }
}
