//! The application layer of one flow: which protocol it speaks, and that protocol's parser.
//!
//! A worker's [`Driver`] recognises each direction from its first bytes (`recognise`), feeds the parser from a TCP
//! stream (`stream`) or from datagrams (`datagram`), and acts on what the parser asks for (`driver`).

mod datagram;
mod driver;
mod expectations;
mod recognise;
mod setup;
mod signatures;
mod stream;
#[cfg(test)]
mod tests;

use flow::{Direction, Flow, PerDirection};

pub use self::driver::{Driver, Fed};
pub use self::setup::SessionSetup;
pub use self::stream::Segment;
use crate::{AnyParser, AnyTx, File, Frames, ProtocolId, Store, Upgrade};

/// The most stream data that is kept for the sake of frames.
const MAX_FRAME_BACKLOG: u64 = 256 << 10;
/// How far one inspection of an open-ended frame may reach back over the last.
const FRAME_OVERLAP: u64 = 2500;

/// The outcome of recognition, for a flow or one of its directions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum AppProto {
    /// Too little has been seen.
    #[default]
    Unknown,
    /// It is none of the enabled protocols.
    Failed,
    Known(ProtocolId),
}

impl AppProto {
    #[inline]
    pub fn name(self) -> &'static str {
        match self {
            Self::Unknown => "unknown",
            Self::Failed => "failed",
            Self::Known(id) => id.protocol().name,
        }
    }

    /// Its name, unless it is unknown.
    #[inline]
    pub fn known_name(self) -> Option<&'static str> {
        (self != Self::Unknown).then(|| self.name())
    }

    #[inline]
    pub fn id(self) -> Option<ProtocolId> {
        if let Self::Known(id) = self { Some(id) } else { None }
    }
}

/// What recognition has made of a flow.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Apps {
    pub current: AppProto,
    pub each: PerDirection<AppProto>,
    /// What the flow was before an upgrade, and what the upgrade promised.
    pub original: AppProto,
    pub expected: AppProto,
}

/// An anomaly in recognition. It belongs to the packet on which it was found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SessionEvent {
    MismatchProtocolBothDirections,
    WrongDirectionFirstData,
    DetectProtocolOnlyOneDirection,
    ProtoDetectionSkipped,
    NoTlsAfterStarttls,
    UnexpectedProtocol,
}

impl SessionEvent {
    const NAMES: [(&str, Self); 6] = [
        ("APPLAYER_MISMATCH_PROTOCOL_BOTH_DIRECTIONS", Self::MismatchProtocolBothDirections),
        ("APPLAYER_WRONG_DIRECTION_FIRST_DATA", Self::WrongDirectionFirstData),
        ("APPLAYER_DETECT_PROTOCOL_ONLY_ONE_DIRECTION", Self::DetectProtocolOnlyOneDirection),
        ("APPLAYER_PROTO_DETECTION_SKIPPED", Self::ProtoDetectionSkipped),
        ("APPLAYER_NO_TLS_AFTER_STARTTLS", Self::NoTlsAfterStarttls),
        ("APPLAYER_UNEXPECTED_PROTOCOL", Self::UnexpectedProtocol),
    ];

    /// The name in anomaly records. Rules may write it in any case.
    pub const fn name(self) -> &'static str {
        Self::NAMES[self as usize].0
    }

    pub fn from_name(name: &str) -> Option<Self> {
        Self::NAMES.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|&(_, event)| event)
    }
}

/// A set of events.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SessionEvents(u8);

impl SessionEvents {
    pub fn insert(&mut self, event: SessionEvent) {
        self.0 |= 1 << event as u8;
    }

    pub fn contains(self, event: SessionEvent) -> bool {
        self.0 & 1 << event as u8 != 0
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn iter(self) -> impl Iterator<Item = SessionEvent> {
        SessionEvent::NAMES.into_iter().map(|(_, event)| event).filter(move |&event| self.contains(event))
    }
}

/// How far one direction has come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Phase {
    #[default]
    Recognising,
    /// It matches nothing, but the other direction may yet tell what it is.
    Unmatched,
    /// Its first bytes were lost, so that only the other direction can tell what it is.
    Headless,
    /// Its data goes to the parser.
    Settled,
}

/// What few sessions have.
#[derive(Default)]
struct Extras {
    frames: Frames,
    /// A change of protocol that the next data will complete.
    upgrade: Option<Upgrade>,
}

#[derive(Default)]
pub struct Session {
    protocol: AppProto,
    seen: PerDirection<AppProto>,
    original: Option<ProtocolId>,
    expected: Option<ProtocolId>,
    phase: PerDirection<Phase>,
    ended: PerDirection<bool>,
    /// Whether transactions may have changed since the last packet of each direction.
    changed: PerDirection<bool>,
    /// Whether the current protocol has had data, after which it can no longer be chosen anew.
    committed: bool,
    /// How many transactions there were, once the parser has been freed.
    transactions: u32,
    parser: Option<Box<dyn AnyParser>>,
    extras: Option<Box<Extras>>,
}

impl Session {
    #[inline]
    pub fn apps(&self) -> Apps {
        let [original, expected] =
            [self.original, self.expected].map(|id| id.map_or(AppProto::Unknown, AppProto::Known));
        Apps { current: self.protocol, each: self.seen, original, expected }
    }

    /// `app_proto`.
    #[inline]
    pub fn protocol(&self) -> AppProto {
        self.protocol
    }

    /// What one direction looked like: `app_proto_ts` and `app_proto_tc`.
    #[inline]
    pub fn seen(&self, direction: Direction) -> AppProto {
        self.seen[direction]
    }

    #[inline]
    pub fn parser(&self) -> Option<&dyn AnyParser> {
        self.parser.as_deref()
    }

    #[inline]
    pub fn parser_mut(&mut self) -> Option<&mut (dyn AnyParser + 'static)> {
        self.parser.as_deref_mut()
    }

    /// Whether transactions may have changed since this was last asked for that direction. If not,
    /// rules and logs have nothing to do with them, and need not fetch them from memory.
    #[inline]
    pub fn take_changed(&mut self, direction: Direction) -> bool {
        std::mem::take(&mut self.changed[direction])
    }

    /// How many transactions the current protocol has had.
    pub fn transactions(&self) -> u64 {
        self.parser().map_or(self.transactions.into(), |parser| parser.started())
    }

    #[inline]
    pub fn frames(&self) -> Option<&Frames> {
        self.extras.as_ref().map(|extras| &extras.frames)
    }

    #[inline]
    pub fn frames_mut(&mut self) -> Option<&mut Frames> {
        self.extras.as_mut().map(|extras| &mut extras.frames)
    }

    /// Whether the parser will get no more of that direction.
    #[inline]
    pub fn has_ended(&self, direction: Direction) -> bool {
        self.ended[direction] || self.is_upgrading()
    }

    /// Whether the parser will get nothing more, so that transactions should be logged as they are.
    #[inline]
    pub fn is_over(&self) -> bool {
        Direction::BOTH.iter().all(|&direction| self.has_ended(direction))
    }

    /// Whether a transaction, or a frame of that direction, still waits for rules or logs.
    pub fn has_pending(&self, direction: Direction) -> bool {
        self.parser().is_some_and(|parser| parser.tx(0).is_some())
            || self.frames().is_some_and(|frames| !frames.live[direction].is_empty())
    }

    /// The bytes that its parser holds. It looks at every file.
    pub fn held(&mut self) -> u64 {
        let Some(parser) = self.parser_mut() else { return 0 };
        let stores = parser.txs().flat_map(|tx| &tx.meta().files).filter_map(File::store);
        (stores.map(Store::memory).sum::<usize>() + parser.charge().bytes()) as u64
    }

    /// Leaves the flow to raw inspection.
    pub fn abandon(&mut self, flow: &mut Flow) {
        Direction::BOTH.into_iter().for_each(|direction| self.end_direction(flow, direction));
    }

    fn end_direction(&mut self, flow: &mut Flow, direction: Direction) {
        self.ended[direction] = true;
        self.make_all_due();
        if let Some(tcp) = &mut flow.tcp {
            tcp.stream_mut(direction).stop_parsing();
            if tcp.stream(direction).depth_reached() {
                self.abandon_transactions(direction);
            }
        }
        self.changed = PerDirection::new(true, true);
        let Some(parser) = &mut self.parser else { return };
        parser.each_due(direction, &mut |tx| {
            let meta = tx.meta_mut();
            meta.updated[direction] = true;
            meta.files.iter_mut().filter(|file| file.direction == direction).for_each(|file| file.truncate());
        });
    }

    /// Has the next packets show every transaction to rules and logs, and not only those that have changed.
    pub fn make_all_due(&mut self) {
        self.parser.iter_mut().for_each(|parser| parser.make_all_due());
    }

    /// Has one direction of every transaction that is due count as complete.
    fn abandon_transactions(&mut self, direction: Direction) {
        if let Some(parser) = &mut self.parser {
            parser.each_due(direction.opposite(), &mut |tx| tx.meta_mut().abandoned[direction] = true);
        }
    }

    /// Frees the parser with all its transactions.
    pub fn forget_parser(&mut self, flow: &mut Flow) {
        (self.parser, self.extras, self.transactions) = (None, None, 0);
        self.abandon(flow);
    }

    /// Frees the transactions that are done with, and the parser after its last. To be called after rules and logs have
    /// seen those that are due in that direction; `inspecting` says whether rules are still applied to the flow.
    #[inline]
    pub fn free_transactions(
        &mut self,
        flow: &Flow,
        direction: Direction,
        inspecting: bool,
        is_logged: impl Fn(&dyn AnyTx) -> bool,
    ) {
        let over = self.is_over();
        let Some(parser) = &mut self.parser else { return };
        parser.retain_due(direction, &mut |tx| {
            // One that was pushed out by newer ones cannot wait for a packet in the other direction.
            let pushed_out = tx.meta().abandoned == PerDirection::new(true, true);
            let awaited = |direction| inspecting && flow.totals[direction].packets > 0 && !is_inspected(tx, direction);
            let [to_server, to_client] = Direction::BOTH.map(awaited);
            let complete = over && !inspecting || Direction::BOTH.iter().all(|&direction| tx.is_complete(direction));
            !complete || !is_logged(tx) || if pushed_out { to_server && to_client } else { to_server || to_client }
        });
        // A closed or encrypted flow may stay in the table for minutes.
        if over && self.extras.is_none() && parser.tx(0).is_none() {
            self.transactions = parser.started().try_into().unwrap_or(u32::MAX);
            self.parser = None;
        }
    }

    /// Frees the frames that end by `settled`, and gives the first offset that the others need. Unless it is `logged`,
    /// the frame that is the whole stream needs only enough to overlap its last inspection.
    #[inline]
    pub fn free_frames(&mut self, direction: Direction, settled: u64, logged: bool) -> u64 {
        let Some(frames) = self.frames_mut() else { return u64::MAX };
        let live = &mut frames.live[direction];
        live.retain(|frame| frame.end().unwrap_or(u64::MAX) > settled);
        let needed = live.iter().map(|frame| {
            if frame.name == Frames::STREAM && !logged { settled.saturating_sub(FRAME_OVERLAP) } else { frame.offset }
        });
        needed.min().unwrap_or(u64::MAX).max(settled.saturating_sub(MAX_FRAME_BACKLOG))
    }

    #[inline]
    fn is_upgrading(&self) -> bool {
        self.extras.as_ref().is_some_and(|extras| extras.upgrade.is_some())
    }

    /// The protocol, unless it is about to be replaced.
    fn current(&self) -> AppProto {
        if self.is_upgrading() { AppProto::Unknown } else { self.protocol }
    }

    fn reverse(&mut self) {
        self.seen.swap();
        self.phase.swap();
        self.ended.swap();
    }
}

#[inline]
fn is_inspected(tx: &dyn AnyTx, direction: Direction) -> bool {
    !tx.meta().inspects(direction) || tx.meta().inspection[direction].finished
}
