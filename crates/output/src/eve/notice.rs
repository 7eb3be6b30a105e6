//! `notice` records.

use super::Lines;
use super::envelope::{write_endpoints, write_protocol};
use crate::Notice;
use crate::tuple::Tuple;

pub fn write(lines: &mut Lines, notice: &Notice<'_>) {
    let Lines { envelope, buffer } = lines;
    let (src, dst, port) = notice.parties();
    buffer.record(notice.time, |buffer| {
        envelope.line(buffer, notice.time, |out, envelope| {
            notice.connection.iter().for_each(|connection| out.number("flow_id", connection.flow_id));
            envelope.write_ids(out, None);
            out.word("event_type", "notice");
            if let Some(connection) = notice.connection {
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
                out.text("note", notice.note);
                out.text("msg", notice.message);
                src.into_iter().for_each(|address| out.address("src", address));
                dst.into_iter().for_each(|address| out.address("dst", address));
                port.into_iter().for_each(|port| out.number("port", port));
                notice.count.into_iter().for_each(|count| out.number("count", count));
                out.unless_empty(|out| {
                    out.object("evidence", |out| {
                        notice.evidence.iter().for_each(|(name, value)| out.keyed(name, |out| value.write_json(out)));
                    });
                });
            });
        });
    });
}
