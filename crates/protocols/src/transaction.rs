//! Transactions: the units that rules inspect and logs record.

use std::collections::VecDeque;
use std::ops::{Deref, DerefMut};

use flow::{Direction, PerDirection};
use wire::Timestamp;

use crate::zeek::{Notes, Scribe};
use crate::{Configure, Field, File, Record};

/// One exchange or message of a protocol.
pub trait Transaction: Sized + Send + 'static {
    /// Read from the protocol's entry in an EVE log's `types`.
    type LogStyle: Configure;

    /// The protocol's rule keywords. Protocols that declare the same name share its rules.
    const FIELDS: &'static [Field<Self>];
    /// The events that [`TxMeta::raise`] may be given, for `app-layer-event`.
    const EVENTS: &'static [&'static str] = &[];
    /// The names of each direction's stages of progress, for rule hooks. The last one is completion.
    const STAGES: PerDirection<&'static [&'static str]> =
        PerDirection::new(&["request_started", "request_complete"], &["response_started", "response_complete"]);
    /// The stage from which each direction's files are inspected; `None` where it carries none.
    const FILES: PerDirection<Option<u8>> = PerDirection::new(None, None);
    /// Its entry in an EVE log's `types` and its `event_type`; `None` for a protocol with no log.
    const LOG: Option<(&'static str, &'static str)>;

    /// Whether data in one direction can change what rules see in the other.
    const DIRECTIONS_INTERACT: bool = true;

    /// An index into [`Self::STAGES`]. It never goes down.
    fn progress(&self, direction: Direction) -> u8;

    /// Whether to log before both directions are complete.
    fn ready_to_log(&self) -> bool {
        false
    }

    /// How many records the transaction makes.
    fn records(&self, _style: &Self::LogStyle) -> usize {
        1
    }

    fn record_direction(&self, _record: usize) -> RecordDirection {
        RecordDirection::Travelling(Direction::ToServer)
    }

    /// The `event_type` of its records, where that is not the one that [`Self::LOG`] gives.
    fn event_type(&self) -> Option<&'static str> {
        None
    }

    /// Whether a style sets [`Self::record_direction`] aside and always calls the client the source.
    fn logs_from_client(_style: &Self::LogStyle) -> bool {
        false
    }

    /// Writes the protocol's top-level members of one record, such as `"dns":{...}`.
    /// Most protocols log just what they add to an alert.
    fn log(tx: &Tx<Self>, _style: &Self::LogStyle, _record: usize, out: &mut Record<'_>) {
        Self::describe(tx, out);
    }

    /// Writes the protocol's top-level members of an alert or a fileinfo record.
    fn describe(tx: &Tx<Self>, out: &mut Record<'_>);

    /// Whether [`Self::tabulate`] has all that it needs before both directions are complete.
    fn ready_to_tabulate(&self) -> bool {
        false
    }

    /// Writes its rows in Zeek's logs. Most protocols have none but those of their files.
    fn tabulate(tx: &Tx<Self>, _notes: &mut Notes, scribe: &mut Scribe<'_>) {
        scribe.files(&tx.meta.files);
    }

    /// Whether the sender chose big-endian numbers, for the `dce` modifier of `byte_test` and its kin.
    fn is_big_endian(&self, _direction: Direction) -> bool {
        false
    }

    /// What a reply shares with its request, where each is a transaction of its own.
    fn pairing(&self) -> Option<u64> {
        None
    }

    /// The value of a request header, for `xff`.
    fn request_header(&self, _name: &[u8]) -> Option<&[u8]> {
        None
    }
}

/// For a protocol that is only recognised or framed.
pub enum NoTransactions {}

impl Transaction for NoTransactions {
    type LogStyle = ();

    const FIELDS: &'static [Field<Self>] = &[];
    const LOG: Option<(&'static str, &'static str)> = None;

    fn progress(&self, _: Direction) -> u8 {
        match *self {}
    }

    fn log(tx: &Tx<Self>, (): &(), _: usize, _: &mut Record<'_>) {
        match tx.data {}
    }

    fn describe(tx: &Tx<Self>, _: &mut Record<'_>) {
        match tx.data {}
    }
}

/// Which end a record calls its source.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RecordDirection {
    Travelling(Direction),
    /// That of the packet on which the record is written.
    OfPacket,
}

/// What every transaction has, whatever its protocol.
#[derive(Debug, Default)]
pub struct TxMeta {
    /// Counts from 0 in each flow.
    pub id: u64,
    /// Set for a lone message, which is inspected in its own direction only.
    pub only: Option<Direction>,
    /// Set when the transaction counts as complete whatever its progress.
    pub abandoned: PerDirection<bool>,
    /// Whether the parser has touched it since each direction was last inspected.
    pub updated: PerDirection<bool>,
    pub logged: bool,
    /// Whether Zeek's logs have had it. Only they set this, and the time of its first data.
    pub tabulated: bool,
    pub started: Timestamp,
    pub events_logged: u8,
    pub events: Vec<&'static str>,
    pub files: Vec<File>,
    pub inspection: PerDirection<Inspection>,
}

impl TxMeta {
    /// Notes an anomaly, once however often it recurs.
    pub fn raise(&mut self, event: &'static str) {
        if !self.events.contains(&event) {
            self.events.push(event);
        }
    }

    #[inline]
    pub(crate) fn size_of_notes(&self) -> usize {
        self.inspection.0.iter().map(|inspection| inspection.rules.capacity()).sum::<usize>() * size_of::<(u32, u32)>()
    }

    pub fn inspects(&self, direction: Direction) -> bool {
        self.only.is_none_or(|only| only == direction)
    }
}

/// The detector's notes on one direction of a transaction.
#[derive(Debug, Default)]
pub struct Inspection {
    /// The progress at the last inspection.
    pub progress: u8,
    /// The id of the newest file by then.
    pub newest_file: u32,
    /// Files up to this id had ended by then, and are not inspected again.
    pub settled_files: u32,
    /// A rule has asked for all of this direction's files to be stored.
    pub store_files: bool,
    /// Whether it has been inspected while complete, so that nothing is left to do.
    pub finished: bool,
    /// Rules under way or settled, each with its state.
    pub rules: Vec<(u32, u32)>,
}

/// A protocol's own transaction with the part that all share.
pub struct Tx<T> {
    pub meta: TxMeta,
    pub data: T,
}

impl<T> Deref for Tx<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.data
    }
}

impl<T> DerefMut for Tx<T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.data
    }
}

/// A flow's live transactions, oldest first. One is freed once it is complete, inspected and
/// logged, so parsers keep ids and not positions. Borrowing one mutably marks it as updated.
pub struct Transactions<T> {
    pub(crate) live: VecDeque<Tx<T>>,
    /// The directions that a mutable borrow marks as updated.
    pub(crate) touched: PerDirection<bool>,
    next_id: u64,
    files: u32,
    limit: usize,
}

impl<T> Transactions<T> {
    pub(crate) fn new(limit: usize) -> Self {
        Self { live: VecDeque::new(), touched: PerDirection::default(), next_id: 0, files: 0, limit: limit.max(1) }
    }

    /// Starts an exchange, which is inspected in both directions.
    pub fn push(&mut self, data: T) -> &mut Tx<T> {
        if let Some(oldest) = self.live.len().checked_sub(self.limit).and_then(|at| self.live.get_mut(at)) {
            let meta = &mut touch(oldest, self.touched).meta;
            meta.abandoned = PerDirection::new(true, true);
            if !meta.logged {
                meta.raise("too_many_transactions");
            }
        }
        if self.live.capacity() == 0 {
            // Most flows never have a second one alive.
            self.live.reserve_exact(1);
        }
        let meta = TxMeta { id: self.next_id, ..TxMeta::default() };
        self.next_id += 1;
        touch(self.live.push_back_mut(Tx { meta, data }), self.touched)
    }

    /// Starts a lone message, which is inspected in `direction` only.
    pub fn push_one_way(&mut self, direction: Direction, data: T) -> &mut Tx<T> {
        let tx = self.push(data);
        tx.meta.only = Some(direction);
        tx
    }

    /// The oldest transaction that is `wanted`, or else a new exchange.
    pub fn find_or_push(&mut self, wanted: impl FnMut(&Tx<T>) -> bool, make: impl FnOnce() -> T) -> &mut Tx<T> {
        match self.search(wanted) {
            Some(at) => touch(&mut self.live[at], self.touched),
            None => self.push(make()),
        }
    }

    /// Whether more are alive than `max-tx` allows.
    pub fn is_over_limit(&self) -> bool {
        self.live.len() > self.limit
    }

    /// The id that the next transaction will get.
    pub fn next_id(&self) -> u64 {
        self.next_id
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &Tx<T>> + ExactSizeIterator {
        self.live.iter()
    }

    pub fn get(&self, id: u64) -> Option<&Tx<T>> {
        self.live.get(self.position(id)?)
    }

    pub fn get_mut(&mut self, id: u64) -> Option<&mut Tx<T>> {
        self.live.get_mut(self.position(id)?).map(|tx| touch(tx, self.touched))
    }

    pub fn last_mut(&mut self) -> Option<&mut Tx<T>> {
        self.live.back_mut().map(|tx| touch(tx, self.touched))
    }

    /// The oldest transaction that is `wanted`.
    pub fn find_mut(&mut self, wanted: impl FnMut(&Tx<T>) -> bool) -> Option<&mut Tx<T>> {
        self.live.get_mut(self.search(wanted)?).map(|tx| touch(tx, self.touched))
    }

    pub fn iter_mut(&mut self) -> impl DoubleEndedIterator<Item = &mut Tx<T>> {
        self.live.iter_mut().map(|tx| touch(tx, self.touched))
    }

    /// Gives each new file its id.
    pub(crate) fn number_files(&mut self) {
        for files in self.live.iter_mut().map(|tx| &mut tx.meta.files) {
            let numbered = files.iter().rposition(|file| file.id != 0).map_or(0, |last| last + 1);
            for file in &mut files[numbered..] {
                self.files = self.files.saturating_add(1);
                file.id = self.files;
            }
        }
    }

    /// Passes over those that the limit has finished, so that one call with a flood of messages stays linear.
    fn search(&self, wanted: impl FnMut(&Tx<T>) -> bool) -> Option<usize> {
        let first = self.live.len().saturating_sub(self.limit);
        self.live.range(first..).position(wanted).map(|at| first + at)
    }

    fn position(&self, id: u64) -> Option<usize> {
        self.live.binary_search_by_key(&id, |tx| tx.meta.id).ok()
    }
}

fn touch<T>(tx: &mut Tx<T>, touched: PerDirection<bool>) -> &mut Tx<T> {
    tx.meta.updated = PerDirection::from_fn(|direction| tx.meta.updated[direction] | touched[direction]);
    tx
}
