//! Notices: what a script or a detector of behaviour found worth a look.

use flow::{Endpoint, Flow};
use protocols::zeek::{Interval, List, Row};
use wire::{Address, Timestamp, protocol};

use super::{ID_COLUMNS, Uid, Value};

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

    /// Writes [`ID_COLUMNS`].
    #[inline]
    pub(super) fn write_id(&self, row: &mut Row<'_>) {
        let Self { flow_id, client, server, .. } = *self;
        row.put(Uid(flow_id)).put(client.address).put(client.port).put(server.address).put(server.port);
    }

    pub(super) fn transport(&self) -> &'static str {
        match self.protocol {
            protocol::TCP => "tcp",
            protocol::UDP => "udp",
            protocol::ICMP | protocol::ICMPV6 => "icmp",
            _ => "unknown_transport",
        }
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Notice<'a> {
    pub time: Timestamp,
    /// Its kind, such as `Scan::Port_Scan`.
    pub note: &'a str,
    pub message: &'a [u8],
    pub connection: Option<Connection>,
    /// The host that acted. This and the next two default to the connection's.
    pub src: Option<Address>,
    pub dst: Option<Address>,
    pub port: Option<u16>,
    pub count: Option<u64>,
    /// An object in EVE, and `name=value` pairs in the column `sub`.
    pub evidence: &'a [(&'a str, Value<'a>)],
    /// For how many seconds the same notice is held back.
    pub suppress_for: u32,
}

pub(super) fn columns() -> String {
    format!(
        "ts:time {ID_COLUMNS} fuid:string file_mime_type:string file_desc:string proto:enum note:enum msg:string \
         sub:string src:addr dst:addr p:port n:count peer_descr:string actions:set[enum] email_dest:set[string] \
         suppress_for:interval remote_location.country_code:string remote_location.region:string \
         remote_location.city:string remote_location.latitude:double remote_location.longitude:double"
    )
}

impl Notice<'_> {
    /// The source, the destination and the destination's port.
    pub(crate) fn parties(&self) -> (Option<Address>, Option<Address>, Option<u16>) {
        let (client, server) = self.connection.map(|connection| (connection.client, connection.server)).unzip();
        let (src, dst) = (client.map(|end| end.address), server.map(|end| end.address));
        (self.src.or(src), self.dst.or(dst), self.port.or(server.map(|end| end.port)))
    }

    pub(super) fn write_row(&self, row: &mut Row<'_>) {
        let mut evidence = Vec::new();
        for (name, value) in self.evidence {
            evidence.extend([name.as_bytes(), b"="].concat());
            value.write_text(&mut evidence);
            evidence.push(b' ');
        }
        row.put(self.time);
        match &self.connection {
            Some(connection) => connection.write_id(row),
            None => _ = row.skip(5),
        }
        let (src, dst, port) = self.parties();
        row.skip(3).put(self.connection.map(|connection| connection.transport())).put(self.note).put(self.message);
        row.put(evidence.split_last().map(|(_, evidence)| evidence))
            .put(src)
            .put(dst)
            .put(port)
            .put(self.count)
            .skip(1);
        row.put(List(["Notice::ACTION_LOG"])).put(List([""; 0])).put(Interval::seconds(self.suppress_for)).skip(5);
    }
}
