//! Builds every stage from the settings.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock, RwLock};
use std::time::Instant;

use output::{Environment, FrameFilter, Outputs};
use protocols::session::SessionSetup;

use crate::accounts::{Account, Accounts};
use crate::loading::Loading;
use crate::run::RunSettings;
use crate::settings::{Settings, detection, stages};
use crate::worker::{Worker, WorkerSetup};
use crate::{Control, Error, Generation, RuleRequest, SURICATA_VERSION};

/// What is asked of an engine besides its settings.
#[derive(Clone, Debug, Default)]
pub struct Request {
    /// `None` turns detection off.
    pub rules: Option<RuleRequest>,
    /// Whether drops take effect.
    pub prevention: bool,
    /// With `prevention`: what would be dropped, changed or rejected is only logged.
    pub dry_run: bool,
    /// Whether the engine will only be built, to check the settings and the rules.
    pub check_only: bool,
    /// Whether to keep a [`crate::tally::Tally`].
    pub tally: bool,
    /// Whether the traffic comes from interfaces, and will not wait.
    pub live: bool,
    /// How many workers a live plan calls for, in place of the settings' number.
    pub workers: Option<usize>,
    pub control: Control,
}

pub struct Engine {
    pub(crate) setup: WorkerSetup,
    pub(crate) request: Request,
    pub(crate) generation: RwLock<Option<Generation>>,
    /// Held throughout a reload.
    pub(crate) reloading: Mutex<()>,
    pub(crate) started: Instant,
    pub(crate) script_errors: Arc<script::Errors>,
    pub(crate) outputs: Outputs,
    pub(crate) run: RunSettings,
    pub(crate) accounts: OnceLock<Accounts>,
}

impl Engine {
    pub fn new(settings: &Settings, request: &Request) -> Result<Self, Error> {
        let mut run = RunSettings::read(settings.options())?;
        run.workers = request.workers.unwrap_or(run.workers);
        let stages = stages::worker(settings, request)?;
        let detector = detection::detector(settings.options())?;
        let sessions = SessionSetup::configure(settings.section("app-layer"), settings.is_built_in())?;
        let environment = Environment {
            log_dir: Self::log_dir(settings),
            workers: run.workers,
            inline: request.prevention && !request.dry_run,
            dry_run: request.dry_run,
            version: SURICATA_VERSION.to_owned(),
            check_only: request.check_only,
            warn: Arc::new(|message| log::warn!("{message}")),
            compile_filter,
        };
        let outputs = Outputs::open(settings.options(), &environment)?;
        let script_errors = Arc::default();
        let load = |rules| {
            let check_only = request.check_only;
            Loading {
                settings,
                request: rules,
                sessions: &sessions,
                outputs: outputs.needs(),
                check_only,
                previous: None,
                script_errors: &script_errors,
            }
            .load(detector)
        };
        let generation = RwLock::new(request.rules.as_ref().map(load).transpose()?);
        let setup = WorkerSetup::new(stages, sessions, outputs.needs(), run.workers);
        Ok(Self {
            setup,
            request: request.clone(),
            generation,
            reloading: Mutex::default(),
            started: Instant::now(),
            script_errors,
            outputs,
            run,
            accounts: OnceLock::new(),
        })
    }

    pub fn log_dir(settings: &Settings) -> PathBuf {
        settings.options().text("default-log-dir").unwrap_or(".").into()
    }

    pub fn control(&self) -> &Control {
        &self.request.control
    }

    /// Opens the log files afresh, after a log rotator has moved them.
    pub fn reopen_logs(&self) {
        self.control().ask(Worker::flush);
        self.outputs.reopen();
    }

    /// Empty until a live run has begun.
    pub fn interfaces(&self) -> &[Account] {
        self.accounts.get().map_or(&[], |accounts| &accounts.interfaces)
    }

    pub fn workers(&self) -> usize {
        self.run.workers
    }
}

fn compile_filter(expression: &str) -> Result<FrameFilter, String> {
    let mut filter = capture::Filter::new(expression).map_err(|error| error.to_string())?;
    Ok(Box::new(move |frame| filter.accepts(frame).map_err(|error| error.to_string())))
}
