//! A packet socket and its options.
#![allow(unsafe_code)]

use std::ffi::c_int;
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};

use libc::{SOL_PACKET, SOL_SOCKET, sock_filter};
use nix::errno::Errno;
use nix::sys::socket::{AddressFamily, MsgFlags, SockFlag, SockType, recv, socket};
use wire::LinkType;

use crate::live::classic;
use crate::live::system::Status;

/// What a socket needs to know of its interface.
pub struct Device {
    pub index: u32,
    pub mtu: usize,
    /// Raw IP for whatever is not Ethernet: the kernel takes its header off.
    pub link: LinkType,
    pub is_loopback: bool,
}

impl Device {
    pub fn find(name: &str) -> io::Result<Self> {
        let missing = || io::Error::new(io::ErrorKind::NotFound, format!("there is no interface named {name}"));
        let status = Status::of(name)?.ok_or_else(missing)?;
        let is_loopback = status.hardware == libc::ARPHRD_LOOPBACK;
        let link =
            if is_loopback || status.hardware == libc::ARPHRD_ETHER { LinkType::ETHERNET } else { LinkType::RAW };
        Ok(Self { index: status.index, mtu: mtu(name)?, link, is_loopback })
    }
}

fn mtu(name: &str) -> io::Result<usize> {
    let any = socket(AddressFamily::Unix, SockType::Datagram, SockFlag::SOCK_CLOEXEC, None)?;
    // SAFETY: zeros are a valid request, the name in it stays terminated, and SIOCGIFMTU fills in the member that is read.
    unsafe {
        let mut request: libc::ifreq = std::mem::zeroed();
        request.ifr_name[..libc::IFNAMSIZ - 1].iter_mut().zip(name.bytes()).for_each(|(to, byte)| *to = byte as _);
        Errno::result(libc::ioctl(any.as_raw_fd(), libc::SIOCGIFMTU as _, &mut request))?;
        Ok(request.ifr_ifru.ifru_mtu as usize)
    }
}

pub struct Socket(OwnedFd);

impl Socket {
    /// It refuses every frame until it is given a filter.
    pub fn new(device: &Device, buffer_size: u32) -> io::Result<Self> {
        let kind = if device.link == LinkType::ETHERNET { SockType::Raw } else { SockType::Datagram };
        let this = Self(socket(AddressFamily::Packet, kind, SockFlag::SOCK_CLOEXEC, None)?);
        this.set_filter(&[classic::REFUSE])?;
        for (forced, capped) in [(libc::SO_RCVBUFFORCE, libc::SO_RCVBUF), (libc::SO_SNDBUFFORCE, libc::SO_SNDBUF)] {
            // Going past the system's limit takes CAP_NET_ADMIN, which capture does not otherwise need.
            this.set(SOL_SOCKET, forced, &buffer_size).or_else(|_| this.set(SOL_SOCKET, capped, &buffer_size))?;
        }
        Ok(this)
    }

    /// The interface is promiscuous for as long as the socket lives, so there is nothing to undo after a crash.
    pub fn bind(&self, device: &Device, promiscuous: bool) -> io::Result<()> {
        self.bind_for(device, libc::ETH_P_ALL as u16)?;
        if promiscuous {
            let (mr_ifindex, mr_type) = (device.index as c_int, libc::PACKET_MR_PROMISC as u16);
            let request = libc::packet_mreq { mr_ifindex, mr_type, mr_alen: 0, mr_address: [0; 8] };
            self.set(SOL_PACKET, libc::PACKET_ADD_MEMBERSHIP, &request)?;
        }
        Ok(())
    }

    /// It then receives nothing.
    pub fn bind_to_send(&self, device: &Device) -> io::Result<()> {
        self.bind_for(device, 0)
    }

    fn bind_for(&self, device: &Device, protocol: u16) -> io::Result<()> {
        let address = libc::sockaddr_ll {
            sll_family: libc::AF_PACKET as u16,
            sll_protocol: protocol.to_be(),
            sll_ifindex: device.index as c_int,
            sll_hatype: 0,
            sll_pkttype: 0,
            sll_halen: 0,
            sll_addr: [0; 8],
        };
        // SAFETY: the pointer and the length are those of a live address.
        Errno::result(unsafe {
            libc::bind(self.0.as_raw_fd(), (&raw const address).cast(), size_of_val(&address) as _)
        })?;
        Ok(())
    }

    pub fn set_filter(&self, program: &[sock_filter]) -> io::Result<()> {
        self.set_program(SOL_SOCKET, libc::SO_ATTACH_FILTER, program)
    }

    pub fn set_program(&self, level: c_int, name: c_int, program: &[sock_filter]) -> io::Result<()> {
        let len = u16::try_from(program.len()).ok().filter(|&length| c_int::from(length) <= libc::BPF_MAXINSNS);
        let len = len.ok_or_else(|| io::Error::other("the filter is too long for the kernel"))?;
        self.set(level, name, &libc::sock_fprog { len, filter: program.as_ptr().cast_mut() })
    }

    pub fn set<T>(&self, level: c_int, name: c_int, value: &T) -> io::Result<()> {
        let (pointer, length) = (std::ptr::from_ref(value).cast(), size_of::<T>() as _);
        // SAFETY: the pointer and the length are those of a live value, which the kernel only reads.
        Errno::result(unsafe { libc::setsockopt(self.0.as_raw_fd(), level, name, pointer, length) })?;
        Ok(())
    }

    /// The first words of an option.
    pub fn get<const N: usize>(&self, level: c_int, name: c_int) -> io::Result<[u32; N]> {
        let mut words = [0; N];
        let mut length = size_of_val(&words) as _;
        // SAFETY: the kernel writes no more than `length` bytes, and any bytes are valid words.
        Errno::result(unsafe {
            libc::getsockopt(self.0.as_raw_fd(), level, name, words.as_mut_ptr().cast(), &mut length)
        })?;
        Ok(words)
    }

    /// The frames for which the ring had no room since the last call.
    pub fn take_drops(&self) -> u64 {
        self.get(SOL_PACKET, libc::PACKET_STATISTICS).map_or(0, |[_packets, drops]| drops.into())
    }

    /// An interface that goes down leaves an error, which wakes `poll` and fails the next call until it is read.
    pub fn clear_error(&self) {
        let _ = self.get::<1>(SOL_SOCKET, libc::SO_ERROR);
    }

    /// Takes the next frame that was too long for the ring, and returns its length.
    pub fn receive(&self, buffer: &mut [u8]) -> Option<usize> {
        loop {
            match recv(self.0.as_raw_fd(), buffer, MsgFlags::MSG_DONTWAIT) {
                Err(Errno::ENETDOWN | Errno::EINTR) => {}
                result => return result.ok(),
            }
        }
    }
}

impl From<OwnedFd> for Socket {
    fn from(descriptor: OwnedFd) -> Self {
        Self(descriptor)
    }
}

impl AsFd for Socket {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
