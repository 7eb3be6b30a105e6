//! `smtp.log`.

use std::net::IpAddr;

use super::mail::{Envelope, Mail};
use crate::framing::text::split_unquoted;
use crate::zeek::{Fuid, List, Memory, Notes, Scribe, Table};
use crate::{Tx, TxMeta};

/// How many mails the connection has delivered.
#[derive(Default)]
struct Delivered(u64);

impl Memory for Delivered {}

/// An envelope's address without its brackets.
fn bare(address: &[u8]) -> &[u8] {
    address.strip_prefix(b"<").and_then(|rest| rest.strip_suffix(b">")).unwrap_or(address)
}

fn addresses(text: &[u8]) -> impl Iterator<Item = IpAddr> {
    let words = text.split(|byte| !byte.is_ascii_hexdigit() && !b".:".contains(byte));
    words.filter_map(|word| str::from_utf8(word).ok()?.parse().ok())
}

/// The host that a Received header says the mail came from.
fn relay(received: &[u8]) -> Option<IpAddr> {
    addresses(received).take(2).last()
}

pub(super) fn tabulate(tx: &Tx<Mail>, notes: &mut Notes, scribe: &mut Scribe<'_>) {
    let Some((attempts, Delivered(delivered))) = tx.attempts.as_deref().zip(notes.of(scribe)) else { return };
    let (depth, current) = (*delivered + 1, &attempts.current);
    if !attempts.abandoned.is_empty() {
        let unsent =
            Tx { meta: TxMeta { started: tx.meta.started, ..TxMeta::default() }, data: Mail::new(tx.helo.clone()) };
        for envelope in &attempts.abandoned {
            write(&unsent, depth, envelope, tx.recipients.get(envelope.recipients.clone()).unwrap_or_default(), scribe);
        }
    }
    write(tx, depth, current, tx.recipients.get(current.recipients.start..).unwrap_or_default(), scribe);
    *delivered += u64::from(tx.has_email);
    scribe.files(&tx.meta.files);
}

fn write(tx: &Tx<Mail>, depth: u64, envelope: &Envelope, recipients: &[Box<[u8]>], scribe: &mut Scribe<'_>) {
    let starts_tls = tx.attempts.as_ref().is_some_and(|attempts| attempts.starts_tls);
    if envelope.sender.is_none() && recipients.is_empty() && tx.contents.headers.is_empty() && !starts_tls {
        return;
    }
    let connection = scribe.connection;
    let mailboxes =
        |name| tx.contents.headers(name).flat_map(|list| split_unquoted(list, b',')).map(<[u8]>::trim_ascii);
    // Each relay puts its header above the earlier ones.
    let received = |age: usize| {
        tx.contents.headers("received").count().checked_sub(age).and_then(|at| tx.contents.headers("received").nth(at))
    };
    scribe.row(Table::Smtp, tx.meta.started, |row| {
        row.put(depth).put(tx.helo.as_deref()).put(envelope.sender.as_deref().map(bare));
        row.put(List::unless_empty(recipients.iter().map(|recipient| bare(recipient))));
        row.put(tx.contents.header("date")).put(tx.contents.header("from"));
        row.put(List::unless_empty(mailboxes("to"))).put(List::unless_empty(mailboxes("cc")));
        for name in ["reply-to", "message-id", "in-reply-to", "subject"] {
            row.put(tx.contents.header(name));
        }
        row.put(tx.contents.header("x-originating-ip").and_then(|text| addresses(text).next()));
        row.put(received(1)).put(received(2)).put(Some(&envelope.last_reply[..]).filter(|reply| !reply.is_empty()));
        let ends = [connection.server, connection.client].map(|end| end.address.to_ip());
        row.put(List(ends.into_iter().chain(tx.contents.headers("received").filter_map(relay))));
        row.put(tx.contents.header("x-mailer").or(tx.contents.header("user-agent"))).put(starts_tls);
        row.put(List(tx.meta.files.iter().map(|file| Fuid(connection.flow_id, file.id))));
    });
}
