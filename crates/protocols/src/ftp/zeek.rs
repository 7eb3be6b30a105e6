//! `ftp.log`: the commands that move or delete files, or set up a transfer.

use std::io::Write;
use std::net::IpAddr;

use super::command::{Role, bracketed, host_and_port};
use super::exchange::Exchange;
use crate::Tx;
use crate::framing::text::number;
use crate::zeek::{Memory, Notes, Scribe, Spelled, Table};

/// The users whose password is no secret.
const GUESTS: [&[u8]; 4] = [b"anonymous", b"ftp", b"ftpuser", b"guest"];
/// A working folder with a longer name is forgotten.
const MAX_PATH: usize = 4096;

/// What earlier commands have set.
#[derive(Default)]
struct Visit {
    user: Option<Vec<u8>>,
    password: Option<Vec<u8>>,
    folder: Option<Vec<u8>>,
    /// What SIZE said last.
    size: Option<u64>,
}

impl Memory for Visit {}

impl Visit {
    /// A name as seen from the root, or from `.` while the working folder is unknown.
    fn resolve(&self, name: &[u8]) -> Vec<u8> {
        let base = if name.starts_with(b"/") { &[] } else { self.folder.as_deref().unwrap_or(b".") };
        let mut parts: Vec<&[u8]> = Vec::new();
        for part in base.split(|&byte| byte == b'/').chain(name.split(|&byte| byte == b'/')) {
            match part {
                b"" => {}
                b"." if !parts.is_empty() => {}
                b".." => drop(parts.pop()),
                _ => parts.push(part),
            }
        }
        [b"/", &parts.join(&b'/')[..]].concat()
    }

    fn follow(&mut self, command: &str, argument: &[u8], code: Option<u64>, reply: &[u8]) {
        match (command, code) {
            ("USER", _) => self.user = Some(argument.to_vec()),
            ("PASS", _) => {
                let is_guest =
                    GUESTS.iter().any(|guest| self.user.as_ref().is_some_and(|it| it.eq_ignore_ascii_case(guest)));
                self.password = Some(if is_guest { argument } else { b"<hidden>" }.to_vec());
            }
            ("CWD", Some(250)) => self.folder = Some(self.resolve(argument)),
            ("CDUP", Some(200 | 250)) => self.folder = Some(self.resolve(b"..")),
            ("PWD", Some(257)) => self.folder = reply.split(|&byte| byte == b'"').nth(1).map(<[u8]>::to_vec),
            ("SIZE", Some(213)) => self.size = number(reply, 10),
            _ => {}
        }
        self.folder.take_if(|folder| folder.len() > MAX_PATH);
    }
}

/// The size in a reply such as `Opening data connection (77 bytes)`.
fn announced_size(reply: &[u8]) -> Option<u64> {
    let last = reply.rsplit(|&byte| byte == b'(').next()?;
    number(&last[..memchr::memmem::find(last, b" bytes")?], 10)
}

pub(super) fn tabulate(tx: &Tx<Exchange>, notes: &mut Notes, scribe: &mut Scribe<'_>) {
    let Some((command, visit)) = tx.command.zip(notes.of::<Visit>(scribe)) else { return };
    let (argument, last) = (tx.argument(), tx.replies.last());
    let code = last.and_then(|reply| number(reply.code()?, 10));
    let text = last.and_then(|reply| reply.text());
    visit.follow(command.name, argument.unwrap_or_default(), code, text.unwrap_or_default());

    let (client, server) = (scribe.connection.client.address.to_ip(), scribe.connection.server.address.to_ip());
    let (names_file, channel) = match command.role {
        Role::Download | Role::Upload | Role::UploadUnique => (true, None),
        Role::Active(read) => (false, argument.and_then(read).map(|to| (false, server, to.ip(), to.port()))),
        Role::Passive(_) => {
            let host = text.and_then(bracketed).and_then(host_and_port).map_or(server, |to| to.ip());
            (false, tx.port.map(|port| (true, client, host, port)))
        }
        _ if matches!(command.name, "DELE" | "ACCT") => (command.name == "DELE", None),
        _ => return,
    };
    let announced = tx.replies.iter().filter(|reply| reply.is_preliminary()).find_map(|it| announced_size(it.text()?));
    let size = announced.or(visit.size.take()).filter(|_| names_file);
    scribe.row(Table::Ftp, tx.meta.started, |row| {
        row.put(visit.user.as_deref().unwrap_or(b"<unknown>")).put(visit.password.as_deref()).put(command.name);
        match argument.filter(|_| names_file) {
            Some(name) => row.put(Spelled(|out: &mut Vec<u8>| {
                let _ = match server {
                    IpAddr::V4(host) => write!(out, "ftp://{host}"),
                    IpAddr::V6(host) => write!(out, "ftp://[{host}]"),
                };
                out.extend(visit.resolve(name));
            })),
            None => row.put(argument),
        };
        row.skip(1).put(size).put(code).put(text);
        match channel {
            Some((is_passive, from, to, port)) => row.put(is_passive).put(from).put(to).put(port).skip(1),
            None => row.skip(5),
        };
    });
}
