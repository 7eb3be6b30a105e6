//! Mistakes of new users are answered with their cause and its remedy.

use crate::harness::{PROBE_RULE, Sensor, probes};

#[test]
fn a_command_line_that_is_meant_otherwise_gets_advice() {
    for (line, advice) in [
        ("-r a.pcap -A fast", "there is no -A here: alerts go to fast.log"),
        ("-r a.pcap -c etc/snort.conf", "a snort.conf go with -S"),
        ("-r a.pcap b.pcap", "put -r before each capture"),
        ("consol", "did you mean `lapwing console`?"),
    ] {
        Sensor::new().args(&line.split(' ').collect::<Vec<_>>()).run_to_status(1).assert_says(advice);
    }
}

#[test]
fn an_archive_of_rules_is_named_as_such() {
    let sensor = Sensor::new().file("all.tar.gz", b"\x1f\x8b\x08\0\0\0\0\0\0\x03\xed\xc1");
    sensor.args(&["-T", "-S", "all.tar.gz"]).run_to_status(1).assert_says("an archive must be unpacked first");
}

#[test]
fn settings_pasted_from_a_web_page_are_refused_at_the_line() {
    let sensor = Sensor::new().settings("stream:\n  midstream:\u{a0}yes\n").args(&["-T"]);
    sensor.run_to_status(1).assert_says("test.yaml:2: replace the non-breaking space");
}

#[test]
fn settings_that_log_nothing_get_a_warning() {
    let sensor = Sensor::new().settings("runmode: single\n").rules(PROBE_RULE).capture(&probes(1));
    sensor.run().assert_says("no output is enabled");
}

#[test]
fn a_list_whose_lines_end_in_carriage_returns_is_read_whole() {
    let rule = "alert udp any any -> any any (ip.src; dataset:isset,bad,type ip,load bad.lst; sid:7;)";
    let sensor = Sensor::new().file("bad.lst", "# hosts\r10.0.0.1\r10.0.0.3\r").rules(rule).capture(&probes(3));
    assert_eq!(sensor.run().sids(), [7, 7]);
}
