//! Passing over long runs of one byte, such as padding.

#![cfg_attr(not(target_arch = "x86_64"), allow(dead_code))]

use crate::ByteSet;
use crate::rarity::{FOLD, is_folded_run};

/// The bytes of which a run holds something that is searched for.
pub struct Runs(ByteSet);

impl Runs {
    /// No filter has a wider window.
    const OVERHANG: usize = 8;

    pub fn among<'a>(windows: impl Iterator<Item = &'a [u8]>) -> Self {
        let runs = windows.filter(|window| is_folded_run(window));
        Self(runs.flat_map(|run| [run[0] | FOLD as u8, run[0] & !(FOLD as u8)]).collect())
    }

    /// A quick test that few other bytes pass.
    #[inline]
    pub fn may_start(bytes: &[u8]) -> bool {
        bytes.first_chunk::<64>().is_some_and(|block| block.first_chunk::<4>() == block.last_chunk())
    }

    /// At how many places from the start no window can begin. It is a multiple of every stride.
    #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "avx2")]
    #[inline]
    pub fn skip(&self, bytes: &[u8]) -> usize {
        if !Self::may_start(bytes) || self.0.contains(bytes[0]) {
            return 0;
        }
        // A window that starts in the last bytes of a run may reach past it.
        crate::simd::run_length(bytes).saturating_sub(Self::OVERHANG)
    }
}
