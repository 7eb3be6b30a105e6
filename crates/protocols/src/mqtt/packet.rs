//! One control packet, read in place.

use super::properties::{LONGEST_INTEGER, Properties, variable_integer};
use crate::Malformed;
use crate::framing::Reader;

pub const UNASSIGNED: u8 = 0;
pub const CONNECT: u8 = 1;
pub const CONNACK: u8 = 2;
pub const PUBLISH: u8 = 3;
pub const PUBACK: u8 = 4;
pub const PUBREC: u8 = 5;
pub const PUBREL: u8 = 6;
pub const PUBCOMP: u8 = 7;
pub const SUBSCRIBE: u8 = 8;
pub const SUBACK: u8 = 9;
pub const UNSUBSCRIBE: u8 = 10;
pub const UNSUBACK: u8 = 11;
pub const DISCONNECT: u8 = 14;
pub const AUTH: u8 = 15;

pub const TYPES: &[(&str, u64)] = &[
    ("unassigned", 0),
    ("connect", 1),
    ("connack", 2),
    ("publish", 3),
    ("puback", 4),
    ("pubrec", 5),
    ("pubrel", 6),
    ("pubcomp", 7),
    ("subscribe", 8),
    ("suback", 9),
    ("unsubscribe", 10),
    ("unsuback", 11),
    ("pingreq", 12),
    ("pingresp", 13),
    ("disconnect", 14),
    ("auth", 15),
];
pub const HEADER_FLAGS: &[(&str, u64)] = &[("retain", 0x01), ("dup", 0x08)];
pub const CONNECT_FLAGS: &[(&str, u64)] = &[
    ("username", HAS_USERNAME as u64),
    ("password", HAS_PASSWORD as u64),
    ("will_retain", 0x20),
    ("will", HAS_WILL as u64),
    ("clean_session", 0x02),
];

const HAS_USERNAME: u8 = 0x80;
const HAS_PASSWORD: u8 = 0x40;
const HAS_WILL: u8 = 0x04;
/// The version that brought properties and reason codes.
const VERSION_5: u8 = 5;
/// A packet's first byte.
#[derive(Clone, Copy)]
pub struct Header(pub u8);

impl Header {
    pub fn kind(self) -> u8 {
        self.0 >> 4
    }

    pub fn qos(self) -> u8 {
        self.0 >> 1 & 3
    }

    /// The header that starts `data`, its own length and that of the body; `None` where it is cut short.
    pub fn read(data: &[u8]) -> Result<Option<(Self, usize, usize)>, Malformed> {
        let mut reader = Reader::new(data);
        match reader.u8().zip(variable_integer(&mut reader)) {
            Some((first, length)) => Ok(Some((Self(first), data.len() - reader.len(), length))),
            None if data.len() <= LONGEST_INTEGER => Ok(None),
            None => Err(Malformed),
        }
    }
}

pub struct Will<'a> {
    pub properties: Properties<'a>,
    pub topic: &'a [u8],
    pub message: &'a [u8],
}

pub struct Connect<'a> {
    pub protocol: &'a [u8],
    pub version: u8,
    pub flags: u8,
    pub client_id: &'a [u8],
    pub will: Option<Will<'a>>,
    pub username: Option<&'a [u8]>,
    pub password: Option<&'a [u8]>,
}

/// The filters of a SUBSCRIBE, each with its options, or of an UNSUBSCRIBE.
#[derive(Clone, Copy)]
pub struct Topics<'a> {
    reader: Reader<'a>,
    have_options: bool,
}

impl<'a> Iterator for Topics<'a> {
    type Item = (&'a [u8], Option<u8>);

    fn next(&mut self) -> Option<Self::Item> {
        let topic = self.reader.sized(2)?;
        Some((topic, if self.have_options { Some(self.reader.u8()?) } else { None }))
    }
}

#[derive(Default)]
pub enum Content<'a> {
    #[default]
    Nothing,
    Connect(Connect<'a>),
    Connack {
        session_present: bool,
    },
    Publish {
        topic: &'a [u8],
        message: &'a [u8],
    },
    Topics(Topics<'a>),
}

#[derive(Default)]
pub struct Packet<'a> {
    pub id: Option<u16>,
    /// One for each topic in a SUBACK or an UNSUBACK; otherwise one at most.
    pub reasons: &'a [u8],
    pub properties: Properties<'a>,
    pub content: Content<'a>,
}

impl<'a> Packet<'a> {
    /// `version` is that of the flow's latest CONNECT.
    pub fn parse(header: Header, version: u8, body: &'a [u8]) -> Option<Self> {
        let (reader, mut packet) = (&mut Reader::new(body), Self::default());
        let kind = header.kind();
        if (PUBACK..=UNSUBACK).contains(&kind) {
            packet.id = Some(reader.u16()?);
        }
        match kind {
            CONNECT => packet.content = Content::Connect(packet.read_connect(reader)?),
            CONNACK => {
                packet.content = Content::Connack { session_present: reader.u8()? & 1 != 0 };
                packet.reasons = reader.take(1)?;
                packet.properties = properties(reader, version)?;
            }
            PUBLISH => {
                let topic = reader.sized(2)?;
                packet.id = if header.qos() > 0 { Some(reader.u16()?) } else { None };
                packet.properties = properties(reader, version)?;
                packet.content = Content::Publish { topic, message: reader.rest() };
            }
            SUBSCRIBE | UNSUBSCRIBE => {
                packet.properties = properties(reader, version)?;
                let topics = Topics { reader: *reader, have_options: kind == SUBSCRIBE };
                topics.clone().next()?;
                packet.content = Content::Topics(topics);
            }
            SUBACK | UNSUBACK => {
                packet.properties = properties(reader, version)?;
                packet.reasons = reader.rest();
            }
            // Suricata takes a reason without properties for a normal disconnection.
            DISCONNECT if version == VERSION_5 && body.len() == 1 => packet.reasons = &[0],
            PUBACK..=PUBCOMP | DISCONNECT | AUTH if version == VERSION_5 => {
                // Both are left out where all is well.
                packet.reasons = reader.take(1).unwrap_or(&[0]);
                if !reader.is_empty() {
                    packet.properties = properties(reader, version)?;
                }
            }
            _ => {}
        }
        Some(packet)
    }

    fn read_connect(&mut self, reader: &mut Reader<'a>) -> Option<Connect<'a>> {
        let protocol = reader.sized(2)?;
        let [version, flags, _keep_alive @ ..] = reader.array::<4>()?;
        self.properties = properties(reader, version)?;
        let client_id = reader.sized(2)?;
        let will = match flags & HAS_WILL {
            0 => None,
            _ => Some(Will {
                properties: properties(reader, version)?,
                topic: reader.sized(2)?,
                message: reader.sized(2)?,
            }),
        };
        let username = if flags & HAS_USERNAME != 0 { Some(reader.sized(2)?) } else { None };
        let password = if flags & HAS_PASSWORD != 0 { Some(reader.sized(2)?) } else { None };
        Some(Connect { protocol, version, flags, client_id, will, username, password })
    }

    pub fn connect(self) -> Option<Connect<'a>> {
        if let Content::Connect(connect) = self.content { Some(connect) } else { None }
    }

    pub fn has_too_many_properties(&self) -> bool {
        let in_will = |connect: &Connect<'_>| connect.will.as_ref().is_some_and(|will| will.properties.too_many);
        self.properties.too_many || matches!(&self.content, Content::Connect(connect) if in_will(connect))
    }
}

fn properties<'a>(reader: &mut Reader<'a>, version: u8) -> Option<Properties<'a>> {
    if version == VERSION_5 { Properties::read(reader) } else { Some(Properties::default()) }
}
