//! Showing a packet to the rules, and taking their verdict.

use detect::{InFlow, Stage, Subject};
use flow::Flow;
use wire::Transport;

use super::stages::{Stages, Upper, Visit};
use super::verdict::DropReason;

impl Stages {
    /// Whether it is a datagram in which parsers, rules and logs have no interest.
    #[inline]
    pub fn passes_over(&mut self, visit: &Visit<'_>, flow: &Flow, upper: &mut Upper) -> bool {
        let Visit { packet, direction, ref tracked, .. } = *visit;
        let is_plain = matches!(packet.transport, Transport::Udp(_))
            && upper.session.parser().is_none()
            && upper.session.ignores_datagrams(direction)
            && packet.tunnel.is_none()
            && !upper.rules.verdict.whole_flow
            && !self.logger.wants_anyway(packet)
            && self.settings.shunt.is_none();
        let Upper { rules, session, .. } = upper;
        is_plain
            && self.detector.as_mut().is_none_or(|it| it.passes_over(packet, tracked, flow, direction, rules, session))
    }

    /// Leaves the packet's alerts and its whole verdict in `findings`.
    #[inline]
    pub fn inspect(&mut self, visit: &mut Visit<'_>, flow: Option<(&mut Flow, &mut Upper)>) {
        let findings = &mut self.findings;
        findings.clear();
        let flow_is_settled = flow.as_ref().is_some_and(|(_, upper)| upper.rules.verdict.whole_flow);
        if let Some(detector) = self.detector.as_mut().filter(|_| !flow_is_settled && !visit.fate.is_settled()) {
            let flow = flow.map(|(flow, upper)| InFlow {
                flow,
                direction: visit.direction,
                established: visit.established,
                state: &mut upper.rules,
                session: &mut upper.session,
                events: visit.fed.events,
                changed: visit.changed,
            });
            let pseudo = visit.pseudo.is_some();
            detector.lap(Stage::Parsing);
            detector.inspect(Subject { packet: visit.packet, pseudo, tracked: &visit.tracked, flow }, findings);
            if findings.verdict.pass || findings.verdict.drop {
                let reason = if findings.dropped_by_threshold { DropReason::Threshold } else { DropReason::Rules };
                visit.fate.add(findings.verdict, reason);
            }
            visit.fate.bypass |= findings.bypass;
            visit.fate.edited = findings.edits.is_some();
        }
        if visit.fate.inner_dropped {
            visit.fate.drop(DropReason::InnerPacket);
        }
        findings.verdict = visit.fate.verdict;
    }

    #[inline]
    pub fn lap(&mut self, stage: Stage) {
        if let Some(detector) = &mut self.detector {
            detector.lap(stage);
        }
    }

    /// Whether rules still apply to the flow.
    #[inline]
    pub fn is_inspecting(&self, upper: &Upper) -> bool {
        self.detector.is_some() && !upper.rules.verdict.whole_flow
    }
}
