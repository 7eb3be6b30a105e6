//! Small pieces of the text protocols' syntax.

use flow::Direction;

use crate::{Probe, Recognition};

/// Whether `text` holds the lower-case `word` in any case.
pub fn mentions(text: &[u8], word: &[u8]) -> bool {
    text.windows(word.len()).any(|part| part.eq_ignore_ascii_case(word))
}

pub fn starts_with_nocase(text: &[u8], start: &[u8]) -> bool {
    text.get(..start.len()).is_some_and(|text| text.eq_ignore_ascii_case(start))
}

/// The number that `digits` spell, if there are any and it fits.
pub fn number(digits: &[u8], radix: u32) -> Option<u64> {
    let add = |sum: u64, &digit| sum.checked_mul(radix.into())?.checked_add(char::from(digit).to_digit(radix)?.into());
    digits.iter().try_fold(0, add).filter(|_| !digits.is_empty())
}

/// A decimal or `0x` hexadecimal number in a keyword's argument, if it fits.
pub fn integer<T: TryFrom<u64>>(text: &str) -> Option<T> {
    let (digits, radix) = text.strip_prefix("0x").map_or((text, 10), |digits| (digits, 16));
    number(digits.as_bytes(), radix)?.try_into().ok()
}

/// The items between the separators that are outside quotation marks.
pub fn split_unquoted(text: &[u8], separator: u8) -> impl Iterator<Item = &[u8]> {
    let (mut quoted, mut escaped) = (false, false);
    text.split(move |&byte| {
        quoted ^= byte == b'"' && !escaped;
        escaped = byte == b'\\' && !escaped;
        byte == separator && !quoted
    })
}

pub fn unquote(text: &[u8]) -> &[u8] {
    text.strip_prefix(b"\"").map_or(text, |text| text.strip_suffix(b"\"").unwrap_or(text))
}

/// Recognises the 220 greeting that FTP and SMTP share. Where the protocol is not expected, the
/// line must mention its `name`.
pub fn greets(probe: &Probe<'_>, name: &[u8]) -> Recognition {
    match probe.data {
        _ if probe.direction == Direction::ToServer => Recognition::No,
        [b'2', b'2', b'0', b' ' | b'-', rest @ ..] => match memchr::memchr(b'\n', rest) {
            Some(end) => (probe.expected || mentions(&rest[..end], name)).into(),
            None => Recognition::NeedMore,
        },
        start if b"220".starts_with(start) => Recognition::NeedMore,
        _ => Recognition::No,
    }
}

/// Appends `text` with each `%` and two hexadecimal digits as the byte that they spell.
pub fn percent_decode(mut text: &[u8], out: &mut Vec<u8>) {
    while let Some(at) = memchr::memchr(b'%', text) {
        let escaped = text.get(at + 1..at + 3).and_then(|digits| number(digits, 16));
        out.extend_from_slice(&text[..at]);
        out.push(escaped.map_or(b'%', |byte| byte as u8));
        text = &text[at + if escaped.is_some() { 3 } else { 1 }..];
    }
    out.extend_from_slice(text);
}
