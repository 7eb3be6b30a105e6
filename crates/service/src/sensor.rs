//! A running engine as its operator sees it.

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};

use engine::run::Totals;
use engine::settings::{Settings, Sources};
use engine::{Engine, RuleRequest};

use crate::{Queue, systemd};

/// Where a sensor's traffic comes from.
pub enum Mode {
    /// Those named on the command line.
    Captures,
    /// Captures that are handed in through the socket.
    Queue(Queue),
    /// With the flag that selects the method of capture.
    Live(&'static str),
}

pub struct Sensor {
    pub(crate) engine: &'static Engine,
    /// As they were at the start.
    pub(crate) settings: &'static Settings,
    pub(crate) mode: Mode,
    sources: Sources,
    reopen_messages: fn(),
    /// Held throughout a reload.
    reloading: Mutex<()>,
    /// Whether a thread is waiting to begin a reload, which then serves all who ask meanwhile.
    is_reload_due: AtomicBool,
}

impl Sensor {
    /// It lives until the program ends, as do the threads that steer it. `reopen_messages` reopens the program's own
    /// log.
    pub fn new(
        engine: &'static Engine,
        settings: &'static Settings,
        sources: Sources,
        mode: Mode,
        reopen_messages: fn(),
    ) -> &'static Self {
        let (reloading, is_reload_due) = Default::default();
        Box::leak(Box::new(Self { engine, settings, mode, sources, reopen_messages, reloading, is_reload_due }))
    }

    /// Inspects the captures that are handed in, until the sensor is shut down. `report` is told what came of each,
    /// and where its logs are.
    pub fn work_through_queue(&self, report: impl Fn(&Totals, &Path)) {
        self.queue().into_iter().for_each(|queue| queue.serve(self.engine, self.settings, &report));
    }

    pub(crate) fn queue(&self) -> Option<&Queue> {
        if let Mode::Queue(queue) = &self.mode { Some(queue) } else { None }
    }

    /// Waits until the workers have started, so that the first answers are as complete as later ones.
    pub(crate) fn await_workers(&self) {
        let control = self.engine.control();
        while self.queue().is_none() && control.enlisted() < self.engine.workers() && !control.is_stopping() {
            std::thread::sleep(std::time::Duration::from_millis(1));
        }
    }

    pub(crate) fn shut_down(&self) {
        systemd::notify("STOPPING=1");
        self.engine.control().stop();
        self.queue().inspect(|queue| queue.interrupt());
    }

    pub(crate) fn reopen_logs(&self) {
        self.engine.reopen_logs();
        (self.reopen_messages)();
        log::debug!("the logs have been reopened");
    }

    /// Reads the settings and the rules again. A failure has been logged.
    pub(crate) fn reload(&self) -> Result<(), String> {
        self.reload_with(None)
    }

    /// The same, with `other` rules from now on if they load.
    pub fn reload_with(&self, other: Option<&RuleRequest>) -> Result<(), String> {
        let _alone = self.reloading.lock().unwrap_or_else(PoisonError::into_inner);
        self.is_reload_due.store(false, Ordering::SeqCst);
        systemd::reloading();
        log::info!("rule reload starting");
        let settings = Settings::load(&self.sources).map_err(|error| error.to_string());
        let result =
            settings.and_then(|settings| self.engine.reload(&settings, other).map_err(|error| error.to_string()));
        let result = result.map_err(|error| format!("rule reload failed, and the old rules stay in force: {error}"));
        match &result {
            Ok(()) => log::info!("rule reload complete"),
            Err(error) => log::error!("{error}"),
        }
        systemd::notify("READY=1");
        result
    }

    pub(crate) fn reload_soon(&'static self) {
        if !self.is_reload_due.swap(true, Ordering::SeqCst)
            && let Err(error) = crate::spawn("reload", || drop(self.reload()))
        {
            self.is_reload_due.store(false, Ordering::SeqCst);
            log::error!("the rules were not reloaded: {error}");
        }
    }
}
