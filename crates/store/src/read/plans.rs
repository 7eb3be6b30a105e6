//! Holds SQLite to the plans that keep questions quick in a large store.

use super::{View, overview, search, sensors};
use crate::{Retention, Store};

#[test]
fn lists_come_from_an_index_in_order() {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::open(&folder.path().join("db"), Retention::default()).unwrap();
    // In a full-text plan, 192 says that the index itself gives descending order, and `<` and `>` that it seeks.
    let terms = "terms VIRTUAL TABLE INDEX 192:M1><";
    let wanted = [
        (search::BY_TIME.to_owned(), "USING INTEGER PRIMARY KEY (rowid>? AND rowid<?)"),
        (search::BY_TERMS.to_owned(), terms),
        (View::Inbox.by_terms(), terms),
        (View::Inbox.by_time(), "USING INDEX groups_by_time (last>? AND last<?)"),
        (View::Archived.by_time(), "USING INDEX groups_archived (last>? AND last<?)"),
        (View::Starred.by_time(), "USING INDEX groups_marked (last>? AND last<?)"),
        (
            format!("SELECT {} FROM groups WHERE id = ?3", super::groups::COUNT_IN_SPAN),
            "(group_id=? AND rowid>? AND rowid<?)",
        ),
        (overview::ACTIVITY.to_owned(), "USING PRIMARY KEY (step=? AND start>? AND start<?)"),
        (sensors::NEXT_SENSOR.to_owned(), "USING PRIMARY KEY (sensor>?)"),
        (sensors::LATEST_REPORT.to_owned(), "USING PRIMARY KEY (sensor=? AND id>? AND id<?)"),
    ];
    for (sql, step) in wanted {
        let plan = store.read(|db| {
            let mut explain = db.prepare(&format!("EXPLAIN QUERY PLAN {sql}"))?;
            let steps = explain.raw_query().mapped(|row| row.get(3)).collect::<Result<Vec<String>, _>>()?;
            Ok(steps.join("\n"))
        });
        let plan = plan.unwrap();
        assert!(plan.contains(step) && !plan.contains("TEMP B-TREE"), "{sql}\n{plan}");
    }
}
