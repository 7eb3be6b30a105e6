//! What a detector found, with its evidence.

use std::net::IpAddr;

use output::{Logger, Notice, Value};
use wire::{Address, Timestamp};

use crate::windows::{Item, Key, Tally};

#[derive(Clone, Debug)]
pub struct Finding {
    pub note: &'static str,
    pub message: String,
    pub(super) key: Key,
    pub(super) time: Timestamp,
    pub(super) suppress_for: u32,
    src: Option<IpAddr>,
    dst: Option<IpAddr>,
    count: u64,
    duration: f64,
    numbers: Vec<(&'static str, u64)>,
    examples: Vec<Vec<u8>>,
}

impl Finding {
    /// About what the key's host did. `count` is the figure that passed its threshold.
    pub(super) fn new(note: &'static str, key: &Key, tally: &Tally, count: u64, message: String) -> Self {
        let only_peer = match tally.peer_examples()[..] {
            [&Item::Host(peer)] => Some(peer),
            _ => None,
        };
        Self {
            note,
            message,
            key: key.clone(),
            time: tally.last(),
            suppress_for: 0,
            src: Some(key.host),
            dst: key.peer.or(only_peer),
            count,
            duration: tally.last().0.saturating_sub(tally.first().0) as f64 / 1e6,
            numbers: Vec::new(),
            examples: Vec::new(),
        }
    }

    /// Makes it about what was done to the key's host.
    pub(super) fn suffered(self) -> Self {
        Self { src: self.dst, dst: self.src, ..self }
    }

    pub(super) fn evidence<const N: usize>(self, numbers: [(&'static str, u64); N], examples: Vec<&Item>) -> Self {
        Self { numbers: numbers.into(), examples: examples.into_iter().map(Item::text).collect(), ..self }
    }

    pub fn write(&self, logger: &mut Logger) {
        self.as_notice(|notice| logger.notice(notice));
    }

    pub fn as_notice<T>(&self, take: impl FnOnce(&Notice<'_>) -> T) -> T {
        let examples: Vec<_> = self.examples.iter().map(|text| Value::Text(text)).collect();
        let number = |&(name, number): &(_, u64)| (name, Value::Int(number.try_into().unwrap_or(i64::MAX)));
        let mut evidence: Vec<_> = self.numbers.iter().map(number).collect();
        evidence.push(("duration", Value::Double(self.duration)));
        evidence.extend(self.key.name.as_deref().map(|name| ("domain", Value::Text(name))));
        evidence.extend((!examples.is_empty()).then_some(("examples", Value::List(&examples))));
        take(&Notice {
            time: self.time,
            note: self.note,
            message: self.message.as_bytes(),
            connection: None,
            src: self.src.map(Address::from),
            dst: self.dst.map(Address::from),
            port: self.key.service.map(|service| service.port).filter(|&port| port != 0),
            count: Some(self.count),
            evidence: &evidence,
            suppress_for: self.suppress_for,
        })
    }
}
