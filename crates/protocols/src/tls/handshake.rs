//! Handshake messages, cut from records that may hold several or part of one.

use flow::Direction;

use super::session::{self, Session};
use crate::Tx;
use crate::framing::Reader;

const HEADER: usize = 4;
/// The longest message that is put together. Post-quantum certificate chains reach tens of kilobytes.
const MAX_MESSAGE: usize = 256 << 10;

/// One direction's place in its handshake.
#[derive(Debug, Default)]
pub struct Handshake {
    /// The start of a message that spans records.
    partial: Vec<u8>,
    /// What remains of a message whose body is of no use.
    skip: u32,
}

impl Handshake {
    pub fn feed(&mut self, record: &[u8], direction: Direction, tx: &mut Tx<Session>) {
        if self.partial.is_empty() {
            self.partial = self.cut(record, direction, tx).to_vec();
        } else {
            let mut joined = std::mem::take(&mut self.partial);
            joined.extend_from_slice(record);
            let left = self.cut(&joined, direction, tx).len();
            self.partial = if left == joined.len() { joined } else { joined.split_off(joined.len() - left) };
        }
    }

    /// Handles the messages in `data`, and gives back the start of one that is incomplete.
    fn cut<'a>(&mut self, mut data: &'a [u8], direction: Direction, tx: &mut Tx<Session>) -> &'a [u8] {
        loop {
            let skipped = data.len().min(self.skip as usize);
            self.skip -= skipped as u32;
            data = &data[skipped..];
            let mut reader = Reader::new(data);
            let Some((kind, length)) = reader.u8().zip(reader.u24()) else { return data };
            if !session::has_wanted_body(kind) {
                session::handle(tx, direction, kind, reader.rest());
            } else if length as usize > MAX_MESSAGE {
                tx.meta.raise("HANDSHAKE_INVALID_LENGTH");
            } else {
                let Some(body) = reader.take(length as usize) else { return data };
                session::handle(tx, direction, kind, body);
            }
            (data, self.skip) = (&data[HEADER..], length);
        }
    }
}
