//! Rules that look at transactions.
//!
//! A transaction is inspected in the packet's direction whenever its parser has touched it. A rule
//! starts when its conditions hold and its trigger matches. From then on it needs no prefilter: it
//! goes on with its other parts as they arrive, until all have matched or one never can.

use std::cmp::Ordering;

use flow::Direction;
use flow::tcp::Reach;
use protocols::session::Session;
use protocols::{AnyTx, Body, File, FileState, ProtocolId};

use smallvec::SmallVec;
use wire::protocol;

use super::Inspection;
use super::alerts::Match;
use super::buffers::{Place, Side};
use super::matched::Requests;
use super::packet::NOTHING;
use crate::catalog::{Field, FieldId, Source};
use crate::evaluate::file_passes;
use crate::prefilter::Prefilters;
use crate::program::{Absent, Kind, Part, PartTest, Program, Rank};

/// The state of a rule that has nothing left to do. Any other has a bit for each part that has matched...
const SETTLED: u32 = u32::MAX;
/// ...and this one if the next part is a body, so that nothing can happen until a window of one is due.
const AWAITS_BODY: u32 = 1 << 31;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Answer {
    Yes,
    NotYet,
    Never,
}

/// The number of the stage that a hook or `app-layer-state` names.
pub fn stage_named(protocol: ProtocolId, direction: Direction, name: &str) -> Option<u8> {
    let stages = protocol.protocol().stages[direction];
    let own = if direction == Direction::ToServer { "request_" } else { "response_" };
    match name.strip_prefix(own) {
        Some("started") => Some(0),
        Some("complete") => Some(stages.len() as u8 - 1),
        _ => stages.iter().position(|&stage| stage == name).map(|stage| stage as u8),
    }
}

impl Inspection<'_> {
    #[inline(never)]
    pub fn transactions(&mut self, session: &mut Session) {
        let direction = self.view.direction;
        let ended = session.has_ended(direction);
        let (Some(protocol), Some(parser)) = (session.protocol().id(), session.parser_mut()) else { return };
        if let Some((extras, oldest)) = self.state.extras.as_mut().zip(parser.tx(0)) {
            extras.transaction_bits.retain(|&(tx, _)| tx >= oldest.meta().id);
        }
        parser.each_due(direction, &mut |tx| {
            let meta = tx.meta();
            if meta.inspects(direction)
                && !meta.inspection[direction].finished
                && (meta.updated[direction] || self.view.pseudo || tx.is_complete(direction))
            {
                self.work.machine.set_big_endian(tx.is_big_endian(direction));
                self.transaction(tx, protocol, ended);
                self.work.machine.set_big_endian(false);
            }
        });
    }

    #[inline(never)]
    fn transaction(&mut self, tx: &mut dyn AnyTx, protocol: ProtocolId, ended: bool) {
        let (rules, direction) = (self.rules, self.view.direction);
        let mut under_way = std::mem::take(&mut tx.meta_mut().inspection[direction].rules);
        let (progress, complete) = (tx.progress(direction), tx.is_complete(direction));
        let side = Side { tx, meta: tx.meta(), protocol, direction, progress, complete, in_retrospect: false };
        let previous = &side.meta.inspection[direction];
        let newest_file = side.files().next_back().map_or(previous.newest_file, |file| file.id);
        if newest_file != previous.newest_file {
            let of_files = |part: &Part| part.field(&rules.buffers).is_some_and(|field| field.field().is_of_files());
            for (_, state) in
                under_way.iter_mut().filter(|(rank, _)| rules.programs[*rank as usize].parts.iter().any(of_files))
            {
                *state = 0;
            }
        }

        self.work.buffers.forget();
        let (mut requests, mut is_body_due) = (Requests::default(), false);
        each_due_body(&rules.prefilters, side, |_| is_body_due = true);
        let mut changed: SmallVec<[(Rank, u32); 8]> = SmallVec::new();
        self.try_each(
            Kind::Transaction,
            |this| this.select_for_transaction(side, is_body_due, &under_way),
            |this, rank, program| {
                let state = under_way.binary_search_by_key(&rank, |&(rank, _)| rank).ok().map(|at| under_way[at].1);
                let next = this.advance(rank, program, side, state, &mut requests);
                changed.extend(next.filter(|_| !complete && next != state).map(|next| (rank, next)));
            },
        );
        if !changed.is_empty() {
            under_way.retain(|(rank, _)| changed.binary_search_by_key(rank, |&(rank, _)| rank).is_err());
            under_way.extend(changed);
            under_way.sort_unstable();
        }

        if is_body_due {
            each_due_body(&rules.prefilters, side, Body::mark_inspected);
        }
        let store_files = previous.store_files || requests.store_files[direction];
        let settled_files = self.finish_files(side, store_files, ended).unwrap_or(previous.settled_files);
        let unlogged = self.is_unlogged(tx, requests.unlogged);
        let meta = tx.meta_mut();
        let rules = if complete { Vec::new() } else { under_way };
        meta.inspection[direction] =
            protocols::Inspection { progress, newest_file, settled_files, store_files, finished: complete, rules };
        meta.inspection[direction.opposite()].store_files |= requests.store_files[direction.opposite()];
        meta.updated[direction] = false;
        meta.logged |= unlogged;
    }

    /// Whether a `config` rule has turned off the transaction's logging, as it has `asked` now or did for its request.
    fn is_unlogged(&mut self, tx: &dyn AnyTx, asked: bool) -> bool {
        const MOST_AWAITED: usize = 256;
        if !asked && self.state.extras.is_none() {
            return false;
        }
        let Some(pair) = tx.pairing() else { return asked };
        let awaited = &mut self.state.extras().unlogged_replies;
        if self.view.direction == Direction::ToClient {
            return awaited.iter().position(|&known| known == pair).map(|place| awaited.swap_remove(place)).is_some()
                || asked;
        }
        awaited.extend(Some(pair).filter(|_| asked && awaited.len() < MOST_AWAITED));
        asked
    }

    /// Decides on files that have ended. Gives the id of the last file that is done with.
    fn finish_files(&self, side: Side<'_>, store_files: bool, ended: bool) -> Option<u32> {
        side.files().next()?;
        for store in side.files().filter_map(File::store) {
            if store_files || self.state.store_files[side.direction] {
                store.request(None);
            } else if side.complete || ended {
                store.decline();
            }
        }
        let inspected = Some(side.progress) >= side.protocol.protocol().files[side.direction];
        side.files().take_while(|file| inspected && file.state() != FileState::Open).last().map(|file| file.id)
    }

    #[inline]
    fn select_for_transaction(&mut self, side: Side<'_>, is_body_due: bool, under_way: &[(Rank, u32)]) {
        let indexes = &self.rules.prefilters.transactions[side.direction];
        let (watching, previous) = (indexes.of(side.protocol), side.meta.inspection[side.direction].progress);
        let is_lull = side.progress == previous && !side.complete && !is_body_due;
        let fleeting = watching.fleeting.iter().filter(|it| it.stage <= side.progress && (is_body_due || !it.is_body));
        for watched in watching.lasting(previous..=side.progress).chain(fleeting) {
            self.select_watched(indexes, watched, side);
        }
        self.select(&indexes.bare, NOTHING);
        let ranks = self.work.selector.ranks();
        ranks.extend_from_slice(&self.work.triggered_by_raw);
        let least_waiting = if is_lull { AWAITS_BODY } else { SETTLED };
        ranks.extend(under_way.iter().filter(|&&(_, state)| state < least_waiting).map(|&(rank, _)| rank));
    }

    /// Takes a rule as far as it can go. Its `state` is `None` until it has started.
    fn advance(
        &mut self,
        rank: Rank,
        program: &Program,
        side: Side<'_>,
        state: Option<u32>,
        requests: &mut Requests,
    ) -> Option<u32> {
        let (meta, buffers) = (side.meta, &self.rules.buffers);
        let mut matched = match state {
            Some(SETTLED) => return state,
            Some(state) => state & !AWAITS_BODY,
            None if self.admits(program, Some(meta.id))
                && (program.is_timeless() || !self.missed_trigger(program, side)) =>
            {
                0
            }
            None => return None,
        };
        for (index, part) in program.parts.iter().enumerate() {
            if matched & 1 << index != 0 && (!program.replay || part.is_fleeting(buffers)) {
                continue;
            }
            match self.part(program, index, side) {
                Answer::Yes => matched |= 1 << index,
                Answer::Never => return state.map(|_| SETTLED),
                Answer::NotYet => {
                    // A timeless rule may have been picked for another part, which will not be searched again.
                    let started =
                        matched & 1 << program.trigger != 0 || (program.is_timeless() && program.parts.len() > 1);
                    let is_body = |field: FieldId| field.field().is_body();
                    let awaits_body = part.bytes().is_some()
                        && part.direction.is_none()
                        && !program.replay
                        && part.field(buffers).is_some_and(is_body);
                    return (started || state.is_some()).then_some(matched | if awaits_body { AWAITS_BODY } else { 0 });
                }
            }
        }
        let in_stream = self.view.packet.protocol == protocol::TCP;
        let holds = self.matched(
            program,
            Match {
                tx: Some(meta.id),
                settled_files: meta.inspection[side.direction].settled_files,
                in_stream,
                ..Match::new(rank)
            },
            Some((side, requests)),
        );
        if !program.scripts.is_empty() {
            return (holds || state.is_some()).then_some(SETTLED);
        }
        // A hook matches on every update for as long as the transaction stays at its stage.
        let at_hook = |part: &Part| matches!(&part.test, PartTest::Stage { name, hook: true, .. } if stage_named(side.protocol, side.direction, name) == Some(side.progress));
        if program.parts.iter().all(at_hook) && !program.parts.is_empty() { None } else { Some(SETTLED) }
    }

    /// Whether the trigger's value was already final at an earlier inspection, which was the rule's chance.
    fn missed_trigger(&self, program: &Program, side: Side<'_>) -> bool {
        let trigger =
            program.trigger().filter(|part| part.direction.is_none()).and_then(|part| part.field(&self.rules.buffers));
        let stage = trigger
            .map(FieldId::field)
            .filter(|field| !field.is_fleeting())
            .and_then(|field| field.binding(side.protocol).stages[side.direction]);
        stage.is_some_and(|stage| side.meta.inspection[side.direction].progress > stage)
    }

    pub(super) fn part(&mut self, program: &Program, index: usize, mut side: Side<'_>) -> Answer {
        let (part, tx) = (&program.parts[index], side.tx);
        let open = !side.complete;
        if let Some(direction) = part.direction {
            side = side.looking_back(direction);
        }
        let field = part.field(&self.rules.buffers).map(FieldId::field);
        let stage = field.and_then(|field| field.binding(side.protocol).stages[side.direction]);
        if Some(side.progress) < stage {
            return Answer::NotYet;
        }
        let is_final =
            side.complete || stage.is_some_and(|stage| side.progress > stage) && !field.is_some_and(Field::is_of_files);
        let holds = match (&part.test, field) {
            (PartTest::Bytes { buffer, steps }, None) => {
                let view = self.view;
                let reach = if program.looks_back && index != usize::from(program.trigger) {
                    Reach::Message
                } else {
                    Reach::New
                };
                let datagram = view.payload().filter(|_| view.packet.protocol != protocol::TCP);
                view.chunks(reach).chain(datagram).any(|window| self.raw_matches(*buffer, steps, window))
            }
            (PartTest::Bytes { buffer, steps }, Some(field)) => {
                let place = if matches!(field.source, Source::Packet(_)) {
                    Place::Packet(self.view.packet)
                } else {
                    Place::Transaction(side)
                };
                match self.bytes_match(*buffer, steps, &place) {
                    Some(matched) => matched && steps.absent != Absent::Required,
                    None => steps.absent != Absent::Fails && is_final && is_absent(field, side),
                }
            }
            (PartTest::Number(field, test), _) => {
                let mut any = false;
                tx.numbers(field.field().binding(side.protocol).index, side.direction, &mut |number| {
                    any |= test.matches(number)
                });
                any
            }
            (PartTest::Custom(_, tests), _) => {
                tests.iter().any(|(protocol, test)| *protocol == side.protocol && test(tx, side.direction))
            }
            (PartTest::Event(event), _) => tx.meta().events.contains(event),
            (PartTest::Stage { name, ordering, hook }, _) => stage_named(side.protocol, side.direction, name)
                .is_some_and(|stage| {
                    side.progress.cmp(&stage) == *ordering || (*hook && side.progress.cmp(&stage) == Ordering::Greater)
                }),
            (PartTest::Files(tests), _) => side.files().any(|file| tests.iter().all(|test| file_passes(test, file))),
        };
        match holds {
            true => Answer::Yes,
            false if is_final || !open => Answer::Never,
            false => Answer::NotYet,
        }
    }
}

/// Visits the bodies that rules inspect and of which a window is due.
#[inline]
fn each_due_body(prefilters: &Prefilters, side: Side<'_>, mut visit: impl FnMut(&Body)) {
    for &(field, stage) in &prefilters.transactions[side.direction].of(side.protocol).bodies {
        if stage <= side.progress && !(field.is_of_files() && side.meta.files.is_empty()) {
            for &(body, ended) in side.bodies(field).iter().flatten() {
                if body.window(ended).is_some() {
                    visit(body);
                }
            }
        }
    }
}

/// Whether a field with no value to inspect now has never had one.
fn is_absent(field: &Field, side: Side<'_>) -> bool {
    let ever = Side { in_retrospect: true, ..side };
    if field.is_of_files() {
        ever.files().next().is_none()
    } else {
        ever.bodies(field).unwrap_or_default().iter().all(|(body, _)| body.size() == 0)
    }
}
