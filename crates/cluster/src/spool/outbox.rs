//! Where the threads that have messages meet the one that sends them.

use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::{Batch, Spool, Ticket};
use crate::format::{Message, SpoolStatus};
use crate::lock;

/// How often one who waits for the broker looks at the clock.
const GLANCE: Duration = Duration::from_millis(50);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pace {
    /// That of traffic which will not wait.
    Traffic,
    /// Files are read no faster than the broker takes their records, for as long as it takes any.
    Broker,
}

pub struct Outbox {
    state: Mutex<State>,
    change: Condvar,
    /// A copy, which can be read while the disk holds up the spool.
    status: Mutex<SpoolStatus>,
    pace: Pace,
    patience: Duration,
}

struct State {
    spool: Spool,
    /// Since when the broker has owed a confirmation, while anything waits.
    owed_since: Instant,
    /// The sensor's latest status, which is never spooled, until it is taken.
    report: Option<Message>,
    /// Since when there has been one that the broker does not have.
    unreported_since: Option<Instant>,
    is_closed: bool,
}

impl Outbox {
    /// A broker that confirms nothing for as long as `patience` is not waited for.
    pub fn new(spool: Spool, pace: Pace, patience: Duration) -> Self {
        let status = Mutex::new(spool.status());
        let state = State { spool, owed_since: Instant::now(), report: None, unreported_since: None, is_closed: false };
        Self { state: Mutex::new(state), change: Condvar::new(), status, pace, patience }
    }

    pub fn status(&self) -> SpoolStatus {
        *lock(&self.status)
    }

    /// Whether the broker seems to be away.
    pub fn is_stalled(&self) -> bool {
        let state = lock(&self.state);
        state.spool.status().waiting > 0 && !self.is_draining(&state)
    }

    fn is_draining(&self, state: &State) -> bool {
        state.spool.status().waiting > 0 && state.owed_since.elapsed() < self.patience
    }

    /// Starts the clock, once sending has begun.
    pub fn expect_progress(&self) {
        lock(&self.state).owed_since = Instant::now();
    }

    pub fn put(&self, batch: &Batch) {
        let bytes = batch.to_bytes();
        let mut state = self.wait_while(|state| {
            self.pace == Pace::Broker && !state.spool.has_room(bytes.len()) && self.is_draining(state)
        });
        if state.spool.status().waiting == 0 {
            state.owed_since = Instant::now();
        }
        state.spool.push(bytes, batch.count());
        self.changed(&state);
    }

    /// Counts messages that never got this far.
    pub fn discard(&self, messages: u64, cause: &str) {
        let mut state = lock(&self.state);
        state.spool.discard(messages, cause);
        self.changed(&state);
    }

    /// It replaces one that has not been taken.
    pub fn report(&self, status: Message) {
        let mut state = lock(&self.state);
        state.report = Some(status);
        state.unreported_since.get_or_insert_with(Instant::now);
        self.changed(&state);
    }

    /// Waits until all has been confirmed, the broker stalls, or `give_up` says so.
    pub fn drain(&self, give_up: impl Fn() -> bool) {
        drop(self.wait_while(|state| self.is_draining(state) && !give_up()));
    }

    /// Waits until the broker has the latest status, or has stalled.
    pub fn await_report(&self) {
        drop(self.wait_while(|state| state.unreported_since.is_some_and(|since| since.elapsed() < self.patience)));
    }

    /// Tells the sender to end.
    pub fn close(&self) {
        let mut state = lock(&self.state);
        state.is_closed = true;
        self.changed(&state);
    }

    /// To be called once the sender has ended.
    pub fn persist(&self) {
        let mut state = lock(&self.state);
        state.spool.close();
        self.changed(&state);
    }

    fn wait_while(&self, must_wait: impl Fn(&State) -> bool) -> MutexGuard<'_, State> {
        let mut state = lock(&self.state);
        while must_wait(&state) {
            state = self.change.wait_timeout(state, GLANCE).unwrap_or_else(PoisonError::into_inner).0;
        }
        state
    }

    fn changed(&self, state: &State) {
        *lock(&self.status) = state.spool.status();
        self.change.notify_all();
    }
}

/// The sender's side.
impl Outbox {
    pub fn is_closed(&self) -> bool {
        lock(&self.state).is_closed
    }

    /// Waits for a batch or the end, but no longer than `longest`.
    pub fn idle(&self, longest: Duration) {
        let is_idle = |state: &mut State| state.spool.status().waiting == 0 && !state.is_closed;
        drop(self.change.wait_timeout_while(lock(&self.state), longest, is_idle));
    }

    pub fn take(&self) -> Option<(Ticket, Option<Batch>)> {
        lock(&self.state).spool.take()
    }

    pub fn settle(&self, ticket: Ticket, lost: u64) {
        let mut state = lock(&self.state);
        state.spool.settle(ticket, lost);
        state.owed_since = Instant::now();
        self.changed(&state);
    }

    pub fn rewind(&self) {
        lock(&self.state).spool.rewind();
    }

    pub fn take_report(&self) -> Option<Message> {
        lock(&self.state).report.take()
    }

    /// The broker has answered for the status that was taken last.
    pub fn settle_report(&self) {
        let mut state = lock(&self.state);
        state.unreported_since = state.report.is_some().then(Instant::now);
        self.changed(&state);
    }
}
