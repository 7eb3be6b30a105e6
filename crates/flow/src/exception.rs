//! What to do with traffic that cannot be inspected as it should be.

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ExceptionPolicy {
    #[default]
    Ignore,
    PassPacket,
    PassFlow,
    Bypass,
    DropPacket,
    DropFlow,
    Reject,
    RejectBoth,
}

impl ExceptionPolicy {
    /// Each policy under its name in settings, such that `NAMES[policy as usize].1 == policy`.
    pub const NAMES: [(&str, Self); 8] = [
        ("ignore", Self::Ignore),
        ("pass-packet", Self::PassPacket),
        ("pass-flow", Self::PassFlow),
        ("bypass", Self::Bypass),
        ("drop-packet", Self::DropPacket),
        ("drop-flow", Self::DropFlow),
        ("reject", Self::Reject),
        ("reject-both", Self::RejectBoth),
    ];

    pub const fn drops(self) -> bool {
        matches!(self, Self::DropPacket | Self::DropFlow | Self::Reject | Self::RejectBoth)
    }

    /// The name in flow records and counters.
    pub const fn name(self) -> &'static str {
        ["ignore", "pass_packet", "pass_flow", "bypass", "drop_packet", "drop_flow", "reject", "reject_both"]
            [self as usize]
    }
}

/// A reason for an [`ExceptionPolicy`] to apply.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exception {
    DefragMemcap,
    StreamMemcap,
    ReassemblyMemcap,
    FlowMemcap,
    Midstream,
    AppLayerError,
    AppLayerMemcap,
}

impl Exception {
    pub const ALL: [Self; 7] = [
        Self::DefragMemcap,
        Self::StreamMemcap,
        Self::ReassemblyMemcap,
        Self::FlowMemcap,
        Self::Midstream,
        Self::AppLayerError,
        Self::AppLayerMemcap,
    ];

    /// The `target` in flow records.
    pub const fn name(self) -> &'static str {
        match self {
            Self::DefragMemcap => "defrag_memcap",
            Self::StreamMemcap => "stream_memcap",
            Self::ReassemblyMemcap => "stream_reassembly_memcap",
            Self::FlowMemcap => "flow_memcap",
            Self::Midstream => "stream_midstream",
            Self::AppLayerError => "app_layer_error",
            Self::AppLayerMemcap => "app_layer_memcap",
        }
    }

    /// Its place under `exception_policy` in stats.
    pub const fn counter(self) -> &'static str {
        match self {
            Self::DefragMemcap => "defrag.memcap",
            Self::StreamMemcap => "tcp.ssn_memcap",
            Self::ReassemblyMemcap => "tcp.reassembly",
            Self::FlowMemcap => "flow.memcap",
            Self::Midstream => "tcp.midstream",
            Self::AppLayerError => "app_layer.error",
            Self::AppLayerMemcap => "app_layer.memcap",
        }
    }

    /// Whether the policy makes sense here: some exceptions have no flow, and some concern nothing less.
    pub const fn allows(self, policy: ExceptionPolicy) -> bool {
        use ExceptionPolicy::{DropFlow, DropPacket, PassFlow, PassPacket};
        !matches!(
            (self, policy),
            (Self::DefragMemcap | Self::FlowMemcap, PassFlow | DropFlow)
                | (Self::Midstream | Self::AppLayerMemcap, PassPacket | DropPacket)
        )
    }
}

/// The policy for each [`Exception`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ExceptionPolicies([ExceptionPolicy; Exception::ALL.len()]);

impl ExceptionPolicies {
    pub fn get(&self, exception: Exception) -> ExceptionPolicy {
        self.0[exception as usize]
    }

    pub fn set(&mut self, exception: Exception, policy: ExceptionPolicy) {
        self.0[exception as usize] = policy;
    }
}
