//! The keywords of the rule language itself. Each file has a table of its keywords, then their parsers.

mod buffers;
mod bytes;
mod content;
mod datasets;
mod describe;
mod effects;
mod flow;
mod packet;
mod pcre;
mod row;
mod scripts;
mod snort;
mod state;
pub(crate) mod threshold;
mod transforms;

use std::sync::LazyLock;

pub(crate) use buffers::protocol_keyword;
pub use row::Builtin;

use crate::Vocabulary;
use crate::parse::{Lexicon, Word};

/// Every keyword that this crate knows without a [`crate::Vocabulary`].
pub fn builtins() -> impl Iterator<Item = &'static Builtin> {
    [
        describe::KEYWORDS,
        content::KEYWORDS,
        pcre::KEYWORDS,
        bytes::KEYWORDS,
        buffers::KEYWORDS,
        transforms::KEYWORDS,
        datasets::KEYWORDS,
        scripts::KEYWORDS,
        packet::KEYWORDS,
        flow::KEYWORDS,
        state::KEYWORDS,
        threshold::KEYWORDS,
        effects::KEYWORDS,
        snort::KEYWORDS,
    ]
    .into_iter()
    .flatten()
}

/// The keyword that a [`Word::Builtin`] stands for.
pub(crate) fn builtin(index: usize) -> &'static Builtin {
    static ALL: LazyLock<Vec<&Builtin>> = LazyLock::new(|| builtins().collect());
    ALL[index]
}

/// This crate's keywords together with the caller's.
pub(crate) fn lexicon(vocabulary: &dyn Vocabulary) -> Lexicon<'_> {
    let words = builtins().enumerate().flat_map(|(index, builtin)| {
        let word = Word::Builtin { index, dialects: builtin.dialects, role: builtin.role };
        builtin.names().map(move |name| (name, word))
    });
    Lexicon::new(vocabulary, words)
}
