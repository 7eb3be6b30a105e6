//! HTTP/1.
//!
//! Each direction is a small state machine (`reader`) that fills an [`Exchange`]. A message's head
//! is kept in one buffer with offsets into it (`head`); `request` and `response` decide what a
//! head means, and `content` turns a body into inspectable bytes and files. Malformed traffic is
//! read as leniently as Suricata reads it, since rules are written against the result.

mod best_fit;
mod bodies;
pub(crate) mod content;
mod events;
mod exchange;
mod fields;
mod first_line;
mod head;
pub(crate) mod host;
pub(crate) mod log;
mod reader;
mod request;
mod response;
mod settings;
#[cfg(test)]
mod tests;
mod transaction;
mod uri;
mod zeek;

use flow::{Direction, PerDirection};

use self::exchange::Exchange;
use self::reader::{Outcome, Reader, Side, State};
pub(crate) use self::response::Handover;
use self::settings::Settings;
use crate::{Consumed, Context, Malformed, Parsed, Parser, Signature, Start, Transport};

pub struct Http {
    /// Which of the settings' profiles applies to this server.
    profile: usize,
    sides: PerDirection<Side>,
    bombs: u8,
}

impl Parser for Http {
    type Config = Settings;
    type Tx = Exchange;

    const NAME: &'static str = "http";
    const RULE_NAMES: &'static [&'static str] = &["http", "http1"];
    const TRANSPORTS: &'static [Transport] = &[Transport::Tcp];
    const SIGNATURES: &'static [Signature] = first_line::SIGNATURES;
    const FRAMES: &'static [&'static str] = &FRAME.0;
    const MAX_TRANSACTIONS: usize = 512;
    const MAX_TRANSACTIONS_KEY: &'static str = "libhtp.default-config.max-tx";

    fn new(settings: &Settings, start: Start) -> Self {
        let profile = settings.profile_for(start.endpoints.server.ip());
        Self { profile, sides: PerDirection::default(), bombs: 0 }
    }

    fn parse(&mut self, data: &[u8], cx: &mut Context<'_, '_, Self>) -> Parsed {
        let mut used = 0;
        while used < data.len() && self.sides[cx.direction].state != State::Ignored {
            if self.sides[cx.direction].state == State::Idle {
                self.begin(used, cx);
            }
            let Some(mut reader) = self.reader(cx) else { continue };
            let (length, outcome) = reader.read(data, used)?;
            used += length;
            if outcome == Outcome::Complete {
                cx.close_frame(FRAME[cx.direction], used);
            }
            if used < data.len() && (outcome == Outcome::Waiting || cx.link.requests.upgrade.is_some()) {
                return Ok(Consumed::Part { used, need: data.len() - used + usize::from(outcome == Outcome::Waiting) });
            }
        }
        Ok(Consumed::All)
    }

    fn cut_off(&mut self, rest: &[u8], cx: &mut Context<'_, '_, Self>) {
        self.reader(cx).into_iter().for_each(|mut reader| reader.cut_off(rest));
    }

    fn gap(&mut self, length: u64, cx: &mut Context<'_, '_, Self>) -> Result<(), Malformed> {
        if let Some(at) = self.reader(cx).and_then(|mut reader| reader.gap(length)) {
            cx.close_frame(FRAME[cx.direction], at as usize);
        }
        Ok(())
    }

    fn end(&mut self, rest: &[u8], cx: &mut Context<'_, '_, Self>) {
        if let Some(mut reader) = self.reader(cx) {
            reader.end(rest);
            cx.close_frame(FRAME[cx.direction], rest.len());
        }
    }
}

const FRAME: PerDirection<&str> = PerDirection::new("request", "response");

impl Http {
    /// Starts a message `at` bytes into this call's data.
    fn begin(&mut self, at: usize, cx: &mut Context<'_, '_, Self>) {
        let side = &mut self.sides[cx.direction];
        side.tx = match cx.direction {
            Direction::ToServer => cx.txs.push(Exchange::default()).meta.id,
            Direction::ToClient => match cx.txs.find_mut(|tx| tx.meta.id >= side.tx) {
                Some(oldest_unanswered) => oldest_unanswered.meta.id,
                None => {
                    let tx = cx.txs.push(Exchange::without_request());
                    tx.meta.raise(events::UNABLE_TO_MATCH_RESPONSE_TO_REQUEST);
                    tx.meta.id
                }
            },
        };
        side.state = State::Line;
        side.start = cx.link.offset + at as u64;
        let lookback = cx.config.profiles[self.profile].limits[cx.direction].first_inspection;
        cx.link.requests.raw_lookback[cx.direction] = Some(lookback);
        cx.frame(FRAME[cx.direction], at, None, Some(side.tx));
    }

    /// The reader of the message under way, if there is one and its exchange is still alive.
    fn reader<'a, 'flow>(&'a mut self, cx: &'a mut Context<'_, 'flow, Self>) -> Option<Reader<'a, 'flow>> {
        let [requests, responses] = &mut self.sides.0;
        let (side, other) =
            if cx.direction == Direction::ToServer { (requests, responses) } else { (responses, requests) };
        if matches!(side.state, State::Idle | State::Ignored) {
            return None;
        }
        let Some(tx) = cx.txs.get_mut(side.tx) else {
            side.next_message();
            return None;
        };
        let profile = &cx.config.profiles[self.profile];
        Some(Reader { direction: cx.direction, side, other, tx, profile, link: cx.link, bombs: &mut self.bombs })
    }
}
