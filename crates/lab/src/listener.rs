//! Receives frames with the times at which the kernel saw them.

use std::io::{self, IoSliceMut};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::time::{Duration, SystemTime};

use nix::errno::Errno;
use nix::sys::socket::{ControlMessageOwned, MsgFlags, SockProtocol, recvmsg, setsockopt, sockopt};
use nix::sys::time::{TimeSpec, TimeVal, TimeValLike};

use crate::socket::packet_socket;

const LARGEST_FRAME: usize = 1 << 16;

/// Room for the frames that wait to be read.
const BUFFER: usize = 32 << 20;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Arrival {
    pub time: SystemTime,
    pub frame: Vec<u8>,
}

/// An AF_PACKET socket that sees the frames of one interface, in both directions.
#[derive(Debug)]
pub struct Listener {
    socket: OwnedFd,
}

impl Listener {
    /// Opens an interface of the calling thread's namespace.
    pub fn open(interface: &str) -> io::Result<Self> {
        let socket = packet_socket(interface, Some(SockProtocol::EthAll))?;
        setsockopt(&socket, sockopt::ReceiveTimestampns, &true)?;
        setsockopt(&socket, sockopt::RcvBufForce, &BUFFER)?;
        Ok(Self { socket })
    }

    /// The next frame, or nothing if none comes within `patience`.
    pub fn receive(&self, patience: Duration) -> io::Result<Option<Arrival>> {
        // A timeout of zero would mean for ever.
        let timeout = TimeVal::microseconds(patience.as_micros().clamp(1, u32::MAX.into()) as i64);
        setsockopt(&self.socket, sockopt::ReceiveTimeout, &timeout)?;
        let (mut buffer, mut control) = ([0; LARGEST_FRAME], nix::cmsg_space!(TimeSpec));
        let mut parts = [IoSliceMut::new(&mut buffer)];
        let message = match recvmsg::<()>(self.socket.as_raw_fd(), &mut parts, Some(&mut control), MsgFlags::empty()) {
            Err(Errno::EAGAIN | Errno::EINTR) => return Ok(None),
            message => message?,
        };
        let Some(ControlMessageOwned::ScmTimestampns(time)) = message.cmsgs()?.next() else {
            return Err(io::Error::other("a frame came without its time"));
        };
        let length = message.bytes;
        Ok(Some(Arrival { time: SystemTime::UNIX_EPOCH + time.into(), frame: buffer[..length].to_vec() }))
    }
}

impl AsFd for Listener {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }
}
