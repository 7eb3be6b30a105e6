//! SSL 2 to TLS 1.3. A connection is one transaction.
//!
//! This file is the record layer. Encrypted records are skipped by their length, and once the
//! handshake is over they do not touch the transaction, so they cause no inspection.

mod codes;
mod fields;
mod fingerprint;
mod handshake;
mod heartbeat;
mod hello;
mod log;
mod session;
#[cfg(test)]
pub(crate) mod tests;
mod transaction;
mod version;
mod x509;
mod zeek;
mod zeek_x509;

use flow::Direction::{self, ToClient, ToServer};
use flow::PerDirection;

pub use self::codes::message;
use self::codes::{ALERT, APPLICATION_DATA, CHANGE_CIPHER_SPEC, HANDSHAKE, HEARTBEAT};
pub use self::fingerprint::md5_hex;
use self::handshake::Handshake;
use self::heartbeat::Heartbeat;
pub use self::hello::{Hello, extension, protocols};
use self::session::{Session, stage, state};
pub use self::zeek::Trace;
pub use self::zeek_x509::KnownCertificates;
use crate::{
    BadOption, Configure, Consumed, Context, Encryption, Malformed, OnDemand, Options, Parsed, Parser, Probe,
    ProtocolId, Recognition, Signature, Start, Transport, Tx,
};

const HEADER: usize = 5;
/// The most plaintext, with room for what compression or encryption adds.
const MAX_RECORD: u16 = 17 << 10;

const FATAL: u8 = 2;

mod ssl2 {
    /// Either of these bits in a record's first byte marks it as SSL 2.
    pub const MARK: u8 = 0xc0;
    /// Set where the header has two bytes and not three.
    pub const SHORT_HEADER: u8 = 0x80;
    pub const ERROR: u8 = 0;
    pub const CLIENT_HELLO: u8 = 1;
    pub const MASTER_KEY: u8 = 2;
    pub const SERVER_HELLO: u8 = 4;
}

pub struct Config {
    ja3: OnDemand,
    ja4: OnDemand,
    encryption: Option<Encryption>,
}

impl Configure for Config {
    fn configure(options: &dyn Options) -> Result<Self, BadOption> {
        Ok(Self {
            ja3: OnDemand::read(options, "ja3-fingerprints")?,
            ja4: OnDemand::read(options, "ja4-fingerprints")?,
            encryption: Encryption::handling(options)?,
        })
    }
}

/// One direction's place in its records.
#[derive(Default)]
struct Records {
    /// The type of a record whose body is awaited; `None` where it is being skipped.
    awaited: Option<u8>,
    /// What remains of the current record's body.
    remaining: u16,
    /// Set once application data has ended this side's handshake.
    settled: bool,
    handshake: Handshake,
}

#[derive(Default)]
pub struct Tls {
    records: PerDirection<Records>,
    heartbeat: Heartbeat,
    encrypted: bool,
    /// Whether the session may still show the step that the previous data took.
    stepped: bool,
    /// Whether handshake messages have come since the data last ended with a whole record.
    in_flight: bool,
    original: Option<ProtocolId>,
}

type Cx<'a, 'b, 'flow> = &'a mut Context<'b, 'flow, Tls>;

impl Parser for Tls {
    type Config = Config;
    type Tx = Session;

    const NAME: &'static str = "tls";
    const TRANSPORTS: &'static [Transport] = &[Transport::Tcp];
    const SIGNATURES: &'static [Signature] = &[
        Signature::tcp(ToServer, b"\x16\x03").confirmed(),
        Signature::tcp(ToServer, b"\x01\x03").confirmed(),
        Signature::tcp(ToServer, b"\x01\x00\x02").at(2),
        Signature::tcp(ToClient, b"\x15\x03").confirmed(),
        Signature::tcp(ToClient, b"\x16\x03").confirmed(),
        Signature::tcp(ToClient, b"\x17\x03").confirmed(),
    ];
    const PORTS: &'static [(Transport, u16)] = &[(Transport::Tcp, 443)];
    const FIRST: Option<Direction> = Some(ToServer);
    const FRAMES: &'static [&'static str] = &["pdu", "hdr", "data", "alert", "heartbeat", "ssl2.hdr", "ssl2.pdu"];

    fn probe(probe: &Probe<'_>) -> Recognition {
        match (probe.data, probe.direction) {
            ([] | [_] | [_, _], _) => Recognition::NeedMore,
            ([HANDSHAKE, 3, ..=3, ..], _) | ([ALERT | APPLICATION_DATA, 3, ..=3, ..], ToClient) => Recognition::Yes,
            ([HANDSHAKE, 3, _, _, _, message::CLIENT_HELLO, ..], ToServer) => Recognition::Yes,
            ([HANDSHAKE, 3, rest @ ..], ToServer) if rest.len() < 4 => Recognition::NeedMore,
            ([1, 3, ..=3, ..] | [(ssl2::SHORT_HEADER..), _, ssl2::CLIENT_HELLO, ..], _) => probe.expected.into(),
            _ => Recognition::No,
        }
    }

    fn use_keyword(config: &Config, keyword: &str) -> Result<(), String> {
        match keyword.get(..3) {
            Some("ja3") => config.ja3.demand(),
            Some("ja4") => config.ja4.demand(),
            _ => Ok(()),
        }
    }

    fn new(_: &Config, start: Start) -> Self {
        Self { original: start.original, ..Self::default() }
    }

    fn parse(&mut self, data: &[u8], cx: &mut Context<'_, '_, Self>) -> Parsed {
        if cx.txs.next_id() == 0 {
            let (logs_ja3, trace) = (cx.config.ja3.is_on(), cx.link.zeek.then(Box::default));
            cx.txs.push(Session { logs_ja3, trace, original: self.original, ..Session::default() });
        }
        if std::mem::take(&mut self.stepped)
            && let Some(session) = cx.txs.last_mut()
        {
            session.state = 0;
        }
        self.read_records(data, cx).map_err(|event| {
            cx.txs.last_mut().into_iter().for_each(|session| session.meta.raise(event));
            Malformed
        })
    }

    fn end(&mut self, _: &[u8], cx: &mut Context<'_, '_, Self>) {
        if let Some(session) = cx.txs.last_mut() {
            session.state = 0;
            session.advance(cx.direction, stage::FINISHED[cx.direction]);
        }
    }
}

impl Tls {
    /// Fails with the event that ends parsing.
    fn read_records(&mut self, data: &[u8], cx: Cx<'_, '_, '_>) -> Result<Consumed, &'static str> {
        let mut used = 0;
        while let rest @ [first, ..] = &data[used..] {
            let records = &mut self.records[cx.direction];
            let remaining = usize::from(records.remaining);
            if let Some(kind) = records.awaited {
                let Some(body) = rest.get(..remaining) else { return Ok(Consumed::Part { used, need: remaining }) };
                (records.awaited, records.remaining) = (None, 0);
                self.read_body(kind, body, cx)?;
                cx.inspect_raw();
                used += remaining;
            } else if remaining > 0 {
                let skipped = remaining.min(rest.len());
                records.remaining -= skipped as u16;
                if skipped == remaining {
                    cx.inspect_raw();
                }
                used += skipped;
            } else if first & ssl2::MARK != 0 {
                match self.start_ssl2_record(rest, used, cx)? {
                    Ok(header) => used += header,
                    Err(need) => return Ok(Consumed::Part { used, need }),
                }
            } else {
                let Some(&header) = rest.first_chunk() else { return Ok(Consumed::Part { used, need: HEADER }) };
                self.start_record(header, used, cx)?;
                used += HEADER;
            }
        }
        if self.in_flight
            && self.records[cx.direction].awaited.is_none()
            && let Some(session) = cx.txs.last_mut()
        {
            self.in_flight = false;
            session.end_flight();
        }
        Ok(Consumed::All)
    }

    fn start_record(&mut self, header: [u8; HEADER], at: usize, cx: Cx<'_, '_, '_>) -> Result<(), &'static str> {
        let [kind, major, minor, high, low] = header;
        let (length, direction) = (u16::from_be_bytes([high, low]), cx.direction);
        if cx.link.frames.is_some() {
            mark_frames(kind, length.into(), at, cx);
        }
        let records = &mut self.records[direction];
        let routine = records.settled && kind == APPLICATION_DATA;
        let mut session = if routine { None } else { cx.txs.last_mut() };
        if let Some(session) = &mut session {
            if !session.has_greeted(direction) {
                session.sides[direction].version = u16::from_be_bytes([major, minor]);
            }
            if !version::is_known(session.sides[direction].version) {
                // Servers ignore the minor version of a hello's record (RFC 8446, 5.1), so it must not hide the hello.
                if (kind, major) != (HANDSHAKE, 3) {
                    return Err("INVALID_RECORD_VERSION");
                }
                session.meta.raise("INVALID_RECORD_VERSION");
            }
        }
        if !(CHANGE_CIPHER_SPEC..=HEARTBEAT).contains(&kind) {
            return Err("INVALID_RECORD_TYPE");
        }
        if !(1..=MAX_RECORD).contains(&length) {
            return Err("INVALID_RECORD_LENGTH");
        }
        records.remaining = length;
        let Some(session) = session else { return Ok(()) };
        // Early data comes before the server has chosen a version.
        let is_1_3 = session.hides_certificate || session.awaits_1_3_server();
        let is_early = kind == APPLICATION_DATA && session.sends_early_data();
        session.trace.iter_mut().filter(|_| !is_early).for_each(|trace| trace.record(kind, direction, is_1_3));
        match kind {
            CHANGE_CIPHER_SPEC => {
                self.encrypted = true;
                if direction == ToServer {
                    session.advance(ToServer, stage::HANDSHAKE_DONE[ToServer]);
                }
            }
            APPLICATION_DATA if session.sends_early_data() => {}
            APPLICATION_DATA => {
                session.advance(direction, stage::HANDSHAKE_DONE[direction]);
                records.settled = true;
                cx.link.requests.encryption = cx.config.encryption;
            }
            HANDSHAKE if self.encrypted && !session.awaits_1_3_server() => {}
            _ => records.awaited = Some(kind),
        }
        Ok(())
    }

    fn read_body(&mut self, kind: u8, body: &[u8], cx: Cx<'_, '_, '_>) -> Result<(), &'static str> {
        let direction = cx.direction;
        let Some(session) = cx.txs.last_mut() else { return Ok(()) };
        if let (ALERT, &[_, description], Some(trace)) = (kind, body, &mut session.trace) {
            trace.alert(description, direction);
        }
        match (kind, body) {
            (HANDSHAKE, _) => {
                (self.stepped, self.in_flight) = (true, true);
                session.time = cx.link.time.seconds();
                self.records[direction].handshake.feed(body, direction, session);
            }
            (HEARTBEAT, _) => self.heartbeat.check(body, direction, self.encrypted)?,
            (_, [_]) => return Err("INVALID_ALERT_MESSAGE"),
            (_, [FATAL, _]) if session.sides[ToClient].progress < stage::HANDSHAKE_DONE[ToClient] => {
                session.advance_both(stage::FINISHED);
            }
            _ => {}
        }
        Ok(())
    }

    /// Gives the length of the header, or how many bytes it takes to go on.
    fn start_ssl2_record(
        &mut self,
        data: &[u8],
        at: usize,
        cx: Cx<'_, '_, '_>,
    ) -> Result<Result<usize, usize>, &'static str> {
        let (header, length, message) = match *data {
            [high @ (ssl2::SHORT_HEADER..), low, ref message @ ..] => (2, [high & !ssl2::SHORT_HEADER, low], message),
            [high, low, _padding, ref message @ ..] => (3, [high & !ssl2::MARK, low], message),
            _ => return Ok(Err(3)),
        };
        let length = u16::from_be_bytes(length);
        if length == 0 {
            cx.txs.last_mut().into_iter().for_each(|session| session.meta.raise("INVALID_SSLV2_HEADER"));
            return Err("INVALID_SSL_RECORD");
        }
        // A hello's type and version are all that is read.
        let need = usize::from(length).min(3);
        let Some(start) = message.get(..need) else { return Ok(Err(header + need)) };
        cx.frame("ssl2.hdr", at, Some(header + 1), None);
        cx.frame("ssl2.pdu", at, Some(header + usize::from(length)), None);
        self.records[cx.direction].remaining = length;
        if !self.encrypted
            && let Some(session) = cx.txs.last_mut()
        {
            self.stepped = true;
            self.read_ssl2_message(start, cx.direction, session);
        }
        Ok(Ok(header))
    }

    fn read_ssl2_message(&mut self, start: &[u8], direction: Direction, session: &mut Tx<Session>) {
        session.sides[direction].version = version::SSL_2;
        match *start {
            [ssl2::ERROR, ..] => session.meta.raise("ERROR_MESSAGE_ENCOUNTERED"),
            [ssl2::CLIENT_HELLO, major, minor] => {
                session.sides[direction].version = u16::from_be_bytes([major, minor]);
                session.state = state::CLIENT_HELLO;
                session.advance(ToServer, stage::HELLO);
            }
            [ssl2::SERVER_HELLO, ..] => {
                session.state = state::SERVER_HELLO;
                session.advance(ToClient, stage::HELLO);
            }
            [ssl2::MASTER_KEY, ..] => {
                session.state = state::CLIENT_KEY_EXCHANGE;
                self.encrypted = true;
            }
            _ => {}
        }
    }
}

fn mark_frames(kind: u8, length: usize, at: usize, cx: Cx<'_, '_, '_>) {
    cx.frame("hdr", at, Some(HEADER), None);
    cx.frame("pdu", at, Some(HEADER + length), None);
    cx.frame("data", at + HEADER, Some(length), None);
    match kind {
        ALERT => cx.frame("alert", at + HEADER, Some(length), Some(0)),
        HEARTBEAT => cx.frame("heartbeat", at + HEADER, Some(length), Some(0)),
        _ => {}
    }
}
