//! The round that one queue's buffers make: filled, received, inspected, perhaps sent by the peer, and filled again.

use std::os::fd::{AsFd, AsRawFd};
use std::sync::Arc;

use libc::xdp_desc;
use nix::errno::Errno;
use nix::sys::socket::{MsgFlags, recv, send};
use wire::{Frame, LinkType};

use super::socket::{Inlet, Outlet, drops};
use crate::Verdict;
use crate::live::arrival::now;
use crate::live::mapping::Mapping;
use crate::live::{Arrival, Arrivals, ChecksumStatus, Inspect, Losses, MOST_ARRIVALS, PerFrame};

type Parts = PerFrame<xdp_desc>;

pub struct Lane {
    pub inlet: Inlet,
    /// The peer's. No other lane uses these rings, so there is nothing to lock.
    outlet: Option<Outlet>,
    memory: Arc<Mapping>,
    counted_drops: u64,
    unsent: u64,
}

fn is_continued(part: &xdp_desc) -> bool {
    part.options & libc::XDP_PKT_CONTD != 0
}

/// A frame that is longer than a buffer has several parts.
fn frames(parts: &[xdp_desc]) -> impl Iterator<Item = &[xdp_desc]> {
    parts.split_inclusive(|part| !is_continued(part))
}

impl Lane {
    pub fn new(inlet: Inlet, outlet: Option<Outlet>, memory: Arc<Mapping>) -> Self {
        Self { inlet, outlet, memory, counted_drops: 0, unsent: 0 }
    }

    /// Returns the number of frames, and their verdicts, of which only the rejects are left to carry out.
    pub fn receive(&mut self, inspect: &mut Inspect<'_>, polls_busily: bool) -> (usize, Vec<Verdict>) {
        if self.inlet.received.waiting() == 0 && (polls_busily || self.inlet.fill.needs_wakeup()) {
            // The call only makes the driver work. An error means that the interface is down.
            let _ = recv(self.inlet.socket.as_fd().as_raw_fd(), &mut [], MsgFlags::MSG_DONTWAIT);
        }
        let mut parts: Parts = self.inlet.received.peek().take(MOST_ARRIVALS).collect();
        parts.truncate(parts.iter().rposition(|part| !is_continued(part)).map_or(0, |last| last + 1));
        let mut verdicts = Vec::new();
        if !parts.is_empty() {
            self.inlet.received.pop(parts.len());
            verdicts = self.lend(&parts, inspect);
            self.carry_out(&parts, &verdicts);
        }
        self.transmit();
        (frames(&parts).count(), verdicts)
    }

    fn lend(&self, parts: &[xdp_desc], inspect: &mut Inspect<'_>) -> Vec<Verdict> {
        // SAFETY: a received buffer is ours until it is pushed to a ring, which is after `inspect` has returned.
        let bytes = |part: &xdp_desc| unsafe { self.memory.part(part.addr as usize, part.len as usize).as_ref() };
        let join = |frame: &[xdp_desc]| frame.iter().map(bytes).collect::<Vec<_>>().concat();
        let joined: Vec<Vec<u8>> = frames(parts).filter(|frame| frame.len() > 1).map(join).collect();
        let (mut joined, time) = (joined.iter(), now());
        let arrival = |frame: &[xdp_desc]| {
            let data = match frame {
                [whole] => bytes(whole),
                _ => joined.next().map(Vec::as_slice).unwrap_or_default(),
            };
            Arrival { frame: Frame::new(data, LinkType::ETHERNET, time, 0), checksum: ChecksumStatus::Unknown }
        };
        inspect(&frames(parts).map(arrival).collect::<Arrivals>())
    }

    fn carry_out(&mut self, parts: &[xdp_desc], verdicts: &[Verdict]) {
        let Some(outlet) = &mut self.outlet else {
            return self.inlet.fill.push(parts.iter().map(|part| part.addr));
        };
        let (mut onward, mut spent, room) = (Parts::new(), Parts::new(), outlet.sending.room() as usize);
        let mut verdicts = verdicts.iter().peekable();
        for (number, frame) in (0..).zip(frames(parts)) {
            let verdict = verdicts.next_if(|verdict| verdict.number == number);
            if verdict.is_some_and(|verdict| verdict.drop) {
                spent.extend_from_slice(frame);
            } else if onward.len() + frame.len() > room {
                spent.extend_from_slice(frame);
                self.unsent += 1;
            } else {
                if let Some(changed) = verdict.and_then(|verdict| verdict.changed.as_deref()) {
                    overwrite(&self.memory, frame, changed);
                }
                onward.extend_from_slice(frame);
            }
        }
        outlet.sending.push(onward);
        self.inlet.fill.push(spent.iter().map(|part| part.addr));
    }

    /// Has the kernel send what waits, and takes back the buffers that it is done with.
    fn transmit(&mut self) {
        let Some(outlet) = &mut self.outlet else { return };
        let mut waiting = outlet.sending.waiting();
        // In copy mode each call sends a few frames, and stops at one that the interface refuses.
        while waiting > 0 && outlet.sending.needs_wakeup() {
            let result = send(outlet.socket.as_fd().as_raw_fd(), &[], MsgFlags::MSG_DONTWAIT);
            self.unsent += u64::from(result == Err(Errno::EBUSY));
            let left = outlet.sending.waiting();
            waiting = if left < waiting { left } else { 0 };
        }
        let completed = outlet.completed.waiting() as usize;
        if completed > 0 {
            self.inlet.fill.push(outlet.completed.peek().take(completed));
            outlet.completed.pop(completed);
        }
    }

    /// Whether frames wait for the peer to take them, which no descriptor will announce.
    pub fn has_backlog(&self) -> bool {
        self.outlet.as_ref().is_some_and(|outlet| outlet.sending.waiting() > 0)
    }

    pub fn take_losses(&mut self) -> Losses {
        let total = drops(&self.inlet.socket).unwrap_or(self.counted_drops);
        let ring = total.saturating_sub(std::mem::replace(&mut self.counted_drops, total));
        Losses { ring, unsent: std::mem::take(&mut self.unsent), ..Losses::default() }
    }
}

fn overwrite(memory: &Mapping, frame: &[xdp_desc], mut bytes: &[u8]) {
    for part in frame {
        // SAFETY: the buffer is ours, and is no longer lent.
        let place = unsafe { memory.part(part.addr as usize, part.len as usize).as_mut() };
        if let Some(piece) = bytes.split_off(..place.len()) {
            place.copy_from_slice(piece);
        }
    }
}
