use lapwing_store::{Error, Mark, Query, Span, View};
use serde_json::json;

use crate::harness::{Scratch, alert, query, record, second_of, span};

fn alerted() -> Scratch {
    let scratch = Scratch::new();
    scratch.add([alert(10, 1, "10.0.0.1"), alert(20, 2, "10.0.0.1"), alert(30, 1, "10.0.0.2")]);
    scratch.add([alert(40, 1, "10.0.0.1"), alert(5, 1, "10.0.0.1"), record(50, "flow", json!({}))]);
    scratch
}

#[test]
fn alerts_are_grouped_by_rule_and_hosts() {
    let scratch = alerted();
    let listed = |text, span| {
        let groups = scratch.store.groups(View::Inbox, &Query { span, ..query(text) }).unwrap().items;
        groups.iter().map(|group| (second_of(&group.alert.json), group.count)).collect::<Vec<_>>()
    };
    assert_eq!(listed("", Span::default()), [(40, 3), (30, 1), (20, 1)]);
    assert_eq!(listed("src:10.0.0.1 -rule:2", Span::default()), [(40, 3)]);
    assert_eq!(listed("number1", Span::default()), [(40, 3), (30, 1)]);
    assert_eq!(listed("port:10", Span::default()), [(10, 3)]);
    assert_eq!(listed("", span(0..25)), [(20, 1), (10, 2)]);
    assert_eq!(listed("", Span { to: None, ..span(25..25) }), [(40, 1), (30, 1)]);
}

#[test]
fn an_unseen_alert_brings_an_archived_group_back() {
    let scratch = alerted();
    let group = scratch.groups(View::Inbox)[0].id;
    let archive = || scratch.store.mark(&[Mark { group, archived: Some(3), ..Mark::default() }]).unwrap();
    archive();
    assert_eq!([View::Inbox, View::Archived, View::All].map(|view| scratch.groups(view).len()), [2, 1, 3]);
    scratch.add([alert(1, 1, "10.0.0.1")]);
    archive();
    let back = &scratch.groups(View::Inbox)[0];
    assert_eq!((back.id, back.received - back.archived), (group, 1));
}

#[test]
fn marks_are_made_together_or_not_at_all() {
    let scratch = alerted();
    let group = scratch.groups(View::Inbox)[1].id;
    let mark = Mark { group, starred: Some(true), comment: Some(" the scanner ".into()), ..Mark::default() };
    let missing = scratch.store.mark(&[mark.clone(), Mark { group: 99, ..Mark::default() }]);
    assert!(matches!(missing, Err(Error::Missing(_))));
    assert!(matches!(
        scratch.store.mark(&[Mark { comment: Some(" ".into()), ..mark.clone() }]),
        Err(Error::Refused(_))
    ));
    assert!(scratch.groups(View::Starred).is_empty());
    scratch.store.mark(&[mark]).unwrap();
    assert_eq!(scratch.groups(View::Starred).iter().map(|it| (it.id, it.comments)).collect::<Vec<_>>(), [(group, 1)]);
    assert_eq!(scratch.store.comments(group).unwrap()[0].text, "the scanner");
}

#[test]
fn the_overview_adds_up_at_every_scale() {
    let scratch = alerted();
    scratch.add([alert(20_000, 3, "10.0.0.3"), alert(90_000_000, 3, "10.0.0.3")]);
    for (span, events, alerts) in [(span(10..31), 3, 3), (span(0..30_000), 7, 6), (Span::default(), 8, 7)] {
        let overview = scratch.store.overview(span).unwrap();
        assert!(overview.timeline.len() <= 121);
        assert_eq!(overview.timeline.iter().map(|it| it.events).sum::<i64>(), events);
        assert_eq!(overview.timeline.iter().map(|it| it.high + it.medium + it.low).sum::<i64>(), alerts);
        assert_eq!(overview.rules.iter().map(|it| it.alerts).sum::<i64>(), alerts);
        assert_eq!(overview.destinations[0].alerts, alerts);
        assert_eq!(overview.sources[0].item.to_string(), "10.0.0.1");
    }
    assert!(scratch.store.overview(span(100..200)).unwrap().timeline.is_empty());
}

#[test]
fn a_sensors_reports_are_sampled_from_end_to_end() {
    let scratch = Scratch::new();
    scratch.add((0..500).map(|second| record(second, "stats", json!({ "host": "b" }))));
    scratch.add([record(7, "stats", json!({}))]);
    assert_eq!(scratch.store.sensors().unwrap(), ["", "b"]);
    let seconds = |name, span| {
        scratch.store.reports(name, span).unwrap().iter().map(|it| second_of(&it.json)).collect::<Vec<_>>()
    };
    let sampled = seconds("b", span(100..400));
    assert_eq!((sampled.len(), sampled[0], sampled[120]), (121, 100, 399));
    assert_eq!(seconds("", Span::default()), [7]);
    assert_eq!(seconds("", span(8..9)), [0; 0]);
}
