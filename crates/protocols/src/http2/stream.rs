//! A stream's two halves: their headers, and what control frames said of them.

use flow::{Direction, PerDirection};

use super::frame::*;
use super::hpack::{Fault, Header, Item, Table};
use crate::dns::{CarriesDns, Message};
use crate::file::Piece;
use crate::framing::Reader;
use crate::http::content::Decoder;
use crate::http::host::Host;
use crate::{Body, Tx};

/// The most that one half's headers may come to once decompressed.
const MAX_HEADERS_SIZE: usize = 1 << 20;

/// What a control frame says.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Control {
    Priority(u8),
    Window(u32),
    Reset(u32),
    GoAway(u32),
    Setting(u16, u32),
}

/// What the DATA frames of one half are carrying.
pub struct Payload {
    pub decoder: Option<Decoder>,
    pub piece: Option<Piece>,
    /// The bytes of a DNS message so far.
    pub dns: Option<Vec<u8>>,
}

#[derive(Default)]
pub struct Half {
    pub items: Vec<Item>,
    headers_size: usize,
    /// The types of its frames, each once.
    pub kinds: Vec<u8>,
    pub controls: Vec<Control>,
    frames: u32,
    pub payload: Option<Box<Payload>>,
    pub dns: Option<Box<Message>>,
    pub ended: bool,
}

impl Half {
    pub fn headers(&self) -> impl DoubleEndedIterator<Item = &Header> + Clone {
        self.items.iter().filter_map(|item| if let Item::Header(header) = item { Some(header) } else { None })
    }

    pub fn values(&self, name: &[u8]) -> impl DoubleEndedIterator<Item = &[u8]> {
        self.headers().filter(|header| header.name.eq_ignore_ascii_case(name)).map(|header| &*header.value)
    }

    pub fn value(&self, name: &[u8]) -> Option<&[u8]> {
        self.values(name).next()
    }

    /// The host and port asked for, as they were sent.
    pub fn authority(&self) -> Option<&[u8]> {
        self.value(b":authority").or_else(|| self.value(b"host"))
    }

    /// The authority without a user's name or a port.
    pub fn host(&self) -> Option<&[u8]> {
        Some(Host::parse(self.authority()?.rsplit(|&byte| byte == b'@').next()?).name)
    }
}

#[derive(Default)]
pub struct Stream {
    pub(super) id: u32,
    pub(super) halves: PerDirection<Half>,
    pub(super) request_body: Option<Box<Body>>,
}

impl Stream {
    pub(super) fn new(id: u32) -> Self {
        Self { id, ..Self::default() }
    }

    /// The transaction of a single frame that belongs to no open stream.
    pub(super) fn lone(id: u32) -> Self {
        Self { id, halves: PerDirection::from_fn(|_| Half { ended: true, ..Half::default() }), request_body: None }
    }

    pub(super) fn is_closed(&self) -> bool {
        self.halves.0.iter().all(|half| half.ended)
    }

    /// The response if it has come, as it repeats the questions.
    pub(super) fn dns(&self) -> Option<&Message> {
        self.message(Direction::ToClient).or_else(|| self.message(Direction::ToServer))
    }
}

impl Tx<Stream> {
    pub(super) fn note_frame(&mut self, header: FrameHeader, direction: Direction, limit: u32) {
        let half = &mut self.data.halves[direction];
        half.frames = half.frames.saturating_add(1);
        if !half.kinds.contains(&header.kind) {
            half.kinds.push(header.kind);
        }
        if half.frames > limit || half.controls.len() > limit as usize {
            half.controls.clear();
            self.meta.raise("too_many_frames");
        }
        if header.length > USUAL_LENGTH {
            self.meta.raise("long_frame_data");
        }
    }

    pub(super) fn take_control(&mut self, kind: u8, payload: &[u8], direction: Direction) {
        let (controls, mut reader) = (&mut self.data.halves[direction].controls, Reader::new(payload));
        let control = match kind {
            PRIORITY => reader.array().map(|[_, _, _, _, weight]| Control::Priority(weight)),
            RST_STREAM => reader.u32().map(Control::Reset),
            WINDOW_UPDATE => reader.u32().map(|increment| Control::Window(increment & STREAM_BITS)),
            GOAWAY => reader.u64().map(|stream_and_code| Control::GoAway(stream_and_code as u32)),
            SETTINGS => {
                controls.extend(std::iter::from_fn(|| Some(Control::Setting(reader.u16()?, reader.u32()?))));
                return;
            }
            _ => return,
        };
        if control.is_none() || (kind != GOAWAY && !reader.is_empty()) {
            self.meta.raise("invalid_frame_length");
        }
        if kind != WINDOW_UPDATE || controls.last() != control.as_ref() {
            controls.extend(control);
        }
    }

    pub(super) fn take_headers(&mut self, block: &[u8], table: &mut Table, table_limit: usize, direction: Direction) {
        let (Tx { meta, data: stream }, mut block) = (self, Reader::new(block));
        let half = &mut stream.halves[direction];
        let known = half.items.len();
        while !block.is_empty() {
            let item = match table.item(&mut block, table_limit) {
                Ok(item) => item,
                Err(fault) => {
                    meta.raise(if fault == Fault::Overflow { "header_integer_overflow" } else { "invalid_frame_data" });
                    break;
                }
            };
            if matches!(item, Item::Error(_)) {
                meta.raise("invalid_header");
            }
            half.headers_size = half.headers_size.saturating_add(item.size());
            if half.headers_size <= MAX_HEADERS_SIZE {
                half.items.push(item);
            } else {
                meta.raise("too_long_repeated_headers");
            }
        }
        if std::mem::take(&mut table.overflowed) {
            meta.raise("header_table_overflow");
        }
        let (mut authority, mut host) = (None, None);
        for item in &half.items[known..] {
            match item {
                Item::Header(header) if header.name.eq_ignore_ascii_case(b":authority") => {
                    authority = Some(&header.value)
                }
                Item::Header(header) if header.name.eq_ignore_ascii_case(b"host") => host = Some(&header.value),
                _ => {}
            }
        }
        if authority.is_some_and(|authority| authority.contains(&b'@')) {
            meta.raise("userinfo_in_uri");
        }
        if authority.zip(host).is_some_and(|(authority, host)| !authority.eq_ignore_ascii_case(host)) {
            meta.raise("authority_host_mismatch");
        }
    }
}

impl CarriesDns for Stream {
    fn message(&self, direction: Direction) -> Option<&Message> {
        self.halves[direction].dns.as_deref()
    }
}
