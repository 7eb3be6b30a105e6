//! Sensors' windows to notices.
//!
//! What a partition yields depends on its messages alone, not on the hub's clock or on when it reads them. So a hub
//! that takes up a checkpoint and replays what follows raises the same notices again, with the same ids.

mod bench;
mod checkpoint;
mod metronome;
mod notice;
mod partition;
mod roll;
mod shard;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use cluster::Topic;
use cluster::kafka::rdkafka::Message;
use cluster::kafka::rdkafka::message::OwnedMessage;

pub use self::bench::Bench;
use self::checkpoint::Schedule;
use self::metronome::Metronome;
use self::partition::Partition;
use crate::Error;
use crate::counts::Count;
use crate::kafka::{Outbox, Reader, Site};

const JOB: &str = "windows";

/// A partition that this hub has been given.
struct Owned {
    partition: Partition,
    schedule: Schedule,
    metronome: Metronome,
}

pub fn run(site: &Site<'_>, bench: &Bench<'_>) -> Result<(), Error> {
    let (reader, outbox) = (Reader::join(site, JOB, &[Topic::Windows])?, Outbox::new(site)?);
    let mut all = BTreeMap::<i32, Owned>::new();
    loop {
        for (&number, owned) in all.iter_mut().filter(|(_, owned)| owned.metronome.is_due()) {
            let beats = owned.metronome.beat(&owned.partition)?;
            site.shift.persist(|| outbox.send((Topic::Windows, Some(number)), &beats))?;
        }
        let message = reader.next()?;
        if reader.has_rebalanced() {
            all.clear();
        }
        let Some(message) = message else { continue };
        let owned = match all.entry(message.partition()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                let partition = take_up(site, bench, &reader, &message)?;
                new.insert(Owned { partition, schedule: Schedule::after(0), metronome: Metronome::new()? })
            }
        };
        owned.metronome.reset();
        let (value, stamp) = (message.payload().unwrap_or_default(), message.timestamp().to_millis().unwrap_or(0));
        match owned.partition.take(bench, value, stamp, &site.shift.counts) {
            Ok(findings) => {
                let notices: Vec<_> = findings.iter().map(notice::record).collect();
                site.shift.persist(|| outbox.send((Topic::Events, None), &notices))?;
                site.shift.counts.add(Count::Notices, notices.len());
            }
            Err(error) => outbox.reject(JOB, &[(&message, error.to_string())])?,
        }
        if owned.schedule.is_due_after(value.len()) {
            let bytes = owned.partition.save()?;
            match checkpoint::store(site, &outbox, message.partition(), &bytes) {
                Ok(note) => reader.commit([&message], &note)?,
                Err(Error::Passing(trouble)) => log::warn!("no checkpoint was made: {trouble}"),
                Err(error) => return Err(error),
            }
            owned.schedule = Schedule::after(bytes.len());
        }
    }
}

/// The partition as it was before its first uncommitted message.
fn take_up(site: &Site<'_>, bench: &Bench<'_>, reader: &Reader<'_>, first: &OwnedMessage) -> Result<Partition, Error> {
    let note = site.shift.persist(|| reader.note(first))?;
    if note.is_empty() {
        return Ok(Partition::default());
    }
    match site.shift.persist(|| checkpoint::fetch(site, &note)).and_then(|bytes| Partition::load(bench, &bytes)) {
        Err(Error::Lasting(reason)) => {
            log::warn!(
                "the detectors start afresh in partition {}, as its checkpoint is lost: {reason}",
                first.partition()
            );
            Ok(Partition::default())
        }
        outcome => outcome,
    }
}
