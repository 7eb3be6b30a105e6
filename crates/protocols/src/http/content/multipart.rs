//! The files in a multipart/form-data body.

use memchr::memmem;

use crate::framing::Lines;
use crate::http::events;
use crate::http::head::{parameter, starts_with_nocase};

/// RFC 2046 allows 70 bytes.
const MAX_BOUNDARY: usize = 256;
const MAX_HEADER: usize = 8192;
const LINE_END: &[u8] = b"\r\n";
const MAX_FILES: u16 = 4096;

pub enum Part<'a> {
    /// A file with this name begins.
    Start(&'a [u8]),
    Data(&'a [u8]),
    End,
    Fault(&'static str),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    /// Before the first part, or in one that is no file.
    Skipping,
    BoundaryLine,
    Headers,
    File,
}

pub struct Multipart {
    /// A line end, two hyphens and the boundary.
    delimiter: Vec<u8>,
    state: State,
    /// Whether the content has just begun, where a delimiter needs no line end of its own.
    at_start: bool,
    /// Bytes that are not yet known to be data, or that start a header.
    pending: Vec<u8>,
    lines: Lines,
    name: Vec<u8>,
    files: u16,
}

impl Multipart {
    pub fn new(boundary: &[u8]) -> Option<Self> {
        (1..=MAX_BOUNDARY).contains(&boundary.len()).then(|| Self {
            delimiter: [LINE_END, b"--", boundary].concat(),
            state: State::Skipping,
            at_start: true,
            pending: Vec::new(),
            lines: Lines::default(),
            name: Vec::new(),
            files: 0,
        })
    }

    pub fn feed(&mut self, data: &[u8], out: &mut dyn FnMut(Part<'_>)) {
        let mut pending = std::mem::take(&mut self.pending);
        pending.extend_from_slice(data);
        let mut used = 0;
        while let Some(length) = self.step(&pending[used..], out) {
            used += length;
        }
        pending.drain(..used);
        self.pending = pending;
    }

    /// Ends a body that lacks its last delimiter.
    pub fn finish(self, out: &mut dyn FnMut(Part<'_>)) {
        if self.state == State::File {
            out(Part::Data(self.pending.strip_suffix(LINE_END).unwrap_or(&self.pending)));
        }
    }

    fn step(&mut self, data: &[u8], out: &mut dyn FnMut(Part<'_>)) -> Option<usize> {
        if matches!(self.state, State::BoundaryLine | State::Headers) {
            return self.header(data, out);
        }
        let delimiter = &self.delimiter[if self.at_start { LINE_END.len() } else { 0 }..];
        let found = match self.at_start {
            true => (data.get(..delimiter.len())? == delimiter).then_some(0),
            false => memmem::find(data, delimiter),
        };
        // Short of a delimiter, the last bytes are held back as they may start one.
        let content = found.or_else(|| self.at_start.then_some(0));
        let content = content.or_else(|| data.len().checked_sub(delimiter.len()).filter(|&sure| sure > 0))?;
        let (is_file, at_start) = (self.state == State::File, std::mem::take(&mut self.at_start));
        if is_file {
            out(Part::Data(&data[..content]));
        }
        if found.is_none() {
            return Some(content);
        }
        if is_file && at_start {
            out(Part::Fault(events::MULTIPART_NO_FILEDATA));
        }
        if is_file {
            out(Part::End);
        }
        self.state = State::BoundaryLine;
        Some(content + delimiter.len())
    }

    fn header(&mut self, data: &[u8], out: &mut dyn FnMut(Part<'_>)) -> Option<usize> {
        let line = self.lines.next(data, MAX_HEADER)?;
        if self.state == State::BoundaryLine {
            self.state = if line.text.starts_with(b"--") { State::Skipping } else { State::Headers };
            self.at_start = true;
            return Some(line.length);
        }
        if line.text.is_empty() {
            self.start_content(out);
            return Some(line.length);
        }
        let is_folded = line.text[0].is_ascii_whitespace();
        if !line.ended || !(is_folded || line.text.contains(&b':')) {
            out(Part::Fault(events::MULTIPART_INVALID_HEADER));
        } else if is_folded || starts_with_nocase(line.text, b"content-disposition") {
            let value = if is_folded { line.text } else { line.text.splitn(2, |&byte| byte == b':').last()? };
            if let Some(name) = parameter(value, b"filename=") {
                self.name = name.to_vec();
            }
        }
        Some(line.length)
    }

    fn start_content(&mut self, out: &mut dyn FnMut(Part<'_>)) {
        let name = std::mem::take(&mut self.name);
        self.state = State::Skipping;
        if name.is_empty() {
            return;
        }
        if self.files == MAX_FILES {
            return out(Part::Fault(events::MULTIPART_GENERIC_ERROR));
        }
        self.files += 1;
        self.state = State::File;
        out(Part::Start(&name));
    }
}
