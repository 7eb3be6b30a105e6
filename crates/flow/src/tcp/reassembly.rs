//! Putting an accepted segment's data in its stream.

use std::ops::Range;

use wire::tcp_flags::{ACK, FIN, RST, SYN, URG};

use super::StreamEvent::*;
use super::tracker::Step;
use super::{Refusal, TcpState, UrgentPolicy};
use crate::{Exception, OsPolicy};

impl Step<'_> {
    /// Stores the data, and says which directions the application layer should now read.
    #[inline]
    pub fn reassemble(&mut self) {
        let (segment, state) = (self.segment, self.session.state);
        let last_fin = segment.has(FIN) && state > TcpState::TimeWait;
        let own_only = self.session.inline || segment.has(RST) || last_fin && !segment.has(ACK);
        self.tracked.deliver_opposite = !own_only;
        self.tracked.deliver_own = own_only || last_fin || state == TcpState::Closed || self.session.one_sided;

        let stream = &self.session.streams[self.direction];
        if !segment.payload.is_empty() && !segment.has(RST) && !stream.depth_reached {
            self.session.first_data.get_or_insert(self.direction);
            if stream.is_wanted() {
                self.store();
            }
        }
    }

    #[inline]
    fn store(&mut self) {
        let (segment, direction) = (self.segment, self.direction);
        let start = self.session.streams[direction].offset_of(segment.seq + u32::from(segment.has(SYN)));
        let data = if segment.has(URG) { self.without_urgent_byte() } else { segment.payload };

        let base = self.session.streams[direction].base;
        let freed = (base as i64 - start).max(0) as usize;
        let Some(mut data) = data.get(freed..).filter(|rest| !rest.is_empty()) else {
            if !data.is_empty() {
                self.raise(ReassemblySegmentBeforeBaseSeq);
            }
            return;
        };
        let start = (start + freed as i64) as u64;
        let depth = u64::from(self.session.depth);
        if depth != 0 && start + data.len() as u64 > depth {
            data = data.get(..depth.saturating_sub(start) as usize).unwrap_or_default();
            // Inline, a segment that jumps ahead must not end the inspection of those before it.
            let stream = &self.session.streams[direction];
            let in_order = stream.buffer.blocks().first().filter(|block| block.start <= base);
            let reached = in_order.map_or(0, |block| block.end).max(self.session.acknowledged(direction));
            if !self.session.inline || start.min(depth) <= reached {
                self.reach_depth();
            }
            if data.is_empty() {
                return;
            }
        }
        if self.counters.reassembly_memory + data.len() as u64 > self.settings.reassembly_memcap {
            self.counters.segment_memcap += 1;
            self.tracked.exception = Some(Exception::ReassemblyMemcap);
            return self.raise(ReassemblyInsertMemcap);
        }
        self.insert(start, data);
    }

    #[inline]
    fn insert(&mut self, start: u64, data: &[u8]) {
        let new = start..start + data.len() as u64;
        // Inline, earlier data has been inspected and passed on already.
        let policy = if self.session.inline { OsPolicy::First } else { self.own().policy };
        // No host takes back what it has acknowledged.
        let acknowledged = self.session.acknowledged(self.direction);
        let stream = &mut self.session.streams[self.direction];
        stream.buffer.settle_before(acknowledged);
        let before = stream.heap_size();
        let replaces = |earlier: &Range<u64>| if replaces(policy, &new, earlier) { acknowledged } else { u64::MAX };
        let inserted = stream.buffer.insert(stream.base, start, data, self.settings.max_regions, replaces);
        stream.max_regions = stream.max_regions.max(stream.buffer.region_count() as u16);
        self.counters.reassembly_memory = self.counters.reassembly_memory + stream.heap_size() - before;

        let Ok(overlap) = inserted else {
            self.counters.too_scattered += 1;
            self.tracked.exception = Some(Exception::ReassemblyMemcap);
            return self.raise(ReassemblyInsertLimit);
        };
        self.tracked.added = Some(new);
        self.counters.overlaps += u64::from(overlap.any);
        if overlap.differs {
            self.counters.overlaps_that_differ += 1;
            self.raise(ReassemblyOverlapDifferentData);
        }
    }

    #[cold]
    fn reach_depth(&mut self) {
        self.session.streams[self.direction].depth_reached = true;
        // As in Suricata, parsing ends on this packet, with what has been acknowledged.
        self.tracked.deliver_own = true;
        self.counters.depth_reached += 1;
        self.raise(ReassemblyDepthReached);
    }
}

impl<'a> Step<'a> {
    /// The part of an urgent segment that belongs in the stream.
    #[cold]
    fn without_urgent_byte(&mut self) -> &'a [u8] {
        let (segment, mut policy) = (self.segment, self.settings.urgent);
        let stream = &mut self.session.streams[self.direction];
        if policy == UrgentPolicy::OutOfBand && (stream.urgent_bytes == 0 || segment.end > stream.urgent_end) {
            if let Some(count) = stream.urgent_bytes.checked_add(1) {
                (stream.urgent_bytes, stream.urgent_end) = (count, segment.end);
                self.counters.urgent_bytes += 1;
            } else {
                policy = self.settings.urgent_limit;
                self.raise(ReassemblyUrgentOobLimitReached);
            }
        }
        match policy {
            UrgentPolicy::Inline => segment.payload,
            UrgentPolicy::OutOfBand | UrgentPolicy::Gap => segment.payload.split_last().map_or(&[], |(_, rest)| rest),
            UrgentPolicy::Drop => {
                self.tracked.refusal = Some(Refusal::Urgent);
                &[]
            }
        }
    }
}

/// Whether a host would take overlapping bytes from the `new` segment rather than the `old` one.
pub(super) fn replaces(policy: OsPolicy, new: &Range<u64>, old: &Range<u64>) -> bool {
    use OsPolicy::*;
    match policy {
        First | Vista => false,
        Last => true,
        Bsd | BsdRight | Hpux10 | Irix | Macos | Windows | Windows2k3 => new.start < old.start,
        Linux => new.start < old.start || new.start == old.start && new.end > old.end,
        OldLinux => new.start < old.start || new.start == old.start && new.end >= old.end,
        Solaris | OldSolaris | Hpux11 => new.end > old.end || new.end == old.end && new.start <= old.start,
    }
}
