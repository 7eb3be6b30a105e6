//! Whether a TCP segment with a wrong checksum is kept out of its stream.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use wire::{Checksum, Packet};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ChecksumChecks {
    All,
    None,
    /// As `All`, but checks end if over a tenth of the first thousand frames fail them.
    #[default]
    Auto,
    /// As `All`, but a checksum that was left to a network card is accepted.
    AcceptOffloaded,
}

/// The failures that settle [`ChecksumChecks::Auto`], counted over all workers so that all decide alike.
#[derive(Clone, Default)]
pub struct ChecksumSample(Arc<AtomicU64>);

impl ChecksumSample {
    /// The number of the first frame after the sample. No worker may start on a frame from there on
    /// until all earlier ones are done.
    pub const END: u64 = 1000;

    pub(super) fn restart(&self) {
        self.0.store(0, Ordering::Relaxed);
    }
}

impl ChecksumChecks {
    #[inline]
    pub(super) fn accepts(self, packet: &Packet<'_>) -> bool {
        self == Self::None
            || match packet.transport_checksum() {
                Some(Checksum::Invalid) => false,
                Some(Checksum::Offloaded) => self == Self::AcceptOffloaded,
                Some(Checksum::Valid) | None => true,
            }
    }

    pub(super) fn note_failure(self, sample: &ChecksumSample) {
        if self == Self::Auto {
            sample.0.fetch_add(1, Ordering::Relaxed);
        }
    }

    /// Settles `Auto` at the end of its sample.
    #[inline]
    pub(super) fn review(&mut self, number: u64, sample: &ChecksumSample) {
        if *self == Self::Auto && number >= ChecksumSample::END {
            *self = if sample.0.load(Ordering::Relaxed) * 10 > ChecksumSample::END { Self::None } else { Self::All };
        }
    }
}
