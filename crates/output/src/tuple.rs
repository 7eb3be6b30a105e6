//! The addresses, ports and protocol that a record names.

use std::net::IpAddr;

use flow::{Direction, Flow};
use wire::{Address, Packet, Transport, protocol};

use crate::PacketView;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tuple {
    pub src: Address,
    pub dst: Address,
    pub src_port: u16,
    pub dst_port: u16,
    pub protocol: u8,
}

impl Tuple {
    pub fn of_packet(packet: &Packet<'_>) -> Option<Self> {
        let Packet { src, dst, src_port, dst_port, protocol, .. } = *packet;
        packet.is_ip().then_some(Self { src, dst, src_port, dst_port, protocol })
    }

    #[inline]
    pub fn of_flow(flow: &Flow, direction: Direction) -> Self {
        let (src, dst) = (flow.sender(direction), flow.sender(direction.opposite()));
        Self { src: src.address, dst: dst.address, src_port: src.port, dst_port: dst.port, protocol: flow.protocol() }
    }

    pub fn reversed(self) -> Self {
        Self { src: self.dst, dst: self.src, src_port: self.dst_port, dst_port: self.src_port, ..self }
    }

    pub fn has_ports(&self) -> bool {
        matches!(self.protocol, protocol::TCP | protocol::UDP | protocol::SCTP)
    }

    /// An IP packet with a bare TCP header and `data`, to stand in where no packet was captured.
    pub fn segment(&self, data: &[u8]) -> Vec<u8> {
        const HEADER: usize = 20;
        let [high, low] = ((data.len() + if self.src.is_ipv4() { 2 * HEADER } else { HEADER }) as u16).to_be_bytes();
        let ip: &[u8] = match self.src.is_ipv4() {
            true => &[0x45, 0, high, low, 0, 0, 0, 0, 64, protocol::TCP, 0, 0],
            false => &[0x60, 0, 0, 0, high, low, protocol::TCP, 64],
        };
        let ports = [self.src_port.to_be_bytes(), self.dst_port.to_be_bytes()].concat();
        let rest = [0, 0, 0, 0, 0, 0, 0, 0, 0x50, wire::tcp_flags::ACK, 0, 0, 0, 0, 0, 0];
        [ip, &octets(self.src), &octets(self.dst), &ports, &rest, data].concat()
    }

    /// IANA's keyword for the protocol.
    pub fn protocol_name(&self) -> Option<&'static str> {
        protocol_name(self.protocol)
    }
}

/// IANA's keyword for an IP protocol.
#[inline]
pub fn protocol_name(protocol: u8) -> Option<&'static str> {
    PROTOCOL_NAMES.get(usize::from(protocol)).copied().filter(|name| !name.is_empty())
}

impl<'a> PacketView<'a> {
    /// `None` for a packet that is not IP.
    #[inline]
    pub(crate) fn tuple(&self) -> Option<Tuple> {
        match self.flow {
            Some(flow) if self.pseudo.is_some() => Some(Tuple::of_flow(flow, self.direction)),
            _ => Tuple::of_packet(self.packet),
        }
    }

    /// The tuple as a packet in that direction would have it.
    #[inline]
    pub(crate) fn tuple_towards(&self, direction: Direction) -> Option<Tuple> {
        self.tuple().map(|tuple| if direction == self.direction { tuple } else { tuple.reversed() })
    }

    /// The packet, unless it is a pseudo one.
    pub(crate) fn real(&self) -> Option<&'a Packet<'a>> {
        self.pseudo.is_none().then_some(self.packet)
    }

    /// ICMP's type and code.
    pub(crate) fn icmp(&self) -> Option<(u8, u8)> {
        match self.real()?.transport {
            Transport::Icmpv4(icmp) => Some((icmp.kind(), icmp.code())),
            Transport::Icmpv6(icmp) => Some((icmp.kind(), icmp.code())),
            _ => None,
        }
    }
}

pub fn octets(address: Address) -> Vec<u8> {
    match address.to_ip() {
        IpAddr::V4(address) => address.octets().to_vec(),
        IpAddr::V6(address) => address.octets().to_vec(),
    }
}

/// An address as logs show it.
pub fn address_text(address: Address) -> String {
    let mut text = Vec::new();
    protocols::write_address(address.into(), &mut text);
    text.into_iter().map(char::from).collect()
}

#[rustfmt::skip]
const PROTOCOL_NAMES: [&str; 143] = [
    "HOPOPT", "ICMP", "IGMP", "GGP", "IP-in-IP", "ST", "TCP", "CBT", "EGP", "IGP",
    "BBN-RCC-MON", "NVP-II", "PUP", "ARGUS", "EMCON", "XNET", "CHAOS", "UDP", "MUX", "DCN-MEAS",
    "HMP", "PRM", "XNS-IDP", "TRUNK-1", "TRUNK-2", "LEAF-1", "LEAF-2", "RDP", "IRTP", "ISO-TP4",
    "NETBLT", "MFE-NSP", "MERIT-INP", "DCCP", "3PC", "IDPR", "XTP", "DDP", "IDPR-CMTP", "TP++",
    "IL", "IPv6", "SDRP", "IPv6-Route", "IPv6-Frag", "IDRP", "RSVP", "GRE", "DSR", "BNA",
    "ESP", "AH", "I-NLSP", "SWIPE", "NARP", "MOBILE", "TLSP", "SKIP", "IPv6-ICMP", "IPv6-NoNxt",
    "IPv6-Opts", "", "CFTP", "", "SAT-EXPAK", "KRYPTOLAN", "RVD", "IPPC", "", "SAT-MON",
    "VISA", "IPCV", "CPNX", "CPHB", "WSN", "PVP", "BR-SAT-MON", "SUN-ND", "WB-MON", "WB-EXPAK",
    "ISO-IP", "VMTP", "SECURE-VMTP", "VINES", "TTP", "NSFNET-IGP", "DGP", "TCF", "EIGRP", "OSPFIGP",
    "Sprite-RPC", "LARP", "MTP", "AX.25", "IPIP", "MICP", "SCC-SP", "ETHERIP", "ENCAP", "",
    "GMTP", "IFMP", "PNNI", "PIM", "ARIS", "SCPS", "QNX", "A/N", "IPComp", "SNP",
    "Compaq-Peer", "IPX-in-IP", "VRRP", "PGM", "", "L2TP", "DDX", "IATP", "STP", "SRP",
    "UTI", "SMP", "SM", "PTP", "ISIS", "FIRE", "CRTP", "CRUDP", "SSCOPMCE", "IPLT",
    "SPS", "PIPE", "SCTP", "FC", "RSVP-E2E-IGNORE", "Mobility Header", "UDPLite", "MPLS-in-IP", "manet", "HIP",
    "Shim6", "WESP", "ROHC",
];
