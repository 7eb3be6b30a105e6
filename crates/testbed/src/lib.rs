//! Measures any intrusion detection engine: at what rate it loses packets, and which attacks it then misses.
//!
//! A `plan` expands into setups. `run` makes a network and starts an `agent` at each end of it: one sends `traffic`,
//! and the other runs an engine as its `profile` says. `results` keeps the trials and draws them.
#![cfg(target_os = "linux")]

mod agent;
mod error;
mod measure;
mod plan;
mod profile;
mod results;
mod rule_file;
mod run;
mod setup;
mod traffic;

pub use agent::serve;
pub use error::{Error, Result};
pub use plan::Overrides;
pub use run::run;
pub use traffic::{Traffic, export};

/// The version of plans, profiles, stored trials and the agents' protocol.
const FORMAT: u32 = 1;
