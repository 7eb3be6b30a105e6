//! The loop of a thread that empties queues.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, Sender};
use std::time::{Duration, Instant};

use capture::Verdict;
use capture::live::{Arrival, Source, wait_for_frames};
use wire::Timestamp;

use crate::Control;
use crate::accounts::Accounts;
use crate::run::wall_clock;

/// A source that cannot shut out new frames might never run dry.
const LONGEST_DRAIN: Duration = Duration::from_secs(10);

/// Where a reader's frames go.
pub(super) trait Sink {
    /// As [`capture::live::Inspect`], with the index of the interface.
    fn inspect(&mut self, interface: usize, arrivals: &[Arrival<'_>]) -> Vec<Verdict>;

    /// Called between batches. Says whether it has more to do, frames or no frames.
    fn attend(&mut self) -> bool {
        false
    }

    /// Called once in each [`Control::POLL_INTERVAL`].
    fn tick(&mut self, load: Load);
}

/// How a thread has fared since its last tick.
#[derive(Clone, Copy, Debug)]
pub(super) struct Load {
    /// No earlier frame is still to come. While frames wait the wall clock is ahead of this, and would time out the flows
    /// that they continue.
    pub now: Timestamp,
    /// It never ran out of frames, or some found no room.
    pub is_excessive: bool,
}

/// Says when a loop should tick.
pub(super) struct Pulse {
    due: Instant,
    has_idled: bool,
}

impl Pulse {
    pub fn new() -> Self {
        Self { due: Instant::now() + Control::POLL_INTERVAL, has_idled: false }
    }

    /// When a tick is due, says whether the loop has been busy ever since the last.
    #[inline]
    pub fn beat(&mut self, is_idle: bool) -> Option<bool> {
        self.has_idled |= is_idle;
        (Instant::now() >= self.due).then(|| !std::mem::replace(self, Self::new()).has_idled)
    }

    /// How long the loop may sleep.
    pub fn patience(&self) -> Duration {
        // A sleep is rounded down to milliseconds, and must not end just short of the tick.
        self.due.saturating_duration_since(Instant::now()) + Duration::from_millis(1)
    }
}

/// From the supervisor.
pub(super) enum Order {
    Read(Intake),
    /// Close the sources of an interface, then drop the sender.
    Close(usize, Sender<()>),
}

pub(super) struct Intake {
    pub interface: usize,
    pub source: Box<dyn Source>,
    /// Where to say why the source failed.
    pub failure: Sender<std::io::Error>,
}

pub(super) struct Reader<'a> {
    /// Each with the frames received that are not yet in the accounts.
    intakes: Vec<(Intake, u64)>,
    orders: Receiver<Order>,
    accounts: &'a Accounts,
    ending: &'a AtomicBool,
    /// Whether a ring has overflowed since the last tick.
    has_lost: bool,
    /// The time of the last frame.
    latest: Timestamp,
}

impl<'a> Reader<'a> {
    pub fn new(orders: Receiver<Order>, accounts: &'a Accounts, ending: &'a AtomicBool) -> Self {
        Self { intakes: Vec::new(), orders, accounts, ending, has_lost: false, latest: wall_clock() }
    }

    pub fn run(mut self, sink: &mut impl Sink) {
        let mut pulse = Pulse::new();
        self.obey(sink);
        while !self.ending.load(Ordering::Relaxed) {
            let is_idle = !self.read(sink);
            if let Some(was_busy) = pulse.beat(is_idle) {
                let now = if is_idle { wall_clock() } else { self.latest };
                self.obey(sink);
                self.account();
                sink.tick(Load { now, is_excessive: was_busy | std::mem::take(&mut self.has_lost) });
            }
            if !sink.attend() && is_idle {
                wait_for_frames(self.intakes.iter().map(|(intake, _)| &*intake.source), pulse.patience());
            }
        }
        self.close(sink, |_| true);
    }

    /// Takes a batch from each source, and says whether any had one.
    #[inline]
    fn read(&mut self, sink: &mut impl Sink) -> bool {
        let (mut is_busy, mut failed) = (false, None);
        for (position, (Intake { interface, source, failure }, received)) in self.intakes.iter_mut().enumerate() {
            let result = source.receive(&mut |arrivals| {
                *received += arrivals.len() as u64;
                self.latest = arrivals.last().map_or(self.latest, |last| last.frame.time);
                sink.inspect(*interface, arrivals)
            });
            match result {
                Ok(count) => is_busy |= count > 0,
                Err(error) => {
                    // A supervisor that no longer listens is already closing the port.
                    let _ = failure.send(error);
                    failed = Some(position);
                }
            }
        }
        if let Some(position) = failed {
            self.account();
            self.intakes.remove(position);
        }
        is_busy
    }

    fn obey(&mut self, sink: &mut impl Sink) {
        while let Ok(order) = self.orders.try_recv() {
            match order {
                Order::Read(intake) => self.intakes.push((intake, 0)),
                Order::Close(interface, _done) => self.close(sink, |intake| intake.interface == interface),
            }
        }
    }

    /// Inspects what the chosen sources still hold, and lets go of them.
    fn close(&mut self, sink: &mut impl Sink, is_chosen: impl Fn(&Intake) -> bool) {
        let others: Vec<_> = self.intakes.extract_if(.., |(intake, _)| !is_chosen(intake)).collect();
        self.intakes.iter_mut().for_each(|(intake, _)| intake.source.stop());
        let start = Instant::now();
        while self.read(sink) && start.elapsed() < LONGEST_DRAIN {}
        self.account();
        self.intakes = others;
    }

    fn account(&mut self) {
        for (intake, received) in &mut self.intakes {
            let (account, losses) = (&self.accounts.interfaces[intake.interface], intake.source.take_losses());
            self.has_lost |= losses.ring > 0;
            account.lose(losses);
            account.received.add(std::mem::take(received));
        }
    }
}
