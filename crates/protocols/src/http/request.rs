//! What a request's line and headers mean.

use std::ops::Range;

use flow::Direction::ToServer;

use super::events;
use super::exchange::{Exchange, Version, stage};
use super::first_line::has_known_method;
use super::head::{Head, Span, is_space, mentions, starts_with_nocase, trimmed, word};
use super::host::{Host, is_valid_name};
use super::reader::{Reader, State};
use super::uri::Parts;
use crate::{Malformed, Tx};

impl Exchange {
    /// Whether this is HTTP/0.9: a lone request line, answered by a bare body.
    pub(super) fn is_simple(&self) -> bool {
        self.versions[ToServer] == Version::Simple
    }
}

impl Reader<'_, '_> {
    pub fn request_line(&mut self, data: &[u8]) -> Option<usize> {
        let line = self.line(data)?;
        self.take_request_line(line, &data[line.len()..]);
        Some(line.len())
    }

    /// `following` is what has come after the line so far.
    pub fn take_request_line(&mut self, line: &[u8], following: &[u8]) {
        /// An HTTP/0.9 request may be followed by this much white space, and nothing else.
        const MOST_PADDING: usize = 16;
        let method = word(line, 0);
        if method.is_empty() {
            return;
        }
        let (uri, protocol) = self.split_request_line(line, method.clone());
        let Tx { meta, data: exchange } = &mut *self.tx;
        exchange.heads[ToServer] = Head::new(line, following.len());
        exchange.method = Span::new(method);
        exchange.protocols[ToServer] = protocol.clone().map(Span::new).unwrap_or_default();
        let version = protocol.clone().map_or(Version::Simple, |protocol| Version::parse(&line[protocol]));
        if version <= Version::Simple && !has_known_method(line) {
            meta.raise(match (uri.is_empty(), &protocol) {
                (true, _) => events::REQUEST_LINE_UNKNOWN_METHOD,
                (false, None) => events::REQUEST_LINE_UNKNOWN_METHOD_NO_PROTOCOL,
                (false, Some(_)) => events::REQUEST_LINE_UNKNOWN_METHOD_INVALID_PROTOCOL,
            });
        }
        exchange.versions[ToServer] = version;
        if exchange.is_simple() && (following.len() > MOST_PADDING || !following.iter().all(|&byte| is_space(byte))) {
            exchange.versions[ToServer] = Version::Unknown;
            meta.raise(
                protocol.map_or(events::REQUEST_LINE_MISSING_PROTOCOL, |_| events::PROTOCOL_CONTAINS_EXTRA_DATA),
            );
        }
        let simple = exchange.is_simple();
        if !uri.is_empty() {
            self.take_uri(&line[uri.clone()], Span::new(uri));
        }
        self.side.state = if simple { State::Ending } else { State::Headers };
        self.reach(stage::HEADERS);
    }

    /// The URI and protocol that follow `method`. The URI may hold spaces, so the last one divides them.
    fn split_request_line(&mut self, line: &[u8], method: Range<usize>) -> (Range<usize>, Option<Range<usize>>) {
        let rest = trimmed(line, method.end..line.len());
        let text = &line[rest.clone()];
        let has_controls = |text: &[u8]| text.iter().fold(false, |found, byte| found | matches!(byte, b'\t'..=b'\r'));
        let divide = text.iter().rposition(|&byte| byte == b' ');
        let divide = divide.or_else(|| text.iter().rposition(|&byte| is_space(byte))).map(|at| rest.start + at);
        let faults = [
            (method.start > 0, events::REQUEST_LINE_LEADING_WHITESPACE),
            (!rest.is_empty() && has_controls(&line[method.end..rest.start]), events::METHOD_DELIM_NON_COMPLIANT),
            (divide.is_some_and(|at| has_controls(&line[rest.start..=at])), events::URI_DELIM_NON_COMPLIANT),
        ];
        faults.iter().filter(|(found, _)| *found).for_each(|(_, event)| self.tx.meta.raise(event));
        match divide {
            Some(at) => (trimmed(line, rest.start..at), Some(trimmed(line, at..rest.end))),
            None => (rest, None),
        }
    }

    fn take_uri(&mut self, uri: &[u8], span: Span) {
        self.tx.raw_uri = span;
        if self.tx.method() == b"CONNECT" {
            return self.take_uri_host(uri, span);
        }
        let (parts, decoding) = (Parts::of(uri), &self.profile.uri);
        let Tx { meta, data: exchange } = &mut *self.tx;
        let mut path = parts.path.clone();
        let normal = match decoding.leaves(uri, &parts) {
            true => span,
            false => exchange.heads[ToServer].derive(span, |uri, out| {
                let start = out.len();
                let normalised = decoding.normalise(uri, &parts, out);
                path = normalised.path.start - start..normalised.path.end - start;
                if normalised.double_encoded {
                    meta.raise(events::DOUBLE_ENCODED_URI);
                }
            }),
        };
        if !normal.range().is_empty() {
            exchange.uri = normal;
        }
        if !parts.path.is_empty() {
            exchange.path = normal.part(path);
        }
        if !parts.host.is_empty() {
            self.take_uri_host(&uri[parts.host.clone()], span.part(parts.host));
        }
    }

    fn take_uri_host(&mut self, text: &[u8], span: Span) {
        let (host, decoding) = (Host::parse(text), &self.profile.uri);
        if host.name.is_empty() {
            return;
        }
        let Tx { meta, data: exchange } = &mut *self.tx;
        exchange.port = host.port;
        exchange.raw_host = span.part(0..host.name.len());
        exchange.host = exchange.heads[ToServer].derive(exchange.raw_host, |name, out| {
            let start = out.len();
            decoding.decode(name, out);
            out.truncate(out.len() - out[start..].iter().rev().take_while(|&&byte| byte == b'.').count());
            out[start..].make_ascii_lowercase();
            if !host.well_formed || !is_valid_name(&out[start..]) {
                meta.raise(events::REQUEST_URI_HOST_INVALID);
            }
        });
    }

    /// Settles the host. One in the URI outranks the header's.
    fn take_host_header(&mut self) {
        let Tx { meta, data: exchange } = &mut *self.tx;
        let head = &mut exchange.heads[ToServer];
        let Some(span) = head.header_span(b"host") else {
            if exchange.versions[ToServer] == Version::OnePointOne && head.get(exchange.method) != Some(b"CONNECT") {
                meta.raise(events::MISSING_HOST_HEADER);
            }
            return;
        };
        let host = Host::parse(head.get(span).unwrap_or_default());
        let is_valid = host.name.is_empty() || (host.well_formed && is_valid_name(host.name));
        if !is_valid {
            meta.raise(events::REQUEST_HEADER_HOST_INVALID);
        }
        if let Some(from_uri) = head.get(exchange.host) {
            let ports_differ = exchange.port.zip(host.port).is_some_and(|(one, other)| one != other);
            if ports_differ || !from_uri.eq_ignore_ascii_case(host.name) {
                meta.raise(events::HOST_HEADER_AMBIGUOUS);
            }
            return;
        }
        exchange.raw_host = span;
        if !host.name.is_empty() {
            exchange.port = host.port;
            exchange.host = span.part(0..host.name.len());
            if host.name.iter().any(u8::is_ascii_uppercase) {
                let lower = |name: &[u8], out: &mut Vec<u8>| out.extend(name.iter().map(u8::to_ascii_lowercase));
                exchange.host = head.derive(exchange.host, lower);
            }
        }
    }

    /// The state in which to read what follows the headers.
    pub fn request_framing(&mut self) -> Result<State, Malformed> {
        self.take_host_header();
        let Tx { meta, data: exchange } = &mut *self.tx;
        let is_known =
            |value: &[u8]| [&b"basic"[..], b"digest", b"bearer"].iter().any(|s| starts_with_nocase(value, s));
        if exchange.request().header(b"authorization").is_some_and(|value| !is_known(value)) {
            meta.raise(events::REQUEST_AUTH_UNRECOGNIZED);
        }
        if exchange.method() == b"CONNECT" {
            return Ok(State::AwaitingTunnel);
        }
        match exchange.request().header(b"transfer-encoding") {
            Some(coding) if mentions(coding, b"chunked") => {
                // A server that takes the name more strictly finds no chunks.
                let names = coding.split(|&byte| byte == b',').map(<[u8]>::trim_ascii);
                let last = names.rev().find(|name| !name.is_empty()).unwrap_or_default();
                if exchange.versions[ToServer] != Version::OnePointOne || !last.eq_ignore_ascii_case(b"chunked") {
                    meta.raise(events::INVALID_TRANSFER_ENCODING_VALUE_IN_REQUEST);
                }
                Ok(self.chunked_body())
            }
            Some(_) => self.fail(events::INVALID_TRANSFER_ENCODING_VALUE_IN_REQUEST),
            None => Ok(self.sized_body()?.unwrap_or(State::Ending)),
        }
    }
}
