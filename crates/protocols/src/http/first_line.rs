//! How the first line of a message is known.

use flow::Direction;

use super::head::{is_space, starts_with_nocase, word};
use crate::Signature;

macro_rules! signatures {
    ($($method:literal)*) => {&[
        $(
            Signature::tcp(Direction::ToServer, concat!($method, " ").as_bytes()).nocase(),
            Signature::tcp(Direction::ToServer, concat!($method, "\t").as_bytes()).nocase(),
        )*
        Signature::tcp(Direction::ToClient, b"HTTP/0.9").nocase(),
        Signature::tcp(Direction::ToClient, b"HTTP/1.0").nocase(),
        Signature::tcp(Direction::ToClient, b"HTTP/1.1").nocase(),
    ]};
}

pub const SIGNATURES: &[Signature] = signatures!(
    "GET" "POST" "HEAD" "PUT" "DELETE" "CONNECT" "OPTIONS" "TRACE" "PATCH" "PROPFIND" "PROPPATCH" "MKCOL" "COPY"
    "MOVE" "LOCK" "UNLOCK" "CHECKOUT" "UNCHECKOUT" "CHECKIN" "UPDATE" "LABEL" "REPORT" "MKWORKSPACE" "MKACTIVITY"
    "MERGE" "INVALID" "VERSION-CONTROL" "BASELINE-CONTROL"
);

/// A line without its end, however many carriage returns that has.
pub fn chomp(line: &[u8]) -> &[u8] {
    &line[..line.len() - line.iter().rev().take_while(|byte| matches!(byte, b'\r' | b'\n')).count()]
}

pub fn has_known_method(line: &[u8]) -> bool {
    let method = &line[word(line, 0)];
    SIGNATURES.iter().any(|Signature { bytes, .. }| bytes.strip_suffix(b" ") == Some(method))
}

/// Browsers take any line that starts with `http` for a status line.
pub fn is_status_line(line: &[u8]) -> bool {
    starts_with_nocase(&line[line.iter().take_while(|&&byte| byte == 0 || is_space(byte)).count()..], b"http")
}
