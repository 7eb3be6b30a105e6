//! X.509 certificates (RFC 5280): checked once, and turned into text only on demand.

use std::io::Write;
use std::ops::Range;

use jiff::civil::DateTime;
use sha1::{Digest, Sha1};

use crate::framing::Reader;
use crate::framing::ber::{self, BIT_STRING, Ber, Element, INTEGER, OID, Oid, SEQUENCE, SET};

const UTC_TIME: u8 = 0x17;
const GENERALIZED_TIME: u8 = 0x18;
const BMP_STRING: u8 = 0x1e;
pub(super) const ALTERNATIVE_NAME: &[u8] = b"\x55\x1d\x11";
const COMMON_NAME: &[u8] = b"\x55\x04\x03";
const MAX_ALTERNATIVE_NAMES: usize = 4096;

const BAD_DER: &str = "CERTIFICATE_INVALID_DER";
const BAD_ALGORITHM: &str = "CERTIFICATE_INVALID_ALGORITHMIDENTIFIER";
const BAD_NAME: &str = "CERTIFICATE_INVALID_X509NAME";

/// The labels of attribute types, commonest first.
pub(super) const ATTRIBUTES: &[(&[u8], &str)] = &[
    (COMMON_NAME, "CN"),
    (b"\x55\x04\x06", "C"),
    (b"\x55\x04\x0a", "O"),
    (b"\x55\x04\x0b", "OU"),
    (b"\x55\x04\x08", "ST"),
    (b"\x55\x04\x07", "L"),
    (b"\x2a\x86\x48\x86\xf7\x0d\x01\x09\x01", "Email"),
    (b"\x09\x92\x26\x89\x93\xf2\x2c\x64\x01\x19", "DC"),
    (b"\x55\x04\x04", "surname"),
    (b"\x55\x04\x05", "serialNumber"),
    (b"\x55\x04\x09", "streetAddress"),
    (b"\x55\x04\x0c", "title"),
    (b"\x55\x04\x0d", "description"),
    (b"\x55\x04\x0e", "searchGuide"),
    (b"\x55\x04\x0f", "businessCategory"),
    (b"\x55\x04\x10", "postalAddress"),
    (b"\x55\x04\x11", "postalCode"),
    (b"\x55\x04\x29", "name"),
    (b"\x55\x04\x2a", "givenName"),
    (b"\x55\x04\x2b", "initials"),
    (b"\x55\x04\x2c", "generationQualifier"),
    (b"\x55\x04\x2d", "uniqueIdentifier"),
    (b"\x55\x04\x2e", "dnQualifier"),
    (ALTERNATIVE_NAME, "subjectAltName"),
    (b"\x09\x92\x26\x89\x93\xf2\x2c\x64\x01\x01", "uid"),
    (b"\x2a\x86\x48\x86\xf7\x0d\x01\x09\x02", "unstructuredName"),
    (b"\x2b\x06\x01\x04\x01\x82\x37\x3c\x02\x01\x01", "msJurisdictionLocality"),
    (b"\x2b\x06\x01\x04\x01\x82\x37\x3c\x02\x01\x02", "msJurisdictionStateOrProvince"),
    (b"\x2b\x06\x01\x04\x01\x82\x37\x3c\x02\x01\x03", "msJurisdictionCountry"),
];

/// One side's certificates, with the parts of the first, which is its own.
#[derive(Debug)]
pub struct Chain {
    /// Each certificate after its 24-bit length.
    bytes: Box<[u8]>,
    serial: Range<usize>,
    issuer: Range<usize>,
    subject: Range<usize>,
    alternative_names: Range<usize>,
    pub not_before: DateTime,
    pub not_after: DateTime,
}

fn certificates(list: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut reader = Reader::new(list);
    std::iter::from_fn(move || reader.sized(3))
}

impl Chain {
    /// Reads the list in a Certificate message, and raises events for its faults.
    pub fn parse(list: &[u8], mut raise: impl FnMut(&'static str)) -> Option<Self> {
        if certificates(list).map(|certificate| 3 + certificate.len()).sum::<usize>() < list.len() {
            raise("INVALID_CERTIFICATE");
        }
        let chain = Self::read(list, certificates(list).next()?).map_err(&mut raise).ok()?;
        if chain.general_names().nth(MAX_ALTERNATIVE_NAMES).is_some() {
            raise("TOO_MANY_SUBJECT_ALTERNATIVE_NAMES");
        }
        Some(chain)
    }

    fn read(list: &[u8], own: &[u8]) -> Result<Self, &'static str> {
        let place = |part: &[u8]| {
            let start = part.as_ptr().addr() - list.as_ptr().addr();
            start..start + part.len()
        };
        let mut outer = envelope(&mut Ber::new(own))?;
        let mut signed = envelope(&mut outer)?;
        if let Some(mut version) = signed.enter(ber::constructed(0)) {
            version.integer().ok_or("CERTIFICATE_INVALID_VERSION")?;
        }
        let serial = signed.content(INTEGER).ok_or("CERTIFICATE_INVALID_SERIAL")?;
        algorithm(&mut signed).ok_or(BAD_ALGORITHM)?;
        let issuer = name(&mut signed).ok_or(BAD_NAME)?;
        let mut validity = signed.enter(SEQUENCE).ok_or(BAD_DER)?;
        let (not_before, not_after) = time(&mut validity).zip(time(&mut validity)).ok_or("CERTIFICATE_INVALID_DATE")?;
        let subject = name(&mut signed).ok_or(BAD_NAME)?;
        algorithm(&mut signed.enter(SEQUENCE).ok_or(BAD_DER)?).ok_or(BAD_ALGORITHM)?;
        let alternative_names = match signed.find(|member| member.tag == ber::constructed(3)) {
            Some(extensions) => alternative_names(extensions).ok_or("CERTIFICATE_INVALID_EXTENSIONS")?,
            None => None,
        };
        algorithm(&mut outer).ok_or(BAD_ALGORITHM)?;
        outer.tagged(BIT_STRING).ok_or(BAD_DER)?;
        Ok(Self {
            bytes: list.into(),
            serial: place(serial),
            issuer: place(issuer),
            subject: place(subject),
            alternative_names: alternative_names.map_or(0..0, place),
            not_before,
            not_after,
        })
    }

    fn part(&self, range: &Range<usize>) -> &[u8] {
        self.bytes.get(range.clone()).unwrap_or_default()
    }

    pub fn certificates(&self) -> impl Iterator<Item = &[u8]> {
        certificates(&self.bytes)
    }

    pub fn own(&self) -> &[u8] {
        self.certificates().next().unwrap_or_default()
    }

    pub fn write_subject(&self, text: &mut Vec<u8>) {
        write_name(self.part(&self.subject), text);
    }

    pub fn write_issuer(&self, text: &mut Vec<u8>) {
        write_name(self.part(&self.issuer), text);
    }

    pub fn write_serial(&self, text: &mut Vec<u8>) {
        write_pairs(self.part(&self.serial), b"0123456789ABCDEF", text);
    }

    pub fn write_fingerprint(&self, text: &mut Vec<u8>) {
        write_pairs(&Sha1::digest(self.own()), b"0123456789abcdef", text);
    }

    /// Whether the first certificate names that host: among its DNS names or, if it has none, as its common name.
    pub fn is_for(&self, host: &[u8]) -> bool {
        let parent = memchr::memchr(b'.', host).map(|dot| &host[dot..]);
        let fits = |name: &[u8]| match (name.strip_prefix(b"*"), parent) {
            (Some(suffix), Some(parent)) => suffix.eq_ignore_ascii_case(parent),
            _ => name.eq_ignore_ascii_case(host),
        };
        let mut names = self.general_names().filter(|name| name.tag == ber::primitive(2)).peekable();
        if names.peek().is_some() {
            return names.any(|name| fits(name.content));
        }
        let mut parts = Ber::new(self.part(&self.subject)).flat_map(Element::children).filter_map(attribute);
        parts.any(|(kind, value)| kind == COMMON_NAME && fits(value.content))
    }

    fn general_names(&self) -> Ber<'_> {
        Ber::new(self.part(&self.alternative_names))
    }

    pub fn alternative_names(&self) -> impl Iterator<Item = GeneralName<'_>> {
        self.general_names().take(MAX_ALTERNATIVE_NAMES).map(GeneralName)
    }
}

/// Enters one of the two outermost sequences, whose faults have events of their own.
fn envelope<'a>(members: &mut Ber<'a>) -> Result<Ber<'a>, &'static str> {
    let data = members.rest();
    members.enter(SEQUENCE).ok_or_else(|| match ber::measure(data) {
        Ok(length) if length > data.len() && ber::open(data).is_some() => "INVALID_CERTIFICATE",
        Ok(length) if length > data.len() => "CERTIFICATE_INVALID_LENGTH",
        _ => BAD_DER,
    })
}

fn algorithm(members: &mut Ber<'_>) -> Option<()> {
    members.enter(SEQUENCE)?.tagged(OID).map(drop)
}

pub(super) fn attribute(element: Element<'_>) -> Option<(&[u8], Element<'_>)> {
    let mut members = element.children();
    Some((members.content(OID)?, members.next()?))
}

/// The content of a distinguished name whose every attribute can be read.
fn name<'a>(members: &mut Ber<'a>) -> Option<&'a [u8]> {
    let content = members.content(SEQUENCE)?;
    let mut sets = Ber::new(content);
    while !sets.is_empty() {
        sets.enter(SET)?.try_for_each(|element| attribute(element).map(drop))?;
    }
    Some(content)
}

pub(super) fn time(members: &mut Ber<'_>) -> Option<DateTime> {
    let Element { tag, content } = members.next()?;
    let digits = content.iter().take_while(|byte| byte.is_ascii_digit()).count();
    let mut pairs = content[..digits].as_chunks().0.iter().map(|&[tens, ones]| ((tens & 15) * 10 + (ones & 15)) as i8);
    let year = match (tag, i16::from(pairs.next()?)) {
        (UTC_TIME, year @ ..50) => 2000 + year,
        (UTC_TIME, year) => 1900 + year,
        (GENERALIZED_TIME, century) => 100 * century + i16::from(pairs.next()?),
        _ => return None,
    };
    DateTime::new(year, pairs.next()?, pairs.next()?, pairs.next()?, pairs.next()?, pairs.next().unwrap_or(0), 0).ok()
}

/// The list of alternative names, if there is one; `None` where the extensions cannot be read.
fn alternative_names(extensions: Element<'_>) -> Option<Option<&[u8]>> {
    let mut list = extensions.children().enter(SEQUENCE)?;
    let mut names = None;
    while !list.is_empty() {
        let mut members = list.enter(SEQUENCE)?;
        if members.content(OID)? == ALTERNATIVE_NAME {
            names = members.last()?.children().content(SEQUENCE);
        }
    }
    Some(names)
}

fn write_pairs(bytes: &[u8], digits: &[u8; 16], text: &mut Vec<u8>) {
    let with_colon = |byte: &u8| [b':', digits[usize::from(byte >> 4)], digits[usize::from(byte & 15)]];
    text.extend(bytes.iter().flat_map(with_colon).skip(1));
}

/// Writes `C=US, O=Example + OU=Shared, CN=example.com`.
fn write_name(name: &[u8], text: &mut Vec<u8>) {
    let mut separator = "";
    for set in Ber::new(name) {
        for (kind, value) in set.children().filter_map(attribute) {
            text.extend_from_slice(std::mem::replace(&mut separator, " + ").as_bytes());
            match ATTRIBUTES.iter().find(|(known, _)| *known == kind) {
                Some((_, label)) => text.extend_from_slice(label.as_bytes()),
                None => drop(write!(text, "OID({})", Oid(kind))),
            }
            text.push(b'=');
            write_value(value, text);
        }
        if !separator.is_empty() {
            separator = ", ";
        }
    }
}

pub(super) fn write_value(Element { tag, content }: Element<'_>, text: &mut Vec<u8>) {
    match tag {
        // The string types whose characters are bytes.
        0x07 | 0x0c | 0x12..=0x16 | 0x19..=0x1b => text.extend_from_slice(content),
        BMP_STRING => {
            let units: Vec<u16> = content.as_chunks().0.iter().map(|&pair| u16::from_be_bytes(pair)).collect();
            text.extend_from_slice(String::from_utf16_lossy(&units).as_bytes());
        }
        _ => text.extend_from_slice(hex::encode_upper(content).as_bytes()),
    }
}

/// One alternative name.
pub struct GeneralName<'a>(Element<'a>);

impl GeneralName<'_> {
    /// Host names and URIs stand as they are. The other kinds are spelled as Suricata spells them.
    pub fn write(&self, text: &mut Vec<u8>) {
        let content = self.0.content;
        let mut members = self.0.children();
        // Writing to a vector cannot fail.
        let _ = match self.0.number() {
            2 | 6 => text.write_all(content),
            0 => write!(text, "OtherName({}, [...])", Oid(members.content(OID).unwrap_or_default())),
            1 => write!(text, "RFC822Name({})", String::from_utf8_lossy(content)),
            3 => write!(text, "X400Address(<unparsed>)"),
            4 => {
                text.extend_from_slice(b"DirectoryName(");
                write_name(members.content(SEQUENCE).unwrap_or_default(), text);
                write!(text, ")")
            }
            5 => write!(text, "EDIPartyName(<unparsed>)"),
            8 => write!(text, "RegisteredID({})", Oid(content)),
            _ => write!(text, "{content:?}"),
        };
    }
}
