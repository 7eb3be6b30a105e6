//! The `lua` keyword and the `luaxform` transform.

use testkit::{Capture, dns, tls, udp};

use crate::harness::{Outcome, Sensor, probes};

fn traffic() -> Capture {
    let mut capture = Capture::new();
    capture
        .tcp("10.0.0.1:40000", "192.0.2.1:80")
        .handshake()
        .client("POST /a%41b HTTP/1.1\r\nHost: Ex.org\r\nCookie: a=b\r\nContent-Length: 5\r\n\r\nhello")
        .server("HTTP/1.1 200 OK\r\nServer: x\r\nContent-Length: 3\r\n\r\nabc")
        .close();
    capture.push(udp("10.0.0.1:5000", "192.0.2.1:53", dns::query(7, "www.ex.org", dns::A)));
    capture.push(udp("192.0.2.1:53", "10.0.0.1:5000", dns::address_reply(7, "www.ex.org", "192.0.2.9")));
    capture.tcp("10.0.0.1:40001", "192.0.2.1:443").handshake().client(tls::client_hello("ex.org")).close();
    capture.tcp("10.0.0.1:40002", "192.0.2.1:22").handshake().client("SSH-2.0-one\r\n").server("SSH-2.0-two\r\n");
    capture
}

/// A script that asks for nothing, and whose `match` has that body.
fn matching(body: &str) -> String {
    format!("function init() return {{}} end\nfunction match()\n{body}\nend")
}

fn errors(outcome: &Outcome, kind: &str) -> u64 {
    outcome.records("stats").last().unwrap()["stats"]["detect"]["lua"][kind].as_u64().unwrap()
}

#[test]
fn libraries_give_what_suricata_gives() {
    let cases = [
        (
            "http1:response_complete",
            r#"local tx = require("suricata.http").get_tx()
            assert(tx:request_line() == "POST /a%41b HTTP/1.1" and tx:request_uri_normalized() == "/aAb")
            assert(tx:request_host() == "ex.org" and tx:request_header("cookie") == "a=b")
            assert(tx:response_headers().Server == "x" and tx:request_header("none") == nil)
            local pieces, from, to = tx:request_body()
            assert(pieces[1] == "hello" and from == 0 and to == 5 and tx:response_body()[1] == "abc")
            assert(require("suricata.dns").get_tx() == nil)
            local flow = require("suricata.flow").get()
            assert(table.concat({flow:tuple()}, " ") == "4 10.0.0.1 192.0.2.1 6 40000 80")
            assert(flow:app_layer_proto() == "http" and flow:timestring_legacy() == "11/14/2023-22:13:20.000000")
            assert(require("suricata.rule").get_rule():sid() == 1)"#,
        ),
        (
            "dns:response_complete",
            r#"local tx = require("suricata.dns").get_tx()
            assert(tx:rrname() == "www.ex.org" and tx:txid() == 7 and tx:rcode() == 0)
            assert(tx:queries()[0].type == "A" and tx:answers()[0].addr == "192.0.2.9")
            local packet = require("suricata.packet").get()
            assert(packet:sp() == 53 and packet:payload():sub(1, 2) == "\0\7")"#,
        ),
        (
            "tls:client_hello_done",
            r#"assert(require("suricata.tls").get_tx():get_client_sni() == "ex.org")
            assert(#require("suricata.ja3").get_tx():ja3_get_hash() == 32)"#,
        ),
        ("ssh:request_banner_done", r#"assert(require("suricata.ssh").get_tx():client_software() == "one")"#),
        (
            "dns:request_complete",
            r#"local hashlib, base64 = require("suricata.hashlib"), require("suricata.base64")
            assert(hashlib.md5_hexdigest("abc") == "900150983cd24fb0d6963f7d28e17f72")
            local hasher = hashlib.sha256()
            hasher:update("a") hasher:update("bc")
            assert(hasher:finalize() == hashlib.sha256_digest("abc"))
            assert(base64.encode("ab") == "YWI=" and base64.decode_nopad("YWI") == "ab")
            assert(base64.decode_rfc2045("Y W I=") == "ab")"#,
        ),
    ];
    let (mut sensor, mut rules) = (Sensor::new().capture(&traffic()), String::new());
    for (sid, (hook, body)) in (1..).zip(cases) {
        let script = format!("require('suricata.ja3').enable_ja3()\n{}", matching(&format!("{body}\nreturn 1")));
        sensor = sensor.file(&format!("{sid}.lua"), script);
        rules += &format!("alert {hook} any any -> any any (lua:{sid}.lua; sid:{sid};)\n");
    }
    let outcome = sensor.rules(&rules).run();
    assert_eq!(outcome.sids(), [1, 2, 3, 4, 5], "{}", outcome.console);
}

#[test]
fn only_the_number_one_matches_and_an_error_matches_neither_way() {
    let (mut sensor, mut rules) = (Sensor::new().capture(&probes(1)), String::new());
    for (sid, result) in (1..).zip(["1", "1.0", "true", "0", "error('no')"]) {
        sensor = sensor.file(&format!("{sid}.lua"), matching(&format!("return {result}")));
        rules += &format!("alert ip any any -> any any (lua:{sid}.lua; sid:{sid};)\n");
        rules += &format!("alert ip any any -> any any (lua:!{sid}.lua; sid:1{sid};)\n");
    }
    assert_eq!(sensor.rules(&rules).run().sids(), [1, 2, 13, 14]);
}

#[test]
fn scripts_share_variables_and_datasets_with_rules() {
    let script = r#"
        local flowint, flowvar = require("suricata.flowint"), require("suricata.flowvar")
        local bytevar = require("suricata.bytevar")
        function init(rule) flowint.register("count") bytevar.map(rule, "first") return {payload = true} end
        function thread_init()
          count, last, first = flowint.get("count"), flowvar.get("last"), bytevar.get("first")
          seen = require("suricata.dataset").new()
          seen:get("seen")
        end
        function match()
          count:incr()
          last:set(string.char(first:value()), 1)
          return seen:add(last:value(), 1)
        end"#;
    let rules = r#"
        alert udp any any -> any any (byte_extract:1,0,first; lua:count.lua; sid:1;)
        alert udp any any -> any any (flowint:count,==,3; sid:2;)
        alert udp any any -> any any (ip.src; dataset:isset,seen,type string; sid:3;)"#;
    let mut capture = Capture::new();
    capture.push_all(["a", "b", "a", "a"].map(|text| udp("10.0.0.1:4000", "192.0.2.1:5000", text)));
    let outcome = Sensor::new().file("count.lua", script).rules(rules).capture(&capture).run();
    assert_eq!(outcome.sids(), [1, 1, 2], "{}", outcome.console);
    assert_eq!(outcome.records("alert")[1]["metadata"]["flowvars"][0]["last"], "b");
}

#[test]
fn a_transform_replaces_the_buffer_unless_it_fails() {
    let rules = r#"
        alert http any any -> any any (http.uri; luaxform:upper.lua,!; content:"/AAB!"; bsize:5; sid:1;)
        alert http any any -> any any (http.uri; luaxform:upper.lua; content:"/aAb"; sid:2;)"#;
    let script = "function transform(text, args)\nreturn text:upper() .. args[1], #text + 1 end";
    let outcome = Sensor::new().file("upper.lua", script).rules(rules).capture(&traffic()).run();
    assert_eq!(outcome.sids(), [1, 2]);
    outcome.assert_says("upper.lua:2: attempt to concatenate");
}

#[test]
fn the_sandbox_stops_a_script_and_tells_its_line() {
    let cases = [
        ("while true do end", "instruction_limit_errors", "bad.lua:3: the script went past `max-instructions`"),
        ("string.rep('', 1 << 60)", "instruction_limit_errors", "bad.lua:3:"),
        ("('a'):rep(5000):find('a*a*a*a*b')", "instruction_limit_errors", "bad.lua:3:"),
        ("table.move({}, 1, 1 << 60, 2)", "instruction_limit_errors", "bad.lua:3:"),
        ("local s = 'x' while true do s = s .. s end", "memory_limit_errors", "bad.lua:2: the script went past"),
        ("dofile('bad.lua')", "blocked_function_errors", "bad.lua:3: the function `dofile` is not allowed"),
        ("io.open('made', 'w')", "errors", "bad.lua:3: attempt to index a nil value (global 'io')"),
        ("require('os')", "errors", "bad.lua:3: there is no library `os`"),
    ];
    let rules = "alert ip any any -> any any (lua:bad.lua; sid:1;)\nalert ip any any -> any any (sid:2;)";
    for (body, counter, message) in cases {
        let sensor = Sensor::new().file("bad.lua", matching(body)).rules(rules).capture(&probes(2));
        let outcome = sensor.set("security.lua.max-instructions=10000").run();
        assert_eq!((outcome.assert_says(message).sids(), errors(&outcome, counter)), (vec![2, 2], 2), "{body}");
    }
}

#[test]
fn settings_widen_the_sandbox_or_forbid_scripts() {
    let sensor = |setting| {
        let script = matching("for _ = 1, 1e6 do end return os.time() and 1");
        let sensor = Sensor::new().file("a.lua", script).rules("alert ip any any -> any any (lua:a.lua; sid:1;)");
        sensor.capture(&probes(1)).set("security.lua.max-instructions=0").set(setting)
    };
    assert_eq!(sensor("security.lua.allow-restricted-functions=yes").run().sids(), [1]);
    sensor("security.lua.allow-rules=no").run_to_status(1).assert_says("security.lua.allow-rules");
}

#[test]
fn a_script_that_cannot_load_fails_its_rule() {
    let cases = [
        ("function init(", "a.lua:1:"),
        ("function init() return {} end", "no function `match`"),
        ("function init() return {['http.uri'] = true} end function match() end", "give the rule a hook"),
    ];
    for (script, message) in cases {
        let sensor = Sensor::new().file("a.lua", script).rules("alert ip any any -> any any (lua:a.lua; sid:1;)");
        sensor.args(&["-T"]).run_to_status(1).assert_says(message);
    }
}

#[test]
fn a_script_saved_as_utf_16_loads() {
    let text = format!("\u{feff}{}", matching("return 1").replace('\n', "\r\n"));
    let bytes: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let sensor = Sensor::new().file("a.lua", bytes).rules("alert ip any any -> any any (lua:a.lua; sid:1;)");
    assert_eq!(sensor.capture(&probes(1)).run().sids(), [1]);
}
