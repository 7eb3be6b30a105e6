//! What the parsers of keywords are built from: the lexer, values, sets, dialects and the draft of a rule.

mod catalog;
mod dialect;
mod dialects;
mod draft;
mod fault;
mod header;
mod lexer;
mod lexicon;
pub(crate) mod requires;
mod sets;
mod snort3;
mod validate;
pub(crate) mod value;

pub(crate) use catalog::Catalog;
pub(crate) use dialect::Preference;
pub(crate) use dialects::{Dialects, Role};
pub(crate) use draft::Draft;
pub use fault::nearest;
pub(crate) use fault::{Fault, Result, ensure};
pub(crate) use header::{Header, is_action};
pub(crate) use lexer::{RuleOption, Tokens};
pub(crate) use lexicon::{Lexicon, Word, swallowed_keyword};
pub use sets::Variables;
pub(crate) use sets::{Kind, Sets};
pub(crate) use validate::validate;

#[derive(Clone, Debug, Default)]
pub struct Options {
    pub variables: Variables,
    /// What `requires: feature` may ask for.
    pub features: Vec<String>,
    /// `classtype`, `reference` or `all`: a name that is not defined is then an error.
    pub strict_keywords: Vec<String>,
    /// Rules may save sets outside the data folder.
    pub allow_absolute_dataset_paths: bool,
    /// Rules may not save sets at all.
    pub forbid_dataset_writes: bool,
}

/// What rules are read against.
pub(crate) struct Context<'v> {
    pub lexicon: Lexicon<'v>,
    pub sets: Sets,
    pub catalog: Catalog,
    pub options: Options,
    /// Whether the text at hand came from another machine.
    pub is_foreign: bool,
}

impl Context<'_> {
    /// To be called wherever text names a file.
    pub fn allow_file(&self) -> Result {
        ensure!(!self.is_foreign, "published rules may not name files");
        Ok(())
    }
}
