//! Which protocols and ports are passed on.

use std::ops::RangeInclusive;

use capture::live::balancer::{Selection, Treatment};
use wire::protocol::{ESP, GRE, ICMP, ICMPV6, SCTP, TCP, UDP};

const NAMES: [(&str, u8); 7] =
    [("tcp", TCP), ("udp", UDP), ("sctp", SCTP), ("icmp", ICMP), ("icmpv6", ICMPV6), ("gre", GRE), ("esp", ESP)];
const WITH_PORTS: [u8; 3] = [TCP, UDP, SCTP];

pub fn protocol(text: &str) -> Result<u8, String> {
    let named = NAMES.iter().find(|(name, _)| name.eq_ignore_ascii_case(text.trim()));
    let number = named.map(|&(_, number)| number).or_else(|| text.trim().parse().ok());
    number.ok_or_else(|| format!("expected {}, or a number up to 255", NAMES.map(|(name, _)| name).join(", ")))
}

pub fn ports(text: &str) -> Result<RangeInclusive<u16>, &'static str> {
    let (first, last) = text.split_once(['-', ':']).unwrap_or((text, text));
    match (first.trim().parse(), last.trim().parse()) {
        (Ok(first), Ok(last)) if first <= last => Ok(first..=last),
        _ => Err("expected a port, or a range such as 8000-8100"),
    }
}

/// Ports narrow those of the protocols that have any. With neither there is no selection, and all frames pass.
pub fn selection(protocols: &[u8], ports: &[RangeInclusive<u16>]) -> Result<Option<Selection>, &'static str> {
    let protocols = match (protocols, ports) {
        ([], []) => return Ok(None),
        ([], _) => &WITH_PORTS,
        _ => protocols,
    };
    let mut treatments = [Treatment::Refuse; _];
    for protocol in protocols {
        let by_port = !ports.is_empty() && WITH_PORTS.contains(protocol);
        treatments[usize::from(*protocol)] = if by_port { Treatment::PassByPort } else { Treatment::Pass };
    }
    if !ports.is_empty() && !treatments.contains(&Treatment::PassByPort) {
        return Err("ports were chosen, but none of the chosen protocols has any");
    }
    let is_chosen = |port: &u16| ports.iter().any(|range| range.contains(port));
    Ok(Some(Selection { protocols: treatments, ports: (0..=u16::MAX).filter(is_chosen).collect() }))
}
