//! HTTP/2, and DNS over it.
//!
//! Each stream is a transaction, and so is each frame that concerns the whole connection. This file
//! cuts the bytes into frames and finds their transactions; `stream` and `payload` act on them.

mod fields;
mod frame;
mod hpack;
mod huffman;
mod log;
mod payload;
mod stream;
#[cfg(test)]
mod tests;
mod transaction;

use flow::{Direction, PerDirection};

use self::frame::*;
use self::hpack::{Header, Item, Table, Text};
use self::payload::{DOH, decode_base64};
use self::stream::Stream;
use crate::framing::Reader;
use crate::http::Handover;
use crate::{
    BadOption, Configure, Consumed, Context, Options, Parsed, Parser, Probe, Protocol, Recognition, Signature, Start,
    Transport, Tx,
};

const PREFACE: &[u8] = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";
pub fn plain() -> Protocol {
    let mut protocol = Protocol::of::<Http2>();
    protocol.fields.truncate(fields::HTTP.len());
    protocol
}

/// What a flow becomes once it has carried a DNS message.
pub fn carrying_dns() -> Protocol {
    let (rule_names, log) = (&[DOH, "http2", "dns"], Some((DOH, "http")));
    let probe = |_: &Probe<'_>| Recognition::No;
    Protocol { name: DOH, rule_names, signatures: &[], ports: &[], probe, log, ..Protocol::of::<Http2>() }
}

pub struct Settings {
    max_streams: usize,
    max_table_size: usize,
    /// The most that is held of a frame other than DATA, or of a header block.
    max_reassembly: usize,
    max_frames: u32,
    bomb_size: u64,
}

impl Configure for Settings {
    fn configure(options: &dyn Options) -> Result<Self, BadOption> {
        Ok(Self {
            max_streams: options.size("max-streams", 256)?,
            max_table_size: options.size("max-table-size", 65536)?,
            max_reassembly: options.size("max-reassembly-size", 102_400)?,
            max_frames: options.size("max-frames", 65536)?,
            bomb_size: options.size("compression-bomb-limit", 1 << 20)?,
        })
    }
}

#[derive(Default)]
pub struct Http2 {
    sides: PerDirection<Side>,
    preface_passed: bool,
    /// The highest stream, even and odd, that headers have opened.
    highest: [u32; 2],
    /// The HTTP/1 request that became the first stream.
    handover: Option<Box<Handover>>,
}

#[derive(Default)]
struct Side {
    table: Table,
    block: Option<Block>,
    data: Option<Data>,
    /// Bytes to pass over: padding, or the rest of an oversized frame.
    skip: usize,
}

/// A header block that CONTINUATION frames have yet to finish.
struct Block {
    /// The stream of its frames, and the stream that it describes. They differ in a promise.
    streams: (u32, u32),
    ends_stream: bool,
    bytes: Vec<u8>,
}

/// The rest of a DATA frame.
struct Data {
    tx: u64,
    left: usize,
    ends_stream: bool,
}

type Cx<'a, 'flow> = Context<'a, 'flow, Http2>;

impl Parser for Http2 {
    type Config = Settings;
    type Tx = Stream;

    const NAME: &'static str = "http2";
    const RULE_NAMES: &'static [&'static str] = &["http2", "http"];
    const TRANSPORTS: &'static [Transport] = &[Transport::Tcp];
    const SIGNATURES: &'static [Signature] = &[Signature::tcp(Direction::ToServer, b"PRI * HTTP/2.0\r\n")];
    const PORTS: &'static [(Transport, u16)] = &[(Transport::Tcp, 80)];
    const FRAMES: &'static [&'static str] = &["hdr", "data", "pdu"];
    const MAX_TRANSACTIONS: usize = 8192;

    /// A server starts with its settings.
    fn probe(probe: &Probe<'_>) -> Recognition {
        // As in Suricata, a client is not ruled out until it has sent more than a preface takes.
        if probe.direction == Direction::ToServer && probe.data.len() <= PREFACE.len() {
            return Recognition::NeedMore;
        }
        let Some(header) = FrameHeader::parse(probe.data) else { return Recognition::NeedMore };
        let plausible = header.kind == SETTINGS && header.flags <= 1 && header.length <= USUAL_LENGTH;
        let exact =
            header.stream == 0 && header.flags == 0 && (6..=60).contains(&header.length) && header.length % 6 == 0;
        (probe.direction == Direction::ToClient && plausible && (probe.expected || exact)).into()
    }

    fn new(_: &Settings, start: Start) -> Self {
        Self { handover: start.note.and_then(|note| note.downcast().ok()), ..Self::default() }
    }

    fn parse(&mut self, data: &[u8], cx: &mut Cx<'_, '_>) -> Parsed {
        if let Some(request) = self.handover.take() {
            self.adopt(*request, cx);
        }
        let mut used = 0;
        while used < data.len() {
            match self.step(&data[used..], used, cx) {
                Ok(length) => used += length,
                Err(need) => return Ok(Consumed::Part { used, need }),
            }
        }
        Ok(Consumed::All)
    }

    fn end(&mut self, _: &[u8], cx: &mut Cx<'_, '_>) {
        cx.txs.iter_mut().for_each(|tx| tx.end_body(cx.direction));
    }
}

impl Http2 {
    /// Takes what starts `data`, which lies `at` bytes into this call's. Gives its length, or the length needed.
    fn step(&mut self, data: &[u8], at: usize, cx: &mut Cx<'_, '_>) -> Result<usize, usize> {
        let side = &mut self.sides[cx.direction];
        if side.data.is_some() {
            return Ok(self.continue_data(data, cx));
        }
        if side.skip > 0 {
            let length = side.skip.min(data.len());
            side.skip -= length;
            return Ok(length);
        }
        if cx.direction == Direction::ToServer && !self.preface_passed {
            return self.preface(data, cx);
        }
        let header = FrameHeader::parse(data).ok_or(FrameHeader::SIZE)?;
        let held = match header.kind {
            DATA => header.length.min(header.has(PADDED).into()),
            _ => header.length.min(cx.config.max_reassembly),
        };
        let payload = data[FrameHeader::SIZE..].get(..held).ok_or(FrameHeader::SIZE + held)?;
        side.skip = header.length - held;
        let tx = self.frame(header, payload, cx);
        cx.frame("hdr", at, Some(FrameHeader::SIZE), tx);
        cx.frame("data", at + FrameHeader::SIZE, Some(header.length), tx);
        cx.frame("pdu", at, Some(FrameHeader::SIZE + header.length), tx);
        self.continue_data(&[], cx);
        Ok(FrameHeader::SIZE + held)
    }

    fn preface(&mut self, data: &[u8], cx: &mut Cx<'_, '_>) -> Result<usize, usize> {
        let start = data.get(..PREFACE.len()).ok_or(PREFACE.len())?;
        self.preface_passed = true;
        if start != PREFACE {
            let tx = cx.txs.push_one_way(cx.direction, Stream::lone(0));
            tx.meta.raise("invalid_client_magic");
        }
        Ok(if start.starts_with(b"PRI ") { PREFACE.len() } else { 0 })
    }

    /// Acts on a frame, and gives the id of its transaction if it has one.
    fn frame(&mut self, header: FrameHeader, payload: &[u8], cx: &mut Cx<'_, '_>) -> Option<u64> {
        if header.kind == SETTINGS && header.length == 0 {
            return None;
        }
        let (direction, settings) = (cx.direction, cx.config);
        let mut payload = Reader::new(payload);
        let is_padded = header.has(PADDED) && matches!(header.kind, DATA | HEADERS | PUSH_PROMISE);
        let padding = if is_padded { payload.u8().map(usize::from) } else { Some(0) };
        let continued = self.sides[direction].block.as_ref().filter(|block| block.streams.0 == header.stream);
        let stream = match header.kind {
            PUSH_PROMISE => payload.u32().map_or(header.stream, |promised| promised & STREAM_BITS),
            CONTINUATION => continued.map_or(header.stream, |block| block.streams.1),
            _ => header.stream,
        };
        let id = self.transaction(header.kind, stream, cx);
        let tx = cx.txs.get_mut(id)?;
        tx.note_frame(header, direction, settings.max_frames);
        let Some(padding) = padding.filter(|&padding| !is_padded || padding < header.length) else {
            tx.meta.raise("invalid_frame_data");
            return Some(id);
        };
        match header.kind {
            DATA if stream == 0 => tx.meta.raise("data_stream_zero"),
            DATA => {
                let side = &mut self.sides[direction];
                side.data = Some(Data { tx: id, left: side.skip - padding, ends_stream: header.has(END_STREAM) });
                side.skip = padding;
            }
            HEADERS | PUSH_PROMISE | CONTINUATION => {
                if header.kind == HEADERS && header.has(HAS_PRIORITY) {
                    tx.take_control(PRIORITY, payload.take(5).unwrap_or_default(), direction);
                }
                let fragment = &payload.rest()[..payload.len().saturating_sub(padding)];
                self.fragment(header, fragment, id, cx);
            }
            kind => tx.take_control(kind, payload.rest(), direction),
        }
        Some(id)
    }

    /// The id of the transaction that a frame for `stream` belongs to.
    fn transaction(&mut self, kind: u8, stream: u32, cx: &mut Cx<'_, '_>) -> u64 {
        let opens = matches!(kind, HEADERS | PUSH_PROMISE);
        let known = cx.txs.iter().rev().find(|tx| stream != 0 && tx.id == stream && tx.meta.only.is_none());
        let is_reused = opens && known.is_some_and(|tx| tx.is_closed());
        if let Some(tx) = known.filter(|_| !is_reused) {
            return tx.meta.id;
        }
        let highest = &mut self.highest[stream as usize % 2];
        if stream == 0 || (stream <= *highest && kind == WINDOW_UPDATE) {
            return cx.txs.push_one_way(cx.direction, Stream::lone(stream)).meta.id;
        }
        if opens {
            *highest = stream.max(*highest);
        }
        if cx.txs.iter().filter(|tx| !tx.is_closed()).count() >= cx.config.max_streams
            && let Some(oldest) = cx.txs.find_mut(|tx| !tx.is_closed())
        {
            oldest.meta.raise("too_many_streams");
            oldest.abandon();
        }
        let tx = cx.txs.push(Stream::new(stream));
        // A pushed stream has no client's side.
        tx.halves[Direction::ToServer].ended = kind == PUSH_PROMISE;
        if is_reused {
            tx.meta.raise("stream_id_reuse");
        }
        tx.meta.id
    }

    /// Takes one frame's part of a header block.
    fn fragment(&mut self, header: FrameHeader, fragment: &[u8], id: u64, cx: &mut Cx<'_, '_>) {
        let Some(tx) = cx.txs.get_mut(id) else { return };
        let side = &mut self.sides[cx.direction];
        let streams = (header.stream, tx.id);
        let begun = side.block.take().filter(|block| header.kind == CONTINUATION && block.streams == streams);
        if header.kind == CONTINUATION && begun.is_none() {
            tx.meta.raise("continuation_without_headers");
        }
        let ends_stream = header.kind == HEADERS && header.has(END_STREAM);
        let mut block = begun.unwrap_or(Block { streams, ends_stream, bytes: Vec::new() });
        let room = cx.config.max_reassembly - block.bytes.len();
        if fragment.len() > room || side.skip > 0 {
            tx.meta.raise("reassembly_limit_reached");
        }
        block.bytes.extend_from_slice(&fragment[..fragment.len().min(room)]);
        if !header.has(END_HEADERS) {
            side.block = Some(block);
            return;
        }
        let starts_request = cx.direction == Direction::ToServer && tx.halves[cx.direction].items.is_empty();
        tx.take_headers(&block.bytes, &mut side.table, cx.config.max_table_size, cx.direction);
        if starts_request && tx.take_dns_from_uri() {
            cx.link.requests.variant = Some(DOH);
        }
        if block.ends_stream {
            tx.end(cx.link);
        }
    }

    fn continue_data(&mut self, data: &[u8], cx: &mut Cx<'_, '_>) -> usize {
        let side = &mut self.sides[cx.direction];
        let Some(mut frame) = side.data.take() else { return 0 };
        let length = frame.left.min(data.len());
        frame.left -= length;
        if let Some(tx) = cx.txs.get_mut(frame.tx) {
            tx.take_data(&data[..length], cx.config.bomb_size, cx.link);
            if frame.left == 0 && frame.ends_stream {
                tx.end(cx.link);
            }
        }
        side.data = Some(frame).filter(|frame| frame.left > 0);
        length
    }

    /// Makes the first stream, and the client's first settings, of the request that asked for the upgrade.
    fn adopt(&mut self, request: Handover, cx: &mut Cx<'_, '_>) {
        let mut stream = Stream::new(1);
        let Handover { method, uri, headers } = request;
        let half = &mut stream.halves[Direction::ToServer];
        let mut add = |name, value: Vec<u8>| half.items.push(Item::Header(Header { name, value: value.into() }));
        add(Text::Fixed(":method"), method);
        add(Text::Fixed(":path"), uri);
        let mut settings = None;
        for (name, value) in headers {
            match &name.to_ascii_lowercase()[..] {
                b"http2-settings" => settings = Some(value),
                b"host" => add(Text::Fixed(":authority"), value),
                _ => add(name.into(), value),
            }
        }
        half.ended = true;
        self.highest[1] = 1;
        let Tx { meta, .. } = cx.txs.push(stream);
        match settings.map(|text| decode_base64(&text)) {
            Some(Some(payload)) => {
                let tx = cx.txs.push_one_way(Direction::ToServer, Stream::lone(0));
                let header = FrameHeader { length: payload.len(), kind: SETTINGS, flags: 0, stream: 0 };
                tx.note_frame(header, Direction::ToServer, u32::MAX);
                tx.take_control(SETTINGS, &payload, Direction::ToServer);
            }
            Some(None) => meta.raise("invalid_http1_settings"),
            None => {}
        }
    }
}
