//! A host that takes whatever reaches it: the most credulous end that a firewall has to protect.

use std::collections::{BTreeMap, HashMap};

use wire::tcp_flags::{RST, SYN};
use wire::{Checksum, DecodeSettings, Packet};

/// A packet with this time to live gets past the firewall, but not as far as the receiver.
pub const SHORT_TTL: u8 = 1;

pub struct Receiver {
    /// Whether later bytes replace earlier ones that have not been delivered.
    prefers_later: bool,
    first_seq: u32,
    datagrams: HashMap<u32, (Pieces, Option<usize>)>,
    stream: Pieces,
    pub delivered: Vec<u8>,
}

#[derive(Default)]
struct Pieces(BTreeMap<usize, u8>);

impl Pieces {
    fn add(&mut self, start: usize, bytes: &[u8], prefers_later: bool) {
        for (at, &byte) in (start..).zip(bytes) {
            if prefers_later || !self.0.contains_key(&at) {
                self.0.insert(at, byte);
            }
        }
    }

    fn run_from(&self, start: usize) -> Vec<u8> {
        (start..).map_while(|at| self.0.get(&at).copied()).collect()
    }
}

impl Receiver {
    pub fn new(first_seq: u32, prefers_later: bool) -> Self {
        Self { prefers_later, first_seq, datagrams: HashMap::new(), stream: Pieces::default(), delivered: Vec::new() }
    }

    pub fn take(&mut self, packet: &Packet<'_>) {
        if packet.ttl() == Some(SHORT_TTL) {
            return;
        }
        if let Some(inner) = packet.inner(&DecodeSettings::default()) {
            self.take(&inner);
        } else if let Some(fragment) = packet.fragment {
            let (pieces, length) = self.datagrams.entry(fragment.id).or_default();
            pieces.add(fragment.offset.into(), fragment.data, self.prefers_later);
            if !fragment.more {
                *length = Some(usize::from(fragment.offset) + fragment.data.len());
            }
            if let Some(whole) = length.and_then(|length| pieces.run_from(0).get(..length).map(<[u8]>::to_vec)) {
                self.datagrams.remove(&fragment.id);
                let [src, dst] = [packet.src, packet.dst].map(|address| address.to_ip().to_string());
                self.take(&super::decode(&testkit::ip(&src, &dst, fragment.protocol, whole).frame()));
            }
        } else if let Some(tcp) = packet.tcp().filter(|tcp| tcp.flags() & RST == 0)
            && packet.transport_checksum() == Some(Checksum::Valid)
        {
            let start = tcp.seq().wrapping_add(u32::from(tcp.flags() & SYN != 0)).wrapping_sub(self.first_seq);
            self.stream.add(start as usize, packet.payload, self.prefers_later);
            self.delivered.extend(self.stream.run_from(self.delivered.len()));
        }
    }
}
