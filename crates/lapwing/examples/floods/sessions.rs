//! Floods against parsers: what never ends, what is never answered, bombs and deep nesting.

use std::io::Write;

use flate2::write::GzEncoder;
use testkit::{Capture, Conversation, tls};

use super::flood::Flood;
use super::flood::Script::{self, Fixed, Growing, Single};

/// A parser may hold the bytes itself, or leave them in the stream.
const fn flood(name: &'static str, cost: f64, script: Script) -> Flood {
    let counters = &["app_layer.memcap", "tcp.reassembly_shed", "flow.memcap"];
    Flood { name, caps: &["app-layer.memcap", "stream.reassembly.memcap"], counters, cost, script }
}

/// For messages that the parser keeps. Naming its cap alone makes the bound tighter.
const fn held(name: &'static str, cost: f64, script: Script) -> Flood {
    Flood { caps: &["app-layer.memcap"], ..flood(name, cost, script) }
}

#[rustfmt::skip]
pub const FLOODS: &[Flood] = &[
    flood("HTTP headers", 2.0, Growing(|c, n| _ = to(c, 80).client(GET).client(each(n, |i| format!("X-{i}: {i:100}\r\n"))))),
    flood("HTTP request line", 2.0, Growing(|c, n| _ = to(c, 80).client("GET /").client(each(n, |_| [b'a'; 100])))),
    held("HTTP requests", 10.0, Growing(|c, n| _ = to(c, 80).client(each(n, |_| format!("{GET}\r\n"))))),
    flood("HTTP bodies", 600.0, Fixed(|c| _ = to(c, 80).client(post("text/plain")).client([b'x'; 30_000]))),
    flood("HTTP form files", 10.0, Growing(|c, n| _ = to(c, 80).client(post(FORM)).client(each(n, |_| FORM_FILE)))),
    Flood { caps: &["app-layer.protocols.http.byterange.memcap"], counters: &["http.byterange.memcap"], ..flood("HTTP ranges", 150.0, Single(ranges)) },
    held("HTTP gzip bombs", 3000.0, Fixed(|c| respond(c, "gzip", &gzip(&vec![0; 1 << 20])))),
    held("HTTP gzip within gzip", 3000.0, Fixed(|c| respond(c, "gzip, gzip", &gzip(&gzip(&vec![0; 16 << 20]))))),
    held("HTTP Brotli bombs", 20_000.0, Fixed(|c| respond(c, "br", BROTLI_BOMB))),
    held("HTTP/2 headers", 2.0, Growing(|c, n| _ = http2(c).client(frame(1, 0, 1, GET_2)).client(each(n, |_| frame(9, 0, 1, &header_2(100)))))),
    held("HTTP/2 streams", 20.0, Growing(|c, n| _ = http2(c).client(each(n, |i| frame(1, 4, 2 * i + 1, GET_2))))),
    held("HTTP/2 header bombs", 2000.0, Fixed(|c| _ = http2(c).client(frame(1, 4, 1, &[header_2(120), vec![0xbe; 4000]].concat())))),
    held("WebSocket fragments", 2.0, Growing(websocket)),
    flood("TLS handshake", 3.0, Growing(|c, n| _ = to(c, 443).client(tls::record(22, b"\x01\x03\xff\0\x03\x03")).client(each(n, |_| tls::record(22, &[0; 100]))))),
    flood("SSH key exchange", 2.0, Growing(|c, n| _ = to(c, 22).client(b"SSH-2.0-a\r\n\0\x03\xff\0\x04\x14").client(each(n, |_| [b'a'; 100])))),
    flood("Kerberos message", 2.0, Growing(|c, n| _ = to(c, 88).client(b"\0\x0f\0\0\x6a\x83\x0e\xff\xfb\x30\x83\x0e\xff\xf6\xa1\x03\x02\x01\x05").client(each(n, |_| [0; 100])))),
    held("SMTP recipients", 2.0, Growing(|c, n| _ = mail(c).client(each(n, |i| format!("RCPT TO:<{i:0100}@a>\r\n"))))),
    held("SMTP mails", 10.0, Growing(|c, n| _ = mail(c).client(each(n, |_| "RCPT TO:<a@a>\r\nRSET\r\nMAIL FROM:<a@a>\r\n")))),
    held("SMTP headers", 2.0, Growing(|c, n| _ = message(c).client(each(n, |i| format!("X-{i}: {i:0100}\r\n"))))),
    held("SMTP parts within parts", 2.0, Growing(|c, n| _ = message(c).client(each(n, |i| format!("Content-Type: multipart/mixed; boundary={i:060}\r\n\r\n--{i:060}\r\n"))))),
    held("FTP commands", 10.0, Growing(|c, n| _ = to(c, 21).server("220 (a)\r\n").client(each(n, |i| format!("USER {i:0100}\r\n"))))),
    held("POP3 commands", 10.0, Growing(|c, n| _ = to(c, 110).server("+OK a\r\n").client(each(n.min(250), |i| format!("USER {i:0400}\r\n"))))),
    flood("SIP headers", 2.0, Growing(|c, n| _ = to(c, 5060).client(INVITE).client(each(n, |i| format!("Via: {i:025}\r\n"))))),
    held("SMB requests", 10.0, Growing(|c, n| _ = to(c, 445).client(each(n, smb_create)))),
    held("DCERPC calls", 10.0, Growing(|c, n| _ = to(c, 135).client(each(n, dcerpc_request)))),
    held("NFS calls", 10.0, Growing(|c, n| _ = to(c, 2049).client(each(n, nfs_read)))),
    held("LDAP requests", 10.0, Growing(|c, n| _ = to(c, 389).client(each(n, |i| ldap_search(i, b"\x87\x02cn"))))),
    held("LDAP filters within filters", 200.0, Fixed(|c| _ = to(c, 389).client(ldap_search(1, &(0..2000).fold(b"\x87\x02cn".to_vec(), |filter, _| ber(0xa2, &filter)))))),
    held("MQTT messages", 10.0, Growing(|c, n| _ = to(c, 1883).client(CONNECT).client(each(n, |i| [b"\x34\x69\0\x01t", &short(i + 1)[..], &[0; 100]].concat())))),
    held("PostgreSQL queries", 10.0, Growing(|c, n| _ = to(c, 5432).client(STARTUP).server(b"R\0\0\0\x08\0\0\0\0Z\0\0\0\x05I").client(each(n, |i| format!("Q\0\0\0\x69{i:0100}\0"))))),
    held("Modbus requests", 10.0, Growing(|c, n| _ = to(c, 502).client(each(n, |i| [&short(i)[..], b"\0\0\0\x06\x01\x03\0\x04\0\x02"].concat())))),
    held("EtherNet/IP requests", 10.0, Growing(|c, n| _ = to(c, 44818).client(each(n, |_| [&[0x63][..], &[0; 23]].concat())))),
    held("DNP3 fragments", 3.0, Growing(|c, n| _ = to(c, 20_000).client(each(n, dnp3_segment)))),
];

const GET: &str = "GET / HTTP/1.1\r\nHost: a\r\n";
const GET_2: &[u8] = b"\x82\x86\x84";
const FORM: &str = "multipart/form-data; boundary=b";
const FORM_FILE: &str = "--b\r\nContent-Disposition: form-data; name=\"a\"; filename=\"a\"\r\n\r\nx\r\n";
const INVITE: &str = "INVITE sip:a@a SIP/2.0\r\n";
const CONNECT: &[u8] = b"\x10\x0e\0\x04MQTT\x04\x02\0\x3c\0\x02id";
const STARTUP: &[u8] = b"\0\0\0\x10\0\x03\0\0user\0u\0\0";
/// Zeros through a window of 16 MiB, in a stream that has not ended.
const BROTLI_BOMB: &[u8] =
    b"\xcf\xff\xff\x7f\0\x24\0\xe2\xb1\x40\x72\xef\xff\xf9\xff\xff\x0f\x80\x04\x40\x1c\x16\x80\xee\xfd\x7f";

fn to(capture: &mut Capture, port: u16) -> Conversation<'_> {
    let mut connection = capture.tcp("10.0.0.0:40000", &format!("192.0.2.1:{port}"));
    connection.handshake();
    connection
}

fn each<T: AsRef<[u8]>>(steps: u32, step: impl Fn(u32) -> T) -> Vec<u8> {
    (0..steps).map(|number| step(number).as_ref().to_vec()).collect::<Vec<_>>().concat()
}

fn short(number: u32) -> [u8; 2] {
    (number as u16).to_be_bytes()
}

fn post(kind: &str) -> String {
    format!("POST / HTTP/1.1\r\nHost: a\r\nContent-Type: {kind}\r\nContent-Length: 1000000000\r\n\r\n")
}

fn gzip(data: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::default());
    encoder.write_all(data).and_then(|()| encoder.finish()).expect("writing to memory")
}

/// A response whose last byte never comes.
fn respond(capture: &mut Capture, coding: &str, body: &[u8]) {
    let head = format!("HTTP/1.1 200 OK\r\nContent-Encoding: {coding}\r\nContent-Length: {}\r\n\r\n", body.len() + 1);
    to(capture, 80).client(format!("{GET}\r\n")).server([head.as_bytes(), body].concat());
}

/// Pieces of files that are never whole.
fn ranges(capture: &mut Capture, steps: u32) {
    let mut connection = to(capture, 80);
    for step in 0..steps {
        let head = "HTTP/1.1 206 Partial Content\r\nContent-Range: bytes 1-1000/2000\r\nContent-Length: 1000";
        connection
            .client(format!("GET /{step} HTTP/1.1\r\nHost: a\r\n\r\n"))
            .server(format!("{head}\r\n\r\n{:1000}", ""));
    }
}

fn http2(capture: &mut Capture) -> Conversation<'_> {
    let mut connection = to(capture, 80);
    connection.client("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n");
    connection
}

fn frame(kind: u8, flags: u8, stream: u32, payload: &[u8]) -> Vec<u8> {
    [&(payload.len() as u32).to_be_bytes()[1..], &[kind, flags], &stream.to_be_bytes(), payload].concat()
}

/// A header that also enters the table.
fn header_2(size: u8) -> Vec<u8> {
    [&[0x40, 1, b'a', size], &vec![b'x'; size.into()][..]].concat()
}

fn websocket(capture: &mut Capture, steps: u32) {
    let piece = |step| [&[if step == 0 { 2 } else { 0 }, 100], &[0; 100][..]].concat();
    to(capture, 80)
        .client(format!("{GET}Upgrade: websocket\r\nConnection: Upgrade\r\n\r\n"))
        .server("HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n\r\n")
        .client(each(steps, piece));
}

fn mail(capture: &mut Capture) -> Conversation<'_> {
    let mut connection = to(capture, 25);
    connection.server("220 a ESMTP\r\n").client("EHLO a\r\n").server("250-a\r\n250 PIPELINING\r\n");
    connection.client("MAIL FROM:<a@a>\r\n").server("250 ok\r\n");
    connection
}

fn message(capture: &mut Capture) -> Conversation<'_> {
    let mut connection = mail(capture);
    connection.client("RCPT TO:<a@a>\r\n").server("250 ok\r\n").client("DATA\r\n").server("354 go\r\n");
    connection
}

fn smb_create(id: u32) -> Vec<u8> {
    let mut message = [0; 4 + 64 + 56 + 2];
    let fields: [(usize, &[u8]); _] =
        [(3, b"\x7a\xfeSMB\x40"), (16, &[5]), (28, &id.to_le_bytes()), (68, &[57]), (112, &[120, 0, 2]), (124, b"a")];
    fields.into_iter().for_each(|(at, field)| message[at..at + field.len()].copy_from_slice(field));
    message.to_vec()
}

fn dcerpc_request(id: u32) -> Vec<u8> {
    [&[5, 0, 0, 3, 0x10, 0, 0, 0, 124, 0, 0, 0], &id.to_le_bytes()[..], &[0; 108]].concat()
}

fn nfs_read(id: u32) -> Vec<u8> {
    [0x8000_003c, id + 1, 0, 2, 100_003, 3, 6, 0, 0, 0, 0, 4, id, 0, 0, 4096].map(u32::to_be_bytes).concat()
}

fn ber(tag: u8, body: &[u8]) -> Vec<u8> {
    [&[tag, 0x82], &short(body.len() as u32)[..], body].concat()
}

fn ldap_search(id: u32, filter: &[u8]) -> Vec<u8> {
    let search = [b"\x04\x04dc=x\x0a\x01\x02\x0a\x01\0\x02\x01\0\x02\x01\0\x01\x01\0", filter, b"\x30\0"].concat();
    ber(0x30, &[&[2, 2], &short(id + 256)[..], &ber(0x63, &search)].concat())
}

/// Part of an application fragment that has no last one.
fn dnp3_segment(step: u32) -> Vec<u8> {
    let shift = |crc: u16, _| if crc & 1 == 1 { crc >> 1 ^ 0xa6bc } else { crc >> 1 };
    let checksum = |block: &[u8]| !block.iter().fold(0, |crc, &byte| (0..8).fold(crc ^ u16::from(byte), shift));
    let mut first = [0; 16];
    first[0] = if step == 0 { 0x40 } else { step as u8 % 64 };
    let blocks: [&[u8]; _] = [&[5, 0x64, 5 + 32, 0xc4, 1, 0, 2, 0], &first, &[0; 16]];
    blocks.map(|block| [block, &checksum(block).to_le_bytes()].concat()).concat()
}
