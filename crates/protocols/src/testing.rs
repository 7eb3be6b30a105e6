//! Runs one parser on scripted bytes, for the protocols' tests. Each script is offered as a seed for fuzzing.

use std::any::Any;
use std::ops::{Deref, DerefMut};

use flow::Direction;
use serde_json::Value;
use testkit::Side;
use testkit::dialogue::{Act, Dialogue};

use crate::file::Ranges;
use crate::{
    AnyTx, Configure, Endpoints, FieldKind, NoOptions, Options, Parser, Protocol, Record, Replay, Start, Transport,
    Values,
};

pub struct Script {
    protocol: Protocol,
    replay: Replay,
    dialogue: Dialogue,
}

impl Deref for Script {
    type Target = Replay;

    fn deref(&self) -> &Replay {
        &self.replay
    }
}

impl DerefMut for Script {
    fn deref_mut(&mut self) -> &mut Replay {
        &mut self.replay
    }
}

impl Drop for Script {
    fn drop(&mut self) {
        testkit::offer_seed(self.protocol.name, || self.dialogue.to_bytes());
    }
}

fn side(direction: Direction) -> Side {
    if direction == Direction::ToServer { Side::Client } else { Side::Server }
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
        let replay = Replay::new((protocol.configure)(options).unwrap(), start, Ranges::configure(options).unwrap());
        Self { protocol, replay, dialogue: Dialogue { udp: transport == Transport::Udp, port, ..Dialogue::default() } }
    }

    pub fn client(&mut self, data: impl AsRef<[u8]>) -> &mut Self {
        self.send(Direction::ToServer, data.as_ref())
    }

    pub fn server(&mut self, data: impl AsRef<[u8]>) -> &mut Self {
        self.send(Direction::ToClient, data.as_ref())
    }

    pub fn send(&mut self, direction: Direction, data: &[u8]) -> &mut Self {
        self.dialogue.steps.push((side(direction), Act::Send { data: data.to_vec(), piece: self.piece }));
        self.replay.send(direction, data);
        self
    }

    pub fn gap(&mut self, direction: Direction, length: u64) -> &mut Self {
        self.dialogue.steps.push((side(direction), Act::Lose(length as u32)));
        self.replay.gap(direction, length);
        self
    }

    pub fn close(&mut self) -> &mut Self {
        Direction::BOTH.into_iter().for_each(|direction| self.replay.end(direction));
        self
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
