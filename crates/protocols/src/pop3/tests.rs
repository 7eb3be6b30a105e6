use serde_json::json;

use super::*;
use crate::NoOptions;
use crate::testing::Script;

#[test]
fn pipelined_responses_end_at_their_dots_however_they_arrive() {
    for piece in [1, 2, 3, usize::MAX] {
        let mut script = Script::tcp::<Pop3>();
        script.piece = piece;
        script.client("TOP 1 0\r\nLIST\r\nRETR 1\r\nLIST 2\r\n");
        script.server("+OK 9\r\na.\r\n..\r\n\r\n.\r\n+OK\r\n.\r\n+OK\r\n-ERR x\r\n.\r\n-ERR no\r\n");
        let records = script.records(&NoOptions);
        let want = json!({"pop3": {
            "request": {"command": "TOP", "args": ["1", "0"]},
            "response": {"success": true, "status": "OK", "header": "9", "data": ["a.", ".", ""]},
        }});
        assert_eq!(records[0], want);
        assert_eq!(records[1]["pop3"]["response"]["data"], json!([]));
        assert_eq!(records[2], json!({"pop3": {"request": {"command": "RETR", "args": ["1"]}}}));
        assert_eq!(records[3]["pop3"]["response"]["header"], "no");
    }
}

#[test]
fn a_sasl_answer_is_no_command_and_stls_upgrades() {
    let mut script = Script::tcp::<Pop3>();
    script.client("AUTH PLAIN\r\n").server("+ \r\n").client("AGEAYg==\r\n").server("-ERR\r\n");
    script.client("STLS\r\n").server("+OK\r\n");
    assert_eq!(script.records(&NoOptions)[1]["pop3"]["request"], json!({"command": "<SASL DATA>", "args": []}));
    assert!(script.events().is_empty());
    assert_eq!(script.requests.upgrade.as_ref().unwrap().protocol, Some("tls"));
}

#[test]
fn odd_commands_raise_events_and_a_bad_status_ends_parsing() {
    let mut script = Script::tcp::<Pop3>();
    script.client(format!("XYZ\r\nDELE\r\nUSER {}\r\n", "a".repeat(LONG_REQUEST)));
    assert_eq!(script.events(), ["unknown_command", "incorrect_argument_count", "request_too_long"]);
    assert!(script.server("hello\r\n").failed);
}
