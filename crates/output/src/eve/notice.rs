//! `notice` records.

use protocols::Record;

use super::envelope::{write_endpoints, write_protocol};
use super::lines::Lines;
use crate::Notice;
use crate::tuple::Tuple;

pub fn write(lines: &mut Lines, notice: &Notice<'_>) {
    let Lines { envelope, buffer } = lines;
    buffer.record(notice.time, |buffer| {
        envelope.line(buffer, notice.time, |out, envelope| {
            notice.connection.iter().for_each(|connection| out.number("flow_id", connection.flow_id));
            envelope.write_ids(out, None);
            notice.write_eve(out);
        });
    });
}

impl Notice<'_> {
    /// The members of its record from `event_type` on.
    pub fn write_eve(&self, out: &mut Record<'_>) {
        let (src, dst, port) = self.parties();
        out.word("event_type", "notice");
        if let Some(connection) = self.connection {
            let (client, server, protocol) = (connection.client, connection.server, connection.protocol);
            let (src, dst) = (client.address, server.address);
            let tuple = Tuple { src, dst, src_port: client.port, dst_port: server.port, protocol };
            write_endpoints(out, &tuple, tuple.has_ports());
            write_protocol(out, &tuple);
        } else {
            src.into_iter().for_each(|address| out.address("src_ip", address));
            dst.into_iter().for_each(|address| out.address("dest_ip", address));
            port.into_iter().for_each(|port| out.number("dest_port", port));
        }
        out.object("notice", |out| {
            out.text("note", self.note);
            out.text("msg", self.message);
            src.into_iter().for_each(|address| out.address("src", address));
            dst.into_iter().for_each(|address| out.address("dst", address));
            port.into_iter().for_each(|port| out.number("port", port));
            self.count.into_iter().for_each(|count| out.number("count", count));
            out.unless_empty(|out| {
                out.object("evidence", |out| {
                    self.evidence.iter().for_each(|(name, value)| out.keyed(name, |out| value.write_json(out)));
                });
            });
        });
    }
}
