//! Events that match a filter.

use rusqlite::{Connection, OptionalExtension, params};

use super::{Page, Query, fill};
use crate::facts::Facts;
use crate::{Error, EventId, Filter, Store};

pub(super) const BY_TIME: &str = "SELECT id FROM events WHERE id >= ?1 AND id < ?2 ORDER BY id DESC";
pub(super) const BY_TERMS: &str =
    "SELECT rowid FROM terms WHERE rowid >= ?1 AND rowid < ?2 AND terms MATCH ?3 ORDER BY rowid DESC";

/// A record, exactly as it was logged.
#[derive(Clone, Debug)]
pub struct Stored {
    pub id: EventId,
    pub json: String,
}

impl Stored {
    pub(super) fn load(db: &Connection, id: EventId) -> rusqlite::Result<Self> {
        let json = db.prepare_cached("SELECT json FROM events WHERE id = ?1")?.query_row([id], |row| row.get(0))?;
        Ok(Self { id, json })
    }

    pub(super) fn matches(&self, filter: &Filter) -> bool {
        Facts::parse(&self.json).is_ok_and(|facts| filter.matches(&facts))
    }
}

impl Store {
    pub fn event(&self, id: EventId) -> Result<Stored, Error> {
        self.read(|db| Stored::load(db, id).optional()?.ok_or(Error::Missing("event")))
    }

    pub fn search(&self, query: &Query) -> Result<Page<Stored>, Error> {
        self.read(|db| {
            let (lookup, start, end) = (query.filter.lookup(), query.span.start(), query.end());
            let mut select = db.prepare_cached(if lookup.is_some() { BY_TERMS } else { BY_TIME })?;
            let candidates = match lookup {
                Some(lookup) => select.query(params![start, end, lookup])?,
                None => select.query([start, end])?,
            };
            let judge =
                |id, _: &rusqlite::Row<'_>| Ok(Some(Stored::load(db, id)?).filter(|it| it.matches(&query.filter)));
            Ok(fill(candidates, query.limit, judge)?)
        })
    }
}
