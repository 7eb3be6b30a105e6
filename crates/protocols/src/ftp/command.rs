//! The commands that make transactions, and the addresses that set up transfers.

use std::net::SocketAddr;

use crate::framing::text::starts_with_nocase;

#[derive(Clone, Copy)]
pub enum Role {
    Plain,
    /// The client will listen. The function reads its address from the argument.
    Active(fn(&[u8]) -> Option<SocketAddr>),
    /// The server will listen. The function reads its port from the reply.
    Passive(fn(&[u8]) -> Option<u16>),
    Download,
    Upload,
    /// An upload that the server may name.
    UploadUnique,
    Listing,
    Secure,
}

pub struct Command {
    pub name: &'static str,
    pub role: Role,
}

macro_rules! commands {
    ($($($name:literal)+ => $role:expr,)*) => { &[$($(Command { name: $name, role: $role },)+)*] };
}

/// Those that Suricata knows. A reply to any other is a transaction by itself.
static COMMANDS: &[Command] = commands! {
    "PORT" => Role::Active(host_and_port),
    "EPRT" => Role::Active(extended_address),
    "PASV" => Role::Passive(|reply| Some(host_and_port(bracketed(reply)?)?.port())),
    "EPSV" => Role::Passive(|reply| delimited(bracketed(reply)?)?.nth(2)?.parse().ok()),
    "RETR" => Role::Download,
    "STOR" "APPE" => Role::Upload,
    "STOU" => Role::UploadUnique,
    "LIST" "NLST" "MLSD" => Role::Listing,
    "ABOR" "ACCT" "ALLO" "CDUP" "CHMOD" "CWD" "DELE" "HELP" "IDLE" "MAIL" "MDTM" "MKD" "MLFL" "MODE" "MRCP" "MRSQ"
    "MSAM" "MSND" "MSOM" "NOOP" "PASS" "PWD" "QUIT" "REIN" "REST" "RMD" "RNFR" "RNTO" "SITE" "SIZE" "SMNT" "STAT"
    "STRU" "SYST" "TYPE" "UMASK" "USER" => Role::Plain,
};

static AUTH_TLS: Command = Command { name: "AUTH_TLS", role: Role::Secure };

impl Command {
    /// A line's command and argument.
    pub fn parse(line: &[u8]) -> Option<(&'static Self, &[u8])> {
        if starts_with_nocase(line, b"AUTH TLS") || starts_with_nocase(line, b"AUTH SSL") {
            return Some((&AUTH_TLS, &[]));
        }
        // Telnet's interrupt may come before ABOR, and RFC 775 spells some commands with an X.
        let line = &line[line.iter().position(u8::is_ascii_alphabetic)?..];
        let line = line.strip_prefix(b"X").unwrap_or(line);
        let command = COMMANDS.iter().find(|command| starts_with_nocase(line, command.name.as_bytes()))?;
        Some((command, line.get(command.name.len() + 1..).unwrap_or_default()))
    }

    /// The name of one that opens a data connection.
    pub fn transfer_named(name: &str) -> Option<&'static str> {
        let command = COMMANDS.iter().find(|command| command.name.eq_ignore_ascii_case(name))?;
        matches!(command.role, Role::Download | Role::Upload | Role::UploadUnique | Role::Listing)
            .then_some(command.name)
    }
}

pub fn bracketed(reply: &[u8]) -> Option<&[u8]> {
    reply.split(|byte| matches!(byte, b'(' | b')')).nth(1)
}

/// `h1,h2,h3,h4,p1,p2`
pub fn host_and_port(text: &[u8]) -> Option<SocketAddr> {
    let mut numbers = str::from_utf8(text).ok()?.split(',').map(|number| number.trim().parse::<u8>().ok());
    let mut next = || numbers.next().flatten();
    Some(([next()?, next()?, next()?, next()?], u16::from_be_bytes([next()?, next()?])).into())
}

/// `|family|address|port|`
fn extended_address(text: &[u8]) -> Option<SocketAddr> {
    let mut fields = delimited(text)?;
    Some(SocketAddr::new(fields.nth(1)?.parse().ok()?, fields.next()?.parse().ok()?))
}

/// The fields of text whose first character is its delimiter.
fn delimited(text: &[u8]) -> Option<impl Iterator<Item = &str>> {
    let text = str::from_utf8(text).ok()?.trim_start();
    Some(text.split(text.chars().next()?).skip(1))
}
