use serde_json::{Value, json};

use super::*;
use crate::NoOptions;
use crate::testing::Script;

const SSL_REQUEST: &[u8] = b"\0\0\0\x08\x04\xd2\x16\x2f";
const STARTUP: &[u8] = b"\0\0\0\x1d\0\x03\0\0user\0u\0TimeZone\0UTC\0\0";
const READY: &[u8] = b"Z\0\0\0\x05I";

fn message(kind: u8, body: &[u8]) -> Vec<u8> {
    [&[kind], &u32::try_from(body.len() + 4).unwrap().to_be_bytes()[..], body].concat()
}

fn records(script: &Script) -> Vec<Value> {
    script.records(&NoOptions).into_iter().map(|mut record| record["pgsql"].take()).collect()
}

#[test]
fn each_step_of_the_start_up_is_a_transaction() {
    let mut script = Script::tcp::<Pgsql>();
    script.piece = 1;
    script.client(SSL_REQUEST).server(b"N").client(STARTUP).server(message(b'R', b"\0\0\0\x03"));
    script.client(message(b'p', b"secret\0")).server(message(b'R', &[0; 4])).server(message(b'S', b"a\0b\0"));
    let want = [
        json!({"tx_id": 1, "request": {"message": "SSL Request"}, "response": {"ssl_accepted": false}}),
        json!({"tx_id": 2, "response": {"message": "authentication_cleartext_password"}, "request": {
            "protocol_version": "3.0",
            "startup_parameters": {"user": "u", "optional_parameters": [{"time_zone": "UTC"}]}}}),
        json!({"tx_id": 3, "request": {"password_redacted": true},
            "response": {"message": "authentication_ok", "parameter_status": [{"a": "b"}]}}),
    ];
    assert_eq!(records(script.server(READY)), want);
    assert_eq!(script.records(&[("passwords", "yes")])[2]["pgsql"]["request"], json!({"password": "secret"}));
}

#[test]
fn pipelined_queries_get_their_own_answers() {
    let mut script = Script::tcp::<Pgsql>();
    script.piece = 3;
    script.client(message(b'Q', b"SELECT a\0")).client(message(b'Q', b"oops\0"));
    script.server(message(b'T', &[&b"\0\x01a\0"[..], &[0; 18]].concat()));
    script.server(message(b'D', b"\0\x01\0\0\0\x03abc")).server(message(b'D', b"\0\x01\xff\xff\xff\xff"));
    script.server(message(b'C', b"SELECT 2\0")).server(READY).server(message(b'E', b"C42601\0Mno\0\0")).server(READY);
    let records = records(&script);
    let rows = json!({"row_description_malformed": false, "field_count": 1, "data_rows": 2, "data_size": 3,
        "command_completed": "SELECT 2"});
    assert_eq!(records[0]["response"], rows);
    assert_eq!(records[1]["response"], json!({"code": "42601", "message": "no"}));
    assert_eq!(script.field("pgsql.query", ToServer), ["SELECT a", "oops"]);
}

#[test]
fn an_accepted_ssl_request_upgrades_the_flow() {
    let mut script = Script::tcp::<Pgsql>();
    script.client(SSL_REQUEST).server(b"S");
    assert_eq!(script.requests.upgrade.as_ref().and_then(|upgrade| upgrade.protocol), Some("tls"));
}

#[test]
fn parsing_resumes_after_a_gap_and_ends_at_an_impossible_length() {
    let mut script = Script::tcp::<Pgsql>();
    script.gap(ToServer, 9).client(b"the rest\0").client(message(b'Q', b"BEGIN\0")).client(message(b'Q', b"unended"));
    assert_eq!(script.field("pgsql.query", ToServer), ["BEGIN"]);
    assert!(script.client(b"Q\0\0\0\x02").failed);
    assert_eq!(script.events(), ["malformed_request", "invalid_length"]);
}
