//! Rule text of any dialect to one typed form, with diagnostics.
//!
//! `load` cuts files into rules and settings, `parse` turns one rule's text into the `model`, and
//! `keywords` holds the table of options with the parser of each. Start at [`Loader`].

mod diagnostic;
mod keywords;
mod load;
mod model;
mod parse;
#[cfg(test)]
mod tests;
mod vocabulary;

pub use diagnostic::{Diagnostic, Severity};
pub use keywords::{Builtin, builtins};
pub use load::{Loader, Report, read_text, rule_files_at};
pub use model::*;
pub use parse::{Options, Variables, nearest};
pub use vocabulary::{Keyword, KeywordKind, Vocabulary};
