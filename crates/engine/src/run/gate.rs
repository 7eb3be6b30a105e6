//! Keeps state that spans flows (thresholds, xbits, datasets) in packet order across workers.
//!
//! Each worker publishes its place in the capture: the step it is on, or the earliest it could do
//! next. A worker enters shared state only once all others are past its own place.
//!
//! This cannot deadlock. Places are totally ordered, so the worker at the earliest one never waits
//! here. Nor can it be starved of input while others wait: every worker receives every batch, even
//! one with no frame for it. A worker that ends, even by a panic, moves past every place.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Duration;

/// Workers are often a frame or two apart, which is over sooner than a sleep and a wake-up.
const POLLS_BEFORE_YIELDING: usize = 256;
/// Then the other may be a batch behind, or be waiting for this processor.
const POLLS_BEFORE_SLEEP: usize = POLLS_BEFORE_YIELDING + 300;
/// Publishing has no memory fence, so it can miss a sleeper that is just arriving. Usually the
/// next step wakes it; this covers a worker that has no next step for now.
const LONGEST_SLEEP: Duration = Duration::from_millis(1);

/// A point in the order of the capture.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Place(u64);

impl Place {
    const PAST_ALL: Self = Self(u64::MAX);

    /// Between a frame and the one before it, where all workers tick or finish, lowest index first.
    pub(super) fn before_frame(number: u64) -> Self {
        Self(number * 2)
    }

    pub(super) fn at_frame(number: u64) -> Self {
        Self(number * 2 + 1)
    }
}

/// Two cache lines, since processors fetch lines in pairs.
#[repr(align(128))]
struct Progress {
    place: AtomicU64,
    /// The earliest place that a sleeping worker waits for this one to reach.
    awaited: AtomicU64,
    sleepers: Mutex<()>,
    advanced: Condvar,
}

impl Progress {
    fn wait_until(&self, place: u64) {
        let is_reached = || self.place.load(Ordering::Acquire) >= place;
        for poll in 0..POLLS_BEFORE_SLEEP {
            if is_reached() {
                return;
            }
            if poll < POLLS_BEFORE_YIELDING { std::hint::spin_loop() } else { std::thread::yield_now() }
        }
        let mut guard = self.sleepers.lock().unwrap_or_else(PoisonError::into_inner);
        loop {
            self.awaited.fetch_min(place, Ordering::SeqCst);
            if is_reached() {
                return;
            }
            (guard, _) = self.advanced.wait_timeout(guard, LONGEST_SLEEP).unwrap_or_else(PoisonError::into_inner);
        }
    }

    #[cold]
    fn wake_sleepers(&self) {
        let _guard = self.sleepers.lock().unwrap_or_else(PoisonError::into_inner);
        self.awaited.store(u64::MAX, Ordering::Relaxed);
        self.advanced.notify_all();
    }
}

/// One worker's handle on the progress of all.
#[derive(Clone)]
pub(super) struct Turn {
    workers: Arc<[Progress]>,
    index: usize,
}

impl Turn {
    pub(super) fn for_workers(count: usize) -> Vec<Self> {
        let start = |_| Progress {
            place: AtomicU64::new(0),
            awaited: AtomicU64::new(u64::MAX),
            sleepers: Mutex::new(()),
            advanced: Condvar::new(),
        };
        let workers: Arc<[Progress]> = (0..count).map(start).collect();
        (0..count).map(|index| Self { workers: workers.clone(), index }).collect()
    }

    /// Declares that everything before `place` is done.
    #[inline]
    pub(super) fn advance(&self, place: Place) {
        let own = &self.workers[self.index];
        own.place.store(place.0, Ordering::Release);
        if place.0 >= own.awaited.load(Ordering::Relaxed) {
            own.wake_sleepers();
        }
    }

    /// Lets the other workers go on for good when the result is dropped.
    pub(super) fn leave_on_drop(&self) -> impl Drop {
        struct Leave<'a>(&'a Turn);
        impl Drop for Leave<'_> {
            fn drop(&mut self) {
                self.0.advance(Place::PAST_ALL);
            }
        }
        Leave(self)
    }
}

impl detect::Gate for Turn {
    fn wait_turn(&self) {
        let own = self.workers[self.index].place.load(Ordering::Relaxed);
        for (index, other) in self.workers.iter().enumerate() {
            other.wait_until(own.saturating_add(u64::from(index < self.index)));
        }
    }
}

#[cfg(test)]
mod tests {
    use detect::Gate;

    use super::*;

    #[test]
    fn shared_state_is_entered_in_frame_order_and_by_index_at_the_end() {
        const FRAMES: u64 = 600;
        let entered = Mutex::new(Vec::new());
        std::thread::scope(|scope| {
            for turn in Turn::for_workers(3) {
                let entered = &entered;
                scope.spawn(move || {
                    let _leave = turn.leave_on_drop();
                    let index = turn.index as u64;
                    for number in (0..FRAMES).filter(|number| (number * number / 7) % 3 == index) {
                        turn.advance(Place::at_frame(number));
                        turn.wait_turn();
                        entered.lock().unwrap().push(number);
                    }
                    turn.advance(Place::before_frame(FRAMES));
                    turn.wait_turn();
                    entered.lock().unwrap().push(FRAMES + index);
                });
            }
        });
        assert_eq!(entered.into_inner().unwrap(), (0..FRAMES + 3).collect::<Vec<_>>());
    }

    #[test]
    fn a_worker_that_panics_does_not_hold_up_the_rest() {
        let mut turns = Turn::for_workers(2);
        let (survivor, failing) = (turns.remove(1), turns.remove(0));
        let failing = std::thread::spawn(move || {
            let _leave = failing.leave_on_drop();
            panic!("on purpose");
        });
        survivor.advance(Place::at_frame(9));
        survivor.wait_turn();
        assert!(failing.join().is_err());
    }
}
