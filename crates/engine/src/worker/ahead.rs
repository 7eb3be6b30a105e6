//! Frames that are decoded before their turn, so that what they will need is on its way from memory.
//!
//! Each fetch needs the result of the one before: the slot in the index, the flow, its session and parser, and then its
//! oldest transaction. A frame takes one such step every few frames, while others are worked on.

use flow::{FlowTable, Handle, Lookup};
use output::TrafficLogs;
use search::prefetch;
use wire::{Frame, LinkType, Packet, Timestamp};

use super::stages::{Stages, Upper};

const RING: usize = 8;
/// How many frames after a frame is decoded it takes its later steps.
const STEPS: [usize; 3] = [2, 4, 6];
/// A table with fewer flows than this stays in the cache by itself.
const FLOWS_IN_CACHE: u64 = 256;

#[derive(Clone, Copy)]
pub(super) struct Waiting<'a> {
    pub packet: Packet<'a>,
    pub lookup: Option<Lookup>,
    /// Its flow, most likely, if that has more to fetch.
    likely: Option<Handle>,
}

pub(super) struct Ahead<'a> {
    ring: [Waiting<'a>; RING],
    decoded: usize,
    taken: usize,
}

impl<'a> Ahead<'a> {
    pub fn new() -> Self {
        let packet = Packet::new(&Frame::new(&[], LinkType::RAW, Timestamp::default(), 0));
        Self { ring: [Waiting { packet, lookup: None, likely: None }; RING], decoded: 0, taken: 0 }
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
        while self.decoded - self.taken < RING
            && let Some(frame) = frames.next()
        {
            let waiting = &mut self.ring[self.decoded % RING];
            waiting.packet.decode_over(&frame, &stages.settings.decode);
            waiting.lookup = flows.lookup(&waiting.packet);
            waiting.likely = None;
            if flows.counters.active > FLOWS_IN_CACHE {
                self.fetch(flows, stages.logger.traffic().as_deref());
            }
            self.decoded += 1;
        }
        (self.taken < self.decoded).then(|| {
            self.taken += 1;
            &mut self.ring[(self.taken - 1) % RING]
        })
    }

    #[inline]
    fn fetch(&mut self, flows: &FlowTable<Upper>, traffic: Option<&TrafficLogs>) {
        let [second, third, fourth] = STEPS.map(|behind| self.decoded.wrapping_sub(behind) % RING);
        if let Some(lookup) = &self.ring[self.decoded % RING].lookup {
            prefetch(flows.first_slot(lookup));
        }

        let waiting = &mut self.ring[second];
        waiting.likely = waiting.lookup.as_ref().and_then(|lookup| flows.likely(lookup));
        waiting.likely.and_then(|handle| flows.place(handle)).into_iter().for_each(prefetch);

        let waiting = &mut self.ring[third];
        if let Some(entry) = waiting.likely.and_then(|handle| flows.place(handle)?.as_ref()) {
            let (tcp, parser) = (entry.flow.tcp.as_deref(), entry.upper.session.parser());
            tcp.into_iter().for_each(prefetch);
            parser.into_iter().for_each(prefetch);
            traffic.and_then(|logs| logs.place(entry.upper.conn)).into_iter().for_each(prefetch);
            waiting.likely = waiting.likely.filter(|_| tcp.is_some() && parser.is_some());
        }

        if let Some(entry) = self.ring[fourth].likely.and_then(|handle| flows.place(handle)?.as_ref()) {
            entry.upper.session.parser().and_then(|parser| parser.tx(0)).into_iter().for_each(prefetch);
        }
    }
}
