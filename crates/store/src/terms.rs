//! How an event's facts are spelled in the full-text index.
//!
//! Terms only narrow a search; each candidate is then tested. So traffic that imitates a term costs
//! a little time and changes no answer. An event is taken out of the index by spelling its terms
//! again, so a change to them, or to the facts, needs a migration that rebuilds the index.

use std::net::IpAddr;

use ipnet::IpNet;

use crate::facts::Facts;

/// What a term stands for, and the letter that says so.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Field {
    Kind = b't',
    Sensor = b'h',
    Src = b's',
    Dest = b'd',
    SrcPort = b'p',
    DestPort = b'q',
    Flow = b'f',
    Rule = b'r',
    Severity = b'v',
}

/// Keeps the terms of fields apart from ordinary words.
const SIGIL: char = '§';
/// A network is looked up as its parts when it has at most two to the power of this.
const MAX_SPLIT: u8 = 5;

/// The prefix lengths under which an address is filed.
fn levels(address: IpAddr) -> &'static [u8] {
    if address.is_ipv4() { &[8, 16, 24, 32] } else { &[16, 32, 48, 64, 128] }
}

fn push(out: &mut String, field: Field, bytes: impl IntoIterator<Item = u8>) {
    out.push(SIGIL);
    out.push(char::from(field as u8));
    let digits = bytes.into_iter().flat_map(|byte| [byte >> 4, byte & 15]);
    out.extend(digits.map(|digit| char::from(b'a' + digit)));
    out.push(' ');
}

pub fn push_name(out: &mut String, field: Field, name: &str) {
    push(out, field, name.bytes().map(|byte| byte.to_ascii_lowercase()));
}

pub fn push_number(out: &mut String, field: Field, number: u64) {
    push(out, field, number.to_be_bytes().into_iter().skip_while(|byte| *byte == 0));
}

fn push_prefix(out: &mut String, field: Field, address: IpAddr, length: u8) {
    let bytes = usize::from(length / 8);
    match address {
        IpAddr::V4(address) => push(out, field, address.octets().into_iter().take(bytes)),
        IpAddr::V6(address) => push(out, field, address.octets().into_iter().take(bytes).chain([6])),
    }
}

/// Terms of which every address in the network has one. A very wide network has none.
pub fn push_network(out: &mut String, field: Field, network: IpNet) {
    let (levels, length) = (levels(network.addr()), network.prefix_len());
    let finer = levels.iter().find(|level| (length..=length + MAX_SPLIT).contains(level));
    if let Some(parts) = finer.and_then(|level| network.subnets(*level).ok()) {
        parts.for_each(|part| push_prefix(out, field, part.network(), part.prefix_len()));
    } else if let Some(coarser) = levels.iter().rfind(|level| **level < length) {
        push_prefix(out, field, network.addr(), *coarser);
    }
}

/// Whether the index takes this character as part of a word.
pub fn is_in_word(character: char) -> bool {
    character.is_ascii_alphanumeric() || !character.is_ascii()
}

/// All of an event's terms, as text for the index to split.
pub fn of(facts: &Facts) -> String {
    let mut out = String::with_capacity(facts.text.len() + 192);
    push_name(&mut out, Field::Kind, &facts.kind);
    if !facts.sensor.is_empty() {
        push_name(&mut out, Field::Sensor, &facts.sensor);
    }
    for field in [Field::Src, Field::Dest] {
        if let Some(address) = address(facts, field) {
            levels(address).iter().for_each(|length| push_prefix(&mut out, field, address, *length));
        }
    }
    for field in [Field::SrcPort, Field::DestPort, Field::Flow, Field::Rule, Field::Severity] {
        number(facts, field).into_iter().for_each(|number| push_number(&mut out, field, number));
    }
    out + &facts.text
}

pub fn address(facts: &Facts, field: Field) -> Option<IpAddr> {
    if field == Field::Src { facts.src } else { facts.dest }
}

pub fn name(facts: &Facts, field: Field) -> &str {
    if field == Field::Kind { &facts.kind } else { &facts.sensor }
}

pub fn number(facts: &Facts, field: Field) -> Option<u64> {
    match field {
        Field::SrcPort => facts.src_port,
        Field::DestPort => facts.dest_port,
        Field::Flow => facts.flow,
        Field::Rule => facts.rule.map(|rule| rule.sid.into()),
        Field::Severity => facts.rule.map(|rule| rule.severity.into()),
        Field::Kind | Field::Sensor | Field::Src | Field::Dest => None,
    }
}
