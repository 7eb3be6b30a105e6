//! A MIME message (RFC 2045 and 2046), taken apart line by line as it arrives.
//!
//! `headers` gathers what one entity says of itself, `encoding` undoes its transfer encoding, and
//! `urls` searches its text. Nesting is only a stack of boundaries.

mod encoding;
mod headers;
mod urls;

use flow::Direction;
use md5::{Digest, Md5};

use self::encoding::{Decoder, Encoding};
use self::headers::{Headers, Kind};
use self::urls::Urls;
use super::MAX_LINE;
use super::contents::Contents;
use super::events;
use super::settings::Settings;
use crate::framing::Lines;
use crate::{File, FileState, Link, TxMeta};

const MAX_NESTING: usize = 128;
const MAX_FILES: usize = 1024;
const MAX_FILE_NAME: usize = 255;
// Past these lengths an event is raised, and nothing is lost.
const LONG_LINE: usize = 998;
const LONG_ENCODED_LINE: usize = 76;
const LONG_BOUNDARY: usize = 254;

/// Where a message's findings go.
pub struct Sink<'a, 'flow> {
    pub meta: &'a mut TxMeta,
    pub contents: &'a mut Contents,
    pub settings: &'a Settings,
    pub link: &'a mut Link<'flow>,
}

impl Sink<'_, '_> {
    fn start_file(&mut self, name: &[u8]) -> bool {
        if self.meta.files.len() == MAX_FILES {
            self.meta.raise(events::MAIL_TOO_COMPLEX);
            return false;
        }
        let file = File::open(name, Direction::ToServer, self.settings.inspection, self.link.files);
        self.meta.files.push(file);
        true
    }
}

fn open_file(meta: &mut TxMeta) -> Option<&mut File> {
    meta.files.last_mut().filter(|file| file.state() == FileState::Open)
}

enum State {
    Headers(Headers),
    /// In content that is a file, is searched for URLs, or both.
    Content(Decoder, Option<Urls>),
    /// In content that nothing needs, of this encoding.
    Skipping(Encoding),
    /// The whole message is a file, still to be opened.
    Raw,
}

pub struct Message {
    state: State,
    /// Those of the multiparts that are open, outermost first.
    boundaries: Vec<Vec<u8>>,
    /// Whether the outermost headers are over.
    in_body: bool,
    within_line: bool,
    body_md5: Option<Md5>,
    /// The start of a line that the next BDAT chunk continues.
    unfinished: Vec<u8>,
    lines: Lines,
}

impl Message {
    pub fn new(settings: &Settings) -> Self {
        let state = match (settings.decode_mime, settings.raw_extraction) {
            (true, _) => State::Headers(Headers::default()),
            (false, true) => State::Raw,
            (false, false) => State::Skipping(Encoding::None),
        };
        let (boundaries, unfinished, lines) = Default::default();
        Self { state, boundaries, in_body: false, within_line: false, body_md5: None, unfinished, lines }
    }

    /// Takes one line or, with no `line_end`, a piece of one. Files lag behind until [`Self::flush`].
    #[inline]
    pub fn line(&mut self, text: &[u8], line_end: &[u8], sink: &mut Sink<'_, '_>) {
        let continues = std::mem::replace(&mut self.within_line, line_end.is_empty());
        if text.len() > LONG_LINE && sink.settings.decode_mime {
            sink.meta.raise(events::MIME_LONG_LINE);
        }
        if self.in_body && sink.settings.body_md5 {
            let digest = self.body_md5.get_or_insert_default();
            digest.update(text);
            digest.update(line_end);
        }
        if let Some(rest) = text.strip_prefix(b"--").filter(|_| !continues)
            && self.cross_boundary(rest, sink)
        {
            return;
        }
        let encoding = match &mut self.state {
            State::Content(decoder, _) => {
                if !decoder.line(text, line_end) {
                    sink.meta.raise(events::MIME_INVALID_QP);
                }
                decoder.encoding
            }
            State::Skipping(encoding) => *encoding,
            State::Headers(_) if text.is_empty() && !continues => return self.start_content(sink),
            State::Headers(headers) => return headers.line(text, continues, !self.in_body, sink),
            State::Raw => {
                sink.start_file(b"rawmsg");
                self.state = State::Content(Decoder::new(Encoding::Verbatim), None);
                return self.line(text, line_end, sink);
            }
        };
        if text.len() > LONG_ENCODED_LINE && matches!(encoding, Encoding::Base64 | Encoding::QuotedPrintable) {
            sink.meta.raise(events::MIME_LONG_ENC_LINE);
        }
    }

    /// Takes the next bytes of a message that comes in chunks, which may end anywhere.
    pub fn chunk(&mut self, data: &[u8], sink: &mut Sink<'_, '_>) {
        let (mut unfinished, mut used) = (std::mem::take(&mut self.unfinished), 0);
        unfinished.extend_from_slice(data);
        while let Some(line) = self.lines.next(&unfinished[used..], MAX_LINE) {
            self.line(line.text, &unfinished[used + line.text.len()..used + line.length], sink);
            used += line.length;
        }
        unfinished.drain(..used);
        self.unfinished = unfinished;
        self.flush(sink);
    }

    /// Hands on what has been decoded so far.
    pub fn flush(&mut self, sink: &mut Sink<'_, '_>) {
        let State::Content(decoder, urls) = &mut self.state else { return };
        decoder.drain(|content| {
            if let Some(file) = open_file(sink.meta) {
                file.append(content);
                sink.link.follow_if_stored(file);
            }
            if let Some(urls) = urls {
                urls.feed(content, sink);
            }
        });
    }

    pub fn finish(&mut self, sink: &mut Sink<'_, '_>) {
        let unfinished = std::mem::take(&mut self.unfinished);
        if !unfinished.is_empty() {
            self.line(&unfinished, b"", sink);
        }
        self.end_entity(sink);
        sink.contents.body_md5 = self.body_md5.take().map(|digest| digest.finalize().into());
    }

    /// Starts the next part if `text`, which follows two hyphens, is any open multipart's boundary.
    fn cross_boundary(&mut self, text: &[u8], sink: &mut Sink<'_, '_>) -> bool {
        let Some(depth) = self.boundaries.iter().rposition(|boundary| text.starts_with(boundary)) else { return false };
        // The outermost one stays open, as some mail readers find parts after it has closed.
        let closes = depth > 0 && text[self.boundaries[depth].len()..].starts_with(b"--");
        self.boundaries.truncate(depth + usize::from(!closes));
        self.end_entity(sink);
        true
    }

    fn end_entity(&mut self, sink: &mut Sink<'_, '_>) {
        if let State::Content(decoder, _) = &mut self.state {
            decoder.end();
        }
        self.flush(sink);
        match std::mem::replace(&mut self.state, State::Headers(Headers::default())) {
            State::Headers(mut headers) => headers.end(!self.in_body, sink),
            State::Content(_, Some(mut urls)) => urls.search(sink),
            _ => {}
        }
        if let Some(file) = open_file(sink.meta) {
            file.close();
        }
    }

    fn start_content(&mut self, sink: &mut Sink<'_, '_>) {
        let State::Headers(headers) = &mut self.state else { return };
        let mut headers = std::mem::take(headers);
        headers.end(!std::mem::replace(&mut self.in_body, true), sink);
        let name = headers.file_name().and_then(|name| {
            if name.len() > MAX_FILE_NAME {
                sink.meta.raise(events::MIME_LONG_FILENAME);
            }
            sink.contents.keep(&name[..name.len().min(MAX_FILE_NAME)], sink.meta)
        });
        let mut is_file = false;
        if let Some(name) = name {
            is_file = headers.kind != Kind::Message && sink.start_file(&name);
            sink.contents.attachments.push(name);
        }
        if let Some(boundary) = headers.boundary {
            self.open_multipart(boundary, sink);
        }
        let has_urls = is_file || headers.kind == Kind::Text;
        let urls = (has_urls && !sink.settings.url_schemes.is_empty()).then(Urls::default);
        let decodes = match headers.encoding {
            Encoding::Base64 => sink.settings.decode_base64,
            Encoding::QuotedPrintable => sink.settings.decode_quoted_printable,
            Encoding::None | Encoding::Verbatim => true,
        };
        self.state = match headers.kind {
            Kind::Message => State::Headers(Headers::default()),
            _ if decodes && (is_file || urls.is_some()) => State::Content(Decoder::new(headers.encoding), urls),
            _ => State::Skipping(headers.encoding),
        };
    }

    fn open_multipart(&mut self, boundary: Vec<u8>, sink: &mut Sink<'_, '_>) {
        if boundary.len() > LONG_BOUNDARY {
            sink.meta.raise(events::MIME_LONG_BOUNDARY);
        }
        if self.boundaries.len() == MAX_NESTING {
            // Attachments are likelier to be at the bottom, so the outermost level gives way.
            self.boundaries.remove(0);
            sink.meta.raise(events::MAIL_TOO_COMPLEX);
        }
        self.boundaries.push(boundary);
    }
}
