//! One EVE record, ready to be stored.

use crate::facts::Facts;
use crate::terms;

#[derive(Debug)]
pub struct Event {
    pub(crate) json: String,
    pub(crate) facts: Facts,
    pub(crate) terms: String,
}

impl Event {
    /// Fails, with the reason, unless this is a JSON object with a `timestamp` and an `event_type`.
    pub fn parse(json: String) -> Result<Self, String> {
        let facts = Facts::parse(&json)?;
        Ok(Self { terms: terms::of(&facts), facts, json })
    }
}
