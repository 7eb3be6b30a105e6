//! The receive ring. In version 2 the kernel hands over each frame by itself, in a slot of fixed size. In version 3 it
//! hands over a block of frames when that is full or its time is up.
#![allow(unsafe_code)]

use std::io;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use libc::{SOL_PACKET, tpacket_block_desc, tpacket2_hdr, tpacket3_hdr};
use nix::sys::mman::MapFlags;
use wire::{Frame, LinkType, Timestamp};

use super::outlet::Offload;
use super::socket::{Device, Socket};
use crate::live::mapping::Mapping;
use crate::live::unclaimed::Unclaimed;
use crate::live::{Arrival, Arrivals, ChecksumStatus, MOST_ARRIVALS, PerFrame};

const TAG_SIZE: usize = 4;
const MAC_ADDRESSES: usize = 12;
/// What a slot holds besides the MTU: the kernel's headers, room for a tag, and a link header with tags of its own.
const SLOT_OVERHEAD: usize = 128;
const SLOT_ALIGNMENT: usize = 64;
/// A block of version 3 must hold the longest frame that the kernel merges, which is 64 KiB.
const SMALLEST_BLOCK: usize = 128 << 10;
/// The kernel fills one block while we read another.
const FEWEST_BLOCKS: usize = 2;
/// Older kernels time blocks by their tick.
const LONGEST_JIFFY: Duration = Duration::from_millis(10);

#[derive(Clone, Copy, Debug)]
pub struct RingSettings {
    /// How many frames of the interface's MTU it holds.
    pub frames: u32,
    pub block_size: u32,
    /// How long a block of version 3 may stay open. `None` selects version 2.
    pub block_timeout: Option<Duration>,
    /// Whether to lock it in memory.
    pub locked: bool,
}

pub struct Ring {
    memory: Mapping,
    blocks: usize,
    block_size: usize,
    slot_size: usize,
    block_timeout: Option<Duration>,
    link: LinkType,
    has_offloads: bool,
    unclaimed: Unclaimed,
    /// The slot or the block to read next.
    next: usize,
    /// Of a block that is partly read: the offset of its next frame, and how many are left.
    rest_of_block: (usize, u32),
    /// Holds the frames of a batch that were too long for their slots.
    long_frames: Vec<Vec<u8>>,
}

/// What both versions say of a frame.
struct Header {
    status: u32,
    /// Its first byte, which follows room for a tag.
    start: *mut u8,
    length: usize,
    wire_length: u32,
    time: Timestamp,
    /// The protocol and the value of a VLAN tag that was taken out of it.
    tag: [u16; 2],
}

#[derive(Default)]
struct Loan<'a> {
    arrivals: Arrivals<'a>,
    offloads: PerFrame<Offload>,
}

impl Ring {
    /// With `has_offloads`, frames come with their [`Offload`], and must be sent with one.
    pub fn map(
        socket: &Socket,
        device: &Device,
        settings: &RingSettings,
        has_offloads: bool,
        unclaimed: Unclaimed,
    ) -> io::Result<Self> {
        let slot_size = (device.mtu + SLOT_OVERHEAD).next_multiple_of(SLOT_ALIGNMENT);
        let block_size = (settings.block_size as usize).max(SMALLEST_BLOCK).max(slot_size).next_power_of_two();
        // Loopback's MTU is 64 KiB, and its rings would otherwise take gigabytes.
        let usual_size = if device.is_loopback { libc::ETH_FRAME_LEN as usize + SLOT_OVERHEAD } else { slot_size };
        let blocks = (settings.frames as usize).div_ceil(block_size / usual_size).max(FEWEST_BLOCKS);
        let length = blocks.checked_mul(block_size).filter(|&length| u32::try_from(length).is_ok());
        let length = length.ok_or_else(|| io::Error::other("a ring must be under 4 GiB: lower ring-size"))?;

        let version = match settings.block_timeout {
            Some(_) => libc::tpacket_versions::TPACKET_V3,
            None => libc::tpacket_versions::TPACKET_V2,
        };
        socket.set(SOL_PACKET, libc::PACKET_VERSION, &(version as u32))?;
        socket.set(SOL_PACKET, libc::PACKET_RESERVE, &(TAG_SIZE as u32))?;
        socket.set(SOL_PACKET, libc::PACKET_COPY_THRESH, &1_u32)?;
        if has_offloads {
            socket.set(SOL_PACKET, libc::PACKET_VNET_HDR, &1_u32)?;
        }
        let request = libc::tpacket_req3 {
            tp_block_size: block_size as u32,
            tp_block_nr: blocks as u32,
            tp_frame_size: slot_size as u32,
            tp_frame_nr: (blocks * (block_size / slot_size)) as u32,
            tp_retire_blk_tov: settings.block_timeout.map_or(0, |timeout| timeout.as_millis() as u32),
            tp_sizeof_priv: 0,
            tp_feature_req_word: 0,
        };
        socket.set(SOL_PACKET, libc::PACKET_RX_RING, &request)?;
        let flags = if settings.locked { MapFlags::MAP_LOCKED } else { MapFlags::empty() };
        Ok(Self {
            memory: Mapping::of_socket(socket, 0, length, flags)?,
            blocks,
            block_size,
            slot_size,
            block_timeout: settings.block_timeout,
            link: device.link,
            has_offloads,
            unclaimed,
            next: 0,
            rest_of_block: (0, 0),
            long_frames: Vec::new(),
        })
    }

    /// Shows `borrower` the waiting frames, if any, and then gives their room back. Returns how many there were.
    pub fn lend(&mut self, socket: &Socket, borrower: impl FnOnce(&[Arrival<'_>], &[Offload])) -> usize {
        if self.block_timeout.is_some() { self.lend_from_block(borrower) } else { self.lend_slots(socket, borrower) }
    }

    /// Gives the kernel time to hand over a block that will not fill.
    pub fn wait_for_last_block(&self) {
        std::thread::sleep(self.block_timeout.map_or(Duration::ZERO, |timeout| (timeout + LONGEST_JIFFY) * 2));
    }

    fn lend_from_block(&mut self, borrower: impl FnOnce(&[Arrival<'_>], &[Offload])) -> usize {
        let mut loan = Loan::default();
        // SAFETY: `next` is below `blocks`. Once its status says so, a block is ours until we change that, and the
        // kernel keeps the offsets in it within it. The loan ends before the status changes.
        unsafe {
            let block = self.memory.start().as_ptr().add(self.next * self.block_size);
            let summary = &raw mut (*block.cast::<tpacket_block_desc>()).hdr.bh1;
            let status = AtomicU32::from_ptr(&raw mut (*summary).block_status);
            if status.load(Ordering::Acquire) & libc::TP_STATUS_USER == 0 {
                return 0;
            }
            let (mut offset, mut left) = match self.rest_of_block {
                (_, 0) => ((*summary).offset_to_first_pkt as usize, (*summary).num_pkts),
                rest => rest,
            };
            while left > 0 && loan.arrivals.len() < MOST_ARRIVALS {
                let header = block.add(offset).cast::<tpacket3_hdr>().read();
                let common = Header {
                    status: header.tp_status,
                    start: block.add(offset + usize::from(header.tp_mac)),
                    length: header.tp_snaplen as usize,
                    wire_length: header.tp_len,
                    time: Timestamp::new(header.tp_sec.into(), header.tp_nsec / 1000),
                    tag: [header.hv1.tp_vlan_tpid, header.hv1.tp_vlan_tci as u16],
                };
                self.add(&mut loan, common);
                (offset, left) = (offset + header.tp_next_offset as usize, left - 1);
            }
            if !loan.arrivals.is_empty() {
                borrower(&loan.arrivals, &loan.offloads);
            }
            self.rest_of_block = (offset, left);
            if left == 0 {
                status.store(libc::TP_STATUS_KERNEL, Ordering::Release);
                self.next = (self.next + 1) % self.blocks;
            }
        }
        loan.arrivals.len()
    }

    fn lend_slots(&mut self, socket: &Socket, borrower: impl FnOnce(&[Arrival<'_>], &[Offload])) -> usize {
        let per_block = self.block_size / self.slot_size;
        let slots = self.blocks * per_block;
        let mut loan = Loan::default();
        let mut statuses = PerFrame::<&AtomicU32>::new();
        while statuses.len() < MOST_ARRIVALS.min(slots) {
            // SAFETY: `next` is below `slots`. Once its status says so, a slot is ours until we change that, and its frame
            // lies within it. The loan ends before the status changes, and before `long_frames` is cleared.
            unsafe {
                let offset = self.next / per_block * self.block_size + self.next % per_block * self.slot_size;
                let slot = self.memory.start().as_ptr().add(offset);
                let status = AtomicU32::from_ptr(slot.cast());
                if status.load(Ordering::Acquire) & libc::TP_STATUS_USER == 0 {
                    break;
                }
                let header = slot.cast::<tpacket2_hdr>().read();
                let mut common = Header {
                    status: header.tp_status,
                    start: slot.add(header.tp_mac.into()),
                    length: header.tp_snaplen as usize,
                    wire_length: header.tp_len,
                    time: Timestamp::new(header.tp_sec.into(), header.tp_nsec / 1000),
                    tag: [header.tp_vlan_tpid, header.tp_vlan_tci],
                };
                if header.tp_status & libc::TP_STATUS_COPY != 0 {
                    self.fetch_long_frame(socket, &mut common);
                }
                self.add(&mut loan, common);
                statuses.push(status);
            }
            self.next = if self.next + 1 == slots { 0 } else { self.next + 1 };
        }
        if !statuses.is_empty() {
            borrower(&loan.arrivals, &loan.offloads);
        }
        statuses.iter().for_each(|status| status.store(libc::TP_STATUS_KERNEL, Ordering::Release));
        self.long_frames.clear();
        statuses.len()
    }

    /// Points the header to a whole copy of its frame, which the kernel has queued on the socket.
    #[cold]
    fn fetch_long_frame(&mut self, socket: &Socket, header: &mut Header) {
        let start = TAG_SIZE + if self.has_offloads { Offload::SIZE } else { 0 };
        let mut buffer = vec![0; start + header.wire_length as usize];
        if socket.receive(&mut buffer[TAG_SIZE..]) == Some(buffer.len() - TAG_SIZE) {
            (header.start, header.length) = (buffer.as_mut_ptr().wrapping_add(start), header.wire_length as usize);
            self.long_frames.push(buffer);
        }
    }

    /// Puts the frame's VLAN tag back, and adds it to the loan.
    ///
    /// # Safety
    /// The frame and the room before it must be ours for as long as the loan lasts.
    #[inline]
    unsafe fn add(&self, loan: &mut Loan<'_>, mut header: Header) {
        let has_tag = header.status & libc::TP_STATUS_VLAN_VALID != 0
            && self.link == LinkType::ETHERNET
            && header.length >= MAC_ADDRESSES;
        // SAFETY: the caller vouches for the frame, and for the offload header and the reserved bytes before it.
        let data = unsafe {
            if self.has_offloads {
                let mut offload = Offload(header.start.sub(Offload::SIZE).cast::<[u8; Offload::SIZE]>().read());
                offload.shift(if has_tag { TAG_SIZE as u16 } else { 0 });
                loan.offloads.push(offload);
            }
            if has_tag {
                let start = header.start.sub(TAG_SIZE);
                start.copy_from(header.start, MAC_ADDRESSES);
                start.add(MAC_ADDRESSES).cast::<[[u8; 2]; 2]>().write(header.tag.map(u16::to_be_bytes));
                (header.start, header.length) = (start, header.length + TAG_SIZE);
                header.wire_length += TAG_SIZE as u32;
            }
            std::slice::from_raw_parts(header.start, header.length)
        };
        if has_tag {
            self.unclaimed.note(data);
        }
        let is_trusted = header.status & (libc::TP_STATUS_CSUM_VALID | libc::TP_STATUS_CSUMNOTREADY) != 0;
        loan.arrivals.push(Arrival {
            frame: Frame { data, wire_length: header.wire_length, time: header.time, link: self.link, number: 0 },
            checksum: if is_trusted { ChecksumStatus::Trusted } else { ChecksumStatus::Unknown },
        });
    }
}
