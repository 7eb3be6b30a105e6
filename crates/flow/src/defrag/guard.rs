//! Inline, which fragments may be forwarded.
//!
//! Fragments go on as they come, and only the one that completes a datagram can be held back by a rule. That is sound
//! only while the receiver's queue holds what ours does. So a fragment that hosts would treat differently is barred,
//! and so is every later one that could join pieces which may still be waiting there.

use std::ops::Range;

use wire::{Checksum, Fragment, Packet, Timestamp};

/// No host gives up a datagram sooner than this many seconds after its first fragment.
const SHORTEST_TIMEOUT: u64 = 5;

#[derive(Default)]
pub(super) struct Guard {
    /// The time and the time to live of the first fragment to arrive.
    first: Option<(Timestamp, Option<u8>)>,
    /// The receiver may have missed a fragment, and so may be left holding the others.
    pub is_doubtful: bool,
    pub is_barred: bool,
    /// It was barred on account of fragments that are no longer held.
    pub is_condemned: bool,
}

/// How a fragment relates to those before it.
pub(super) struct Fit {
    pub overlaps: bool,
    /// It repeats one of them exactly.
    pub repeats: bool,
    /// The offset after the furthest byte held.
    pub furthest: u64,
    /// The extent of the one that said it was the last.
    pub last: Option<Range<u64>>,
}

impl Guard {
    pub fn condemn(&mut self) {
        (self.is_barred, self.is_condemned) = (true, true);
    }

    pub fn watch(&mut self, packet: &Packet<'_>, fragment: &Fragment<'_>, fit: &Fit) {
        let (since, ttl) = *self.first.get_or_insert((packet.time, packet.ttl()));
        let end = u64::from(fragment.offset) + fragment.data.len() as u64;
        let moves_end = match &fit.last {
            Some(last) => end > last.end || fragment.more == (end == last.end),
            None => !fragment.more && (fit.overlaps || end < fit.furthest),
        };
        let is_ragged = fragment.data.is_empty() || fragment.more && !fragment.data.len().is_multiple_of(8);
        self.is_barred |= fit.overlaps && !fit.repeats || moves_end || is_ragged;
        self.is_doubtful |= fit.overlaps
            || packet.ttl() != ttl
            || packet.time >= since.plus_seconds(SHORTEST_TIMEOUT)
            || packet.ipv4_checksum() == Some(Checksum::Invalid);
    }
}
