//! Typed rules to programs: what each rule means, which kind it is and where it stands in the order.

mod conditions;
mod limits;
mod order;
mod parts;
mod program;
mod scripts;
mod steps;

use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::HashMap;
use foldhash::quality::FixedState;
use rules::{Arrow, Diagnostic, EventFilter, Rule};
use search::{MatcherError, Regex, RegexFlags};

use crate::lists::Lists;
use crate::prefilter::Prefilters;
use crate::program::{Buffer, BufferId, Origin, Program};
use crate::state::Shared;
use crate::{DetectSettings, Needs, RuleSet, Signature};

/// Gathers rules one by one, so that only their compiled form stays in memory.
pub struct Builder {
    settings: DetectSettings,
    signatures: Vec<Signature>,
    fingerprints: Vec<u64>,
    generation: u8,
    shared: Arc<Shared>,
    programs: Vec<Program>,
    filters: Vec<EventFilter>,
    buffers: Vec<Buffer>,
    buffer_ids: HashMap<(Origin, Vec<rules::Transform>), BufferId>,
    regexes: HashMap<(Box<str>, RegexFlags), Arc<Regex>>,
    lists: Lists,
    needs: Needs,
}

#[derive(Debug, thiserror::Error)]
pub enum BuildError {
    #[error("{0}")]
    List(String),
    #[error("mpm-algo: {0}")]
    Matcher(#[from] MatcherError),
}

/// Why a rule cannot be compiled, and the words in it that are to blame.
struct Fault {
    culprit: String,
    message: String,
    /// The rule is harmless but can never match.
    skip: bool,
}

type Compiled<T> = Result<T, Fault>;

impl Fault {
    fn new(culprit: &str, message: impl ToString) -> Self {
        Self { culprit: culprit.to_owned(), message: message.to_string(), skip: false }
    }
}

impl Builder {
    pub fn new(settings: DetectSettings) -> Result<Self, BuildError> {
        Self::after(None, settings)
    }

    /// For the rules that will take over from `previous`, and share what it remembers.
    pub fn after(previous: Option<&RuleSet>, settings: DetectSettings) -> Result<Self, BuildError> {
        Ok(Self {
            lists: Lists::open(&settings.lists, previous.map(|rules| &rules.lists)).map_err(BuildError::List)?,
            shared: previous.map_or_else(|| Arc::new(Shared::new(settings.state_memcap)), |rules| rules.shared.clone()),
            generation: previous.map_or(0, |rules| rules.generation % u8::MAX + 1),
            fingerprints: Vec::new(),
            settings,
            signatures: Vec::new(),
            programs: Vec::new(),
            filters: Vec::new(),
            buffers: vec![Buffer { origin: Origin::Payload, transforms: Box::default() }],
            buffer_ids: HashMap::from_iter([((Origin::Payload, Vec::new()), BufferId::PAYLOAD)]),
            regexes: HashMap::default(),
            needs: Needs::default(),
        })
    }

    /// Makes room for that many rules, as growing would leave the earlier, smaller tables behind in the allocator.
    pub fn reserve(&mut self, rules: usize) {
        self.signatures.reserve_exact(rules);
        // A few rules make more than one program.
        self.programs.reserve_exact(rules + rules / 8);
    }

    /// A refusal that is only a warning means that the rule was skipped.
    pub fn add(&mut self, rule: Rule) -> Result<(), Box<Diagnostic>> {
        let diagnose = |fault: Fault| {
            let error = Diagnostic::for_rule(&rule, &fault.culprit, fault.message);
            Box::new(if fault.skip { error.into_warning() } else { error })
        };
        let mut programs = Vec::new();
        for form in [&rule].into_iter().chain(&rule.on_http()) {
            if rule.arrow == Arrow::Either && rule.source != rule.destination {
                let mut reverse = self.program(form).map_err(diagnose)?;
                std::mem::swap(&mut reverse.header.source, &mut reverse.header.destination);
                programs.push(reverse);
            }
            programs.push(self.program(form).map_err(diagnose)?);
        }
        self.programs.extend(programs);
        let mut description = rule.description;
        self.fingerprints.push(FixedState::default().hash_one(&description.text));
        if !self.settings.keep_text {
            (description.text, description.references) = Default::default();
        }
        self.signatures.push(Signature { action: rule.action, description });
        Ok(())
    }

    /// Takes a line of threshold.config.
    pub fn filter(&mut self, filter: EventFilter) {
        self.filters.push(filter);
    }

    pub fn finish(self) -> Result<RuleSet, BuildError> {
        let Self { settings, mut signatures, mut programs, filters, buffers, mut lists, needs, .. } = self;
        lists.forget_inheritance();
        signatures.shrink_to_fit();
        programs.shrink_to_fit();
        limits::apply(&filters, &signatures, &mut programs);
        order::follow_transaction_bits(&mut programs, &buffers);
        order::sort(&mut programs, &signatures, &settings.action_order);
        let prefilters = Prefilters::new(&programs, &buffers, &settings)?;
        for Program { header, .. } in programs.iter_mut().filter(|_| settings.prefilter) {
            header.ends_settled = prefilters.settle_ends(header);
        }

        let on_decoder_events = (0..).zip(&programs).filter(|(_, program)| program.is_on_decoder_event());
        let on_decoder_events = on_decoder_events.map(|(rank, _)| rank).collect();
        Ok(RuleSet {
            settings,
            signatures,
            programs,
            buffers,
            prefilters,
            on_decoder_events,
            lists,
            shared: self.shared,
            fingerprints: self.fingerprints,
            generation: self.generation,
            needs,
        })
    }
}
