//! A store in a scratch folder, and records to put in it.

use std::io::Write;
use std::ops::Range;
use std::path::PathBuf;

use jiff::Timestamp;
use lapwing_store::{Error, Event, Group, Log, Page, Query, Repeats, Retention, Span, Store, View};
use serde_json::{Value, json};
use tempfile::TempDir;

/// On the hour.
const START: i64 = 1_700_002_800;

pub fn time(second: i64) -> Timestamp {
    Timestamp::from_second(START + second).unwrap()
}

pub fn span(seconds: Range<i64>) -> Span {
    Span { from: Some(time(seconds.start)), to: Some(time(seconds.end)) }
}

/// A record whose `n` is its second, so that tests can name it by that.
pub fn record(second: i64, kind: &str, more: Value) -> String {
    let timestamp = time(second).strftime("%Y-%m-%dT%H:%M:%S%.6f%z").to_string();
    let mut record = json!({ "timestamp": timestamp, "event_type": kind, "n": second });
    record.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    record.to_string()
}

pub fn alert(second: i64, sid: u32, src: &str) -> String {
    let alert = json!({ "signature_id": sid, "severity": sid, "signature": format!("Rule number{sid}") });
    record(second, "alert", json!({ "src_ip": src, "dest_ip": "192.0.2.1", "dest_port": second, "alert": alert }))
}

/// A log with one record for each second.
pub fn lines(seconds: Range<i64>) -> String {
    seconds.map(|second| record(second, "flow", json!({})) + "\n").collect()
}

pub fn query(text: &str) -> Query {
    Query { filter: text.parse().unwrap(), limit: usize::MAX, ..Query::default() }
}

/// The items of all pages. On a busy machine any page may be short.
pub fn every<T>(mut query: Query, ask: impl Fn(&Query) -> Result<Page<T>, Error>) -> Vec<T> {
    let mut items = Vec::new();
    loop {
        let page = ask(&query).unwrap();
        items.extend(page.items);
        query.before = page.next;
        if query.before.is_none() {
            return items;
        }
    }
}

pub fn second_of(json: &str) -> i64 {
    serde_json::from_str::<Value>(json).unwrap()["n"].as_i64().unwrap()
}

pub struct Scratch {
    pub store: Store,
    folder: TempDir,
}

impl Scratch {
    pub fn new() -> Self {
        Self::retaining(Retention::default())
    }

    pub fn retaining(retention: Retention) -> Self {
        let folder = TempDir::new().unwrap();
        Self { store: Store::open(&folder.path().join("db"), retention).unwrap(), folder }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn deliver(&self, records: impl IntoIterator<Item = String>, repeats: Repeats) -> usize {
        let events: Vec<Event> = records.into_iter().map(|record| Event::parse(record).unwrap()).collect();
        self.store.append(&events, repeats).unwrap()
    }

    pub fn add(&self, records: impl IntoIterator<Item = String>) {
        self.deliver(records, Repeats::Keep);
    }

    pub fn append_to(&self, name: &str, bytes: impl AsRef<[u8]>) {
        let mut file = std::fs::File::options().append(true).create(true).open(self.path(name)).unwrap();
        file.write_all(bytes.as_ref()).unwrap();
    }

    pub fn import(&self, name: &str) -> usize {
        self.store.import(&Log::open(&self.path(name)).unwrap()).unwrap().events
    }

    /// The seconds of the matching events, oldest first.
    pub fn found(&self, text: &str) -> Vec<i64> {
        every(query(text), |query| self.store.search(query)).iter().rev().map(|event| second_of(&event.json)).collect()
    }

    pub fn groups(&self, view: View) -> Vec<Group> {
        every(query(""), |query| self.store.groups(view, query))
    }
}
