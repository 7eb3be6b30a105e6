//! Keywords that test a flow and the protocol recognised on it.

use std::cmp::Ordering;

use super::packet;
use super::row::{Builtin, keyword};
use crate::parse::value::{SIDES, choice, first_item, items, lookup, negation, set_once, unexpected, unquoted};
use crate::parse::{Draft, Result, ensure};
use crate::{Counter, IntTest, PacketTest, Property, ProtocolMode, Side, Sides};

macro_rules! one_way {
    ($name:literal, $summary:literal, $counter:ident, $side:ident) => {
        keyword($name, $summary, |d, a| count(d, Counter::$counter, Sides::Only(Side::$side), a)).suricata()
    };
}

pub(super) const KEYWORDS: &[Builtin] = &[
    keyword("flow", "The direction and state of the flow", flow),
    keyword("flow.age", "The flow's age in seconds", |d, a| packet::compare(d, Property::FlowAge, a, u32::MAX.into()))
        .suricata(),
    keyword("flow.pkts", "The flow's packets in a direction", |d, a| directed(d, Counter::Packets, a)).suricata(),
    keyword("flow.bytes", "The flow's bytes in a direction", |d, a| directed(d, Counter::Bytes, a)).suricata(),
    one_way!("flow.pkts_toserver", "The flow's packets to the server", Packets, ToServer),
    one_way!("flow.pkts_toclient", "The flow's packets to the client", Packets, ToClient),
    one_way!("flow.bytes_toserver", "The flow's bytes to the server", Bytes, ToServer),
    one_way!("flow.bytes_toclient", "The flow's bytes to the client", Bytes, ToClient),
    keyword("flow.elephant", "The flow has exceeded the configured rate", |d, a| {
        d.test(PacketTest::Elephant(sides(a)?))
    })
    .suricata(),
    keyword("stream_size", "How much of the TCP stream has been sent", stream_size),
    keyword("tcp.session", "The phase of the TCP session: setup, established or closing", tcp_session).suricata(),
    keyword("app-layer-protocol", "The protocol recognised on the flow", protocol).suricata(),
    keyword("app-layer-event", "A protocol's parser raised this event", |d, a| {
        d.test(PacketTest::AppLayerEvent(unquoted(a).into()))
    })
    .suricata(),
    keyword("app-layer-state", "How far the transaction has come", progress).suricata(),
];

fn flow(draft: &mut Draft<'_, '_>, argument: &str) -> Result {
    const OPTIONS: [&str; 11] = [
        "to_server",
        "to_client",
        "from_server",
        "from_client",
        "established",
        "not_established",
        "stateless",
        "only_stream",
        "no_stream",
        "only_frag",
        "no_frag",
    ];
    let flow = &mut draft.rule.flow;
    ensure!(!flow.written, "`flow` is given twice");
    flow.written = true;
    for option in items(argument) {
        let known = OPTIONS.iter().find(|known| known.eq_ignore_ascii_case(option));
        match *known.ok_or_else(|| unexpected(option, &OPTIONS))? {
            "to_server" | "from_client" => set_once(&mut flow.side, Side::ToServer, "the direction")?,
            "to_client" | "from_server" => set_once(&mut flow.side, Side::ToClient, "the direction")?,
            "stateless" => flow.stateless = true,
            name if name.ends_with("established") => {
                set_once(&mut flow.established, name == "established", "the state")?
            }
            name if name.ends_with("stream") => set_once(&mut flow.stream, name == "only_stream", "a stream option")?,
            name => set_once(&mut flow.fragment, name == "only_frag", "a fragment option")?,
        }
    }
    ensure!(!flow.stateless || flow.established != Some(true), "a flow cannot be both stateless and established");
    draft.pending.content_is_latest = false;
    Ok(())
}

fn sides(text: &str) -> Result<Sides> {
    const NAMES: [(&str, Sides); 8] = [
        ("toserver", Sides::Only(Side::ToServer)),
        ("toclient", Sides::Only(Side::ToClient)),
        ("to_server", Sides::Only(Side::ToServer)),
        ("to_client", Sides::Only(Side::ToClient)),
        ("client", Sides::Only(Side::ToServer)),
        ("server", Sides::Only(Side::ToClient)),
        ("either", Sides::Either),
        ("both", Sides::Both),
    ];
    choice(text, &NAMES)
}

fn count(draft: &mut Draft<'_, '_>, counter: Counter, sides: Sides, test: &str) -> Result {
    draft.test(PacketTest::Counter(counter, sides, IntTest::parse(test, &[])?))
}

fn directed(draft: &mut Draft<'_, '_>, counter: Counter, argument: &str) -> Result {
    let (direction, test) = first_item(argument);
    count(draft, counter, sides(direction)?, test)
}

/// `server, >, 100`, or Snort 3's `>100, to_client`.
fn stream_size(draft: &mut Draft<'_, '_>, argument: &str) -> Result {
    let (first, rest) = first_item(argument);
    if first.starts_with(char::is_alphabetic) {
        return count(draft, Counter::StreamSize, sides(first)?, &rest.replace(',', ""));
    }
    count(draft, Counter::StreamSize, if rest.is_empty() { Sides::Either } else { sides(rest)? }, first)
}

fn tcp_session(draft: &mut Draft<'_, '_>, argument: &str) -> Result {
    let mut phases = 0;
    for phase in items(argument) {
        phases |= choice(phase, &[("setup", 1), ("established", 2), ("closing", 4)])?;
    }
    draft.test(PacketTest::Number(Property::TcpPhase, IntTest::masked(phases, 0).negate()))
}

fn protocol(draft: &mut Draft<'_, '_>, argument: &str) -> Result {
    const MODES: [(&str, ProtocolMode); 4] = [
        ("direction", ProtocolMode::Direction),
        ("either", ProtocolMode::Either),
        ("final", ProtocolMode::Final),
        ("original", ProtocolMode::Original),
    ];
    ensure!(draft.rule.protocol.application.is_none(), "the rule's header already names a protocol");
    let (name, mode) = first_item(argument);
    let (negated, name) = negation(name);
    let lexicon = &draft.context.lexicon;
    let name = match name {
        "failed" => "failed",
        "unknown" => "unknown",
        _ => lexicon.protocol(name).ok_or_else(|| lexicon.unknown_protocol(name))?,
    };
    ensure!(!negated || name != "unknown", "`unknown` cannot be negated");
    let mode = match lookup(mode, &SIDES) {
        Some(side) => ProtocolMode::Side(side),
        None if mode.is_empty() => ProtocolMode::Direction,
        None => choice(mode, &MODES)?,
    };
    draft.test(PacketTest::AppLayerProtocol { name, negated, mode })
}

fn progress(draft: &mut Draft<'_, '_>, argument: &str) -> Result {
    let (ordering, name) = match argument.split_at_checked(1) {
        Some(("<", name)) => (Ordering::Less, name),
        Some((">", name)) => (Ordering::Greater, name),
        _ => (Ordering::Equal, argument.trim_start_matches('=')),
    };
    draft.test(PacketTest::AppLayerState { name: name.trim().into(), ordering })
}
