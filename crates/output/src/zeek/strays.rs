//! The connections that Zeek has and the flow table has not: ICMP errors, and IP protocols without ports.

use std::collections::VecDeque;
use std::hash::BuildHasher;

use foldhash::HashMap;
use foldhash::fast::FixedState;
use protocols::session::Apps;
use protocols::zeek::Logs;
use wire::{Address, Packet, Timestamp, protocol};

use super::conn::{Conn, ends};

const SECONDS_IDLE: u64 = 60;
/// Past it the one that is nearest its timeout is logged early.
const MAX_STRAYS: usize = 65_536;

type Key = ([(Address, u16); 2], u8);

#[derive(Default)]
pub struct Strays {
    open: HashMap<Key, Conn>,
    /// When each was last known to be active, oldest first.
    queue: VecDeque<(Timestamp, Key)>,
}

/// An id like a flow's for what has none.
pub fn made_up_id(what: impl std::hash::Hash) -> u64 {
    FixedState::default().hash_one(what) >> 11
}

impl Strays {
    /// The connection of a packet that has no flow of its own, unless it is a fragment, a tunnel or malformed.
    pub fn find(&mut self, packet: &Packet<'_>, logs: &mut dyn Logs) -> Option<&mut Conn> {
        let is_carrier =
            matches!(packet.protocol, protocol::GRE | protocol::IPV4 | protocol::IPV6 | protocol::NO_NEXT_HEADER);
        if !packet.is_ip() || packet.invalid || packet.fragment.is_some() || is_carrier {
            return None;
        }
        self.expire(packet.time, logs);
        let mut pair = <[_; 2]>::from(ends(packet)).map(|end| (end.address, end.port));
        pair.sort_unstable();
        let key = (pair, packet.protocol);
        Some(self.open.entry(key).or_insert_with(|| {
            self.queue.push_back((packet.time, key));
            Conn::new(made_up_id((key, packet.time)), packet)
        }))
    }

    pub fn expire(&mut self, now: Timestamp, logs: &mut dyn Logs) {
        let is_idle = |since: Timestamp| since.plus_seconds(SECONDS_IDLE) <= now;
        while let Some(&(_, key)) = self.queue.front().filter(|(at, _)| is_idle(*at) || self.queue.len() >= MAX_STRAYS)
        {
            match self.open.get(&key).filter(|conn| !is_idle(conn.last) && self.queue.len() < MAX_STRAYS) {
                Some(active) => self.queue.push_back((active.last, key)),
                None => self.open.remove(&key).into_iter().for_each(|conn| conn.write(&Apps::default(), logs)),
            }
            self.queue.pop_front();
        }
    }
}
