//! EVE records and Zeek's rows get their ids, and go into the outbox.

use std::fmt;
use std::sync::{Arc, Mutex};

use output::{Carried, Carrier};
use serde_json::Value;

use crate::format::{Run, SpoolStatus, Stamper};
use crate::spool::{Batch, Outbox};
use crate::{Topic, lock};

pub struct Records {
    sensor: String,
    stamper: Mutex<Stamper>,
    outbox: Arc<Outbox>,
}

impl Records {
    pub fn new(sensor: &str, run: Run, outbox: Arc<Outbox>) -> Self {
        Self { sensor: sensor.to_owned(), stamper: Mutex::new(Stamper::new(run)), outbox }
    }

    pub fn made(&self) -> u64 {
        lock(&self.stamper).stamped()
    }
}

impl fmt::Debug for Records {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "the records of {}", self.sensor)
    }
}

impl Carrier for Records {
    fn sensor(&self) -> &str {
        &self.sensor
    }

    fn carry(&self, zeek_log: Option<&str>, records: &mut dyn Iterator<Item = &[u8]>) {
        let members = |log| format!(r#","_path":{},"_system_name":{}"#, Value::from(log), Value::from(self.sensor()));
        let (topic, members) = zeek_log.map_or((Topic::Events, String::new()), |log| (Topic::Zeek, members(log)));
        let (mut batch, mut stamper) = (Batch::new(topic), lock(&self.stamper));
        for record in records {
            let (key, value) = stamper.stamp(record, &members);
            batch.push(key, value);
        }
        drop(stamper);
        self.outbox.put(&batch);
    }

    fn carried(&self) -> Carried {
        let SpoolStatus { sent, waiting, discarded, bytes, .. } = self.outbox.status();
        Carried { sent, waiting, discarded, spool_bytes: bytes }
    }
}
