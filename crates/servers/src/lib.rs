//! A real Kafka broker and a real OpenSearch, for tests to start, kill and restart.
//!
//! ```
//! let mut kafka = Kafka::start();
//! connect(&kafka.address());
//! kafka.kill();
//! kafka.restart();
//! ```
//!
//! Each is installed by `scripts/install-server` when first needed, and listens on the loopback of the thread that
//! starts it, which may be in a namespace. It ends when it is dropped or this process ends, however that happens.
//! Whatever goes wrong is a panic that shows the server's log.

mod kafka;
mod opensearch;
mod process;

pub use kafka::Kafka;
pub use opensearch::OpenSearch;
pub use process::{free_port, installed};
