//! One mail: its envelope, and how far it has come.

use std::ops::Range;
use std::sync::Arc;

use flow::{Direction, PerDirection};

use super::contents::Contents;
use super::mime::Message;
use super::settings::Settings;
use crate::Tx;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Stage {
    #[default]
    Envelope,
    Data,
    Complete,
}

#[derive(Default)]
pub struct Mail {
    pub stage: PerDirection<Stage>,
    pub helo: Option<Arc<[u8]>>,
    pub sender: Option<Box<[u8]>>,
    pub recipients: Vec<Box<[u8]>>,
    /// The message while it arrives.
    pub message: Option<Box<Message>>,
    /// Whether a message has been announced that is taken apart as MIME.
    pub has_email: bool,
    pub contents: Contents,
    /// Kept for Zeek's logs alone.
    pub attempts: Option<Box<Attempts>>,
}

impl Mail {
    pub fn new(helo: Option<Arc<[u8]>>) -> Self {
        Self { helo, ..Self::default() }
    }

    /// Whether the client is still sending it.
    pub fn is_open(&self) -> bool {
        self.stage[Direction::ToServer] != Stage::Complete
    }

    pub fn start_message(&mut self, settings: &Settings) {
        self.stage[Direction::ToServer] = Stage::Data;
        self.has_email = settings.decode_mime;
        self.message = Some(Box::new(Message::new(settings)));
    }
}

impl Tx<Mail> {
    /// A copy of `value`, if the mail has room for it.
    pub fn keep(&mut self, value: &[u8]) -> Option<Box<[u8]>> {
        self.data.contents.keep(value, &mut self.meta)
    }
}

/// The most abandoned envelopes that one mail keeps. Later ones are logged as part of the mail.
const MAX_ABANDONED: usize = 64;

/// What the client has asked for since its last closing dot.
#[derive(Default)]
pub struct Envelope {
    pub sender: Option<Box<[u8]>>,
    /// Its places among the mail's recipients.
    pub recipients: Range<usize>,
    pub last_reply: Vec<u8>,
}

/// A client that is refused may send its message all the same, and then start over. To the server that is all one mail,
/// but each attempt gets a row.
#[derive(Default)]
pub struct Attempts {
    pub current: Envelope,
    pub abandoned: Vec<Envelope>,
    pub starts_tls: bool,
}

impl Attempts {
    /// Ends an attempt, by when the mail had that many recipients.
    pub fn abandon(&mut self, recipients: usize) {
        if self.abandoned.len() < MAX_ABANDONED {
            let next = Envelope { recipients: recipients..recipients, ..Envelope::default() };
            self.current.recipients.end = recipients;
            self.abandoned.push(std::mem::replace(&mut self.current, next));
        }
    }
}
