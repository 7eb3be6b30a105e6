//! What an analyst does to a group of alerts.

use jiff::Timestamp;
use rusqlite::params;
use serde::Deserialize;

use crate::{Error, Store};

/// The longest comment, in characters.
const MAX_COMMENT: usize = 10_000;
/// The most comments on one group.
const MAX_COMMENTS: i64 = 1000;

/// A change to one group. What is `None` stays as it is.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Mark {
    pub group: i64,
    /// The group's `received` as the analyst saw it, or 0 to put it back in the inbox. An alert that
    /// nobody has seen thus keeps its group in the inbox, or brings it back.
    pub archived: Option<u32>,
    pub starred: Option<bool>,
    pub comment: Option<String>,
}

impl Store {
    /// Makes all of the changes or none.
    pub fn mark(&self, marks: &[Mark]) -> Result<(), Error> {
        self.write(|db| {
            let mut update = db.prepare_cached(
                "UPDATE groups SET archived = min(coalesce(?2, archived), received), starred = coalesce(?3, starred),
                 comments = comments + ?4 WHERE id = ?1 RETURNING comments",
            )?;
            let mut remark = db.prepare_cached("INSERT INTO comments (group_id, time, text) VALUES (?1, ?2, ?3)")?;
            for Mark { group, archived, starred, comment } in marks {
                let mut comments =
                    update.query_map(params![group, archived, starred, comment.is_some()], |row| row.get(0))?;
                let comments: i64 = comments.next().ok_or(Error::Missing("group"))??;
                let Some(text) = comment.as_deref().map(str::trim) else { continue };
                if !(1..=MAX_COMMENT).contains(&text.chars().count()) {
                    return Err(Error::Refused(format!("a comment needs from 1 to {MAX_COMMENT} characters")));
                }
                if comments > MAX_COMMENTS {
                    return Err(Error::Refused(format!("a group may have at most {MAX_COMMENTS} comments")));
                }
                remark.execute(params![group, Timestamp::now().as_second(), text])?;
            }
            Ok(())
        })
    }
}
