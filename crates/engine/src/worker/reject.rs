//! The packets that a reject action sends: resets for TCP, and "administratively prohibited" for all else.

use capture::Reject;
use wire::tcp_flags::{ACK, FIN, RST, SYN};
use wire::{Address, LinkType, Network, Packet, Tcp, Transport, internet_checksum, protocol};

use super::mend::{octets, seal};

const HOP_LIMIT: u8 = 64;
/// The type and code of "destination unreachable, administratively prohibited" (RFC 1122 and RFC 4443).
const ICMPV4_PROHIBITED: [u8; 2] = [3, 10];
const ICMPV6_PROHIBITED: [u8; 2] = [1, 1];
/// How much of the offending packet an error quotes after its IP header. A longer answer would amplify a flood.
const QUOTED: usize = 8;

/// The answer to `packet` for its sender or for its destination, unless it is of a kind that must get none.
pub(super) fn answer(packet: &Packet<'_>, to_sender: bool) -> Option<Reject> {
    let (datagram, header) = match packet.network {
        Network::Ipv4(ip) => (ip.datagram, ip.header()),
        Network::Ipv6(ip) => (ip.datagram, ip.header()),
        Network::Arp(_) | Network::None => return None,
    };
    if !may_answer(packet) {
        return None;
    }
    let (source, destination) = if to_sender { (packet.dst, packet.src) } else { (packet.src, packet.dst) };
    let (protocol, mut message) = if let Some(tcp) = packet.tcp() {
        (protocol::TCP, reset(&tcp, packet.payload.len(), to_sender))
    } else {
        let (protocol, kind) =
            if source.is_ipv4() { (protocol::ICMP, ICMPV4_PROHIBITED) } else { (protocol::ICMPV6, ICMPV6_PROHIBITED) };
        let quoted = datagram.get(..header.len() + QUOTED).unwrap_or(datagram);
        (protocol, [&kind[..], &[0; 6], quoted].concat())
    };
    seal(&mut message, protocol, [source, destination])?;

    let ip_offset = packet.data.element_offset(datagram.first()?)?;
    let mut frame = packet.data.get(..ip_offset)?.to_vec();
    if let Some(macs) = frame.first_chunk_mut::<12>().filter(|_| to_sender && packet.link == LinkType::ETHERNET) {
        macs.rotate_left(6);
    }
    let ip_header = ip_header(&octets([source, destination]), protocol, u16::try_from(message.len()).ok()?)?;
    if packet.layers.contains(wire::Layer::Pppoe) {
        // The session header's length counts the PPP protocol that lies between it and the datagram.
        let carried = u16::try_from(2 + ip_header.len() + message.len()).ok()?;
        *frame.get_mut(ip_offset.checked_sub(4)?..)?.first_chunk_mut()? = carried.to_be_bytes();
    }
    frame.extend(ip_header.into_iter().chain(message));
    Some(Reject { to_sender, frame, ip_offset })
}

/// Answering a reset, an error or a group could set off a storm (RFC 1122, 3.2.2). A packet in a tunnel is only
/// dropped, as the way back into the tunnel is not known.
fn may_answer(packet: &Packet<'_>) -> bool {
    let is_error = match packet.transport {
        Transport::Tcp(tcp) => tcp.flags() & RST != 0,
        Transport::Icmpv4(icmp) => icmp.is_error(),
        Transport::Icmpv6(icmp) => icmp.kind() < 128,
        _ => packet.fragment.is_some_and(|fragment| fragment.offset != 0),
    };
    let is_one_host = |address: Address| {
        let ip = address.to_ip();
        !ip.is_multicast() && !ip.is_unspecified() && ip != std::net::Ipv4Addr::BROADCAST
    };
    let is_to_group = packet.ethernet.is_some_and(|ethernet| ethernet.dst()[0] & 1 != 0);
    packet.depth == 0 && !is_error && !is_to_group && is_one_host(packet.src) && is_one_host(packet.dst)
}

/// A header with no checksum yet. Each end accepts a reset only at the very number that it expects next (RFC 5961).
fn reset(tcp: &Tcp<'_>, payload: usize, to_sender: bool) -> Vec<u8> {
    let has = |flag: u8| tcp.flags() & flag != 0;
    let acknowledged = if has(ACK) { tcp.ack() } else { 0 };
    let end = tcp.seq().wrapping_add(payload as u32).wrapping_add(u32::from(has(SYN)) + u32::from(has(FIN)));
    let (ports, numbers) = if to_sender {
        ([tcp.dst_port(), tcp.src_port()], [acknowledged, end])
    } else {
        ([tcp.src_port(), tcp.dst_port()], [tcp.seq(), acknowledged])
    };
    let (ports, numbers) = (ports.map(u16::to_be_bytes), numbers.map(u32::to_be_bytes));
    [ports.as_flattened(), numbers.as_flattened(), &[5 << 4, RST | ACK], &[0; 6]].concat()
}

fn ip_header(addresses: &[u8], protocol: u8, payload: u16) -> Option<Vec<u8>> {
    if addresses.len() > 8 {
        return Some([&[0x60, 0, 0, 0], &payload.to_be_bytes()[..], &[protocol, HOP_LIMIT], addresses].concat());
    }
    let start =
        [&[0x45, 0], &payload.checked_add(20)?.to_be_bytes()[..], &[0, 0, 0x40, 0, HOP_LIMIT, protocol]].concat();
    let checksum = internet_checksum(&[&start, addresses].concat());
    Some([&start[..], &checksum.to_be_bytes(), addresses].concat())
}
