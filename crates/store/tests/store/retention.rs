use jiff::Timestamp;
use lapwing_store::{Mark, Retention, Span, Store, View};

use crate::harness::{Scratch, alert, time};

#[test]
fn the_oldest_events_go_to_keep_the_size() {
    let scratch = Scratch::retaining(Retention { size: Some(512 << 10), age: None });
    for start in (0..6000).step_by(1000) {
        scratch.add((start..start + 1000).map(|second| alert(second, 1, &format!("10.0.0.{}", second / 500))));
    }
    let (kept, totals) = (scratch.found(""), scratch.store.totals().unwrap());
    assert!((500..3000).contains(&kept.len()), "{}", kept.len());
    assert_eq!(kept, (totals.expired..6000).collect::<Vec<_>>());
    assert_eq!(scratch.found("number1"), kept);
    assert_eq!((totals.events, totals.alerts), (kept.len() as i64, kept.len() as i64));
    assert_eq!(scratch.groups(View::All).iter().map(|group| group.count).sum::<i64>(), totals.alerts);
}

#[test]
fn a_starred_group_keeps_its_latest_alert_past_the_age() {
    let scratch = Scratch::new();
    scratch.add([
        alert(1, 1, "10.0.0.1"),
        alert(2, 2, "10.0.0.1"),
        alert(3, 2, "10.0.0.1"),
        alert(900_000, 3, "10.0.0.1"),
    ]);
    let group = scratch.groups(View::All)[1].id;
    scratch.store.mark(&[Mark { group, starred: Some(true), ..Mark::default() }]).unwrap();
    let age = Some(Timestamp::now().duration_since(time(100)));
    Store::open(&scratch.path("db"), Retention { size: None, age }).unwrap().prune().unwrap();
    assert_eq!(scratch.found("type:alert"), [3, 900_000]);
    let starred = &scratch.groups(View::Starred)[0];
    assert_eq!((starred.count, starred.first), (1, time(3)));
    assert_eq!(scratch.store.overview(Span::default()).unwrap().rules.len(), 2);
}
