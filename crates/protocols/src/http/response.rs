//! What a response's status line and headers mean.

use std::any::Any;

use flow::Direction::{ToClient, ToServer};

use super::events;
use super::exchange::{Exchange, Version, stage};
use super::first_line::{chomp, is_status_line};
use super::head::{Head, Span, mentions, number, starts_with_nocase, trimmed, word};
use super::reader::{Reader, State};
use crate::{Malformed, Tx, Upgrade};

/// The request that a switch of protocol answers, handed to the next protocol's parser.
pub struct Handover {
    pub method: Vec<u8>,
    pub uri: Vec<u8>,
    pub headers: Vec<(Vec<u8>, Vec<u8>)>,
}

impl Exchange {
    fn handover(&self) -> Box<dyn Any + Send> {
        let headers = self.request().headers().map(|(name, value)| (name.to_vec(), value.to_vec())).collect();
        let uri = self.request().get(self.raw_uri).unwrap_or_default().to_vec();
        Box::new(Handover { method: self.method().to_vec(), uri, headers })
    }

    /// The protocol that a 101 response switches to, if it is a known one.
    fn upgrade(&self) -> Option<Upgrade> {
        let to = |protocol, note| Some(Upgrade { protocol: Some(protocol), certain: true, port: None, note });
        match self.response().header(b"upgrade")? {
            name if name.eq_ignore_ascii_case(b"h2c") => to("http2", Some(self.handover())),
            name if name.eq_ignore_ascii_case(b"websocket") => to("websocket", None),
            name => starts_with_nocase(name, b"tls/").then(Upgrade::to_tls),
        }
    }
}

impl Reader<'_, '_> {
    pub fn status_line(&mut self, data: &[u8]) -> Option<usize> {
        if self.tx.is_simple() {
            self.reach(stage::BODY);
            self.side.state = State::UntilClose;
            return Some(0);
        }
        let line = self.line(data)?;
        self.take_status_line(line, &data[line.len()..]);
        Some(line.len())
    }

    /// `following` is what has come after the line so far.
    pub fn take_status_line(&mut self, line: &[u8], following: &[u8]) {
        if !is_status_line(line) {
            // Junk before a status line is skipped. With none in sight, it is a body without a head.
            if !line.trim_ascii().is_empty() && !following.starts_with(b"H") {
                self.body(line);
                if following.is_empty() {
                    self.side.state = State::Ending;
                }
            }
            return;
        }
        let Tx { meta, data: exchange } = &mut *self.tx;
        let text = chomp(line);
        let protocol = word(text, 0);
        let status = word(text, protocol.end);
        exchange.heads[ToClient] = Head::new(line, following.len());
        exchange.versions[ToClient] = Version::parse(&text[protocol.clone()]);
        exchange.protocols[ToClient] = Span::new(protocol);
        exchange.status =
            number(&text[status.clone()], 10).filter(|code| (100..1000).contains(code)).unwrap_or(0) as u16;
        (exchange.status_text, exchange.reason) = match status.is_empty() {
            true => Default::default(),
            false => (Span::new(status.clone()), Span::new(trimmed(text, status.end..text.len()).start..text.len())),
        };
        if exchange.versions[ToClient] == Version::Unknown {
            meta.raise(events::RESPONSE_LINE_INVALID_PROTOCOL);
        }
        if exchange.status == 0 {
            meta.raise(events::RESPONSE_LINE_INVALID_RESPONSE_STATUS);
        }
        self.side.state = State::Headers;
        // Another status line follows a 100, and rules must still be open to it.
        if exchange.status != 100 {
            self.reach(stage::HEADERS);
        }
    }

    /// The state in which to read what follows the headers.
    pub fn response_framing(&mut self) -> Result<State, Malformed> {
        let (status, head) = (self.tx.status, self.tx.response());
        let (coding, length) = (head.header(b"transfer-encoding"), head.header(b"content-length"));
        let announces_body = coding.is_some() || length.is_some();
        if status == 100 && coding.is_none() && length.is_none_or(|length| length == b"0") {
            if std::mem::replace(&mut self.tx.continued, true) {
                self.tx.meta.raise(events::CONTINUE_ALREADY_SEEN);
            }
            return Ok(State::Line);
        }
        self.reach(stage::BODY);
        if let Some(state) = self.leave_http(announces_body) {
            return Ok(state);
        }
        self.release_request();
        if self.tx.method() == b"HEAD" {
            return Ok(State::Ending);
        }
        if matches!(status, 100..200 | 204 | 304) {
            if !announces_body {
                return Ok(State::Ending);
            }
            self.tx.meta.raise(events::BODY_UNEXPECTED[ToClient]);
        }
        self.body_framing()
    }

    fn body_framing(&mut self) -> Result<State, Malformed> {
        let Tx { meta, data: exchange } = &mut *self.tx;
        if let Some(coding) = exchange.response().header(b"transfer-encoding").filter(|c| mentions(c, b"chunked")) {
            if coding.len() > b"chunked".len() {
                meta.raise(events::RESPONSE_ABNORMAL_TRANSFER_ENCODING);
            }
            if exchange.versions[ToClient] != Version::OnePointOne {
                meta.raise(events::RESPONSE_CHUNKED_OLD_PROTO);
            }
            return Ok(self.chunked_body());
        }
        match self.sized_body()? {
            Some(state) => Ok(state),
            None if self
                .tx
                .response()
                .header(b"content-type")
                .is_some_and(|t| mentions(t, b"multipart/byteranges")) =>
            {
                self.fail(events::RESPONSE_MULTIPART_BYTERANGES)
            }
            None => Ok(State::UntilClose),
        }
    }

    /// Handles a response after which the flow is a tunnel or another protocol.
    fn leave_http(&mut self, announces_body: bool) -> Option<State> {
        let upgrade = match self.tx.status {
            200..300 if self.tx.method() == b"CONNECT" => {
                Some(Upgrade { protocol: None, certain: false, port: self.tx.port.or(Some(443)), note: None })
            }
            101 if announces_body => {
                self.tx.meta.raise(events::SWITCHING_PROTO_WITH_CONTENT_LENGTH);
                Some(self.tx.upgrade()?)
            }
            101 => self.tx.upgrade(),
            _ => return None,
        };
        self.tx.stages[ToServer] = stage::COMPLETE;
        self.other.state = State::Ignored;
        self.link.requests.upgrade = upgrade;
        Some(if self.link.requests.upgrade.is_some() { State::Ending } else { State::Tunnel })
    }

    /// Ends a request that was waiting for a tunnel or for leave to send its body, and got neither.
    fn release_request(&mut self) {
        let expects = |value: &[u8]| value.eq_ignore_ascii_case(b"100-continue");
        let refused = match self.other.state {
            State::AwaitingTunnel => true,
            State::Sized(_) if (400..500).contains(&self.tx.status) && self.tx.request_body.is_none() => {
                self.tx.request().header(b"expect").is_some_and(expects)
            }
            _ => false,
        };
        if refused && self.other.tx == self.side.tx {
            self.other.state = State::Ending;
        }
    }
}
