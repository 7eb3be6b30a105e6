//! What each side of an SSH connection says of itself.

use flow::{Direction, PerDirection};
use sha2::{Digest, Sha256};

use crate::framing::Reader;

pub const WAITING_FOR_LINE_END: u8 = 1;
pub const BANNER_DONE: u8 = 2;
/// The length from which a banner is too long, and to which a record cuts its parts.
pub const MAX_BANNER: usize = 256;
pub const COOKIE: usize = 16;

pub const KEY_EXCHANGE_INIT: u8 = 20;
/// The replies that start with the host key: that of a plain exchange, and that of a group exchange.
const KEY_REPLIES: [u8; 2] = [31, 33];

/// `SSH-protocol-software comments`, less the prefix and the comments.
#[derive(Debug)]
pub struct Banner {
    text: Box<[u8]>,
    dash: usize,
}

impl Banner {
    pub fn parse(line: &[u8]) -> Option<Self> {
        let text = line.strip_prefix(b"SSH-")?;
        let dash = memchr::memchr(b'-', text).filter(|&at| at > 0)?;
        let end = memchr::memchr2(b' ', b'\r', &text[dash..]).map_or(text.len(), |at| dash + at);
        Some(Self { text: text[..end].into(), dash })
    }

    pub fn protocol(&self) -> &[u8] {
        &self.text[..self.dash]
    }

    pub fn software(&self) -> &[u8] {
        &self.text[self.dash + 1..]
    }
}

/// The HASSH string of a key exchange message: the sender's key exchanges, ciphers, MACs and compressions.
pub fn algorithms(body: &[u8], direction: Direction) -> Option<Box<[u8]>> {
    let mut reader = Reader::new(body.get(COOKIE..)?);
    let (mut lists, _host_keys) = (vec![reader.sized(4)?], reader.sized(4)?);
    for _ in ["ciphers", "MACs", "compressions"] {
        lists.push(PerDirection::new(reader.sized(4)?, reader.sized(4)?)[direction]);
    }
    Some(lists.join(&b';').into())
}

#[derive(Debug, Default)]
pub struct Side {
    pub progress: u8,
    pub encrypted: bool,
    pub banner: Option<Banner>,
    pub algorithms: Option<Box<[u8]>>,
}

#[derive(Debug)]
pub struct Session {
    pub(super) sides: PerDirection<Side>,
    pub(super) reads_algorithms: bool,
    /// Kept for Zeek's logs alone.
    pub(super) greetings: Option<Box<Greetings>>,
}

impl Session {
    pub(super) fn new(reads_algorithms: bool, zeek: bool) -> Self {
        Self { sides: PerDirection::default(), reads_algorithms, greetings: zeek.then(Box::default) }
    }
}

/// What the two sides said in the clear.
#[derive(Clone, Debug, Default)]
pub struct Greetings {
    pub banners: PerDirection<Option<Box<[u8]>>>,
    pub offers: PerDirection<Option<Box<[u8]>>>,
    pub host_key: Option<[u8; 32]>,
}

impl Greetings {
    pub fn wants(code: u8, direction: Direction) -> bool {
        code == KEY_EXCHANGE_INIT || direction == Direction::ToClient && KEY_REPLIES.contains(&code)
    }

    pub fn banner(&mut self, line: &[u8], direction: Direction) {
        self.banners[direction] = Some(line[..line.len().min(MAX_BANNER)].into());
    }

    pub fn message(&mut self, code: u8, body: &[u8], direction: Direction) {
        if code == KEY_EXCHANGE_INIT {
            self.offers[direction] = body.get(COOKIE..).map(Box::from);
        } else if let Some(key) = Reader::new(body).sized(4) {
            // In a group exchange, 31 brings the group, and the key follows in 33.
            self.host_key = Some(Sha256::digest(key).into());
        }
    }
}
