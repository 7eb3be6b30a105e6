//! The testbed's own datagrams and the rules that alert on them. They tell what an engine inspected without asking
//! it.

use testkit::udp;

use super::Block;
use super::template::{Step, Template};

pub const MARKER: &str = "testbed-marker";
const PROBE: &str = "testbed-probe";
const FENCE: &str = "testbed-fence";

/// Places in a probe's frame.
pub const SOURCE_ADDRESS: usize = 26;
const PAYLOAD: usize = 42;

/// On UDP traffic with a marker.
pub const MARKER_SID: u32 = 2_147_483_001;
/// On probes, which are spread through a trial. The share that alerts is the share of traffic that was inspected.
pub const PROBE_SID: u32 = 2_147_483_002;
/// On fences, which follow a trial. A fence that alerts shows that its worker is done with all before it.
pub const FENCE_SID: u32 = 2_147_483_003;

/// Rules in the dialect that all engines share. They come last in an engine's order, and leave the others as they are.
pub fn rules() -> String {
    let rule = |(text, sid)| {
        format!("alert udp any any -> any any (msg:\"{text}\"; content:\"{text}\"; priority:255; sid:{sid}; rev:1;)\n")
    };
    [(MARKER, MARKER_SID), (PROBE, PROBE_SID), (FENCE, FENCE_SID)].map(rule).concat()
}

/// Each copy is a flow of its own, so that all workers get some and no bypass hides them.
fn datagram(text: &str, port: u16) -> [Template; 1] {
    let packet = udp(&format!("{}:{port}", Block::PROBES.0), &format!("{}:9", Block::HOME), format!("{text:18}"));
    [Template(vec![Step::new(0.0, packet.frame())])]
}

pub fn probe() -> [Template; 1] {
    datagram(PROBE, 40_001)
}

pub fn fence() -> [Template; 1] {
    datagram(FENCE, 40_002)
}

/// How many probes go into a trial: one for 20 frames at low rates and for 300 at high ones, but no more than a
/// listener can hold.
pub fn count(frames_per_second: f64, seconds: f64) -> u16 {
    let rate = (frames_per_second / 20.0).clamp(20.0, 1000.0).max(frames_per_second / 300.0);
    (rate * seconds).clamp(1.0, 30_000.0) as u16
}

/// Which probe a frame is, if it is one.
pub fn serial(frame: &[u8]) -> Option<u16> {
    let source: [u8; 4] = *frame.get(SOURCE_ADDRESS..)?.first_chunk()?;
    Block::PROBES
        .serial(source.into())
        .filter(|_| frame.get(PAYLOAD..).is_some_and(|rest| rest.starts_with(PROBE.as_bytes())))
}
