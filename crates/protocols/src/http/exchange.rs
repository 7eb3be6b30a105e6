//! A request and its response.

use flow::{Direction, PerDirection};

use super::head::{Head, Span};
use crate::Body;

/// The part of a message that is being read.
pub mod stage {
    pub const LINE: u8 = 1;
    pub const HEADERS: u8 = 2;
    pub const BODY: u8 = 3;
    pub const TRAILERS: u8 = 4;
    pub const COMPLETE: u8 = 5;
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Version {
    #[default]
    Unknown,
    /// HTTP/0.9, which has no headers and no status line.
    Simple,
    One,
    OnePointOne,
}

impl Version {
    pub fn parse(text: &[u8]) -> Self {
        match text.split_at_checked(5) {
            Some((name, number)) if name.eq_ignore_ascii_case(b"HTTP/") => match number {
                b"1.1" => Self::OnePointOne,
                b"1.0" => Self::One,
                b"0.9" => Self::Simple,
                _ => Self::Unknown,
            },
            _ => Self::Unknown,
        }
    }
}

/// Every span lies in the head of the message that it describes.
#[derive(Default)]
pub struct Exchange {
    pub(super) heads: PerDirection<Head>,
    pub(super) stages: PerDirection<u8>,
    pub(super) protocols: PerDirection<Span>,
    pub(super) versions: PerDirection<Version>,
    pub(super) method: Span,
    pub(super) raw_uri: Span,
    pub(super) uri: Span,
    pub(super) path: Span,
    pub(super) raw_host: Span,
    pub(super) host: Span,
    pub(super) port: Option<u16>,
    pub(super) request_body: Option<Box<Body>>,
    pub(super) status_text: Span,
    pub(super) reason: Span,
    /// 0 where it is absent or invalid.
    pub(super) status: u16,
    pub(super) continued: bool,
    /// The response's body as it travelled, with the framing of its chunks.
    pub(super) response_length: u64,
    /// Each body once decompressed, lost bytes included.
    pub(super) body_lengths: PerDirection<u64>,
}

impl Exchange {
    /// An exchange whose request was missed. Logs and file names give Suricata's stand-in for its URI.
    pub(super) fn without_request() -> Self {
        let mut exchange = Self::default();
        let head = &mut exchange.heads[Direction::ToServer];
        exchange.path = head.derive(Span::default(), |_, out| out.extend_from_slice(b"/libhtp::request_uri_not_seen"));
        exchange.raw_uri = exchange.path;
        exchange.stages[Direction::ToServer] = stage::COMPLETE;
        exchange
    }

    pub(super) fn request(&self) -> &Head {
        &self.heads[Direction::ToServer]
    }

    pub(super) fn response(&self) -> &Head {
        &self.heads[Direction::ToClient]
    }

    pub(super) fn method(&self) -> &[u8] {
        self.request().get(self.method).unwrap_or_default()
    }

    pub(super) fn protocol(&self, direction: Direction) -> Option<&[u8]> {
        self.heads[direction].get(self.protocols[direction])
    }
}
