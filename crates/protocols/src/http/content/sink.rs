//! Where the decoded bytes of a body go: the request body that rules inspect, and files.

use flow::Direction;

use super::coding::Decoder;
use super::flash::{Flash, FlashSettings};
use super::multipart::{Multipart, Part};
use super::range::ContentRange;
use crate::file::Piece;
use crate::http::events;
use crate::http::exchange::Exchange;
use crate::http::head::parameter;
use crate::{Body, BodyLimits, File, FileState, Link, Tx, TxMeta};

const MAX_FILE_NAME: usize = 4096;

/// One message's body in transit.
#[derive(Default)]
pub struct Content {
    pub begun: bool,
    pub decoder: Option<Box<Decoder>>,
    pub sink: Sink,
}

/// Where decoded bytes go.
#[derive(Default)]
pub struct Sink {
    size: u64,
    target: Target,
}

#[derive(Default)]
enum Target {
    #[default]
    Unopened,
    NoFile,
    File,
    Range(Box<Piece>),
    Flash(Box<Flash>),
    Multipart(Box<Multipart>),
}

/// What a [`Sink`] writes to.
pub struct Destination<'a, 'flow> {
    pub direction: Direction,
    pub tx: &'a mut Tx<Exchange>,
    pub link: &'a mut Link<'flow>,
    pub limits: BodyLimits,
    pub eager: bool,
    pub flash: &'a Option<FlashSettings>,
}

/// The file that `direction` is in the middle of.
pub fn open_file(meta: &mut TxMeta, direction: Direction) -> Option<&mut File> {
    meta.files.iter_mut().rfind(|file| file.direction == direction).filter(|file| file.state() == FileState::Open)
}

impl Sink {
    pub fn is_unopened(&self) -> bool {
        matches!(self.target, Target::Unopened)
    }

    /// Takes decoded bytes, and says whether more are wanted.
    pub fn take(&mut self, data: &[u8], to: &mut Destination<'_, '_>) -> bool {
        to.count(data.len() as u64);
        let room = self.room(to);
        if room == 0 {
            self.truncate(to);
            return false;
        }
        let data = &data[..room.min(data.len() as u64) as usize];
        if data.is_empty() {
            return true;
        }
        self.advance(data.len() as u64, to);
        if to.direction == Direction::ToServer {
            let body = to.tx.request_body.get_or_insert_with(|| Box::new(Body::new(to.limits)));
            body.eager = to.eager;
            body.append(data);
        }
        match &mut self.target {
            Target::Unopened | Target::NoFile => {}
            Target::File => to.append(data),
            Target::Range(piece) => {
                piece.append(data);
                to.append(data);
            }
            Target::Flash(flash) => {
                if let Some(file) = open_file(&mut to.tx.meta, to.direction) {
                    file.append_unseen(data);
                    flash.feed(data, &mut |data| file.show(data));
                }
            }
            Target::Multipart(multipart) => multipart.feed(data, &mut |part| to.take_part(part)),
        }
        true
    }

    pub fn lose(&mut self, length: u64, to: &mut Destination<'_, '_>) {
        to.count(length);
        let length = length.min(self.room(to));
        self.advance(length, to);
        if let Some(file) = open_file(&mut to.tx.meta, to.direction) {
            file.gap(length);
        }
    }

    /// How many more bytes are followed. A file that a rule stores is not bound by the body's limit.
    fn room(&self, to: &mut Destination<'_, '_>) -> u64 {
        let store = open_file(&mut to.tx.meta, to.direction).and_then(|file| file.store());
        let limit = match store.is_some_and(|store| !store.sids().is_empty()) {
            true => {
                to.link.requests.depth = to.link.files.store_depth;
                to.link.files.store_depth.unwrap_or(0)
            }
            false => to.limits.limit,
        };
        if limit == 0 { u64::MAX } else { u64::from(limit).saturating_sub(self.size) }
    }

    fn advance(&mut self, length: u64, to: &mut Destination<'_, '_>) {
        if self.is_unopened() {
            self.target = if to.direction == Direction::ToServer { to.open_upload() } else { to.open_download() };
        }
        // The raw stream is inspected along with the body's first window, and need not be held after it.
        let (before, first) = (self.size, u64::from(to.limits.first_inspection));
        self.size = self.size.saturating_add(length);
        if before >= first {
            if !to.link.requests.inspect_raw[to.direction] {
                to.link.requests.raw_lookback[to.direction] = Some(0);
            }
        } else if self.size >= first {
            to.link.requests.inspect_raw[to.direction] = true;
        }
    }

    pub fn truncate(&mut self, to: &mut Destination<'_, '_>) {
        self.flush(to);
        open_file(&mut to.tx.meta, to.direction).map(File::truncate);
    }

    /// Stops following the body, and gives the range that it was, if it was one.
    fn flush(&mut self, to: &mut Destination<'_, '_>) -> Option<Box<Piece>> {
        match std::mem::replace(&mut self.target, Target::NoFile) {
            Target::Multipart(multipart) => multipart.finish(&mut |part| to.take_part(part)),
            Target::Flash(flash) => {
                let file = open_file(&mut to.tx.meta, to.direction)?;
                flash.finish(&mut |data| file.show(data));
            }
            Target::Range(piece) => return Some(piece),
            _ => {}
        }
        None
    }

    pub fn close(&mut self, to: &mut Destination<'_, '_>) {
        let piece = self.flush(to);
        let Some(file) = open_file(&mut to.tx.meta, to.direction) else { return };
        file.close();
        let open_whole = || File::open(&file.name, to.direction, to.limits, to.link.files);
        let whole = piece.and_then(|piece| to.link.ranges.add(*piece, to.link.time, open_whole));
        to.tx.meta.files.extend(whole);
    }
}

impl Destination<'_, '_> {
    fn count(&mut self, length: u64) {
        let total = &mut self.tx.body_lengths[self.direction];
        *total = total.saturating_add(length);
    }

    fn open_upload(&mut self) -> Target {
        let head = self.tx.request();
        let boundary = head.header(b"content-type").and_then(|value| parameter(value, b"boundary="));
        match (self.tx.method(), boundary.and_then(Multipart::new), head.get(self.tx.path)) {
            (b"POST", Some(multipart), _) => Target::Multipart(Box::new(multipart)),
            (b"POST" | b"PUT", _, Some(path)) => {
                self.push(self.new_file(path), path.len());
                Target::File
            }
            _ => Target::NoFile,
        }
    }

    fn open_download(&mut self) -> Target {
        let (request, response) = (self.tx.request(), self.tx.response());
        let name = response.header(b"content-disposition").and_then(|value| parameter(value, b"filename="));
        let Some(name) = name.or_else(|| request.get(self.tx.path)) else { return Target::NoFile };
        let mut file = self.new_file(name);
        let range = response.header(b"content-range").map(ContentRange::partial);
        let piece = range.flatten().flatten().and_then(|range| {
            file.range = Some((range.first, range.last));
            Piece::new(request.get(self.tx.host)?, name, range)
        });
        self.push(file, name.len());
        if matches!(range, Some(None)) {
            self.tx.meta.raise(events::RANGE_INVALID);
        }
        match (piece, *self.flash) {
            (Some(piece), _) => Target::Range(Box::new(piece)),
            (None, Some(settings)) => Target::Flash(Box::new(Flash::new(settings))),
            (None, None) => Target::File,
        }
    }

    fn new_file(&self, name: &[u8]) -> File {
        let mut file = File::open(&name[..name.len().min(MAX_FILE_NAME)], self.direction, self.limits, self.link.files);
        if self.eager {
            file.inspect_eagerly();
        }
        file
    }

    fn push(&mut self, file: File, name_length: usize) {
        if name_length > MAX_FILE_NAME {
            self.tx.meta.raise(events::FILE_NAME_TOO_LONG);
        }
        let files = &mut self.tx.meta.files;
        if files.is_empty() {
            // Few exchanges have a second one.
            files.reserve_exact(1);
        }
        files.push(file);
    }

    fn append(&mut self, data: &[u8]) {
        if let Some(file) = open_file(&mut self.tx.meta, self.direction) {
            file.append(data);
        }
    }

    fn take_part(&mut self, part: Part<'_>) {
        match part {
            Part::Start(name) => self.push(self.new_file(name), name.len()),
            Part::Data(data) => self.append(data),
            Part::End => drop(open_file(&mut self.tx.meta, self.direction).map(File::close)),
            Part::Fault(event) => self.tx.meta.raise(event),
        }
    }
}
