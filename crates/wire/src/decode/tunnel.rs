//! Finds the packet inside a tunnel.

use super::{Header, link};
use crate::bytes::{after, u16_at};
use crate::{DecodeSettings, Event, Ipv6, Layer, Origin, Packet, Tunnel, ether_type, protocol};

const GTP_PORT: u16 = 2152;
const GRE_PORT: u16 = 4754;
const AYIYA_PORT: u16 = 5072;

pub(super) fn ip_in_ip<'a>(packet: &mut Packet<'a>, data: &'a [u8]) -> Option<()> {
    let version = data.first().map(|first| first >> 4);
    let (origin, header, layer) = match (packet.src.is_ipv4(), packet.protocol == protocol::IPV4) {
        (true, true) => (Origin::Ipv4, Header::Ipv4, Layer::Ipv4InIpv4),
        (true, false) => (Origin::Ipv4, Header::Ipv6, Layer::Ipv6InIpv4),
        (false, true) => {
            packet.require(data.len() >= 20, Event::Ipv6Ipv4InIpv6TooSmall)?;
            packet.require(version == Some(4), Event::Ipv6Ipv4InIpv6WrongVersion)?;
            (Origin::Ipv6, Header::Ipv4, Layer::Ipv4InIpv6)
        }
        (false, false) => {
            packet.require(data.len() >= 40, Event::Ipv6Ipv6InIpv6TooSmall)?;
            packet.require(version == Some(6), Event::Ipv6Ipv6InIpv6WrongVersion)?;
            (Origin::Ipv6, Header::Ipv6, Layer::Ipv6InIpv6)
        }
    };
    packet.layers.insert(layer);
    packet.tunnel = Some(Tunnel { origin, header, data });
    Some(())
}

mod gre_flags {
    pub const CHECKSUM: u16 = 0x8000;
    pub const ROUTING: u16 = 0x4000;
    pub const KEY: u16 = 0x2000;
    pub const SEQUENCE: u16 = 0x1000;
    pub const STRICT_ROUTE: u16 = 0x0800;
    pub const RECURSION: u16 = 0x0700;
    pub const ACKNOWLEDGEMENT: u16 = 0x0080;
    pub const RESERVED: u16 = 0x0078;
    pub const VERSION: u16 = 0x0007;
}

/// GRE version 0 (RFC 1701) and version 1, which is PPTP's (RFC 2637).
pub(super) fn gre<'a>(packet: &mut Packet<'a>, data: &'a [u8]) -> Option<()> {
    use gre_flags::*;
    packet.layers.insert(Layer::Gre);
    let (&[a, b, c, d], rest) = packet.split(data, Event::GrePktTooSmall)?;
    let (flags, carried) = (u16::from_be_bytes([a, b]), u16::from_be_bytes([c, d]));
    let has = |mask: u16| flags & mask != 0;
    let optional = |masks: [u16; 3]| 4 * masks.into_iter().filter(|&mask| has(mask)).count();
    let data = match flags & VERSION {
        0 => {
            packet.require(!has(RECURSION), Event::GreVersion0Recur)?;
            packet.require(!has(RESERVED), Event::GreVersion0Flags)?;
            let length = optional([CHECKSUM | ROUTING, KEY, SEQUENCE]);
            let rest = rest.get(length..).or_else(|| packet.fail(Event::GreVersion0HdrTooBig))?;
            if has(ROUTING) {
                after_source_routes(rest).or_else(|| packet.fail(Event::GreVersion0MalformedSreHdr))?
            } else {
                rest
            }
        }
        1 => {
            packet.require(!has(CHECKSUM), Event::GreVersion1Chksum)?;
            packet.require(!has(ROUTING), Event::GreVersion1Route)?;
            packet.require(!has(STRICT_ROUTE), Event::GreVersion1Ssr)?;
            packet.require(!has(RECURSION), Event::GreVersion1Recur)?;
            packet.require(!has(RESERVED), Event::GreVersion1Flags)?;
            packet.require(carried == ether_type::PPP, Event::GreVersion1WrongProtocol)?;
            packet.require(has(KEY), Event::GreVersion1NoKey)?;
            let length = optional([KEY, SEQUENCE, ACKNOWLEDGEMENT]);
            rest.get(length..).or_else(|| packet.fail(Event::GreVersion1HdrTooBig))?
        }
        _ => return packet.fail(Event::GreWrongVersion),
    };
    let header = match carried {
        // PPTP acknowledges with packets that carry nothing.
        _ if data.is_empty() => return None,
        ether_type::ETHERNET => Header::Ethernet,
        ether_type::PPP => Header::Ppp,
        ether_type::ERSPAN_2 if !has(SEQUENCE) => Header::Erspan1,
        ether_type::ERSPAN_2 | ether_type::ERSPAN_3 => Header::Erspan,
        _ => link::header_of(carried)?,
    };
    packet.tunnel = Some(Tunnel { origin: Origin::Gre, header, data });
    Some(())
}

fn after_source_routes(mut entries: &[u8]) -> Option<&[u8]> {
    loop {
        match entries.split_first_chunk()? {
            ([0, 0, _, 0], rest) => return Some(rest),
            (&[.., length], rest) => entries = rest.get(usize::from(length)..)?,
        }
    }
}

/// The tunnel that a UDP datagram may belong to.
#[inline(always)]
pub(super) fn suspect([src_port, dst_port]: [u16; 2], payload: &[u8], settings: &DecodeSettings) -> Option<Origin> {
    // A plain loop: `contains` is tuned for long slices, and these hold a port or two.
    let is_listed = |ports: &[u16]| ports.iter().copied().any(|port| port == dst_port);
    match payload {
        _ if is_listed(&settings.vxlan_ports) => Some(Origin::Vxlan),
        _ if is_listed(&settings.geneve_ports) => Some(Origin::Geneve),
        _ if settings.more_tunnels && (dst_port == GTP_PORT || src_port == GTP_PORT) => Some(Origin::Gtp),
        _ if settings.more_tunnels && (dst_port == AYIYA_PORT || src_port == AYIYA_PORT) => Some(Origin::Ayiya),
        _ if settings.more_tunnels && dst_port == GRE_PORT => Some(Origin::Gre),
        _ => teredo_contents(payload).map(|_| Origin::Teredo),
    }
}

pub(super) fn over_udp(packet: &mut Packet<'_>, settings: &DecodeSettings) -> Option<()> {
    match suspect([packet.src_port, packet.dst_port], packet.payload, settings)? {
        Origin::Vxlan => vxlan(packet),
        Origin::Geneve => geneve(packet),
        Origin::Gtp => bare_ip(packet, Origin::Gtp, gtp_contents(packet.payload)?),
        Origin::Ayiya => bare_ip(packet, Origin::Ayiya, ayiya_contents(packet.payload)?),
        Origin::Gre => gre(packet, packet.payload),
        _ => teredo(packet, settings),
    }
}

fn bare_ip<'a>(packet: &mut Packet<'a>, origin: Origin, data: &'a [u8]) -> Option<()> {
    let header = match data.first()? >> 4 {
        4 => Header::Ipv4,
        6 => Header::Ipv6,
        _ => return None,
    };
    packet.tunnel = Some(Tunnel { origin, header, data });
    Some(())
}

/// A user's packet in GTP version 1 (3GPP TS 29.281).
fn gtp_contents(payload: &[u8]) -> Option<&[u8]> {
    const USER_DATA: u8 = 255;
    const HAS_EXTENSIONS: u8 = 4;
    let (&[flags @ 0x30..0x40, USER_DATA, ..], rest) = payload.split_first_chunk::<8>()? else { return None };
    if flags & 7 == 0 {
        return Some(rest);
    }
    // The optional fields end with the type of the next extension, and so does each extension.
    let (mut fields, mut rest) = rest.split_at_checked(4)?;
    while flags & HAS_EXTENSIONS != 0 && *fields.last()? != 0 {
        (fields, rest) = rest.split_at_checked(4 * usize::from(*rest.first()?))?;
    }
    Some(rest)
}

/// A packet that "Anything In Anything" forwards, after the sender's identity and signature.
fn ayiya_contents(payload: &[u8]) -> Option<&[u8]> {
    const FORWARD: u8 = 1;
    let (&[identity, signature, operation, carried, ..], rest) = payload.split_first_chunk::<8>()?;
    let is_forwarded = operation & 15 == FORWARD && matches!(carried, protocol::IPV4 | protocol::IPV6);
    rest.get((1 << (identity >> 4)) + 4 * usize::from(signature >> 4)..).filter(|_| is_forwarded)
}

/// RFC 7348.
fn vxlan(packet: &mut Packet<'_>) -> Option<()> {
    const HAS_NETWORK_ID: u8 = 0x08;
    let (&[flags, ..], frame) = packet.payload.split_first_chunk::<8>()?;
    let (&[.., high, low], data) = frame.split_first_chunk::<14>().filter(|_| flags & HAS_NETWORK_ID != 0)?;
    packet.layers.insert(Layer::Vxlan);
    overlay(packet, Origin::Vxlan, u16::from_be_bytes([high, low]), data, Event::VxlanUnknownPayloadType)
}

/// RFC 8926.
fn geneve(packet: &mut Packet<'_>) -> Option<()> {
    let (&[version_and_length, _, high, low, ..], rest) = packet.payload.split_first_chunk::<8>()?;
    let data = rest.get(usize::from(version_and_length & 0x3f) * 4..).filter(|_| version_and_length >> 6 == 0)?;
    packet.layers.insert(Layer::Geneve);
    let (carried, data) = match u16::from_be_bytes([high, low]) {
        ether_type::ETHERNET => (u16_at(data, 12).unwrap_or(0), after(data, 14)),
        other => (other, data),
    };
    overlay(packet, Origin::Geneve, carried, data, Event::GeneveUnknownPayloadType)
}

/// As in Suricata, the packet in an overlay starts after its Ethernet header, which thus counts
/// towards no flow's bytes, and ARP makes no packet.
fn overlay<'a>(packet: &mut Packet<'a>, origin: Origin, carried: u16, data: &'a [u8], unknown: Event) -> Option<()> {
    let header = link::header_of(carried).or_else(|| packet.fail(unknown))?;
    packet.tunnel = (header != Header::Arp).then_some(Tunnel { origin, header, data });
    Some(())
}

/// RFC 4380. Nothing marks Teredo, so the payload must be exactly one sound IPv6 packet, and
/// one that could be forwarded.
fn teredo(packet: &mut Packet<'_>, settings: &DecodeSettings) -> Option<()> {
    let is_listed = |ports: &Vec<u16>| ports.contains(&packet.src_port) || ports.contains(&packet.dst_port);
    let data = teredo_contents(packet.payload).filter(|_| settings.teredo_ports.as_ref().is_none_or(is_listed))?;
    packet.tunnel = Some(Tunnel { origin: Origin::Teredo, header: Header::Ipv6, data });
    if packet.inner(settings).is_some_and(|inner| !inner.invalid && inner.ttl() != Some(0)) {
        packet.layers.insert(Layer::Teredo);
    } else {
        packet.tunnel = None;
    }
    Some(())
}

#[inline(always)]
fn teredo_contents(payload: &[u8]) -> Option<&[u8]> {
    const ORIGIN_INDICATION: usize = 8;
    let data = if payload.starts_with(&[0, 0]) { after(payload, ORIGIN_INDICATION) } else { payload };
    let ip = Ipv6 { fixed: data.first_chunk()?, datagram: data };
    (ip.fixed[0] >> 4 == 6 && usize::from(ip.payload_length()) == ip.payload().len()).then_some(data)
}
