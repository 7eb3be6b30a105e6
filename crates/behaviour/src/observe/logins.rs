//! Logins that failed, on FTP, HTTP and SSH.

use flow::Direction::{self, ToClient, ToServer};
use flow::{Flow, FlowState};
use foldhash::HashMap;
use memchr::memmem;
use protocols::{AnyTx, ProtocolId, Values};
use wire::{Packet, Timestamp};

use super::counts::{Counts, Fields};
use crate::Measure;
use crate::windows::{Key, shed};

/// How the credentials that carry a password start. NTLM's first message is answered with 401 even when all is well, so
/// only its third counts.
const PASSWORD_SCHEMES: [&[u8]; 4] = [b"Basic ", b"Digest ", b"NTLM TlRMTVNTUAAD", b"Negotiate TlRMTVNTUAAD"];
/// What marks the URI of a login form.
const FORM_WORDS: [&[u8]; 6] = [b"login", b"logon", b"signin", b"sign_in", b"auth", b"session"];

/// An SSH server that has sent more than this, headers included, is past the login.
const MOST_BEFORE_LOGIN: u64 = 10 << 10;
/// The same for what it has sent under encryption, which is enough for ten refusals.
const MOST_ENCRYPTED_BEFORE_LOGIN: usize = 1024;
/// With a tag of up to 16 bytes, only SSH's one-byte message of success makes so short a packet.
const LONGEST_SUCCESS: usize = 36;
/// A client that sends no more than a banner can hold has only checked that the server is up.
const LONGEST_BANNER: usize = 255;

/// An SSH connection that may yet end without a login.
#[derive(Default)]
struct Shell {
    last_second: u64,
    from_client: usize,
    encrypted_from_server: usize,
    /// It has logged in, or has been counted.
    is_settled: bool,
}

pub struct Logins {
    ssh: Option<ProtocolId>,
    ftp: Fields<2>,
    http: Fields<3>,
    values: Values,
    shells: HashMap<u64, Shell>,
    most_shells: usize,
    /// How many SSH connections were forgotten while they could still fail.
    pub evicted: u64,
}

fn fail(counts: &mut Counts, measure: Measure, time: Timestamp, flow: &Flow) {
    counts
        .count(measure, time, Key::of(flow.client().address), |tally| tally.add(1, 0).see_peer(flow.server().address));
}

impl Logins {
    pub fn new(most_shells: usize) -> Self {
        Self {
            ssh: protocols::by_name("ssh"),
            ftp: Fields::find(["ftp.command", "ftp.completion_code"]),
            http: Fields::find(["http.stat_code", "http.method", "http.uri"]),
            values: Values::default(),
            shells: HashMap::default(),
            most_shells,
            evicted: 0,
        }
    }

    #[inline]
    pub fn is_ssh(&self, app: Option<ProtocolId>) -> bool {
        app == self.ssh
    }

    /// The outcome is encrypted, and is told from the sizes of the server's packets.
    pub fn ssh_packet(&mut self, counts: &mut Counts, packet: &Packet<'_>, flow: &Flow, direction: Direction) {
        if flow.totals[ToClient].bytes > MOST_BEFORE_LOGIN {
            self.shells.remove(&flow.id);
            return;
        }
        if self.shells.len() >= self.most_shells {
            let shed = shed(&mut self.shells, |shell| shell.last_second);
            self.evicted += shed.iter().filter(|(_, shell)| !shell.is_settled).count() as u64;
        }
        let (shell, size) = (self.shells.entry(flow.id).or_default(), packet.payload.len());
        shell.last_second = packet.time.seconds();
        if direction == ToServer {
            shell.from_client += size;
        } else if !flow.inspect_payload && size > 0 {
            shell.encrypted_from_server += size;
            shell.is_settled |= size <= LONGEST_SUCCESS || shell.encrypted_from_server > MOST_ENCRYPTED_BEFORE_LOGIN;
        }
        let has_ended = flow.state == FlowState::Closed && !std::mem::replace(&mut shell.is_settled, true);
        if has_ended && shell.from_client > LONGEST_BANNER {
            fail(counts, Measure::SshGuessing, packet.time, flow);
        }
    }

    #[inline]
    pub fn transaction(
        &mut self,
        counts: &mut Counts,
        time: Timestamp,
        flow: &Flow,
        protocol: ProtocolId,
        tx: &dyn AnyTx,
    ) {
        let mut any = |field, direction, holds: &dyn Fn(&[u8]) -> bool| {
            self.values.clear();
            tx.bytes(field, direction, &mut self.values);
            self.values.iter().any(holds)
        };
        if let Some([command, code]) = self.ftp.of(protocol) {
            if any(code, ToClient, &|code| code == b"530") && any(command, ToServer, &|command| command == b"PASS") {
                fail(counts, Measure::FtpGuessing, time, flow);
            }
        } else if let Some([status, method, uri]) = self.http.of(protocol)
            && any(status, ToClient, &|status| matches!(status, b"401" | b"403" | b"407"))
        {
            let credentials = tx.request_header(b"authorization").or_else(|| tx.request_header(b"proxy-authorization"));
            let is_refused = match credentials {
                // With a password that is right, 403 only forbids the one page.
                Some(credentials) => has_password(credentials) && any(status, ToClient, &|status| status != b"403"),
                None => any(method, ToServer, &|method| method == b"POST") && any(uri, ToServer, &is_form),
            };
            if is_refused {
                fail(counts, Measure::HttpGuessing, time, flow);
            }
        }
    }
}

fn has_password(credentials: &[u8]) -> bool {
    PASSWORD_SCHEMES
        .iter()
        .any(|scheme| credentials.get(..scheme.len()).is_some_and(|start| start.eq_ignore_ascii_case(scheme)))
}

fn is_form(uri: &[u8]) -> bool {
    let uri = uri.to_ascii_lowercase();
    FORM_WORDS.iter().any(|word| memmem::find(&uri, word).is_some())
}
