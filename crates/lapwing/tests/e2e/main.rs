//! Tests that run the `lapwing` program as a user would. They share one binary, to link once.

mod captures;
mod eve;
mod harness;
mod listings;
mod lua_rules;
mod outputs;
mod prefilters;
mod rule_files;
mod run_modes;
mod settings;
mod snort;
mod state;
#[cfg(target_os = "linux")]
mod tune;
