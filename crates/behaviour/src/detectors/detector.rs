//! What a detector is, and how it reads its settings.

use protocols::{BadOption, Options};
use serde_json::Value;

use super::finding::Finding;
use crate::windows::{Key, Tally};

pub trait Detector: Send {
    /// A tally with a lower `count` is not worth showing to it.
    fn least_count(&self) -> u64;

    /// Whether it looks at the latest stretch of time, and not at each fixed period by itself.
    fn slides(&self) -> bool {
        true
    }

    /// Sees a tally each time that it has grown.
    fn judge(&mut self, key: &Key, tally: &Tally, findings: &mut Vec<Finding>);

    /// What it has learnt from the tallies so far.
    fn remember(&self) -> serde_json::Result<Value> {
        Ok(Value::Null)
    }

    fn recall(&mut self, _learnt: Value) -> serde_json::Result<()> {
        Ok(())
    }
}

/// A detector that remembers nothing: the least `count`, and its test.
pub struct Stateless<F>(pub u64, pub F);

impl<F: Fn(&Key, &Tally) -> Option<Finding> + Send> Detector for Stateless<F> {
    fn least_count(&self) -> u64 {
        self.0
    }

    fn judge(&mut self, key: &Key, tally: &Tally, findings: &mut Vec<Finding>) {
        findings.extend(self.1(key, tally));
    }
}

/// The settings of one detector.
pub struct Section<'a> {
    pub options: &'a dyn Options,
    pub name: &'static str,
    /// In seconds.
    pub window: u64,
    pub most_keys: usize,
}

impl Section<'_> {
    pub fn key(&self, member: &str) -> String {
        format!("behaviour.{}.{member}", self.name)
    }

    pub fn number(&self, member: &str, default: u64) -> Result<u64, BadOption> {
        positive(self.options, &self.key(member), default)
    }

    pub fn percent(&self, member: &str, default: u64) -> Result<u64, BadOption> {
        let parse = |text: &str| text.parse().ok().filter(|&percent| percent <= 100);
        Ok(self.options.parsed(&self.key(member), "a number from 0 to 100", parse)?.unwrap_or(default))
    }

    pub fn list(&self, member: &str, default: &'static [&'static str]) -> Vec<&str> {
        Some(self.options.list(&self.key(member))).filter(|list| !list.is_empty()).unwrap_or_else(|| default.to_vec())
    }
}

pub fn positive<T: TryFrom<u64>>(options: &dyn Options, key: &str, default: T) -> Result<T, BadOption> {
    let parse = |text: &str| T::try_from(protocols::parse_size(text).filter(|&number| number > 0)?).ok();
    Ok(options.parsed(key, "a number above 0, within range", parse)?.unwrap_or(default))
}
