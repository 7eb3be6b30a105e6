//! Tests that run the `lapwing` program as a user would. They share one binary, to link once.

#[cfg(target_os = "linux")]
mod balance;
mod behaviour;
mod captures;
#[cfg(target_os = "linux")]
mod confinement;
mod dashboard;
#[cfg(target_os = "linux")]
mod durability;
mod evasion;
mod eve;
mod explain;
#[cfg(target_os = "linux")]
mod floods;
mod harness;
#[cfg(feature = "kafka")]
mod kafka;
mod listings;
#[cfg(target_os = "linux")]
mod live;
mod lua_rules;
mod manual;
mod matching;
mod operations;
mod outputs;
mod policy;
mod prefilters;
#[cfg(target_os = "linux")]
mod privileges;
mod reload;
mod rule_files;
mod run_modes;
mod running;
mod settings;
mod slips;
mod snort;
mod socket;
mod state;
#[cfg(target_os = "linux")]
mod testbed;
#[cfg(target_os = "linux")]
mod tune;
mod zeek;
