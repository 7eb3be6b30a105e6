//! A card, from what ethtool prints about it.

use crate::machine::{Amount, Card, Coalescing, Hash, Offload, Pause};

const FLOW_TYPES: [&str; 4] = ["tcp4", "udp4", "tcp6", "udp6"];

/// How `ethtool -n` names the fields of a hash, and the letters by which `ethtool -N` takes them.
const HASH_FIELDS: [(&str, char); 7] = [
    ("L2DA", 'm'),
    ("VLAN tag", 'v'),
    ("L3 proto", 't'),
    ("IP SA", 's'),
    ("IP DA", 'd'),
    ("L4 bytes 0 & 1", 'f'),
    ("L4 bytes 2 & 3", 'n'),
];

/// `ask` gives what ethtool prints for an option and the words after the interface, or nothing if the driver refuses.
pub fn read_card(name: &str, ask: &dyn Fn(&str, &[&str]) -> Option<String>) -> Card {
    let fields_of = |flow| Some((flow, hashed_fields(&ask("-n", &["rx-flow-hash", flow])?)?));
    Card {
        name: name.to_owned(),
        offloads: ask("-k", &[]).as_deref().map(offloads).unwrap_or_default(),
        ring: ask("-g", &[]).and_then(|text| amount(&text, "RX")),
        pause: ask("-a", &[]).as_deref().map(pause),
        coalescing: ask("-c", &[]).as_deref().and_then(coalescing),
        queues: ask("-l", &[]).as_deref().and_then(queues),
        hash: ask("-x", &[]).as_deref().and_then(hash),
        hashed_fields: FLOW_TYPES.into_iter().filter_map(fields_of).collect(),
    }
}

fn pairs(text: &str) -> impl Iterator<Item = (&str, &str)> {
    text.lines().filter_map(|line| line.split_once(':')).map(|(name, value)| (name.trim(), value.trim()))
}

fn value<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    pairs(text).find(|&(found, _)| found == name).map(|(_, value)| value)
}

fn is_on(text: &str, name: &str) -> bool {
    value(text, name).is_some_and(|value| value.starts_with("on"))
}

fn offloads(text: &str) -> Vec<Offload> {
    let on = pairs(text).filter(|(_, state)| state.starts_with("on"));
    on.map(|(name, state)| Offload { name: name.to_owned(), is_fixed: state.contains("[fixed]") }).collect()
}

fn amount(text: &str, name: &str) -> Option<Amount> {
    let (maximums, settings) = text.split_once("Current hardware settings:")?;
    let number = |part| value(part, name)?.parse().ok().filter(|&number| number > 0);
    Some(Amount { now: number(settings)?, most: number(maximums)? })
}

fn pause(text: &str) -> Pause {
    Pause { negotiated: is_on(text, "Autonegotiate"), rx: is_on(text, "RX"), tx: is_on(text, "TX") }
}

fn coalescing(text: &str) -> Option<Coalescing> {
    Some(Coalescing { is_adaptive: is_on(text, "Adaptive RX"), microseconds: value(text, "rx-usecs")?.parse().ok()? })
}

fn queues(text: &str) -> Option<(&'static str, Amount)> {
    [("combined", "Combined"), ("rx", "RX")].into_iter().find_map(|(kind, name)| Some((kind, amount(text, name)?)))
}

fn hash(text: &str) -> Option<Hash> {
    let key = text.split_once("RSS hash key:")?.1.split_whitespace().next()?;
    let key = key.split(':').map(|byte| u8::from_str_radix(byte, 16).ok()).collect::<Option<Vec<_>>>();
    let is_symmetric_by_design = ["xor", "symmetric-xor", "symmetric-or-xor"].iter().any(|name| is_on(text, name));
    (key.is_some() || is_symmetric_by_design).then(|| Hash { key: key.unwrap_or_default(), is_symmetric_by_design })
}

fn hashed_fields(text: &str) -> Option<String> {
    let letters: String =
        HASH_FIELDS.iter().filter(|(name, _)| text.contains(name)).map(|&(_, letter)| letter).collect();
    (!letters.is_empty()).then_some(letters)
}
