//! The `smtp` and `email` objects.

use md5::{Digest, Md5};

use super::contents::HEADERS;
use super::mail::Mail;
use crate::framing::text::split_unquoted;
use crate::{BadOption, Configure, Options, Record};

/// The headers that every record has.
const ALWAYS: [&str; 3] = ["from", "to", "cc"];
const EXTENDED: [&str; 5] = ["bcc", "message-id", "subject", "x-mailer", "user-agent"];

#[derive(Default)]
pub struct Style {
    /// Further headers, each with its key.
    headers: Vec<(&'static str, String)>,
    subject_md5: bool,
    body_md5: bool,
}

impl Configure for Style {
    fn configure(options: &dyn Options) -> Result<Self, BadOption> {
        let (mut chosen, hashed) = (options.list("custom"), options.list("md5"));
        if options.flag("extended", false)? && chosen.is_empty() {
            chosen.extend(EXTENDED);
        }
        let key = |name: &str| name.to_ascii_lowercase().replace('-', "_");
        let is_chosen = |name: &&str| !ALWAYS.contains(name) && chosen.iter().any(|chosen| key(chosen) == key(name));
        Ok(Self {
            headers: HEADERS.into_iter().filter(is_chosen).map(|name| (name, key(name))).collect(),
            subject_md5: hashed.contains(&"subject"),
            body_md5: hashed.contains(&"body"),
        })
    }
}

pub fn write(mail: &Mail, style: &Style, out: &mut Record<'_>) {
    out.object("smtp", |out| {
        mail.helo.iter().for_each(|helo| out.text("helo", helo));
        mail.sender.iter().for_each(|sender| out.text("mail_from", sender));
        list("rcpt_to", &mail.recipients, out);
    });
    if !mail.has_email {
        return;
    }
    out.object("email", |out| {
        ALWAYS.into_iter().for_each(|name| header(mail, name, name, out));
        out.word("status", "PARSE_DONE");
        list("attachment", &mail.contents.attachments, out);
        list("url", mail.contents.urls.iter().rev(), out);
        style.headers.iter().for_each(|(name, key)| header(mail, name, key, out));
        if let Some(subject) = mail.contents.header("subject").filter(|_| style.subject_md5) {
            out.hex("subject_md5", &Md5::digest(subject));
        }
        if let Some(digest) = mail.contents.body_md5.filter(|_| style.body_md5) {
            out.hex("body_md5", &digest);
        }
    });
}

fn header(mail: &Mail, name: &'static str, key: &str, out: &mut Record<'_>) {
    let Some(value) = mail.contents.header(name) else { return };
    match name {
        "to" | "cc" | "bcc" => {
            list(key, split_unquoted(value, b',').map(<[u8]>::trim_ascii_start).filter(|item| !item.is_empty()), out);
        }
        "received" => list(key, mail.contents.headers(name), out),
        _ => out.text(key, value),
    }
}

fn list(key: &str, items: impl IntoIterator<Item: AsRef<[u8]>>, out: &mut Record<'_>) {
    out.unless_empty(|out| out.array(key, |out| items.into_iter().for_each(|item| out.text("", item))));
}
