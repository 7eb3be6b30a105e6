//! What a hub's threads share: the counts, the order to stop, and the way to wait out trouble.

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use crate::Error;
use crate::counts::Counts;

/// The longest that any wait goes without looking at the order to stop.
pub const GLANCE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
/// Trouble that lasts is told again after this long.
const QUIET: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Shift {
    pub counts: Counts,
    pub is_over: Arc<AtomicBool>,
}

impl Shift {
    pub fn go_on(&self) -> Result<(), Error> {
        if self.is_over.load(Ordering::Relaxed) { Err(Error::Stopped) } else { Ok(()) }
    }

    pub fn pause(&self, length: Duration) -> Result<(), Error> {
        let end = Instant::now() + length;
        while let Some(left) = end.checked_duration_since(Instant::now()) {
            self.go_on()?;
            std::thread::sleep(left.min(GLANCE));
        }
        Ok(())
    }

    /// Repeats `attempt` for as long as its trouble is a passing one. The pauses double, and are partly random so that
    /// hubs do not all come back at once.
    pub fn persist<T>(&self, mut attempt: impl FnMut() -> Result<T, Error>) -> Result<T, Error> {
        let (mut pause, mut told) = (GLANCE, None::<Instant>);
        loop {
            match attempt() {
                Err(Error::Passing(trouble)) if told.is_none_or(|told| told.elapsed() > QUIET) => {
                    log::warn!("{trouble}; trying again");
                    told = Some(Instant::now());
                }
                Err(Error::Passing(_)) => {}
                outcome => return outcome,
            }
            let percent = 50 + RandomState::new().hash_one(()) as u32 % 50;
            self.pause(pause * percent / 100)?;
            pause = LONGEST_PAUSE.min(pause * 2);
        }
    }
}
