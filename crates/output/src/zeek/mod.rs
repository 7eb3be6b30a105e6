//! Zeek's logs: one file for each kind of record, as tab-separated values or as JSON.
//!
//! `shelf.rs` holds the files. `traffic.rs` follows connections for `conn.log`, and has the protocols write their own
//! rows. Notices and scripts' own logs are written whether or not the logs of traffic are on.

mod conn;
mod custom;
mod history;
mod local;
mod notice;
mod shelf;
mod strays;
mod tcp;
mod traffic;
mod weird;

use std::sync::Arc;

use foldhash::HashMap;
use protocols::zeek::Table;
use wire::Timestamp;

pub use self::custom::{ColumnType, CustomLog, Value};
pub use self::notice::Notice;
use self::shelf::Log;
pub use self::shelf::Shelf;
pub use self::traffic::{ConnSlot, TrafficLogs, TrafficPlan};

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
        let log = self.notices.get_or_insert_with(|| self.shelf.log(Table::Notice.name(), &Table::Notice.columns()));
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
