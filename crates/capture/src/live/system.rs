//! What Linux says of an interface.
#![allow(unsafe_code)]

use std::ffi::CStr;
use std::io;

use nix::errno::Errno;

use super::unclaimed::{Drops, Unclaimed};
use super::{Link, LinkState, Losses};

/// The start of `struct rtnl_link_stats`, and the places in it of the counters that tell of loss.
type Statistics = [u32; 16];
const DROPPED: usize = 6;
const SEND_DROPPED: usize = 7;
/// Overruns, FIFO errors and missed frames. Drivers differ in which they use, and some count a frame in two.
const NO_ROOM: [usize; 3] = [11, 14, 15];

pub(super) struct Status {
    pub index: u32,
    /// An `ARPHRD_` number.
    pub hardware: u16,
    pub mac: [u8; 6],
    pub is_running: bool,
    statistics: Statistics,
}

impl Status {
    /// Asks by netlink, which unlike /sys always answers for our own network namespace.
    pub fn of(name: &str) -> io::Result<Option<Self>> {
        let (mut list, mut found) = (std::ptr::null_mut(), None);
        // SAFETY: the list is read only before it is freed. In an entry of the packet family, the address is a
        // `sockaddr_ll` and the data is an `rtnl_link_stats`. An interface with no hardware address has no address.
        unsafe {
            Errno::result(libc::getifaddrs(&mut list))?;
            let mut entries = std::iter::successors(list.as_ref(), |entry| entry.ifa_next.as_ref());
            let is_wanted = |entry: &&libc::ifaddrs| {
                let family = entry.ifa_addr.as_ref().map_or(libc::AF_PACKET, |address| address.sa_family.into());
                family == libc::AF_PACKET && CStr::from_ptr(entry.ifa_name).to_bytes() == name.as_bytes()
            };
            if let Some(entry) = entries.find(is_wanted) {
                let address = entry.ifa_addr.cast::<libc::sockaddr_ll>().as_ref();
                found = Some(Self {
                    index: libc::if_nametoindex(entry.ifa_name),
                    hardware: address.map_or(libc::ARPHRD_NONE, |address| address.sll_hatype),
                    mac: address.and_then(|address| address.sll_addr.first_chunk().copied()).unwrap_or_default(),
                    is_running: entry.ifa_flags & libc::IFF_LOWER_UP as u32 != 0,
                    statistics: entry.ifa_data.cast::<Statistics>().as_ref().copied().unwrap_or_default(),
                });
            }
            libc::freeifaddrs(list);
        }
        Ok(found)
    }

    /// A count that wraps.
    pub fn send_drops(&self) -> u32 {
        self.statistics[SEND_DROPPED]
    }
}

/// The link of an interface that the kernel drives. A name that it does not know, such as libpcap's `any`, is always up.
pub struct SystemLink {
    name: String,
    last: Option<Status>,
    drops: Drops,
}

impl SystemLink {
    pub fn new(name: &str) -> io::Result<Self> {
        Ok(Self { name: name.to_owned(), last: Status::of(name)?, drops: Drops::default() })
    }

    pub(super) fn unclaimed(&self) -> Unclaimed {
        self.drops.unclaimed.clone()
    }
}

impl Link for SystemLink {
    fn state(&mut self) -> LinkState {
        let Some(last) = &mut self.last else { return LinkState::Up };
        match Status::of(&self.name) {
            Ok(Some(now)) if now.index == last.index => last.is_running = now.is_running,
            Ok(_) => return LinkState::Gone,
            // We are short of memory or descriptors, which says nothing of the interface.
            Err(_) => {}
        }
        if last.is_running { LinkState::Up } else { LinkState::Down }
    }

    fn take_losses(&mut self) -> Losses {
        let Some(last) = &mut self.last else { return Losses::default() };
        let now = Status::of(&self.name).ok().flatten().filter(|now| now.index == last.index);
        let now = now.map_or(last.statistics, |now| now.statistics);
        let losses = losses_between(&std::mem::replace(&mut last.statistics, now), &now);
        Losses { kernel: self.drops.settle(losses.kernel), ..losses }
    }
}

fn losses_between(before: &Statistics, now: &Statistics) -> Losses {
    // A counter wraps, or starts again from zero when its driver resets the card.
    let growth = |place: usize| match now[place].wrapping_sub(before[place]) {
        growth if growth > u32::MAX / 2 => u64::from(now[place]),
        growth => growth.into(),
    };
    Losses { card: NO_ROOM.map(growth).into_iter().max().unwrap_or(0), kernel: growth(DROPPED), ..Losses::default() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn losses_are_counted_once_across_wraps_and_resets() {
        let statistics = |dropped, fifo, missed| {
            let mut all = Statistics::default();
            (all[DROPPED], all[14], all[15]) = (dropped, fifo, missed);
            all
        };
        let losses = losses_between(&statistics(u32::MAX - 1, 10, 10), &statistics(3, 17, 17));
        assert_eq!((losses.kernel, losses.card), (5, 7));
        let losses = losses_between(&statistics(900, 0, 900), &statistics(0, 0, 2));
        assert_eq!((losses.kernel, losses.card), (0, 2));
    }
}
