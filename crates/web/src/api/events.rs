//! Lists of events, and everything about one.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::response::IntoResponse;
use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use store::{EventId, Group, Page, Query, Stored};

use super::request::{Answer, Asked, Refusal, attachment, work};
use crate::Console;
use crate::packets::Extract;
use crate::record::Record;

/// The most records of a flow that come with one of its events.
const MAX_RELATED: usize = 200;

#[derive(Serialize)]
pub struct Shown {
    id: EventId,
    /// Milliseconds since 1970.
    time: i64,
    summary: String,
    record: Option<Box<RawValue>>,
    /// Of an alert.
    #[serde(skip_serializing_if = "Option::is_none")]
    group: Option<Value>,
}

impl From<Stored> for Shown {
    fn from(stored: Stored) -> Self {
        let (id, summary) = (stored.id, Record::of(&stored).summary());
        Self {
            id,
            time: id.time().as_millisecond(),
            summary,
            record: RawValue::from_string(stored.json).ok(),
            group: None,
        }
    }
}

impl From<Group> for Shown {
    fn from(Group { id, count, received, archived, starred, comments, first, alert }: Group) -> Self {
        let group = json!({
            "id": id, "count": count, "received": received, "archived": archived, "starred": starred,
            "comments": comments, "first": first.as_millisecond(),
        });
        Self { group: Some(group), ..alert.into() }
    }
}

#[derive(Serialize)]
pub struct Listed {
    events: Vec<Shown>,
    next: Option<EventId>,
}

impl<T: Into<Shown>> From<Page<T>> for Listed {
    fn from(page: Page<T>) -> Self {
        Self { events: page.items.into_iter().map(T::into).collect(), next: page.next }
    }
}

pub async fn search(State(console): State<Arc<Console>>, asked: Asked) -> Answer<Json<Listed>> {
    work(console, move |console| Ok(Json(console.store.search(&asked.query)?.into()))).await
}

#[derive(Serialize)]
pub struct Details {
    event: Shown,
    comments: Vec<Value>,
    rule: Option<String>,
    flow: Listed,
    /// Whether it is worth asking for the packets.
    has_packets: bool,
}

pub async fn one(State(console): State<Arc<Console>>, Path(id): Path<String>) -> Answer<Json<Details>> {
    work(console, move |console| {
        let stored = console.store.event(id.parse()?)?;
        let (record, group) = (Record::of(&stored), console.store.group_of(&stored)?);
        let comments = group.as_ref().map(|group| console.store.comments(group.id)).transpose()?.unwrap_or_default();
        let number = |pointer| record.number(pointer).unwrap_or(0);
        let loaded = console.rules.get(&(number("/alert/gid"), number("/alert/signature_id"), number("/alert/rev")));
        let is_kept = record.address("/src_ip").is_some() && console.packets.iter().any(|it| !it.files().is_empty());
        Ok(Json(Details {
            comments: comments.iter().map(|it| json!({ "time": it.time.as_millisecond(), "text": it.text })).collect(),
            rule: record.at("/alert/rule").as_str().map(str::to_owned).or(loaded.cloned()),
            flow: of_same_flow(console, &record, "")?.into(),
            has_packets: is_kept || record.at("/packet").is_string(),
            event: group.map_or_else(|| stored.into(), Shown::from),
        }))
    })
    .await
}

fn of_same_flow(console: &Console, record: &Record, narrowed: &str) -> Answer<Page<Stored>> {
    let Some(search) = record.flow_search() else { return Ok(Page { items: Vec::new(), next: None }) };
    let filter = format!("{search} {narrowed}").parse()?;
    Ok(console.store.search(&Query { filter, limit: MAX_RELATED, ..Query::default() })?)
}

pub async fn packets(State(console): State<Arc<Console>>, Path(id): Path<String>) -> Answer<impl IntoResponse> {
    work(console, move |console| {
        let stored = console.store.event(id.parse()?)?;
        let record = Record::of(&stored);
        let ending = of_same_flow(console, &record, "type:flow")?.items.first().map(Record::of);
        let extract = Extract::of(&record, ending.as_ref(), &console.packets);
        let extract = extract.ok_or(Refusal(StatusCode::NOT_FOUND, "no packets of this flow were kept".into()))?;
        let name = format!("flow-{}{}.pcap", stored.id, if extract.is_partial { "-partial" } else { "" });
        Ok((attachment("application/vnd.tcpdump.pcap", &name), extract.file))
    })
    .await
}
