//! The stages of a flow's life, and how it ends.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FlowState {
    New,
    Established,
    Closed,
    Bypassed,
}

impl FlowState {
    pub const fn name(self) -> &'static str {
        match self {
            Self::New => "new",
            Self::Established => "established",
            Self::Closed => "closed",
            Self::Bypassed => "bypassed",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EndReason {
    Timeout,
    /// Its place in a full table was needed.
    Forced,
    /// A new connection has the same addresses and ports.
    TcpReuse,
    Shutdown,
}

impl EndReason {
    pub const fn name(self) -> &'static str {
        match self {
            Self::Timeout => "timeout",
            Self::Forced => "forced",
            Self::TcpReuse => "tcp_reuse",
            Self::Shutdown => "shutdown",
        }
    }
}
