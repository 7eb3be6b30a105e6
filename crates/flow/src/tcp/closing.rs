//! Ending a connection, with FINs or a reset.

use wire::tcp_flags::{ACK, FIN, RST, SYN};

use super::StreamEvent::*;
use super::TcpState::{self, *};
use super::segment::Seq;
use super::tracker::{Checked, Step, require};
use super::{Refusal, StreamEvent};
use crate::OsPolicy;

impl Step<'_> {
    pub fn first_fin(&mut self) -> Checked {
        self.check_timestamp()?;
        self.check_ack(FinInvalidAck)?;
        let (segment, own) = (self.segment, self.own());
        // A window that is only guessed at must not cost any data.
        let guessed = self.session.one_sided || self.session.midstream;
        let in_window = segment.end <= own.next_win || guessed && !segment.payload.is_empty();
        require(in_window && segment.seq >= own.last_ack, FinOutOfWindow)?;
        require(!segment.has(SYN) || !self.is_to_server(), FinSyn)?;
        self.session.state = if self.is_to_server() { CloseWait } else { FinWait1 };
        self.own_mut().next_seq = segment.end + u32::from(!self.is_to_server());
        self.accept_closing();
        Ok(())
    }

    /// Takes a segment in any state between the first FIN and the end.
    pub fn closing(&mut self, state: TcpState) -> Checked {
        let segment = self.segment;
        let fin = segment.has(FIN) && state != Closing;
        if fin && matches!(state, LastAck | TimeWait) {
            return Ok(());
        }
        require(fin || !segment.has(SYN), ShutdownSynResend)?;
        if !fin && !segment.has(ACK) {
            return Ok(());
        }
        self.check_timestamp()?;
        if state == LastAck && !self.is_to_server() {
            return Ok(());
        }

        let (own, other) = (self.own(), self.other());
        let repeated_fin = fin && state == FinWait2 && segment.seq == own.next_seq - 1 && segment.ack == other.last_ack;
        let repeated = repeated_fin || self.is_retransmission();
        let superseded =
            state == CloseWait && !fin && !segment.payload.is_empty() && segment.end <= self.own().last_ack;
        require(!superseded, ClosewaitPktBeforeLastAck)?;
        let acknowledgement_first = matches!(state, FinWait1 | FinWait2 | LastAck) && !fin;
        if acknowledgement_first {
            self.check_ack(invalid_ack(state))?;
        }
        let next = match (repeated, fin) {
            (true, _) => state,
            (false, true) => self.state_after_fin(state)?,
            (false, false) => self.state_after_ack(state)?,
        };
        self.check_ack(invalid_ack(state))?;

        if next != state {
            self.session.state = next;
        }
        let own = self.own_mut();
        if segment.seq == own.next_seq && !(fin && state == CloseWait) {
            own.next_seq = segment.end;
        }
        if !fin && matches!(state, FinWait1 | FinWait2) {
            self.accept();
            self.other_mut().next_seq.advance(segment.ack);
        } else {
            self.accept_closing();
        }
        Ok(())
    }

    /// An end that has only stopped sending may still take data that crossed its FIN.
    pub fn after_close(&mut self) -> Checked {
        let (segment, opposite) = (self.segment, self.direction.opposite());
        if segment.flags & (ACK | RST) == ACK
            && self.session.is_closed_by_fins()
            && self.session.holds_unacknowledged(opposite)
        {
            self.other_mut().acknowledge(segment.ack);
        }
        Ok(())
    }

    fn state_after_fin(&self, state: TcpState) -> Result<TcpState, StreamEvent> {
        let (slack, event, next) = match state {
            FinWait1 if !self.is_to_server() && self.segment.ack == self.other().last_ack => {
                (1, Fin1FinWrongSeq, state)
            }
            FinWait1 => (1, Fin1FinWrongSeq, if self.segment.has(ACK) { TimeWait } else { Closing }),
            FinWait2 => (0, Fin2FinWrongSeq, TimeWait),
            _ => (0, ClosewaitFinOutOfWindow, if self.is_to_server() { CloseWait } else { LastAck }),
        };
        require(self.fin_is_in_window(slack), event).map(|()| next)
    }

    fn state_after_ack(&self, state: TcpState) -> Result<TcpState, StreamEvent> {
        let (segment, own) = (self.segment, self.own());
        let in_order = segment.seq == own.next_seq;
        let in_window = segment.end <= own.next_win || self.session.midstream || self.session.one_sided;
        // A FIN takes a sequence number, which `next_seq` may not count yet.
        let is_last = in_order || segment.seq == own.next_seq + 1;
        let (valid, event, next) = match state {
            FinWait1 if self.is_to_server() && segment.ack != self.other().next_seq => return Ok(state),
            FinWait1 => (in_window, Fin1AckWrongSeq, if in_order && self.is_to_server() { FinWait2 } else { state }),
            FinWait2 => (in_window, Fin2AckWrongSeq, state),
            Closing => (in_order, ClosingAckWrongSeq, TimeWait),
            CloseWait => (segment.seq <= own.window_end(), ClosewaitAckOutOfWindow, state),
            LastAck if segment.seq < own.next_seq => return Ok(state),
            LastAck => (is_last, LastackAckWrongSeq, Closed),
            _ if !self.is_to_server() => (in_order || segment.seq == own.next_seq - 1, TimewaitAckWrongSeq, Closed),
            _ => (is_last, TimewaitAckWrongSeq, Closed),
        };
        require(valid, event).map(|()| next)
    }

    fn fin_is_in_window(&self, slack: u32) -> bool {
        let (seq, own) = (self.segment.seq, self.own());
        seq >= own.next_seq - slack && seq <= own.window_end()
    }

    fn is_retransmission(&mut self) -> bool {
        let (segment, own) = (self.segment, self.own());
        let repeated = !segment.payload.is_empty() && (segment.seq < own.last_ack || segment.end <= own.next_seq);
        if repeated {
            self.raise(PktRetransmission);
        }
        repeated
    }

    /// As `accept`, but the window's edge stays where it is.
    fn accept_closing(&mut self) {
        let segment = self.segment;
        let other = self.other_mut();
        other.window = other.scaled(segment.window);
        if segment.has(ACK) {
            other.acknowledge(segment.ack);
            other.next_seq.advance(segment.ack);
        }
        self.note_timestamp();
        self.reassemble();
    }

    pub fn reset(&mut self, state: TcpState) -> Checked {
        let segment = self.segment;
        // A signature cannot be checked here, so the receiver may well ignore the reset.
        self.own_mut().sent_doubtful_reset |= segment.options.signed;
        if !self.reset_is_valid(state)? {
            self.tracked.refusal = Some(Refusal::Invalid);
            return Ok(());
        }
        let ignored = match state {
            SynSent => self.is_to_server(),
            SynRecv => self.session.opening.suspicious && self.resets_within_window(),
            _ => false,
        };
        if ignored {
            return Ok(());
        }
        self.session.state = Closed;
        self.session.before_reset = Some(state);
        if state == SynSent {
            return Ok(());
        }
        if state == Established {
            self.own_mut().next_seq = segment.end;
        }
        // Inline, a reset that may yet be undone must not pass its sender's missing data off as received.
        if !(self.session.inline && self.own().sent_doubtful_reset) {
            self.own_mut().acknowledge(segment.seq);
        }
        self.accept_closing();
        Ok(())
    }

    /// Whether the receiver would act on the reset.
    fn reset_is_valid(&mut self, state: TcpState) -> Result<bool, StreamEvent> {
        let segment = self.segment;
        if self.session.lossy {
            return Ok(true);
        }
        self.check_timestamp()?;
        if !segment.payload.is_empty() {
            self.raise(RstWithData);
        }
        if segment.ack != Seq(0) {
            if state != SynSent {
                self.check_ack(RstInvalidAck)?;
            } else if segment.has(ACK) && segment.ack != self.other().isn + 1 && !self.session.one_sided {
                self.raise(PktInvalidAck);
                return Err(RstInvalidAck);
            }
        }
        let own = self.own();
        Ok(if self.session.one_sided || own.policy == OsPolicy::Hpux11 {
            segment.seq >= own.next_seq
        } else if self.resets_within_window() {
            segment.end >= own.last_ack && segment.seq < own.next_seq + own.window
        } else {
            segment.seq == own.next_seq
        })
    }

    /// Whether the receiver takes a reset from anywhere in its window.
    fn resets_within_window(&self) -> bool {
        matches!(self.own().policy, OsPolicy::Linux | OsPolicy::OldLinux | OsPolicy::Solaris)
    }

    /// The end that seemed to reset the connection goes on talking, so somebody else sent the reset.
    #[cold]
    pub fn undo_reset(&mut self) {
        self.own_mut().sent_doubtful_reset = false;
        self.session.state = self.session.before_reset.take().unwrap_or(self.session.state);
        self.raise(SuspectedRstInject);
    }
}

fn invalid_ack(state: TcpState) -> StreamEvent {
    match state {
        FinWait1 => Fin1InvalidAck,
        FinWait2 => Fin2InvalidAck,
        Closing => ClosingInvalidAck,
        CloseWait => ClosewaitInvalidAck,
        LastAck => LastackInvalidAck,
        _ => TimewaitInvalidAck,
    }
}
