//! The server's side: each reply answers the oldest command that awaits one.

use flow::Direction::ToClient;
use flow::PerDirection;

use super::client::Mode;
use super::events;
use super::mail::{Mail, Stage};
use super::{Awaited, Cx, MAX_LINE, REPLY_FRAME, Smtp, open_mail};
use crate::framing::text::number;
use crate::framing::{Line, consumed};
use crate::{Malformed, Parsed, Upgrade};

/// The codes that Suricata accepts. Any other ends parsing.
fn is_known(code: u64) -> bool {
    matches!(code, 211 | 214 | 220 | 221 | 235 | 250..=252 | 334 | 354)
        || matches!(code, 401 | 402 | 421 | 435 | 450..=452 | 454 | 455)
        || matches!(code, 500..=504 | 511 | 521 | 522 | 525 | 530 | 534 | 535 | 541 | 543 | 550..=555)
}

impl Smtp {
    pub(super) fn read_server(&mut self, data: &[u8], cx: &mut Cx<'_, '_>) -> Parsed {
        let mut used = 0;
        while used < data.len() && cx.link.requests.upgrade.is_none() {
            let (line, length) = self.lines[ToClient].next_cut(&data[used..], MAX_LINE);
            if let Some(line) = line {
                let id = self.awaited.front().map_or_else(|| open_mail(cx), |&(_, id)| id);
                cx.frame(REPLY_FRAME, used, Some(line.length), id);
                self.reply(line, id, cx)?;
            } else if length == 0 {
                break;
            }
            used += length;
        }
        Ok(consumed(data, used))
    }

    fn reply(&mut self, line: Line<'_>, id: Option<u64>, cx: &mut Cx<'_, '_>) -> Result<(), Malformed> {
        if !line.ended {
            self.raise(events::TRUNCATED_LINE, id, cx);
        }
        let Some(code) = line.text.get(..3).and_then(|digits| number(digits, 10)).filter(|&code| is_known(code)) else {
            self.raise(events::INVALID_REPLY, id, cx);
            return Err(Malformed);
        };
        if self.welcomed {
            cx.inspect_raw();
        }
        if line.text.get(3) == Some(&b'-') {
            return Ok(());
        }
        if !std::mem::replace(&mut self.welcomed, true) {
            if matches!(code, 220 | 421) {
                return Ok(());
            }
            self.raise(events::INVALID_REPLY, id, cx);
        }
        if let Some((awaited, _)) = self.awaited.pop_front() {
            if let Some(tx) = id.filter(|_| cx.link.zeek).and_then(|id| cx.txs.get_mut(id))
                && let Mail { attempts: Some(attempts), recipients, .. } = &mut tx.data
            {
                line.text.trim_ascii_end().clone_into(&mut attempts.current.last_reply);
                attempts.starts_tls = (awaited, code) == (Awaited::StartTls, 220);
                if awaited == Awaited::StrayDot {
                    attempts.abandon(recipients.len());
                }
            }
            self.answer(awaited, code, id, cx);
        }
        Ok(())
    }

    fn answer(&mut self, awaited: Awaited, code: u64, id: Option<u64>, cx: &mut Cx<'_, '_>) {
        if (awaited, code) == (Awaited::StartTls, 220) {
            cx.link.requests.upgrade = Some(Upgrade::to_tls());
        }
        let Some(tx) = id.and_then(|id| cx.txs.get_mut(id)) else { return };
        let was_open = tx.is_open();
        match (awaited, code) {
            (Awaited::Data, 354) => return tx.stage[ToClient] = Stage::Data,
            (Awaited::Data, _) => tx.meta.raise(events::DATA_COMMAND_REJECTED),
            (Awaited::Message, _) => return tx.stage[ToClient] = Stage::Complete,
            (Awaited::StartTls, 220) | (Awaited::Reset, 250) | (Awaited::Quit, 221) => {
                tx.stage = PerDirection::new(Stage::Complete, Stage::Complete);
                tx.message = None;
            }
            (Awaited::StartTls, _) => return tx.meta.raise(events::TLS_REJECTED),
            _ => return,
        }
        // The server takes what follows as commands.
        if was_open && matches!(self.mode, Mode::Lines { .. }) {
            self.mode = Mode::Commands;
        }
    }

    fn raise(&self, event: &'static str, id: Option<u64>, cx: &mut Cx<'_, '_>) {
        match id.and_then(|id| cx.txs.get_mut(id)) {
            Some(tx) => tx.meta.raise(event),
            None => self.mail(cx).meta.raise(event),
        }
    }
}
