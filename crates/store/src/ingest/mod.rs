//! Reads EVE logs into the store, each record exactly once.
//!
//! A batch of events and the place in the log after it are committed together, so a crash loses and
//! repeats nothing. A log is known by what it holds, so it may be renamed, copied or compressed.
//! Logs are only ever read, and never locked: the sensor that writes one cannot be held up.

mod follow;
mod import;
mod lines;
mod place;

pub use follow::Follower;
pub use import::Imported;
pub use lines::Log;
