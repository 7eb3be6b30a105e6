use serde_json::json;

use super::*;
use crate::testing::Script;
use crate::{FileState, NoOptions};

/// The port and the data connection that the script's latest command announced.
fn data_connection(control: &mut Script) -> (u16, Script) {
    let expectation = control.requests.expect.pop().unwrap();
    (expectation.server_port, Script::new::<FtpData>(Transport::Tcp, &NoOptions, Some(expectation.note)))
}

#[test]
fn a_passive_download_is_announced_and_read() {
    let mut control = Script::tcp::<Ftp>();
    control.piece = 1;
    control.client("EPSV\r\n").server("229 Ready (|||4000|)\r\n");
    control.client("RETR a b\r\n").server("150 Here\r\n226 Done\r\n");
    let want = json!({"ftp": {
        "command": "RETR", "command_data": "a b", "command_truncated": false, "completion_code": ["150", "226"],
        "reply": ["Here", "Done"], "reply_received": "yes", "reply_truncated": false,
    }});
    assert_eq!(control.records(&NoOptions)[1], want);
    assert!(control.passes("ftp.mode", "passive", ToClient) && !control.passes("ftp.mode", "active", ToClient));

    let (port, mut data) = data_connection(&mut control);
    data.server("abc").client("noise").server("de").close();
    let file = &data.tx(0).meta().files[0];
    assert_eq!((port, file.size(), file.state()), (4000, 5, FileState::Closed));
    assert_eq!(data.records(&NoOptions), [json!({"ftp_data": {"filename": "a b", "command": "RETR"}})]);
    assert!(data.passes("ftpdata_command", "retr", ToClient) && !data.passes("ftpdata_command", "stor", ToClient));
}

#[test]
fn an_active_upload_travels_towards_the_end_that_connects() {
    let mut control = Script::tcp::<Ftp>();
    control.client("PORT 10,0,0,1,4,1\r\n").server("200 OK\r\n").client("STOU\r\n");
    assert!(!control.passes("ftpbounce", "", ToServer));
    let (port, mut data) = data_connection(&mut control);
    data.server("abc");
    let file = &data.tx(0).meta().files[0];
    assert_eq!((port, &file.name[..], file.size()), (1025, &b"<stou>"[..], 3));
}

#[test]
fn another_hosts_address_is_a_bounce() {
    let mut control = Script::tcp::<Ftp>();
    control.client("EPRT |2|2001:db8::1|25|\r\n");
    assert!(control.passes("ftpbounce", "", ToServer));
    assert_eq!(control.field("ftp.dynamic_port", ToServer), ["25"]);
}

#[test]
fn pipelined_commands_get_their_own_replies() {
    let mut control = Script::tcp::<Ftp>();
    control.client("HELP\r\nxyz\r\nAUTH TLS\r\n").server("214-a\r\n b\r\n214 c\r\n234 Go\r\n");
    let replies: Vec<_> = control.records(&NoOptions).iter().map(|record| record["ftp"]["reply"].clone()).collect();
    assert_eq!(replies, [json!(["214-a", " b", "c"]), json!(["Go"])]);
    assert_eq!(control.requests.upgrade.as_ref().unwrap().protocol, Some("tls"));
}

#[test]
fn a_long_command_is_cut_and_the_next_one_is_read() {
    let mut control = Script::new::<Ftp>(Transport::Tcp, &[("max-line-length", "10")], None);
    control.client("CWD 0123456789 PWD\r\nRETR x\r\n");
    assert_eq!(control.field("ftp.command_data", ToServer), ["012345", "x"]);
    assert_eq!(control.events(), ["request_command_too_long", "file_before_port"]);
}
