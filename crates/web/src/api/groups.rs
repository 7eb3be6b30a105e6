//! The inbox, and what an analyst does in it.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use store::Mark;

use super::events::Listed;
use super::request::{Answer, Asked, work};
use crate::Console;

pub async fn list(State(console): State<Arc<Console>>, asked: Asked) -> Answer<Json<Listed>> {
    work(console, move |console| Ok(Json(console.store.groups(asked.view, &asked.query)?.into()))).await
}

pub async fn mark(State(console): State<Arc<Console>>, Json(marks): Json<Vec<Mark>>) -> Answer<StatusCode> {
    work(console, move |console| Ok(console.store.mark(&marks).map(|()| StatusCode::NO_CONTENT)?)).await
}
