//! Records on their way to Kafka. The spool and the client belong to a higher crate, behind [`Carrier`].

use std::sync::Arc;

use super::{Block, Destination, Health, Sink};
use crate::{Counter, Warn};

pub trait Carrier: std::fmt::Debug + Send + Sync {
    /// This sensor's name.
    fn sensor(&self) -> &str;

    /// Takes JSON objects: the rows of the Zeek log with that name, or else EVE records. It may write to disk.
    fn carry(&self, zeek_log: Option<&str>, records: &mut dyn Iterator<Item = &[u8]>);

    fn carried(&self) -> Carried;
}

/// What has become of a carrier's records.
#[derive(Clone, Copy, Debug, Default)]
pub struct Carried {
    pub sent: u64,
    pub waiting: u64,
    pub discarded: u64,
    pub spool_bytes: u64,
}

/// What the outputs that use a carrier share.
#[derive(Clone)]
pub struct Carriage {
    carrier: Arc<dyn Carrier>,
    /// Of the records that never reached it.
    health: Arc<Health>,
    never_waits: bool,
}

impl Carriage {
    pub fn new(carrier: Option<Arc<dyn Carrier>>, never_waits: bool, warn: &Warn) -> Option<Self> {
        Some(Self { carrier: carrier?, health: Health::new("Kafka's spool", warn.clone()), never_waits })
    }

    pub fn sensor(&self) -> &str {
        self.carrier.sensor()
    }

    pub fn health(&self) -> Arc<Health> {
        self.health.clone()
    }

    pub fn sink(&self, zeek_log: Option<&str>, block_size: usize) -> Arc<Sink> {
        let handover = || Handover { carrier: self.carrier.clone(), zeek_log: zeek_log.map(str::to_owned) };
        let relayed = self.never_waits.then(|| Sink::relayed(handover(), block_size, self.health()));
        relayed.and_then(Result::ok).unwrap_or_else(|| Sink::new(Box::new(handover()), block_size, self.health()))
    }

    /// Adds its counters, and gives how many records the carrier itself has discarded.
    pub fn count(&self, counters: &mut Vec<Counter>) -> u64 {
        let Carried { sent, waiting, discarded, spool_bytes } = self.carrier.carried();
        let all = [
            ("kafka.sent", sent),
            ("kafka.waiting", waiting),
            ("kafka.discarded", discarded + self.health.lost()),
            ("kafka.spool_bytes", spool_bytes),
        ];
        counters.extend(all.map(|(name, count)| (name.into(), count)));
        discarded
    }
}

struct Handover {
    carrier: Arc<dyn Carrier>,
    zeek_log: Option<String>,
}

impl Destination for Handover {
    fn write(&mut self, block: &Block, _: &Health) {
        self.carrier.carry(self.zeek_log.as_deref(), &mut block.records());
    }
}
