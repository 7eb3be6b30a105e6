//! `--zeek-logs`.

use std::collections::HashMap;
use std::process::Command;

use serde_json::{Value, json};
use testkit::Side::{Client, Server};
use testkit::{Capture, Conversation, dns, icmp, ip, tcp, tls, udp};
use wire::tcp_flags::{ACK, RST, SYN};

use crate::harness::{Outcome, Sensor, probes};

const CLIENT: &str = "10.0.0.1:40000";

fn logs(capture: &Capture) -> Outcome {
    Sensor::new().args(&["--zeek-logs", "--disable-detection"]).capture(capture).run()
}

/// The named columns of each row with blanks between them, sorted.
#[track_caller]
fn rows(outcome: &Outcome, log: &str, columns: &str) -> Vec<String> {
    let text = outcome.read(&format!("{log}.log"));
    let names: Vec<&str> = text.lines().find_map(|line| line.strip_prefix("#fields\t")).unwrap().split('\t').collect();
    let pick = |line: &str| {
        assert_eq!(line.split('\t').count(), names.len(), "{line}");
        let cells: HashMap<&str, &str> = names.iter().copied().zip(line.split('\t')).collect();
        columns.split(' ').map(|name| cells[name]).collect::<Vec<_>>().join(" ")
    };
    let mut rows: Vec<String> = text.lines().filter(|line| !line.starts_with('#')).map(pick).collect();
    rows.sort();
    rows
}

fn browsing() -> Capture {
    let mut capture = Capture::new();
    capture.push(udp("10.0.0.1:5000", "8.8.8.8:53", dns::query(7, "Example.COM", 1)));
    capture.push(udp("8.8.8.8:53", "10.0.0.1:5000", dns::address_reply(7, "example.com", "93.184.216.34")));
    let request = "GET /a%09b HTTP/1.1\r\nHost: example.com\r\nAuthorization: Basic Ym9iOnNlY3JldA==\r\n\r\n";
    let response = "HTTP/1.1 200 OK\r\nContent-Length: 8\r\n\r\n%PDF-1.4";
    capture.tcp(CLIENT, "93.184.216.34:80").handshake().client(request).server(response).close();
    capture
}

#[test]
fn each_way_for_a_connection_to_go_has_its_state_and_history() {
    type Script = fn(&mut Conversation<'_>);
    let cases: [(Script, &str); 8] = [
        (|talk| _ = talk.handshake().client("ab").server("cde").close(), "SF ShADadFf 2 3 0"),
        (|talk| _ = talk.handshake().client("ab"), "S1 ShADa 2 0 0"),
        (|talk| _ = talk.handshake().fin(Client), "S2 ShAF 0 0 0"),
        (|talk| _ = talk.handshake().reset(Client), "RSTO ShAR 0 0 0"),
        (|talk| _ = talk.handshake().reset(Server), "RSTR ShAr 0 0 0"),
        (|talk| _ = talk.handshake().server("ab").lose(Server, 100).server("c"), "S1 ShAdg 0 103 100"),
        (|talk| _ = talk.handshake().client("ab").send_at(Client, 0, "ab"), "S1 ShADaT 2 0 0"),
        // Data that comes out of order is not missed.
        (
            |talk| _ = talk.handshake().send_at(Server, 2, "cd").send_at(Server, 0, "ab").ack_to(Client, 4),
            "S1 ShAdt 0 4 0",
        ),
    ];
    let mut capture = Capture::new();
    for (port, (script, _)) in (1001..).zip(cases) {
        script(&mut capture.tcp(CLIENT, &format!("10.0.0.2:{port}")));
    }
    capture.push(tcp(CLIENT, "10.0.0.2:2001").flags(SYN));
    capture.push(tcp(CLIENT, "10.0.0.2:2002").flags(SYN).seq(5));
    capture.push(tcp("10.0.0.2:2002", CLIENT).flags(RST | ACK).ack(6));
    capture.push(tcp("10.0.0.2:8080", CLIENT).payload("late"));
    let mut wanted: Vec<String> = (1001..).zip(cases).map(|(port, (_, row))| format!("{port} {row}")).collect();
    wanted.extend(["2001 S0 S - - 0", "2002 REJ Sr 0 0 0", "8080 OTH ^d - - 0"].map(str::to_owned));
    assert_eq!(
        rows(&logs(&capture), "conn", "id.resp_p conn_state history orig_bytes resp_bytes missed_bytes"),
        wanted
    );
}

#[test]
fn packets_without_a_flow_and_tunnels_have_connections() {
    let inner = udp("10.1.0.1:1000", "10.1.0.2:2000", "hi").datagram();
    let gtp = [&[0x30, 255, 0, inner.len() as u8, 0, 0, 0, 1][..], &inner].concat();
    let mut capture = Capture::new();
    capture.push(ip("10.0.0.1", "224.0.0.5", 89, "ospf")).push(udp("10.0.0.1:2152", "10.0.0.2:2152", gtp));
    capture.push(icmp("8.8.8.8", "10.0.0.1", 11, 0, [&[0; 4][..], &inner].concat()));
    let outcome = logs(&capture);
    let wanted = ["icmp 11 - F 1", "udp 1000 - T 17", "udp 2152 gtpv1 T 17", "unknown_transport 0 - T 89"];
    assert_eq!(rows(&outcome, "conn", "proto id.orig_p service local_orig ip_proto"), wanted);
    let (uids, parents) = (rows(&outcome, "conn", "id.orig_p uid"), rows(&outcome, "conn", "id.orig_p tunnel_parents"));
    assert_eq!(parents[1].strip_prefix("1000"), uids[3].strip_prefix("2152"));
}

#[test]
fn a_uid_ties_the_logs_to_each_other_and_to_eve() {
    let outcome = logs(&browsing());
    let uid = format!("C{}", outcome.records("http")[0]["flow_id"]);
    let http = rows(&outcome, "http", "uid uri status_code response_body_len username password resp_mime_types");
    assert_eq!(http, [format!("{uid} /a\\x09b 200 8 bob - application/pdf")]);
    assert_eq!(rows(&outcome, "conn", "service uid")[1], format!("http {uid}"));
    assert_eq!(
        rows(&outcome, "files", "uid fuid seen_bytes"),
        rows(&outcome, "http", "uid resp_fuids response_body_len")
    );
    assert_eq!(rows(&outcome, "dns", "query qtype_name rcode_name answers"), ["example.com A NOERROR 93.184.216.34"]);
}

#[test]
fn sizes_hold_past_the_limits_on_inspection() {
    let mut capture = Capture::new();
    let response = ["HTTP/1.1 200 OK\r\nContent-Length: 1500000\r\n\r\n", &"x".repeat(1_500_000)].concat();
    capture.tcp(CLIENT, "10.0.0.2:80").handshake().client("GET / HTTP/1.1\r\n\r\n").server(&response).close();
    let outcome = logs(&capture);
    assert_eq!(rows(&outcome, "http", "response_body_len"), ["1500000"]);
    assert_eq!(rows(&outcome, "conn", "resp_bytes missed_bytes"), [format!("{} 0", response.len())]);
}

#[test]
fn a_download_in_ranges_is_one_file() {
    let mut capture = Capture::new();
    for (client, range) in [(CLIENT, "4-7"), ("10.0.0.1:40001", "0-3")] {
        let response = format!("HTTP/1.1 206 OK\r\nContent-Range: bytes {range}/8\r\nContent-Length: 4\r\n\r\ntext");
        capture.tcp(client, "10.0.0.2:80").handshake().client("GET /f HTTP/1.1\r\nHost: h\r\n\r\n").server(response);
    }
    let files = rows(&logs(&capture), "files", "seen_bytes total_bytes missing_bytes timedout fuid");
    assert!(files.len() == 2 && files[0] == files[1] && files[0].starts_with("8 8 0 F F"), "{files:?}");
}

#[test]
fn a_tls_handshake_is_followed_until_it_is_established() {
    let finished = [tls::record(20, &[1]), tls::record(22, &[0xaa; 40])].concat();
    let mut capture = Capture::new();
    let mut talk = capture.tcp(CLIENT, "10.0.0.2:443");
    talk.handshake().client(tls::client_hello("example.com"));
    talk.server([tls::server_hello(), tls::handshake(12, &[3, 0, 29]), tls::handshake(14, &[])].concat());
    talk.client([tls::handshake(16, &[0]), finished.clone()].concat()).server(finished).close();
    let wanted = "TLSv12 TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256 x25519 example.com F T CsknGIi";
    assert_eq!(
        rows(&logs(&capture), "ssl", "version cipher curve server_name resumed established ssl_history"),
        [wanted]
    );
}

#[test]
fn ssh_logins_are_told_by_the_sizes_of_the_replies() {
    let packet = |body: &[u8]| [&(body.len() as u32 + 1).to_be_bytes()[..], &[0], body].concat();
    let offer = |list: &str| {
        let list = [&(list.len() as u32).to_be_bytes()[..], list.as_bytes()].concat();
        [packet(&[&[20; 17][..], &list.repeat(10)].concat()), packet(&[21])].concat()
    };
    let mut capture = Capture::new();
    let mut talk = capture.tcp(CLIENT, "8.8.8.8:22");
    talk.handshake().client("SSH-2.0-A x\r\n").server("SSH-1.99-B\r\n").client(offer("a,b")).server(offer("c,b"));
    for size in [52, 68, 68, 68, 36] {
        talk.client([0; 100]).server(vec![0; size]);
    }
    let ssh = rows(&logs(&capture), "ssh", "version auth_success auth_attempts direction client cipher_alg");
    assert_eq!(ssh, ["2 T 3 OUTBOUND SSH-2.0-A x b"]);
}

#[test]
fn mail_and_file_transfers_are_logged_without_secrets() {
    let mut capture = Capture::new();
    let mut dialogue = |server: &str, greeting: &str, turns: &[(&str, &str)]| {
        let mut talk = capture.tcp(CLIENT, server);
        talk.handshake().server(format!("{greeting}\r\n"));
        for (command, reply) in turns {
            talk.client(format!("{command}\r\n")).server(format!("{reply}\r\n"));
        }
    };
    let login =
        [("USER bob", "331 go on"), ("PASS secret", "230 in"), ("CWD /a/b", "250 ok"), ("DELE ../c", "250 gone")];
    dialogue("10.0.0.2:21", "220 FTP", &login);
    let message = "To: \"B, b\" <b@y>, c@y\r\nSubject: hi\r\n\r\ntext\r\n.";
    let envelope = [("HELO me", "250 ok"), ("MAIL FROM:<a@x>", "250 ok"), ("RCPT TO:<b@y>", "250 ok")];
    dialogue("10.0.0.2:25", "220 SMTP", &[&envelope[..], &[("DATA", "354 go"), (message, "250 queued")]].concat());
    let outcome = logs(&capture);
    assert_eq!(
        rows(&outcome, "ftp", "user password command arg reply_code"),
        ["bob <hidden> DELE ftp://10.0.0.2/a/c 250"]
    );
    let smtp = rows(&outcome, "smtp", "helo mailfrom rcptto to subject last_reply");
    assert_eq!(smtp, ["me a@x b@y \"B\\x2c b\" <b@y>,c@y hi 250 queued"]);
}

#[test]
fn a_dhcp_conversation_is_one_row_whichever_workers_see_it() {
    let message = |operation: u8, assigned: [u8; 4], kind: u8| {
        let start = [&[operation, 1, 6, 0, 9, 9, 9, 9][..], &[0; 8], &assigned, &[0; 8], &[2; 6]].concat();
        [&start[..], &[0; 202], &[99, 130, 83, 99, 53, 1, kind, 255]].concat()
    };
    let mut capture = Capture::new();
    capture.push(udp("0.0.0.0:68", "255.255.255.255:67", message(1, [0; 4], 3)));
    capture.push(udp("10.0.0.2:67", "10.0.0.9:68", message(2, [10, 0, 0, 9], 5)));
    let outcome = Sensor::new().args(&["--zeek-logs", "--threads", "4"]).capture(&capture).run();
    let dhcp = rows(&outcome, "dhcp", "server_addr assigned_addr mac msg_types");
    assert_eq!(dhcp, ["10.0.0.2 10.0.0.9 02:02:02:02:02:02 REQUEST,ACK"]);
}

#[test]
fn anomalies_are_weird() {
    let mut capture = Capture::new();
    capture.tcp(CLIENT, "10.0.0.2:80").handshake().client("GET / HTTP/1.1\r\n\r\n").close();
    assert_eq!(rows(&logs(&capture), "weird", "id.resp_p name source"), ["80 MISSING_HOST_HEADER HTTP"]);
}

#[test]
fn json_leaves_out_what_is_unset() {
    let outcome = Sensor::new().args(&["--zeek-logs=json"]).capture(&browsing()).run();
    let http: Value = serde_json::from_str(&outcome.read("http.log")).unwrap();
    assert_eq!(json!([http["id.resp_p"], http["uri"], http["tags"]]), json!([80, "/a\tb", []]));
    assert!(http["ts"].is_f64() && http.get("referrer").is_none());
    Sensor::new().args(&["--zeek-logs=xml"]).capture(&browsing()).run_to_status(1).assert_says("one of tsv, json");
}

#[test]
fn every_file_of_a_rotated_log_is_whole_and_an_earlier_log_is_kept() {
    let sensor = Sensor::new().args(&["--zeek-logs"]).set("zeek-logs.rotate-size=4kb").set("zeek-logs.dir=z");
    let outcome = sensor.file("z/conn.log", "earlier\n").capture(&probes(100)).run();
    let read = |entry: std::io::Result<std::fs::DirEntry>| std::fs::read_to_string(entry.unwrap().path()).unwrap();
    let (earlier, ours): (Vec<_>, Vec<_>) =
        outcome.path("z").read_dir().unwrap().map(read).partition(|it| it == "earlier\n");
    assert!(earlier.len() == 1 && ours.len() > 2);
    assert!(
        ours.iter().all(|text| text.starts_with("#separator") && text.lines().last().unwrap().starts_with("#close"))
    );
    assert_eq!(ours.iter().flat_map(|text| text.lines()).filter(|line| !line.starts_with('#')).count(), 100);
}

#[test]
#[ignore = "needs Python's zat, which `make test` installs"]
fn zat_reads_the_logs() {
    const READ: &str = "
import json, sys
from zat.zeek_log_reader import ZeekLogReader
rows = [list(ZeekLogReader(path, strict=True).readrows()) for path in sys.argv[1:]]
print(json.dumps(rows, default=lambda value: type(value).__name__))";
    let outcome = logs(&browsing());
    let paths = ["conn.log", "dns.log", "http.log", "files.log"].map(|name| outcome.path(name));
    let read = Command::new("python3").args(["-c", READ]).args(paths).output().unwrap();
    assert!(read.status.success(), "{}", String::from_utf8_lossy(&read.stderr));
    let logs: Value = serde_json::from_str(String::from_utf8_lossy(&read.stdout).lines().last().unwrap()).unwrap();
    let conn = logs[0].as_array().unwrap().iter().find(|row| row["proto"] == "tcp").unwrap();
    let typed = json!([conn["ts"], conn["duration"], conn["id.resp_p"], conn["local_orig"], conn["history"]]);
    assert_eq!(typed, json!(["datetime", "timedelta", 80, true, "ShADadFf"]));
    assert_eq!(
        json!([logs[1][0]["query"], logs[2][0]["status_code"], logs[3][0]["seen_bytes"]]),
        json!(["example.com", 200, 8])
    );
}
