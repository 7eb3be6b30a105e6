//! `ssl.log`.

use std::io::Write;
use std::sync::LazyLock;

use flow::Direction::{self, ToClient, ToServer};
use flow::PerDirection;
use smallvec::SmallVec;
use wire::Timestamp;

use super::codes::{self, message};
use super::hello::{Hello, extension};
use super::version;
use super::x509::Chain;
use crate::code_table::CodeTable;
use crate::field::name_of;
use crate::zeek::{Cell, Hex, List, Row, Scribe, Table};

const MAX_HISTORY: usize = 100;
/// Starts the random of a ServerHello that is a HelloRetryRequest (RFC 8446, 4.1.3).
const RETRY_RANDOM: &[u8] = b"\xcf\x21\xad\x74\xe5\x9a\x61\x11";
const NAMED_CURVE: u8 = 3;
/// The letter of each handshake message, by its type.
const LETTERS: &[u8] = b"HCSVTEJZOZZXKRNYGZZZFWUAP";

static CIPHERS: LazyLock<CodeTable> = LazyLock::new(|| CodeTable::parse(include_str!("ciphers.txt")));

#[rustfmt::skip]
const CURVES: &[(&str, u16)] = &[
    ("x25519", 29), ("secp256r1", 23), ("secp384r1", 24), ("secp521r1", 25), ("X25519MLKEM768", 4588), ("x448", 30),
    ("sect163k1", 1), ("sect163r1", 2), ("sect163r2", 3), ("sect193r1", 4), ("sect193r2", 5), ("sect233k1", 6),
    ("sect233r1", 7), ("sect239k1", 8), ("sect283k1", 9), ("sect283r1", 10), ("sect409k1", 11), ("sect409r1", 12),
    ("sect571k1", 13), ("sect571r1", 14), ("secp160k1", 15), ("secp160r1", 16), ("secp160r2", 17), ("secp192k1", 18),
    ("secp192r1", 19), ("secp224k1", 20), ("secp224r1", 21), ("secp256k1", 22), ("brainpoolP256r1", 26),
    ("brainpoolP384r1", 27), ("brainpoolP512r1", 28), ("curveSM2", 41), ("ffdhe2048", 256), ("ffdhe3072", 257),
    ("ffdhe4096", 258), ("ffdhe6144", 259), ("ffdhe8192", 260), ("MLKEM512", 512), ("MLKEM768", 513),
    ("MLKEM1024", 514), ("SecP256r1MLKEM768", 4587), ("SecP384r1MLKEM1024", 4589), ("X25519Kyber768Draft00", 25497),
];

#[rustfmt::skip]
const ALERTS: &[(&str, u8)] = &[
    ("close_notify", 0), ("unexpected_message", 10), ("bad_record_mac", 20), ("decryption_failed", 21),
    ("record_overflow", 22), ("decompression_failure", 30), ("handshake_failure", 40), ("no_certificate", 41),
    ("bad_certificate", 42), ("unsupported_certificate", 43), ("certificate_revoked", 44), ("certificate_expired", 45),
    ("certificate_unknown", 46), ("illegal_parameter", 47), ("unknown_ca", 48), ("access_denied", 49),
    ("decode_error", 50), ("decrypt_error", 51), ("export_restriction", 60), ("protocol_version", 70),
    ("insufficient_security", 71), ("internal_error", 80), ("inappropriate_fallback", 86), ("user_canceled", 90),
    ("no_renegotiation", 100), ("missing_extension", 109), ("unsupported_extension", 110),
    ("certificate_unobtainable", 111), ("unrecognized_name", 112), ("bad_certificate_status_response", 113),
    ("bad_certificate_hash_value", 114), ("unknown_psk_identity", 115), ("certificate_required", 116),
    ("no_application_protocol", 120),
];

/// The course of a handshake.
#[derive(Debug, Default)]
pub struct Trace {
    history: SmallVec<[u8; 16]>,
    /// The one in the server's key exchange.
    curve: Option<u16>,
    alert: Option<u8>,
    has_changed_cipher: PerDirection<bool>,
    is_encrypting: PerDirection<bool>,
}

impl Trace {
    pub fn note(&mut self, letter: u8, direction: Direction) {
        if self.history.len() < MAX_HISTORY && !self.is_established() {
            self.history.push(if direction == ToServer { letter } else { letter.to_ascii_lowercase() });
        }
    }

    /// `body` may be just the start of the message's.
    pub(super) fn message(&mut self, kind: u8, body: &[u8], direction: Direction) {
        let is_retry = kind == message::SERVER_HELLO && body.get(2..).is_some_and(|it| it.starts_with(RETRY_RANDOM));
        self.note(if is_retry { b'J' } else { LETTERS.get(usize::from(kind)).copied().unwrap_or(b'Z') }, direction);
        if let (message::SERVER_KEY_EXCHANGE, &[NAMED_CURVE, high, low, ..]) = (kind, body) {
            self.curve = Some(u16::from_be_bytes([high, low]));
        }
    }

    /// Takes the header of a record.
    pub(super) fn record(&mut self, kind: u8, direction: Direction, is_1_3: bool) {
        match kind {
            codes::CHANGE_CIPHER_SPEC => {
                self.note(b'I', direction);
                // In TLS 1.3 it is there only to please middleboxes.
                self.has_changed_cipher[direction] = !is_1_3;
            }
            codes::APPLICATION_DATA if is_1_3 => self.is_encrypting[direction] = true,
            _ if self.has_changed_cipher[direction] => self.is_encrypting[direction] = true,
            // The parser reads no more by now, but all that a server may still send in the clear is a ticket.
            codes::HANDSHAKE if self.has_changed_cipher[ToServer] => self.note(b'T', direction),
            codes::APPLICATION_DATA => self.note(b'D', direction),
            codes::HEARTBEAT => self.note(b'B', direction),
            _ => {}
        }
    }

    pub(super) fn alert(&mut self, description: u8, direction: Direction) {
        self.note(b'L', direction);
        self.alert = Some(description);
    }

    pub(super) fn is_established(&self) -> bool {
        self.is_encrypting == PerDirection::new(true, true)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.history.is_empty()
    }

    fn is_resumed(&self, client: &Hello, server: &Hello) -> bool {
        if version::is_1_3(server.chosen_version()) {
            return server.has(extension::PRE_SHARED_KEY);
        }
        let skips_key_exchange = self.has_changed_cipher[ToServer] && !self.history.contains(&b'G');
        let has_same_id = !client.session_id().is_empty() && client.session_id() == server.session_id();
        has_same_id || client.has(extension::SESSION_TICKET) && skips_key_exchange
    }

    /// Writes the row of a handshake, and those of its certificates.
    pub fn tabulate(
        &self,
        time: Timestamp,
        hellos: PerDirection<Option<&Hello>>,
        chains: PerDirection<Option<&Chain>>,
        scribe: &mut Scribe<'_>,
    ) {
        let fingerprints = PerDirection::from_fn(|direction| {
            let certificates = chains[direction].into_iter().flat_map(Chain::certificates).enumerate();
            let log = |(index, certificate)| scribe.certificate(certificate, index == 0, direction);
            certificates.map(log).collect::<SmallVec<[_; 4]>>()
        });
        let PerDirection([client, server]) = hellos;
        let name = client.and_then(Hello::server_name);
        let cipher = server.and_then(|hello| hello.ciphers().next());
        let curve = server.and_then(|hello| hello.key_share).or(self.curve);
        scribe.row(Table::Ssl, time, |row| {
            row.put(server.map(|hello| Version(hello.chosen_version())));
            row.put(cipher.map(|code| Named(CIPHERS.name(code.into()), code)));
            row.put(curve.map(|code| Named(name_of(CURVES, code), code))).put(name);
            row.put(client.zip(server).is_some_and(|(client, server)| self.is_resumed(client, server)));
            row.put(self.alert.map(|code| Named(name_of(ALERTS, code), code.into())));
            row.put(server.and_then(|hello| hello.protocols().next()))
                .put(self.is_established())
                .put(&self.history[..]);
            for direction in [ToClient, ToServer] {
                let has_any = chains.0.iter().any(Option::is_some);
                row.put(has_any.then(|| List(fingerprints[direction].iter().map(Hex))));
            }
            row.put(name.zip(chains[ToClient]).map(|(name, chain)| chain.is_for(name)));
        });
    }
}

/// A code's name, if it has one.
struct Named(Option<&'static str>, u16);

impl Cell for Named {
    fn write(self, row: &mut Row<'_>) {
        row.plain(|out| match self.0 {
            Some(name) => out.extend_from_slice(name.as_bytes()),
            None => drop(write!(out, "unknown-{}", self.1)),
        });
    }
}

struct Version(u16);

impl Cell for Version {
    fn write(self, row: &mut Row<'_>) {
        const NAMES: &[(&str, u16)] = &[
            ("TLSv13", version::TLS_1_3),
            ("TLSv12", version::TLS_1_2),
            ("TLSv11", version::TLS_1_1),
            ("TLSv10", version::TLS_1_0),
            ("SSLv3", version::SSL_3),
        ];
        match self.0.to_be_bytes() {
            [0x7f, draft] => row.plain(|out| drop(write!(out, "TLSv13-draft{draft}"))),
            _ => Named(name_of(NAMES, self.0), self.0).write(row),
        }
    }
}
