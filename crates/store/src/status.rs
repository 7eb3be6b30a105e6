//! What each sensor of a cluster last said of itself. Unlike a stats record it is no event, and does not expire.

use rusqlite::params;

use crate::{Error, Store};

/// Past this many, the sensors that were heard longest ago are forgotten.
const MAX_STATUSES: i64 = 1000;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Status {
    pub sensor: String,
    /// In milliseconds since 1970.
    pub heard: i64,
    /// `None` takes the sensor off the list.
    pub json: Option<String>,
}

impl Store {
    /// A status that is older than the stored one changes nothing, so any number of programs may deliver them.
    pub fn set_statuses(&self, statuses: &[Status]) -> Result<(), Error> {
        self.write(|db| {
            let mut remove = db.prepare_cached("DELETE FROM statuses WHERE sensor = ?1 AND heard <= ?2")?;
            let mut add = db.prepare_cached("INSERT OR IGNORE INTO statuses VALUES (?1, ?2, ?3)")?;
            for Status { sensor, heard, json } in statuses {
                remove.execute(params![sensor, heard])?;
                if let Some(json) = json {
                    add.execute(params![sensor, heard, json])?;
                }
            }
            let trim =
                "DELETE FROM statuses WHERE sensor NOT IN (SELECT sensor FROM statuses ORDER BY heard DESC LIMIT ?1)";
            Ok(db.execute(trim, [MAX_STATUSES]).map(drop)?)
        })
    }

    /// In the order of the sensors' names.
    pub fn statuses(&self) -> Result<Vec<Status>, Error> {
        self.read(|db| {
            let mut select = db.prepare_cached("SELECT sensor, heard, json FROM statuses ORDER BY sensor")?;
            let rows = select
                .query_map([], |row| Ok(Status { sensor: row.get(0)?, heard: row.get(1)?, json: row.get(2)? }))?;
            Ok(rows.collect::<Result<_, _>>()?)
        })
    }
}
