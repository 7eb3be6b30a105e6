//! The framing that requests and responses share: lines, headers, sized bodies and chunks.

use flow::Direction;

use super::content::Content;
use super::events;
use super::exchange::{Exchange, stage};
use super::first_line::{has_known_method, is_status_line};
use super::head::{is_space, number};
use super::settings::Profile;
use crate::{Link, Malformed, Tx};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum State {
    /// Between messages.
    #[default]
    Idle,
    Line,
    Headers,
    /// This many bytes of the body remain.
    Sized(u64),
    UntilClose,
    ChunkSize,
    Chunk(u64),
    ChunkEnd,
    Trailers,
    /// The message is over, but bytes that came with its end and start no other are added to it.
    Ending,
    /// After CONNECT, until the response says whether a tunnel follows.
    AwaitingTunnel,
    /// The rest of the direction is not HTTP, and the message ends with it.
    Tunnel,
    /// The rest of the direction belongs to no message.
    Ignored,
}

/// One direction's place in its stream.
#[derive(Default)]
pub struct Side {
    pub state: State,
    /// The exchange being read or, between messages, the earliest that may come next.
    pub tx: u64,
    /// The stream offset at which the message began.
    pub start: u64,
    /// How many unconsumed bytes are known to hold no line end.
    searched: usize,
    /// The start of a line of the head that a gap has cut. As in Suricata, what follows the gap completes it.
    torn: Box<[u8]>,
    pub content: Content,
}

impl Side {
    pub fn next_message(&mut self) {
        *self = Self { tx: self.tx + 1, ..Self::default() };
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Waiting,
    Complete,
}

/// How many bytes one step took; `None` where it needs more.
pub type Step = Result<Option<usize>, Malformed>;

/// One message and all that reading it touches.
pub struct Reader<'a, 'flow> {
    pub direction: Direction,
    pub side: &'a mut Side,
    pub other: &'a mut Side,
    pub tx: &'a mut Tx<Exchange>,
    pub profile: &'a Profile,
    pub link: &'a mut Link<'flow>,
    /// The flow's compression bombs so far.
    pub bombs: &'a mut u8,
}

impl Reader<'_, '_> {
    /// Reads `data` from `start` until the message is complete or more is needed.
    pub fn read(&mut self, data: &[u8], start: usize) -> Result<(usize, Outcome), Malformed> {
        let mut used = start;
        self.reach(stage::LINE);
        if self.awaited_line_is_too_long(&data[start..]) {
            return self.fail(events::FIELD_TOO_LONG[self.direction]);
        }
        loop {
            let rest = &data[used..];
            if self.side.state == State::Ending && self.ends_before(rest) {
                self.complete(used as u64);
                return Ok((used - start, Outcome::Complete));
            }
            match if rest.is_empty() { None } else { self.step(rest)? } {
                Some(length) => used += length,
                None if rest.len() > self.profile.line_limit => {
                    return self.fail(events::FIELD_TOO_LONG[self.direction]);
                }
                None => return Ok((used - start, Outcome::Waiting)),
            }
        }
    }

    /// A line that comes whole costs no waiting, and only one that came in pieces is held to the limit.
    fn awaited_line_is_too_long(&self, data: &[u8]) -> bool {
        let unsearched = data.get(self.side.searched..=self.profile.line_limit);
        self.side.searched > 0 && unsearched.is_some_and(|bytes| memchr::memchr(b'\n', bytes).is_none())
    }

    fn step(&mut self, data: &[u8]) -> Step {
        match self.side.state {
            _ if !self.side.torn.is_empty() => self.mend(data),
            State::Line if self.direction == Direction::ToServer => Ok(self.request_line(data)),
            State::Line => Ok(self.status_line(data)),
            State::Headers | State::Trailers => self.headers(data),
            State::Sized(left) => Ok(Some(self.counted(data, left, State::Sized, State::Ending))),
            State::Chunk(left) => Ok(Some(self.counted(data, left, State::Chunk, State::ChunkEnd))),
            State::UntilClose => Ok(Some(self.body(data))),
            State::ChunkSize => self.chunk_size(data),
            State::ChunkEnd => {
                let end = data.iter().position(|&byte| byte == b'\n');
                self.side.state = if end.is_some() { State::ChunkSize } else { State::ChunkEnd };
                Ok(Some(self.count(end.map_or(data.len(), |at| at + 1))))
            }
            State::Ending => Ok(self.line(data).map(|line| {
                if self.direction == Direction::ToClient || !line.iter().all(|&byte| is_space(byte)) {
                    self.tx.meta.raise(events::BODY_UNEXPECTED[self.direction]);
                }
                self.body(line)
            })),
            State::AwaitingTunnel if starts_with_line_end(data) => Ok(Some(1)),
            State::AwaitingTunnel if data.len() <= self.profile.line_limit => Ok(None),
            State::AwaitingTunnel | State::Tunnel | State::Idle | State::Ignored => Ok(Some(data.len())),
        }
    }

    #[cold]
    fn mend(&mut self, data: &[u8]) -> Step {
        if self.line(data).is_none() {
            return Ok(None);
        }
        let torn = std::mem::take(&mut self.side.torn);
        Ok(self.step(&[&torn, data].concat())?.map(|used| used.saturating_sub(torn.len())))
    }

    /// The line that starts `data`, with its end.
    pub fn line<'d>(&mut self, data: &'d [u8]) -> Option<&'d [u8]> {
        let from = self.side.searched.min(data.len());
        let end = memchr::memchr(b'\n', &data[from..]);
        self.side.searched = if end.is_some() { 0 } else { data.len() };
        end.map(|end| &data[..=from + end])
    }

    /// Whether `rest` is empty or starts with a line that can begin another message.
    fn ends_before(&mut self, rest: &[u8]) -> bool {
        let starts_message = if self.direction == Direction::ToServer { has_known_method } else { is_status_line };
        if self.link.requests.upgrade.is_some() {
            // A stray line end would keep a tunnel's protocol from being recognised.
            return !(self.tx.method() == b"CONNECT" && starts_with_line_end(rest));
        }
        rest.is_empty() || self.line(rest).is_some_and(starts_message)
    }

    fn headers(&mut self, data: &[u8]) -> Step {
        let Tx { meta, data: exchange } = &mut *self.tx;
        let (searched, limit) = (self.side.searched, self.profile.header_limit);
        let (used, ended) = exchange.heads[self.direction].read_headers(data, searched, limit, self.direction, meta)?;
        if self.side.state == State::Trailers && used > b"\r\n".len() {
            // Trailers join the headers, which rules have already had their turn at.
            meta.inspection[self.direction].progress = 0;
        }
        // The last byte is searched again, as it may be half of a line end.
        self.side.searched = if ended { 0 } else { (data.len() - used).saturating_sub(1) };
        if ended {
            self.side.state = match (self.side.state, self.direction) {
                (State::Trailers, _) => State::Ending,
                (_, Direction::ToServer) => self.request_framing()?,
                (_, Direction::ToClient) => self.response_framing()?,
            };
            if self.direction == Direction::ToServer {
                self.reach(stage::BODY);
            }
        }
        Ok((used > 0).then_some(used))
    }

    /// The state in which to read the body that Content-Length announces, if it does.
    pub fn sized_body(&mut self) -> Result<Option<State>, Malformed> {
        let Tx { meta, data: exchange } = &mut *self.tx;
        let Some(value) = exchange.heads[self.direction].header(b"content-length") else { return Ok(None) };
        let start = value.iter().take_while(|byte| !byte.is_ascii_digit()).count();
        let end = start + value[start..].iter().take_while(|byte| byte.is_ascii_digit()).count();
        let Some(length) = number(&value[start..end], 10) else {
            return self.fail(events::INVALID_LENGTH[self.direction]);
        };
        if start > 0 {
            meta.raise(events::CONTENT_LENGTH_EXTRA_DATA_START);
        }
        if end < value.len() {
            meta.raise(events::CONTENT_LENGTH_EXTRA_DATA_END);
        }
        Ok(Some(if length == 0 { State::Ending } else { State::Sized(length) }))
    }

    /// Chunks outrank a Content-Length, though not with every server and proxy.
    pub fn chunked_body(&mut self) -> State {
        if self.tx.heads[self.direction].header(b"content-length").is_some() {
            self.tx.meta.raise(events::CHUNKED_WITH_LENGTH[self.direction]);
        }
        State::ChunkSize
    }

    fn counted(&mut self, data: &[u8], left: u64, more: fn(u64) -> State, after: State) -> usize {
        let length = left.min(data.len() as u64);
        self.side.state = if length == left { after } else { more(left - length) };
        self.body(&data[..length as usize])
    }

    fn chunk_size(&mut self, data: &[u8]) -> Step {
        /// With no digit among this many bytes, the line is not waited for.
        const PATIENCE: usize = 8;
        let hopeless =
            |start: &[u8; PATIENCE]| start.trim_ascii().first().is_some_and(|byte| !byte.is_ascii_hexdigit());
        let line = match self.line(data) {
            Some(line) => line,
            None if data.first_chunk().is_some_and(hopeless) => return self.invalid_chunk(),
            None => return Ok(None),
        };
        self.count(line.len());
        let text = line.trim_ascii();
        let (digits, rest) = text.split_at(text.iter().take_while(|byte| byte.is_ascii_hexdigit()).count());
        if rest.contains(&b';') {
            self.tx.meta.raise(events::CHUNK_EXTENSION[self.direction]);
        }
        self.side.state = match number(digits, 16).filter(|&size| u32::try_from(size).is_ok()) {
            Some(0) => {
                self.reach(stage::TRAILERS);
                State::Trailers
            }
            Some(size) => State::Chunk(size),
            None if text.is_empty() => State::ChunkSize,
            None => return self.invalid_chunk(),
        };
        Ok(Some(line.len()))
    }

    /// A server refuses a bad chunk, but a client takes everything from there on as the body.
    fn invalid_chunk(&mut self) -> Step {
        if self.direction == Direction::ToServer {
            return self.fail(events::INVALID_CHUNK_LENGTH[self.direction]);
        }
        self.tx.meta.raise(events::INVALID_CHUNK_LENGTH[self.direction]);
        self.side.state = State::UntilClose;
        Ok(Some(0))
    }

    pub fn body(&mut self, data: &[u8]) -> usize {
        self.add_content(data);
        self.count(data.len())
    }

    fn count(&mut self, length: usize) -> usize {
        if self.direction == Direction::ToClient {
            self.tx.response_length = self.tx.response_length.saturating_add(length as u64);
        }
        length
    }

    pub fn cut_off(&mut self, rest: &[u8]) {
        let is_in_head = matches!(self.side.state, State::Line | State::Headers | State::Trailers);
        if is_in_head && self.side.torn.len() + rest.len() <= self.profile.line_limit {
            self.side.torn = [&self.side.torn, rest].concat().into();
        }
    }

    /// Skips `length` lost bytes. Gives how many of them ended the message, if they did.
    pub fn gap(&mut self, length: u64) -> Option<u64> {
        self.side.searched = 0;
        let lost = match self.side.state {
            State::Sized(left) if length < left => {
                self.side.state = State::Sized(left - length);
                length
            }
            State::Sized(left) => {
                self.side.state = State::Ending;
                left
            }
            State::UntilClose => length,
            State::Tunnel => return None,
            _ => 0,
        };
        self.lose_content(lost);
        self.count(lost as usize);
        if lost < length {
            self.tx.meta.raise(events::INVALID_GAP);
        }
        (self.side.state == State::Ending).then(|| {
            self.complete(lost);
            lost
        })
    }

    /// Makes what it can of a message that the stream's end cuts short.
    pub fn end(&mut self, rest: &[u8]) {
        let line = [&self.side.torn, rest].concat();
        match self.side.state {
            State::Line if !line.is_empty() => self.last_line(&line),
            State::Headers | State::Trailers => self.last_header(line),
            State::Ending => drop(self.body(rest)),
            // The rest of the body is there, but is not followed.
            State::Sized(left) if self.link.at_depth => {
                let total = &mut self.tx.body_lengths[self.direction];
                *total = total.saturating_add(left);
            }
            _ => {}
        }
        // As in Suricata, a response that ends within its announced data still gives a whole file.
        let cut = match self.side.state {
            State::Sized(_) | State::Chunk(_) => self.direction == Direction::ToServer,
            state => matches!(state, State::Line | State::ChunkSize | State::ChunkEnd),
        };
        if cut {
            self.truncate_content();
        }
        self.complete(rest.len() as u64);
    }

    fn last_line(&mut self, line: &[u8]) {
        match self.direction {
            Direction::ToServer => self.take_request_line(line, b""),
            Direction::ToClient => self.take_status_line(line, b""),
        }
    }

    /// Only a client takes a carriage return alone for the end of a line. Any other is left to the raw headers.
    fn last_header(&mut self, mut line: Vec<u8>) {
        if self.direction == Direction::ToClient && matches!(*line, [_, .., b'\r']) {
            line.push(b'\n');
            self.side.searched = 0;
            // Its event has been raised, and nothing is left to give up.
            let _ = self.headers(&line);
        } else {
            self.tx.heads[self.direction].add_unfinished(&line);
        }
    }

    /// Ends the message `at` bytes into this call's data.
    fn complete(&mut self, at: u64) {
        self.end_content();
        self.reach(stage::COMPLETE);
        let size = (self.link.offset + at).saturating_sub(self.side.start);
        let most = self.profile.limits[self.direction].first_inspection.saturating_mul(2);
        self.link.requests.raw_lookback[self.direction] = Some(size.min(most.into()) as u32);
        self.link.requests.inspect_raw[self.direction] = true;
        self.side.next_message();
        if self.direction == Direction::ToServer && self.tx.is_simple() {
            self.side.state = State::Ignored;
        }
    }

    pub fn reach(&mut self, stage: u8) {
        let reached = &mut self.tx.stages[self.direction];
        *reached = stage.max(*reached);
    }

    pub fn fail<T>(&mut self, event: &'static str) -> Result<T, Malformed> {
        self.tx.meta.raise(event);
        // No more of the body will come, so what there is must not wait for it.
        self.tx.request_body.iter_mut().for_each(|body| body.eager = true);
        Err(Malformed)
    }
}

fn starts_with_line_end(data: &[u8]) -> bool {
    matches!(data, [b'\n', ..] | [b'\r', b'\n', ..])
}
