//! Each topic's messages. All carry a version, and whatever reads them treats them as untrusted.

mod event;
mod rules;
mod status;
#[cfg(test)]
mod tests;
mod windows;

use serde::Deserialize;
use serde::de::DeserializeOwned;

pub use self::event::{RecordId, Run, Stamper};
pub use self::rules::{LARGEST_RULES, Publication, RuleText, RulesLog};
pub use self::status::{Refusal, RulesStatus, SpoolStatus, Status};
pub use self::windows::{Progress, SHARDS, WindowPacker, Windows, shard_of};
use crate::Error;

/// Of every format here.
const VERSION: u32 = 1;

/// A message's key and value. One without a value removes its key from a compacted topic.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Message {
    pub key: String,
    pub value: Option<Vec<u8>>,
}

/// A JSON object with its `version` in front.
#[derive(serde::Serialize)]
struct Versioned<'a, T> {
    version: u32,
    #[serde(flatten)]
    body: &'a T,
}

fn to_json(body: &impl serde::Serialize) -> Result<Vec<u8>, Error> {
    Ok(serde_json::to_vec(&Versioned { version: VERSION, body })?)
}

fn from_json<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Error> {
    #[derive(Deserialize)]
    struct Head {
        version: u32,
    }
    match serde_json::from_slice(bytes)? {
        Head { version: VERSION } => Ok(serde_json::from_slice(bytes)?),
        Head { version } => Err(Error::Malformed(format!("its format is of version {version}, not {VERSION}"))),
    }
}

/// The wall clock, in seconds since 1970.
pub fn now() -> u64 {
    std::time::SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs()
}
