//! Settings, workers and counters: ties the stages together.
//!
//! [`settings::Settings`] are loaded first. An [`Engine`] is built from them, and then run on a
//! [`run::Feed`] of captures, or on the interfaces of a [`run::LivePlan`].
//! What the user should know on the way goes to the `log` crate.

pub mod accounts;
mod assembly;
mod control;
mod error;
mod loading;
mod memcaps;
pub mod methods;
mod reload;
pub mod run;
pub mod settings;
pub mod tally;
mod watchers;
pub mod worker;

pub use assembly::{Engine, Request};
pub use control::{Control, Post};
pub use error::Error;
pub use loading::{RuleObserver, RuleRequest};
pub use reload::Generation;

/// The Suricata release whose rules, settings and logs these are.
pub const SURICATA_VERSION: &str = "8.0.8";
