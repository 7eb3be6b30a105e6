//! A short cut for the usual frame: Ethernet, at most one VLAN tag, IP without options or extension
//! headers, then TCP or UDP, with nothing to remark on.
//!
//! The general decoder writes a blank packet and then fills it in, and those stores are most of its
//! time. Here no call sees the packet, so it stays in registers and each field is written once.
//! A property test holds this path to the general one.

use super::{transport, tunnel};
use crate::{DecodeSettings, Ethernet, Frame, Ipv4, Ipv6, Layer, LinkType, Network, Packet, Tcp, Transport, Udp};
use crate::{ether_type, protocol};

/// `take` is inlined for each pair of IP version and transport, and so is compiled for that pair alone.
#[inline(always)]
pub(super) fn decode<'a, R>(
    frame: &Frame<'a>,
    settings: &DecodeSettings,
    take: impl FnOnce(Packet<'a>) -> R,
) -> Option<R> {
    let (ethernet, vlan, ether_type, data) = link(frame)?;
    let mut packet = Packet::new(frame);
    packet.ethernet = Some(ethernet);
    packet.layers.insert(Layer::Ethernet);
    packet.header_count = 2 + u8::from(vlan.is_some());
    if packet.header_count >= settings.max_layers {
        return None;
    }
    if let Some(id) = vlan {
        packet.layers.insert(Layer::Vlan);
        packet.vlans.push(id);
    }
    match ether_type {
        ether_type::IPV4 => {
            let mut ip = Ipv4 { fixed: data.first_chunk()?, datagram: data };
            if ip.has_options() || ip.is_fragment() {
                return None;
            }
            ip.datagram = data.get(..usize::from(ip.total_length()))?;
            packet.layers.insert(Layer::Ipv4);
            let packet = Packet { network: Network::Ipv4(ip), src: ip.src(), dst: ip.dst(), ..packet };
            with_transport(packet, ip.protocol(), ip.datagram.get(ip.fixed.len()..)?, settings, take)
        }
        ether_type::IPV6 => {
            let mut ip = Ipv6 { fixed: data.first_chunk().filter(|fixed| fixed[0] >> 4 == 6)?, datagram: data };
            ip.datagram = data.get(..ip.fixed.len() + usize::from(ip.payload_length()))?;
            packet.layers.insert(Layer::Ipv6);
            let packet = Packet { network: Network::Ipv6(ip), src: ip.src(), dst: ip.dst(), ..packet };
            with_transport(packet, ip.next_header(), ip.payload(), settings, take)
        }
        _ => None,
    }
}

#[inline(always)]
fn with_transport<'a, R>(
    mut packet: Packet<'a>,
    protocol: u8,
    segment: &'a [u8],
    settings: &DecodeSettings,
    take: impl FnOnce(Packet<'a>) -> R,
) -> Option<R> {
    match protocol {
        protocol::TCP => {
            let tcp = Tcp { fixed: segment.first_chunk()?, segment };
            let (header, payload) = segment.split_at_checked(tcp.header_length())?;
            if !transport::are_usual(header.get(tcp.fixed.len()..)?) {
                return None;
            }
            packet.layers.insert(Layer::Tcp);
            let (transport, src_port, dst_port) = (Transport::Tcp(tcp), tcp.src_port(), tcp.dst_port());
            Some(take(Packet { protocol, transport, src_port, dst_port, payload, ..packet }))
        }
        protocol::UDP => {
            let (fixed, payload) = segment.split_first_chunk()?;
            let udp = Udp { fixed, datagram: segment };
            let (transport, src_port, dst_port) = (Transport::Udp(udp), udp.src_port(), udp.dst_port());
            if usize::from(udp.length()) != segment.len()
                || tunnel::suspect([src_port, dst_port], payload, settings).is_some()
            {
                return None;
            }
            packet.layers.insert(Layer::Udp);
            Some(take(Packet { protocol, transport, src_port, dst_port, payload, ..packet }))
        }
        _ => None,
    }
}

/// An Ethernet header, the id in a VLAN tag after it, the next EtherType and the bytes from there on.
#[inline(always)]
pub(super) fn link<'a>(frame: &Frame<'a>) -> Option<(Ethernet<'a>, Option<u16>, u16, &'a [u8])> {
    let (fixed, rest) = frame.data.split_first_chunk().filter(|_| frame.link == LinkType::ETHERNET)?;
    let ethernet = Ethernet { fixed };
    if ethernet.ether_type() != ether_type::VLAN {
        return Some((ethernet, None, ethernet.ether_type(), rest));
    }
    let (&[a, b, c, d], rest) = rest.split_first_chunk()?;
    Some((ethernet, Some(u16::from_be_bytes([a, b]) & 0x0fff), u16::from_be_bytes([c, d]), rest))
}
