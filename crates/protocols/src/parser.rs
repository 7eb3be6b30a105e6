//! What a protocol module implements, and what it may ask of the flow that feeds it.

use std::any::Any;
use std::net::SocketAddr;

use flow::{Direction, PerDirection};
use wire::Timestamp;

use crate::file::Ranges;
use crate::{
    BadOption, Configure, File, FileSettings, Frames, Options, Probe, ProtocolId, Recognition, Signature,
    StoreDecision, Transaction, Transactions, Transport,
};

/// One flow's parser. It takes bytes as they come and turns them into transactions.
pub trait Parser: Sized + Send + 'static {
    /// Read from `app-layer.protocols.NAME`.
    type Config: Configure;
    type Tx: Transaction;

    /// The name in `app_proto`, counters and settings.
    const NAME: &'static str;
    /// The protocol names in rule headers that apply to these flows.
    const RULE_NAMES: &'static [&'static str] = &[Self::NAME];
    const TRANSPORTS: &'static [Transport];
    const SIGNATURES: &'static [Signature] = &[];
    /// The default detection ports, on which [`Self::probe`] runs.
    const PORTS: &'static [(Transport, u16)] = &[];
    /// The direction that must speak first, for a parser that cannot start with the other.
    const FIRST: Option<Direction> = None;
    /// Whether the protocol runs where a settings file does not mention it.
    const ENABLED: bool = true;
    /// The names of its frames, for the `frame` keyword.
    const FRAMES: &'static [&'static str] = &[];
    /// The default for `max-tx`, the most transactions alive at once. Past it the oldest is
    /// finished early, with a `too_many_transactions` event.
    const MAX_TRANSACTIONS: usize = 1024;
    const MAX_TRANSACTIONS_KEY: &'static str = "max-tx";

    fn probe(_probe: &Probe<'_>) -> Recognition {
        Recognition::No
    }

    /// A rule is being loaded that names one of the protocol's fields. Fails where a setting forbids it.
    fn use_keyword(_config: &Self::Config, _keyword: &str) -> Result<(), String> {
        Ok(())
    }

    fn new(config: &Self::Config, start: Start) -> Self;

    /// Takes one datagram, or the next bytes of one direction of a stream, starting with those
    /// that the previous call left unconsumed.
    fn parse(&mut self, data: &[u8], cx: &mut Context<'_, '_, Self>) -> Parsed;

    /// A gap follows `rest`, which is unconsumed and will not be given again.
    fn cut_off(&mut self, _rest: &[u8], _cx: &mut Context<'_, '_, Self>) {}

    /// `length` bytes are missing before the next call. Unconsumed bytes count among them.
    fn gap(&mut self, _length: u64, _cx: &mut Context<'_, '_, Self>) -> Result<(), Malformed> {
        Err(Malformed)
    }

    /// One direction has closed or reached its depth, leaving `rest` unconsumed.
    fn end(&mut self, _rest: &[u8], _cx: &mut Context<'_, '_, Self>) {}
}

/// The parser gives up. The flow is left to raw inspection, and the error is counted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Malformed;

pub type Parsed = Result<Consumed, Malformed>;

/// How much of a stream's data a parser took. The rest stays in the stream's own buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Consumed {
    All,
    /// Call again once `need` bytes follow the first `used`, and more than were offered this time.
    Part {
        used: usize,
        need: usize,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Endpoints {
    pub transport: Transport,
    pub client: SocketAddr,
    pub server: SocketAddr,
}

/// How a flow came to its parser.
pub struct Start {
    pub endpoints: Endpoints,
    /// Whether the flow's beginning was missed.
    pub midstream: bool,
    /// The protocol that the flow was upgraded from.
    pub original: Option<ProtocolId>,
    /// What an [`Upgrade`] or an [`Expectation`] handed over.
    pub note: Option<Box<dyn Any + Send>>,
}

/// Everything a parser works with during one call.
pub struct Context<'a, 'flow, P: Parser> {
    pub direction: Direction,
    pub config: &'a P::Config,
    pub txs: &'a mut Transactions<P::Tx>,
    pub link: &'a mut Link<'flow>,
}

impl<P: Parser> Context<'_, '_, P> {
    /// Records a frame that starts `at` bytes into this call's data. Its end may still be to come;
    /// with no `length`, [`Self::close_frame`] gives it later.
    pub fn frame(&mut self, name: &'static str, at: usize, length: Option<usize>, tx: Option<u64>) {
        if let Some(frames) = &mut self.link.frames {
            frames.open(self.direction, name, self.link.offset + at as u64, length.map(|n| n as u64), tx);
        }
    }

    /// Ends the latest open frame of that name `at` bytes into this call's data.
    pub fn close_frame(&mut self, name: &'static str, at: usize) {
        if let Some(frames) = &mut self.link.frames {
            frames.close(self.direction, name, self.link.offset + at as u64);
        }
    }

    /// Gives up on a message that makes no transaction. As in Suricata, the event goes to the
    /// newest transaction if one is still alive.
    pub fn give_up(&mut self, event: &'static str) -> Malformed {
        if let Some(tx) = self.txs.last_mut() {
            tx.meta.raise(event);
        }
        Malformed
    }

    /// Has the raw stream of this direction inspected now, as a message is complete.
    pub fn inspect_raw(&mut self) {
        self.link.requests.inspect_raw[self.direction] = true;
    }
}

/// The parser's link to its flow, for one call.
pub struct Link<'a> {
    pub direction: Direction,
    pub time: Timestamp,
    /// The stream offset of the first byte of this call's data; 0 for a datagram.
    pub offset: u64,
    /// Whether data arrives before it is acknowledged, as in prevention mode.
    pub inline: bool,
    /// Whether this direction has reached the reassembly depth, so that its end is not the real one.
    pub at_depth: bool,
    /// Whether Zeek's logs are on, which need more of some protocols than rules and EVE do.
    pub zeek: bool,
    pub files: &'a FileSettings,
    pub ranges: &'a Ranges,
    /// `None` where no rule or log wants this protocol's frames.
    pub frames: Option<&'a mut Frames>,
    pub requests: &'a mut Requests,
}

impl Link<'_> {
    /// Has the flow followed to the file store's depth, if `file` is to be stored.
    pub fn follow_if_stored(&mut self, file: &File) {
        if self.files.store == StoreDecision::Store || file.store().is_some_and(|store| !store.sids().is_empty()) {
            self.requests.depth = self.files.store_depth;
        }
    }
}

/// What a parser asks of its flow. It is acted on when the call returns.
#[derive(Default)]
pub struct Requests {
    pub inspect_raw: PerDirection<bool>,
    /// How many bytes before the parser's position raw inspection should reach back to, so that a
    /// rule sees the raw bytes of the message together with its fields.
    pub raw_lookback: PerDirection<Option<u32>>,
    /// A reassembly depth for this flow, where 0 is no limit.
    pub depth: Option<u32>,
    pub encryption: Option<Encryption>,
    pub upgrade: Option<Upgrade>,
    /// The protocol that the flow turns out to be. It is a variant that keeps this parser and its fields.
    pub variant: Option<&'static str>,
    pub expect: Vec<Expectation>,
}

/// What remains to do once a flow is encrypted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encryption {
    /// Keep parsing, but stop inspecting payloads.
    TrackOnly,
    /// Stop parsing and inspecting payloads, but keep following the connection.
    Ignore,
    /// As `Ignore`, and bypass the flow.
    Bypass,
}

impl Encryption {
    /// Reads `encryption-handling`, where `full` is `None`.
    pub fn handling(options: &dyn Options) -> Result<Option<Self>, BadOption> {
        let track = Some(Self::TrackOnly);
        let choices = [("track-only", track), ("default", track), ("bypass", Some(Self::Bypass)), ("full", None)];
        options.choice("encryption-handling", &choices, track)
    }
}

/// The rest of the flow is another protocol.
pub struct Upgrade {
    /// The protocol that should follow; `None` where any may.
    pub protocol: Option<&'static str>,
    /// Whether to start that protocol's parser without recognising it first.
    pub certain: bool,
    /// The server port that recognition should assume.
    pub port: Option<u16>,
    pub note: Option<Box<dyn Any + Send>>,
}

impl Upgrade {
    pub fn to_tls() -> Self {
        Self { protocol: Some("tls"), certain: false, port: Some(443), note: None }
    }
}

/// A TCP flow is about to open between the same two hosts.
pub struct Expectation {
    pub protocol: &'static str,
    pub server_port: u16,
    pub note: Box<dyn Any + Send>,
}
