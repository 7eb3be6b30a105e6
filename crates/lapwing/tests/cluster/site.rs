//! A broker, and a folder with the settings that its sensors and hubs share.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use cluster::kafka::rdkafka::consumer::{BaseConsumer, Consumer};
use cluster::kafka::rdkafka::message::Headers;
use cluster::kafka::rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use cluster::kafka::rdkafka::{ClientConfig, Message, Offset, TopicPartitionList};
use serde_json::Value;
use servers::Kafka;
use tempfile::TempDir;
use testkit::Capture;

use crate::program::{LAPWING, PATIENCE, Program, until};

const PARTITIONS: i32 = 4;

const SETTINGS: &str = "%YAML 1.1
---
vars: {address-groups: {HOME_NET: 10.0.0.0/8}}
outputs:
  - eve-log: {enabled: yes, filetype: kafka, types: [alert, http, flow, stats]}
zeek-logs: {enabled: yes, filetype: kafka}
kafka:
  windows: yes
  status-interval: 1
  timeout: 300
  properties: {session.timeout.ms: 10000, heartbeat.interval.ms: 1000}
";

pub struct Site {
    pub kafka: Kafka,
    folder: TempDir,
}

impl Site {
    pub fn start() -> Self {
        let site = Self { kafka: Kafka::start(), folder: TempDir::new().unwrap() };
        site.write(
            "site.yaml",
            format!("{SETTINGS}  partitions: {PARTITIONS}\n  brokers: [{}]\n", site.kafka.address()),
        );
        site
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.folder().join(name), contents).unwrap();
    }

    pub fn run(&self, name: &str, args: &str) -> Program {
        Program::start(Command::new(LAPWING), self.folder(), name, args)
    }

    pub fn hub(&self, name: &str, args: &str) -> Program {
        self.run(name, &format!("hub -c site.yaml {args}")).once_it_says("hub started")
    }

    /// A sensor of the cluster. `command` runs `lapwing`.
    pub fn sensor(&self, command: Command, name: &str, args: &str) -> Program {
        self.make_folder(name);
        let args = format!("-c site.yaml --threads 1 -l {name} --set sensor-name={name} {args}");
        Program::start(command, self.folder(), name, &args)
    }

    /// Returns once a sensor of the cluster has read the capture, and Kafka has all that it made of it.
    pub fn ship(&self, name: &str, capture: &Capture) {
        self.write("shipped.pcap", capture.pcap());
        self.sensor(Command::new(LAPWING), name, "-r shipped.pcap --disable-detection").ended();
    }

    /// The records of one sensor that stands alone, with its own detectors.
    pub fn alone(&self, capture: &Capture, args: &str) -> Vec<Value> {
        let log = self.make_folder("alone").join("eve.json");
        self.write("alone.pcap", capture.pcap());
        fs::write(&log, "").unwrap();
        self.run("alone", &format!("-r alone.pcap -l alone --behaviour {args}")).ended();
        fs::read_to_string(log).unwrap().lines().map(|line| line.parse().unwrap()).collect()
    }

    fn make_folder(&self, name: &str) -> PathBuf {
        let path = self.folder().join(name);
        fs::create_dir_all(&path).unwrap();
        path
    }

    fn client(&self) -> ClientConfig {
        ClientConfig::new().set("bootstrap.servers", self.kafka.address()).clone()
    }

    pub fn produce(&self, topic: &str, key: &str, value: &str) {
        let producer: BaseProducer = self.client().create().unwrap();
        producer.send(BaseRecord::to(topic).key(key).payload(value)).unwrap();
        producer.flush(PATIENCE).unwrap();
    }

    /// A test of whether the group has committed all that the topic holds now.
    pub fn has_caught_up(&self, group: &str, topic: &str) -> impl Fn() -> bool + use<> {
        let asker: BaseConsumer = self.client().set("group.id", group).create().unwrap();
        let end = |partition| asker.fetch_watermarks(topic, partition, PATIENCE).unwrap().1;
        let (ends, mut partitions) = (Vec::from_iter((0..PARTITIONS).map(end)), TopicPartitionList::new());
        partitions.add_partition_range(topic, 0, PARTITIONS - 1);
        move || {
            asker.committed_offsets(partitions.clone(), PATIENCE).is_ok_and(|committed| {
                let offsets = committed.elements().into_iter().map(|place| place.offset().to_raw().unwrap().max(0));
                offsets.zip(&ends).all(|(offset, end)| offset >= *end)
            })
        }
    }

    /// Waits until the hubs of that group have dealt with every record so far.
    #[track_caller]
    pub fn drain(&self, group: &str) {
        for topic in ["lapwing.events", "lapwing.zeek"] {
            until(&format!("{group} to catch up with {topic}"), self.has_caught_up(group, topic));
        }
    }

    /// For each rejected message its key, its group and the reason, with blanks between them.
    pub fn rejected(&self) -> Vec<String> {
        let reader: BaseConsumer = self.client().set("group.id", "test").create().unwrap();
        let mut partitions = TopicPartitionList::new();
        partitions.add_partition_offset("lapwing.rejected", 0, Offset::Beginning).unwrap();
        reader.assign(&partitions).unwrap();
        let count = reader.fetch_watermarks("lapwing.rejected", 0, PATIENCE).unwrap().1;
        let describe = |_| {
            let message = reader.poll(PATIENCE).unwrap().unwrap();
            let header = |name| message.headers().unwrap().iter().find(|header| header.key == name).unwrap().value;
            let parts = [message.key(), header("group"), header("reason")];
            parts.map(|part| String::from_utf8_lossy(part.unwrap())).join(" ")
        };
        (0..count).map(describe).collect()
    }
}
