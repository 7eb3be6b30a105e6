//! Multicast DNS (RFC 6762). Everyone sends to the group, so only the header tells a request from a response.

use flow::Direction;

use super::codes::RRTYPES;
use super::fields::{ADDITIONALS, ANSWERS, AUTHORITIES, CarriesDns, QUERIES, every_name, names};
use super::log::{FLAGS, Writer};
use super::message::{EVENTS, Header, Message, Section};
use crate::field::name_of;
use crate::zeek::{Notes, Scribe};
use crate::{
    Consumed, Context, Field, Parsed, Parser, Probe, Recognition, Record, RecordDirection, Start, Transaction,
    Transport, Tx, Values,
};

const SECURITY_FLAGS: [(&str, u16); 2] = [("ad", 0x0020), ("cd", 0x0010)];

pub struct Mdns;

pub struct Announcement(Message);

impl Parser for Mdns {
    type Config = ();
    type Tx = Announcement;

    const NAME: &'static str = "mdns";
    const TRANSPORTS: &'static [Transport] = &[Transport::Udp];
    const PORTS: &'static [(Transport, u16)] = &[(Transport::Udp, 5353)];
    const FRAMES: &'static [&'static str] = &["pdu"];

    /// Only the port sets it apart from DNS.
    fn probe(probe: &Probe<'_>) -> Recognition {
        (probe.expected && super::recognise(probe.data, probe.data.len(), true) != Recognition::No).into()
    }

    fn new(_: &(), _: Start) -> Self {
        Self
    }

    fn parse(&mut self, data: &[u8], cx: &mut Context<'_, '_, Self>) -> Parsed {
        if let Some(message) = Header::parse(data).and_then(|header| Message::parse(data, header.direction())) {
            cx.frame("pdu", 0, Some(data.len()), Some(cx.txs.next_id() + 1));
            let Tx { meta, data } = cx.txs.push_one_way(cx.direction, Announcement(message));
            data.0.raise_events(meta);
        }
        Ok(Consumed::All)
    }
}

impl CarriesDns for Announcement {
    fn message(&self, _: Direction) -> Option<&Message> {
        Some(&self.0)
    }
}

fn names_if<const RESPONSE: bool, const SECTION: usize>(tx: &Tx<Announcement>, way: Direction, values: &mut Values) {
    if (tx.data.0.direction == Direction::ToClient) == RESPONSE {
        names::<_, SECTION>(tx, way, values);
    }
}

impl Transaction for Announcement {
    type LogStyle = ();

    const FIELDS: &'static [Field<Self>] = &[
        Field::bytes("mdns.queries.rrname", "Each name that a request asks about", names_if::<false, QUERIES>)
            .multi()
            .both(1),
        Field::bytes("mdns.answers.rrname", "The name of each answer", names::<_, ANSWERS>).multi().both(1),
        Field::bytes("mdns.authorities.rrname", "The name of each authority record", names_if::<true, AUTHORITIES>)
            .multi()
            .both(1),
        Field::bytes("mdns.additionals.rrname", "The name of each additional record", names_if::<true, ADDITIONALS>)
            .multi()
            .both(1),
        Field::bytes("mdns.response.rrname", "Every name in a response, record data included", every_name)
            .multi()
            .both(1),
    ];
    const EVENTS: &'static [&'static str] = EVENTS;
    const LOG: Option<(&'static str, &'static str)> = Some(("mdns", "mdns"));

    fn progress(&self, _: Direction) -> u8 {
        1
    }

    fn record_direction(&self, _: usize) -> RecordDirection {
        RecordDirection::OfPacket
    }

    fn tabulate(tx: &Tx<Self>, notes: &mut Notes, scribe: &mut Scribe<'_>) {
        tx.data.0.tabulate(tx.meta.started, notes, scribe);
    }

    fn describe(tx: &Tx<Self>, out: &mut Record<'_>) {
        let message = &tx.data.0;
        let header = message.header;
        out.object("mdns", |out| {
            out.word("type", if message.direction == Direction::ToServer { "request" } else { "response" });
            out.number("id", header.id);
            let flags = FLAGS[1..].iter().chain(&SECURITY_FLAGS).filter(|(_, bit)| header.flags & bit != 0);
            out.unless_empty(|out| out.array("flags", |out| flags.for_each(|(name, _)| out.word("", name))));
            out.number("opcode", header.opcode());
            out.number("rcode", header.rcode());
            for (key, section) in ["queries", "answers", "authorities", "additionals"].into_iter().zip(Section::ALL) {
                if message.has(section) {
                    out.array(key, |out| log_section(message, section, out));
                }
            }
        });
    }
}

fn log_section(message: &Message, section: Section, out: &mut Record<'_>) {
    let mut writer = Writer::default();
    for entry in message.entries(section) {
        let rrtype = name_of(RRTYPES, entry.rrtype).map_or_else(|| entry.rrtype.to_string(), str::to_ascii_lowercase);
        out.object("", |out| {
            writer.name("rrname", "rrname_truncated", entry.name, out);
            if section == Section::Queries {
                out.text("rrtype", &rrtype);
            } else if let Some(data) = entry.data() {
                writer.data(&rrtype, &entry, data, out);
            }
        });
    }
}
