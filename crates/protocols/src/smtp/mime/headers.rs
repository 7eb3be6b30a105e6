//! The headers of one entity: a message, or a part of one.

use super::Sink;
use super::encoding::Encoding;
use crate::framing::text::{number, percent_decode, split_unquoted, starts_with_nocase, unquote};
use crate::smtp::MAX_LINE;
use crate::smtp::contents::HEADERS;
use crate::smtp::events;

/// A longer header is cut short, and raises the event for a long value.
const MAX_HEADER: usize = 64 << 10;
const LONG_NAME: usize = 256;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Kind {
    #[default]
    Text,
    /// Its content is another message.
    Message,
    Other,
}

#[derive(Default)]
pub struct Headers {
    /// The header that a folded line would continue.
    current: Vec<u8>,
    pub kind: Kind,
    pub encoding: Encoding,
    pub boundary: Option<Vec<u8>>,
    /// From Content-Disposition.
    file_name: Option<Vec<u8>>,
    /// From Content-Type.
    name: Option<Vec<u8>>,
}

impl Headers {
    /// `continues` is set for the later pieces of a long line.
    pub fn line(&mut self, text: &[u8], continues: bool, outermost: bool, sink: &mut Sink<'_, '_>) {
        let text = match text {
            _ if continues => text,
            [b' ' | b'\t', folded @ ..] => folded,
            _ => {
                self.end(outermost, sink);
                text
            }
        };
        self.current.extend_from_slice(&text[..text.len().min(MAX_HEADER - self.current.len())]);
    }

    /// Ends the current header.
    pub fn end(&mut self, outermost: bool, sink: &mut Sink<'_, '_>) {
        let mut header = std::mem::take(&mut self.current);
        if let Some(colon) = memchr::memchr(b':', &header) {
            let (name, value) = (header[..colon].trim_ascii_end(), header[colon + 1..].trim_ascii_start());
            if value.len() > sink.settings.header_value_depth || header.len() == MAX_HEADER {
                sink.meta.raise(events::MIME_LONG_HEADER_VALUE);
            }
            if name.len() > LONG_NAME {
                sink.meta.raise(events::MIME_LONG_HEADER_NAME);
            }
            self.learn(name, value);
            if outermost
                && let Some(known) = HEADERS.into_iter().find(|known| name.eq_ignore_ascii_case(known.as_bytes()))
                && let Some(value) = sink.contents.keep(value, sink.meta)
            {
                sink.contents.headers.push((known, value));
            }
        }
        header.clear();
        self.current = header;
    }

    pub fn file_name(&self) -> Option<&[u8]> {
        self.file_name.as_deref().or(self.name.as_deref())
    }

    fn learn(&mut self, name: &[u8], value: &[u8]) {
        let is = |start: &[u8]| starts_with_nocase(value, start);
        if name.eq_ignore_ascii_case(b"content-type") {
            self.kind = match () {
                () if is(b"text/plain") || is(b"text/html") => Kind::Text,
                () if is(b"message/") => Kind::Message,
                () => Kind::Other,
            };
            self.boundary = extended_parameter(value, "boundary").filter(|boundary| boundary.len() < MAX_LINE);
            self.name = extended_parameter(value, "name");
        } else if name.eq_ignore_ascii_case(b"content-disposition") {
            self.file_name = extended_parameter(value, "filename");
        } else if name.eq_ignore_ascii_case(b"content-transfer-encoding") {
            self.encoding = match () {
                () if is(b"base64") => Encoding::Base64,
                () if is(b"quoted-printable") => Encoding::QuotedPrintable,
                () => Encoding::None,
            };
        }
    }
}

/// A parameter that may be in numbered sections and percent-encoded, as RFC 2231 allows.
fn extended_parameter(header: &[u8], key: &str) -> Option<Vec<u8>> {
    let mut sections: Vec<_> = split_unquoted(header, b';').filter_map(|item| section(item, key)).collect();
    // A plain value, which has no number, comes first and stands alone.
    sections.sort_by_key(|section| section.number);
    if sections.first()?.number.is_none() {
        sections.truncate(1);
    }
    let mut whole = Vec::new();
    for Section { number, encoded, value } in sections {
        match number {
            _ if !encoded => whole.extend_from_slice(value),
            // The first one starts with a character set and a language.
            Some(0) => percent_decode(value.splitn(3, |&byte| byte == b'\'').last()?, &mut whole),
            _ => percent_decode(value, &mut whole),
        }
    }
    Some(whole).filter(|whole| !whole.is_empty())
}

struct Section<'a> {
    number: Option<u64>,
    encoded: bool,
    value: &'a [u8],
}

fn section<'a>(item: &'a [u8], key: &str) -> Option<Section<'a>> {
    let item = item.trim_ascii();
    let rest = item.get(key.len()..).filter(|_| starts_with_nocase(item, key.as_bytes()))?;
    let equals = memchr::memchr(b'=', rest)?;
    let (number, encoded) = match rest[..equals].trim_ascii_end() {
        [] => (None, false),
        [b'*'] => (Some(0), true),
        [b'*', digits @ .., b'*'] => (Some(number(digits, 10)?), true),
        [b'*', digits @ ..] => (Some(number(digits, 10)?), false),
        _ => return None,
    };
    Some(Section { number, encoded, value: unquote(rest[equals + 1..].trim_ascii_start()) })
}
