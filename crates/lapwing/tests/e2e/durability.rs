//! What `kill -9` and a full disk leave behind.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::Value;
use testkit::Capture;

use crate::harness::Sensor;
use crate::running::{Process, Running, eventually};

const SETTINGS: &str = "%YAML 1.1
---
outputs:
  - eve-log: { enabled: yes, types: [alert, http, files] }
  - fast: { enabled: yes }
  - pcap-log: { enabled: yes }
  - unified2-alert: { enabled: yes }
  - file-store: { enabled: yes, version: 2, write-fileinfo: yes }
";

const RULES: &str = r#"alert http any any -> any any (http.uri; dataset:set,uris,type string,state uris.txt; sid:1;)
alert http any any -> any any (flow:to_client; filestore; sid:2;)"#;

/// Each file is larger than a page.
const FILE_SIZE: usize = 5000;

/// A small file system that only programs started through it can see. It ends with this value.
pub struct SmallDisk(Process);

impl SmallDisk {
    /// Mounts it on `disk` in the sensor's folder. `None`, with a note, without root.
    pub fn new(sensor: &Sensor) -> Option<Self> {
        if lab::skipped() {
            return None;
        }
        let script = "mkdir disk; mount -t tmpfs -o size=4m tmpfs disk; echo mounted; exec cat";
        let mut command = Command::new("unshare");
        command.args(["--mount", "sh", "-ec", script]).current_dir(sensor.path(""));
        let mut holder = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        assert_eq!(BufReader::new(holder.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap(), "mounted");
        Some(Self(Process(holder)))
    }

    pub fn path(&self) -> PathBuf {
        format!("/proc/{}/cwd/disk", self.0.0.id()).into()
    }

    pub fn wrap(&self, plain: Command) -> Command {
        let mut command = Command::new("nsenter");
        command.args(["--mount", "--wd", "--target", &self.0.0.id().to_string()]);
        command.arg(plain.get_program()).args(plain.get_args());
        command
    }

    pub fn fill(&self) {
        fs::write(self.path().join("ballast"), vec![0; 8 << 20]).unwrap_err();
    }

    pub fn free(&self) {
        fs::remove_file(self.path().join("ballast")).unwrap();
    }
}

fn sensor() -> Sensor {
    let args = ["-l", "disk", "--data-dir", "disk", "--zeek-logs", "--threads", "1"];
    Sensor::new().settings(SETTINGS).rules(RULES).args(&args)
}

fn download(capture: &mut Capture, numbers: std::ops::Range<u16>) -> &Capture {
    for number in numbers {
        capture
            .tcp(&format!("10.0.0.1:{}", 2000 + number), "192.0.2.1:80")
            .handshake()
            .client(format!("GET /{number:0300} HTTP/1.1\r\nHost: a\r\n\r\n"))
            .server(format!("HTTP/1.1 200 OK\r\nContent-Length: {FILE_SIZE}\r\n\r\n{number:FILE_SIZE$}"))
            .close();
    }
    capture
}

fn files(folder: &Path, pattern: &str) -> Vec<PathBuf> {
    glob::glob(&format!("{}/{pattern}", folder.display())).unwrap().map(Result::unwrap).collect()
}

/// Reads everything as its own reader would.
fn assert_readable(folder: &Path) {
    let each = |pattern: &str, check: &dyn Fn(&[u8]) -> bool| {
        assert!(!files(folder, pattern).is_empty(), "there is no {pattern}");
        files(folder, pattern).iter().for_each(|file| assert!(check(&fs::read(file).unwrap()), "{}", file.display()));
    };
    let lines = |pattern, check: &dyn Fn(&str) -> bool| {
        each(pattern, &|bytes| bytes.ends_with(b"\n") && str::from_utf8(bytes).unwrap().lines().all(check));
    };
    let records = |pattern, start: usize, size: &dyn Fn(&[u8]) -> usize| {
        let ends_whole = |bytes: &[u8]| {
            let next = |&at: &usize| (at < bytes.len()).then(|| at + size(&bytes[at..]));
            std::iter::successors(Some(start), next).last() == Some(bytes.len())
        };
        each(pattern, &ends_whole);
    };
    let is_json = |line: &str| serde_json::from_str::<Value>(line).is_ok();
    lines("eve.json", &is_json);
    lines("fast.log", &|line| line.matches("[**]").count() == 2 && line.matches("2023").count() <= 2);
    lines("http.log*", &|line| line.starts_with('#') || line.split('\t').count() == 30);
    lines("filestore/??/*.json", &is_json);
    records("log.pcap.*", 24, &|head| 16 + u32::from_le_bytes(*head[8..].first_chunk().unwrap()) as usize);
    records("unified2.alert.*", 0, &|head| 8 + u32::from_be_bytes(*head[4..].first_chunk().unwrap()) as usize);
    each(&format!("filestore/??/{}", "?".repeat(64)), &|bytes| bytes.len() == FILE_SIZE);
    assert_eq!(files(folder, "filestore/tmp/*"), [] as [&Path; 0]);
}

fn saved_values(folder: &Path) -> usize {
    let text = fs::read_to_string(folder.join("uris.txt")).unwrap();
    assert!(text.lines().all(|line| line.len() == 404), "{text}");
    text.lines().count()
}

#[test]
fn the_next_start_takes_back_what_a_kill_left_half_written() {
    let (mut running, mut capture) = (Running::on_stream(sensor()), Capture::new());
    download(&mut capture, 0..100);
    let mut unfinished = capture.tcp("10.0.0.2:2000", "192.0.2.1:80");
    unfinished.handshake().client("GET / HTTP/1.1\r\n\r\n").server("HTTP/1.1 200 OK\r\n\r\n").server([0; 60_000]);
    running.feed(&capture);
    let folder = running.path("disk");
    let logs = ["eve.json", "fast.log", "http.log", "log.pcap.*", "unified2.alert.*", "uris.txt.journal"];
    let is_written = |pattern: &&str| files(&folder, pattern).iter().any(|file| file.metadata().unwrap().len() > 8192);
    eventually("the logs", || (logs.iter().all(is_written) && is_written(&"filestore/tmp/*")).then_some(()));
    let sensor = running.kill();
    // A kill ends a write at the edge of a page, but seldom on demand.
    for log in logs.iter().flat_map(|pattern| files(&folder, pattern)) {
        fs::File::options().write(true).open(log).unwrap().set_len(8192).unwrap();
    }

    let mut running = Running::start(sensor);
    running.feed(download(&mut Capture::new(), 100..101));
    let outcome = running.shut_down();
    outcome.assert_says("eve.json ended in half a record");
    assert_readable(&folder);
    assert_eq!(saved_values(&folder), 8192 / 406 + 1);
}

#[test]
fn a_full_disk_costs_records_that_are_counted_and_spoils_no_file() {
    let sensor = sensor().args(&["-r", "-"]);
    let Some(disk) = SmallDisk::new(&sensor) else { return };
    let (mut running, mut capture) = (Running::start_with(sensor, |plain| disk.wrap(plain)), Capture::new());
    running.feed(download(&mut capture, 0..10));
    disk.fill();
    running.feed(download(&mut capture, 10..60));
    for counter in ["output/lost_records", "file_store/fs_errors", "detect/state_refused"] {
        eventually(counter, || (running.counter(counter) > 0).then_some(()));
    }
    disk.free();
    running.feed(download(&mut capture, 60..70));
    let sensor = running.kill();

    // It also starts on a full disk, and keeps the journal that it cannot fold into the set's file.
    disk.fill();
    let mut running = Running::start_with(sensor, |plain| disk.wrap(plain));
    disk.free();
    running.feed(download(&mut Capture::new(), 70..71));
    let _keeps_the_folder = running.shut_down();
    assert_readable(&disk.path());
    assert!((21..71).contains(&saved_values(&disk.path())));
    assert!(fs::read_to_string(disk.path().join("eve.json")).unwrap().contains(&format!("{:0300}", 70)));
}
