//! JSON written straight into a log's buffer.

use std::fmt::Display;
use std::io::Write;
use std::net::IpAddr;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use wire::Timestamp;

/// The members of a JSON object or the items of an array, appended to a buffer.
///
/// A `key` is the program's own and is not escaped; the empty key makes an array item. Every value
/// is followed by a comma, which closing its container takes back.
pub struct Record<'a>(&'a mut Vec<u8>);

impl<'a> Record<'a> {
    /// Appends one line: an object with the members that `fill` writes.
    #[inline]
    pub fn line(buffer: &mut Vec<u8>, fill: impl FnOnce(&mut Record<'_>)) {
        Record(buffer).object("", fill);
        buffer.pop();
        buffer.push(b'\n');
    }

    /// Writes members with no object around them, to be replayed by [`Self::raw`].
    pub fn members(buffer: &'a mut Vec<u8>) -> Self {
        Self(buffer)
    }

    #[inline]
    pub fn raw(&mut self, members: &[u8]) {
        self.0.extend_from_slice(members);
    }

    #[inline(always)]
    pub fn object(&mut self, key: &str, fill: impl FnOnce(&mut Self)) {
        self.container(key, *b"{}", fill);
    }

    #[inline(always)]
    pub fn array(&mut self, key: &str, fill: impl FnOnce(&mut Self)) {
        self.container(key, *b"[]", fill);
    }

    /// Takes back the object or array that `write` adds, if it is empty.
    pub fn unless_empty(&mut self, write: impl FnOnce(&mut Self)) {
        let start = self.0.len();
        write(self);
        if self.0.ends_with(b"{},") || self.0.ends_with(b"[],") {
            self.0.truncate(start);
        }
    }

    /// Adds members to the object just written, if there is one.
    pub fn extend_last(&mut self, fill: impl FnOnce(&mut Self)) {
        if self.0.ends_with(b"},") {
            self.0.truncate(self.0.len() - 2);
            if !self.0.ends_with(b"{") {
                self.0.push(b',');
            }
            fill(self);
            self.0.pop_if(|last| *last == b',');
            self.raw(b"},");
        }
    }

    /// A member whose key comes from traffic or rules; `write` adds its value under the empty key.
    pub fn keyed(&mut self, key: impl AsRef<[u8]>, write: impl FnOnce(&mut Self)) {
        self.text("", key);
        self.0.pop();
        self.0.push(b':');
        write(self);
    }

    #[inline(always)]
    pub fn number(&mut self, key: &str, value: impl itoa::Integer) {
        self.key(key, b"");
        match itoa::Buffer::new().format(value).as_bytes() {
            &[digit] => self.raw(&[digit, b',']),
            digits => {
                self.raw(digits);
                self.0.push(b',');
            }
        }
    }

    pub fn null(&mut self, key: &str) {
        self.key(key, b"null,");
    }

    /// A finite number with a fraction.
    pub fn float(&mut self, key: &str, value: f64) {
        self.key(key, b"");
        self.raw(format!("{value:?},").as_bytes());
    }

    #[inline(always)]
    pub fn flag(&mut self, key: &str, value: bool) {
        if value { self.key(key, b"true,") } else { self.key(key, b"false,") }
    }

    /// Text from anywhere. Unless all of it is UTF-8, each byte beyond ASCII becomes the four characters `\xNN`.
    #[inline(always)]
    pub fn text(&mut self, key: &str, value: impl AsRef<[u8]>) {
        self.quoted(key, |out| escape(value.as_ref(), out));
    }

    /// Text of the program's own, which needs no escaping.
    #[inline(always)]
    pub fn word(&mut self, key: &str, value: &'static str) {
        self.quoted(key, |out| out.extend_from_slice(value.as_bytes()));
    }

    /// Formatted text. It allocates, so it is for records off the busiest paths.
    pub fn display(&mut self, key: &str, value: impl Display) {
        self.text(key, value.to_string());
    }

    /// A code's name or, where it has none, `otherwise`.
    #[inline(always)]
    pub fn named(&mut self, key: &str, name: Option<&'static str>, otherwise: impl Display) {
        match name {
            Some(name) => self.word(key, name),
            None => self.display(key, otherwise),
        }
    }

    /// Bytes as ASCII, with a dot for each that is neither printable nor a line end.
    pub fn printable(&mut self, key: &str, value: &[u8]) {
        let shown = |&byte: &u8| if matches!(byte, b' '..=b'~' | b'\r' | b'\n') { byte } else { b'.' };
        self.text(key, value.iter().map(shown).collect::<Vec<u8>>());
    }

    #[inline(always)]
    pub fn hex(&mut self, key: &str, value: &[u8]) {
        self.quoted(key, |out| out.extend(value.iter().flat_map(|&byte| hex_pair(byte))));
    }

    /// Lowercase hex with a colon between bytes, as hardware addresses and fingerprints are written.
    pub fn colon_hex(&mut self, key: &str, value: &[u8]) {
        let with_colon = |&byte: &u8| [b':'].into_iter().chain(hex_pair(byte));
        self.quoted(key, |out| out.extend(value.iter().flat_map(with_colon).skip(1)));
    }

    pub fn base64(&mut self, key: &str, value: &[u8]) {
        self.quoted(key, |out| out.extend_from_slice(BASE64_STANDARD.encode(value).as_bytes()));
    }

    /// An IPv6 address is written in full, with every zero.
    #[inline(always)]
    pub fn address(&mut self, key: &str, value: impl Into<IpAddr>) {
        self.quoted(key, |out| write_address(value.into(), out));
    }

    #[inline(always)]
    pub fn time(&mut self, key: &str, value: Timestamp, clock: &mut Clock) {
        self.quoted(key, |out| {
            // Copying a text just after changing some of its bytes would stall.
            let text = grow(out, Clock::WIDTH);
            text.copy_from_slice(clock.second(value));
            Clock::set_fraction(text, value);
        });
    }

    /// Writes the key and what starts its value. Both are constants, so this compiles to a few stores.
    #[inline(always)]
    fn key(&mut self, key: &str, start: &[u8]) {
        if key.is_empty() {
            return self.raw(start);
        }
        let text = grow(self.0, key.len() + 3 + start.len());
        text[1..=key.len()].copy_from_slice(key.as_bytes());
        text[key.len() + 2] = b':';
        text[key.len() + 3..].copy_from_slice(start);
    }

    #[inline(always)]
    fn quoted(&mut self, key: &str, write: impl FnOnce(&mut Vec<u8>)) {
        self.key(key, b"\"");
        write(self.0);
        self.raw(b"\",");
    }

    #[inline(always)]
    fn container(&mut self, key: &str, [open, close]: [u8; 2], fill: impl FnOnce(&mut Self)) {
        self.key(key, &[open]);
        fill(self);
        self.0.pop_if(|last| *last == b',');
        self.raw(&[close, b',']);
    }
}

/// Each byte's three decimal digits, and a dot.
static DIGITS: [[u8; 4]; 256] = {
    let (mut table, mut byte) = ([*b"000."; 256], 0);
    while byte < 255 {
        byte += 1;
        table[byte as usize] = [b'0' + byte / 100, b'0' + byte / 10 % 10, b'0' + byte % 10, b'.'];
    }
    table
};

/// Appends that many quotation marks, to be written over.
#[inline(always)]
fn grow(out: &mut Vec<u8>, length: usize) -> &mut [u8] {
    let start = out.len();
    out.extend(std::iter::repeat_n(b'"', length));
    &mut out[start..][..length]
}

#[inline]
pub(crate) fn hex_pair(byte: u8) -> [u8; 2] {
    [byte >> 4, byte & 15].map(|digit| b"0123456789abcdef"[usize::from(digit)])
}

/// An address as logs show it, with every zero of an IPv6 one.
pub fn write_address(address: IpAddr, out: &mut Vec<u8>) {
    match address {
        IpAddr::V4(address) => {
            let (start, mut length) = (out.len(), 0);
            out.extend_from_slice(&[0; 16]);
            let text = &mut out[start..];
            for octet in address.octets() {
                // Writing four bytes and keeping some is quicker than a copy of unknown length.
                let zeros = usize::from(octet < 100) + usize::from(octet < 10);
                let digits = u32::from_le_bytes(DIGITS[usize::from(octet)]) >> (8 * zeros);
                text[length..length + 4].copy_from_slice(&digits.to_le_bytes());
                length += 4 - zeros;
            }
            out.truncate(start + length);
        }
        IpAddr::V6(address) => {
            for [high, low] in address.segments().map(|group| group.to_be_bytes().map(hex_pair)) {
                out.extend_from_slice(&[high[0], high[1], low[0], low[1], b':']);
            }
        }
    }
    out.pop();
}

pub(crate) fn escape(text: &[u8], out: &mut Vec<u8>) {
    let is_special = |byte: u8| !(b' '..=b'~').contains(&byte) | (byte == b'"') | (byte == b'\\');
    // No early exit, so that the test is vectorised.
    if !text.iter().fold(false, |found, &byte| found | is_special(byte)) {
        return out.extend_from_slice(text);
    }
    let is_utf8 = str::from_utf8(text).is_ok();
    for &byte in text {
        match byte {
            b'"' | b'\\' => out.extend_from_slice(&[b'\\', byte]),
            b'\n' => out.extend_from_slice(b"\\n"),
            b'\r' => out.extend_from_slice(b"\\r"),
            b'\t' => out.extend_from_slice(b"\\t"),
            0..b' ' | 0x7f => out.extend(b"\\u00".iter().copied().chain(hex_pair(byte))),
            0x80.. if !is_utf8 => out.extend(b"\\\\x".iter().copied().chain(hex_pair(byte))),
            _ => out.push(byte),
        }
    }
}

/// Formats local times as `2023-11-14T22:13:20.006000+0000`, working out each second only once.
pub struct Clock {
    zone: jiff::tz::TimeZone,
    recent: [(u64, [u8; Self::WIDTH]); 64],
}

impl Clock {
    const WIDTH: usize = 31;
    const FRACTION: std::ops::Range<usize> = 20..26;
    /// The start of the last year with four digits.
    const LATEST: u64 = 253_370_764_800;

    pub fn new(zone: jiff::tz::TimeZone) -> Self {
        Self { zone, recent: [(u64::MAX, [0; Self::WIDTH]); 64] }
    }

    pub fn local() -> Self {
        Self::new(jiff::tz::TimeZone::system())
    }

    pub fn format(&mut self, time: Timestamp) -> [u8; Self::WIDTH] {
        let mut text = *self.second(time);
        Self::set_fraction(&mut text, time);
        text
    }

    fn second(&mut self, time: Timestamp) -> &[u8; Self::WIDTH] {
        let seconds = time.seconds().min(Self::LATEST);
        let (known, text) = &mut self.recent[seconds as usize % 64];
        if *known != seconds {
            let local = jiff::Timestamp::from_second(seconds as i64).unwrap_or_default().to_zoned(self.zone.clone());
            // Only a zone whose offset has seconds overruns the width, and loses just those.
            let _ = write!(&mut text[..], "{}", local.strftime("%Y-%m-%dT%H:%M:%S.000000%z"));
            *known = seconds;
        }
        text
    }

    #[inline]
    fn set_fraction(text: &mut [u8], time: Timestamp) {
        let fraction = time.microseconds();
        let pairs = [fraction / 10_000, fraction / 100 % 100, fraction % 100].map(|pair| DIGITS[pair as usize % 256]);
        for (digits, pair) in text[Self::FRACTION].chunks_exact_mut(2).zip(pairs) {
            digits.copy_from_slice(&pair[1..3]);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn line(fill: impl FnOnce(&mut Record<'_>)) -> String {
        let mut buffer = Vec::new();
        Record::line(&mut buffer, fill);
        String::from_utf8(buffer).unwrap()
    }

    #[test]
    fn containers_nest_and_empty_ones_can_be_left_out() {
        let text = line(|out| {
            out.array("a", |out| [1, 2].into_iter().for_each(|n| out.number("", n)));
            out.unless_empty(|out| out.object("b", |_| ()));
            out.keyed("\"", |out| out.flag("", true));
        });
        assert_eq!(text, "{\"a\":[1,2],\"\\\"\":true}\n");
    }

    #[test]
    fn hostile_text_stays_one_string() {
        let text = line(|out| out.text("t", b"\"}\n\x1b\xc3\xa9\xff"));
        assert_eq!(text, "{\"t\":\"\\\"}\\n\\u001b\\\\xc3\\\\xa9\\\\xff\"}\n");
        assert_eq!(line(|out| out.text("t", "\u{e9}")), "{\"t\":\"\u{e9}\"}\n");
    }

    #[test]
    fn addresses_and_times_have_their_log_form() {
        let text = line(|out| {
            out.address("4", [10, 0, 105, 7]);
            out.address("6", [0x2001, 0xdb8, 0, 0, 0, 0, 0, 1_u16]);
            out.time("t", Timestamp::new(1_700_000_000, 6_000), &mut Clock::new(jiff::tz::TimeZone::UTC));
        });
        let want =
            r#"{"4":"10.0.105.7","6":"2001:0db8:0000:0000:0000:0000:0000:0001","t":"2023-11-14T22:13:20.006000+0000"}"#;
        assert_eq!(text.trim_end(), want);
    }
}
