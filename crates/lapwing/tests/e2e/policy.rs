//! Policy scripts: the examples, and each part of the interface.

use serde_json::{Value, json};
use testkit::{Capture, dns, tls, udp};

use crate::harness::{Outcome, PROBE_RULE, Sensor, probes};
use crate::running::Running;

fn example(name: &str, capture: &Capture) -> Outcome {
    let path = format!("{}/../../examples/scripts/{name}.lua", env!("CARGO_MANIFEST_DIR"));
    let outcome = Sensor::new().capture(capture).args(&["--script", &path, "--threads", "3"]).run();
    assert_eq!(lua_counter(&outcome, "errors"), 0, "{}", outcome.console);
    outcome
}

/// A sensor with three workers, whose script starts on its second line.
fn with_script(body: &str) -> Sensor {
    let script = format!("local lapwing = require('lapwing')\n{body}");
    Sensor::new().file("policy.lua", script).args(&["--script", "policy.lua", "--threads", "3"])
}

fn lua_counter(outcome: &Outcome, name: &str) -> u64 {
    outcome.records("stats").last().unwrap()["stats"]["detect"]["lua"][name].as_u64().unwrap()
}

/// The messages of the notices, sorted.
fn messages(outcome: &Outcome) -> Vec<String> {
    let text = |record: &Value| record["notice"]["msg"].as_str().unwrap().to_owned();
    let mut messages: Vec<String> = outcome.records("notice").iter().map(text).collect();
    messages.sort();
    messages
}

/// The rows of a log without their times, sorted.
fn rows(outcome: &Outcome, name: &str) -> Vec<String> {
    let log = outcome.read(name);
    let rows = log.lines().filter(|line| !line.starts_with('#'));
    let mut rows: Vec<String> = rows.map(|row| row.split_once('\t').unwrap().1.to_owned()).collect();
    rows.sort();
    rows
}

fn get(capture: &mut Capture, client: &str, server: &str, headers: &str) {
    let request = format!("GET /a.txt HTTP/1.1\r\n{headers}\r\n\r\n");
    capture
        .tcp(client, server)
        .handshake()
        .client(request)
        .server("HTTP/1.1 200 OK\r\nContent-Length: 3\r\n\r\nabc")
        .close();
}

#[test]
fn the_example_of_new_names_logs_each_once_whichever_worker_sees_it() {
    let mut capture = Capture::new();
    for host in 1..=9 {
        capture.push(udp(&format!("10.0.0.{host}:5000"), "10.0.0.53:53", dns::query(7, "one.example", dns::A)));
    }
    get(&mut capture, "10.0.0.2:4000", "192.0.2.1:80", "Host: one.example");
    get(&mut capture, "10.0.0.2:4001", "192.0.2.1:80", "Host: two.example");
    capture.tcp("10.0.0.3:4000", "192.0.2.1:443").handshake().client(tls::client_hello("tab\t.example")).close();
    let expected = ["10.0.0.1\tone.example\tdns", "10.0.0.2\ttwo.example\thttp", "10.0.0.3\ttab\\x09.example\ttls"];
    assert_eq!(rows(&example("new-names", &capture), "new_names.log"), expected);
}

#[test]
fn the_example_of_failed_lookups_adds_up_over_workers() {
    let mut capture = Capture::new();
    for number in 0..40 {
        for (client, name) in
            [("10.0.0.1:5000", format!("x{number}.example")), ("10.0.0.2:5000", "typo.example".into())]
        {
            let server = format!("192.0.2.{number}:53");
            capture.push(udp(client, &server, dns::query(7, &name, dns::A)));
            capture.push(udp(&server, client, dns::reply(7, &name, dns::A, &[])));
        }
    }
    let outcome = example("failed-lookups", &capture);
    assert_eq!(messages(&outcome), ["10.0.0.1 asked for 40 names that do not exist"]);
    assert_eq!(outcome.records("notice")[0]["notice"]["evidence"]["examples"].as_array().unwrap().len(), 5);
}

#[test]
fn the_example_of_cleartext_logins_names_the_flow() {
    let mut capture = Capture::new();
    for (client, server) in
        [("10.0.0.1:4000", "192.0.2.1:80"), ("10.0.0.1:4001", "192.0.2.1:80"), ("10.0.0.1:4002", "10.0.0.2:80")]
    {
        get(&mut capture, client, server, "Authorization: Basic YTpi");
    }
    let mut ftp = capture.tcp("10.0.0.1:4003", "192.0.2.2:21");
    ftp.handshake()
        .server("220 hi\r\n")
        .client("USER a\r\n")
        .server("331 ok\r\n")
        .client("PASS b\r\n")
        .server("230 ok\r\n");
    let outcome = example("cleartext-logins", &capture);
    let mut notices = outcome.records("notice");
    notices.sort_by_key(|notice| notice["src_port"].as_u64());
    let seen = notices.iter().map(|it| json!([it["src_port"], it["notice"]["evidence"]["protocol"]]));
    assert_eq!(seen.collect::<Value>(), json!([[4000, "http"], [4003, "ftp"]]));
    assert!(outcome.records("http").iter().any(|http| http["flow_id"] == notices[0]["flow_id"]));
}

#[test]
fn each_event_comes_in_order_with_its_record() {
    let script = r#"
        local function say(...) lapwing.notice { note = "Test", msg = table.concat({ ... }, " ") } end
        lapwing.on("flow_start", function(e) say("start", e.src_ip, e.dest_port, e.proto) end)
        lapwing.on("alert", function(e) say("alert", e.alert.signature_id, e.http.url) end)
        lapwing.on("file", function(e) say("file", e.fileinfo.filename, e.fileinfo.size) end)
        lapwing.on("http", function(e) say("http", e.http.hostname, e.http.status) end)
        lapwing.on("flow_end", function(e) say("end", e.app_proto, e.flow.state) end)"#;
    let mut capture = Capture::new();
    get(&mut capture, "10.0.0.1:4000", "192.0.2.1:80", "Host: a");
    let rule = r#"alert http any any -> any any (http.uri; content:"/a"; sid:7;)"#;
    let outcome = with_script(script).rules(rule).capture(&capture).run();
    let mut said: Vec<Value> = outcome.records("notice").iter().map(|it| it["notice"]["msg"].clone()).collect();
    said[2..4].sort_by_key(Value::to_string);
    assert_eq!(said, ["start 10.0.0.1 80 TCP", "alert 7 /a.txt", "file /a.txt 3", "http a 200", "end http closed"]);
}

#[test]
fn a_timer_fires_once_in_each_period_and_sees_what_has_not_expired() {
    let script = r#"
        local flows = lapwing.table { name = "flows", expire = 25 }
        lapwing.on("flow_start", function(e) flows:add(e.src_ip) end)
        lapwing.every(20, function(now)
          local count = 0
          for _, flows_of_host in pairs(flows:items()) do count = count + flows_of_host end
          lapwing.notice { note = "Test", msg = string.format("%d: %d", now // 1 - 1700000000, count) }
        end)"#;
    let mut capture = Capture::new();
    (0..7).for_each(|host| _ = capture.push(udp(&format!("10.0.0.{host}:4000"), "192.0.2.1:9", "")).wait(10));
    assert_eq!(messages(&with_script(script).capture(&capture).run()), ["20: 2", "40: 2", "60: 2"]);
}

#[test]
fn a_counter_reports_each_host_once_in_each_window() {
    let script = r#"
        local log = lapwing.log { name = "sums", columns = { "host:addr", "start:count", "count:count", "sum:count" } }
        local sums = lapwing.counter { window = 100, report = function(it)
          log:write { host = it.host, start = it.start - 1700000000, count = it.count, sum = it.sum }
        end }
        lapwing.on("flow_start", function(e) sums:add(e.dest_ip, 10) end)"#;
    let mut capture = Capture::new();
    (0..15).for_each(|host| _ = capture.push(udp(&format!("10.0.0.{host}:4000"), "192.0.2.1:9", "")).wait(10));
    let outcome = with_script(script).capture(&capture).run();
    assert_eq!(rows(&outcome, "sums.log"), ["192.0.2.1\t0\t10\t100", "192.0.2.1\t100\t5\t50"]);
}

#[test]
fn a_full_table_forgets_and_counts() {
    let script = "local t = lapwing.table { name = 't', expire = 60, size = 8 }
        lapwing.on('flow_start', function(e) t:set(e.src_ip, 1) end)";
    assert!((92..100).contains(&lua_counter(&with_script(script).capture(&probes(100)).run(), "evicted")));
}

#[test]
fn an_error_is_told_with_its_line_and_stops_nothing() {
    let cases = [
        ("error('oh\\27[2J')", "policy.lua:4: oh [2J"),
        ("while true do end", "policy.lua:4: the script went past `max-instructions`"),
        ("os.execute('true')", "policy.lua:4: attempt to index a nil value (global 'os')"),
        ("lapwing.on('dns', print)", "policy.lua:4: this belongs at the top level"),
        ("lapwing.notice { note = 'A', message = 'b' }", "policy.lua:4: `message` is not one of"),
        ("log:write { n = 'text' }", "policy.lua:4: the value for `n` is not of type count"),
    ];
    for (body, message) in cases {
        let log = "local log = lapwing.log { name = 'own', columns = { 'n:count' } }";
        let script = format!("{log}\nlapwing.on('flow_start', function()\n{body}\nend)");
        let outcome = with_script(&script).rules(PROBE_RULE).capture(&probes(3)).run();
        assert_eq!((outcome.assert_says(message).sids().len(), lua_counter(&outcome, "errors")), (3, 3), "{body}");
    }
}

#[test]
fn a_script_that_cannot_load_is_refused_at_the_start() {
    let cases = [
        ("lapwing.on(", "policy.lua:2:"),
        ("lapwing.on('htp', print)", "policy.lua:2: the event `htp` is not"),
        ("lapwing.field('http.url')", "no protocol has a buffer or a number `http.url`"),
        ("lapwing.table { name = 't' }", "`expire` is missing"),
        ("lapwing.log { name = '../up', columns = {} }", "is not a name"),
    ];
    for (script, message) in cases {
        with_script(script).args(&["-T"]).run_to_status(1).assert_says(message);
    }
    Sensor::new().set("scripts.files.0=none.lua").args(&["-T"]).run_to_status(1).assert_says("cannot read none.lua");
}

#[test]
fn scripts_reload_with_the_rules_and_keep_their_tables() {
    let script = |word: &str| {
        format!(
            "local lapwing = require('lapwing')
            local flows = lapwing.table {{ name = 'flows', expire = 600 }}
            local function say(text) lapwing.notice {{ note = 'Test', msg = '{word} ' .. text }} end
            local all = lapwing.counter {{ window = 600, report = function(it) say('saw ' .. it.count) end }}
            lapwing.on('flow_start', function(e) all:add(e.dest_ip) say(flows:add('all')) end)"
        )
    };
    let rules = "alert udp any any -> any any (lua:rule.lua; sid:1;)";
    let rule_script = |result| format!("function init() return {{}} end function match() return {result} end");
    let sensor = with_script("").file("policy.lua", script("old")).file("rule.lua", rule_script(0)).rules(rules);
    let mut sensor = Running::on_stream(sensor);
    sensor.feed(&probes(2));
    sensor.write("policy.lua", "broken(");
    assert!(sensor.attempt("reload-rules").unwrap_err().contains("policy.lua:1:"));
    sensor.write("policy.lua", script("new"));
    sensor.write("rule.lua", rule_script(1));
    sensor.ask("reload-rules");
    sensor.feed(&probes(3));
    let outcome = sensor.shut_down();
    assert_eq!(messages(&outcome), ["new 3", "new saw 1", "old 1", "old 2", "old saw 2"]);
    assert_eq!(outcome.sids(), [1]);
}
