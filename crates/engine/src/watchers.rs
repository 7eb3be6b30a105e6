//! What watches traffic besides the rules: the detectors of behaviour, and policy scripts.

use std::sync::{Arc, PoisonError, RwLock};

use behaviour::{Behaviour, HomeNet};
use protocols::session::SessionSetup;
use script::{Policy, Surroundings};

use crate::settings::Settings;
use crate::{Error, Request};

pub(crate) struct Watchers {
    pub behaviour: Option<Arc<Behaviour>>,
    /// Those of the scripts in rules too.
    pub script_errors: Arc<script::Errors>,
    policy: RwLock<Option<Arc<Policy>>>,
    home: HomeNet,
    workers: usize,
}

impl Watchers {
    /// There is no policy yet.
    pub fn new(settings: &Settings, request: &Request, home: Option<HomeNet>, workers: usize) -> Result<Self, Error> {
        let home = home.unwrap_or_else(|| Arc::new(|_| false));
        let behaviour = Behaviour::new(settings.options(), workers, home.clone(), request.outlet.clone())?;
        Ok(Self { behaviour, script_errors: Arc::default(), policy: RwLock::default(), home, workers })
    }

    /// Loads the scripts that may follow the present ones.
    pub fn load_policy(
        &self,
        settings: &Settings,
        request: &Request,
        sessions: &SessionSetup,
    ) -> Result<Option<Arc<Policy>>, Error> {
        let previous = self.policy();
        let surroundings = Surroundings {
            files: &request.scripts,
            workers: self.workers,
            home: self.home.clone(),
            errors: &self.script_errors,
            sessions,
            previous: previous.as_deref(),
        };
        Ok(Policy::load(settings.options(), surroundings)?)
    }

    pub fn policy(&self) -> Option<Arc<Policy>> {
        self.policy.read().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub fn set_policy(&self, policy: Option<Arc<Policy>>) {
        *self.policy.write().unwrap_or_else(PoisonError::into_inner) = policy;
    }
}
