//! Where a protocol's rows go, and what it may keep between them.

use std::any::Any;

use flow::{Direction, Endpoint, Flow, PerDirection};
use wire::{Address, Packet, Timestamp, protocol};

use super::backlog::Backlog;
use super::files::Download;
use super::{Cell, Row, Table};
use crate::dhcp::Conversation;
use crate::memory::{Charge, measure};
use crate::tls::KnownCertificates;

/// A connection's `uid`: `C` and its `flow_id`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Uid(pub u64);

impl Cell for Uid {
    #[inline]
    fn write(self, row: &mut Row<'_>) {
        row.plain(|out| {
            out.push(b'C');
            out.extend_from_slice(itoa::Buffer::new().format(self.0).as_bytes());
        });
    }
}

/// The flow that a record is about.
#[derive(Clone, Copy, Debug)]
pub struct Connection {
    pub flow_id: u64,
    pub client: Endpoint,
    pub server: Endpoint,
    /// The IP protocol.
    pub protocol: u8,
}

impl Connection {
    #[inline]
    pub fn of(flow: &Flow) -> Self {
        Self { flow_id: flow.id, client: flow.client(), server: flow.server(), protocol: flow.protocol() }
    }

    /// Writes [`super::ID_COLUMNS`].
    pub fn write_id(&self, row: &mut Row<'_>) {
        let Self { flow_id, client, server, .. } = *self;
        row.put(Uid(flow_id)).put(client.address).put(client.port).put(server.address).put(server.port);
    }

    pub fn transport(&self) -> &'static str {
        match self.protocol {
            protocol::TCP => "tcp",
            protocol::UDP => "udp",
            protocol::ICMP | protocol::ICMPV6 => "icmp",
            _ => "unknown_transport",
        }
    }
}

/// One worker's end of the logs.
pub trait Logs {
    /// `fill` gives the columns after `ts`.
    fn row(&mut self, table: Table, time: Timestamp, fill: &mut dyn FnMut(&mut Row<'_>));
    fn is_local(&self, address: Address) -> bool;
}

/// What a worker remembers across flows. Its clones share whatever must span workers.
#[derive(Clone, Default)]
pub struct Recall {
    pub(crate) certificates: KnownCertificates,
    pub(crate) conversations: Backlog<[u8; 4], Conversation>,
    pub(super) downloads: Backlog<u64, Download>,
}

impl Recall {
    /// Writes the rows that have waited long enough by `now`.
    pub fn expire(&self, now: Timestamp, logs: &mut dyn Logs) {
        self.conversations.expire(now, logs);
        self.downloads.expire(now, logs);
    }
}

/// Writes the rows of one connection.
pub struct Scribe<'a> {
    pub logs: &'a mut dyn Logs,
    pub recall: &'a mut Recall,
    pub connection: &'a Connection,
    /// The name of the flow's protocol.
    pub protocol: &'static str,
    /// When each direction last carried data. TCP data is parsed later, once it is acknowledged.
    pub sent: PerDirection<Timestamp>,
    /// The packet at hand, unless the flow is ending.
    pub packet: Option<(&'a Packet<'a>, Direction)>,
}

impl Scribe<'_> {
    /// `fill` gives the columns after the connection's.
    #[inline]
    pub fn row(&mut self, table: Table, time: Timestamp, mut fill: impl FnMut(&mut Row<'_>)) {
        let connection = self.connection;
        self.logs.row(table, time, &mut |row| {
            connection.write_id(row);
            fill(row);
        });
    }
}

/// What one protocol keeps of a flow for the sake of its log.
pub trait Memory: Any + Send {
    /// Takes a packet with new data, after [`Notes::watch`]. Says whether it wants more.
    fn packet(&mut self, _packet: &Packet<'_>, _direction: Direction, _scribe: &mut Scribe<'_>) -> bool {
        false
    }

    /// Writes what is left, as the flow or its protocol has ended.
    fn finish(&mut self, _scribe: &mut Scribe<'_>) {}
}

/// A flow's [`Memory`], if it has one.
#[derive(Default)]
pub struct Notes {
    memory: Option<Box<dyn Memory>>,
    is_watching: bool,
    charge: Charge,
}

impl Notes {
    /// Charges what `work` leaves in the memory.
    #[inline]
    pub(crate) fn cover(&mut self, work: impl FnOnce(&mut Self)) {
        let ((), bytes) = measure(|| work(self));
        if self.memory.is_some() {
            self.charge.add(bytes);
        }
    }

    /// The bytes that [`Self::finish`] would free.
    pub fn held(&self) -> u64 {
        self.charge.bytes() as u64
    }

    /// The memory of that type, which takes the place of any other.
    #[inline]
    pub fn of<M: Memory + Default>(&mut self, scribe: &mut Scribe<'_>) -> Option<&mut M> {
        if !self.memory.as_deref().is_some_and(|memory| (memory as &dyn Any).is::<M>()) {
            self.finish(scribe);
            self.memory = Some(Box::<M>::default());
        }
        (self.memory.as_deref_mut()? as &mut dyn Any).downcast_mut()
    }

    /// Has the memory see the packet at hand and those after it, unless it does already.
    pub fn watch(&mut self, scribe: &mut Scribe<'_>) {
        if !std::mem::replace(&mut self.is_watching, true) {
            self.show_packet(scribe);
        }
    }

    #[inline]
    pub fn is_watching(&self) -> bool {
        self.is_watching
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.memory.is_none()
    }

    pub fn show_packet(&mut self, scribe: &mut Scribe<'_>) {
        if let Some((memory, (packet, direction))) = self.memory.as_mut().zip(scribe.packet)
            && !packet.payload.is_empty()
        {
            self.is_watching = memory.packet(packet, direction, scribe);
        }
    }

    pub fn finish(&mut self, scribe: &mut Scribe<'_>) {
        self.is_watching = false;
        self.charge.set(0);
        if let Some(mut memory) = self.memory.take() {
            memory.finish(scribe);
        }
    }
}
