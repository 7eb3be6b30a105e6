//! A scan that is too thin for any one of four sensors, with a hub that dies half-way.

use serde_json::Value;
use testkit::Capture;

use crate::program::{eventually, until};
use crate::site::Site;
use crate::stored::{in_console, of_type};
use crate::traffic::scan;

const SENSORS: usize = 4;
const HOSTS: usize = 28;

/// Waits for one that covers all windows so far. A hub makes one only as messages come, so an idle sensor sends some.
fn await_checkpoint(site: &Site, group: &str) {
    let is_committed = site.has_caught_up(group, "lapwing.windows");
    until("a checkpoint", || {
        site.ship("idle", &Capture::new());
        is_committed()
    });
}

#[test]
fn a_scan_over_four_sensors_is_found_once_across_a_crash_and_a_replay() {
    let site = Site::start();
    let store = site.folder().join("events.db");
    let shares: Vec<Capture> = (0..SENSORS).map(|sensor| scan((sensor..HOSTS).step_by(SENSORS))).collect();
    let notices_alone = |capture: &Capture| -> Vec<Value> {
        of_type(&site.alone(capture, "--disable-detection"), "notice").map(|event| event["notice"].clone()).collect()
    };
    assert!(shares.iter().all(|share| notices_alone(share).is_empty()));

    let hub = site.hub("first", "--db events.db");
    site.ship("north", &shares[0]);
    site.ship("east", &shares[1]);
    // The next hub will then not read these two sensors' counts, and can have them only from the checkpoint.
    await_checkpoint(&site, "lapwing.hub.windows");
    drop(hub);

    site.ship("south", &shares[2]);
    site.ship("west", &shares[3]);
    let hub = site.hub("second", "--db events.db");
    let mut found = eventually("the notice", || in_console(&store, "type:notice").pop())["notice"].take();
    let mut expected = notices_alone(&scan(0..HOSTS));
    for notice in [&mut found, &mut expected[0]] {
        notice["evidence"]["duration"].take();
    }
    assert_eq!(expected, [found]);
    site.drain("lapwing.hub.console");
    assert!(hub.stop().contains(" notices=1 "));

    // Another group reads everything from the start, and raises the notice again.
    let stored = in_console(&store, "-sensor:idle");
    let hub = site.hub("replay", "--db events.db --set hub.group=replay");
    await_checkpoint(&site, "replay.windows");
    site.drain("replay.console");
    assert!(hub.stop().contains(" notices=1 "));
    let replayed = in_console(&store, "-sensor:idle");
    assert_eq!((of_type(&replayed, "notice").count(), replayed), (1, stored));
}
