//! A running sensor between a client and a server. A passive one only listens on the client's side.

use std::io;
use std::time::Duration;

use lab::{Inline, Pace, Veth};
use serde_json::Value;
use testkit::udp;

use crate::harness::{Outcome, PROBE_RULE, Sensor};
use crate::running::{Running, eventually, signal};

pub const PATIENCE: Duration = Duration::from_secs(120);
pub const CABLE: Veth = Veth { queues: 2, mtu: 1500 };
/// Slow enough for the kernel's own queues never to overflow.
const PACE: Pace = Pace::FramesPerSecond(20_000.0);

/// How a capture method is put to work.
#[derive(Clone, Copy)]
pub struct Setup {
    pub net: fn(Veth) -> io::Result<Inline>,
    pub cable: Veth,
    /// Lines of shell to run first, in the sensor's namespace.
    pub prepare: &'static str,
    pub args: [&'static str; 2],
    /// More arguments, that leave room for so few frames that an overload is quick to make and to work off.
    pub cramped: &'static str,
}

impl Setup {
    pub const fn new(args: &'static str) -> Self {
        Self { net: Inline::bridged, cable: CABLE, prepare: "", args: [args, ""], cramped: "" }
    }

    pub const fn with(self, more: &'static str) -> Self {
        Self { args: [self.args[0], more], ..self }
    }

    /// Starts it with little room, and sends far more than fits. Gives the number sent, once all are accounted for.
    pub fn overload(self) -> (Rig, u64) {
        let rig =
            self.start(Sensor::new().rules(PROBE_RULE).args(&self.cramped.split_whitespace().collect::<Vec<_>>()));
        let sent = rig.flood(datagrams(30_000, &[0; 1400]));
        rig.await_count("capture.seen", sent);
        (rig, sent)
    }

    /// Returns once frames are being captured.
    pub fn start(self, sensor: Sensor) -> Rig {
        let net = (self.net)(self.cable).unwrap();
        net.sensor.run(self.prepare).unwrap();
        let sensor = Running::start_with(sensor, |plain| {
            let mut command = net.sensor.command(plain.get_program());
            command.args(["--threads", "2"]).args(self.args.iter().flat_map(|args| args.split_whitespace()));
            command.args(plain.get_args()).current_dir(plain.get_current_dir().unwrap());
            command
        });
        Rig { sensor, net }
    }
}

pub struct Rig {
    pub sensor: Running,
    pub net: Inline,
}

/// Datagrams that [`PROBE_RULE`] matches, from many hosts.
pub fn probe_frames(count: usize) -> Vec<Vec<u8>> {
    datagrams(count, b"probe")
}

pub fn datagrams(count: usize, payload: &[u8]) -> Vec<Vec<u8>> {
    let distinct = (1..=100).map(|host| udp(&format!("10.0.0.{host}:4000"), "192.0.2.1:5000", payload).frame());
    distinct.collect::<Vec<_>>().into_iter().cycle().take(count).collect()
}

/// The counter with a dotted name in a stats record.
pub fn counter(record: &Value, name: &str) -> u64 {
    name.split('.').fold(&record["stats"], |value, key| &value[key]).as_u64().unwrap_or(0)
}

#[track_caller]
pub fn until(what: &str, mut holds: impl FnMut() -> bool) {
    eventually(what, || holds().then_some(()));
}

impl Rig {
    pub fn send(&self, frames: impl IntoIterator<Item: AsRef<[u8]>>) -> u64 {
        self.net.sender().unwrap().send(frames, PACE).unwrap().frames
    }

    /// Sends frames while the sensor is held still.
    pub fn flood(&self, frames: impl IntoIterator<Item: AsRef<[u8]>>) -> u64 {
        signal(self.sensor.pid(), "STOP");
        let sent = self.send(frames);
        signal(self.sensor.pid(), "CONT");
        sent
    }

    /// Waits for the counter with a dotted name to reach `least`.
    #[track_caller]
    pub fn await_count(&self, name: &str, least: u64) {
        let path = name.replace('.', "/");
        eventually(&format!("{least} in {name}"), || (self.sensor.counter(&path) >= least).then_some(()));
    }

    /// Ends the run, and gives its last stats record too. Whatever the test was about, the books must balance.
    #[track_caller]
    pub fn finish(self) -> (Outcome, Value) {
        signal(self.sensor.pid(), "TERM");
        let outcome = self.sensor.ended();
        let stats = outcome.records("stats").pop().unwrap();
        let count = |name: &str| counter(&stats, name);
        let handled = count("decoder.pkts") + count("capture.lost.queue");
        assert_eq!(count("capture.kernel_packets"), handled + count("capture.kernel_drops"), "{stats}");
        let accounted = count("capture.inspected") + count("capture.bypassed") + count("capture.lost.total");
        assert_eq!(count("capture.seen"), accounted, "{stats}");
        (outcome, stats)
    }
}
