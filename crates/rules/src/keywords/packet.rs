//! Keywords that test a packet's headers.

use super::row::{Builtin, keyword};
use super::snort;
use crate::parse::value::{choice, first_item, items, negation, number, unquoted};
use crate::parse::{Draft, Fault, Result, ensure};
use crate::{Checksum, Dialect, IntTest, Layer, PacketTest, Property, Transport};

/// A keyword that compares a header field of the given type with a number.
macro_rules! numeric {
    ($name:literal, $summary:literal, $property:ident, $width:ty) => {
        keyword($name, $summary, |d, a| compare(d, Property::$property, a, <$width>::MAX.into()))
    };
}

macro_rules! checksum {
    ($name:literal, $header:literal, $of:ident) => {
        keyword($name, concat!("The ", $header, " checksum is valid or invalid"), |d, a| {
            let valid = choice(unquoted(a), &[("valid", true), ("invalid", false)])?;
            d.test(PacketTest::Checksum { of: Checksum::$of, valid })
        })
        .suricata()
    };
}

pub(super) const KEYWORDS: &[Builtin] = &[
    keyword("dsize", "The length of the packet's payload", |d, a| {
        d.test(PacketTest::Number(Property::PayloadSize, snort::inclusive_in_snort2(d, a, u16::MAX.into())?))
    }),
    keyword("ttl", "The IP time to live or hop limit", ttl),
    keyword("tos", "The IP type of service", |d, a| compare(d, Property::Tos, &tos_in_plain_hex(a), u8::MAX.into())),
    numeric!("id", "The IPv4 identification", IpId, u16),
    keyword("ip_proto", "The protocol inside IP, by number or name", ip_proto),
    keyword("l3_proto", "The IP version: ipv4 or ipv6", l3_proto).suricata(),
    keyword("ipopts", "An IPv4 option is present", |d, a| d.test(PacketTest::IpOption(choice(a, &IP_OPTIONS)?))),
    keyword("sameip", "Source and destination address are equal", |d, _| d.test(PacketTest::SameIp)).bare(),
    keyword("fragbits", "The IPv4 fragmentation flags", |d, a| flags(d, Property::FragmentBits, a, &FRAGMENT_BITS)),
    numeric!("fragoffset", "The offset of an IP fragment", FragmentOffset, u16),
    keyword("tcp.flags", "The TCP flags", |d, a| flags(d, Property::TcpFlags, a, &TCP_FLAGS)).also(&["flags"]),
    numeric!("tcp.seq", "The TCP sequence number", TcpSeq, u32).also(&["seq"]),
    numeric!("tcp.ack", "The TCP acknowledgement number", TcpAck, u32).also(&["ack"]),
    numeric!("tcp.window", "The TCP window", TcpWindow, u16).also(&["window"]),
    numeric!("tcp.mss", "The TCP maximum segment size option", TcpMss, u16).suricata(),
    numeric!("tcp.wscale", "The TCP window scale option", TcpWindowScale, u8).suricata(),
    numeric!("itype", "The ICMP type", IcmpType, u8),
    numeric!("icode", "The ICMP code", IcmpCode, u8),
    numeric!("icmp_id", "The ICMP identifier", IcmpId, u16),
    numeric!("icmp_seq", "The ICMP sequence number", IcmpSeq, u16),
    numeric!("icmpv6.mtu", "The MTU in an ICMPv6 packet-too-big message", Icmpv6Mtu, u32).suricata(),
    keyword("vlan.id", "The identifier of a VLAN tag", vlan_id).suricata(),
    keyword("vlan.layers", "The number of VLAN tags", |d, a| compare(d, Property::VlanLayers, a, MOST_VLANS.into()))
        .suricata(),
    keyword("rpc", "The program, version and procedure of an ONC RPC call", rpc),
    checksum!("ipv4-csum", "IPv4", Ipv4),
    checksum!("tcpv4-csum", "TCP over IPv4", Tcpv4),
    checksum!("tcpv6-csum", "TCP over IPv6", Tcpv6),
    checksum!("udpv4-csum", "UDP over IPv4", Udpv4),
    checksum!("udpv6-csum", "UDP over IPv6", Udpv6),
    checksum!("icmpv4-csum", "ICMPv4", Icmpv4),
    checksum!("icmpv6-csum", "ICMPv6", Icmpv6),
    keyword("decode-event", "A decoder raised this event", |d, a| event(d, "decoder.", a)).suricata(),
    keyword("stream-event", "TCP tracking raised this event", |d, a| event(d, "stream.", a)).suricata(),
    keyword("engine-event", "A decoder or TCP event, by its full name", |d, a| event(d, "", a)).suricata(),
];

const MOST_VLANS: u8 = 3;
const LARGEST_VLAN_ID: u64 = 4095;

const TCP_FLAGS: [(char, u8); 11] = [
    ('F', 0x01),
    ('S', 0x02),
    ('R', 0x04),
    ('P', 0x08),
    ('A', 0x10),
    ('U', 0x20),
    ('E', 0x40),
    ('2', 0x40),
    ('C', 0x80),
    ('1', 0x80),
    ('0', 0),
];

/// FIN, SYN and RST; URG, ECE and CWR. Suricata tries a rule that names a flag of one of these groups
/// only on packets that have a flag of that group, so `flags:!S` matches just FIN and RST packets.
const RARE_FLAG_GROUPS: [u64; 2] = [0x07, 0xe0];

const FRAGMENT_BITS: [(char, u8); 3] = [('M', 1), ('D', 2), ('R', 4)];

const IP_OPTIONS: [(&str, Option<u8>); 11] = [
    ("any", None),
    ("eol", Some(0)),
    ("nop", Some(1)),
    ("rr", Some(7)),
    ("ts", Some(68)),
    ("sec", Some(130)),
    ("lsrr", Some(131)),
    ("lsrre", Some(132)),
    ("esec", Some(133)),
    ("satid", Some(136)),
    ("ssrr", Some(137)),
];

const IP_PROTOCOLS: [(&str, u64); 24] = [
    ("ip", 0),
    ("icmp", 1),
    ("igmp", 2),
    ("ggp", 3),
    ("ipencap", 4),
    ("tcp", 6),
    ("egp", 8),
    ("igp", 9),
    ("udp", 17),
    ("dccp", 33),
    ("ipv6", 41),
    ("ipv6-route", 43),
    ("ipv6-frag", 44),
    ("rsvp", 46),
    ("gre", 47),
    ("esp", 50),
    ("ah", 51),
    ("ipv6-icmp", 58),
    ("eigrp", 88),
    ("ospf", 89),
    ("pim", 103),
    ("vrrp", 112),
    ("l2tp", 115),
    ("sctp", 132),
];

pub(super) fn compare(draft: &mut Draft<'_, '_>, property: Property, argument: &str, largest: u64) -> Result {
    draft.test(PacketTest::Number(property, IntTest::parse_up_to(argument, &[], largest)?))
}

/// Snort 2's `3-5` includes both ends, and either may be left out.
fn ttl(draft: &mut Draft<'_, '_>, argument: &str) -> Result {
    match argument.split_once('-').filter(|_| draft.rule.dialect == Dialect::Snort2) {
        Some((low, high)) => {
            let end = |text: &str, default: u8| if text.is_empty() { Ok(default) } else { number(text) };
            let test = IntTest::between(end(low.trim(), 0)?.into(), end(high.trim(), u8::MAX)?.into());
            draft.test(PacketTest::Number(Property::Ttl, test))
        }
        None => compare(draft, Property::Ttl, argument, u8::MAX.into()),
    }
}

/// `tos` writes hexadecimal as `x1c`.
fn tos_in_plain_hex(argument: &str) -> String {
    argument.to_ascii_lowercase().replace("0x", "x").replace('x', "0x")
}

fn ip_proto(draft: &mut Draft<'_, '_>, argument: &str) -> Result {
    let any_protocol = matches!(
        draft.rule.protocol.transport,
        Transport::Any | Transport::Ipv4 | Transport::Ipv6 | Transport::PacketHeader
    );
    ensure!(any_protocol || !draft.is_suricata(), "`ip_proto` needs `ip` as the rule's protocol");
    draft.test(PacketTest::Number(Property::IpProtocol, IntTest::parse_up_to(argument, &IP_PROTOCOLS, u8::MAX.into())?))
}

fn l3_proto(draft: &mut Draft<'_, '_>, argument: &str) -> Result {
    let version = choice(argument, &[("ipv4", 4), ("ip4", 4), ("ipv6", 6), ("ip6", 6)])?;
    draft.test(PacketTest::Number(Property::IpVersion, IntTest::equal(version)))
}

/// Reads letters with a modifier (`+` at least these, `*` any of them, `!` not these), then letters to ignore.
fn flags(draft: &mut Draft<'_, '_>, property: Property, argument: &str, letters: &[(char, u8)]) -> Result {
    const MODIFIERS: [char; 3] = ['+', '*', '!'];
    let bits = |text: &str| {
        text.chars().filter(|c| !MODIFIERS.contains(c) && *c != ' ').try_fold(0, |bits, letter| {
            let known = letters.iter().find(|(known, _)| known.eq_ignore_ascii_case(&letter));
            let help = || format!("the flags are {}", letters.iter().map(|&(letter, _)| letter).collect::<String>());
            let &(_, bit) = known.ok_or_else(|| Fault::new(format!("unknown flag `{letter}`")).suggest(help()))?;
            Ok::<_, Fault>(bits | u64::from(bit))
        })
    };
    let (listed, ignored) = first_item(unquoted(argument));
    let mut modifiers = listed.chars().filter(|c| MODIFIERS.contains(c));
    let modifier = modifiers.next();
    ensure!(modifiers.next().is_none(), "give only one of `+`, `*` and `!`");
    ensure!(listed.contains(|c: char| c.is_ascii_alphanumeric()), "no flag is named");
    let (wanted, considered) = (bits(listed)?, 0xff & !bits(ignored)?);
    let test = match modifier {
        Some('!') if wanted == 0 => IntTest::masked(considered, 0).negate(),
        Some('+') if wanted != 0 => IntTest::masked(wanted & considered, wanted),
        Some('*') if wanted != 0 => IntTest::masked(wanted & considered, 0).negate(),
        // For Suricata not all of the flags are set; for Snort none is.
        Some('!') if draft.is_suricata() => IntTest::masked(wanted & considered, wanted).negate(),
        Some('!') => IntTest::masked(wanted & considered, 0),
        _ if wanted == 0 => IntTest::equal(0),
        _ => IntTest::masked(considered, wanted),
    };
    if property == Property::TcpFlags && draft.is_suricata() && matches!(modifier, Some('!' | '*')) {
        for group in RARE_FLAG_GROUPS.into_iter().filter(|group| wanted & group != 0) {
            draft.test(PacketTest::Number(property, IntTest::masked(group, 0).negate()))?;
        }
    }
    draft.test(PacketTest::Number(property, test))
}

fn vlan_id(draft: &mut Draft<'_, '_>, argument: &str) -> Result {
    let (test, layer) = first_item(argument);
    let layer = match layer {
        "" | "any" => Layer::Any,
        "all" => Layer::All,
        index => {
            let (index, most) = (number::<i8>(index)?, MOST_VLANS.cast_signed());
            ensure!((-most..most).contains(&index), "a packet has at most {MOST_VLANS} VLAN tags");
            Layer::Index(index)
        }
    };
    draft.test(PacketTest::VlanId(layer, IntTest::parse_up_to(test, &[], LARGEST_VLAN_ID)?))
}

fn rpc(draft: &mut Draft<'_, '_>, argument: &str) -> Result {
    let mut values = items(argument);
    let program = number(values.next().unwrap_or_default())?;
    let mut optional = || values.next().filter(|&value| value != "*").map(number).transpose();
    let (version, procedure) = (optional()?, optional()?);
    draft.test(PacketTest::Rpc { program, version, procedure })
}

fn event(draft: &mut Draft<'_, '_>, prefix: &str, name: &str) -> Result {
    ensure!(!negation(name).0, "an event cannot be negated");
    draft.test(PacketTest::Event([prefix, name].concat().to_ascii_lowercase().into()))
}
