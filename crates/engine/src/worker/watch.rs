//! Showing traffic to the detectors of behaviour and to policy scripts. With neither, each hook is one test.

use std::sync::Arc;

use behaviour::Observer;
use detect::Gate;
use flow::EndReason;
use output::{FlowView, Inspected, Logger, PacketView};
use protocols::{AnyTx, File};
use script::{Policy, Runner};
use wire::Timestamp;

#[derive(Default)]
pub(super) struct Watch {
    observer: Option<Box<Observer>>,
    scripts: Option<Box<Runner>>,
    /// The worker's index, and its gate.
    place: Option<(usize, Box<dyn Gate>)>,
}

impl Watch {
    pub fn new(index: usize, gate: Box<dyn Gate>, observer: Option<Observer>) -> Self {
        Self { observer: observer.map(Box::new), scripts: None, place: Some((index, gate)) }
    }

    /// The old scripts report what their counters hold, and then give way.
    pub fn change_policy(&mut self, logger: &mut Logger, policy: Option<Arc<Policy>>) {
        if self.scripts.as_ref().zip(policy.as_ref()).is_some_and(|(scripts, policy)| scripts.runs(policy)) {
            return;
        }
        self.with_scripts(logger, |scripts, worker| scripts.advance(worker, None));
        self.scripts = policy.zip(self.place.as_ref()).map(|(policy, (index, _))| Runner::new(policy, *index).into());
        if self.scripts.as_ref().is_some_and(|scripts| scripts.wants_files()) {
            logger.want_files();
        }
    }

    /// Takes a packet that its flow has yet to count. `first` gives the flow if the packet starts it.
    #[inline]
    pub fn before<'a>(&mut self, logger: &mut Logger, time: Timestamp, first: impl FnOnce() -> Option<FlowView<'a>>) {
        self.with_scripts(logger, |scripts, worker| scripts.packet(worker, time, first().as_ref()));
    }

    #[inline]
    pub fn observer(&mut self) -> Option<&mut Observer> {
        self.observer.as_deref_mut()
    }

    #[inline]
    fn with_scripts(&mut self, logger: &mut Logger, act: impl FnOnce(&mut Runner, script::Worker<'_>)) {
        if let Some(scripts) = &mut self.scripts
            && let Some((_, gate)) = &self.place
        {
            act(scripts, script::Worker { logger, gate: &**gate });
        }
    }

    /// Takes a transaction that is ready for the logs, or one of its files that has ended.
    #[inline]
    pub fn transaction(&mut self, logger: &mut Logger, packet: &PacketView<'_>, tx: &dyn AnyTx, file: Option<&File>) {
        if let (Some(observer), Some(flow), None) = (&mut self.observer, packet.flow, file)
            && let Some(protocol) = flow.app.current.id()
        {
            observer.transaction(packet.packet.time, flow, protocol, tx);
        }
        self.with_scripts(logger, |scripts, worker| scripts.transaction(worker, packet, tx, file));
    }

    #[inline]
    pub fn alerts(&mut self, logger: &mut Logger, packet: &PacketView<'_>, inspected: &Inspected<'_>) {
        self.with_scripts(logger, |scripts, worker| scripts.alerts(worker, packet, inspected));
    }

    #[inline]
    pub fn flow_end(&mut self, logger: &mut Logger, now: Timestamp, flow: &FlowView<'_>, reason: EndReason) {
        self.with_scripts(logger, |scripts, worker| scripts.flow_end(worker, now, flow, reason));
    }

    /// Tells the time that all workers are at, or with `None` that the run is over.
    pub fn advance(&mut self, logger: &mut Logger, now: Option<Timestamp>) {
        if let Some(observer) = &mut self.observer {
            observer.advance(now).iter().for_each(|finding| finding.write(logger));
        }
        self.with_scripts(logger, |scripts, worker| scripts.advance(worker, now));
    }

    pub fn each_counter(&self, visit: &mut dyn FnMut(&str, u64)) {
        self.observer.iter().for_each(|observer| observer.each_counter(visit));
    }
}
