//! Writing and reading the topic of rules. Only its first partition is used, so that its messages have one order.

use std::sync::Arc;
use std::time::{Duration, Instant};

use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::KafkaError;
use rdkafka::{Message as _, Offset, TopicPartitionList};

use super::producer::{Producer, Receipt};
use super::topics::{Asker, BRIEFLY};
use super::{Context, create, ensure_topics};
use crate::format::{Message, Publication, RuleText, RulesLog};
use crate::warning::Warning;
use crate::{Connection, Error, Topic};

const POLL: Duration = Duration::from_millis(100);
/// Two who publish at once may remove each other's chunks. The one who finds the topic broken then tries again.
const MOST_TRIES: usize = 3;

/// Shows `take` the topic once it has been read to its end, and again after each new manifest, until `must_end`.
pub fn follow_rules(
    connection: &Connection,
    must_end: &dyn Fn() -> bool,
    take: &mut dyn FnMut(&RulesLog),
) -> Result<(), Error> {
    let (asker, mut trouble) = (Asker::new(connection)?, Warning::default());
    while let Err(error) = asker.ensure(Topic::Rules, BRIEFLY) {
        if must_end() {
            return Ok(());
        }
        trouble.tell(format_args!("{error}; the rules stay as they are"));
        std::thread::sleep(POLL * 3);
    }
    drop(asker);
    let (mut reader, mut is_due) = (Reader::new(connection)?, true);
    while !must_end() {
        match reader.step() {
            Step::Manifest => is_due = true,
            Step::End if std::mem::take(&mut is_due) => take(&reader.log),
            Step::Failed(error) => trouble.tell(format_args!("cannot read the published rules: {error}")),
            _ => {}
        }
    }
    Ok(())
}

/// Returns once the topic holds a whole set, which is this one unless someone has published since. It gives up on a
/// broker that does nothing for as long as `patience`.
pub fn publish_rules(connection: &Connection, rules: &RuleText, patience: Duration) -> Result<(), Error> {
    let mut publication = Publication::of(rules)?;
    ensure_topics(connection, &[Topic::Rules], patience)?;
    let (producer, name) = (Producer::new(connection)?, connection.topic(Topic::Rules));
    let read = || Reader::new(connection)?.read_to_end(patience);
    for _ in 0..MOST_TRIES {
        let removals = read()?.removals();
        for messages in [publication.chunks, vec![publication.manifest], removals] {
            write(&producer, &name, &messages, patience)?;
        }
        if let Ok(Some(_)) = read()?.rules() {
            return Ok(());
        }
        publication = Publication::of(rules)?;
    }
    Err(Error::Kafka(format!("someone else keeps publishing to {name}; try again")))
}

fn write(producer: &Producer, topic: &str, messages: &[Message], patience: Duration) -> Result<(), Error> {
    let receipt = Arc::<Receipt>::default();
    for Message { key, value } in messages {
        producer.send(topic, Some(0), key.as_bytes(), value.as_deref(), &receipt);
    }
    let (mut confirmed, mut since) = (0, Instant::now());
    while !receipt.is_complete() {
        producer.poll(POLL / 5);
        if std::mem::replace(&mut confirmed, receipt.confirmed()) < confirmed {
            since = Instant::now();
        } else if since.elapsed() > patience {
            return Err(Error::Kafka(format!("cannot write to {topic}: the broker does not answer")));
        }
    }
    let error = receipt.failure.get().or(receipt.refusal.get());
    error.map_or(Ok(()), |error| Err(Error::Kafka(format!("cannot write to {topic}: {error}"))))
}

struct Reader {
    consumer: BaseConsumer<Context>,
    log: RulesLog,
}

enum Step {
    Manifest,
    Chunk,
    End,
    Nothing,
    Failed(KafkaError),
}

impl Reader {
    fn new(connection: &Connection) -> Result<Self, Error> {
        // It joins no group and commits nothing, but librdkafka wants a group's name.
        let name = connection.topic(Topic::Rules);
        let fixed = [
            ("group.id", name.as_str()),
            ("enable.auto.commit", "false"),
            ("enable.partition.eof", "true"),
            ("auto.offset.reset", "earliest"),
            ("allow.auto.create.topics", "false"),
        ];
        let consumer: BaseConsumer<Context> = create(connection, &[], &fixed, Context::quiet())?;
        let mut partition = TopicPartitionList::new();
        partition.add_partition_offset(&name, 0, Offset::Beginning)?;
        consumer.assign(&partition)?;
        Ok(Self { consumer, log: RulesLog::default() })
    }

    fn step(&mut self) -> Step {
        match self.consumer.poll(POLL) {
            Some(Ok(message)) if self.log.take(message.key().unwrap_or_default(), message.payload()) => Step::Manifest,
            Some(Ok(_)) => Step::Chunk,
            Some(Err(KafkaError::PartitionEOF(_))) => Step::End,
            Some(Err(error)) => Step::Failed(error),
            None => Step::Nothing,
        }
    }

    fn read_to_end(mut self, patience: Duration) -> Result<RulesLog, Error> {
        let mut since = Instant::now();
        while since.elapsed() < patience {
            match self.step() {
                Step::End => return Ok(self.log),
                Step::Manifest | Step::Chunk => since = Instant::now(),
                Step::Nothing | Step::Failed(_) => {}
            }
        }
        Err(self.consumer.context().failure("read the published rules", "the broker does not answer"))
    }
}
