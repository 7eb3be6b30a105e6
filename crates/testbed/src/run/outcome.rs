//! From what the agents saw in a trial to its measures.

use std::collections::BTreeSet;

use crate::agent::logs::{Alerts, Reported};
use crate::agent::sender::{Passed, Sent};
use crate::agent::sensor::Sample;
use crate::agent::usage::Core;
use crate::measure::{Measure, Measures};
use crate::results::CoreLoad;
use crate::traffic::attacks::Attacks;
use crate::traffic::file::Size;

/// The alerts of an unloaded run: each attack's place among the attacks, with each rule that alerted on it.
pub type Control = BTreeSet<(u16, u32)>;

pub struct Outcome {
    pub size: Size,
    /// The first attack's serial number, and how many there were.
    pub attacks: (u16, u16),
    pub alerts: Alerts,
    /// The engine's counters before and after.
    pub reported: Option<(Reported, Reported)>,
    /// Before the traffic, at its end, and once the engine was through with it.
    pub samples: [Sample; 3],
    pub live: Option<Live>,
}

pub struct Live {
    pub sent: Sent,
    pub fences: u64,
    pub passed: Option<Passed>,
}

fn percent(part: u64, whole: u64) -> f64 {
    100.0 * part as f64 / whole.max(1) as f64
}

impl Outcome {
    pub fn measures(&self, attacks: Option<&Attacks>, control: Option<&Control>) -> Measures {
        let [before, during, after] = &self.samples;
        let seconds = self.live.as_ref().map_or(after.seconds - before.seconds, |live| live.sent.seconds);
        let mut measures = Measures::from([
            (Measure::ElapsedSeconds, seconds),
            (Measure::Mbps, 8e-6 * self.size.bytes as f64 / seconds),
            (Measure::Pps, self.size.frames as f64 / seconds),
        ]);
        let inspected_share = 1.0 - self.count_packets(&mut measures) / 100.0;
        measures.insert(Measure::InspectedMbps, measures[&Measure::Mbps] * inspected_share);

        let cpu = |end: &Sample| {
            let (start, end) = (before.usage, end.usage);
            (end.user_seconds - start.user_seconds, end.system_seconds - start.system_seconds)
        };
        let ((user, system), window) = (cpu(during), during.seconds - before.seconds);
        let per_packet = |seconds: f64| 1e6 * seconds / (self.size.frames as f64 * inspected_share).max(1.0);
        let alerts = self.alerts.markers + self.alerts.on_attacks + self.alerts.on_background;
        measures.extend([
            (Measure::UserPercent, 100.0 * user / window),
            (Measure::SystemPercent, 100.0 * system / window),
            (Measure::SoftirqPercent, self.core_loads().iter().map(|core| core.softirq).sum()),
            (Measure::UserUsPerPacket, per_packet(cpu(after).0)),
            (Measure::CpuUsPerPacket, per_packet(cpu(after).0 + cpu(after).1)),
            (Measure::MemoryMb, during.usage.resident_bytes as f64 / 1e6),
            (Measure::Alerts, alerts as f64),
            (Measure::AlertsPerSecond, alerts as f64 / seconds),
            (Measure::FalseAlerts, self.alerts.on_background as f64),
        ]);
        if let Some(attacks) = attacks.filter(|_| self.attacks.1 > 0) {
            self.judge_attacks(attacks, control, &mut measures);
        }
        measures
    }

    pub fn core_loads(&self) -> Vec<CoreLoad> {
        let load = |(start, end): (&Core, &Core)| {
            let share = |of: fn(&Core) -> u64| {
                percent(of(end).saturating_sub(of(start)), end.total.saturating_sub(start.total))
            };
            CoreLoad { busy: share(|core| core.busy), softirq: share(|core| core.softirq) }
        };
        self.samples[0].cores.iter().zip(&self.samples[1].cores).map(load).collect()
    }

    /// Each alert on this trial's attacks, as the attack's place in the trial and the rule.
    pub fn attack_alerts(&self) -> impl Iterator<Item = (u16, u32)> {
        let (first, count) = self.attacks;
        let alerts = self.alerts.attacks.iter().map(move |&(serial, sid)| (serial.wrapping_sub(first), sid));
        alerts.filter(move |&(place, _)| place < count)
    }

    /// Adds the counts of packets, and gives the percentage lost.
    fn count_packets(&self, measures: &mut Measures) -> f64 {
        let mut count = |measure, value: u64| measures.insert(measure, value as f64);
        let [before, _, after] = &self.samples;
        let reported = |of: fn(&Reported) -> u64| self.reported.map(|(old, new)| of(&new).saturating_sub(of(&old)));
        let packets = reported(|totals| totals.packets);
        packets.and_then(|packets| count(Measure::EnginePackets, packets));
        let Some(Live { sent: Sent { probes, pace, .. }, fences, passed }) = &self.live else {
            count(Measure::Sent, self.size.frames);
            return 0.0;
        };

        let (sent, received) = (self.size.frames + fences, after.received.saturating_sub(before.received));
        let link_lost = sent.saturating_sub(received);
        let queue_drops = after.queue_drops.saturating_sub(before.queue_drops);
        let kernel_lost = reported(|totals| totals.drops).unwrap_or(0).max(queue_drops);
        count(Measure::Sent, sent);
        count(Measure::Received, received);
        count(Measure::LinkLost, link_lost);
        if let Some((packets, bypassed)) = packets.zip(reported(|totals| totals.bypassed)) {
            count(Measure::KernelLost, kernel_lost);
            count(Measure::EngineLost, received.saturating_sub(kernel_lost + packets + bypassed));
        }
        let mut probes_through = self.alerts.probes.len() as u64;
        let probes = u64::from(*probes);
        count(Measure::Inspected, sent * probes_through.min(probes) / probes.max(1));
        if let Some(Passed { frames, latencies }) = passed {
            count(Measure::Forwarded, *frames);
            probes_through = probes_through.min(latencies.len() as u64);
            let ranks = [(Measure::LatencyP50Us, 50), (Measure::LatencyP90Us, 90), (Measure::LatencyP99Us, 99)];
            for (measure, rank) in ranks.into_iter().chain([(Measure::LatencyMaxUs, 100)]) {
                let place = (latencies.len() * rank).div_ceil(100).saturating_sub(1);
                measures.extend(latencies.get(place).map(|&latency| (measure, latency)));
            }
        }
        // Probes miss small losses, and counters miss what an engine does not own up to.
        let loss = percent(probes.saturating_sub(probes_through), probes).max(percent(link_lost + kernel_lost, sent));
        let loss = loss.min(100.0);
        let drain = after.seconds - self.samples[1].seconds;
        measures.extend([
            (Measure::LossPercent, loss),
            (Measure::PacePercent, 100.0 * pace),
            (Measure::DrainSeconds, drain),
        ]);
        loss
    }

    fn judge_attacks(&self, attacks: &Attacks, control: Option<&Control>, measures: &mut Measures) {
        let alerts: BTreeSet<_> = self.attack_alerts().collect();
        let truth: BTreeSet<_> = (0..self.attacks.1).filter_map(|place| Some((place, attacks.sid(place)?))).collect();
        let (missed, unexpected) = (truth.difference(&alerts), alerts.difference(&truth));
        let mut counts = vec![
            (Measure::Attacks, truth.len()),
            (Measure::Detected, truth.intersection(&alerts).count()),
            (Measure::Missed, missed.clone().count()),
            (Measure::FalseAlerts, unexpected.clone().count() + self.alerts.on_background as usize),
        ];
        let (mut findable, mut lost) = (truth.len(), missed.clone().count());
        if let Some(control) = control {
            let in_control = |&&(place, sid): &&(u16, u32)| control.contains(&(place % attacks.sids.len() as u16, sid));
            (findable, lost) = (truth.iter().filter(in_control).count(), missed.filter(in_control).count());
            counts.push((Measure::MissedUnderLoad, lost));
            counts.push((Measure::FalseUnderLoad, unexpected.filter(|alert| !in_control(alert)).count()));
        }
        measures.extend(counts.into_iter().map(|(measure, count)| (measure, count as f64)));
        measures.insert(Measure::MissedPercent, percent(lost as u64, findable as u64));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// 10,000 frames with 100 probes among them, all received.
    fn outcome(probes_seen: u16, reported: Reported) -> Outcome {
        let sample =
            |seconds, received| Sample { seconds, received, usage: <_>::default(), cores: vec![], queue_drops: 0 };
        let sent = Sent { seconds: 1.0, pace: 1.0, probes: 100, ..Sent::default() };
        Outcome {
            size: Size { frames: 10_000, bytes: 1_000_000 },
            attacks: (0, 0),
            alerts: Alerts { probes: (0..probes_seen).collect(), ..Alerts::default() },
            reported: Some((Reported::default(), reported)),
            samples: [sample(0.0, 0), sample(1.0, 10_000), sample(1.5, 10_000)],
            live: Some(Live { sent, fences: 0, passed: None }),
        }
    }

    fn pick<const N: usize>(measures: &Measures, wanted: [Measure; N]) -> [f64; N] {
        wanted.map(|measure| measures[&measure])
    }

    #[test]
    fn loss_shows_whether_or_not_the_engine_admits_it() {
        let wanted = [Measure::LossPercent, Measure::Inspected, Measure::KernelLost, Measure::EngineLost];
        let silent = outcome(75, Reported { packets: 7500, drops: 0, bypassed: 0 }).measures(None, None);
        assert_eq!(pick(&silent, wanted), [25.0, 7500.0, 0.0, 2500.0]);
        let slight = outcome(100, Reported { packets: 9990, drops: 10, bypassed: 0 }).measures(None, None);
        assert_eq!(pick(&slight, wanted), [0.1, 10_000.0, 10.0, 0.0]);
    }

    #[test]
    fn a_miss_is_blamed_on_load_only_if_the_control_run_found_the_attack() {
        let mut outcome = Outcome { attacks: (65_534, 4), ..outcome(100, Reported::default()) };
        outcome.alerts.attacks = [(65_534, 1), (65_534, 8), (0, 9), (77, 1)].into();
        let (attacks, control) = (Attacks { sids: vec![1, 2], flows: vec![] }, Control::from([(0, 1), (0, 8)]));
        let measures = outcome.measures(Some(&attacks), Some(&control));
        let misses = [Measure::Detected, Measure::Missed, Measure::MissedUnderLoad, Measure::MissedPercent];
        assert_eq!(pick(&measures, misses), [1.0, 3.0, 1.0, 50.0]);
        assert_eq!(pick(&measures, [Measure::FalseAlerts, Measure::FalseUnderLoad]), [2.0, 1.0]);
    }
}
