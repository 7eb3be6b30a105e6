//! A producer that says what became of each group of messages.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use rdkafka::ClientContext;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::producer::{BaseProducer, BaseRecord, DeliveryResult, ProducerContext};

use super::{Context, create};
use crate::{Connection, Error};

const DEFAULTS: [(&str, &str); 4] =
    [("enable.idempotence", "true"), ("compression.type", "lz4"), ("linger.ms", "20"), ("batch.size", "524288")];

/// It retries for ever, and those who use it bound what they give it.
const FIXED: [(&str, &str); 5] = [
    ("message.timeout.ms", "0"),
    ("queue.buffering.max.messages", "0"),
    ("queue.buffering.max.kbytes", "1048576"),
    ("delivery.report.only.error", "false"),
    ("allow.auto.create.topics", "false"),
];

/// The fate of a group of messages, as far as it is known.
#[derive(Default)]
pub struct Receipt {
    open: AtomicU64,
    confirmed: AtomicU64,
    /// Of one that no second try would get through.
    pub refusal: OnceLock<KafkaError>,
    /// Of one that may get through later.
    pub failure: OnceLock<KafkaError>,
}

impl Receipt {
    pub fn is_complete(&self) -> bool {
        self.open.load(Relaxed) == 0
    }

    pub fn confirmed(&self) -> u64 {
        self.confirmed.load(Relaxed)
    }

    fn answer(&self, error: Option<&KafkaError>) {
        use RDKafkaErrorCode::{InvalidRecord, MessageBatchTooLarge, MessageSizeTooLarge};
        self.open.fetch_sub(1, Relaxed);
        let Some(error) = error else {
            self.confirmed.fetch_add(1, Relaxed);
            return;
        };
        if let Some(InvalidRecord | MessageBatchTooLarge | MessageSizeTooLarge) = error.rdkafka_error_code() {
            self.refusal.get_or_init(|| error.clone());
        } else {
            self.failure.get_or_init(|| error.clone());
        }
    }
}

struct Receipts(Context);

impl ClientContext for Receipts {
    fn log(&self, level: RDKafkaLogLevel, facility: &str, message: &str) {
        self.0.log(level, facility, message);
    }

    fn error(&self, error: KafkaError, reason: &str) {
        self.0.error(error, reason);
    }
}

impl ProducerContext for Receipts {
    type DeliveryOpaque = Arc<Receipt>;

    fn delivery(&self, result: &DeliveryResult<'_>, receipt: Arc<Receipt>) {
        receipt.answer(result.as_ref().err().map(|(error, _)| error));
    }
}

pub struct Producer(BaseProducer<Receipts>);

impl Producer {
    pub fn new(connection: &Connection) -> Result<Self, Error> {
        create(connection, &DEFAULTS, &FIXED, Receipts(Context::default())).map(Self)
    }

    /// Without a partition, the key picks one.
    pub fn send(&self, topic: &str, partition: Option<i32>, key: &[u8], value: Option<&[u8]>, receipt: &Arc<Receipt>) {
        receipt.open.fetch_add(1, Relaxed);
        let record = BaseRecord {
            partition,
            key: Some(key),
            payload: value,
            ..BaseRecord::with_opaque_to(topic, receipt.clone())
        };
        if let Err((error, _)) = self.0.send(record) {
            receipt.answer(Some(&error));
        }
    }

    /// Brings receipts up to date, for that long.
    pub fn poll(&self, time: Duration) {
        self.0.poll(time);
    }
}
