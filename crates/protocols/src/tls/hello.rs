//! ClientHello and ServerHello, for TLS and for QUIC.
//!
//! A hello keeps what rules, logs and fingerprints read, in one small buffer. Key shares, tickets
//! and padding, which make up most of its size, are left out.

use std::cell::OnceCell;

use flow::Direction;

use super::version::{self, TLS_1_2};
use crate::framing::Reader;

pub mod extension {
    pub const SERVER_NAME: u16 = 0;
    pub const GROUPS: u16 = 10;
    pub const POINT_FORMATS: u16 = 11;
    pub const SIGNATURE_ALGORITHMS: u16 = 13;
    pub const ALPN: u16 = 16;
    pub const SESSION_TICKET: u16 = 35;
    pub const PRE_SHARED_KEY: u16 = 41;
    pub const EARLY_DATA: u16 = 42;
    pub const VERSIONS: u16 = 43;
    /// Its number until draft 23 of TLS 1.3.
    pub const OLD_KEY_SHARE: u16 = 40;
    pub const KEY_SHARE: u16 = 51;
}

const RANDOM: usize = 32;
const MAX_SERVER_NAME: usize = 255;
/// Enough for what is kept of a browser's hello.
const USUAL_SIZE: usize = 320;
const BAD_LENGTH: &str = "HANDSHAKE_INVALID_LENGTH";

#[derive(Clone, Debug, Default)]
pub struct Hello {
    /// The random, session id and ciphers, then each extension's type and, after its length, its value.
    kept: Vec<u8>,
    session_id_length: u8,
    ciphers_length: u16,
    /// Where the server name and the list of protocols lie in `kept`, as start and length.
    server_name: (u32, u8),
    protocols: (u32, u16),
    /// Bit `n` is set where extension `n` is present, for the low numbers.
    present: u64,
    pub legacy_version: u16,
    /// What `supported_versions` prefers or selects.
    pub version: Option<u16>,
    /// The group that a server selects.
    pub key_share: Option<u16>,
    /// The event for what stopped the reading short, or for a repeated server name.
    pub fault: Option<&'static str>,
    /// Rules and logs ask for it several times, and always for the direction that the hello travelled in.
    pub(super) ja3: OnceCell<Box<Ja3>>,
}

#[derive(Clone, Debug)]
pub(super) struct Ja3 {
    pub text: Box<[u8]>,
    pub hash: [u8; 32],
}

/// Whether a value is one of those that RFC 8701 reserves to keep peers tolerant.
pub(super) fn is_grease(value: u16) -> bool {
    value & 0x0f0f == 0x0a0a && value >> 8 == value & 0xff
}

/// The 16-bit values of a list, less the reserved ones.
fn words(list: &[u8]) -> impl Iterator<Item = u16> + Clone {
    list.as_chunks().0.iter().map(|&pair| u16::from_be_bytes(pair)).filter(|&value| !is_grease(value))
}

/// The names in the value of an ALPN extension.
pub fn protocols(list: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut reader = Reader::new(list);
    std::iter::from_fn(move || reader.sized(1)).filter(|name| !name.is_empty())
}

impl Hello {
    /// Reads as much of a hello's body as is valid.
    pub fn parse(body: &[u8], direction: Direction) -> Self {
        let mut hello = Self { kept: Vec::with_capacity(body.len().min(USUAL_SIZE)), ..Self::default() };
        let mut reader = Reader::new(body);
        let outcome = hello.read_fixed_part(&mut reader, direction).ok_or(BAD_LENGTH);
        if let Err(fault) = outcome.and_then(|()| hello.read_extensions(reader, direction)) {
            hello.fault = Some(fault);
        }
        hello
    }

    fn read_fixed_part(&mut self, reader: &mut Reader<'_>, direction: Direction) -> Option<()> {
        self.legacy_version = reader.u16()?;
        self.kept.extend_from_slice(&reader.array::<RANDOM>()?);
        // Until draft 22, a TLS 1.3 server sent neither a session id nor a compression method.
        let short_form = direction == Direction::ToClient && version::is_1_3(self.legacy_version);
        if !short_form {
            let session_id = reader.sized(1)?;
            self.kept.extend_from_slice(session_id);
            self.session_id_length = session_id.len() as u8;
        }
        let ciphers = if direction == Direction::ToServer { reader.sized(2)? } else { reader.take(2)? };
        self.kept.extend_from_slice(ciphers);
        self.ciphers_length = ciphers.len() as u16;
        match direction {
            Direction::ToServer => reader.sized(1).map(drop),
            Direction::ToClient => reader.skip(usize::from(!short_form)),
        }
    }

    fn read_extensions(&mut self, mut reader: Reader<'_>, direction: Direction) -> Result<(), &'static str> {
        if reader.len() < 2 {
            return Ok(());
        }
        let mut list = Reader::new(reader.sized(2).ok_or(BAD_LENGTH)?);
        while !list.is_empty() {
            let (kind, body) = list.u16().zip(list.sized(2)).ok_or(BAD_LENGTH)?;
            let value = if body.is_empty() { body } else { self.read_extension(kind, body, direction)? };
            let [kind_bytes, length] = [kind, value.len() as u16].map(u16::to_be_bytes);
            self.kept.extend_from_slice(&[kind_bytes[0], kind_bytes[1], length[0], length[1]]);
            if !value.is_empty() {
                self.kept.extend_from_slice(value);
            }
            self.present |= 1_u64.unbounded_shl(kind.into());
        }
        Ok(())
    }

    /// The part of an extension's body that is to be kept.
    #[inline]
    fn read_extension<'a>(
        &mut self,
        kind: u16,
        body: &'a [u8],
        direction: Direction,
    ) -> Result<&'a [u8], &'static str> {
        let mut reader = Reader::new(body);
        let kept_at = self.kept.len() as u32 + 4;
        match kind {
            extension::SERVER_NAME => {
                let [_, _, name_type] = reader.array().ok_or(BAD_LENGTH)?;
                if name_type != 0 {
                    return Err("INVALID_SNI_TYPE");
                }
                let length = reader.u16().ok_or(BAD_LENGTH)?.into();
                let name = reader.take(length).filter(|_| (1..=MAX_SERVER_NAME).contains(&length));
                let name = name.ok_or("INVALID_SNI_LENGTH")?;
                match self.server_name() {
                    Some(_) => self.fault = Some("MULTIPLE_SNI_EXTENSIONS"),
                    None => self.server_name = (kept_at, name.len() as u8),
                }
                Ok(name)
            }
            extension::ALPN => {
                let list = reader.sized(2).ok_or(BAD_LENGTH)?;
                let mut names = Reader::new(list);
                while !names.is_empty() {
                    names.sized(1).ok_or(BAD_LENGTH)?;
                }
                self.protocols = (kept_at, list.len() as u16);
                Ok(list)
            }
            extension::VERSIONS if direction == Direction::ToClient => {
                self.version = Some(reader.u16().ok_or(BAD_LENGTH)?);
                Ok(&body[..2])
            }
            extension::VERSIONS => {
                let list = reader.sized(1).ok_or(BAD_LENGTH)?;
                self.version = words(list).find(|&version| version::is_known(version));
                Ok(list)
            }
            extension::KEY_SHARE | extension::OLD_KEY_SHARE if direction == Direction::ToClient => {
                self.key_share = reader.u16();
                Ok(&[])
            }
            extension::GROUPS | extension::SIGNATURE_ALGORITHMS => reader.sized(2).ok_or(BAD_LENGTH),
            extension::POINT_FORMATS => reader.sized(1).ok_or(BAD_LENGTH),
            _ => Ok(&[]),
        }
    }

    fn part(&self, start: usize, length: usize) -> &[u8] {
        self.kept.get(start..start + length).unwrap_or_default()
    }

    pub fn random(&self) -> Option<&[u8; RANDOM]> {
        self.kept.first_chunk()
    }

    pub fn session_id(&self) -> &[u8] {
        self.part(RANDOM, self.session_id_length.into())
    }

    pub fn ciphers(&self) -> impl Iterator<Item = u16> + Clone {
        words(self.part(RANDOM + usize::from(self.session_id_length), self.ciphers_length.into()))
    }

    /// Each extension's type, reserved ones too, with what was kept of it.
    pub fn all_extensions(&self) -> impl Iterator<Item = (u16, &[u8])> + Clone {
        let start = RANDOM + usize::from(self.session_id_length) + usize::from(self.ciphers_length);
        let mut reader = Reader::new(self.kept.get(start..).unwrap_or_default());
        std::iter::from_fn(move || Some((reader.u16()?, reader.sized(2)?)))
    }

    pub fn extensions(&self) -> impl Iterator<Item = u16> + Clone {
        self.all_extensions().map(|(kind, _)| kind).filter(|&kind| !is_grease(kind))
    }

    /// Whether it has one of the extensions named in [`extension`].
    pub fn has(&self, kind: u16) -> bool {
        self.present >> kind & 1 != 0
    }

    pub(super) fn value(&self, kind: u16) -> &[u8] {
        self.all_extensions().find(|&(found, _)| found == kind).map_or(&[], |(_, value)| value)
    }

    /// The items of an extension that is a list of 16-bit values.
    pub(super) fn list(&self, kind: u16) -> impl Iterator<Item = u16> + Clone {
        words(self.value(kind))
    }

    pub fn server_name(&self) -> Option<&[u8]> {
        let (start, length) = self.server_name;
        (length > 0).then(|| self.part(start as usize, length.into()))
    }

    /// The application protocols offered or selected.
    pub fn protocols(&self) -> impl Iterator<Item = &[u8]> {
        protocols(self.part(self.protocols.0 as usize, self.protocols.1.into()))
    }

    /// The version that a server selects.
    pub(super) fn chosen_version(&self) -> u16 {
        self.version.unwrap_or(self.legacy_version)
    }

    /// The newest version on offer.
    pub(super) fn highest_version(&self) -> u16 {
        let offered = self.list(extension::VERSIONS).filter(|&offer| offer > TLS_1_2 || offer > self.legacy_version);
        offered.max().unwrap_or(self.legacy_version)
    }
}
