//! What becomes of a packet, whether by a rule, an exception policy or an earlier decision about its flow.

use detect::Verdict;
use flow::{Exception, ExceptionPolicy};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum DropReason {
    DecodeError,
    DefragError,
    DefragMemcap,
    FlowMemcap,
    FlowDrop,
    AppLayerError,
    Rules,
    Threshold,
    StreamError,
    StreamMemcap,
    StreamMidstream,
    StreamReassembly,
    StreamUrgent,
    InnerPacket,
    PolicyFlowDrop,
}

impl DropReason {
    /// Each reason's name in drop records and in stats, in order.
    const NAMES: [(&str, &str); 15] = [
        ("decode error", "decode_error"),
        ("defrag error", "defrag_error"),
        ("defrag memcap", "defrag_memcap"),
        ("flow memcap", "flow_memcap"),
        ("flow drop", "flow_drop"),
        ("applayer error", "applayer_error"),
        ("rules", "rules"),
        ("threshold detection_filter", "threshold_detection_filter"),
        ("stream error", "stream_error"),
        ("stream memcap", "stream_memcap"),
        ("stream midstream", "stream_midstream"),
        ("stream reassembly", "stream_reassembly"),
        ("stream urgent", "stream_urgent"),
        ("tunnel packet drop", "tunnel_packet_drop"),
        ("exception policy flow drop", "exception_policy_flow_drop"),
    ];
    pub const COUNT: usize = Self::NAMES.len();

    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize].0
    }

    pub fn counters() -> impl Iterator<Item = &'static str> {
        Self::NAMES.into_iter().map(|(_, counter)| counter)
    }

    fn of(exception: Exception) -> Self {
        match exception {
            Exception::DefragMemcap => Self::DefragMemcap,
            Exception::StreamMemcap => Self::StreamMemcap,
            Exception::ReassemblyMemcap => Self::StreamReassembly,
            Exception::FlowMemcap => Self::FlowMemcap,
            Exception::Midstream => Self::StreamMidstream,
            Exception::AppLayerError | Exception::AppLayerMemcap => Self::AppLayerError,
        }
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Fate {
    pub verdict: Verdict,
    /// The first reason to drop it.
    pub reason: Option<DropReason>,
    /// Its flow should leave inspection.
    pub bypass: bool,
    /// A rule asks for a mark, or for bytes to be replaced.
    pub edited: bool,
    /// The packet inside it was dropped, so that it will be too.
    pub inner_dropped: bool,
}

impl Fate {
    pub fn drop(&mut self, reason: DropReason) {
        self.verdict.drop = true;
        self.reason.get_or_insert(reason);
    }

    /// Adds a verdict. If that drops the packet, it is for `reason`.
    #[inline]
    pub fn add(&mut self, verdict: Verdict, reason: DropReason) {
        self.verdict.pass |= verdict.pass;
        self.verdict.reject_source |= verdict.reject_source;
        self.verdict.reject_destination |= verdict.reject_destination;
        self.verdict.whole_flow |= verdict.whole_flow;
        if verdict.drop {
            self.drop(reason);
        }
    }

    /// Applies an exception policy, and gives the verdict that it holds for the rest of the flow, if any.
    pub fn apply(&mut self, exception: Exception, policy: ExceptionPolicy, prevention: bool) -> Option<Verdict> {
        use ExceptionPolicy::*;
        let rejects = matches!(policy, Reject | RejectBoth);
        let verdict = Verdict {
            pass: matches!(policy, PassPacket | PassFlow | Bypass),
            drop: rejects || matches!(policy, DropPacket | DropFlow),
            reject_source: rejects,
            reject_destination: policy == RejectBoth,
            whole_flow: matches!(policy, PassFlow | DropFlow | Bypass) || rejects && prevention,
        };
        self.add(verdict, DropReason::of(exception));
        self.bypass |= policy == Bypass;
        verdict.whole_flow.then_some(Verdict { reject_source: false, reject_destination: false, ..verdict })
    }

    /// Whether rules need not be asked. Those on events must still see a segment or a fragment dropped as invalid.
    #[inline]
    pub fn is_settled(&self) -> bool {
        use DropReason::{DefragError, StreamError, StreamUrgent};
        self.verdict.pass
            || self.reason.is_some_and(|reason| !matches!(reason, DefragError | StreamError | StreamUrgent))
    }
}
