//! A file that rotates, keeps to a disk budget and never ends in half a record.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use jiff::Zoned;
use lz4_flex::frame::{FrameEncoder, FrameInfo};
use platform::is_pipe;
use wire::Timestamp;

use super::ledger::Ledger;
use super::names::{self, NamePattern};
use super::{Block, Destination, Framing, Health, Mark};

#[derive(Clone, Copy, Debug, Default)]
pub struct Rotation {
    /// The most bytes in a file, unless one record is larger.
    pub size: Option<u64>,
    /// Seconds by the wall clock. A minute, an hour or a day ends when the local one does.
    pub interval: Option<u64>,
    /// The most bytes in all of the output's files.
    pub budget: Option<u64>,
    /// The most files, counting the open one.
    pub files: Option<usize>,
}

impl Rotation {
    /// Takes one of `parts` equal shares of the budget. As only closed files are deleted, a file may
    /// fill half of the share at most, or a tenth where no size is given.
    pub fn share_budget(&mut self, parts: usize) {
        if let Some(budget) = &mut self.budget {
            *budget /= parts as u64;
            self.size = Some(self.size.map_or(*budget / 10, |size| size.min(*budget / 2)));
        }
    }
}

/// The lines that start and end a file, in which `%` starts a `strftime` conversion.
#[derive(Clone, Debug, Default)]
pub struct Cover {
    pub first: String,
    pub last: String,
}

#[derive(Clone, Debug)]
pub struct FilePlan {
    pub name: NamePattern,
    /// Each file is new and named for the time of its first record, so none is opened before then.
    pub series: bool,
    pub append: bool,
    pub mode: Option<u32>,
    pub rotation: Rotation,
    /// Each record starts with this many bytes: the header of the file that it belongs in. The
    /// header is written once, and a record with another starts a new file.
    pub header_length: usize,
    pub framing: Framing,
    /// Compress with lz4, with or without checksums.
    pub lz4: Option<bool>,
    /// Neither workers nor the start wait for it, even if its disk stalls or it is a pipe with no reader.
    pub never_waits: bool,
    /// A file with a cover is never added to once it is closed: it is moved aside.
    pub cover: Option<Cover>,
}

impl FilePlan {
    pub fn new(name: NamePattern, rotation: Rotation) -> Self {
        Self {
            name,
            series: false,
            append: true,
            mode: None,
            rotation,
            header_length: 0,
            framing: Framing::Lines,
            lz4: None,
            cover: None,
            never_waits: false,
        }
    }
}

struct Open {
    file: File,
    path: PathBuf,
    size: u64,
    header: Vec<u8>,
    /// When it is due for rotation, in seconds since the epoch.
    expires: i64,
    /// A device or a pipe cannot be rotated.
    is_regular: bool,
}

pub struct RotatingFile {
    plan: FilePlan,
    open: Option<Open>,
    /// Its closed files, where there is a limit to keep.
    rotated: Option<Ledger>,
}

impl RotatingFile {
    pub fn open(plan: FilePlan, health: &Health) -> io::Result<Self> {
        let now = Zoned::now();
        let path = plan.name.path_at(&now);
        let mut this = Self { plan, open: None, rotated: None };
        let folder = path.parent().unwrap_or(Path::new("."));
        fs::create_dir_all(folder)?;
        let latest = if this.plan.series { this.plan.name.latest_in(folder) } else { Some(path.clone()) };
        if let Some(latest) = latest.filter(|_| this.plan.append)
            && let Ok(torn @ 1..) = this.plan.framing.mend(&latest)
        {
            (health.warn)(&format!("{} ended in half a record, whose {torn} bytes were removed", latest.display()));
        }
        if !this.plan.series && this.plan.cover.is_none() && !(this.plan.never_waits && is_pipe(&path)) {
            if !this.plan.append {
                File::create(&path)?;
            }
            this.open = Some(this.create(path.clone(), &now, &[])?);
        }
        if this.plan.rotation.budget.is_some() || this.plan.rotation.files.is_some() {
            let is_own = |found: &Path| {
                let is_open = !this.plan.series && found == path;
                !is_open
                    && found.file_name().and_then(|name| name.to_str()).is_some_and(|name| this.plan.name.owns(name))
            };
            this.rotated = Some(Ledger::of_earlier_runs(folder, 0, &is_own)?);
        }
        Ok(this)
    }

    fn remember(&mut self, path: PathBuf, size: u64) {
        if let Some(rotated) = &mut self.rotated {
            rotated.add(path, size);
        }
    }

    fn create(&self, path: PathBuf, now: &Zoned, header: &[u8]) -> io::Result<Open> {
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        let file = OpenOptions::new().create(true).append(true).open(&path)?;
        let about = file.metadata()?;
        if let Some(mode) = self.plan.mode.filter(|_| about.is_file()) {
            platform::set_mode(mode, |permissions| file.set_permissions(permissions))?;
        }
        let expires = self.plan.rotation.interval.map_or(i64::MAX, |interval| expiry(now, interval));
        Ok(Open { file, path, size: about.len(), header: header.to_vec(), expires, is_regular: about.is_file() })
    }

    fn end_cover(&mut self, now: &Zoned) -> io::Result<()> {
        let Some((cover, open)) = self.plan.cover.as_ref().zip(self.open.as_mut()) else { return Ok(()) };
        append_whole(open, now.strftime(&cover.last).to_string().as_bytes())
    }

    /// Closes the open file, and moves it aside if the next one would have its name.
    fn rotate(&mut self, now: &Zoned, is_full: bool) -> io::Result<()> {
        // A full disk must not keep the file from being closed, and so from being deleted to make room.
        let _ = self.end_cover(now);
        let Some(Open { mut path, size, .. }) = self.open.take() else { return Ok(()) };
        if !self.plan.series && path == self.plan.name.path_at(now) {
            if size == 0 || (self.plan.name.varies() && !is_full) {
                return Ok(());
            }
            let aside = names::set_aside(&path, now);
            fs::rename(&path, &aside)?;
            path = aside;
        }
        self.remember(path, size);
        Ok(())
    }

    /// The file for a record of that length, time and header.
    fn file_for(&mut self, length: usize, time: Timestamp, header: &[u8], now: &Zoned) -> io::Result<Open> {
        if let Some(open) = self.open.as_ref().filter(|open| open.is_regular) {
            let is_full = self.plan.rotation.size.is_some_and(|most| open.size > 0 && open.size + length as u64 > most);
            if is_full || now.timestamp().as_second() >= open.expires || open.header != header {
                self.rotate(now, is_full)?;
            }
        }
        match self.open.take() {
            Some(open) => Ok(open),
            None if self.plan.series => {
                let time = jiff::Timestamp::from_microsecond(time.0 as i64).unwrap_or_default();
                let path = self.plan.name.path_at(&time.to_zoned(now.time_zone().clone()));
                self.create(names::unused(path), now, header)
            }
            None => {
                let path = self.plan.name.path_at(now);
                let earlier = self.plan.cover.as_ref().and_then(|_| fs::metadata(&path).ok());
                if let Some(earlier) = earlier.filter(|earlier| earlier.is_file() && earlier.len() > 0) {
                    let aside = names::set_aside(&path, now);
                    fs::rename(&path, &aside)?;
                    self.remember(aside, earlier.len());
                }
                self.create(path, now, header)
            }
        }
    }

    /// Deletes the oldest closed files until an open one of that size fits.
    fn prune(&mut self, open_size: u64) {
        let Rotation { budget, files, .. } = self.plan.rotation;
        if let Some(rotated) = &mut self.rotated {
            rotated
                .prune(budget.unwrap_or(u64::MAX).saturating_sub(open_size), files.map_or(usize::MAX, |most| most - 1));
        }
    }

    pub(super) fn write_at(&mut self, block: &Block, health: &Health, now: &Zoned) {
        let (mut start, mut marks) = (0, &block.marks[..]);
        while !marks.is_empty() {
            match self.write_some(&block.bytes, start, marks, now) {
                Ok(count) => (start, marks) = (marks[count - 1].end, &marks[count..]),
                Err(error) => return health.lose(marks.len(), error),
            }
        }
    }

    /// Writes as many of the records from `start` on as belong in one file, and says how many.
    fn write_some(&mut self, bytes: &[u8], start: usize, marks: &[Mark], now: &Zoned) -> io::Result<usize> {
        let skip = self.plan.header_length;
        let (header, first) = bytes[start..marks[0].end].split_at(skip);
        let mut open = self.file_for(first.len(), marks[0].time, header, now)?;
        // A log rotator may have emptied the file, so its size is asked for.
        if let Some(cover) = &self.plan.cover
            && if open.is_regular { open.file.metadata()?.len() } else { open.size } == 0
        {
            append_whole(&mut open, now.strftime(&cover.first).to_string().as_bytes())?;
        }
        let room =
            self.plan.rotation.size.filter(|_| open.is_regular).map_or(u64::MAX, |most| most.saturating_sub(open.size));
        let mut joined = Vec::new();
        let (count, mut data) = if skip == 0 {
            let count = marks.partition_point(|mark| (mark.end - start) as u64 <= room).max(1);
            (count, &bytes[start..marks[count - 1].end])
        } else {
            joined.extend_from_slice(if open.size == 0 { header } else { &[] });
            (join_alike(&mut joined, header, bytes, start, marks, room), &joined[..])
        };
        let compressed = self.plan.lz4.map(|checksums| compress(data, checksums)).transpose()?;
        data = compressed.as_deref().unwrap_or(data);
        self.prune(open.size + data.len() as u64);
        let result = append_whole(&mut open, data);
        if self.plan.series && open.size == 0 {
            // Without even its header, no reader would take it.
            fs::remove_file(&open.path)?;
        } else {
            self.open = Some(open);
        }
        result.map(|()| count)
    }
}

/// Appends the records that start with `header`, less that header, while they fit. Says how many.
fn join_alike(out: &mut Vec<u8>, header: &[u8], bytes: &[u8], mut start: usize, marks: &[Mark], room: u64) -> usize {
    for (count, mark) in marks.iter().enumerate() {
        match bytes[start..mark.end].strip_prefix(header) {
            Some(record) if count == 0 || (out.len() + record.len()) as u64 <= room => out.extend_from_slice(record),
            _ => return count,
        }
        start = mark.end;
    }
    marks.len()
}

/// Appends all of `data` or none of it.
fn append_whole(open: &mut Open, data: &[u8]) -> io::Result<()> {
    // A log rotator may have emptied the file since the last write.
    let before = if open.is_regular { open.file.metadata()?.len() } else { open.size };
    let result = open.file.write_all(data);
    open.size = before;
    match result {
        Ok(()) => open.size += data.len() as u64,
        Err(_) if open.is_regular => open.file.set_len(before)?,
        Err(_) => {}
    }
    result
}

/// One lz4 frame. A file of several is read as their contents joined.
fn compress(data: &[u8], checksums: bool) -> io::Result<Vec<u8>> {
    let mut encoder = FrameEncoder::with_frame_info(FrameInfo::new().content_checksum(checksums), Vec::new());
    encoder.write_all(data)?;
    Ok(encoder.finish()?)
}

pub(super) fn expiry(now: &Zoned, interval: u64) -> i64 {
    let (seconds, interval) = (now.timestamp().as_second(), i64::try_from(interval).unwrap_or(i64::MAX));
    let is_calendar_unit = [60, 3600, 86_400].contains(&interval);
    let elapsed = if is_calendar_unit { (seconds + i64::from(now.offset().seconds())).rem_euclid(interval) } else { 0 };
    (seconds - elapsed).saturating_add(interval)
}

impl Destination for RotatingFile {
    fn write(&mut self, block: &Block, health: &Health) {
        self.write_at(block, health, &Zoned::now());
    }

    fn reopen(&mut self, health: &Health) {
        let now = Zoned::now();
        let path = self.plan.name.path_at(&now);
        if is_pipe(&path) {
            // Closing it would tell its reader that the log has ended.
            return;
        }
        let next = (!self.plan.series).then(|| self.create(path.clone(), &now, &[])).transpose();
        // Records are better off in the file that was moved away than nowhere.
        let warn = |error: &_| (health.warn)(&format!("cannot reopen {}: {error}", path.display()));
        if let Ok(next) = next.inspect_err(warn)
            && let Some(open) = std::mem::replace(&mut self.open, next)
            && (self.plan.series || open.path != path)
        {
            self.remember(open.path, open.size);
        }
    }
}

/// A file with a cover, which is made for its first record.
pub enum LazyFile {
    Planned(Box<FilePlan>),
    Open(Box<RotatingFile>),
}

impl LazyFile {
    fn finish(&mut self) -> io::Result<()> {
        let Self::Open(file) = self else { return Ok(()) };
        let ended = file.end_cover(&Zoned::now());
        file.open = None;
        ended
    }
}

impl Destination for LazyFile {
    fn write(&mut self, block: &Block, health: &Health) {
        if let Self::Planned(plan) = self {
            match RotatingFile::open(FilePlan::clone(plan), health) {
                Ok(file) => *self = Self::Open(Box::new(file)),
                Err(error) => return health.lose(block.marks.len(), error),
            }
        }
        if let Self::Open(file) = self {
            file.write(block, health);
        }
    }

    fn reopen(&mut self, _: &Health) {
        // If the disk is at fault, the next write reports it.
        let _ = self.finish();
    }

    fn close(&mut self, health: &Health) {
        if let Err(error) = self.finish() {
            health.lose(0, error);
        }
    }
}
