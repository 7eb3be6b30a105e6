//! What a protocol needs to write its Zeek log, as `record.rs` is what it needs for EVE.
//!
//! A transaction is shown once to [`crate::Transaction::tabulate`], when it has all that its row needs. What a row takes
//! from several transactions waits in the flow's [`Notes`], and what spans flows in the worker's [`Recall`].

mod backlog;
mod files;
mod row;
mod scribe;
mod table;

pub(crate) use self::backlog::Gathered;
pub use self::files::{FileFacts, Fuid};
pub use self::row::{Cell, Hex, Interval, Layout, List, Row, Spelled};
pub use self::scribe::{Connection, Logs, Memory, Notes, Recall, Scribe, Uid};
pub use self::table::{ID_COLUMNS, Table};
