//! Runs the program in a scratch folder and parses what it wrote.
//!
//! `Sensor::new().rules("alert ...").capture(&capture).run().sids()` is the usual shape of a test.

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Output};

use serde_json::Value;
use tempfile::TempDir;
use testkit::{Capture, udp};

/// A rule that fires once on each of [`probes`].
pub const PROBE_RULE: &str = r#"alert udp any any -> any any (msg:"probe"; content:"probe"; sid:1;)"#;

/// Datagrams from `count` different clients inside `HOME_NET`.
pub fn probes(count: u8) -> Capture {
    let mut capture = Capture::new();
    capture.push_all((1..=count).map(|host| udp(&format!("10.0.0.{host}:4000"), "192.0.2.1:5000", "probe")));
    capture
}

pub struct Sensor {
    folder: TempDir,
    args: Vec<String>,
}

impl Sensor {
    pub fn new() -> Self {
        Self { folder: TempDir::new().unwrap(), args: Vec::new() }
    }

    pub fn args(mut self, args: &[&str]) -> Self {
        self.args.extend(args.iter().map(|&arg| arg.to_owned()));
        self
    }

    /// Puts a file in the folder that the program runs and logs in.
    pub fn file(self, name: &str, contents: impl AsRef<[u8]>) -> Self {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
        self
    }

    pub fn rules(self, text: &str) -> Self {
        testkit::offer_seed("rules", || text.into());
        self.file("test.rules", text).args(&["-S", "test.rules"])
    }

    pub fn capture(self, capture: &Capture) -> Self {
        self.file("test.pcap", capture.pcap()).args(&["-r", "test.pcap"])
    }

    /// A settings file, which brings Suricata's defaults in place of the built-in settings.
    pub fn settings(self, yaml: &str) -> Self {
        testkit::offer_seed("settings", || yaml.into());
        self.file("test.yaml", yaml).args(&["-c", "test.yaml"])
    }

    pub fn set(self, setting: &str) -> Self {
        self.args(&["--set", setting])
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn command(&self) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_lapwing"));
        command.args(&self.args).current_dir(self.folder.path()).env("TZ", "UTC");
        command
    }

    /// Runs the program, which must succeed.
    #[track_caller]
    pub fn run(self) -> Outcome {
        self.run_to_status(0)
    }

    #[track_caller]
    pub fn run_to_status(self, status: i32) -> Outcome {
        let output = self.command().output().unwrap();
        self.outcome(&output, status)
    }

    /// The results of a [`Self::command`] that the test ran by itself.
    #[track_caller]
    pub fn outcome(self, output: &Output, status: i32) -> Outcome {
        let console = String::from_utf8([&output.stderr[..], &output.stdout].concat()).unwrap();
        assert_eq!(output.status.code(), Some(status), "{console}");
        Outcome { sensor: self, console }
    }
}

pub struct Outcome {
    sensor: Sensor,
    /// Standard error, then standard output.
    pub console: String,
}

impl Outcome {
    pub fn path(&self, name: &str) -> PathBuf {
        self.sensor.path(name)
    }

    #[track_caller]
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.sensor.path(name)).unwrap_or_else(|error| panic!("{name}: {error}\n{}", self.console))
    }

    /// The records of `eve.json` with that `event_type`.
    pub fn records(&self, event_type: &str) -> Vec<Value> {
        let eve = self.read("eve.json");
        let records = eve.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        records.filter(|record| record["event_type"] == event_type).collect()
    }

    /// The `sid` of each alert, sorted.
    pub fn sids(&self) -> Vec<u64> {
        let alerts = self.records("alert");
        let mut sids: Vec<u64> = alerts.iter().map(|alert| alert["alert"]["signature_id"].as_u64().unwrap()).collect();
        sids.sort_unstable();
        sids
    }

    #[track_caller]
    pub fn assert_says(&self, text: &str) -> &Self {
        assert!(self.console.contains(text), "`{text}` is not in:\n{}", self.console);
        self
    }
}
