//! A frame on loan from a queue.

use smallvec::SmallVec;
use wire::Frame;

/// Enough to spread the cost of a system call, and few enough that the first frame does not wait long for the last.
pub const MOST_ARRIVALS: usize = 64;

/// Something for each frame of a batch. Up to [`MOST_ARRIVALS`] need no allocation.
pub type PerFrame<T> = SmallVec<[T; MOST_ARRIVALS]>;

pub type Arrivals<'a> = PerFrame<Arrival<'a>>;

#[derive(Clone, Copy, Debug)]
pub struct Arrival<'a> {
    /// Its time is that of the wall clock. The engine gives it its number.
    pub frame: Frame<'a>,
    pub checksum: ChecksumStatus,
}

/// What the card or the kernel says of a frame's transport checksum.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ChecksumStatus {
    #[default]
    Unknown,
    /// It was found right, or the frame comes from this machine and the card has yet to fill it in.
    Trusted,
}

/// The time for a batch whose frames come without one.
#[cfg(target_os = "linux")]
pub(super) fn now() -> wire::Timestamp {
    let since_epoch = std::time::UNIX_EPOCH.elapsed().unwrap_or_default();
    wire::Timestamp::new(since_epoch.as_secs(), since_epoch.subsec_micros())
}
