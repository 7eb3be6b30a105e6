//! From the fates of a frame's packets to the verdict that a live source carries out.

use capture::{Mark, Verdict};
use detect::Edits;
use flow::Exception;
use flow::tcp::Refusal;
use wire::{Frame, Packet};

use super::stages::{Stages, Visit};
use super::verdict::DropReason;
use super::{mend, reject};

impl Stages {
    /// Adds what has been decided about a packet to the verdict on the frame that it came in.
    #[cold]
    pub fn enforce(&mut self, visit: &Visit<'_>) {
        let (packet, fate, prevention) = (visit.packet, &visit.fate, self.settings.prevention);
        self.amend_verdict(packet.number, |verdict| {
            verdict.drop |= fate.verdict.drop && prevention;
            // The flows inside a tunnel stay under inspection, whatever becomes of its own.
            verdict.bypass = fate.bypass && visit.outer.is_none() && packet.tunnel.is_none();
            if verdict.rejects.is_empty() {
                let wanted = [(fate.verdict.reject_source, true), (fate.verdict.reject_destination, false)];
                let ends = wanted.into_iter().filter(|&(is_wanted, _)| is_wanted);
                verdict.rejects.extend(ends.filter_map(|(_, to_sender)| reject::answer(packet, to_sender)));
            }
        });
        if let Some(edits) = self.findings.edits.take().filter(|_| prevention && !fate.verdict.drop) {
            self.edit(visit, &edits);
        }
    }

    fn edit(&mut self, visit: &Visit<'_>, edits: &Edits) {
        let packet = visit.packet;
        // A new checksum would let in a segment that was kept out of its stream for a wrong one.
        let replaces = !edits.replacements.is_empty() && visit.tracked.refusal != Some(Refusal::BadChecksum);
        let mut was_replaced = false;
        let decode = self.settings.decode.clone();
        self.amend_verdict(packet.number, |verdict| {
            for &(value, mask) in &edits.marks {
                let earlier = verdict.mark.unwrap_or_default();
                verdict.mark =
                    Some(Mark { value: Mark { value, mask }.applied_to(earlier.value), mask: earlier.mask | mask });
            }
            let mended =
                verdict.changed.as_ref().map(|data| Packet::decode(&Frame { data, ..packet.frame() }, &decode));
            let packet = mended.as_ref().unwrap_or(packet);
            let changed = replaces.then(|| mend::with_payload(packet, &edits.applied_to(packet.payload))).flatten();
            was_replaced = changed.is_some();
            verdict.changed = changed.or(verdict.changed.take());
        });
        self.counters.verdicts.replaced += u64::from(was_replaced);
    }

    /// Gives a frame whose handling ended in a panic the verdict of `app-layer.error-policy`.
    #[cold]
    pub fn condemn(&mut self, frame: &Packet<'_>) {
        let mut visit = Visit::new(frame, None);
        if self.settings.exceptions.get(Exception::AppLayerError).drops() {
            visit.fate.drop(DropReason::AppLayerError);
            self.enforce(&visit);
        }
        self.counters.verdict(visit.fate.verdict, visit.fate.reason);
    }

    /// Changes the verdict on the latest frame. One that asks for nothing is not kept.
    pub fn amend_verdict(&mut self, number: u64, change: impl FnOnce(&mut Verdict)) {
        let blank = Verdict { number, ..Verdict::default() };
        let earlier = self.verdicts.as_mut().and_then(|verdicts| verdicts.pop_if(|last| last.number == number));
        let mut verdict = earlier.unwrap_or_else(|| blank.clone());
        change(&mut verdict);
        if self.settings.dry_run {
            verdict = Verdict { bypass: verdict.bypass, ..blank.clone() };
        }
        if let Some(verdicts) = self.verdicts.as_mut().filter(|_| verdict != blank) {
            verdicts.push(verdict);
        }
    }
}
