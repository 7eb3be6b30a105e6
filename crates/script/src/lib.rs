//! Sandboxed Lua, in rules and as policy.
//!
//! A script is read and tried once, when it loads. Each worker then runs a copy of its own, in a `sandbox`.
//! `rule` gives the scripts of rules Suricata's shape and libraries, and `policy` gives the others events to handle.

mod common;
mod errors;
mod policy;
mod rule;
mod sandbox;
mod settings;
mod transaction;

pub use errors::Errors;
pub use policy::{Policy, PolicyError, Runner, Surroundings, Worker};
pub use rule::RuleScripts;
pub use settings::Settings;
