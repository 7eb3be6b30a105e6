//! A sensor's windows of counts, shared out by host.
//!
//! Every host belongs to one of [`SHARDS`], and every shard to one partition. A message is lines of JSON: a heading,
//! and then a part of a window on each.

use std::net::IpAddr;

use behaviour::windows::Window;
use serde::{Deserialize, Serialize};

use super::{Run, from_json, now, to_json};
use crate::Error;

/// Fixed, so that what is spooled does not depend on how many partitions the topic has.
pub const SHARDS: u8 = 16;
/// A message is closed once it is this long. With one more part, it is still well within Kafka's default limit.
const FULL_MESSAGE: usize = 256 << 10;
const TALLIES_PER_PART: usize = 64;
/// No window ends later than this, in seconds since 1970, which leaves room for arithmetic.
const END_OF_TIME: u64 = 1 << 44;

pub fn shard_of(host: IpAddr) -> u8 {
    let hash = match host {
        IpAddr::V4(host) => crc32fast::hash(&host.octets()),
        IpAddr::V6(host) => crc32fast::hash(&host.octets()),
    };
    (hash % u32::from(SHARDS)) as u8
}

/// How far one run of one sensor has come in one shard.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Progress {
    pub sensor: String,
    pub run: Run,
    pub shard: u8,
    /// Counts the run's messages to this shard, from 1. They arrive in order, so one that is not above all earlier ones
    /// has been seen before.
    pub serial: u64,
    /// When the message was made, by the sensor's wall clock.
    pub time: u64,
    /// With this message, the shard has had every window that ends at or before this second of packet time.
    pub complete_to: u64,
    /// Whether the traffic has ended, so that nothing is to be waited for.
    pub finished: bool,
}

#[derive(Serialize, Deserialize)]
struct Heading {
    #[serde(flatten)]
    progress: Progress,
    /// For each line that follows, the series that it belongs to.
    series: Vec<usize>,
}

/// One message.
#[derive(Debug)]
pub struct Windows {
    pub progress: Progress,
    /// Each with its series. Several may be parts of one window.
    pub parts: Vec<(usize, Window)>,
}

impl Windows {
    /// `most_keys` bounds each window, and what is later merged into it.
    pub fn decode(value: &[u8], most_keys: usize) -> Result<Self, Error> {
        let mut lines = value.split(|&byte| byte == b'\n');
        let Heading { progress, series } = from_json(lines.next().unwrap_or_default())?;
        let windows = lines.map(|line| Window::decode(line, most_keys)).collect::<Result<Vec<_>, _>>()?;
        let is_sound =
            |window: &Window| window.seconds > 0 && window.start.saturating_add(window.seconds) < END_OF_TIME;
        if windows.len() != series.len() || progress.shard >= SHARDS || !windows.iter().all(is_sound) {
            return Err(Error::Malformed("its windows do not fit its heading".into()));
        }
        Ok(Self { progress, parts: series.into_iter().zip(windows).collect() })
    }
}

/// Makes one run's messages.
pub struct WindowPacker {
    shards: Vec<Shard>,
}

/// The message that is being filled.
struct Shard {
    heading: Heading,
    lines: Vec<u8>,
}

impl WindowPacker {
    pub fn new(sensor: &str, run: Run) -> Self {
        let shard = |shard| {
            let progress =
                Progress { sensor: sensor.into(), run, shard, serial: 0, time: 0, complete_to: 0, finished: false };
            Shard { heading: Heading { progress, series: Vec::new() }, lines: Vec::new() }
        };
        Self { shards: (0..SHARDS).map(shard).collect() }
    }

    /// Takes a whole window. Messages that fill up go to `send`, each with its shard.
    pub fn add(&mut self, series: usize, window: Window, send: &mut dyn FnMut(u8, &[u8])) -> Result<(), Error> {
        let empty = Window::around(window.start, window.seconds, usize::MAX);
        let mut parts = vec![empty.clone(); self.shards.len()];
        for (key, tally) in window.into_tallies() {
            let index = usize::from(shard_of(key.host));
            parts[index].absorb(key, tally);
            if parts[index].keys() == TALLIES_PER_PART {
                self.shards[index].add(series, &std::mem::replace(&mut parts[index], empty.clone()), send)?;
            }
        }
        let mut rest = self.shards.iter_mut().zip(parts).filter(|(_, part)| part.keys() > 0);
        rest.try_for_each(|(shard, part)| shard.add(series, &part, send))
    }

    /// Sends every shard a message, with what is left for it. `complete_to` is `None` once the traffic has ended.
    pub fn flush(&mut self, complete_to: Option<u64>, send: &mut dyn FnMut(u8, &[u8])) -> Result<(), Error> {
        self.shards.iter_mut().try_for_each(|shard| {
            let progress = &mut shard.heading.progress;
            progress.complete_to = complete_to.unwrap_or(progress.complete_to);
            progress.finished = complete_to.is_none();
            shard.send(send)?;
            // A sensor that takes captures through its socket may begin again, at any time of day.
            if std::mem::take(&mut shard.heading.progress.finished) {
                shard.heading.progress.complete_to = 0;
            }
            Ok(())
        })
    }
}

impl Shard {
    fn add(&mut self, series: usize, part: &Window, send: &mut dyn FnMut(u8, &[u8])) -> Result<(), Error> {
        self.lines.push(b'\n');
        self.lines.extend(part.encode()?);
        self.heading.series.push(series);
        if self.lines.len() >= FULL_MESSAGE { self.send(send) } else { Ok(()) }
    }

    fn send(&mut self, send: &mut dyn FnMut(u8, &[u8])) -> Result<(), Error> {
        self.heading.progress.serial += 1;
        self.heading.progress.time = now();
        let mut value = to_json(&self.heading)?;
        value.append(&mut self.lines);
        self.heading.series.clear();
        send(self.heading.progress.shard, &value);
        Ok(())
    }
}
