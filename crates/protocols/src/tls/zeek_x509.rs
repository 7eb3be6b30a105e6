//! `x509.log`: each certificate once a day, in OpenSSL's words as Zeek has them.

use std::hash::BuildHasher;
use std::io::Write;
use std::net::IpAddr;
use std::sync::{Arc, Mutex, PoisonError};

use flow::Direction;
use foldhash::HashMap;
use jiff::civil::DateTime;
use sha2::{Digest, Sha256};
use wire::Timestamp;

use super::x509::{self, ALTERNATIVE_NAME, ATTRIBUTES};
use crate::framing::ber::{self, BIT_STRING, Ber, Element, INTEGER, OID, Oid, SEQUENCE};
use crate::zeek::{Hex, List, Row, Scribe, Spelled, Table};

/// The most certificates remembered. Past it all are forgotten, and logged again when next seen.
const MAX_KNOWN: usize = 100_000;
const SECONDS_KNOWN: u64 = 86_400;
const BASIC_CONSTRAINTS: &[u8] = b"\x55\x1d\x13";

#[rustfmt::skip]
const ALGORITHMS: &[(&str, &str)] = &[
    ("1.2.840.113549.1.1.1", "rsaEncryption"), ("1.2.840.113549.1.1.2", "md2WithRSAEncryption"),
    ("1.2.840.113549.1.1.4", "md5WithRSAEncryption"), ("1.2.840.113549.1.1.5", "sha1WithRSAEncryption"),
    ("1.2.840.113549.1.1.10", "rsassaPss"), ("1.2.840.113549.1.1.11", "sha256WithRSAEncryption"),
    ("1.2.840.113549.1.1.12", "sha384WithRSAEncryption"), ("1.2.840.113549.1.1.13", "sha512WithRSAEncryption"),
    ("1.2.840.113549.1.1.14", "sha224WithRSAEncryption"), ("1.3.14.3.2.29", "sha1WithRSA"),
    ("1.2.840.10040.4.1", "dsaEncryption"), ("1.2.840.10040.4.3", "dsaWithSHA1"),
    ("2.16.840.1.101.3.4.3.2", "dsa_with_SHA256"), ("1.2.840.10045.2.1", "id-ecPublicKey"),
    ("1.2.840.10045.4.1", "ecdsa-with-SHA1"), ("1.2.840.10045.4.3.1", "ecdsa-with-SHA224"),
    ("1.2.840.10045.4.3.2", "ecdsa-with-SHA256"), ("1.2.840.10045.4.3.3", "ecdsa-with-SHA384"),
    ("1.2.840.10045.4.3.4", "ecdsa-with-SHA512"), ("1.3.101.112", "ED25519"), ("1.3.101.113", "ED448"),
    ("2.16.840.1.101.3.4.3.17", "ML-DSA-44"), ("2.16.840.1.101.3.4.3.18", "ML-DSA-65"),
    ("2.16.840.1.101.3.4.3.19", "ML-DSA-87"),
];

/// Each with its size in bits.
#[rustfmt::skip]
const CURVES: &[(&str, &str, usize)] = &[
    ("1.2.840.10045.3.1.7", "prime256v1", 256), ("1.3.132.0.34", "secp384r1", 384), ("1.3.132.0.35", "secp521r1", 521),
    ("1.2.840.10045.3.1.1", "prime192v1", 192), ("1.3.132.0.33", "secp224r1", 224), ("1.3.132.0.10", "secp256k1", 256),
    ("1.3.36.3.3.2.8.1.1.7", "brainpoolP256r1", 256), ("1.3.36.3.3.2.8.1.1.11", "brainpoolP384r1", 384),
];

/// OpenSSL's labels, where they are not EVE's.
#[rustfmt::skip]
const LABELS: &[(&str, &str)] = &[
    ("Email", "emailAddress"), ("surname", "SN"), ("givenName", "GN"), ("streetAddress", "street"), ("uid", "UID"),
    ("uniqueIdentifier", "x500UniqueIdentifier"), ("msJurisdictionLocality", "jurisdictionL"),
    ("msJurisdictionStateOrProvince", "jurisdictionST"), ("msJurisdictionCountry", "jurisdictionC"),
];

type Fingerprint = [u8; 32];
/// Whether a certificate is its sender's own, and whether the client sent it.
type Role = (bool, bool);

#[derive(Clone, Default)]
pub struct KnownCertificates {
    /// By a quick keyed hash, which spares SHA-256 for a certificate that this worker has met. Each has the time until
    /// which it counts as logged.
    met: HashMap<u64, (Fingerprint, Timestamp)>,
    logged: Arc<Mutex<HashMap<(Fingerprint, Role), Timestamp>>>,
}

impl KnownCertificates {
    /// Gives the fingerprint, and whether the certificate is due to be logged.
    fn meet(&mut self, certificate: &[u8], role: Role, now: Timestamp) -> (Fingerprint, bool) {
        let key = self.met.hasher().hash_one((certificate, role));
        if let Some(&(fingerprint, _)) = self.met.get(&key).filter(|(_, until)| now < *until) {
            return (fingerprint, false);
        }
        let fingerprint = Sha256::digest(certificate).into();
        let mut logged = self.logged.lock().unwrap_or_else(PoisonError::into_inner);
        if logged.len() >= MAX_KNOWN {
            logged.clear();
        }
        if self.met.len() >= MAX_KNOWN {
            self.met.clear();
        }
        let until = logged.entry((fingerprint, role)).or_default();
        let is_due = *until <= now;
        if is_due {
            *until = now.plus_seconds(SECONDS_KNOWN);
        }
        self.met.insert(key, (fingerprint, *until));
        (fingerprint, is_due)
    }
}

impl Scribe<'_> {
    /// Logs a certificate unless it is known, and gives its fingerprint.
    pub(super) fn certificate(&mut self, encoded: &[u8], is_own: bool, direction: Direction) -> Fingerprint {
        let (time, from_client) = (self.sent[direction], direction == Direction::ToServer);
        let (fingerprint, is_due) = self.recall.certificates.meet(encoded, (is_own, from_client), time);
        if is_due && let Some(certificate) = Certificate::read(encoded) {
            self.logs.row(Table::X509, time, &mut |row| {
                certificate.write(row.put(Hex(fingerprint)));
                row.put(is_own).put(from_client);
            });
        }
        fingerprint
    }
}

struct Certificate<'a> {
    version: i64,
    serial: &'a [u8],
    signature: &'a [u8],
    issuer: &'a [u8],
    validity: [DateTime; 2],
    subject: &'a [u8],
    key: Key,
    extensions: Ber<'a>,
}

#[derive(Default)]
struct Key {
    algorithm: String,
    kind: Option<&'static str>,
    bits: Option<usize>,
    exponent: Option<String>,
    curve: Option<&'static str>,
}

impl Key {
    fn read(mut info: Ber<'_>) -> Option<Self> {
        let mut parameters = info.enter(SEQUENCE)?;
        let (known, algorithm) = algorithm(parameters.content(OID)?);
        let key = info.content(BIT_STRING)?.get(1..)?;
        let mut this = Self { algorithm, ..Self::default() };
        match known {
            Some("rsaEncryption" | "rsassaPss") => {
                let mut numbers = Ber::new(key).enter(SEQUENCE)?;
                (this.kind, this.bits) = (Some("rsa"), numbers.content(INTEGER).map(bit_length));
                this.exponent = numbers.integer().map(|exponent| exponent.to_string());
            }
            Some("dsaEncryption") => {
                let prime = parameters.enter(SEQUENCE).and_then(|mut numbers| numbers.content(INTEGER));
                (this.kind, this.bits) = (Some("dsa"), prime.map(bit_length));
            }
            Some("id-ecPublicKey") => {
                let named = parameters.content(OID).map(|oid| Oid(oid).to_string());
                let curve = CURVES.iter().find(|(oid, ..)| Some(*oid) == named.as_deref());
                (this.curve, this.bits) = curve.map(|&(_, name, bits)| (name, bits)).unzip();
                this.kind = Some("ecdsa");
            }
            _ => (this.kind, this.bits) = (known, known.and(Some(8 * key.len()))),
        }
        Some(this)
    }
}

/// Its name if it is known, and its text in any case.
fn algorithm(oid: &[u8]) -> (Option<&'static str>, String) {
    let dotted = Oid(oid).to_string();
    let known = ALGORITHMS.iter().find(|(known, _)| *known == dotted).map(|&(_, name)| name);
    (known, known.map_or(dotted, str::to_owned))
}

fn without_leading_zeros(number: &[u8]) -> &[u8] {
    &number[number.iter().position(|&byte| byte != 0).unwrap_or(number.len().saturating_sub(1))..]
}

fn bit_length(number: &[u8]) -> usize {
    let number = without_leading_zeros(number);
    8 * number.len() - number.first().map_or(0, |first| first.leading_zeros() as usize)
}

impl<'a> Certificate<'a> {
    fn read(encoded: &'a [u8]) -> Option<Self> {
        let mut signed = Ber::new(encoded).enter(SEQUENCE)?.enter(SEQUENCE)?;
        Some(Self {
            version: signed.enter(ber::constructed(0)).map_or(Some(0), |mut it| it.integer())?.checked_add(1)?,
            serial: without_leading_zeros(signed.content(INTEGER)?),
            signature: signed.enter(SEQUENCE)?.content(OID)?,
            issuer: signed.content(SEQUENCE)?,
            validity: signed.enter(SEQUENCE).and_then(|mut it| Some([x509::time(&mut it)?, x509::time(&mut it)?]))?,
            subject: signed.content(SEQUENCE)?,
            key: Key::read(signed.enter(SEQUENCE)?).unwrap_or_default(),
            extensions: (signed.find(|member| member.tag == ber::constructed(3)))
                .and_then(|extensions| extensions.children().enter(SEQUENCE))
                .unwrap_or(Ber::new(&[])),
        })
    }

    /// The members of an extension whose value is a sequence.
    fn extension(&self, oid: &[u8]) -> Option<Ber<'a>> {
        let mut all = self.extensions.map(Element::children);
        all.find(|members| members.clone().content(OID) == Some(oid))?.last()?.children().enter(SEQUENCE)
    }

    fn write(&self, row: &mut Row<'_>) {
        row.put(self.version).put(hex::encode_upper(self.serial).as_str());
        for name in [self.subject, self.issuer] {
            row.put(Spelled(|out: &mut Vec<u8>| spell_name(name, out)));
        }
        for time in self.validity {
            let seconds = time.duration_since(DateTime::constant(1970, 1, 1, 0, 0, 0, 0)).as_secs();
            row.put(Timestamp::new(seconds.try_into().unwrap_or(0), 0));
        }
        let Key { algorithm: key_algorithm, kind, bits, exponent, curve } = &self.key;
        row.put(key_algorithm.as_str()).put(algorithm(self.signature).1.as_str());
        row.put(*kind).put(*bits).put(exponent.as_deref()).put(*curve);

        let names = self.extension(ALTERNATIVE_NAME).into_iter().flatten();
        let of_kind =
            |kind| names.clone().filter(move |name| name.tag == ber::primitive(kind)).map(|name| name.content);
        let [email, dns, uri, ip] = [1, 2, 6, 7].map(of_kind);
        let address = |bytes: &[u8]| {
            <[u8; 4]>::try_from(bytes).map(IpAddr::from).or(<[u8; 16]>::try_from(bytes).map(IpAddr::from)).ok()
        };
        row.put(List::unless_empty(dns)).put(List::unless_empty(uri)).put(List::unless_empty(email));
        row.put(List::unless_empty(ip.filter_map(address)));
        let mut constraints = self.extension(BASIC_CONSTRAINTS);
        row.put(constraints.as_mut().map(|members| members.boolean().unwrap_or(false)));
        row.put(constraints.and_then(|mut members| members.integer()));
    }
}

/// The form of RFC 2253: last part first, with signs and all beyond ASCII escaped.
fn spell_name(name: &[u8], out: &mut Vec<u8>) {
    let sets = Ber::new(name).enumerate();
    let parts: Vec<_> =
        sets.flat_map(|(at, set)| set.children().filter_map(x509::attribute).map(move |it| (at, it))).collect();
    let mut previous = None;
    for (set, (kind, value)) in parts.into_iter().rev() {
        out.extend(previous.replace(set).map(|previous| if previous == set { b'+' } else { b',' }));
        let Some(&(_, label)) = ATTRIBUTES.iter().find(|(known, _)| *known == kind) else {
            let _ = write!(
                out,
                "{}=#{:02X}{:02X}{}",
                Oid(kind),
                value.tag,
                value.content.len(),
                hex::encode_upper(value.content)
            );
            continue;
        };
        let _ = write!(out, "{}=", LABELS.iter().find(|(eve, _)| *eve == label).map_or(label, |&(_, own)| own));
        let mut text = Vec::new();
        x509::write_value(value, &mut text);
        for (at, &byte) in text.iter().enumerate() {
            let is_at_edge = (at == 0 && matches!(byte, b'#' | b' ')) || (at + 1 == text.len() && byte == b' ');
            match byte {
                _ if is_at_edge || b",+\"\\<>;".contains(&byte) => out.extend([b'\\', byte]),
                b' '..=b'~' => out.push(byte),
                _ => drop(write!(out, "\\{byte:02X}")),
            }
        }
    }
}
