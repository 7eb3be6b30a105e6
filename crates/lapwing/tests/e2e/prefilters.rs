//! The fast path raises exactly the alerts of the reference evaluator, which tries every rule.
//!
//! Rules and traffic are drawn from the same few words, so that they often match and oftener nearly do.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use testkit::{Capture, dns, tls, udp};

use crate::harness::Sensor;

fn word() -> impl Strategy<Value = &'static str> {
    select(&["a", "ab", "Ab", "evil", "admin", "ADMIN", "adminadmin", "aaaaaa", "payload7", "x9", ".", "cdn-"][..])
}

fn text() -> impl Strategy<Value = String> {
    vec(word(), 1..6).prop_map(|words| words.concat())
}

fn checks() -> impl Strategy<Value = String> {
    let modifiers = select(
        &[
            "",
            "",
            "",
            "nocase;",
            "startswith;",
            "endswith;",
            "depth:12;",
            "offset:2;",
            "offset:1; depth:10;",
            "depth:9;",
            "distance:0;",
            "within:10;",
            "distance:1; within:10;",
            "distance:-2;",
            "isdataat:3,relative;",
            "isdataat:!1,relative;",
            "pcre:\"/^[a-z]/R\";",
            "byte_test:1,>,96,0,relative;",
            "byte_test:1,=,97,1;",
            "byte_jump:0,1,relative;",
        ][..],
    );
    let content = (prop::bool::weighted(0.15), word(), modifiers).prop_map(|(negated, word, modifiers)| {
        format!("content:{}\"{word}\"; {modifiers} ", if negated { "!" } else { "" })
    });
    let pattern = (word(), select(&["", ".", r"\w?", "[a-d]{2}", "|"][..]), word(), select(&["", "i"][..]))
        .prop_map(|(first, between, second, flags)| format!("pcre:\"/{first}{between}{second}/{flags}\"; "));
    vec(prop_oneof![5 => content, 1 => pattern], 1..3).prop_map(|checks| checks.concat())
}

fn rule() -> impl Strategy<Value = String> {
    let shapes: &[(&str, &[&str])] = &[
        ("ip", &[]),
        ("tcp", &[""]),
        ("udp", &[""]),
        ("tcp-pkt", &[""]),
        ("http", &["http.uri;"]),
        ("http", &["http.uri; to_lowercase;", "http.user_agent;"]),
        ("http", &["http.uri;", "http.request_body;"]),
        ("http", &["", "http.header;"]),
        ("http", &["http.server;", "file.data;"]),
        ("dns", &["dns.query; dotprefix;"]),
        ("tls", &["tls.sni;"]),
    ];
    let ends = select(
        &[
            "any any -> any any",
            "$HOME_NET any -> any any",
            "any any <> any 80",
            "any any -> 192.0.2.1 [53,4000]",
            "[10.0.0.2,10.0.0.5] 1024: -> any any",
            "any 80 -> 10.0.0.0/29 !40001",
        ][..],
    );
    let conditions = select(
        &[
            "",
            "",
            "",
            "flow:established;",
            "flowbits:set,one;",
            "flowbits:isset,one;",
            "flowbits:isnotset,one; flowbits:set,two;",
            "flowbits:isset,two;",
            "dsize:>8;",
            "stream_size:server,<,5;",
            "flags:A+;",
            "ip_proto:17;",
            "stream-event:reassembly_seq_gap;",
            "app-layer-event:applayer_detect_protocol_only_one_direction;",
            "threshold:type limit,track by_src,count 2,seconds 9;",
        ][..],
    );
    (select(shapes), ends, conditions, [checks(), checks()]).prop_map(
        |((protocol, buffers), ends, conditions, checks)| {
            let sections: String =
                buffers.iter().zip(checks).map(|(buffer, checks)| format!("{buffer} {checks}")).collect();
            format!("alert {protocol} {ends} ({conditions} {sections}")
        },
    )
}

fn traffic(flows: &[(u8, usize, [String; 4])]) -> Capture {
    let mut capture = Capture::new();
    for (host, (kind, segment_size, [a, b, c, d])) in (1..).zip(flows) {
        let client = format!("10.0.0.{host}:4000{}", host % 3);
        let name = format!("{}.example", a.replace('.', "-"));
        let (port, request, reply) = match kind {
            0 => {
                capture.push(udp(&client, "192.0.2.1:53", dns::query(1, &name, dns::A)));
                capture.push(udp(&client, "192.0.2.1:4000", b));
                continue;
            }
            1 => (443, tls::client_hello(&name), tls::server_hello()),
            2 => (4000, [&**a, b].concat().into_bytes(), c.repeat(200).into_bytes()),
            _ => {
                let request =
                    format!("POST /{a} HTTP/1.1\r\nUser-Agent: {b}\r\nContent-Length: {}\r\n\r\n{c}", c.len());
                let body = [&**d, &"-".repeat(100), a].concat();
                let reply = format!("HTTP/1.1 200 OK\r\nServer: {c}\r\nContent-Length: {}\r\n\r\n{body}", body.len());
                (80, request.into_bytes(), reply.into_bytes())
            }
        };
        let mut flow = capture.tcp(&client, &format!("192.0.2.1:{port}"));
        // Every fourth is joined at a reply, so that its ends are first taken the wrong way round.
        if host % 4 == 0 {
            flow.server(&reply);
        } else {
            flow.handshake();
        }
        for _ in 0..2 {
            request.chunks(*segment_size).for_each(|piece| _ = flow.client(piece));
            reply.chunks(*segment_size * 4).for_each(|piece| _ = flow.server(piece));
        }
        flow.close();
    }
    capture
}

fn alerts(rules: &str, capture: &Capture, setting: &str) -> Vec<String> {
    let body = "app-layer.protocols.http.libhtp.default-config.response-body";
    let sensor = Sensor::new().rules(rules).capture(capture).args(&["--runmode", "single"]).set("packet-alert-max=999");
    let sensor = sensor.set(&format!("{body}-minimal-inspect-size=20")).set(&format!("{body}-inspect-window=40"));
    let describe = |alert: &serde_json::Value| {
        format!("{} at {} tx {}", alert["alert"]["signature_id"], alert["pcap_cnt"], alert["tx_id"])
    };
    sensor.set(setting).run().records("alert").iter().map(describe).collect()
}

#[test]
fn a_datagram_after_many_that_no_rule_wanted_is_inspected_like_any_other() {
    let mut capture = Capture::new();
    let (client, server) = ("10.0.0.1:4000", "192.0.2.1:4001");
    let (sent, answer) = (|text| udp(client, server, text), |text| udp(server, client, text));
    for notable in [sent("probe"), sent("seventeen letters"), answer("ok"), sent("hello"), sent(""), sent("").ttl(1)] {
        capture.push_all(std::iter::repeat_n(sent("dull"), 3)).push(notable);
    }
    let options = [
        r#"content:"probe";"#,
        "dsize:17;",
        "flow:to_client;",
        r#"flow:established; content:"hello";"#,
        "dsize:0;",
        "ttl:1;",
    ];
    let rules: String =
        (1..).zip(options).map(|(sid, it)| format!("alert udp any any -> any any ({it} sid:{sid};)\n")).collect();
    let fast = alerts(&rules, &capture, "mpm-algo=auto");
    assert_eq!(fast, alerts(&rules, &capture, "detect.prefilter.default=none"));
    assert_eq!(fast.len(), 7);
}

#[test]
fn rules_that_need_a_bit_follow_the_one_that_sets_it_on_the_same_request() {
    let mut capture = Capture::new();
    capture
        .tcp("10.0.0.1:4000", "192.0.2.1:80")
        .handshake()
        .client("GET /evil.exe HTTP/1.1\r\nHost: h\r\n\r\n")
        .close();
    let options = [
        r#"http.method; content:"GET"; flowbits:set,one;"#,
        r#"flowbits:isset,one; http.uri; content:"evil.exe"; flowbits:set,two;"#,
        r#"flowbits:isset,two; http.host; content:"h";"#,
        r#"flowbits:isset,never; http.uri; content:"evil.exe";"#,
    ];
    let rules: String =
        (1..).zip(options).map(|(sid, it)| format!("alert http any any -> any any ({it} sid:{sid};)\n")).collect();
    assert_eq!(Sensor::new().rules(&rules).capture(&capture).run().sids(), [1, 2, 3]);
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 12, max_shrink_iters: 0, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn prefilters_change_no_alert(
        rules in vec(rule(), 300),
        flows in vec((0..5_u8, select(&[17, 40, 1400][..]), [text(), text(), text(), text()]), 16),
    ) {
        let rules: String = (1..).zip(rules).map(|(sid, rule)| format!("{rule} sid:{sid};)\n")).collect();
        let capture = traffic(&flows);
        let reference = alerts(&rules, &capture, "detect.prefilter.default=none");
        prop_assert!(reference.len() > 200);
        for setting in ["mpm-algo=auto", "mpm-algo=grams-avx2", "mpm-algo=grams-portable"] {
            let fast = alerts(&rules, &capture, setting);
            let difference = fast.iter().zip(&reference).find(|(fast, reference)| fast != reference);
            prop_assert_eq!((difference, fast.len()), (None, reference.len()), "{}", rules);
        }
    }
}
