//! A transaction's buffers, read by the names that rules give them.

use flow::Direction;
use protocols::{AnyTx, FieldKind, Values};

use crate::FlowView;

/// The values of a buffer. There are none if the flow's protocol has no such buffer.
pub fn read(flow: &FlowView<'_>, tx: &dyn AnyTx, name: &str, direction: Direction) -> Values {
    let mut values = Values::default();
    let fields = flow.app.current.id().map_or(&[][..], |id| &id.protocol().fields);
    let Some(index) = fields.iter().position(|field| field.name == name) else { return values };
    match fields[index].kind {
        FieldKind::Bytes => tx.bytes(index, direction, &mut values),
        FieldKind::Body => tx.body(index, direction).into_iter().for_each(|body| values.push(body.kept())),
        FieldKind::FileData => {
            let files = tx.meta().files.iter().filter(|file| file.direction == direction);
            files.filter_map(|file| file.content()).for_each(|body| values.push(body.kept()));
        }
        FieldKind::Number | FieldKind::Test => {}
    }
    values
}
