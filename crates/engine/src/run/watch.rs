//! Folders that captures keep arriving in.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant, SystemTime};

use capture::Input;

use super::FeedSettings;
use crate::Control;

pub(super) struct Watch {
    folders: Vec<PathBuf>,
    /// The files that have been handed out and are still there. One that is written anew counts as another.
    taken: HashSet<(PathBuf, Option<SystemTime>)>,
    last_look: Option<Instant>,
}

pub(super) fn modified(input: &Input) -> Option<SystemTime> {
    let Input::File(path) = input else { return None };
    path.metadata().and_then(|about| about.modified()).ok()
}

impl Watch {
    pub fn new(folders: Vec<PathBuf>) -> Self {
        Self { folders, taken: HashSet::new(), last_look: None }
    }

    /// Waits for the time of the next look, and gives what is new. `None` once stopped, or with no folder left.
    pub fn next(&mut self, settings: &FeedSettings, stop: &AtomicBool) -> Option<Vec<Input>> {
        while !self.folders.is_empty() && !stop.load(Ordering::Relaxed) {
            if self.last_look.is_none_or(|last| last.elapsed() >= settings.poll_interval) {
                self.last_look = Some(Instant::now());
                return Some(self.look(settings));
            }
            std::thread::sleep(Control::POLL_INTERVAL);
        }
        None
    }

    fn look(&mut self, settings: &FeedSettings) -> Vec<Input> {
        let mut found = Vec::new();
        self.folders.retain(|folder| {
            let listed = Input::expand(folder, settings.recursive).map(|inputs| found.extend(inputs));
            listed.inspect_err(|error| log::warn!("{}: {error}", folder.display())).is_ok() || folder.exists()
        });
        let earlier = std::mem::take(&mut self.taken);
        found.retain(|input| {
            let (Input::File(path), time) = (input, modified(input)) else { return false };
            let age = time.and_then(|time| time.elapsed().ok()).unwrap_or(Duration::MAX);
            // A file that has changed lately may still be being written.
            age >= settings.delay && self.taken.insert((path.clone(), time)) && !earlier.contains(&(path.clone(), time))
        });
        found
    }
}
