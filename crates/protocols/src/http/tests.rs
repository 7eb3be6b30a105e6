use std::io::Write;

use flate2::Compression;
use flate2::write::{DeflateEncoder, GzEncoder};
use flow::Direction::{ToClient, ToServer};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::json;

use super::Http;
use crate::testing::Script;
use crate::{FileState, Options, Transport};

const GET: &str = "GET /f HTTP/1.1\r\nHost: h\r\n\r\n";
const EMPTY: &str = "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n";

fn with(options: &dyn Options) -> Script {
    Script::new::<Http>(Transport::Tcp, options, None)
}

fn http() -> Script {
    with(&[("libhtp.default-config.personality", "IDS")])
}

fn message(line: &str, headers: &str, body: &[u8]) -> Vec<u8> {
    [format!("{line}\r\n{headers}\r\nContent-Length: {}\r\n\r\n", body.len()).as_bytes(), body].concat()
}

/// The name, content and state of every file.
fn files(script: &Script, tx: usize) -> Vec<(&str, &str, FileState)> {
    let text = |bytes| str::from_utf8(bytes).unwrap();
    let files = script.tx(tx).meta().files.iter();
    files.map(|file| (text(&file.name), text(file.content().unwrap().kept()), file.state())).collect()
}

fn gzip(data: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::best());
    encoder.write_all(data).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn buffers_are_the_same_however_the_bytes_are_cut() {
    for piece in [1, 7, usize::MAX] {
        let mut script = http();
        script.piece = piece;
        script.client("POST  /a%41 b HTTP/1.1\r\nHost: Ex.COM:81\r\nA:  b\r\n c\r\nCookie: k\r\na: d\r\n");
        script.client("Transfer-Encoding: chunked\r\n\r\n2\r\nab\r\n1\r\nc\r\n0\r\n\r\n");
        script.server("HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 404 Not Found\r\nContent-Length: 2\r\n\r\nno");
        for (keyword, value) in [
            ("http.uri", "/aA b"),
            ("http.request_line", "POST  /a%41 b HTTP/1.1"),
            ("http.host", "ex.com"),
            ("http.host.raw", "Ex.COM:81"),
            ("http.header", "Host: Ex.COM:81\r\nA: b c, d\r\nTransfer-Encoding: chunked\r\n"),
            ("http.header_names", "\r\nHost\r\nA\r\nCookie\r\nTransfer-Encoding\r\n\r\n"),
            ("http.cookie", "k"),
            ("http.request_body", "abc"),
        ] {
            assert_eq!(script.field(keyword, ToServer), [value], "{keyword} in pieces of {piece}");
        }
        assert_eq!(script.field("http.stat_msg", ToClient), ["Not Found"]);
        assert_eq!(script.events(), ["REQUEST_HEADER_REPETITION"]);
        assert_eq!(files(&script, 0), [("/aA b", "abc", FileState::Closed), ("/aA b", "no", FileState::Closed)]);
    }
}

#[test]
fn the_header_buffer_is_absent_unless_some_header_shows_in_it() {
    for (rest, header) in [("\n", None), ("\r\n\r\n", None), ("Cookie: k\n\n", None), ("\n\n", Some(": \r\n"))] {
        let mut script = http();
        script.client(format!("GET / HTTP/1.0\n{rest}"));
        assert_eq!(script.field("http.header", ToServer), header.as_slice(), "{rest:?}");
    }
}

#[test]
fn uris_are_normalised_as_the_personality_says() {
    for (personality, raw, normal) in [
        ("IDS", "/a/./b/../c//d\\e%2ff", "/a/c/d/e/f"),
        ("IDS", "/%u0041%uff0e%c0%ae%zz?%41+%2541/../", "/A..%zz?A+%41/../"),
        ("IDS", "/a/b/../", "/a"),
        ("IDS", "http://user@h:80/p?q", "/p?q"),
        ("Minimal", "/a//b%2f\\%u0041", "/a//b%2f\\%u0041"),
    ] {
        let mut script = with(&[("libhtp.default-config.personality", personality)]);
        script.client(format!("GET {raw} HTTP/1.0\r\n\r\n"));
        assert_eq!(script.field("http.uri", ToServer), [normal]);
    }
}

#[test]
fn a_server_has_its_own_settings() {
    let mut script = with(&[
        ("libhtp.server-config.0.iis.address.0", "10.0.0.0/24"),
        ("libhtp.server-config.0.iis.double-decode-path", "yes"),
    ]);
    script.client("GET /%2541 HTTP/1.0\r\n\r\n");
    assert_eq!((script.field("http.uri", ToServer), script.events()), (vec!["/A".into()], vec!["DOUBLE_ENCODED_URI"]));
}

#[test]
fn pipelined_responses_find_their_requests() {
    let mut script = http();
    script.client("HEAD /1 HTTP/1.0\r\n\r\nGET /2 HTTP/1.0\r\nUser-Agent: u\r\n\r\n");
    script.server("HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n");
    script.server(message("HTTP/1.1 302 Found", "Content-Type: a/b; c\r\nLocation: /3", b"xy")).server(EMPTY);
    let records = script.records(&[("extended", "yes"), ("custom.0", "Location")]);
    let second = json!({"url": "/2", "http_user_agent": "u", "http_content_type": "a/b", "http_method": "GET",
        "protocol": "HTTP/1.0", "status": 302, "redirect": "/3", "length": 2,
        "response_headers": [{"name": "Location", "value": "/3"}]});
    assert_eq!((records.len(), &records[1]["http"]), (3, &second));
    assert_eq!(script.events(), ["UNABLE_TO_MATCH_RESPONSE_TO_REQUEST"]);
}

#[test]
fn a_simple_request_is_answered_by_a_bare_body() {
    let mut script = http();
    script.client("GET /old\r\n").server("hello").close();
    assert_eq!(files(&script, 0), [("/old", "hello", FileState::Closed)]);
}

#[test]
fn bodies_are_decompressed_by_their_bytes() {
    let mut raw = DeflateEncoder::new(Vec::new(), Compression::best());
    raw.write_all(b"hello").unwrap();
    let mut lzma = Vec::new();
    lzma_rs::lzma_compress(&mut &b"hello"[..], &mut lzma).unwrap();
    for (coding, body, piece) in [
        ("gzip", gzip(b"hello"), 1),
        ("gzip", raw.finish().unwrap(), 1),
        ("deflate, gzip", gzip(&gzip(b"hello")), 3),
        ("br", b"\x0b\x02\x80hello\x03".to_vec(), 1),
        ("lzma", lzma, 5),
        ("gzip", b"hello".to_vec(), usize::MAX),
    ] {
        let mut script = http();
        script.piece = piece;
        script.client(GET).server(message("HTTP/1.1 200 OK", &format!("Content-Encoding: {coding}"), &body));
        assert_eq!(files(&script, 0), [("/f", "hello", FileState::Closed)], "{coding}");
    }
}

#[test]
fn a_bomb_is_reported_and_cut_at_the_limit() {
    let mut script = http();
    let bomb = gzip(&gzip(&vec![b'a'; 2 << 20]));
    script.client(GET).server(message("HTTP/1.1 200 OK", "Content-Encoding: gzip, gzip", &bomb));
    assert_eq!(script.events(), ["COMPRESSION_BOMB"]);
    assert_eq!(files(&script, 0), [("/f", "a".repeat(4096).as_str(), FileState::Truncated)]);
}

#[test]
fn flash_is_inspected_uncompressed_when_asked() {
    let mut lzma = Vec::new();
    lzma_rs::lzma_compress(&mut &b"movie"[..], &mut lzma).unwrap();
    let with_lzma = [b"ZWS9size....", &lzma[..5], &lzma[13..]].concat();
    let with_deflate = [b"CWS9size", &gzip(b"movie")[..]].concat();
    for (body, seen) in [(with_deflate, "FWS9sizemovie"), (with_lzma, "FWS9sizemovie"), (b"CW".to_vec(), "CW")] {
        let mut script = with(&[("libhtp.default-config.swf-decompression.enabled", "yes")]);
        script.piece = 3;
        script.client(GET).server(message("HTTP/1.1 200 OK", "A: b", &body));
        assert_eq!(files(&script, 0), [("/f", seen, FileState::Closed)]);
        assert_eq!(script.tx(0).meta().files[0].size(), body.len() as u64);
    }
}

#[test]
fn a_form_yields_its_files() {
    let body = "--b\r\nContent-Disposition: form-data; name=x\r\n\r\nv\r\n\
        --b\r\nContent-Disposition: form-data; filename=\"a;b\"\r\n\r\none\r\n-two\r\n--b--\r\n";
    for piece in [1, usize::MAX] {
        let mut script = http();
        script.piece = piece;
        script.client(message("POST / HTTP/1.0", "Content-Type: multipart/form-data; boundary=b", body.as_bytes()));
        assert_eq!(files(&script, 0), [("a;b", "one\r\n-two", FileState::Closed)]);
    }
}

#[test]
fn ranges_make_a_whole_file_in_any_order() {
    let mut script = http();
    for (range, data) in [("3-5", "def"), ("0-3", "abcd")] {
        let header = format!("Content-Range: bytes {range}/6");
        script.client(GET).server(message("HTTP/1.1 206 Partial", &header, data.as_bytes()));
    }
    assert_eq!(files(&script, 1), [("/f", "abcd", FileState::Closed), ("/f", "abcdef", FileState::Closed)]);
}

#[test]
fn a_gap_in_a_sized_body_keeps_the_framing() {
    let mut script = http();
    script.client(GET).server("HTTP/1.1 200 OK\r\nContent-Length: 6\r\n\r\nab").gap(ToClient, 2).server("ef");
    script.client(GET).server(EMPTY);
    assert_eq!(files(&script, 0), [("/f", "abef", FileState::Truncated)]);
    assert!(script.tx(1).is_complete(ToClient) && script.events().is_empty());
}

#[test]
fn a_line_that_a_gap_cuts_is_read_without_the_lost_bytes() {
    let mut script = http();
    script.client("GET /ev").gap(ToServer, 2).client("i").gap(ToServer, 1).client("l HTTP/1.1\r\nHost: a");
    script.gap(ToServer, 9).client("b\r\n\r\n").client(GET);
    assert_eq!(script.field("http.uri", ToServer), ["/evil", "/f"]);
    assert_eq!(script.field("http.host", ToServer), ["ab", "h"]);
}

#[test]
fn rules_see_what_there_is_of_a_head_that_never_ends() {
    let mut script = http();
    script.client("GET / HTTP/1.1\r\nHost: h\r\nX: cut").server("HTTP/1.1 200 OK\r\nServer: cut\r").close();
    assert_eq!(script.field("http.host.raw", ToServer), ["h"]);
    assert_eq!(script.field("http.header.raw", ToServer), ["Host: h\r\nX: cut"]);
    assert_eq!(script.field("http.server", ToClient), ["cut"]);
}

#[test]
fn a_zero_byte_folds_a_header() {
    let mut script = http();
    script.client("GET / HTTP/1.1\r\nUser-Agent: a\r\n\0X: b\r\n\r\n");
    assert_eq!(script.field("http.user_agent", ToServer), ["a\0X: b"]);
}

#[test]
fn tunnels_and_upgrades_hand_the_flow_over() {
    for (request, response, next) in [
        ("CONNECT h:8443 HTTP/1.0\r\n\r\n", "HTTP/1.1 200 OK\r\n\r\n", Some((None, Some(8443)))),
        ("CONNECT h:8443 HTTP/1.0\r\n\r\n", "HTTP/1.1 403 No\r\nContent-Length: 0\r\n\r\n", None),
        (GET, "HTTP/1.1 101 Go\r\nUpgrade: WebSocket\r\n\r\n\u{1}", Some((Some("websocket"), None))),
    ] {
        let mut script = http();
        script.client(request).server(response);
        assert_eq!(script.requests.upgrade.as_ref().map(|upgrade| (upgrade.protocol, upgrade.port)), next);
        assert!(script.tx(0).is_complete(ToClient));
    }
}

#[test]
fn oversized_heads_are_refused_with_an_event() {
    let many: String = (0..1025).map(|number| format!("h{number}: v\r\n")).collect();
    for (headers, event) in [("a".repeat(18001), "REQUEST_FIELD_TOO_LONG"), (many, "REQUEST_TOO_MANY_HEADERS")] {
        let mut script = http();
        script.client("GET / HTTP/1.0\r\n").client(headers);
        assert_eq!((script.failed, script.events()), (true, vec![event]));
    }
}

const FRAGMENTS: &[&str] = &[
    "GET ",
    "POST ",
    "CONNECT ",
    "/",
    "..",
    "%",
    "%u",
    "%c3",
    ":",
    "@",
    "[",
    "?",
    " ",
    "\t",
    "\r",
    "\n",
    "\r\n",
    "\r\n\r\n",
    " HTTP/1.1\r\n",
    "HTTP/1.1 ",
    "100",
    "200",
    "2",
    "0",
    "a",
    "\0",
    "é",
    "Host:",
    "Content-Length: ",
    "--b",
    "filename=",
    "Transfer-Encoding: chunked\r\n",
    "Content-Encoding: gzip,br,lzma\r\n",
    "Content-Type: x; boundary=b\r\n",
    "Content-Disposition: ",
    "Content-Range: bytes 0-1/3\r\n",
];

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(80), failure_persistence: None, cases: 1000, ..Config::default() })]

    #[test]
    fn any_traffic_gives_valid_records(
        turns in prop::collection::vec((0..5, prop::collection::vec(prop::sample::select(FRAGMENTS), 1..24)), 1..8)
    ) {
        let mut script = http();
        for (turn, fragments) in turns {
            match turn {
                0 | 1 => script.client(fragments.concat()),
                2 | 3 => script.server(fragments.concat()),
                _ => script.gap(ToClient, fragments.len() as u64),
            };
        }
        script.close().events();
        let records = script.records(&[("extended", "yes"), ("dump-all-headers", "both")]);
        prop_assert!(records.iter().all(|record| record["http"]["length"].is_u64()));
    }
}
