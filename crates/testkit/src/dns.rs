//! DNS messages with one question.

use std::net::IpAddr;

use crate::length_16;

pub const A: u16 = 1;
pub const CNAME: u16 = 5;
pub const TXT: u16 = 16;
pub const AAAA: u16 = 28;

const INTERNET: u16 = 1;

pub fn query(id: u16, name: &str, kind: u16) -> Vec<u8> {
    message(id, 0x0100, name, kind, &[])
}

/// A reply with one answer for each piece of record data. With none, the name does not exist.
pub fn reply(id: u16, name: &str, kind: u16, answers: &[&[u8]]) -> Vec<u8> {
    message(id, if answers.is_empty() { 0x8183 } else { 0x8180 }, name, kind, answers)
}

/// A reply with one A or AAAA answer.
pub fn address_reply(id: u16, name: &str, address: &str) -> Vec<u8> {
    match address.parse().expect("an IP address") {
        IpAddr::V4(address) => reply(id, name, A, &[&address.octets()]),
        IpAddr::V6(address) => reply(id, name, AAAA, &[&address.octets()]),
    }
}

/// A name as labels with their lengths.
pub fn name(text: &str) -> Vec<u8> {
    let labels = text.split('.').filter(|label| !label.is_empty());
    labels.flat_map(|label| [label.len() as u8].into_iter().chain(label.bytes())).chain([0]).collect()
}

/// A message with the length that precedes it over TCP.
pub fn over_tcp(message: &[u8]) -> Vec<u8> {
    [&length_16(message.len()), message].concat()
}

fn message(id: u16, flags: u16, asked: &str, kind: u16, answers: &[&[u8]]) -> Vec<u8> {
    const POINTER_TO_QUESTION: u16 = 0xc00c;
    const TTL: u16 = 300;
    let mut message = [id, flags, 1, answers.len() as u16, 0, 0].map(u16::to_be_bytes).concat();
    message.extend(name(asked));
    message.extend([kind, INTERNET].map(u16::to_be_bytes).concat());
    for data in answers {
        message.extend([POINTER_TO_QUESTION, kind, INTERNET, 0, TTL].map(u16::to_be_bytes).concat());
        message.extend(length_16(data.len()).iter().chain(*data));
    }
    message
}
