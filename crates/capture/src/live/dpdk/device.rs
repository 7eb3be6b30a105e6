//! Ports that this process sets up: their queues, pools and counters.

use std::ffi::CString;
use std::io;
use std::ptr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::shim::{Abilities, Drops, Pool, Queue, Setup};
use super::{Eal, Queues, Settings};
use crate::live::{Link, LinkState, Losses, MOST_ARRIVALS};

/// Drivers want at least this much room in a buffer, in whole steps.
const LEAST_FRAME_ROOM: u16 = 2048;
const FRAME_ROOM_STEP: u16 = 1024;
/// An Ethernet header, two VLAN tags and a checksum.
const FRAME_OVERHEAD: u16 = 26;
/// `RTE_MEMPOOL_CACHE_MAX_SIZE`.
pub const MOST_CACHE_SIZE: u32 = 512;
const LINK_POLL: Duration = Duration::from_millis(50);

/// The ports of one interface or of a pair. They end together, since each may hold buffers from the other's pools.
pub(super) struct Devices {
    pub eal: Arc<Eal>,
    ports: Vec<u16>,
    pools: Vec<Pool>,
}

// SAFETY: the pools are touched only to free them, which takes the whole value.
unsafe impl Send for Devices {}
// SAFETY: as above.
unsafe impl Sync for Devices {}

impl Devices {
    pub fn new(eal: Arc<Eal>) -> Self {
        Self { eal, ports: Vec::new(), pools: Vec::new() }
    }

    pub fn abilities(&self, port: u16) -> io::Result<Abilities> {
        let (shim, mut abilities) = (&self.eal.shim, Abilities::default());
        // SAFETY: the pointer is to a live value.
        shim.check(unsafe { (shim.shim_port_abilities)(port, &mut abilities) }, "ask what a port can do")?;
        Ok(abilities)
    }

    pub fn start(&mut self, port: u16, queues: u16, settings: &Settings) -> io::Result<Queues> {
        let (shim, name, abilities) = (&self.eal.shim, &settings.name, self.abilities(port)?);
        if queues > 1 && !abilities.can_hash {
            log::info!("{name} has no RSS, so whatever feeds it must keep both directions of a flow on one queue");
        }
        let mut setup = Setup {
            hash_functions: settings.hash_functions.unwrap_or(0),
            rx_queues: queues,
            tx_queues: if settings.tx_descriptors == 0 { 0 } else { queues.min(abilities.tx_queues) },
            rx_descriptors: settings.rx_descriptors,
            tx_descriptors: settings.tx_descriptors,
            mtu: settings.mtu,
            promiscuous: settings.promiscuous,
            multicast: settings.multicast,
            checksum_offload: settings.checksum_offload,
            vlan_strip: settings.vlan_strip,
        };
        // SAFETY: the pointer is to a live value, and no queue of the port is in use yet.
        let result = unsafe { (shim.shim_port_configure)(port, &mut setup) };
        shim.check(result, &format!("configure {name} with {queues} queues and an MTU of {}", settings.mtu))?;
        self.ports.push(port);

        let (size, cache_size) = pool_sizes(settings, &setup)?;
        let room = settings.mtu.saturating_add(FRAME_OVERHEAD).max(LEAST_FRAME_ROOM).next_multiple_of(FRAME_ROOM_STEP);
        let first_pool = self.pools.len();
        for queue in 0..queues {
            let pool_name = CString::new(format!("lapwing_{port}_{queue}"))?;
            // SAFETY: the name is terminated.
            let pool = unsafe { (shim.shim_pool_create)(pool_name.as_ptr(), size, cache_size, room, abilities.socket) };
            if pool.is_null() {
                let what = format!("make a pool of {size} buffers for {name}; are there enough hugepages?");
                return Err(shim.last_error(&what));
            }
            self.pools.push(pool);
        }
        // SAFETY: there is a pool for each receive queue, and they are freed only once the port is closed.
        let result = unsafe { (shim.shim_port_start)(port, &setup, self.pools[first_pool..].as_ptr()) };
        shim.check(result, &format!("start {name}"))?;

        let first = |count| (0..count).map(|index| Queue { ring: ptr::null_mut(), port, index }).collect();
        Ok(Queues { port: Some(port), rx: first(setup.rx_queues), tx: first(setup.tx_queues) })
    }

    pub fn await_link(&self, port: u16, settings: &Settings) -> io::Result<()> {
        let (start, limit) = (Instant::now(), settings.link_timeout);
        while !limit.is_zero() && !self.is_up(port) {
            if start.elapsed() > limit {
                let (name, seconds) = (&settings.name, limit.as_secs());
                return Err(io::Error::other(format!("{name} has no link after its linkup-timeout of {seconds} s")));
            }
            std::thread::sleep(LINK_POLL);
        }
        Ok(())
    }

    fn is_up(&self, port: u16) -> bool {
        // SAFETY: DPDK checks the port's number.
        unsafe { (self.eal.shim.shim_port_is_up)(port) }
    }
}

impl Drop for Devices {
    fn drop(&mut self) {
        let shim = &self.eal.shim;
        // SAFETY: every source holds this value, so no queue is in use; closed ports hold no buffers.
        unsafe {
            for &port in &self.ports {
                (shim.rte_eth_dev_stop)(port);
                (shim.rte_eth_dev_close)(port);
            }
            self.pools.iter().for_each(|&pool| (shim.rte_mempool_free)(pool));
        }
    }
}

/// The size of each queue's pool, and of its cache.
fn pool_sizes(settings: &Settings, setup: &Setup) -> io::Result<(u32, u32)> {
    // Buffers may be in the receive ring, in a transmit ring and in the batch all at once.
    let in_use = u32::from(setup.rx_descriptors) + u32::from(setup.tx_descriptors) + 2 * MOST_ARRIVALS as u32;
    let size = match settings.pool_size {
        Some(total) => total / u32::from(setup.rx_queues.max(1)),
        // A pool's ring holds one less than a power of two.
        None => (in_use + 2 * MOST_CACHE_SIZE).next_power_of_two() - 1,
    };
    if size <= u32::from(setup.rx_descriptors) {
        return Err(io::Error::other(format!(
            "the mempool-size of {} leaves each queue {size} buffers, too few for its {} rx-descriptors",
            settings.name, setup.rx_descriptors
        )));
    }
    // A cache may hold half as much again as its size.
    Ok((size, settings.cache_size.unwrap_or((size.saturating_sub(in_use) / 2).min(MOST_CACHE_SIZE))))
}

/// A port's state and drop counters. Rings have neither.
pub(super) struct Watch {
    pub devices: Arc<Devices>,
    pub port: Option<u16>,
    pub counted: Losses,
}

impl Link for Watch {
    fn state(&mut self) -> LinkState {
        if self.port.is_none_or(|port| self.devices.is_up(port)) { LinkState::Up } else { LinkState::Down }
    }

    fn take_losses(&mut self) -> Losses {
        let mut drops = Drops::default();
        // SAFETY: the pointer is to a live value.
        if self.port.is_none_or(|port| unsafe { (self.devices.eal.shim.shim_port_drops)(port, &mut drops) } != 0) {
            return Losses::default();
        }
        let total = losses(&drops);
        let card = total.card.saturating_sub(self.counted.card);
        let news = Losses { card, ring: total.ring.saturating_sub(self.counted.ring), ..Losses::default() };
        self.counted += news;
        news
    }
}

/// Some drivers repeat the port's counts in those of its queues, and a failed allocation is not itself a lost frame.
fn losses(drops: &Drops) -> Losses {
    let card = drops.missed.saturating_add(drops.errors);
    let ring = drops.in_queues.saturating_sub(card.saturating_add(drops.failed_allocations));
    Losses { card, ring, ..Losses::default() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_drop_that_port_and_queue_both_report_counts_once() {
        let lost = losses(&Drops { missed: 5, errors: 2, failed_allocations: 1, in_queues: 11 });
        assert_eq!((lost.card, lost.ring), (7, 3));
    }
}
