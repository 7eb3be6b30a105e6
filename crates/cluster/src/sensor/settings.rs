//! The settings that only a sensor has.

use std::path::{Path, PathBuf};
use std::time::Duration;

use protocols::{BadOption, Options, parse_size};

use crate::spool::SMALLEST_LIMIT;
use crate::{Connection, Error};

const LONGEST_NAME: usize = 255;

pub struct Settings {
    pub(super) connection: Connection,
    pub(super) name: String,
    /// Of the spool, and of the last good rules.
    pub folder: PathBuf,
    pub(super) limit: u64,
    pub(super) sends_windows: bool,
    pub(super) follows_rules: bool,
    pub(super) status_interval: Duration,
    pub(super) timeout: Duration,
}

impl Settings {
    /// `None` where no broker is named. `host` names a sensor that has no `sensor-name`.
    pub fn read(options: &dyn Options, log_dir: &Path, host: &str) -> Result<Option<Self>, Error> {
        let (sends_windows, follows_rules) =
            (options.flag("kafka.windows", false)?, options.flag("kafka.rules", false)?);
        let Some(connection) = Connection::read(options)? else {
            let needy = [("kafka.windows", sends_windows), ("kafka.rules", follows_rules)].into_iter().find(|it| it.1);
            return needy
                .map_or(Ok(None), |(key, _)| Err(options.bad(key, "no, as long as kafka.brokers is not set").into()));
        };
        let name = options.text("sensor-name").unwrap_or(host);
        if name.len() > LONGEST_NAME {
            return Err(options.bad("sensor-name", &format!("at most {LONGEST_NAME} bytes")).into());
        }
        let limit = |text: &str| parse_size(text).filter(|&size| size >= SMALLEST_LIMIT);
        Ok(Some(Self {
            connection,
            name: name.to_owned(),
            folder: std::path::absolute(log_dir.join(options.text("kafka.spool.dir").unwrap_or("spool")))?,
            limit: options.parsed("kafka.spool.limit", "a size of 1 MiB or more", limit)?.unwrap_or(1 << 30),
            sends_windows,
            follows_rules,
            status_interval: seconds(options, "kafka.status-interval", 5)?,
            timeout: timeout(options)?,
        }))
    }

    /// Finds what the client has against them, without calling a broker.
    pub fn check(&self) -> Result<(), Error> {
        crate::kafka::check(&self.connection)
    }
}

/// How long a broker that does nothing is waited for.
pub fn timeout(options: &dyn Options) -> Result<Duration, BadOption> {
    seconds(options, "kafka.timeout", 10)
}

fn seconds(options: &dyn Options, key: &str, default: u16) -> Result<Duration, BadOption> {
    let seconds =
        options.parsed(key, "seconds, from 1 to 65535", |text| text.parse().ok().filter(|&count| count > 0))?;
    Ok(Duration::from_secs(seconds.unwrap_or(default).into()))
}
