//! Making room when streams or parsers have filled their memory.
//!
//! The flows that hold the most give it up, so that a flood pushes out itself and not the traffic around it. What they
//! hold is inspected and logged first, and their later packets and raw data still are.

use std::collections::BinaryHeap;

use flow::{Exception, ExceptionPolicy, Flow};
use protocols::ProtocolId;

use super::Worker;
use super::stages::{Stages, Upper};
use super::verdict::Fate;

/// A round looks at every flow. To pay for that it frees this many bytes for each, but from a sixteenth to a half of
/// what is held.
const FREED_PER_FLOW: u64 = 32;

/// The bytes by which a flow counts heavier while only one of its ends has been heard, as its address may be forged. A
/// flood of light flows then goes before ordinary connections, each of which holds more.
const UNANSWERED: u64 = 64 << 10;

#[derive(Clone, Copy)]
enum Pool {
    Reassembly,
    /// Of one protocol, or of all.
    Sessions(Option<ProtocolId>),
}

impl Pool {
    fn held_by(self, flow: &Flow, upper: &mut Upper, stages: &mut Stages) -> u64 {
        match self {
            Self::Reassembly => flow.tcp.as_ref().map_or(0, |session| session.heap_size()),
            Self::Sessions(None) => {
                let notes = stages.logger.traffic().map_or(0, |traffic| traffic.held(upper.conn));
                upper.session.held() + upper.rules.held() + notes
            }
            Self::Sessions(protocol) if upper.session.protocol().id() == protocol => upper.session.held(),
            Self::Sessions(_) => 0,
        }
    }
}

impl Worker {
    /// To be called between frames.
    #[inline]
    pub(super) fn keep_within_memory(&mut self) {
        if let Some(protocol) = self.stages.driver.crowded() {
            self.thin_out(Pool::Sessions(protocol));
        }
        // A policy for single packets asks that those be refused instead.
        if self.stages.tracker.is_crowded()
            && !matches!(
                self.stages.settings.exceptions.get(Exception::ReassemblyMemcap),
                ExceptionPolicy::PassPacket | ExceptionPolicy::DropPacket
            )
        {
            self.thin_out(Pool::Reassembly);
        }
    }

    #[cold]
    fn thin_out(&mut self, pool: Pool) {
        let (mut holders, mut total) = (Vec::new(), 0);
        for handle in self.flows.handles() {
            let Some(entry) = self.flows.get_mut(handle) else { continue };
            let held = pool.held_by(&entry.flow, &mut entry.upper, &mut self.stages);
            let weight = if entry.flow.is_established() { held } else { held + UNANSWERED };
            holders.extend((held > 0).then_some((u32::try_from(weight).unwrap_or(u32::MAX), handle)));
            total += held;
        }
        let wanted = (self.flows.counters.active * FREED_PER_FLOW).clamp(total / 16, total / 2);
        let (mut holders, mut freed) = (BinaryHeap::from(holders), 0);
        while let Some((_, handle)) = holders.pop().filter(|_| freed <= wanted) {
            let Some(entry) = self.flows.get_mut(handle) else { continue };
            freed += pool.held_by(&entry.flow, &mut entry.upper, &mut self.stages);
            self.current = Some(handle);
            self.stages.unload(pool, &mut entry.flow, &mut entry.upper);
            self.current = None;
            self.flows.reschedule(handle);
        }
    }
}

impl Stages {
    fn unload(&mut self, pool: Pool, flow: &mut Flow, upper: &mut Upper) {
        let was_flushed = upper.flushed;
        self.flush_connection(flow, upper);
        upper.flushed = was_flushed;
        let exception = if let Pool::Reassembly = pool {
            upper.session.forget_parser(flow);
            flow.tcp.iter_mut().for_each(|session| self.tracker.shed(session));
            Exception::ReassemblyMemcap
        } else {
            self.driver.shed(flow, &mut upper.session);
            upper.rules.forget();
            self.logger.traffic().into_iter().for_each(|traffic| traffic.finish_notes(upper.conn, flow));
            Exception::AppLayerMemcap
        };
        let mut fate = Fate::default();
        self.counters.exceptions[exception as usize] += 1;
        self.apply_policy(exception, &mut fate, Some((flow, upper)));
        if fate.bypass {
            upper.is_unannounced = self.bypass(flow, upper);
        }
    }
}
