//! Changing a packet's payload on its way through, and the checksums of the packets that we change or make.

use flow::Flow;
use wire::{Address, Frame, Origin, Packet, Transport, internet_checksum, protocol};

use super::stages::{Stages, Upper, Visit};
use super::verdict::DropReason;

impl Stages {
    /// Concludes a segment that contradicts its stream. It goes on, and is inspected, with the bytes that came first.
    #[cold]
    pub fn conclude_mended(&mut self, visit: &mut Visit<'_>, flow: &mut Flow, upper: &mut Upper) {
        let packet = visit.packet;
        let session = flow.tcp.as_deref().zip(packet.tcp());
        let payload = session.map(|(session, tcp)| session.as_inspected(visit.direction, &tcp, packet.payload));
        let Some(bytes) = payload.and_then(|payload| with_payload(packet, &payload)) else {
            visit.fate.drop(DropReason::StreamError);
            return self.conclude(visit, flow, upper);
        };
        let mended = Packet::decode(&Frame { data: &bytes, ..packet.frame() }, &self.settings.decode);
        let mut revisit = Visit { packet: &mended, tracked: visit.tracked.clone(), ..*visit };
        self.conclude(&mut revisit, flow, upper);
        visit.fate = revisit.fate;
        self.counters.verdicts.mended += u64::from(!visit.fate.verdict.drop);
        self.amend_verdict(packet.number, |verdict| verdict.changed = Some(bytes));
    }
}

/// The packet's frame with another payload of the same length. One that came in a tunnel or in fragments has no frame
/// of its own.
pub(super) fn with_payload(packet: &Packet<'_>, payload: &[u8]) -> Option<Vec<u8>> {
    let message = match packet.transport {
        _ if packet.origin != Origin::Wire || payload.len() != packet.payload.len() => return None,
        Transport::Tcp(tcp) => tcp.segment,
        Transport::Udp(udp) => udp.datagram,
        Transport::Icmpv4(icmp) => icmp.message,
        Transport::Icmpv6(icmp) => icmp.message,
        Transport::Sctp(_) | Transport::Esp(_) | Transport::None => return None,
    };
    let place = |part: &[u8]| packet.data.element_offset(part.first()?).map(|start| start..start + part.len());
    let mut frame = packet.data.to_vec();
    frame.get_mut(place(packet.payload)?)?.copy_from_slice(payload);
    seal(frame.get_mut(place(message)?)?, packet.protocol, [packet.src, packet.dst])?;
    Some(frame)
}

/// Fills in the checksum of a TCP, UDP, ICMP or ICMPv6 message between two addresses.
pub(super) fn seal(message: &mut [u8], protocol: u8, ends: [Address; 2]) -> Option<()> {
    let field = match protocol {
        protocol::TCP => 16..18,
        protocol::UDP => 6..8,
        _ => 2..4,
    };
    message.get_mut(field.clone())?.fill(0);
    let length = u16::try_from(message.len()).ok()?.to_be_bytes();
    let pseudo_header = [&octets(ends)[..], &[0, protocol], &length].concat();
    let sum = internet_checksum(&[if protocol == protocol::ICMP { &[] } else { &pseudo_header[..] }, message].concat());
    // To UDP, zero means that there is no checksum.
    let sum = if sum == 0 && protocol == protocol::UDP { u16::MAX } else { sum };
    message.get_mut(field)?.copy_from_slice(&sum.to_be_bytes());
    Some(())
}

/// The addresses as an IP header has them.
pub(super) fn octets(ends: [Address; 2]) -> Vec<u8> {
    let of_one = |address: Address| match address.to_ip() {
        std::net::IpAddr::V4(ip) => ip.octets().to_vec(),
        std::net::IpAddr::V6(ip) => ip.octets().to_vec(),
    };
    ends.map(of_one).concat()
}
