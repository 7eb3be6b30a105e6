//! A producer that waits until the brokers have what it sends.

use std::ops::RangeInclusive;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::Duration;

use cluster::Topic;
use cluster::kafka::rdkafka::config::RDKafkaLogLevel;
use cluster::kafka::rdkafka::error::{KafkaError, RDKafkaErrorCode};
use cluster::kafka::rdkafka::message::{Header, OwnedHeaders, OwnedMessage};
use cluster::kafka::rdkafka::producer::{BaseProducer, BaseRecord, DeliveryResult, ProducerContext};
use cluster::kafka::rdkafka::{ClientContext, Message};
use cluster::kafka::{Context, create};

use super::site::Site;
use crate::Error;
use crate::counts::Count;

/// The most messages that are on their way at once, which keeps them within the client's queue.
const IN_FLIGHT: usize = 500;
const POLL: Duration = Duration::from_millis(5);
/// What is kept of a rejected message, so that with its reason it is within Kafka's default limit.
const KEPT_VALUE: usize = 960_000;
const KEPT_TEXT: usize = 1000;

/// Checkpoints rely on the order of their chunks. Nothing times out, as all would only be sent again.
const FIXED: [(&str, &str); 2] = [("enable.idempotence", "true"), ("message.timeout.ms", "0")];

type Letter<'a> = BaseRecord<'a, [u8], [u8]>;

/// A message that can never be used, and why.
pub type Rejection<'a> = (&'a OwnedMessage, String);

struct Receipts {
    context: Context,
    /// The offset of each message.
    offsets: Sender<Result<i64, KafkaError>>,
}

impl ClientContext for Receipts {
    fn log(&self, level: RDKafkaLogLevel, facility: &str, message: &str) {
        self.context.log(level, facility, message);
    }

    fn error(&self, error: KafkaError, reason: &str) {
        self.context.error(error, reason);
    }
}

impl ProducerContext for Receipts {
    type DeliveryOpaque = ();

    fn delivery(&self, result: &DeliveryResult<'_>, (): ()) {
        // Nobody listens once the outbox is being dropped.
        let _ = self.offsets.send(result.as_ref().map(Message::offset).map_err(|(error, _)| error.clone()));
    }
}

pub struct Outbox<'a> {
    site: &'a Site<'a>,
    producer: BaseProducer<Receipts>,
    receipts: Receiver<Result<i64, KafkaError>>,
}

impl<'a> Outbox<'a> {
    pub fn new(site: &'a Site<'a>) -> Result<Self, Error> {
        let (offsets, receipts) = channel();
        let context = Receipts { context: Context::quiet(), offsets };
        Ok(Self { site, producer: create(&site.connection, &[], &FIXED, context)?, receipts })
    }

    /// Sends pairs of key and value, and gives the first and last of their offsets.
    pub fn send(
        &self,
        (topic, partition): (Topic, Option<i32>),
        messages: &[(impl AsRef<[u8]>, impl AsRef<[u8]>)],
    ) -> Result<RangeInclusive<i64>, Error> {
        let topic = self.site.connection.topic(topic);
        self.deliver(
            messages.iter().map(|(key, value)| Letter {
                partition,
                ..Letter::to(&topic).key(key.as_ref()).payload(value.as_ref())
            }),
        )
    }

    /// Keeps and counts what cannot be used. `job` says who could not.
    pub fn reject(&self, job: &str, rejections: &[Rejection<'_>]) -> Result<(), Error> {
        let Some((_, first_reason)) = rejections.first() else { return Ok(()) };
        let (topic, group) = (self.site.connection.topic(Topic::Rejected), self.site.group(job));
        self.site.shift.persist(|| self.deliver(rejections.iter().map(|it| dead_letter(&topic, &group, it))))?;
        self.site.shift.counts.add(Count::Rejected, rejections.len());
        log::warn!("{} rejected, and kept in {topic}. The first: {}", rejections.len(), cut(first_reason));
        Ok(())
    }

    fn deliver<'m>(&self, letters: impl Iterator<Item = Letter<'m>>) -> Result<RangeInclusive<i64>, Error> {
        let (mut letters, mut outcomes, mut sent) = (letters.peekable(), Vec::new(), 0);
        while letters.peek().is_some() || outcomes.len() < sent {
            for letter in letters.by_ref().take(IN_FLIGHT - (sent - outcomes.len())) {
                outcomes.extend(self.producer.send(letter).err().map(|(error, _)| Err(error)));
                sent += 1;
            }
            self.site.shift.go_on()?;
            self.producer.poll(POLL);
            outcomes.extend(self.receipts.try_iter());
        }
        let offsets: Vec<i64> = outcomes.into_iter().collect::<Result<_, _>>().map_err(|error| {
            let is_broken = error.rdkafka_error_code() == Some(RDKafkaErrorCode::Fatal);
            (if is_broken { Error::Lasting } else { Error::Passing })(format!("cannot write to Kafka: {error}"))
        })?;
        Ok(offsets.first().copied().unwrap_or(0)..=offsets.last().copied().unwrap_or(-1))
    }
}

fn cut(text: &str) -> &str {
    &text[..text.floor_char_boundary(KEPT_TEXT)]
}

fn dead_letter<'m>(topic: &'m str, group: &str, (message, reason): &'m Rejection<'m>) -> Letter<'m> {
    let origin = format!("{}/{}/{}", message.topic(), message.partition(), message.offset());
    let headers = [("reason", cut(reason)), ("origin", &origin), ("group", group)]
        .into_iter()
        .fold(OwnedHeaders::new(), |headers, (key, value)| headers.insert(Header { key, value: Some(value) }));
    let start = |bytes: Option<&'m [u8]>, most: usize| bytes.map(|bytes| &bytes[..bytes.len().min(most)]);
    let (key, payload) = (start(message.key(), KEPT_TEXT), start(message.payload(), KEPT_VALUE));
    Letter { key, payload, ..Letter::to(topic).headers(headers) }
}
