//! What rules and logs see of a mail.

use flow::{Direction, PerDirection};

use super::events;
use super::log::{self, Style};
use super::mail::{Mail, Stage};
use crate::zeek::{Notes, Scribe};
use crate::{Field, Record, Transaction, Tx};

const DATA: u8 = Stage::Data as u8;

macro_rules! header {
    ($keyword:literal, $name:literal) => {
        Field::<Mail>::bytes($keyword, concat!("The mail's ", $name, " header"), |tx, _, out| {
            out.extend(tx.contents.header($name))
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
        Field::<Self>::bytes("email.received", "Each received header", |tx, _, out| {
            out.extend(tx.contents.headers("received"))
        })
        .to_server(DATA)
        .multi(),
        Field::<Self>::bytes("email.url", "Each URL in the mail's text and attachments", |tx, _, out| {
            out.extend(&tx.contents.urls)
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
