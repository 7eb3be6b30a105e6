//! The command socket and the metrics.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::os::unix::net::UnixStream;
use std::process::Command;

use serde_json::{Value, json};

use crate::harness::{PROBE_RULE, Sensor, probes};
use crate::running::{Running, SOCKET, eventually};

const STATE_RULES: &str = "
    alert udp any any -> any any (xbits:isset,watched,track ip_src; sid:1;)
    alert udp any any -> any any (ip.src; dataset:isset,bad,type ip,state bad.lst; sid:2;)";

/// A sensor that waits for captures, and has `a.pcap` and the empty folders `one` and `two` beside it.
fn waiting_for_captures(rules: &str) -> Running {
    let sensor = Sensor::new()
        .rules(rules)
        .file("a.pcap", probes(3).pcap())
        .set("pcap-file.delay=0")
        .set("pcap-file.poll-interval=0");
    let sensor = Running::start(sensor);
    ["one", "two"].into_iter().for_each(|folder| std::fs::create_dir(sensor.path(folder)).unwrap());
    sensor
}

fn await_idle(sensor: &Running) {
    eventually("an empty queue", || {
        (sensor.ask("pcap-file-number") == 0 && sensor.ask("pcap-current") == "None").then_some(())
    });
}

fn alerts_in(sensor: &Running, folder: &str) -> usize {
    sensor.read(&format!("{folder}/fast.log")).lines().count()
}

#[test]
#[ignore = "needs suricatasc, which `make test` installs"]
fn suricatasc_steers_it() {
    let sensor = waiting_for_captures(STATE_RULES);
    let ask = |line: &str| {
        let output = Command::new("suricatasc").args(["-c", line]).arg(sensor.path(SOCKET)).output().unwrap();
        let answer: Value = serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{line}: {output:?}"));
        assert_eq!(answer["return"], "OK", "{line}: {answer}");
        answer["message"].clone()
    };
    assert!(ask("version").as_str().unwrap().starts_with("8.0.8 RELEASE"));
    assert!(ask("uptime").is_u64());
    for (line, message) in [
        ("capture-mode", json!("UNIX_SOCKET")),
        ("running-mode", json!("autofp")),
        ("conf-get pcap-file.delay", json!("0")),
        ("reload-rules", json!("done")),
        ("ruleset-stats", json!([{ "id": 0, "rules_loaded": 2, "rules_failed": 0, "rules_skipped": 0 }])),
        ("ruleset-failed-rules", json!([])),
        ("memcap-set flow 200mb", json!("memcap value for 'flow' updated: 209715200 ")),
        ("memcap-show flow", json!({ "value": "200mb" })),
        ("add-hostbit 10.0.0.1 watched 3600", json!("hostbit added")),
        ("dataset-add bad ip 10.0.0.2", json!("data added")),
        ("dataset-lookup bad ip 10.0.0.2", json!("item found in set")),
        ("dataset-dump", json!("datasets dump done")),
        ("reopen-log-files", json!("done")),
    ] {
        assert_eq!(ask(line), message, "{line}");
    }
    assert_eq!(ask("list-hostbit 10.0.0.1")["hostbits"][0]["name"], "watched");
    ask(&format!("pcap-file {} {}", sensor.path("a.pcap").display(), sensor.path("one").display()));
    await_idle(&sensor);
    assert_eq!((alerts_in(&sensor, "one"), &ask("dump-counters")["decoder"]["pkts"]), (2, &json!(3)));
    ask("shutdown");
    assert_eq!(sensor.ended().read("bad.lst"), "10.0.0.2\n");
}

#[test]
fn each_queued_capture_has_its_own_logs_and_is_judged_by_itself() {
    let sensor = waiting_for_captures(
        "alert udp any any -> any any (threshold:type limit,track by_dst,count 2,seconds 60; sid:1;)",
    );
    let [capture, one, two] = ["a.pcap", "one", "two"].map(|name| sensor.path(name).display().to_string());
    assert_eq!(sensor.attempt(&format!("pcap-file {capture}x {one}")).unwrap_err(), "filename does not exist");
    assert_eq!(sensor.attempt(&format!("pcap-file {capture} {one}x")).unwrap_err(), "output-dir does not exist");
    sensor.ask(&format!("pcap-file {} {one}", sensor.path("test.rules").display()));
    sensor.ask(&format!("pcap-file {capture} {one}"));
    sensor.ask(&format!("pcap-file {capture} {two} 0 false true"));
    await_idle(&sensor);
    assert_eq!([alerts_in(&sensor, "one"), alerts_in(&sensor, "two")], [2, 2]);
    assert!(sensor.ask("pcap-last-processed").as_u64().unwrap() > 0);
    let outcome = sensor.shut_down();
    assert!(["a.pcap", "eve.json", SOCKET].iter().all(|name| !outcome.path(name).exists()));
}

#[test]
fn a_folder_is_watched_until_it_is_interrupted() {
    let sensor = waiting_for_captures(PROBE_RULE);
    let [capture, one, two] = ["a.pcap", "one", "two"].map(|name| sensor.path(name).display().to_string());
    sensor.ask(&format!("pcap-file-continuous {one} {two}"));
    sensor.ask(&format!("pcap-file {capture} {two}"));
    std::fs::hard_link(&capture, sensor.path("one/first.pcap")).unwrap();
    sensor.await_text("two/fast.log", "probe", 3);
    sensor.reload(&PROBE_RULE.replace(r#"msg:"probe""#, r#"msg:"later""#));
    std::fs::hard_link(&capture, sensor.path("one/second.pcap")).unwrap();
    sensor.await_text("two/fast.log", "later", 3);
    assert_eq!(
        (sensor.ask("pcap-current"), sensor.ask("pcap-file-list")),
        (json!(one), json!({ "count": 1, "files": [capture] }))
    );
    assert_eq!(sensor.ask("pcap-interrupt"), "Interrupted");
    await_idle(&sensor);
    assert_eq!(alerts_in(&sensor, "two"), 9);
}

#[test]
fn the_flags_watch_a_folder_and_delete_only_what_was_read_whole() {
    let whole = probes(2).pcap();
    let sensor =
        Sensor::new().rules(PROBE_RULE).file("in/cut.pcap", &whole[..whole.len() - 1]).file("late.pcap", &whole);
    let sensor = sensor.args(&["-r", "in", "--pcap-file-continuous", "--pcap-file-delete"]);
    let sensor = Running::start(sensor.set("pcap-file.delay=0").set("pcap-file.poll-interval=0"));
    sensor.await_counter("decoder/pkts", 1);
    std::fs::rename(sensor.path("late.pcap"), sensor.path("in/late.pcap")).unwrap();
    eventually("the deletion", || (!sensor.path("in/late.pcap").exists()).then_some(()));
    let outcome = sensor.shut_down();
    assert!(outcome.path("in/cut.pcap").exists());
    assert_eq!(outcome.sids(), [1, 1, 1]);
}

#[test]
fn bits_and_sets_that_are_taken_back_match_no_more() {
    let mut sensor = Running::on_stream(Sensor::new().rules(STATE_RULES));
    for line in [
        "add-hostbit 10.0.0.1 watched 60",
        "add-hostbit 10.0.0.2 watched 60",
        "remove-hostbit 10.0.0.2 watched",
        "dataset-add bad ip 10.0.0.1",
        "dataset-clear bad ip",
        "dataset-add bad ip 10.0.0.2",
        "dataset-add-json bad ip 10.0.0.3 {}",
        "dataset-remove bad ip 10.0.0.2",
    ] {
        sensor.ask(line);
    }
    for (line, refusal) in [
        ("add-hostbit 10.0.0.1 unknown 60", "hostbit not found"),
        ("list-hostbit 10.0.0.2", "host not found"),
        ("list-hostbit nowhere", "invalid address string"),
        ("dataset-add bad md5 00", "set not found or wrong type"),
        ("dataset-add bad ip x", "failed to add data"),
        ("dataset-lookup bad ip 10.0.0.1", "item not found in set"),
        ("pcap-current", "does not apply"),
    ] {
        assert!(sensor.attempt(line).unwrap_err().contains(refusal), "{line}");
    }
    sensor.feed(&probes(3));
    assert_eq!(sensor.shut_down().sids(), [1, 2]);
}

#[test]
fn flows_can_be_looked_up_and_their_memory_capped() {
    let mut sensor = Running::on_stream(Sensor::new().rules(PROBE_RULE).args(&["--threads", "1"]));
    sensor.feed(&probes(2));
    let alert: Value = serde_json::from_str(sensor.read("eve.json").lines().next().unwrap()).unwrap();
    let flow = sensor.ask(&format!("get-flow-stats-by-id {}", alert["flow_id"]));
    assert_eq!((&flow["pkts_toserver"], &flow["bytes_toserver"]), (&json!(1), &json!(47)));
    assert_eq!(sensor.attempt("get-flow-stats-by-id 5").unwrap_err(), "Not found");

    assert!(sensor.attempt("memcap-set flow 1").unwrap_err().contains("less than the memory in use"));
    sensor.ask(&format!("memcap-set flow {}", sensor.counter("flow/memuse")));
    sensor.ask("memcap-set stream 0");
    assert_eq!(sensor.ask("memcap-list")[0], json!({ "name": "stream", "value": "unlimited" }));
    sensor.feed(&probes(50));
    assert!(sensor.counter("flow/memcap") > 0);
}

#[test]
fn bad_requests_are_refused_and_cost_only_their_own_connection() {
    let sensor = Running::on_stream(Sensor::new().rules(PROBE_RULE));
    let _idle = UnixStream::connect(sensor.path(SOCKET)).unwrap();
    let answers = |requests: &str, count: usize| {
        let mut stream = UnixStream::connect(sensor.path(SOCKET)).unwrap();
        // The sensor may hang up before it has all been sent.
        let _ = stream.write_all(requests.as_bytes());
        BufReader::new(stream).lines().take(count).map(Result::unwrap).collect::<Vec<_>>().join("\n")
    };
    assert!(answers(r#"{"version":"0.3"}"#, 1).contains("NOK"));
    for (request, refusal) in [
        (r#"{"command":"dance"}"#.to_owned(), "Unknown command"),
        (r#"{"command":"conf-get","arguments":[]}"#.to_owned(), "variable is not a string"),
        ("[1]".to_owned(), "command is not a string"),
        ("{x".to_owned(), "bad request"),
        ("[".repeat(1000), "recursion limit"),
        (format!("\"{}", "x".repeat(2 << 20)), "longer than"),
    ] {
        assert!(answers(&format!("{{\"version\":\"0.2\"}}\n{request}"), 2).contains(refusal), "{refusal}");
    }
    let mut old = UnixStream::connect(sensor.path(SOCKET)).unwrap();
    old.write_all(br#"{"version": "0.1"}{"command": "shutdown"}"#).unwrap();
    let expected = r#"{"return":"OK"}{"message":"Closing Suricata","return":"OK"}"#;
    assert_eq!(std::io::read_to_string(old).unwrap(), expected);
    sensor.ended();
}

#[test]
fn ctl_prints_the_answer_and_fails_with_a_refusal() {
    let sensor = Running::on_stream(Sensor::new().rules(PROBE_RULE));
    let ctl = |words: &[&str]| Sensor::new().args(&["ctl", "-s", sensor.path(SOCKET).to_str().unwrap()]).args(words);
    assert_eq!(ctl(&["capture-mode"]).run().console, "PCAP_FILE\n");
    ctl(&["ruleset-stats"]).run().assert_says("\"rules_loaded\": 1");
    ctl(&["conf-get", "nothing"]).run_to_status(1).assert_says("Unable to get value");
    ctl(&["conf-get"]).run_to_status(1).assert_says("expected: conf-get VARIABLE");
    ctl(&["relod-rules"]).run_to_status(1).assert_says("did you mean `reload-rules`?");
    let settings = format!("unix-command: {{filename: {}}}", sensor.path(SOCKET).display());
    Sensor::new().args(&["ctl"]).settings(&settings).args(&["shutdown"]).run();
    sensor.ended();
    Sensor::new().args(&["ctl", "-s", "none", "uptime"]).run_to_status(1).assert_says("cannot reach a sensor at none");
}

#[test]
fn metrics_are_served_on_loopback() {
    let mut sensor = Running::on_stream(Sensor::new().rules(PROBE_RULE).args(&["--prometheus=0"]));
    sensor.feed(&probes(3));
    let console = sensor.read("console");
    let port = console.split_once("http://127.0.0.1:").and_then(|(_, rest)| rest.split_once('/')).unwrap().0;
    let get = |path: &str| {
        let (mut stream, mut page) = (TcpStream::connect(format!("127.0.0.1:{port}")).unwrap(), String::new());
        write!(stream, "GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n").unwrap();
        stream.read_to_string(&mut page).map(|_| page).unwrap()
    };
    let page = get("/metrics");
    for line in [
        "lapwing_decoder_pkts_total 3",
        "lapwing_detect_alert_total 3",
        "lapwing_flow_active 3",
        "lapwing_rules_loaded 1",
    ] {
        assert!(page.lines().any(|found| found == line), "{line} is not in:\n{page}");
    }
    assert!(get("/").starts_with("HTTP/1.1 404"));
}
