//! What the inspection of one packet yields.

use rules::{Action, Description};

use crate::{Name, Variables};

/// What logs need to know of a loaded rule.
#[derive(Debug)]
pub struct Signature {
    pub action: Action,
    pub description: Description,
}

/// A rule's gid and sid, which name it in every generation of rules.
pub type RuleId = (u32, u32);

impl Signature {
    pub fn id(&self) -> RuleId {
        (self.description.gid, self.description.sid)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Alert {
    /// The rule's index among the rule set's signatures.
    pub rule: u32,
    /// The rule's action, or the one that a rate filter put in its place.
    pub action: Action,
    /// The transaction that matched.
    pub tx: Option<u64>,
    /// The transaction was not inspected, but was the only one that the data could belong to.
    pub tx_guessed: bool,
    /// The transaction's files up to this id were done with before the match.
    pub settled_files: u32,
    /// The id of the frame that matched, in the packet's direction.
    pub frame: Option<u64>,
    /// The match was in reassembled data, or in a transaction parsed from it.
    pub in_stream: bool,
    /// Members of the record's `alert.context`: a key and its value as JSON.
    pub context: Vec<(Name, Box<str>)>,
}

/// What should become of a packet.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Verdict {
    pub pass: bool,
    pub drop: bool,
    pub reject_source: bool,
    pub reject_destination: bool,
    /// The verdict holds for the rest of the flow too.
    pub whole_flow: bool,
}

#[derive(Debug, Default)]
pub struct Findings {
    /// In the order to log them.
    pub alerts: Vec<Alert>,
    pub verdict: Verdict,
    /// Variables that last for this packet only.
    pub variables: Variables,
    /// A `tag` or a `log` action asks for this packet to be recorded.
    pub tagged: bool,
    /// A `tag` starts with this packet, which its alert records already.
    pub starts_tag: bool,
    /// A rule asks for the flow to leave inspection.
    pub bypass: bool,
    /// A `tls.store` rule matched on this transaction.
    pub store_certificates: Option<u64>,
    /// It was a rate filter that made a rule drop the packet.
    pub dropped_by_threshold: bool,
    /// The first match that drops the packet, even if it is not among the alerts.
    pub dropped_by: Option<Alert>,
    pub edits: Option<Box<Edits>>,
}

/// What rules ask to have changed in a packet that is forwarded.
#[derive(Debug, Default)]
pub struct Edits {
    /// The value and the mask of each `nfq_set_mark`.
    pub marks: Vec<(u32, u32)>,
    pub replacements: Vec<Replacement>,
}

/// An offset in the payload, and the bytes that `replace` puts there.
pub type Replacement = (usize, Box<[u8]>);

impl Edits {
    pub fn applied_to(&self, payload: &[u8]) -> Vec<u8> {
        let mut edited = payload.to_vec();
        for (at, bytes) in &self.replacements {
            edited.iter_mut().skip(*at).zip(bytes).for_each(|(old, new)| *old = *new);
        }
        edited
    }
}

impl Findings {
    /// Empties it for the next packet, keeping its memory.
    #[inline]
    pub fn clear(&mut self) {
        if !self.alerts.is_empty() | !self.variables.texts.is_empty() | self.dropped_by.is_some() | self.edits.is_some()
        {
            self.free();
        }
        (self.verdict, self.store_certificates) = Default::default();
        (self.tagged, self.starts_tag, self.bypass, self.dropped_by_threshold) = Default::default();
    }

    #[inline(never)]
    fn free(&mut self) {
        self.alerts.clear();
        self.variables.texts.clear();
        (self.dropped_by, self.edits) = (None, None);
    }
}
