//! `autofp`: a reader copies each frame to the worker of its pair of hosts.
//!
//! Where verdicts matter it then waits for them, since the frames are only on loan. Otherwise it goes straight on, and
//! frames for a worker that is too far behind are lost.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::sync::{Arc, Weak};

use capture::Verdict;
use capture::live::{Arrival, Copies, CopyMode};
use detect::RuleSet;
use rules::Action;

use super::inspector::Inspector;
use super::plan::Layout;
use super::reader::{Load, Pulse, Sink};
use crate::Engine;
use crate::accounts::Accounts;
use crate::run::Finished;

/// The frames that wait for one worker.
#[derive(Default)]
pub(super) struct Backlog {
    frames: AtomicUsize,
    has_overflowed: AtomicBool,
}

pub(super) enum Message {
    Frames(Parcel),
    /// From the reader with that index.
    Tick(usize, Load),
}

/// One worker's part of a batch.
#[derive(Default)]
pub(super) struct Parcel {
    interface: usize,
    frames: Copies,
    /// Each frame's index in the batch.
    places: Vec<u64>,
    reply: Option<Sender<Vec<Verdict>>>,
}

pub(super) struct Dealer<'a> {
    engine: &'a Engine,
    layout: &'a Layout,
    accounts: &'a Accounts,
    /// Which reader it deals for.
    index: usize,
    queues: Vec<(Sender<Message>, &'a Backlog)>,
    /// The rules that were last looked at, and whether any of them rejects.
    rules: (Weak<RuleSet>, bool),
}

impl<'a> Dealer<'a> {
    pub fn new(
        engine: &'a Engine,
        layout: &'a Layout,
        accounts: &'a Accounts,
        index: usize,
        queues: Vec<(Sender<Message>, &'a Backlog)>,
    ) -> Self {
        let mut this = Self { engine, layout, accounts, index, queues, rules: Default::default() };
        this.review_rules();
        this
    }

    fn review_rules(&mut self) {
        let Some(rules) = self.engine.generation().map(|generation| generation.rules) else { return };
        if self.rules.0.as_ptr() != Arc::as_ptr(&rules) {
            let rejects =
                |action| matches!(action, Action::RejectSource | Action::RejectDestination | Action::RejectBoth);
            self.rules = (Arc::downgrade(&rules), rules.signatures().iter().any(|rule| rejects(rule.action)));
        }
    }
}

impl Sink for Dealer<'_> {
    fn inspect(&mut self, interface: usize, arrivals: &[Arrival<'_>]) -> Vec<Verdict> {
        let mut parcels: Vec<_> = self.queues.iter().map(|_| Parcel::default()).collect();
        for (place, arrival) in (0..).zip(arrivals) {
            let worker = self.engine.seating.worker_of(&arrival.frame, self.queues.len());
            parcels[worker].frames.push(arrival);
            parcels[worker].places.push(place);
        }
        let waits = self.rules.1 || self.layout.interfaces[interface].copy_mode == CopyMode::Ips;
        let (reply, replies) = waits.then(channel).unzip();
        for (parcel, (queue, backlog)) in parcels.into_iter().zip(&self.queues) {
            let count = parcel.frames.len();
            if count > 0 && !waits && backlog.frames.load(Ordering::Relaxed) + count > self.layout.most_pending {
                backlog.has_overflowed.store(true, Ordering::Relaxed);
                self.accounts.interfaces[interface].queue.add(count as u64);
            } else if count > 0 {
                backlog.frames.fetch_add(count, Ordering::Relaxed);
                // A worker that has ended has stopped the run.
                let _ = queue.send(Message::Frames(Parcel { interface, reply: reply.clone(), ..parcel }));
            }
        }
        drop(reply);
        let mut verdicts: Vec<_> = replies.into_iter().flatten().flatten().collect();
        verdicts.sort_unstable_by_key(|verdict| verdict.number);
        verdicts
    }

    fn tick(&mut self, load: Load) {
        self.review_rules();
        self.queues.iter().for_each(|(queue, _)| drop(queue.send(Message::Tick(self.index, load))));
    }
}

/// The loop of a worker that is dealt to. It ends after the last reader.
pub(super) fn serve(mut inspector: Inspector<'_>, messages: Receiver<Message>, backlog: &Backlog) -> Finished {
    let (mut pulse, mut is_pressed) = (Pulse::new(), false);
    // How far each reader has come. Even an idle worker's time is that of the one furthest behind.
    let mut clocks = BTreeMap::new();
    loop {
        let patience = if inspector.attend() { Default::default() } else { pulse.patience() };
        match messages.recv_timeout(patience) {
            Ok(Message::Frames(Parcel { interface, frames, places, reply })) => {
                let mut verdicts = inspector.inspect(interface, &frames.arrivals());
                backlog.frames.fetch_sub(frames.len(), Ordering::Relaxed);
                verdicts.iter_mut().for_each(|verdict| verdict.number = places[verdict.number as usize]);
                // Only a reader that has ended no longer listens.
                let _ = reply.map(|reply| reply.send(verdicts));
            }
            Ok(Message::Tick(reader, load)) => {
                clocks.insert(reader, load.now);
                is_pressed |= load.is_excessive;
            }
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => return inspector.finish(),
        }
        if let Some(was_busy) = pulse.beat(backlog.frames.load(Ordering::Relaxed) == 0)
            && let Some(&now) = clocks.values().min()
        {
            let has_overflowed = backlog.has_overflowed.swap(false, Ordering::Relaxed);
            inspector.tick(Load { now, is_excessive: was_busy | has_overflowed | std::mem::take(&mut is_pressed) });
        }
    }
}

#[cfg(test)]
mod tests {
    use capture::live::{ChecksumStatus, MOST_ARRIVALS};
    use wire::{Frame, LinkType, Timestamp};

    use super::*;
    use crate::Request;
    use crate::methods::METHODS;
    use crate::run::LivePlan;
    use crate::settings::{Settings, Sources};

    #[test]
    fn frames_for_a_worker_that_is_too_far_behind_are_counted_as_lost() {
        let settings = Settings::load(&Sources::default()).unwrap();
        let engine = Engine::new(&settings, &Request { check_only: true, ..Request::default() }).unwrap();
        let layout = LivePlan::new(&settings, &METHODS[0], &["eth0".into()], None).unwrap().layout;
        let (accounts, backlog) = (Accounts::new(["eth0".into()].into_iter()), Backlog::default());
        let (queue, parcels) = channel();
        let mut dealer = Dealer::new(&engine, &layout, &accounts, 0, vec![(queue, &backlog)]);
        let frame = Frame::new(&[0; 60], LinkType::ETHERNET, Timestamp::default(), 0);
        for _ in 0..layout.most_pending / MOST_ARRIVALS + 3 {
            dealer.inspect(0, &[Arrival { frame, checksum: ChecksumStatus::Unknown }; MOST_ARRIVALS]);
        }
        assert_eq!(parcels.try_iter().count() * MOST_ARRIVALS, layout.most_pending);
        assert_eq!(accounts.interfaces[0].queue.get(), 3 * MOST_ARRIVALS as u64);
    }
}
