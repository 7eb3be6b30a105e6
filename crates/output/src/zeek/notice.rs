//! Notices: what a script or a detector of behaviour found worth a look.

use protocols::zeek::{Connection, Interval, List, Row};
use wire::{Address, Timestamp};

use super::Value;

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
        row.put(List(["Notice::ACTION_LOG"])).put(List([""; 0])).put(Interval::seconds(self.suppress_for));
    }
}
