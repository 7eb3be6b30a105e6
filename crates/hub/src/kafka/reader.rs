//! A consumer that commits only when told to.

use std::ops::RangeInclusive;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use cluster::Topic;
use cluster::kafka::rdkafka::config::RDKafkaLogLevel;
use cluster::kafka::rdkafka::consumer::{BaseConsumer, CommitMode, Consumer, ConsumerContext, Rebalance};
use cluster::kafka::rdkafka::error::KafkaError;
use cluster::kafka::rdkafka::message::OwnedMessage;
use cluster::kafka::rdkafka::{ClientContext, Message, Offset, TopicPartitionList};
use cluster::kafka::{Context, create};

use super::site::{PATIENCE, Site};
use crate::Error;
use crate::shift::GLANCE;

/// A batch ends at whichever of these it reaches first.
const BATCH_MESSAGES: usize = 20_000;
const BATCH_BYTES: usize = 16 << 20;
const BATCH_TIME: Duration = Duration::from_millis(500);

const DEFAULTS: [(&str, &str); 2] = [
    // For how long the partitions of a hub that has died go unread.
    ("session.timeout.ms", "20000"),
    // How soon fetching goes on once the hub has made room. The client's own second would starve it.
    ("fetch.queue.backoff.ms", "20"),
];

/// `range` shares out each topic evenly, and takes every partition back at a rebalance.
const FIXED: [(&str, &str); 3] =
    [("enable.auto.commit", "false"), ("auto.offset.reset", "earliest"), ("partition.assignment.strategy", "range")];

struct Membership {
    context: Context,
    group: String,
    has_changed: AtomicBool,
}

impl ClientContext for Membership {
    fn log(&self, level: RDKafkaLogLevel, facility: &str, message: &str) {
        if facility == "OFFSET" && matches!(level, RDKafkaLogLevel::Warning) {
            log::warn!("Kafka has deleted messages that this hub had yet to read: {message}");
        } else {
            self.context.log(level, facility, message);
        }
    }

    fn error(&self, error: KafkaError, reason: &str) {
        self.context.error(error, reason);
    }
}

impl ConsumerContext for Membership {
    fn post_rebalance(&self, _: &BaseConsumer<Self>, rebalance: &Rebalance<'_>) {
        self.has_changed.store(true, Ordering::Relaxed);
        if let Rebalance::Assign(partitions) = rebalance {
            log::info!("{}: this hub has {} of the partitions", self.group, partitions.count());
        }
    }
}

pub struct Reader<'a> {
    site: &'a Site<'a>,
    consumer: BaseConsumer<Membership>,
}

impl<'a> Reader<'a> {
    fn new(site: &'a Site<'a>, job: &str) -> Result<Self, Error> {
        let group = site.group(job);
        let fixed = [&FIXED[..], &[("group.id", group.as_str())]].concat();
        let context = Membership { context: Context::default(), group: group.clone(), has_changed: false.into() };
        Ok(Self { site, consumer: create(&site.connection, &DEFAULTS, &fixed, context)? })
    }

    /// Shares the topics with the other hubs that do this job.
    pub fn join(site: &'a Site<'a>, job: &str, topics: &[Topic]) -> Result<Self, Error> {
        let (reader, names) = (Self::new(site, job)?, topics.iter().map(|&topic| site.connection.topic(topic)));
        reader.consumer.subscribe(&Vec::from_iter(names).iter().map(String::as_str).collect::<Vec<_>>())?;
        Ok(reader)
    }

    /// Reads by itself. The client wants the name of a group even so.
    fn alone(site: &'a Site<'a>, topic: Topic, partitions: RangeInclusive<i32>, from: Offset) -> Result<Self, Error> {
        let (reader, mut list) = (Self::new(site, "alone")?, TopicPartitionList::new());
        list.add_partition_range(&site.connection.topic(topic), *partitions.start(), *partitions.end());
        list.set_all_offsets(from)?;
        reader.consumer.assign(&list)?;
        Ok(reader)
    }

    pub fn from_start(site: &'a Site<'a>, topic: Topic) -> Result<Self, Error> {
        Self::alone(site, topic, 0..=site.partitions(topic) - 1, Offset::Beginning)
    }

    /// Shows `take` the messages at those offsets, unless Kafka no longer has them all.
    pub fn replay(
        site: &'a Site<'a>,
        (topic, partition): (Topic, i32),
        offsets: &RangeInclusive<i64>,
        mut take: impl FnMut(&OwnedMessage),
    ) -> Result<(), Error> {
        let reader = Self::alone(site, topic, partition..=partition, Offset::Offset(*offsets.start()))?;
        let (first, end) = reader.consumer.fetch_watermarks(&site.connection.topic(topic), partition, PATIENCE)?;
        let mut next = *offsets.start();
        while first <= next && offsets.contains(&next) && *offsets.end() < end {
            if let Some(message) = reader.next()? {
                next = message.offset() + 1;
                take(&message);
            }
        }
        Ok(())
    }

    /// Waits a moment for a message.
    pub fn next(&self) -> Result<Option<OwnedMessage>, Error> {
        self.site.shift.go_on()?;
        match self.consumer.poll(GLANCE) {
            Some(Ok(message)) => Ok(Some(message.detach())),
            Some(Err(error @ KafkaError::MessageConsumptionFatal(_))) => Err(Error::Lasting(format!("Kafka: {error}"))),
            // The client recovers from other errors by itself, and its context has told of them.
            _ => Ok(None),
        }
    }

    /// Whether partitions have been taken or given since the last call. Each then goes on from its committed offset.
    pub fn has_rebalanced(&self) -> bool {
        self.consumer.context().has_changed.swap(false, Ordering::Relaxed)
    }

    /// It may be empty.
    pub fn batch(&self) -> Result<Vec<OwnedMessage>, Error> {
        let (start, mut batch, mut bytes) = (Instant::now(), Vec::new(), 0);
        while batch.len() < BATCH_MESSAGES && bytes < BATCH_BYTES && start.elapsed() < BATCH_TIME {
            let message = self.next()?;
            if self.has_rebalanced() {
                batch.clear();
            }
            bytes += message.as_ref().and_then(Message::payload).map_or(0, <[u8]>::len);
            batch.extend(message);
        }
        Ok(batch)
    }

    /// Says that all is done up to and with each of these messages, and leaves a note for whoever goes on from there.
    pub fn commit<'m>(&self, messages: impl IntoIterator<Item = &'m OwnedMessage>, note: &str) -> Result<(), Error> {
        let mut list = TopicPartitionList::new();
        for message in messages {
            let mut place = list.add_partition(message.topic(), message.partition());
            place.set_offset(Offset::Offset(message.offset() + 1))?;
            if !note.is_empty() {
                place.set_metadata(note);
            }
        }
        // A commit fails during an outage or a rebalance. That costs only some repeated work.
        if let Err(error) = self.consumer.commit(&list, CommitMode::Sync) {
            log::debug!("Kafka: {error}");
        }
        Ok(())
    }

    /// The note of the latest commit in the message's partition.
    pub fn note(&self, message: &OwnedMessage) -> Result<String, Error> {
        let mut list = TopicPartitionList::new();
        list.add_partition(message.topic(), message.partition());
        let list = self.consumer.committed_offsets(list, PATIENCE)?;
        list.elements().iter().map(|place| Ok(place.error().map(|()| place.metadata())?)).collect()
    }
}
