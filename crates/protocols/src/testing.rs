//! Runs one parser on scripted bytes, for the protocols' tests.

use std::any::Any;

use flow::{Direction, PerDirection};
use serde_json::Value;
use wire::Timestamp;

use crate::file::Ranges;
use crate::{
    AnyParser, AnyTx, Configure, Consumed, Endpoints, FieldKind, FileSettings, Frames, Link, Malformed, NoOptions,
    Options, Parser, Protocol, Record, Requests, Start, Transport, Values,
};

pub struct Script {
    protocol: Protocol,
    transport: Transport,
    parser: Box<dyn AnyParser>,
    pending: PerDirection<Vec<u8>>,
    need: PerDirection<usize>,
    offset: PerDirection<u64>,
    /// The size of the pieces that stream data is fed in.
    pub piece: usize,
    pub files: FileSettings,
    ranges: Ranges,
    pub frames: Frames,
    pub requests: Requests,
    pub failed: bool,
}

impl Script {
    pub fn tcp<P: Parser>() -> Self {
        Self::new::<P>(Transport::Tcp, &NoOptions, None)
    }

    pub fn udp<P: Parser>() -> Self {
        Self::new::<P>(Transport::Udp, &NoOptions, None)
    }

    pub fn new<P: Parser>(transport: Transport, options: &dyn Options, note: Option<Box<dyn Any + Send>>) -> Self {
        let protocol = Protocol::of::<P>();
        let port = protocol.ports.first().map_or(80, |&(_, port)| port);
        let endpoints =
            Endpoints { transport, client: ([10, 0, 0, 1], 40000).into(), server: ([10, 0, 0, 2], port).into() };
        let start = Start { endpoints, midstream: false, original: None, note };
        let parser = (protocol.configure)(options).unwrap().start(start);
        let files = FileSettings { inspect: true, ..FileSettings::default() };
        Self {
            protocol,
            transport,
            parser,
            pending: PerDirection::default(),
            need: PerDirection::default(),
            offset: PerDirection::default(),
            piece: usize::MAX,
            files,
            ranges: Ranges::configure(options).unwrap(),
            frames: Frames::default(),
            requests: Requests::default(),
            failed: false,
        }
    }

    pub fn client(&mut self, data: impl AsRef<[u8]>) -> &mut Self {
        self.send(Direction::ToServer, data.as_ref())
    }

    pub fn server(&mut self, data: impl AsRef<[u8]>) -> &mut Self {
        self.send(Direction::ToClient, data.as_ref())
    }

    pub fn send(&mut self, direction: Direction, data: &[u8]) -> &mut Self {
        if self.transport == Transport::Udp {
            self.call(direction, |parser, link| parser.parse(data, link));
            return self;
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
        self
    }

    pub fn gap(&mut self, direction: Direction, length: u64) -> &mut Self {
        let length = length + std::mem::take(&mut self.pending[direction]).len() as u64;
        self.call(direction, |parser, link| parser.gap(length, link));
        self.offset[direction] += length;
        self.need[direction] = 0;
        self
    }

    pub fn close(&mut self) -> &mut Self {
        for direction in Direction::BOTH {
            let rest = std::mem::take(&mut self.pending[direction]);
            self.call(direction, |parser, link| {
                parser.end(&rest, link);
                Ok(())
            });
        }
        self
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
            inline: false,
            at_depth: false,
            zeek: false,
            files: &self.files,
            ranges: &self.ranges,
            frames: Some(&mut self.frames),
            requests: &mut self.requests,
        };
        let result = call(self.parser.as_mut(), &mut link).ok();
        self.failed = result.is_none();
        result
    }

    pub fn tx(&self, index: usize) -> &dyn AnyTx {
        self.parser.tx(index).expect("no such transaction")
    }

    /// Every transaction's events. Each must be one that the protocol declares.
    pub fn events(&self) -> Vec<&'static str> {
        let events: Vec<_> = self.parser.txs().flat_map(|tx| tx.meta().events.clone()).collect();
        assert!(events.iter().all(|event| self.protocol.events.contains(event)), "undeclared among {events:?}");
        events
    }

    /// The values of a keyword over all transactions, as text.
    pub fn field(&self, name: &str, direction: Direction) -> Vec<String> {
        let (index, mut values) = (self.field_index(name), Values::default());
        for tx in self.parser.txs().filter(|tx| tx.meta().inspects(direction)) {
            tx.bytes(index, direction, &mut values);
            values.extend(tx.body(index, direction).map(|body| body.kept()));
            tx.numbers(index, direction, &mut |number| values.push(number.to_string()));
        }
        values.iter().map(|value| String::from_utf8_lossy(value).into_owned()).collect()
    }

    /// Whether any transaction passes a keyword that has its own syntax.
    pub fn passes(&self, name: &str, argument: &str, direction: Direction) -> bool {
        let index = self.field_index(name);
        assert_eq!(self.protocol.fields[index].kind, FieldKind::Test);
        let test = (self.protocol.compile_test)(index, argument).unwrap();
        self.parser.txs().any(|tx| tx.meta().inspects(direction) && test(tx, direction))
    }

    /// Every transaction's records, in the style that `options` give.
    pub fn records(&self, options: &dyn Options) -> Vec<Value> {
        let style = (self.protocol.log_style)(options).unwrap();
        let mut lines = Vec::new();
        for tx in self.parser.txs() {
            for record in 0..tx.records(&style) {
                Record::line(&mut lines, |out| tx.log(&style, record, out));
            }
        }
        serde_json::Deserializer::from_slice(&lines).into_iter().map(Result::unwrap).collect()
    }

    fn field_index(&self, name: &str) -> usize {
        self.protocol.fields.iter().position(|field| field.name == name).expect("no such field")
    }
}
