//! Deletes the oldest events to keep the store within its limits.

use std::collections::BTreeMap;

use jiff::Timestamp;
use rusqlite::{Connection, params};

use super::activity;
use crate::{Error, Event, EventId, Store};

/// The most events that one transaction deletes.
const MAX_CHUNK: i64 = 20_000;
/// Past the size limit, about one event in this many goes at a time.
const SHARE_PER_CHUNK: i64 = 50;
/// The index is compacted when it holds one expired event for this many stored ones.
const STORED_PER_STALE: i64 = 4;
/// The pages of the index that one transaction of compaction writes.
const MERGE_PAGES: i64 = 2000;

impl Store {
    /// Applies the retention limits. Adding events does so too.
    pub fn prune(&self) -> Result<(), Error> {
        if let Some(age) = self.retention.age {
            let limit = EventId::at(Timestamp::now().checked_sub(age).unwrap_or_default());
            while self.write(|db| delete_oldest(db, limit, MAX_CHUNK))? {}
            self.compact()?;
        }
        if let Some(size) = self.retention.size {
            while self.write(|db| shrink(db, size))? {
                self.compact()?;
            }
        }
        Ok(())
    }

    /// Deleting from the index only adds markers to it. Left alone, those would crowd out the events.
    fn compact(&self) -> Result<(), Error> {
        let is_due = self.read(|db| Ok(number(db, "SELECT stale FROM discarded")? * STORED_PER_STALE > stored(db)?))?;
        if !is_due {
            return Ok(());
        }
        let merge = |pages: i64| {
            self.write(|db| {
                let before = db.total_changes();
                db.execute("INSERT INTO terms (terms, rank) VALUES ('merge', ?1)", [pages])?;
                Ok(db.total_changes() - before > 1)
            })
        };
        // A negative number starts a merge of all segments, and positive ones carry it on.
        merge(-MERGE_PAGES)?;
        while merge(MERGE_PAGES)? {}
        self.write(|db| Ok(db.execute_batch("UPDATE discarded SET stale = 0")?))
    }
}

fn number(db: &Connection, sql: &str) -> rusqlite::Result<i64> {
    db.query_row(sql, [], |row| row.get(0))
}

fn stored(db: &Connection) -> rusqlite::Result<i64> {
    number(db, "SELECT coalesce(sum(events), 0) + (SELECT count(*) FROM reports) FROM activity WHERE step = 3600")
}

/// Says whether there may be more to do.
fn shrink(db: &Connection, size: u64) -> Result<bool, Error> {
    let pages = number(db, "PRAGMA page_count")? - number(db, "PRAGMA freelist_count")?;
    let used = pages * number(db, "PRAGMA page_size")?;
    if used.unsigned_abs() <= size {
        return Ok(false);
    }
    delete_oldest(db, EventId(i64::MAX), (stored(db)? / SHARE_PER_CHUNK).clamp(1, MAX_CHUNK))
}

/// Deletes up to `count` events from before `limit`, and says whether there were that many.
fn delete_oldest(db: &Connection, limit: EventId, count: i64) -> Result<bool, Error> {
    let mut oldest = db.prepare_cached(
        "SELECT id, json FROM events
         WHERE id < ?1 AND id NOT IN (SELECT last FROM groups WHERE starred OR comments) ORDER BY id LIMIT ?2",
    )?;
    let events = oldest.query_map(params![limit, count], |row| {
        let event = Event::parse(row.get(1)?).map_err(|reason| rusqlite::types::FromSqlError::Other(reason.into()))?;
        Ok((row.get(0)?, event))
    })?;
    let events: Vec<(EventId, Event)> = events.collect::<Result<_, _>>()?;
    if events.is_empty() {
        return Ok(false);
    }
    ungroup(db, events.iter().filter(|(_, event)| event.facts.alert().is_some()).map(|(id, _)| *id))?;
    activity::count(db, events.iter().map(|(_, event)| &event.facts), -1)?;
    db.execute("UPDATE discarded SET expired = expired + ?1, stale = stale + ?1", [events.len() as i64])?;
    let mut delete = db.prepare_cached("DELETE FROM events WHERE id = ?1")?;
    let mut unreport = db.prepare_cached("DELETE FROM reports WHERE sensor = ?1 AND id = ?2")?;
    for (id, event) in &events {
        delete.execute([id])?;
        if event.facts.kind == "stats" {
            unreport.execute(params![event.facts.sensor, id])?;
        }
    }
    let mut unindex = db.prepare_cached("INSERT INTO terms (terms, rowid, text) VALUES ('delete', ?1, ?2)")?;
    for (id, event) in &events {
        unindex.execute(params![id, event.terms])?;
    }
    Ok(events.len() as i64 == count)
}

fn ungroup(db: &Connection, alerts: impl Iterator<Item = EventId>) -> rusqlite::Result<()> {
    let mut unfile = db.prepare_cached("DELETE FROM alerts WHERE id = ?1 RETURNING group_id")?;
    let mut losses = BTreeMap::<i64, i64>::new();
    for id in alerts {
        *losses.entry(unfile.query_row([id], |row| row.get(0))?).or_default() += 1;
    }
    let mut remove = db.prepare_cached("DELETE FROM groups WHERE id = ?1 AND count = ?2")?;
    let mut reduce = db.prepare_cached(
        "UPDATE groups SET count = count - ?2, first = (SELECT min(id) FROM alerts WHERE group_id = ?1) WHERE id = ?1",
    )?;
    for (group, lost) in losses {
        if remove.execute([group, lost])? == 0 {
            reduce.execute([group, lost])?;
        }
    }
    Ok(())
}
