//! One broker that is its own controller.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

use crate::process::{Process, QUICK_JVM, free_port, installed, watched};

/// Any sixteen bytes in Base64.
const CLUSTER_ID: &str = "bGFwd2luZy10ZXN0LWlkMQ";

/// One copy of everything, and short waits for a broker that was killed.
const SETTINGS: &str = "process.roles=broker,controller
node.id=1
controller.listener.names=CONTROLLER
listener.security.protocol.map=CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,SSL:SSL,SASL_SSL:SASL_SSL
inter.broker.listener.name=PLAINTEXT
offsets.topic.replication.factor=1
offsets.topic.num.partitions=1
group.initial.rebalance.delay.ms=0
group.min.session.timeout.ms=1000
broker.heartbeat.interval.ms=500
broker.session.timeout.ms=4000
log.cleaner.dedupe.buffer.size=4194304
auto.create.topics.enable=false
";

pub struct Kafka {
    process: Option<Process>,
    folder: TempDir,
    home: PathBuf,
    port: u16,
}

impl Kafka {
    /// The name and password of a user whom both kinds of SCRAM know.
    pub const USER: (&str, &str) = ("sensor", "open-sesame");

    pub fn start() -> Self {
        Self::start_with(&[], "")
    }

    /// With more listeners, such as `SASL_SSL://127.0.0.1:9093`, and more lines of `server.properties`.
    pub fn start_with(listeners: &[&str], settings: &str) -> Self {
        let folder = TempDir::new().expect("a temporary folder");
        let mut kafka = Self { process: None, folder, home: installed("kafka"), port: free_port() };
        let controller = format!("127.0.0.1:{}", free_port());
        let advertised = [&[format!("PLAINTEXT://{}", kafka.address()).as_str()], listeners].concat().join(",");
        let settings = format!(
            "{SETTINGS}log.dirs=data\nlisteners={advertised},CONTROLLER://{controller}\n\
             advertised.listeners={advertised}\ncontroller.quorum.voters=1@{controller}\n{settings}"
        );
        fs::write(kafka.folder.path().join("server.properties"), settings).expect("room for the settings");

        let mut format = kafka.java(Command::new("java"), "kafka.tools.StorageTool");
        let (name, password) = Self::USER;
        let users = [256, 512].map(|bits| format!("--add-scram=SCRAM-SHA-{bits}=[name={name},password={password}]"));
        let output =
            format.args(["format", "-t", CLUSTER_ID, "-c", "server.properties"]).args(users).output().expect("Java");
        assert!(output.status.success(), "cannot format: {}", String::from_utf8_lossy(&output.stderr));
        kafka.restart();
        kafka
    }

    /// Of the listener without TLS or SASL. It stays the same over restarts.
    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    /// With SIGKILL.
    pub fn kill(&mut self) {
        self.process = None;
    }

    /// Starts it again on what it had stored.
    pub fn restart(&mut self) {
        self.kill();
        let mut command = self.java(watched("java"), "kafka.Kafka");
        let log = self.folder.path().join("log");
        self.process = Some(Process::start(command.arg("server.properties"), &log, "Kafka Server started"));
    }

    fn java(&self, mut command: Command, class: &str) -> Command {
        command.current_dir(self.folder.path()).args(QUICK_JVM).args(["-Xmx512m", "-Djava.io.tmpdir=."]);
        // A release logs through Log4j, which would otherwise print errors only.
        command.args(["-Dlog4j2.level=INFO", "-cp"]).arg(self.home.join("libs/*")).arg(class);
        command
    }
}
