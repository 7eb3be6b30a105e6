//! The books of a live run: every frame that was seen was inspected, bypassed or lost.
//!
//! Workers account for the frames that reach them. This has what happened before that, interface by interface.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, PoisonError, RwLock};

use capture::live::{FlowMap, Losses};
use output::Counter;

/// A number that threads add to between batches.
#[derive(Debug, Default)]
pub struct Count(AtomicU64);

impl Count {
    pub fn get(&self) -> u64 {
        self.0.load(Ordering::Relaxed)
    }

    pub(crate) fn add(&self, more: u64) {
        self.0.fetch_add(more, Ordering::Relaxed);
    }
}

/// The frames of one interface.
#[derive(Default)]
pub struct Account {
    pub name: String,
    /// Taken from its rings.
    pub received: Count,
    pub card: Count,
    pub kernel: Count,
    pub ring: Count,
    /// Received, but the worker that they were for had too many waiting.
    pub queue: Count,
    /// Inspected, or made by us, and then refused by the interface that they should have left by.
    pub unsent: Count,
    /// Of bypassed flows, which never left the kernel.
    pub bypassed: Count,
    pub bypassed_bytes: Count,
    flow_map: RwLock<Option<Arc<dyn FlowMap>>>,
    is_up: AtomicBool,
}

impl Account {
    pub fn is_up(&self) -> bool {
        self.is_up.load(Ordering::Relaxed)
    }

    /// What never reached a worker, by where it was lost.
    pub fn lost(&self) -> [(&'static str, u64); 4] {
        [("card", &self.card), ("kernel", &self.kernel), ("ring", &self.ring), ("queue", &self.queue)]
            .map(|(place, count)| (place, count.get()))
    }

    /// Returns what it was before.
    pub(crate) fn set_up(&self, is_up: bool) -> bool {
        self.is_up.swap(is_up, Ordering::Relaxed)
    }

    pub(crate) fn flow_map(&self) -> Option<Arc<dyn FlowMap>> {
        self.flow_map.read().ok()?.clone()
    }

    pub(crate) fn set_flow_map(&self, map: Option<Arc<dyn FlowMap>>) {
        self.count_bypassed();
        *self.flow_map.write().unwrap_or_else(PoisonError::into_inner) = map;
    }

    pub(crate) fn count_bypassed(&self) {
        let traffic = self.flow_map().map(|map| map.take_total()).unwrap_or_default();
        self.bypassed.add(traffic.packets);
        self.bypassed_bytes.add(traffic.bytes);
    }

    pub(crate) fn lose(&self, Losses { card, kernel, ring, unsent }: Losses) {
        let all = [(&self.card, card), (&self.kernel, kernel), (&self.ring, ring), (&self.unsent, unsent)];
        all.into_iter().for_each(|(count, more)| count.add(more));
    }
}

#[derive(Default)]
pub struct Accounts {
    pub interfaces: Vec<Account>,
    /// Connections whose two directions were found at different workers.
    pub(crate) split_flows: Count,
}

impl Accounts {
    pub(crate) fn new(names: impl Iterator<Item = String>) -> Self {
        let account = |name| Account { name, is_up: true.into(), ..Account::default() };
        Self { interfaces: names.map(account).collect(), ..Self::default() }
    }

    /// Completes the totals of the workers.
    pub(crate) fn complete(&self, workers: &mut Vec<Counter>) {
        let ours = |count: fn(&Account) -> &Count| self.interfaces.iter().map(|one| count(one).get()).sum::<u64>();
        let bypassed = ours(|one| &one.bypassed);
        workers.iter_mut().filter(|(name, _)| name == "capture.bypassed").for_each(|(_, count)| *count += bypassed);
        let (card, kernel) = (ours(|one| &one.card), ours(|one| &one.kernel));
        let (ring, queue) = (ours(|one| &one.ring), ours(|one| &one.queue));
        let lost = card + kernel + ring + queue + sum(workers, "capture.lost.*");
        let all = [
            ("capture.seen", sum(workers, "capture.inspected") + sum(workers, "capture.bypassed") + lost),
            ("capture.lost.total", lost),
            ("capture.lost.card", card),
            ("capture.lost.kernel", kernel),
            ("capture.lost.ring", ring),
            ("capture.lost.queue", queue),
            ("capture.unsent", ours(|one| &one.unsent)),
            ("capture.split_flows", self.split_flows.get()),
            ("capture.kernel_packets", ours(|one| &one.received) + ring),
            ("capture.kernel_drops", ring),
            ("capture.kernel_ifdrops", card + kernel),
            ("flow_bypassed.pkts", bypassed),
            ("flow_bypassed.bytes", ours(|one| &one.bypassed_bytes)),
        ];
        workers.extend(all.map(|(name, value)| (name.into(), value)));
    }
}

/// The sum of the counters that `pattern` names, in which one `*` stands for any text.
pub(crate) fn sum(counters: &[Counter], pattern: &str) -> u64 {
    let is_named = |name: &str| match pattern.split_once('*') {
        Some((start, end)) => name.starts_with(start) && name.ends_with(end),
        None => name == pattern,
    };
    counters.iter().filter(|(name, _)| is_named(name)).map(|&(_, value)| value).sum()
}
