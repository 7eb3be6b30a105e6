//! What the two stores hold.

use std::path::Path;

use serde_json::{Value, json};
use store::{Query, Retention, Store};

use crate::program::{eventually, until};

/// `None` unless the answer is a success.
pub fn get(url: &str) -> Option<Value> {
    let agent: ureq::Agent = ureq::Agent::config_builder().proxy(None).build().into();
    serde_json::from_reader(std::io::BufReader::new(agent.get(url).call().ok()?.into_body().into_reader())).ok()
}

/// The events that a search of the console's store finds.
pub fn in_console(store: &Path, search: &str) -> Vec<Value> {
    let (store, mut events) = (Store::open(store, Retention::default()).unwrap(), Vec::new());
    let mut query = Query { filter: search.parse().unwrap(), limit: usize::MAX, ..Query::default() };
    loop {
        let page = store.search(&query).unwrap();
        events.extend(page.items.iter().map(|event| event.json.parse::<Value>().unwrap()));
        query.before = page.next;
        if query.before.is_none() {
            return events;
        }
    }
}

/// How many documents a query string finds.
pub fn count_in_opensearch(url: &str, query: &str) -> u64 {
    get(&format!("{url}/lapwing-events-*/_refresh"));
    get(&format!("{url}/lapwing-events-*/_count?q={query}")).map_or(0, |answer| answer["count"].as_u64().unwrap())
}

pub fn in_opensearch(url: &str) -> Vec<Value> {
    until("a refresh", || get(&format!("{url}/_refresh")).is_some_and(|done| done["_shards"]["failed"] == json!(0)));
    let first = format!("{url}/lapwing-events-*/_search?scroll=10m&size=5000");
    let (mut page, mut events) = (eventually("a search", || get(&first)), Vec::new());
    while let Some(hits) = page["hits"]["hits"].as_array().filter(|hits| !hits.is_empty()) {
        events.extend(hits.iter().map(|hit| hit["_source"].clone()));
        page = get(&format!("{url}/_search/scroll/{}?scroll=10m", page["_scroll_id"].as_str().unwrap())).unwrap();
    }
    events
}

pub fn of_type<'a>(events: &'a [Value], kind: &'a str) -> impl Iterator<Item = &'a Value> {
    events.iter().filter(move |event| event["event_type"] == kind)
}
