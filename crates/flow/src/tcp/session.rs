//! The state of one connection.

use wire::Address;
use wire::tcp_flags::SYN;

use super::opening::Opening;
use super::sender::Sender;
use super::{Stream, TcpSettings};
use crate::{Direction, FlowState, PerDirection};

/// The state of the connection as a whole. Closing states are the server's: `FinWait1` follows its FIN, and
/// `CloseWait` the client's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum TcpState {
    SynSent,
    SynRecv,
    Established,
    FinWait1,
    FinWait2,
    TimeWait,
    LastAck,
    CloseWait,
    Closing,
    Closed,
}

impl TcpState {
    /// The name of each state, in order.
    pub const NAMES: [&str; 10] = [
        "syn_sent",
        "syn_recv",
        "established",
        "fin_wait1",
        "fin_wait2",
        "time_wait",
        "last_ack",
        "close_wait",
        "closing",
        "closed",
    ];

    pub const fn name(self) -> &'static str {
        Self::NAMES[self as usize]
    }

    #[inline]
    pub(super) const fn of_flow(self) -> FlowState {
        match self {
            Self::SynSent | Self::SynRecv => FlowState::New,
            Self::TimeWait | Self::LastAck | Self::Closed => FlowState::Closed,
            _ => FlowState::Established,
        }
    }
}

#[derive(Debug)]
pub struct TcpSession {
    pub(super) state: TcpState,
    /// The state that a reset ended.
    pub(super) before_reset: Option<TcpState>,
    pub(super) senders: PerDirection<Sender>,
    pub(super) streams: PerDirection<Stream>,
    /// What only the handshake needs.
    pub(super) opening: Opening,
    pub(super) depth: u32,
    pub(super) inline: bool,
    /// The handshake was missed, at least in part.
    pub(super) midstream: bool,
    /// Only one direction has been seen.
    pub(super) one_sided: bool,
    /// Both ends use timestamps.
    pub(super) timestamps: bool,
    /// The server has been heard since the handshake.
    pub(super) confirmed: bool,
    /// Segments were lost, so that sequence numbers are uncertain.
    pub(super) lossy: bool,
    pub(super) first_data: Option<Direction>,
}

impl TcpSession {
    /// What its data counts towards the memory cap of reassembly.
    pub fn heap_size(&self) -> u64 {
        self.streams.0.iter().map(Stream::heap_size).sum()
    }

    /// Where its streams keep track of their data, so that this can be fetched ahead.
    #[inline]
    pub fn buffers(&self) -> impl Iterator<Item = &impl Sized> {
        self.streams.0.iter().filter_map(|stream| stream.buffer.place())
    }

    /// `ends` has the sender of each direction.
    pub(super) fn new(ends: PerDirection<Address>, settings: &TcpSettings) -> Self {
        Self {
            state: TcpState::SynSent,
            before_reset: None,
            senders: PerDirection::from_fn(|direction| {
                let receiver = ends[direction.opposite()];
                let mut sender = Sender::default();
                sender.policy = settings.os_policies.get(receiver.to_ip()).unwrap_or_default();
                sender
            }),
            streams: PerDirection::from_fn(|direction| {
                Stream::new(settings.chunk_size[direction], settings.raw, settings.logged)
            }),
            opening: Opening::default(),
            depth: settings.depth,
            inline: settings.inline,
            midstream: false,
            one_sided: settings.async_oneside,
            timestamps: false,
            confirmed: false,
            lossy: false,
            first_data: None,
        }
    }

    #[inline]
    pub fn state(&self) -> TcpState {
        self.state
    }

    /// Whether the handshake is behind it.
    #[inline]
    pub fn is_established(&self) -> bool {
        self.state >= TcpState::Established
    }

    /// Whether it is closed, and not by a reset that may prove to be forged.
    #[inline]
    pub fn is_closed_for_good(&self) -> bool {
        self.state == TcpState::Closed && !self.senders.0.iter().any(|sender| sender.sent_doubtful_reset)
    }

    pub fn is_midstream(&self) -> bool {
        self.midstream
    }

    /// Whether no SYN was seen, so that the client is only a guess.
    pub fn missed_handshake(&self) -> bool {
        self.midstream && (self.flags(Direction::ToServer) | self.flags(Direction::ToClient)) & SYN == 0
    }

    pub fn is_one_sided(&self) -> bool {
        self.one_sided
    }

    #[inline]
    pub fn is_inline(&self) -> bool {
        self.inline
    }

    /// Every flag seen in that direction.
    pub fn flags(&self, direction: Direction) -> u8 {
        self.senders[direction].flags
    }

    #[inline]
    pub fn note_flags(&mut self, direction: Direction, flags: u8) {
        self.senders[direction].flags |= flags;
        self.one_sided &= self.senders[direction.opposite()].flags == 0;
    }

    /// For `stream_size`: the sequence numbers used so far, of which the SYN takes one.
    pub fn stream_size(&self, direction: Direction) -> u32 {
        let sender = &self.senders[direction];
        sender.next_seq.since(sender.isn) as u32
    }

    /// The next sequence number in that direction, and the highest that has been acknowledged.
    pub fn sequence(&self, direction: Direction) -> (u32, u32) {
        (self.senders[direction].next_seq.0, self.senders[direction].last_ack.0)
    }

    /// The direction that carried data first.
    pub fn first_data(&self) -> Option<Direction> {
        self.first_data
    }

    #[inline]
    pub fn stream(&self, direction: Direction) -> &Stream {
        &self.streams[direction]
    }

    #[inline]
    pub fn stream_mut(&mut self, direction: Direction) -> &mut Stream {
        &mut self.streams[direction]
    }

    /// Raises the reassembly depth, where 0 is no limit. As in Suricata, a limit also replaces no limit.
    pub fn raise_depth(&mut self, depth: u32) {
        if depth == 0 || depth > self.depth {
            self.depth = depth;
        }
    }

    /// The stream offset up to which the receiver has acknowledged.
    #[inline]
    pub fn acknowledged(&self, direction: Direction) -> u64 {
        let stream = &self.streams[direction];
        stream.offset_of(self.senders[direction].last_ack).max(stream.base as i64) as u64
    }

    /// Whether the end of the flow calls for a last look at that direction.
    pub fn needs_flush(&self, direction: Direction) -> bool {
        self.is_established() && self.state != TcpState::Closed || self.streams[direction].has_unread()
    }

    pub(crate) fn reverse(&mut self) {
        self.senders.swap();
        self.streams.swap();
        let [to_server, to_client] = &mut self.streams.0;
        std::mem::swap(&mut to_server.chunk_size, &mut to_client.chunk_size);
        self.first_data = self.first_data.map(Direction::opposite);
    }
}
