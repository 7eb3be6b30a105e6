//! Questions put to the store. Lists come newest first, a page at a time.

mod groups;
mod overview;
#[cfg(test)]
mod plans;
mod search;
mod sensors;

use std::time::{Duration, Instant};

pub use groups::{Comment, Group, View};
pub use overview::{Bucket, Overview, Ranked, Totals};
pub use search::Stored;

use crate::{EventId, Filter, Span};

/// How long a search tests candidates before it returns what it has, with the place to go on from.
const PATIENCE: Duration = Duration::from_secs(2);

#[derive(Clone, Debug, Default)]
pub struct Query {
    pub filter: Filter,
    pub span: Span,
    /// The `next` of the page before.
    pub before: Option<EventId>,
    pub limit: usize,
}

impl Query {
    fn end(&self) -> EventId {
        self.before.map_or(self.span.end(), |before| before.min(self.span.end()))
    }
}

#[derive(Debug)]
pub struct Page<T> {
    pub items: Vec<T>,
    /// Where to go on from, unless there is no more. A page may be short and still have this.
    pub next: Option<EventId>,
}

/// Fills a page from rows that start with an id, newest first, keeping what `judge` makes of them.
fn fill<T>(
    mut rows: rusqlite::Rows<'_>,
    limit: usize,
    mut judge: impl FnMut(EventId, &rusqlite::Row<'_>) -> rusqlite::Result<Option<T>>,
) -> rusqlite::Result<Page<T>> {
    let (start, mut items, mut judged) = (Instant::now(), Vec::new(), None);
    while let Some(row) = rows.next()? {
        if judged.is_some() && (items.len() >= limit || start.elapsed() > PATIENCE) {
            return Ok(Page { items, next: judged });
        }
        let id = row.get(0)?;
        items.extend(judge(id, row)?);
        judged = Some(id);
    }
    Ok(Page { items, next: None })
}
