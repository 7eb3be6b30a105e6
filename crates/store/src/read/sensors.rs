//! The sensors that have reported, and their stats records.

use rusqlite::params;

use super::Stored;
use crate::{Error, EventId, Span, Store};

const MAX_SENSORS: usize = 1000;
/// How many parts a span is cut into. Counters only grow, so one record from each part loses nothing.
const PARTS: i64 = 120;

pub(super) const NEXT_SENSOR: &str = "SELECT min(sensor) FROM reports WHERE sensor > ?1";
pub(super) const LATEST_REPORT: &str = "SELECT max(id) FROM reports WHERE sensor = ?1 AND id >= ?2 AND id < ?3";

impl Store {
    /// The `host` of each sensor that has a stats record, in order. It is empty for one without a name.
    pub fn sensors(&self) -> Result<Vec<String>, Error> {
        self.read(|db| {
            let mut names = Vec::new();
            let mut next: Option<String> = db.query_row("SELECT min(sensor) FROM reports", [], |row| row.get(0))?;
            while let Some(name) = next.filter(|_| names.len() < MAX_SENSORS) {
                next = db.prepare_cached(NEXT_SENSOR)?.query_row([&name], |row| row.get(0))?;
                names.push(name);
            }
            Ok(names)
        })
    }

    /// A sensor's stats records from across the span, oldest first. The first and the last are among them.
    pub fn reports(&self, sensor: &str, span: Span) -> Result<Vec<Stored>, Error> {
        self.read(|db| {
            let mut select = db.prepare_cached(LATEST_REPORT)?;
            let mut latest = |end| select.query_row(params![sensor, span.start(), end], |row| row.get(0));
            let earliest = "SELECT min(id) FROM reports WHERE sensor = ?1 AND id >= ?2";
            let first: Option<EventId> = db.query_row(earliest, params![sensor, span.start()], |row| row.get(0))?;
            let last: Option<EventId> = latest(span.end())?;
            let Some((first, last)) = first.zip(last) else { return Ok(Vec::new()) };
            let mut ids = Vec::new();
            for part in 0..PARTS {
                ids.extend(latest(EventId(first.0 + (last.0 - first.0) / PARTS * part).next())?);
            }
            ids.push(last);
            ids.dedup();
            Ok(ids.into_iter().map(|id| Stored::load(db, id)).collect::<Result<_, _>>()?)
        })
    }
}
