//! Figures about the whole store, a span of time, or a sensor.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use jiff::Timestamp;
use serde_json::{Value, json};
use store::{Overview, Ranked, Stored};

use super::request::{Answer, Asked, work};
use crate::Console;
use crate::health::Health;
use crate::record::Record;
use crate::status::judged;

pub async fn status(State(console): State<Arc<Console>>) -> Answer<Json<Value>> {
    work(console, |console| {
        // In this order, totals that come with the news that an import has ended are complete.
        let intake = console.update_intake(|intake| intake.clone());
        Ok(Json(json!({ "intake": intake, "totals": console.store.totals()? })))
    })
    .await
}

pub async fn overview(State(console): State<Arc<Console>>, asked: Asked) -> Answer<Json<Value>> {
    work(console, move |console| {
        let Overview { width, timeline, rules, sources, destinations } = console.store.overview(asked.query.span)?;
        let named = |Ranked { item, alerts }: Ranked<Stored>| {
            let record = Record::of(&item);
            json!({ "item": record.summary(), "sid": record.number("/alert/signature_id"), "alerts": alerts })
        };
        let rules: Vec<Value> = rules.into_iter().map(named).collect();
        Ok(Json(json!({
            "width": width, "timeline": timeline, "rules": rules, "sources": sources, "destinations": destinations,
        })))
    })
    .await
}

pub async fn sensors(State(console): State<Arc<Console>>, asked: Asked) -> Answer<Json<Vec<Health>>> {
    work(console, move |console| {
        let span = asked.query.span;
        let mut sensors: BTreeMap<_, _> = console.store.sensors()?.into_iter().map(|name| (name, None)).collect();
        let now = Timestamp::now().as_second();
        sensors.extend(console.store.statuses()?.iter().map(|status| (status.sensor.clone(), judged(status, now))));
        let health = |(name, status): (String, _)| {
            Ok(Health::new(name.clone(), &console.store.reports(&name, span)?, span.from, status))
        };
        sensors.into_iter().map(health).collect::<Answer<_>>().map(Json)
    })
    .await
}
