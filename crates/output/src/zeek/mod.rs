//! Zeek's logs: one file for each kind of record, as tab-separated values or as JSON.
//!
//! `shelf.rs` holds the files. Notices and scripts' own logs are written whether or not the others are on.

mod custom;
mod notice;
mod shelf;

use std::sync::Arc;

use foldhash::HashMap;
use protocols::zeek::{Cell, Row};
use wire::Timestamp;

pub use self::custom::{ColumnType, CustomLog, Value};
pub use self::notice::{Connection, Notice};
use self::shelf::Log;
pub use self::shelf::Shelf;

/// The columns that say which connection a row is about.
const ID_COLUMNS: &str = "uid:string id.orig_h:addr id.orig_p:port id.resp_h:addr id.resp_p:port";

/// A connection's `uid`: `C` and its `flow_id`.
#[derive(Clone, Copy)]
struct Uid(u64);

impl Cell for Uid {
    #[inline]
    fn write(self, row: &mut Row<'_>) {
        row.plain(|out| {
            out.push(b'C');
            out.extend_from_slice(itoa::Buffer::new().format(self.0).as_bytes());
        });
    }
}

/// One worker's end of the logs that notices and scripts write.
pub struct PolicyLogs {
    shelf: Arc<Shelf>,
    notices: Option<Log>,
    /// By name, with the columns that each was opened with.
    custom: HashMap<String, (String, Log)>,
}

impl PolicyLogs {
    pub fn new(shelf: Arc<Shelf>) -> Self {
        Self { shelf, notices: None, custom: HashMap::default() }
    }

    pub fn notice(&mut self, notice: &Notice<'_>) {
        let log = self.notices.get_or_insert_with(|| self.shelf.log("notice", &notice::columns()));
        log.row(notice.time, |row| notice.write_row(row));
    }

    pub fn custom(&mut self, custom: &CustomLog, time: Timestamp, values: &[Value<'_>]) {
        if self.custom.get(&custom.name).is_none_or(|(columns, _)| *columns != custom.columns) {
            // The rows that have the old columns must reach the old file first.
            self.custom.remove(&custom.name);
            let log = self.shelf.log(&custom.name, &custom.columns);
            self.custom.insert(custom.name.clone(), (custom.columns.clone(), log));
        }
        if let Some((_, log)) = self.custom.get_mut(&custom.name) {
            log.row(time, |row| custom.write_row(row, time, values));
        }
    }

    pub fn flush(&mut self) {
        self.custom.values_mut().map(|(_, log)| log).chain(&mut self.notices).for_each(Log::flush);
    }
}
