//! A transmit ring, from which the kernel takes a batch for less than it takes the same frames as messages.
//!
//! It has a socket of its own, since one with such a ring can send in no other way. Frames that the ring cannot take, or
//! the kernel refuses, are left to the caller.
#![allow(unsafe_code)]

use std::io;
use std::os::fd::{AsFd, AsRawFd};
use std::ptr::NonNull;
use std::sync::atomic::{AtomicU32, Ordering};

use libc::{SOL_PACKET, TP_STATUS_AVAILABLE, TP_STATUS_SEND_REQUEST, TP_STATUS_WRONG_FORMAT, tpacket2_hdr};
use nix::sys::mman::MapFlags;
use nix::sys::socket::{MsgFlags, send};

use super::outlet::{Offload, Outgoing};
use super::socket::{Device, Socket};
use crate::live::mapping::Mapping;

const SLOTS: usize = 256;
const SLOT_SIZE: usize = 2048;
/// A multiple of every size of page.
const BLOCK_SIZE: usize = 64 << 10;
const DATA_OFFSET: usize = size_of::<tpacket2_hdr>().next_multiple_of(libc::TPACKET_ALIGNMENT);
/// An Ethernet header with one VLAN tag.
const BEYOND_MTU: usize = 18;

pub struct Departures {
    socket: Socket,
    memory: Mapping,
    /// The kernel does not hold frames from a ring to the MTU.
    longest: usize,
    /// The slot that the kernel looks at next.
    next: usize,
}

impl Departures {
    pub fn open(device: &Device, buffer_size: u32) -> io::Result<Self> {
        let socket = Socket::new(device, buffer_size)?;
        socket.set(SOL_PACKET, libc::PACKET_VERSION, &(libc::tpacket_versions::TPACKET_V2 as u32))?;
        socket.set(SOL_PACKET, libc::PACKET_VNET_HDR, &1_u32)?;
        let request = libc::tpacket_req {
            tp_block_size: BLOCK_SIZE as u32,
            tp_block_nr: (SLOTS * SLOT_SIZE / BLOCK_SIZE) as u32,
            tp_frame_size: SLOT_SIZE as u32,
            tp_frame_nr: SLOTS as u32,
        };
        socket.set(SOL_PACKET, libc::PACKET_TX_RING, &request)?;
        socket.bind_to_send(device)?;
        let memory = Mapping::of_socket(&socket, 0, SLOTS * SLOT_SIZE, MapFlags::empty())?;
        let longest = (device.mtu + BEYOND_MTU).min(SLOT_SIZE - DATA_OFFSET - Offload::SIZE);
        Ok(Self { socket, memory, longest, next: 0 })
    }

    /// Sends as many of the first frames as it can, and says how many.
    pub fn send(&mut self, frames: &[Outgoing<'_>]) -> usize {
        let filled = (0..SLOTS).zip(frames).take_while(|&(ahead, frame)| self.fill(ahead, frame)).count();
        if filled == 0 {
            return 0;
        }
        // The slots show how far it got. It stops at a frame that fails, and would try that one again for ever.
        let _ = send(self.socket.as_fd().as_raw_fd(), &[], MsgFlags::MSG_DONTWAIT);
        let is_left = |ahead: &usize| {
            matches!(self.status(*ahead).load(Ordering::Acquire), TP_STATUS_SEND_REQUEST | TP_STATUS_WRONG_FORMAT)
        };
        let sent = (0..filled).find(is_left).unwrap_or(filled);
        (sent..filled).for_each(|ahead| self.status(ahead).store(TP_STATUS_AVAILABLE, Ordering::Release));
        self.next = (self.next + sent) % SLOTS;
        sent
    }

    /// Says whether there was room.
    #[inline]
    fn fill(&self, ahead: usize, &Outgoing { offload, frame }: &Outgoing<'_>) -> bool {
        if frame.len() > self.longest || self.status(ahead).load(Ordering::Acquire) != TP_STATUS_AVAILABLE {
            return false;
        }
        let (slot, offload) = (self.slot(ahead), offload.unwrap_or_default().with_header_of(frame.len() as u16));
        // SAFETY: an available slot is ours, and has room for its header, the offload state and the longest frame.
        unsafe {
            (*slot.cast::<tpacket2_hdr>().as_ptr()).tp_len = (Offload::SIZE + frame.len()) as u32;
            slot.add(DATA_OFFSET).cast().write(offload.0);
            slot.add(DATA_OFFSET + Offload::SIZE).as_ptr().copy_from_nonoverlapping(frame.as_ptr(), frame.len());
        }
        self.status(ahead).store(TP_STATUS_SEND_REQUEST, Ordering::Release);
        true
    }

    #[inline]
    fn slot(&self, ahead: usize) -> NonNull<u8> {
        self.memory.part((self.next + ahead) % SLOTS * SLOT_SIZE, SLOT_SIZE).cast()
    }

    #[inline]
    fn status(&self, ahead: usize) -> &AtomicU32 {
        // SAFETY: a slot starts with its status, which both sides access atomically.
        unsafe { self.slot(ahead).cast().as_ref() }
    }
}
