//! What a set of rule files holds, and which rules bear on which.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use detect::RuleId;
use engine::settings::{Settings, Sources};
use engine::{Engine, Request, RuleObserver, RuleRequest};
use foldhash::{HashMap, HashSet};
use rules::{Action, BitScope, Check, DatasetVerb, Diagnostic, Effect, IntegerValue, IntegerVerb, Rule, StateOp};

use crate::Error;

/// The rules and settings to work with, as a sensor would be given them.
#[derive(Clone, Debug, Default)]
pub struct Inputs {
    /// With none, the `rule-files` of the settings.
    pub rules: Vec<PathBuf>,
    pub settings: Sources,
    /// Whether drops take effect.
    pub prevention: bool,
}

impl Inputs {
    /// An engine that writes nothing, and its settings.
    pub(crate) fn engine(
        &self,
        observer: Arc<dyn RuleObserver>,
    ) -> Result<(Settings, Result<Engine, engine::Error>), Error> {
        let settings = Settings::load(&self.settings)?;
        let (files, files_only) = (self.rules.clone(), !self.rules.is_empty());
        let rules = Some(RuleRequest { files, files_only, observer: Some(observer), ..RuleRequest::default() });
        let request =
            Request { rules, prevention: self.prevention, logs_later: true, workers: Some(1), ..Request::default() };
        let engine = Engine::new(&settings, &request);
        Ok((settings, engine))
    }
}

/// Something that one rule leaves for others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum State<'r> {
    /// Whether it is a flow's, and its name.
    Bit(bool, &'r str),
    Integer(&'r str),
    Text(&'r str),
    Dataset(&'r str),
    Activation(u32),
}

/// The state that a rule reads, and the state that it changes.
pub(crate) fn state_of(rule: &Rule) -> (Vec<State<'_>>, Vec<State<'_>>) {
    let (mut reads, mut writes) = (Vec::new(), Vec::new());
    for operation in &rule.state {
        let list = if operation.is_test() { &mut reads } else { &mut writes };
        match operation {
            StateOp::Bit { scope, names, .. } => {
                list.extend(names.iter().map(|it| State::Bit(*scope == BitScope::Flow, it)))
            }
            StateOp::Text { name, .. } => list.push(State::Text(name)),
            StateOp::Integer { name, verb } => {
                list.push(State::Integer(name));
                use IntegerVerb::{Add, Compare, Set, Subtract};
                if let Set(operand) | Add(operand) | Subtract(operand) | Compare(_, operand) = verb
                    && let IntegerValue::Named(other) = operand
                {
                    reads.push(State::Integer(other));
                }
            }
        }
    }
    for check in rule.sections.iter().flat_map(|section| &section.checks) {
        match check {
            Check::Pcre(pcre) => writes.extend(pcre.captures.iter().map(|(_, name)| State::Text(name))),
            Check::Dataset(dataset) => {
                reads.push(State::Dataset(&dataset.set.name));
                let changes = matches!(dataset.verb, DatasetVerb::Set | DatasetVerb::Unset);
                writes.extend(changes.then_some(State::Dataset(&dataset.set.name)));
            }
            _ => {}
        }
    }
    for effect in &rule.effects {
        match *effect {
            Effect::Activates(group) => writes.push(State::Activation(group)),
            Effect::ActivatedBy { group, .. } => reads.push(State::Activation(group)),
            _ => {}
        }
    }
    (reads, writes)
}

pub(crate) fn id_of(rule: &Rule) -> RuleId {
    (rule.description.gid, rule.description.sid)
}

/// Keeps all that the loader finds.
#[derive(Debug)]
struct Collector {
    /// Whether rules are compiled too, which finds more faults and takes longer.
    compiles: bool,
    found: Mutex<(Vec<Rule>, Vec<Diagnostic>)>,
}

impl Collector {
    fn found(&self) -> MutexGuard<'_, (Vec<Rule>, Vec<Diagnostic>)> {
        self.found.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl RuleObserver for Collector {
    fn admits(&self, rule: &Rule) -> bool {
        self.found().0.push(rule.clone());
        self.compiles
    }

    fn note(&self, diagnostic: &Diagnostic) {
        self.found().1.push(diagnostic.clone());
    }
}

pub struct Survey {
    pub(crate) inputs: Inputs,
    pub(crate) settings: Settings,
    pub(crate) rules: Vec<Rule>,
    pub(crate) diagnostics: Vec<Diagnostic>,
}

impl Survey {
    pub fn new(inputs: Inputs) -> Result<Self, Error> {
        Self::load(inputs, false)
    }

    pub(crate) fn load(inputs: Inputs, compiles: bool) -> Result<Self, Error> {
        let collector = Arc::new(Collector { compiles, found: Mutex::default() });
        let (settings, engine) = inputs.engine(collector.clone())?;
        let (rules, diagnostics) = std::mem::take(&mut *collector.found());
        match engine {
            // The diagnostics say what is wrong with the rules.
            Ok(_) | Err(engine::Error::Rules(_)) => Ok(Self { inputs, settings, rules, diagnostics }),
            Err(other) => Err(other.into()),
        }
    }

    /// Those of the rules that parsed.
    pub fn ids(&self) -> impl Iterator<Item = RuleId> {
        self.rules.iter().map(id_of)
    }

    /// The rules that change each piece of state.
    pub(crate) fn writers(&self) -> HashMap<State<'_>, Vec<&Rule>> {
        let mut writers: HashMap<_, Vec<_>> = HashMap::default();
        for rule in &self.rules {
            state_of(rule).1.into_iter().for_each(|state| writers.entry(state).or_default().push(rule));
        }
        writers
    }

    /// The chosen rules, and all that can change whether they fire.
    pub(crate) fn bearing_on(&self, chosen: &[RuleId]) -> HashSet<RuleId> {
        let mut ids: HashSet<RuleId> = chosen.iter().copied().collect();
        // A script may read or change anything.
        let steers = |rule: &Rule| {
            rule.action == Action::Pass
                || rule.action.drops()
                || rule.effects.contains(&Effect::Bypass)
                || !rule.scripts.is_empty()
        };
        let mut waiting: Vec<&Rule> =
            self.rules.iter().filter(|rule| ids.contains(&id_of(rule)) || steers(rule)).collect();
        ids.extend(waiting.iter().map(|rule| id_of(rule)));
        let mut writers = self.writers();
        while let Some(rule) = waiting.pop() {
            let needed = match rule.scripts.is_empty() {
                true => state_of(rule).0.iter().filter_map(|state| writers.remove(state)).flatten().collect(),
                false => writers.drain().flat_map(|(_, rules)| rules).collect::<Vec<_>>(),
            };
            waiting.extend(needed.into_iter().filter(|rule| ids.insert(id_of(rule))));
        }
        ids
    }
}
