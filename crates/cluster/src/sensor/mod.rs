//! A sensor's end of the cluster.
//!
//! A [`Member`] is opened before the engine, which is given its carrier, its outlet and the rules that it has kept.
//! Once the engine runs, threads of the member's own send, pack windows, follow the rules and report.

mod member;
mod records;
mod rules;
mod settings;
mod windows;

use crate::format::RuleText;

pub use self::member::{Member, Membership};
pub use self::settings::{Settings, timeout};

/// The running engine, as far as a member deals with it.
pub trait Inspector: Send + Sync {
    fn counts(&self) -> Counts;

    /// Puts the rules into force, or says why the old ones stay.
    fn load(&self, rules: &RuleText) -> Result<(), String>;

    /// Whether its operator has told it to end.
    fn is_stopping(&self) -> bool;
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Counts {
    pub uptime: u64,
    pub packets: u64,
    pub lost: u64,
    pub alerts: u64,
    pub rules_loaded: u64,
    pub rules_failed: u64,
    /// Records for Kafka, in the spool or on the way to it.
    pub discarded: u64,
}
