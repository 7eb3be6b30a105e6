//! DNS over UDP and TCP. Each message is a transaction of its own.
//!
//! [`Message`], [`fields`] and [`LogStyle`] also serve the other protocols that carry DNS.

mod codes;
mod fields;
mod log;
mod message;
mod multicast;
mod name;
#[cfg(test)]
mod tests;
mod zeek;

use flow::{Direction, PerDirection};

pub use self::fields::{CarriesDns, fields};
pub use self::log::LogStyle;
pub use self::message::{EVENTS, Message};
use self::message::{HEADER, Header, Layout};
pub use self::multicast::Mdns;
use crate::framing::{self, Reader};
use crate::zeek::{Notes, Scribe};
use crate::{
    Consumed, Context, Field, Malformed, Parsed, Parser, Probe, Recognition, Record, RecordDirection, Start,
    Transaction, Transport, Tx,
};

/// The bytes of the length that precedes a message on TCP.
const PREFIX: usize = 2;
/// How much of a longer message is enough to recognise it by its header and first question.
const ENOUGH_TO_TELL: usize = 4096;

pub struct Dns {
    transport: Transport,
    /// Set after a gap, until data starts with a message again.
    lost: PerDirection<bool>,
}

impl Parser for Dns {
    type Config = ();
    type Tx = Message;

    const NAME: &'static str = "dns";
    const TRANSPORTS: &'static [Transport] = &[Transport::Udp, Transport::Tcp];
    const PORTS: &'static [(Transport, u16)] = &[(Transport::Udp, 53), (Transport::Tcp, 53)];
    const FRAMES: &'static [&'static str] = &["pdu"];

    fn probe(probe: &Probe<'_>) -> Recognition {
        match probe.transport {
            Transport::Udp => recognise(probe.data, probe.data.len(), probe.expected),
            Transport::Tcp => recognise_prefixed(probe.data, probe.expected),
        }
    }

    fn new(_: &(), start: Start) -> Self {
        Self { transport: start.endpoints.transport, lost: PerDirection::default() }
    }

    fn parse(&mut self, data: &[u8], cx: &mut Context<'_, '_, Self>) -> Parsed {
        if self.transport == Transport::Udp {
            // A bad datagram costs only itself.
            accept(data, 0, cx);
            return Ok(Consumed::All);
        }
        if self.lost[cx.direction] && recognise_prefixed(data, true) == Recognition::No {
            return Ok(Consumed::All);
        }
        self.lost[cx.direction] = false;
        let measure = |rest: &[u8]| Ok(PREFIX + Reader::new(rest).u16().map_or(0, usize::from));
        framing::messages(data, measure, |at, prefixed| match &prefixed[PREFIX..] {
            [] => Ok(()),
            message => accept(message, at + PREFIX, cx).map(|()| cx.inspect_raw()).ok_or(Malformed),
        })
    }

    fn gap(&mut self, _: u64, cx: &mut Context<'_, '_, Self>) -> Result<(), Malformed> {
        self.lost[cx.direction] = true;
        Ok(())
    }
}

fn accept(data: &[u8], at: usize, cx: &mut Context<'_, '_, Dns>) -> Option<()> {
    let message = Message::parse(data, cx.direction);
    // Suricata's frames number these transactions from 1.
    cx.frame("pdu", at, Some(data.len()), message.is_some().then(|| cx.txs.next_id() + 1));
    let Some(message) = message else {
        cx.txs.last_mut()?.meta.raise("malformed_data");
        return None;
    };
    let Tx { meta, data: message } = cx.txs.push_one_way(cx.direction, message);
    message.raise_events(meta);
    Some(())
}

fn recognise_prefixed(data: &[u8], expected: bool) -> Recognition {
    match data.split_first_chunk() {
        Some((&length, rest)) if rest.len() >= HEADER => recognise(rest, u16::from_be_bytes(length).into(), expected),
        _ => Recognition::NeedMore,
    }
}

/// Judges a message of `length` bytes, of which `data` holds at least the header.
fn recognise(data: &[u8], length: usize, expected: bool) -> Recognition {
    let Some(header) = Header::parse(data) else { return Recognition::No };
    let entries: usize = header.counts.into_iter().map(usize::from).sum();
    let questions = header.counts[0];
    let asks_nothing = header.direction() == Direction::ToServer && questions == 0;
    if asks_nothing || length < HEADER + 2 * entries || !(expected || questions == 1) {
        return Recognition::No;
    }
    let layout = match data.get(..length) {
        Some(message) => Layout::check(message, header),
        None if data.len() < ENOUGH_TO_TELL => return Recognition::NeedMore,
        None => Layout::check(data, Header { counts: [1, 0, 0, 0], ..header }),
    };
    match layout {
        Some(layout) if expected || (layout.anomalies == 0 && usize::from(layout.ends[3]) == length) => {
            Recognition::Travelling(header.direction())
        }
        _ => Recognition::No,
    }
}

impl CarriesDns for Message {
    fn message(&self, _: Direction) -> Option<&Message> {
        Some(self)
    }
}

impl Transaction for Message {
    type LogStyle = LogStyle;

    const FIELDS: &'static [Field<Self>] = &fields(1);
    const EVENTS: &'static [&'static str] = EVENTS;
    const LOG: Option<(&'static str, &'static str)> = Some(("dns", "dns"));

    fn progress(&self, _: Direction) -> u8 {
        1
    }

    fn pairing(&self) -> Option<u64> {
        Some(self.header.id.into())
    }

    fn records(&self, style: &LogStyle) -> usize {
        self.records(style)
    }

    fn record_direction(&self, _: usize) -> RecordDirection {
        RecordDirection::Travelling(self.direction)
    }

    fn logs_from_client(style: &LogStyle) -> bool {
        style.version == 2
    }

    fn log(tx: &Tx<Self>, style: &LogStyle, record: usize, out: &mut Record<'_>) {
        tx.data.log(tx.meta.id, style, record, out);
    }

    fn tabulate(tx: &Tx<Self>, notes: &mut Notes, scribe: &mut Scribe<'_>) {
        tx.data.tabulate(tx.meta.started, notes, scribe);
    }

    fn describe(tx: &Tx<Self>, out: &mut Record<'_>) {
        tx.data.log(tx.meta.id, LogStyle::ALERT, 0, out);
    }
}
