//! A dataset as its operator sees it: values are written as in its files.

use rules::SetKind;

use super::Dataset;
use super::entries::{Entry, parse_key};

pub struct NamedSet<'a>(pub(crate) &'a Dataset);

impl NamedSet<'_> {
    pub fn kind(&self) -> SetKind {
        self.0.kind
    }

    pub fn contains(&self, value: &str) -> Result<bool, String> {
        Ok(self.0.get(&parse_key(self.0.kind, value)?).is_some())
    }

    /// Says whether the value is new. `json` is what alerts will show beside it.
    pub fn add(&self, value: &str, json: Option<&serde_json::Value>) -> Result<bool, String> {
        let entry = Entry { json: json.map(|json| json.to_string().into()), ..Entry::learned() };
        Ok(!self.contains(value)? && self.change(value, Some(entry)).map(|()| true)?)
    }

    /// Says whether the value was there.
    pub fn remove(&self, value: &str) -> Result<bool, String> {
        Ok(self.contains(value)? && self.change(value, None).map(|()| true)?)
    }

    pub fn clear(&self) -> std::io::Result<()> {
        self.0.clear()
    }

    fn change(&self, value: &str, entry: Option<Entry>) -> Result<(), String> {
        let changed = self.0.put(parse_key(self.0.kind, value)?, entry);
        changed.map_err(|_| "the set is at its memcap, or its file cannot be written".to_owned())
    }
}
