//! The pipeline of one thread.
//!
//! A frame is decoded, and what it carries in a tunnel or completes from fragments is handled before it (`route`). Each
//! packet then goes through its flow's TCP session and parser, the rules and the logs (`stages`). A flow that ends is
//! looked at once more on pseudo packets.

mod ahead;
mod bypass;
mod checksums;
mod closing;
mod counters;
mod crowding;
mod enforce;
#[cfg(test)]
mod inline_tests;
mod inspect;
mod ledger;
mod live;
mod mend;
mod offload;
mod reject;
mod reload;
mod report;
mod route;
mod setup;
mod stages;
mod steering;
#[cfg(test)]
mod tests;
mod tunnelled;
mod verdict;
mod watch;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use behaviour::Observer;
use capture::Verdict;
use detect::{Detector, Gate, Profile, Stage};
use flow::defrag::Defragmenter;
use flow::{EndReason, FlowTable, Handle};
use output::{Counter, Logger, Source, TrafficLogs};
use script::Policy;
use wire::{Frame, Timestamp};

use self::ahead::Ahead;
pub use self::checksums::{ChecksumChecks, ChecksumSample};
pub use self::counters::add_up;
pub(crate) use self::live::Expendable;
pub use self::setup::{Shunt, WorkerSettings, WorkerSetup};
use self::stages::{Stages, Upper};
pub use self::steering::Memcap;
pub(crate) use self::tunnelled::TunnelledFlows;
use self::watch::Watch;
use crate::tally::Tally;

pub struct Worker {
    defragmenter: Defragmenter,
    flows: FlowTable<Upper>,
    stages: Stages,
    /// The flow being worked on, which a panic would leave in an unknown state.
    current: Option<Handle>,
    closed: closing::Closed,
    stragglers: reload::Stragglers,
    strays: Vec<live::Stray>,
    offloaded: offload::Offloaded,
    pub(crate) tunnelled: TunnelledFlows,
}

impl Worker {
    pub fn new(setup: &WorkerSetup, detector: Option<Detector>, logger: Logger) -> Self {
        let settings = setup.settings_of_one_worker();
        Self {
            defragmenter: Defragmenter::new(settings.defrag.clone()),
            flows: FlowTable::new(settings.flow.clone()),
            stages: Stages::new(setup, settings, detector, logger),
            current: None,
            closed: Default::default(),
            stragglers: None,
            strays: Vec::new(),
            offloaded: Default::default(),
            tunnelled: TunnelledFlows::default(),
        }
    }

    pub(crate) fn watch(&mut self, index: usize, gate: Box<dyn Gate>, observer: Option<Observer>) {
        self.stages.watch = Watch::new(index, gate, observer);
    }

    pub(crate) fn change_policy(&mut self, policy: Option<Arc<Policy>>) {
        self.stages.watch.change_policy(&mut self.stages.logger, policy);
    }

    /// Names the capture file or interface that the next frames come from.
    pub fn set_source(&mut self, source: &Source) {
        self.stages.logger.set_source(source);
    }

    /// Handles frames in order. `entering` is told the number of each before any rule sees it.
    pub fn process<'a>(&mut self, mut frames: impl Iterator<Item = Frame<'a>>, mut entering: impl FnMut(u64)) {
        self.stages.lap(Stage::Reading);
        let mut ahead = Ahead::new();
        self.despite_panics(|worker| {
            // Only a panic brings the work back here with a frame under way.
            if let Some(frame) = ahead.latest() {
                worker.stages.condemn(frame);
            }
            while let Some(next) = ahead.next(&mut frames, &worker.flows, &mut worker.stages) {
                entering(next.packet.number);
                worker.handle_frame(&mut next.packet, next.lookup.as_ref());
                worker.keep_within_memory();
            }
        });
    }

    /// Has [`Self::process`] keep verdicts from now on. They must then be taken after each call.
    pub fn keep_verdicts(&mut self) {
        self.stages.verdicts.get_or_insert_default();
    }

    /// The verdicts on the frames handled since the last call, in their order. A frame that has none is forwarded as it
    /// came. Frames must have numbers that differ.
    pub fn take_verdicts(&mut self) -> impl Iterator<Item = Verdict> {
        self.stages.verdicts.iter_mut().flat_map(|verdicts| verdicts.drain(..))
    }

    /// Tells the time of a frame that another worker may have had. Flows that end next end then.
    pub fn set_time(&mut self, now: Timestamp) {
        self.stages.now = now;
        self.stages.watch.advance(&mut self.stages.logger, Some(now));
    }

    /// Ends the flows and datagrams that have timed out by `now`, which is packet time.
    pub fn tick(&mut self, now: Timestamp) {
        self.begin_tick(now);
        self.sweep(now, usize::MAX);
    }

    /// All of a tick but the flows, which are left to [`Self::sweep`].
    pub(crate) fn begin_tick(&mut self, now: Timestamp) {
        self.set_time(now);
        self.closed.has_ticked = true;
        self.defragmenter.expire(now);
        self.stages.logger.traffic().into_iter().for_each(|traffic| traffic.tick(now));
    }

    /// Deals with at most that many of the flows that have closed or timed out. Says whether any may be left.
    pub(crate) fn sweep(&mut self, now: Timestamp, mut most: usize) -> bool {
        self.despite_panics(|worker| {
            while most > 0 && worker.sweep_one(now) {
                most -= 1;
            }
        });
        most == 0
    }

    fn sweep_one(&mut self, now: Timestamp) -> bool {
        if self.finish_one_closed() {
            return true;
        }
        let Some(handle) = self.flows.expired(now) else { return false };
        self.fetch_ending(|worker, after| worker.flows.expiring(after));
        if !self.goes_on(handle) {
            self.end_flow(handle, EndReason::Timeout);
        }
        true
    }

    /// Hands over buffered log records.
    pub fn flush(&mut self) {
        self.stages.logger.flush();
    }

    /// Ends every flow, and flushes the logs.
    pub fn finish(&mut self) {
        let mut handles = self.flows.handles();
        self.despite_panics(|worker| {
            while let Some(handle) = handles.next() {
                worker.fetch_ending(|_, after| handles.clone().nth(after));
                worker.end_flow(handle, EndReason::Shutdown);
            }
        });
        self.stages.watch.advance(&mut self.stages.logger, None);
        self.stages.logger.traffic().into_iter().for_each(TrafficLogs::finish);
        self.flush();
    }

    /// The same names in the same order for every worker of a run. [`add_up`] gives their totals.
    pub fn counters(&self) -> Vec<Counter> {
        let mut all: Vec<Counter> = Vec::new();
        let visit = &mut |name: &str, value| all.push((name.to_owned().into(), value));
        let Stages { counters, tracker, driver, detector, settings, .. } = &self.stages;
        if settings.live {
            self.each_loss_counter(visit);
        }
        counters.each(settings, visit);
        self.defragmenter.counters().named().into_iter().for_each(|(name, value)| visit(name, value));
        self.flows.counters.each(visit);
        tracker.each_counter(visit);
        if settings.count_stream_events {
            tracker.event_counts().for_each(|(event, count)| visit(event.name(), count));
        }
        driver.each_counter(visit);
        detector.iter().for_each(|detector| detector.counters().each(visit));
        self.stages.watch.each_counter(visit);
        all
    }

    pub fn take_profile(&mut self) -> Option<Profile> {
        self.stages.detector.as_mut()?.take_profile()
    }

    pub fn take_tally(&mut self) -> Tally {
        self.stages.tally.take().unwrap_or_default()
    }

    fn end_flow(&mut self, handle: Handle, reason: EndReason) {
        self.recall(handle);
        if let Some(mut entry) = self.flows.remove(handle, reason) {
            self.stages.end(&mut entry.flow, &mut entry.upper, reason);
        }
    }

    /// Runs `work`, which must take up where it left off, until it ends without a panic.
    fn despite_panics(&mut self, mut work: impl FnMut(&mut Self)) {
        while catch_unwind(AssertUnwindSafe(|| work(self))).is_err() {
            let entry = self.current.take().and_then(|handle| self.flows.get_mut(handle));
            self.stages.recover(entry.map(|entry| (&mut entry.flow, &mut entry.upper)));
        }
    }
}
