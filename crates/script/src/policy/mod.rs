//! Policy scripts: handlers for events, with tables, counters, notices and logs.
//!
//! A [`Policy`] holds what all workers share, and each worker's [`Runner`] holds its own copy of every script.
//! `declarations.rs` has the functions of a script's top level, and `context.rs` those of its handlers.

mod arguments;
mod cells;
mod context;
mod declarations;
mod events;
mod runner;
mod table;

use std::path::PathBuf;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Mutex};

use behaviour::HomeNet;
use behaviour::windows::Merger;
use protocols::session::SessionSetup;
use protocols::{BadOption, Options};

pub use self::context::Worker;
use self::declarations::{Declarations, Shape};
pub use self::runner::Runner;
use self::table::SharedTable;
use crate::Errors;
use crate::sandbox::Source;
use crate::settings::Limits;

const STOCK_LIMITS: Limits = Limits { bytes: 16 << 20, instructions: 1_000_000 };

#[derive(Debug, thiserror::Error)]
pub enum PolicyError {
    #[error(transparent)]
    Setting(#[from] BadOption),
    #[error("{0}")]
    Script(String),
}

/// What a [`Policy`] is loaded with, besides the settings.
pub struct Surroundings<'a> {
    /// Scripts to load after those of the settings.
    pub files: &'a [PathBuf],
    pub workers: usize,
    pub home: HomeNet,
    pub errors: &'a Arc<Errors>,
    /// Works out some fields only once they are asked for.
    pub sessions: &'a SessionSetup,
    /// The policy that this one replaces, whose tables live on.
    pub previous: Option<&'a Policy>,
}

/// One generation of policy scripts.
pub struct Policy {
    scripts: Vec<Script>,
    /// Its series are the counters of all scripts, in order.
    merger: Mutex<Merger>,
    home: HomeNet,
    errors: Arc<Errors>,
}

struct Script {
    source: Arc<Source>,
    shape: Shape,
    tables: Vec<SharedTable>,
    /// The second at which each timer is next due; 0 until the first packet.
    due: Vec<AtomicU64>,
    first_series: usize,
}

impl Policy {
    /// Reads `scripts`. `None` where no script is named.
    pub fn load(options: &dyn Options, surroundings: Surroundings<'_>) -> Result<Option<Arc<Self>>, PolicyError> {
        let Surroundings { files, workers, home, errors, sessions, previous } = surroundings;
        let limits = Limits::read(options, "scripts", STOCK_LIMITS)?;
        let in_rule_folder = |file| PathBuf::from(options.text("default-rule-path").unwrap_or_default()).join(file);
        let mut scripts: Vec<Script> = Vec::new();
        for path in options.list("scripts.files").into_iter().map(in_rule_folder).chain(files.iter().cloned()) {
            let source = Source::read(&path, limits, false, errors.clone()).map_err(PolicyError::Script)?;
            if scripts.iter().any(|script| script.source.name == source.name) {
                continue;
            }
            let (_, declared) =
                Declarations::of(&source).map_err(|error| PolicyError::Script(source.refusal(&error)))?;
            let shape = declared.shape;
            for keyword in &shape.fields {
                let refuse = |why| PolicyError::Script(format!("{}: {keyword}: {why}", source.name));
                sessions.use_keyword(keyword).map_err(refuse)?;
            }
            let mut logs = scripts.iter().flat_map(|script| &script.shape.logs);
            if let Some(taken) = logs.find(|taken| shape.logs.iter().any(|log| log.name == taken.name)) {
                return Err(PolicyError::Script(format!("{}: another script writes {}.log", source.name, taken.name)));
            }
            let earlier = previous.and_then(|policy| policy.scripts.iter().find(|old| old.source.name == source.name));
            let tables = shape.tables.iter().map(|spec| SharedTable::new(spec, earlier.map_or(&[], |old| &old.tables)));
            scripts.push(Script {
                tables: tables.collect(),
                due: shape.timers.iter().map(|_| AtomicU64::new(0)).collect(),
                first_series: scripts.iter().map(|script| script.shape.counters.len()).sum(),
                source,
                shape,
            });
        }
        let (merger, errors) = (Mutex::new(Merger::new(workers)), errors.clone());
        Ok((!scripts.is_empty()).then(|| Arc::new(Self { scripts, merger, home, errors })))
    }
}
