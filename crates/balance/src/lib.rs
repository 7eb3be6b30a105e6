//! Spreads a mirrored link over several sensors.
//!
//! An XDP program hashes each frame's pair of hosts to a slot, and forwards it to the slot's sensor. This crate reads
//! the [`list`] of sensors, deals the slots among them, and keeps the program's maps in step with the list and with
//! the links ([`Spread`]). No frame passes through it.
#![cfg(target_os = "linux")]

pub mod choice;
mod links;
pub mod list;
mod report;
mod roster;
mod spread;
mod table;

pub use report::Report;
pub use spread::Spread;
