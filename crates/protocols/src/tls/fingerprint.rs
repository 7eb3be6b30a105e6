//! JA3, JA3S and JA4, worked out from a hello whenever a rule or a log asks.

use flow::Direction;
use md5::Md5;
use sha2::{Digest, Sha256};
use smallvec::SmallVec;

use super::hello::{Hello, Ja3, extension};
use super::version::{SSL_2, SSL_3, TLS_1_0, TLS_1_1, TLS_1_2, TLS_1_3};
use crate::Record;
use crate::record::hex_pair;

/// The length of a JA4, such as `t13d1516h2_8daaf6152771_e5627efa2ab1`.
const JA4_LENGTH: usize = 36;

type Text = SmallVec<[u8; 512]>;

/// The MD5 of `text` in hex, the form in which several fingerprints are matched and logged.
pub fn md5_hex(text: &[u8]) -> [u8; 32] {
    let mut digits = [0; 32];
    write_hex(&Md5::digest(text), &mut digits);
    digits
}

#[inline]
fn write_hex(bytes: &[u8], digits: &mut [u8]) {
    for (pair, byte) in digits.as_chunks_mut().0.iter_mut().zip(bytes) {
        *pair = hex_pair(*byte);
    }
}

fn decimal_list(values: impl Iterator<Item = u16>, text: &mut Text) {
    text.push(b',');
    for value in values {
        text.extend_from_slice(itoa::Buffer::new().format(value).as_bytes());
        text.push(b'-');
    }
    if text.last() == Some(&b'-') {
        text.pop();
    }
}

fn hex_list(values: &[u16], text: &mut Text) {
    let start = text.len();
    text.resize(start + 5 * values.len(), b',');
    for (item, value) in text[start..].as_chunks_mut::<5>().0.iter_mut().zip(values) {
        write_hex(&value.to_be_bytes(), item);
    }
    text.truncate(start + (5 * values.len()).saturating_sub(1));
}

impl Hello {
    /// The JA3 string of a client's hello, or the JA3S string of a server's.
    pub fn ja3(&self, direction: Direction) -> &[u8] {
        &self.ja3.get_or_init(|| self.work_out_ja3(direction)).text
    }

    fn work_out_ja3(&self, direction: Direction) -> Box<Ja3> {
        let mut text = Text::from_slice(itoa::Buffer::new().format(self.legacy_version).as_bytes());
        decimal_list(self.ciphers(), &mut text);
        decimal_list(self.extensions(), &mut text);
        if direction == Direction::ToServer {
            decimal_list(self.list(extension::GROUPS), &mut text);
            decimal_list(self.value(extension::POINT_FORMATS).iter().map(|&format| format.into()), &mut text);
        }
        Box::new(Ja3 { hash: md5_hex(&text), text: text[..].into() })
    }

    pub fn ja3_hash(&self, direction: Direction) -> [u8; 32] {
        self.ja3.get_or_init(|| self.work_out_ja3(direction)).hash
    }

    /// Writes the `ja3` or `ja3s` member of a record.
    pub fn log_ja3(&self, direction: Direction, out: &mut Record<'_>) {
        out.object(if direction == Direction::ToServer { "ja3" } else { "ja3s" }, |out| {
            out.text("hash", self.ja3_hash(direction));
            out.text("string", self.ja3(direction));
        });
    }

    /// The JA4 of a client's hello. `transport` is `t` for TCP and `q` for QUIC.
    pub fn ja4(&self, transport: u8) -> [u8; JA4_LENGTH] {
        let mut ciphers: SmallVec<[u16; 96]> = self.ciphers().collect();
        let mut extensions: SmallVec<[u16; 32]> = self.extensions().collect();
        let two_digits = |count: usize| [count.min(99) / 10, count.min(99) % 10].map(|digit| b'0' + digit as u8);

        let mut ja4 = [b'_'; JA4_LENGTH];
        ja4[0] = transport;
        ja4[1..3].copy_from_slice(match self.highest_version() {
            TLS_1_3 => b"13",
            TLS_1_2 => b"12",
            TLS_1_1 => b"11",
            TLS_1_0 => b"10",
            SSL_3 => b"s3",
            SSL_2 => b"s2",
            _ => b"00",
        });
        ja4[3] = if self.has(extension::SERVER_NAME) { b'd' } else { b'i' };
        ja4[4..6].copy_from_slice(&two_digits(ciphers.len()));
        ja4[6..8].copy_from_slice(&two_digits(extensions.len()));
        ja4[8..10].copy_from_slice(&self.protocol_initials());

        let mut text = Text::new();
        ciphers.sort_unstable();
        hex_list(&ciphers, &mut text);
        write_hex(&Sha256::digest(&text), &mut ja4[11..23]);

        text.clear();
        extensions.retain(|kind| !matches!(*kind, extension::SERVER_NAME | extension::ALPN));
        extensions.sort_unstable();
        hex_list(&extensions, &mut text);
        text.push(b'_');
        hex_list(&self.list(extension::SIGNATURE_ALGORITHMS).collect::<SmallVec<[u16; 32]>>(), &mut text);
        write_hex(&Sha256::digest(&text), &mut ja4[24..]);
        ja4
    }

    /// The first and last characters of the first protocol, or of its hex where they are not plain.
    fn protocol_initials(&self) -> [u8; 2] {
        let Some((&first, &last)) = self.protocols().next().and_then(|name| name.first().zip(name.last())) else {
            return *b"00";
        };
        let mut initials = [first, last];
        if !initials.iter().all(u8::is_ascii_alphanumeric) {
            write_hex(&[first & 0xf0 | last & 0x0f], &mut initials);
        }
        initials
    }
}
