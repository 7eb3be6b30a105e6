//! How to reach Kafka: the settings that sensors, hubs and commands share.

use std::collections::BTreeMap;

use protocols::Options;

use crate::{Error, Topic};

const DEFAULT_PARTITIONS: u16 = 8;
/// Kafka allows a topic's name 249 characters.
const LONGEST_PREFIX: usize = 200;

/// Settings below `kafka.tls`, and librdkafka's names for them.
const TLS: [(&str, &str); 4] = [
    ("ca-file", "ssl.ca.location"),
    ("cert-file", "ssl.certificate.location"),
    ("key-file", "ssl.key.location"),
    ("key-password", "ssl.key.password"),
];

/// It holds secrets, and so is not `Debug`.
#[derive(Clone)]
pub struct Connection {
    /// With commas between them.
    pub brokers: String,
    /// Of the topics that lapwing creates.
    pub partitions: u16,
    /// `None` leaves it to the broker.
    pub replication: Option<u16>,
    prefix: String,
    properties: BTreeMap<String, String>,
}

impl Connection {
    /// Reads `kafka` from the root of the settings. `None` where it names no broker.
    pub fn read(options: &dyn Options) -> Result<Option<Self>, Error> {
        let brokers = options.list("kafka.brokers").join(",");
        if brokers.is_empty() {
            return Ok(None);
        }
        if !cfg!(feature = "kafka") {
            return Err(Error::NotBuiltIn(options.locate("kafka.brokers")));
        }
        let count =
            |key| options.parsed(key, "a number from 1 to 32767", |text| text.parse::<i16>().ok().filter(|n| *n > 0));
        let is_legal = |text: &str| {
            text.len() <= LONGEST_PREFIX && text.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
        };
        let prefix = options.parsed("kafka.topic-prefix", "up to 200 letters, digits, `.`, `_` and `-`", |text| {
            is_legal(text).then(|| text.to_owned())
        })?;
        let mut properties = security(options)?;
        properties.insert("bootstrap.servers".into(), brokers.clone());
        flatten(options, "", &mut properties);
        Ok(Some(Self {
            brokers,
            partitions: count("kafka.partitions")?.map_or(DEFAULT_PARTITIONS, i16::unsigned_abs),
            replication: count("kafka.replication")?.map(i16::unsigned_abs),
            prefix: prefix.unwrap_or_else(|| "lapwing".into()),
            properties,
        }))
    }

    /// For a command that is of no use without Kafka.
    pub fn require(options: &dyn Options) -> Result<Self, Error> {
        Self::read(options)?.ok_or_else(|| match cfg!(feature = "kafka") {
            true => Error::Misconfigured("no Kafka broker is named: set kafka.brokers".into()),
            false => Error::NotBuiltIn("this command".into()),
        })
    }

    /// What the names of this site's topics and groups start with.
    pub fn prefix(&self) -> &str {
        &self.prefix
    }

    /// The topic's name in Kafka.
    pub fn topic(&self, topic: Topic) -> String {
        format!("{}.{}", self.prefix, topic.suffix())
    }

    /// For librdkafka. Some are secrets.
    pub fn properties(&self) -> impl Iterator<Item = (&str, &str)> {
        self.properties.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }
}

fn security(options: &dyn Options) -> Result<BTreeMap<String, String>, Error> {
    let tls = TLS.map(|(key, property)| options.text(&format!("kafka.tls.{key}")).map(|value| (property, value)));
    let has_tls = options.flag("kafka.tls.enabled", tls.iter().any(Option::is_some))?;
    let mut properties: Vec<(&str, String)> =
        tls.into_iter().flatten().filter(|_| has_tls).map(|(property, value)| (property, value.into())).collect();
    let login = login(options)?;
    let protocol = match (login.is_some(), has_tls) {
        (false, false) => "plaintext",
        (false, true) => "ssl",
        (true, false) => "sasl_plaintext",
        (true, true) => "sasl_ssl",
    };
    properties.push(("security.protocol", protocol.into()));
    properties.extend(login.into_iter().flatten());
    Ok(properties.into_iter().map(|(property, value)| (property.into(), value)).collect())
}

fn login(options: &dyn Options) -> Result<Option<[(&'static str, String); 3]>, Error> {
    if options.children("kafka.sasl").is_empty() {
        return Ok(None);
    }
    let mechanisms = ["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"].map(|name| (name, name));
    let mechanism = options.choice("kafka.sasl.mechanism", &mechanisms, "PLAIN")?;
    let key = "kafka.sasl.username";
    let username = options.text(key).ok_or_else(|| options.bad(key, "a user's name"))?.to_owned();
    let password = password(options, "kafka.sasl")?;
    Ok(Some([("sasl.mechanism", mechanism.into()), ("sasl.username", username), ("sasl.password", password)]))
}

/// The section's `password`, or what its `password-file` holds.
pub fn password(options: &dyn Options, section: &str) -> Result<String, Error> {
    if let Some(file) = options.text(&format!("{section}.password-file")) {
        let text = std::fs::read_to_string(file).map_err(Error::file(file))?;
        return Ok(text.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']).to_owned());
    }
    let key = format!("{section}.password");
    Ok(options.text(&key).ok_or_else(|| options.bad(&key, "a password, unless there is a password-file"))?.to_owned())
}

/// The settings hold `linger.ms` as `ms` below `linger`.
fn flatten(options: &dyn Options, parent: &str, properties: &mut BTreeMap<String, String>) {
    for child in options.children(format!("kafka.properties.{parent}").trim_end_matches('.')) {
        let name = format!("{parent}{child}");
        properties.extend(options.text(&format!("kafka.properties.{name}")).map(|value| (name.clone(), value.into())));
        flatten(options, &format!("{name}."), properties);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn without_brokers_there_is_no_connection() {
        assert!(Connection::read(&[("kafka.topic-prefix", "site")]).unwrap().is_none());
    }

    #[cfg(not(feature = "kafka"))]
    #[test]
    fn a_build_without_kafka_says_what_it_lacks() {
        let error = Connection::read(&[("kafka.brokers", "a:9092")]).err().unwrap();
        assert!(error.to_string().contains("--features kafka"), "{error}");
    }

    #[cfg(feature = "kafka")]
    #[test]
    fn settings_become_properties_and_the_users_own_win() {
        let options = [
            ("kafka.brokers.0", "a:1"),
            ("kafka.brokers.1", "b:2"),
            ("kafka.topic-prefix", "site"),
            ("kafka.tls.ca-file", "ca.pem"),
            ("kafka.sasl.mechanism", "scram-sha-512"),
            ("kafka.sasl.username", "u"),
            ("kafka.sasl.password", "p"),
            ("kafka.properties.linger.ms", "7"),
            ("kafka.properties.sasl.username", "v"),
        ];
        let connection = Connection::require(&options).unwrap();
        let expected = [
            ("bootstrap.servers", "a:1,b:2"),
            ("linger.ms", "7"),
            ("sasl.mechanism", "SCRAM-SHA-512"),
            ("sasl.password", "p"),
            ("sasl.username", "v"),
            ("security.protocol", "sasl_ssl"),
            ("ssl.ca.location", "ca.pem"),
        ];
        assert_eq!(connection.properties().collect::<Vec<_>>(), expected);
        assert_eq!(connection.topic(Topic::Rules), "site.rules");
    }

    #[cfg(feature = "kafka")]
    #[test]
    fn a_bad_setting_is_named() {
        for setting in [("kafka.topic-prefix", "a b"), ("kafka.partitions", "0"), ("kafka.sasl.username", "u")] {
            let error = Connection::read(&[("kafka.brokers", "a:1"), setting]).err().unwrap().to_string();
            assert!(error.starts_with(setting.0.trim_end_matches("username")), "{error}");
        }
    }
}
