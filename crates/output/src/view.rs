//! What a worker shows its logger. The views borrow, and are built only when there is work.

use std::ops::{Deref, Range};

use detect::{Alert, Findings, FlowState, Signature};
use flow::tcp::{Stream, Tracked};
use flow::{Direction, EndReason, ExceptionPolicies, Flow};
use protocols::session::{Apps, SessionEvents};
use protocols::{AnyParser, Frames};
use rules::Description;
use wire::{Packet, Timestamp};

/// Where packets come from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Source {
    File(String),
    Interface(String),
}

/// A flow with what the stages above it know.
#[derive(Clone, Copy)]
pub struct FlowView<'a> {
    pub flow: &'a Flow,
    pub app: Apps,
    pub rules: &'a FlowState,
}

impl Deref for FlowView<'_> {
    type Target = Flow;

    fn deref(&self) -> &Flow {
        self.flow
    }
}

/// Why a flow is inspected with no packet at hand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pseudo {
    FlowTimeout,
    /// The protocol is about to change.
    Flush,
}

/// The packet on which records are written.
#[derive(Clone, Copy)]
pub struct PacketView<'a> {
    /// Of a pseudo packet only the time is used: the rest comes from the flow.
    pub packet: &'a Packet<'a>,
    pub pseudo: Option<Pseudo>,
    /// The captured packet, where this one came out of a tunnel or from fragments.
    pub outer: Option<&'a Packet<'a>>,
    pub flow: Option<&'a FlowView<'a>>,
    pub direction: Direction,
}

impl<'a> PacketView<'a> {
    /// The TCP stream of the packet's direction.
    pub(crate) fn stream(&self) -> Option<&'a Stream> {
        Some(self.flow?.flow.tcp.as_ref()?.stream(self.direction))
    }

    /// The offsets of that stream that are final and still held.
    pub(crate) fn quotable(&self) -> Range<u64> {
        let Some(session) = self.flow.and_then(|flow| flow.tcp.as_ref()) else { return 0..0 };
        let held = session.stream(self.direction).retained();
        held.start..held.end.min(session.settled(self.direction, false))
    }
}

/// What came of one packet.
#[derive(Clone, Copy)]
pub struct Inspected<'a> {
    pub findings: &'a Findings,
    /// What the alerts' `rule` indexes.
    pub signatures: &'a [Signature],
    pub parser: Option<&'a dyn AnyParser>,
    pub frames: Option<&'a Frames>,
    /// What a TCP segment meant to its session.
    pub tracked: Option<&'a Tracked>,
    pub recognition_events: SessionEvents,
    /// Why the packet is dropped, such as `rules` or `flow drop`.
    pub drop_reason: Option<&'static str>,
    /// No packet of this direction of the flow has been dropped before.
    pub is_first_drop: bool,
}

impl<'a> Inspected<'a> {
    pub fn new(findings: &'a Findings, signatures: &'a [Signature]) -> Self {
        Self {
            findings,
            signatures,
            parser: None,
            frames: None,
            tracked: None,
            recognition_events: SessionEvents::default(),
            drop_reason: None,
            is_first_drop: false,
        }
    }

    /// Each alert with its rule.
    pub(crate) fn alerts(&self) -> impl DoubleEndedIterator<Item = (&'a Alert, &'a Description)> + use<'a> {
        let signatures = self.signatures;
        self.findings.alerts.iter().filter_map(|alert| Some((alert, &signatures.get(alert.rule as usize)?.description)))
    }
}

/// What only a flow's last record tells.
#[derive(Clone, Copy)]
pub struct FlowEnd<'a> {
    pub now: Timestamp,
    pub reason: EndReason,
    pub transactions: u64,
    pub policies: &'a ExceptionPolicies,
}
