//! SMB 1, 2 and 3 over NetBIOS sessions or straight over TCP.
//!
//! This file cuts the stream into records. `v1` and `v2` read each version's commands, and hand
//! what they share to `state` (trees, names, pairing), `files` and `pipes`.
//!
//! As in Suricata, the end of a message does not bring raw inspection forward.

mod auth;
mod config;
mod exchange;
mod files;
mod header;
mod log;
mod names;
mod pipes;
mod state;
#[cfg(test)]
mod tests;
mod transaction;
mod v1;
mod v2;

use flow::Direction::{self, ToClient, ToServer};

use self::config::Config;
use self::exchange::Exchange;
pub use self::state::Smb;
use crate::framing::{Position, Records, Step};
use crate::{Context, Malformed, Parsed, Parser, Probe, Recognition, Signature, Start, Transport};

type Cx<'a, 'flow> = Context<'a, 'flow, Smb>;

const NETBIOS_HEADER: usize = 4;
const SESSION_MESSAGE: u8 = 0;
/// Once this much of a long record is there, a read or write in it starts to be passed on.
const STREAMING_START: usize = 512;

/// The type and the length of the content of the NetBIOS record that starts `data`.
fn netbios_header(data: &[u8]) -> Option<(u8, usize)> {
    let &[kind, high, middle, low] = data.first_chunk()?;
    Some((kind, u32::from_be_bytes([0, high, middle, low]) as usize))
}

/// Session requests, their answers and keep-alives.
fn is_control(kind: u8) -> bool {
    (0x81..=0x85).contains(&kind)
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Version {
    One,
    Two,
    /// SMB 3's wrapper around an encrypted message.
    Encrypted,
}

impl Version {
    fn of(message: &[u8]) -> Option<Self> {
        match message.first_chunk()? {
            b"\xffSMB" => Some(Self::One),
            b"\xfeSMB" => Some(Self::Two),
            b"\xfdSMB" => Some(Self::Encrypted),
            _ => None,
        }
    }

    /// The length of its header, and the names of its frames.
    fn layout(self) -> (usize, [&'static str; 3]) {
        match self {
            Self::One => (v1::HEADER, ["smb1.pdu", "smb1.hdr", "smb1.data"]),
            Self::Two => (v2::HEADER, ["smb2.pdu", "smb2.hdr", "smb2.data"]),
            Self::Encrypted => (52, ["smb3.pdu", "smb3.hdr", "smb3.data"]),
        }
    }

    fn frames(self, at: usize, length: usize, cx: &mut Cx<'_, '_>) {
        let (header, names) = self.layout();
        frames(names, at, header, length, cx);
    }
}

/// Marks a whole message, its header and what follows that.
fn frames([pdu, hdr, data]: [&'static str; 3], at: usize, header: usize, length: usize, cx: &mut Cx<'_, '_>) {
    cx.frame(pdu, at, Some(length), None);
    cx.frame(hdr, at, Some(header.min(length)), None);
    if length > header {
        cx.frame(data, at + header, Some(length - header), None);
    }
}

impl Parser for Smb {
    type Config = Config;
    type Tx = Exchange;

    const NAME: &'static str = "smb";
    const RULE_NAMES: &'static [&'static str] = &["smb", "dcerpc"];
    const TRANSPORTS: &'static [Transport] = &[Transport::Tcp];
    const SIGNATURES: &'static [Signature] = &[
        Signature::tcp(ToServer, b"\xffSMB").at(NETBIOS_HEADER).confirmed(),
        Signature::tcp(ToClient, b"\xffSMB").at(NETBIOS_HEADER).confirmed(),
        Signature::tcp(ToServer, b"\xfeSMB").at(NETBIOS_HEADER).confirmed(),
        Signature::tcp(ToClient, b"\xfeSMB").at(NETBIOS_HEADER).confirmed(),
        Signature::tcp(ToServer, b"\xfdSMB").at(NETBIOS_HEADER).confirmed(),
        Signature::tcp(ToClient, b"\xfdSMB").at(NETBIOS_HEADER).confirmed(),
    ];
    const PORTS: &'static [(Transport, u16)] = &[(Transport::Tcp, 139), (Transport::Tcp, 445)];
    #[rustfmt::skip]
    const FRAMES: &'static [&'static str] = &[
        "nbss.pdu", "nbss.hdr", "nbss.data", "smb1.pdu", "smb1.hdr", "smb1.data",
        "smb2.pdu", "smb2.hdr", "smb2.data", "smb3.pdu", "smb3.hdr", "smb3.data",
    ];

    fn probe(probe: &Probe<'_>) -> Recognition {
        const MAX_CONTROL: usize = 256;
        let data = probe.data;
        let after_control = match netbios_header(data) {
            Some((kind, length)) if is_control(kind) && length < MAX_CONTROL => NETBIOS_HEADER + length,
            _ => 0,
        };
        // On its own ports, a flow picked up late may start in the middle of a record.
        let starts = after_control..if probe.expected { data.len() } else { after_control + 1 };
        let record = starts.filter_map(|at| data.get(at..)).find(|rest| Self::starts_record(rest, probe.direction));
        let Some(message) = record.map(|record| &record[NETBIOS_HEADER..]) else {
            let undecided = probe.expected && data.len() < after_control + Self::MARK;
            return if undecided { Recognition::NeedMore } else { Recognition::No };
        };
        match v1::header(message).or_else(|| Some(v2::header(message)?.0)) {
            Some(header) => Recognition::Travelling(if header.is_response { ToClient } else { ToServer }),
            None => Recognition::Yes,
        }
    }

    fn new(config: &Config, _: Start) -> Self {
        Self::with(config)
    }

    fn parse(&mut self, data: &[u8], cx: &mut Cx<'_, '_>) -> Parsed {
        cx.link.requests.depth = Some(cx.config.stream_depth);
        self.expire_files(cx);
        self.parse_records(data, cx)
    }

    fn gap(&mut self, length: u64, cx: &mut Cx<'_, '_>) -> Result<(), Malformed> {
        self.with_arriving(cx, |arriving, chunks, file| arriving.lose(length, chunks, file));
        self.split[cx.direction] = None;
        self.after_gap |= !self.positions[cx.direction].skip(length);
        Ok(())
    }
}

impl Records for Smb {
    const MARK: usize = NETBIOS_HEADER + 4;

    fn starts_record(mark: &[u8], _: Direction) -> bool {
        matches!(mark, [SESSION_MESSAGE, _, _, _, 0xfd..=0xff, b'S', b'M', b'B', ..])
    }

    fn position(&mut self, direction: Direction) -> &mut Position {
        &mut self.positions[direction]
    }

    fn record(&mut self, data: &[u8], at: usize, cx: &mut Cx<'_, '_>) -> Result<Step, Malformed> {
        let Some((kind, length)) = netbios_header(data) else { return Ok(Step::Need(NETBIOS_HEADER)) };
        if kind != SESSION_MESSAGE && !is_control(kind) {
            return Ok(Step::Lost);
        }
        let total = NETBIOS_HEADER + length;
        if data.len() < total.min(STREAMING_START) {
            return Ok(Step::Need(total.min(STREAMING_START)));
        }
        let message = &data[NETBIOS_HEADER..total.min(data.len())];
        let version = Version::of(message).filter(|_| kind == SESSION_MESSAGE);
        if message.len() < length {
            match version {
                // Waiting would trust a length that may well be file content.
                None => return Ok(Step::Lost),
                Some(Version::One) if !v1::can_stream(self, message) => return Ok(Step::Need(total)),
                Some(Version::Two) if !v2::can_stream(self, message) => return Ok(Step::Need(total)),
                Some(_) => {}
            }
        }
        frames(["nbss.pdu", "nbss.hdr", "nbss.data"], at, NETBIOS_HEADER, total, cx);
        let at = at + NETBIOS_HEADER;
        self.arriving[cx.direction] = None;
        match version {
            Some(Version::One) => v1::record(self, message, at, length, cx)?,
            Some(Version::Two) => v2::record(self, message, at, length, cx)?,
            Some(Version::Encrypted) => Version::Encrypted.frames(at, length, cx),
            None => {}
        }
        if cx.txs.is_over_limit() { Err(Malformed) } else { Ok(Step::Took(total)) }
    }

    fn remainder(&mut self, data: &[u8], cx: &mut Cx<'_, '_>) {
        self.with_arriving(cx, |arriving, chunks, file| arriving.feed(data, chunks, file));
    }
}
