//! The timeline, and the rules and hosts with the most alerts.

use std::cmp::Reverse;
use std::net::IpAddr;

use foldhash::HashMap;
use jiff::Timestamp;
use rusqlite::{Connection, params};
use serde::Serialize;

use super::Stored;
use super::groups::{COUNT_IN_SPAN, address};
use crate::write::STEPS;
use crate::{Error, EventId, Span, Store};

const MAX_BUCKETS: i64 = 120;
const TOP: usize = 10;
const DAY: i64 = 86_400;
/// The seconds that a bucket may cover. Past these it covers whole days.
const WIDTHS: [i64; 15] = [1, 2, 5, 10, 30, 60, 120, 300, 600, 900, 1800, 3600, 10_800, 21_600, 43_200];

pub(super) const ACTIVITY: &str =
    "SELECT start, events, high, medium, low FROM activity WHERE step = ?1 AND start >= ?2 AND start < ?3";

#[derive(Debug, Default)]
pub struct Overview {
    /// The seconds in each bucket.
    pub width: i64,
    pub timeline: Vec<Bucket>,
    /// Each rule is shown by its latest alert.
    pub rules: Vec<Ranked<Stored>>,
    pub sources: Vec<Ranked<IpAddr>>,
    pub destinations: Vec<Ranked<IpAddr>>,
}

/// Counts from the second `start`: of all events, and of alerts by severity.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Bucket {
    pub start: i64,
    pub events: i64,
    pub high: i64,
    pub medium: i64,
    pub low: i64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Ranked<T> {
    pub item: T,
    pub alerts: i64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Totals {
    pub events: i64,
    pub alerts: i64,
    /// Lines of logs that were not records.
    pub unreadable: i64,
    /// Events that the retention limits have deleted.
    pub expired: i64,
}

impl Store {
    pub fn totals(&self) -> Result<Totals, Error> {
        let sql =
            "SELECT coalesce(sum(events), 0) + (SELECT count(*) FROM reports), coalesce(sum(high + medium + low), 0),
            (SELECT unreadable FROM discarded), (SELECT expired FROM discarded) FROM activity WHERE step = 3600";
        let (events, alerts, unreadable, expired) = self.read(|db| Ok(db.query_row(sql, [], |row| row.try_into())?))?;
        Ok(Totals { events, alerts, unreadable, expired })
    }

    /// The span is cut to what is stored, then widened to whole seconds, minutes or hours as suits its length.
    pub fn overview(&self, span: Span) -> Result<Overview, Error> {
        self.read(|db| {
            let sql = "SELECT (SELECT min(start) FROM activity WHERE step = 1 AND start BETWEEN ?1 AND ?2),
                (SELECT max(start) FROM activity WHERE step = 1 AND start BETWEEN ?1 AND ?2)";
            let seconds = [span.start().second(), EventId(span.end().0 - 1).second()];
            let ends: (Option<i64>, Option<i64>) = db.query_row(sql, seconds, |row| row.try_into())?;
            let (Some(first), Some(last)) = ends else { return Ok(Overview::default()) };
            let least = (last - first) / MAX_BUCKETS + 1;
            let width = WIDTHS.into_iter().find(|width| *width >= least).unwrap_or((least / DAY + 1) * DAY);
            let step = STEPS.into_iter().rfind(|step| width % step == 0).unwrap_or(1);
            let (from, to) = (first / step * step, (last / step + 1) * step);
            let timeline = timeline(db, from, to, step, width)?;
            let span = Span { from: Timestamp::from_second(from).ok(), to: Timestamp::from_second(to).ok() };
            Ok(Overview { width, timeline, ..rankings(db, span)? })
        })
    }
}

fn timeline(db: &Connection, from: i64, to: i64, step: i64, width: i64) -> rusqlite::Result<Vec<Bucket>> {
    let starts = (from / width..=(to - 1) / width).map(|index| index * width);
    let mut buckets: Vec<Bucket> = starts.map(|start| Bucket { start, ..Bucket::default() }).collect();
    let mut select = db.prepare_cached(ACTIVITY)?;
    let mut rows = select.query([step, from, to])?;
    while let Some(row) = rows.next()? {
        let (start, events, high, medium, low): (i64, i64, i64, i64, i64) = row.try_into()?;
        if let Some(bucket) = buckets.get_mut((start / width - from / width) as usize) {
            bucket.events += events;
            bucket.high += high;
            bucket.medium += medium;
            bucket.low += low;
        }
    }
    Ok(buckets)
}

fn rankings(db: &Connection, span: Span) -> rusqlite::Result<Overview> {
    let (mut rules, mut latest) = (HashMap::<(u32, u32), i64>::default(), HashMap::<_, EventId>::default());
    let mut hosts = [HashMap::<IpAddr, i64>::default(), HashMap::default()];
    // One pass in the table's own order is quicker than going back and forth from an index.
    let mut select = db.prepare_cached(&format!(
        "SELECT src, dest, gid, sid, last, {COUNT_IN_SPAN} FROM groups NOT INDEXED WHERE last >= ?1 AND first < ?2"
    ))?;
    let mut rows = select.query(params![span.start(), span.end()])?;
    while let Some(row) = rows.next()? {
        let (rule, last, count): (_, EventId, i64) = ((row.get(2)?, row.get(3)?), row.get(4)?, row.get(5)?);
        *rules.entry(rule).or_default() += count;
        latest.entry(rule).and_modify(|id| *id = last.max(*id)).or_insert(last);
        for (column, hosts) in hosts.iter_mut().enumerate() {
            if let Some(host) = address(row, column)? {
                *hosts.entry(host).or_default() += count;
            }
        }
    }
    let shown = |Ranked { item, alerts }| Ok(Ranked { item: Stored::load(db, latest[&item])?, alerts });
    let rules = top(rules).into_iter().map(shown).collect::<rusqlite::Result<_>>()?;
    let [sources, destinations] = hosts.map(top);
    Ok(Overview { rules, sources, destinations, ..Overview::default() })
}

fn top<T: Ord + Copy>(counts: HashMap<T, i64>) -> Vec<Ranked<T>> {
    let counts = counts.into_iter().filter(|(_, alerts)| *alerts > 0);
    let mut ranked: Vec<_> = counts.map(|(item, alerts)| Ranked { item, alerts }).collect();
    ranked.sort_unstable_by_key(|ranked| (Reverse(ranked.alerts), ranked.item));
    ranked.truncate(TOP);
    ranked
}
