//! A packet's matches to its alerts and its verdict: order, thresholds, actions and tags.

use rules::{Action, Effect, TagSubject, Track};

use super::Inspection;
use crate::evaluate::on_hosts;
use crate::program::{Limit, Outcome, Rank};
use crate::state::Allowance;
use crate::{Alert, Name, RuleId, Verdict};

pub struct Match {
    pub rank: Rank,
    pub tx: Option<u64>,
    pub tx_guessed: bool,
    pub settled_files: u32,
    pub frame: Option<u64>,
    pub in_stream: bool,
    pub context: Vec<(Name, Box<str>)>,
}

impl Match {
    pub fn new(rank: Rank) -> Self {
        Self { rank, tx: None, tx_guessed: false, settled_files: 0, frame: None, in_stream: false, context: Vec::new() }
    }
}

impl Inspection<'_> {
    #[inline]
    pub fn settle(&mut self) {
        if !self.work.matches.is_empty() {
            self.raise_alerts();
        }
        if !self.view.pseudo {
            let packet = self.view.packet;
            self.findings.tagged |= self.state.extras.as_mut().is_some_and(|extras| extras.tags.cover(packet));
            self.findings.tagged |= self.rules.shared.is_tagged(&*self.work.machine.gate, packet);
        }
    }

    #[inline(never)]
    fn raise_alerts(&mut self) {
        let mut matches = std::mem::take(&mut self.work.matches);
        matches.sort_by_key(|found| (found.rank, found.tx));
        // A Snort 3 rule may match both the stream and the HTTP body in it.
        matches.dedup_by(|later, earlier| {
            let [one, other] = [later.rank, earlier.rank].map(|rank| &self.rules.programs[rank as usize]);
            one.outcome.signature == other.outcome.signature && one.kind != other.kind
        });
        for found in matches.drain(..) {
            if self.alert(found) == Some(Action::Pass) {
                break;
            }
        }
        self.work.matches = matches;
    }

    /// Gives the action taken, if any.
    fn alert(&mut self, found: Match) -> Option<Action> {
        let Match { rank, tx, tx_guessed, settled_files, frame, in_stream, context } = found;
        let outcome = &self.rules.programs[rank as usize].outcome;
        let allowance = self.allowance(outcome);
        let action = if let Allowance::Instead(action) = allowance { action } else { outcome.action };
        let alert = Alert { rule: outcome.signature, action, tx, tx_guessed, settled_files, frame, in_stream, context };
        if action.drops() && allowance != Allowance::Nothing && self.findings.dropped_by.is_none() {
            self.findings.dropped_by = Some(alert.clone());
        }
        let counters = &mut self.work.counters;
        let passes_quietly = action == Action::Pass && outcome.action != Action::Pass;
        if outcome.noalert || passes_quietly || matches!(allowance, Allowance::Nothing | Allowance::Silent) {
            counters.suppressed += u64::from(action != Action::Pass);
        } else if self.findings.alerts.len() < self.rules.settings.max_alerts {
            counters.alerts += 1;
            self.state.alerted = true;
            self.findings.alerts.push(alert);
        } else {
            counters.overflowed += 1;
        }
        (allowance != Allowance::Nothing).then(|| {
            self.start_tags(outcome);
            self.findings.dropped_by_threshold |= matches!(allowance, Allowance::Instead(action) if action.drops());
            self.act(action, outcome.whole_flow.unwrap_or(in_stream || frame.is_some()));
            action
        })
    }

    pub(super) fn id_of(&self, outcome: &Outcome) -> RuleId {
        self.rules.signatures[outcome.signature as usize].id()
    }

    fn allowance(&mut self, outcome: &Outcome) -> Allowance {
        let (packet, mut allowance) = (self.view.packet, Allowance::Alert);
        for (index, limit) in (0..=u8::MAX).zip(&outcome.limits) {
            let counter = (self.id_of(outcome), index);
            let answer = match limit {
                Limit::Suppress(hosts, set) if on_hosts(*hosts, packet, |address| set.contains(address.to_ip())) => {
                    Allowance::Silent
                }
                Limit::Suppress(..) => Allowance::Alert,
                Limit::Threshold(threshold) if threshold.track == Track::Flow => {
                    let tallies = &mut self.state.extras().tallies;
                    let place = tallies.iter().position(|(known, _)| *known == counter).unwrap_or_else(|| {
                        tallies.push((counter, Default::default()));
                        tallies.len() - 1
                    });
                    tallies[place].1.count(threshold, packet.time)
                }
                Limit::Threshold(threshold) => {
                    let answer = self.rules.shared.enter(&*self.work.machine.gate).count(counter, threshold, packet);
                    // With no room to count, too many alerts are better than too few.
                    self.work.counters.state_refused += u64::from(answer.is_none());
                    answer.unwrap_or(Allowance::Alert)
                }
            };
            match answer {
                Allowance::Nothing | Allowance::Silent => return answer,
                Allowance::Instead(_) => allowance = answer,
                Allowance::Alert => {}
            }
        }
        allowance
    }

    fn start_tags(&mut self, outcome: &Outcome) {
        let packet = self.view.packet;
        for effect in &outcome.effects {
            let &Effect::Tag(tag) = effect else { continue };
            let rule = self.id_of(outcome);
            self.findings.starts_tag = true;
            let host = match tag.subject {
                TagSubject::SourceHost => packet.src,
                TagSubject::DestinationHost => packet.dst,
                TagSubject::Session => {
                    self.state.extras().tags.start(rule, tag, packet.time);
                    continue;
                }
            };
            let kept = self.rules.shared.tag(&*self.work.machine.gate, host, rule, tag, packet.time);
            self.work.counters.state_refused += u64::from(kept.is_none());
        }
    }

    fn act(&mut self, action: Action, whole_flow: bool) {
        let verdict = &mut self.findings.verdict;
        match action {
            Action::Alert | Action::Config => return,
            // Only with an `action-order` that puts drop first.
            Action::Pass if verdict.drop => return,
            Action::Log => return self.findings.tagged = true,
            Action::Pass => verdict.pass = true,
            Action::Drop | Action::RejectSource | Action::RejectDestination | Action::RejectBoth => {
                verdict.drop = true;
                verdict.reject_source |= matches!(action, Action::RejectSource | Action::RejectBoth);
                verdict.reject_destination |= matches!(action, Action::RejectDestination | Action::RejectBoth);
            }
        }
        if whole_flow && self.view.flow.is_some() && !self.state.verdict.whole_flow {
            verdict.whole_flow = true;
            self.state.verdict = Verdict {
                pass: action == Action::Pass,
                drop: action != Action::Pass,
                whole_flow,
                ..Verdict::default()
            };
        }
    }
}
