//! Fills a packet in from its bytes.
//!
//! Link headers stack in any order, so each is a function that names the [`Header`] after it, and
//! one loop follows them down to IP. From there the path is straight. A tunnel is only
//! noted: what it carries is a packet of its own.

mod capture_link;
mod icmp;
mod ipv4;
mod ipv6;
mod link;
mod plain;
mod ppp;
#[cfg(test)]
mod tests;
mod transport;
mod tunnel;

use crate::bytes::{after, array_at};
use crate::packet::Header;
use crate::{DecodeSettings, Event, Frame, Icmpv4, Ipv4, Layer, LinkType, Origin, Packet, ether_type, protocol};

/// The next header and the bytes from there on, unless decoding ends.
type Next<'a> = Option<(Header, &'a [u8])>;

impl<'a> Packet<'a> {
    #[inline(always)]
    pub fn decode(frame: &Frame<'a>, settings: &DecodeSettings) -> Self {
        Self::decode_for(frame, settings, |packet| packet)
    }

    /// Gives the packet to `take`, which finds the fields of a usual one still in registers if it is inlined.
    #[inline(always)]
    #[expect(clippy::redundant_closure, reason = "a call through `&mut take` is not inlined")]
    pub fn decode_for<R>(frame: &Frame<'a>, settings: &DecodeSettings, mut take: impl FnMut(Self) -> R) -> R {
        match plain::decode(
            frame,
            settings,
            #[inline(always)]
            |packet| take(packet),
        ) {
            Some(result) => result,
            None => take(Self::decode_any(frame, settings)),
        }
    }

    #[inline(never)]
    fn decode_any(frame: &Frame<'a>, settings: &DecodeSettings) -> Self {
        let mut packet = Self::new(frame);
        let first = capture_link::first_header(&mut packet);
        packet.decode_from(first, settings);
        packet
    }

    /// The packet that this one carries in a tunnel. Bytes that do not even start with
    /// the header that the tunnel announced make no packet.
    #[inline]
    pub fn inner(&self, settings: &DecodeSettings) -> Option<Packet<'a>> {
        let tunnel = self.tunnel?;
        let link = match tunnel.header {
            Header::Ethernet | Header::Erspan1 => LinkType::ETHERNET,
            Header::Ppp => LinkType::PPP,
            _ => LinkType::RAW,
        };
        let mut inner = Packet::new(&Frame::new(tunnel.data, link, self.time, self.number));
        inner.origin = tunnel.origin;
        inner.depth = self.depth.saturating_add(1);
        inner.header_count = self.header_count;
        inner.decode_from(Some((tunnel.header, tunnel.data)), settings);
        let is_sham = inner.invalid && !inner.is_ip() && inner.ethernet.is_none();
        (!is_sham || inner.events.contains(Event::TooManyLayers)).then_some(inner)
    }

    /// Decodes the datagram that this fragment completed. `frame` holds link headers, and the
    /// rebuilt IP header at `ip_offset`.
    pub fn reassembled(&self, frame: &'a [u8], ip_offset: usize, settings: &DecodeSettings) -> Packet<'a> {
        let mut whole = Packet::new(&Frame::new(frame, self.link, self.time, self.number));
        whole.origin = Origin::Defrag;
        whole.depth = self.depth;
        whole.header_count = self.header_count;
        whole.ethernet = self.ethernet;
        whole.vlans = self.vlans;
        let header = if self.src.is_ipv4() { Header::Ipv4 } else { Header::Ipv6 };
        whole.decode_from(Some((header, after(frame, ip_offset))), settings);
        whole
    }

    fn decode_from(&mut self, first: Next<'a>, settings: &DecodeSettings) -> Option<()> {
        let (header, data) = link::follow(self, first, settings.max_layers)?;
        self.layers.insert(if header == Header::Ipv4 { Layer::Ipv4 } else { Layer::Ipv6 });
        self.count_header(settings.max_layers)?;
        let payload = if header == Header::Ipv4 { ipv4::decode(self, data) } else { ipv6::decode(self, data) }?;
        transport::decode(self, payload, settings)
    }

    #[inline]
    fn count_header(&mut self, limit: u8) -> Option<()> {
        self.header_count = self.header_count.saturating_add(1);
        self.require(self.header_count < limit, Event::TooManyLayers)
    }

    /// Ends decoding, by way of `?`, with an event that makes the packet invalid.
    #[inline]
    fn fail<T>(&mut self, event: Event) -> Option<T> {
        self.reject(event);
        None
    }

    #[inline]
    fn require(&mut self, condition: bool, otherwise: Event) -> Option<()> {
        if condition { Some(()) } else { self.fail(otherwise) }
    }

    /// Splits a header of fixed size off `data`.
    #[inline]
    fn split<const N: usize>(&mut self, data: &'a [u8], too_small: Event) -> Option<(&'a [u8; N], &'a [u8])> {
        data.split_first_chunk().or_else(|| self.fail(too_small))
    }
}

/// A hash of the outermost pair of IP addresses that is the same in both directions, for picking a
/// worker. All fragments of a datagram, and all flows in a tunnel, get the same hash, and an ICMP
/// "unreachable" message that of the flow it is about. It is zero for frames that are not IP.
#[inline]
pub fn host_pair_hash(frame: &Frame<'_>) -> u32 {
    const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;
    let network = match plain::link(frame) {
        Some((.., ether_type::IPV4, data)) => Some((Header::Ipv4, data)),
        Some((.., ether_type::IPV6, data)) => Some((Header::Ipv6, data)),
        _ => outermost_ip(frame),
    };
    let sum = network.and_then(|(header, data)| match header {
        Header::Ipv4 => {
            let ip = Ipv4 { fixed: data.first_chunk()?, datagram: data };
            let quoted = if ip.protocol() == protocol::ICMP { unreachable_datagram(ip) } else { None };
            let pair = u64::from_be_bytes(*array_at(quoted.unwrap_or(data), 12)?);
            Some((pair >> 32) + (pair & 0xffff_ffff))
        }
        _ => {
            let sum = u128::from_be_bytes(*array_at(data, 8)?).wrapping_add(u128::from_be_bytes(*array_at(data, 24)?));
            Some((sum >> 64) as u64 ^ sum as u64)
        }
    });
    let product = u128::from(sum.unwrap_or(0)) * u128::from(GOLDEN_RATIO);
    ((((product >> 64) as u64 ^ product as u64).wrapping_mul(GOLDEN_RATIO)) >> 32) as u32
}

#[inline(never)]
fn unreachable_datagram(ip: Ipv4<'_>) -> Option<&[u8]> {
    let (&[kind, ..], quoted) = ip.payload().split_first_chunk::<8>()?;
    (kind == Icmpv4::UNREACHABLE && !ip.is_fragment()).then_some(quoted)
}

#[inline(never)]
fn outermost_ip<'a>(frame: &Frame<'a>) -> Next<'a> {
    let mut scratch = Packet::new(frame);
    let first = capture_link::first_header(&mut scratch);
    link::follow(&mut scratch, first, u8::MAX)
}
