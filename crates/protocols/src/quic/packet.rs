//! Packet headers: the long form of RFC 9000, and the two older forms of Google's QUIC.

use crate::framing::Reader;

pub const LONG_FORM: u8 = 0x80;
pub const FIXED_BIT: u8 = 0x40;
/// The public flags of Google's first header form.
const HAS_VERSION: u8 = 0x01;
const HAS_CONNECTION_ID: u8 = 0x08;

pub const VERSION_2: u32 = 0x6b33_43cf;
pub const VERSION_2_DRAFT: u32 = 0x709a_50c4;
const LONG_GOOGLE_VERSIONS: std::ops::RangeInclusive<u32> = u32::from_be_bytes(*b"Q044")..=u32::from_be_bytes(*b"Q046");

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Protected with keys that anyone can derive.
    Initial,
    Retry,
    /// Google's Initial, which is not encrypted at all.
    Plain,
    /// Nothing but the header can be read.
    Opaque,
}

#[derive(Clone, Copy, Debug)]
pub struct Packet<'a> {
    pub kind: Kind,
    pub version: u32,
    pub destination: &'a [u8],
    pub source: &'a [u8],
    pub header: &'a [u8],
    /// An Initial's starts with its packet number.
    pub payload: &'a [u8],
}

/// A number of 1, 2, 4 or 8 bytes, whose top two bits say which.
pub fn varint(reader: &mut Reader<'_>) -> Option<u64> {
    let first = reader.u8()?;
    let rest = reader.take((1 << (first >> 6)) - 1)?;
    Some(rest.iter().fold(u64::from(first & 0x3f), |value, &byte| value << 8 | u64::from(byte)))
}

/// Bytes that follow their length as a [`varint`].
pub fn counted<'a>(reader: &mut Reader<'a>) -> Option<&'a [u8]> {
    let length = varint(reader)?.try_into().ok()?;
    reader.take(length)
}

/// Whether the packet that starts with this byte names no version, as one after the handshake.
pub fn is_short(first: u8) -> bool {
    first & LONG_FORM == 0 && first & (FIXED_BIT | HAS_VERSION) != HAS_VERSION
}

/// 0 to 3 for Initial, 0-RTT, Handshake and Retry. Version 2 numbers the same types from 1.
pub fn long_type(first: u8, version: u32) -> u8 {
    (first >> 4).wrapping_sub(matches!(version, VERSION_2 | VERSION_2_DRAFT).into()) & 3
}

impl<'a> Packet<'a> {
    /// Splits off the first packet of a datagram; `None` where it is short or malformed.
    pub fn split(data: &'a [u8]) -> Option<(Self, &'a [u8])> {
        let mut reader = Reader::new(data);
        let first = reader.u8().filter(|&first| !is_short(first))?;
        let mut packet =
            Self { kind: Kind::Opaque, version: 0, destination: &[], source: &[], header: &[], payload: &[] };
        let length = if first & LONG_FORM == 0 {
            packet.read_public_header(first, &mut reader)?
        } else {
            packet.read_long_header(first, &mut reader)?
        };
        let (header, body) = data.split_at(data.len() - reader.len());
        let (payload, rest) = body.split_at(length.min(body.len()));
        Some((Self { header, payload, ..packet }, rest))
    }

    /// Gives the payload's length, as does [`Self::read_long_header`].
    fn read_public_header(&mut self, flags: u8, reader: &mut Reader<'a>) -> Option<usize> {
        self.destination = reader.take(if flags & HAS_CONNECTION_ID == 0 { 0 } else { 8 })?;
        self.version = reader.u32()?;
        reader.skip([1, 2, 4, 6][usize::from(flags >> 4 & 3)])?;
        self.kind = Kind::Plain;
        Some(reader.len())
    }

    fn read_long_header(&mut self, first: u8, reader: &mut Reader<'a>) -> Option<usize> {
        self.version = reader.u32()?;
        let kind = long_type(first, self.version);
        if LONG_GOOGLE_VERSIONS.contains(&self.version) {
            let lengths = reader.u8()?;
            let [destination, source] =
                [lengths >> 4, lengths & 15].map(|n| if n == 0 { 0 } else { usize::from(n) + 3 });
            reader.skip(destination + source + usize::from(first & 3) + 1)?;
            self.kind = if kind == 0 { Kind::Plain } else { Kind::Opaque };
            return Some(reader.len());
        }
        (self.destination, self.source) = (reader.sized(1)?, reader.sized(1)?);
        match kind {
            // A list of versions to choose from.
            _ if self.version == 0 => return Some(reader.len()),
            0 => self.kind = counted(reader).map(|_token| Kind::Initial)?,
            3 => {
                self.kind = Kind::Retry;
                return Some(reader.len());
            }
            _ => {}
        }
        varint(reader)?.try_into().ok()
    }
}
