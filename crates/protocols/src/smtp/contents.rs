//! What is kept of a message for rules and logs.

use super::events;
use crate::TxMeta;

/// The most bytes of recipients, headers, attachment names and URLs that one mail keeps.
const MAX_KEPT: usize = 1 << 20;
/// What each kept value counts for besides its bytes.
const KEPT_OVERHEAD: usize = 32;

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

#[derive(Default)]
pub struct Contents {
    /// The outermost ones, each under its name in [`HEADERS`].
    pub headers: Vec<(&'static str, Box<[u8]>)>,
    pub attachments: Vec<Box<[u8]>>,
    pub urls: Vec<Box<[u8]>>,
    pub body_md5: Option<[u8; 16]>,
    kept: usize,
}

impl Contents {
    pub fn headers(&self, name: &'static str) -> impl Iterator<Item = &[u8]> {
        self.headers.iter().filter(move |header| header.0 == name).map(|header| &*header.1)
    }

    pub fn header(&self, name: &'static str) -> Option<&[u8]> {
        self.headers(name).next()
    }

    /// A copy of `value`, if the mail has room for it.
    pub fn keep(&mut self, value: &[u8], meta: &mut TxMeta) -> Option<Box<[u8]>> {
        let kept = self.kept + value.len() + KEPT_OVERHEAD;
        if kept > MAX_KEPT {
            meta.raise(events::MAIL_TOO_COMPLEX);
            return None;
        }
        self.kept = kept;
        Some(value.into())
    }
}
