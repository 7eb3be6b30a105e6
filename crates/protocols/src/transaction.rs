//! Transactions: the units that rules inspect and logs record.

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
    /// The bytes of the detector's notes that its parser has been charged for.
    pub(crate) noted: u32,
}

impl TxMeta {
    /// Notes an anomaly, once however often it recurs.
    pub fn raise(&mut self, event: &'static str) {
        if !self.events.contains(&event) {
            self.events.push(event);
        }
    }

    /// By how many bytes the detector's notes have grown since the last call.
    #[inline]
    pub(crate) fn take_growth_of_notes(&mut self) -> isize {
        let rules: usize = self.inspection.0.iter().map(|inspection| inspection.rules.capacity()).sum();
        let size = (rules * size_of::<(u32, u32)>()) as u32;
        size as isize - std::mem::replace(&mut self.noted, size) as isize
    }

    #[inline]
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
