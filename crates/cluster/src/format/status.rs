//! What a sensor says of itself. Its name is the key, so the topic keeps the latest of each.

use serde::{Deserialize, Serialize};

use super::{Run, from_json, to_json};
use crate::Error;

/// Counts are those since the run began, and times are by the wall clock, in seconds since 1970.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Status {
    pub sensor: String,
    pub run: Run,
    /// The version of lapwing.
    pub release: String,
    pub time: u64,
    /// The seconds until the next status is due.
    pub interval: u64,
    pub uptime: u64,
    /// Whether the run has ended in good order, so that no more is to be expected.
    pub stopped: bool,
    /// Those that were inspected.
    pub packets: u64,
    /// The packets that were not.
    pub lost: u64,
    pub alerts: u64,
    /// The serial number of the run's latest record, by which a store can be checked for gaps.
    #[serde(default)]
    pub records: u64,
    pub rules: RulesStatus,
    pub spool: SpoolStatus,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct RulesStatus {
    /// Of the published set that is in force, if one is.
    pub version: Option<String>,
    pub loaded: u64,
    pub failed: u64,
    /// Of the latest published set, if that is not in force.
    pub refusal: Option<Refusal>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Refusal {
    /// `None` where not even that could be read.
    pub version: Option<String>,
    pub time: u64,
    pub reason: String,
}

/// Its counts are of records and of messages of windows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SpoolStatus {
    /// Those that the broker has confirmed.
    pub sent: u64,
    pub waiting: u64,
    pub discarded: u64,
    /// What the spool takes on disk, and may take.
    pub bytes: u64,
    pub limit: u64,
}

impl Status {
    pub fn encode(&self) -> Result<Vec<u8>, Error> {
        to_json(self)
    }

    pub fn decode(value: &[u8]) -> Result<Self, Error> {
        from_json(value)
    }
}
