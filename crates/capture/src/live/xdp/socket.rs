//! Makes the AF_XDP sockets of one queue number, on one interface or on both of a pair.

use std::io;
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd};
use std::sync::Arc;

use libc::{SOL_SOCKET, SOL_XDP, xdp_desc};
use nix::errno::Errno;

use super::ring::Ring;
use super::{AfXdp, BindMode};
use crate::live::af_packet::socket::Socket;
use crate::live::mapping::Mapping;

const SO_PREFER_BUSY_POLL: libc::c_int = 69;
const SO_BUSY_POLL_BUDGET: libc::c_int = 70;

/// What a buffer holds besides the MTU: the kernel's headroom, and a link header with two tags.
const BUFFER_OVERHEAD: usize = 256 + 22;
/// The kernel takes no others.
const BUFFER_SIZES: [usize; 2] = [2048, 4096];
const HUGEPAGE_SIZE: usize = 2 << 20;

/// The buffers that the sockets of a pair share, so that a frame leaves from where it came in.
#[derive(Clone, Copy)]
pub struct Buffers {
    size: usize,
    /// Whether a frame may need several.
    pub are_chained: bool,
    /// Entries in the receive and transmit rings.
    ring_size: u32,
    /// Enough to fill a receive ring and, inline, a transmit ring as well.
    per_socket: u32,
    use_hugepages: bool,
}

impl Buffers {
    pub fn new(interfaces: &[AfXdp], mtu: usize) -> Self {
        let fitting = BUFFER_SIZES.into_iter().find(|&size| size >= mtu + BUFFER_OVERHEAD);
        let ring_size = interfaces.iter().map(|settings| settings.ring_size).max().unwrap_or(0).next_power_of_two();
        Self {
            size: fitting.unwrap_or(BUFFER_SIZES[1]),
            are_chained: fitting.is_none(),
            ring_size,
            per_socket: ring_size * if interfaces.len() > 1 { 2 } else { 1 },
            use_hugepages: interfaces.iter().any(|settings| settings.use_hugepages),
        }
    }

    pub fn allocate(&self, sockets: usize) -> io::Result<Mapping> {
        let length = (self.size * self.per_socket as usize * sockets).next_multiple_of(HUGEPAGE_SIZE);
        let kind = if self.use_hugepages { "hugepages, as mem-unaligned asks" } else { "memory" };
        let failed = |error| io::Error::other(format!("cannot get {} MiB of {kind}: {error}", length >> 20));
        Mapping::anonymous(length, self.use_hugepages).map_err(failed)
    }
}

/// The rings by which frames come in.
pub struct Inlet {
    pub socket: Arc<Socket>,
    pub received: Ring<xdp_desc>,
    /// Empty buffers for the kernel. It has room for all that are this inlet's.
    pub fill: Ring<u64>,
}

/// The rings by which frames leave.
pub struct Outlet {
    pub socket: Arc<Socket>,
    pub sending: Ring<xdp_desc>,
    pub completed: Ring<u64>,
}

/// Where a socket is to be bound.
pub struct Place<'a> {
    pub settings: &'a AfXdp,
    pub interface_index: u32,
    pub queue: u32,
    pub mode: BindMode,
}

/// The first socket of a pair registers the memory, and is the second one's `partner`.
pub fn bind(
    place: &Place<'_>,
    buffers: &Buffers,
    memory: &Mapping,
    partner: Option<&Socket>,
) -> io::Result<(Inlet, Outlet)> {
    // SAFETY: the call takes only numbers, and gives a descriptor that nothing else owns.
    let socket = Arc::new(Socket::from(unsafe {
        OwnedFd::from_raw_fd(Errno::result(libc::socket(libc::AF_XDP, libc::SOCK_RAW | libc::SOCK_CLOEXEC, 0))?)
    }));
    if partner.is_none() {
        let (addr, len) = memory.bounds();
        let area = libc::xdp_umem_reg {
            addr,
            len,
            chunk_size: buffers.size as u32,
            headroom: 0,
            flags: 0,
            tx_metadata_len: 0,
        };
        let failed = |error| io::Error::other(format!("cannot lock {} MiB; is `ulimit -l` enough? {error}", len >> 20));
        socket.set(SOL_XDP, libc::XDP_UMEM_REG, &area).map_err(failed)?;
    }
    let Buffers { ring_size, per_socket, .. } = *buffers;
    socket.set(SOL_XDP, libc::XDP_RX_RING, &ring_size)?;
    socket.set(SOL_XDP, libc::XDP_TX_RING, &ring_size)?;
    socket.set(SOL_XDP, libc::XDP_UMEM_FILL_RING, &per_socket)?;
    socket.set(SOL_XDP, libc::XDP_UMEM_COMPLETION_RING, &per_socket)?;
    // SAFETY: the structure is sixteen plain 64-bit numbers.
    let offsets: libc::xdp_mmap_offsets =
        unsafe { std::mem::transmute(socket.get::<32>(SOL_XDP, libc::XDP_MMAP_OFFSETS)?) };
    let mut inlet = Inlet {
        socket: socket.clone(),
        received: Ring::map(&socket, libc::XDP_PGOFF_RX_RING as u64, offsets.rx, ring_size)?,
        fill: Ring::map(&socket, libc::XDP_UMEM_PGOFF_FILL_RING, offsets.fr, per_socket)?,
    };
    let outlet = Outlet {
        socket: socket.clone(),
        sending: Ring::map(&socket, libc::XDP_PGOFF_TX_RING as u64, offsets.tx, ring_size)?,
        completed: Ring::map(&socket, libc::XDP_UMEM_PGOFF_COMPLETION_RING, offsets.cr, per_socket)?,
    };
    let first = if partner.is_some() { per_socket } else { 0 };
    inlet.fill.push((first..first + per_socket).map(|buffer| u64::from(buffer) * buffers.size as u64));

    if let Some(busy_poll) = &place.settings.busy_poll {
        socket.set(SOL_SOCKET, SO_PREFER_BUSY_POLL, &1_u32)?;
        socket.set(SOL_SOCKET, libc::SO_BUSY_POLL, &busy_poll.microseconds)?;
        socket.set(SOL_SOCKET, SO_BUSY_POLL_BUDGET, &u32::from(busy_poll.budget))?;
    }
    let mode = match place.mode {
        BindMode::Copy => libc::XDP_COPY,
        BindMode::ZeroCopy => libc::XDP_ZEROCOPY,
    };
    let own_flags = mode | libc::XDP_USE_NEED_WAKEUP | if buffers.are_chained { libc::XDP_USE_SG } else { 0 };
    let address = libc::sockaddr_xdp {
        sxdp_family: libc::AF_XDP as u16,
        sxdp_flags: if partner.is_some() { libc::XDP_SHARED_UMEM } else { own_flags },
        sxdp_ifindex: place.interface_index,
        sxdp_queue_id: place.queue,
        sxdp_shared_umem_fd: partner.map_or(0, |partner| partner.as_fd().as_raw_fd() as u32),
    };
    // SAFETY: the pointer and the length are those of a live address.
    Errno::result(unsafe {
        libc::bind(socket.as_fd().as_raw_fd(), (&raw const address).cast(), size_of_val(&address) as _)
    })?;
    Ok((inlet, outlet))
}

/// How many frames the socket has had no room for, in its ring or its buffers, since it was made.
pub fn drops(socket: &Socket) -> Option<u64> {
    // SAFETY: the structure is six plain 64-bit numbers.
    let counts: libc::xdp_statistics =
        unsafe { std::mem::transmute(socket.get::<12>(SOL_XDP, libc::XDP_STATISTICS).ok()?) };
    Some(counts.rx_dropped + counts.rx_ring_full)
}
