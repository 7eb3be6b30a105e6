//! EVE events in embedded SQLite. Knows nothing of the engine or of the web.
//!
//! `ingest` reads logs, `write` changes the store and `read` answers questions. An event's [`EventId`]
//! is its time, so a span of time is a range of rows. Whatever else events are searched by is a
//! term in one full-text index, which takes writes in bulk where ordinary indexes would scatter them.

mod database;
mod error;
mod event;
mod facts;
mod filter;
mod id;
mod ingest;
mod read;
mod status;
mod terms;
mod write;

pub use database::{Retention, Store, allocates_without_lock};
pub use error::Error;
pub use event::Event;
pub use filter::Filter;
pub use id::{EventId, Span};
pub use ingest::{Follower, Imported, Log};
pub use read::{Bucket, Comment, Group, Overview, Page, Query, Ranked, Stored, Totals, View};
pub use status::Status;
pub use write::{Mark, Repeats};
