//! How much of the data that hosts acknowledge was seen. The rest reached them, so it was lost on its way to us.

use super::tracker::Step;

impl Step<'_> {
    /// Measures what the segment is about to acknowledge. Only a stream that is being kept can tell.
    #[inline(never)]
    pub fn measure_coverage(&mut self) {
        let (stream, before) = (&self.session.streams[self.direction.opposite()], self.other().last_ack);
        if self.segment.ack <= before || self.session.one_sided || stream.depth_reached || !stream.is_wanted() {
            return;
        }
        let [start, end] = [before, self.segment.ack].map(|seq| stream.offset_of(seq).max(stream.base as i64) as u64);
        let seen: u64 = stream.chunks(start..end).map(|chunk| chunk.bytes.len() as u64).sum();
        // A FIN takes up a number.
        let missed = Some(end.saturating_sub(start + seen)).filter(|&missed| missed > 1).unwrap_or(0);
        self.coverage.acknowledged += seen + missed;
        self.coverage.missed += missed;
    }
}
