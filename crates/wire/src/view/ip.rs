//! IPv4 and IPv6.

use super::{field, fields};
use crate::bytes::{after, up_to};
use crate::{Address, protocol};

#[derive(Clone, Copy, Debug)]
pub struct Ipv4<'a> {
    pub(crate) fixed: &'a [u8; 20],
    /// Header and payload, without link padding.
    pub datagram: &'a [u8],
}

impl<'a> Ipv4<'a> {
    /// The first byte of a header of twenty bytes.
    pub(crate) const WITHOUT_OPTIONS: u8 = 0x45;

    #[inline]
    pub fn has_options(&self) -> bool {
        self.fixed[0] != Self::WITHOUT_OPTIONS
    }

    fields! {
        tos: u8 @ 1;
        total_length: u16 @ 2;
        id: u16 @ 4;
        flags_and_offset: u16 @ 6;
        ttl: u8 @ 8;
        protocol: u8 @ 9;
        checksum: u16 @ 10;
    }

    #[inline]
    pub fn header_length(&self) -> usize {
        usize::from(self.fixed[0] & 0x0f) * 4
    }

    /// The header with its options.
    #[inline]
    pub fn header(&self) -> &'a [u8] {
        up_to(self.datagram, self.header_length())
    }

    #[inline]
    pub fn payload(&self) -> &'a [u8] {
        after(self.datagram, self.header_length())
    }

    #[inline]
    pub fn src(&self) -> Address {
        field::<4, _>(self.fixed, 12).into()
    }

    #[inline]
    pub fn dst(&self) -> Address {
        field::<4, _>(self.fixed, 16).into()
    }

    #[inline]
    pub fn reserved_flag(&self) -> bool {
        self.flags_and_offset() & 0x8000 != 0
    }

    #[inline]
    pub fn dont_fragment(&self) -> bool {
        self.flags_and_offset() & 0x4000 != 0
    }

    #[inline]
    pub fn more_fragments(&self) -> bool {
        self.flags_and_offset() & 0x2000 != 0
    }

    #[inline]
    pub fn is_fragment(&self) -> bool {
        self.flags_and_offset() & 0x3fff != 0
    }

    /// In bytes.
    #[inline]
    pub fn fragment_offset(&self) -> u16 {
        self.flags_and_offset() << 3
    }

    /// The options, up to the end-of-list option or the first that is malformed.
    pub fn options(&self) -> impl Iterator<Item = IpOption<'a>> + use<'a> {
        let mut rest = after(self.header(), self.fixed.len());
        std::iter::from_fn(move || IpOption::take(&mut rest))
    }
}

/// An IPv4 or TCP option: the two share a layout.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct IpOption<'a> {
    pub kind: u8,
    /// What follows the kind and length bytes.
    pub data: &'a [u8],
}

impl<'a> IpOption<'a> {
    pub const END: u8 = 0;
    pub const NO_OPERATION: u8 = 1;
    pub const RECORD_ROUTE: u8 = 7;
    pub const QUICK_START: u8 = 25;
    pub const TIMESTAMP: u8 = 68;
    pub const SECURITY: u8 = 130;
    pub const LOOSE_SOURCE_ROUTE: u8 = 131;
    pub const EXTENDED_SECURITY: u8 = 133;
    pub const COMMERCIAL_SECURITY: u8 = 134;
    pub const STREAM_ID: u8 = 136;
    pub const STRICT_SOURCE_ROUTE: u8 = 137;
    pub const ROUTER_ALERT: u8 = 148;

    /// Takes the first option off `rest`. A malformed one is left there.
    #[inline]
    pub(crate) fn take(rest: &mut &'a [u8]) -> Option<Self> {
        let (kind, data, tail): (u8, &[u8], &[u8]) = match **rest {
            [Self::END, ..] => (Self::END, &[], &[]),
            [Self::NO_OPERATION, ..] => (Self::NO_OPERATION, &[], after(rest, 1)),
            [kind, length, ..] => (kind, rest.get(2..usize::from(length))?, after(rest, usize::from(length))),
            _ => return None,
        };
        *rest = tail;
        Some(Self { kind, data })
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Ipv6<'a> {
    pub(crate) fixed: &'a [u8; 40],
    /// Headers and payload, without link padding.
    pub datagram: &'a [u8],
}

impl<'a> Ipv6<'a> {
    fields! {
        payload_length: u16 @ 4;
        next_header: u8 @ 6;
        hop_limit: u8 @ 7;
    }

    pub fn traffic_class(&self) -> u8 {
        (u16::from_be_bytes(field(self.fixed, 0)) >> 4) as u8
    }

    pub fn flow_label(&self) -> u32 {
        u32::from_be_bytes(field(self.fixed, 0)) & 0x000f_ffff
    }

    #[inline]
    pub fn src(&self) -> Address {
        field::<16, _>(self.fixed, 8).into()
    }

    #[inline]
    pub fn dst(&self) -> Address {
        field::<16, _>(self.fixed, 24).into()
    }

    /// The header with its extension headers.
    pub fn header(&self) -> &'a [u8] {
        let extensions: usize = self.extension_headers().map(|header| header.bytes.len()).sum();
        up_to(self.datagram, self.fixed.len() + extensions)
    }

    /// What follows the fixed header.
    #[inline]
    pub fn payload(&self) -> &'a [u8] {
        after(self.datagram, self.fixed.len())
    }

    /// The extension headers that are whole, up to and including that of a true fragment.
    pub fn extension_headers(&self) -> impl Iterator<Item = ExtensionHeader<'a>> + use<'a> {
        let (mut kind, mut rest) = (self.next_header(), self.payload());
        std::iter::from_fn(move || {
            let header = ExtensionHeader::first(kind, rest)?;
            let fragmented = header.fragment().is_some_and(|(_, offset, more)| offset != 0 || more);
            kind = header.next_header();
            rest = if fragmented { &[] } else { after(rest, header.bytes.len()) };
            Some(header)
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ExtensionHeader<'a> {
    /// Its protocol number.
    pub kind: u8,
    /// All of it: at least eight bytes.
    pub bytes: &'a [u8],
}

impl<'a> ExtensionHeader<'a> {
    #[inline]
    pub(crate) fn is_extension(kind: u8) -> bool {
        use protocol::*;
        matches!(
            kind,
            HOP_BY_HOP | ROUTING | FRAGMENT | AUTHENTICATION | DESTINATION_OPTIONS | MOBILITY | HOST_IDENTITY | SHIM6
        )
    }

    /// The header that `data` starts with, if `kind` is that of an extension and it is whole.
    pub(crate) fn first(kind: u8, data: &'a [u8]) -> Option<Self> {
        let units = usize::from(*data.get(1).filter(|_| Self::is_extension(kind))?);
        let length = match kind {
            protocol::FRAGMENT => 8,
            protocol::AUTHENTICATION => (units + 2) * 4,
            _ => (units + 1) * 8,
        };
        Some(Self { kind, bytes: data.get(..length)? })
    }

    pub fn next_header(&self) -> u8 {
        self.bytes.first().copied().unwrap_or(protocol::NO_NEXT_HEADER)
    }

    /// Of a fragment header: the identification, the offset in bytes, and whether more follow.
    pub fn fragment(&self) -> Option<(u32, u16, bool)> {
        let fixed: &[u8; 8] = self.bytes.first_chunk().filter(|_| self.kind == protocol::FRAGMENT)?;
        let position = u16::from_be_bytes(field(fixed, 2));
        Some((u32::from_be_bytes(field(fixed, 4)), position & !7, position & 1 != 0))
    }
}
