//! The functions of DPDK and of `dpdk/shim.c`. The shim is embedded as a shared object and loaded on demand, so that
//! lapwing starts where DPDK is not installed.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsRawFd;

use libloading::Library;
use nix::sys::memfd::{MFdFlags, memfd_create};

const SHARED_OBJECT: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/dpdk-shim.so"));

/// A `struct rte_mbuf *`.
pub type Buffer = *mut c_void;
/// A `struct rte_mempool *`.
pub type Pool = *mut c_void;

#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct Abilities {
    pub socket: c_int,
    pub rx_queues: u16,
    pub tx_queues: u16,
    pub can_hash: bool,
}

#[repr(C)]
pub struct Setup {
    pub hash_functions: u64,
    pub rx_queues: u16,
    pub tx_queues: u16,
    pub rx_descriptors: u16,
    pub tx_descriptors: u16,
    pub mtu: u16,
    pub promiscuous: bool,
    pub multicast: bool,
    pub checksum_offload: bool,
    pub vlan_strip: bool,
}

#[repr(C)]
#[derive(Default)]
pub struct Drops {
    pub missed: u64,
    pub errors: u64,
    pub failed_allocations: u64,
    pub in_queues: u64,
}

/// A ring, or where that is null a queue of a port.
#[repr(C)]
pub struct Queue {
    pub ring: *mut c_void,
    pub port: u16,
    pub index: u16,
}

// SAFETY: DPDK lets any thread use a queue, so long as only one does at a time.
unsafe impl Send for Queue {}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct View {
    /// Null for a frame in several segments.
    pub data: *const u8,
    pub length: u32,
    pub checksum_is_good: bool,
}

macro_rules! functions {
    ($(fn $name:ident($($parameter:ty),*) $(-> $result:ty)?;)*) => {
        pub struct Shim {
            $(pub $name: unsafe extern "C" fn($($parameter),*) $(-> $result)?,)*
        }

        impl Shim {
            fn find_in(library: &'static Library) -> Result<Self, libloading::Error> {
                // SAFETY: each type is the signature that the shim or DPDK's headers give the symbol.
                unsafe { Ok(Self { $($name: *library.get(stringify!($name).as_bytes())?,)* }) }
            }
        }
    };
}

functions! {
    fn rte_eal_init(c_int, *mut *mut c_char) -> c_int;
    fn rte_eal_cleanup() -> c_int;
    fn rte_strerror(c_int) -> *const c_char;
    fn rte_thread_register() -> c_int;
    fn rte_ring_lookup(*const c_char) -> *mut c_void;
    fn rte_mempool_free(Pool);
    fn rte_pktmbuf_free_bulk(*mut Buffer, c_uint);
    fn rte_eth_dev_get_name_by_port(u16, *mut c_char) -> c_int;
    fn rte_eth_dev_count_total() -> u16;
    fn rte_eth_dev_stop(u16) -> c_int;
    fn rte_eth_dev_close(u16) -> c_int;
    fn shim_last_error() -> c_int;
    fn shim_is_secondary() -> bool;
    fn shim_port_abilities(u16, *mut Abilities) -> c_int;
    fn shim_port_configure(u16, *mut Setup) -> c_int;
    fn shim_pool_create(*const c_char, u32, u32, u16, c_int) -> Pool;
    fn shim_port_start(u16, *const Setup, *const Pool) -> c_int;
    fn shim_port_is_up(u16) -> bool;
    fn shim_port_drops(u16, *mut Drops) -> c_int;
    fn shim_receive(*const Queue, *mut Buffer, *mut View, u16) -> u16;
    fn shim_transmit(*const Queue, *mut Buffer, u16) -> u16;
    fn shim_read(Buffer, *mut u8, usize);
    fn shim_overwrite(Buffer, *const u8, usize);
    fn shim_make_frame(Buffer, *const u8, u16) -> Buffer;
}

impl Shim {
    /// The libraries stay loaded for good, since DPDK starts threads that run in them.
    pub fn load() -> io::Result<Self> {
        let mut file = File::from(memfd_create(c"dpdk-shim", MFdFlags::MFD_CLOEXEC)?);
        file.write_all(SHARED_OBJECT)?;
        // SAFETY: the constructors of DPDK's libraries only register their parts.
        let library = unsafe { Library::new(format!("/proc/self/fd/{}", file.as_raw_fd())) };
        library.and_then(|library| Self::find_in(Box::leak(Box::new(library)))).map_err(|error| {
            let version = env!("DPDK_VERSION");
            io::Error::other(format!("cannot load the libraries of DPDK {version}; are they installed? {error}"))
        })
    }

    /// Turns the negative error number that most functions fail with into an error.
    pub fn check(&self, result: c_int, what: &str) -> io::Result<()> {
        if result >= 0 { Ok(()) } else { Err(self.error(result.saturating_neg(), what)) }
    }

    /// For the functions that leave their error in `rte_errno`.
    pub fn last_error(&self, what: &str) -> io::Error {
        // SAFETY: it only reads a thread-local number.
        self.error(unsafe { (self.shim_last_error)() }, what)
    }

    fn error(&self, number: c_int, what: &str) -> io::Error {
        // SAFETY: every number has a terminated text, which lasts until this thread's next call.
        let reason = unsafe { CStr::from_ptr((self.rte_strerror)(number)) };
        io::Error::other(format!("cannot {what}: {}", reason.to_string_lossy()))
    }
}
