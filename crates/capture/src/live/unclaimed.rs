//! Linux counts a tagged frame as dropped if none of its own protocols wants it, though it has been captured. On a trunk,
//! spanning tree and the like would pass for steady loss, as would every frame with two tags.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

const TAGS: [u16; 2] = [0x8100, 0x88a8];
/// IPv4, IPv6 and ARP.
const CLAIMED: [u16; 3] = [0x0800, 0x86dd, 0x0806];

/// How many such frames an interface's sources have received. Its clones are the same count.
#[derive(Clone, Debug, Default)]
pub(super) struct Unclaimed(Arc<AtomicU64>);

impl Unclaimed {
    /// Takes an Ethernet frame with its tags.
    #[inline]
    pub fn note(&self, frame: &[u8]) {
        let words = frame.get(12..).unwrap_or_default().chunks(4).filter_map(<[u8]>::first_chunk);
        let carried = words.map(|&word| u16::from_be_bytes(word)).enumerate().find(|(_, kind)| !TAGS.contains(kind));
        if carried.is_some_and(|(tags, kind)| tags > 1 || tags > 0 && !CLAIMED.contains(&kind)) {
            self.add(1);
        }
    }

    #[inline]
    pub fn add(&self, frames: u64) {
        self.0.fetch_add(frames, Ordering::Relaxed);
    }
}

/// Takes those frames out of the kernel's count. It counts a frame before we receive it, so drops wait for one round.
#[derive(Debug, Default)]
pub(super) struct Drops {
    pub unclaimed: Unclaimed,
    waiting: u64,
    /// Received in the last round, and not yet set against a drop.
    credit: u64,
}

impl Drops {
    /// Takes the drops of this round, and gives those of the last that were real.
    pub fn settle(&mut self, drops: u64) -> u64 {
        let earlier = std::mem::replace(&mut self.waiting, drops).saturating_sub(self.credit);
        let received = self.unclaimed.0.swap(0, Ordering::Relaxed);
        self.credit = received.saturating_sub(earlier);
        earlier.saturating_sub(received)
    }
}

#[cfg(test)]
mod tests {
    use testkit::{ethernet, udp};

    use super::*;

    #[test]
    fn only_tagged_frames_of_other_protocols_excuse_a_drop_and_not_for_long() {
        let (stranger, datagram) = (ethernet(0x8100, [0, 7, 0x88, 0xcc, 0]), udp("10.0.0.1:1", "10.0.0.2:2", "a"));
        let mut drops = Drops::default();
        let mut round = |strangers, dropped| {
            (0..strangers).for_each(|_| drops.unclaimed.note(&stranger));
            [datagram.clone().vlan(7).frame(), ethernet(0x88cc, [0; 9])]
                .iter()
                .for_each(|one| drops.unclaimed.note(one));
            drops.settle(dropped)
        };
        let rounds = [(1, 3), (1, 0), (5, 0), (0, 4), (0, 0)];
        assert_eq!(rounds.map(|(strangers, dropped)| round(strangers, dropped)), [0, 1, 0, 0, 4]);
    }
}
