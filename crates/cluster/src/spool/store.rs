//! The row of segments, and the account of what is in it.

use std::collections::VecDeque;
use std::fs;
use std::path::{Path, PathBuf};

use super::batch::Batch;
use super::bookmark::Bookmark;
use super::segment::{Place, Segment};
use crate::Error;
use crate::format::SpoolStatus;
use crate::warning::Warning;

pub const SMALLEST_LIMIT: u64 = 1 << 20;
/// Room comes back a segment at a time, so one takes no more than this, nor more than an eighth of the limit.
const LARGEST_SEGMENT: u64 = 8 << 20;
/// What may wait in memory while the disk refuses it, so that a full disk loses nothing while the broker keeps up.
const MOST_HELD: u64 = 32 << 20;

/// Stands for a batch that has been taken, until it is settled.
#[derive(Clone, Copy, Debug)]
pub struct Ticket {
    segment: u64,
    end: Place,
    pub bytes: u64,
    pub messages: u64,
}

pub struct Spool {
    folder: PathBuf,
    bookmark: Bookmark,
    segments: VecDeque<Segment>,
    next_number: u64,
    /// Whether the newest segment takes more. None that an earlier run wrote does.
    is_open: bool,
    /// The last that was taken.
    cursor: Option<Ticket>,
    held: u64,
    status: SpoolStatus,
    disk_trouble: Warning,
    loss: Warning,
}

impl Spool {
    /// Takes over what an earlier run left in the folder.
    pub fn open(folder: &Path, limit: u64) -> Result<Self, Error> {
        let bookmark = fs::create_dir_all(folder).and_then(|()| Bookmark::open(folder)).map_err(Error::file(folder))?;
        let names =
            fs::read_dir(folder).and_then(Iterator::collect::<Result<Vec<_>, _>>).map_err(Error::file(folder))?;
        let mut numbers: Vec<u64> =
            names.iter().filter_map(|name| Segment::number_in(name.file_name().to_str()?)).collect();
        numbers.sort_unstable();
        let (marked, confirmed) = bookmark.get().unwrap_or_default();
        let mut spool = Self {
            folder: folder.to_owned(),
            bookmark,
            segments: VecDeque::new(),
            next_number: numbers.last().map_or(marked, |&last| last.max(marked)).saturating_add(1),
            is_open: false,
            cursor: None,
            held: 0,
            status: SpoolStatus { limit, ..SpoolStatus::default() },
            disk_trouble: Warning::default(),
            loss: Warning::default(),
        };
        for number in numbers {
            let mut segment = Segment::new(folder, number);
            let torn = segment.recover(if number == marked { confirmed } else { 0 });
            if let Some(messages) = torn.map_err(Error::file(segment.path()))? {
                log::warn!("{} has a torn or damaged end, whose records are discarded", segment.path().display());
                spool.status.discarded += u64::from(messages);
            }
            spool.status.waiting += segment.end.messages;
            spool.status.bytes += segment.end.offset;
            spool.segments.push_back(segment);
        }
        spool.release();
        Ok(spool)
    }

    pub fn status(&self) -> SpoolStatus {
        self.status
    }

    /// Whether a batch of that size, as [`Batch::to_bytes`] gives it, would be kept even if the disk refused it.
    pub(super) fn has_room(&self, bytes: usize) -> bool {
        self.is_within_limit(bytes) && self.held + bytes as u64 <= MOST_HELD
    }

    fn is_within_limit(&self, bytes: usize) -> bool {
        self.status.bytes + Place::FIRST.offset + bytes as u64 <= self.status.limit
    }

    /// Keeps a batch, or counts it as discarded. What is there already is never given up for it.
    pub(super) fn push(&mut self, bytes: Vec<u8>, messages: u32) {
        let length = bytes.len() as u64;
        if !self.is_within_limit(bytes.len()) {
            return self.discard(messages.into(), "it has reached kafka.spool.limit");
        }
        // A segment that the disk has refused to let grow is ended, so that its room comes back once it is sent.
        let newest = self.segments.back_mut().filter(|_| self.is_open);
        if newest.is_none_or(|newest| newest.append(&bytes, messages).is_err()) {
            self.end_newest();
            let mut segment = Segment::new(&self.folder, self.next_number);
            if let Err(error) = segment.append(&bytes, messages) {
                let folder = self.folder.display();
                self.disk_trouble.tell(format_args!("cannot write to {folder}: {error}; records wait in memory"));
                if self.held + length > MOST_HELD {
                    return self.discard(messages.into(), &error.to_string());
                }
                self.held += length;
                segment.hold(bytes, messages);
            }
            self.is_open = !segment.is_held();
            self.next_number += 1;
            self.status.bytes += Place::FIRST.offset;
            self.segments.push_back(segment);
        }
        self.status.bytes += length;
        self.status.waiting += u64::from(messages);
        if self.segments.back().is_some_and(|newest| newest.end.offset >= LARGEST_SEGMENT.min(self.status.limit / 8)) {
            self.end_newest();
        }
    }

    fn end_newest(&mut self) {
        self.is_open = false;
        self.segments.back_mut().into_iter().for_each(Segment::close);
        self.release();
    }

    pub(super) fn discard(&mut self, messages: u64, cause: &str) {
        self.status.discarded += messages;
        let (folder, all) = (self.folder.display(), self.status.discarded);
        self.loss.tell(format_args!("the spool in {folder} discards records, {all} so far: {cause}"));
    }

    /// The oldest batch that has not been taken. One that is damaged has only its ticket, and is to be settled as lost.
    pub fn take(&mut self) -> Option<(Ticket, Option<Batch>)> {
        let first = self.cursor.map_or(0, |cursor| self.segments.partition_point(|it| it.number < cursor.segment));
        let (segment, start) = self.segments.range_mut(first..).find_map(|segment| {
            let start = self.cursor.filter(|it| it.segment == segment.number).map_or(segment.start, |it| it.end);
            (start.offset < segment.end.offset).then_some((segment, start))
        })?;
        let (batch, end) = segment.read(start);
        if batch.is_none() {
            self.loss.tell(format_args!("{} is damaged, and some records are discarded", segment.path().display()));
        }
        let (bytes, messages) = (end.offset - start.offset, end.messages - start.messages);
        Some((*self.cursor.insert(Ticket { segment: segment.number, end, bytes, messages }), batch))
    }

    /// Forgets a batch, of whose messages `lost` will never arrive. Tickets come back in the order they were given.
    pub fn settle(&mut self, ticket: Ticket, lost: u64) {
        self.status.waiting -= ticket.messages;
        self.status.sent += ticket.messages - lost;
        self.status.discarded += lost;
        self.segments.iter_mut().take(1).for_each(|oldest| oldest.start = ticket.end);
        self.bookmark.set(ticket.segment, ticket.end.offset);
        self.release();
    }

    /// Has all that is not settled taken again.
    pub fn rewind(&mut self) {
        self.cursor = None;
    }

    /// Removes the segments at the front that have nothing left to send.
    fn release(&mut self) {
        while self.segments.len() > usize::from(self.is_open)
            && let Some(mut oldest) = self.segments.pop_front_if(|oldest| oldest.start.offset >= oldest.end.offset)
        {
            self.status.bytes -= oldest.end.offset;
            self.held -= if oldest.is_held() { oldest.end.offset - Place::FIRST.offset } else { 0 };
            if let Err(error) = oldest.remove() {
                self.disk_trouble.tell(format_args!("cannot remove {}: {error}", oldest.path().display()));
            }
        }
    }

    /// Leaves on the disk what is waiting, and nothing else.
    pub fn close(&mut self) {
        self.end_newest();
        for mut segment in std::mem::take(&mut self.segments) {
            if segment.persist().is_err() && segment.is_held() {
                self.status.waiting -= segment.end.messages;
                self.discard(segment.end.messages, "the disk does not take them");
            }
        }
    }
}
