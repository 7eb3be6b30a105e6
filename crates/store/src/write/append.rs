//! Adds a batch of events to every table that knows of them.

use std::collections::BTreeMap;
use std::net::IpAddr;

use foldhash::HashMap;
use rusqlite::{Connection, params};

use super::activity;
use crate::{Error, Event, EventId, Store};

/// What to do with a record that the store already holds, byte for byte.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Repeats {
    /// It is another event, as when a rule fires twice on one packet.
    Keep,
    /// It has been delivered again. Each stored copy cancels one copy in the batch.
    Skip,
}

impl Store {
    /// Stores all of the events or none, and says how many were new.
    pub fn append(&self, events: &[Event], repeats: Repeats) -> Result<usize, Error> {
        let added = self.write(|db| append(db, events, repeats))?;
        self.prune()?;
        Ok(added)
    }
}

pub fn append(db: &Connection, events: &[Event], repeats: Repeats) -> Result<usize, Error> {
    // The index writes a new segment whenever an id is lower than the one before.
    let mut events: Vec<&Event> = events.iter().collect();
    events.sort_by_key(|event| event.facts.time);
    if repeats == Repeats::Skip {
        let mut stored = stored_at_same_times(db, &events)?;
        events.retain(|event| stored.get_mut(&event.json).filter(|copies| **copies > 0).map(|it| *it -= 1).is_none());
    }
    let stored = insert(db, &events)?;
    group_alerts(db, &stored)?;
    activity::count(db, events.iter().map(|event| &event.facts), 1)?;
    let mut report = db.prepare_cached("INSERT INTO reports VALUES (?1, ?2)")?;
    for (id, event) in stored.iter().filter(|(_, event)| event.facts.kind == "stats") {
        report.execute(params![event.facts.sensor, id])?;
    }
    let mut index = db.prepare_cached("INSERT INTO terms (rowid, text) VALUES (?1, ?2)")?;
    for (id, event) in &stored {
        index.execute(params![id, event.terms])?;
    }
    Ok(stored.len())
}

/// The records stored for the times of these sorted events, and how many copies of each.
fn stored_at_same_times(db: &Connection, events: &[&Event]) -> rusqlite::Result<HashMap<String, usize>> {
    let mut select = db.prepare_cached("SELECT id, json FROM events WHERE id BETWEEN ?1 AND ?2")?;
    let (mut stored, mut unseen) = (HashMap::default(), EventId::default());
    for event in events {
        let mut next = Some(event.facts.time).filter(|time| *time >= unseen);
        while let Some(first) = next.take() {
            unseen = first.last_serial().next();
            let mut rows = select.query([first, first.last_serial()])?;
            while let Some(row) = rows.next()? {
                *stored.entry(row.get(1)?).or_default() += 1;
                // A full microsecond may have run on into the next.
                next = (row.get::<_, EventId>(0)? == first.last_serial()).then_some(unseen);
            }
        }
    }
    Ok(stored)
}

/// Gives each of the sorted events the first id of its time that is free.
fn insert<'a>(db: &Connection, events: &[&'a Event]) -> rusqlite::Result<Vec<(EventId, &'a Event)>> {
    let mut insert = db.prepare_cached("INSERT OR IGNORE INTO events VALUES (?1, ?2)")?;
    let mut last_taken = db.prepare_cached("SELECT max(id) FROM events WHERE id BETWEEN ?1 AND ?2")?;
    let (mut stored, mut id) = (Vec::with_capacity(events.len()), EventId::default());
    for event in events {
        id = id.max(event.facts.time);
        while insert.execute(params![id, event.json])? == 0 {
            id = last_taken.query_row([id, id.last_serial()], |row| row.get::<_, EventId>(0))?.next();
        }
        stored.push((id, *event));
        id = id.next();
    }
    Ok(stored)
}

fn group_alerts(db: &Connection, stored: &[(EventId, &Event)]) -> rusqlite::Result<()> {
    let mut groups = BTreeMap::<_, (u8, Vec<EventId>)>::new();
    for (id, Event { facts, .. }) in stored {
        if let Some(rule) = facts.alert() {
            let (severity, ids) = groups.entry((rule.sid, facts.src, facts.dest, rule.gid)).or_default();
            *severity = rule.severity;
            ids.push(*id);
        }
    }
    let mut find = db.prepare_cached("SELECT id FROM groups WHERE (sid, src, dest, gid) = (?1, ?2, ?3, ?4)")?;
    let mut create = db.prepare_cached(
        "INSERT INTO groups (sid, src, dest, gid, severity, first, last, count, received)
         VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?8)",
    )?;
    let mut extend = db.prepare_cached(
        "UPDATE groups SET severity = iif(?4 > last, ?2, severity), first = min(first, ?3), last = max(last, ?4),
         count = count + ?5, received = received + ?5 WHERE id = ?1",
    )?;
    let mut file = db.prepare_cached("INSERT INTO alerts VALUES (?1, ?2)")?;
    for ((sid, src, dest, gid), (severity, ids)) in groups {
        let (src, dest, first, last, count) = (octets(src), octets(dest), ids.first(), ids.last(), ids.len() as i64);
        let known = find.query_map(params![sid, src, dest, gid], |row| row.get::<_, i64>(0))?.next().transpose()?;
        let group = match known {
            Some(group) => extend.execute(params![group, severity, first, last, count]).map(|_| group)?,
            None => create.insert(params![sid, src, dest, gid, severity, first, last, count])?,
        };
        for id in ids {
            file.execute(params![id, group])?;
        }
    }
    Ok(())
}

fn octets(address: Option<IpAddr>) -> Vec<u8> {
    match address {
        Some(IpAddr::V4(address)) => address.octets().into(),
        Some(IpAddr::V6(address)) => address.octets().into(),
        None => Vec::new(),
    }
}
