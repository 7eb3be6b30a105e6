//! Rows that gather what several flows bring, and so wait where all workers can add to them.

use std::collections::VecDeque;
use std::hash::Hash;
use std::sync::{Arc, Mutex, PoisonError};

use foldhash::HashMap;
use wire::Timestamp;

use super::Logs;

/// The most that wait in one backlog. Past it the oldest is logged early.
const MAX_WAITING: usize = 10_000;

pub trait Gathered: Default {
    /// For how long after its start it takes more.
    const SECONDS: u64;

    fn write(self, logs: &mut dyn Logs);
}

#[derive(Default)]
struct Waiting<K, V> {
    by_key: HashMap<K, V>,
    /// When each is due, oldest first.
    queue: VecDeque<(Timestamp, K)>,
}

#[derive(Default)]
pub struct Backlog<K, V>(Arc<Mutex<Waiting<K, V>>>);

impl<K, V> Clone for Backlog<K, V> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<K: Copy + Eq + Hash, V: Gathered> Backlog<K, V> {
    /// Lets `add` work on the one with that key, which starts `now` if there is none. If `add` says that it is full, it
    /// is logged and starts afresh.
    pub fn add(&self, key: K, now: Timestamp, logs: &mut dyn Logs, add: impl FnOnce(&mut V) -> bool) {
        self.expire(now, logs);
        let Waiting { by_key, queue } = &mut *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let gathered = by_key.entry(key).or_insert_with(|| {
            queue.push_back((now.plus_seconds(V::SECONDS), key));
            V::default()
        });
        if add(gathered) {
            std::mem::take(gathered).write(logs);
        }
    }

    pub fn expire(&self, now: Timestamp, logs: &mut dyn Logs) {
        let Waiting { by_key, queue } = &mut *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        while let Some(&(_, key)) = queue.front().filter(|(due, _)| *due <= now || queue.len() >= MAX_WAITING) {
            queue.pop_front();
            by_key.remove(&key).into_iter().for_each(|gathered| gathered.write(logs));
        }
    }
}
