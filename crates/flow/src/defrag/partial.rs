//! One datagram, some of whose fragments have arrived.

use std::ops::Range;

use wire::{Event, Fragment, Network, Packet, internet_checksum};

use super::guard::{Fit, Guard};
use super::{Datagram, by_family};
use crate::OsPolicy;
use crate::intervals::{Intervals, TooManyHoles};

const IPV6_HEADER: usize = 40;
const IPV6_FRAGMENT_HEADER: usize = 8;
/// How far back a duplicate is looked for: the fragments of the longest datagram on Ethernet.
const RECENT_FRAGMENTS: usize = 48;

pub(super) struct Partial {
    policy: OsPolicy,
    intervals: Intervals,
    /// The bytes that won a place, in order of arrival. Memory thus follows what was received, not
    /// the offsets that were claimed.
    bytes: Vec<u8>,
    /// Where each run of `bytes` goes. Later runs are written over earlier ones.
    places: Vec<Range<u16>>,
    headers: Option<Headers>,
    /// The extent of the foremost fragment that said it was the last.
    last: Option<Range<u64>>,
    fragments: usize,
    pub guard: Guard,
}

/// The link and IP headers of the first fragment, without any IPv6 fragment header.
struct Headers {
    bytes: Vec<u8>,
    ip_offset: usize,
    is_ipv4: bool,
}

impl Partial {
    pub fn new(policy: OsPolicy) -> Self {
        let (intervals, bytes, places, guard) = Default::default();
        Self { policy, intervals, bytes, places, headers: None, last: None, fragments: 0, guard }
    }

    /// Whether there is more to it than the latest fragment.
    pub fn has_history(&self) -> bool {
        self.fragments > 1 || self.guard.is_condemned
    }

    pub fn emptied_and_barred(self) -> Self {
        let mut empty = Self::new(self.policy);
        empty.guard.condemn();
        empty
    }

    pub fn fragments(&self) -> usize {
        self.fragments
    }

    pub fn heap_size(&self) -> usize {
        self.intervals.heap_size()
            + self.bytes.capacity()
            + self.places.capacity() * size_of::<Range<u16>>()
            + self.headers.as_ref().map_or(0, |headers| headers.bytes.capacity())
    }

    pub fn add(&mut self, packet: &mut Packet<'_>, fragment: &Fragment<'_>) -> Result<(), TooManyHoles> {
        let (start, end) = (usize::from(fragment.offset), usize::from(fragment.offset) + fragment.data.len());
        let counted_header = if let Network::Ipv4(ip) = packet.network { ip.header_length() } else { 0 };
        if counted_header + end > usize::from(u16::MAX) {
            packet.events.insert(by_family(packet, Event::Ipv4FragPktTooLarge, Event::Ipv6FragPktTooLarge));
            self.guard.is_barred = true;
            return Ok(());
        }
        if packet.src.is_ipv6() && fragment.more && !fragment.data.len().is_multiple_of(8) {
            packet.events.insert(Event::Ipv6FragInvalidLength);
        }

        let new = start as u64..end as u64;
        let (mut overlaps, mut is_first) = (false, false);
        let furthest = self.intervals.blocks().last().map_or(0, |block| block.end);
        let repeats = new.start < furthest && self.latest_bytes(&new) == Some(fragment.data);
        self.intervals.insert(new.clone(), |part, earlier| {
            overlaps |= earlier.is_some();
            let wins = earlier.is_none_or(|earlier| replaces(self.policy, &new, earlier));
            if wins && let Some(bytes) = fragment.data.get(part.start as usize - start..part.end as usize - start) {
                is_first |= part.start == 0;
                self.bytes.extend_from_slice(bytes);
                self.places.push(part.start as u16..part.end as u16);
            }
            wins
        })?;
        self.fragments += 1;
        self.guard.watch(packet, fragment, &Fit { overlaps, repeats, furthest, last: self.last.clone() });
        if overlaps {
            packet.events.insert(by_family(packet, Event::Ipv4FragOverlap, Event::Ipv6FragOverlap));
        }
        if is_first {
            self.headers = Headers::of(packet, fragment);
        }
        if !fragment.more && self.last.as_ref().is_none_or(|last| new.start < last.start) {
            self.last = Some(new);
        }
        Ok(())
    }

    /// The bytes of a recent fragment with just this extent.
    fn latest_bytes(&self, extent: &Range<u64>) -> Option<&[u8]> {
        let mut earlier = self.bytes.as_slice();
        self.places.iter().rev().take(RECENT_FRAGMENTS).find_map(|place| {
            let run = earlier.split_off(earlier.len().checked_sub(place.len())?..)?;
            (*extent == (place.start.into()..place.end.into())).then_some(run)
        })
    }

    pub fn is_complete(&self) -> bool {
        let held = self.intervals.blocks().first();
        held.zip(self.last.as_ref()).is_some_and(|(held, last)| held.start == 0 && held.end >= last.end)
    }

    /// Puts a complete datagram together, unless it is too long for its own length field.
    pub fn assemble(self) -> Option<Datagram> {
        let Headers { bytes: mut frame, ip_offset, is_ipv4 } = self.headers?;
        let (header_end, length) = (frame.len(), self.last?.end as usize);
        frame.resize(header_end + self.intervals.blocks().last()?.end as usize, 0);
        let (headers, payload) = frame.split_at_mut(header_end);
        let mut bytes = self.bytes.as_slice();
        for place in self.places {
            let run = bytes.split_off(..place.len())?;
            payload.get_mut(usize::from(place.start)..usize::from(place.end))?.copy_from_slice(run);
        }

        let ip = headers.get_mut(ip_offset..)?;
        if is_ipv4 {
            set_field(ip, 2, ip.len() + length)?;
            set_field(ip, 6, 0)?;
            set_field(ip, 10, 0)?;
            set_field(ip, 10, internet_checksum(ip).into())?;
        } else {
            set_field(ip, 4, ip.len().checked_sub(IPV6_HEADER)? + length)?;
        }
        frame.truncate(header_end + length);
        Some(Datagram { frame, ip_offset, is_barred: self.guard.is_barred })
    }
}

fn set_field(header: &mut [u8], at: usize, value: usize) -> Option<()> {
    *header.get_mut(at..)?.first_chunk_mut()? = u16::try_from(value).ok()?.to_be_bytes();
    Some(())
}

impl Headers {
    fn of(packet: &Packet<'_>, fragment: &Fragment<'_>) -> Option<Self> {
        let offset_of = |part: &[u8]| packet.data.element_offset(part.first()?);
        let payload_offset = offset_of(fragment.data)?;
        match packet.network {
            Network::Ipv4(ip) => {
                let bytes = packet.data.get(..payload_offset)?.to_vec();
                Some(Self { bytes, ip_offset: offset_of(ip.datagram)?, is_ipv4: true })
            }
            Network::Ipv6(ip) => {
                let ip_offset = offset_of(ip.datagram)?;
                let mut bytes = packet.data.get(..payload_offset.checked_sub(IPV6_FRAGMENT_HEADER)?)?.to_vec();
                // The header before the fragment header must now name what came after it.
                let offsets = ip.extension_headers().filter_map(|header| offset_of(header.bytes));
                let next_header_field = offsets.filter(|&at| at < bytes.len()).last().unwrap_or(ip_offset + 6);
                *bytes.get_mut(next_header_field)? = fragment.protocol;
                Some(Self { bytes, ip_offset, is_ipv4: false })
            }
            Network::Arp(_) | Network::None => None,
        }
    }
}

/// Whether a host keeps a new fragment's bytes where it overlaps an earlier one, after Novak's
/// "Target-Based Fragmentation Reassembly".
pub(super) fn replaces(policy: OsPolicy, new: &Range<u64>, earlier: &Range<u64>) -> bool {
    use OsPolicy::*;
    match policy {
        Bsd | Hpux10 | Irix => new.start < earlier.start,
        BsdRight => new.start >= earlier.start,
        Linux | OldLinux => new.start <= earlier.start,
        Solaris => new.start < earlier.start && new.end >= earlier.end,
        Windows | Vista | Windows2k3 => new.start < earlier.start && new.end > earlier.end,
        First | Macos | OldSolaris | Hpux11 => false,
        Last => true,
    }
}
