//! Builds every stage from the settings.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError, RwLock};
use std::time::Instant;

use output::{Counter, Environment, FrameFilter, Outputs};
use protocols::session::SessionSetup;

use crate::accounts::{Account, Accounts};
use crate::loading::Loading;
use crate::run::{RunSettings, Seating};
use crate::settings::{Settings, detection, stages};
use crate::watchers::Watchers;
use crate::worker::{Memcap, TunnelledFlows, Worker, WorkerSetup};
use crate::{Control, Error, Generation, RuleRequest, SURICATA_VERSION};

/// What is asked of an engine besides its settings.
#[derive(Clone, Debug, Default)]
pub struct Request {
    /// `None` turns detection off.
    pub rules: Option<RuleRequest>,
    /// Policy scripts besides those of the settings.
    pub scripts: Vec<PathBuf>,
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
    /// Whether no log is opened until [`Engine::open_logs`].
    pub logs_later: bool,
    /// What the outputs with `filetype: kafka` write to.
    pub carrier: Option<Arc<dyn output::Carrier>>,
    /// Where windows of counts go, if they are judged elsewhere.
    pub outlet: Option<Arc<dyn behaviour::Outlet>>,
    pub control: Control,
}

pub struct Engine {
    pub(crate) setup: WorkerSetup,
    pub(crate) request: Request,
    pub(crate) generation: RwLock<Option<Generation>>,
    /// Held throughout a reload.
    pub(crate) reloading: Mutex<()>,
    started: Instant,
    pub(crate) watchers: Watchers,
    outputs: RwLock<Arc<Outputs>>,
    /// Those that have been changed while running.
    pub(crate) memcaps: Mutex<BTreeMap<Memcap, u64>>,
    /// Each worker's name and counters at the end of the latest run.
    pub(crate) final_counters: Mutex<Vec<(String, Vec<Counter>)>>,
    pub(crate) run: RunSettings,
    pub(crate) seating: Seating,
    pub(crate) tunnelled: TunnelledFlows,
    pub(crate) accounts: OnceLock<Accounts>,
}

impl Engine {
    pub fn new(settings: &Settings, request: &Request) -> Result<Self, Error> {
        let mut run = RunSettings::read(settings.options())?;
        run.workers = request.workers.unwrap_or(run.workers);
        let stages = stages::worker(settings, request)?;
        let seating = Seating::read(settings.options(), &stages.decode)?;
        let detector = detection::detector(settings.options())?;
        let sessions = SessionSetup::configure(settings.section("app-layer"), settings.is_built_in())?;
        let is_dry = request.check_only || request.logs_later;
        let outputs = open_outputs(settings, request, &run, (!is_dry).then(|| Self::log_dir(settings)))?;
        let watchers = Watchers::new(settings, request, stages.home_net.clone(), run.workers)?;
        watchers.set_policy(watchers.load_policy(settings, request, &sessions)?);
        let load = |rules| {
            let check_only = request.check_only;
            Loading {
                settings,
                request: rules,
                sessions: &sessions,
                outputs: outputs.needs(),
                check_only,
                previous: None,
                script_errors: &watchers.script_errors,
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
            watchers,
            outputs: RwLock::new(Arc::new(outputs)),
            memcaps: Mutex::default(),
            final_counters: Mutex::default(),
            run,
            seating,
            tunnelled: TunnelledFlows::default(),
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
        self.outputs().reopen();
    }

    /// Has the next run write its logs in `folder`. With none, it only lets go of the present ones.
    pub fn open_logs(&self, settings: &Settings, folder: Option<&Path>) -> Result<(), Error> {
        let outputs = open_outputs(settings, &self.request, &self.run, folder.map(Path::to_owned))?;
        *self.outputs.write().unwrap_or_else(PoisonError::into_inner) = Arc::new(outputs);
        Ok(())
    }

    pub(crate) fn outputs(&self) -> Arc<Outputs> {
        self.outputs.read().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// Forgets what the last run's traffic has taught it, datasets aside, so that the next is judged by itself.
    pub fn start_afresh(&self) {
        self.setup.start_afresh();
        self.generation().inspect(|generation| generation.rules.forget_hosts());
    }

    /// In seconds.
    pub fn uptime(&self) -> u64 {
        self.started.elapsed().as_secs()
    }

    /// Empty until a live run has begun.
    pub fn interfaces(&self) -> &[Account] {
        self.accounts.get().map_or(&[], |accounts| &accounts.interfaces)
    }

    pub fn workers(&self) -> usize {
        self.run.workers
    }
}

/// Without a folder, the outputs are only checked, and discard their records.
fn open_outputs(
    settings: &Settings,
    request: &Request,
    run: &RunSettings,
    folder: Option<PathBuf>,
) -> Result<Outputs, Error> {
    let environment = Environment {
        check_only: folder.is_none(),
        log_dir: folder.unwrap_or_else(|| Engine::log_dir(settings)),
        workers: run.workers,
        inline: request.prevention && !request.dry_run,
        dry_run: request.dry_run,
        live: request.live,
        version: SURICATA_VERSION.to_owned(),
        warn: Arc::new(|message| log::warn!("{message}")),
        home_net: stages::home_net(settings.options(), &stages::variables(settings.options()))?,
        carrier: request.carrier.clone(),
        compile_filter,
    };
    Ok(Outputs::open(settings.options(), &environment)?)
}

fn compile_filter(expression: &str) -> Result<FrameFilter, String> {
    let mut filter = capture::Filter::new(expression).map_err(|error| error.to_string())?;
    Ok(Box::new(move |frame| filter.accepts(frame).map_err(|error| error.to_string())))
}
