//! One generation of rules, which workers share and never change.

use std::io;
use std::sync::Arc;

use flow::PerDirection;
use protocols::{FileSettings, ProtocolId};

use crate::lists::{Lists, NamedSet};
use crate::prefilter::Prefilters;
use crate::program::{Buffer, Program, Rank};
use crate::state::{HostBits, Shared};
use crate::{DetectSettings, Signature};

pub struct RuleSet {
    pub(crate) settings: DetectSettings,
    pub(crate) signatures: Vec<Signature>,
    /// A hash of each signature's text, by which the next generation knows the rules that are unchanged.
    pub(crate) fingerprints: Vec<u64>,
    /// Counts reloads. It wraps to 1, as 0 is also what a new flow has.
    pub(crate) generation: u8,
    /// Indexed by rank.
    pub(crate) programs: Vec<Program>,
    pub(crate) buffers: Vec<Buffer>,

    pub(crate) prefilters: Prefilters,
    /// The rules that can match a frame that is not IP.
    pub(crate) on_decoder_events: Vec<Rank>,
    pub(crate) lists: Lists,
    pub(crate) shared: Arc<Shared>,
    pub(crate) needs: Needs,
}

/// What earlier stages must provide for these rules. They may leave out the rest.
#[derive(Clone, Debug, Default)]
pub struct Needs {
    pub files: FileSettings,
    /// The protocols whose frames rules inspect.
    pub frames: Vec<ProtocolId>,
    /// Whether any rule inspects reassembled TCP data.
    pub raw: bool,
    /// Whether any rule needs a message's raw bytes again when its body is inspected.
    pub lookback: PerDirection<bool>,
}

impl RuleSet {
    /// An alert's `rule` is an index into these.
    pub fn signatures(&self) -> &[Signature] {
        &self.signatures
    }

    pub fn needs(&self) -> &Needs {
        &self.needs
    }

    pub fn dataset(&self, name: &str) -> Option<NamedSet<'_>> {
        self.lists.named(name).map(NamedSet)
    }

    pub fn host_bits(&self) -> HostBits<'_> {
        HostBits(&self.shared)
    }

    /// Forgets thresholds, host bits and tags, for traffic that has nothing to do with what came before.
    pub fn forget_hosts(&self) {
        self.shared.clear();
    }

    /// Takes what the datasets of the generation before have learned, and gives what went wrong. It may be repeated.
    pub fn take_over_datasets(&self, old: &Self) -> Vec<String> {
        self.lists.take_over(&old.lists)
    }

    /// Writes each dataset that has a `save` or `state` file in full, in place of its journal.
    pub fn save_datasets(&self) -> io::Result<()> {
        self.lists.save()
    }
}
