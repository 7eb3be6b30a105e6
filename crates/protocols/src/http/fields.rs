//! The `http.*` keywords of HTTP/1.

use flow::Direction;

use super::exchange::Exchange;
use super::exchange::stage::{BODY, HEADERS, LINE};
use super::head::Head;
use crate::{Field, Tx, Values};

macro_rules! header {
    ($keyword:literal, $name:literal) => {
        Field::<Exchange>::bytes($keyword, concat!("The ", $name, " header"), |tx, direction, out| {
            out.extend(tx.heads[direction].header($name.as_bytes()))
        })
    };
}

macro_rules! part {
    ($keyword:literal, $summary:literal, $message:ident.$span:ident) => {
        Field::<Exchange>::bytes($keyword, $summary, |tx, _, out| out.extend(tx.$message().get(tx.$span)))
    };
}

pub const FIELDS: &[Field<Exchange>] = &[
    part!("http.method", "The request's method", request.method).to_server(LINE),
    part!("http.uri", "The request's URI, decoded and normalised", request.uri).to_server(LINE),
    part!("http.uri.raw", "The request's URI as it was sent", request.raw_uri).to_server(LINE),
    part!("http.host", "The host asked for, in lower case and without a port", request.host).to_server(HEADERS),
    Field::bytes("http.host.raw", "The URI's host or the Host header, as sent", raw_host).to_server(HEADERS),
    part!("http.stat_code", "The response's status code", response.status_text).to_client(LINE),
    part!("http.stat_msg", "The response's reason phrase", response.reason).to_client(LINE),
    Field::bytes("http.request_line", "The request's first line", line).to_server(LINE).aliases(&["http_request_line"]),
    Field::bytes("http.response_line", "The response's first line", line)
        .to_client(LINE)
        .aliases(&["http_response_line"]),
    Field::<Exchange>::bytes("http.protocol", "The protocol and version", |tx, way, out| out.extend(tx.protocol(way)))
        .both(LINE)
        .aliases(&["http_protocol"]),
    Field::bytes("http.header", "The headers but for cookies, one to a line", headers).both(HEADERS),
    Field::bytes("http.header.raw", "The headers as they were sent", raw_headers).both(BODY),
    Field::bytes("http.header_names", "The headers' names, one to a line", header_names)
        .both(HEADERS)
        .aliases(&["http_header_names"]),
    Field::bytes("http.start", "The first line and the headers", start).both(HEADERS).aliases(&["http_start"]),
    Field::bytes("http.request_header", "Each request header, as `name: value`", each_header)
        .to_server(HEADERS)
        .multi(),
    Field::bytes("http.response_header", "Each response header, as `name: value`", each_header)
        .to_client(HEADERS)
        .multi(),
    Field::bytes("http.cookie", "The Cookie or Set-Cookie header", cookie).both(HEADERS),
    header!("http.user_agent", "User-Agent").to_server(HEADERS),
    header!("http.accept", "Accept").to_server(HEADERS).aliases(&["http_accept"]),
    header!("http.accept_enc", "Accept-Encoding").to_server(HEADERS).aliases(&["http_accept_enc"]),
    header!("http.accept_lang", "Accept-Language").to_server(HEADERS).aliases(&["http_accept_lang"]),
    header!("http.referer", "Referer").to_server(HEADERS).aliases(&["http_referer"]),
    header!("http.connection", "Connection").both(HEADERS).aliases(&["http_connection"]),
    header!("http.content_len", "Content-Length").both(HEADERS).aliases(&["http_content_len"]),
    header!("http.content_type", "Content-Type").both(HEADERS).aliases(&["http_content_type"]),
    header!("http.location", "Location").to_client(HEADERS),
    header!("http.server", "Server").to_client(HEADERS),
    Field::<Exchange>::body("http.request_body", "The request's body, decoded", |tx, _| tx.request_body.as_deref())
        .to_server(BODY),
    Field::file_data("http.response_body", "The response's body, decoded").to_client(BODY),
];

fn cookie_name(direction: Direction) -> &'static [u8] {
    if direction == Direction::ToServer { b"cookie" } else { b"set-cookie" }
}

/// The head, once its headers have all come.
fn whole_head(tx: &Exchange, direction: Direction) -> Option<&Head> {
    (tx.stages[direction] > HEADERS).then(|| &tx.heads[direction])
}

fn with_headers(head: &&Head) -> bool {
    head.headers().len() > 0
}

/// A request's line comes without its end, and a response's with it.
fn first_line(head: &Head, direction: Direction) -> Option<&[u8]> {
    head.line().map(|line| if direction == Direction::ToServer { super::first_line::chomp(line) } else { line })
}

fn write_header((name, value): (&[u8], &[u8]), end: &[u8], out: &mut Vec<u8>) {
    out.extend_from_slice(name);
    out.extend_from_slice(b": ");
    out.extend_from_slice(value);
    out.extend_from_slice(end);
}

fn line(tx: &Tx<Exchange>, direction: Direction, out: &mut Values) {
    out.extend(first_line(&tx.heads[direction], direction));
}

fn cookie(tx: &Tx<Exchange>, direction: Direction, out: &mut Values) {
    out.extend(tx.heads[direction].header(cookie_name(direction)));
}

fn headers(tx: &Tx<Exchange>, direction: Direction, out: &mut Values) {
    let Some(head) = whole_head(tx, direction) else { return };
    let mut shown = head.headers().filter(|(name, _)| !name.eq_ignore_ascii_case(cookie_name(direction))).peekable();
    if shown.peek().is_some() {
        out.build(|out| shown.for_each(|header| write_header(header, b"\r\n", out)));
    }
}

/// The host is settled only when the headers end, which they may never do.
fn raw_host(tx: &Tx<Exchange>, _: Direction, out: &mut Values) {
    out.extend(tx.request().get(tx.raw_host).or_else(|| tx.request().header(b"host")));
}

fn raw_headers(tx: &Tx<Exchange>, direction: Direction, out: &mut Values) {
    out.extend(tx.heads[direction].raw_headers());
}

fn header_names(tx: &Tx<Exchange>, direction: Direction, out: &mut Values) {
    let Some(head) = whole_head(tx, direction).filter(with_headers) else { return };
    out.build(|out| {
        for (name, _) in head.headers() {
            out.extend_from_slice(b"\r\n");
            out.extend_from_slice(name);
        }
        out.extend_from_slice(b"\r\n\r\n");
    });
}

fn start(tx: &Tx<Exchange>, direction: Direction, out: &mut Values) {
    let Some(head) = whole_head(tx, direction) else { return };
    let Some(line) = first_line(head, direction) else { return };
    out.build(|out| {
        out.extend_from_slice(line);
        out.extend_from_slice(b"\r\n");
        head.headers().for_each(|header| write_header(header, b"\r\n", out));
        if with_headers(&head) {
            out.extend_from_slice(b"\r\n");
        }
    });
}

fn each_header(tx: &Tx<Exchange>, direction: Direction, out: &mut Values) {
    for header in tx.heads[direction].headers() {
        out.build(|out| write_header(header, b"", out));
    }
}
