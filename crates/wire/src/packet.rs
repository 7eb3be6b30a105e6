//! A decoded packet.

use crate::{
    Address, Arp, Esp, Ethernet, Event, Events, Frame, Icmpv4, Icmpv6, Ipv4, Ipv6, Layers, LinkType, Sctp, Tcp,
    Timestamp, Udp,
};

/// One frame, or the packet inside a tunnel, or a reassembled datagram, with its headers located.
#[derive(Clone, Copy, Debug)]
pub struct Packet<'a> {
    /// All of the packet, from its link header on.
    pub data: &'a [u8],
    pub wire_length: u32,
    pub time: Timestamp,
    /// The number of the frame that it came in.
    pub number: u64,
    pub link: LinkType,
    pub origin: Origin,
    /// How many tunnels it lies inside.
    pub depth: u8,
    /// How many link and IP headers lead here, those of the packets around it included.
    pub header_count: u8,
    pub ethernet: Option<Ethernet<'a>>,
    pub vlans: Vlans,
    pub network: Network<'a>,
    pub src: Address,
    pub dst: Address,
    /// The IP protocol, after any IPv6 extension headers.
    pub protocol: u8,
    /// `None` in fragments, and where the header is malformed or of another protocol.
    pub transport: Transport<'a>,
    /// Zero unless the transport is TCP, UDP or SCTP.
    pub src_port: u16,
    pub dst_port: u16,
    /// What follows the transport header.
    pub payload: &'a [u8],
    pub events: Events,
    /// A header was too malformed to go on.
    pub invalid: bool,
    pub layers: Layers,
    /// The EtherType at which decoding stopped because it is not known.
    pub unknown_ether_type: Option<u16>,
    pub fragment: Option<Fragment<'a>>,
    /// The packet that this one carries. `Packet::inner` decodes it.
    pub tunnel: Option<Tunnel<'a>>,
    /// That packet has been inspected in place of this one's payload.
    pub is_wrapping: bool,
}

impl<'a> Packet<'a> {
    /// A packet of which nothing has been decoded yet.
    #[inline]
    pub fn new(frame: &Frame<'a>) -> Self {
        Self {
            data: frame.data,
            wire_length: frame.wire_length,
            time: frame.time,
            number: frame.number,
            link: frame.link,
            origin: Origin::Wire,
            depth: 0,
            header_count: 0,
            ethernet: None,
            vlans: Vlans::default(),
            network: Network::None,
            src: Address::default(),
            dst: Address::default(),
            protocol: 0,
            transport: Transport::None,
            src_port: 0,
            dst_port: 0,
            payload: &[],
            events: Events::default(),
            invalid: false,
            layers: Layers::default(),
            unknown_ether_type: None,
            fragment: None,
            tunnel: None,
            is_wrapping: false,
        }
    }

    pub fn frame(&self) -> Frame<'a> {
        Frame { data: self.data, wire_length: self.wire_length, time: self.time, link: self.link, number: self.number }
    }

    #[inline]
    pub fn is_ip(&self) -> bool {
        matches!(self.network, Network::Ipv4(_) | Network::Ipv6(_))
    }

    /// The IPv4 time to live or the IPv6 hop limit.
    #[inline]
    pub fn ttl(&self) -> Option<u8> {
        match self.network {
            Network::Ipv4(ip) => Some(ip.ttl()),
            Network::Ipv6(ip) => Some(ip.hop_limit()),
            _ => None,
        }
    }

    #[inline]
    pub fn tcp(&self) -> Option<Tcp<'a>> {
        match self.transport {
            Transport::Tcp(tcp) => Some(tcp),
            _ => None,
        }
    }

    /// Raises an event that makes the packet invalid.
    #[cold]
    pub fn reject(&mut self, event: Event) {
        self.events.insert(event);
        self.invalid = true;
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Network<'a> {
    None,
    Ipv4(Ipv4<'a>),
    Ipv6(Ipv6<'a>),
    Arp(Arp<'a>),
}

#[derive(Clone, Copy, Debug)]
pub enum Transport<'a> {
    None,
    Tcp(Tcp<'a>),
    Udp(Udp<'a>),
    Icmpv4(Icmpv4<'a>),
    Icmpv6(Icmpv6<'a>),
    Sctp(Sctp<'a>),
    Esp(Esp<'a>),
}

/// Where a packet came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Origin {
    Wire,
    Gre,
    /// Directly inside IPv4.
    Ipv4,
    /// Directly inside IPv6.
    Ipv6,
    Teredo,
    Vxlan,
    Geneve,
    Gtp,
    Ayiya,
    Defrag,
}

impl Origin {
    /// EVE's `pkt_src`.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Wire => "wire/pcap",
            Self::Gre => "gre tunnel",
            Self::Ipv4 => "ipv4 tunnel",
            Self::Ipv6 => "ipv6 tunnel",
            Self::Teredo => "teredo tunnel",
            Self::Vxlan => "vxlan encapsulation",
            Self::Geneve => "geneve encapsulation",
            Self::Gtp => "gtp tunnel",
            Self::Ayiya => "ayiya tunnel",
            Self::Defrag => "defrag",
        }
    }
}

/// VLAN ids, outermost first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Vlans {
    ids: [u16; Self::MAX],
    count: u8,
}

impl Vlans {
    pub const MAX: usize = 3;

    /// Adds an inner tag, and says whether there was room.
    #[inline]
    pub fn push(&mut self, id: u16) -> bool {
        let Some(slot) = self.ids.get_mut(usize::from(self.count)) else { return false };
        *slot = id;
        self.count += 1;
        true
    }

    #[inline]
    pub fn as_slice(&self) -> &[u16] {
        self.ids.get(..usize::from(self.count)).unwrap_or_default()
    }

    /// The ids, padded with zeros.
    #[inline]
    pub fn padded(&self) -> [u16; Self::MAX] {
        self.ids
    }
}

/// A piece of an IP datagram.
#[derive(Clone, Copy, Debug)]
pub struct Fragment<'a> {
    pub id: u32,
    /// Where `data` belongs in the datagram's payload, in bytes.
    pub offset: u16,
    /// More fragments follow.
    pub more: bool,
    /// What the reassembled payload starts with.
    pub protocol: u8,
    pub data: &'a [u8],
}

/// A packet inside another.
#[derive(Clone, Copy, Debug)]
pub struct Tunnel<'a> {
    pub origin: Origin,
    pub(crate) header: Header,
    pub data: &'a [u8],
}

/// A kind of header that can come before the transport header.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Header {
    Ipv4,
    Ipv6,
    Arp,
    Ethernet,
    Vlan,
    ProviderBackbone,
    Vntag,
    Etag,
    Dce,
    Mpls,
    Nsh,
    Ppp,
    PppoeDiscovery,
    PppoeSession,
    Erspan1,
    Erspan,
}
