//! Says in plain words when loss begins, and what is likely to end it.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use output::Counter;

use crate::accounts::{Account, Accounts, Count, sum};

/// Loss of one kind that goes on is told of again after this long.
const REPEAT_AFTER: Duration = Duration::from_secs(300);
/// Loss upstream is judged on at least this many acknowledged bytes, and told of above this share of them.
const FEWEST_BYTES: u64 = 64 << 10;
const TOLERATED_SHARE: f64 = 0.01;

/// A place's count, what happened there, and the remedy.
type Place = (fn(&Account) -> &Count, &'static str, &'static str);

#[rustfmt::skip]
const PLACES: [Place; 5] = [
    (|account| &account.card, "the card is losing packets for want of room",
        "enlarge its ring with ethtool -G, and give it more queues; `lapwing tune` shows how"),
    (|account| &account.kernel, "the driver or the kernel is dropping packets before capture",
        "raise net.core.netdev_max_backlog, and spread the card's interrupts over more processors"),
    (|account| &account.ring, "packets are being lost because the capture ring is full",
        "for bursts raise ring-size (buffer-size for libpcap and NFQUEUE); for steady load add threads or enable \
         capture.shedding"),
    (|account| &account.queue, "packets are being lost because a worker cannot keep up",
        "for bursts raise max-pending-packets; for steady load add workers or enable capture.shedding"),
    (|account| &account.unsent, "packets could not be forwarded",
        "check that the interface that they leave by is up, as fast, and has the same MTU"),
];

#[rustfmt::skip]
const COUNTERS: [(&str, &str, &str); 6] = [
    ("capture.lost.flow_memcap", "packets are going without a flow because the flow table is full",
        "raise flow.memcap, or shorten flow-timeouts"),
    ("capture.lost.stream_memcap", "TCP segments are going untracked for want of memory", "raise stream.memcap"),
    ("capture.lost.reassembly_memcap", "TCP segments are going unreassembled for want of memory",
        "raise stream.reassembly.memcap"),
    ("capture.lost.defrag_memcap", "fragments are going unreassembled for want of memory",
        "raise defrag.memcap, defrag.trackers or defrag.max-frags"),
    ("capture.shed.flows", "overloaded workers are giving up the rest of encrypted or long flows", "add threads"),
    ("capture.split_flows", "the two directions of a flow are reaching different workers, which hides attacks",
        "use cluster-type: cluster_flow or a symmetric hash on the card, which `lapwing tune` checks; if the directions \
         come on two interfaces, give both as many threads and set livedev.use-for-tracking: no"),
];

#[derive(Default)]
pub(super) struct Warnings {
    /// By what was said: when, and the count at that time.
    said: HashMap<String, (Instant, u64)>,
    /// Bytes acknowledged, bytes missed and frames lost by us, when loss upstream was last judged.
    judged: [u64; 3],
}

impl Warnings {
    /// What there is to say now.
    pub fn review(&mut self, accounts: &Accounts, totals: &[Counter], now: Instant) -> Vec<String> {
        let places = accounts.interfaces.iter().flat_map(|account| {
            PLACES
                .map(|(count, trouble, remedy)| (count(account).get(), format!("{}: {trouble}", account.name), remedy))
        });
        let counters = COUNTERS.map(|(name, trouble, remedy)| (sum(totals, name), trouble.to_owned(), remedy));
        let due = places.chain(counters).filter(|(count, trouble, _)| self.is_due(trouble, *count, now));
        let mut all: Vec<_> =
            due.map(|(count, trouble, remedy)| format!("{trouble} ({count} so far): {remedy}")).collect();
        all.extend(self.judge_upstream(totals, now));
        all
    }

    fn is_due(&mut self, trouble: &str, count: u64, now: Instant) -> bool {
        let is_due =
            self.said.get(trouble).map_or(count > 0, |&(when, told)| count > told && now - when >= REPEAT_AFTER);
        if is_due {
            self.said.insert(trouble.to_owned(), (now, count));
        }
        is_due
    }

    /// Missed data points upstream only while we lose nothing ourselves.
    fn judge_upstream(&mut self, totals: &[Counter], now: Instant) -> Option<String> {
        let counts =
            ["capture.tcp.acked_bytes", "capture.tcp.missed_bytes", "capture.lost.total"].map(|name| sum(totals, name));
        let [acknowledged, missed, lost] = [0, 1, 2].map(|index| counts[index].saturating_sub(self.judged[index]));
        if acknowledged < FEWEST_BYTES {
            return None;
        }
        self.judged = counts;
        let share = missed as f64 / acknowledged as f64;
        (lost == 0 && share > TOLERATED_SHARE && self.is_due("upstream", counts[1], now)).then(|| {
            format!(
                "packets are being lost before they reach this machine: {:.1}% of the TCP data that hosts acknowledged was \
                 never seen; look for an overloaded mirror port, tap or packet broker",
                100.0 * share
            )
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn loss_is_told_when_it_begins_and_again_only_if_it_goes_on() {
        let (accounts, mut warnings, start) =
            (Accounts::new(["eth0".into()].into_iter()), Warnings::default(), Instant::now());
        let mut review = |more, after| {
            accounts.interfaces[0].ring.add(more);
            warnings.review(&accounts, &[], start + REPEAT_AFTER * after)
        };
        assert!(review(0, 0).is_empty());
        assert!(
            review(7, 0)[0].starts_with("eth0: packets are being lost because the capture ring is full (7 so far)")
        );
        assert_eq!([review(1, 0).len(), review(0, 1).len(), review(0, 2).len()], [0, 1, 0]);
    }

    #[test]
    fn missed_data_is_blamed_upstream_only_if_we_lost_nothing() {
        let said = |lost| {
            let totals = [
                ("capture.tcp.acked_bytes", 100_000),
                ("capture.tcp.missed_bytes", 2500),
                ("capture.lost.total", lost),
            ];
            Warnings::default().review(
                &Accounts::default(),
                &totals.map(|(name, value)| (name.into(), value)),
                Instant::now(),
            )
        };
        assert!(said(0)[0].contains("2.5% of the TCP data"));
        assert!(said(2).is_empty());
    }
}
