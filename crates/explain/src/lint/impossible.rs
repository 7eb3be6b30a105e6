//! Rules that load, but ask for what no traffic has. The loader itself refuses many others.

use rules::{
    Arrow, BitVerb, Buffer, Check, Content, Diagnostic, IntTest, Operand, PacketTest, Property, Rule, StateOp,
    Transport,
};
use search::Needle;
use wire::tcp_flags::{ACK, SYN};

use super::contents;

/// The words of the rule to point at, and what is wrong.
type Fault = Option<(&'static str, String)>;

const CHECKS: [fn(&Rule) -> Fault; 7] =
    [ends, transport, handshake, numbers, bits, forbidden_content, clashing_contents];

pub fn find(rule: &Rule) -> Option<Diagnostic> {
    let (culprit, reason) = CHECKS.iter().find_map(|check| check(rule))?;
    Some(Diagnostic::for_rule(rule, culprit, format!("this rule can never match: {reason}")))
}

/// Each pair once.
fn pairs<T: Copy>(items: &[T]) -> impl Iterator<Item = (T, T)> {
    items.iter().enumerate().flat_map(|(at, &first)| items[at + 1..].iter().map(move |&second| (first, second)))
}

fn ends(rule: &Rule) -> Fault {
    let [source, destination] = [&rule.source, &rule.destination];
    let has_v4 = rule.protocol.transport != Transport::Ipv6
        && !source.addresses.v4.is_empty()
        && !destination.addresses.v4.is_empty();
    let has_v6 = rule.protocol.transport != Transport::Ipv4
        && !source.addresses.v6.is_empty()
        && !destination.addresses.v6.is_empty();
    let is_icmp = matches!(rule.protocol.transport, Transport::Icmp | Transport::Icmpv4 | Transport::Icmpv6);
    let arrow = if rule.arrow == Arrow::Forward { "->" } else { "" };
    match () {
        () if !has_v4 && !has_v6 => {
            Some((arrow, "its source and destination have no version of IP in common".to_owned()))
        }
        () if is_icmp && !(source.ports.is_any() && destination.ports.is_any()) => {
            Some((arrow, "ICMP has no ports".to_owned()))
        }
        () => None,
    }
}

fn properties(rule: &Rule) -> impl Iterator<Item = (Property, IntTest)> {
    rule.packet_tests
        .iter()
        .filter_map(|test| if let PacketTest::Number(property, test) = *test { Some((property, test)) } else { None })
}

/// Tests of one transport's header or protocols, in a rule for another.
fn transport(rule: &Rule) -> Fault {
    use Property::{IcmpCode, IcmpId, IcmpSeq, IcmpType, TcpAck, TcpFlags, TcpMss, TcpSeq, TcpWindow, TcpWindowScale};
    let (name, carrier) = match rule.protocol.transport {
        Transport::Tcp | Transport::TcpPacket | Transport::TcpStream => ("TCP", Some(protocols::Transport::Tcp)),
        Transport::Udp => ("UDP", Some(protocols::Transport::Udp)),
        Transport::Icmp | Transport::Icmpv4 | Transport::Icmpv6 => ("ICMP", None),
        _ => return None,
    };
    let header = properties(rule).find_map(|(property, _)| match property {
        TcpFlags | TcpSeq | TcpAck | TcpWindow | TcpMss | TcpWindowScale if name != "TCP" => Some("TCP"),
        IcmpType | IcmpCode | IcmpId | IcmpSeq if name != "ICMP" => Some("ICMP"),
        _ => None,
    });
    if let Some(header) = header {
        return Some(("", format!("it is for {name}, but tests the {header} header")));
    }
    rule.sections.iter().find_map(|section| {
        let Buffer::Field(keyword) = section.buffer else { return None };
        let mut owners = protocols::all()
            .map(|(_, it)| it)
            .filter(|it| it.fields.iter().any(|field| field.name == keyword))
            .peekable();
        let is_foreign =
            owners.peek().is_some() && !owners.any(|owner| carrier.is_some_and(|it| owner.transports.contains(&it)));
        is_foreign.then(|| (keyword, format!("it is for {name}, and no protocol over {name} has `{keyword}`")))
    })
}

fn handshake(rule: &Rule) -> Fault {
    let needs_bare_syn =
        |test: IntTest| (0..=u8::MAX).all(|flags| !test.matches(flags.into()) || flags & (SYN | ACK) == SYN);
    let has_test = properties(rule).any(|(property, test)| property == Property::TcpFlags && needs_bare_syn(test));
    (has_test && rule.flow.established == Some(true))
        .then(|| ("established", "a SYN without ACK comes before a flow is established".to_owned()))
}

fn are_disjoint(first: IntTest, second: IntTest) -> bool {
    let (first, second) = (first.bounds(), second.bounds());
    first.0.max(second.0) > first.1.min(second.1)
}

fn numbers(rule: &Rule) -> Fault {
    let of_packet: Vec<_> = properties(rule).collect();
    let mut clashes = pairs(&of_packet).any(|(first, second)| first.0 == second.0 && are_disjoint(first.1, second.1));
    for section in &rule.sections {
        let size = |check: &Check| if let Check::Size { test, relative: false } = *check { Some(test) } else { None };
        clashes |= pairs(&section.checks.iter().filter_map(size).collect::<Vec<_>>())
            .any(|(first, second)| are_disjoint(first, second));
    }
    clashes.then(|| ("", "two tests of the same number leave no value for it".to_owned()))
}

fn bits(rule: &Rule) -> Fault {
    let tested = |wanted: BitVerb| {
        rule.state.iter().filter_map(move |operation| match operation {
            StateOp::Bit { scope, verb, names, .. } if *verb == wanted && names.len() == 1 => {
                Some((*scope, names.first()?))
            }
            _ => None,
        })
    };
    let (_, name) = tested(BitVerb::IsSet).find(|bit| tested(BitVerb::IsNotSet).any(|other| other == *bit))?;
    Some(("isnotset", format!("it needs `{name}` to be both set and not set")))
}

fn forbidden_content(rule: &Rule) -> Fault {
    let is_anywhere = |it: &&Content| !it.is_relative() && it.offset.is_none() && it.depth.is_none() && !it.endswith;
    rule.sections.iter().find_map(|section| {
        let forbidden = contents(section).filter(|it| it.negated).filter(is_anywhere).find(|forbidden| {
            let needle = Needle::new(&forbidden.bytes, forbidden.nocase);
            let has_letters = forbidden.bytes.iter().any(u8::is_ascii_alphabetic);
            // A caseless content can be met in a case that the negated one allows.
            let mut needed =
                contents(section).filter(|it| !it.negated && (forbidden.nocase || !it.nocase || !has_letters));
            needed.any(|needed| needle.find(&needed.bytes).is_some())
        })?;
        Some(("!\"", format!("it forbids \"{}\", which another of its contents needs", forbidden.bytes.escape_ascii())))
    })
}

/// Two contents that are each pinned to one place, and want different bytes where they overlap.
fn clashing_contents(rule: &Rule) -> Fault {
    let start = |content: &Content| match (content.offset.unwrap_or(Operand::Literal(0)), content.depth?) {
        (Operand::Literal(offset), Operand::Literal(depth))
            if depth == content.bytes.len() as i64 && !content.negated =>
        {
            usize::try_from(offset).ok()
        }
        _ => None,
    };
    rule.sections.iter().find_map(|section| {
        let pinned: Vec<_> = contents(section).filter_map(|content| Some((start(content)?, content))).collect();
        let place = pairs(&pinned).find_map(|((first_at, first), (second_at, second))| {
            let overlap = first_at.max(second_at)..(first_at + first.bytes.len()).min(second_at + second.bytes.len());
            overlap.into_iter().find(|at| {
                let (one, other) = (first.bytes[at - first_at], second.bytes[at - second_at]);
                if first.nocase || second.nocase { !one.eq_ignore_ascii_case(&other) } else { one != other }
            })
        })?;
        Some(("content", format!("two of its contents want different bytes at offset {place}")))
    })
}
