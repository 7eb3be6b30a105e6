//! Netfilter's queues: the kernel holds each packet until it is told its verdict.
//!
//! A source reads one or more queues. Each is a netlink socket (`queue`, `message`), and each batch of its packets is
//! answered in one system call (`verdicts`).

mod message;
mod queue;
mod verdicts;

use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Arc;
use std::time::SystemTime;

use nix::sys::epoll::{Epoll, EpollCreateFlags, EpollEvent, EpollFlags};
use wire::{Frame, LinkType, Timestamp};

use self::message::LONGEST_PACKET;
use self::queue::Queue;
pub use self::verdicts::{Mode, Policy};
use super::rejects::Router;
use super::{
    Arrival, Arrivals, ChecksumStatus, Inspect, Link, LinkState, Losses, MOST_ARRIVALS, PerFrame, Port, Source,
};

/// Room for the longest packet and all that is said about it.
const SLOT_SIZE: usize = LONGEST_PACKET + 1025;

#[derive(Clone, Debug)]
pub struct NfQueue {
    pub queues: Vec<u16>,
    pub policy: Policy,
    /// Whether a packet that finds no room is let through uninspected, and not dropped.
    pub fail_open: bool,
    /// The most packets that are inspected before any gets its verdict.
    pub batch: usize,
    /// The bytes of packets that may wait in one queue.
    pub buffer_size: usize,
}

impl NfQueue {
    /// Deals the queues among so many sources.
    pub fn open(&self, sources: usize) -> io::Result<Port> {
        let router = Arc::new(Router::new(None));
        let open = |index| {
            let numbers = self.queues.iter().skip(index).step_by(sources);
            let queues = numbers.map(|&number| Queue::bind(self, number)).collect::<io::Result<_>>()?;
            Ok(Box::new(Queues::new(self, queues, router.clone())?) as Box<dyn Source>)
        };
        Ok(Port { sources: (0..sources).map(open).collect::<io::Result<_>>()?, link: Box::new(Netfilter) })
    }
}

struct Netfilter;

impl Link for Netfilter {
    fn state(&mut self) -> LinkState {
        LinkState::Up
    }

    fn take_losses(&mut self) -> Losses {
        Losses::default()
    }
}

struct Queues {
    queues: Vec<Queue>,
    /// Readable when any of them is.
    any: Epoll,
    policy: Policy,
    slots: Vec<u8>,
    router: Arc<Router>,
    unsent: u64,
}

impl Queues {
    fn new(settings: &NfQueue, queues: Vec<Queue>, router: Arc<Router>) -> io::Result<Self> {
        let any = Epoll::new(EpollCreateFlags::EPOLL_CLOEXEC)?;
        queues.iter().try_for_each(|queue| any.add(queue, EpollEvent::new(EpollFlags::EPOLLIN, 0)))?;
        let slots = vec![0; settings.batch.clamp(1, MOST_ARRIVALS) * SLOT_SIZE];
        Ok(Self { queues, any, policy: settings.policy, slots, router, unsent: 0 })
    }
}

impl Source for Queues {
    fn receive(&mut self, inspect: &mut Inspect<'_>) -> io::Result<usize> {
        let mut count = 0;
        for queue in &mut self.queues {
            let packets = queue.receive(self.slots.chunks_mut(SLOT_SIZE))?;
            if packets.is_empty() {
                continue;
            }
            count += packets.len();
            let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
            let time = Timestamp::new(now.as_secs(), now.subsec_micros());
            // Our own rejects may come this way, and their flows are being dropped.
            let (places, arrivals): (PerFrame<u64>, Arrivals) = (0..)
                .zip(&packets)
                .filter(|(_, packet)| !self.router.has_sent(packet.data))
                .map(|(place, packet)| {
                    let frame = Frame { wire_length: packet.length, ..Frame::new(packet.data, LinkType::RAW, time, 0) };
                    (place, Arrival { frame, checksum: ChecksumStatus::Unknown })
                })
                .unzip();
            let verdicts = if arrivals.is_empty() { Vec::new() } else { inspect(&arrivals) };
            let mut pending = verdicts.iter().peekable();
            let rule = |(place, packet)| {
                self.policy.rule(packet, pending.next_if(|verdict| places.get(verdict.number as usize) == Some(&place)))
            };
            queue.answer(&(0..).zip(&packets).map(rule).collect::<PerFrame<_>>())?;
            let rejects = verdicts.iter().flat_map(|verdict| &verdict.rejects);
            self.unsent += rejects.filter(|reject| self.router.send(reject).is_err()).count() as u64;
        }
        Ok(count)
    }

    fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        Some(self.any.0.as_fd())
    }

    fn take_losses(&mut self) -> Losses {
        let ring = self.queues.iter_mut().map(Queue::take_missed).sum();
        Losses { ring, unsent: std::mem::take(&mut self.unsent), ..Losses::default() }
    }

    fn stop(&mut self) {
        self.queues.iter_mut().for_each(Queue::stop);
    }
}
