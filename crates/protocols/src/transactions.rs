//! The live transactions of one flow.
//!
//! A transaction is due from when its parser touches it until a packet of each direction has shown it to rules and logs.
//! Those look at no others, so a packet's cost does not grow with the number that are waiting for an answer.

use std::collections::VecDeque;

use flow::{Direction, PerDirection};
use smallvec::SmallVec;

use crate::{Tx, TxMeta};

/// A transaction's mark has a bit for each direction in which it is due...
const DUE_BOTH_WAYS: u8 = 3;
/// ...or is this, just before it is freed.
const SPENT: u8 = 4;

#[inline]
fn due_in(direction: Direction) -> u8 {
    1 << direction as u8
}

/// A flow's live transactions, oldest first. One is freed once it is complete, inspected and
/// logged, so parsers keep ids and not positions. Borrowing one mutably marks it as updated.
pub struct Transactions<T> {
    pub(crate) live: VecDeque<Tx<T>>,
    /// One for each. They lie apart, so that passing over a thousand takes a few cache lines.
    marks: SmallVec<[u8; 16]>,
    /// The directions that a mutable borrow marks as updated.
    pub(crate) touched: PerDirection<bool>,
    next_id: u64,
    files: u32,
    limit: usize,
}

impl<T> Transactions<T> {
    pub(crate) fn new(limit: usize) -> Self {
        let (live, marks, touched) = Default::default();
        Self { live, marks, touched, next_id: 0, files: 0, limit: limit.max(1) }
    }

    /// Starts an exchange, which is inspected in both directions.
    pub fn push(&mut self, data: T) -> &mut Tx<T> {
        if let Some(oldest) = self.live.len().checked_sub(self.limit).map(|at| self.touch(at)) {
            let meta = &mut oldest.meta;
            meta.abandoned = PerDirection::new(true, true);
            if !meta.logged {
                meta.raise("too_many_transactions");
            }
        }
        if self.live.capacity() == 0 {
            // Most flows never have a second one alive.
            self.live = VecDeque::with_capacity(1);
        }
        self.live.push_back(Tx { meta: TxMeta { id: self.next_id, ..TxMeta::default() }, data });
        self.marks.push(0);
        self.next_id += 1;
        self.touch(self.live.len() - 1)
    }

    /// Starts a lone message, which is inspected in `direction` only.
    pub fn push_one_way(&mut self, direction: Direction, data: T) -> &mut Tx<T> {
        let tx = self.push(data);
        tx.meta.only = Some(direction);
        tx
    }

    /// The oldest transaction that is `wanted`, or else a new exchange.
    pub fn find_or_push(&mut self, wanted: impl FnMut(&Tx<T>) -> bool, make: impl FnOnce() -> T) -> &mut Tx<T> {
        match self.search(wanted) {
            Some(at) => self.touch(at),
            None => self.push(make()),
        }
    }

    /// Whether more are alive than `max-tx` allows.
    pub fn is_over_limit(&self) -> bool {
        self.live.len() > self.limit
    }

    /// The id that the next transaction will get.
    pub fn next_id(&self) -> u64 {
        self.next_id
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &Tx<T>> + ExactSizeIterator {
        self.live.iter()
    }

    pub fn get(&self, id: u64) -> Option<&Tx<T>> {
        self.live.get(self.position(id)?)
    }

    pub fn get_mut(&mut self, id: u64) -> Option<&mut Tx<T>> {
        self.position(id).map(|at| self.touch(at))
    }

    pub fn last_mut(&mut self) -> Option<&mut Tx<T>> {
        self.live.len().checked_sub(1).map(|at| self.touch(at))
    }

    /// The oldest transaction that is `wanted`.
    pub fn find_mut(&mut self, wanted: impl FnMut(&Tx<T>) -> bool) -> Option<&mut Tx<T>> {
        self.search(wanted).map(|at| self.touch(at))
    }

    pub fn iter_mut(&mut self) -> impl DoubleEndedIterator<Item = &mut Tx<T>> {
        self.live.iter_mut().zip(&mut self.marks).map(|(tx, mark)| touch(tx, mark, self.touched))
    }

    #[inline]
    pub(crate) fn each_due(&mut self, direction: Direction, mut visit: impl FnMut(&mut Tx<T>)) {
        let mut cursor = 0;
        while let Some(at) = self.next_marked(due_in(direction), &mut cursor) {
            visit(&mut self.live[at]);
        }
    }

    pub(crate) fn make_all_due(&mut self) {
        self.marks.fill(DUE_BOTH_WAYS);
    }

    /// Asks of each that is due in that direction whether to keep it. It is then no longer due there.
    #[inline]
    pub(crate) fn retain_due(&mut self, direction: Direction, mut keep: impl FnMut(&mut Tx<T>) -> bool) {
        let (mut cursor, mut spent) = (0, 0);
        while let Some(at) = self.next_marked(due_in(direction), &mut cursor) {
            let is_kept = keep(&mut self.live[at]);
            self.marks[at] = if is_kept { self.marks[at] & !due_in(direction) } else { SPENT };
            spent += usize::from(!is_kept);
        }
        if spent == self.live.len() {
            // A flow may now be idle for minutes.
            self.live = VecDeque::new();
            self.marks.clear();
        } else if spent > 0 {
            // The oldest go without moving the others.
            let oldest = self.marks.iter().take_while(|&&mark| mark == SPENT).count();
            (0..oldest).for_each(|_| drop(self.live.pop_front()));
            self.marks.drain(..oldest);
            if spent > oldest {
                let mut marks = self.marks.iter();
                self.live.retain(|_| marks.next() != Some(&SPENT));
                self.marks.retain(|mark| *mark != SPENT);
            }
        }
    }

    /// Gives each new file its id.
    pub(crate) fn number_files(&mut self) {
        let mut cursor = 0;
        while let Some(at) = self.next_marked(DUE_BOTH_WAYS, &mut cursor) {
            let files = &mut self.live[at].meta.files;
            let numbered = files.iter().rposition(|file| file.id != 0).map_or(0, |last| last + 1);
            for file in &mut files[numbered..] {
                self.files = self.files.saturating_add(1);
                file.id = self.files;
            }
        }
    }

    /// Finds a mark that has all of `bits`.
    #[inline]
    fn next_marked(&self, bits: u8, cursor: &mut usize) -> Option<usize> {
        let marks = self.marks.get(*cursor..)?;
        let is_next = marks.first()? & bits == bits;
        *cursor += 1 + if is_next { 0 } else { memchr::memchr2(bits, DUE_BOTH_WAYS, marks)? };
        Some(*cursor - 1)
    }

    #[inline]
    fn touch(&mut self, at: usize) -> &mut Tx<T> {
        touch(&mut self.live[at], &mut self.marks[at], self.touched)
    }

    /// Passes over those that the limit has finished, so that one call with a flood of messages stays linear.
    fn search(&self, wanted: impl FnMut(&Tx<T>) -> bool) -> Option<usize> {
        let first = self.live.len().saturating_sub(self.limit);
        self.live.range(first..).position(wanted).map(|at| first + at)
    }

    fn position(&self, id: u64) -> Option<usize> {
        self.live.binary_search_by_key(&id, |tx| tx.meta.id).ok()
    }
}

#[inline]
fn touch<'a, T>(tx: &'a mut Tx<T>, mark: &mut u8, touched: PerDirection<bool>) -> &'a mut Tx<T> {
    *mark = DUE_BOTH_WAYS;
    tx.meta.updated = PerDirection::from_fn(|direction| tx.meta.updated[direction] | touched[direction]);
    tx
}

#[cfg(test)]
mod tests {
    use flow::Direction::{ToClient, ToServer};

    use super::*;

    fn due(txs: &mut Transactions<()>, direction: Direction) -> Vec<u64> {
        let mut ids = Vec::new();
        txs.each_due(direction, |tx| ids.push(tx.meta.id));
        ids
    }

    #[test]
    fn one_is_due_from_a_touch_until_each_direction_has_seen_it() {
        let mut txs = Transactions::new(100);
        (0..40).for_each(|_| _ = txs.push(()));
        txs.retain_due(ToServer, |tx| tx.meta.id % 20 > 1);
        assert_eq!((due(&mut txs, ToServer), due(&mut txs, ToClient).len()), (vec![], 36));

        txs.retain_due(ToClient, |_| true);
        txs.get_mut(30);
        txs.find_mut(|tx| tx.meta.id == 5);
        assert_eq!((due(&mut txs, ToServer), due(&mut txs, ToClient)), (vec![5, 30], vec![5, 30]));

        txs.retain_due(ToClient, |tx| tx.meta.id != 5);
        assert_eq!((due(&mut txs, ToServer), due(&mut txs, ToClient), txs.iter().len()), (vec![30], vec![], 35));
    }
}
