//! A store that hubs share, and one that an earlier release wrote.

use lapwing_store::{Event, Repeats, Retention, Status, Store};
use rusqlite::Connection;
use tempfile::TempDir;

use crate::harness::{Scratch, alert, lines};

fn status(sensor: &str, heard: i64, json: Option<&str>) -> Status {
    Status { sensor: sensor.into(), heard, json: json.map(Into::into) }
}

#[test]
fn the_latest_status_stands_in_whatever_order_they_come() {
    let store = &Scratch::new().store;
    store.set_statuses(&[status("b", 2, Some("new")), status("a", 1, Some("a")), status("c", 1, Some("c"))]).unwrap();
    store.set_statuses(&[status("b", 1, Some("old")), status("a", 0, None), status("c", 2, None)]).unwrap();
    assert_eq!(store.statuses().unwrap(), [status("a", 1, Some("a")), status("b", 2, Some("new"))]);

    store.set_statuses(&Vec::from_iter((3..1002).map(|heard| status(&format!("s{heard}"), heard, Some(""))))).unwrap();
    let kept = store.statuses().unwrap();
    assert_eq!((kept.len(), kept[0].sensor.as_str()), (1000, "b"));
}

#[test]
fn a_store_of_the_first_version_keeps_its_events_and_takes_statuses() {
    let folder = TempDir::new().unwrap();
    let (path, record) = (folder.path().join("db"), alert(1, 1, "10.0.0.1"));
    let old = Connection::open(&path).unwrap();
    old.execute_batch(include_str!("../../src/schema-1.sql")).unwrap();
    old.execute_batch("PRAGMA user_version = 1; PRAGMA application_id = 0x6c617077").unwrap();
    old.execute("INSERT INTO events VALUES (1700002801000000 << 10, ?1)", [&record]).unwrap();
    drop(old);

    let store = Store::open(&path, Retention::default()).unwrap();
    assert_eq!(store.append(&[Event::parse(record).unwrap()], Repeats::Skip).unwrap(), 0);
    store.set_statuses(&[status("a", 1, Some("{}"))]).unwrap();
    assert_eq!(store.statuses().unwrap().len(), 1);
}

#[test]
fn writers_that_start_together_store_each_event_once() {
    let events: Vec<Event> = lines(0..50).lines().map(|line| Event::parse(line.into()).unwrap()).collect();
    for _ in 0..10 {
        let folder = TempDir::new().unwrap();
        let write = || Store::open(&folder.path().join("db"), Retention::default())?.append(&events, Repeats::Skip);
        let writers = std::thread::scope(|scope| [(); 4].map(|()| scope.spawn(write)).map(|it| it.join().unwrap()));
        assert_eq!(writers.into_iter().map(Result::unwrap).sum::<usize>(), events.len());
    }
}
