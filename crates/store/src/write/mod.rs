//! Changes to the store: new events, the retention limit, and what analysts mark.

mod activity;
mod append;
mod retention;
mod triage;

pub(crate) use activity::STEPS;
pub use append::Repeats;
pub(crate) use append::append;
pub use triage::Mark;
