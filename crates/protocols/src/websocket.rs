//! WebSocket (RFC 6455), after an upgrade from HTTP. Each frame is a transaction.
//!
//! The last frame of a message carries the whole message, decompressed if it used
//! permessage-deflate (RFC 7692).

use flate2::{Decompress, FlushDecompress, Status};
use flow::{Direction, PerDirection};

use crate::framing::Reader;
use crate::{
    BadOption, Configure, Consumed, Context, Field, Options, Parsed, Parser, Record, RecordDirection, Start,
    Transaction, Transport, Tx,
};

const FINAL: u8 = 0x80;
const COMPRESSED: u8 = 0x40;
const CONTINUATION: u8 = 0;
const FIRST_CONTROL: u8 = 8;
const OPCODES: &[(&str, u64)] =
    &[("continuation", 0), ("text", 1), ("binary", 2), ("close", 8), ("ping", 9), ("pong", 10)];

pub struct Settings {
    /// The most that is kept of a frame or a message.
    max_payload: usize,
}

impl Configure for Settings {
    fn configure(options: &dyn Options) -> Result<Self, BadOption> {
        Ok(Self { max_payload: options.size("max-payload-size", 65535)? })
    }
}

#[derive(Default)]
pub struct WebSocket(PerDirection<Side>);

#[derive(Default)]
struct Side {
    /// What remains of an oversized frame.
    skip: u64,
    /// The message so far.
    fragments: Vec<u8>,
    compressed: bool,
    /// It outlives a message, as the next may refer back to it.
    inflater: Option<Box<Decompress>>,
}

pub struct Frame {
    flags: u8,
    opcode: u8,
    mask: Option<u32>,
    payload: Vec<u8>,
}

impl Parser for WebSocket {
    type Config = Settings;
    type Tx = Frame;

    const NAME: &'static str = "websocket";
    const TRANSPORTS: &'static [Transport] = &[Transport::Tcp];
    const FRAMES: &'static [&'static str] = &["header", "pdu", "data"];
    const MAX_TRANSACTIONS: usize = 32768;

    fn new(_: &Settings, _: Start) -> Self {
        Self::default()
    }

    fn parse(&mut self, data: &[u8], cx: &mut Context<'_, '_, Self>) -> Parsed {
        let (side, limit, mut used) = (&mut self.0[cx.direction], cx.config.max_payload, 0);
        loop {
            let skipped = side.skip.min((data.len() - used) as u64);
            side.skip -= skipped;
            used += skipped as usize;
            let rest @ [_, ..] = &data[used..] else { return Ok(Consumed::All) };
            let mut reader = Reader::new(rest);
            let Some((mut frame, length)) = Frame::header(&mut reader) else {
                return Ok(Consumed::Part { used, need: rest.len() + 1 });
            };
            let (header, kept) = (rest.len() - reader.len(), length.min(limit as u64) as usize);
            let Some(payload) = reader.take(kept) else { return Ok(Consumed::Part { used, need: header + kept }) };
            let mask = frame.mask.unwrap_or(0).to_be_bytes();
            frame.payload = payload.iter().enumerate().map(|(at, byte)| byte ^ mask[at % 4]).collect();
            side.skip = length - kept as u64;

            let id = Some(cx.txs.next_id());
            cx.frame("header", used, Some(header), id);
            cx.frame("pdu", used, Some(header + kept), id);
            cx.frame("data", used + header, Some(kept), id);
            let tx = cx.txs.push_one_way(cx.direction, frame);
            if side.skip > 0 {
                tx.meta.raise("skip_end_of_payload");
            }
            if tx.opcode < FIRST_CONTROL {
                side.reassemble(tx, limit);
            }
            cx.inspect_raw();
            used += header + kept;
        }
    }
}

impl Side {
    fn reassemble(&mut self, tx: &mut Tx<Frame>, limit: usize) {
        if tx.opcode != CONTINUATION {
            self.fragments.clear();
            self.compressed = tx.flags & COMPRESSED != 0;
        }
        let is_final = tx.flags & FINAL != 0;
        let mut is_whole = true;
        if !is_final || !self.fragments.is_empty() {
            let room = limit - self.fragments.len();
            is_whole = tx.payload.len() <= room;
            self.fragments.extend_from_slice(&tx.payload[..tx.payload.len().min(room)]);
            if is_final {
                tx.payload = std::mem::take(&mut self.fragments);
            }
        }
        if is_final && self.compressed {
            is_whole &= self.inflate(&mut tx.payload, limit);
        }
        if !is_whole {
            tx.meta.raise("reassembly_limit_reached");
        }
    }

    /// Decompresses `payload` in place, unless it is corrupt. Says whether it fitted within `limit`.
    fn inflate(&mut self, payload: &mut Vec<u8>, limit: usize) -> bool {
        /// The empty block that a sender strips from each message.
        const TAIL: [u8; 4] = [0, 0, 0xff, 0xff];
        let inflater = self.inflater.get_or_insert_with(|| Box::new(Decompress::new(false)));
        let (input, start) = ([payload, &TAIL[..]].concat(), inflater.total_in());
        let (mut text, mut block, mut fitted) = (Vec::new(), [0; 4096], true);
        // Output past the limit is still worked out, for the next message to refer to.
        loop {
            let (read, before) = ((inflater.total_in() - start) as usize, inflater.total_out());
            let status = inflater.decompress(&input[read..], &mut block, FlushDecompress::Sync);
            let written = (inflater.total_out() - before) as usize;
            fitted &= text.len() + written <= limit;
            text.extend_from_slice(&block[..written.min(limit - text.len())]);
            if !matches!(status, Ok(Status::Ok | Status::BufError)) {
                self.inflater = None;
                break;
            }
            if written < block.len() {
                break;
            }
        }
        if self.inflater.is_some() || !text.is_empty() {
            *payload = text;
        }
        fitted
    }
}

impl Frame {
    /// A frame without its payload, and the payload's length.
    fn header(reader: &mut Reader<'_>) -> Option<(Self, u64)> {
        let [first, second] = reader.array()?;
        let length = match second & 0x7f {
            126 => reader.u16()?.into(),
            127 => reader.u64()?,
            length => length.into(),
        };
        let mask = if second & 0x80 == 0 { None } else { Some(reader.u32()?) };
        Some((Self { flags: first & 0xf0, opcode: first & 0x0f, mask, payload: Vec::new() }, length))
    }
}

impl Transaction for Frame {
    type LogStyle = ();

    const FIELDS: &'static [Field<Self>] = &[
        Field::<Self>::bytes("websocket.payload", "The payload, unmasked", |tx, _, out| out.push(&tx.payload)).both(1),
        Field::<Self>::number("websocket.opcode", "The frame's type", |tx, _, each| each(tx.opcode.into()))
            .names(OPCODES)
            .both(1),
        Field::<Self>::number("websocket.mask", "The masking key", |tx, _, each| {
            tx.mask.into_iter().for_each(|mask| each(mask.into()));
        })
        .both(1),
        Field::<Self>::number(
            "websocket.flags",
            "The flags `fin` and `comp`, each set or, after `!`, clear",
            |tx, _, each| each(tx.flags.into()),
        )
        .bits(&[("fin", FINAL as u64), ("comp", COMPRESSED as u64)])
        .both(1),
    ];
    const EVENTS: &'static [&'static str] = &["skip_end_of_payload", "reassembly_limit_reached"];
    const LOG: Option<(&'static str, &'static str)> = Some(("websocket", "websocket"));

    fn progress(&self, _: Direction) -> u8 {
        1
    }

    fn record_direction(&self, _: usize) -> RecordDirection {
        RecordDirection::OfPacket
    }

    fn describe(tx: &Tx<Self>, out: &mut Record<'_>) {
        out.object("websocket", |out| {
            out.flag("fin", tx.flags & FINAL != 0);
            if let Some(mask) = tx.mask {
                out.number("mask", mask);
            }
            match OPCODES.iter().find(|&&(_, opcode)| opcode == u64::from(tx.opcode)) {
                Some((name, _)) => out.word("opcode", name),
                None => out.display("opcode", format_args!("unknown-{}", tx.opcode)),
            }
        });
    }
}

#[cfg(test)]
mod tests {
    use flow::Direction::{ToClient, ToServer};
    use serde_json::json;

    use super::*;
    use crate::NoOptions;
    use crate::testing::Script;

    #[test]
    fn fragments_are_unmasked_and_joined_around_a_ping() {
        let mut script = Script::tcp::<WebSocket>();
        script.piece = 1;
        script.client(b"\x01\x82\x01\x02\x03\x04``\x89\x01p\x80\x02cd");
        assert_eq!(script.field("websocket.payload", ToServer), ["ab", "p", "abcd"]);
        assert_eq!(
            script.records(&NoOptions)[0],
            json!({"websocket": {"fin": false, "mask": 0x01020304, "opcode": "text"}})
        );
        assert_eq!(script.field("websocket.flags", ToServer), ["0", "128", "128"]);
    }

    #[test]
    fn a_compressed_message_may_refer_to_the_one_before() {
        // The examples of RFC 7692, section 7.2.3.2.
        let mut script = Script::tcp::<WebSocket>();
        script.server(b"\xc1\x07\xf2\x48\xcd\xc9\xc9\x07\x00\xc1\x05\xf2\x00\x11\x00\x00");
        assert_eq!(script.field("websocket.payload", ToClient), ["Hello", "Hello"]);
    }

    #[test]
    fn the_end_of_a_long_frame_is_skipped() {
        let mut script = Script::new::<WebSocket>(Transport::Tcp, &[("max-payload-size", "3")], None);
        script.piece = 4;
        script.server(b"\x82\x7e\x00\x08abcdefgh\x81\x01x");
        assert_eq!(script.field("websocket.payload", ToClient), ["abc", "x"]);
        assert_eq!(script.events(), ["skip_end_of_payload"]);
    }
}
