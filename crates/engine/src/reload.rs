//! Replacing the rules of a running engine.
//!
//! The next generation is built on the caller's thread while workers go on with the present one. Each then changes over
//! between two batches.

use std::sync::{Arc, PoisonError};

use detect::{RuleSet, Succession};
use output::RuleCounts;

use crate::loading::Loading;
use crate::settings::{Settings, detection};
use crate::{Engine, Error};

/// The rules in force, and how their loading went.
#[derive(Clone)]
pub struct Generation {
    pub rules: Arc<RuleSet>,
    pub counts: RuleCounts,
}

impl Engine {
    /// `None` with detection off.
    pub fn generation(&self) -> Option<Generation> {
        self.generation.read().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// Loads the rules afresh, under `settings`, and returns once every worker has them. On an error nothing changes.
    pub fn reload(&self, settings: &Settings) -> Result<(), Error> {
        let _alone = self.reloading.lock().unwrap_or_else(PoisonError::into_inner);
        let (Some(request), Some(old)) = (&self.request.rules, self.generation()) else {
            return Err(Error::Rules("detection is turned off"));
        };
        let loading = Loading {
            settings,
            request,
            sessions: self.setup.sessions(),
            outputs: self.outputs.needs(),
            check_only: false,
            previous: Some(&old),
            script_errors: &self.script_errors,
        };
        let new = loading.load(detection::detector(settings.options())?)?;
        let succession = Succession::new(&old.rules, new.rules.clone());
        let sessions = self.setup.sessions_for(Some(new.rules.needs()));
        *self.generation.write().unwrap_or_else(PoisonError::into_inner) = Some(new);
        self.control().ask(move |worker| worker.change_rules(&succession, sessions.clone()));
        // `old` is the last to hold its rules, so that no worker spends time on freeing them.
        Ok(())
    }
}
