//! The tuning adviser. [`Machine::read`] describes a card and its machine, [`judge`] turns any description into
//! findings without touching anything, and [`UndoScript`] carries out their changes so that they can be taken back.

mod apply;
mod cpus;
mod ethtool;
mod judge;
mod machine;
mod read;
#[cfg(test)]
mod tests;

pub use apply::UndoScript;
pub use cpus::Cpus;
pub use judge::{Change, Finding, Purpose, Topic, judge};
pub use machine::Machine;
