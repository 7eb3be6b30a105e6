//! What the detector is given to inspect.

use flow::tcp::Tracked;
use flow::{Direction, Flow};
use protocols::session::{Apps, Session, SessionEvents};
use wire::Packet;

use crate::FlowState;

pub struct Subject<'a> {
    pub packet: &'a Packet<'a>,
    /// The packet was made up to flush a flow. It has addresses, ports and a protocol, and no more.
    pub pseudo: bool,
    /// What TCP tracking made of the packet; the default for any other packet.
    pub tracked: &'a Tracked,
    pub flow: Option<InFlow<'a>>,
}

pub struct InFlow<'a> {
    pub flow: &'a mut Flow,
    pub direction: Direction,
    /// Whether the packet satisfies `flow:established`.
    pub established: bool,
    pub state: &'a mut FlowState,
    pub session: &'a mut Session,
    /// The events that recognition raised on this packet.
    pub events: SessionEvents,
    /// Whether its transactions may have changed since the last packet of this direction.
    pub changed: bool,
}

/// The parts of a [`Subject`] that inspection only reads.
#[derive(Clone, Copy)]
pub(crate) struct View<'a> {
    pub packet: &'a Packet<'a>,
    pub pseudo: bool,
    pub tracked: &'a Tracked,
    pub flow: Option<&'a Flow>,
    /// To the server, for a packet with no flow.
    pub direction: Direction,
    pub established: bool,
    pub apps: Apps,
    pub events: SessionEvents,
    /// The first packet of its direction, or one with no flow.
    pub first: bool,
    /// Recognition reached a result since the previous packet.
    pub recognised: bool,
    /// Reassembled data is due for inspection.
    pub raw_ready: bool,
}

impl<'a> View<'a> {
    /// Of a packet with no flow, and nothing new about it.
    #[inline]
    pub fn plain(packet: &'a Packet<'a>, tracked: &'a Tracked) -> Self {
        Self {
            packet,
            pseudo: false,
            tracked,
            flow: None,
            direction: Direction::ToServer,
            established: false,
            apps: Apps::default(),
            events: SessionEvents::default(),
            first: false,
            recognised: false,
            raw_ready: false,
        }
    }
}
