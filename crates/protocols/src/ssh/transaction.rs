//! What rules and logs see of a connection.

use flow::{Direction, PerDirection};

use super::session::{BANNER_DONE, Banner, MAX_BANNER, Session, Side};
use crate::tls::md5_hex;
use crate::zeek::{Notes, Scribe};
use crate::{Field, Record, Transaction, Tx, Values};

const FINISHED: u8 = 3;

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

impl Transaction for Session {
    type LogStyle = ();

    const FIELDS: &'static [Field<Self>] = &[
        Field::bytes("ssh.proto", "The protocol version in a banner", protocol)
            .aliases(&["ssh_proto"])
            .both(BANNER_DONE),
        Field::bytes("ssh.software", "The software named in a banner", software)
            .aliases(&["ssh_software"])
            .both(BANNER_DONE),
        Field::bytes("ssh.hassh", "The client's HASSH", hassh).hex().aliases(&["ssh-hassh"]).to_server(BANNER_DONE),
        Field::bytes("ssh.hassh.string", "The algorithms behind the client's HASSH", hassh_string)
            .aliases(&["ssh-hassh-string"])
            .to_server(BANNER_DONE),
        Field::bytes("ssh.hassh.server", "The server's HASSH", hassh)
            .hex()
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
