//! Messages for one topic, as they lie in the spool.
//!
//! A heading of 17 bytes comes first: the length of the body, the number of messages and the body's CRC-32, the topic in
//! one byte, and the CRC-32 of those. Each message is the length of its key in one byte, that of its value, the key and
//! the value. All other numbers are of 32 bits, with the low byte first.

use crate::Topic;

pub const HEADING: usize = 17;

#[derive(Clone, Copy)]
pub struct Heading {
    pub length: u32,
    pub messages: u32,
    checksum: u32,
    topic: Topic,
}

impl Heading {
    /// `None` if it is damaged.
    pub fn parse(bytes: &[u8; HEADING]) -> Option<Self> {
        let number = |at: usize| bytes[at..].first_chunk().copied().map(u32::from_le_bytes);
        let topic = *Topic::ALL.get(usize::from(bytes[12]))?;
        let heading = Self { length: number(0)?, messages: number(4)?, checksum: number(8)?, topic };
        (number(13)? == crc32fast::hash(&bytes[..13])).then_some(heading)
    }
}

#[derive(Debug, PartialEq, Eq)]
pub struct Batch {
    pub topic: Topic,
    count: u32,
    body: Vec<u8>,
}

impl Batch {
    pub fn new(topic: Topic) -> Self {
        Self { topic, count: 0, body: Vec::new() }
    }

    /// Keys are ids and numbers, and no record comes near 4 GiB.
    pub fn push(&mut self, key: &[u8], value: &[u8]) {
        debug_assert!(u8::try_from(key.len()).is_ok() && u32::try_from(value.len()).is_ok());
        self.body.push(key.len() as u8);
        for part in [&(value.len() as u32).to_le_bytes(), key, value] {
            self.body.extend_from_slice(part);
        }
        self.count += 1;
    }

    pub fn count(&self) -> u32 {
        self.count
    }

    /// Each one's key and value.
    pub fn messages(&self) -> impl Iterator<Item = (&[u8], &[u8])> {
        let mut rest = &self.body[..];
        std::iter::from_fn(move || {
            let (&[key, a, b, c, d], after) = rest.split_first_chunk()?;
            let (key, after) = after.split_at_checked(key.into())?;
            let (value, after) = after.split_at_checked(u32::from_le_bytes([a, b, c, d]) as usize)?;
            rest = after;
            Some((key, value))
        })
    }

    pub(super) fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(HEADING + self.body.len());
        bytes.extend([self.body.len() as u32, self.count, crc32fast::hash(&self.body)].map(u32::to_le_bytes).concat());
        bytes.push(self.topic as u8);
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        bytes.extend_from_slice(&self.body);
        bytes
    }

    /// `None` if the body is damaged.
    pub(super) fn from_parts(heading: Heading, body: Vec<u8>) -> Option<Self> {
        (crc32fast::hash(&body) == heading.checksum).then_some(Self {
            topic: heading.topic,
            count: heading.messages,
            body,
        })
    }
}
