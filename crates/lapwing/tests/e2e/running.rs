//! A sensor that runs in the background of a test, and is steered through its socket and by signals.

use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;
use std::process::{Child, Command, Output, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;
use service::socket::{Client, request};
use testkit::Capture;

use crate::harness::{Outcome, Sensor};

pub const SOCKET: &str = "command.socket";

/// Gives what `look` finds, as soon as it finds something.
#[track_caller]
pub fn eventually<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(start.elapsed() < Duration::from_secs(120), "waited in vain for {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

pub fn signal(pid: u32, name: &str) {
    assert!(Command::new("sh").args(["-c", &format!("kill -{name} {pid}")]).status().unwrap().success());
}

/// Killed when dropped, so that a failed test leaves nothing running.
pub struct Process(pub Child);

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

pub struct Running {
    process: Process,
    sensor: Sensor,
    /// How many bytes it has been fed.
    fed: usize,
}

impl Running {
    /// With a socket, and whatever input the sensor has been given.
    pub fn start(sensor: Sensor) -> Self {
        Self::start_with(sensor, |command| command)
    }

    /// Reading what [`Self::feed`] gives it.
    pub fn on_stream(sensor: Sensor) -> Self {
        Self::start(sensor.args(&["-r", "-"]))
    }

    /// `wrap` may change the command, or put it inside another.
    pub fn start_with(sensor: Sensor, wrap: impl FnOnce(Command) -> Command) -> Self {
        let mut command = sensor.command();
        command.arg(format!("--unix-socket=./{SOCKET}"));
        let console = File::create(sensor.path("console")).unwrap();
        let child = wrap(command).stdin(Stdio::piped()).stderr(console).spawn().unwrap();
        let mut this = Self { process: Process(child), sensor, fed: 0 };
        eventually("the start", || {
            assert_eq!(this.process.0.try_wait().unwrap(), None, "{}", this.read("console"));
            this.read("console").contains("engine started").then_some(())
        });
        this
    }

    pub fn pid(&self) -> u32 {
        self.process.0.id()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.sensor.path(name)
    }

    /// Nothing where the file is missing.
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.path(name), contents).unwrap();
    }

    #[track_caller]
    pub fn await_text(&self, name: &str, text: &str, times: usize) {
        eventually(&format!("`{text}` in {name}"), || (self.read(name).matches(text).count() >= times).then_some(()));
    }

    /// Takes a command as it is typed, and gives the message or the refusal.
    pub fn attempt(&self, line: &str) -> Result<Value, String> {
        let words: Vec<String> = line.split(' ').map(str::to_owned).collect();
        Client::connect(&self.path(SOCKET)).unwrap().call(&request(&words[0], &words[1..]).unwrap()).unwrap()
    }

    #[track_caller]
    pub fn ask(&self, line: &str) -> Value {
        self.attempt(line).unwrap()
    }

    /// `name` is a path such as `decoder/pkts`.
    pub fn counter(&self, name: &str) -> u64 {
        self.ask("dump-counters").pointer(&format!("/{name}")).and_then(Value::as_u64).unwrap_or(0)
    }

    #[track_caller]
    pub fn await_counter(&self, name: &str, value: u64) {
        eventually(&format!("{name} to be {value}"), || (self.counter(name) == value).then_some(()));
    }

    #[track_caller]
    pub fn reload(&self, rules: &str) {
        self.write("test.rules", rules);
        assert_eq!(self.ask("reload-rules"), "done");
    }

    /// Sends what is new of the capture's first `frames`, and waits until they have been inspected.
    pub fn feed_first(&mut self, frames: usize, capture: &Capture) {
        let bytes = capture.pcap();
        let end = 24 + capture.records()[..frames].iter().map(|record| 16 + record.data.len()).sum::<usize>();
        self.process.0.stdin.as_mut().unwrap().write_all(&bytes[self.fed..end]).unwrap();
        self.fed = end;
        self.await_counter("decoder/pkts", frames as u64);
    }

    /// The same for a whole capture, which may have grown since it was last fed.
    pub fn feed(&mut self, capture: &Capture) {
        self.feed_first(capture.records().len(), capture);
    }

    /// With SIGKILL. The sensor can be started again, with the arguments that it had.
    pub fn kill(self) -> Sensor {
        self.sensor
    }

    #[track_caller]
    pub fn shut_down(self) -> Outcome {
        assert_eq!(self.ask("shutdown"), "Closing Suricata");
        self.ended()
    }

    /// Waits for it to end, which it must do with success.
    #[track_caller]
    pub fn ended(mut self) -> Outcome {
        let status = eventually("the end", || self.process.0.try_wait().unwrap());
        let output = Output { status, stdout: Vec::new(), stderr: self.read("console").into() };
        self.sensor.outcome(&output, 0)
    }
}
