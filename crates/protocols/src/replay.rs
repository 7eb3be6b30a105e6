//! Feeds one parser without a flow, as tests and fuzz targets do.

use flow::{Direction, PerDirection};
use wire::Timestamp;

use crate::file::Ranges;
use crate::{AnyParser, Configured, Consumed, FileSettings, Frames, Link, Malformed, Requests, Start, Transport};

pub struct Replay {
    pub parser: Box<dyn AnyParser>,
    transport: Transport,
    pending: PerDirection<Vec<u8>>,
    need: PerDirection<usize>,
    offset: PerDirection<u64>,
    /// The size of the pieces that stream data is fed in.
    pub piece: usize,
    pub files: FileSettings,
    /// See [`Link::inline`].
    pub inline: bool,
    /// See [`Link::zeek`].
    pub zeek: bool,
    ranges: Ranges,
    pub frames: Frames,
    pub requests: Requests,
    /// Whether the parser has given up, after which it gets nothing more.
    pub failed: bool,
}

impl Replay {
    pub fn new(protocol: &'static dyn Configured, start: Start, ranges: Ranges) -> Self {
        Self {
            transport: start.endpoints.transport,
            parser: protocol.start(start),
            pending: PerDirection::default(),
            need: PerDirection::default(),
            offset: PerDirection::default(),
            piece: usize::MAX,
            files: FileSettings { inspect: true, ..FileSettings::default() },
            inline: false,
            zeek: false,
            ranges,
            frames: Frames::default(),
            requests: Requests::default(),
            failed: false,
        }
    }

    /// One datagram, or the next bytes of a stream.
    pub fn send(&mut self, direction: Direction, data: &[u8]) {
        if self.transport == Transport::Udp {
            self.call(direction, |parser, link| parser.parse(data, link));
            return;
        }
        for piece in data.chunks(self.piece) {
            let mut pending = std::mem::take(&mut self.pending[direction]);
            pending.extend_from_slice(piece);
            if pending.len() >= self.need[direction] {
                let (used, need) = match self.call(direction, |parser, link| parser.parse(&pending, link)) {
                    Some(Consumed::Part { used, need }) => (used, need),
                    Some(Consumed::All) | None => (pending.len(), 0),
                };
                pending.drain(..used);
                self.offset[direction] += used as u64;
                self.need[direction] = need;
            }
            self.pending[direction] = pending;
        }
    }

    pub fn gap(&mut self, direction: Direction, length: u64) {
        let rest = std::mem::take(&mut self.pending[direction]);
        let length = length + rest.len() as u64;
        self.call(direction, |parser, link| parser.gap(&rest, length, link));
        self.offset[direction] += length;
        self.need[direction] = 0;
    }

    pub fn end(&mut self, direction: Direction) {
        let rest = std::mem::take(&mut self.pending[direction]);
        self.call(direction, |parser, link| {
            parser.end(&rest, link);
            Ok(())
        });
    }

    fn call<R>(
        &mut self,
        direction: Direction,
        call: impl FnOnce(&mut dyn AnyParser, &mut Link<'_>) -> Result<R, Malformed>,
    ) -> Option<R> {
        if self.failed {
            return None;
        }
        let mut link = Link {
            direction,
            time: Timestamp::new(1_700_000_000, 0),
            offset: self.offset[direction],
            inline: self.inline,
            at_depth: false,
            zeek: self.zeek,
            files: &self.files,
            ranges: &self.ranges,
            frames: Some(&mut self.frames),
            requests: &mut self.requests,
        };
        let result = call(self.parser.as_mut(), &mut link).ok();
        self.failed = result.is_none();
        result
    }
}
