//! DPDK's environment, which a process can start only once.

use std::ffi::{CStr, CString, c_char, c_int};
use std::io;
use std::ptr;

use super::shim::{Queue, Shim};

/// `RTE_ETH_NAME_MAX_LEN`.
const MOST_NAME_BYTES: usize = 64;

pub struct Eal {
    pub(super) shim: Shim,
}

impl Eal {
    /// `arguments` are EAL options, as on the command line of any DPDK program.
    pub fn start(arguments: &[String]) -> io::Result<Self> {
        let shim = Shim::load()?;
        let words = ["lapwing"].into_iter().chain(arguments.iter().map(String::as_str));
        let words = words.map(CString::new).collect::<Result<Vec<_>, _>>()?;
        let count = c_int::try_from(words.len()).map_err(io::Error::other)?;
        let start = || {
            // DPDK may keep pointers into its arguments.
            let words = words.into_iter().map(CString::into_raw).chain([ptr::null_mut()]).collect::<Vec<_>>().leak();
            // SAFETY: there are `count` terminated strings, which are never freed.
            match unsafe { (shim.rte_eal_init)(count, words.as_mut_ptr()) } {
                0.. => Ok(()),
                _ => Err(shim.last_error(&format!("start DPDK with the eal-params `{}`", arguments.join(" ")))),
            }
        };
        // DPDK pins the thread that starts it to one core, which every thread of ours would inherit.
        let outcome = std::thread::scope(|scope| scope.spawn(start).join());
        outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
        Ok(Self { shim })
    }

    pub(super) fn is_secondary(&self) -> bool {
        // SAFETY: the environment has started.
        unsafe { (self.shim.shim_is_secondary)() }
    }

    /// The number of the port with this PCI address or virtual device name.
    pub(super) fn find_port(&self, name: &str) -> io::Result<u16> {
        // SAFETY: the environment has started.
        let count = unsafe { (self.shim.rte_eth_dev_count_total)() };
        let ports: Vec<_> =
            (0..=u16::MAX).filter_map(|port| Some((port, self.port_name(port)?))).take(count.into()).collect();
        // A PCI address may leave out its domain.
        let is_it = |known: &str| {
            [known, known.trim_start_matches("0000:")].iter().any(|known| known.eq_ignore_ascii_case(name))
        };
        ports.iter().find(|(_, known)| is_it(known)).map(|&(port, _)| port).ok_or_else(|| {
            let known: Vec<_> = ports.iter().map(|(_, known)| known.as_str()).collect();
            io::Error::other(format!(
                "DPDK has no port {name}: bind the card with dpdk-devbind.py, or add a vdev to eal-params. It has {}",
                if known.is_empty() { "none".to_owned() } else { known.join(", ") }
            ))
        })
    }

    fn port_name(&self, port: u16) -> Option<String> {
        let mut name = [0u8; MOST_NAME_BYTES];
        // SAFETY: the buffer has room for the longest name.
        let result = unsafe { (self.shim.rte_eth_dev_get_name_by_port)(port, name.as_mut_ptr().cast::<c_char>()) };
        Some(CStr::from_bytes_until_nul(&name).ok().filter(|_| result == 0)?.to_string_lossy().into_owned())
    }

    pub(super) fn find_ring(&self, name: &str) -> io::Result<Queue> {
        let terminated = CString::new(name)?;
        // SAFETY: the name is terminated.
        let ring = unsafe { (self.shim.rte_ring_lookup)(terminated.as_ptr()) };
        if ring.is_null() {
            return Err(io::Error::other(format!("the primary DPDK process has no ring named {name}")));
        }
        Ok(Queue { ring, port: 0, index: 0 })
    }
}

impl Drop for Eal {
    fn drop(&mut self) {
        // SAFETY: all that uses DPDK holds the environment, so nothing is left to.
        unsafe { (self.shim.rte_eal_cleanup)() };
    }
}
