//! The values of buffers, fetched and transformed at most once for each place inspected.

use std::ops::Range;

use flow::Direction;
use protocols::{AnyTx, Body, FieldKind, File, FileState, ProtocolId, TxMeta, Values, Window};
use smallvec::{SmallVec, smallvec};
use wire::Packet;

use super::{Inspection, Work};
use crate::catalog::{Field, Source};
use crate::evaluate::{Machine, Transformer};
use crate::prefilter::{Index, TransactionIndexes, Watched};
use crate::program::{Buffer, BufferId, Origin, Steps};

/// Where buffers are read from.
pub enum Place<'a> {
    Raw(Window<'a>),
    Packet(&'a Packet<'a>),
    Transaction(Side<'a>),
}

/// One direction of a transaction.
#[derive(Clone, Copy)]
pub struct Side<'a> {
    pub tx: &'a dyn AnyTx,
    pub meta: &'a TxMeta,
    pub protocol: ProtocolId,
    pub direction: Direction,
    pub progress: u8,
    pub complete: bool,
    /// Not the direction under inspection, so that its bodies are read whole and not by windows.
    pub in_retrospect: bool,
}

impl<'a> Side<'a> {
    /// The same transaction's `direction`, as a rule that spans both sees it.
    pub fn looking_back(self, direction: Direction) -> Self {
        let (progress, complete) = (self.tx.progress(direction), self.tx.is_complete(direction));
        Self { direction, progress, complete, in_retrospect: true, ..self }
    }

    /// The files that have not yet been inspected to their end.
    pub fn files(&self) -> impl DoubleEndedIterator<Item = &'a File> + use<'a> {
        let (meta, direction) = (self.meta, self.direction);
        let settled = if self.in_retrospect { 0 } else { meta.inspection[direction].settled_files };
        meta.files.iter().filter(move |file| file.direction == direction && file.id > settled)
    }

    /// A field's bodies, each with whether it has ended. `None` where the field is of another kind.
    #[inline]
    pub fn bodies(&self, field: &Field) -> Option<SmallVec<[(&'a Body, bool); 2]>> {
        match field.source {
            Source::FileData => {
                let mut bodies = SmallVec::new();
                for file in self.files() {
                    if let Some(content) = file.content() {
                        bodies.push((content, self.complete || file.state() != FileState::Open));
                    }
                }
                Some(bodies)
            }
            Source::Protocol(FieldKind::Body) => {
                let binding = field.binding(self.protocol);
                let ended = self.complete || Some(self.progress) > binding.stages[self.direction];
                Some(
                    self.tx
                        .body(binding.index, self.direction)
                        .map_or_else(SmallVec::new, |body| smallvec![(body, ended)]),
                )
            }
            _ => None,
        }
    }

    #[inline(never)]
    fn windows(&self, field: &Field) -> Option<SmallVec<[Window<'a>; 2]>> {
        let window = |&(body, ended): &(&'a Body, bool)| {
            if self.in_retrospect { Some(Window { offset: 0, data: body.kept() }) } else { body.window(ended) }
        };
        Some(self.bodies(field)?.iter().filter_map(window).collect())
    }
}

impl<'a> Place<'a> {
    /// The windows of a buffer that is too large to copy; `None` for any other.
    #[inline]
    fn windows(&self, origin: Origin) -> Option<SmallVec<[Window<'a>; 2]>> {
        match (self, origin) {
            (Self::Raw(window), _) => Some(smallvec![*window]),
            (Self::Transaction(side), Origin::Field(field)) if field.field().is_body() => side.windows(field.field()),
            _ => None,
        }
    }

    #[inline]
    fn copy(&self, origin: Origin, values: &mut Values) {
        let Origin::Field(field) = origin else { return };
        let field = field.field();
        match (self, field.source) {
            (Self::Packet(packet), Source::Packet(read)) => read(packet, values),
            (Self::Transaction(side), Source::Protocol(_)) => {
                side.tx.bytes(field.binding(side.protocol).index, side.direction, values)
            }
            (Self::Transaction(side), Source::FileName) => values.extend(side.files().map(|file| &file.name)),
            (Self::Transaction(side), Source::FileMagic) => values.extend(side.files().filter_map(File::magic)),
            _ => {}
        }
    }
}

pub struct Buffers {
    /// For each buffer, and then for each in retrospect: when it was fetched, and which values it has.
    slots: Vec<(u64, Range<u32>)>,
    epoch: u64,
    values: Values,
    /// The offsets of those values that are windows of a body.
    offsets: Vec<(u32, u64)>,
    untransformed: Values,
    transformer: Transformer,
}

impl Buffers {
    pub fn new(buffers: usize) -> Self {
        let (values, offsets, untransformed, transformer) = Default::default();
        Self { slots: vec![(0, 0..0); 2 * buffers], epoch: 1, values, offsets, untransformed, transformer }
    }

    /// To be called before turning to another place.
    #[inline]
    pub fn forget(&mut self) {
        self.epoch += 1;
        self.values.clear();
        self.offsets.clear();
    }

    /// Whether `test` holds for any of the buffer's values; `None` where it has none.
    #[inline]
    pub fn any(
        &mut self,
        (id, buffer): (BufferId, &Buffer),
        place: &Place<'_>,
        machine: &mut Machine,
        mut test: impl FnMut(Window<'_>, &mut Machine) -> bool,
    ) -> Option<bool> {
        let slot = 2 * id.index() + usize::from(matches!(place, Place::Transaction(side) if side.in_retrospect));
        if self.slots[slot].0 != self.epoch {
            let (start, windows) = (self.values.len() as u32, place.windows(buffer.origin));
            match windows {
                Some(windows) if buffer.transforms.is_empty() => {
                    return (!windows.is_empty()).then(|| windows.into_iter().any(|window| test(window, machine)));
                }
                None if buffer.transforms.is_empty() => place.copy(buffer.origin, &mut self.values),
                windows => self.transform(buffer, place, windows.as_deref(), machine),
            }
            self.slots[slot] = (self.epoch, start..self.values.len() as u32);
        }
        let mut indexes = self.slots[slot].1.clone();
        let offset =
            |index| self.offsets.binary_search_by_key(&index, |&(known, _)| known).map_or(0, |at| self.offsets[at].1);
        (!indexes.is_empty()).then(|| {
            indexes.any(|index| test(Window { offset: offset(index), data: self.values.get(index as usize) }, machine))
        })
    }

    /// The values of a buffer that is the protocol's field with that index, as it comes.
    #[inline]
    fn plain(&mut self, id: BufferId, field: usize, side: Side<'_>) -> impl Iterator<Item = &[u8]> {
        let (slot, start) = (&mut self.slots[2 * id.index()], self.values.len() as u32);
        if slot.0 != self.epoch {
            side.tx.bytes(field, side.direction, &mut self.values);
            *slot = (self.epoch, start..self.values.len() as u32);
        }
        slot.1.clone().map(|index| self.values.get(index as usize))
    }

    fn transform(&mut self, buffer: &Buffer, place: &Place<'_>, windows: Option<&[Window<'_>]>, machine: &mut Machine) {
        self.untransformed.clear();
        if windows.is_none() {
            place.copy(buffer.origin, &mut self.untransformed);
        }
        let copies = self.untransformed.iter().map(|data| Window { offset: 0, data });
        for Window { offset, data } in windows.unwrap_or_default().iter().copied().chain(copies) {
            if let Some(result) = self.transformer.apply(&buffer.transforms, data, &mut machine.regex) {
                self.offsets.extend((offset > 0).then_some((self.values.len() as u32, offset)));
                self.values.push(result);
            }
        }
    }
}

impl Inspection<'_> {
    /// Whether any of the buffer's values matches; `None` where it has none.
    #[inline]
    pub(super) fn bytes_match(&mut self, buffer: BufferId, steps: &Steps, place: &Place<'_>) -> Option<bool> {
        let work = &mut *self.work;
        let buffer = (buffer, &self.rules.buffers[buffer.index()]);
        work.buffers.any(buffer, place, &mut work.machine, |window, machine| machine.matches(&steps.steps, window))
    }

    /// Adds the rules of `index` that might match any of the buffer's values.
    #[inline(never)]
    pub(super) fn select_in(&mut self, buffer: BufferId, index: &Index, place: &Place<'_>) {
        let work = &mut *self.work;
        work.buffers.any((buffer, &self.rules.buffers[buffer.index()]), place, &mut work.machine, |window, _| {
            work.selector.select(self.rules, index, self.view, window);
            false
        });
    }

    /// The same for a buffer of the direction under inspection.
    #[inline]
    pub(super) fn select_watched(&mut self, indexes: &TransactionIndexes, watched: &Watched, side: Side<'_>) {
        let Work { selector, buffers, .. } = &mut *self.work;
        if selector.rules_out(watched.index_number as usize) {
            return;
        }
        let index = indexes.index(watched);
        let Some(field) = watched.plain_field else {
            return self.select_in(watched.buffer, index, &Place::Transaction(side));
        };
        for data in buffers.plain(watched.buffer, field.into(), side) {
            selector.select(self.rules, index, self.view, Window { offset: 0, data });
        }
    }
}
