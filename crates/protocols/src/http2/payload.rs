//! What DATA frames carry: a file, perhaps compressed or a range, and perhaps a DNS message.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use flow::{Direction, PerDirection};
use memchr::memmem;

use super::stream::{Payload, Stream};
use crate::dns::Message;
use crate::file::Piece;
use crate::http::content::{Coding, ContentRange, Decoder, Fault, open_file};
use crate::{Body, BodyLimits, File, Link, Tx};

pub const DOH: &str = "doh2";
const LIMITS: BodyLimits = BodyLimits { limit: 0, first_inspection: 32768, window: 4096 };
const REQUEST_LIMITS: BodyLimits = BodyLimits { limit: 1 << 20, ..LIMITS };
const DNS_TYPE: &[u8] = b"application/dns-message";
const MAX_DNS_MESSAGE: usize = u16::MAX as usize;
const DNS_TOO_LONG: PerDirection<&str> = PerDirection::new("dns_request_too_long", "dns_response_too_long");

impl Stream {
    /// Has a request's body inspected now that no more will come, though the stream stays open.
    pub(super) fn end_body(&mut self, direction: Direction) {
        if let Some(body) = self.request_body.as_mut().filter(|_| direction == Direction::ToServer) {
            body.eager = true;
        }
    }

    /// The URI up to its query.
    fn path(&self) -> Option<&[u8]> {
        self.halves[Direction::ToServer].value(b":path")?.split(|&byte| byte == b'?').next()
    }
}

impl Tx<Stream> {
    /// Reads the query that a GET carries in its URI, and says whether there is one.
    pub(super) fn take_dns_from_uri(&mut self) -> bool {
        let request = &mut self.halves[Direction::ToServer];
        let query = || {
            let uri = request.value(b":path").filter(|_| request.value(b"accept") == Some(DNS_TYPE))?;
            let start = memmem::find(uri, b"?dns=").or_else(|| memmem::find(uri, b"&dns="))? + b"?dns=".len();
            Message::parse(&decode_base64(uri[start..].split(|&byte| byte == b'&').next()?)?, Direction::ToServer)
        };
        request.dns = query().map(Box::new);
        request.dns.is_some()
    }

    pub(super) fn take_data(&mut self, data: &[u8], bomb_size: u64, link: &mut Link<'_>) {
        let direction = link.direction;
        if self.halves[direction].ended {
            return self.meta.raise("stream_id_reuse");
        }
        if self.halves[direction].payload.is_none() {
            self.halves[direction].payload = Some(Box::new(self.open_payload(bomb_size, link)));
        }
        let Tx { meta, data: stream } = self;
        let Some(Payload { decoder, piece, dns }) = stream.halves[direction].payload.as_deref_mut() else { return };
        let mut take = |data: &[u8]| {
            open_file(meta, direction).into_iter().for_each(|file| file.append(data));
            if direction == Direction::ToServer {
                let body = stream.request_body.get_or_insert_with(|| Box::new(Body::new(REQUEST_LIMITS)));
                body.eager = link.inline;
                body.append(data);
            }
            piece.iter_mut().for_each(|piece| piece.append(data));
            if dns.take_if(|dns| dns.len() + data.len() > MAX_DNS_MESSAGE).is_some() {
                meta.raise(DNS_TOO_LONG[direction]);
            }
            dns.iter_mut().for_each(|dns| dns.extend_from_slice(data));
            true
        };
        let Some(decoder) = decoder else {
            take(data);
            return;
        };
        match decoder.feed(data, &mut take) {
            Ok(()) if !decoder.is_passing_through() => {}
            Err(Fault::Bomb) => meta.raise("compression_bomb"),
            _ => meta.raise("failed_decompression"),
        }
    }

    fn open_payload(&mut self, bomb_size: u64, link: &Link<'_>) -> Payload {
        let Tx { meta, data: stream } = self;
        let half = &stream.halves[link.direction];
        let mut file = File::open(b"", link.direction, LIMITS, link.files);
        if link.inline {
            file.inspect_eagerly();
        }
        meta.files.push(file);
        let range = half.value(b"content-range").map(ContentRange::partial);
        if matches!(range, Some(None)) {
            meta.raise("invalid_range");
        }
        let piece = |range| Piece::new(stream.halves[Direction::ToServer].host()?, stream.path()?, range);
        let coding = half.value(b"content-encoding").and_then(Coding::named);
        Payload {
            decoder: coding.map(|coding| Decoder::new(&[coding], bomb_size)),
            piece: range.flatten().flatten().and_then(piece),
            dns: (half.value(b"content-type") == Some(DNS_TYPE)).then(Vec::new),
        }
    }

    /// Ends the half that `link` is reading.
    pub(super) fn end(&mut self, link: &mut Link<'_>) {
        let (direction, Tx { meta, data: stream }) = (link.direction, self);
        link.requests.inspect_raw[direction] = true;
        stream.halves[direction].ended = true;
        let Some(payload) = stream.halves[direction].payload.take() else { return };
        stream.end_body(direction);
        open_file(meta, direction).map(File::close);
        let open_whole = || File::open(stream.path().unwrap_or_default(), direction, LIMITS, link.files);
        meta.files.extend(payload.piece.and_then(|piece| link.ranges.add(piece, link.time, open_whole)));
        if let Some(message) = payload.dns.and_then(|bytes| Message::parse(&bytes, direction)) {
            stream.halves[direction].dns = Some(Box::new(message));
            link.requests.variant = Some(DOH);
        }
    }

    /// Ends both halves early.
    pub(super) fn abandon(&mut self) {
        self.meta.files.iter_mut().for_each(File::truncate);
        for half in &mut self.halves.0 {
            (half.ended, half.payload) = (true, None);
        }
    }
}

/// The URL-safe base64 of RFC 9113 and RFC 8484, which some clients pad.
pub fn decode_base64(text: &[u8]) -> Option<Vec<u8>> {
    BASE64_URL_SAFE_NO_PAD.decode(text.split(|&byte| byte == b'=').next()?).ok()
}
