//! What workers must do besides inspecting frames, and where in the packet order.

use capture::Batch;
use output::Source;
use wire::Frame;

use crate::worker::Worker;

/// Says where workers tick: before a frame whose time is in another second than the last tick's.
#[derive(Default)]
pub(super) struct Ticks {
    second: u64,
    number: u64,
}

impl Ticks {
    /// Files are read so fast that ticks can be this many frames apart. As with Suricata, the flows of a short capture
    /// then last until its end.
    const FRAMES_APART: u64 = 16_384;

    /// The batch's frames that a tick comes before, with their indexes.
    pub fn within<'a>(&mut self, batch: &'a Batch, cues: &Cues) -> impl Iterator<Item = (usize, Frame<'a>)> {
        let may_be_due = cues.flush || batch.frames().next_back().is_some_and(|last| last.number >= self.next_number());
        let frames = batch.part(0..if may_be_due { batch.len() } else { 0 });
        frames.enumerate().filter(|(_, frame)| self.is_due_before(frame, cues))
    }

    fn next_number(&self) -> u64 {
        self.number + Self::FRAMES_APART
    }

    /// Time may also step back, as between two captures or after one packet with a wild time.
    fn is_due_before(&mut self, frame: &Frame<'_>, cues: &Cues) -> bool {
        let is_due = frame.number >= self.next_number() || cues.flush && frame.time.seconds() != self.second;
        if is_due {
            (self.second, self.number) = (frame.time.seconds(), frame.number);
        }
        is_due
    }
}

/// What goes with one batch.
#[derive(Default)]
pub(super) struct Cues {
    /// The name of the capture, with its first batch.
    pub new_source: Option<Source>,
    /// The next batch may be long in coming, so records should not wait in buffers for it.
    pub flush: bool,
}

impl Cues {
    pub fn before(&self, worker: &mut Worker) {
        if let Some(source) = &self.new_source {
            worker.set_source(source);
        }
    }

    pub fn after(&self, batch: &Batch, worker: &mut Worker) {
        if let Some(last) = batch.frames().next_back() {
            worker.set_time(last.time);
        }
        if self.flush {
            worker.flush();
        }
    }
}
