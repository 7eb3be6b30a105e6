//! Counts over windows of packet time.
//!
//! Each worker adds to the windows of its own [`Collector`], and hands those that have ended to the [`Merger`], which
//! gives up a [`Window`] once every worker is past it. Windows start at multiples of their length, and merging is
//! commutative and associative, so neither the number of workers nor that of sensors changes the sum.

mod collector;
mod merger;
mod sketch;
mod tally;
#[cfg(test)]
mod tests;
mod window;

use std::hash::Hash;

use foldhash::HashMap;

pub use self::collector::Collector;
pub use self::merger::Merger;
pub use self::sketch::{Item, Service, Sketch};
pub use self::tally::{Key, MOMENTS, Tally};
pub use self::window::{GRACE, Window};

/// Makes room in a full table by taking out its lighter half, which keeps the cost per entry constant.
pub fn shed<K: Hash + Eq, V>(table: &mut HashMap<K, V>, weight: impl Fn(&V) -> u64) -> Vec<(K, V)> {
    let mut weights: Vec<u64> = table.values().map(&weight).collect();
    let Some(middle) = weights.len().checked_sub(1).map(|last| last / 2) else { return Vec::new() };
    let (lower, &mut median, _) = weights.select_nth_unstable(middle);
    let mut ties = 1 + lower.iter().filter(|&&weight| weight == median).count();
    let mut take_tie = || ties.checked_sub(1).map(|left| ties = left).is_some();
    table.extract_if(|_, value| weight(value) < median || weight(value) == median && take_tie()).collect()
}
