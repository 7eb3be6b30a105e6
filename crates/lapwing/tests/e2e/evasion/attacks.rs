//! Flows that carry a word where a rule looks for it, each in the many spellings that its protocol allows.

use std::io::Write;

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::Compression;
use flate2::write::{DeflateEncoder, GzEncoder, ZlibEncoder};
use testkit::Side::{self, Client, Server};
use testkit::{dns, tls};

use super::dice::Dice;

pub struct Attack {
    /// The rule's protocol and options. It looks for `wicked`.
    pub rule: (&'static str, &'static str),
    pub port: u16,
    pub is_udp: bool,
    pub script: fn(&mut Dice, &str) -> Script,
}

#[derive(Debug)]
pub struct Script {
    /// The word is in the last turn.
    pub turns: Vec<(Side, Vec<u8>)>,
    /// How many bytes follow the part that holds it.
    pub tail: usize,
}

const fn over_tcp(
    protocol: &'static str,
    options: &'static str,
    port: u16,
    script: fn(&mut Dice, &str) -> Script,
) -> Attack {
    Attack { rule: (protocol, options), port, is_udp: false, script }
}

pub const ATTACKS: [Attack; 13] = [
    over_tcp("tcp", r#"content:"a wicked word";"#, 4000, |_, word| raw(Client, word)),
    over_tcp("tcp", r#"flow:to_client; content:"wicked"; pcre:"/^ word/R";"#, 4001, |_, word| raw(Server, word)),
    over_tcp("http", r#"http.uri; content:"/a/wicked?b=wicked"; bsize:18;"#, 80, uri),
    over_tcp("http", r#"http.user_agent; content:"wicked"; bsize:6;"#, 81, header),
    over_tcp("http", r#"http.request_body; content:"a wicked word";"#, 82, request_body),
    over_tcp("http", r#"flow:to_server; file.data; content:"a wicked word";"#, 83, upload),
    over_tcp("http", r#"flow:to_client; file.data; content:"a wicked word"; startswith;"#, 84, download),
    over_tcp("http2", r#"http.uri; content:"/wicked";"#, 85, http2),
    Attack { is_udp: true, ..over_tcp("dns", QUERY, 53, |dice, word| alone(query(dice, word), 0)) },
    over_tcp("dns", QUERY, 5300, |dice, word| alone(dns::over_tcp(&query(dice, word)), 0)),
    over_tcp("tls", r#"tls.sni; content:"wicked.example"; bsize:14;"#, 443, hello),
    over_tcp("smtp", r#"file.data; content:"a wicked word";"#, 25, mail),
    over_tcp("ftp", r#"ftp.command_data; content:"wicked";"#, 21, ftp),
];

const QUERY: &str = r#"dns.query; content:"wicked.example"; nocase;"#;

fn alone(request: impl Into<Vec<u8>>, tail: usize) -> Script {
    Script { turns: vec![(Client, request.into())], tail }
}

/// The server speaks first, and then each side in turn.
fn after_greeting(turns: &[&str], tail: usize) -> Script {
    Script { turns: [Server, Client].into_iter().cycle().zip(turns.iter().map(|&it| it.into())).collect(), tail }
}

fn raw(side: Side, word: &str) -> Script {
    Script {
        turns: vec![(side.other(), "well?".into()), (side, format!("it is a {word} word to say").into())],
        tail: 7,
    }
}

fn any_case(dice: &mut Dice, text: &str) -> String {
    text.chars().map(|it| if dice.one_in(2) { it.to_ascii_uppercase() } else { it.to_ascii_lowercase() }).collect()
}

/// Some of the bytes as `escape` and two hexadecimal digits.
fn escaped(dice: &mut Dice, text: &str, escape: char) -> String {
    text.bytes().map(|it| if dice.one_in(2) { format!("{escape}{it:02X}") } else { char::from(it).into() }).collect()
}

fn uri(dice: &mut Dice, word: &str) -> Script {
    let origin = dice.pick(&["", "", "http://a", "HTTP://me@a:80"]);
    let folder = dice.pick(&["/a/", "/./a/./", "/x/../a/", "/../a/x/y/../../", "/%61/%2e/", "/x/%2E%2e/a/"]);
    let [name, value] = [(); 2].map(|()| escaped(dice, word, '%'));
    let (blank, end) = (dice.pick(&[" ", "  ", "\t"]), dice.pick(&["\r\n", "\n"]));
    let line = format!("GET{blank}{origin}{folder}{name}?b={value}{blank}HTTP/1.1{end}");
    alone(line + "Host: a\r\n\r\n", 11)
}

fn header(dice: &mut Dice, word: &str) -> Script {
    let earlier =
        dice.pick(&["", "GET / HTTP/1.1\r\nHost: a\r\n\r\n", "POST / HTTP/1.1\r\nContent-Length: 3\r\n\r\nGET"]);
    let (name, blank, end) = (any_case(dice, "user-agent"), dice.pick(&["", " ", " \t "]), dice.pick(&["\r\n", "\n"]));
    alone(format!("{earlier}GET / HTTP/1.1{end}Host: a{end}{name}:{blank}{word}{blank}{end}{end}"), 0)
}

/// Ends a message's head, and adds its body: whole, or in chunks. Also gives the size of what follows the body.
fn with_body(dice: &mut Dice, head: &str, body: &[u8]) -> (Vec<u8>, usize) {
    if dice.one_in(3) {
        return ([format!("{head}Content-Length: {}\r\n\r\n", body.len()).as_bytes(), body].concat(), 0);
    }
    let mut message = format!("{head}Transfer-Encoding: {}\r\n\r\n", any_case(dice, "chunked")).into_bytes();
    for chunk in dice.cut(body.len()) {
        let (zeros, extension) = (dice.pick(&["", "", "00"]), dice.pick(&["", "", "", ";a=b", " "]));
        message.extend([format!("{zeros}{:x}{extension}\r\n", chunk.len()).as_bytes(), &body[chunk], b"\r\n"].concat());
    }
    ([&message[..], b"0\r\n\r\n"].concat(), 7)
}

fn request_body(dice: &mut Dice, word: &str) -> Script {
    let (request, tail) = with_body(dice, "POST / HTTP/1.1\r\nHost: a\r\n", format!("say a {word} word").as_bytes());
    alone(request, tail)
}

fn upload(dice: &mut Dice, word: &str) -> Script {
    let head = "POST / HTTP/1.1\r\nHost: a\r\nContent-Type: multipart/form-data; boundary=b\r\n";
    let part = "Content-Disposition: form-data; name=\"f\"; filename=\"f\"";
    let (request, tail) = with_body(dice, head, format!("--b\r\n{part}\r\n\r\na {word} word\r\n--b--\r\n").as_bytes());
    alone(request, tail)
}

fn compress(coding: &str, dice: &mut Dice, data: &[u8]) -> Vec<u8> {
    let (mut out, level) = (Vec::new(), Compression::new(dice.pick(&[0, 1, 9])));
    match coding {
        "gzip" | "x-gzip" => GzEncoder::new(&mut out, level).write_all(data),
        "deflate" if dice.one_in(2) => ZlibEncoder::new(&mut out, level).write_all(data),
        "deflate" => DeflateEncoder::new(&mut out, level).write_all(data),
        // One stored block of Brotli, then the last.
        _ => out.write_all(&[&((data.len() as u32 - 1) << 4 | 1 << 20).to_le_bytes()[..3], data, &[3]].concat()),
    }
    .unwrap();
    out
}

fn download(dice: &mut Dice, word: &str) -> Script {
    let codings: Vec<_> = (0..dice.roll(0..3)).map(|_| dice.pick(&["gzip", "x-gzip", "deflate", "br"])).collect();
    let body = codings.iter().fold(format!("a {word} word").into_bytes(), |body, coding| compress(coding, dice, &body));
    let named = (!codings.is_empty()).then(|| format!("Content-Encoding: {}\r\n", any_case(dice, &codings.join(", "))));
    let (response, tail) = with_body(dice, &format!("HTTP/1.1 200 OK\r\n{}", named.unwrap_or_default()), &body);
    Script { turns: vec![(Client, "GET / HTTP/1.1\r\nHost: a\r\n\r\n".into()), (Server, response)], tail }
}

/// A header block that is spread over a HEADERS frame and CONTINUATION frames.
fn http2(dice: &mut Dice, word: &str) -> Script {
    let frame = |kind: u8, flags: u8, stream: u8, data: &[u8]| {
        [&[0, 0, data.len() as u8, kind, flags, 0, 0, 0, stream], data].concat()
    };
    let block = [&[0x82, 0x86, 0x04, word.len() as u8 + 1, b'/'], word.as_bytes()].concat();
    let mut request = [&b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"[..], &frame(4, 0, 0, b"")].concat();
    for piece in dice.cut(block.len()) {
        let (is_first, is_last) = (piece.start == 0, piece.end == block.len());
        let flags = u8::from(is_first) | u8::from(is_last) << 2;
        request.extend(frame(if is_first { 1 } else { 9 }, flags, 1, &block[piece]));
    }
    alone(request, 0)
}

fn query(dice: &mut Dice, word: &str) -> Vec<u8> {
    dns::query(7, &any_case(dice, &format!("www.{word}.example")), dns::A)
}

/// A hello that is spread over several records.
fn hello(dice: &mut Dice, word: &str) -> Script {
    let message = tls::client_hello(&format!("{word}.example")).split_off(5);
    let records = dice.cut(message.len()).into_iter().flat_map(|piece| tls::record(tls::HANDSHAKE, &message[piece]));
    alone(records.collect::<Vec<_>>(), 0)
}

fn mail(dice: &mut Dice, word: &str) -> Script {
    let text = format!("{}a {word} word", dice.pick(&["", ".", ".."]));
    let (coding, body) = if dice.one_in(2) {
        let text = BASE64_STANDARD.encode(text);
        ("base64", dice.cut(text.len()).into_iter().map(|line| &text[line]).collect::<Vec<_>>().join("\r\n"))
    } else {
        let text = text.trim_start_matches('.');
        let lines: Vec<_> = dice.cut(text.len()).into_iter().map(|line| escaped(dice, &text[line], '=')).collect();
        ("quoted-printable", lines.join("=\r\n"))
    };
    let coding = any_case(dice, coding);
    let part = format!("Content-Disposition: attachment; filename=f\r\nContent-Transfer-Encoding: {coding}");
    let mail =
        format!("Content-Type: multipart/mixed; boundary=b\r\n\r\n--b\r\n{part}\r\n\r\n{body}\r\n--b--\r\n.\r\n");
    let [hello, from, to] = ["EHLO a\r\n", "MAIL FROM:<a@a>\r\n", "RCPT TO:<b@b>\r\n"].map(|it| any_case(dice, it));
    let ok = "250 OK\r\n";
    after_greeting(&["220 a ESMTP\r\n", &hello, ok, &from, ok, &to, ok, "DATA\r\n", "354 Go\r\n", &mail], 0)
}

fn ftp(dice: &mut Dice, word: &str) -> Script {
    let command = format!("{} {word}{}", any_case(dice, "RETR"), dice.pick(&["\r\n", "\n"]));
    after_greeting(&["220 FTP\r\n", "USER a\r\n", "230 OK\r\n", &command], 0)
}
