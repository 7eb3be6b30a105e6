//! Creating the topics that are missing.

use std::time::{Duration, Instant};

use rdkafka::admin::{AdminClient, AdminOptions, NewTopic, TopicReplication};
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::RDKafkaErrorCode;

use super::{Context, create};
use crate::{Connection, Error, Topic};

/// How long a new topic is given to get its leaders, between two looks at it.
const PAUSE: Duration = Duration::from_millis(100);
/// How long a broker that has just answered may take to create a topic.
const CREATION: Duration = Duration::from_secs(20);
/// How long one look may take, for a thread that must notice when it is to end. The connection outlasts it.
pub(super) const BRIEFLY: Duration = Duration::from_secs(1);

/// Gives the number of partitions of each of `topics`, in their order. A topic that exists is left as it is, so a user
/// who may not create topics can use those that someone else has.
pub fn ensure_topics(connection: &Connection, topics: &[Topic], patience: Duration) -> Result<Vec<i32>, Error> {
    let asker = Asker::new(connection)?;
    topics.iter().map(|&topic| asker.ensure(topic, patience)).collect()
}

/// Unlike a producer, a consumer can ask about a topic without having the broker create it with the wrong settings.
pub(super) struct Asker<'a> {
    connection: &'a Connection,
    client: BaseConsumer<Context>,
}

impl<'a> Asker<'a> {
    pub fn new(connection: &'a Connection) -> Result<Self, Error> {
        let client = create(connection, &[], &[("allow.auto.create.topics", "false")], Context::quiet())?;
        Ok(Self { connection, client })
    }

    pub fn ensure(&self, topic: Topic, patience: Duration) -> Result<i32, Error> {
        let (name, mut end, mut was_added) = (self.connection.topic(topic), Instant::now() + patience, false);
        loop {
            let metadata = self.client.fetch_metadata(Some(&name), patience).map_err(|error| {
                // Polling hands the context the cause.
                while self.client.poll(PAUSE / 10).is_some() {}
                self.client.context().failure(&format!("reach Kafka at {}", self.connection.brokers), error)
            })?;
            let found = metadata.topics().first();
            let partitions = found.map_or(0, |found| found.partitions().len());
            match found.and_then(|found| found.error()).map(RDKafkaErrorCode::from) {
                None if partitions > 0 => return Ok(i32::try_from(partitions).unwrap_or(i32::MAX)),
                Some(RDKafkaErrorCode::UnknownTopicOrPartition) if !was_added => {
                    self.add(topic)?;
                    (end, was_added) = (Instant::now() + CREATION, true);
                }
                None | Some(RDKafkaErrorCode::LeaderNotAvailable | RDKafkaErrorCode::UnknownTopicOrPartition)
                    if Instant::now() < end => {}
                None => return Err(Error::Kafka(format!("the topic {name} has no partitions"))),
                Some(code) => return Err(Error::Kafka(format!("cannot use the topic {name}: {code}"))),
            }
            std::thread::sleep(PAUSE);
        }
    }

    fn add(&self, topic: Topic) -> Result<(), Error> {
        let connection = self.connection;
        let admin: AdminClient<Context> = create(connection, &[], &[], Context::quiet())?;
        let (name, replication) = (connection.topic(topic), connection.replication.map_or(-1, i32::from));
        let mut new =
            NewTopic::new(&name, topic.partitions(connection.partitions).into(), TopicReplication::Fixed(replication));
        new.config.extend(topic.properties());
        let options = AdminOptions::new().request_timeout(Some(CREATION)).operation_timeout(Some(CREATION));
        let failed = |cause: &dyn std::fmt::Display| Error::Kafka(format!("cannot create the topic {name}: {cause}"));
        let results = futures_executor::block_on(admin.create_topics([&new], &options));
        match results.map_err(|error| failed(&error))?.into_iter().find_map(Result::err) {
            None | Some((_, RDKafkaErrorCode::TopicAlreadyExists)) => Ok(()),
            Some((_, code)) => Err(failed(&code)),
        }
    }
}
