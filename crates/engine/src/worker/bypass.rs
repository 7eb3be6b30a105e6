//! Flows that leave inspection.

use flow::{Flow, FlowState};

use super::ledger::Omission;
use super::stages::{Stages, Upper, Visit};
use super::verdict::DropReason;

impl Stages {
    /// Takes a flow out of inspection for good, unless it is being dropped. Says whether it did.
    #[cold]
    pub fn bypass(&mut self, flow: &mut Flow, upper: &mut Upper) -> bool {
        if upper.rules.verdict.drop && self.settings.prevention {
            return false;
        }
        flow.state = FlowState::Bypassed;
        upper.session.forget_parser(flow);
        if let Some(session) = &mut flow.tcp {
            self.tracker.give_up(session);
        }
        true
    }

    /// Counts a packet of a bypassed flow, which is forwarded unless what it carries has been dropped.
    #[inline]
    pub fn pass_by(&mut self, visit: &mut Visit<'_>, flow: &Flow, upper: &mut Upper) {
        self.counters.plain.bypassed_packets += 1;
        self.counters.omit(Omission::Bypassed);
        self.counters.ledger.shed_packets += u64::from(upper.is_shed);
        self.counters.plain.bypassed_bytes += visit.packet.data.len() as u64;
        // Netfilter needs to be told of each packet. A flow map needs to hear once of a flow that no packet sent here.
        visit.fate.bypass = self.settings.prevention || std::mem::take(&mut upper.is_unannounced);
        if visit.fate.inner_dropped {
            visit.fate.drop(DropReason::InnerPacket);
            self.findings.clear();
            self.findings.verdict = visit.fate.verdict;
            self.report_packet(visit, Some((flow, upper)));
        }
    }
}
