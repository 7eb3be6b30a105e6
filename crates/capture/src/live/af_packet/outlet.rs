//! Sends frames, a batch to a system call.
#![allow(unsafe_code)]

use std::io::IoSlice;
use std::os::fd::{AsFd, AsRawFd};

use nix::errno::Errno;

use super::socket::Socket;
use crate::live::PerFrame;

/// `struct virtio_net_hdr`: what is left for a card to do to a frame. Passing it on lets a frame that the kernel has
/// merged, or has yet to checksum, be forwarded as it is.
#[derive(Clone, Copy, Debug, Default)]
pub struct Offload(pub [u8; Self::SIZE]);

impl Offload {
    pub const SIZE: usize = 10;
    const FLAGS: usize = 0;
    const HEADER_LENGTH: usize = 2;
    const CHECKSUM_START: usize = 6;

    /// For a frame whose checksums have been filled in.
    pub fn summed(mut self) -> Self {
        self.0[Self::FLAGS] = 0;
        self
    }

    /// The kernel copies that many bytes out of a ring, which is cheaper than pinning its page for them.
    pub fn with_header_of(mut self, length: u16) -> Self {
        self.0[Self::HEADER_LENGTH..][..2].copy_from_slice(&length.to_ne_bytes());
        self
    }

    /// For a frame whose link header has grown.
    pub fn shift(&mut self, bytes: u16) {
        let field = &mut self.0[Self::CHECKSUM_START..][..2];
        let start = u16::from_ne_bytes([field[0], field[1]]);
        field.copy_from_slice(&start.saturating_add(bytes).to_ne_bytes());
    }
}

pub struct Outgoing<'a> {
    /// The sockets of a pair expect one, and no others do.
    pub(super) offload: Option<Offload>,
    pub(super) frame: &'a [u8],
}

impl<'a> Outgoing<'a> {
    pub fn new(frame: &'a [u8], offload: Offload) -> Self {
        Self { offload: Some(offload), frame }
    }

    pub fn bare(frame: &'a [u8]) -> Self {
        Self { offload: None, frame }
    }

    fn parts(&self) -> [IoSlice<'_>; 2] {
        [self.offload.as_ref().map_or(&[][..], |offload| &offload.0), self.frame].map(IoSlice::new)
    }
}

/// Returns how many frames the interface would not take. It never waits for room, which would hold up the other way.
pub fn send_all(socket: &Socket, frames: &[Outgoing<'_>]) -> u64 {
    let mut parts: PerFrame<_> = frames.iter().map(Outgoing::parts).collect();
    let message = |parts: &mut [IoSlice<'_>; 2]| {
        // SAFETY: zeros are a valid header: no address, no data and no control messages.
        let mut message: libc::mmsghdr = unsafe { std::mem::zeroed() };
        (message.msg_hdr.msg_iov, message.msg_hdr.msg_iovlen) = (parts.as_mut_ptr().cast(), parts.len() as _);
        message
    };
    let mut messages: PerFrame<_> = parts.iter_mut().map(message).collect();
    let (mut rest, mut unsent) = (&mut messages[..], 0);
    while !rest.is_empty() {
        let (descriptor, flags) = (socket.as_fd().as_raw_fd(), libc::MSG_DONTWAIT as _);
        // SAFETY: each header points to slices that outlive the call, and an `IoSlice` is laid out as an `iovec`.
        let done = match Errno::result(unsafe { libc::sendmmsg(descriptor, rest.as_mut_ptr(), rest.len() as _, flags) })
        {
            Ok(count) => count as usize,
            Err(Errno::EINTR) => 0,
            Err(_) => {
                unsent += 1;
                1
            }
        };
        rest = &mut rest[done..];
    }
    unsent
}
