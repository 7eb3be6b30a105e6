//! What is known of a TLS connection: its one transaction, built from handshake messages.

use flow::{Direction, PerDirection};

use super::codes::message;
use super::hello::{Hello, extension};
use super::version::{self, EARLY_DRAFT, TLS_1_2, TLS_1_3};
use super::x509::Chain;
use super::zeek::Trace;
use crate::framing::Reader;
use crate::{ProtocolId, Tx};

pub(super) mod stage {
    use flow::PerDirection;

    pub const HELLO: u8 = 1;
    pub const CERTIFICATE: u8 = 2;
    pub const SERVER_HELLO_DONE: u8 = 3;
    pub const HANDSHAKE_DONE: PerDirection<u8> = PerDirection::new(3, 4);
    pub const FINISHED: PerDirection<u8> = PerDirection::new(4, 5);
}

/// What `ssl_state` tests.
pub(super) mod state {
    pub const CLIENT_HELLO: u8 = 1;
    pub const SERVER_HELLO: u8 = 2;
    pub const CLIENT_KEY_EXCHANGE: u8 = 4;
    pub const SERVER_KEY_EXCHANGE: u8 = 8;
    pub const UNKNOWN: u8 = 16;
}

/// What one side has sent.
#[derive(Debug, Default)]
pub(super) struct Side {
    pub progress: u8,
    /// That of its records until its hello gives one.
    pub version: u16,
    pub hello: Option<Hello>,
    pub chain: Option<Box<Chain>>,
}

#[derive(Debug, Default)]
pub struct Session {
    pub(super) sides: PerDirection<Side>,
    /// The step that the latest data took, in either direction.
    pub(super) state: u8,
    /// The client holds a ticket, or the server took up its session id.
    pub(super) resumable: bool,
    /// In TLS 1.3 the certificate is encrypted, so the log does not wait for one.
    pub(super) hides_certificate: bool,
    /// The server wants the client's certificate.
    pub(super) asks_for_certificate: bool,
    pub(super) original: Option<ProtocolId>,
    pub(super) logs_ja3: bool,
    /// When the handshake last moved, in seconds.
    pub(super) time: u64,
    /// Kept for Zeek's logs alone.
    pub(super) trace: Option<Box<Trace>>,
}

impl Session {
    pub(super) fn advance(&mut self, direction: Direction, stage: u8) {
        let progress = &mut self.sides[direction].progress;
        *progress = stage.max(*progress);
    }

    pub(super) fn advance_both(&mut self, stages: PerDirection<u8>) {
        Direction::BOTH.into_iter().for_each(|direction| self.advance(direction, stages[direction]));
    }

    /// Once the certificates have come, the rest of the handshake holds nothing to wait for.
    pub(super) fn end_flight(&mut self) {
        let has_client = !self.asks_for_certificate || self.chain(Direction::ToServer).is_some();
        if has_client && self.chain(Direction::ToClient).is_some() {
            self.advance_both(stage::HANDSHAKE_DONE);
        }
    }

    pub(super) fn hello(&self, direction: Direction) -> Option<&Hello> {
        self.sides[direction].hello.as_ref()
    }

    pub(super) fn chain(&self, direction: Direction) -> Option<&Chain> {
        self.sides[direction].chain.as_deref()
    }

    pub(super) fn has_greeted(&self, direction: Direction) -> bool {
        self.sides[direction].progress >= stage::HELLO
    }

    /// A TLS 1.3 client may send what looks like the end of a handshake before the server has spoken.
    pub(super) fn awaits_1_3_server(&self) -> bool {
        self.sides[Direction::ToServer].version > TLS_1_2 && self.hello(Direction::ToClient).is_none()
    }

    pub(super) fn sends_early_data(&self) -> bool {
        self.awaits_1_3_server() && self.hello(Direction::ToServer).is_some_and(|it| it.has(extension::EARLY_DATA))
    }
}

/// Whether [`handle`] needs the body of a message of this type.
pub(super) fn has_wanted_body(kind: u8) -> bool {
    matches!(kind, message::CLIENT_HELLO | message::SERVER_HELLO | message::CERTIFICATE)
}

/// Takes one handshake message. Where its body is not wanted, `body` is whatever follows its header in the record.
pub(super) fn handle(tx: &mut Tx<Session>, direction: Direction, kind: u8, body: &[u8]) {
    tx.trace.iter_mut().for_each(|trace| trace.message(kind, body, direction));
    match kind {
        message::CLIENT_HELLO => hello(tx, Direction::ToServer, body),
        message::SERVER_HELLO => hello(tx, Direction::ToClient, body),
        message::CERTIFICATE => certificates(tx, direction, body),
        message::SERVER_KEY_EXCHANGE => tx.state = state::SERVER_KEY_EXCHANGE,
        message::CLIENT_KEY_EXCHANGE => tx.state = state::CLIENT_KEY_EXCHANGE,
        message::SERVER_HELLO_DONE => tx.advance(Direction::ToClient, stage::SERVER_HELLO_DONE),
        message::CERTIFICATE_REQUEST => tx.asks_for_certificate = true,
        // Hello request, ticket, verify, finished, certificate URL and status.
        0 | 4 | 15 | 20..=22 => {}
        _ => tx.meta.raise("INVALID_HANDSHAKE_MESSAGE"),
    }
}

fn hello(Tx { meta, data: session }: &mut Tx<Session>, direction: Direction, body: &[u8]) {
    let hello = Hello::parse(body, direction);
    hello.fault.into_iter().for_each(|event| meta.raise(event));
    let mut version = if hello.legacy_version == TLS_1_3 { EARLY_DRAFT } else { hello.legacy_version };
    if direction == Direction::ToServer {
        session.state = state::CLIENT_HELLO;
        session.resumable |= hello.has(extension::SESSION_TICKET);
        version = hello.version.unwrap_or(version);
    } else {
        let client = session.hello(Direction::ToServer);
        let same_id = !hello.session_id().is_empty() && client.is_some_and(|it| it.session_id() == hello.session_id());
        // Without the client's hello, the server's choice stands.
        let negotiated = hello.version.filter(|_| client.is_none_or(|client| client.has(extension::VERSIONS)));
        session.hides_certificate |= version::is_1_3(version) || negotiated.is_some_and(|chosen| chosen > TLS_1_2);
        session.state = state::SERVER_HELLO;
        session.resumable |= same_id;
        version = hello.version.unwrap_or(version);
    }
    session.advance(direction, stage::HELLO);
    let side = &mut session.sides[direction];
    side.version = version;
    match &side.hello {
        Some(first) if first.server_name().is_some() => {
            if hello.server_name().is_some() {
                meta.raise("MULTIPLE_SNI_EXTENSIONS");
            }
        }
        _ => side.hello = Some(hello),
    }
}

fn certificates(Tx { meta, data: session }: &mut Tx<Session>, direction: Direction, body: &[u8]) {
    session.advance(direction, stage::CERTIFICATE);
    let chain = &mut session.sides[direction].chain;
    if chain.is_none()
        && let Some(list) = Reader::new(body).sized(3)
    {
        *chain = Chain::parse(list, |event| meta.raise(event)).map(Box::new);
    }
}
