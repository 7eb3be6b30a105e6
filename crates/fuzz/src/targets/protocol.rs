//! One protocol's parser on a dialogue. After each step every field is read, and every record and row is written.

use std::hint::black_box;
use std::net::SocketAddr;

use flow::{Direction, Endpoint, PerDirection};
use protocols::file::Ranges;
use protocols::zeek::{Connection, Layout, Logs, Notes, Recall, Row, Scribe, Table};
use protocols::{
    AnyTest, AnyTx, Configure, Configured, Endpoints, FieldKind, FileSettings, LogStyle, NoOptions, Probe, Protocol,
    Record, Replay, Start, Transport, Values,
};
use testkit::Side;
use testkit::dialogue::{Act, Dialogue};
use wire::{Address, Timestamp};

use super::{Work, assert_json_lines, sensor};

const EVE_TYPES: &str = "outputs.2.eve-log.types";
const NOW: Timestamp = Timestamp(testkit::Capture::START);

/// A keyword with a syntax of its own is tried with those of these that it takes.
#[rustfmt::skip]
const ARGUMENTS: [&str; 24] = [
    "", "1", "2", "1,1", "1-9", "1,any", "yes", "passive", "retr", "weak", "fin", "\"CN=a\"", "1.2", "tls1.2", "client_hello",
    "<2030-01-01", "alg_enc=7", "SETTINGS_MAX_FRAME_SIZE>9", "device_restart", "function 8, subfunction 4",
    "access read, address <9", "unit 1, access write holding, address 1<>9, value >1", "access write coils, address 2, value 1",
    "12345678-1234-1234-1234-123456789abc,>0,any_frag",
];

/// Each of the protocol's signatures, or else a few bytes, to its first port.
pub fn seeds(name: &str) -> Vec<Vec<u8>> {
    let Some(protocol) = protocols::by_name(name).map(|id| id.protocol()) else { return Vec::new() };
    let port = protocol.ports.first().map_or(80, |&(_, port)| port);
    let openings = protocol.signatures.iter().map(|it| (it.direction, [&vec![0; it.offset], it.bytes].concat()));
    let seed = |(direction, data)| {
        let side = if direction == Direction::ToServer { Side::Client } else { Side::Server };
        let steps = vec![(side, Act::Send { data, piece: usize::MAX })];
        Dialogue { port, steps, ..Dialogue::default() }.to_bytes()
    };
    openings.take(4).chain([(Direction::ToServer, vec![1; 16])]).map(seed).collect()
}

pub fn parser(protocol: &'static Protocol) -> Work {
    let settings = sensor::settings_alone();
    let configured = (protocol.configure)(settings.section(&format!("app-layer.protocols.{}", protocol.name))).unwrap();
    protocol.fields.iter().for_each(|field| configured.use_keyword(field.name).unwrap());
    let types = settings.options().children(EVE_TYPES).into_iter();
    let entries = protocol.log.into_iter().cycle().zip(types).map(|((name, _), at)| format!("{EVE_TYPES}.{at}.{name}"));
    let fullest = entries.map(|path| settings.section(&path)).filter(|entry| !entry.children("").is_empty());
    let styles = fullest.chain([&NoOptions as _]).map(|options| (protocol.log_style)(options).unwrap());
    let tests = (0..protocol.fields.len())
        .filter(|&field| protocol.fields[field].kind == FieldKind::Test)
        .flat_map(|field| ARGUMENTS.iter().filter_map(move |argument| (protocol.compile_test)(field, argument).ok()));
    let parser = Parser { protocol, configured, styles: styles.collect(), tests: tests.collect() };
    let mut rows = Rows::new();
    Box::new(move |input| parser.hear(&Dialogue::from_bytes(input), &mut rows))
}

struct Parser {
    protocol: &'static Protocol,
    configured: &'static dyn Configured,
    styles: Vec<LogStyle>,
    tests: Vec<AnyTest>,
}

impl Parser {
    fn hear(&self, dialogue: &Dialogue, rows: &mut Rows) {
        let asked = if dialogue.udp { Transport::Udp } else { Transport::Tcp };
        let transport = if self.protocol.transports.contains(&asked) { asked } else { self.protocol.transports[0] };
        let [client, server] = [([10, 0, 0, 1], 40000), ([10, 0, 0, 2], dialogue.port)].map(SocketAddr::from);
        let endpoints = Endpoints { transport, client, server };
        let start = Start { endpoints, midstream: dialogue.midstream, original: None, note: None };
        let mut replay = Replay::new(self.configured, start, Ranges::configure(&NoOptions).unwrap());
        (replay.inline, replay.zeek) = (dialogue.inline, true);
        replay.files = FileSettings { magic: true, mime: true, ..replay.files };

        let [client, server] = [client, server].map(|end| Endpoint { address: end.ip().into(), port: end.port() });
        let protocol = if transport == Transport::Tcp { wire::protocol::TCP } else { wire::protocol::UDP };
        let (mut notes, mut recall) = (Notes::default(), Recall::default());
        let mut scribe = Scribe {
            logs: rows,
            recall: &mut recall,
            connection: &Connection { flow_id: 1, client, server, protocol },
            protocol: self.protocol.name,
            sent: PerDirection::new(NOW, NOW),
            packet: None,
        };

        let mut ended = PerDirection::new(false, false);
        let closing = [(Side::Client, Act::Close), (Side::Server, Act::Close)];
        for (side, act) in dialogue.steps.iter().chain(&closing) {
            let direction = if *side == Side::Client { Direction::ToServer } else { Direction::ToClient };
            match act {
                _ if ended[direction] => continue,
                Act::Send { data, .. } if data.is_empty() => continue,
                Act::Send { data, piece } => {
                    let probe = |expected| (self.protocol.probe)(&Probe { data, transport, direction, expected });
                    black_box([true, false].map(probe));
                    replay.piece = *piece;
                    replay.send(direction, data);
                }
                Act::Lose(count) if transport == Transport::Tcp => replay.gap(direction, (*count).into()),
                Act::Lose(_) => continue,
                Act::Close => {
                    replay.end(direction);
                    ended[direction] = true;
                }
            }
            let is_over = ended == PerDirection::new(true, true);
            replay.parser.make_all_due();
            replay.parser.retain_due(Direction::ToServer, &mut |tx| self.attend(tx, is_over, &mut notes, &mut scribe));
        }
        notes.finish(&mut scribe);
        recall.expire(Timestamp(u64::MAX), rows);
        assert_json_lines(&std::mem::take(&mut rows.json));
    }

    /// Does all that rules and logs could do with a transaction, and says whether to keep it.
    fn attend(&self, tx: &mut dyn AnyTx, is_over: bool, notes: &mut Notes, scribe: &mut Scribe<'_>) -> bool {
        if std::mem::take(&mut tx.meta_mut().updated) == PerDirection::default() && !is_over {
            return true;
        }
        let is_known = |event: &&str| self.protocol.events.contains(event) || *event == "too_many_transactions";
        assert!(tx.meta().events.iter().all(is_known), "undeclared among {:?}", tx.meta().events);
        for direction in Direction::BOTH.into_iter().filter(|&direction| tx.meta().inspects(direction)) {
            self.inspect(tx, direction);
        }
        let mut lines = Vec::new();
        Record::line(&mut lines, |out| tx.describe(out));
        if !tx.meta().logged && (is_over || tx.ready_to_log()) {
            tx.meta_mut().logged = true;
            for style in &self.styles {
                (0..tx.records(style)).for_each(|record| Record::line(&mut lines, |out| tx.log(style, record, out)));
            }
        }
        assert_json_lines(&lines);
        if !tx.meta().tabulated && (is_over || tx.ready_to_tabulate()) {
            tx.meta_mut().tabulated = true;
            tx.tabulate(notes, scribe);
        }
        !Direction::BOTH.iter().all(|&direction| tx.is_complete(direction))
    }

    fn inspect(&self, tx: &dyn AnyTx, direction: Direction) {
        let mut values = Values::default();
        let mut bodies: Vec<_> = tx.meta().files.iter().filter_map(|file| file.content()).collect();
        for (index, _) in self.protocol.fields.iter().enumerate().filter(|(_, it)| it.stages[direction].is_some()) {
            tx.bytes(index, direction, &mut values);
            tx.numbers(index, direction, &mut |number| _ = black_box(number));
            bodies.extend(tx.body(index, direction));
        }
        for body in bodies {
            body.window(tx.is_complete(direction)).inspect(|_| body.mark_inspected());
        }
        black_box((values, self.tests.iter().filter(|test| test(tx, direction)).count()));
    }
}

/// Zeek's logs, in both of their forms.
struct Rows {
    layouts: Vec<[Layout; 2]>,
    json: Vec<u8>,
}

impl Rows {
    fn new() -> Self {
        let layouts = |table: &Table| [false, true].map(|json| Layout::new(table.columns().split_whitespace(), json));
        Self { layouts: Table::ALL.iter().map(layouts).collect(), json: Vec::new() }
    }
}

impl Logs for Rows {
    fn row(&mut self, table: Table, time: Timestamp, fill: &mut dyn FnMut(&mut Row<'_>)) {
        let ([tabs, json], mut line) = (&self.layouts[table as usize], Vec::new());
        tabs.line(&mut line, |row| fill(row.put(time)));
        let count = |separator| line.iter().filter(|&&byte| byte == separator).count();
        let columns = table.columns().split_whitespace().count();
        assert_eq!((count(b'\t') + 1, count(b'\n')), (columns, 1), "{}", line.escape_ascii());
        json.line(&mut self.json, |row| fill(row.put(time)));
    }

    fn is_local(&self, _: Address) -> bool {
        true
    }
}
