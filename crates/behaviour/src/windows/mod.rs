//! Counts over windows of packet time.
//!
//! Each worker adds to the windows of its own [`Collector`], and hands those that have ended to the [`Merger`], which
//! gives up a [`Window`] once every worker is past it. Windows start at multiples of their length, and merging is
//! commutative and associative, so neither the number of workers nor that of sensors changes the sum.

mod collector;
mod merger;
mod packed;
mod sketch;
mod tallies;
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
    let mut is_light = lighter_half(table.values().map(&weight).collect());
    table.extract_if(|_, value| is_light(weight(value))).collect()
}

/// A test that holds for half of `weights`, the lightest, if it is asked about each once.
fn lighter_half(mut weights: Vec<u64>) -> impl FnMut(u64) -> bool {
    let (median, mut ties) = weights.len().checked_sub(1).map_or((0, 0), |last| {
        let (lower, &mut median, _) = weights.select_nth_unstable(last / 2);
        (median, 1 + lower.iter().filter(|&&weight| weight == median).count())
    });
    move |weight| weight < median || weight == median && ties.checked_sub(1).map(|left| ties = left).is_some()
}
