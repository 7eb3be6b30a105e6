//! Stores what is new in one log. One thread parses the next batch while another writes.

use std::io;
use std::sync::mpsc::{SyncSender, sync_channel};

use super::Log;
use super::lines::Lines;
use super::place::{self, Place};
use crate::write::append;
use crate::{Error, Event, Repeats, Store};

/// The bytes of a log in one transaction. Large batches are what makes ingest quick.
const BATCH_SIZE: u64 = 16 << 20;

#[derive(Default)]
struct Batch {
    events: Vec<Event>,
    unreadable: i64,
    /// The offset of the first unreadable line, and what is wrong with it.
    first_fault: Option<(u64, String)>,
    end: Place,
}

/// What came of reading a log to its present end.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Imported {
    pub events: usize,
    /// The log ends part-way through a record, which is left for next time.
    pub is_cut_short: bool,
}

impl Store {
    /// Stores the records of the log that have not been stored before. If it fails part-way, those
    /// before the fault are kept.
    pub fn import(&self, log: &Log) -> Result<Imported, Error> {
        let Some(head) = place::head(log).map_err(|error| log.error(error))? else {
            return Ok(Imported { events: 0, is_cut_short: log.metadata()?.len() > 0 });
        };
        let known = self.read(|db| Place::known(db, &head))?;
        let (mut place, lines) = resume(log, &known).map_err(|error| log.error(error))?;
        // Another log started alike. This may be an incomplete copy of it, so its records may be stored already.
        let repeats = if known.len() > usize::from(place.offset > 0) { Repeats::Skip } else { Repeats::Keep };
        std::thread::scope(|scope| {
            let ((sender, batches), offset) = (sync_channel(0), place.offset);
            let reader = scope.spawn(move || read_batches(lines, offset, &sender));
            let mut events = 0;
            for batch in batches {
                // If the file was emptied and filled anew under the reader, the batch is a mixture.
                if place::head(log).map_err(|error| log.error(error))? != Some(head) {
                    return Ok(Imported { events, is_cut_short: true });
                }
                events += self.write(|db| {
                    batch.end.save(db, &head, &place, known.is_empty())?;
                    db.execute("UPDATE discarded SET unreadable = unreadable + ?1", [batch.unreadable])?;
                    append(db, &batch.events, repeats)
                })?;
                if let Some((offset, reason)) = &batch.first_fault {
                    let (path, count) = (log.path.display(), batch.unreadable);
                    let others = if count > 1 { format!(", the first of {count}") } else { String::new() };
                    log::warn!("{path}: left out the line at byte {offset}{others}: {reason}");
                }
                place = batch.end;
                self.prune()?;
            }
            let outcome = reader.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            Ok(Imported { events, is_cut_short: outcome.map_err(|error| log.error(error))? })
        })
    }
}

/// The furthest of the known places that the log has, or else its start.
fn resume<'a>(log: &'a Log, known: &[Place]) -> io::Result<(Place, Lines<'a>)> {
    for place in known {
        if let Some(lines) = place.resume(log)? {
            return Ok((place.clone(), lines));
        }
    }
    Ok((Place::default(), log.lines_from(0)?))
}

/// Says whether the log ends part-way through a record.
fn read_batches(mut lines: Lines<'_>, mut offset: u64, batches: &SyncSender<Batch>) -> io::Result<bool> {
    let mut tail = Vec::new();
    loop {
        let (mut batch, start) = (Batch::default(), offset);
        let end = loop {
            let line = match lines.next() {
                Ok(Some(line)) => line,
                Ok(None) => break Some(Ok(false)),
                Err(error) => break Some(Err(error)),
            };
            match line.event() {
                Some(Ok(event)) => {
                    batch.events.push(event);
                    tail.clear();
                }
                _ if !line.is_ended => break Some(Ok(!line.bytes.trim_ascii().is_empty())),
                Some(Err(reason)) => {
                    batch.unreadable += 1;
                    batch.first_fault.get_or_insert((offset, reason));
                    tail.clear();
                }
                // A blank line alone would tell no log from another, so the tail keeps what came before it.
                None if tail.len() as u64 > BATCH_SIZE => tail.clear(),
                None => {}
            }
            tail.extend_from_slice(line.bytes);
            offset += line.length;
            if offset - start >= BATCH_SIZE {
                break None;
            }
        };
        batch.end = Place::after(offset, &tail);
        if offset > start && batches.send(batch).is_err() {
            return Ok(false);
        }
        if let Some(end) = end {
            return end;
        }
    }
}
