//! The clients, on librdkafka.

mod client;
mod producer;
mod rules;
mod sender;
mod topics;

pub use rdkafka;

pub use self::client::{Context, check, create};
pub use self::rules::{follow_rules, publish_rules};
pub use self::sender::deliver;
pub use self::topics::ensure_topics;
