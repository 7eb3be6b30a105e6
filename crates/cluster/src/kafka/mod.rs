//! The clients, on librdkafka.

mod client;
mod topics;

pub use rdkafka;

pub use self::client::{Context, create};
pub use self::topics::ensure_topics;
