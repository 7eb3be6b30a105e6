//! Creating the topics that are missing.

use std::time::{Duration, Instant};

use rdkafka::admin::{AdminClient, AdminOptions, NewTopic, TopicReplication};
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::RDKafkaErrorCode;

use super::{Context, create};
use crate::{Connection, Error, Topic};

/// How long a new topic is given to get its leaders, between two looks at it.
const PAUSE: Duration = Duration::from_millis(100);

/// Gives the number of partitions of each of `topics`, in their order. A topic that exists is left as it is, so a user
/// who may not create topics can use those that someone else has.
pub fn ensure_topics(connection: &Connection, topics: &[Topic], patience: Duration) -> Result<Vec<i32>, Error> {
    // Unlike a producer, a consumer can ask about a topic without having the broker create it with the wrong settings.
    let fixed = [("allow.auto.create.topics", "false")];
    let asker: BaseConsumer<Context> = create(connection, &[], &fixed, Context::quiet())?;
    let deadline = Instant::now() + patience;
    topics.iter().map(|&topic| ensure(connection, &asker, topic, deadline)).collect()
}

fn ensure(connection: &Connection, asker: &BaseConsumer<Context>, topic: Topic, end: Instant) -> Result<i32, Error> {
    let (name, left) = (connection.topic(topic), || end.saturating_duration_since(Instant::now()));
    loop {
        let metadata = asker.fetch_metadata(Some(&name), left()).map_err(|error| {
            // Polling hands the context the cause.
            while asker.poll(PAUSE).is_some() && Instant::now() < end + PAUSE {}
            asker.context().failure(&format!("reach Kafka at {}", connection.brokers), error)
        })?;
        let found = metadata.topics().first();
        let partitions = found.map_or(0, |found| found.partitions().len());
        match found.and_then(|found| found.error()).map(RDKafkaErrorCode::from) {
            None if partitions > 0 => return Ok(i32::try_from(partitions).unwrap_or(i32::MAX)),
            _ if left().is_zero() => return Err(Error::Kafka(format!("the topic {name} is not ready"))),
            Some(RDKafkaErrorCode::UnknownTopicOrPartition) => add(connection, topic, left())?,
            None | Some(RDKafkaErrorCode::LeaderNotAvailable) => {}
            Some(code) => return Err(Error::Kafka(format!("cannot use the topic {name}: {code}"))),
        }
        std::thread::sleep(PAUSE);
    }
}

fn add(connection: &Connection, topic: Topic, patience: Duration) -> Result<(), Error> {
    let admin: AdminClient<Context> = create(connection, &[], &[], Context::quiet())?;
    let (name, replication) = (connection.topic(topic), connection.replication.map_or(-1, i32::from));
    let mut new =
        NewTopic::new(&name, topic.partitions(connection.partitions).into(), TopicReplication::Fixed(replication));
    new.config.extend(topic.properties());
    let options = AdminOptions::new().request_timeout(Some(patience)).operation_timeout(Some(patience));
    let failed = |cause: &dyn std::fmt::Display| Error::Kafka(format!("cannot create the topic {name}: {cause}"));
    let results = futures_executor::block_on(admin.create_topics([&new], &options)).map_err(|error| failed(&error))?;
    match results.into_iter().find_map(Result::err) {
        None | Some((_, RDKafkaErrorCode::TopicAlreadyExists)) => Ok(()),
        Some((_, code)) => Err(failed(&code)),
    }
}
