//! Bursts of frames from a queue or a ring, inspected where they lie.

use std::cell::Cell;
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::ptr;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use nix::sys::timerfd::{ClockId, Expiration, TimerFd, TimerFlags, TimerSetTimeFlags};
use wire::{Frame, LinkType};

use super::device::Devices;
use super::shim::{Buffer, Queue, Shim, View};
use crate::Verdict;
use crate::live::arrival::now;
use crate::live::{Arrival, Arrivals, ChecksumStatus, Inspect, Losses, MOST_ARRIVALS, PerFrame, Source};

/// How long an empty queue is left alone in `interrupt-mode`.
const NAP: Duration = Duration::from_micros(200);
/// How often a full transmit queue is offered the rest of a burst.
const TRANSMIT_TRIES: usize = 8;

/// A port cannot be told to stop receiving and keep what it has. No queue holds more frames than this.
const MOST_QUEUED: usize = 1 << 16;

type Burst = PerFrame<Buffer>;

/// The source that forwards into it shares it with the one that sends rejects back by it. It is locked once a burst.
pub(super) type Outlet = Arc<Mutex<Queue>>;

pub(super) struct BurstSource {
    devices: Arc<Devices>,
    /// None where the port has fewer queues than there are threads.
    inlet: Option<Queue>,
    back: Option<Outlet>,
    onward: Option<Outlet>,
    /// Wakes the thread, if it may sleep at all.
    alarm: Option<TimerFd>,
    /// How many more frames to take, once the run is ending.
    left_to_drain: Option<usize>,
    unsent: u64,
}

impl BurstSource {
    pub fn new(
        devices: Arc<Devices>,
        inlet: Option<Queue>,
        back: Option<Outlet>,
        onward: Option<Outlet>,
        may_sleep: bool,
    ) -> io::Result<Self> {
        let alarm =
            (may_sleep || inlet.is_none()).then(|| TimerFd::new(ClockId::CLOCK_MONOTONIC, TimerFlags::TFD_CLOEXEC));
        Ok(Self { devices, inlet, back, onward, alarm: alarm.transpose()?, left_to_drain: None, unsent: 0 })
    }

    fn shim(&self) -> &Shim {
        &self.devices.eal.shim
    }

    /// A pool has a cache only for threads that DPDK knows. Those of a secondary process would share the primary's.
    fn register_thread(&self) {
        thread_local!(static IS_REGISTERED: Cell<bool> = const { Cell::new(false) });
        if !IS_REGISTERED.replace(true) && !self.devices.eal.is_secondary() {
            // SAFETY: the environment has started. A refusal costs only the cache.
            unsafe { (self.shim().rte_thread_register)() };
        }
    }

    fn lend(&self, buffers: &[Buffer], views: &[View], inspect: &mut Inspect<'_>) -> Vec<Verdict> {
        let segmented = buffers.iter().zip(views).filter(|(_, view)| view.data.is_null());
        let joined: Vec<Vec<u8>> = segmented.map(|(&buffer, view)| self.join(buffer, view.length as usize)).collect();
        let (mut joined, time) = (joined.iter(), now());
        let arrival = |view: &View| {
            let data = if view.data.is_null() {
                joined.next().map(Vec::as_slice).unwrap_or_default()
            } else {
                // SAFETY: the view is of a buffer that stays ours, unchanged, until `inspect` has returned.
                unsafe { std::slice::from_raw_parts(view.data, view.length as usize) }
            };
            let checksum = if view.checksum_is_good { ChecksumStatus::Trusted } else { ChecksumStatus::Unknown };
            Arrival { frame: Frame::new(data, LinkType::ETHERNET, time, 0), checksum }
        };
        inspect(&views.iter().map(arrival).collect::<Arrivals>())
    }

    fn join(&self, buffer: Buffer, length: usize) -> Vec<u8> {
        let mut bytes = vec![0; length];
        // SAFETY: the buffer is ours, and no more than `length` bytes are written.
        unsafe { (self.shim().shim_read)(buffer, bytes.as_mut_ptr(), length) };
        bytes
    }

    /// Ends our ownership of every buffer. Returns how many frames could not be forwarded.
    fn carry_out(&self, buffers: &[Buffer], verdicts: &[Verdict]) -> usize {
        let (mut onward, mut back, mut spent) = (Burst::new(), Burst::new(), Burst::new());
        let mut verdicts = verdicts.iter().peekable();
        for (number, &buffer) in (0..).zip(buffers) {
            let verdict = verdicts.next_if(|verdict| verdict.number == number);
            let is_forwarded = self.onward.is_some() && verdict.is_none_or(|verdict| !verdict.drop);
            if is_forwarded { &mut onward } else { &mut spent }.push(buffer);
            let Some(verdict) = verdict else { continue };
            if let Some(bytes) = &verdict.changed {
                // SAFETY: the buffer is ours and no longer lent, and the shim stays within it.
                unsafe { (self.shim().shim_overwrite)(buffer, bytes.as_ptr(), bytes.len()) };
            }
            for reject in &verdict.rejects {
                let goes_back = reject.to_sender || self.onward.is_none();
                if goes_back { &mut back } else { &mut onward }.extend(self.make_frame(buffer, &reject.frame));
            }
        }
        self.transmit(self.back.as_ref(), &mut back);
        self.free(&mut spent);
        self.transmit(self.onward.as_ref(), &mut onward)
    }

    fn make_frame(&self, sibling: Buffer, bytes: &[u8]) -> Option<Buffer> {
        let length = u16::try_from(bytes.len()).ok()?;
        // SAFETY: the sibling is ours, and the pointer is to `length` bytes.
        let buffer = unsafe { (self.shim().shim_make_frame)(sibling, bytes.as_ptr(), length) };
        (!buffer.is_null()).then_some(buffer)
    }

    /// Returns how many were not taken, and frees those.
    fn transmit(&self, outlet: Option<&Outlet>, mut rest: &mut [Buffer]) -> usize {
        if let Some(outlet) = outlet.filter(|_| !rest.is_empty()) {
            let queue = outlet.lock().unwrap_or_else(PoisonError::into_inner);
            for _ in 0..TRANSMIT_TRIES {
                let count = u16::try_from(rest.len()).unwrap_or(u16::MAX);
                // SAFETY: the lock makes the queue ours, and there are `count` buffers, which we give up.
                let taken = unsafe { (self.shim().shim_transmit)(&*queue, rest.as_mut_ptr(), count) };
                rest = &mut rest[taken.into()..];
                if rest.is_empty() {
                    break;
                }
            }
        }
        self.free(rest);
        rest.len()
    }

    fn free(&self, buffers: &mut [Buffer]) {
        // SAFETY: the buffers are ours, and are not used again.
        unsafe { (self.shim().rte_pktmbuf_free_bulk)(buffers.as_mut_ptr(), buffers.len() as u32) };
    }
}

impl Source for BurstSource {
    fn receive(&mut self, inspect: &mut Inspect<'_>) -> io::Result<usize> {
        let Some(inlet) = self.inlet.as_ref().filter(|_| self.left_to_drain != Some(0)) else { return Ok(0) };
        self.register_thread();
        let mut buffers = [ptr::null_mut(); MOST_ARRIVALS];
        let mut views = [View { data: ptr::null(), length: 0, checksum_is_good: false }; MOST_ARRIVALS];
        // SAFETY: only this source reads the queue, and both arrays have the room that is named.
        let count = usize::from(unsafe {
            (self.shim().shim_receive)(inlet, buffers.as_mut_ptr(), views.as_mut_ptr(), MOST_ARRIVALS as u16)
        });
        if count > 0 {
            let verdicts = self.lend(&buffers[..count], &views[..count], inspect);
            self.unsent += self.carry_out(&buffers[..count], &verdicts) as u64;
        } else if let Some(alarm) = &self.alarm {
            alarm.set(Expiration::OneShot(NAP.into()), TimerSetTimeFlags::empty())?;
        }
        self.left_to_drain = self.left_to_drain.map(|left| left.saturating_sub(count));
        Ok(count)
    }

    fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        self.alarm.as_ref().map(AsFd::as_fd)
    }

    fn take_losses(&mut self) -> Losses {
        Losses { unsent: std::mem::take(&mut self.unsent), ..Losses::default() }
    }

    fn stop(&mut self) {
        self.left_to_drain = Some(MOST_QUEUED);
    }
}
