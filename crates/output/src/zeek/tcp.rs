//! A TCP connection as Zeek describes it: its state, history, sizes and missed bytes.
//!
//! The stream engine decides what an end would accept, and stops at its depth. This only records what was sent, from
//! headers alone, so it holds for any length and for connections that the engine refuses.

use flow::Direction::{self, ToClient, ToServer};
use flow::PerDirection;
use wire::Tcp;
use wire::tcp_flags::{ACK, FIN, RST, SYN};

use super::history::{Counted, History};

/// The most runs of data kept beyond a hole. Past it the last hole is taken as filled.
const MAX_RUNS: usize = 256;

/// The offsets at which some data starts and ends.
type Run = (i64, i64);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum State {
    #[default]
    Silent,
    Opening,
    /// It has sent segments, but no handshake was seen.
    Partial,
    Established,
    Closed,
    Reset,
}

/// Offsets count from the SYN, or from where it would have been.
#[derive(Default)]
struct End {
    state: State,
    /// Whether it has been established and has not been reset since.
    is_orderly: bool,
    has_fin: bool,
    base: u32,
    sent: i64,
    acknowledged: i64,
    /// Where the first hole starts.
    whole: i64,
    /// The numbers of the latest SYN, FIN and RST.
    controls: [u32; 3],
}

impl End {
    #[inline]
    fn offset(&self, number: u32) -> i64 {
        self.sent + i64::from(number.wrapping_sub(self.base).wrapping_sub(self.sent as u32) as i32)
    }

    fn start_at(&mut self, base: u32) {
        (self.base, self.sent, self.acknowledged, self.whole) = (base, 1, 1, 1);
    }

    #[inline]
    fn is_over(&self) -> bool {
        matches!(self.state, State::Closed | State::Reset)
    }

    fn establish(&mut self) {
        (self.state, self.is_orderly) = (State::Established, true);
    }

    fn size(&self) -> u64 {
        (self.sent.max(self.acknowledged) - 1 - i64::from(self.has_fin)).try_into().unwrap_or(0)
    }
}

/// Directions are those of Zeek's originator and responder.
#[derive(Default)]
pub struct TcpCourse {
    ends: PerDirection<End>,
    /// The data beyond each direction's first hole, in order.
    runs: Option<Box<PerDirection<Vec<Run>>>>,
    pub missed: u64,
}

impl TcpCourse {
    /// Whether both ends have closed with all their data seen, so that later packets add nothing to the duration.
    #[inline]
    pub fn is_over(&self) -> bool {
        self.ends.0.iter().all(|end| end.is_over() && (end.whole >= end.sent || end.state == State::Reset))
    }

    pub fn flip(&mut self) {
        self.ends.swap();
        self.runs.iter_mut().for_each(|runs| runs.swap());
    }

    /// Takes a segment with `length` bytes of data. Says whether any of them are new.
    #[inline]
    pub fn segment(&mut self, tcp: &Tcp<'_>, length: usize, direction: Direction, history: &mut History) -> bool {
        let flags = tcp.flags();
        if flags & (SYN | FIN | RST) != 0 {
            self.note_control(tcp, length, direction, history);
        } else if length > 0 || flags & ACK != 0 {
            history.once(if length > 0 { b'D' } else { b'A' }, direction);
        }
        let end = &mut self.ends[direction];
        if end.state == State::Silent || flags & SYN != 0 && !end.is_over() && tcp.seq() != end.base {
            end.start_at(tcp.seq().wrapping_sub(u32::from(flags & SYN == 0)));
        }
        if tcp.window() == 0 && flags & (SYN | FIN | RST) == 0 && !self.ends.0.iter().any(End::is_over) {
            history.count(Counted::ZeroWindow, direction);
        }
        let is_new = self.take_data(tcp, length, direction, history);
        if flags & (SYN | FIN | RST) != 0 || self.ends[direction].state == State::Silent {
            self.change_state(flags, direction);
        }
        if flags & (ACK | RST) == ACK {
            self.acknowledge(tcp.ack(), direction.opposite(), history);
        }
        is_new
    }

    fn note_control(&mut self, tcp: &Tcp<'_>, length: usize, direction: Direction, history: &mut History) {
        let (letter, kind, number) = match tcp.flags() & (SYN | FIN | RST) {
            SYN => (if tcp.flags() & ACK == 0 { b'S' } else { b'H' }, 0, tcp.seq()),
            FIN => (b'F', 1, tcp.seq().wrapping_add(length as u32)),
            RST => (b'R', 2, tcp.seq()),
            several => {
                history.once(if several & (FIN | RST) == FIN | RST { b'I' } else { b'Q' }, direction);
                return;
            }
        };
        let previous = std::mem::replace(&mut self.ends[direction].controls[kind], number);
        if !history.once(letter, direction) && previous != number {
            history.push(letter, direction);
        }
    }

    #[inline]
    fn take_data(&mut self, tcp: &Tcp<'_>, length: usize, direction: Direction, history: &mut History) -> bool {
        let (end, flags) = (&mut self.ends[direction], tcp.flags());
        if end.state == State::Reset || end.state == State::Closed && flags & (SYN | RST) != 0 {
            return false;
        }
        let length = if flags & RST == 0 { length as i64 } else { 0 };
        let start = end.offset(tcp.seq());
        let stop = start + length + i64::from(flags & SYN != 0) + i64::from(flags & FIN != 0);
        let is_new = stop > end.sent;
        if is_new {
            end.sent = stop;
        } else if length > 0 {
            history.count(Counted::Retransmission, direction);
        }
        end.has_fin |= flags & FIN != 0;
        if start <= end.whole && self.runs.is_none() {
            end.whole = end.whole.max(stop);
        } else if stop > start {
            self.add_run(start, stop, direction);
        }
        is_new && length > 0
    }

    #[inline(never)]
    fn add_run(&mut self, mut start: i64, mut stop: i64, direction: Direction) {
        let runs = &mut self.runs.get_or_insert_default()[direction];
        let first = runs.partition_point(|run| run.1 < start).min(MAX_RUNS - 1);
        let last = runs.partition_point(|run| run.0 <= stop).max(first + usize::from(runs.len() == MAX_RUNS));
        for run in runs.drain(first..last) {
            (start, stop) = (start.min(run.0), stop.max(run.1));
        }
        runs.insert(first, (start, stop));
        self.join_runs(direction);
    }

    /// Takes in the runs that no hole lies before.
    fn join_runs(&mut self, direction: Direction) {
        let (Some(runs), end) = (&mut self.runs, &mut self.ends[direction]) else { return };
        let joined = runs[direction].partition_point(|run| run.0 <= end.whole);
        end.whole = runs[direction].drain(..joined).fold(end.whole, |whole, run| whole.max(run.1));
        self.runs.take_if(|runs| runs.0.iter().all(Vec::is_empty));
    }

    /// Data that is acknowledged but was never seen is a gap.
    #[inline]
    fn acknowledge(&mut self, number: u32, direction: Direction, history: &mut History) {
        let end = &mut self.ends[direction];
        if end.state == State::Silent {
            if end.sent == 0 {
                end.start_at(number.wrapping_sub(1));
            }
        } else if number == 0 {
            return;
        }
        let offset = end.offset(number);
        end.acknowledged = end.acknowledged.max(offset);
        while self.ends[direction].whole < offset {
            let next_run = self.runs.as_ref().and_then(|runs| runs[direction].first());
            let stop = next_run.map_or(offset, |run| run.0.min(offset));
            let start = std::mem::replace(&mut self.ends[direction].whole, stop);
            if self.ends.0.iter().all(|end| end.is_orderly) {
                self.missed = self.missed.saturating_add(stop.abs_diff(start));
                history.count(Counted::Gap, direction);
            }
            self.join_runs(direction);
        }
    }

    fn change_state(&mut self, flags: u8, direction: Direction) {
        let [originator, responder] = &mut self.ends.0;
        let (end, peer) = if direction == ToServer { (originator, responder) } else { (responder, originator) };
        match end.state {
            State::Reset => {}
            // Some stacks follow an orderly close with a reset.
            State::Closed if flags & RST == 0 || peer.has_fin => {}
            _ if flags & RST != 0 => (end.state, end.is_orderly) = (State::Reset, false),
            _ if flags & FIN != 0 => end.state = State::Closed,
            State::Silent if flags & SYN != 0 && direction == ToClient => {
                end.establish();
                if matches!(peer.state, State::Opening | State::Partial) {
                    peer.establish();
                }
            }
            State::Silent | State::Partial if flags & (SYN | ACK) == SYN && peer.state == State::Silent => {
                end.state = State::Opening;
            }
            State::Silent if peer.state == State::Established => end.establish(),
            State::Silent => end.state = State::Partial,
            _ => {}
        }
    }

    pub fn sizes(&self) -> PerDirection<u64> {
        PerDirection::from_fn(|direction| self.ends[direction].size())
    }

    /// `conn_state`.
    pub fn summary(&self, history: &History) -> &'static str {
        use State::{Closed, Established, Opening, Partial, Reset, Silent};
        match (self.ends[ToServer].state, self.ends[ToClient].state) {
            (Opening, Reset) => "REJ",
            (Reset, Reset) if self.sizes().0 == [0, 0] => "REJ",
            (Silent | Partial, Reset) => "RSTRH",
            (_, Reset) => "RSTR",
            (Reset, Silent | Partial) if history.letters().starts_with(b"S") => "RSTOS0",
            (Reset, Silent | Partial) => "OTH",
            (Reset, _) => "RSTO",
            (Closed, Closed) => "SF",
            (Closed, Silent | Partial) => "SH",
            (Closed, _) => "S2",
            (Silent | Partial, Closed) => "SHR",
            (_, Closed) => "S3",
            (Opening, Silent) => "S0",
            (Established, Established) => "S1",
            _ => "OTH",
        }
    }
}
