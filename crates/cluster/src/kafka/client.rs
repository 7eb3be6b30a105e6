//! Making clients, and hearing their complaints.

use std::sync::Mutex;

use rdkafka::config::{FromClientConfigAndContext, RDKafkaLogLevel};
use rdkafka::consumer::{BaseConsumer, ConsumerContext};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::{ClientConfig, ClientContext};

use crate::warning::Warning;
use crate::{Connection, Error, lock};

/// A client of any kind. The user's properties override `defaults`, and `fixed` override the user's.
pub fn create<C: ClientContext, T: FromClientConfigAndContext<C>>(
    connection: &Connection,
    defaults: &[(&str, &str)],
    fixed: &[(&str, &str)],
    context: C,
) -> Result<T, Error> {
    let common = [("client.id", "lapwing"), ("reconnect.backoff.max.ms", "2000"), ("socket.keepalive.enable", "true")];
    let mut config = ClientConfig::new();
    let properties = common.into_iter().chain(defaults.iter().copied()).chain(connection.properties());
    for (name, value) in properties.chain(fixed.iter().copied()) {
        config.set(name, value);
    }
    config.create_with_context(context).map_err(|error| match error {
        // Its own text repeats the value, which may be a secret.
        KafkaError::ClientConfig(_, reason, name, _) => Error::Misconfigured(format!("kafka: {name}: {reason}")),
        error => Error::Misconfigured(format!("kafka: {error}")),
    })
}

/// Finds what librdkafka has against the settings, and the certificates that they name, without calling a broker.
pub fn check(connection: &Connection) -> Result<(), Error> {
    create(connection, &[], &[("bootstrap.servers", "")], Context::quiet()).map(drop::<BaseConsumer<Context>>)
}

/// Logs a client's trouble sparingly, and remembers the latest. A context of another type can pass its calls on to one.
#[derive(Default)]
pub struct Context {
    trouble: Mutex<Trouble>,
    is_quiet: bool,
}

#[derive(Default)]
struct Trouble {
    latest: Option<String>,
    warning: Warning,
}

impl Context {
    /// One that only remembers.
    pub fn quiet() -> Self {
        Self { is_quiet: true, ..Self::default() }
    }

    /// An error for a request that failed. What the client last complained of says more than a timeout does.
    pub fn failure(&self, what: &str, error: impl std::fmt::Display) -> Error {
        Error::Kafka(format!(
            "cannot {what}: {}",
            lock(&self.trouble).latest.take().unwrap_or_else(|| error.to_string())
        ))
    }
}

impl ClientContext for Context {
    fn log(&self, _: RDKafkaLogLevel, facility: &str, message: &str) {
        log::debug!("Kafka: {facility} {message}");
    }

    fn error(&self, error: KafkaError, reason: &str) {
        // The first only sums up others, and the second is no fault.
        if let Some(RDKafkaErrorCode::AllBrokersDown | RDKafkaErrorCode::PartitionEOF) = error.rdkafka_error_code() {
            return;
        }
        let mut trouble = lock(&self.trouble);
        trouble.latest = Some(reason.to_owned());
        if !self.is_quiet {
            trouble.warning.tell(format_args!("Kafka: {reason}"));
        }
    }
}

impl ConsumerContext for Context {}

impl From<KafkaError> for Error {
    fn from(error: KafkaError) -> Self {
        Self::Kafka(error.to_string())
    }
}
