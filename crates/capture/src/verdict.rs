//! What the engine wants done with a frame.

/// The fate of a frame that is not simply forwarded as it came. Most frames have none.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Verdict {
    /// The frame's [`wire::Frame::number`].
    pub number: u64,
    /// It must not be forwarded. Set only when drops take effect.
    pub drop: bool,
    /// The bytes to forward in its place, which are as many as its own.
    pub changed: Option<Vec<u8>>,
    /// For netfilter, from `nfq_set_mark`.
    pub mark: Option<Mark>,
    /// Its flow has left inspection, so later frames of it need not be shown to the engine.
    pub bypass: bool,
    /// Packets to send, even when passive.
    pub rejects: Vec<Reject>,
}

/// Sets the bits of `mask` in a packet's netfilter mark to those of `value`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Mark {
    pub value: u32,
    pub mask: u32,
}

impl Mark {
    pub fn applied_to(self, mark: u32) -> u32 {
        mark & !self.mask | self.value & self.mask
    }
}

/// A TCP reset or an ICMP error, made in answer to a frame.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reject {
    /// Whether it goes back the way that the frame came, and not on to the frame's destination.
    pub to_sender: bool,
    /// With the frame's kind of link header, and its VLAN tags.
    pub frame: Vec<u8>,
    /// Where the IP header starts in `frame`.
    pub ip_offset: usize,
}
