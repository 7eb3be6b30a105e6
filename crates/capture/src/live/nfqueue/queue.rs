//! The socket of one queue.
//!
//! The kernel counts no packet that `fail-open` lets through. But it numbers each before it finds the socket full, so
//! the socket is made the queue's only limit, and loss is read from the numbers.

use std::ffi::c_int;
use std::fs::File;
use std::io::{self, IoSliceMut, Read, Seek};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};

use nix::errno::Errno;
use nix::sys::socket::{
    AddressFamily, MsgFlags, MultiHeaders, SockFlag, SockProtocol, SockType, recv, recvmmsg, send, setsockopt, socket,
    sockopt,
};

use super::NfQueue;
use super::message::{self, LONGEST_PACKET, Message, Queued};
use super::verdicts::Ruling;
use crate::live::PerFrame;

/// A line for each queue: its number, owner, length, copy mode and range, two counts of drops, and its last packet's id.
const STATUS: &str = "/proc/thread-self/net/netfilter/nfnetlink_queue";
/// Verdicts are sent once they take this much, which leaves room for the longest in a socket's usual buffer.
const MOST_VERDICT_BYTES: usize = 64 << 10;

pub(super) struct Queue {
    number: u16,
    socket: OwnedFd,
    /// Opened while there is still the privilege to. Without it, loss is noticed only when the next packet comes.
    status: Option<File>,
    /// That of the last packet that is accounted for.
    last_id: u32,
    missed: u64,
    /// After `stop`, how many more packets are taken. A queue cannot be closed to new ones and keep the old.
    allowance: Option<u32>,
}

impl Queue {
    pub fn bind(settings: &NfQueue, number: u16) -> io::Result<Self> {
        let socket = configured(settings, number).map_err(|error| {
            let hint = if error == Errno::EPERM { ", which another program may have" } else { "" };
            io::Error::new(io::Error::from(error).kind(), format!("cannot bind queue {number}{hint}: {}", error.desc()))
        })?;
        Ok(Self { number, socket, status: File::open(STATUS).ok(), last_id: 0, missed: 0, allowance: None })
    }

    /// Takes up to one packet for each slot.
    pub fn receive<'a>(&mut self, slots: impl Iterator<Item = &'a mut [u8]>) -> io::Result<PerFrame<Queued<'a>>> {
        let mut slots: PerFrame<_> = slots.take(self.allowance.map_or(usize::MAX, |left| left as usize)).collect();
        let lengths: PerFrame<usize> = loop {
            let mut headers = MultiHeaders::<()>::preallocate(slots.len(), None);
            let mut parts: Vec<_> = slots.iter_mut().map(|slot| [IoSliceMut::new(slot)]).collect();
            match recvmmsg(self.socket.as_raw_fd(), &mut headers, parts.iter_mut(), MsgFlags::MSG_DONTWAIT, None) {
                Ok(datagrams) => break datagrams.map(|datagram| datagram.bytes).collect(),
                Err(Errno::EAGAIN) => break PerFrame::new(),
                // The first says only that some packets found no room.
                Err(Errno::ENOBUFS | Errno::EINTR) => {}
                Err(error) => return Err(error.into()),
            }
        };
        let mut packets = PerFrame::new();
        for (slot, length) in slots.into_iter().zip(lengths) {
            match slot.get(..length).and_then(message::read) {
                Some(Message::Packet(packet)) => packets.push(packet),
                // The kernel drops the waiting packets of an interface that goes down.
                Some(Message::Refusal(Errno::ENOENT)) | None => {}
                Some(Message::Refusal(error)) => {
                    return Err(io::Error::other(format!("queue {} refused a verdict: {}", self.number, error.desc())));
                }
            }
        }
        packets.iter().for_each(|packet| self.missed += self.advance(packet.id).saturating_sub(1));
        self.allowance = self.allowance.map(|left| left.saturating_sub(packets.len() as u32));
        Ok(packets)
    }

    /// Gives the packets of the last batch their verdicts.
    pub fn answer(&self, rulings: &[Ruling<'_>]) -> io::Result<()> {
        let mut runs = rulings.chunk_by(Ruling::is_covered_by).filter_map(<[_]>::last).peekable();
        let mut out = Vec::new();
        while let Some(ruling) = runs.next() {
            ruling.write(self.number, &mut out);
            if runs.peek().is_none() || out.len() >= MOST_VERDICT_BYTES {
                send(self.socket.as_raw_fd(), &std::mem::take(&mut out), MsgFlags::empty())?;
            }
        }
        Ok(())
    }

    /// The packets since the last call that were not received, and never will be.
    pub fn take_missed(&mut self) -> u64 {
        if let Some((_, last_id)) = self.status().filter(|&(waiting, _)| waiting == 0 || self.allowance == Some(0)) {
            self.missed += self.advance(last_id);
        }
        std::mem::take(&mut self.missed)
    }

    pub fn stop(&mut self) {
        self.allowance = self.status().map(|(waiting, _)| waiting);
    }

    /// How many packets wait, and the id of the last that came.
    fn status(&mut self) -> Option<(u32, u32)> {
        let (file, mut text) = (self.status.as_mut()?, String::new());
        file.rewind().and_then(|()| file.read_to_string(&mut text)).ok()?;
        text.lines().find_map(|line| {
            match line.split_whitespace().map_while(|word| word.parse().ok()).collect::<Vec<u32>>()[..] {
                [number, _, waiting, _, _, _, _, last_id, ..] if number == self.number.into() => {
                    Some((waiting, last_id))
                }
                _ => None,
            }
        })
    }

    /// Accounts for the packets up to `id`, and says how many they are. The status may have been ahead of one.
    fn advance(&mut self, id: u32) -> u64 {
        let Ok(count) = u64::try_from(id.wrapping_sub(self.last_id).cast_signed()) else { return 0 };
        self.last_id = id;
        count
    }
}

impl AsFd for Queue {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }
}

/// One request binds the socket and configures the queue, so that no packet comes without its bytes.
fn configured(settings: &NfQueue, number: u16) -> nix::Result<OwnedFd> {
    let socket = socket(AddressFamily::Netlink, SockType::Raw, SockFlag::SOCK_CLOEXEC, SockProtocol::NetlinkNetFilter)?;
    // A container's root may not go past the system's limit.
    setsockopt(&socket, sockopt::RcvBufForce, &settings.buffer_size)
        .or_else(|_| setsockopt(&socket, sockopt::RcvBuf, &settings.buffer_size))?;
    let range = [&(LONGEST_PACKET as u32).to_be_bytes()[..], &[libc::NFQNL_COPY_PACKET as u8]].concat();
    let fail_open = |is_on: bool| (c_int::from(is_on) * libc::NFQA_CFG_F_FAIL_OPEN).to_be_bytes();
    let attributes = [
        (libc::NFQA_CFG_CMD, &[libc::NFQNL_CFG_CMD_BIND as u8, 0, 0, 0][..]),
        (libc::NFQA_CFG_PARAMS, &range),
        (libc::NFQA_CFG_QUEUE_MAXLEN, &u32::MAX.to_be_bytes()),
        (libc::NFQA_CFG_MASK, &fail_open(true)),
        (libc::NFQA_CFG_FLAGS, &fail_open(settings.fail_open)),
    ];
    let mut buffer = Vec::new();
    message::write(&mut buffer, libc::NFQNL_MSG_CONFIG, number, &attributes.map(Some));
    send(socket.as_raw_fd(), &buffer, MsgFlags::empty())?;
    // The kernel has dealt with the request by now, and answers only to refuse.
    let length = recv(socket.as_raw_fd(), &mut buffer, MsgFlags::MSG_DONTWAIT | MsgFlags::MSG_PEEK).unwrap_or(0);
    match buffer.get(..length).and_then(message::read) {
        Some(Message::Refusal(error)) => Err(error),
        _ => Ok(socket),
    }
}
