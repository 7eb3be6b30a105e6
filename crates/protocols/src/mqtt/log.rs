//! The `mqtt` record.

use super::packet::{
    CONNACK, CONNECT_FLAGS, Connect, Content, HEADER_FLAGS, Packet, SUBACK, TYPES, Topics, UNASSIGNED, UNSUBACK,
};
use super::properties::{Properties, Property};
use super::{Exchange, Message};
use crate::field::name_of;
use crate::{BadOption, Configure, Options, Record};

pub struct LogStyle {
    passwords: bool,
    /// The most bytes logged of one string.
    string_limit: usize,
}

impl Configure for LogStyle {
    fn configure(options: &dyn Options) -> Result<Self, BadOption> {
        Ok(Self {
            passwords: options.flag("passwords", Self::DEFAULT.passwords)?,
            string_limit: match options.size("string-log-limit", Self::DEFAULT.string_limit)? {
                0 => usize::MAX,
                limit => limit,
            },
        })
    }
}

impl LogStyle {
    pub const DEFAULT: Self = Self { passwords: true, string_limit: 1024 };

    pub fn write(&self, exchange: &Exchange, out: &mut Record<'_>) {
        out.object("mqtt", |out| {
            // A type is a key, so a retransmission is left out.
            let mut written = 1_u16 << UNASSIGNED;
            for message in &exchange.messages {
                let kind = message.header.kind();
                if let Some(name) = name_of(TYPES, kind).filter(|_| written & 1 << kind == 0) {
                    out.object(name, |out| self.message(message, exchange.version, out));
                }
                written |= 1 << kind;
            }
        });
    }

    fn message(&self, message: &Message, version: u8, out: &mut Record<'_>) {
        out.number("qos", message.header.qos());
        flags(HEADER_FLAGS, message.header.0, out);
        match message.packet(version) {
            Some(packet) => self.packet(message.header.kind(), &packet, out),
            None => {
                out.flag("truncated", true);
                out.number("skipped_length", message.skipped);
            }
        }
    }

    fn packet(&self, kind: u8, packet: &Packet<'_>, out: &mut Record<'_>) {
        packet.id.into_iter().for_each(|id| out.number("message_id", id));
        match &packet.content {
            Content::Nothing => {}
            Content::Connect(connect) => self.connect(connect, out),
            Content::Connack { session_present } => out.flag("session_present", *session_present),
            Content::Publish { topic, message } => {
                self.string("topic", topic, out);
                self.string("message", message, out);
            }
            Content::Topics(topics) => out.array("topics", |out| self.topics(*topics, out)),
        }
        let all = |out: &mut Record<'_>| packet.reasons.iter().for_each(|&code| out.number("", code));
        match (kind, packet.reasons) {
            (SUBACK, _) => out.array("qos_granted", all),
            (_, []) => {}
            (UNSUBACK, _) => out.array("reason_codes", all),
            (CONNACK, &[code, ..]) => out.number("return_code", code),
            (_, &[code, ..]) => out.number("reason_code", code),
        }
        packet.properties.log(self, out);
    }

    fn connect(&self, connect: &Connect<'_>, out: &mut Record<'_>) {
        self.string("protocol_string", connect.protocol, out);
        out.number("protocol_version", connect.version);
        self.string("client_id", connect.client_id, out);
        out.object("flags", |out| flags(CONNECT_FLAGS, connect.flags, out));
        if let Some(username) = connect.username {
            self.string("username", username, out);
        }
        if let Some(password) = connect.password.filter(|_| self.passwords) {
            out.text("password", password);
        }
        if let Some(will) = &connect.will {
            out.object("will", |out| {
                self.string("topic", will.topic, out);
                self.string("message", will.message, out);
                will.properties.log(self, out);
            });
        }
    }

    /// The topics of a SUBSCRIBE share one limit.
    fn topics(&self, topics: Topics<'_>, out: &mut Record<'_>) {
        let mut room = self.string_limit;
        for (topic, options) in topics {
            let Some(options) = options else {
                self.string("", topic, out);
                continue;
            };
            out.object("", |out| {
                limited("topic", topic, room, out);
                out.number("qos", options);
            });
            let Some(left) = room.checked_sub(topic.len()) else { break };
            room = left;
        }
    }

    pub fn string(&self, key: &str, value: &[u8], out: &mut Record<'_>) {
        limited(key, value, self.string_limit, out);
    }
}

fn limited(key: &str, value: &[u8], limit: usize, out: &mut Record<'_>) {
    match value.split_at_checked(limit) {
        Some((kept, cut @ [_, ..])) => {
            let plural = if cut.len() == 1 { "" } else { "s" };
            out.text(key, [kept, format!("[truncated {} additional byte{plural}]", cut.len()).as_bytes()].concat());
        }
        _ => out.text(key, value),
    }
}

fn flags(names: &[(&str, u64)], bits: u8, out: &mut Record<'_>) {
    names.iter().for_each(|&(name, bit)| out.flag(name, u64::from(bits) & bit != 0));
}

impl Properties<'_> {
    fn log(self, style: &LogStyle, out: &mut Record<'_>) {
        if self.is_empty() {
            return;
        }
        out.object("properties", |out| {
            let mut written = 0_u64;
            for (id, property) in self.known() {
                match property {
                    _ if written & 1 << id != 0 => {}
                    Property::Number(name, value) => out.number(name, value),
                    Property::Text(name, value) => style.string(name, value, out),
                    Property::User(..) | Property::Unknown => {}
                }
                written |= 1 << id;
            }
            out.unless_empty(|out| out.array("user_properties", |out| self.log_pairs(style, out)));
        });
    }

    fn log_pairs(self, style: &LogStyle, out: &mut Record<'_>) {
        for (_, property) in self.known() {
            if let Property::User(key, value) = property {
                out.object("", |out| {
                    style.string("key", key, out);
                    style.string("value", value, out);
                });
            }
        }
    }
}
