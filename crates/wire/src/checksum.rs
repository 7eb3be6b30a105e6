//! Internet checksums (RFC 1071), verified on request.
//!
//! A ones' complement sum comes out the same in either byte order, but for a final swap, so words
//! are added as they lie in memory.

use crate::bytes::after;
use crate::{Network, Packet, Transport};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Checksum {
    Valid,
    /// Wrong in the way of a packet captured on its sender, which left the sum to the network card:
    /// the field is zero or covers the pseudo-header alone.
    Offloaded,
    Invalid,
}

impl Packet<'_> {
    /// The verdict on the IPv4 header, if there is one.
    #[inline]
    pub fn ipv4_checksum(&self) -> Option<Checksum> {
        let Network::Ipv4(ip) = self.network else { return None };
        Some(match (fold(sum(ip.header())), ip.checksum()) {
            (u16::MAX, _) => Checksum::Valid,
            (_, 0) => Checksum::Offloaded,
            _ => Checksum::Invalid,
        })
    }

    /// The verdict on the TCP, UDP, ICMP or ICMPv6 message, if there is one.
    #[inline]
    pub fn transport_checksum(&self) -> Option<Checksum> {
        let (message, field) = match self.transport {
            Transport::Tcp(tcp) => (tcp.segment, tcp.checksum()),
            // Zero means that the sender chose to have no checksum.
            Transport::Udp(udp) if udp.checksum() == 0 => return Some(Checksum::Valid),
            Transport::Udp(udp) => (udp.datagram, udp.checksum()),
            Transport::Icmpv4(icmp) => {
                return Some(if fold(sum(icmp.message)) == u16::MAX { Checksum::Valid } else { Checksum::Invalid });
            }
            Transport::Icmpv6(icmp) => (icmp.message, icmp.checksum()),
            Transport::Sctp(_) | Transport::Esp(_) | Transport::None => return None,
        };
        let addresses = match self.network {
            Network::Ipv4(ip) => sum(after(ip.fixed, 12)),
            Network::Ipv6(ip) => sum(after(ip.fixed, 8)),
            Network::Arp(_) | Network::None => return None,
        };
        let without_length = addresses + u64::from(u16::from(self.protocol).to_be());
        let pseudo_header = without_length + u64::from((message.len() as u32).to_be());
        Some(if fold(pseudo_header + sum(message)) == u16::MAX {
            Checksum::Valid
        } else if [0, fold(pseudo_header), fold(without_length)].contains(&field.to_be()) {
            // The length is left out when the card is also to cut the data into segments.
            Checksum::Offloaded
        } else {
            Checksum::Invalid
        })
    }
}

/// The value for the checksum field of `data`, in which that field is zero.
pub fn internet_checksum(data: &[u8]) -> u16 {
    u16::from_be(!fold(sum(data)))
}

/// A number that folds to the sum of the 16-bit words of `data`.
#[inline(always)]
fn sum(data: &[u8]) -> u64 {
    // The wrapping total of the words and the exact total of their high halves give that of their
    // low halves. With no carries to follow, the loop vectorises to a shift and two additions.
    let (words, rest) = data.as_chunks();
    let (mut whole, mut high) = (0_u64, 0_u64);
    let mut add = |word: &[u8; 8]| {
        whole = whole.wrapping_add(u64::from_ne_bytes(*word));
        high += u64::from_ne_bytes(*word) >> 32;
    };
    // For a bare header, getting into that loop would take longer than the additions.
    if words.len() <= 4 {
        (0..4).filter_map(|at| words.get(at)).for_each(&mut add);
    } else {
        words.iter().for_each(&mut add);
    }
    let padded_rest = match data.last_chunk() {
        Some(last) => u64::from_le_bytes(*last).unbounded_shr(64 - 8 * rest.len() as u32),
        None => rest.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte)),
    };
    add(&padded_rest.to_le_bytes());
    high + whole.wrapping_sub(high << 32)
}

/// Adding a number to itself rotated by half leaves the end-around sum of its halves in the top half.
#[inline]
fn fold(sum: u64) -> u16 {
    let sum = (sum.wrapping_add(sum.rotate_left(32)) >> 32) as u32;
    (sum.wrapping_add(sum.rotate_left(16)) >> 16) as u16
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};
    use testkit::{ping, tcp, udp};

    use super::*;
    use crate::{DecodeSettings, Frame, LinkType, Timestamp};

    fn verdicts(frame: &[u8]) -> (Option<Checksum>, Option<Checksum>) {
        let packet =
            Packet::decode(&Frame::new(frame, LinkType::ETHERNET, Timestamp(0), 1), &DecodeSettings::default());
        (packet.ipv4_checksum(), packet.transport_checksum())
    }

    #[test]
    fn each_transport_is_verified_over_both_ip_versions() {
        for (src, dst) in [("10.0.0.1:1", "10.0.0.2:2"), ("[2001:db8::1]:1", "[2001:db8::2]:2")] {
            let host = |endpoint: &'static str| endpoint.rsplit_once(':').unwrap().0.trim_matches(['[', ']']);
            let header = (!src.starts_with('[')).then_some(Checksum::Valid);
            let packets = [
                tcp(src, dst).payload([0xfe; 301]).packet(),
                udp(src, dst, b"odd"),
                ping(host(src), host(dst), 1, 2, b"x"),
            ];
            for packet in packets {
                assert_eq!(verdicts(&packet.frame()), (header, Some(Checksum::Valid)));
                assert_eq!(verdicts(&packet.bad_checksum().frame()), (header, Some(Checksum::Invalid)));
            }
        }
    }

    #[test]
    fn sums_left_to_the_card_are_told_from_wrong_ones() {
        let with_field = |mut frame: Vec<u8>, at: usize, value: u16| {
            frame[at..at + 2].copy_from_slice(&value.to_be_bytes());
            verdicts(&frame)
        };
        let segment = tcp("10.0.0.1:1", "10.0.0.2:2").payload(b"hi").frame();
        let addresses_and_protocol = 0x0a00 + 1 + 0x0a00 + 2 + 6;
        for field in [0, addresses_and_protocol, addresses_and_protocol + 22] {
            assert_eq!(with_field(segment.clone(), 50, field).1, Some(Checksum::Offloaded));
        }
        assert_eq!(with_field(segment.clone(), 24, 0).0, Some(Checksum::Offloaded));
        assert_eq!(with_field(segment, 24, 1).0, Some(Checksum::Invalid));
        assert_eq!(with_field(udp("10.0.0.1:1", "10.0.0.2:2", b"hi").frame(), 40, 0).1, Some(Checksum::Valid));
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn the_wide_sum_equals_the_plain_one(data in prop::collection::vec(prop_oneof![Just(0xff), any::<u8>()], 0..300)) {
            prop_assert_eq!(internet_checksum(&data), testkit::checksum(&data));
        }
    }
}
