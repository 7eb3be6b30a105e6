//! How far a log has been read, in a form that can be checked against any file.

use std::io::{self, Read};

use rusqlite::{Connection, params};
use sha2::{Digest, Sha256};

use super::Log;
use crate::Error;

type Hash = [u8; 32];

#[derive(Clone, Debug, Default)]
pub struct Place {
    pub offset: u64,
    /// Stands for the bytes just before the offset.
    tail: Hash,
    tail_length: u32,
}

/// Stands for the log's first line, once it has a whole one.
pub fn head(log: &Log) -> io::Result<Option<Hash>> {
    let mut lines = log.lines_from(0)?;
    let first = lines.next()?.filter(|line| line.is_ended || matches!(line.event(), Some(Ok(_))));
    Ok(first.map(|line| Sha256::digest(line.bytes.trim_ascii()).into()))
}

impl Place {
    pub fn after(offset: u64, tail: &[u8]) -> Self {
        Self { offset, tail: Sha256::digest(tail).into(), tail_length: tail.len() as u32 }
    }

    /// The places reached in logs that start alike, furthest first.
    pub fn known(db: &Connection, head: &Hash) -> Result<Vec<Self>, Error> {
        let mut select =
            db.prepare_cached("SELECT offset, tail, tail_length FROM logs WHERE head = ?1 ORDER BY offset DESC")?;
        let places = select.query_map([head], |row| {
            Ok(Self { offset: row.get::<_, i64>(0)?.unsigned_abs(), tail: row.get(1)?, tail_length: row.get(2)? })
        })?;
        Ok(places.collect::<Result<_, _>>()?)
    }

    /// The lines from here on, if the log has this place.
    pub fn resume<'a>(&self, log: &'a Log) -> io::Result<Option<super::lines::Lines<'a>>> {
        let mut lines = log.lines_from(self.offset.saturating_sub(self.tail_length.into()))?;
        let mut tail = Vec::new();
        lines.input.by_ref().take(self.tail_length.into()).read_to_end(&mut tail)?;
        Ok((Sha256::digest(tail)[..] == self.tail).then_some(lines))
    }

    /// Records this place instead of `earlier`. Fails if somebody else has moved that on meanwhile.
    pub fn save(&self, db: &Connection, head: &Hash, earlier: &Self, is_first_of_head: bool) -> Result<(), Error> {
        let is_contested = if earlier.offset > 0 {
            let delete = "DELETE FROM logs WHERE head = ?1 AND offset = ?2 AND tail = ?3";
            db.execute(delete, params![head, earlier.offset as i64, earlier.tail])? == 0
        } else {
            is_first_of_head && !Self::known(db, head)?.is_empty()
        };
        if is_contested {
            return Err(Error::Contested);
        }
        let insert = "INSERT OR IGNORE INTO logs VALUES (?1, ?2, ?3, ?4)";
        db.execute(insert, params![head, self.offset as i64, self.tail, self.tail_length])?;
        Ok(())
    }
}
