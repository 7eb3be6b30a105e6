//! What a hub has done since it started.

use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering};

#[derive(Clone, Copy)]
pub enum Count {
    Stored,
    Repeated,
    Rejected,
    Notices,
    LateWindows,
    MissingMessages,
    Evicted,
}

/// In the order of [`Count`].
const NAMES: [&str; 7] = ["stored", "repeated", "rejected", "notices", "late_windows", "missing_messages", "evicted"];

#[derive(Default)]
pub struct Counts([AtomicU64; NAMES.len()]);

impl Counts {
    pub fn add(&self, count: Count, amount: impl TryInto<u64>) {
        self.0[count as usize].fetch_add(amount.try_into().unwrap_or(0), Ordering::Relaxed);
    }
}

impl fmt::Display for Counts {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let pairs = NAMES.iter().zip(&self.0).map(|(name, count)| format!("{name}={}", count.load(Ordering::Relaxed)));
        out.write_str(&pairs.collect::<Vec<_>>().join(" "))
    }
}
