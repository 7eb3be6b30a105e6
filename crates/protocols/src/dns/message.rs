//! A DNS message (RFC 1035): checked once, kept as it came, and read again on demand.

use flow::Direction;

use super::codes::rrtype;
use super::name::{Cut, Name};
use crate::TxMeta;
use crate::framing::Reader;

pub(super) const HEADER: usize = 12;
pub(super) const RESPONSE: u16 = 0x8000;
pub(super) const RESERVED: u16 = 0x0040;
/// The first opcode that no standard assigns.
const UNASSIGNED_OPCODE: u8 = 7;

/// The events of a message. Bit `n` of its `anomalies` stands for the `n`th.
pub const EVENTS: &[&str] = &[
    "not_request",
    "not_response",
    "z_flag_set",
    "invalid_opcode",
    "name_too_long",
    "infinite_loop",
    "too_many_labels",
    "invalid_additionals",
    "invalid_authorities",
    "malformed_data",
];

#[derive(Clone, Copy)]
enum Anomaly {
    NotRequest,
    NotResponse,
    ReservedFlag,
    InvalidOpcode,
    NameTooLong,
    InfiniteLoop,
    TooManyLabels,
    InvalidAdditionals,
    InvalidAuthorities,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Section {
    Queries,
    Answers,
    Authorities,
    Additionals,
}

impl Section {
    pub(super) const ALL: [Self; 4] = [Self::Queries, Self::Answers, Self::Authorities, Self::Additionals];
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Header {
    pub id: u16,
    pub flags: u16,
    pub counts: [u16; 4],
}

impl Header {
    pub fn parse(data: &[u8]) -> Option<Self> {
        let (words, _) = data.first_chunk::<HEADER>()?.as_chunks();
        let [id, flags, counts @ ..]: [u16; 6] = std::array::from_fn(|at| u16::from_be_bytes(words[at]));
        Some(Self { id, flags, counts })
    }

    /// The way that the message says it travels.
    pub fn direction(self) -> Direction {
        if self.flags & RESPONSE == 0 { Direction::ToServer } else { Direction::ToClient }
    }

    pub fn opcode(self) -> u8 {
        (self.flags >> 11 & 0xf) as u8
    }

    pub fn rcode(self) -> u8 {
        (self.flags & 0xf) as u8
    }
}

/// A question, which has no time to live or data, or a resource record.
#[derive(Clone, Copy, Debug)]
pub(super) struct Entry<'a> {
    pub name: Name<'a>,
    pub rrtype: u16,
    pub class: u16,
    pub ttl: u32,
    pub raw: &'a [u8],
}

/// What a resource record's data means.
#[derive(Clone, Copy, Debug)]
pub(super) enum Data<'a> {
    Address,
    Name(Name<'a>),
    /// Strings that each follow their length.
    Text,
    Null,
    Soa {
        mname: Name<'a>,
        rname: Name<'a>,
        numbers: [u32; 5],
    },
    Srv {
        numbers: [u16; 3],
        target: Name<'a>,
    },
    Sshfp {
        algorithm: u8,
        kind: u8,
        fingerprint: &'a [u8],
    },
    Options,
    Other,
}

impl<'a> Entry<'a> {
    #[inline]
    fn split(message: &'a [u8], data: &'a [u8], section: Section) -> Option<(Self, &'a [u8])> {
        let (name, rest) = Name::split(message, data)?;
        let mut reader = Reader::new(rest);
        let (rrtype, class) = (reader.u16()?, reader.u16()?);
        let (ttl, raw) = if section == Section::Queries { (0, &[][..]) } else { (reader.u32()?, reader.sized(2)?) };
        Some((Self { name, rrtype, class, ttl, raw }, reader.rest()))
    }

    #[inline]
    pub fn data(&self) -> Option<Data<'a>> {
        let name = |data| Name::split(self.name.message, data);
        let mut reader = Reader::new(self.raw);
        Some(match self.rrtype {
            rrtype::A | rrtype::AAAA => Data::Address,
            rrtype::CNAME | rrtype::NS | rrtype::PTR => Data::Name(name(self.raw)?.0),
            rrtype::MX => Data::Name(name(self.raw.get(2..)?)?.0),
            rrtype::TXT => Data::Text,
            rrtype::NULL => Data::Null,
            rrtype::OPT => Data::Options,
            rrtype::SOA => {
                let (mname, rest) = name(self.raw)?;
                let (rname, rest) = name(rest)?;
                let (words, _) = rest.first_chunk::<20>()?.as_chunks();
                Data::Soa { mname, rname, numbers: std::array::from_fn(|at| u32::from_be_bytes(words[at])) }
            }
            rrtype::SRV => {
                Data::Srv { numbers: [reader.u16()?, reader.u16()?, reader.u16()?], target: name(reader.rest())?.0 }
            }
            rrtype::SSHFP => Data::Sshfp { algorithm: reader.u8()?, kind: reader.u8()?, fingerprint: reader.rest() },
            _ => Data::Other,
        })
    }

    /// The strings of a TXT record.
    pub fn strings(&self) -> impl Iterator<Item = &'a [u8]> + use<'a> {
        let mut reader = Reader::new(self.raw);
        std::iter::from_fn(move || reader.sized(1))
    }

    /// The codes and values of an OPT record.
    pub fn options(&self) -> impl Iterator<Item = (u16, &'a [u8])> + use<'a> {
        let mut reader = Reader::new(self.raw);
        std::iter::from_fn(move || Some((reader.u16()?, reader.sized(2)?)))
    }
}

/// Where a message's valid sections lie, and what is odd about it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Layout {
    /// Where each section ends. A broken one, and any after it, is empty.
    pub ends: [u16; 4],
    pub anomalies: u16,
}

impl Layout {
    /// `None` where the questions or answers are broken. Later sections may be, at the cost of an event.
    pub fn check(message: &[u8], header: Header) -> Option<Self> {
        u16::try_from(message.len()).ok()?;
        let mut layout = Self { ends: [0; 4], anomalies: 0 };
        let mut rest = message.get(HEADER..)?;
        for section in Section::ALL {
            let count = header.counts[section as usize];
            match (layout.check_section(message, rest, section, count), section) {
                (Some(after), _) => rest = after,
                (None, Section::Queries | Section::Answers) => return None,
                (None, _) => {
                    let last = section == Section::Additionals;
                    layout.note(if last { Anomaly::InvalidAdditionals } else { Anomaly::InvalidAuthorities });
                    layout.ends[section as usize..].fill((message.len() - rest.len()) as u16);
                    break;
                }
            }
            layout.ends[section as usize] = (message.len() - rest.len()) as u16;
        }
        if header.flags & RESERVED != 0 {
            layout.note(Anomaly::ReservedFlag);
        }
        if header.opcode() >= UNASSIGNED_OPCODE {
            layout.note(Anomaly::InvalidOpcode);
        }
        Some(layout)
    }

    #[inline]
    fn check_section<'a>(
        &mut self,
        message: &'a [u8],
        mut rest: &'a [u8],
        section: Section,
        count: u16,
    ) -> Option<&'a [u8]> {
        for _ in 0..count {
            let entry;
            (entry, rest) = Entry::split(message, rest, section)?;
            self.check_name(entry.name)?;
            if section != Section::Queries {
                self.check_data(&entry)?;
            }
        }
        Some(rest)
    }

    fn check_data(&mut self, entry: &Entry<'_>) -> Option<()> {
        let filled = |length: usize| (length == entry.raw.len()).then_some(());
        match entry.data()? {
            Data::Name(name) | Data::Srv { target: name, .. } => self.check_name(name),
            Data::Soa { mname, rname, .. } => self.check_name(mname).and(self.check_name(rname)),
            Data::Text => filled(entry.strings().map(|text| 1 + text.len()).sum()),
            Data::Options => filled(entry.options().map(|(_, value)| 4 + value.len()).sum()),
            Data::Address | Data::Null | Data::Sshfp { .. } | Data::Other => Some(()),
        }
    }

    #[inline]
    fn check_name(&mut self, name: Name<'_>) -> Option<()> {
        match name.walk(|_| ())? {
            None => {}
            Some(Cut::Loop) => self.note(Anomaly::InfiniteLoop),
            Some(Cut::TooLong) => self.note(Anomaly::NameTooLong),
            Some(Cut::TooManyLabels) => {
                self.note(Anomaly::NameTooLong);
                self.note(Anomaly::TooManyLabels);
            }
        }
        Some(())
    }

    fn note(&mut self, anomaly: Anomaly) {
        self.anomalies |= 1 << anomaly as u16;
    }
}

#[derive(Clone, Debug)]
pub struct Message {
    bytes: Box<[u8]>,
    layout: Layout,
    pub(super) header: Header,
    /// The way it travelled, which makes it a request or a response whatever its header says.
    pub direction: Direction,
}

impl Message {
    /// `None` for a malformed message.
    pub fn parse(data: &[u8], direction: Direction) -> Option<Self> {
        let header = Header::parse(data)?;
        let mut layout = Layout::check(data, header)?;
        if header.direction() != direction {
            layout.note(if direction == Direction::ToServer { Anomaly::NotRequest } else { Anomaly::NotResponse });
        }
        Some(Self { bytes: data.into(), layout, header, direction })
    }

    /// Raises the message's events on the transaction that holds it.
    pub fn raise_events(&self, meta: &mut TxMeta) {
        let mut anomalies = self.layout.anomalies;
        while anomalies != 0 {
            meta.raise(EVENTS[anomalies.trailing_zeros() as usize]);
            anomalies &= anomalies - 1;
        }
    }

    #[inline]
    pub(super) fn entries(&self, section: Section) -> impl Iterator<Item = Entry<'_>> + Clone {
        let end = |index: usize| usize::from(self.layout.ends[index]);
        let start = (section as usize).checked_sub(1).map_or(HEADER, end);
        let mut rest = self.bytes.get(start..end(section as usize)).unwrap_or_default();
        std::iter::from_fn(move || {
            let entry;
            (entry, rest) = Entry::split(&self.bytes, rest, section)?;
            Some(entry)
        })
    }

    pub(super) fn has(&self, section: Section) -> bool {
        let before = (section as usize).checked_sub(1).map_or(HEADER as u16, |index| self.layout.ends[index]);
        self.layout.ends[section as usize] > before
    }
}
