//! `lapwing hub`: stores what sensors ship to Kafka, and judges their counts together.

use std::path::PathBuf;
use std::process::ExitCode;

use cluster::Connection;
use engine::settings::{Settings, Sources};

use crate::Failure;
use crate::flags::{Retain, name_and_value};

const EXAMPLES: &str = "\
Examples:
  lapwing hub --brokers kafka:9092 --db events.db
  lapwing hub -c site.yaml --opensearch https://search:9200";

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Hub {
    /// A settings file, of which `kafka`, `behaviour`, `hub` and `opensearch` are read
    #[arg(short = 'c', value_name = "FILE")]
    settings: Option<PathBuf>,
    /// Override one setting; may be repeated
    #[arg(long, value_name = "NAME=VALUE", value_parser = name_and_value)]
    set: Vec<(String, String)>,
    /// Kafka's brokers, with commas between them, in place of kafka.brokers
    #[arg(long, value_name = "HOST:PORT")]
    brokers: Option<String>,
    /// Write events to these nodes of OpenSearch, with commas between them, in place of opensearch.urls
    #[arg(long, value_name = "URL")]
    opensearch: Option<String>,
    /// Write events and the list of sensors to this store of the console [default without OpenSearch: the console's]
    #[arg(long, value_name = "FILE")]
    db: Option<PathBuf>,
    #[command(flatten)]
    retain: Retain,
}

impl Hub {
    pub fn run(&self) -> Result<ExitCode, Failure> {
        let flags = [("kafka.brokers", &self.brokers), ("opensearch.urls", &self.opensearch)];
        let flags = flags.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value.clone()?)));
        let overrides = self.set.iter().cloned().chain(flags).collect();
        let settings = Settings::load(&Sources { file: self.settings.clone(), overrides, ..Sources::default() })?;
        let connection = Connection::require(settings.options())?;
        settings.audit().unknown.iter().for_each(|unknown| log::warn!("{unknown}"));
        self.serve(&settings, connection).map(|()| ExitCode::SUCCESS)
    }

    #[cfg(not(feature = "kafka"))]
    fn serve(&self, _: &Settings, _: Connection) -> Result<(), Failure> {
        Err(cluster::Error::NotBuiltIn("the hub".into()).into())
    }

    #[cfg(feature = "kafka")]
    fn serve(&self, settings: &Settings, connection: Connection) -> Result<(), Failure> {
        let has_opensearch = !settings.options().list("opensearch.urls").is_empty();
        let path = self.db.clone().or_else(|| (!has_opensearch).then(|| crate::flags::DEFAULT_STORE.into()));
        let store = path.map(|path| store::Store::open(&path, self.retain.retention())).transpose()?;
        Ok(hub::run(settings.shared(), connection, store.as_ref())?)
    }
}
