//! Where every frame went.

use std::collections::BTreeMap;

use capture::live::balancer::{Count, Counts};
use serde::Serialize;

use crate::links::Link;
use crate::roster::{Member, Roster};

/// Counts since the start. `received` is the sum of `forwarded`, `filtered` and `failed`.
#[derive(Serialize)]
pub struct Report {
    pub received: u64,
    pub forwarded: u64,
    pub filtered: u64,
    pub failed: u64,
    pub not_ip: u64,
    pub missed: u64,
    pub send_drops: BTreeMap<String, u64>,
    pub sensors: BTreeMap<String, Share>,
}

#[derive(Serialize)]
pub struct Share {
    pub state: &'static str,
    pub forwarded: u64,
    pub bytes: u64,
    pub failed: u64,
}

impl Report {
    pub(crate) fn new(counts: &Counts, roster: &Roster, links: &BTreeMap<String, Link>) -> Self {
        let share = |member: &Member| {
            let (place, [forwarded, failed]) = (usize::from(member.place), member.inherited);
            let state = match links.get(&member.sensor.interface).and_then(Link::if_up) {
                _ if !member.is_listed => "removed",
                Some(_) => "up",
                None => "down",
            };
            let share = Share {
                state,
                forwarded: counts.forwarded[place][0] - forwarded[0],
                bytes: counts.forwarded[place][1] - forwarded[1],
                failed: counts.failed[place][0] - failed[0],
            };
            (member.sensor.name.clone(), share)
        };
        let packets = |by_place: &[Count]| by_place.iter().map(|[packets, _]| packets).sum::<u64>();
        let (forwarded, filtered, failed) = (packets(&counts.forwarded), counts.filtered[0], packets(&counts.failed));
        Self {
            received: forwarded + filtered + failed,
            forwarded,
            filtered,
            failed,
            not_ip: counts.not_ip[0],
            missed: links.values().map(|link| link.missed).sum(),
            send_drops: links.iter().map(|(name, link)| (name.clone(), link.send_drops)).collect(),
            sensors: roster.members().iter().map(share).collect(),
        }
    }
}
