use flow::Direction::ToServer;
use serde_json::json;

use super::*;
use crate::testing::Script;
use crate::{FileState, NoOptions, Options};

const ATTACHED: &str = "Content-Disposition: attachment; filename=\"a.bin\"\r\n";

fn greeted(options: &dyn Options, piece: usize) -> Script {
    let mut script = Script::new::<Smtp>(Transport::Tcp, options, None);
    script.piece = piece;
    script.server("220-mx.example\r\n220 ready\r\n").client("EHLO pc\r\n").server("250-mx\r\n250 PIPELINING\r\n");
    script.client("MAIL FROM: <a@x> SIZE=9\r\nRCPT TO:<b@y>\r\n").server("250 ok\r\n250 ok\r\n");
    script
}

fn sent(options: &dyn Options, piece: usize, message: &str) -> Script {
    let mut script = greeted(options, piece);
    script.client("DATA\r\n").server("354 go\r\n").client(message).client(".\r\n").server("250 ok\r\n");
    script
}

fn files(script: &Script) -> Vec<(&str, &str)> {
    let text = |bytes| str::from_utf8(bytes).unwrap();
    script.tx(0).meta().files.iter().map(|file| (text(&file.name), text(file.content().unwrap().kept()))).collect()
}

/// The content of an attachment, which must not depend on how the stream is cut up.
fn decoded(encoding: &str, body: &str) -> (String, Vec<&'static str>) {
    let message = format!("{ATTACHED}Content-Transfer-Encoding: {encoding}\r\n\r\n{body}\r\n");
    let [whole, trickled] = [usize::MAX, 1].map(|piece| sent(&NoOptions, piece, &message));
    assert_eq!(files(&whole), files(&trickled));
    (files(&whole)[0].1.to_owned(), whole.events())
}

#[test]
fn a_mail_is_logged_with_the_chosen_headers_and_hashes() {
    let message = "From: A <a@x>\r\nTo: \"B, b\" <b@y>,\r\n c@y\r\nSubject: hi\r\nReceived: 1\r\nReceived: 2\r\n\r\n\
                   see HTTP://one.example/a and <ftp://two.example>\r\n";
    let mut script = sent(&[("mime.body-md5", "yes")], 1, message);
    script.client("QUIT\r\n").server("221 bye\r\n");
    let style = [("custom.0", "received"), ("custom.1", "subject"), ("md5.0", "subject"), ("md5.1", "body")];
    let want = json!({
        "tx_id": 0,
        "smtp": {"helo": "pc", "mail_from": "<a@x>", "rcpt_to": ["<b@y>"]},
        "email": {
            "from": "A <a@x>", "to": ["\"B, b\" <b@y>", "c@y"], "status": "PARSE_DONE", "url": ["one.example/a"],
            "subject": "hi", "received": ["1", "2"], "subject_md5": "49f68a5c8493ec2c0bf489821c21fc3b",
            "body_md5": "5ef75f4d2870e291cf4e7c8607869fc4",
        },
    });
    assert_eq!(script.records(&style), [want]);
    assert_eq!(script.field("email.received", ToServer), ["1", "2"]);
    assert!(script.tx(0).ready_to_log() && script.events().is_empty());
}

#[test]
fn base64_skips_foreign_characters_and_goes_on_after_padding() {
    assert_eq!(decoded("base64", "aGVs\r\nbG8g\r\nd29y\r\nbGQ=").0, "hello world");
    assert_eq!(decoded("BASE64", "a*G V\r\ns-bG8=IQ==\r\nIQ=\r\n=").0, "hello!!");
    assert_eq!(decoded("base64", "aGVsbG8").0, "hello");
}

#[test]
fn quoted_printable_joins_soft_breaks_and_keeps_bad_escapes() {
    assert_eq!(decoded("quoted-printable", "a=3D=\r\nb\r\n\r\nc\r\n"), ("a=b\r\n\r\nc\r\n".into(), vec![]));
    assert_eq!(decoded("quoted-printable", "=zz=4a"), ("=zzJ\r\n".into(), vec!["MIME_INVALID_QP"]));
    let padding = "x".repeat(MAX_LINE - 2);
    assert_eq!(decoded("quoted-printable", &format!("{padding}=41=")).0, padding + "A");
}

#[test]
fn a_dot_in_the_middle_of_a_long_line_does_not_end_the_message() {
    let body = "x".repeat(MAX_LINE) + ".\r\nmore";
    assert_eq!(decoded("8bit", &body), (body, vec!["MIME_LONG_LINE"]));
}

#[test]
fn attachments_are_found_in_nested_messages_and_after_unclosed_multiparts() {
    let message = format!(
        "Content-Type: multipart/mixed;\r\n boundary=\"out\"\r\n\r\n--out\r\nContent-Type: message/rfc822\r\n\r\n\
         Subject: inner\r\nContent-Type: multipart/mixed; boundary=in\r\n\r\n--in\r\n{ATTACHED}\r\none\r\n\
         --out\r\nContent-Type: a/b; name*1=\".exe\"; name*0*=utf-8'en'b%20c\r\n\r\ntwo\r\n--in\r\n--out--\r\n"
    );
    let script = sent(&NoOptions, 7, &message);
    assert_eq!(files(&script), [("a.bin", "one"), ("b c.exe", "two\r\n--in")]);
    assert!(script.field("email.subject", ToServer).is_empty());
}

#[test]
fn urls_are_found_across_encoded_lines() {
    let options = [("mime.extract-urls-schemes.0", "https"), ("mime.log-url-scheme", "yes")];
    let script = sent(&options, 1, "Content-Transfer-Encoding: quoted-printable\r\n\r\nhtt=\r\nps://a.b/?c=3Dd=\r\n");
    assert_eq!(script.field("email.url", ToServer), ["https://a.b/?c=d"]);
}

#[test]
fn chunks_may_end_anywhere_and_the_next_mail_may_follow_at_once() {
    let (first, second) = ATTACHED.split_at(10);
    let mut script = greeted(&NoOptions, usize::MAX);
    script.client(format!("BDAT 10\r\n{first}BDAT {} last\r\n{second}\r\n.\r\nzMAIL FROM:<c@x>\r\n", second.len() + 6));
    script.server("250 ok\r\n250 ok\r\n").client("BDAT 5 X\r\n");
    assert_eq!(files(&script), [("a.bin", ".\r\nz")]);
    assert!(script.tx(0).ready_to_log());
    assert_eq!(script.field("smtp.mail_from", ToServer), ["<a@x>", "<c@x>"]);
    assert_eq!(script.events(), ["INVALID_BDAT"]);
}

#[test]
fn raw_extraction_makes_the_message_one_file() {
    let script = sent(&[("raw-extraction", "yes"), ("mime.decode-mime", "no")], 3, "To: b\r\n\r\nhi\r\n");
    assert_eq!(files(&script), [("rawmsg", "To: b\r\n\r\nhi\r\n")]);
    assert_eq!(script.tx(0).meta().files[0].state(), FileState::Closed);
}

#[test]
fn commands_go_on_after_a_refused_message_and_a_long_reply() {
    let mut script = greeted(&NoOptions, usize::MAX);
    script.client("DATA\r\n").server(format!("554 {}\r\n", "x".repeat(3 * MAX_LINE)));
    script.client("RSET\r\n").server("250 ok\r\n").client("STARTTLS\r\n").server("220 go\r\n");
    assert_eq!(script.events(), ["TRUNCATED_LINE", "DATA_COMMAND_REJECTED"]);
    assert_eq!(script.records(&NoOptions).len(), 2);
    assert_eq!(script.requests.upgrade.as_ref().unwrap().protocol, Some("tls"));
}

#[test]
fn endless_nesting_is_reported_and_the_innermost_file_is_still_found() {
    let level = |n| format!("Content-Type: multipart/mixed; boundary={n}x\r\n\r\n--{n}x\r\n");
    let script =
        sent(&NoOptions, usize::MAX, &format!("{}{ATTACHED}\r\nhi\r\n", (0..500).map(level).collect::<String>()));
    assert_eq!((files(&script), script.events()), (vec![("a.bin", "hi")], vec!["MAIL_TOO_COMPLEX"]));
}
