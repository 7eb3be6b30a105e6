//! What tells one flow from another.

use std::hash::BuildHasher;
use std::net::SocketAddr;

use wire::{Address, Icmpv4, Packet, Transport, Vlans, protocol};

use crate::{Direction, FlowSettings};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Endpoint {
    pub address: Address,
    /// Zero unless the protocol is TCP, UDP or SCTP.
    pub port: u16,
}

impl From<Endpoint> for SocketAddr {
    fn from(endpoint: Endpoint) -> Self {
        Self::new(endpoint.address.to_ip(), endpoint.port)
    }
}

/// Whole words, so that building and comparing one takes few loads and stores.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Key {
    /// The source's and the destination's, each with its low half first.
    addresses: [[u64; 2]; 2],
    /// What is the same in both directions: the protocol, the tunnel depth, the VLAN ids and the IP version.
    scope: u64,
    /// For each end, a port or the ICMP type that it sends.
    pub selectors: [u16; 2],
    pub spi: u32,
}

/// Where in a key's scope each part lies.
const DEPTH: u32 = 8;
const VLANS: [u32; Vlans::MAX] = [16, 32, 48];
/// Above the twelve bits of the last VLAN id.
const IS_IPV6: u64 = 1 << 63;

#[inline]
fn halves(address: Address) -> [u64; 2] {
    [address.as_u128() as u64, (address.as_u128() >> 64) as u64]
}

const ICMPV4_PAIRS: [(u8, u8); 5] = [(8, 0), (13, 14), (15, 16), (10, 9), (17, 18)];
const ICMPV6_PAIRS: [(u8, u8); 11] = [
    (128, 129),
    (130, 131),
    (133, 134),
    (135, 136),
    (139, 140),
    (141, 142),
    (144, 145),
    (146, 147),
    (148, 149),
    (152, 151),
    (157, 158),
];

/// The type of the message that answers, or is answered by, one of type `kind`.
fn counterpart(pairs: &[(u8, u8)], kind: u8) -> u16 {
    let other = pairs.iter().find_map(|&(a, b)| if a == kind { Some(b) } else { (b == kind).then_some(a) });
    other.unwrap_or(0).into()
}

impl Key {
    /// The key of the flow that the packet belongs to, with the sender as its source.
    #[inline(always)]
    pub fn of(packet: &Packet<'_>, settings: &FlowSettings) -> Option<Self> {
        let [outer, middle, inner] = packet.vlans.padded().map(u64::from);
        let vlans = outer << VLANS[0] | middle << VLANS[1] | inner << VLANS[2];
        let key = Self {
            addresses: [halves(packet.src), halves(packet.dst)],
            scope: u64::from(packet.protocol)
                | if settings.track_tunnel_depth { u64::from(packet.depth) << DEPTH } else { 0 }
                | if settings.track_vlans { vlans } else { 0 }
                | if packet.src.is_ipv6() { IS_IPV6 } else { 0 },
            selectors: [packet.src_port, packet.dst_port],
            spi: 0,
        };
        match packet.transport {
            Transport::Tcp(_) | Transport::Udp(_) | Transport::Sctp(_) => Some(key),
            Transport::Esp(esp) => Some(Self { spi: esp.spi(), ..key }),
            Transport::Icmpv4(icmp) => key.with_icmpv4(icmp),
            Transport::Icmpv6(icmp) => {
                let own = u16::from_le_bytes([icmp.kind(), icmp.code()]);
                Some(Self { selectors: [own, counterpart(&ICMPV6_PAIRS, icmp.kind())], ..key })
            }
            Transport::None => (packet.tunnel.is_some() && packet.protocol != protocol::GRE).then_some(key),
        }
    }

    #[inline(always)]
    fn with_icmpv4(self, icmp: Icmpv4<'_>) -> Option<Self> {
        if !icmp.is_error() {
            return Some(Self { selectors: [icmp.kind().into(), counterpart(&ICMPV4_PAIRS, icmp.kind())], ..self });
        }
        // "Unreachable" counts as an answer to the packet that it quotes.
        let quoted = icmp.embedded().filter(|quoted| {
            icmp.kind() == Icmpv4::UNREACHABLE && matches!(quoted.protocol, protocol::TCP | protocol::UDP)
        })?;
        Some(Self {
            addresses: [halves(quoted.dst), halves(quoted.src)],
            scope: self.scope & !(0xff | IS_IPV6) | u64::from(quoted.protocol),
            selectors: [quoted.dst_port, quoted.src_port],
            ..self
        })
    }

    #[inline]
    pub fn protocol(&self) -> u8 {
        self.scope as u8
    }

    pub fn depth(&self) -> u8 {
        (self.scope >> DEPTH) as u8
    }

    /// That of the source (0) or of the destination (1).
    #[inline]
    pub fn address(&self, end: usize) -> Address {
        let [low, high] = self.addresses[end];
        if self.scope & IS_IPV6 == 0 {
            Address::ipv4(low as u32)
        } else {
            Address::ipv6(u128::from(high) << 64 | u128::from(low))
        }
    }

    pub fn reverse(&mut self) {
        self.addresses.reverse();
        self.selectors.reverse();
    }

    /// The direction of a packet with key `packet` in the flow with this key, if it belongs there.
    #[inline]
    pub fn direction_of(&self, packet: &Self) -> Option<Direction> {
        // Packets of the two directions alternate at random, so nothing here branches on which this is.
        let differs = |own: usize, its: usize| {
            (self.addresses[own][0] ^ packet.addresses[its][0])
                | (self.addresses[own][1] ^ packet.addresses[its][1])
                | u64::from(self.selectors[own] ^ packet.selectors[its])
        };
        let sender = usize::from(differs(0, 0) != 0);
        let ends = differs(sender, 0) | differs(1 - sender, 1);
        let belongs = (self.scope ^ packet.scope) | u64::from(self.spi ^ packet.spi) | ends == 0;
        belongs.then_some(Direction::BOTH[sender])
    }

    /// The same for both directions.
    #[inline(always)]
    pub fn hash(&self, state: &impl BuildHasher) -> u64 {
        let of_end = |end: usize| {
            let [low, high] = self.addresses[end];
            state.hash_one((low, high, self.scope, u64::from(self.selectors[end]) << 32 | u64::from(self.spi)))
        };
        of_end(0).wrapping_add(of_end(1))
    }

    /// A number that depends on the key and `salt` alone, on every machine and in every version.
    pub fn fingerprint(&self, salt: u64) -> u64 {
        // Each step is the finaliser of SplitMix64.
        let mix = |state: u64, word: u64| {
            let state = (state ^ word).wrapping_add(0x9e37_79b9_7f4a_7c15);
            let state = (state ^ (state >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
            let state = (state ^ (state >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
            state ^ (state >> 31)
        };
        self.words().into_iter().flat_map(|word| [word as u64, (word >> 64) as u64]).fold(mix(0, salt), mix)
    }

    #[inline]
    fn words(&self) -> [u128; 3] {
        let [a, b] = [0, 1].map(|end| (self.address(end).as_u128(), self.selectors[end]));
        let (low, high) = if a <= b { (a, b) } else { (b, a) };
        let (protocol, depth, spi) = (self.protocol(), self.depth(), self.spi);
        let vlans = VLANS.map(|shift| ((self.scope & !IS_IPV6) >> shift) as u16);
        let selectors = u64::from(low.1) | u64::from(high.1) << 16 | u64::from(spi) << 32;
        let path = vlans.iter().fold(u64::from(protocol) << 8 | u64::from(depth), |all, &id| all << 16 | u64::from(id));
        [low.0, high.0, u128::from(selectors) << 64 | u128::from(path)]
    }
}
