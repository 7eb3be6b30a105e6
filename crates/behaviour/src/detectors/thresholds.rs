//! The detectors that compare a tally with fixed thresholds: scans, guessing, floods and tunnels.

use protocols::BadOption;

use super::detector::{Detector, Section, Stateless};
use super::finding::Finding;
use crate::windows::{Key, Tally};

type Made = Result<Box<dyn Detector>, BadOption>;

/// Whether failures, in `count`, are at least that share of all attempts, where `amount` holds the rest.
fn mostly_fails(tally: &Tally, percent: u64) -> bool {
    tally.count.saturating_mul(100) >= tally.count.saturating_add(tally.amount).saturating_mul(percent)
}

pub fn port_scan(section: &Section<'_>) -> Made {
    let least = section.number("ports", 15)?;
    Ok(Box::new(Stateless(least, move |key: &Key, tally: &Tally| {
        let ports = Some(tally.values()).filter(|&ports| ports >= least)?;
        let message = format!("{} tried {ports} ports of {} in vain", key.host, key.peer?);
        let finding = Finding::new("Scan::Port_Scan", key, tally, ports, message);
        Some(finding.evidence([("ports", ports), ("failed", tally.count)], tally.value_examples()))
    })))
}

pub fn address_scan(section: &Section<'_>) -> Made {
    let (least, percent) = (section.number("hosts", 25)?, section.percent("failed-percent", 30)?);
    Ok(Box::new(Stateless(least, move |key: &Key, tally: &Tally| {
        let hosts = Some(tally.peers()).filter(|&hosts| hosts >= least && mostly_fails(tally, percent))?;
        let message = format!("{} tried {} on {hosts} hosts in vain", key.host, key.service?);
        let numbers = [("hosts", hosts), ("failed", tally.count), ("succeeded", tally.amount)];
        Some(Finding::new("Scan::Address_Scan", key, tally, hosts, message).evidence(numbers, tally.peer_examples()))
    })))
}

pub fn guessing(section: &Section<'_>, note: &'static str, protocol: &'static str) -> Made {
    Ok(Box::new(Stateless(section.number("failures", 20)?, move |key: &Key, tally: &Tally| {
        let message = format!("{} failed to log in over {protocol} {} times", key.host, tally.count);
        let numbers = [("failures", tally.count), ("servers", tally.peers())];
        Some(Finding::new(note, key, tally, tally.count, message).evidence(numbers, tally.peer_examples()))
    })))
}

pub fn syn_flood(section: &Section<'_>) -> Made {
    let (least, percent) = (section.number("packets", 1000)?, section.percent("failed-percent", 50)?);
    Ok(Box::new(Stateless(least, move |key: &Key, tally: &Tally| {
        let packets = mostly_fails(tally, percent).then_some(tally.count)?;
        let message = format!("{} got {packets} SYNs for {} that opened no connection", key.host, key.service?);
        let numbers = [("packets", packets), ("connections", tally.amount), ("sources", tally.peers())];
        Some(
            Finding::new("Flood::SYN", key, tally, packets, message)
                .suffered()
                .evidence(numbers, tally.peer_examples()),
        )
    })))
}

pub fn udp_flood(section: &Section<'_>) -> Made {
    Ok(Box::new(Stateless(section.number("packets", 3000)?, |key: &Key, tally: &Tally| {
        let message = format!("{} got {} datagrams that it did not answer", key.host, tally.count);
        let finding = Finding::new("Flood::UDP", key, tally, tally.count, message).suffered();
        Some(finding.evidence([("packets", tally.count), ("sources", tally.peers())], tally.peer_examples()))
    })))
}

pub fn dns_tunnel(section: &Section<'_>) -> Made {
    let (least_names, least_bytes) = (section.number("names", 50)?, section.number("bytes", 4000)?);
    let ignored: Vec<String> = section.list("ignore-domains", &[]).into_iter().map(str::to_ascii_lowercase).collect();
    Ok(Box::new(Stateless(least_names, move |key: &Key, tally: &Tally| {
        let domain = key.name.as_deref().filter(|name| ignored.iter().all(|ignored| ignored.as_bytes() != *name))?;
        // A name that is asked for again carries nothing new.
        let names = tally.values().min(tally.count);
        let bytes = tally.amount.saturating_mul(names) / tally.count;
        (names >= least_names && bytes >= least_bytes).then(|| {
            let message = format!("{} asked for {names} encoded names under {}", key.host, domain.escape_ascii());
            let numbers = [("names", names), ("queries", tally.count), ("bytes", bytes)];
            Finding::new("DNS::Tunnel", key, tally, names, message).evidence(numbers, tally.value_examples())
        })
    })))
}
