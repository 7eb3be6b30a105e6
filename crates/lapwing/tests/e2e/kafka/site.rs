//! A broker that the tests share, on which each has topics of its own.

use std::fs;
use std::process::Command;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use cluster::format::Status;
use cluster::kafka::rdkafka::consumer::{BaseConsumer, Consumer};
use cluster::kafka::rdkafka::error::KafkaError;
use cluster::kafka::rdkafka::message::OwnedMessage;
use cluster::kafka::rdkafka::{ClientConfig, Message, Offset, TopicPartitionList};
use serde_json::Value;
use servers::{Kafka, free_port};
use tempfile::TempDir;
use testkit::{Capture, udp};

use crate::harness::Sensor;
use crate::running::eventually;

pub const PATIENCE: Duration = Duration::from_secs(120);

pub struct Broker {
    pub kafka: Kafka,
    /// Where clients must show a certificate.
    pub tls: String,
    /// Where they must log in, over TLS.
    pub sasl: String,
    /// `broker`, `client` and `stranger`, each as `.pem` and `.key`. The broker trusts the client's.
    keys: TempDir,
}

impl Broker {
    /// It runs for as long as any test holds it.
    pub fn shared() -> Arc<Self> {
        static SHARED: Mutex<Weak<Broker>> = Mutex::new(Weak::new());
        let mut shared = SHARED.lock().unwrap();
        let broker = shared.upgrade().unwrap_or_else(|| Arc::new(Self::start()));
        *shared = Arc::downgrade(&broker);
        broker
    }

    pub fn key(&self, name: &str) -> String {
        self.keys.path().join(name).display().to_string()
    }

    fn start() -> Self {
        let keys = TempDir::new().unwrap();
        for name in ["broker", "client", "stranger"] {
            let request = format!(
                "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN={name} \
                 -addext subjectAltName=IP:127.0.0.1 -keyout {name}.key -out {name}.pem"
            );
            let made = Command::new("openssl").args(request.split_whitespace()).current_dir(&keys).output().unwrap();
            assert!(made.status.success(), "{made:?}");
        }
        let both = ["broker.key", "broker.pem"].map(|name| fs::read(keys.path().join(name)).unwrap());
        fs::write(keys.path().join("store.pem"), both.concat()).unwrap();

        let ([tls, sasl], folder) = ([(); 2].map(|()| format!("127.0.0.1:{}", free_port())), keys.path().display());
        let (user, password) = Kafka::USER;
        let (listener, modules) = ("listener.name.sasl_ssl", "org.apache.kafka.common.security");
        let settings = format!(
            "ssl.keystore.type=PEM\nssl.keystore.location={folder}/store.pem\n\
             ssl.truststore.type=PEM\nssl.truststore.location={folder}/client.pem\nssl.client.auth=required\n\
             sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512\n\
             {listener}.plain.sasl.jaas.config={modules}.plain.PlainLoginModule required user_{user}=\"{password}\";\n\
             {listener}.scram-sha-256.sasl.jaas.config={modules}.scram.ScramLoginModule required;\n\
             {listener}.scram-sha-512.sasl.jaas.config={modules}.scram.ScramLoginModule required;\n"
        );
        let kafka = Kafka::start_with(&[&format!("SSL://{tls}"), &format!("SASL_SSL://{sasl}")], &settings);
        Self { kafka, tls, sasl, keys }
    }
}

/// The topics with one prefix.
pub struct Site {
    pub address: String,
    pub prefix: &'static str,
}

impl Site {
    pub fn new(kafka: &Kafka, prefix: &'static str) -> Self {
        Self { address: kafka.address(), prefix }
    }

    /// One whose broker never comes.
    pub fn without_broker() -> Self {
        Self { address: format!("127.0.0.1:{}", free_port()), prefix: "nowhere" }
    }

    /// Adds what any command needs to reach it, however slow the machine.
    pub fn reached_by(&self, sensor: Sensor) -> Sensor {
        let sensor = sensor.set(&format!("kafka.brokers={}", self.address)).set("kafka.timeout=120");
        sensor.set(&format!("kafka.topic-prefix={}", self.prefix)).set("kafka.partitions=3")
    }

    /// It is called `north`, and its EVE records go to Kafka.
    pub fn sensor(&self) -> Sensor {
        let sensor = self.reached_by(Sensor::new()).set("sensor-name=north").set("kafka.status-interval=1");
        sensor.set("outputs.1.eve-log.filetype=kafka")
    }

    pub fn config(&self) -> ClientConfig {
        ClientConfig::new().set("bootstrap.servers", &self.address).clone()
    }

    /// All that the topic holds now, each partition in its order.
    pub fn messages(&self, topic: &str) -> Vec<OwnedMessage> {
        let name = format!("{}.{topic}", self.prefix);
        let consumer: BaseConsumer =
            self.config().set("group.id", "tests").set("enable.partition.eof", "true").create().unwrap();
        let mut unread = consumer.fetch_metadata(Some(&name), PATIENCE).unwrap().topics()[0].partitions().len();
        let mut partitions = TopicPartitionList::new();
        (0..).take(unread).for_each(|it| partitions.add_partition_offset(&name, it, Offset::Beginning).unwrap());
        consumer.assign(&partitions).unwrap();
        let mut messages = Vec::new();
        while unread > 0 {
            match consumer.poll(PATIENCE).expect("an answer") {
                Ok(message) => messages.push(message.detach()),
                Err(KafkaError::PartitionEOF(partition)) => {
                    let mut ended = TopicPartitionList::new();
                    ended.add_partition(&name, partition);
                    consumer.pause(&ended).unwrap();
                    unread -= 1;
                }
                Err(_) => {}
            }
        }
        messages
    }

    /// Each has been seen to have its key as its id.
    pub fn records(&self, topic: &str) -> Vec<Value> {
        let parse = |message: &OwnedMessage| {
            let record: Value = serde_json::from_slice(message.payload().unwrap()).unwrap();
            assert_eq!(record["event_id"].as_str().map(str::as_bytes), message.key());
            record
        };
        self.messages(topic).iter().map(parse).collect()
    }

    pub fn alerts(&self) -> Vec<Value> {
        self.records("events").into_iter().filter(|record| record["event_type"] == "alert").collect()
    }

    /// The latest status, once it passes the test.
    #[track_caller]
    pub fn await_status(&self, test: impl Fn(&Status) -> bool) -> Status {
        eventually("the status", || {
            let latest = self.messages("sensors").pop()?;
            Some(Status::decode(latest.payload().unwrap()).unwrap()).filter(&test)
        })
    }
}

/// Adds datagrams of one flow, each of which [`crate::harness::PROBE_RULE`] fires on.
pub fn probe(capture: &mut Capture, count: usize) -> &Capture {
    capture.push_all((0..count).map(|_| udp("10.0.0.1:4000", "192.0.2.1:5000", "probe")))
}
