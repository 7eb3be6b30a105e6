//! One mail: its envelope, what was learnt from its message, and its keywords and events.

use std::sync::Arc;

use flow::{Direction, PerDirection};

use super::log::{self, Style};
use super::mime::Message;
use super::settings::Settings;
use super::zeek::Attempts;
use crate::zeek::{Notes, Scribe};
use crate::{Field, Record, Transaction, Tx};

/// The most bytes of recipients, headers, attachment names and URLs that one mail keeps.
const MAX_KEPT: usize = 1 << 20;
/// What each kept value counts for besides its bytes.
const KEPT_OVERHEAD: usize = 32;

pub mod events {
    macro_rules! events {
        ($($name:ident)*) => {
            $(pub const $name: &str = stringify!($name);)*
            pub const ALL: &[&str] = &[$($name),*];
        };
    }

    // Some are never raised, here or by Suricata 8, but its event rules name them.
    events! {
        INVALID_REPLY UNABLE_TO_MATCH_REPLY_WITH_REQUEST MAX_COMMAND_LINE_LEN_EXCEEDED MAX_REPLY_LINE_LEN_EXCEEDED
        INVALID_PIPELINED_SEQUENCE BDAT_CHUNK_LEN_EXCEEDED INVALID_BDAT NO_SERVER_WELCOME_MESSAGE TLS_REJECTED
        DATA_COMMAND_REJECTED FAILED_PROTOCOL_CHANGE DUPLICATE_FIELDS UNPARSABLE_CONTENT TRUNCATED_LINE
        MIME_PARSE_FAILED MIME_MALFORMED_MSG MIME_INVALID_BASE64 MIME_INVALID_QP MIME_LONG_LINE MIME_LONG_ENC_LINE
        MIME_LONG_HEADER_NAME MIME_LONG_HEADER_VALUE MIME_LONG_BOUNDARY MIME_LONG_FILENAME MAIL_TOO_COMPLEX
    }
}

/// The headers that rules and logs can ask for. Others are not kept.
pub const HEADERS: [&str; 19] = [
    "from",
    "to",
    "cc",
    "reply-to",
    "bcc",
    "message-id",
    "subject",
    "x-mailer",
    "user-agent",
    "received",
    "x-originating-ip",
    "in-reply-to",
    "references",
    "importance",
    "priority",
    "sensitivity",
    "organization",
    "content-md5",
    "date",
];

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
    /// The outermost ones, each under its name in [`HEADERS`].
    pub headers: Vec<(&'static str, Box<[u8]>)>,
    pub attachments: Vec<Box<[u8]>>,
    pub urls: Vec<Box<[u8]>>,
    pub body_md5: Option<[u8; 16]>,
    /// Kept for Zeek's logs alone.
    pub attempts: Option<Box<Attempts>>,
    kept: usize,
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

    pub fn headers(&self, name: &'static str) -> impl Iterator<Item = &[u8]> {
        self.headers.iter().filter(move |header| header.0 == name).map(|header| &*header.1)
    }

    pub fn header(&self, name: &'static str) -> Option<&[u8]> {
        self.headers(name).next()
    }
}

impl Tx<Mail> {
    /// A copy of `value`, if the mail has room for it.
    pub fn keep(&mut self, value: &[u8]) -> Option<Box<[u8]>> {
        let kept = self.kept + value.len() + KEPT_OVERHEAD;
        if kept > MAX_KEPT {
            self.meta.raise(events::MAIL_TOO_COMPLEX);
            return None;
        }
        self.kept = kept;
        Some(value.into())
    }
}

const DATA: u8 = Stage::Data as u8;

macro_rules! header {
    ($keyword:literal, $name:literal) => {
        Field::<Mail>::bytes($keyword, concat!("The mail's ", $name, " header"), |tx, _, out| {
            out.extend(tx.header($name))
        })
        .to_server(DATA)
    };
}

impl Transaction for Mail {
    type LogStyle = Style;

    const FIELDS: &'static [Field<Self>] = &[
        Field::<Self>::bytes("smtp.helo", "The name in HELO or EHLO", |tx, _, out| out.extend(&tx.helo)).to_server(0),
        Field::<Self>::bytes("smtp.mail_from", "The sender", |tx, _, out| out.extend(&tx.sender)).to_server(0),
        Field::<Self>::bytes("smtp.rcpt_to", "Each recipient", |tx, _, out| out.extend(&tx.recipients))
            .to_server(0)
            .multi(),
        header!("email.from", "from"),
        header!("email.to", "to"),
        header!("email.cc", "cc"),
        header!("email.subject", "subject"),
        header!("email.date", "date"),
        header!("email.message_id", "message-id"),
        header!("email.x_mailer", "x-mailer"),
        Field::<Self>::bytes("email.received", "Each received header", |tx, _, out| out.extend(tx.headers("received")))
            .to_server(DATA)
            .multi(),
        Field::<Self>::bytes("email.url", "Each URL in the mail's text and attachments", |tx, _, out| {
            out.extend(&tx.urls)
        })
        .to_server(DATA)
        .multi(),
    ];
    const EVENTS: &'static [&'static str] = events::ALL;
    const STAGES: PerDirection<&'static [&'static str]> = PerDirection::new(
        &["request_started", "request_data", "request_complete"],
        &["response_started", "response_data", "response_complete"],
    );
    const FILES: PerDirection<Option<u8>> = PerDirection::new(Some(DATA), None);
    const LOG: Option<(&'static str, &'static str)> = Some(("smtp", "smtp"));

    fn progress(&self, direction: Direction) -> u8 {
        self.stage[direction] as u8
    }

    fn log(tx: &Tx<Self>, style: &Style, _: usize, out: &mut Record<'_>) {
        out.number("tx_id", tx.meta.id);
        log::write(tx, style, out);
    }

    fn tabulate(tx: &Tx<Self>, notes: &mut Notes, scribe: &mut Scribe<'_>) {
        super::zeek::tabulate(tx, notes, scribe);
    }

    fn describe(tx: &Tx<Self>, out: &mut Record<'_>) {
        log::write(tx, &Style::default(), out);
    }
}
