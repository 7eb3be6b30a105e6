//! What sensors and hubs say to each other over Kafka, and the clients that carry it.
//!
//! | Part | Its job |
//! |---|---|
//! | [`Connection`], [`Topic`] | The `kafka` settings, and the topics that they name |
//! | [`format`] | Each topic's messages, to bytes and back |
//! | `kafka` | Clients, with the feature of that name |

mod connection;
mod error;
pub mod format;
#[cfg(feature = "kafka")]
pub mod kafka;
mod topic;

pub use connection::Connection;
pub use error::Error;
pub use topic::Topic;
