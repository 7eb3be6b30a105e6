//! The `tag` keyword: packets to record after an alert.

use rules::{Tag, TagUnit};
use wire::{Packet, Timestamp};

use crate::RuleId;

/// One flow's or one host's tags.
#[derive(Debug, Default)]
pub struct Tags(Vec<Running>);

#[derive(Debug)]
struct Running {
    rule: RuleId,
    tag: Tag,
    since: Timestamp,
    /// Packets or bytes so far; `None` before the packet that alerted has been counted.
    used: Option<u64>,
}

impl Tags {
    const MAX: usize = 50;
    /// What a vector first makes room for.
    pub(super) const USUAL_HEAP: usize = 4 * size_of::<Running>();

    /// Starts a rule's tag, or starts it afresh.
    pub fn start(&mut self, rule: RuleId, tag: Tag, now: Timestamp) {
        self.0.retain(|running| running.rule != rule);
        if self.0.len() < Self::MAX {
            self.0.push(Running { rule, tag, since: now, used: None });
        }
    }

    /// Counts a packet, and says whether to record it.
    pub fn cover(&mut self, packet: &Packet<'_>) -> bool {
        let mut covered = false;
        self.0.retain_mut(|running| {
            let used = running.used.unwrap_or(0);
            let used = match running.tag.unit {
                TagUnit::Packets => used + 1,
                TagUnit::Bytes => used + packet.data.len() as u64,
                TagUnit::Seconds => packet.time.seconds().saturating_sub(running.since.seconds()),
            };
            let (is_first, is_live) = (running.used.replace(used).is_none(), used <= running.tag.count.into());
            covered |= is_live && !is_first;
            is_first || is_live
        });
        covered
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}
