//! One packet of a handshake, as keywords and as a record.

use flow::Direction::{self, ToServer};

use super::google::GoogleHello;
use super::packet::VERSION_2;
use crate::field::name_of;
use crate::tls::{Hello, extension, md5_hex};
use crate::zeek::{Notes, Scribe};
use crate::{Field, Record, RecordDirection, Transaction, Tx, Values};

#[rustfmt::skip]
const EXTENSIONS: &[(&str, u64)] = &[
    ("server_name", 0), ("max_fragment_length", 1), ("client_certificate_url", 2), ("trusted_ca_keys", 3),
    ("truncated_hmac", 4), ("status_request", 5), ("user_mapping", 6), ("client_authz", 7), ("server_authz", 8),
    ("cert_type", 9), ("supported_groups", 10), ("ec_point_formats", 11), ("srp", 12), ("signature_algorithms", 13),
    ("use_srtp", 14), ("heartbeat", 15), ("alpn", 16), ("status_request_v2", 17),
    ("signed_certificate_timestamp", 18), ("client_certificate_type", 19), ("server_certificate_type", 20),
    ("padding", 21), ("encrypt_then_mac", 22), ("extended_master_secret", 23), ("token_binding", 24),
    ("cached_info", 25), ("tls_lts", 26), ("compress_certificate", 27), ("record_size_limit", 28),
    ("pwd_protect", 29), ("pwd_clear", 30), ("password_salt", 31), ("ticket_pinning", 32),
    ("tls_cert_with_extern_psk", 33), ("delegated_credentials", 34), ("session_ticket", 35), ("tlmsp", 36),
    ("tlmsp_proxying", 37), ("tlmsp_delegate", 38), ("supported_ekt_ciphers", 39), ("pre_shared_key", 41),
    ("early_data", 42), ("supported_versions", 43), ("cookie", 44), ("psk_key_exchange_modes", 45),
    ("certificate_authorities", 47), ("oid_filters", 48), ("post_handshake_auth", 49),
    ("signature_algorithms_cert", 50), ("key_share", 51), ("transparency_info", 52), ("connection_id_deprecated", 53),
    ("connection_id", 54), ("external_id_hash", 55), ("external_session_id", 56), ("quic_transport_parameters", 57),
    ("ticket_request", 58), ("dnssec_chain", 59), ("next_protocol_negotiation", 13172), ("renegotiation_info", 65281),
    ("encrypted_server_name", 65486),
];

#[rustfmt::skip]
const TLS_VERSIONS: &[(&str, u64)] = &[
    ("Ssl30", 0x0300), ("Tls10", 0x0301), ("Tls11", 0x0302), ("Tls12", 0x0303), ("Tls13", 0x0304),
    ("Tls13Draft18", 0x7f12), ("Tls13Draft19", 0x7f13), ("Tls13Draft20", 0x7f14), ("Tls13Draft21", 0x7f15),
    ("Tls13Draft22", 0x7f16), ("Tls13Draft23", 0x7f17),
];

#[derive(Debug)]
pub enum Content {
    Nothing,
    Tls(Hello),
    Google(GoogleHello),
}

#[derive(Debug)]
pub struct Sighting {
    pub(super) version: u32,
    pub(super) direction: Direction,
    pub(super) content: Content,
}

impl Sighting {
    fn hello(&self) -> Option<&Hello> {
        if let Content::Tls(hello) = &self.content { Some(hello) } else { None }
    }

    fn google(&self) -> Option<&GoogleHello> {
        if let Content::Google(hello) = &self.content { Some(hello) } else { None }
    }

    fn server_name(&self) -> Option<&[u8]> {
        self.hello().and_then(Hello::server_name).or_else(|| self.google()?.server_name.as_deref())
    }

    fn user_agent(&self) -> Option<&[u8]> {
        self.google()?.user_agent.as_deref()
    }

    fn cyu(&self) -> Option<&[u8]> {
        self.google()?.cyu.as_deref()
    }
}

fn ja3(tx: &Tx<Sighting>, direction: Direction, values: &mut Values) {
    values.extend(tx.hello().map(|hello| hello.ja3(direction)));
}

fn ja3_hash(tx: &Tx<Sighting>, direction: Direction, values: &mut Values) {
    values.extend(tx.hello().map(|hello| hello.ja3_hash(direction)));
}

fn ja4(tx: &Tx<Sighting>, _: Direction, values: &mut Values) {
    values.extend(tx.hello().map(|hello| hello.ja4(b'q')));
}

impl Transaction for Sighting {
    type LogStyle = ();

    const FIELDS: &'static [Field<Self>] = &[
        Field::<Self>::bytes("quic.version", "The four bytes of the version", |tx, _, out| {
            out.push(tx.version.to_be_bytes())
        })
        .both(1),
        Field::<Self>::bytes("quic.sni", "The server name that the client asks for", |tx, _, out| {
            out.extend(tx.server_name())
        })
        .to_server(1),
        Field::<Self>::bytes("quic.ua", "The user agent, in Google's QUIC", |tx, _, out| out.extend(tx.user_agent()))
            .to_server(1),
        Field::<Self>::bytes("quic.cyu.hash", "The CYU hash of Google's QUIC", |tx, _, out| {
            out.extend(tx.cyu().map(md5_hex))
        })
        .multi()
        .to_server(1),
        Field::<Self>::bytes("quic.cyu.string", "The CYU string of Google's QUIC", |tx, _, out| out.extend(tx.cyu()))
            .multi()
            .to_server(1),
        Field::bytes("ja3.hash", "The client's JA3 hash", ja3_hash).hex().aliases(&["ja3_hash"]).to_server(1),
        Field::bytes("ja3.string", "The client's JA3 string", ja3).aliases(&["ja3_string"]).to_server(1),
        Field::bytes("ja3s.hash", "The server's JA3S hash", ja3_hash).hex().to_client(1),
        Field::bytes("ja3s.string", "The server's JA3S string", ja3).to_client(1),
        Field::bytes("ja4.hash", "The client's JA4 fingerprint", ja4).aliases(&["ja4_hash"]).to_server(1),
    ];
    const EVENTS: &'static [&'static str] =
        &["failed_decrypt", "error_on_data", "error_on_header", "crypto_frag_too_long"];
    const LOG: Option<(&'static str, &'static str)> = Some(("quic", "quic"));

    fn progress(&self, _: Direction) -> u8 {
        1
    }

    fn record_direction(&self, _: usize) -> RecordDirection {
        RecordDirection::Travelling(self.direction)
    }

    fn tabulate(tx: &Tx<Self>, notes: &mut Notes, scribe: &mut Scribe<'_>) {
        super::zeek::tabulate(tx.hello(), tx.direction, notes, scribe);
    }

    fn describe(tx: &Tx<Self>, out: &mut Record<'_>) {
        out.object("quic", |out| {
            match tx.version.to_be_bytes() {
                [0, 0, 0, 1] => out.word("version", "1"),
                name @ ([b'Q', b'0', b'4', b'3'..=b'6'] | [b'Q', b'0', b'3', b'9']) => out.text("version", name),
                _ if tx.version == VERSION_2 => out.word("version", "v2"),
                _ => out.display("version", format_args!("{:x}", tx.version)),
            }
            tx.server_name().into_iter().for_each(|name| out.text("sni", name));
            tx.user_agent().into_iter().for_each(|agent| out.text("ua", agent));
            if let Some(cyu) = tx.cyu() {
                out.array("cyu", |out| {
                    out.object("", |out| {
                        out.text("hash", md5_hex(cyu));
                        out.text("string", cyu);
                    });
                });
            }
            if let Some(hello) = tx.hello() {
                hello.log_ja3(tx.direction, out);
                if tx.direction == ToServer {
                    out.text("ja4", hello.ja4(b'q'));
                }
                out.unless_empty(|out| out.array("extensions", |out| log_extensions(hello, out)));
            }
        });
    }
}

fn log_extensions(hello: &Hello, out: &mut Record<'_>) {
    for (kind, value) in hello.all_extensions() {
        let words = value.as_chunks().0.iter().map(|&pair| u16::from_be_bytes(pair));
        let values = |out: &mut Record<'_>| match kind {
            extension::SERVER_NAME if !value.is_empty() => out.text("", value),
            extension::ALPN => crate::tls::protocols(value).for_each(|name| out.text("", name)),
            extension::SIGNATURE_ALGORITHMS => words.for_each(|word| out.text("", itoa::Buffer::new().format(word))),
            extension::VERSIONS => words.for_each(|version| match name_of(TLS_VERSIONS, version) {
                Some(name) => out.word("", name),
                None => out.display("", format_args!("TlsVersion({version} / {version:#x})")),
            }),
            _ => {}
        };
        out.object("", |out| {
            name_of(EXTENSIONS, kind).into_iter().for_each(|name| out.word("name", name));
            out.number("type", kind);
            out.unless_empty(|out| out.array("values", values));
        });
    }
}
