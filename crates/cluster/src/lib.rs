//! What sensors and hubs say to each other over Kafka, and the sensor's end of it.
//!
//! | Part | Its job |
//! |---|---|
//! | [`Connection`], [`Topic`] | The `kafka` settings, and the topics that they name |
//! | [`format`] | Each topic's messages, to bytes and back |
//! | [`spool`] | Messages that wait on disk until the broker has confirmed them |
//! | [`kafka`] | The clients, which only the feature of that name compiles |
//! | [`sensor`] | What a sensor sends, and the rules that it follows |

mod connection;
mod error;
pub mod format;
#[cfg_attr(not(feature = "kafka"), path = "without_kafka.rs")]
pub mod kafka;

pub mod sensor;
pub mod spool;
mod topic;
mod warning;

pub use connection::{Connection, password};
pub use error::Error;
pub use topic::Topic;

/// Nothing here is left half changed by a panic.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
