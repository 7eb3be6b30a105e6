//! Tests that run the `lapwing` program as a user would. They share one binary, to link once.

mod captures;
mod eve;
mod harness;
mod listings;
mod lua_rules;
mod operations;
mod outputs;
mod prefilters;
mod reload;
mod rule_files;
mod run_modes;
mod running;
mod settings;
mod snort;
mod socket;
mod state;
#[cfg(target_os = "linux")]
mod tune;
