//! `lapwing explain` and `lapwing lint`.

use serde_json::{Value, json};
use testkit::{Capture, tcp, tls, udp};

use crate::harness::{Outcome, Sensor};

const CLIENT: &str = "10.0.0.1:40000";

/// Two requests on one connection, among other flows.
fn browsing() -> Capture {
    let mut capture = Capture::new();
    capture.push(udp("10.0.0.7:5000", "192.0.2.9:5000", "noise"));
    capture.tcp("10.0.0.8:40000", "192.0.2.8:80").handshake().client("GET / HTTP/1.0\r\n\r\n").close();
    let mut talk = capture.tcp(CLIENT, "192.0.2.1:8080");
    talk.handshake().client("GET /Admin/%6cogin HTTP/1.1\r\nHost: a\r\nUser-Agent: sqlmap\r\n\r\n");
    talk.server("HTTP/1.1 200 OK\r\nContent-Length: 7\r\n\r\nwelcome");
    talk.client("POST /second HTTP/1.1\r\nHost: a\r\n\r\n").server("HTTP/1.1 204 OK\r\n\r\n").close();
    capture
}

fn explain(rules: &str, capture: &Capture) -> Sensor {
    Sensor::new().args(&["explain", "--sid", "1"]).rules(rules).capture(capture)
}

fn verdict(sensor: Sensor) -> Value {
    let outcome = sensor.args(&["--json"]).run();
    serde_json::from_str(outcome.console.lines().last().unwrap()).unwrap()
}

#[track_caller]
fn assert_cause(sensor: Sensor, code: &str, words: &str) {
    let verdict = verdict(sensor);
    let (fired, cause) = (&verdict["fired"], &verdict["cause"]);
    assert!(fired == false && cause["code"] == code && cause["text"].as_str().unwrap().contains(words), "{verdict:#}");
}

/// One test for each mistake in a rule that is meant to fire on [`browsing`].
macro_rules! mistakes {
    ($($name:ident: $header:literal, $options:literal $(, and $other:literal)? => $code:literal, $words:literal;)*) => {$(
        #[test]
        fn $name() {
            let rules = concat!($header, " (", $options, " sid:1;)\n" $(, $other)?);
            assert_cause(explain(rules, &browsing()), $code, $words);
        }
    )*};
}

mistakes! {
    letter_case: "alert http any any -> any any", r#"http.uri; content:"/admin";"# => "case", "nocase";
    encoded_text_in_the_normalised_uri: "alert http any any -> any any", r#"http.uri; content:"%6cogin";"# => "normalisation", "in http.uri.raw";
    decoded_text_in_the_raw_uri: "alert http any any -> any any", r#"http.uri.raw; content:"/login";"# => "normalisation", "in http.uri,";
    the_wrong_buffer: "alert http any any -> any any", r#"http.uri; content:"sqlmap";"# => "buffer", "http.user_agent";
    a_depth_too_short: "alert http any any -> any any", r#"http.uri; content:"login"; depth:6;"# => "position", "offset 7";
    a_negation: "alert http any any -> any any", r#"http.uri; content:"Admin"; content:!"login";"# => "negation", "login";
    a_pattern: "alert http any any -> any any", r#"http.uri; content:"Admin"; pcre:"/\d$/";"# => "content", "pcre";
    a_missing_header: "alert http any any -> any any", r#"http.cookie; content:"xy";"# => "absent", "http.cookie";
    a_server_outside_home_net: "alert http any any -> $HOME_NET 8080", r#"http.uri; content:"Admin";"# => "home-net", "192.0.2.1";
    another_address: "alert http any any -> 192.0.2.2 any", r#"http.uri; content:"Admin";"# => "address", "192.0.2.1";
    another_port: "alert tcp any any -> any $HTTP_PORTS", r#"content:"sqlmap";"# => "port", "8080";
    the_wrong_flow_direction: "alert tcp any any -> any any", r#"flow:to_server; content:"welcome";"# => "direction", "to_client";
    an_arrow_the_wrong_way: "alert tcp $EXTERNAL_NET any -> $HOME_NET any", r#"content:"sqlmap";"# => "direction", "arrow";
    the_wrong_transport: "alert udp any any -> any any", r#"content:"sqlmap";"# => "protocol", "udp";
    a_packet_size: "alert udp any any -> any any", r#"dsize:>100; content:"noise";"# => "condition", "dsize";
    a_bit_that_nothing_sets: "alert tcp any any -> any any", r#"flowbits:isset,seen; content:"sqlmap";"# => "flowbit", "no loaded rule";
    a_bit_that_was_not_set: "alert tcp any any -> any any", r#"flowbits:isset,seen; content:"sqlmap";"#,
        and r#"alert tcp any any -> any any (content:"never"; flowbits:set,seen; sid:2;)"# => "flowbit", "set it: 2";
    a_threshold: "alert tcp any any -> any any", r#"content:"sqlmap"; threshold:type both,track by_src,count 5,seconds 60;"# => "threshold", "5 matches";
    a_suppression: "alert tcp any any -> any any", r#"content:"sqlmap";"#,
        and "suppress gen_id 1, sig_id 1, track by_src, ip 10.0.0.1" => "suppressed", "suppress";
    no_alert: "alert tcp any any -> any any", r#"content:"sqlmap"; noalert;"# => "noalert", "noalert";
    a_pass_rule: "alert tcp any any -> any any", r#"content:"sqlmap";"#,
        and r#"pass tcp any any -> any any (content:"Admin"; sid:2;)"# => "pass-rule", "rule 2";
    parts_of_two_requests: "alert http any any -> any any", r#"http.method; content:"POST"; http.uri; content:"Admin";"# => "timing", "never all";
    a_rule_that_does_not_parse: "alert tcp any any -> any any", r#"contnet:"sqlmap";"# => "not-loaded", "contnet";
    a_rule_that_does_not_compile: "alert tcp any any -> any any", r#"pcre:"/(/";"# => "not-loaded", "bad pattern";
}

#[test]
fn encryption() {
    let mut capture = Capture::new();
    let mut talk = capture.tcp(CLIENT, "192.0.2.1:443");
    talk.handshake().client(tls::client_hello("example.com")).server(tls::server_hello());
    talk.client(tls::record(23, &[7; 50])).server(tls::record(23, &[7; 50])).close();
    for (protocol, buffer) in [("http", "http.uri;"), ("tcp", "")] {
        let rule = format!(r#"alert {protocol} any any -> any any ({buffer} content:"/admin"; sid:1;)"#);
        assert_cause(explain(&rule, &capture), "encryption", "flow is");
    }
}

#[test]
fn limits_that_end_inspection() {
    let mut capture = Capture::new();
    let response = format!("HTTP/1.1 200 OK\r\nContent-Length: 9006\r\n\r\n{}secret", "x".repeat(9000));
    capture.tcp(CLIENT, "192.0.2.1:80").handshake().client("GET / HTTP/1.0\r\n\r\n").server(response).close();
    let rule = r#"alert http any any -> any any (flow:to_client; file.data; content:"secret"; sid:1;)"#;
    assert_cause(explain(rule, &capture).set("stream.reassembly.depth=4kb"), "limit", "stream.reassembly.depth");
    let body_limit = "app-layer.protocols.http.libhtp.default-config.response-body-limit=4kb";
    assert_cause(explain(rule, &capture).set(body_limit), "limit", "response-body-limit");
}

#[test]
fn flows_that_are_not_followed() {
    let rule = r#"alert tcp any any -> any any (flow:established; content:"probe"; sid:1;)"#;
    let segment = tcp(CLIENT, "192.0.2.1:80").payload("probe").packet();
    let [mut late, mut damaged] = [Capture::new(), Capture::new()];
    assert_cause(
        explain(rule, late.push(segment.clone())).set("stream.midstream=no").set("stream.async-oneside=no"),
        "midstream",
        "handshake",
    );
    assert_cause(explain(rule, damaged.push(segment.bad_checksum())).args(&["-k", "all"]), "checksum", "-k none");
}

#[test]
fn a_rule_that_fired_shows_its_packets_and_bytes() {
    let rules = r#"alert http any any -> any any (flowbits:isset,a; http.uri; content:"/Admin"; content:"gin"; distance:0; sid:1;)
        alert tcp any any -> any any (flags:S; flowbits:set,a; sid:2;)"#
        .replace("\n        ", "\n");
    let alert = Sensor::new()
        .rules(&rules)
        .capture(&browsing())
        .run()
        .records("alert")
        .into_iter()
        .find(|it| it["alert"]["signature_id"] == 1)
        .unwrap();
    let verdict = verdict(explain(&rules, &browsing()));
    let flow = &verdict["flows"][0];
    assert_eq!(
        json!([verdict["alerts"], flow["flow_id"], flow["packet"]]),
        json!([1, alert["flow_id"], alert["pcap_cnt"]])
    );
    let excerpt = &flow["conditions"].as_array().unwrap().last().unwrap()["excerpts"][0];
    assert_eq!(json!([excerpt["text"], excerpt["matched"]]), json!(["/Admin/login", [[0, 6], [9, 12]]]));
    explain(&rules, &browsing()).run().assert_says("/Admin/login\n                ^^^^^^   ^^^");
}

#[test]
fn it_writes_nothing_and_keeps_traffic_from_the_terminal() {
    let mut capture = Capture::new();
    capture.push(udp(CLIENT, "192.0.2.1:9", "\x1b[2Jprobe"));
    let rule =
        r#"alert udp any any -> any any (content:"probe"; ip.src; dataset:set,seen,type ip,state seen.txt; sid:1;)"#;
    let outcome = explain(rule, &capture).run();
    assert!(!outcome.assert_says(r"\x1b[2Jprobe").console.contains('\x1b'));
    assert_eq!(outcome.path("").read_dir().unwrap().count(), 2);
}

#[test]
fn a_missing_rule_or_capture_is_an_error() {
    explain("#alert ip any any -> any any (sid:1;)", &browsing()).run_to_status(1).assert_says("commented out");
    explain("alert ip any any -> any any (sid:1;)", &browsing())
        .args(&["-r", "gone.pcap"])
        .run_to_status(1)
        .assert_says("gone.pcap");
}

fn lint(rules: &[&str], status: i32) -> Outcome {
    Sensor::new().file("a.rules", rules.join("\n")).args(&["lint", "a.rules", "--json"]).run_to_status(status)
}

#[test]
fn lint_finds_each_fault_at_its_line() {
    let cases = [
        (r#"tcp any any -> any any (content:"fine rule"; flowbits:set,a;"#, None),
        (r#"tcp any any -> any any (content:"also fine"; flowbits:isset,a;"#, None),
        (r#"tcp any any -> any any (content:"Evil"; nocase; content:!"Evil";"#, None),
        (r#"tcp any any -> any any (content:"typo"; flowbits:isset,b;"#, Some("never-set")),
        (r#"tcp any any -> any any (content:"both"; flowbits:isset,a; flowbits:isnotset,a;"#, Some("never-matches")),
        (r#"tcp any any -> any any (content:"an evil one"; content:!"evil";"#, Some("never-matches")),
        (r#"tcp any any -> any any (content:"GET"; depth:3; content:"PUT"; depth:3;"#, Some("never-matches")),
        ("tcp any any -> any any (flow:established; flags:S;", Some("never-matches")),
        ("tcp 10.0.0.1 any -> 2001:db8::1 any (", Some("never-matches")),
        ("icmp any any -> any 80 (", Some("never-matches")),
        ("udp any any -> any any (itype:8;", Some("never-matches")),
        (r#"tcp any any -> any any (pcre:"/evil\d+/";"#, Some("slow")),
        (r#"tcp any any -> any any (content:"a";"#, Some("slow")),
        (r#"tcp any any -> any any (content:"evil thing"; pcre:"/(a+)+b/";"#, Some("slow")),
        ("tcp any any -> any any (nonsense;", Some("loading")),
    ];
    let mut rules: Vec<String> = (1..).zip(cases).map(|(sid, (rule, _))| format!("alert {rule} sid:{sid};)")).collect();
    rules.push(rules[0].clone());
    let outcome = lint(&rules.iter().map(String::as_str).collect::<Vec<_>>(), 1);
    let findings = outcome.console.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    let codes = cases.iter().map(|(_, code)| *code).chain([Some("duplicate-sid")]);
    let wanted: Vec<Value> =
        (1..).zip(codes).filter_map(|(line, code)| Some(json!(["a.rules", line, code?]))).collect();
    assert_eq!(
        findings.map(|it| json!([it["file"], it["line"], it["code"]])).collect::<Vec<_>>(),
        wanted,
        "{}",
        outcome.console
    );
}

#[test]
fn lint_fails_on_errors_and_not_on_warnings() {
    lint(&[r#"alert tcp any any -> any any (content:"a"; sid:1;)"#], 0).assert_says("1 rule, 0 errors, 1 warning");
    Sensor::new().args(&["lint", "gone.rules"]).run_to_status(1).assert_says("error[loading]: gone.rules");
}
