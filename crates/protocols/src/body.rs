//! Bytes that arrive over time and are inspected through a sliding window.

use std::cell::Cell;

/// When a body is inspected, and how much of it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct BodyLimits {
    /// Bytes past this many are counted but not inspected; 0 is no limit.
    pub limit: u32,
    /// Inspection waits for this many bytes, or for the end.
    pub first_inspection: u32,
    /// Later inspections cover at least this many bytes, reaching back over old ones.
    pub window: u32,
}

/// The part of a body to inspect now.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Window<'a> {
    /// How far into the body `data` starts.
    pub offset: u64,
    pub data: &'a [u8],
}

#[derive(Debug, Default)]
pub struct Body {
    /// Whether to inspect bytes as they come, without waiting for the first inspection's size.
    pub eager: bool,
    limits: BodyLimits,
    /// The body from `dropped` on.
    kept: Vec<u8>,
    dropped: u64,
    size: u64,
    inspected: Cell<u64>,
}

impl Body {
    /// The most that is kept uninspected, for when nothing inspects it.
    const MAX_BACKLOG: usize = 16 << 20;

    const SMALL: usize = 6 << 10;
    const MOST_RESERVED: usize = 64 << 10;

    pub fn new(limits: BodyLimits) -> Self {
        Self { limits, ..Self::default() }
    }

    pub fn append(&mut self, data: &[u8]) {
        let room = match u64::from(self.limits.limit) {
            0 => usize::MAX,
            limit => limit.saturating_sub(self.size) as usize,
        };
        self.size += data.len() as u64;
        if room > 0 {
            self.slide();
            let data = &data[..data.len().min(room)];
            // A body that outgrows its first few segments gets its first window at once, and is not moved again.
            let (size, first_window) =
                (self.kept.len() + data.len(), self.limits.first_inspection as usize + Self::SMALL);
            if size > Self::SMALL.max(self.kept.capacity()) && size < first_window {
                self.kept.reserve(first_window.min(Self::MOST_RESERVED).max(size) - self.kept.len());
            }
            self.kept.extend_from_slice(data);
        }
    }

    /// Whether all of it will still be kept once that many more bytes have come.
    pub fn stays_whole(&self, more: usize) -> bool {
        let is_within_limit = self.limits.limit == 0 || self.size + more as u64 <= self.limits.limit.into();
        self.kept.len() as u64 == self.size && is_within_limit && self.stale() == 0
    }

    /// The bytes that are still kept, with their place.
    pub fn held(&self) -> Window<'_> {
        Window { offset: self.dropped, data: &self.kept }
    }

    /// Every byte appended, whether kept or not.
    pub fn size(&self) -> u64 {
        self.size
    }

    /// Whether further bytes would only be counted.
    pub fn is_full(&self) -> bool {
        self.limits.limit != 0 && self.size >= u64::from(self.limits.limit)
    }

    /// The bytes still held, for logs.
    pub fn kept(&self) -> &[u8] {
        &self.kept
    }

    /// The bytes due for inspection, if any. `complete` says that no more will come.
    pub fn window(&self, complete: bool) -> Option<Window<'_>> {
        let (end, inspected) = (self.end(), self.inspected.get());
        let first_inspection = u64::from(self.limits.first_inspection);
        if end == inspected || (end < first_inspection && !complete && !self.eager && !self.is_full()) {
            return None;
        }
        let (fresh, window) = (end - inspected, u64::from(self.limits.window));
        let overlap = if fresh < window { window - fresh } else { window / 4 };
        let offset = if inspected > first_inspection { inspected.saturating_sub(overlap) } else { 0 };
        let offset = offset.max(self.dropped);
        Some(Window { offset, data: &self.kept[(offset - self.dropped) as usize..] })
    }

    /// Notes that the current window has been inspected.
    pub fn mark_inspected(&self) {
        self.inspected.set(self.end());
    }

    fn end(&self) -> u64 {
        self.dropped + self.kept.len() as u64
    }

    fn slide(&mut self) {
        let stale = self.stale();
        if stale > 0 {
            self.kept.drain(..stale);
            self.dropped += stale as u64;
        }
    }

    /// How many bytes no later window reaches, once they are most of what is kept.
    fn stale(&self) -> usize {
        let inspected = self.inspected.get().max(self.end().saturating_sub(Self::MAX_BACKLOG as u64));
        if inspected <= u64::from(self.limits.first_inspection) {
            return 0;
        }
        let stale = inspected.saturating_sub(u64::from(self.limits.window)).saturating_sub(self.dropped) as usize;
        if stale > self.kept.len() / 2 { stale } else { 0 }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn inspect(body: &Body, complete: bool) -> Option<(u64, &str)> {
        let window = body.window(complete)?;
        body.mark_inspected();
        Some((window.offset, str::from_utf8(window.data).unwrap()))
    }

    #[test]
    fn windows_wait_then_overlap_then_stop_at_the_limit() {
        let mut body = Body::new(BodyLimits { limit: 20, first_inspection: 6, window: 4 });
        body.append(b"abc");
        assert_eq!(inspect(&body, false), None);
        body.append(b"defgh");
        assert_eq!(inspect(&body, false), Some((0, "abcdefgh")));
        assert_eq!(inspect(&body, true), None);
        body.append(b"i");
        assert_eq!(inspect(&body, false), Some((5, "fghi")));
        body.append(b"jklmnopqrstuvwxyz");
        assert_eq!(inspect(&body, false), Some((8, "ijklmnopqrst")));
        assert_eq!(body.size(), 26);
    }

    #[test]
    fn a_short_body_is_inspected_at_its_end() {
        let mut body = Body::new(BodyLimits { limit: 0, first_inspection: 100, window: 4 });
        body.append(b"abc");
        assert_eq!(inspect(&body, true), Some((0, "abc")));
    }
}
