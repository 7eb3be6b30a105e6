//! A running `lapwing balance` in the middle of a [`Balanced`] network.

use std::fs::{self, File};

use lab::{Balanced, Pace};
use serde_json::Value;
use tempfile::TempDir;

use crate::running::{Process, eventually, signal};

/// Slow enough for the kernel's own queues never to overflow.
const PACE: Pace = Pace::FramesPerSecond(20_000.0);

pub struct Balancer {
    process: Process,
    folder: TempDir,
}

/// Sends frames down the mirrored link.
pub fn mirror(net: &Balanced, frames: impl IntoIterator<Item: AsRef<[u8]>>) -> u64 {
    net.sender().unwrap().send(frames, PACE).unwrap().frames
}

impl Balancer {
    /// Takes the text of the list, such as `out0\nout1 weight=2`. Returns once frames are being forwarded.
    pub fn start(net: &Balanced, list: impl AsRef<[u8]>, args: &[&str]) -> Self {
        let mut this = Self::spawn(net, list, args);
        eventually("the balancer's start", || {
            assert_eq!(this.process.0.try_wait().unwrap(), None, "{}", this.messages());
            this.messages().contains("balancing").then_some(())
        });
        this
    }

    /// What it says when it will not start.
    pub fn refusal(net: &Balanced, list: &str, args: &[&str]) -> String {
        let mut this = Self::spawn(net, list, args);
        assert_eq!(eventually("the refusal", || this.process.0.try_wait().unwrap()).code(), Some(1));
        this.messages()
    }

    fn spawn(net: &Balanced, list: impl AsRef<[u8]>, args: &[&str]) -> Self {
        let folder = TempDir::new().unwrap();
        fs::write(folder.path().join("list"), list).unwrap();
        let create = |name| File::create(folder.path().join(name)).unwrap();
        let mut command = net.balancer.command(env!("CARGO_BIN_EXE_lapwing"));
        command.args(["balance", "-i", Balanced::MIRROR, "--sensors", "list", "--stats-interval", "1"]).args(args);
        command.current_dir(&folder).stdout(create("counters")).stderr(create("messages"));
        Self { process: Process(command.spawn().unwrap()), folder }
    }

    pub fn messages(&self) -> String {
        fs::read_to_string(self.folder.path().join("messages")).unwrap()
    }

    /// Returns once the new list has been taken up or refused.
    pub fn relist(&self, list: &str) {
        let answers = || self.messages().matches("reloaded").count();
        let before = answers();
        fs::write(self.folder.path().join("list"), list).unwrap();
        signal(self.process.0.id(), "HUP");
        eventually("the reload", || (answers() > before).then_some(()));
    }

    fn counters(&self) -> Option<Value> {
        let lines = fs::read_to_string(self.folder.path().join("counters")).unwrap();
        lines.lines().rev().find_map(|line| Some(serde_json::from_str::<Value>(line).ok()?["balance"].take()))
    }

    /// The counters, once the one at a pointer such as `/received` has a value.
    #[track_caller]
    pub fn await_counter(&self, pointer: &str, value: impl Into<Value>) -> Value {
        let value = value.into();
        let has_value = |counters: &Value| counters.pointer(pointer) == Some(&value);
        eventually(&format!("{pointer} to be {value}"), || self.counters().filter(has_value))
    }

    /// Ends it, and gives the final counters.
    pub fn finish(mut self) -> Value {
        signal(self.process.0.id(), "TERM");
        assert!(eventually("the balancer's end", || self.process.0.try_wait().unwrap()).success());
        self.counters().unwrap()
    }
}
