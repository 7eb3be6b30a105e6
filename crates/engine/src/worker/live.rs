//! What only a live run asks of a worker.

use flow::{Direction, FlowState, Found};
use output::Counter;
use wire::tcp_flags::{ACK, SYN};
use wire::{Frame, LinkType, Packet, Timestamp};

use super::stages::Stages;
use super::{ChecksumChecks, Worker};

/// How many strays a worker keeps until they are taken.
const MOST_STRAYS: usize = 16;

/// An answer to a TCP connection request that its worker never saw. Another may have.
pub(crate) struct Stray {
    data: Vec<u8>,
    link: LinkType,
    time: Timestamp,
}

/// The flows that an overloaded worker gives up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Expendable {
    pub encrypted: bool,
    /// Those that have carried this many bytes.
    pub longer_than: u64,
}

impl Worker {
    pub(crate) fn set_checksums(&mut self, checks: ChecksumChecks) {
        self.stages.settings.checksums = checks;
    }

    /// The few counters that tell of loss, which are quick to gather.
    pub(crate) fn loss_counters(&self) -> Vec<Counter> {
        let mut all: Vec<Counter> = Vec::new();
        self.each_loss_counter(&mut |name, value| all.push((name.to_owned().into(), value)));
        all
    }

    pub(super) fn each_loss_counter(&self, visit: &mut dyn FnMut(&str, u64)) {
        let Stages { counters, tracker, .. } = &self.stages;
        counters.ledger.each(counters.frames, visit);
        visit("capture.tcp.acked_bytes", tracker.coverage.acknowledged);
        visit("capture.tcp.missed_bytes", tracker.coverage.missed);
    }

    /// Keeps the first packet of a flow if it is a stray.
    #[inline]
    pub(super) fn note_stray(&mut self, packet: &Packet<'_>) {
        let is_answer = packet.tcp().is_some_and(|tcp| tcp.flags() & (SYN | ACK) == SYN | ACK);
        if is_answer && packet.depth == 0 && self.strays.len() < MOST_STRAYS {
            self.strays.push(Stray { data: packet.data.to_vec(), link: packet.link, time: packet.time });
        }
    }

    pub(crate) fn take_strays(&mut self) -> Vec<Stray> {
        std::mem::take(&mut self.strays)
    }

    /// Whether this worker has the stray's flow, and has seen nothing go the stray's way.
    pub(crate) fn awaits(&mut self, stray: &Stray) -> bool {
        let packet = Packet::decode(&Frame::new(&stray.data, stray.link, stray.time, 0), &self.stages.settings.decode);
        let entry =
            self.flow_of(&packet).and_then(|(handle, direction)| Some((self.flows.get_mut(handle)?, direction)));
        entry.is_some_and(|(entry, direction)| entry.flow.totals[direction].packets == 0)
    }

    /// Bypasses the expendable flows among those of `frames`, which have been inspected. Starting from frames finds the
    /// busiest flows first, at no cost to a worker that keeps up.
    pub(crate) fn shed<'a>(&mut self, mut frames: impl Iterator<Item = Frame<'a>>, expendable: Expendable) {
        self.despite_panics(|worker| frames.by_ref().for_each(|frame| worker.shed_flow(&frame, expendable)));
    }

    fn shed_flow(&mut self, frame: &Frame<'_>, expendable: Expendable) {
        let decode = &self.stages.settings.decode;
        let packets = std::iter::successors(Some(Packet::decode(frame, decode)), |packet| packet.inner(decode));
        let Some((handle, _)) = packets.last().and_then(|packet| self.flow_of(&packet)) else { return };
        let Some(entry) = self.flows.get_mut(handle).filter(|entry| entry.flow.state != FlowState::Bypassed) else {
            return;
        };
        let bytes: u64 = entry.flow.totals.0.iter().map(|totals| totals.bytes).sum();
        if expendable.encrypted && !entry.flow.inspect_payload || bytes > expendable.longer_than {
            self.current = Some(handle);
            self.stages.flush_connection(&mut entry.flow, &mut entry.upper);
            entry.upper.is_shed = self.stages.bypass(&mut entry.flow, &mut entry.upper);
            entry.upper.is_unannounced = entry.upper.is_shed;
            self.stages.counters.ledger.shed_flows += u64::from(entry.upper.is_shed);
            self.current = None;
            self.flows.reschedule(handle);
        }
    }

    pub(super) fn flow_of(&self, packet: &Packet<'_>) -> Option<(flow::Handle, Direction)> {
        match self.flows.find(&self.flows.lookup(packet)?, packet) {
            Found::Flow(handle, direction) => Some((handle, direction)),
            Found::Over(..) | Found::Nothing => None,
        }
    }
}
