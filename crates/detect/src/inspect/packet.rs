//! Rules that look at one packet, and at the raw stream data that is due with it.

use flow::tcp::Reach;
use protocols::Window;
use protocols::session::Session;
use wire::protocol;

use super::Inspection;
use super::alerts::Match;
use super::buffers::Place;
use crate::apps::AppSet;
use crate::prefilter::Index;
use crate::program::{Absent, BufferId, Condition, Kind, PayloadMode, Program, Steps};
use crate::subject::View;

pub const NOTHING: Window<'static> = Window { offset: 0, data: &[] };

impl<'a> View<'a> {
    /// The packet's payload, unless there is none, it is a packet of its own, or its flow's are no longer inspected.
    #[inline]
    pub fn payload(&self) -> Option<Window<'a>> {
        let wanted = !self.packet.payload.is_empty()
            && !self.packet.is_wrapping
            && self.flow.is_none_or(|flow| flow.inspect_payload);
        wanted.then_some(Window { offset: 0, data: self.packet.payload })
    }

    /// The reassembled data that is due. Offsets in rules count from the start of each chunk.
    #[inline]
    pub fn chunks(&self, reach: Reach) -> impl Iterator<Item = Window<'a>> + use<'a> {
        let (direction, tracked) = (self.direction, self.tracked);
        let due = self.raw_ready || reach == Reach::Message;
        let session =
            self.flow.and_then(|flow| flow.tcp.as_deref()).filter(|tcp| due && tcp.raw_due(direction, tracked));
        let chunks = session.into_iter().flat_map(move |session| session.raw_chunks(direction, tracked, reach));
        chunks.map(|chunk| Window { offset: 0, data: chunk.bytes })
    }
}

impl Inspection<'_> {
    #[inline]
    pub fn packet(&mut self, session: Option<&Session>) {
        let (view, rules) = (self.view, self.rules);
        self.work.triggered_by_raw.clear();
        if !view.packet.is_ip() && !view.pseudo {
            return self.undecoded();
        }
        if view.first {
            self.try_each(
                Kind::IpOnly,
                |this| this.select(&rules.prefilters.ip_only, NOTHING),
                |this, rank, program| {
                    if this.admits(program, None) {
                        this.matched(program, Match::new(rank), None);
                    }
                },
            );
        }
        self.try_each(Kind::Packet, Self::select_for_packet, |this, rank, program| {
            // The end of a flow is no packet: only rules on its stream or its protocol have anything to see there.
            let needs_packet = program.parts.is_empty()
                && (program.header.apps[view.direction] == AppSet::ALL || program.header.flow.tests_state());
            if !(needs_packet && view.tracked.at_end)
                && this.admits(program, None)
                && let Some(in_stream) = this.packet_parts(program)
            {
                let tx = session.and_then(|session| this.likely_transaction(program, session, in_stream));
                let tx_guessed = tx.is_some() && view.packet.protocol != protocol::UDP;
                this.matched(program, Match { tx, tx_guessed, in_stream, ..Match::new(rank) }, None);
            }
        });
    }

    /// A frame that is not IP has no addresses to index rules by, and only its events can match.
    #[cold]
    fn undecoded(&mut self) {
        if self.view.packet.events.is_empty() {
            return;
        }
        for &rank in &self.rules.on_decoder_events {
            let program = &self.rules.programs[rank as usize];
            if self.admits(program, None) {
                self.matched(program, Match::new(rank), None);
            }
        }
    }

    #[inline(always)]
    fn select_for_packet(&mut self) {
        let view = self.view;
        let indexes = self.rules.prefilters.packets(view.packet.protocol, view.direction);

        if let Some(payload) = view.payload() {
            self.select(&indexes.payload, payload);
            if view.tracked.added.is_none() && view.packet.protocol == protocol::TCP {
                self.select(&indexes.stream, payload);
            }
        } else {
            self.select(&indexes.bare, Window { offset: 0, data: view.packet.payload });
        }
        if view.raw_ready {
            self.select_in_stream(&indexes.stream);
        }
    }

    #[inline(never)]
    fn select_in_stream(&mut self, index: &Index) {
        for chunk in self.view.chunks(Reach::New) {
            self.select(index, chunk);
        }
    }

    /// If all parts match, whether they did so in the stream.
    fn packet_parts(&mut self, program: &Program) -> Option<bool> {
        let (view, mut in_stream) = (self.view, false);
        for part in &program.parts {
            let (buffer, steps) = part.bytes()?;
            if !part.is_payload(&self.rules.buffers) {
                self.work.buffers.forget();
                let matched = self.bytes_match(buffer, steps, &Place::Packet(view.packet));
                matched.filter(|&matched| matched && steps.absent != Absent::Required)?;
            } else if program.payload != PayloadMode::Packet
                && view.chunks(Reach::New).any(|chunk| self.raw_matches(buffer, steps, chunk))
            {
                in_stream = true;
            } else {
                let seen_in_stream = self.is_seen_in_stream(program);
                view.payload().filter(|&payload| !seen_in_stream && self.raw_matches(buffer, steps, payload))?;
            }
        }
        Some(in_stream)
    }

    /// Whether a packet rule leaves this packet's payload to be inspected in the stream.
    #[inline]
    pub(super) fn is_seen_in_stream(&self, program: &Program) -> bool {
        match program.payload {
            PayloadMode::Packet | PayloadMode::Both => false,
            PayloadMode::Stream => self.view.tracked.added.is_some(),
            PayloadMode::StreamOnly => true,
        }
    }

    #[inline]
    pub fn raw_matches(&mut self, buffer: BufferId, steps: &Steps, window: Window<'_>) -> bool {
        if buffer == BufferId::PAYLOAD {
            return self.work.machine.matches(&steps.steps, window);
        }
        self.work.buffers.forget();
        self.bytes_match(buffer, steps, &Place::Raw(window)) == Some(true)
    }

    /// The transaction to log with a packet rule's alert, where one stands out.
    fn likely_transaction(&self, program: &Program, session: &Session, in_stream: bool) -> Option<u64> {
        let direction = self.view.direction;
        let mut waiting = session
            .parser()?
            .txs()
            .map(|tx| tx.meta())
            .filter(|meta| meta.inspects(direction) && !meta.inspection[direction].finished);
        let first = waiting.next()?.id;
        let names_protocol = program.header.apps[direction] != AppSet::ALL;
        let certain = names_protocol && (in_stream || self.view.packet.protocol == protocol::UDP);
        (certain || (self.rules.settings.guess_transactions && waiting.next().is_none())).then_some(first)
    }
}

impl Program {
    pub fn is_on_decoder_event(&self) -> bool {
        self.parts.is_empty() && self.conditions.iter().any(|condition| matches!(condition, Condition::DecoderEvent(_)))
    }
}
