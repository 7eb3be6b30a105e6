//! The settings of the card itself.

use std::ops::RangeInclusive;

use super::{Change, Layout, Opinion};
use crate::Machine;
use crate::machine::{Card, Hash};

const MERGES: &str = "Merging packets hides their sizes and flags from rules, and makes frames too long to forward.";
const SPLITS: &str = "With segmentation left for later, this machine's own packets are seen merged.";
const STRIPS: &str = "Stripping VLAN tags hides them from AF_XDP.";

/// How `ethtool -k` lists each, how `ethtool -K` takes it, and its harm.
const HARMFUL_OFFLOADS: [(&str, &str, &str); 7] = [
    ("generic-receive-offload", "gro", MERGES),
    ("large-receive-offload", "lro", MERGES),
    ("rx-gro-hw", "rx-gro-hw", MERGES),
    ("generic-segmentation-offload", "gso", SPLITS),
    ("tx-tcp-segmentation", "tx-tcp-segmentation", SPLITS),
    ("tx-tcp6-segmentation", "tx-tcp6-segmentation", SPLITS),
    ("rx-vlan-offload", "rxvlan", STRIPS),
];

/// A larger ring no longer fits the CPU's cache.
const ENOUGH_DESCRIPTORS: usize = 4096;
const SOUND_MICROSECONDS: RangeInclusive<usize> = 50..=250;
const ADVISED_MICROSECONDS: usize = 125;
/// A Toeplitz key that repeats every 16 bits gives both directions of a flow the same hash.
const SYMMETRIC_KEY: [u8; 2] = [0x6d, 0x5a];
/// Source and destination address.
const ADDRESSES_ONLY: &str = "sd";

impl Card {
    fn change(&self, option: &str, new: &str, old: &str) -> Change {
        // Only a name with a NUL cannot be quoted, and no interface has one.
        let name = shlex::try_quote(&self.name).unwrap_or_default();
        Change { command: format!("ethtool {option} {name} {new}"), undo: format!("ethtool {option} {name} {old}") }
    }
}

pub(super) fn offloads(Machine { card, .. }: &Machine, _: &Layout) -> Option<Opinion> {
    let (mut sentences, mut changes) = (Vec::new(), Vec::new());
    for (listed, name, harm) in HARMFUL_OFFLOADS {
        let Some(offload) = card.offloads.iter().find(|offload| offload.name == listed) else { continue };
        if !sentences.iter().any(|said| said == harm) {
            sentences.push(harm.to_owned());
        }
        if offload.is_fixed {
            sentences.push(format!("The driver cannot turn {name} off."));
        } else {
            changes.push(card.change("-K", &format!("{name} off"), &format!("{name} on")));
        }
    }
    Some(match sentences[..] {
        [] => Opinion::Fine("Nothing merges or alters packets.".to_owned()),
        _ => Opinion::Fault(sentences.join(" "), changes),
    })
}

pub(super) fn ring(Machine { card, .. }: &Machine, _: &Layout) -> Option<Opinion> {
    let ring = card.ring?;
    let (now, advised) = (ring.now, ring.most.min(ENOUGH_DESCRIPTORS));
    if now >= advised {
        return Some(Opinion::Fine(format!("Each receive ring holds {now} frames.")));
    }
    let text = format!("A receive ring of {now} frames overflows in a short burst.");
    Some(Opinion::Fault(text, vec![card.change("-G", &format!("rx {advised}"), &format!("rx {now}"))]))
}

pub(super) fn pause(Machine { card, .. }: &Machine, _: &Layout) -> Option<Opinion> {
    let pause = card.pause?;
    if !pause.rx && !pause.tx {
        return Some(Opinion::Fine("They are off.".to_owned()));
    }
    let turned_on = [("autoneg", pause.negotiated), ("rx", pause.rx), ("tx", pause.tx)];
    let words = |state| {
        let words = turned_on.iter().filter(|(_, is_on)| *is_on).map(|(name, _)| format!("{name} {state}"));
        words.collect::<Vec<_>>().join(" ")
    };
    let text = "Pausing the link moves loss into the switch, where nothing counts it, and can slow other traffic.";
    Some(Opinion::Fault(text.to_owned(), vec![card.change("-A", &words("off"), &words("on"))]))
}

pub(super) fn coalescing(Machine { card, .. }: &Machine, _: &Layout) -> Option<Opinion> {
    let coalescing = card.coalescing?;
    let now = coalescing.microseconds;
    let (new, old) = (format!("rx-usecs {ADVISED_MICROSECONDS}"), format!("rx-usecs {now}"));
    Some(if coalescing.is_adaptive {
        let change = card.change("-C", &format!("adaptive-rx off {new}"), &old);
        // Drivers refuse a delay while they choose it themselves.
        let undo = format!("{}; {}", change.undo, card.change("-C", "", "adaptive-rx on").undo);
        Opinion::Fault("An adaptive delay lags behind bursts.".to_owned(), vec![Change { undo, ..change }])
    } else if SOUND_MICROSECONDS.contains(&now) {
        Opinion::Fine(format!("Interrupts wait {now} µs."))
    } else {
        let harm = if now < ADVISED_MICROSECONDS { "spends CPU on interrupts" } else { "lets the ring fill" };
        Opinion::Fault(format!("A delay of {now} µs {harm}."), vec![card.change("-C", &new, &old)])
    })
}

fn advised_queues(card: &Card, layout: &Layout) -> Option<usize> {
    card.queues.map(|(_, queues)| queues.most.min(layout.workers.0.len()).max(1))
}

pub(super) fn queues(Machine { card, .. }: &Machine, layout: &Layout) -> Option<Opinion> {
    let ((kind, queues), advised) = (card.queues?, advised_queues(card, layout)?);
    let (now, workers) = (queues.now, layout.workers.0.len());
    let counts = format!("Receive queues: {now}. Workers: {workers}.");
    if now == advised {
        return Some(Opinion::Fine(counts));
    }
    let harm = if now < advised {
        "Too few queues leave cores idle while one drops."
    } else {
        "Workers that share queues are loaded unevenly."
    };
    let change = card.change("-L", &format!("{kind} {advised}"), &format!("{kind} {now}"));
    Some(Opinion::Fault(format!("{counts} {harm}"), vec![change]))
}

pub(super) fn hash(Machine { card, .. }: &Machine, layout: &Layout) -> Option<Opinion> {
    if advised_queues(card, layout) == Some(1) {
        return Some(Opinion::Fine("With one queue, both directions of a flow stay together.".to_owned()));
    }
    let (hash, mut sentences, mut changes) = (card.hash.as_ref()?, Vec::new(), Vec::new());
    if !is_symmetric(hash) {
        sentences
            .push("The hash is not symmetric: a flow's two directions reach different queues, which hides attacks.");
        let key: Vec<u8> = SYMMETRIC_KEY.into_iter().cycle().take(hash.key.len()).collect();
        changes.push(card.change("-X", &key_words(&key), &key_words(&hash.key)));
    }
    let mut by_more = card.hashed_fields.iter().filter(|(_, fields)| fields != ADDRESSES_ONLY).peekable();
    if by_more.peek().is_some() {
        sentences.push("Unless just the two addresses are hashed, fragments and FTP data leave their flow's queue.");
    }
    changes.extend(by_more.map(|(flow, fields)| {
        card.change("-N", &format!("rx-flow-hash {flow} {ADDRESSES_ONLY}"), &format!("rx-flow-hash {flow} {fields}"))
    }));
    Some(match sentences[..] {
        [] => Opinion::Fine("It is symmetric.".to_owned()),
        _ => Opinion::Fault(sentences.join(" "), changes),
    })
}

fn is_symmetric(Hash { key, is_symmetric_by_design }: &Hash) -> bool {
    *is_symmetric_by_design || key.iter().zip(key.iter().skip(SYMMETRIC_KEY.len())).all(|(byte, later)| byte == later)
}

fn key_words(key: &[u8]) -> String {
    format!("hkey {}", key.iter().map(|byte| format!("{byte:02x}")).collect::<Vec<_>>().join(":"))
}
