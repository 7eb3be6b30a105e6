//! Captures that are handed in through the socket, and inspected one after another with rules that stay loaded.

use std::collections::VecDeque;
use std::error::Error;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::SystemTime;

use engine::run::{Feed, FeedSettings, STACK_SIZE, Totals};
use engine::settings::Settings;
use engine::{Control, Engine};

use crate::Confinement;

/// The most tasks that may wait.
const MOST_WAITING: usize = 100_000;

pub(crate) struct Task {
    /// A file or a folder.
    pub path: PathBuf,
    pub log_dir: PathBuf,
    pub feed: FeedSettings,
}

#[derive(Default)]
pub(crate) struct State {
    pub waiting: VecDeque<Task>,
    pub current: Option<PathBuf>,
    /// When the capture that was read last had been changed.
    pub last_read: Option<SystemTime>,
}

pub struct Queue {
    /// What a task has unless it says otherwise.
    pub(crate) defaults: FeedSettings,
    state: Arc<Mutex<State>>,
    arrival: Condvar,
    interrupt: Arc<AtomicBool>,
}

fn lock(state: &Mutex<State>) -> MutexGuard<'_, State> {
    state.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Queue {
    pub fn new(defaults: FeedSettings) -> Self {
        Self { defaults, state: Arc::default(), arrival: Condvar::new(), interrupt: Arc::default() }
    }

    pub(crate) fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    pub(crate) fn add(&self, task: Task) -> Result<(), String> {
        let mut state = self.state();
        if state.waiting.len() >= MOST_WAITING {
            return Err(format!("{MOST_WAITING} files are waiting already"));
        }
        state.waiting.push_back(task);
        self.arrival.notify_one();
        Ok(())
    }

    /// Ends the task under way, as if its captures had ended there.
    pub(crate) fn interrupt(&self) {
        let _not_between_tasks = self.state();
        self.interrupt.store(true, Ordering::Relaxed);
    }

    pub(crate) fn serve(&self, engine: &Engine, settings: &Settings, report: impl Fn(&Totals, &Path)) {
        while let Some(task) = self.next(engine.control()) {
            // Confinement is for good, so each task has a thread of its own.
            let inspect = || self.inspect(&task, engine, settings).map_err(|error| error.to_string());
            let outcome = std::thread::scope(|scope| {
                let thread = std::thread::Builder::new().stack_size(STACK_SIZE).spawn_scoped(scope, inspect);
                thread
                    .map_err(|error| error.to_string())?
                    .join()
                    .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            });
            match outcome {
                Ok(totals) => report(&totals, &task.log_dir),
                Err(error) => log::error!("{} was not inspected: {error}", task.path.display()),
            }
            self.state().current = None;
        }
        let left = self.state().waiting.len();
        if left > 0 {
            log::warn!("stopped with {left} of the captures still waiting");
        }
    }

    fn next(&self, control: &Control) -> Option<Task> {
        let mut state = self.state();
        while !control.is_stopping() {
            if let Some(task) = state.waiting.pop_front() {
                self.interrupt.store(false, Ordering::Relaxed);
                state.current = Some(task.path.clone());
                return Some(task);
            }
            state = self.arrival.wait_timeout(state, Control::POLL_INTERVAL).unwrap_or_else(PoisonError::into_inner).0;
        }
        None
    }

    fn inspect(&self, task: &Task, engine: &Engine, settings: &Settings) -> Result<Totals, Box<dyn Error>> {
        if let Some(mut confinement) = Confinement::read(settings)? {
            confinement.allow_logs(settings.options(), &task.log_dir);
            confinement.allow_captures(&task.path, &task.feed);
            confinement.enforce();
        }
        let mut feed = Feed::new(std::slice::from_ref(&task.path), task.feed.clone(), self.interrupt.clone())?;
        let state = self.state.clone();
        feed.on_done(move |modified| lock(&state).last_read = Some(modified));
        engine.open_logs(settings, Some(&task.log_dir))?;
        let totals = engine.run(&mut feed, &mut |_| ());
        engine.start_afresh();
        engine.open_logs(settings, None)?;
        Ok(totals?)
    }
}
