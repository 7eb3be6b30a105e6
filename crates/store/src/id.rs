//! Event ids, which are times.

use std::fmt;
use std::str::FromStr;

use jiff::Timestamp;
use rusqlite::ToSql;
use rusqlite::types::{Assign, FromSql, FromSqlResult, ValueRef};
use serde::{Serialize, Serializer};

use crate::Error;

/// The low bits of an id, which tell apart the events of one microsecond.
const SERIAL_BITS: u32 = 10;
/// The start of the year 2200, in microseconds. It leaves room above the last id.
const LAST_TIME: i64 = 7_258_118_400_000_000;

/// An event's time in microseconds, then a serial number. When a microsecond has more events than
/// serial numbers, they run on into the next.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct EventId(pub(crate) i64);

impl EventId {
    /// The first id of that time, or of the nearest time that ids reach.
    pub fn at(time: Timestamp) -> Self {
        Self(time.as_microsecond().clamp(0, LAST_TIME) << SERIAL_BITS)
    }

    pub fn time(self) -> Timestamp {
        Timestamp::from_microsecond(self.0 >> SERIAL_BITS).unwrap_or_default()
    }

    pub(crate) fn second(self) -> i64 {
        (self.0 >> SERIAL_BITS) / 1_000_000
    }

    pub(crate) fn next(self) -> Self {
        Self(self.0.saturating_add(1))
    }

    /// The last id of the same microsecond.
    pub(crate) fn last_serial(self) -> Self {
        Self(self.0 | ((1 << SERIAL_BITS) - 1))
    }
}

impl fmt::Display for EventId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

impl FromStr for EventId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let number = text.parse().ok().filter(|number| *number >= 0);
        number.map(Self).ok_or_else(|| Error::Refused(format!("`{text}` is not an event's id")))
    }
}

/// As a string, since JavaScript's numbers are too short for it.
impl Serialize for EventId {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl ToSql for EventId {
    fn to_sql(&self, target: Assign) -> rusqlite::Result<()> {
        self.0.to_sql(target)
    }
}

impl FromSql for EventId {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        value.as_i64().map(Self)
    }
}

/// A stretch of time that holds its start but not its end. Either may be open.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Span {
    pub from: Option<Timestamp>,
    pub to: Option<Timestamp>,
}

impl Span {
    pub(crate) fn start(self) -> EventId {
        self.from.map_or(EventId(0), EventId::at)
    }

    pub(crate) fn end(self) -> EventId {
        self.to.map_or(EventId(i64::MAX), EventId::at)
    }
}
