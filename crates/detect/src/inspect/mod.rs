//! When rules are tried, on which bytes, and what follows from a match.
//!
//! For each packet: IP-only rules, packet rules, frame rules and transaction rules, each in the
//! order of their ranks. A match changes state at once. Alerts are settled when all have run.

mod alerts;
mod buffers;
mod calm;
mod frames;
mod matched;
mod packet;
mod scripts;
mod transaction;
mod watched;

use std::sync::Arc;

use flow::tcp::Tracked;
use protocols::Window;
use protocols::session::{AppProto, Session};

use wire::Packet;

use self::alerts::Match;
use self::buffers::Buffers;
pub(crate) use self::transaction::stage_named;
use crate::evaluate::{Machine, Surroundings};
use crate::prefilter::{Index, Selector};
use crate::program::{Kind, Program, Rank};
use crate::subject::View;
use crate::succession::Ranks;
use crate::{Findings, FlowState, Gate, InFlow, Profile, RuleSet, Stage, Subject, Succession};

/// One worker's inspector.
pub struct Detector {
    rules: Arc<RuleSet>,
    /// From the generation before, if there was one.
    ranks: Ranks,
    work: Work,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Counters {
    pub alerts: u64,
    /// Alerts past `packet-alert-max`.
    pub overflowed: u64,
    /// Matches that logged no alert, because of `noalert` or a threshold.
    pub suppressed: u64,
    /// Evaluations given up at the limit on steps or on a regular expression's work.
    pub exhausted: u64,
    /// Thresholds, bits, tags and dataset values that could not be kept.
    pub state_refused: u64,
}

impl Counters {
    pub fn each(&self, visit: &mut dyn FnMut(&str, u64)) {
        visit("detect.alert", self.alerts);
        visit("detect.alert_queue_overflow", self.overflowed);
        visit("detect.alerts_suppressed", self.suppressed);
        visit("detect.limit_reached", self.exhausted);
        visit("detect.state_refused", self.state_refused);
    }
}

/// What is reused from packet to packet.
struct Work {
    machine: Machine,
    buffers: Buffers,
    selector: Selector,
    /// The transaction rules that this packet's raw data may trigger.
    triggered_by_raw: Vec<Rank>,
    matches: Vec<Match>,
    counters: Counters,
    profile: Option<Box<Profile>>,
}

impl Work {
    #[inline]
    fn lap(&mut self, stage: Stage) {
        if let Some(profile) = &mut self.profile {
            profile.lap(stage);
        }
    }
}

/// The inspection of one packet.
struct Inspection<'a> {
    rules: &'a RuleSet,
    view: &'a View<'a>,

    state: &'a mut FlowState,
    findings: &'a mut Findings,
    work: &'a mut Work,
}

impl Detector {
    pub fn new(rules: Arc<RuleSet>, gate: Box<dyn Gate>) -> Self {
        let work = Work {
            machine: Machine::new(&rules.settings, gate),
            buffers: Buffers::new(rules.buffers.len()),
            selector: Selector::new(&rules),
            triggered_by_raw: Vec::new(),
            matches: Vec::new(),
            counters: Counters::default(),
            profile: rules.settings.profile.then(|| Box::new(Profile::new(rules.signatures.len()))),
        };
        Self { rules, ranks: Ranks::default(), work }
    }

    /// Takes up the next rules, with nothing of the old ones but the counters. Every flow must have been brought over
    /// to the present rules first.
    pub fn change_rules(&mut self, succession: &Succession) {
        if Arc::ptr_eq(&self.rules, &succession.rules) {
            // A worker that started during the reload has them already.
            return;
        }
        let counters = self.counters();
        let gate = std::mem::replace(&mut self.work.machine.gate, Box::new(crate::Ungated));
        *self = Self { ranks: succession.ranks.clone(), ..Self::new(succession.rules.clone(), gate) };
        self.work.counters = counters;
    }

    /// Makes what a flow remembers of the previous rules fit the present ones, unless that has been done.
    #[inline]
    pub fn bring_over(&self, state: &mut FlowState, session: &mut Session) {
        if state.generation != self.rules.generation {
            self.ranks.bring_over(self.rules.generation, state, session);
        }
    }

    /// Starts fetching what the flow's next packet will need.
    #[inline]
    pub fn fetch(&self, state: &FlowState) {
        for (class, slots) in self.work.selector.places(&state.classes) {
            search::prefetch(class);
            search::prefetch(slots);
        }
    }

    pub fn rules(&self) -> &RuleSet {
        &self.rules
    }

    /// Charges the time since the previous lap to `stage`, if the settings ask for a profile.
    #[inline]
    pub fn lap(&mut self, stage: Stage) {
        self.work.lap(stage);
    }

    pub fn take_profile(&mut self) -> Option<Profile> {
        self.work.profile.take().map(|profile| *profile)
    }

    pub fn counters(&self) -> Counters {
        let Work { counters, machine, .. } = &self.work;
        Counters { exhausted: counters.exhausted + machine.limits_reached(), ..*counters }
    }

    /// Adds to `findings`, which the caller has emptied.
    #[inline]
    pub fn inspect(&mut self, subject: Subject<'_>, findings: &mut Findings) {
        let Subject { packet, pseudo, tracked, flow } = subject;
        let Some(InFlow { flow, direction, established, state, session, events, changed }) = flow else {
            return self.inspect_alone(packet, tracked, findings);
        };
        self.bring_over(state, session);
        let apps = session.apps();
        let raw_ready = flow.tcp.as_ref().is_some_and(|tcp| tcp.raw_ready(direction, tracked));
        let first = !pseudo && !std::mem::replace(&mut state.seen[direction], true);
        let recognised = std::mem::replace(&mut state.recognised[direction], apps.each[direction])
            != apps.each[direction]
            && apps.each[direction] != AppProto::Unknown;
        let view = View {
            packet,
            pseudo,
            tracked,
            flow: Some(flow),
            direction,
            established,
            apps,
            events,
            first,
            recognised,
            raw_ready,
        };
        self.run(&view, state, Some(session), changed, findings);
        if let Some(tcp) = flow.tcp.as_mut().filter(|_| raw_ready) {
            tcp.raw_advance(direction, tracked);
        }
    }

    #[cold]
    fn inspect_alone(&mut self, packet: &Packet<'_>, tracked: &Tracked, findings: &mut Findings) {
        let view = View { first: true, ..View::plain(packet, tracked) };
        self.run(&view, &mut FlowState::default(), None, false, findings);
    }

    #[inline]
    fn run(
        &mut self,
        view: &View<'_>,
        state: &mut FlowState,
        session: Option<&mut Session>,
        changed: bool,
        findings: &mut Findings,
    ) {
        self.work.selector.classify(&self.rules, view, state.bit_summary, &mut state.classes);
        let mut inspection = Inspection { rules: &self.rules, view, state, findings, work: &mut self.work };
        // A panic may have left some behind.
        inspection.work.matches.clear();
        let watch = self.rules.settings.watch.as_deref();
        inspection.state.is_calm = watch.is_none();
        watch.inspect(|watch| inspection.examine(watch, session.as_deref()));
        inspection.packet(session.as_deref());
        if let Some(session) = session.filter(|session| session.parser().is_some()) {
            inspection.frames(session);
            if changed {
                inspection.transactions(session);
            }
        }
        match watch {
            Some(watch) => inspection.settle_watched(watch),
            None => inspection.settle(),
        }
        self.work.lap(Stage::Prefilters);
    }
}

impl Inspection<'_> {
    /// Tries rules of one kind in order. `select` adds the candidates to the selection, and is
    /// asked again if a match sets a flow bit that it may have ruled others out for lacking.
    #[inline]
    fn try_each(
        &mut self,
        kind: Kind,
        mut select: impl FnMut(&mut Self),
        attempt: impl FnMut(&mut Self, Rank, &Program),
    ) {
        self.work.selector.clear();
        if self.rules.settings.prefilter {
            select(self);
        } else {
            self.work.selector.ranks().extend(0..self.rules.programs.len() as Rank);
        }
        if !self.work.selector.ranks().is_empty() {
            self.try_selected(kind, select, attempt);
        }
    }

    #[inline(never)]
    fn try_selected(
        &mut self,
        kind: Kind,
        mut select: impl FnMut(&mut Self),
        mut attempt: impl FnMut(&mut Self, Rank, &Program),
    ) {
        let (rules, mut next) = (self.rules, 0);
        self.state.is_calm = false;
        'selection: loop {
            let bits = self.state.bit_summary;
            self.work.selector.ranks().sort_unstable();
            self.work.lap(Stage::Prefilters);
            for place in 0..self.work.selector.ranks().len() {
                let rank = self.work.selector.ranks()[place];
                if rank < next {
                    continue;
                }
                next = rank + 1;
                let program = &rules.programs[rank as usize];
                if program.kind == kind {
                    let earlier_matches = self.work.matches.len();
                    attempt(self, rank, program);
                    if let Some(profile) = &mut self.work.profile {
                        profile.check(program.outcome.signature, self.work.matches.len() > earlier_matches);
                    }
                    // Entropy is logged whether or not the rule matched.
                    if let Some(notes) = self.work.machine.notes.take() {
                        self.keep_entropies(notes.entropies);
                    }
                } else if program.kind == Kind::Transaction && kind == Kind::Packet {
                    self.work.triggered_by_raw.push(rank);
                }
                if self.state.bit_summary != bits {
                    self.work.selector.widen(rules, self.view, self.state.bit_summary, &mut self.state.classes);
                    select(self);
                    continue 'selection;
                }
            }
            return;
        }
    }

    /// Adds the rules of `index` that might match `window`.
    #[inline(always)]
    fn select(&mut self, index: &Index, window: Window<'_>) {
        self.work.selector.select(self.rules, index, self.view, window);
    }

    /// Whether the rule's header and conditions hold.
    #[inline]
    fn admits(&self, program: &Program, tx: Option<u64>) -> bool {
        let Self { rules, view, state, findings, work, .. } = self;
        Surroundings { rules, view, state, packet_variables: &findings.variables, gate: &*work.machine.gate, tx }
            .admit(program)
    }
}
