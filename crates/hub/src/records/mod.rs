//! Events from Kafka to a store.

mod record;
mod zeek;

use std::collections::BTreeMap;

use cluster::Topic;
use cluster::kafka::rdkafka::Message;
use foldhash::HashSet;

pub use self::record::{Destination, Outcome, Record};
use crate::Error;
use crate::counts::Count;
use crate::kafka::{Outbox, Reader, Site};

/// While the store is away or busy nothing more is read, so the backlog stays in Kafka.
pub fn run(site: &Site<'_>, job: &str, mut destination: impl Destination) -> Result<(), Error> {
    let (reader, outbox) = (Reader::join(site, job, &[Topic::Events, Topic::Zeek])?, Outbox::new(site)?);
    let zeek = site.connection.topic(Topic::Zeek);
    loop {
        let batch = reader.batch()?;
        if batch.is_empty() {
            continue;
        }
        let (mut pending, mut ids, mut outcome) = (Vec::new(), HashSet::default(), Outcome::default());
        for message in &batch {
            match Record::read(message, message.topic() == zeek) {
                Ok(record) if ids.insert(record.id) => pending.push(record),
                Ok(_) => outcome.repeated += 1,
                Err(reason) => outcome.rejected.push((message, reason)),
            }
        }
        let written = site.shift.persist(|| destination.write(&mut pending, &mut outcome));
        site.shift.counts.add(Count::Stored, outcome.stored);
        site.shift.counts.add(Count::Repeated, outcome.repeated);
        written?;
        outbox.reject(job, &outcome.rejected)?;
        let latest: BTreeMap<_, _> = batch.iter().map(|it| ((it.topic(), it.partition()), it)).collect();
        reader.commit(latest.into_values(), "")?;
    }
}
