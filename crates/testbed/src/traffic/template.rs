//! Frames that can be copied under other addresses.

use serde::{Deserialize, Serialize};
use wire::{DecodeSettings, Frame, LinkType, Network, Packet, Timestamp, Transport, protocol};

/// The gap between the frames of a made-up flow, in seconds.
const GAP: f64 = 100e-6;

/// A flow, or a whole capture. Frames of the same time are a burst.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Template(pub Vec<Step>);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Step {
    /// Seconds since the template's first frame.
    pub time: f64,
    pub frame: Vec<u8>,
    fields: Fields,
}

/// Where the 16-bit words that differ between copies lie in a frame.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
struct Fields {
    /// The last word of each address.
    addresses: Option<[usize; 2]>,
    /// The higher port, which is usually the client's.
    port: Option<usize>,
    ip_checksum: Option<usize>,
    transport_checksum: Option<usize>,
}

impl Template {
    /// The frames that `script` writes, a short gap apart.
    pub fn scripted(script: impl FnOnce(&mut testkit::Capture)) -> Self {
        let mut capture = testkit::Capture::new();
        script(&mut capture);
        let step = |(index, record): (usize, &testkit::Record)| Step::new(index as f64 * GAP, record.data.clone());
        Self(capture.records().iter().enumerate().map(step).collect())
    }

    /// How long it lasts when looped: its frames, and a usual gap after the last.
    pub fn period(&self) -> f64 {
        let span = self.0.last().map_or(0.0, |step| step.time);
        span + (span / self.0.len() as f64).max(GAP)
    }
}

impl Step {
    pub fn new(time: f64, frame: Vec<u8>) -> Self {
        Self { time, fields: Fields::of(&frame), frame }
    }

    /// The frame with the low half of `copy` added to the end of each address, and the high half to a port.
    pub fn render(&self, copy: u32) -> Vec<u8> {
        let (mut frame, fields) = (self.frame.clone(), &self.fields);
        for address in fields.addresses.into_iter().flatten() {
            add(&mut frame, address, copy as u16, [fields.ip_checksum, fields.transport_checksum]);
        }
        if let Some(port) = fields.port {
            add(&mut frame, port, (copy >> 16) as u16, [None, fields.transport_checksum]);
        }
        frame
    }
}

fn word(frame: &mut [u8], at: usize) -> Option<&mut [u8; 2]> {
    frame.get_mut(at..)?.first_chunk_mut()
}

/// Adds to a word, and amends the checksums that cover it as RFC 1624 does.
fn add(frame: &mut [u8], at: usize, amount: u16, checksums: [Option<usize>; 2]) {
    let Some(field) = word(frame, at).filter(|_| amount != 0) else { return };
    let old = u16::from_be_bytes(*field);
    let new = old.wrapping_add(amount);
    *field = new.to_be_bytes();
    for at in checksums.into_iter().flatten() {
        if let Some(field) = word(frame, at) {
            let words = [!u16::from_be_bytes(*field), !old, new].map(u16::to_be_bytes);
            // To UDP a zero means no checksum, and the other form of zero is as good.
            let sum = Some(wire::internet_checksum(words.as_flattened())).filter(|&sum| sum != 0);
            *field = sum.unwrap_or(u16::MAX).to_be_bytes();
        }
    }
}

impl Fields {
    fn of(frame: &[u8]) -> Self {
        let packet =
            Packet::decode(&Frame::new(frame, LinkType::ETHERNET, Timestamp(0), 0), &DecodeSettings::default());
        let offset = |part: &[u8]| part.as_ptr().addr().wrapping_sub(frame.as_ptr().addr());
        let (start, addresses, ip_checksum) = match packet.network {
            Network::Ipv4(ip) => (offset(ip.datagram), [14, 18], Some(10)),
            Network::Ipv6(ip) => (offset(ip.datagram), [22, 38], None),
            Network::Arp(_) | Network::None => return Self::default(),
        };
        let (kind, message) = match (packet.transport, packet.fragment) {
            (Transport::Tcp(tcp), _) => (protocol::TCP, tcp.segment),
            (Transport::Udp(udp), _) => (protocol::UDP, udp.datagram),
            (Transport::Icmpv6(icmp), _) => (protocol::ICMPV6, icmp.message),
            (_, Some(fragment)) if fragment.offset == 0 => (fragment.protocol, fragment.data),
            _ => (0, &[][..]),
        };
        let checksum = match kind {
            protocol::TCP => Some(16),
            protocol::UDP if message.get(6..8) != Some(&[0, 0]) => Some(6),
            protocol::ICMPV6 => Some(2),
            _ => None,
        };
        let ports = message.get(..2).zip(message.get(2..4)).filter(|_| matches!(kind, protocol::TCP | protocol::UDP));
        Self {
            addresses: Some(addresses.map(|at| start + at)),
            port: ports.filter(|(src, dst)| src != dst).map(|(src, dst)| offset(src.max(dst))),
            ip_checksum: ip_checksum.map(|at| start + at),
            transport_checksum: checksum.map(|at| offset(message) + at),
        }
    }
}
