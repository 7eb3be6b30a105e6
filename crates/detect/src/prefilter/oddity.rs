//! What few packets have, and some rules cannot match without.
//!
//! Such a rule has no bytes to search for. Oddities are part of a packet's class, so ordinary packets never meet it.

use rules::{PacketTest, Property};
use wire::Network;

use crate::program::{Condition, Program};
use crate::subject::View;

const DECODER_EVENT: u8 = 1 << 0;
const STREAM_EVENT: u8 = 1 << 1;
const RECOGNITION_EVENT: u8 = 1 << 2;
const SAME_ADDRESSES: u8 = 1 << 3;
const IP_OPTIONS: u8 = 1 << 4;
/// Anything in the flags and the offset of a fragment, but for "don't fragment".
const FRAGMENTARY: u8 = 1 << 5;
const LOW_TTL: u8 = 1 << 6;

const DONT_FRAGMENT: u64 = 2;
const LOWEST_USUAL_TTL: u8 = 8;

#[inline]
pub fn of(view: &View<'_>) -> u8 {
    let packet = view.packet;
    let (has_options, is_fragmentary) = match packet.network {
        Network::Ipv4(ip) => (ip.has_options(), ip.is_fragment() | ip.reserved_flag()),
        _ => (false, packet.fragment.is_some()),
    };
    let oddities = [
        (DECODER_EVENT, !packet.events.is_empty()),
        (STREAM_EVENT, !view.tracked.events.is_empty()),
        (RECOGNITION_EVENT, !view.events.is_empty()),
        (SAME_ADDRESSES, packet.src == packet.dst),
        (IP_OPTIONS, has_options),
        (FRAGMENTARY, is_fragmentary),
        (LOW_TTL, packet.ttl().is_some_and(|ttl| ttl < LOWEST_USUAL_TTL)),
    ];
    oddities.iter().fold(0, |all, &(oddity, is_there)| all | if is_there { oddity } else { 0 })
}

pub fn needed_by(program: &Program) -> u8 {
    program.conditions.iter().map(needed_for).fold(0, |all, oddity| all | oddity)
}

fn needed_for(condition: &Condition) -> u8 {
    match condition {
        Condition::DecoderEvent(_) => DECODER_EVENT,
        Condition::StreamEvent(_) => STREAM_EVENT,
        Condition::RecognitionEvent(_) => RECOGNITION_EVENT,
        Condition::Packet(PacketTest::SameIp) => SAME_ADDRESSES,
        Condition::Packet(PacketTest::IpOption(_)) => IP_OPTIONS,
        Condition::Packet(PacketTest::Number(property, test)) => match property {
            Property::FragmentBits if !test.matches(0) && !test.matches(DONT_FRAGMENT) => FRAGMENTARY,
            Property::FragmentOffset if !test.matches(0) => FRAGMENTARY,
            Property::Ttl if !(LOWEST_USUAL_TTL..=u8::MAX).any(|ttl| test.matches(ttl.into())) => LOW_TTL,
            _ => 0,
        },
        _ => 0,
    }
}
