//! A calendar of flows to look at, with one page for each second.
//!
//! Entries are not withdrawn one by one. Each flow remembers the second that it is due, and any other entry for it is stale.

use std::collections::{BTreeMap, VecDeque};

#[derive(Default)]
pub(super) struct Timers {
    pages: BTreeMap<u64, VecDeque<u32>>,
    pub entries: usize,
}

impl Timers {
    #[inline]
    pub fn add(&mut self, second: u64, index: u32) {
        self.pages.entry(second).or_default().push_back(index);
        self.entries += 1;
    }

    /// The entry that [`Self::take`] will give after that many others, if it is on the first page.
    #[inline]
    pub fn peek(&self, after: usize) -> Option<u32> {
        self.pages.first_key_value()?.1.get(after).copied()
    }

    /// Takes the earliest entry that is due by `second`.
    pub fn take(&mut self, second: u64) -> Option<(u64, u32)> {
        let mut page = self.pages.first_entry().filter(|page| *page.key() <= second)?;
        let entry = (*page.key(), page.get_mut().pop_front()?);
        if page.get().is_empty() {
            page.remove();
        }
        self.entries -= 1;
        Some(entry)
    }

    pub fn retain(&mut self, mut is_wanted: impl FnMut(u64, u32) -> bool) {
        for (&second, page) in &mut self.pages {
            page.retain(|&index| is_wanted(second, index));
            page.shrink_to_fit();
        }
        self.pages.retain(|_, page| !page.is_empty());
        self.entries = self.pages.values().map(VecDeque::len).sum();
    }
}
