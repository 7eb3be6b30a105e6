//! Rules compiled to prefilters and programs, and when they run.
//!
//! A [`Builder`] turns typed rules into an immutable [`RuleSet`]. Each worker has a [`Detector`],
//! which inspects one [`Subject`] at a time.
//!
//! | Folder | Decides |
//! |---|---|
//! | `compile` | What a rule means: its program, its kind and its place in the order |
//! | `inspect` | When a rule is tried, on which bytes, and what follows from a match |
//! | `evaluate` | Whether it matches there |
//! | `prefilter` | Which rules need not be tried, because they cannot match |
//! | `watch` | What is recorded of a rule that is being explained |
//! | `state`, `lists` | What rules remember, and the lists they look things up in |
//! | `scripts` | What a rule's script may see; another crate runs it |

mod apps;
mod base64;
mod catalog;
mod compile;
mod evaluate;
mod findings;
mod inspect;
mod lists;
mod prefilter;
mod profile;
mod program;
mod rule_set;
pub mod scripts;
mod settings;
mod state;
mod subject;
mod succession;
#[cfg(test)]
mod tests;
pub mod watch;

pub use catalog::{Catalog, KeywordInfo};
pub use compile::{BuildError, Builder};
pub use findings::{Alert, Edits, Findings, RuleId, Signature, Verdict};
pub use inspect::{Counters, Detector};
pub use lists::{ListSettings, NamedSet, ReputationFiles};
pub use profile::{Profile, RuleCost, Stage};
pub use rule_set::{Needs, RuleSet};
pub use settings::DetectSettings;
pub use state::{FlowState, Gate, HostBits, Name, Ungated, Variables};
pub use subject::{InFlow, Subject};
pub use succession::Succession;
