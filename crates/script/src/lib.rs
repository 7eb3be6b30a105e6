//! Sandboxed Lua, in rules and as policy.
//!
//! A script is read and tried once, when it loads. Each worker then runs a copy of its own, in a `sandbox`.
//! `rule` gives the scripts of rules Suricata's shape and libraries.

mod errors;
mod rule;
mod sandbox;
mod settings;
mod transaction;

pub use errors::Errors;
pub use rule::RuleScripts;
pub use settings::Settings;
