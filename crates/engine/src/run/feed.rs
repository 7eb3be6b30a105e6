//! The captures of a run, read one after another as a single sequence of batches.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, SystemTime};

use capture::{Batch, Filter, Input, ReadError, Reader};
use output::Source;
use protocols::{BadOption, Options};

use super::cues::Cues;
use super::pipe::Pipe;
use super::watch::{Watch, modified};
use crate::settings::stages::seconds;
use crate::{Control, Error};

pub struct Feed {
    waiting: std::vec::IntoIter<Input>,
    current: Option<Open>,
    watch: Watch,
    settings: FeedSettings,
    on_done: Box<dyn Fn(SystemTime)>,
    stop: Arc<AtomicBool>,
    total_size: Option<u64>,
    next_number: u64,
    /// Bytes of the captures that are done with.
    size_done: u64,
    unreadable: u64,
}

struct Open {
    reader: Reader,
    input: Input,
    is_stream: bool,
}

/// The `pcap-file` settings.
#[derive(Clone, Debug)]
pub struct FeedSettings {
    pub recursive: bool,
    /// Whether to go on looking for new captures in folders.
    pub continuous: bool,
    /// Whether to delete each capture that has been read to its end.
    pub delete_when_done: bool,
    /// How long a capture in a watched folder must have been left unchanged.
    pub delay: Duration,
    pub poll_interval: Duration,
    pub filter: Option<String>,
}

impl FeedSettings {
    pub fn read(options: &dyn Options, filter: Option<String>) -> Result<Self, BadOption> {
        let span = |key, default| seconds(options, key, default).map(|seconds| Duration::from_secs(seconds.into()));
        Ok(Self {
            recursive: options.flag("pcap-file.recursive", false)?,
            continuous: options.flag("pcap-file.continuous", false)?,
            delete_when_done: options.flag("pcap-file.delete-when-done", false)?,
            delay: span("pcap-file.delay", 30)?,
            poll_interval: span("pcap-file.poll-interval", 5)?.max(Control::POLL_INTERVAL),
            filter,
        })
    }
}

impl Feed {
    /// Setting `stop` ends the feed early, as if the captures had ended there.
    pub fn new(paths: &[PathBuf], settings: FeedSettings, stop: Arc<AtomicBool>) -> Result<Self, Error> {
        let (watched, listed): (Vec<_>, _) =
            paths.iter().cloned().partition(|path| settings.continuous && path.is_dir());
        let mut inputs = Vec::new();
        for path in &listed {
            let found = Input::expand(path, settings.recursive).map_err(|error| Error::file(path, error))?;
            if found.is_empty() {
                log::warn!("{}: the folder holds no files; --pcap-file-recursive reads subfolders", path.display());
            }
            inputs.extend(found);
        }
        Ok(Self {
            total_size: inputs.iter().map(Input::size).sum::<Option<u64>>().filter(|_| watched.is_empty()),
            waiting: inputs.into_iter(),
            watch: Watch::new(watched),
            current: None,
            settings,
            stop,
            next_number: 1,
            size_done: 0,
            unreadable: 0,
            on_done: Box::new(|_| ()),
        })
    }

    /// Has `tell` told, for each capture file that has been read, when it was last changed.
    pub fn on_done(&mut self, tell: impl Fn(SystemTime) + 'static) {
        self.on_done = Box::new(tell);
    }

    /// The size of all captures in bytes, unless one is a stream or more may come.
    pub fn total_size(&self) -> Option<u64> {
        self.total_size
    }

    pub fn size_read(&self) -> u64 {
        self.size_done + self.current.as_ref().map_or(0, |open| open.reader.bytes_read())
    }

    /// How many captures could not be read. Each has been reported.
    pub fn unreadable(&self) -> u64 {
        self.unreadable
    }

    pub fn was_stopped(&self) -> bool {
        self.stop.load(Ordering::Relaxed)
    }

    /// Refills the batch, or returns `None` at the end.
    pub(super) fn fill(&mut self, batch: &mut Batch) -> Option<Cues> {
        let mut new_source = None;
        while !self.was_stopped() {
            let Some(open) = &mut self.current else {
                let Some(input) = self.waiting.next() else {
                    self.waiting = self.watch.next(&self.settings, &self.stop)?.into_iter();
                    continue;
                };
                new_source = Some(Source::File(input.to_string()));
                self.current = self.open(&input).inspect_err(|error| self.report(&input, error)).ok();
                continue;
            };
            let filled = open.reader.fill(batch);
            self.next_number = open.reader.next_number();
            match filled {
                Ok(true) => return Some(Cues { new_source, flush: open.is_stream }),
                Ok(false) if open.is_stream => {}
                Ok(false) => {
                    let input = open.input.clone();
                    self.done_with(&input);
                }
                Err(error) => {
                    let input = open.input.clone();
                    self.report(&input, &error);
                }
            }
            self.size_done = self.size_read();
            self.current = None;
        }
        None
    }

    fn open(&self, input: &Input) -> Result<Open, ReadError> {
        log::debug!("reading {input}");
        let is_stream = input.size().is_none();
        let mut reader =
            if is_stream { Reader::new(Pipe::open(input.clone(), self.stop.clone())?)? } else { Reader::open(input)? };
        reader.set_next_number(self.next_number);
        if let Some(expression) = &self.settings.filter {
            reader.set_filter(Filter::new(expression)?);
        }
        Ok(Open { reader, input: input.clone(), is_stream })
    }

    fn done_with(&self, input: &Input) {
        modified(input).into_iter().for_each(&self.on_done);
        if let (Input::File(path), true) = (input, self.settings.delete_when_done) {
            std::fs::remove_file(path).unwrap_or_else(|error| log::warn!("cannot delete {input}: {error}"));
        }
    }

    fn report(&mut self, input: &Input, error: &ReadError) {
        if self.was_stopped() {
            // A stream that is stopped ends wherever it happens to be.
        } else if error.is_damage() {
            log::warn!("{input}: {error}");
        } else {
            log::error!("{input}: {error}");
            self.unreadable += 1;
        }
    }
}

/// The expression in a filter file, which may have several lines and `#` comments.
pub fn read_filter_file(path: &Path) -> Result<String, Error> {
    let bytes = std::fs::read(path).map_err(|error| Error::file(path, error))?;
    let (text, _, _) = encoding_rs::UTF_8.decode(&bytes);
    Ok(text.lines().filter_map(|line| line.split('#').next()).collect::<Vec<_>>().join(" "))
}
