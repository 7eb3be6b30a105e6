use base64::prelude::*;
use flow::Direction::{ToClient, ToServer};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::json;

use super::*;
use crate::testing::Script;
use crate::{FileState, NoOptions};

const WHOLE: u8 = END_HEADERS | END_STREAM;

fn frame(kind: u8, flags: u8, stream: u32, payload: &[u8]) -> Vec<u8> {
    [&(payload.len() as u32).to_be_bytes()[1..], &[kind, flags], &stream.to_be_bytes(), payload].concat()
}

fn literals(headers: &[(&str, &str)]) -> Vec<u8> {
    let literal = |text: &str| [&[text.len() as u8], text.as_bytes()].concat();
    headers.iter().flat_map(|(name, value)| [vec![0x40], literal(name), literal(value)].concat()).collect()
}

fn connection(options: &dyn Options) -> Script {
    let mut script = Script::new::<Http2>(Transport::Tcp, options, None);
    script.client(PREFACE);
    script
}

#[test]
fn headers_decode_across_frames_and_through_the_table() {
    // The first two requests of RFC 7541, appendix C.4.
    let first = hex::decode("828684418cf1e3c2e5f23a6ba0ab90f4ff").unwrap();
    let second = hex::decode("828684be5886a8eb10649cbf").unwrap();
    let mut script = connection(&NoOptions);
    script.piece = 1;
    script.client(frame(HEADERS, END_STREAM, 1, &first[..7])).client(frame(CONTINUATION, END_HEADERS, 1, &first[7..]));
    script.client(frame(
        HEADERS,
        WHOLE | PADDED | HAS_PRIORITY,
        3,
        &[&[2, 0, 0, 0, 0, 9], &second[..], &[0, 0]].concat(),
    ));
    assert_eq!(script.field("http.host", ToServer), ["www.example.com"; 2]);
    assert_eq!(script.field("http.request_line", ToServer), ["GET / HTTP/2\r\n"; 2]);
    assert_eq!(script.field("http.request_header", ToServer).last().unwrap(), "cache-control: no-cache");
    assert_eq!((script.field("http2.priority", ToServer), script.events()), (vec!["9".into()], vec![]));
}

#[test]
fn data_makes_a_file_and_closes_the_stream() {
    let mut script = connection(&NoOptions);
    script.piece = 2;
    script.client(frame(HEADERS, WHOLE, 1, &literals(&[(":path", "/a")])));
    script.server(frame(HEADERS, END_HEADERS, 1, &[0x88])).server(frame(DATA, PADDED, 1, b"\x02abc\0\0"));
    assert!(!script.tx(0).is_complete(ToServer));
    script.server(frame(DATA, END_STREAM, 1, b""));
    let file = &script.tx(0).meta().files[0];
    assert_eq!((file.content().unwrap().kept(), file.state()), (&b"abc"[..], FileState::Closed));
    let record = json!({"version": "2", "request_headers": [{"name": ":path", "value": "/a"}], "url": "/a",
        "response_headers": [{"name": ":status", "value": "200"}], "status": 200, "http2": {"stream_id": 1}});
    assert!(script.tx(0).is_complete(ToServer));
    assert_eq!(script.records(&NoOptions)[0]["http"], record);
}

#[test]
fn connection_frames_are_transactions_of_their_own() {
    let mut script = connection(&NoOptions);
    script.client(frame(SETTINGS, 0, 0, &[0, 1, 0, 0, 0x20, 0])).server(frame(GOAWAY, 0, 0, &11_u64.to_be_bytes()));
    for (test, passes) in [("", true), (">4096", true), ("=1-8192", false), ("!=8192", false)] {
        assert_eq!(script.passes("http2.settings", &format!("SETTINGS_HEADER_TABLE_SIZE{test}"), ToServer), passes);
    }
    assert_eq!(script.records(&NoOptions)[1]["http"]["http2"]["response"], json!({"error_code": "ENHANCEYOURCALM"}));
}

#[test]
fn an_upgraded_request_is_the_first_stream() {
    let headers = vec![(b"Host".into(), b"h".into()), (b"HTTP2-Settings".into(), b"AAIAAAAA".into())];
    let note = Box::new(Handover { method: b"GET".into(), uri: b"/u".into(), headers });
    let mut script = Script::new::<Http2>(Transport::Tcp, &NoOptions, Some(note));
    script.server(frame(HEADERS, WHOLE, 1, &[0x88]));
    assert_eq!(script.field("http.header", ToServer), [":method: GET\r\n:path: /u\r\n:authority: h\r\n"]);
    assert!(script.tx(0).is_complete(ToClient) && script.passes("http2.settings", "SETTINGS_ENABLE_PUSH=0", ToServer));
}

#[test]
fn a_dns_query_makes_the_flow_doh() {
    let query = b"\0\x01\x01\0\0\x01\0\0\0\0\0\0\x01a\x01b\0\0\x01\0\x01";
    let uri = format!("/q?dns={}", BASE64_URL_SAFE_NO_PAD.encode(query));
    let mut script = connection(&NoOptions);
    script.client(frame(HEADERS, WHOLE, 1, &literals(&[(":path", &uri), ("accept", "application/dns-message")])));
    script.client(frame(HEADERS, END_HEADERS, 3, &literals(&[("content-type", "application/dns-message")])));
    script.client(frame(DATA, END_STREAM, 3, query));
    assert_eq!((script.field("dns.query", ToServer), script.requests.variant), (vec!["a.b".into(); 2], Some("doh2")));
    assert_eq!(script.tx(0).event_type(), Some("dns"));
    assert_eq!(script.field("http.request_body", ToServer), [str::from_utf8(query).unwrap()]);
}

#[test]
fn limits_raise_events() {
    let mut script = connection(&[("max-streams", "1")]);
    script.client(frame(HEADERS, WHOLE, 1, &literals(&[("name", &"v".repeat(100))])));
    script.client(frame(HEADERS, WHOLE, 3, &[0xbe; 9000]));
    assert_eq!(script.events(), ["too_many_streams", "too_long_repeated_headers"]);
    assert!(script.tx(0).is_complete(ToClient));
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(2), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_frames_give_valid_records(
        frames in prop::collection::vec((any::<(bool, u8)>(), 0..11_u8, 0..4_u32, prop::collection::vec(any::<u8>(), 0..12)), 1..30)
    ) {
        let mut script = connection(&[("max-reassembly-size", "10")]);
        for ((from_client, flags), kind, stream, payload) in frames {
            script.send(if from_client { ToServer } else { ToClient }, &frame(kind, flags, stream, &payload));
        }
        script.events();
        prop_assert!(!script.failed && script.records(&NoOptions).iter().all(|record| record["http"]["version"] == "2"));
    }
}
