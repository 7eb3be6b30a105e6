//! Connections that come like clockwork.

use protocols::BadOption;

use super::detector::{Detector, Section, Stateless};
use super::finding::Finding;
use crate::windows::{Key, MOMENTS, Tally};

/// The share of intervals that must be regular. The rest allows for missed beats, and for other uses of the server.
const REGULAR_PERCENT: usize = 80;
/// DNS and NTP.
const PERIODIC_PORTS: &[&str] = &["53", "123"];

pub fn make(section: &Section<'_>) -> Result<Box<dyn Detector>, BadOption> {
    let least = section.number("connections", 10)?;
    if !(3..=MOMENTS as u64).contains(&least) {
        return Err(section.options.bad(&section.key("connections"), &format!("a number from 3 to {MOMENTS}")));
    }
    let (shortest, jitter) = (section.number("min-interval", 5)?, section.percent("jitter-percent", 20)?);
    let port = |text: &str| {
        let bad = || BadOption { found: text.to_owned(), ..section.options.bad(&section.key("ignore-ports"), "ports") };
        text.parse().map_err(|_| bad())
    };
    let ignored: Vec<u16> =
        section.list("ignore-ports", PERIODIC_PORTS).into_iter().map(port).collect::<Result<_, _>>()?;

    Ok(Box::new(Stateless(least, move |key: &Key, tally: &Tally| {
        let service = key.service.filter(|service| !ignored.contains(&service.port))?;
        let moments = Some(tally.moments()).filter(|moments| moments.len() as u64 >= least)?;
        let mut intervals: Vec<u64> = moments.array_windows().map(|[one, next]| u64::from(next - one)).collect();
        let middle = intervals.len() / 2;
        let interval = *intervals.select_nth_unstable(middle).1;
        // Moments are whole seconds, so even a perfect clock seems to be one off at times.
        let slack = (interval * jitter / 100).max(1);
        let regular = intervals.iter().filter(|other| other.abs_diff(interval) <= slack).count();
        if interval < shortest || regular * 100 < intervals.len() * REGULAR_PERCENT {
            return None;
        }
        let message = format!("{} connects to {service} of {} every {interval} s", key.host, key.peer?);
        let percent = (regular * 100 / intervals.len()) as u64;
        let numbers = [("connections", tally.count), ("interval", interval), ("regular_percent", percent)];
        Some(Finding::new("Beacon::Regular", key, tally, tally.count, message).evidence(numbers, Vec::new()))
    })))
}
