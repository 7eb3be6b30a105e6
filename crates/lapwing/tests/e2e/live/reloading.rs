//! What every capture method must do, passive or inline.

use lab::Pace;

use super::rig::{Setup, counter, probe_frames};
use crate::harness::Sensor;

const RELOADS: u64 = 50;

pub fn reloads_under_traffic_lose_nothing(setup: Setup) {
    let rules = |revision: u64| format!(r#"alert udp any any -> any any (content:"probe"; sid:1; rev:{revision};)"#);
    let rig = setup.start(Sensor::new().rules(&rules(1)).set("flow-timeouts.udp.new=3600"));
    let (sender, probes) = (rig.net.sender().unwrap(), probe_frames(20));
    let sent = std::thread::scope(|scope| {
        let reloading = scope.spawn(|| (1..=RELOADS).for_each(|done| rig.sensor.reload(&rules(done + 1))));
        let frames = probes.iter().cycle().take_while(|_| !reloading.is_finished());
        sender.send(frames, Pace::FramesPerSecond(50.0)).unwrap().frames
    }) + rig.send(&probes);
    rig.await_count("capture.seen", sent);
    let (outcome, stats) = rig.finish();
    let counts = ["capture.seen", "capture.inspected", "flow.total"].map(|name| counter(&stats, name));
    assert_eq!(counts, [sent, sent, probes.len() as u64]);
    let alerts = outcome.records("alert");
    assert_eq!(alerts.len() as u64, sent);
    assert_eq!(alerts.iter().filter_map(|alert| alert["alert"]["rev"].as_u64()).max(), Some(RELOADS + 1));
}
