//! SSH (RFC 4253) up to the change of keys. A connection is one transaction.

mod session;
#[cfg(test)]
mod tests;
mod transaction;
mod zeek;

use flow::Direction::{self, ToClient, ToServer};
use flow::PerDirection;

use self::session::{BANNER_DONE, Banner, Greetings, KEY_EXCHANGE_INIT, MAX_BANNER, Session, WAITING_FOR_LINE_END};
use crate::{
    BadOption, Configure, Consumed, Context, Encryption, Malformed, OnDemand, Options, Parsed, Parser, Signature,
    Start, Transport,
};

/// A packet's length, padding length and message code.
const HEADER: usize = 6;
const LENGTH: usize = 4;
const NEW_KEYS: u8 = 21;
/// The longest list of algorithms that is read. Every implementation accepts packets of 35,000 bytes.
const MAX_KEY_EXCHANGE: usize = 256 << 10;

pub struct Config {
    hassh: OnDemand,
    encryption: Option<Encryption>,
}

impl Configure for Config {
    fn configure(options: &dyn Options) -> Result<Self, BadOption> {
        // Nothing after the change of keys can be parsed, so there is nothing to track.
        let untracked = |handling| if handling == Encryption::TrackOnly { Encryption::Ignore } else { handling };
        Ok(Self { hassh: OnDemand::read(options, "hassh")?, encryption: Encryption::handling(options)?.map(untracked) })
    }
}

#[derive(Default)]
pub struct Ssh {
    /// What remains of the current packet's body.
    remaining: PerDirection<usize>,
    /// The code of that packet, if its body is awaited whole.
    awaited: PerDirection<Option<u8>>,
}

impl Parser for Ssh {
    type Config = Config;
    type Tx = Session;

    const NAME: &'static str = "ssh";
    const TRANSPORTS: &'static [Transport] = &[Transport::Tcp];
    const SIGNATURES: &'static [Signature] =
        &[Signature::tcp(ToServer, b"SSH-").nocase(), Signature::tcp(ToClient, b"SSH-").nocase()];
    const FRAMES: &'static [&'static str] = &["record.hdr", "record.data", "record.pdu"];

    fn use_keyword(config: &Config, keyword: &str) -> Result<(), String> {
        if keyword.starts_with("ssh.hassh") { config.hassh.demand() } else { Ok(()) }
    }

    fn new(_: &Config, _: Start) -> Self {
        Self::default()
    }

    fn parse(&mut self, data: &[u8], cx: &mut Context<'_, '_, Self>) -> Parsed {
        if cx.txs.next_id() == 0 {
            cx.txs.push(Session::new(cx.config.hassh.is_on(), cx.link.zeek));
        }
        let direction = cx.direction;
        let mut used = 0;
        while let rest @ [_, ..] = &data[used..] {
            let Some(side) = cx.txs.get(0).map(|session| &session.sides[direction]) else { break };
            let step = match side.progress {
                _ if side.encrypted => break,
                ..BANNER_DONE => read_banner(rest, cx)?,
                _ if self.remaining[direction] > 0 => self.read_body(rest, cx),
                _ => self.read_header(rest, used, cx)?,
            };
            match step {
                Step::Took(length) => used += length,
                Step::Need(need) => return Ok(Consumed::Part { used, need }),
            }
        }
        Ok(Consumed::All)
    }
}

enum Step {
    Took(usize),
    Need(usize),
}

fn fail<T>(event: &'static str, cx: &mut Context<'_, '_, Ssh>) -> Result<T, Malformed> {
    cx.txs.last_mut().ok_or(Malformed)?.meta.raise(event);
    Err(Malformed)
}

fn read_banner(data: &[u8], cx: &mut Context<'_, '_, Ssh>) -> Result<Step, Malformed> {
    let end = memchr::memchr(b'\n', data);
    let session = cx.txs.last_mut().ok_or(Malformed)?;
    let side = &mut session.data.sides[cx.direction];
    if side.progress < WAITING_FOR_LINE_END {
        if end.is_none() && data.len() <= MAX_BANNER {
            return Ok(Step::Need(data.len() + 1));
        }
        let line = &data[..end.unwrap_or(data.len())];
        let line = line.strip_suffix(b"\r").unwrap_or(line);
        let Some(banner) = Banner::parse(line) else { return fail("invalid_banner", cx) };
        side.banner = Some(banner);
        session.data.greetings.iter_mut().for_each(|greetings| greetings.banner(line, cx.direction));
        if line.len() >= MAX_BANNER {
            session.meta.raise("long_banner");
        }
    }
    side.progress = if end.is_some() { BANNER_DONE } else { WAITING_FOR_LINE_END };
    cx.inspect_raw();
    Ok(Step::Took(end.map_or(data.len(), |at| at + 1)))
}

impl Ssh {
    fn read_header(&mut self, data: &[u8], at: usize, cx: &mut Context<'_, '_, Self>) -> Result<Step, Malformed> {
        let Some(&[length @ .., _padding, code]) = data.first_chunk::<HEADER>() else { return Ok(Step::Need(HEADER)) };
        let Some(body) = (u32::from_be_bytes(length) as usize).checked_sub(HEADER - LENGTH) else {
            return fail("invalid_record", cx);
        };
        cx.frame("record.hdr", at, Some(HEADER), Some(0));
        cx.frame("record.data", at + HEADER, Some(body), Some(0));
        cx.frame("record.pdu", at, Some(body.saturating_add(HEADER)), Some(0));
        let direction = cx.direction;
        let session = cx.txs.last_mut().ok_or(Malformed)?;
        self.remaining[direction] = body;
        let lists_algorithms = code == KEY_EXCHANGE_INIT && session.reads_algorithms;
        let is_wanted = lists_algorithms || session.greetings.is_some() && Greetings::wants(code, direction);
        self.awaited[direction] = (is_wanted && body <= MAX_KEY_EXCHANGE).then_some(code);
        if lists_algorithms && body > MAX_KEY_EXCHANGE {
            session.meta.raise("long_kex_record");
        }
        if code == NEW_KEYS {
            session.sides[direction].encrypted = true;
            if Direction::BOTH.into_iter().all(|side| session.sides[side].encrypted) {
                cx.link.requests.encryption = cx.config.encryption;
            }
        }
        Ok(Step::Took(HEADER))
    }

    fn read_body(&mut self, data: &[u8], cx: &mut Context<'_, '_, Self>) -> Step {
        let remaining = &mut self.remaining[cx.direction];
        if let Some(code) = self.awaited[cx.direction] {
            let Some(body) = data.get(..*remaining) else { return Step::Need(*remaining) };
            if let Some(session) = cx.txs.last_mut() {
                if code == KEY_EXCHANGE_INIT && session.reads_algorithms {
                    session.sides[cx.direction].algorithms = session::algorithms(body, cx.direction);
                }
                session.greetings.iter_mut().for_each(|greetings| greetings.message(code, body, cx.direction));
            }
        }
        let taken = data.len().min(*remaining);
        *remaining -= taken;
        if *remaining == 0 {
            cx.inspect_raw();
        }
        Step::Took(taken)
    }
}
