//! Connections that have closed. They would hold their memory, and their last alerts, until their flows time out.

use flow::{Direction, Flow, Handle};

use super::Worker;
use super::stages::{Stages, Upper};

#[derive(Default)]
pub(super) struct Closed {
    /// Those that wait for the next tick, with their ids.
    waiting: Vec<(Handle, u64)>,
    /// Until then all wait, so that the flows of a short capture last until its end.
    pub has_ticked: bool,
}

impl Worker {
    /// To be called when a packet of a flow in the closed state has been dealt with.
    #[inline(never)]
    pub(super) fn note_closing(&mut self, handle: Handle) {
        let Some(entry) = self.flows.get_mut(handle) else { return };
        let Some(session) = entry.flow.tcp.as_ref().filter(|session| session.is_closed_for_good()) else { return };
        entry.upper.is_closed = true;
        let id = entry.flow.id;
        // No later packet can matter to it, and all that it holds is still in the cache.
        if self.closed.has_ticked && session.has_closed_in_order() {
            return self.finish_closed(handle, id);
        }
        // Connections that reuse their ports can end many times between two ticks.
        if self.closed.waiting.len() as u64 > 2 * self.flows.counters.active {
            self.closed.waiting.retain(|&(handle, id)| self.flows.still_there(handle, id).is_some());
        }
        self.closed.waiting.push((handle, id));
    }

    /// Says whether one was waiting.
    pub(super) fn finish_one_closed(&mut self) -> bool {
        let Some((handle, id)) = self.closed.waiting.pop() else { return false };
        self.fetch_ending(|worker, after| Some(worker.closed.waiting.iter().nth_back(after)?.0));
        self.finish_closed(handle, id);
        true
    }

    fn finish_closed(&mut self, handle: Handle, id: u64) {
        if let Some(entry) = self.flows.still_there(handle, id) {
            self.current = Some(handle);
            self.stages.finish_closed(&mut entry.flow, &mut entry.upper);
            self.current = None;
        }
    }
}

impl Stages {
    /// Inspects and logs what is left of the connection, and frees it.
    fn finish_closed(&mut self, flow: &mut Flow, upper: &mut Upper) {
        self.flush_connection(flow, upper);
        // A direction that needed no flush has had no packet since the end, to free what it kept for one.
        upper.session.abandon(flow);
        upper.session.free_transactions(flow, Direction::ToServer, false, |_| true);
        if let Some(session) = &mut flow.tcp {
            Direction::BOTH.into_iter().for_each(|direction| self.tracker.prune(session, direction, u64::MAX));
        }
    }
}
