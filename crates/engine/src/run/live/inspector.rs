//! A worker, fed with batches from interfaces.

use capture::Verdict;
use capture::live::{Arrival, ChecksumStatus, CopyMode};
use output::Source;
use wire::{Frame, Timestamp};

use super::plan::Layout;
use super::reader::{Load, Sink};
use super::shedding::Shedder;
use crate::accounts::Accounts;
use crate::methods::LiveChecksums;
use crate::run::{Finished, wall_clock};
use crate::worker::{ChecksumChecks, Worker};
use crate::{Engine, Post};

/// How many flows are ended between two batches. All that a tick finds due would hold up frames for milliseconds.
const FLOWS_AT_A_TIME: u64 = 8;

pub(super) struct Inspector<'a> {
    worker: Worker,
    post: Post,
    layout: &'a Layout,
    accounts: &'a Accounts,
    /// The interface that records are given.
    interface: Option<usize>,
    next_number: u64,
    shedder: Option<Shedder>,
    /// The time of the tick whose flows are still being ended, and `next_number` when the last of them were.
    sweeping: Option<(Timestamp, u64)>,
}

impl<'a> Inspector<'a> {
    pub fn new(engine: &Engine, layout: &'a Layout, accounts: &'a Accounts, index: usize) -> Self {
        let (mut worker, post) = engine.worker(index, detect::Ungated);
        worker.keep_verdicts();
        let shedder = layout.shedding.map(Shedder::new);
        Self { worker, post, layout, accounts, interface: None, next_number: 1, shedder, sweeping: None }
    }

    pub fn finish(mut self) -> Finished {
        self.worker.set_time(wall_clock());
        Finished::of(self.worker)
    }
}

impl Sink for Inspector<'_> {
    fn inspect(&mut self, index: usize, arrivals: &[Arrival<'_>]) -> Vec<Verdict> {
        let (interface, first) = (&self.layout.interfaces[index], self.next_number);
        if self.interface.replace(index) != Some(index) {
            self.worker.set_source(&Source::Interface(interface.name.clone()));
        }
        let checks = |arrival: &Arrival<'_>| match (interface.checksums, arrival.checksum) {
            (LiveChecksums::None, _) | (LiveChecksums::Kernel, ChecksumStatus::Trusted) => ChecksumChecks::None,
            (LiveChecksums::Guess, _) => ChecksumChecks::AcceptOffloaded,
            (LiveChecksums::All | LiveChecksums::Kernel, _) => ChecksumChecks::All,
        };
        for alike in arrivals.chunk_by(|one, next| checks(one) == checks(next)) {
            self.worker.set_checksums(checks(&alike[0]));
            let numbered = alike.iter().zip(self.next_number..).map(|(one, number)| Frame { number, ..one.frame });
            // The frames lie in the cache of the processor that received them, if in any.
            self.worker.process(numbered.inspect(|frame| search::prefetch(frame.data)), |_| ());
            self.next_number += alike.len() as u64;
        }

        let has_say = interface.copy_mode == CopyMode::Ips;
        let verdicts = self.worker.take_verdicts().map(|verdict| Verdict {
            number: verdict.number.wrapping_sub(first),
            drop: verdict.drop && has_say,
            changed: verdict.changed.filter(|_| has_say),
            ..verdict
        });
        // Alerts on the pseudo packets that end flows leave verdicts on no frame.
        let verdicts: Vec<_> = verdicts.filter(|verdict| verdict.number < arrivals.len() as u64).collect();
        let mut bypassed = verdicts.iter().filter(|verdict| verdict.bypass).peekable();
        if let Some(map) = bypassed.peek().and_then(|_| self.accounts.interfaces[index].flow_map()) {
            for verdict in bypassed {
                self.worker.offload(&arrivals[verdict.number as usize].frame, &*map);
            }
        }
        if let Some(expendable) = self.shedder.as_mut().and_then(Shedder::after_batch) {
            self.worker.shed(arrivals.iter().map(|arrival| arrival.frame), expendable);
        }
        verdicts
    }

    #[inline]
    fn attend(&mut self) -> bool {
        self.post.attend(&mut self.worker);
        if let Some((now, number)) = self.sweeping {
            // One more for each frame keeps up even where every frame starts a flow.
            let goes_on = self.worker.sweep(now, (FLOWS_AT_A_TIME + self.next_number - number) as usize);
            self.sweeping = goes_on.then_some((now, self.next_number));
        }
        self.post.is_called() || self.sweeping.is_some()
    }

    fn tick(&mut self, load: Load) {
        self.worker.begin_tick(load.now);
        self.sweeping = Some((load.now, self.next_number));
        self.worker.flush();
        self.shedder.iter_mut().for_each(|shedder| shedder.tick(load.is_excessive));
    }
}
