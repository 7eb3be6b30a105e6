//! One thread's share of an interface's queues.

use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Arc;
use std::time::{Duration, Instant};

use nix::sys::epoll::{Epoll, EpollCreateFlags, EpollEvent, EpollFlags};

use super::attachment::Attachment;
use super::lane::Lane;
use crate::live::af_packet::outlet::{Outgoing, send_all};
use crate::live::{Inspect, Losses, Source};

/// How long busy polling goes on after the last frame. Then interrupts take over, so an idle sensor costs nothing.
const BUSY_AFTER_FRAME: Duration = Duration::from_millis(10);

pub struct Queues {
    lanes: Vec<Lane>,
    /// Readable when any lane is.
    readiness: Epoll,
    own: Arc<Attachment>,
    peer: Option<Arc<Attachment>>,
    may_poll_busily: bool,
    /// Set while frames are coming.
    last_frame: Option<Instant>,
    unsent: u64,
}

impl Queues {
    pub fn new(
        lanes: Vec<Lane>,
        own: Arc<Attachment>,
        peer: Option<Arc<Attachment>>,
        may_poll_busily: bool,
    ) -> io::Result<Self> {
        let readiness = Epoll::new(EpollCreateFlags::EPOLL_CLOEXEC)?;
        // A lone socket is waited on directly, which spares the kernel a step for every frame.
        for lane in lanes.iter().filter(|_| lanes.len() > 1) {
            readiness.add(&lane.inlet.socket, EpollEvent::new(EpollFlags::EPOLLIN, 0))?;
        }
        Ok(Self { lanes, readiness, own, peer, may_poll_busily, last_frame: None, unsent: 0 })
    }
}

impl Source for Queues {
    fn receive(&mut self, inspect: &mut Inspect<'_>) -> io::Result<usize> {
        let mut total = 0;
        for lane in &mut self.lanes {
            let (count, verdicts) = lane.receive(inspect, self.may_poll_busily && self.last_frame.is_some());
            total += count;
            for reject in verdicts.iter().flat_map(|verdict| &verdict.rejects) {
                let way = self.peer.as_ref().filter(|_| !reject.to_sender).unwrap_or(&self.own);
                self.unsent += send_all(&way.sender, &[Outgoing::bare(&reject.frame)]);
            }
        }
        self.last_frame = if total > 0 {
            Some(Instant::now())
        } else {
            self.last_frame.filter(|last| last.elapsed() < BUSY_AFTER_FRAME)
        };
        Ok(total)
    }

    fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        if self.last_frame.is_some() && (self.may_poll_busily || self.lanes.iter().any(Lane::has_backlog)) {
            return None;
        }
        Some(match &self.lanes[..] {
            [lane] => lane.inlet.socket.as_fd(),
            _ => self.readiness.0.as_fd(),
        })
    }

    fn take_losses(&mut self) -> Losses {
        let mut losses = Losses { unsent: std::mem::take(&mut self.unsent), ..Losses::default() };
        self.lanes.iter_mut().for_each(|lane| losses += lane.take_losses());
        losses
    }

    fn stop(&mut self) {
        self.own.detach();
    }
}
