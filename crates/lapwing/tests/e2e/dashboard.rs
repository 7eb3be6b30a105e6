//! `lapwing console` as a process. Its routes are tested in the `web` crate, and its page in a browser.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::harness::{PROBE_RULE, Sensor, probes};

struct Running {
    child: Child,
    address: String,
}

impl Running {
    fn start(sensor: &Sensor) -> Self {
        Self::start_as(sensor.command())
    }

    fn start_as(mut command: Command) -> Self {
        let mut child = command.args(["--listen", "0"]).stderr(Stdio::piped()).spawn().unwrap();
        let mut said = BufReader::new(child.stderr.as_mut().unwrap()).lines().map(Result::unwrap);
        let address = said.find_map(|line| Some(line.split_once("http://")?.1.trim_end_matches('/').to_owned()));
        Self { child, address: address.expect("the console did not start") }
    }

    fn get(&self, path: &str) -> Value {
        let (mut stream, mut answer) = (TcpStream::connect(&self.address).unwrap(), String::new());
        write!(stream, "GET /api/{path} HTTP/1.0\r\nHost: localhost\r\n\r\n").unwrap();
        stream.read_to_string(&mut answer).unwrap();
        serde_json::from_str(answer.split_once("\r\n\r\n").unwrap().1).expect(&answer)
    }

    fn wait_for(&self, condition: impl Fn(&Value) -> bool) -> Value {
        let start = Instant::now();
        loop {
            let status = self.get("status");
            if condition(&status) {
                return status;
            }
            assert!(start.elapsed() < Duration::from_secs(180), "{status}");
            std::thread::sleep(Duration::from_millis(20));
        }
    }

    fn first_alert(&self) -> Value {
        self.wait_for(|status| status["intake"]["importing"] == false);
        self.get(&format!("events/{}", self.get("groups")["events"][0]["id"].as_str().unwrap()))
    }
}

/// With SIGKILL.
impl Drop for Running {
    fn drop(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }
}

fn console(args: &[&str]) -> Sensor {
    Sensor::new().args(&["console"]).args(args)
}

#[test]
fn a_capture_is_stored_once_and_the_settings_outputs_are_left_alone() {
    let settings = "%YAML 1.1\n---\noutputs:\n  - fast: { enabled: yes, filename: /no/such/folder/fast.log }\n";
    let sensor = console(&[]).rules(PROBE_RULE).capture(&probes(3)).settings(settings);
    for _ in 0..2 {
        let running = Running::start(&sensor);
        let alert = running.first_alert();
        assert_eq!((&alert["rule"], &alert["event"]["record"]["payload"]), (&PROBE_RULE.into(), &"cHJvYmU=".into()));
        assert_eq!(running.get("status")["totals"]["alerts"], 3);
        assert_eq!(running.get("events?q=type:flow")["events"].as_array().unwrap().len(), 3);
    }
}

#[test]
fn alerts_from_a_log_get_their_rule_from_the_rule_files() {
    let log = Sensor::new().rules(PROBE_RULE).capture(&probes(1)).run().read("eve.json");
    let sensor = console(&["--eve", "old.json"]).file("old.json", log).rules(PROBE_RULE);
    assert_eq!(Running::start(&sensor).first_alert()["rule"], PROBE_RULE);
}

#[test]
fn kill_9_during_ingest_and_rotation_loses_and_repeats_nothing() {
    const ROUNDS: u64 = 8;
    const EACH: u64 = 1500;
    let sensor = console(&["--follow", "eve.json"]);
    let append = |ids: std::ops::Range<u64>| {
        let line = |id| format!("{{\"timestamp\":\"2024-01-31T12:00:00.{id:06}+0000\",\"event_type\":\"flow\"}}\n");
        let mut log = std::fs::File::options().append(true).create(true).open(sensor.path("eve.json")).unwrap();
        log.write_all(ids.map(line).collect::<String>().as_bytes()).unwrap();
    };
    for round in 0..ROUNDS {
        append(round * EACH..round * EACH + EACH / 2);
        let running = Running::start(&sensor);
        if round % 3 == 1 {
            std::fs::rename(sensor.path("eve.json"), sensor.path(&format!("eve.json.{round}"))).unwrap();
        }
        append(round * EACH + EACH / 2..(round + 1) * EACH);
        // The pause only varies where the kill lands; every moment must give the same result.
        std::thread::sleep(Duration::from_millis(round * round * 3));
        drop(running);
    }
    let running = Running::start(&sensor);
    running.wait_for(|status| status["totals"]["events"].as_u64() >= Some(ROUNDS * EACH));
    let exported = running.get("export.json");
    let micros = |record: &Value| record["timestamp"].as_str().unwrap()[20..26].parse::<u64>().unwrap();
    assert!(exported.as_array().unwrap().iter().map(micros).eq((0..ROUNDS * EACH).rev()));
}

#[cfg(target_os = "linux")]
#[test]
fn on_a_full_disk_the_store_stays_readable_and_later_catches_up() {
    let sensor = console(&["--follow", "eve.json", "--db", "disk/events.db"]);
    let Some(disk) = crate::durability::SmallDisk::new(&sensor) else { return };
    let log = |count: u64| {
        let line = |id| format!("{{\"timestamp\":\"2024-01-31T12:00:00.{id:06}+0000\",\"event_type\":\"flow\"}}\n");
        let mut file = std::fs::File::options().append(true).create(true).open(sensor.path("eve.json")).unwrap();
        file.write_all((0..count).map(line).collect::<String>().as_bytes()).unwrap();
    };
    log(10);
    let running = Running::start_as(disk.wrap(sensor.command()));
    running.wait_for(|status| status["totals"]["events"] == 10);
    disk.fill();
    log(500);
    running.wait_for(|status| status["intake"]["faults"].to_string().contains("full"));
    assert_eq!(running.get("export.json").as_array().unwrap().len(), 10);
    disk.free();
    running.wait_for(|status| status["totals"]["events"] == 510);
}

#[test]
fn mistakes_are_named_before_anything_is_served() {
    let cases: &[(&[&str], &str)] = &[
        (&["--listen", "0.0.0.0:0"], "needs --token-file"),
        (&["--listen", "0", "--token-file", "notes"], "at least 16"),
        (&["--listen", "0", "--eve", "missing.json"], "cannot read missing.json"),
        (&["--listen", "0", "--eve", "notes"], "needs an EVE record on each line"),
        (&["--listen", "0", "--follow", "."], "not its folder"),
        (&["--listen", "0", "--db", "notes"], "not a database"),
        (&["--listen", "0", "-r", "missing.pcap"], "missing.pcap"),
        (&["--retain-size", "lots"], "expected a size"),
    ];
    for (args, message) in cases {
        console(args).file("notes", "some notes\n".repeat(100)).run_to_status(1).assert_says(message);
    }
}
