//! `dhcp.log`: the messages that share a transaction id make one row, whichever flows and workers they came by.

use std::net::{IpAddr, Ipv4Addr};

use wire::Timestamp;

use super::{BOOT_REPLY, MESSAGE_TYPES, Message, option};
use crate::field::name_of;
use crate::zeek::{Gathered, Interval, List, Logs, Row, Scribe, Spelled, Table, Uid};

/// A conversation with more messages goes on in another row.
const MAX_MESSAGES: usize = 50;

struct Sighting {
    time: Timestamp,
    uid: Uid,
    /// Its source and destination.
    path: (IpAddr, IpAddr),
    message: Message,
}

#[derive(Default)]
pub struct Conversation(Vec<Sighting>);

impl Gathered for Conversation {
    const SECONDS: u64 = 30;

    fn write(mut self, logs: &mut dyn Logs) {
        self.0.sort_by_key(|sighting| sighting.time);
        if let Some((first, last)) = self.0.first().zip(self.0.last()) {
            logs.row(Table::Dhcp, first.time, &mut |row| {
                write_columns(&self.0, row);
                row.put(Interval::between(first.time, last.time));
            });
        }
    }
}

impl Message {
    pub(super) fn tabulate(&self, scribe: &mut Scribe<'_>) {
        let Some((packet, _)) = scribe.packet else { return };
        let (uid, path) = (Uid(scribe.connection.flow_id), (packet.src.to_ip(), packet.dst.to_ip()));
        scribe.recall.conversations.add(self.word_at(4), packet.time, scribe.logs, |Conversation(sightings)| {
            sightings.push(Sighting { time: packet.time, uid, path, message: self.clone() });
            sightings.len() == MAX_MESSAGES
        });
    }

    fn assigned(&self) -> Option<IpAddr> {
        Some(IpAddr::from(self.word_at(16))).filter(|address| !address.is_unspecified())
    }
}

fn write_columns(all: &[Sighting], row: &mut Row<'_>) {
    let from = |server: bool| all.iter().filter(move |it| (it.message.fixed[0] == BOOT_REPLY) == server);
    let latest = |server: bool, code: u8| from(server).rev().find_map(|it| it.message.option(code));
    let text = |server, code| latest(server, code).and_then(|text| text.split(|&byte| byte == 0).next());
    let is_one_host = |address: &IpAddr| !address.is_unspecified() && *address != Ipv4Addr::BROADCAST;
    let offers = || from(true).filter(|it| it.message.assigned().is_some());

    let uids = all.iter().enumerate().filter(|&(at, it)| all[..at].iter().all(|earlier| earlier.uid != it.uid));
    row.put(List(uids.map(|(_, it)| it.uid)));
    row.put(from(false).map(|it| it.path.0).rfind(is_one_host).or_else(|| offers().next()?.message.assigned()));
    row.put(offers().rfind(|it| is_one_host(&it.path.1)).map(|it| it.path.0));
    row.put(from(false).next_back().or(all.first()).map(|it| {
        let pairs = it.message.fixed[28..34].iter().map(|&byte| hex::encode([byte])).collect::<Vec<_>>();
        Spelled(move |out: &mut Vec<u8>| out.extend(pairs.join(":").bytes()))
    }));
    // Flags and two result codes come before the name (RFC 4702).
    row.put(text(false, option::HOSTNAME)).put(latest(false, option::CLIENT_NAME).and_then(|value| value.get(3..)));
    row.put(text(true, option::DOMAIN));
    row.put(latest(false, option::REQUESTED_IP).and_then(|value| value.first_chunk::<4>().copied().map(IpAddr::from)));
    row.put(offers().next_back().and_then(|it| it.message.assigned()));
    let lease = latest(true, option::LEASE_TIME).and_then(<[u8]>::first_chunk);
    row.put(lease.map(|&seconds| Interval::seconds(u32::from_be_bytes(seconds))));
    row.put(text(false, option::MESSAGE)).put(text(true, option::MESSAGE));
    row.put(List(all.iter().filter_map(|it| it.message.message_type()).map(|kind| {
        const LATER_TYPES: &[(&str, u8)] = &[
            ("forcerenew", 9),
            ("leasequery", 10),
            ("leaseunassigned", 11),
            ("leaseunknown", 12),
            ("leaseactive", 13),
        ];
        let name = name_of(MESSAGE_TYPES, kind).or(name_of(LATER_TYPES, kind)).map(str::to_ascii_uppercase);
        Spelled(move |out: &mut Vec<u8>| {
            out.extend(name.unwrap_or_else(|| format!("unknown-message-type-{kind}")).bytes())
        })
    })));
}
