//! What can go wrong.

use cluster::kafka::rdkafka::error::KafkaError;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Trying again will not help.
    #[error("{0}")]
    Lasting(String),
    /// Kafka or a store is away, or busy.
    #[error("{0}")]
    Passing(String),
    #[error("the hub was told to stop")]
    Stopped,
}

impl From<cluster::Error> for Error {
    fn from(error: cluster::Error) -> Self {
        match error {
            cluster::Error::Kafka(reason) => Self::Passing(reason),
            error => Self::Lasting(error.to_string()),
        }
    }
}

impl From<KafkaError> for Error {
    fn from(error: KafkaError) -> Self {
        Self::Passing(format!("Kafka: {error}"))
    }
}

impl From<store::Error> for Error {
    fn from(error: store::Error) -> Self {
        Self::Passing(error.to_string())
    }
}

impl From<protocols::BadOption> for Error {
    fn from(error: protocols::BadOption) -> Self {
        Self::Lasting(error.to_string())
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::Lasting(error.to_string())
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::Lasting(error.to_string())
    }
}
