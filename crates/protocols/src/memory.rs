//! What the application layer of this thread holds.
//!
//! Parsers do not say what they allocate. The program's allocator tells [`note`] of every block, and whatever a parser's
//! call leaves behind is charged to it, so that no field, decompressor or future protocol can be overlooked.

use std::cell::Cell;
use std::ops::Deref;

use crate::ProtocolId;

thread_local! {
    /// Bytes allocated less bytes freed. Only its changes mean anything.
    static BALANCE: Cell<isize> = const { Cell::new(0) };
    /// The sum of all charges.
    static HELD: Cell<usize> = const { Cell::new(0) };
    /// The part of it that each protocol's parsers hold.
    static HELD_BY: [Cell<usize>; 256] = const { [const { Cell::new(0) }; _] };
}

/// For the allocator: this thread has taken that many bytes, or given them back.
#[inline]
pub fn note(bytes: isize) {
    BALANCE.set(BALANCE.get().wrapping_add(bytes));
}

/// The bytes that are charged on this thread.
#[inline]
pub fn held() -> u64 {
    HELD.get() as u64
}

#[inline]
pub(crate) fn held_by(protocol: ProtocolId) -> u64 {
    HELD_BY.with(|sums| sums[protocol.index()].get() as u64)
}

/// Gives the bytes that `work` leaves allocated, and hides them from any measurement around this one.
#[inline]
pub fn measure<R>(work: impl FnOnce() -> R) -> (R, isize) {
    let before = BALANCE.get();
    let result = work();
    (result, BALANCE.replace(before).wrapping_sub(before))
}

/// Bytes that count towards [`held`] for as long as this lives.
#[derive(Debug, Default)]
pub struct Charge {
    bytes: usize,
    protocol: Option<ProtocolId>,
}

impl Charge {
    #[inline]
    pub(crate) fn to(protocol: ProtocolId, bytes: isize) -> Self {
        let mut charge = Self { bytes: 0, protocol: Some(protocol) };
        charge.add(bytes);
        charge
    }

    #[inline]
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    #[inline]
    pub fn set(&mut self, bytes: usize) {
        let before = std::mem::replace(&mut self.bytes, bytes);
        let amend = |sum: &Cell<usize>| sum.set((sum.get() + bytes).saturating_sub(before));
        HELD.with(amend);
        if let Some(protocol) = self.protocol {
            HELD_BY.with(|sums| amend(&sums[protocol.index()]));
        }
    }

    #[inline]
    pub(crate) fn add(&mut self, bytes: isize) {
        if bytes != 0 {
            self.set(self.bytes.saturating_add_signed(bytes));
        }
    }

    /// Takes on what `work` allocates, less what it frees.
    #[inline]
    pub(crate) fn cover<R>(&mut self, work: impl FnOnce() -> R) -> R {
        let (result, bytes) = measure(work);
        self.add(bytes);
        result
    }
}

impl Drop for Charge {
    #[inline]
    fn drop(&mut self) {
        self.set(0);
    }
}

/// A value with a charge of its own, for what is changed outside the calls of a parser.
#[derive(Debug, Default)]
pub(crate) struct Charged<T: Default> {
    value: T,
    charge: Charge,
}

impl<T: Default> Charged<T> {
    #[inline]
    pub fn change<R>(&mut self, change: impl FnOnce(&mut T) -> R) -> R {
        self.charge.cover(|| change(&mut self.value))
    }

    pub fn bytes(&self) -> usize {
        self.charge.bytes()
    }

    pub fn take(&mut self) -> T {
        self.charge.set(0);
        std::mem::take(&mut self.value)
    }
}

impl<T: Default> Deref for Charged<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T: Default> Drop for Charged<T> {
    fn drop(&mut self) {
        // Its owner was not charged for it, and must not be credited.
        measure(|| drop(self.take()));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bytes_are_charged_once_to_the_innermost_owner_until_it_ends() {
        let (mut outer, mut inner) = (Charge::default(), Charged::<()>::default());
        note(1000);
        outer.cover(|| {
            note(100);
            inner.change(|()| note(20));
        });
        assert_eq!((outer.bytes(), inner.bytes(), held()), (100, 20, 120));
        outer.cover(|| note(-500));
        assert_eq!(held(), 20);
        drop(inner);
        assert_eq!(held(), 0);
    }
}
