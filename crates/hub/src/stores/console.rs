//! The console's store. It knows a repeat by its bytes, which hold the record's id.

use protocols::Options;
use store::{Event, Repeats, Store};

use crate::Error;
use crate::records::{Destination, Outcome, Record};

pub struct Console<'a> {
    store: &'a Store,
    /// The values of `event_type` that it takes. None means all.
    kinds: Vec<String>,
}

impl<'a> Console<'a> {
    pub fn new(store: &'a Store, options: &dyn Options) -> Self {
        Self { store, kinds: options.list("hub.console-types").into_iter().map(str::to_owned).collect() }
    }
}

impl Destination for Console<'_> {
    fn write<'a>(&mut self, pending: &mut Vec<Record<'a>>, outcome: &mut Outcome<'a>) -> Result<(), Error> {
        pending.retain(|record| self.kinds.is_empty() || self.kinds.contains(&record.kind));
        let mut events = Vec::with_capacity(pending.len());
        pending.retain(|record| {
            let parsed = Event::parse(record.json.to_string()).map(|event| events.push(event));
            parsed.map_err(|reason| outcome.rejected.push((record.message, reason))).is_ok()
        });
        let stored = self.store.append(&events, Repeats::Skip)?;
        outcome.stored += stored;
        outcome.repeated += pending.drain(..).len() - stored;
        Ok(())
    }
}
