//! Packet time.

/// Microseconds since the Unix epoch. All of the engine's time is packet time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Timestamp(pub u64);

impl Timestamp {
    const PER_SECOND: u64 = 1_000_000;

    #[inline]
    pub const fn new(seconds: u64, microseconds: u32) -> Self {
        Self(seconds.saturating_mul(Self::PER_SECOND).saturating_add(microseconds as u64))
    }

    #[inline]
    pub const fn seconds(self) -> u64 {
        self.0 / Self::PER_SECOND
    }

    /// The part below one second.
    pub const fn microseconds(self) -> u32 {
        (self.0 % Self::PER_SECOND) as u32
    }

    #[inline]
    pub const fn plus_seconds(self, seconds: u64) -> Self {
        Self(self.0.saturating_add(seconds.saturating_mul(Self::PER_SECOND)))
    }
}
