//! SMTP (RFC 5321), with pipelining, BDAT and STARTTLS. A transaction is one mail.
//!
//! `client` reads commands and messages, `server` pairs replies with those commands, and `mime`
//! takes a message apart as it arrives.

mod client;
mod contents;
mod events;
mod log;
mod mail;
mod mime;
mod server;
mod settings;
#[cfg(test)]
mod tests;
mod transaction;
mod zeek;

use std::collections::VecDeque;
use std::sync::Arc;

use flow::Direction::{ToClient, ToServer};
use flow::PerDirection;

use self::client::Mode;
use self::mail::Mail;
use self::settings::Settings;
use crate::framing::Lines;
use crate::framing::text::greets;
use crate::{Context, Parsed, Parser, Probe, Recognition, Signature, Start, Transport, Tx};

/// A longer command or reply is cut short, and a longer line of a message is read in pieces.
const MAX_LINE: usize = 4096;

const COMMAND_FRAME: &str = "command_line";
const DATA_FRAME: &str = "data";
const REPLY_FRAME: &str = "response_line";

type Cx<'a, 'flow> = Context<'a, 'flow, Smtp>;

/// What a reply will answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Awaited {
    Data,
    /// The closing dot, or the last chunk.
    Message,
    /// RSET, or a greeting in the middle of a mail.
    Reset,
    /// A closing dot where no message was under way.
    StrayDot,
    StartTls,
    Quit,
    Other,
}

#[derive(Default)]
pub struct Smtp {
    lines: PerDirection<Lines>,
    mode: Mode,
    welcomed: bool,
    helo: Option<Arc<[u8]>>,
    /// Each with its transaction, oldest first.
    awaited: VecDeque<(Awaited, Option<u64>)>,
}

impl Smtp {
    /// The mail that the client is still sending, or else a new one.
    fn mail<'a>(&self, cx: &'a mut Cx<'_, '_>) -> &'a mut Tx<Mail> {
        let tx = cx.txs.find_or_push(|tx| tx.is_open(), || Mail::new(self.helo.clone()));
        if cx.link.zeek {
            tx.attempts.get_or_insert_default();
        }
        tx
    }
}

fn open_mail(cx: &Cx<'_, '_>) -> Option<u64> {
    cx.txs.iter().next_back().filter(|tx| tx.is_open()).map(|tx| tx.meta.id)
}

impl Parser for Smtp {
    type Config = Settings;
    type Tx = Mail;

    const NAME: &'static str = "smtp";
    const TRANSPORTS: &'static [Transport] = &[Transport::Tcp];
    const SIGNATURES: &'static [Signature] = &[
        Signature::tcp(ToServer, b"EHLO").nocase(),
        Signature::tcp(ToServer, b"HELO").nocase(),
        Signature::tcp(ToServer, b"QUIT").nocase(),
    ];
    const PORTS: &'static [(Transport, u16)] = &[(Transport::Tcp, 25), (Transport::Tcp, 465)];
    const FRAMES: &'static [&'static str] = &[COMMAND_FRAME, DATA_FRAME, REPLY_FRAME];
    const MAX_TRANSACTIONS: usize = 256;

    fn probe(probe: &Probe<'_>) -> Recognition {
        greets(probe, b"smtp")
    }

    fn new(_: &Settings, _: Start) -> Self {
        Self::default()
    }

    fn parse(&mut self, data: &[u8], cx: &mut Cx<'_, '_>) -> Parsed {
        match cx.direction {
            ToServer => Ok(self.read_client(data, cx)),
            ToClient => self.read_server(data, cx),
        }
    }

    fn end(&mut self, rest: &[u8], cx: &mut Cx<'_, '_>) {
        if cx.direction == ToServer {
            self.cut_message(rest, cx);
        }
    }
}
