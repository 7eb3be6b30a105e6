//! Protocols with their types erased: all that the rest of the engine knows of them.

use std::any::Any;

use flow::{Direction, PerDirection};

use crate::field::Read;
use crate::memory::{Charge, measure};
use crate::zeek::{Notes, Scribe};
use crate::{
    BadOption, Body, Configure, Context, Field, Link, Malformed, Options, Parsed, Parser, Probe, Recognition, Record,
    RecordDirection, Signature, Start, Test, Transaction, Transactions, Transport, Tx, TxMeta, Values,
};

/// A [`Test`] for one protocol's transactions. It fails on any other's.
pub type AnyTest = Box<dyn Fn(&dyn AnyTx, Direction) -> bool + Send + Sync>;

/// One protocol's [`Transaction::LogStyle`].
pub struct LogStyle(Box<dyn Any + Send + Sync>);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FieldKind {
    Bytes,
    Body,
    FileData,
    Number,
    Test,
}

/// A [`Field`] less the means to read it. Its index among the protocol's fields is that means.
#[derive(Clone, Copy, Debug)]
pub struct FieldInfo {
    pub name: &'static str,
    pub summary: &'static str,
    pub aliases: &'static [&'static str],
    pub stages: PerDirection<Option<u8>>,
    pub multi: bool,
    pub once: bool,
    pub hex: bool,
    pub names: &'static [(&'static str, u64)],
    /// Whether `names` are those of single bits.
    pub bits: bool,
    pub kind: FieldKind,
}

impl FieldInfo {
    fn of<T>(field: &Field<T>) -> Self {
        let Field { name, summary, aliases, stages, multi, once, hex, names, bits, .. } = *field;
        let kind = match field.read {
            Read::Bytes(_) => FieldKind::Bytes,
            Read::Body(_) => FieldKind::Body,
            Read::FileData => FieldKind::FileData,
            Read::Number(_) => FieldKind::Number,
            Read::Test(_) => FieldKind::Test,
        };
        Self { name, summary, aliases, stages, multi, once, hex, names, bits, kind }
    }
}

/// The constants of a [`Parser`] and its [`Transaction`], which document each member.
pub struct Protocol {
    pub name: &'static str,
    pub rule_names: &'static [&'static str],
    pub transports: &'static [Transport],
    pub signatures: &'static [Signature],
    pub ports: &'static [(Transport, u16)],
    pub first: Option<Direction>,
    pub enabled: bool,
    pub frames: &'static [&'static str],
    pub fields: Vec<FieldInfo>,
    pub events: &'static [&'static str],
    pub stages: PerDirection<&'static [&'static str]>,
    pub files: PerDirection<Option<u8>>,
    pub log: Option<(&'static str, &'static str)>,
    pub probe: fn(&Probe<'_>) -> Recognition,
    /// Reads `app-layer.protocols.NAME`. The result lives as long as the program.
    pub configure: fn(&dyn Options) -> Result<&'static dyn Configured, BadOption>,
    pub log_style: fn(&dyn Options) -> Result<LogStyle, BadOption>,
    /// Compiles the argument of the [`FieldKind::Test`] field with that index.
    pub compile_test: fn(usize, &str) -> Result<AnyTest, String>,
}

impl Protocol {
    pub fn of<P: Parser>() -> Self {
        Self {
            name: P::NAME,
            rule_names: P::RULE_NAMES,
            transports: P::TRANSPORTS,
            signatures: P::SIGNATURES,
            ports: P::PORTS,
            first: P::FIRST,
            enabled: P::ENABLED,
            frames: P::FRAMES,
            fields: P::Tx::FIELDS.iter().map(FieldInfo::of).collect(),
            events: P::Tx::EVENTS,
            stages: P::Tx::STAGES,
            files: P::Tx::FILES,
            log: P::Tx::LOG,
            probe: P::probe,
            configure: |options| {
                let max_transactions = options.size(P::MAX_TRANSACTIONS_KEY, P::MAX_TRANSACTIONS)?;
                Ok(Box::leak(Box::new(Setup::<P> { config: P::Config::configure(options)?, max_transactions })))
            },
            log_style: |options| Ok(LogStyle(Box::new(<P::Tx as Transaction>::LogStyle::configure(options)?))),
            compile_test: compile_test::<P::Tx>,
        }
    }
}

fn compile_test<T: Transaction>(field: usize, argument: &str) -> Result<AnyTest, String> {
    let Read::Test(compile) = T::FIELDS[field].read else { return Err("this keyword takes no argument".into()) };
    let test: Test<T> = compile(argument)?;
    Ok(Box::new(move |tx, direction| (tx as &dyn Any).downcast_ref().is_some_and(|tx| test(tx, direction))))
}

/// A protocol with its settings read.
pub trait Configured: Send + Sync {
    fn start(&'static self, start: Start) -> Box<dyn AnyParser>;
    /// See [`Parser::use_keyword`].
    fn use_keyword(&self, keyword: &str) -> Result<(), String>;
}

struct Setup<P: Parser> {
    config: P::Config,
    max_transactions: usize,
}

impl<P: Parser> Configured for Setup<P> {
    fn use_keyword(&self, keyword: &str) -> Result<(), String> {
        P::use_keyword(&self.config, keyword)
    }

    fn start(&'static self, start: Start) -> Box<dyn AnyParser> {
        let (config, txs) = (&self.config, Transactions::new(self.max_transactions));
        Box::new(Running { parser: P::new(config, start), config, txs, charge: Charge::default() })
    }
}

/// A [`Parser`] with its transactions.
pub trait AnyParser: Send {
    fn parse(&mut self, data: &[u8], link: &mut Link<'_>) -> Parsed;
    fn gap(&mut self, rest: &[u8], length: u64, link: &mut Link<'_>) -> Result<(), Malformed>;
    fn end(&mut self, rest: &[u8], link: &mut Link<'_>);
    /// How many transactions there have ever been.
    fn started(&self) -> u64;
    /// The live transaction at `index`, oldest first.
    fn tx(&self, index: usize) -> Option<&dyn AnyTx>;
    fn tx_mut(&mut self, index: usize) -> Option<&mut dyn AnyTx>;
    /// Visits the transactions that a packet of that direction must show to rules and logs.
    fn each_due(&mut self, direction: Direction, visit: &mut dyn FnMut(&mut dyn AnyTx));
    fn make_all_due(&mut self);
    /// Asks of each that is due in that direction whether to keep it. It is then not due there until it changes.
    fn retain_due(&mut self, direction: Direction, keep: &mut dyn FnMut(&mut dyn AnyTx) -> bool);
    /// The memory that it holds, with its transactions.
    fn charge(&mut self) -> &mut Charge;
}

impl dyn AnyParser + '_ {
    pub fn txs(&self) -> impl Iterator<Item = &dyn AnyTx> {
        (0..).map_while(|index| self.tx(index))
    }

    pub fn tx_by_id(&self, id: u64) -> Option<&dyn AnyTx> {
        self.txs().find(|tx| tx.meta().id == id)
    }
}

struct Running<P: Parser> {
    parser: P,
    config: &'static P::Config,
    txs: Transactions<P::Tx>,
    charge: Charge,
}

impl<P: Parser> Running<P> {
    fn call<R>(&mut self, link: &mut Link<'_>, call: impl FnOnce(&mut P, &mut Context<'_, '_, P>) -> R) -> R {
        self.txs.touched = PerDirection::from_fn(|direction| P::Tx::DIRECTIONS_INTERACT || direction == link.direction);
        let mut cx = Context { direction: link.direction, config: self.config, txs: &mut self.txs, link };
        let result = self.charge.cover(|| call(&mut self.parser, &mut cx));
        if P::Tx::FILES != PerDirection::new(None, None) {
            self.txs.number_files();
        }
        result
    }
}

impl<P: Parser> AnyParser for Running<P> {
    fn parse(&mut self, data: &[u8], link: &mut Link<'_>) -> Parsed {
        self.call(link, |parser, cx| parser.parse(data, cx))
    }

    fn gap(&mut self, rest: &[u8], length: u64, link: &mut Link<'_>) -> Result<(), Malformed> {
        self.call(link, |parser, cx| {
            parser.cut_off(rest, cx);
            parser.gap(length, cx)
        })
    }

    fn end(&mut self, rest: &[u8], link: &mut Link<'_>) {
        self.call(link, |parser, cx| parser.end(rest, cx));
    }

    fn started(&self) -> u64 {
        self.txs.next_id()
    }

    fn tx(&self, index: usize) -> Option<&dyn AnyTx> {
        Some(self.txs.live.get(index)?)
    }

    fn tx_mut(&mut self, index: usize) -> Option<&mut dyn AnyTx> {
        Some(self.txs.live.get_mut(index)?)
    }

    fn each_due(&mut self, direction: Direction, visit: &mut dyn FnMut(&mut dyn AnyTx)) {
        self.txs.each_due(direction, |tx| visit(tx));
    }

    fn make_all_due(&mut self) {
        self.txs.make_all_due();
    }

    fn retain_due(&mut self, direction: Direction, keep: &mut dyn FnMut(&mut dyn AnyTx) -> bool) {
        // The detector makes its notes between the parser's calls.
        let mut noted = 0;
        let ((), change) = measure(|| {
            self.txs.retain_due(direction, |tx| {
                noted += tx.meta.take_growth_of_notes();
                keep(tx)
            });
        });
        self.charge.add(change + noted);
    }

    fn charge(&mut self) -> &mut Charge {
        &mut self.charge
    }
}

/// A [`Tx`]. A `field` is an index into its protocol's fields; one of the wrong kind yields nothing.
pub trait AnyTx: Any {
    fn meta(&self) -> &TxMeta;
    fn meta_mut(&mut self) -> &mut TxMeta;
    fn progress(&self, direction: Direction) -> u8;
    fn is_complete(&self, direction: Direction) -> bool;
    fn bytes(&self, field: usize, direction: Direction, values: &mut Values);
    fn body(&self, field: usize, direction: Direction) -> Option<&Body>;
    fn numbers(&self, field: usize, direction: Direction, each: &mut dyn FnMut(u64));
    fn ready_to_log(&self) -> bool;
    fn event_type(&self) -> Option<&'static str>;
    fn records(&self, style: &LogStyle) -> usize;
    fn record_direction(&self, style: &LogStyle, record: usize) -> RecordDirection;
    fn log(&self, style: &LogStyle, record: usize, out: &mut Record<'_>);
    fn describe(&self, out: &mut Record<'_>);
    fn ready_to_tabulate(&self) -> bool;
    fn tabulate(&self, notes: &mut Notes, scribe: &mut Scribe<'_>);
    fn is_big_endian(&self, direction: Direction) -> bool;
    fn pairing(&self) -> Option<u64>;
    fn request_header(&self, name: &[u8]) -> Option<&[u8]>;
}

impl<T: Transaction> Tx<T> {
    fn last_stage(direction: Direction) -> u8 {
        T::STAGES[direction].len() as u8 - 1
    }
}

impl<T: Transaction> AnyTx for Tx<T> {
    fn meta(&self) -> &TxMeta {
        &self.meta
    }

    fn meta_mut(&mut self) -> &mut TxMeta {
        &mut self.meta
    }

    fn progress(&self, direction: Direction) -> u8 {
        let over = self.meta.abandoned[direction] || !self.meta.inspects(direction);
        if over { Self::last_stage(direction) } else { self.data.progress(direction) }
    }

    fn is_complete(&self, direction: Direction) -> bool {
        AnyTx::progress(self, direction) >= Self::last_stage(direction)
    }

    fn bytes(&self, field: usize, direction: Direction, values: &mut Values) {
        if let Read::Bytes(read) = T::FIELDS[field].read {
            read(self, direction, values);
        }
    }

    fn body(&self, field: usize, direction: Direction) -> Option<&Body> {
        let Read::Body(read) = T::FIELDS[field].read else { return None };
        read(self, direction)
    }

    fn numbers(&self, field: usize, direction: Direction, each: &mut dyn FnMut(u64)) {
        if let Read::Number(read) = T::FIELDS[field].read {
            read(self, direction, each);
        }
    }

    fn ready_to_log(&self) -> bool {
        self.data.ready_to_log() || Direction::BOTH.iter().all(|&direction| self.is_complete(direction))
    }

    fn event_type(&self) -> Option<&'static str> {
        self.data.event_type()
    }

    fn records(&self, style: &LogStyle) -> usize {
        style.0.downcast_ref().map_or(0, |style| self.data.records(style))
    }

    fn record_direction(&self, style: &LogStyle, record: usize) -> RecordDirection {
        if style.0.downcast_ref().is_some_and(T::logs_from_client) {
            return RecordDirection::Travelling(Direction::ToServer);
        }
        self.data.record_direction(record)
    }

    fn log(&self, style: &LogStyle, record: usize, out: &mut Record<'_>) {
        if let Some(style) = style.0.downcast_ref() {
            T::log(self, style, record, out);
        }
    }

    fn describe(&self, out: &mut Record<'_>) {
        T::describe(self, out);
    }

    fn ready_to_tabulate(&self) -> bool {
        self.data.ready_to_tabulate() || Direction::BOTH.iter().all(|&direction| self.is_complete(direction))
    }

    fn tabulate(&self, notes: &mut Notes, scribe: &mut Scribe<'_>) {
        notes.cover(|notes| T::tabulate(self, notes, scribe));
    }

    fn is_big_endian(&self, direction: Direction) -> bool {
        self.data.is_big_endian(direction)
    }

    fn pairing(&self) -> Option<u64> {
        self.data.pairing()
    }

    fn request_header(&self, name: &[u8]) -> Option<&[u8]> {
        self.data.request_header(name)
    }
}
