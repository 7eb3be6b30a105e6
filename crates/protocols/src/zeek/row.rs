//! One line of a Zeek log, as tab-separated values or as JSON, written straight into the log's buffer.

use std::io::Write;
use std::net::IpAddr;

use wire::{Address, Timestamp};

use crate::record::{escape, hex_pair, write_address};

const UNSET: &[u8] = b"-";
const EMPTY: &[u8] = b"(empty)";

/// How the rows of one log are written.
pub struct Layout {
    /// Each column's `"name":`, or `None` for tab-separated values.
    keys: Option<Vec<String>>,
    columns: usize,
}

impl Layout {
    /// The names must need no escaping.
    pub fn new<'a>(names: impl Iterator<Item = &'a str>, is_json: bool) -> Self {
        let keys: Vec<String> = names.map(|name| format!("\"{name}\":")).collect();
        Self { columns: keys.len(), keys: is_json.then_some(keys) }
    }

    /// Appends one line, of which `fill` gives every column in order.
    #[inline]
    pub fn line(&self, out: &mut Vec<u8>, fill: impl FnOnce(&mut Row<'_>)) {
        let is_json = self.keys.is_some();
        if is_json {
            out.push(b'{');
        }
        let mut row = Row { out, keys: self.keys.as_deref().unwrap_or_default(), is_json, in_list: false, column: 0 };
        fill(&mut row);
        debug_assert_eq!(row.column, self.columns);
        out.pop_if(|last| *last != b'{');
        if is_json {
            out.push(b'}');
        }
        out.push(b'\n');
    }
}

pub struct Row<'a> {
    out: &'a mut Vec<u8>,
    keys: &'a [String],
    is_json: bool,
    in_list: bool,
    column: usize,
}

impl Row<'_> {
    /// Writes the next column.
    #[inline]
    pub fn put(&mut self, cell: impl Cell) -> &mut Self {
        let (is_set, column) = (cell.is_set(), self.column);
        self.column += 1;
        if !self.is_json {
            if is_set {
                cell.write(self)
            } else {
                self.raw(UNSET)
            }
            self.out.push(b'\t');
        } else if let Some(key) = self.keys.get(column).filter(|_| is_set) {
            self.raw(key.as_bytes());
            cell.write(self);
            self.out.push(b',');
        }
        self
    }

    /// Leaves the next columns unset.
    #[inline]
    pub fn skip(&mut self, columns: usize) -> &mut Self {
        (0..columns).fold(self, |row, _| row.put(None::<bool>))
    }

    #[inline]
    fn raw(&mut self, text: &[u8]) {
        self.out.extend_from_slice(text);
    }

    /// Text that needs no escaping, in quotation marks if JSON wants them.
    #[inline]
    pub fn plain(&mut self, write: impl FnOnce(&mut Vec<u8>)) {
        if self.is_json {
            self.out.push(b'"');
        }
        write(self.out);
        if self.is_json {
            self.out.push(b'"');
        }
    }

    fn text(&mut self, text: &[u8]) {
        if self.is_json {
            return self.plain(|out| escape(text, out));
        }
        let separator = if self.in_list { b',' } else { b'\\' };
        let is_special = |byte: u8| !(b' '..=b'~').contains(&byte) | (byte == b'\\') | (byte == separator);
        match text {
            [] => self.raw(EMPTY),
            // These would read as markers.
            [first, rest @ ..] if text == UNSET || text == EMPTY => {
                self.escaped(*first);
                self.raw(rest);
            }
            // No early exit, so that the test is vectorised.
            _ if !text.iter().fold(false, |found, &byte| found | is_special(byte)) => self.raw(text),
            _ => {
                for chunk in text.utf8_chunks() {
                    for letter in chunk.valid().chars() {
                        let mut buffer = [0; 4];
                        let bytes = letter.encode_utf8(&mut buffer).as_bytes();
                        match letter {
                            '\\' => self.raw(b"\\\\"),
                            _ if letter.is_control() || bytes == [separator] => {
                                bytes.iter().for_each(|&byte| self.escaped(byte));
                            }
                            _ => self.raw(bytes),
                        }
                    }
                    chunk.invalid().iter().for_each(|&byte| self.escaped(byte));
                }
            }
        }
    }

    fn escaped(&mut self, byte: u8) {
        let [high, low] = hex_pair(byte);
        self.raw(&[b'\\', b'x', high, low]);
    }

    #[inline]
    fn microseconds(&mut self, count: u64) {
        (count / 1_000_000).write(self);
        // The leading 1 keeps the zeros, and gives way to the point.
        let start = self.out.len();
        (count % 1_000_000 + 1_000_000).write(self);
        self.out[start] = b'.';
    }
}

/// A value of a column.
pub trait Cell {
    #[inline]
    fn is_set(&self) -> bool {
        true
    }

    fn write(self, row: &mut Row<'_>);
}

impl<T: Cell> Cell for Option<T> {
    #[inline]
    fn is_set(&self) -> bool {
        self.as_ref().is_some_and(T::is_set)
    }

    #[inline]
    fn write(self, row: &mut Row<'_>) {
        self.into_iter().for_each(|cell| cell.write(row));
    }
}

macro_rules! integer_cells {
    ($($integer:ty)*) => {$(
        impl Cell for $integer {
            #[inline]
            fn write(self, row: &mut Row<'_>) {
                match itoa::Buffer::new().format(self).as_bytes() {
                    &[digit] => row.out.push(digit),
                    digits => row.raw(digits),
                }
            }
        }
    )*};
}
integer_cells!(u8 u16 u32 u64 usize i64);

impl Cell for f64 {
    fn is_set(&self) -> bool {
        self.is_finite()
    }

    fn write(self, row: &mut Row<'_>) {
        let _ = write!(row.out, "{self:?}");
    }
}

impl Cell for bool {
    #[inline]
    fn write(self, row: &mut Row<'_>) {
        match row.is_json {
            true => row.raw(if self { b"true" } else { b"false" }),
            false => row.out.push(if self { b'T' } else { b'F' }),
        }
    }
}

impl Cell for &[u8] {
    #[inline]
    fn write(self, row: &mut Row<'_>) {
        row.text(self);
    }
}

impl Cell for &str {
    #[inline]
    fn write(self, row: &mut Row<'_>) {
        row.text(self.as_bytes());
    }
}

impl Cell for IpAddr {
    #[inline]
    fn write(self, row: &mut Row<'_>) {
        row.plain(|out| match self {
            Self::V4(_) => write_address(self, out),
            Self::V6(address) => drop(write!(out, "{address}")),
        });
    }
}

impl Cell for Address {
    #[inline]
    fn write(self, row: &mut Row<'_>) {
        self.to_ip().write(row);
    }
}

impl Cell for Timestamp {
    #[inline]
    fn write(self, row: &mut Row<'_>) {
        row.microseconds(self.0);
    }
}

/// A span of time, in microseconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Interval(pub u64);

impl Interval {
    pub fn between(start: Timestamp, end: Timestamp) -> Self {
        Self(end.0.saturating_sub(start.0))
    }

    pub fn seconds(seconds: u32) -> Self {
        Self(u64::from(seconds) * 1_000_000)
    }
}

impl Cell for Interval {
    #[inline]
    fn write(self, row: &mut Row<'_>) {
        row.microseconds(self.0);
    }
}

/// Bytes in lowercase hex.
#[derive(Clone, Copy)]
pub struct Hex<T>(pub T);

impl<T: AsRef<[u8]>> Cell for Hex<T> {
    fn write(self, row: &mut Row<'_>) {
        match self.0.as_ref() {
            [] => row.text(b""),
            bytes => row.plain(|out| out.extend(bytes.iter().flat_map(|&byte| hex_pair(byte)))),
        }
    }
}

/// Text that a function appends to a vector, which may already hold more.
pub struct Spelled<F>(pub F);

impl<F: FnOnce(&mut Vec<u8>)> Cell for Spelled<F> {
    #[inline]
    fn write(self, row: &mut Row<'_>) {
        let start = row.out.len() + usize::from(row.is_json);
        row.plain(self.0);
        let text = &row.out[start..row.out.len() - usize::from(row.is_json)];
        if !is_plain(text) {
            let text = text.to_vec();
            row.out.truncate(start - usize::from(row.is_json));
            row.text(&text);
        }
    }
}

/// Whether text can stand as it is in any format and place.
fn is_plain(text: &[u8]) -> bool {
    let is_special = |byte: u8| !(b' '..=b'~').contains(&byte) | (byte == b'\\') | (byte == b',') | (byte == b'"');
    // No early exit, so that the test is vectorised.
    !matches!(text, [] | [b'-' | b'(', ..]) && !text.iter().fold(false, |found, &byte| found | is_special(byte))
}

/// A set or a vector.
pub struct List<I>(pub I);

impl<I: Iterator> List<std::iter::Peekable<I>> {
    /// Unset where it has no items.
    #[inline]
    pub fn unless_empty(items: impl IntoIterator<IntoIter = I>) -> Option<Self> {
        let mut items = items.into_iter().peekable();
        items.peek().is_some().then_some(Self(items))
    }
}

impl<I: IntoIterator<Item: Cell>> Cell for List<I> {
    #[inline]
    fn write(self, row: &mut Row<'_>) {
        if row.is_json {
            row.out.push(b'[');
        }
        let start = row.out.len();
        row.in_list = true;
        for item in self.0.into_iter().filter(Cell::is_set) {
            item.write(row);
            row.out.push(b',');
        }
        row.in_list = false;
        if row.out.len() > start {
            row.out.pop();
        } else if !row.is_json {
            row.raw(EMPTY);
        }
        if row.is_json {
            row.out.push(b']');
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lines(names: &str, fill: impl Fn(&mut Row<'_>)) -> [String; 2] {
        [false, true].map(|is_json| {
            let mut out = Vec::new();
            Layout::new(names.split(' '), is_json).line(&mut out, &fill);
            String::from_utf8(out).unwrap()
        })
    }

    #[test]
    fn each_type_has_its_form() {
        let [tabs, json] = lines("t a b n u e l", |row| {
            row.put(Timestamp::new(17, 6_000)).put(Address::ipv6(1)).put(true).put(80_u16).skip(1);
            row.put(List([0_u8; 0])).put(List([Interval(1), Interval::seconds(2)]));
        });
        assert_eq!(tabs, "17.006000\t::1\tT\t80\t-\t(empty)\t0.000001,2.000000\n");
        assert_eq!(json, "{\"t\":17.006000,\"a\":\"::1\",\"b\":true,\"n\":80,\"e\":[],\"l\":[0.000001,2.000000]}\n");
    }

    #[test]
    fn hostile_text_stays_one_cell() {
        let [tabs, _] = lines("a b c d e f", |row| {
            row.put(Spelled(|out: &mut Vec<u8>| out.extend(b"#\t")))
                .put("-")
                .put("(empty)")
                .put("")
                .put(&b"a\t\n\\\xc3\xa9\xff,"[..])
                .put(List(["a,b", "-"]));
        });
        assert_eq!(tabs, "#\\x09\t\\x2d\t\\x28empty)\t(empty)\ta\\x09\\x0a\\\\\u{e9}\\xff,\ta\\x2cb,\\x2d\n");
    }
}
