//! The properties of version 5.

use crate::framing::Reader;

pub const LONGEST_INTEGER: usize = 4;
/// The most that are logged from one list.
const MAX_PROPERTIES: usize = 256;

#[derive(Clone, Copy)]
enum Form {
    /// A number of this many bytes.
    Fixed(usize),
    Variable,
    Text,
    Pair,
}

fn definition(id: u8) -> Option<(&'static str, Form)> {
    use Form::{Fixed, Pair, Text, Variable};
    Some(match id {
        1 => ("payload_format_indicator", Fixed(1)),
        2 => ("message_expiry_interval", Fixed(4)),
        3 => ("content_type", Text),
        8 => ("response_topic", Text),
        9 => ("correlation_data", Text),
        11 => ("subscription_identifier", Variable),
        17 => ("session_expiry_interval", Fixed(4)),
        18 => ("assigned_client_identifier", Text),
        19 => ("server_keep_alive", Fixed(2)),
        21 => ("authentication_method", Text),
        22 => ("authentication_data", Text),
        23 => ("request_problem_information", Fixed(1)),
        24 => ("will_delay_interval", Fixed(4)),
        25 => ("request_response_information", Fixed(1)),
        26 => ("response_information", Text),
        28 => ("server_reference", Text),
        31 => ("reason_string", Text),
        33 => ("receive_maximum", Fixed(2)),
        34 => ("topic_alias_maximum", Fixed(2)),
        35 => ("topic_alias", Fixed(2)),
        36 => ("maximum_qos", Fixed(1)),
        37 => ("retain_available", Fixed(1)),
        38 => ("user_properties", Pair),
        39 => ("maximum_packet_size", Fixed(4)),
        40 => ("wildcard_subscription_available", Fixed(1)),
        41 => ("subscription_identifier_available", Fixed(1)),
        42 => ("shared_subscription_available", Fixed(1)),
        _ => return None,
    })
}

pub enum Property<'a> {
    Unknown,
    Number(&'static str, usize),
    Text(&'static str, &'a [u8]),
    User(&'a [u8], &'a [u8]),
}

fn next<'a>(reader: &mut Reader<'a>) -> Option<(u8, Property<'a>)> {
    let id = reader.u8()?;
    let property = match definition(id) {
        None => Property::Unknown,
        Some((name, Form::Fixed(width))) => {
            Property::Number(name, reader.take(width)?.iter().fold(0, |value, &byte| value << 8 | usize::from(byte)))
        }
        Some((name, Form::Variable)) => Property::Number(name, variable_integer(reader)?),
        Some((name, Form::Text)) => Property::Text(name, reader.sized(2)?),
        Some((_, Form::Pair)) => Property::User(reader.sized(2)?, reader.sized(2)?),
    };
    Some((id, property))
}

/// A list that has been checked.
#[derive(Clone, Copy, Default)]
pub struct Properties<'a> {
    list: &'a [u8],
    pub too_many: bool,
}

impl<'a> Properties<'a> {
    pub fn read(reader: &mut Reader<'a>) -> Option<Self> {
        let length = variable_integer(reader)?;
        let list = reader.take(length)?;
        let (mut rest, mut count) = (Reader::new(list), 0);
        while !rest.is_empty() {
            count += usize::from(!matches!(next(&mut rest)?.1, Property::Unknown));
        }
        Some(Self { list, too_many: count > MAX_PROPERTIES })
    }

    pub fn is_empty(self) -> bool {
        self.list.is_empty()
    }

    pub fn known(self) -> impl Iterator<Item = (u8, Property<'a>)> {
        let mut reader = Reader::new(self.list);
        let all = std::iter::from_fn(move || next(&mut reader));
        all.filter(|(_, property)| !matches!(property, Property::Unknown)).take(MAX_PROPERTIES)
    }
}

pub fn variable_integer(reader: &mut Reader<'_>) -> Option<usize> {
    let last = reader.rest().iter().take(LONGEST_INTEGER).position(|byte| byte & 0x80 == 0)?;
    Some(reader.take(last + 1)?.iter().rfold(0, |value, &byte| value << 7 | usize::from(byte & 0x7f)))
}
