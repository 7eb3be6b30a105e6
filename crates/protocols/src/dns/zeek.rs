//! `dns.log`: a query and its reply make one row.

use std::io::Write;
use std::net::{Ipv4Addr, Ipv6Addr};

use flow::Direction;
use smallvec::SmallVec;
use wire::Timestamp;

use super::codes::{RCODES, RRTYPES, rrtype};
use super::message::{Data, Entry, Header, Message, Section};
use super::name::Name;
use crate::field::name_of;
use crate::framing::Reader;
use crate::zeek::{Cell, Interval, List, Memory, Notes, Row, Scribe, Spelled, Table};

/// The most queries of one flow that wait for their replies. Past it the oldest is logged unanswered.
const MAX_PENDING: usize = 64;
const NETBIOS_PORT: u16 = 137;

const AUTHORITATIVE: u16 = 0x0400;
const TRUNCATED: u16 = 0x0200;
const RECURSION_DESIRED: u16 = 0x0100;
const RECURSION_AVAILABLE: u16 = 0x0080;

/// The types that Zeek names otherwise than EVE, or that EVE does not name.
#[rustfmt::skip]
const OWN_TYPES: &[(&str, u16)] = &[
    ("*", 255), ("NSAP-PTR", 23), ("EID", 31), ("NIMLOC", 32), ("SINK", 40), ("OPENPGPKEY", 61), ("CSYNC", 62),
    ("SVCB", 64), ("IXFR", 251), ("AXFR", 252), ("MAILB", 253), ("CAA", 257), ("TA", 32768), ("DLV", 32769),
];
const NETBIOS_TYPES: &[(&str, u16)] = &[("NB", 32), ("NBSTAT", 33)];
const CLASSES: &[(&str, u16)] =
    &[("C_INTERNET", 1), ("C_CSNET", 2), ("C_CHAOS", 3), ("C_HESIOD", 4), ("C_NONE", 254), ("C_ANY", 255)];
const OPCODES: &[(&str, u8)] =
    &[("query", 0), ("iquery", 1), ("server-status", 2), ("notify", 4), ("dynamic-update", 5), ("dso", 6)];
#[rustfmt::skip]
const NETBIOS_OPCODES: &[(&str, u8)] = &[
    ("netbios-query", 0), ("netbios-registration", 5), ("netbios-release", 6), ("netbios-wack", 7),
    ("netbios-refresh", 8),
];

type Text = SmallVec<[u8; 64]>;

struct Query {
    time: Timestamp,
    header: Header,
    /// The name, class and type.
    question: Option<(Text, u16, u16)>,
}

#[derive(Default)]
struct Pending(SmallVec<[Query; 1]>);

impl Memory for Pending {
    fn finish(&mut self, scribe: &mut Scribe<'_>) {
        self.0.iter().for_each(|query| write(query.time, Some(query), None, scribe));
    }
}

impl Message {
    pub(super) fn tabulate(&self, time: Timestamp, notes: &mut Notes, scribe: &mut Scribe<'_>) {
        let Some(Pending(pending)) = notes.of(scribe) else { return };
        if self.header.direction() == Direction::ToClient {
            let asked = pending.iter().position(|query| query.header.id == self.header.id);
            write(time, asked.map(|at| &pending[at]), Some(self), scribe);
            asked.map(|at| pending.remove(at));
            if pending.is_empty() {
                // Most flows have no second query, and stay in the table for minutes.
                notes.finish(scribe);
            }
            return;
        }
        if pending.len() == MAX_PENDING {
            let oldest = pending.remove(0);
            write(oldest.time, Some(&oldest), None, scribe);
        }
        let question = self.entries(Section::Queries).last();
        let question = question.map(|entry| (lowercase(entry.name, scribe), entry.class, entry.rrtype));
        pending.push(Query { time, header: self.header, question });
    }

    /// Whether a reply turns the query away, and does not merely lack answers.
    fn is_rejection(&self) -> bool {
        match self.header.counts {
            [0, ..] => self.header.rcode() != 0,
            [_, records @ ..] => records == [0; 3],
        }
    }
}

fn lowercase(name: Name<'_>, scribe: &Scribe<'_>) -> Text {
    let mut text = Text::new();
    name.spell(|piece| text.extend_from_slice(piece));
    text.make_ascii_lowercase();
    if scribe.connection.server.port == NETBIOS_PORT { netbios_name(&text).unwrap_or(text) } else { text }
}

/// Undoes the encoding of RFC 1001, and drops the padding and the suffix.
fn netbios_name(encoded: &[u8]) -> Option<Text> {
    let half = |letter: u8| letter.checked_sub(b'a').filter(|&half| half < 16);
    let pairs = encoded.first_chunk::<32>()?.as_chunks().0.iter().take(15);
    let mut name: Text = pairs.map(|&[high, low]| Some(half(high)? << 4 | half(low)?)).collect::<Option<_>>()?;
    name.truncate(name.iter().rposition(|byte| !matches!(byte, b' ' | 0)).map_or(0, |last| last + 1));
    name.make_ascii_uppercase();
    Some(name)
}

/// A code's name, or else a prefix and its number.
struct Named(Option<&'static str>, &'static str, u16);

impl Cell for Named {
    #[inline]
    fn write(self, row: &mut Row<'_>) {
        row.plain(|out| match self.0 {
            Some(name) => out.extend_from_slice(name.as_bytes()),
            None => drop(write!(out, "{}-{}", self.1, self.2)),
        });
    }
}

fn write(time: Timestamp, query: Option<&Query>, reply: Option<&Message>, scribe: &mut Scribe<'_>) {
    let Some(header) = query.map(|query| query.header).or(reply.map(|reply| reply.header)) else { return };
    let answers = reply.into_iter().flat_map(|reply| reply.entries(Section::Answers)).filter(is_shown);
    let first_answer = answers.clone().next();
    let is_rejected = reply.is_some_and(Message::is_rejection);
    let question = query.and_then(|query| query.question.as_ref());
    let echoed = || reply.filter(|_| is_rejected)?.entries(Section::Queries).next();
    let inferred = question.is_none().then(|| first_answer.or_else(echoed)).flatten();
    let inferred = inferred.map(|entry| lowercase(entry.name, scribe));
    let name = question.map(|(name, ..)| name).or(inferred.as_ref());

    let start = query.map_or(time, |query| query.time);
    let rtt = Some(Interval::between(start, time)).filter(|rtt| first_answer.is_some() && rtt.0 > 0);
    let asked = query.map_or(0, |query| query.header.flags);
    let answered = reply.filter(|_| first_answer.is_some()).map_or(0, |reply| reply.header.flags);
    let (transport, is_netbios) = (scribe.connection.transport(), scribe.connection.server.port == NETBIOS_PORT);
    let type_name = |kind: u16| {
        let netbios = name_of(NETBIOS_TYPES, kind).filter(|_| is_netbios);
        netbios.or_else(|| name_of(OWN_TYPES, kind)).or_else(|| name_of(RRTYPES, kind))
    };
    scribe.row(Table::Dns, start, |row| {
        row.put(transport).put(header.id).put(rtt).put(name.map(|name| &name[..]));
        match question {
            Some(&(_, class, kind)) => {
                row.put(class).put(Named(name_of(CLASSES, class), "qclass", class));
                row.put(kind).put(Named(type_name(kind), "query", kind))
            }
            None => row.skip(4),
        };
        let rcode = reply.map(|reply| reply.header.rcode());
        row.put(rcode).put(rcode.map(|code| Named(name_of(RCODES, code), "rcode", code.into())));
        row.put(answered & AUTHORITATIVE != 0).put(asked & TRUNCATED != 0).put(asked & RECURSION_DESIRED != 0);
        row.put(answered & RECURSION_AVAILABLE != 0).put(asked >> 4 & 7);
        let texts = answers.clone().map(|entry| Spelled(move |out: &mut Vec<u8>| _ = spell_answer(&entry, out)));
        row.put(first_answer.map(|_| List(texts)));
        row.put(first_answer.map(|_| List(answers.clone().map(|entry| Interval::seconds(entry.ttl)))));
        let (opcode, opcodes) = (header.opcode(), if is_netbios { NETBIOS_OPCODES } else { OPCODES });
        row.put(is_rejected).put(opcode).put(Named(name_of(opcodes, opcode), "opcode", opcode.into()));
    });
}

/// Zeek has no text for WKS, HINFO, OPT, SVCB, HTTPS, TKEY, TSIG and CAA records.
fn is_shown(entry: &Entry<'_>) -> bool {
    !matches!(entry.rrtype, 11 | 13 | rrtype::OPT | 64 | 65 | 249 | 250 | 257)
}

fn spell_name(name: Name<'_>, out: &mut Vec<u8>) {
    let start = out.len();
    name.spell(|piece| out.extend_from_slice(piece));
    out[start..].make_ascii_lowercase();
}

fn spell_answer(entry: &Entry<'_>, out: &mut Vec<u8>) -> Option<()> {
    let mut data = Reader::new(entry.raw);
    let name_at = |data: Reader<'_>, out: &mut Vec<u8>| {
        Name::split(entry.name.message, data.rest()).map(|(name, _)| spell_name(name, out))
    };
    match (entry.data()?, entry.rrtype) {
        (Data::Name(name) | Data::Soa { mname: name, .. } | Data::Srv { target: name, .. }, _) => spell_name(name, out),
        (_, rrtype::A) => crate::write_address(Ipv4Addr::from(data.array::<4>()?).into(), out),
        (_, rrtype::AAAA) => write!(out, "{}", Ipv6Addr::from(data.array::<16>()?)).ok()?,
        (_, rrtype::TXT | rrtype::SPF) => {
            let label = if entry.rrtype == rrtype::TXT { "TXT" } else { "SPF" };
            for (index, text) in entry.strings().enumerate() {
                write!(out, "{}{label} {} ", if index == 0 { "" } else { " " }, text.len()).ok()?;
                out.extend_from_slice(text);
            }
        }
        (Data::Sshfp { fingerprint, .. }, _) => write!(out, "SSHFP: {}", hex::encode(fingerprint)).ok()?,
        (_, rrtype::LOC) => {
            let [_, size, horizontal, vertical] = data.array()?;
            write!(out, "LOC:  {size} {horizontal} {vertical}").ok()?;
        }
        (_, rrtype::NAPTR) => {
            write!(out, "NAPTR {} {} ", data.u16()?, data.u16()?).ok()?;
            for text in [data.sized(1)?, data.sized(1)?, data.sized(1)?].into_iter().filter(|text| !text.is_empty()) {
                out.extend(text.iter().chain(b" "));
            }
            name_at(data, out)?;
            out.pop_if(|last| *last == b' ');
        }
        (_, rrtype::DS) => data.array().and_then(|[_, _, key, digest]| write!(out, "DS {key} {digest}").ok())?,
        (_, rrtype::DNSKEY) => data.array().and_then(|[_, _, _, key]| write!(out, "DNSKEY {key}").ok())?,
        (_, rrtype::RRSIG) => {
            write!(out, "RRSIG {} ", data.u16()?).ok()?;
            data.skip(16)?;
            if data.rest().starts_with(&[0]) { out.extend_from_slice(b"<Root>") } else { name_at(data, out)? }
        }
        (_, rrtype::NSEC) => {
            out.extend_from_slice(b"NSEC ");
            spell_name(entry.name, out);
            out.push(b' ');
            name_at(data, out)?;
        }
        (_, rrtype::NSEC3) => out.extend_from_slice(b"NSEC3"),
        (_, rrtype::NSEC3PARAM) => out.extend_from_slice(b"NSEC3PARAM"),
        (_, rrtype::BIND_SIGNAL) => out.extend_from_slice(b"BIND9 signing signal"),
        (_, other) => write!(out, "<unknown type={other}>").ok()?,
    }
    Some(())
}
