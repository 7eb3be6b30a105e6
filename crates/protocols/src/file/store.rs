//! What passes between a file, the rules that ask to keep it and the store that writes it.

use std::cell::{Cell, Ref, RefCell};

use crate::memory::Charged;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum StoreDecision {
    /// A rule may yet ask for the file, so its bytes are held.
    Undecided,
    Store,
    #[default]
    Discard,
}

/// One file's way to the store. Everything works through a shared reference.
#[derive(Debug)]
pub struct Store {
    decision: Cell<StoreDecision>,
    held: RefCell<Charged<Vec<u8>>>,
    overflowed: bool,
    stored: Cell<Option<u64>>,
    sids: RefCell<Vec<u32>>,
}

impl Store {
    /// The most bytes held unwritten. A file that needs more is not stored.
    pub const MAX_HELD: usize = 32 << 20;

    pub(super) fn new(decision: StoreDecision) -> Self {
        let (held, stored, sids) = Default::default();
        Self { decision: Cell::new(decision), held, overflowed: false, stored, sids }
    }

    pub(super) fn hold(&mut self, data: &[u8]) {
        if self.decision() == StoreDecision::Discard {
            return;
        }
        if self.held.get_mut().len() + data.len() > Self::MAX_HELD {
            self.overflowed = true;
            self.decision.set(StoreDecision::Discard);
            self.held.take();
        } else {
            self.held.get_mut().change(|held| held.extend_from_slice(data));
        }
    }

    pub fn decision(&self) -> StoreDecision {
        self.decision.get()
    }

    /// Asks for the file, on behalf of a rule if there is one. It is too late once it was declined.
    pub fn request(&self, sid: Option<u32>) {
        if self.decision() != StoreDecision::Discard {
            self.decision.set(StoreDecision::Store);
            let mut sids = self.sids.borrow_mut();
            let new = sid.filter(|sid| !sids.contains(sid));
            sids.extend(new);
        }
    }

    /// Says that no rule can ask for the file any more. One already asked for stays so.
    pub fn decline(&self) {
        if self.decision() == StoreDecision::Undecided {
            self.decision.set(StoreDecision::Discard);
            self.held.take();
        }
    }

    /// Takes the bytes that have come since the last call.
    pub fn drain(&self) -> Vec<u8> {
        self.held.borrow_mut().take()
    }

    pub(crate) fn memory(&self) -> usize {
        self.held.borrow().bytes()
    }

    /// Whether the file was given up for exceeding [`Self::MAX_HELD`].
    pub fn overflowed(&self) -> bool {
        self.overflowed
    }

    /// Notes that the whole file is in the store, under that serial number.
    pub fn mark_stored(&self, number: u64) {
        self.stored.set(Some(number));
    }

    pub fn stored_as(&self) -> Option<u64> {
        self.stored.get()
    }

    /// The rules that asked for the file.
    pub fn sids(&self) -> Ref<'_, Vec<u32>> {
        self.sids.borrow()
    }
}
