//! Frames that are decoded before their turn, so that what they will need is on its way from memory.
//!
//! Each fetch needs the result of the one before: the slot in the index, the flow, its session and parser, and then its
//! buffers and oldest transaction. A frame takes one such step every few frames, while others are worked on.

use flow::{Entry, FlowTable, Handle, Lookup};
use output::TrafficLogs;
use search::prefetch;
use wire::{DecodeSettings, Frame, LinkType, Packet, Timestamp};

use super::Worker;
use super::stages::{Stages, Upper};

/// Half of it is filled at a time.
const RING: usize = 16;
/// How many frames before its turn a frame takes each of its later steps.
const STEPS: [usize; 3] = [6, 4, 2];
/// A table with fewer flows than this stays in the cache by itself.
const FLOWS_IN_CACHE: u64 = 256;

#[derive(Clone, Copy)]
pub(super) struct Waiting<'a> {
    pub packet: Packet<'a>,
    pub lookup: Option<Lookup>,
    /// Whether its flow has a TCP session, and so more to fetch.
    is_connection: bool,
}

pub(super) struct Ahead<'a> {
    ring: [Waiting<'a>; RING],
    decoded: usize,
    fetched: usize,
    taken: usize,
}

impl<'a> Ahead<'a> {
    pub fn new() -> Self {
        let packet = Packet::new(&Frame::new(&[], LinkType::RAW, Timestamp::default(), 0));
        Self { ring: [Waiting { packet, lookup: None, is_connection: false }; RING], decoded: 0, fetched: 0, taken: 0 }
    }

    /// The frame that [`Self::next`] gave last.
    pub fn latest(&self) -> Option<&Packet<'a>> {
        Some(&self.ring[self.taken.checked_sub(1)? % RING].packet)
    }

    #[inline]
    pub fn next(
        &mut self,
        frames: &mut impl Iterator<Item = Frame<'a>>,
        flows: &FlowTable<Upper>,
        stages: &mut Stages,
    ) -> Option<&mut Waiting<'a>> {
        if self.decoded - self.taken <= RING / 2 {
            self.decode(frames, flows, &stages.settings.decode);
        }
        if self.taken == self.decoded {
            return None;
        }
        while self.fetched <= self.taken + STEPS[0] && flows.counters.active > FLOWS_IN_CACHE {
            self.fetch(flows, stages);
        }
        self.taken += 1;
        Some(&mut self.ring[(self.taken - 1) % RING])
    }

    #[inline(never)]
    fn decode(
        &mut self,
        frames: &mut impl Iterator<Item = Frame<'a>>,
        flows: &FlowTable<Upper>,
        settings: &DecodeSettings,
    ) {
        for _ in 0..RING / 2 {
            let Some(frame) = frames.next() else { return };
            let waiting = &mut self.ring[self.decoded % RING];
            Packet::decode_for(
                &frame,
                settings,
                #[inline(always)]
                |packet| {
                    waiting.packet = packet;
                    let lookup = flows.lookup(&packet);
                    waiting.lookup = lookup;
                    lookup.iter().filter_map(|lookup| flows.first_slots(lookup)).for_each(prefetch);
                },
            );
            self.decoded += 1;
        }
    }

    #[inline]
    fn fetch(&mut self, flows: &FlowTable<Upper>, stages: &mut Stages) {
        let traffic = stages.logger.traffic().map(|traffic| &*traffic);
        let [second, third, fourth] = STEPS.map(|lead| (self.fetched + RING + lead - STEPS[0]) % RING);
        self.fetched += 1;
        if let Some(lookup) = &mut self.ring[second].lookup {
            flows.guess(lookup);
            flows.place(lookup.likely).into_iter().for_each(prefetch);
        }
        let likely = |waiting: &Waiting<'_>| flows.place(waiting.lookup.as_ref()?.likely)?.as_ref();
        let waiting = &mut self.ring[third];
        waiting.is_connection = likely(waiting).is_some_and(|entry| fetch_parts(entry, traffic));

        if let Some(entry) = Some(&self.ring[fourth]).filter(|waiting| waiting.is_connection).and_then(likely) {
            stages.detector.iter().for_each(|detector| detector.fetch(&entry.upper.rules));
            entry.flow.tcp.iter().for_each(|session| session.buffers().for_each(prefetch));
            traffic.and_then(|logs| logs.course(entry.upper.conn)).into_iter().for_each(prefetch);
            entry.upper.session.parser().and_then(|parser| parser.tx(0)).into_iter().for_each(prefetch);
        }
    }
}

impl Worker {
    /// The same for flows that are about to end. `upcoming` gives the one that comes after that many others.
    #[inline]
    pub(super) fn fetch_ending(&mut self, upcoming: impl Fn(&Self, usize) -> Option<Handle>) {
        let [sooner, later] = [STEPS[2], STEPS[0]].map(|after| upcoming(self, after));
        let [sooner, later] = [sooner, later].map(|handle| self.flows.place(handle?));
        later.into_iter().for_each(prefetch);
        if let Some(Some(entry)) = sooner {
            self.flows.slots_of(&entry.flow).into_iter().for_each(prefetch);
            fetch_parts(entry, self.stages.logger.traffic().as_deref());
        }
    }
}

/// Fetches what a flow points to. Says whether that includes a TCP session.
#[inline(always)]
fn fetch_parts(entry: &Entry<Upper>, traffic: Option<&TrafficLogs>) -> bool {
    let (tcp, parser) = (entry.flow.tcp.as_deref(), entry.upper.session.parser());
    tcp.into_iter().for_each(prefetch);
    parser.into_iter().for_each(prefetch);
    traffic.and_then(|logs| logs.place(entry.upper.conn)).into_iter().for_each(prefetch);
    tcp.is_some()
}
