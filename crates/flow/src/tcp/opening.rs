//! What a session remembers of its handshake.

use super::segment::{Segment, Seq};

/// What a SYN or SYN/ACK proposes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Offer {
    pub isn: Seq,
    pub window: u16,
    pub scale: Option<u8>,
    pub timestamp: Option<u32>,
}

impl Offer {
    pub fn of(segment: &Segment<'_>) -> Self {
        Self { isn: segment.seq, window: segment.window, scale: segment.window_scale(), timestamp: segment.timestamp() }
    }
}

#[derive(Debug, Default)]
pub(super) struct Opening {
    pub syn: Offer,
    /// Offers that differ from the one in force. The answer shows which of them counts.
    pub alternatives: Vec<Offer>,
    pub fast_open: bool,
    /// The server took no data with the SYN, so the client may start again without any.
    pub data_refused: bool,
    /// The server sent a SYN of its own.
    pub split: bool,
    /// An acknowledgement was wrong, and may be meant to draw a reset that the server then ignores.
    pub suspicious: bool,
}
