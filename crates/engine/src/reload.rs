//! Replacing the rules of a running engine.
//!
//! The next generation is built on the caller's thread while workers go on with the present one. Each then changes over
//! between two batches.

use std::sync::{Arc, PoisonError};

use detect::{RuleSet, Succession};
use output::RuleCounts;
use rules::Diagnostic;

use crate::loading::Loading;
use crate::settings::{Settings, detection};
use crate::{Engine, Error, RuleRequest};

/// The rules in force, and how their loading went.
#[derive(Clone)]
pub struct Generation {
    pub rules: Arc<RuleSet>,
    pub counts: RuleCounts,
    /// Why rules and their files were refused.
    pub errors: Arc<[Diagnostic]>,
    /// How many rules, files and lines of the files beside them were refused.
    pub(crate) faults: usize,
    /// What was asked for, and will be again at a reload.
    pub(crate) request: RuleRequest,
}

impl Engine {
    /// `None` with detection off.
    pub fn generation(&self) -> Option<Generation> {
        self.generation.read().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// Loads rules and scripts afresh, under `settings`, and returns once every worker has them. On an error nothing changes.
    /// `other` rules take the place of those that were asked for until now.
    pub fn reload(&self, settings: &Settings, other: Option<&RuleRequest>) -> Result<(), Error> {
        let _alone = self.reloading.lock().unwrap_or_else(PoisonError::into_inner);
        let old = self.generation().ok_or(Error::Rules("detection is turned off"))?;
        let request = other.unwrap_or(&old.request);
        let outputs = self.outputs();
        let policy = self.watchers.load_policy(settings, &self.request, self.setup.sessions())?;
        let loading = Loading {
            settings,
            request,
            sessions: self.setup.sessions(),
            outputs: outputs.needs(),
            check_only: false,
            previous: Some(&old),
            script_errors: &self.watchers.script_errors,
        };
        let new = loading.load(detection::detector(settings.options())?)?;
        let succession = Succession::new(&old.rules, new.rules.clone());
        let sessions = self.setup.sessions_for(Some(new.rules.needs()));
        new.rules.take_over_datasets(&old.rules);
        *self.generation.write().unwrap_or_else(PoisonError::into_inner) = Some(new.clone());
        self.watchers.set_policy(policy.clone());
        self.control().ask(move |worker| {
            worker.change_rules(&succession, sessions.clone());
            worker.change_policy(policy.clone());
        });
        // Again, for what the old rules added while workers were changing over.
        new.rules.take_over_datasets(&old.rules).iter().for_each(|trouble| log::warn!("{trouble}"));
        // `old` is the last to hold its rules, so that no worker spends time on freeing them.
        drop(old);
        capture::heap::release_unused();
        Ok(())
    }
}
