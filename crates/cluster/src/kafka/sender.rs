//! From the outbox to the broker.
//!
//! librdkafka retries whatever can be retried. A batch leaves the spool only once all its messages are confirmed, and
//! after any other failure a new client begins again at the oldest batch.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::producer::{Producer, Receipt};
use super::topics::{Asker, BRIEFLY};
use crate::spool::{Batch, Outbox, Ticket};
use crate::warning::Warning;
use crate::{Connection, Error, Topic};

/// What librdkafka is given at a time, in bytes. It keeps a link with a round trip of 100 ms busy at 1 Gb/s.
const MOST_IN_FLIGHT: u64 = 16 << 20;
/// How long is spent on receipts before more is sent: while they come, and while they do not.
const BUSY: Duration = Duration::from_millis(2);
const SLACK: Duration = Duration::from_millis(20);
/// How long a sender with nothing to do sleeps before it looks for a status.
const IDLE: Duration = Duration::from_millis(100);
/// Between two tries of what has failed.
const RETRY: Duration = Duration::from_secs(1);

/// Sends what is in the outbox, until that is closed.
pub fn deliver(connection: &Connection, outbox: &Outbox) -> Result<(), Error> {
    let mut trouble = Warning::default();
    while !outbox.is_closed() {
        if let Err(error) = Sender::new(connection, outbox, &mut trouble).and_then(Sender::run) {
            trouble.tell(format_args!("{error}; records wait in the spool"));
            outbox.rewind();
            std::thread::sleep(RETRY);
        }
    }
    Ok(())
}

struct Sender<'a> {
    connection: &'a Connection,
    outbox: &'a Outbox,
    asker: Asker<'a>,
    producer: Producer,
    /// Of the topics that are known to exist.
    partitions: HashMap<Topic, i32>,
    in_flight: VecDeque<(Ticket, Arc<Receipt>)>,
    bytes_in_flight: u64,
    report: Option<Arc<Receipt>>,
    /// The topic for statuses is not asked about before this, so that trouble with it does not hold up records.
    next_report: Instant,
    trouble: &'a mut Warning,
    refusals: Warning,
}

impl<'a> Sender<'a> {
    fn new(connection: &'a Connection, outbox: &'a Outbox, trouble: &'a mut Warning) -> Result<Self, Error> {
        Ok(Self {
            connection,
            outbox,
            asker: Asker::new(connection)?,
            producer: Producer::new(connection)?,
            partitions: HashMap::new(),
            in_flight: VecDeque::new(),
            bytes_in_flight: 0,
            report: None,
            next_report: Instant::now(),
            trouble,
            refusals: Warning::default(),
        })
    }

    fn run(mut self) -> Result<(), Error> {
        while !self.outbox.is_closed() {
            self.send_report();
            let mut is_busy = false;
            while self.bytes_in_flight < MOST_IN_FLIGHT
                && let Some((ticket, batch)) = self.outbox.take()
            {
                let Some(receipt) = self.send(batch.as_ref()) else { return Ok(()) };
                self.bytes_in_flight += ticket.bytes;
                self.in_flight.push_back((ticket, receipt));
                is_busy = true;
            }
            if self.in_flight.is_empty() && self.report.is_none() {
                self.outbox.idle(IDLE);
                is_busy = true;
            }
            self.producer.poll(if is_busy { BUSY } else { SLACK });
            self.settle()?;
        }
        Ok(())
    }

    fn partitions(&mut self, topic: Topic) -> Option<i32> {
        if !self.partitions.contains_key(&topic) {
            let count = self.asker.ensure(topic, BRIEFLY).map_err(|error| self.trouble.tell(error)).ok()?;
            self.partitions.insert(topic, count);
        }
        self.partitions.get(&topic).copied()
    }

    /// Waits for the batch's topic. `None` if the outbox is closed first.
    fn send(&mut self, batch: Option<&Batch>) -> Option<Arc<Receipt>> {
        let receipt = Arc::default();
        let Some(batch) = batch else { return Some(receipt) };
        let partitions = loop {
            match self.partitions(batch.topic) {
                Some(count) => break count,
                None if self.outbox.is_closed() => return None,
                None => self.producer.poll(RETRY / 4),
            }
            self.send_report();
        };
        let name = self.connection.topic(batch.topic);
        for (key, value) in batch.messages() {
            let shard =
                (batch.topic == Topic::Windows).then(|| str::from_utf8(key).ok()?.parse::<i32>().ok()).flatten();
            self.producer.send(&name, shard.map(|shard| shard % partitions), key, Some(value), &receipt);
        }
        Some(receipt)
    }

    fn settle(&mut self) -> Result<(), Error> {
        while let Some((ticket, receipt)) = self.in_flight.pop_front_if(|(_, receipt)| receipt.is_complete()) {
            if let Some(failure) = receipt.failure.get() {
                return Err(Error::Kafka(format!("cannot write to Kafka: {failure}")));
            }
            if let Some(refusal) = receipt.refusal.get() {
                self.refusals.tell(format_args!("records that Kafka refuses are discarded: {refusal}"));
            }
            self.bytes_in_flight -= ticket.bytes;
            self.outbox.settle(ticket, ticket.messages.saturating_sub(receipt.confirmed()));
        }
        Ok(())
    }

    /// One at a time, so that no stale ones pile up while the broker is away.
    fn send_report(&mut self) {
        if let Some(receipt) = self.report.take_if(|receipt| receipt.is_complete()) {
            if let Some(error) = receipt.failure.get().or(receipt.refusal.get()) {
                self.trouble.tell(format_args!("cannot send this sensor's status: {error}"));
                self.partitions.remove(&Topic::Sensors);
            }
            self.outbox.settle_report();
        }
        if self.report.is_some() || Instant::now() < self.next_report {
            return;
        }
        if self.partitions(Topic::Sensors).is_none() {
            self.next_report = Instant::now() + RETRY;
        } else if let Some(status) = self.outbox.take_report() {
            let (topic, receipt) = (self.connection.topic(Topic::Sensors), self.report.insert(Arc::default()));
            self.producer.send(&topic, None, status.key.as_bytes(), status.value.as_deref(), receipt);
        }
    }
}
