//! Trouble that lasts, told without flooding the log.

use std::time::{Duration, Instant};

const QUIET: Duration = Duration::from_secs(60);

/// One kind of warning, which is logged at most once a minute.
#[derive(Default)]
pub struct Warning {
    told: Option<Instant>,
}

impl Warning {
    pub fn tell(&mut self, message: impl std::fmt::Display) {
        if self.told.is_none_or(|told| told.elapsed() >= QUIET) {
            self.told = Some(Instant::now());
            log::warn!("{message}");
        }
    }
}
