//! Keeps the counts behind the timeline in step with the events.

use std::collections::BTreeMap;

use rusqlite::{Connection, params};

use crate::facts::Facts;

/// The seconds that one row counts. Any span is covered by few rows of one of these.
pub const STEPS: [i64; 3] = [1, 60, 3600];

/// Counts events that have come, with a `change` of 1, or that have gone, with -1.
pub fn count<'a>(
    db: &Connection,
    events: impl Iterator<Item = &'a Facts> + Clone,
    change: i64,
) -> rusqlite::Result<()> {
    let mut add = db.prepare_cached(
        "INSERT INTO activity VALUES (?1, ?2, ?3, ?4, ?5, ?6) ON CONFLICT DO UPDATE
         SET events = events + ?3, high = high + ?4, medium = medium + ?5, low = low + ?6",
    )?;
    let mut tidy = db.prepare_cached("DELETE FROM activity WHERE step = ?1 AND start = ?2 AND events = 0")?;
    for step in STEPS {
        let mut rows = BTreeMap::<i64, [i64; 4]>::new();
        // Stats records bear the time of the run, which for a capture may be years from that of the traffic.
        for facts in events.clone().filter(|facts| facts.kind != "stats") {
            let counts = rows.entry(facts.time.second() / step * step).or_default();
            counts[0] += change;
            if let Some(rule) = facts.alert() {
                counts[usize::from(rule.severity.clamp(1, 3))] += change;
            }
        }
        for (start, [events, high, medium, low]) in rows {
            add.execute(params![step, start, events, high, medium, low])?;
            if change < 0 {
                tidy.execute([step, start])?;
            }
        }
    }
    Ok(())
}
