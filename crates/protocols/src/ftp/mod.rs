//! FTP (RFC 959, 2428 and 4217). A transaction is one command with its replies.
//!
//! This is the control connection. It announces each data connection, which `data` then reads.

mod command;
mod data;
mod exchange;
#[cfg(test)]
mod tests;
mod transaction;
mod zeek;

use std::net::IpAddr;

use flow::Direction::{ToClient, ToServer};
use flow::PerDirection;

use self::command::{Command, Role};
pub use self::data::FtpData;
use self::data::Transfer;
use self::exchange::{Exchange, Reply, events};
use crate::framing::text::greets;
use crate::framing::{Line, Lines, consumed};
use crate::{
    BadOption, Configure, Context, Expectation, Options, Parsed, Parser, Probe, Recognition, Signature, Start,
    Transport, Tx, Upgrade,
};

/// The most lines of replies that one transaction keeps.
const MAX_REPLY_LINES: usize = 1024;

type Cx<'a, 'flow> = Context<'a, 'flow, Ftp>;

pub struct Settings {
    max_line: usize,
    max_unanswered: usize,
    max_preliminary: usize,
}

impl Configure for Settings {
    fn configure(options: &dyn Options) -> Result<Self, BadOption> {
        Ok(Self {
            max_line: options.size("max-line-length", 4096_usize)?.max(1),
            max_unanswered: options.size("max-tx", Ftp::MAX_TRANSACTIONS)?,
            max_preliminary: options.size("max-preliminary-responses", 16)?,
        })
    }
}

/// Where the next transfer will connect to.
#[derive(Clone, Copy)]
struct Listener {
    port: u16,
    /// Whether it is the client that listens.
    active: bool,
}

pub struct Ftp {
    lines: PerDirection<Lines>,
    client: IpAddr,
    listener: Option<Listener>,
}

impl Ftp {
    fn command(&mut self, line: Line<'_>, cx: &mut Cx<'_, '_>) {
        let Some((command, argument)) = Command::parse(line.text.trim_ascii_end()) else { return };
        let limit = cx.config.max_unanswered;
        if cx.txs.iter().len() >= limit
            && cx.txs.iter().filter(|tx| !tx.answered).count() >= limit
            && let Some(oldest) = cx.txs.find_mut(|tx| !tx.answered)
        {
            oldest.answered = true;
            return oldest.meta.raise(events::TOO_MANY_TRANSACTIONS);
        }
        let tx = cx.txs.push(Exchange::new(command, argument, !line.ended));
        if !line.ended {
            tx.meta.raise(events::COMMAND_TOO_LONG);
        }
        match command.role {
            Role::Active(read) => {
                let address = read(argument);
                tx.port = address.map(|address| address.port());
                tx.bounces = address.is_some_and(|address| address.ip() != self.client);
                self.listener = tx.port.map(|port| Listener { port, active: true });
            }
            Role::Download | Role::Upload | Role::UploadUnique | Role::Listing => {
                match self.announce(command, argument) {
                    Ok(expectation) => cx.link.requests.expect.push(expectation),
                    Err(event) => tx.meta.raise(event),
                }
            }
            Role::Passive(_) | Role::Secure | Role::Plain => {}
        }
    }

    fn announce(&mut self, command: &'static Command, argument: &[u8]) -> Result<Expectation, &'static str> {
        let Listener { port, active } = self.listener.ok_or(events::FILE_BEFORE_PORT)?;
        let name: Option<&[u8]> = match (command.role, argument) {
            (Role::Listing, _) => None,
            (Role::UploadUnique, []) => Some(b"<stou>"),
            (_, []) => return Err(events::FILE_WITHOUT_NAME),
            (_, name) => Some(name),
        };
        self.listener = None;
        let uploads = matches!(command.role, Role::Upload | Role::UploadUnique);
        let transfer = Transfer::new(command.name, name, if uploads == active { ToClient } else { ToServer });
        Ok(Expectation { protocol: FtpData::NAME, server_port: port, note: Box::new(transfer) })
    }

    /// `continued` is the transaction whose reply of several lines is under way. Gives the same for the next line.
    fn reply(&mut self, line: Line<'_>, continued: Option<u64>, cx: &mut Cx<'_, '_>) -> Option<u64> {
        let newest = cx.txs.iter().next_back().map(|tx| tx.meta.id);
        let oldest_unanswered = || cx.txs.iter().find(|tx| !tx.answered).map(|tx| tx.meta.id);
        let id = continued.or_else(oldest_unanswered).or(newest);
        let tx = cx.txs.find_or_push(|tx| Some(tx.meta.id) == id, Exchange::default);
        let reply = Reply::new(line.text.trim_ascii_end());
        let code = reply.code();
        match (tx.command.map(|command| command.role), code) {
            (Some(Role::Passive(read)), Some(b"227" | b"229")) => {
                tx.port = read(line.text);
                self.listener = tx.port.map(|port| Listener { port, active: false });
            }
            (Some(Role::Secure), Some(b"234")) => cx.link.requests.upgrade = Some(Upgrade::to_tls()),
            _ => {}
        }
        let continues = code.is_none().then_some(tx.meta.id);
        keep_reply(tx, reply, line.ended, cx.config);
        continues
    }
}

fn keep_reply(tx: &mut Tx<Exchange>, reply: Reply, ended: bool, settings: &Settings) {
    if !ended {
        tx.reply_truncated = true;
        tx.meta.raise(events::REPLY_TOO_LONG);
    }
    let is_preliminary = reply.is_preliminary();
    tx.answered |= !is_preliminary;
    if is_preliminary && tx.replies.len() >= settings.max_preliminary {
        tx.meta.raise(events::TOO_MANY_PRELIMINARY_RESPONSES);
    } else if tx.replies.len() == MAX_REPLY_LINES {
        tx.reply_truncated = true;
        tx.meta.raise(events::REPLY_TOO_LONG);
    } else if !reply.is_empty() {
        tx.replies.push(reply);
    }
}

impl Parser for Ftp {
    type Config = Settings;
    type Tx = Exchange;

    const NAME: &'static str = "ftp";
    const TRANSPORTS: &'static [Transport] = &[Transport::Tcp];
    const SIGNATURES: &'static [Signature] = &[
        Signature::tcp(ToClient, b"220 ("),
        Signature::tcp(ToServer, b"USER "),
        Signature::tcp(ToServer, b"PASS ").nocase(),
        Signature::tcp(ToServer, b"PORT ").nocase(),
        Signature::tcp(ToServer, b"FEAT").nocase(),
    ];
    const PORTS: &'static [(Transport, u16)] = &[(Transport::Tcp, 21)];

    fn probe(probe: &Probe<'_>) -> Recognition {
        // A session joined late most likely goes on with a transfer.
        let is_transfer =
            probe.direction == ToServer && [b"PASV\r\n", b"EPSV\r\n"].iter().any(|it| probe.data.starts_with(*it));
        if is_transfer && probe.expected { Recognition::Yes } else { greets(probe, b"ftp") }
    }

    fn new(_: &Settings, start: Start) -> Self {
        Self { lines: PerDirection::default(), client: start.endpoints.client.ip(), listener: None }
    }

    fn parse(&mut self, data: &[u8], cx: &mut Cx<'_, '_>) -> Parsed {
        let (mut used, mut continued) = (0, None);
        while used < data.len() && cx.link.requests.upgrade.is_none() {
            let (line, length) = self.lines[cx.direction].next_cut(&data[used..], cx.config.max_line);
            match (line, cx.direction) {
                (Some(line), ToServer) => self.command(line, cx),
                (Some(line), ToClient) => continued = self.reply(line, continued, cx),
                (None, _) if length == 0 => break,
                (None, _) => {}
            }
            used += length;
        }
        Ok(consumed(data, used))
    }
}
