//! Which packets and bytes a rule sees, where its text alone would not tell.

use testkit::{Capture, tls, udp};

use crate::harness::Sensor;

#[test]
fn a_test_of_a_flow_s_state_needs_a_flow_and_a_packet() {
    let rules = "alert ip any any -> any any (flow:stateless; ip_proto:89; sid:1;)
                 alert ip any any -> any any (flow:to_server; ip_proto:89; sid:2;)
                 alert http any any -> any any (flow:established,to_server; sid:3;)
                 alert http any any -> any any (flow:to_server; sid:4;)";
    let mut capture = Capture::new();
    capture.push(testkit::ip("10.0.0.1", "10.0.0.2", 89, b"no flow"));
    // The client sends nothing once its request has been acknowledged, and so recognised.
    capture.tcp("10.0.0.1:4000", "192.0.2.1:80").handshake().client("GET / HTTP/1.1\r\n\r\n");
    assert_eq!(Sensor::new().rules(rules).capture(&capture).run().sids(), [2, 4]);
}

#[test]
fn the_older_names_of_buffers_leave_out_http2() {
    let rules = r#"alert http any any -> any any (content:"GET"; http_method; sid:1;)
                   alert http any any -> any any (pcre:"/GET/M"; sid:2;)
                   alert http any any -> any any (http.method; content:"GET"; sid:3;)"#;
    let http2 = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\x04\0\0\0\0\0\0\0\x03\x01\x05\0\0\0\x01\x82\x86\x84";
    for (request, sids) in [(&http2[..], &[3][..]), (b"GET / HTTP/1.1\r\n\r\n", &[1, 2, 3])] {
        let mut capture = Capture::new();
        capture.tcp("10.0.0.1:4000", "192.0.2.1:80").handshake().client(request).close();
        assert_eq!(Sensor::new().rules(rules).capture(&capture).run().sids(), sids);
    }
}

#[test]
fn only_stream_keeps_no_rule_from_a_transaction() {
    let rule = r#"alert http any any -> any any (flow:to_server,only_stream; http.uri; content:"/a"; sid:1;)"#;
    let mut capture = Capture::new();
    capture.tcp("10.0.0.1:4000", "192.0.2.1:80").handshake().client("GET /a HTTP/1.1\r\n").client("\r\n").close();
    assert_eq!(Sensor::new().rules(rule).capture(&capture).run().sids(), [1]);
}

#[test]
fn a_digest_may_be_written_in_either_case() {
    let mut capture = Capture::new();
    capture.tcp("10.0.0.1:4000", "192.0.2.1:443").handshake().client(tls::client_hello("example.com")).close();
    let run = |test: &str| {
        Sensor::new().rules(&format!("alert tls any any -> any any (ja3.hash; {test}; sid:1;)")).capture(&capture).run()
    };
    let hash = run("bsize:32").records("alert")[0]["tls"]["ja3"]["hash"].as_str().unwrap().to_uppercase();
    assert_eq!(run(&format!("content:\"{hash}\"")).sids(), [1]);
    assert!(run(&format!("content:!\"{hash}\"")).sids().is_empty());
}

#[test]
fn a_header_that_is_there_is_not_absent() {
    let rules = "alert udp any any -> any any (udp.hdr; absent; sid:1;)
                 alert udp any any -> any any (udp.hdr; bsize:8; sid:2;)";
    let mut capture = Capture::new();
    capture.push(udp("10.0.0.1:4000", "192.0.2.1:5000", "data"));
    assert_eq!(Sensor::new().rules(rules).capture(&capture).run().sids(), [2]);
}

#[test]
fn a_tunnel_s_payload_is_searched_only_if_it_holds_no_packet() {
    let rule = r#"alert udp any any -> any any (content:"probe"; sid:1;)"#;
    let (vxlan, inner) = (b"\x08\0\0\0\0\0\x01\0", udp("10.0.0.1:4000", "192.0.2.1:5000", "probe").frame());
    let mut capture = Capture::new();
    for payload in [&inner[..], b"probe"] {
        capture.push(udp("203.0.113.1:4000", "203.0.113.2:4789", [vxlan, payload].concat()));
    }
    let alerts = Sensor::new().rules(rule).capture(&capture).run().records("alert");
    assert_eq!(alerts.iter().map(|alert| &alert["dest_port"]).collect::<Vec<_>>(), [5000, 4789]);
}

#[test]
fn a_hello_is_read_whatever_the_minor_version_of_its_record() {
    let rules = r#"alert tls any any -> any any (tls.sni; content:"example.com"; sid:1;)
                   alert tls any any -> any any (app-layer-event:tls.invalid_record_version; sid:2;)"#;
    let mut hello = tls::client_hello("example.com");
    hello[2] = 0xff;
    let mut capture = Capture::new();
    capture.tcp("10.0.0.1:4000", "192.0.2.1:8443").handshake().client(&hello[..3]).client(&hello[3..]).close();
    assert_eq!(Sensor::new().rules(rules).capture(&capture).run().sids(), [1, 2, 2]);
}
