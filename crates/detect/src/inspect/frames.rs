//! Rules that look at frames: the spans of raw data that a parser has named.

use protocols::session::Session;
use protocols::{Frame, Frames, Window};

use super::Inspection;
use super::alerts::Match;
use super::buffers::Place;
use crate::program::{BufferId, Kind, Origin};
use crate::subject::View;

/// An unfinished frame is inspected once this many new bytes have come, with as many old ones.
const STEP: u64 = 2500;

impl Inspection<'_> {
    #[inline]
    pub fn frames(&mut self, session: &mut Session) {
        let view = self.view;
        let ended = session.has_ended(view.direction);
        let Some(frames) = session.frames_mut().filter(|_| !self.rules.needs.frames.is_empty()) else { return };
        for frame in &mut frames.live[view.direction] {
            let Some((windows, end)) = due(view, frame, ended) else { continue };
            let mut alerted = Vec::new();
            windows.into_iter().for_each(|window| self.frame(frame, window, &mut alerted));
            frame.inspected = end - frame.offset;
        }
    }

    /// `alerted` holds the rules that have matched an earlier window on this packet.
    fn frame(&mut self, frame: &Frame, window: Window<'_>, alerted: &mut Vec<u32>) {
        let (rules, place) = (self.rules, Place::Raw(window));
        let is_of_frame = |buffer: BufferId| rules.buffers[buffer.index()].origin == Origin::Frame(frame.name);
        self.work.buffers.forget();
        self.try_each(
            Kind::Frame,
            |this| {
                let indexes = rules.prefilters.frames.iter().filter(|(buffer, _)| is_of_frame(*buffer));
                for (buffer, index) in indexes {
                    if !this.work.selector.rules_out(index.number) {
                        this.select_in(*buffer, index, &place);
                    }
                }
            },
            |this, rank, program| {
                let mut parts = program.parts.iter().filter_map(|part| part.bytes());
                if !alerted.contains(&rank)
                    && this.admits(program, frame.tx)
                    && parts.all(|(buffer, steps)| {
                        is_of_frame(buffer) && this.bytes_match(buffer, steps, &place) == Some(true)
                    })
                {
                    alerted.push(rank);
                    this.matched(program, Match { tx: frame.tx, frame: Some(frame.id), ..Match::new(rank) }, None);
                }
            },
        );
    }
}

/// The pieces of a frame to inspect now, if any, and the offset in the stream at which they end.
pub(super) fn due<'a>(view: &View<'a>, frame: &Frame, ended: bool) -> Option<(Vec<Window<'a>>, u64)> {
    let frame_end = frame.end().unwrap_or(u64::MAX);
    let Some(session) = view.flow?.tcp.as_deref() else {
        let rest = view.packet.payload.get(frame.offset as usize..)?;
        let data = &rest[..rest.len().min((frame_end - frame.offset) as usize)];
        return (frame.inspected == 0).then(|| (vec![Window { offset: 0, data }], frame.offset + data.len() as u64));
    };
    let stream = session.stream(view.direction);
    let end = session.settled(view.direction, view.tracked.at_end).min(stream.retained().end).min(frame_end);
    // Suricata looks back over the whole-stream frame only when inline.
    let overlap = if frame.name == Frames::STREAM && !session.is_inline() { 0 } else { STEP };
    // Inline, it also takes a last look at that frame on the packet that closes the stream.
    let is_last_look = frame.name == Frames::STREAM && session.is_inline() && ended && !view.pseudo;
    let fresh = end.checked_sub(frame.offset + frame.inspected).filter(|&fresh| fresh > 0 || is_last_look)?;
    if end < frame_end && fresh < STEP && !ended && !view.tracked.at_end && !session.is_inline() {
        return None;
    }
    let chunks = stream.chunks(frame.offset + frame.inspected.saturating_sub(overlap)..end);
    Some((chunks.map(|chunk| Window { offset: chunk.offset - frame.offset, data: chunk.bytes }).collect(), end))
}
