//! The facts in an EVE record that it can be found by.

use std::borrow::Cow;
use std::fmt;
use std::net::IpAddr;

use serde::Deserialize;
use serde::de::{DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};

use crate::EventId;

/// How much of one event's text can be searched.
const MAX_TEXT: usize = 64 << 10;

#[derive(Debug, Default)]
pub(crate) struct Facts {
    /// The first id of the event's microsecond.
    pub time: EventId,
    pub kind: String,
    pub sensor: String,
    pub src: Option<IpAddr>,
    pub dest: Option<IpAddr>,
    pub src_port: Option<u64>,
    pub dest_port: Option<u64>,
    pub flow: Option<u64>,
    pub rule: Option<Rule>,
    /// The record's strings in lower case, one on each line.
    pub text: String,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Rule {
    pub gid: u32,
    pub sid: u32,
    pub severity: u8,
}

impl Default for Rule {
    fn default() -> Self {
        Self { gid: 1, sid: 0, severity: 3 }
    }
}

impl Facts {
    pub fn parse(json: &str) -> Result<Self, String> {
        let mut found = Found { facts: Self { text: String::with_capacity(256), ..Self::default() }, time: None };
        let mut input = serde_json::Deserializer::from_str(json);
        let walked = Walk { found: &mut found, place: Place::Outside, key: "" }.deserialize(&mut input);
        walked.and_then(|()| input.end()).map_err(|error| format!("it is not JSON ({error})"))?;
        let Found { facts, time } = found;
        let time = time.ok_or("it has no valid timestamp")?;
        if EventId::at(time).time().as_microsecond() != time.as_microsecond() {
            return Err("its timestamp is not between 1970 and 2200".into());
        }
        if facts.kind.is_empty() {
            return Err("it has no event_type".into());
        }
        Ok(Self { time: EventId::at(time), ..facts })
    }

    /// The rule, if this is its alert. Other records, such as drops, may name a rule too.
    pub fn alert(&self) -> Option<Rule> {
        (self.kind == "alert").then(|| self.rule.unwrap_or_default())
    }

    fn add_text(&mut self, text: &str) {
        let text = &text[..text.floor_char_boundary(MAX_TEXT.saturating_sub(self.text.len()))];
        if text.is_ascii() {
            let start = self.text.len();
            self.text.push_str(text);
            self.text[start..].make_ascii_lowercase();
        } else {
            self.text.push_str(&text.to_lowercase());
        }
        if !text.is_empty() {
            self.text.push('\n');
        }
    }
}

/// Members that nobody looks for by word: encoded bytes, counters, flags and dates.
#[rustfmt::skip]
fn is_unsearched(key: &str) -> bool {
    matches!(key, "payload" | "packet" | "packet_info" | "http_request_body" | "http_response_body" | "payload_base64"
        | "certificate" | "chain" | "string" | "stats" | "flow" | "netflow" | "tcp" | "flags" | "pkt_src" | "direction"
        | "ts_progress" | "tc_progress" | "created_at" | "updated_at" | "rule")
}

struct Found {
    facts: Facts,
    time: Option<jiff::Timestamp>,
}

/// The object that a value is a member of.
#[derive(Clone, Copy)]
enum Place {
    Outside,
    Record,
    Alert,
    Deeper,
}

/// Visits a value without building it. A member of an unexpected type is passed over.
struct Walk<'a> {
    found: &'a mut Found,
    place: Place,
    key: &'a str,
}

#[derive(Deserialize)]
struct Key<'a>(#[serde(borrow)] Cow<'a, str>);

impl<'de> DeserializeSeed<'de> for Walk<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<(), D::Error> {
        if is_unsearched(self.key) { IgnoredAny::deserialize(input).map(drop) } else { input.deserialize_any(self) }
    }
}

impl<'de> Visitor<'de> for Walk<'_> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("any value")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<(), A::Error> {
        let place = match (self.place, self.key) {
            (Place::Outside, _) => Place::Record,
            (Place::Record, "alert") => Place::Alert,
            _ => Place::Deeper,
        };
        while let Some(Key(key)) = members.next_key()? {
            members.next_value_seed(Walk { found: self.found, place, key: &key })?;
        }
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        while items.next_element_seed(Walk { found: self.found, place: Place::Deeper, key: "" })?.is_some() {}
        Ok(())
    }

    fn visit_str<E>(self, text: &str) -> Result<(), E> {
        let facts = &mut self.found.facts;
        match (self.place, self.key) {
            (Place::Record, "timestamp") => self.found.time = text.parse().ok(),
            (Place::Record, "src_ip") => facts.src = text.parse().ok(),
            (Place::Record, "dest_ip") => facts.dest = text.parse().ok(),
            (Place::Record, "host") => text.clone_into(&mut facts.sensor),
            (Place::Record, "event_type") => {
                text.clone_into(&mut facts.kind);
                facts.add_text(text);
            }
            _ => facts.add_text(text),
        }
        Ok(())
    }

    fn visit_u64<E>(self, number: u64) -> Result<(), E> {
        let (facts, short) = (&mut self.found.facts, u32::try_from(number).unwrap_or(u32::MAX));
        match (self.place, self.key) {
            (Place::Record, "src_port") => facts.src_port = Some(number),
            (Place::Record, "dest_port") => facts.dest_port = Some(number),
            (Place::Record, "flow_id") => facts.flow = Some(number),
            (Place::Alert, "gid") => facts.rule.get_or_insert_default().gid = short,
            (Place::Alert, "signature_id") => facts.rule.get_or_insert_default().sid = short,
            (Place::Alert, "severity") => {
                facts.rule.get_or_insert_default().severity = u8::try_from(number).unwrap_or(u8::MAX);
            }
            _ => {}
        }
        Ok(())
    }

    fn visit_i64<E>(self, _: i64) -> Result<(), E> {
        Ok(())
    }

    fn visit_f64<E>(self, _: f64) -> Result<(), E> {
        Ok(())
    }

    fn visit_bool<E>(self, _: bool) -> Result<(), E> {
        Ok(())
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        Ok(())
    }
}
