//! Which rules, hosts and protocols stood out, for the summary at the end of a run.
//!
//! It is fed by alerts and by ends of flows, never by plain packets.

use std::hash::Hash;
use std::ops::AddAssign;

use detect::RuleId;
use flow::{Direction, Flow};
use foldhash::HashMap;
use wire::Address;

/// Past this many entries the lesser half is forgotten, so a figure can fall short, but only
/// that of an entry that was once among the lesser.
const MOST_ENTRIES: usize = 8192;

/// Ordered by alerts, then by bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Activity {
    pub alerts: u64,
    pub bytes: u64,
    pub flows: u64,
}

impl AddAssign for Activity {
    fn add_assign(&mut self, other: Self) {
        self.alerts += other.alerts;
        self.bytes += other.bytes;
        self.flows += other.flows;
    }
}

#[derive(Debug)]
pub struct Ranking<K>(HashMap<K, Activity>);

impl<K> Default for Ranking<K> {
    fn default() -> Self {
        Self(HashMap::default())
    }
}

impl<K: Copy + Hash + Ord> Ranking<K> {
    fn add(&mut self, key: K, activity: Activity) {
        *self.0.entry(key).or_default() += activity;
        if self.0.len() > MOST_ENTRIES {
            let kept = self.top(MOST_ENTRIES / 2);
            self.0.clear();
            self.0.extend(kept);
        }
    }

    fn merge(&mut self, other: Self) {
        other.0.into_iter().for_each(|(key, activity)| self.add(key, activity));
    }

    /// The most active first.
    pub fn top(&self, count: usize) -> Vec<(K, Activity)> {
        let mut entries: Vec<_> = self.0.iter().map(|(&key, &activity)| (key, activity)).collect();
        entries.sort_unstable_by_key(|&(key, activity)| (std::cmp::Reverse(activity), key));
        entries.truncate(count);
        entries
    }
}

#[derive(Debug, Default)]
pub struct Tally {
    pub rules: Ranking<RuleId>,
    pub hosts: Ranking<Address>,
    pub protocols: Ranking<&'static str>,
}

impl Tally {
    pub(crate) fn alert(&mut self, rule: RuleId, hosts: [Address; 2]) {
        let activity = Activity { alerts: 1, ..Activity::default() };
        self.rules.add(rule, activity);
        hosts.into_iter().for_each(|host| self.hosts.add(host, activity));
    }

    /// Counts a flow that has ended, under its application protocol if it has one.
    pub(crate) fn flow(&mut self, flow: &Flow, application: Option<&'static str>) {
        let bytes = Direction::BOTH.iter().map(|&direction| flow.totals[direction].bytes).sum();
        let activity = Activity { alerts: 0, bytes, flows: 1 };
        Direction::BOTH.into_iter().for_each(|direction| self.hosts.add(flow.sender(direction).address, activity));
        let transport = match flow.protocol() {
            wire::protocol::TCP => "other tcp",
            wire::protocol::UDP => "other udp",
            wire::protocol::ICMP | wire::protocol::ICMPV6 => "icmp",
            _ => "other ip",
        };
        self.protocols.add(application.unwrap_or(transport), activity);
    }

    pub(crate) fn merge(&mut self, other: Self) {
        self.rules.merge(other.rules);
        self.hosts.merge(other.hosts);
        self.protocols.merge(other.protocols);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_leaders_survive_a_flood_of_small_entries() {
        let mut ranking = Ranking::default();
        let bytes = |bytes| Activity { bytes, ..Activity::default() };
        ranking.add(0, Activity { alerts: 1, ..Activity::default() });
        for key in 2..30_000 {
            ranking.add(key, bytes(1));
            ranking.add(1, bytes(1));
        }
        assert!(ranking.0.len() <= MOST_ENTRIES);
        assert_eq!(ranking.top(2), [(0, Activity { alerts: 1, ..Activity::default() }), (1, bytes(29_998))]);
    }
}
