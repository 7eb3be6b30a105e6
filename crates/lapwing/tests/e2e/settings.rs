//! Settings files, overrides and the two sets of defaults.

use testkit::Capture;

use crate::harness::{PROBE_RULE, Sensor, probes};

const ALERT_LOG: &str = "%YAML 1.1\n---\noutputs:\n  - eve-log: {enabled: yes, types: [alert]}\n";

#[test]
fn a_flow_without_a_handshake_is_picked_up_only_by_the_built_in_defaults() {
    let mut capture = Capture::new();
    capture.tcp("10.0.0.1:4000", "192.0.2.1:80").client("GET /late HTTP/1.1\r\nHost: a\r\n\r\n").close();
    let rule = r#"alert http any any -> any any (http.uri; content:"/late"; sid:1;)"#;
    let sensor = || Sensor::new().rules(rule).capture(&capture);
    assert_eq!(sensor().run().sids(), [1]);
    assert_eq!(sensor().settings(ALERT_LOG).run().sids(), [0; 0]);
    assert_eq!(sensor().settings(ALERT_LOG).set("stream.midstream=true").run().sids(), [1]);
}

#[test]
fn a_bad_value_is_an_error_with_its_file_and_line() {
    let sensor = Sensor::new().settings("flow:\n  memcap: plenty\n").capture(&probes(1));
    sensor.run_to_status(1).assert_says("test.yaml:2: flow.memcap: expected").assert_says("`plenty`");
    Sensor::new().args(&["--runmode", "fast"]).capture(&probes(1)).run_to_status(1).assert_says("single, autofp");
    Sensor::new().args(&["--threads", "0"]).capture(&probes(1)).run_to_status(1).assert_says("`0`");
    Sensor::new().args(&["-c", "absent.yaml", "-T"]).run_to_status(1).assert_says("absent.yaml");
    Sensor::new().args(&["--no-such-flag"]).run_to_status(1).assert_says("--no-such-flag");
}

#[test]
fn unknown_settings_and_those_without_effect_are_named() {
    let outcome = Sensor::new().settings("stream:\n  midstraem: yes\nspm-algo: hs\n").capture(&probes(1)).run();
    outcome.assert_says("warning: test.yaml:2: unknown setting stream.midstraem; did you mean stream.midstream?");
    assert_eq!(outcome.console.matches("spm-algo").count(), 1);
}

#[test]
fn missing_companion_files_fall_back_to_the_built_in_ones() {
    let settings = format!("{ALERT_LOG}classification-file: absent/c.config\nreference-config-file: absent/r.config\n");
    let rule = PROBE_RULE.replace("sid:", "classtype:trojan-activity; sid:");
    let outcome = Sensor::new().settings(&settings).rules(&rule).capture(&probes(1)).run();
    assert_eq!(outcome.assert_says("absent/c.config").records("alert")[0]["alert"]["severity"], 1);
}

#[test]
fn the_dump_shows_includes_and_overrides() {
    let sensor = Sensor::new().settings("a: 1\nb: 1\nc: 1\n").file("more.yaml", "b: 2\nc: 2\n");
    let outcome = sensor.args(&["--include", "more.yaml", "--dump-config"]).set("c=3").run();
    assert_eq!(outcome.console, "a = 1\nb = 2\nc = 3\n");
}

#[test]
fn messages_go_to_the_log_file_that_the_settings_name() {
    let settings = "logging:\n  outputs:\n    - file: {enabled: yes, filename: own.log}\n";
    let outcome = Sensor::new().settings(settings).capture(&probes(1)).run();
    assert!(outcome.read("own.log").contains("engine started"));
}

#[cfg(not(feature = "kafka"))]
#[test]
fn a_build_without_kafka_says_that_its_settings_need_it() {
    Sensor::new().set("kafka.brokers=127.0.0.1:9").args(&["-T"]).run_to_status(1).assert_says("--features kafka");
}
