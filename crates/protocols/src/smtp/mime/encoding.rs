//! Transfer encodings, undone as lines arrive.

use std::sync::LazyLock;

use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurposeConfig, Simd};

use crate::framing::text::number;

static BASE64: LazyLock<Simd> = LazyLock::new(|| {
    let lenient = GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true);
    Simd::standard(lenient.with_decode_padding_mode(DecodePaddingMode::Indifferent))
});

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Encoding {
    /// The last line end is not content: it belongs to the boundary.
    #[default]
    None,
    /// Every byte is content.
    Verbatim,
    Base64,
    QuotedPrintable,
}

pub struct Decoder {
    pub encoding: Encoding,
    /// Bytes that cannot be decoded yet or, for base64, that wait to be decoded in one go.
    pending: Vec<u8>,
    /// In quoted-printable, a blank line is content only if another line follows.
    blank_line: Vec<u8>,
    decoded: Vec<u8>,
}

impl Decoder {
    pub fn new(encoding: Encoding) -> Self {
        Self { encoding, pending: Vec::new(), blank_line: Vec::new(), decoded: Vec::new() }
    }

    /// Takes a line or, with no `line_end`, a piece of one. Gives false for invalid quoted-printable.
    #[inline]
    pub fn line(&mut self, text: &[u8], line_end: &[u8]) -> bool {
        match self.encoding {
            Encoding::Base64 => self.pending.extend_from_slice(text),
            Encoding::QuotedPrintable => return self.quoted_printable(text, line_end),
            Encoding::None | Encoding::Verbatim => {
                self.decoded.append(&mut self.pending);
                self.decoded.extend_from_slice(text);
                let rest = if self.encoding == Encoding::None { &mut self.pending } else { &mut self.decoded };
                rest.extend_from_slice(line_end);
            }
        }
        true
    }

    /// No more lines will come, so base64 that lacks its padding gets it.
    pub fn end(&mut self) {
        if self.encoding == Encoding::Base64 && !self.pending.is_empty() {
            self.pending.extend_from_slice(b"====");
        }
    }

    /// Hands over all the content that is known.
    pub fn drain(&mut self, take: impl FnOnce(&[u8])) {
        if self.encoding == Encoding::Base64 {
            self.base64();
        }
        take(&self.decoded);
        self.decoded.clear();
    }

    fn base64(&mut self) {
        let mut whole = self.pending.len() / 4 * 4;
        if BASE64.decode_vec(&self.pending[..whole], &mut self.decoded).is_err() {
            // Characters outside the alphabet are skipped, and more may follow padding.
            self.decoded.clear();
            self.pending.retain(|byte| byte.is_ascii_alphanumeric() || b"+/=".contains(byte));
            whole = 0;
            for run in self.pending.split_inclusive(|&byte| byte == b'=') {
                let (digits, used) = match run {
                    [digits @ .., b'='] => (digits, run.len()),
                    _ => (&run[..run.len() / 4 * 4], run.len() / 4 * 4),
                };
                // One digit alone is less than a byte. Without it, any run of digits is valid.
                let digits = &digits[..digits.len() - usize::from(digits.len() % 4 == 1)];
                let _ = BASE64.decode_vec(digits, &mut self.decoded);
                whole += used;
            }
        }
        self.pending.drain(..whole);
    }

    fn quoted_printable(&mut self, text: &[u8], line_end: &[u8]) -> bool {
        self.decoded.append(&mut self.blank_line);
        if text.is_empty() && self.pending.is_empty() {
            self.blank_line.extend_from_slice(line_end);
            return true;
        }
        self.pending.extend_from_slice(text);
        let (mut rest, mut valid, mut breaks) = (&self.pending[..], true, true);
        while let Some(at) = memchr::memchr(b'=', rest) {
            self.decoded.extend_from_slice(&rest[..at]);
            rest = &rest[at..];
            let digits = rest.get(1..3);
            if digits.is_none() && line_end.is_empty() {
                let used = self.pending.len() - rest.len();
                self.pending.drain(..used);
                return valid;
            }
            rest = if let Some((byte, digits)) = digits.and_then(|digits| Some((number(digits, 16)?, digits))) {
                valid &= !digits.iter().any(u8::is_ascii_lowercase);
                self.decoded.push(byte as u8);
                &rest[3..]
            } else if rest[1..].iter().all(u8::is_ascii_whitespace) {
                breaks = false;
                &[]
            } else {
                valid = false;
                self.decoded.push(b'=');
                &rest[1..]
            };
        }
        self.decoded.extend_from_slice(rest);
        if breaks {
            self.decoded.extend_from_slice(line_end);
        }
        self.pending.clear();
        valid
    }
}
