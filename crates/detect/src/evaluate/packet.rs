//! Tests that need nothing but the packet and its flow.

use flow::tcp::TcpState;
use flow::{Direction, Flow};
use protocols::framing::Reader;
use rules::{Checksum, Counter, IntTest, Layer, PacketTest, Property, Side, Sides};
use wire::{Network, Packet, Transport};

use crate::subject::View;

/// False for the tests that become other conditions, and for `geoip`, which needs its database.
#[inline]
pub fn packet_test(test: &PacketTest, view: &View<'_>) -> bool {
    let packet = view.packet;
    match test {
        PacketTest::Number(property, test) => number(*property, view).is_some_and(|number| test.matches(number)),
        PacketTest::Counter(counter, sides, test) => view.flow.is_some_and(|flow| {
            on_sides(*sides, |direction| count(*counter, flow, direction).is_some_and(|count| test.matches(count)))
        }),
        PacketTest::VlanId(layer, test) => vlan(packet.vlans.as_slice(), *layer, test),
        PacketTest::IpOption(wanted) => {
            matches!(packet.network, Network::Ipv4(ip) if ip.options().any(|option| wanted.is_none_or(|kind| option.kind == kind)))
        }
        PacketTest::SameIp => !view.pseudo && packet.src == packet.dst,
        PacketTest::Checksum { of, valid } => {
            checksum(*of, packet).is_some_and(|sum| (sum == wire::Checksum::Valid) == *valid)
        }
        &PacketTest::Rpc { program, version, procedure } => rpc_call(packet).is_some_and(|call| {
            call[0] == program && version.is_none_or(|n| call[1] == n) && procedure.is_none_or(|n| call[2] == n)
        }),
        PacketTest::Elephant(sides) => {
            view.flow.is_some_and(|flow| on_sides(*sides, |direction| is_elephant(flow, direction)))
        }
        _ => false,
    }
}

pub fn direction_of(side: Side) -> Direction {
    if side == Side::ToServer { Direction::ToServer } else { Direction::ToClient }
}

fn on_sides(sides: Sides, holds: impl FnMut(Direction) -> bool) -> bool {
    match sides {
        Sides::Only(side) => [direction_of(side)].into_iter().any(holds),
        Sides::Either => Direction::BOTH.into_iter().any(holds),
        Sides::Both => Direction::BOTH.into_iter().all(holds),
    }
}

fn count(counter: Counter, flow: &Flow, direction: Direction) -> Option<u64> {
    match counter {
        Counter::Packets => Some(flow.totals[direction].packets),
        Counter::Bytes => Some(flow.totals[direction].bytes),
        Counter::StreamSize => flow.tcp.as_ref().map(|session| session.stream_size(direction).into()),
    }
}

/// Whether a direction has averaged a gibibyte in ten seconds, and has carried that much.
fn is_elephant(flow: &Flow, direction: Direction) -> bool {
    let periods = flow.last.seconds().saturating_sub(flow.start.seconds()).div_ceil(10).max(1);
    flow.totals[direction].bytes / periods >= 1 << 30
}

fn vlan(ids: &[u16], layer: Layer, test: &IntTest) -> bool {
    let passes = |&id: &u16| test.matches(id.into());
    match layer {
        Layer::Any => ids.iter().any(passes),
        Layer::All => !ids.is_empty() && ids.iter().all(passes),
        Layer::Index(index @ 0..) => ids.get(index as usize).is_some_and(passes),
        Layer::Index(index) => ids.iter().nth_back(!index as usize).is_some_and(passes),
    }
}

#[inline]
pub fn number(property: Property, view: &View<'_>) -> Option<u64> {
    use Network::{Ipv4, Ipv6};
    use Transport::{Icmpv4, Icmpv6, Tcp};
    let packet = view.packet;
    Some(match (property, packet.network, packet.transport) {
        (Property::IpVersion, ..) => 4 + 2 * u64::from(packet.src.is_ipv6()),
        (Property::IpProtocol, ..) => packet.protocol.into(),
        (Property::VlanLayers, ..) => packet.vlans.as_slice().len() as u64,
        (Property::FlowAge, ..) => view.flow.map(|flow| flow.last.seconds().saturating_sub(flow.start.seconds()))?,
        (Property::TcpPhase, ..) => match view.flow?.tcp.as_ref()?.state() {
            TcpState::SynSent | TcpState::SynRecv => 1,
            TcpState::Established => 2,
            _ => 4,
        },
        _ if view.pseudo => return None,
        (Property::PayloadSize, ..) => packet.payload.len() as u64,
        (Property::Ttl, ..) => packet.ttl()?.into(),
        (Property::Tos, Ipv4(ip), _) => ip.tos().into(),
        (Property::IpId, Ipv4(ip), _) => ip.id().into(),
        (Property::FragmentBits, Ipv4(ip), _) => (ip.flags_and_offset() >> 13).into(),
        (Property::FragmentOffset, Ipv4(ip), _) => ip.fragment_offset().into(),
        (Property::FragmentOffset, Ipv6(_), _) => packet.fragment?.offset.into(),
        (Property::TcpFlags, _, Tcp(tcp)) => tcp.flags().into(),
        (Property::TcpSeq, _, Tcp(tcp)) => tcp.seq().into(),
        (Property::TcpAck, _, Tcp(tcp)) => tcp.ack().into(),
        (Property::TcpWindow, _, Tcp(tcp)) => tcp.window().into(),
        (Property::TcpMss, _, Tcp(tcp)) => tcp.options().mss?.into(),
        (Property::TcpWindowScale, _, Tcp(tcp)) => tcp.options().window_scale?.into(),
        (Property::IcmpType, _, Icmpv4(icmp)) => icmp.kind().into(),
        (Property::IcmpType, _, Icmpv6(icmp)) => icmp.kind().into(),
        (Property::IcmpCode, _, Icmpv4(icmp)) => icmp.code().into(),
        (Property::IcmpCode, _, Icmpv6(icmp)) => icmp.code().into(),
        (Property::IcmpId, _, Icmpv4(icmp)) => icmp.id()?.into(),
        (Property::IcmpId, _, Icmpv6(icmp)) => icmp.id()?.into(),
        (Property::IcmpSeq, _, Icmpv4(icmp)) => icmp.seq()?.into(),
        (Property::IcmpSeq, _, Icmpv6(icmp)) => icmp.seq()?.into(),
        (Property::Icmpv6Mtu, _, Icmpv6(icmp)) => icmp.mtu()?.into(),
        _ => return None,
    })
}

fn checksum(of: Checksum, packet: &Packet<'_>) -> Option<wire::Checksum> {
    match (of, packet.network, packet.transport) {
        (Checksum::Ipv4, ..) => packet.ipv4_checksum(),
        (Checksum::Tcpv4, Network::Ipv4(_), Transport::Tcp(_))
        | (Checksum::Tcpv6, Network::Ipv6(_), Transport::Tcp(_))
        | (Checksum::Udpv4, Network::Ipv4(_), Transport::Udp(_))
        | (Checksum::Udpv6, Network::Ipv6(_), Transport::Udp(_))
        | (Checksum::Icmpv4, _, Transport::Icmpv4(_))
        | (Checksum::Icmpv6, _, Transport::Icmpv6(_)) => packet.transport_checksum(),
        _ => None,
    }
}

/// The program, version and procedure of an ONC RPC call.
fn rpc_call(packet: &Packet<'_>) -> Option<[u32; 3]> {
    const CALL: u32 = 0;
    let record_mark = match packet.transport {
        Transport::Tcp(_) => 4,
        Transport::Udp(_) => 0,
        _ => return None,
    };
    let mut reader = Reader::new(packet.payload.get(record_mark + 4..)?);
    reader.u32().filter(|&kind| kind == CALL)?;
    reader.skip(4)?;
    Some([reader.u32()?, reader.u32()?, reader.u32()?])
}
