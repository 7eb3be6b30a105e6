//! Stores what sensors ship to Kafka, and judges their counts together.
//!
//! | Part | Its job, on a thread of its own |
//! |---|---|
//! | `records` | Events to one of the `stores`, in a consumer group for that store |
//! | `judging` | Windows of counts to notices, which join the events in Kafka |
//! | `statuses` | Each sensor's status to the console's store |
//!
//! A hub keeps nothing of its own. Every write may be repeated without harm, and an offset is committed only after
//! the write, so whichever hub Kafka gives a partition to next can simply go on from there.

mod counts;
mod error;
mod judging;
mod kafka;
mod records;
mod run;
mod shift;
mod statuses;
mod stores;

pub use error::Error;
pub use run::run;
