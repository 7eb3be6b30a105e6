//! The inbox: alerts grouped by rule and hosts.

use std::net::IpAddr;

use foldhash::HashSet;
use jiff::Timestamp;
use rusqlite::{Connection, OptionalExtension, Row, params};
use serde::Deserialize;

use super::{Page, Query, Stored, fill};
use crate::facts::{Facts, Rule};
use crate::{Error, EventId, Span, Store};

/// How many of a group's alerts lie from `?1` up to `?2`. Only a group that crosses an end is counted afresh.
pub(super) const COUNT_IN_SPAN: &str = "iif(first >= ?1 AND last < ?2, count,
    (SELECT count(*) FROM alerts WHERE group_id = groups.id AND alerts.id >= ?1 AND alerts.id < ?2))";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum View {
    /// Groups with an alert that has not been archived.
    #[default]
    Inbox,
    Starred,
    Archived,
    All,
}

impl View {
    /// Spelled as the partial indexes are, or they would go unused.
    fn condition(self) -> &'static str {
        match self {
            Self::Inbox => "archived < received",
            Self::Starred => "(starred OR comments) AND starred",
            Self::Archived => "archived >= received",
            Self::All => "true",
        }
    }

    pub(super) fn by_time(self) -> String {
        let view = self.condition();
        format!(
            "SELECT last, id, gid, sid, severity, src, dest FROM groups
             WHERE last >= ?1 AND last < ?2 AND {view} ORDER BY last DESC"
        )
    }

    pub(super) fn by_terms(self) -> String {
        let view = self.condition();
        format!(
            "SELECT terms.rowid, groups.id FROM terms
             CROSS JOIN alerts ON alerts.id = terms.rowid CROSS JOIN groups ON groups.id = group_id
             WHERE terms.rowid >= ?1 AND terms.rowid < ?2 AND terms MATCH ?3 AND {view} ORDER BY terms.rowid DESC"
        )
    }
}

/// The alerts of one rule from one host to another.
#[derive(Clone, Debug)]
pub struct Group {
    pub id: i64,
    /// Its alerts in the span that was asked about.
    pub count: i64,
    /// All the alerts that it has had, and how many of those have been archived.
    pub received: i64,
    pub archived: i64,
    pub starred: bool,
    pub comments: i64,
    pub first: Timestamp,
    /// The newest alert that matched.
    pub alert: Stored,
}

#[derive(Clone, Debug)]
pub struct Comment {
    pub time: Timestamp,
    pub text: String,
}

impl Group {
    fn load(db: &Connection, id: i64, alert: Stored, span: Span) -> rusqlite::Result<Self> {
        let sql =
            format!("SELECT {COUNT_IN_SPAN}, received, archived, starred, comments, first FROM groups WHERE id = ?3");
        db.prepare_cached(&sql)?.query_row(params![span.start(), span.end(), id], |row| {
            let (count, received, archived, starred, comments, first): (_, _, _, _, _, EventId) = row.try_into()?;
            Ok(Self { id, count, received, archived, starred, comments, first: first.time(), alert })
        })
    }
}

pub(super) fn address(row: &Row<'_>, column: usize) -> rusqlite::Result<Option<IpAddr>> {
    let octets = row.get_ref(column)?.as_blob()?;
    Ok(<[u8; 4]>::try_from(octets).map(IpAddr::from).or_else(|_| <[u8; 16]>::try_from(octets).map(IpAddr::from)).ok())
}

impl Store {
    /// The groups that have an alert that matches. A later page may list a group again, for an older alert.
    pub fn groups(&self, view: View, query: &Query) -> Result<Page<Group>, Error> {
        let is_about_groups = query.filter.is_about_groups() && query.span.to.is_none();
        self.read(|db| Ok(if is_about_groups { walk_groups(db, view, query) } else { walk_alerts(db, view, query) }?))
    }

    /// The group of an event, if that is an alert.
    pub fn group_of(&self, alert: &Stored) -> Result<Option<Group>, Error> {
        self.read(|db| {
            let id =
                db.query_row("SELECT group_id FROM alerts WHERE id = ?1", [alert.id], |row| row.get(0)).optional()?;
            Ok(id.map(|id| Group::load(db, id, alert.clone(), Span::default())).transpose()?)
        })
    }

    /// Oldest first.
    pub fn comments(&self, group: i64) -> Result<Vec<Comment>, Error> {
        self.read(|db| {
            let mut select = db.prepare_cached("SELECT time, text FROM comments WHERE group_id = ?1 ORDER BY id")?;
            let comments = select.query_map([group], |row| {
                Ok(Comment { time: Timestamp::from_second(row.get(0)?).unwrap_or_default(), text: row.get(1)? })
            })?;
            Ok(comments.collect::<Result<_, _>>()?)
        })
    }
}

/// Costs the same however many alerts each group has.
fn walk_groups(db: &Connection, view: View, query: &Query) -> rusqlite::Result<Page<Group>> {
    let mut select = db.prepare_cached(&view.by_time())?;
    fill(select.query([query.span.start(), query.end()])?, query.limit, |last, row| {
        let rule = Some(Rule { gid: row.get(2)?, sid: row.get(3)?, severity: row.get(4)? });
        let shared = Facts { rule, src: address(row, 5)?, dest: address(row, 6)?, ..Facts::default() };
        let load = || Group::load(db, row.get(1)?, Stored::load(db, last)?, query.span);
        query.filter.matches(&shared).then(load).transpose()
    })
}

fn walk_alerts(db: &Connection, view: View, query: &Query) -> rusqlite::Result<Page<Group>> {
    let (filter, mut listed) = (query.filter.clone().alerts_only(), HashSet::default());
    let mut select = db.prepare_cached(&view.by_terms())?;
    fill(select.query(params![query.span.start(), query.end(), filter.lookup()])?, query.limit, |id, row| {
        let group: i64 = row.get(1)?;
        if listed.contains(&group) {
            return Ok(None);
        }
        let alert = Stored::load(db, id)?;
        (alert.matches(&filter) && listed.insert(group)).then(|| Group::load(db, group, alert, query.span)).transpose()
    })
}
