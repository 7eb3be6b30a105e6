//! A message's first line and headers: the bytes as they came, and offsets into them.

use std::ops::Range;

use flow::Direction;
use memchr::{memchr, memchr2};

use super::events;
pub use crate::framing::text::{mentions, number, starts_with_nocase};
use crate::framing::text::{split_unquoted, unquote};
use crate::{Malformed, TxMeta};

/// The most bytes that one head may hold, trailers included.
const MAX_SIZE: usize = 1 << 20;
/// Further repeats of a header are dropped.
const MAX_REPEATS: u8 = 64;
/// Spans from this offset on lie in the derived bytes.
const DERIVED: usize = 1 << 30;

/// Some of a head's bytes. The default is a value that is absent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    start: u32,
    end: u32,
}

impl Default for Span {
    fn default() -> Self {
        Self { start: 1, end: 0 }
    }
}

impl Span {
    pub fn new(range: Range<usize>) -> Self {
        Self { start: range.start as u32, end: range.end as u32 }
    }

    /// The part of this span that `range` picks.
    pub fn part(self, range: Range<usize>) -> Self {
        Self::new(self.start as usize + range.start..self.start as usize + range.end)
    }

    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

#[derive(Clone, Copy)]
struct Header {
    name: Span,
    value: Span,
}

#[derive(Default)]
pub struct Head {
    raw: Vec<u8>,
    /// Values that appear nowhere in the raw bytes: joined, unfolded or normalised ones.
    derived: Vec<u8>,
    headers: Vec<Header>,
    /// One bit for each name's [`mark`], so that most absent names need no search.
    marks: u64,
    line_length: u32,
    /// The header that a folded line would continue.
    latest: Option<u16>,
    repeats: u8,
}

impl Head {
    /// Starts a head with its first line, which `following` more bytes have come with.
    pub fn new(line: &[u8], following: usize) -> Self {
        const USUAL_SIZE: usize = 640;
        const USUAL_HEADERS: usize = 14;
        let mut raw = Vec::with_capacity(line.len() + following.min(USUAL_SIZE));
        raw.extend_from_slice(line);
        Self { raw, headers: Vec::with_capacity(USUAL_HEADERS), line_length: line.len() as u32, ..Self::default() }
    }

    #[inline]
    pub fn get(&self, span: Span) -> Option<&[u8]> {
        let range = span.range();
        match range.start.checked_sub(DERIVED) {
            None => self.raw.get(range),
            Some(start) => self.derived.get(start..start + range.len()),
        }
    }

    /// Keeps the bytes that `write` appends, given those of `source`.
    pub fn derive(&mut self, source: Span, write: impl FnOnce(&[u8], &mut Vec<u8>)) -> Span {
        let start = self.derived.len();
        match self.raw.get(source.range()) {
            Some(source) => write(source, &mut self.derived),
            None => {
                let copy = Vec::from(self.get(source).unwrap_or_default());
                write(&copy, &mut self.derived);
            }
        }
        Span::new(DERIVED + start..DERIVED + self.derived.len())
    }

    /// The first line, as it was given.
    pub fn line(&self) -> Option<&[u8]> {
        self.raw.get(..self.line_length as usize).filter(|line| !line.is_empty())
    }

    /// The headers and trailers as they came.
    pub fn raw_headers(&self) -> Option<&[u8]> {
        self.raw.get(self.line_length as usize..).filter(|raw| !raw.is_empty())
    }

    /// Names and values in order of first appearance, with a repeated name's values joined.
    pub fn headers(&self) -> impl ExactSizeIterator<Item = (&[u8], &[u8])> {
        let bytes = |span| self.get(span).unwrap_or_default();
        self.headers.iter().map(move |header| (bytes(header.name), bytes(header.value)))
    }

    #[inline]
    pub fn header(&self, name: &[u8]) -> Option<&[u8]> {
        self.get(self.header_span(name)?)
    }

    #[inline]
    pub fn header_span(&self, name: &[u8]) -> Option<Span> {
        if self.marks & mark(name) == 0 { None } else { Some(self.headers[self.position(name)?].value) }
    }

    fn position(&self, name: &[u8]) -> Option<usize> {
        let is_named = |header: &Header| {
            let range = header.name.range();
            range.len() == name.len() && self.raw[range].eq_ignore_ascii_case(name)
        };
        self.headers.iter().position(is_named)
    }

    /// Takes the whole header lines that start `data`, whose first `searched` bytes hold no line
    /// end. Gives their length and whether the last was the empty one.
    pub fn read_headers(
        &mut self,
        data: &[u8],
        mut searched: usize,
        limit: usize,
        direction: Direction,
        meta: &mut TxMeta,
    ) -> Result<(usize, bool), Malformed> {
        // Plain lines are indexed where they lie, and copied together.
        let (base, mut used, mut ended) = (self.raw.len(), 0, false);
        while !ended && let Some((line, length)) = next_line(&data[used..], std::mem::take(&mut searched), direction) {
            let start = base + used;
            used += length;
            // Suricata takes a bare line feed between the first line and an empty one for a header with no name.
            let is_nameless =
                || start == self.line_length as usize && matches!(data, [b'\n', b'\n', ..] | [b'\n', b'\r', b'\n', ..]);
            if line.is_empty() && !is_nameless() {
                (ended, self.latest) = (true, None);
            } else if !self.add_plain(line, start) {
                self.raw.extend_from_slice(&data[self.raw.len() - base..used]);
                self.add_odd(line, start, direction, meta);
            }
            if self.headers.len() > limit || base + used + self.derived.len() > MAX_SIZE {
                self.raw.extend_from_slice(&data[self.raw.len() - base..used]);
                let event = if self.headers.len() > limit { events::TOO_MANY_HEADERS } else { events::FIELD_TOO_LONG };
                meta.raise(event[direction]);
                return Err(Malformed);
            }
        }
        self.raw.extend_from_slice(&data[self.raw.len() - base..used]);
        Ok((used, ended))
    }

    /// Adds to the raw headers a line that the stream's end has cut.
    pub fn add_unfinished(&mut self, line: &[u8]) {
        self.raw.extend_from_slice(line);
    }

    /// Adds a well-formed header whose name is surely new.
    #[inline]
    fn add_plain(&mut self, line: &[u8], start: usize) -> bool {
        let colon = line.iter().position(|&byte| !is_token(byte)).unwrap_or(0);
        let mark = mark(&line[..colon]);
        let alike = |header: &Header| header.name.range().len() == colon;
        if colon == 0 || line[colon] != b':' || (self.marks & mark != 0 && self.headers.iter().any(alike)) {
            return false;
        }
        let line_span = Span::new(start..start + line.len());
        self.add(mark, line_span.part(0..colon), line_span.part(trimmed(line, colon + 1..line.len())));
        true
    }

    fn add(&mut self, mark: u64, name: Span, value: Span) {
        self.marks |= mark;
        self.latest = u16::try_from(self.headers.len()).ok();
        self.headers.push(Header { name, value });
    }

    fn add_odd(&mut self, line: &[u8], start: usize, direction: Direction, meta: &mut TxMeta) {
        // Suricata folds at a zero byte too.
        let (colon, indented) = (memchr(b':', line), matches!(line, [b' ' | b'\t' | 0, ..]));
        // Browsers take an indented line with a colon for a header of its own.
        if let Some(latest) = self.latest.filter(|_| indented && (direction == Direction::ToServer || colon.is_none()))
        {
            let text = trimmed(line, 0..line.len());
            if !text.is_empty() {
                let first = self.headers[usize::from(latest)].value.range().is_empty();
                self.extend_value(latest.into(), &[&line[if first { text.start } else { 0 }..text.end]]);
            }
            return;
        }
        let name = trimmed(line, 0..colon.unwrap_or(0));
        let value = trimmed(line, colon.map_or(0, |colon| colon + 1)..line.len());
        let name_bytes = &line[name.clone()];
        let faults = [
            (name.is_empty(), events::MISSING_COLON),
            (indented && self.latest.is_none() && !name.is_empty(), events::INVALID_FOLDING),
            (!name.is_empty() && Some(name.end) != colon, events::SPACE_AFTER_NAME),
            (!name_bytes.iter().all(|&byte| is_token(byte)) || (name.start > 0 && !indented), events::NAME_NOT_TOKEN),
        ];
        faults.iter().filter(|(found, _)| *found).for_each(|(_, event)| meta.raise(event[direction]));
        match self.position(name_bytes) {
            Some(index) => self.repeat(index, name_bytes, &line[value], direction, meta),
            None => {
                let line_span = Span::new(start..start + line.len());
                self.add(mark(name_bytes), line_span.part(name), line_span.part(value));
            }
        }
    }

    fn repeat(&mut self, index: usize, name: &[u8], value: &[u8], direction: Direction, meta: &mut TxMeta) {
        self.latest = None;
        if name.eq_ignore_ascii_case(b"content-length") {
            if self.get(self.headers[index].value) != Some(value) {
                meta.raise(events::DUPLICATE_LENGTH[direction]);
            }
        } else if self.repeats < MAX_REPEATS {
            self.repeats += 1;
            self.latest = u16::try_from(index).ok();
            self.extend_value(index, &[b", ", value]);
        }
        meta.raise(events::HEADER_REPETITION[direction]);
    }

    fn extend_value(&mut self, index: usize, parts: &[&[u8]]) {
        let mut value = self.headers[index].value;
        if value.range().end != DERIVED + self.derived.len() {
            value = self.derive(value, |old, out| out.extend_from_slice(old));
        }
        parts.iter().for_each(|part| self.derived.extend_from_slice(part));
        self.headers[index].value = Span::new(value.range().start..DERIVED + self.derived.len());
    }
}

/// The header line that starts `data`, and its length with its end.
#[inline]
fn next_line(data: &[u8], searched: usize, direction: Direction) -> Option<(&[u8], usize)> {
    let unsearched = data.get(searched..)?;
    if direction == Direction::ToServer {
        let line = &data[..searched + memchr(b'\n', unsearched)?];
        return Some((line.strip_suffix(b"\r").unwrap_or(line), line.len() + 1));
    }
    // Clients accept more line ends than servers do.
    let (line, end) = data.split_at(searched + memchr2(b'\r', b'\n', unsearched)?);
    match end {
        [b'\r'] => None,
        [b'\r', b'\n', ..] => Some((line, line.len() + 2)),
        [b'\n', b'\r', next, ..] if *next != b'\n' && !line.is_empty() => Some((line, line.len() + 2)),
        _ => Some((line, line.len() + 1)),
    }
}

/// One of 64 bits, the same for a name in any case.
#[inline]
fn mark(name: &[u8]) -> u64 {
    let (Some(first), Some(last)) = (name.first(), name.last()) else { return 1 };
    1 << ((name.len() * 7 + usize::from(first & 31) * 3 + usize::from(last & 31)) % 64)
}

pub fn is_token(byte: u8) -> bool {
    static TOKEN: [bool; 256] = {
        let (mut table, mut byte) = ([false; 256], b'!');
        while byte <= b'~' {
            let separates = matches!(byte, b'"' | b'(' | b')' | b',' | b'/' | b':'..=b'@' | b'['..=b']' | b'{' | b'}');
            table[byte as usize] = !separates;
            byte += 1;
        }
        table
    };
    TOKEN[usize::from(byte)]
}

pub fn is_space(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t'..=b'\r')
}

/// `range` of `text`, less the white space at its ends.
#[inline]
pub fn trimmed(text: &[u8], range: Range<usize>) -> Range<usize> {
    let start = range.start + text[range.clone()].iter().take_while(|&&byte| is_space(byte)).count();
    start..range.end - text[start..range.end].iter().rev().take_while(|&&byte| is_space(byte)).count()
}

/// The word that starts at or after `from`; an empty one at the end of `text`.
pub fn word(text: &[u8], from: usize) -> Range<usize> {
    let start = from + text[from..].iter().take_while(|&&byte| is_space(byte)).count();
    start..start + text[start..].iter().take_while(|&&byte| !is_space(byte)).count()
}

/// The value of the parameter that `key` (with its `=`) starts, in a header such as Content-Disposition.
pub fn parameter<'a>(header: &'a [u8], key: &[u8]) -> Option<&'a [u8]> {
    let item = split_unquoted(header, b';').map(<[u8]>::trim_ascii).find(|item| starts_with_nocase(item, key))?;
    Some(unquote(&item[key.len()..]))
}
