use lapwing_store::{Filter, Query, Repeats, Retention, Store};
use serde_json::json;

use crate::harness::{Scratch, alert, every, query, record, second_of, span};

fn mixed() -> Scratch {
    let scratch = Scratch::new();
    let ends = |src: &str, dest: &str, port: u16| json!({ "src_ip": src, "dest_ip": dest, "src_port": 4000, "dest_port": port });
    scratch.add([
        record(1, "flow", ends("10.1.2.3", "192.0.2.9", 80)),
        record(2, "flow", ends("192.0.2.200", "10.1.130.3", 443)),
        record(3, "flow", ends("2001:0db8:0000:0000:0000:0000:0000:0001", "fe80::1", 0)),
        record(
            4,
            "dns",
            json!({ "flow_id": 77, "host": "Edge-1", "dns": { "queries": [{ "rrname": "Mail.Evil.example" }] } }),
        ),
        record(
            5,
            "http",
            json!({ "http": { "hostname": "example.evil.org", "url": "/ÜBER/a'b\"; DROP TABLE events;--" } }),
        ),
        alert(6, 2, "172.20.0.1"),
    ]);
    scratch
}

#[test]
fn each_condition_finds_what_it_names() {
    let scratch = mixed();
    #[rustfmt::skip]
    let cases: &[(&str, &[i64])] = &[
        ("", &[1, 2, 3, 4, 5, 6]), ("10.1.2.3", &[1]), ("10.1.0.0/16", &[1, 2]), ("host:10.1.128.0/17", &[2]),
        ("src:10.0.0.0/8", &[1]), ("dest:10.0.0.0/8", &[2]), ("172.16.0.0/12", &[6]), ("192.0.2.192/28", &[2]),
        ("10.1.2.77/24", &[1]), ("0.0.0.0/0", &[1, 2, 6]), ("2001:db8::1", &[3]), ("fe80::/10", &[3]), ("::/0", &[3]),
        ("port:80,443", &[1, 2]), ("port:0", &[3]), ("sport:80", &[]), ("DPORT:80", &[1]), ("443", &[2]),
        ("rule:2", &[6]), ("severity:2", &[6]), ("severity:1", &[]), ("flow:77", &[4]), ("sensor:edge-1", &[4]),
        ("type:dns,http", &[4, 5]), ("-type:flow -evil", &[6]), ("type:flow -port:80", &[2, 3]),
        ("evil", &[4, 5]), ("evil.example", &[4]), ("evil example", &[4, 5]), ("evi", &[]), ("evi*", &[4, 5]),
        ("evil.ex*", &[4]), ("\"rule number2\"", &[6]), ("\"number2 rule\"", &[]), ("über", &[5]), ("/", &[5]),
    ];
    for (text, seconds) in cases {
        assert_eq!(scratch.found(text), *seconds, "{text}");
    }
}

#[test]
fn a_search_is_only_text() {
    let scratch = mixed();
    assert_eq!(scratch.found("\"drop table events;--\" a'b"), [5]);
    for text in ["evil OR dns", "NEAR(a b)", "text:evil", "^evil", "evil\0x", "' OR 1=1 --", "§tgggmgphh", "%", "(evil"]
    {
        assert_eq!(scratch.found(text), [0; 0], "{text}");
    }
    assert_eq!(scratch.found("\" * \"\"").len(), 0);
    assert_eq!(scratch.found("* \"\"").len(), 6);
}

#[test]
fn a_bad_search_says_what_is_wrong() {
    let refusal = |text: &str| text.parse::<Filter>().unwrap_err().to_string();
    assert_eq!(refusal("port:70000"), "`port:70000` needs a number up to 65535");
    assert!(refusal("src:10.0.0.0/40").contains("an address or a network"));
    assert!(refusal(&"a ".repeat(2000)).contains("at most 2048"));
    assert!(refusal(&"10.0.0.0/11 ".repeat(100)).contains("too many networks"));
}

#[test]
fn pages_keep_to_the_span_and_miss_nothing() {
    let scratch = Scratch::new();
    scratch.add((0..50).rev().map(|second| alert(second, 1, "10.0.0.1")));
    for text in ["", "rule:1"] {
        let found = every(Query { span: span(10..35), limit: 7, ..query(text) }, |query| scratch.store.search(query));
        let seconds: Vec<i64> = found.iter().map(|event| second_of(&event.json)).collect();
        assert_eq!(seconds, (10..35).rev().collect::<Vec<_>>());
    }
}

#[test]
fn thousands_of_events_may_share_a_time_and_be_delivered_twice() {
    let scratch = Scratch::new();
    let flows = |ids: std::ops::Range<u32>| ids.map(|id| record(0, "flow", json!({ "flow_id": id })));
    scratch.add(flows(0..1500));
    scratch.add(flows(1500..2500));
    assert_eq!(scratch.deliver(flows(1000..2600), Repeats::Skip), 100);
    assert_eq!(scratch.found("").len(), 2600);
    assert_eq!(scratch.found("flow:2499"), [0]);
}

#[test]
fn a_file_that_is_not_ours_is_refused_untouched() {
    let scratch = Scratch::new();
    let refusal = |name: &str| Store::open(&scratch.path(name), Retention::default()).err().unwrap().to_string();
    scratch.append_to("text", "some notes ".repeat(100));
    assert!(refusal("text").contains("not a database"));
    rusqlite::Connection::open(scratch.path("other")).unwrap().execute_batch("CREATE TABLE t (a)").unwrap();
    let before = std::fs::read(scratch.path("other")).unwrap();
    assert!(refusal("other").contains("another program's"));
    assert_eq!(std::fs::read(scratch.path("other")).unwrap(), before);
    rusqlite::Connection::open(scratch.path("db")).unwrap().execute_batch("PRAGMA user_version = 99").unwrap();
    assert!(refusal("db").contains("a later lapwing"));
}
