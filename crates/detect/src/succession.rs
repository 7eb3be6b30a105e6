//! From one generation of rules to the next: the one place where a flow's state is brought over.
//!
//! Bits and variables are kept by name, and thresholds and tags by sid, so they need nothing. Whatever a flow or a
//! transaction keeps by rank, or has worked out from the old rules, must be translated or forgotten here.

use std::sync::Arc;

use flow::Direction;
use foldhash::HashMap;
use protocols::session::Session;

use crate::program::{Kind, Rank};
use crate::{FlowState, RuleSet};

/// The next rules, and how they follow from the last.
#[derive(Clone)]
pub struct Succession {
    pub(crate) rules: Arc<RuleSet>,
    pub(crate) ranks: Ranks,
}

/// By old rank, the new rank of each transaction rule whose text has not changed.
#[derive(Clone, Default)]
pub(crate) struct Ranks(Arc<HashMap<Rank, Rank>>);

/// The hash of a rule's text, the number of its program's parts, and which of its programs this is.
type Identity = (u64, usize, u32);

fn identities(rules: &RuleSet) -> impl Iterator<Item = (Identity, Rank)> {
    let mut earlier = vec![0; rules.signatures.len()];
    let programs = (0..).zip(&rules.programs).filter(|(_, program)| program.kind == Kind::Transaction);
    programs.map(move |(rank, program)| {
        let signature = program.outcome.signature as usize;
        earlier[signature] += 1;
        ((rules.fingerprints[signature], program.parts.len(), earlier[signature]), rank)
    })
}

impl Succession {
    pub fn new(old: &RuleSet, new: Arc<RuleSet>) -> Self {
        let new_ranks: HashMap<Identity, Rank> = identities(&new).collect();
        let ranks = identities(old).filter_map(|(identity, rank)| Some((rank, *new_ranks.get(&identity)?))).collect();
        Self { rules: new, ranks: Ranks(Arc::new(ranks)) }
    }
}

impl Ranks {
    /// A flow that is new since the change comes here too, with nothing to translate.
    #[cold]
    pub fn bring_over(&self, generation: u8, state: &mut FlowState, session: &mut Session) {
        (state.generation, state.classes) = (generation, Default::default());
        let Some(parser) = session.parser_mut() else { return };
        for index in 0.. {
            let Some(tx) = parser.tx_mut(index) else { break };
            for direction in Direction::BOTH {
                let inspection = &mut tx.meta_mut().inspection[direction];
                inspection.rules.retain_mut(|(rank, _)| self.0.get(rank).map(|&new| *rank = new).is_some());
                inspection.rules.sort_unstable();
                // The new prefilters may find a rule by a part that has come already, so all parts are searched again.
                // Rules that have matched stay settled.
                inspection.progress = 0;
            }
        }
    }
}
