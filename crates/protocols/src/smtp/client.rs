//! The client's side: commands, and the messages that follow DATA and BDAT.

use flow::Direction::ToServer;

use super::events;
use super::mail::Stage;
use super::mime::{Message, Sink};
use super::{Awaited, COMMAND_FRAME, Cx, DATA_FRAME, MAX_LINE, Smtp, open_mail};
use crate::Consumed;
use crate::Tx;
use crate::framing::text::{number, starts_with_nocase};
use crate::framing::{Line, consumed};

/// The most commands that may await their replies. Past it the oldest is taken as unanswered.
const MAX_AWAITED: usize = 4096;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Mode {
    #[default]
    Commands,
    /// After DATA. It starts before the server agrees, so that a hasty client hides nothing.
    Lines {
        started: bool,
        within_line: bool,
    },
    Chunk {
        left: u64,
        last: bool,
    },
}

impl Smtp {
    pub(super) fn read_client(&mut self, data: &[u8], cx: &mut Cx<'_, '_>) -> Consumed {
        let mut used = 0;
        while used < data.len() {
            let before = (used, self.mode);
            used += match self.mode {
                Mode::Commands => self.read_command(data, used, cx),
                Mode::Lines { started, within_line } => {
                    if !started {
                        cx.frame(DATA_FRAME, used, None, open_mail(cx));
                    }
                    self.read_lines(data, used, within_line, cx)
                }
                Mode::Chunk { left, last } => self.read_chunk(&data[used..], used, left, last, cx),
            };
            if (used, self.mode) == before {
                break;
            }
        }
        consumed(data, used)
    }

    /// The client's stream has ended, maybe within a message.
    pub(super) fn cut_message(&mut self, rest: &[u8], cx: &mut Cx<'_, '_>) {
        if self.mode != Mode::Commands {
            with_message(cx, |message, sink| {
                message.line(rest, b"", sink);
                message.flush(sink);
            });
        }
    }

    fn read_command(&mut self, data: &[u8], at: usize, cx: &mut Cx<'_, '_>) -> usize {
        let (line, length) = self.lines[ToServer].next_cut(&data[at..], MAX_LINE);
        let Some(line) = line else { return length };
        let awaited = self.command(line, cx);
        let id = open_mail(cx);
        // Suricata marks each command twice: with its line end, and without but with its transaction.
        cx.frame(COMMAND_FRAME, at, Some(line.length), None);
        cx.frame(COMMAND_FRAME, at, Some(line.text.len()), id);
        self.await_reply(awaited, id, cx);
        if let Mode::Chunk { left: 0, last } = self.mode {
            self.end_chunk(last, cx);
        }
        cx.inspect_raw();
        length
    }

    fn command(&mut self, line: Line<'_>, cx: &mut Cx<'_, '_>) -> Awaited {
        let text = line.text;
        let mut verb = text.first_chunk::<4>().copied().unwrap_or_default();
        verb.make_ascii_uppercase();
        let starts_nothing = open_mail(cx).is_none() && cx.txs.next_id() > 0;
        match &verb {
            b"QUIT" if starts_nothing => return Awaited::Quit,
            b"RSET" if starts_nothing => return Awaited::Reset,
            _ => {}
        }
        let settings = cx.config;
        let tx = self.mail(cx);
        if !self.welcomed {
            tx.meta.raise(events::NO_SERVER_WELCOME_MESSAGE);
        }
        if !line.ended {
            tx.meta.raise(events::TRUNCATED_LINE);
        }
        match &verb {
            b"HELO" | b"EHLO" if self.helo.is_some() => {
                tx.meta.raise(events::DUPLICATE_FIELDS);
                if tx.sender.is_some() {
                    return Awaited::Reset;
                }
            }
            b"HELO" | b"EHLO" => {
                self.helo = Some(argument(&text[4..]).into());
                tx.helo.clone_from(&self.helo);
            }
            b"MAIL" if starts_with_nocase(text, b"MAIL FROM") => {
                let sender = argument(&text[9..]);
                tx.attempts.iter_mut().for_each(|attempts| attempts.current.sender = Some(sender.into()));
                match tx.sender {
                    Some(_) => tx.meta.raise(events::DUPLICATE_FIELDS),
                    None => tx.sender = Some(sender.into()),
                }
            }
            b"RCPT" if starts_with_nocase(text, b"RCPT TO") => {
                if let Some(recipient) = tx.keep(argument(&text[7..])) {
                    tx.recipients.push(recipient);
                }
            }
            b"DATA" => {
                if tx.message.is_some() {
                    tx.meta.raise(events::UNPARSABLE_CONTENT);
                }
                tx.start_message(settings);
                self.mode = Mode::Lines { started: false, within_line: false };
                return Awaited::Data;
            }
            b"BDAT" => match chunk(&text[4..]) {
                Some((left, last)) => {
                    if tx.message.is_none() {
                        tx.start_message(settings);
                    }
                    self.mode = Mode::Chunk { left, last };
                    return if last { Awaited::Message } else { Awaited::Other };
                }
                None => tx.meta.raise(events::INVALID_BDAT),
            },
            b"STAR" if starts_with_nocase(text, b"STARTTLS") => return Awaited::StartTls,
            b"RSET" => return Awaited::Reset,
            b"QUIT" => return Awaited::Quit,
            _ if text == b"." => return Awaited::StrayDot,
            _ => {}
        }
        Awaited::Other
    }

    fn await_reply(&mut self, awaited: Awaited, id: Option<u64>, cx: &mut Cx<'_, '_>) {
        if let Some((Awaited::Data | Awaited::StartTls, _)) = self.awaited.back()
            && let Some(tx) = cx.txs.last_mut()
        {
            tx.meta.raise(events::INVALID_PIPELINED_SEQUENCE);
        }
        if self.awaited.len() == MAX_AWAITED {
            self.awaited.pop_front();
            if let Some(tx) = cx.txs.last_mut() {
                tx.meta.raise(events::UNABLE_TO_MATCH_REPLY_WITH_REQUEST);
            }
        }
        self.awaited.push_back((awaited, id));
    }

    fn read_lines(&mut self, data: &[u8], start: usize, mut within_line: bool, cx: &mut Cx<'_, '_>) -> usize {
        let (lines, mut at) = (&mut self.lines[ToServer], start);
        let ended = with_message(cx, |message, sink| {
            while let Some(line) = lines.next(&data[at..], MAX_LINE) {
                let line_end = &data[at + line.text.len()..at + line.length];
                at += line.length;
                if line.text == b"." && !within_line {
                    return true;
                }
                within_line = !line.ended;
                message.line(line.text, line_end, sink);
            }
            message.flush(sink);
            false
        });
        self.mode = Mode::Lines { started: true, within_line };
        if ended != Some(false) {
            cx.close_frame(DATA_FRAME, at);
            self.await_reply(Awaited::Message, open_mail(cx), cx);
            self.end_message(cx);
        }
        at - start
    }

    fn read_chunk(&mut self, data: &[u8], at: usize, left: u64, last: bool, cx: &mut Cx<'_, '_>) -> usize {
        let data = &data[..left.min(data.len() as u64) as usize];
        cx.frame(COMMAND_FRAME, at, Some(data.len()), open_mail(cx));
        with_message(cx, |message, sink| message.chunk(data, sink));
        match left - data.len() as u64 {
            0 => self.end_chunk(last, cx),
            left => self.mode = Mode::Chunk { left, last },
        }
        data.len()
    }

    fn end_chunk(&mut self, last: bool, cx: &mut Cx<'_, '_>) {
        self.mode = Mode::Commands;
        cx.inspect_raw();
        if last {
            self.end_message(cx);
        }
    }

    fn end_message(&mut self, cx: &mut Cx<'_, '_>) {
        self.mode = Mode::Commands;
        if with_message(cx, Message::finish).is_some()
            && let Some(tx) = cx.txs.last_mut()
        {
            (tx.stage[ToServer], tx.message) = (Stage::Complete, None);
        }
    }
}

/// Works on the message that is arriving, if its mail is still open.
fn with_message<R>(cx: &mut Cx<'_, '_>, work: impl FnOnce(&mut Message, &mut Sink<'_, '_>) -> R) -> Option<R> {
    let Tx { meta, data: mail } = cx.txs.last_mut().filter(|tx| tx.is_open())?;
    let mut sink = Sink { meta, contents: &mut mail.contents, settings: cx.config, link: cx.link };
    Some(work(mail.message.as_mut()?, &mut sink))
}

/// The first word after a verb, and after the colon that may follow it.
fn argument(text: &[u8]) -> &[u8] {
    let text = &text[text.iter().take_while(|byte| matches!(byte, b' ' | b':')).count()..];
    &text[..memchr::memchr(b' ', text).unwrap_or(text.len())]
}

/// BDAT's size, and whether the chunk is the last.
fn chunk(text: &[u8]) -> Option<(u64, bool)> {
    let mut words = text.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty());
    let size = number(words.next()?, 10)?;
    match (words.next(), words.next()) {
        (None, _) => Some((size, false)),
        (Some(word), None) if word.eq_ignore_ascii_case(b"LAST") => Some((size, true)),
        _ => None,
    }
}
