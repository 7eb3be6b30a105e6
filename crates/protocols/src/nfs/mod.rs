//! NFS 2, 3 and 4 on ONC RPC, over TCP and UDP.
//!
//! This file frames messages and pairs replies with calls. `v3` and `v4` read the procedures.

mod exchange;
mod files;
mod frames;
mod rpc;
#[cfg(test)]
mod tests;
mod transaction;
mod v3;
mod v4;

use flow::Direction::{self, ToClient, ToServer};
use flow::PerDirection;

use self::exchange::Exchange;
use self::frames::Place;
use self::rpc::{Call, Protection, Reply};
use crate::file::Arriving;
use crate::framing::{Position, Reader, Records, Step};
use crate::recent::Recent;
use crate::{Consumed, Context, Malformed, Parsed, Parser, Probe, Recognition, Start, Transport};

type Cx<'a, 'flow> = Context<'a, 'flow, Nfs>;

const PROGRAM: u32 = 100_003;
/// The companion program for access control lists, which shares NFS's connections.
const ACL_PROGRAM: u32 = 100_227;

/// Over TCP each fragment of a message follows its length, whose top bit marks the last.
const MARKER: usize = 4;
const LAST_FRAGMENT: u32 = 1 << 31;
/// Once this much of a long record is there, a read or write in it starts to be passed on.
const STREAMING_START: usize = 1280;
/// The longest record that is waited for. Servers take reads and writes of up to 1 MiB.
const MAX_RECORD: usize = 8 << 20;
/// The length of a call with no credentials and no arguments.
const BARE_CALL: usize = 40;
const MAX_HANDLE: usize = 128;
/// Servers allow 255 bytes.
const MAX_NAME: usize = 1024;
const MAX_NAMES: usize = 16_384;
const MAX_UNANSWERED: usize = 4096;

pub struct Nfs {
    transport: Transport,
    positions: PerDirection<Position>,
    /// Whether the next fragment continues a message.
    continued: PerDirection<bool>,
    arriving: PerDirection<Option<Arriving>>,
    requests: Recent<u32, Request>,
    names: Recent<Vec<u8>, Vec<u8>>,
}

/// What it takes to understand a call's reply.
struct Request {
    xid: u32,
    version: u32,
    procedure: u32,
    protection: Protection,
    handle: Vec<u8>,
    /// The name of the handle that the reply will bring.
    name: Vec<u8>,
    offset: u64,
}

impl Request {
    fn exchange(&self) -> Exchange {
        let Self { xid, version, procedure, .. } = *self;
        Exchange { xid, version, procedure, handle: self.handle.clone(), ..Exchange::default() }
    }
}

fn handle<'a>(reader: &mut Reader<'a>) -> Option<&'a [u8]> {
    rpc::opaque(reader).filter(|handle| handle.len() <= MAX_HANDLE)
}

fn name(reader: &mut Reader<'_>) -> Option<Vec<u8>> {
    rpc::opaque(reader).filter(|name| name.len() <= MAX_NAME).map(<[u8]>::to_vec)
}

/// Raises an event on the latest transaction.
fn raise(event: &'static str, cx: &mut Cx<'_, '_>) {
    if let Some(tx) = cx.txs.last_mut() {
        tx.meta.raise(event);
    }
}

/// Which way a message travels, judged by its first six words.
fn direction_of(message: &[u8]) -> Option<Direction> {
    let mut reader = Reader::new(message.get(4..)?);
    match [reader.u32()?, reader.u32()?, reader.u32()?, reader.u32()?, reader.u32()?] {
        [0, 2, PROGRAM | ACL_PROGRAM, 2..=4, 0..=21] => Some(ToServer),
        [1, 0, 0, 0, 0] | [1, 0, 6, 1..=400, _] => Some(ToClient),
        _ => None,
    }
}

impl Parser for Nfs {
    type Config = ();
    type Tx = Exchange;

    const NAME: &'static str = "nfs";
    const TRANSPORTS: &'static [Transport] = &[Transport::Tcp, Transport::Udp];
    const PORTS: &'static [(Transport, u16)] = &[(Transport::Tcp, 2049), (Transport::Udp, 2049)];
    #[rustfmt::skip]
    const FRAMES: &'static [&'static str] = &[
        "rpc.pdu", "rpc.hdr", "rpc.data", "rpc.creds", "nfs.pdu", "nfs.status",
        "nfs4.pdu", "nfs4.hdr", "nfs4.ops", "nfs4.status",
    ];

    fn probe(probe: &Probe<'_>) -> Recognition {
        let is_stream = probe.transport == Transport::Tcp;
        if is_stream && probe.expected && probe.data.len() < Self::MARK {
            return Recognition::NeedMore;
        }
        // Over UDP a bare ping is often a flow of its own, which Suricata does not count as NFS.
        if !is_stream && probe.data.len() <= BARE_CALL {
            return Recognition::No;
        }
        // A reply does not say which program it is from.
        probe
            .data
            .get(if is_stream { MARKER } else { 0 }..)
            .and_then(direction_of)
            .filter(|&direction| probe.expected || direction == ToServer)
            .map_or(Recognition::No, Recognition::Travelling)
    }

    fn new((): &(), start: Start) -> Self {
        Self {
            transport: start.endpoints.transport,
            positions: PerDirection::default(),
            continued: PerDirection::default(),
            arriving: PerDirection::default(),
            requests: Recent::new(MAX_UNANSWERED),
            names: Recent::new(MAX_NAMES),
        }
    }

    fn parse(&mut self, data: &[u8], cx: &mut Cx<'_, '_>) -> Parsed {
        if self.transport == Transport::Tcp {
            return self.parse_records(data, cx);
        }
        self.message(data, Place { record: 0, message: 0, seen: data.len(), end: data.len() }, cx).ok_or(Malformed)?;
        self.end_message(cx);
        Ok(Consumed::All)
    }

    fn gap(&mut self, length: u64, cx: &mut Cx<'_, '_>) -> Result<(), Malformed> {
        self.with_arriving(cx, |arriving, chunks, file| arriving.lose(length, chunks, file));
        self.continued[cx.direction] &= self.positions[cx.direction].skip(length);
        Ok(())
    }
}

impl Records for Nfs {
    const MARK: usize = MARKER + Call::HEADER;

    fn starts_record(mark: &[u8], direction: Direction) -> bool {
        matches!(mark.split_first_chunk::<MARKER>(), Some(([0 | 0x80, ..], message)) if direction_of(message) == Some(direction))
    }

    fn position(&mut self, direction: Direction) -> &mut Position {
        &mut self.positions[direction]
    }

    fn record(&mut self, data: &[u8], at: usize, cx: &mut Cx<'_, '_>) -> Result<Step, Malformed> {
        let Some(marker) = Reader::new(data).u32() else { return Ok(Step::Need(MARKER)) };
        let length = (marker & !LAST_FRAGMENT) as usize;
        let total = MARKER + length;
        let fragment = &data[MARKER..total.min(data.len())];
        if self.continued[cx.direction] {
            self.remainder(fragment, cx);
        } else if data.len() < total.min(STREAMING_START) {
            return Ok(Step::Need(total.min(STREAMING_START)));
        } else if fragment.len() < length && !self.can_stream(fragment, cx.direction) {
            if total <= MAX_RECORD && direction_of(fragment).is_some() {
                return Ok(Step::Need(total));
            }
            raise("malformed_data", cx);
            return Ok(Step::Lost);
        } else {
            self.end_message(cx);
            let message = at + MARKER;
            let place = Place { record: at, message, seen: message + fragment.len(), end: message + length };
            if self.message(fragment, place, cx).is_none() {
                raise("malformed_data", cx);
            }
        }
        self.continued[cx.direction] = marker & LAST_FRAGMENT == 0;
        Ok(Step::Took(total))
    }

    fn remainder(&mut self, data: &[u8], cx: &mut Cx<'_, '_>) {
        self.with_arriving(cx, |arriving, chunks, file| arriving.feed(data, chunks, file));
    }
}

impl Nfs {
    /// Whether the start of a message is enough to go on with, as all the rest is file content.
    fn can_stream(&self, start: &[u8], direction: Direction) -> bool {
        match direction {
            ToServer => Call::parse(start).is_some_and(|call| (call.version, call.procedure) == (3, v3::WRITE)),
            ToClient => Reply::parse(start)
                .and_then(|reply| self.requests.get(&reply.xid))
                .is_some_and(|request| (request.version, request.procedure) == (3, v3::READ)),
        }
    }

    /// A chunk that claimed more than its message held loses the difference.
    fn end_message(&mut self, cx: &mut Cx<'_, '_>) {
        self.with_arriving(cx, |arriving, chunks, file| arriving.lose(u64::MAX, chunks, file));
        self.arriving[cx.direction] = None;
    }

    fn message(&mut self, data: &[u8], place: Place, cx: &mut Cx<'_, '_>) -> Option<()> {
        if let Some(call) = Call::parse(data) {
            place.call(&call, cx);
            self.call(&call, cx);
        } else {
            let reply = Reply::parse(data)?;
            place.reply(cx);
            if let Some(request) = self.requests.remove(&reply.xid) {
                place.body(request.version, reply.results.unwrap_or_default(), true, cx);
                self.reply(&reply, &request, cx);
            }
        }
        Some(())
    }

    fn call(&mut self, call: &Call<'_>, cx: &mut Cx<'_, '_>) {
        let protection = call.credentials.protection();
        let Some(arguments) = protection.open(call.arguments).filter(|_| call.program == PROGRAM) else { return };
        let Call { xid, version, procedure, .. } = *call;
        let mut request =
            Request { xid, version, procedure, protection, handle: Vec::new(), name: Vec::new(), offset: 0 };
        let understood = match version {
            2 | 3 => v3::call(self, call, &mut request, arguments, cx),
            4 => v4::call(self, call, &mut request, arguments, cx),
            1 => return raise("unsupported_version", cx),
            _ => return raise("non_existing_version", cx),
        };
        if understood.is_none() {
            raise("malformed_data", cx);
        }
        self.requests.insert(xid, request);
    }

    fn reply(&mut self, reply: &Reply<'_>, request: &Request, cx: &mut Cx<'_, '_>) {
        let understood = match reply.results.and_then(|results| request.protection.open(results)) {
            Some(results) if request.version == 4 => v4::reply(self, request, results, cx),
            Some(results) => v3::reply(self, request, results, cx),
            None => {
                Self::answer(request, 0, cx).into_iter().for_each(|exchange| exchange.denied = !reply.accepted);
                Some(())
            }
        };
        if understood.is_none() {
            raise("malformed_data", cx);
        }
    }

    /// Starts the transaction of a call that is neither a read nor a write.
    fn begin(exchange: Exchange, call: &Call<'_>, cx: &mut Cx<'_, '_>) {
        cx.txs.push(Exchange { done: PerDirection::new(true, false), ..exchange.with_auth(call.credentials) });
    }

    /// Completes such a transaction.
    fn answer<'t>(request: &Request, status: u32, cx: &'t mut Cx<'_, '_>) -> Option<&'t mut Exchange> {
        let tx = cx.txs.find_mut(|tx| tx.xid == request.xid && tx.transfer.is_none() && !tx.done[ToClient])?;
        cx.link.requests.inspect_raw[ToClient] = true;
        (tx.status, tx.done[ToClient]) = (status, true);
        Some(tx)
    }

    fn name_of(&self, handle: &[u8]) -> Vec<u8> {
        self.names.get(handle).cloned().unwrap_or_default()
    }

    fn remember_name(&mut self, handle: &[u8], name: &[u8]) {
        if !name.is_empty() {
            self.names.insert(handle.to_vec(), name[..name.len().min(MAX_NAME)].to_vec());
        }
    }
}
