//! A sensor's throughput, loss and memory, worked out from its stats records.

use jiff::Timestamp;
use serde::Serialize;
use serde_json::Value;
use store::Stored;

use crate::record::Record;

/// Only lapwing has this counter: the packets that were inspected, bypassed or lost.
const SEEN: &str = "capture.seen";

/// Counters of packets that were never inspected, and why.
const LOST_PACKETS: &[(&str, &str)] = &[
    ("capture.lost.card", "Dropped by the card for want of room"),
    ("capture.lost.kernel", "Dropped by the driver or the kernel"),
    ("capture.lost.ring", "The capture ring was full"),
    ("capture.lost.queue", "A worker could not keep up"),
    ("capture.lost.flow_memcap", "Past flow.memcap"),
    ("capture.lost.stream_memcap", "Past stream.memcap"),
    ("capture.lost.reassembly_memcap", "Past stream.reassembly.memcap"),
    ("capture.lost.defrag_memcap", "Past defrag.memcap"),
];

/// The same for Suricata. Lapwing writes some of these too, but as sums of its own.
const SURICATA_LOST_PACKETS: &[(&str, &str)] = &[
    ("capture.kernel_drops", "The capture ring was full"),
    ("capture.kernel_ifdrops", "Dropped by the interface"),
    ("capture.dpdk.imissed", "Dropped by the card: its queue was full"),
    ("capture.dpdk.no_mbufs", "Dropped by the card: no buffer was free"),
];

/// Counters of what was inspected or logged only in part, and why.
const BLIND_SPOTS: &[(&str, &str)] = &[
    ("capture.shed.packets", "Packets of flows given up under load"),
    ("capture.split_flows", "Flows split between workers"),
    ("decoder.invalid", "Packets that could not be decoded"),
    ("decoder.truncated", "Packets cut short by the capture"),
    ("tcp.invalid_checksum", "Packets with a bad checksum"),
    ("tcp.no_session", "TCP segments without a handshake"),
    ("tcp.reassembly_gap", "Gaps in TCP streams"),
    ("tcp.stream_depth_reached", "TCP streams past the reassembly depth"),
    ("tcp.ssn_memcap_drop", "TCP connections past stream.memcap"),
    ("tcp.segment_memcap_drop", "TCP segments past stream.reassembly.memcap"),
    ("flow.memcap", "Flows past flow.memcap"),
    ("defrag.max_frags_reached", "Fragments past defrag.max-frags"),
    ("defrag.max_trackers_reached", "Fragments past defrag.trackers"),
    ("detect.alert_queue_overflow", "Alerts past packet-alert-max"),
    ("output.lost_records", "Log records that could not be written"),
    ("engine.panics", "Flows that met a fault in lapwing"),
];

#[derive(Debug, Default, Serialize)]
pub struct Health {
    name: String,
    /// Seconds, as of the latest record.
    uptime: u64,
    rules: Option<u64>,
    /// Totals over the span: packets that came, whether or not they were lost, and bytes that were read.
    offered: u64,
    bytes: u64,
    lost: Vec<Counted>,
    blind_spots: Vec<Counted>,
    /// Bytes, as of the latest record.
    memory: Vec<(String, u64)>,
    samples: Vec<Sample>,
    /// What a sensor of a cluster last said of itself, whatever the span.
    status: Option<Value>,
}

#[derive(Debug, Serialize)]
struct Counted {
    counter: &'static str,
    cause: &'static str,
    count: u64,
}

/// Rates are for each of the `seconds` before `time`.
#[derive(Debug, Serialize)]
struct Sample {
    time: i64,
    seconds: u64,
    packets: f64,
    bits: f64,
    lost: f64,
    memory: u64,
}

fn counter(stats: &Value, name: &str) -> u64 {
    name.split('.').fold(stats, |value, key| &value[key]).as_u64().unwrap_or(0)
}

fn memory(stats: &Value) -> Vec<(String, u64)> {
    let sections = stats.as_object().into_iter().flatten();
    let members = sections.filter_map(|(section, members)| Some((section, members.as_object()?)));
    let counters = members.flat_map(|(section, members)| members.iter().map(move |(name, it)| (section, name, it)));
    let uses = counters.filter(|(_, name, _)| name.ends_with("memuse"));
    uses.filter_map(|(section, name, it)| Some((format!("{section}.{name}"), it.as_u64().filter(|it| *it > 0)?)))
        .collect()
}

impl Health {
    /// The reports are oldest first, and none is from before `from`.
    pub fn new(name: String, reports: &[Stored], from: Option<Timestamp>, status: Option<Value>) -> Self {
        let zeroed = |table: &[_]| table.iter().map(|&(counter, cause)| Counted { counter, cause, count: 0 }).collect();
        let is_ours = reports.last().is_some_and(|last| counter(Record::of(last).at("/stats"), SEEN) > 0);
        let lost = zeroed(if is_ours { LOST_PACKETS } else { SURICATA_LOST_PACKETS });
        let mut health = Self { name, status, lost, blind_spots: zeroed(BLIND_SPOTS), ..Self::default() };
        let mut before = Value::Null;
        for report in reports {
            let (record, time) = (Record::of(report), report.id.time().as_second());
            let stats = record.at("/stats");
            health.uptime = counter(stats, "uptime");
            health.rules = record.number("/stats/detect/engines/0/rules_loaded").or(health.rules);
            health.memory = memory(stats);
            let started = time.saturating_sub_unsigned(health.uptime);
            // What was counted before the span is no part of it.
            if !before.is_null() || from.is_none_or(|from| started >= from.as_second()) {
                let has_restarted =
                    ["uptime", "decoder.pkts"].iter().any(|it| counter(stats, it) < counter(&before, it));
                health.add(time, if has_restarted { &Value::Null } else { &before }, stats);
            }
            before = stats.clone();
        }
        health.lost.retain(|counted| counted.count > 0);
        health.blind_spots.retain(|counted| counted.count > 0);
        health
    }

    fn add(&mut self, time: i64, before: &Value, now: &Value) {
        let growth = |name: &str| counter(now, name).saturating_sub(counter(before, name));
        let seconds = growth("uptime").max(1);
        let rate = |name: &str| growth(name) as f64 / seconds as f64;
        let lost = SURICATA_LOST_PACKETS.iter().map(|(name, _)| growth(name));
        let offered =
            if counter(now, SEEN) > 0 { growth(SEEN) } else { lost.fold(growth("decoder.pkts"), u64::saturating_add) };
        self.offered = self.offered.saturating_add(offered);
        self.bytes = self.bytes.saturating_add(growth("decoder.bytes"));
        for counted in self.lost.iter_mut().chain(&mut self.blind_spots) {
            counted.count = counted.count.saturating_add(growth(counted.counter));
        }
        self.samples.push(Sample {
            time,
            seconds,
            packets: rate("decoder.pkts"),
            bits: rate("decoder.bytes") * 8.0,
            lost: self.lost.iter().map(|counted| rate(counted.counter)).sum(),
            memory: self.memory.iter().fold(0, |sum, (_, bytes)| sum.saturating_add(*bytes)),
        });
    }
}
