//! The indexes for one direction of transactions, and the stage at which each protocol needs each.

use std::ops::RangeInclusive;

use flow::Direction;
use protocols::{FieldKind, ProtocolId};

use super::Index;
use crate::catalog::{Catalog, Field, FieldId, Source};
use crate::program::{Buffer, BufferId, Origin};

pub struct TransactionIndexes {
    /// Rules that need no one buffer to exist.
    pub bare: Index,
    indexes: Vec<Index>,
    by_protocol: Vec<Watching>,
}

/// The buffers of one protocol that rules inspect.
#[derive(Default)]
pub struct Watching {
    /// In the order of their stages.
    lasting: Vec<Watched>,
    pub fleeting: Vec<Watched>,
    /// With their stages. Not all have an index.
    pub bodies: Vec<(&'static Field, u8)>,
}

impl Watching {
    /// The buffers of those stages that are not fleeting.
    #[inline]
    pub fn lasting(&self, stages: RangeInclusive<u8>) -> impl Iterator<Item = &Watched> {
        let first = self.lasting.partition_point(|watched| watched.stage < *stages.start());
        self.lasting[first..].iter().take_while(move |watched| watched.stage <= *stages.end())
    }
}

/// A buffer that some rules wait for.
pub struct Watched {
    pub buffer: BufferId,
    pub stage: u8,
    pub is_body: bool,
    /// Its place among the protocol's own fields, if it is one of those as it comes.
    pub plain_field: Option<u16>,
    /// That of its index, which need not be read if the class rules it out.
    pub index_number: u32,
    index: u32,
}

impl TransactionIndexes {
    pub(super) fn new(bare: Index, buffers: &[Buffer], direction: Direction) -> Self {
        let watching = |(id, _)| Watching { bodies: inspected_bodies(buffers, id, direction), ..Watching::default() };
        Self { bare, indexes: Vec::new(), by_protocol: protocols::all().map(watching).collect() }
    }

    pub(super) fn watch(&mut self, buffer: BufferId, buffers: &[Buffer], direction: Direction, index: Index) {
        let Origin::Field(field) = buffers[buffer.index()].origin else { return };
        let field = field.field();
        let is_plain =
            matches!(field.source, Source::Protocol(FieldKind::Bytes)) && buffers[buffer.index()].transforms.is_empty();
        for ((id, _), watching) in protocols::all().zip(&mut self.by_protocol) {
            let binding = field.binding(id);
            let Some(stage) = binding.stages[direction] else { continue };
            let watched = Watched {
                buffer,
                stage,
                is_body: field.is_body(),
                plain_field: is_plain.then_some(binding.index as u16),
                index_number: index.number as u32,
                index: self.indexes.len() as u32,
            };
            let list = if field.is_fleeting() { &mut watching.fleeting } else { &mut watching.lasting };
            list.insert(list.partition_point(|earlier| earlier.stage <= stage), watched);
        }
        self.indexes.push(index);
    }

    #[inline]
    pub fn of(&self, protocol: ProtocolId) -> &Watching {
        &self.by_protocol[protocol.index()]
    }

    #[inline]
    pub fn index(&self, watched: &Watched) -> &Index {
        &self.indexes[watched.index as usize]
    }
}

fn inspected_bodies(buffers: &[Buffer], protocol: ProtocolId, direction: Direction) -> Vec<(&'static Field, u8)> {
    let is_inspected =
        |&id: &FieldId| id.field().is_body() && buffers.iter().any(|buffer| buffer.origin == Origin::Field(id));
    let fields = Catalog::get().ids().filter(is_inspected).map(FieldId::field);
    fields.filter_map(|field| Some((field, field.binding(protocol).stages[direction]?))).collect()
}
