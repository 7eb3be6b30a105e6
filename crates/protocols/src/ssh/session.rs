//! What each side of an SSH connection says of itself, as keywords and as a record.

use flow::{Direction, PerDirection};

use super::zeek::Greetings;
use crate::framing::Reader;
use crate::tls::md5_hex;
use crate::zeek::{Notes, Scribe};
use crate::{Field, Record, Transaction, Tx, Values};

pub const WAITING_FOR_LINE_END: u8 = 1;
pub const BANNER_DONE: u8 = 2;
const FINISHED: u8 = 3;

/// The length from which a banner is too long, and to which a record cuts its parts.
pub const MAX_BANNER: usize = 256;
pub const COOKIE: usize = 16;

/// `SSH-protocol-software comments`, less the prefix and the comments.
#[derive(Debug)]
pub struct Banner {
    text: Box<[u8]>,
    dash: usize,
}

impl Banner {
    pub fn parse(line: &[u8]) -> Option<Self> {
        let text = line.strip_prefix(b"SSH-")?;
        let dash = memchr::memchr(b'-', text).filter(|&at| at > 0)?;
        let end = memchr::memchr2(b' ', b'\r', &text[dash..]).map_or(text.len(), |at| dash + at);
        Some(Self { text: text[..end].into(), dash })
    }

    fn protocol(&self) -> &[u8] {
        &self.text[..self.dash]
    }

    fn software(&self) -> &[u8] {
        &self.text[self.dash + 1..]
    }
}

/// The HASSH string of a key exchange message: the sender's key exchanges, ciphers, MACs and compressions.
pub fn algorithms(body: &[u8], direction: Direction) -> Option<Box<[u8]>> {
    let mut reader = Reader::new(body.get(COOKIE..)?);
    let (mut lists, _host_keys) = (vec![reader.sized(4)?], reader.sized(4)?);
    for _ in ["ciphers", "MACs", "compressions"] {
        lists.push(PerDirection::new(reader.sized(4)?, reader.sized(4)?)[direction]);
    }
    Some(lists.join(&b';').into())
}

#[derive(Debug, Default)]
pub struct Side {
    pub progress: u8,
    pub encrypted: bool,
    pub banner: Option<Banner>,
    pub algorithms: Option<Box<[u8]>>,
}

#[derive(Debug)]
pub struct Session {
    pub(super) sides: PerDirection<Side>,
    pub(super) reads_algorithms: bool,
    /// Kept for Zeek's logs alone.
    pub(super) greetings: Option<Box<Greetings>>,
}

impl Session {
    pub(super) fn new(reads_algorithms: bool, zeek: bool) -> Self {
        Self { sides: PerDirection::default(), reads_algorithms, greetings: zeek.then(Box::default) }
    }
}

fn protocol(tx: &Tx<Session>, direction: Direction, values: &mut Values) {
    values.extend(tx.sides[direction].banner.as_ref().map(Banner::protocol));
}

fn software(tx: &Tx<Session>, direction: Direction, values: &mut Values) {
    values.extend(tx.sides[direction].banner.as_ref().map(Banner::software).filter(|name| !name.is_empty()));
}

fn hassh(tx: &Tx<Session>, direction: Direction, values: &mut Values) {
    values.extend(tx.sides[direction].algorithms.as_deref().map(md5_hex));
}

fn hassh_string(tx: &Tx<Session>, direction: Direction, values: &mut Values) {
    values.extend(&tx.sides[direction].algorithms);
}

impl Transaction for Session {
    type LogStyle = ();

    const FIELDS: &'static [Field<Self>] = &[
        Field::bytes("ssh.proto", "The protocol version in a banner", protocol)
            .aliases(&["ssh_proto"])
            .both(BANNER_DONE),
        Field::bytes("ssh.software", "The software named in a banner", software)
            .aliases(&["ssh_software"])
            .both(BANNER_DONE),
        Field::bytes("ssh.hassh", "The client's HASSH", hassh).aliases(&["ssh-hassh"]).to_server(BANNER_DONE),
        Field::bytes("ssh.hassh.string", "The algorithms behind the client's HASSH", hassh_string)
            .aliases(&["ssh-hassh-string"])
            .to_server(BANNER_DONE),
        Field::bytes("ssh.hassh.server", "The server's HASSH", hassh)
            .aliases(&["ssh-hassh-server"])
            .to_client(BANNER_DONE),
        Field::bytes("ssh.hassh.server.string", "The algorithms behind the server's HASSH", hassh_string)
            .aliases(&["ssh-hassh-server-string"])
            .to_client(BANNER_DONE),
    ];
    const EVENTS: &'static [&'static str] = &["invalid_banner", "long_banner", "invalid_record", "long_kex_record"];
    const STAGES: PerDirection<&'static [&'static str]> = PerDirection::new(
        &["request_in_progress", "request_banner_wait_eol", "request_banner_done", "request_finished"],
        &["response_in_progress", "response_banner_wait_eol", "response_banner_done", "response_finished"],
    );
    const LOG: Option<(&'static str, &'static str)> = Some(("ssh", "ssh"));

    fn progress(&self, direction: Direction) -> u8 {
        if self.sides.0.iter().all(|side| side.encrypted) { FINISHED } else { self.sides[direction].progress }
    }

    fn ready_to_log(&self) -> bool {
        !self.reads_algorithms && self.sides.0.iter().all(|side| side.progress == BANNER_DONE)
    }

    fn records(&self, _: &()) -> usize {
        self.sides.0.iter().any(|side| side.banner.is_some()).into()
    }

    fn tabulate(tx: &Tx<Self>, notes: &mut Notes, scribe: &mut Scribe<'_>) {
        if let Some(greetings) = &tx.greetings {
            let is_encrypted = tx.sides.0.iter().all(|side| side.encrypted);
            super::zeek::tabulate(greetings, tx.meta.started, is_encrypted, notes, scribe);
        }
    }

    fn describe(tx: &Tx<Self>, out: &mut Record<'_>) {
        let sides = ["client", "server"].into_iter().zip(&tx.sides.0);
        out.unless_empty(|out| out.object("ssh", |out| sides.for_each(|(key, side)| log_side(key, side, out))));
    }
}

fn log_side(key: &str, side: &Side, out: &mut Record<'_>) {
    let Some(banner) = &side.banner else { return };
    out.object(key, |out| {
        for (key, text) in [("proto_version", banner.protocol()), ("software_version", banner.software())] {
            match text.split_at_checked(MAX_BANNER) {
                Some((start, rest @ [_, ..])) => {
                    out.text(key, [start, format!("[truncated {} additional bytes]", rest.len()).as_bytes()].concat());
                }
                _ if text.is_empty() => {}
                _ => out.text(key, text),
            }
        }
        if let Some(algorithms) = &side.algorithms {
            out.object("hassh", |out| {
                out.text("hash", md5_hex(algorithms));
                out.text("string", algorithms);
            });
        }
    });
}
