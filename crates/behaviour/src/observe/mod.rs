//! What each worker counts of its own flows and transactions.
//!
//! Nothing here waits for a flow to time out. An attempt to connect is judged within [`crate::windows::GRACE`], and volume is
//! sampled as packets pass, so that every count falls in the window in which its cause did.

mod attempts;
mod counts;
mod logins;
mod names;

use std::sync::{Arc, Mutex, PoisonError};

use flow::{Direction, Flow, FlowState};
use protocols::{AnyTx, BadOption, Options, ProtocolId};
use wire::{Address, Packet, Timestamp};

use self::attempts::Attempts;
use self::counts::Counts;
pub use self::counts::HomeNet;
use self::logins::Logins;
use self::names::Names;
use crate::windows::{Key, Merger, Window};
use crate::{Finding, Judge, Measure};

/// Volume is counted in steps of this many bytes.
const VOLUME_STEP: u64 = 16 << 10;

/// Takes whole windows in place of the judge, to have them judged with those of other sensors.
pub trait Outlet: std::fmt::Debug + Send + Sync {
    /// With these, it has had every window that ends by the second `complete_to`. `None` ends the traffic.
    fn pass(&self, windows: Vec<(usize, Window)>, complete_to: Option<u64>);
}

/// What the workers of a run share. They lock it once for each second of packet time, at most.
pub struct Behaviour {
    shared: Mutex<(Merger, Judge)>,
    home: HomeNet,
    outlet: Option<Arc<dyn Outlet>>,
}

impl Behaviour {
    /// Reads `behaviour`. `None` where it is turned off, which it never is with an outlet.
    pub fn new(
        options: &dyn Options,
        workers: usize,
        home: HomeNet,
        outlet: Option<Arc<dyn Outlet>>,
    ) -> Result<Option<Arc<Self>>, BadOption> {
        if !options.flag("behaviour.enabled", false)? && outlet.is_none() {
            return Ok(None);
        }
        Ok(Some(Arc::new(Self { shared: Mutex::new((Merger::new(workers), Judge::new(options)?)), home, outlet })))
    }
}

/// One worker's end of [`Behaviour`].
pub struct Observer {
    behaviour: Arc<Behaviour>,
    worker: usize,
    counts: Counts,
    attempts: Attempts,
    logins: Logins,
    names: Names,
    /// The second at which windows were last handed in.
    second: u64,
    notices: u64,
    evicted: u64,
}

impl Observer {
    pub fn new(behaviour: Arc<Behaviour>, worker: usize) -> Self {
        let (lengths, most_keys) = {
            let (_, judge) = &*behaviour.shared.lock().unwrap_or_else(PoisonError::into_inner);
            (judge.lengths(), judge.most_keys())
        };
        Self {
            counts: Counts::new(&lengths, most_keys, behaviour.home.clone()),
            attempts: Attempts::new(most_keys),
            logins: Logins::new(most_keys),
            names: Names::new(),
            behaviour,
            worker,
            second: u64::MAX,
            notices: 0,
            evicted: 0,
        }
    }

    /// Sees a packet that its flow has taken in. `before` is the state that the flow was in until then.
    #[inline]
    pub fn packet(
        &mut self,
        packet: &Packet<'_>,
        flow: &Flow,
        direction: Direction,
        before: FlowState,
        app: Option<ProtocolId>,
    ) {
        if before == FlowState::New && Attempts::may_count(packet, flow, direction) {
            self.attempts.packet(&mut self.counts, packet, flow, direction);
        }
        // The flow's id shifts where its steps fall, so that small flows too add up to their true volume.
        let sent = flow.totals[direction].bytes.wrapping_add(flow.id);
        let steps = (sent / VOLUME_STEP).saturating_sub(sent.wrapping_sub(packet.data.len() as u64) / VOLUME_STEP);
        if steps > 0 {
            self.volume(packet.src, packet.time, steps * VOLUME_STEP);
        }
        if self.logins.is_ssh(app) {
            self.logins.ssh_packet(&mut self.counts, packet, flow, direction);
        }
    }

    fn volume(&mut self, sender: Address, time: Timestamp, bytes: u64) {
        if self.counts.is_home(sender) {
            self.counts.count(Measure::Baseline, time, Key::of(sender), |tally| tally.add(1, bytes));
        }
    }

    /// Sees a transaction that is ready for the logs.
    #[inline]
    pub fn transaction(&mut self, time: Timestamp, flow: &Flow, protocol: ProtocolId, tx: &dyn AnyTx) {
        self.names.transaction(&mut self.counts, time, flow, protocol, tx);
        self.logins.transaction(&mut self.counts, time, flow, protocol, tx);
    }

    /// Tells the time that all workers are at, or with `None` that the run is over. The last worker to get past a window
    /// is given the findings in it.
    pub fn advance(&mut self, now: Option<Timestamp>) -> Vec<Finding> {
        if now.is_some_and(|now| std::mem::replace(&mut self.second, now.seconds()) == now.seconds()) {
            return Vec::new();
        }
        self.attempts.settle(&mut self.counts, now);
        let ended = self.counts.collector.take(now);
        let (merger, judge) = &mut *self.behaviour.shared.lock().unwrap_or_else(PoisonError::into_inner);
        let whole = merger.hand_in(self.worker, now, ended);
        if let Some(outlet) = &self.behaviour.outlet {
            self.evicted += whole.iter().map(|(_, window)| window.evicted).sum::<u64>();
            outlet.pass(whole, merger.complete_to());
            return Vec::new();
        }
        let findings: Vec<_> = whole.into_iter().flat_map(|(series, window)| judge.judge(series, window)).collect();
        self.notices += findings.len() as u64;
        self.evicted += judge.take_evicted();
        findings
    }

    pub fn each_counter(&self, visit: &mut dyn FnMut(&str, u64)) {
        visit("behaviour.notices", self.notices);
        visit("behaviour.evicted", self.evicted + self.logins.evicted);
    }
}
