use std::fs;
use std::io::Write;

use flate2::write::GzEncoder;
use lapwing_store::{Follower, Log};

use crate::harness::{Scratch, lines};

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

#[track_caller]
fn assert_holds(scratch: &Scratch, count: i64) {
    assert_eq!(scratch.found(""), (0..count).collect::<Vec<_>>());
}

#[test]
fn a_log_is_read_once_under_any_name() {
    let scratch = Scratch::new();
    scratch.append_to("eve.json", lines(0..5));
    scratch.append_to("longer.gz", gzip(&lines(0..8)));
    scratch.append_to("shorter", lines(0..3));
    let imported =
        ["eve.json", "eve.json", "longer.gz", "shorter", "eve.json", "longer.gz"].map(|it| scratch.import(it));
    assert_eq!(imported, [5, 0, 3, 0, 0, 0]);
    assert_holds(&scratch, 8);
}

#[test]
fn logs_that_only_start_alike_lose_nothing() {
    let scratch = Scratch::new();
    scratch.append_to("one", lines(0..1) + &lines(10..14));
    scratch.append_to("other", lines(0..10));
    assert_eq!(["one", "other"].map(|name| scratch.import(name)), [5, 9]);
    assert_holds(&scratch, 14);
}

#[test]
fn identical_records_in_one_log_are_separate_events() {
    let scratch = Scratch::new();
    for _ in 0..2 {
        scratch.append_to("eve.json", lines(0..1).repeat(2));
        assert_eq!(scratch.import("eve.json"), 2);
    }
}

#[test]
fn untidy_logs_are_read_and_bad_lines_counted() {
    let scratch = Scratch::new();
    scratch.append_to("eve.json", format!("\u{feff}{}\n  \n@cee: {}", lines(0..2).replace('\n', " \r\n"), lines(2..3)));
    let (deep, long) = ("{\"a\":".repeat(5000), "x".repeat(17 << 20));
    let early = lines(0..1).replace("2023", "1923");
    scratch.append_to("eve.json", format!("{{\"cut\n[1]\n{{}}\n{deep}\n{long}{}{early}", lines(9..10)));
    scratch.append_to("eve.json", [&b"{\"latin\":\"\xe9\","[..], &lines(3..5).trim_end().as_bytes()[1..]].concat());
    scratch.import("eve.json");
    assert_holds(&scratch, 5);
    assert_eq!(scratch.store.totals().unwrap().unreadable, 6);
}

#[test]
fn what_is_no_log_is_refused_by_name() {
    let scratch = Scratch::new();
    let cases: [(&[u8], &str); 4] = [
        (b"\xff\xfe{\0", "UTF-16"),
        (b"\xd4\xc3\xb2\xa1\x02\0", "a capture"),
        (b"alert tcp any any -> any any (sid:1;)", "not JSON"),
        (b"{\"event_type\":\"flow\"}\n", "no valid timestamp"),
    ];
    for (bytes, cause) in cases {
        fs::write(scratch.path("file"), bytes).unwrap();
        let refusal = Log::open(&scratch.path("file")).unwrap_err().to_string();
        assert!(refusal.contains(cause), "{refusal}");
    }
}

#[test]
fn a_damaged_archive_gives_what_it_can_and_an_error() {
    let scratch = Scratch::new();
    let archive = gzip(&lines(0..500));
    scratch.append_to("eve.gz", &archive[..archive.len() - 100]);
    assert!(scratch.store.import(&Log::open(&scratch.path("eve.gz")).unwrap()).is_err());
    assert!(!scratch.found("").is_empty());
    scratch.append_to("eve.gz", &archive[archive.len() - 100..]);
    scratch.import("eve.gz");
    assert_holds(&scratch, 500);
}

#[test]
fn following_survives_every_kind_of_rotation() {
    let scratch = Scratch::new();
    let rename = |from, to| fs::rename(scratch.path(from), scratch.path(to)).unwrap();
    let mut follower = Follower::new(&scratch.path("eve.json")).unwrap();
    follower.poll(&scratch.store).unwrap();
    assert!(follower.faults()[0].starts_with("waiting for"));
    let mut expect = |count| {
        follower.poll(&scratch.store).unwrap();
        assert_eq!(follower.faults(), [""; 0]);
        assert_holds(&scratch, count);
    };

    // A record arrives in two parts.
    let first = lines(0..3);
    scratch.append_to("eve.json", &first[..first.len() - 9]);
    expect(2);
    scratch.append_to("eve.json", &first[first.len() - 9..]);
    expect(3);

    // Renamed, and still written to for a while.
    rename("eve.json", "eve.json.1");
    scratch.append_to("eve.json", lines(5..7));
    scratch.append_to("eve.json.1", lines(3..5));
    expect(7);

    // Copied and emptied, then grown past its old length.
    scratch.append_to("eve.json", lines(7..8));
    fs::copy(scratch.path("eve.json"), scratch.path("eve.json-20240131")).unwrap();
    fs::write(scratch.path("eve.json"), lines(8..20)).unwrap();
    expect(20);

    // Deleted before its end was read, while an older one is compressed.
    scratch.append_to("eve.json", lines(20..22));
    fs::remove_file(scratch.path("eve.json")).unwrap();
    fs::remove_file(scratch.path("eve.json.1")).unwrap();
    scratch.append_to("eve.json.2.gz", gzip(&lines(0..5)));
    scratch.append_to("eve.json", lines(22..23));
    expect(23);

    // Rotated twice while nobody was following.
    scratch.append_to("eve.json", lines(23..24));
    rename("eve.json", "eve.json.20240201T000000");
    scratch.append_to("eve.json.20240202T000000", lines(24..26));
    scratch.append_to("eve.json", lines(26..27));
    scratch.append_to("eve.json.bak", lines(90..91));
    Follower::new(&scratch.path("eve.json")).unwrap().poll(&scratch.store).unwrap();
    assert_holds(&scratch, 27);
}

#[test]
fn one_bad_file_does_not_stop_the_others() {
    let scratch = Scratch::new();
    scratch.append_to("eve.1.json", lines(0..2));
    scratch.append_to("eve.2.json", "something else\n");
    scratch.append_to("eve.3.json", lines(2..4));
    let mut follower = Follower::new(&scratch.path("eve.*.json")).unwrap();
    follower.poll(&scratch.store).unwrap();
    assert_holds(&scratch, 4);
    assert!(matches!(follower.faults(), [fault] if fault.contains("eve.2.json")));
}
