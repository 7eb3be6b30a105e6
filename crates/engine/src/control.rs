//! How other threads steer running workers.
//!
//! Each worker has a [`Post`], which its loop attends between batches, and at least ten times a second while idle.
//! Anything that needs a worker's own state, such as its counters or its flows, is an errand left there.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use crate::worker::Worker;

type Errand = Box<dyn FnOnce(&mut Worker) + Send>;

/// A handle on the workers of a run. Its clones are the same handle.
#[derive(Clone, Debug, Default)]
pub struct Control {
    stop: Arc<AtomicBool>,
    workers: Arc<Mutex<Vec<Bell>>>,
}

/// The far end of a [`Post`].
#[derive(Debug)]
struct Bell {
    name: String,
    is_rung: Arc<AtomicBool>,
    errands: Sender<Errand>,
}

/// One worker's end of the [`Control`]. Dropping it takes the worker off the list.
pub struct Post {
    is_rung: Arc<AtomicBool>,
    errands: Receiver<Errand>,
    control: Control,
}

impl Control {
    /// The longest that an idle loop may wait without looking at its [`Post`] and at [`Self::is_stopping`].
    pub const POLL_INTERVAL: Duration = Duration::from_millis(100);

    /// Asks the run to inspect and log what it has read, and then to end.
    pub fn stop(&self) {
        self.stop.store(true, Ordering::Relaxed);
    }

    #[inline]
    pub fn is_stopping(&self) -> bool {
        self.stop.load(Ordering::Relaxed)
    }

    /// What [`Self::stop`] sets, for a signal handler or a reader.
    pub fn stop_flag(&self) -> Arc<AtomicBool> {
        self.stop.clone()
    }

    /// Has every worker do `errand` between two batches. Gives their names and answers, in the order of the names.
    /// A worker must not call this, as it would wait for itself.
    pub fn ask<T: Send + 'static>(
        &self,
        errand: impl Fn(&mut Worker) -> T + Send + Sync + 'static,
    ) -> Vec<(String, T)> {
        let (errand, (reply, replies)) = (Arc::new(errand), channel());
        for bell in self.workers().iter() {
            let (errand, reply, name) = (errand.clone(), reply.clone(), bell.name.clone());
            // A worker that ends first drops the errand, and so is not waited for.
            let _ = bell.errands.send(Box::new(move |worker| drop(reply.send((name, errand(worker))))));
            bell.is_rung.store(true, Ordering::Release);
        }
        drop(reply);
        let mut answers: Vec<(String, T)> = replies.into_iter().collect();
        answers.sort_by(|(one, _), (other, _)| one.cmp(other));
        answers
    }

    /// How many workers there are to ask.
    pub fn enlisted(&self) -> usize {
        self.workers().len()
    }

    pub(crate) fn enlist(&self, name: String) -> Post {
        let (is_rung, (sender, errands)) = (Arc::<AtomicBool>::default(), channel());
        self.workers().push(Bell { name, is_rung: is_rung.clone(), errands: sender });
        Post { is_rung, errands, control: self.clone() }
    }

    fn workers(&self) -> MutexGuard<'_, Vec<Bell>> {
        self.workers.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Post {
    /// Whether [`Self::attend`] has work, for a loop that must bring something up to date first.
    #[inline]
    pub fn is_called(&self) -> bool {
        self.is_rung.load(Ordering::Relaxed)
    }

    /// Does the errands that are waiting. With none, this is one atomic load.
    #[inline]
    pub fn attend(&self, worker: &mut Worker) {
        if self.is_called() {
            self.run_errands(worker);
        }
    }

    #[cold]
    fn run_errands(&self, worker: &mut Worker) {
        self.is_rung.swap(false, Ordering::Acquire);
        self.errands.try_iter().for_each(|errand| errand(worker));
        if worker.bring_over_some() {
            self.is_rung.store(true, Ordering::Relaxed);
        }
    }
}

impl Drop for Post {
    fn drop(&mut self) {
        self.control.workers().retain(|bell| !Arc::ptr_eq(&bell.is_rung, &self.is_rung));
    }
}
