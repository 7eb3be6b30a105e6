//! Memory caps that are changed while running. Each worker has an equal part of a cap.

use std::collections::BTreeMap;
use std::sync::{MutexGuard, PoisonError};

use crate::Engine;
use crate::worker::{Memcap, Worker};

impl Engine {
    /// In bytes. `u64::MAX` is no cap.
    pub fn memcap(&self, cap: Memcap) -> u64 {
        self.changed_memcaps().get(&cap).copied().unwrap_or_else(|| self.setup.memcap(cap))
    }

    /// Refuses a cap below what is in use, and then gives the least that would do.
    pub fn set_memcap(&self, cap: Memcap, bytes: u64) -> Result<(), u64> {
        let workers = self.workers() as u64;
        let in_use = self.control().ask(move |worker| worker.memory_in_use(cap));
        let least = in_use.into_iter().map(|(_, bytes)| bytes.saturating_mul(workers)).max().unwrap_or(0);
        if bytes < least {
            return Err(least);
        }
        self.changed_memcaps().insert(cap, bytes);
        self.control().ask(move |worker| worker.set_memcap(cap, bytes / workers));
        Ok(())
    }

    /// For a worker that starts after a change.
    pub(crate) fn apply_memcaps(&self, worker: &mut Worker) {
        self.changed_memcaps().iter().for_each(|(&cap, bytes)| worker.set_memcap(cap, bytes / self.workers() as u64));
    }

    fn changed_memcaps(&self) -> MutexGuard<'_, BTreeMap<Memcap, u64>> {
        self.memcaps.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
