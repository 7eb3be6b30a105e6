//! One flow: its ends, its totals and its state.

use wire::{Packet, Timestamp, Transport, Vlans, protocol};

use crate::key::Key;
use crate::tcp::TcpSession;
use crate::{Direction, Endpoint, Exception, FlowState, PerDirection};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Totals {
    pub packets: u64,
    pub bytes: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct IcmpMessage {
    pub kind: u8,
    pub code: u8,
}

pub type Mac = [u8; 6];

/// What few flows have.
#[derive(Debug, Default)]
struct Extras {
    parent: Option<u64>,
    /// By the direction in which each was the source.
    macs: PerDirection<Vec<Mac>>,
    in_kernel: Option<PerDirection<Totals>>,
}

#[derive(Debug)]
pub struct Flow {
    /// The client is its source.
    pub(crate) key: Key,
    /// Below 2^53, so that any JSON reader keeps it exact. The same capture gives the same ids.
    pub id: u64,
    pub start: Timestamp,
    pub last: Timestamp,
    pub totals: PerDirection<Totals>,
    pub tcp: Option<Box<TcpSession>>,
    extras: Option<Box<Extras>>,
    pub vlans: Vlans,
    /// The lowest and highest time to live; zeros before the first packet.
    pub ttl: PerDirection<(u8, u8)>,
    pub state: FlowState,
    /// Cleared once the flow is encrypted.
    pub inspect_payload: bool,
    /// Whether it ended while the table was short of memory.
    pub emergency: bool,
    icmp_code: u8,
    is_reversed: bool,
    exceptions: u8,
}

impl Flow {
    /// Most MAC addresses remembered for each end.
    pub const MAX_MACS: usize = 10;

    pub(crate) fn new(key: Key, packet: &Packet<'_>, salt: u64) -> Self {
        Self {
            key,
            id: key.fingerprint(packet.time.0 ^ salt) >> 11,
            start: packet.time,
            last: packet.time,
            totals: PerDirection::default(),
            tcp: None,
            extras: None,
            vlans: packet.vlans,
            ttl: PerDirection::default(),
            state: FlowState::New,
            inspect_payload: true,
            emergency: false,
            icmp_code: match packet.transport {
                Transport::Icmpv4(icmp) => icmp.code(),
                Transport::Icmpv6(icmp) => icmp.code(),
                _ => 0,
            },
            is_reversed: false,
            exceptions: 0,
        }
    }

    /// The IP protocol.
    #[inline]
    pub fn protocol(&self) -> u8 {
        self.key.protocol()
    }

    #[inline]
    pub fn client(&self) -> Endpoint {
        self.endpoint(0)
    }

    #[inline]
    pub fn server(&self) -> Endpoint {
        self.endpoint(1)
    }

    /// The end that sends in `direction`.
    #[inline]
    pub fn sender(&self, direction: Direction) -> Endpoint {
        if direction == Direction::ToServer { self.client() } else { self.server() }
    }

    #[inline]
    pub fn has_ports(&self) -> bool {
        matches!(self.protocol(), protocol::TCP | protocol::UDP | protocol::SCTP)
    }

    pub fn spi(&self) -> Option<u32> {
        (self.protocol() == protocol::ESP).then_some(self.key.spi)
    }

    /// The first message of an ICMP flow, and the one that answers it.
    pub fn icmp(&self) -> Option<PerDirection<IcmpMessage>> {
        matches!(self.protocol(), protocol::ICMP | protocol::ICMPV6).then_some(PerDirection::new(
            IcmpMessage { kind: self.key.selectors[0] as u8, code: self.icmp_code },
            IcmpMessage { kind: self.key.selectors[1] as u8, code: 0 },
        ))
    }

    /// The MAC addresses on the side that sends in `direction`, if they are being recorded.
    pub fn macs(&self, direction: Direction) -> &[Mac] {
        self.extras.as_ref().map_or(&[], |extras| &extras.macs[direction])
    }

    /// The id of the flow that announced this one.
    pub fn parent(&self) -> Option<u64> {
        self.extras.as_ref()?.parent
    }

    pub fn set_parent(&mut self, id: u64) {
        self.extras.get_or_insert_default().parent = Some(id);
    }

    pub fn exceptions(&self) -> impl Iterator<Item = Exception> + use<> {
        let met = self.exceptions;
        Exception::ALL.into_iter().filter(move |&exception| met & 1 << exception as u8 != 0)
    }

    pub fn note_exception(&mut self, exception: Exception) {
        self.exceptions |= 1 << exception as u8;
    }

    /// Whether `flow:established` holds: a TCP handshake is complete, or another protocol has had an answer.
    #[inline]
    pub fn is_established(&self) -> bool {
        self.state == FlowState::Established || self.tcp.as_ref().is_some_and(|tcp| tcp.is_established())
    }

    /// Whether its server is the end that sent its first packet.
    #[inline]
    pub fn is_reversed(&self) -> bool {
        self.is_reversed
    }

    /// Makes the client the server. Directions that the caller holds must be turned too.
    pub fn reverse(&mut self) {
        self.key.reverse();
        self.is_reversed = !self.is_reversed;
        self.totals.swap();
        self.ttl.swap();
        if let Some(tcp) = &mut self.tcp {
            tcp.reverse();
        }
        if let Some(extras) = &mut self.extras {
            extras.macs.swap();
        }
    }

    /// Adds a packet to the totals.
    #[inline]
    pub fn count(&mut self, packet: &Packet<'_>, direction: Direction) {
        self.last = self.last.max(packet.time);
        let totals = &mut self.totals[direction];
        totals.packets += 1;
        totals.bytes += packet.data.len() as u64;

        let (ttl, (lowest, highest)) = (packet.ttl().unwrap_or(0), self.ttl[direction]);
        self.ttl[direction] = (if lowest == 0 { ttl } else { lowest.min(ttl) }, highest.max(ttl));

        // An ICMP error is no answer.
        if self.state == FlowState::New
            && self.protocol() != protocol::TCP
            && self.protocol() == packet.protocol
            && self.totals[direction.opposite()].packets > 0
        {
            self.state = FlowState::Established;
        }
    }

    /// The part of the totals that never left the kernel, if the flow is bypassed there.
    pub fn in_kernel(&self) -> Option<&PerDirection<Totals>> {
        self.extras.as_ref()?.in_kernel.as_ref()
    }

    pub fn count_in_kernel(&mut self, direction: Direction, more: Totals) {
        let in_kernel = self.extras.get_or_insert_default().in_kernel.get_or_insert_default();
        for totals in [&mut self.totals[direction], &mut in_kernel[direction]] {
            totals.packets += more.packets;
            totals.bytes += more.bytes;
        }
    }

    pub fn record_macs(&mut self, packet: &Packet<'_>, direction: Direction) {
        let Some(ethernet) = packet.ethernet else { return };
        let macs = &mut self.extras.get_or_insert_default().macs;
        for (side, mac) in [(direction, ethernet.src()), (direction.opposite(), ethernet.dst())] {
            if macs[side].len() < Self::MAX_MACS && !macs[side].contains(&mac) {
                macs[side].push(mac);
            }
        }
    }

    #[inline]
    fn endpoint(&self, end: usize) -> Endpoint {
        Endpoint { address: self.key.address(end), port: if self.has_ports() { self.key.selectors[end] } else { 0 } }
    }
}
