//! What the routes share: their parameters, their refusals and their way to the store.

use std::sync::Arc;

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use axum::http::{HeaderName, StatusCode, header};
use axum::response::{IntoResponse, Response};
use jiff::Timestamp;
use serde::Deserialize;
use store::{Error, Query, Span, View};

use crate::Console;

const DEFAULT_LIMIT: usize = 100;
const MAX_LIMIT: usize = 1000;

pub struct Refusal(pub StatusCode, pub String);

pub type Answer<T> = Result<T, Refusal>;

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        let status = match error {
            Error::Refused(_) => StatusCode::BAD_REQUEST,
            Error::Missing(_) => StatusCode::NOT_FOUND,
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Self(status, error.to_string())
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        if self.0.is_server_error() {
            log::error!("{}", self.1);
        }
        (self.0, self.1).into_response()
    }
}

/// Does the work on a thread that may wait for the disk.
pub async fn work<T: Send + 'static>(
    console: Arc<Console>,
    work: impl FnOnce(&Console) -> Answer<T> + Send + 'static,
) -> Answer<T> {
    let done = tokio::task::spawn_blocking(move || work(&console)).await;
    done.map_err(|panic| Refusal(StatusCode::INTERNAL_SERVER_ERROR, panic.to_string()))?
}

/// The headers of a download.
pub fn attachment(kind: &str, name: &str) -> [(HeaderName, String); 2] {
    [(header::CONTENT_TYPE, kind.into()), (header::CONTENT_DISPOSITION, format!("attachment; filename=\"{name}\""))]
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Parameters {
    q: String,
    from: Option<String>,
    to: Option<String>,
    before: Option<String>,
    limit: Option<usize>,
    view: View,
}

/// A request's parameters, checked.
pub struct Asked {
    pub query: Query,
    pub view: View,
}

impl<S: Sync> FromRequestParts<S> for Asked {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Answer<Self> {
        let parameters =
            axum::extract::Query::try_from_uri(&parts.uri).map_err(|error| Error::Refused(error.body_text()))?;
        let Parameters { q, from, to, before, limit, view } = parameters.0;
        let limit = limit.unwrap_or(DEFAULT_LIMIT);
        if !(1..=MAX_LIMIT).contains(&limit) {
            return Err(Error::Refused(format!("the limit must be from 1 to {MAX_LIMIT}")).into());
        }
        let span = Span { from: from.map(time).transpose()?, to: to.map(time).transpose()? };
        if span.from.zip(span.to).is_some_and(|(from, to)| from > to) {
            return Err(Error::Refused("the span of time ends before it starts".into()).into());
        }
        Ok(Self {
            query: Query { filter: q.parse()?, span, before: before.map(|id| id.parse()).transpose()?, limit },
            view,
        })
    }
}

fn time(text: String) -> Result<Timestamp, Error> {
    text.parse().map_err(|_| Error::Refused(format!("`{text}` is not a time such as 2024-01-31T12:00:00Z")))
}
