//! From the engine's verdicts to netfilter's, in as few messages as say the same.

use libc::{NFQA_MARK, NFQA_PAYLOAD, NFQA_VERDICT_HDR, NFQNL_MSG_VERDICT, NFQNL_MSG_VERDICT_BATCH};

use super::message::{self, Queued};
use crate::{Mark, Verdict};

/// What becomes of a packet that is not dropped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Accept,
    /// It goes through the table again, with this mark to keep it out of the queue.
    Repeat(Mark),
    /// It goes on to this queue.
    Route(u16),
}

#[derive(Clone, Copy, Debug)]
pub struct Policy {
    pub mode: Mode,
    /// For the packets of bypassed flows.
    pub bypass_mark: Option<Mark>,
}

/// One verdict for all packets up to `id`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Ruling<'a> {
    id: u32,
    code: u32,
    /// The whole new mark.
    mark: Option<u32>,
    changed: Option<&'a [u8]>,
}

impl Policy {
    pub(super) fn rule<'a>(&self, packet: &Queued<'_>, verdict: Option<&'a Verdict>) -> Ruling<'a> {
        let (code, repeat_mark) = match self.mode {
            _ if verdict.is_some_and(|verdict| verdict.drop) => (libc::NF_DROP as u32, None),
            Mode::Accept => (libc::NF_ACCEPT as u32, None),
            Mode::Repeat(mark) => (libc::NF_REPEAT as u32, Some(mark)),
            Mode::Route(queue) => (u32::from(queue) << libc::NF_VERDICT_QBITS | libc::NF_QUEUE as u32, None),
        };
        let bypass_mark = self.bypass_mark.filter(|_| verdict.is_some_and(|verdict| verdict.bypass));
        // The repeat mark comes last, since a packet without it would come back for ever.
        let marks = [verdict.and_then(|verdict| verdict.mark), bypass_mark, repeat_mark];
        let mark = marks.into_iter().flatten().fold(packet.mark, |mark, change| change.applied_to(mark));
        let changed = verdict.and_then(|verdict| verdict.changed.as_deref());
        Ruling { id: packet.id, code, mark: (mark != packet.mark).then_some(mark), changed }
    }
}

impl Ruling<'_> {
    /// Whether the next packet's ruling can stand for this one too.
    pub fn is_covered_by(&self, next: &Self) -> bool {
        self.changed.is_none() && Self { id: next.id, ..*self } == *next
    }

    pub fn write(&self, queue: u16, out: &mut Vec<u8>) {
        let (header, mark) = ([self.code, self.id].map(u32::to_be_bytes), self.mark.map(u32::to_be_bytes));
        let attributes = [
            Some((NFQA_VERDICT_HDR, header.as_flattened())),
            mark.as_ref().map(|mark| (NFQA_MARK, &mark[..])),
            self.changed.map(|packet| (NFQA_PAYLOAD, packet)),
        ];
        let kind = if self.changed.is_some() { NFQNL_MSG_VERDICT } else { NFQNL_MSG_VERDICT_BATCH };
        message::write(out, kind, queue, &attributes);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_packets_with_the_same_fate_and_mark_share_a_message() {
        let policy = Policy { mode: Mode::Repeat(Mark { value: 1, mask: 1 }), bypass_mark: None };
        let dropped = Verdict { drop: true, ..Verdict::default() };
        let packets = [(0, None), (0, None), (4, None), (4, Some(&dropped))];
        let rulings: Vec<_> = (1..)
            .zip(packets)
            .map(|(id, (mark, verdict))| policy.rule(&Queued { id, mark, ..Queued::default() }, verdict))
            .collect();
        let runs = rulings.chunk_by(Ruling::is_covered_by).map(|run| (run.len(), run[0].mark));
        assert_eq!(runs.collect::<Vec<_>>(), [(2, Some(1)), (1, Some(5)), (1, None)]);
    }
}
