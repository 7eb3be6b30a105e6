//! The routes under `/api`. Answers are JSON or downloads; a refusal is one line of plain text.

mod events;
mod export;
mod groups;
mod request;
mod summaries;

use std::sync::Arc;

use axum::Router;
use axum::routing::{get, post};

use crate::Console;

pub fn routes() -> Router<Arc<Console>> {
    Router::new()
        .route("/status", get(summaries::status))
        .route("/overview", get(summaries::overview))
        .route("/sensors", get(summaries::sensors))
        .route("/groups", get(groups::list))
        .route("/marks", post(groups::mark))
        .route("/events", get(events::search))
        .route("/events/{id}", get(events::one))
        .route("/events/{id}/packets", get(events::packets))
        .route("/export.csv", get(export::csv))
        .route("/export.json", get(export::json))
}
