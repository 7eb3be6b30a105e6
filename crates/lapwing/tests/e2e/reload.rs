//! Changing the rules of a running sensor.

use testkit::{Capture, udp};

use crate::harness::{PROBE_RULE, Sensor, probes};
use crate::running::{Running, eventually, signal};

fn started(rules: &str) -> Running {
    Running::on_stream(Sensor::new().rules(rules).args(&["--threads", "2"]))
}

fn say(capture: &mut Capture, word: &str) {
    capture.push(udp("10.0.0.1:4000", "192.0.2.1:5000", word));
}

/// Rules that match nothing, and give those after them other places and ranks.
fn padding(count: u32) -> String {
    let rule = |n| {
        format!(
            "alert http any any -> any any (http.uri; content:\"/unused/{n}\"; pcre:\"/x{n}/\"; priority:1; sid:{};)\n",
            1000 + n
        )
    };
    (0..count).map(rule).collect()
}

#[test]
fn usr2_brings_in_new_rules_and_their_messages() {
    let mut sensor = started(PROBE_RULE);
    sensor.feed(&probes(1));
    sensor.write("test.rules", r#"alert udp any any -> any any (msg:"second"; content:"probe"; sid:2;)"#);
    signal(sensor.pid(), "USR2");
    sensor.await_text("console", "rule reload complete", 1);
    sensor.feed(&probes(2));
    let outcome = sensor.shut_down();
    assert_eq!(outcome.sids(), [1, 2]);
    assert_eq!(outcome.records("alert")[1]["alert"]["signature"], "second");
}

#[test]
fn a_broken_rule_file_leaves_the_old_rules_running() {
    let mut sensor = started(PROBE_RULE);
    let partly_broken =
        "alert udp any any -> any any (sid:2;)\nalert udp any any -> any any (contnt:\"probe\"; sid:1;)";
    for (rules, reason) in [("nonsense", "no rule"), (partly_broken, "test.rules:2")] {
        sensor.write("test.rules", rules);
        let refusal = sensor.attempt("reload-rules").unwrap_err();
        assert!(refusal.contains("the old rules stay") && refusal.contains(reason), "{refusal}");
    }
    std::fs::remove_file(sensor.path("test.rules")).unwrap();
    assert!(sensor.attempt("reload-rules").is_err());
    sensor.feed(&probes(3));
    assert_eq!(sensor.shut_down().sids(), [1, 1, 1]);
}

#[test]
fn faults_stop_no_reload_if_they_are_old_or_the_settings_allow_them() {
    let faulty = format!("{PROBE_RULE}\nalert udp any any -> any any (contnt:\"a\"; sid:9;)\n");
    started(&faulty).reload(&(faulty.clone() + &padding(1)));
    let lenient = Running::on_stream(Sensor::new().rules(PROBE_RULE).set("detect.reload-despite-errors=yes"));
    lenient.reload(&faulty);
    assert_eq!(lenient.ask("ruleset-failed-rules")[0]["line"], 2);
}

#[test]
fn a_reload_reads_the_variables_again() {
    let settings = |home: &str| {
        format!("vars: {{address-groups: {{HOME_NET: {home}}}}}\noutputs: [eve-log: {{enabled: yes, types: [alert]}}]")
    };
    let mut sensor = Running::on_stream(
        Sensor::new().settings(&settings("10.0.0.1")).rules("alert udp $HOME_NET any -> any any (sid:1;)"),
    );
    sensor.write("test.yaml", settings("10.0.0.2"));
    sensor.ask("reload-rules");
    sensor.feed(&probes(3));
    let alerts = sensor.shut_down().records("alert");
    assert_eq!(alerts.iter().map(|alert| &alert["src_ip"]).collect::<Vec<_>>(), ["10.0.0.2"]);
}

#[test]
fn what_rules_remember_is_kept_by_name_and_sid() {
    let rules = r#"
        alert udp any any -> any any (content:"set"; flowbits:set,seen; flowint:count,=,7; xbits:set,host,track ip_src,expire 60; noalert; sid:1;)
        alert udp any any -> any any (content:"test"; flowbits:isset,seen; sid:2;)
        alert udp any any -> any any (content:"test"; flowint:count,==,7; sid:3;)
        alert udp any any -> any any (content:"test"; xbits:isset,host,track ip_src; sid:4;)
        alert udp any any -> any any (content:"e"; threshold:type limit,track by_src,count 1,seconds 60; sid:5;)
        alert udp any any -> any any (content:"e"; threshold:type threshold,track by_flow,count 2,seconds 60; sid:6;)
        alert udp any any -> any any (content:"e"; ip.src; dataset:set,sources,type ip; sid:7;)"#;
    let (mut sensor, mut capture) = (started(rules), Capture::new());
    say(&mut capture, "set");
    sensor.feed(&capture);
    sensor.reload(&(padding(5) + rules));
    say(&mut capture, "test");
    sensor.feed(&capture);
    let outcome = sensor.shut_down();
    assert_eq!(outcome.sids(), [2, 3, 4, 5, 6, 7]);
    assert_eq!(outcome.records("flow").len(), 1);
}

#[test]
fn a_loaded_set_is_read_again_and_keeps_what_was_added_to_it() {
    let rule = "alert ip any any -> any any (ip.src; dataset:isset,bad,type ip,load bad.lst; sid:1;)";
    let mut sensor = Running::on_stream(Sensor::new().rules(rule).file("bad.lst", "10.0.0.1\n"));
    assert_eq!(sensor.ask("dataset-add bad ip 10.0.0.2"), "data added");
    sensor.write("bad.lst", "10.0.0.3\n");
    sensor.reload(rule);
    sensor.reload(rule);
    sensor.feed(&probes(4));
    let mut sources: Vec<_> =
        sensor.shut_down().records("alert").iter().map(|alert| alert["src_ip"].to_string()).collect();
    sources.sort();
    assert_eq!(sources, ["\"10.0.0.2\"", "\"10.0.0.3\""]);
}

#[test]
fn a_transaction_raises_each_alert_once_wherever_reloads_fall_in_it() {
    let rules = r#"
        alert http any any -> any any (http.uri; content:"/upload"; sid:1;)
        alert http any any -> any any (http.uri; content:"/upload"; fast_pattern; http.request_body; content:"secret"; sid:2;)
        alert http any any -> any any (http.method; content:"POST"; http.user_agent; content:"uploader"; sid:3;)
        alert http any any -> any any (http.stat_code; content:"200"; file.data; content:"thanks"; sid:4;)
        alert tcp any any -> any any (content:"secret"; sid:5;)"#;
    let mut capture = Capture::new();
    let mut connection = capture.tcp("10.0.0.1:40000", "192.0.2.1:80");
    connection.handshake().client("POST /upload HTTP/1.1\r\n").client("Host: a\r\nUser-Agent: uploader\r\n");
    connection.client("Content-Length: 9\r\n\r\n").client("my ").client("secret");
    connection.server("HTTP/1.1 200 OK\r\nContent-Length: 6\r\n\r\n").server("thanks").close();

    let mut sensor = started(rules);
    for frames in 1..=capture.records().len() {
        sensor.feed_first(frames, &capture);
        // Twice, so that the flow has no packet under one of the generations.
        sensor.reload(&(padding(frames as u32) + rules));
        sensor.reload(&(padding(frames as u32 % 3 + 20) + rules));
    }
    assert_eq!(sensor.shut_down().sids(), [1, 2, 3, 4, 5]);
}

#[test]
fn a_new_rule_sees_the_earlier_parts_of_a_transaction_under_way() {
    let (mut sensor, mut capture) = (started(PROBE_RULE), Capture::new());
    let mut connection = capture.tcp("10.0.0.1:40000", "192.0.2.1:80");
    connection.handshake().client("POST /upload HTTP/1.1\r\nContent-Length: 6\r\n\r\n").client("secret").close();
    sensor.feed_first(5, &capture);
    sensor.reload(r#"alert http any any -> any any (http.uri; content:"/upload"; fast_pattern; http.request_body; content:"secret"; sid:2;)"#);
    sensor.feed(&capture);
    assert_eq!(sensor.shut_down().sids(), [2]);
}

#[test]
#[cfg(target_os = "linux")]
fn old_rules_are_freed() {
    const RULES: u32 = 700;
    let sensor = started(PROBE_RULE);
    let resident = || {
        let status = std::fs::read_to_string(format!("/proc/{}/status", sensor.pid())).unwrap();
        let line = status.lines().find_map(|line| line.strip_prefix("RssAnon:")).unwrap();
        line.trim_end_matches("kB").trim().parse::<u64>().unwrap()
    };
    let after = |reloads: u32| {
        (0..reloads).for_each(|_| sensor.reload(&padding(RULES)));
        resident()
    };
    let (empty, first, settled) = (resident(), after(1), after(5));
    let last = after(20);
    assert!(last < settled + 4 * (first - empty), "kB resident: {empty}, {first}, {settled}, {last}");
}

#[test]
fn a_reload_can_be_left_to_itself() {
    let sensor = started(PROBE_RULE);
    let before = sensor.ask("ruleset-reload-time");
    sensor.write("test.rules", padding(2));
    assert_eq!(sensor.ask("ruleset-reload-nonblocking"), "done");
    eventually("the reload", || (sensor.ask("ruleset-stats")[0]["rules_loaded"] == 2).then_some(()));
    assert_ne!(sensor.ask("ruleset-reload-time"), before);
}
