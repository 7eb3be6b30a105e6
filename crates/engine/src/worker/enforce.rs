//! From the fates of a frame's packets to the verdict that a live source carries out.

use capture::Verdict;
use wire::Packet;

use super::reject;
use super::stages::Stages;
use super::verdict::Fate;

impl Stages {
    /// Adds what has been decided about `packet` to the verdict on the frame that it came in.
    #[cold]
    pub fn enforce(&mut self, packet: &Packet<'_>, is_frame: bool, fate: &Fate) {
        let Some(verdicts) = &mut self.verdicts else { return };
        let mut verdict = verdicts.pop_if(|last| last.number == packet.number).unwrap_or_default();
        verdict.number = packet.number;
        verdict.drop |= fate.verdict.drop && self.settings.prevention;
        // The flows inside a tunnel stay under inspection, whatever becomes of its own.
        verdict.bypass = fate.bypass && is_frame && packet.tunnel.is_none();
        if verdict.rejects.is_empty() {
            let wanted = [(fate.verdict.reject_source, true), (fate.verdict.reject_destination, false)];
            let ends = wanted.into_iter().filter(|&(is_wanted, _)| is_wanted);
            verdict.rejects.extend(ends.filter_map(|(_, to_sender)| reject::answer(packet, to_sender)));
        }
        if verdict != (Verdict { number: packet.number, ..Verdict::default() }) {
            verdicts.push(verdict);
        }
    }
}
