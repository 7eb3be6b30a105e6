//! Why a rule did or did not fire, and what is wrong with a rule file.
//!
//! `survey` loads rules as a sensor would, and learns which of them depend on which. `trial` runs the reference evaluator
//! on the chosen rules and those they depend on, under a [`detect::watch::Watch`]. `cause` reads the cause from what
//! the watch saw, and `report` words it. `lint` needs the survey alone.

mod cause;
mod header;
pub mod lint;
mod report;
mod survey;
mod trial;

pub use self::report::Explanation;
pub use self::survey::{Inputs, Survey};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Engine(#[from] engine::Error),
    #[error(transparent)]
    Settings(#[from] engine::settings::SettingsError),
    #[error(transparent)]
    Setting(#[from] protocols::BadOption),
    #[error("{0}")]
    Input(String),
}
