//! Flows that other flows have announced, such as FTP's data connections.
//!
//! They stay within one worker, as workers are chosen by the pair of addresses.

use std::any::Any;
use std::collections::VecDeque;

use flow::Flow;
use wire::{Address, Timestamp};

use crate::ProtocolId;

/// Past this many, the oldest is forgotten and counted.
const MAX_EXPECTED: usize = 1024;
const LIFETIME_SECONDS: u64 = 30;

pub(super) struct Expected {
    pub protocol: ProtocolId,
    pub parent: u64,
    pub note: Box<dyn Any + Send>,
    hosts: (Address, Address),
    until: Timestamp,
}

#[derive(Default)]
pub(super) struct Expectations {
    /// Oldest first.
    pub waiting: VecDeque<Expected>,
    /// The port of each, apart, as every new flow looks through them.
    ports: VecDeque<u16>,
    pub forgotten: u64,
}

impl Expectations {
    pub fn add(&mut self, parent: &Flow, protocol: ProtocolId, port: u16, note: Box<dyn Any + Send>) {
        if self.waiting.len() == MAX_EXPECTED {
            self.remove(0);
            self.forgotten += 1;
        }
        let until = parent.last.plus_seconds(LIFETIME_SECONDS);
        self.waiting.push_back(Expected { protocol, parent: parent.id, note, hosts: hosts(parent), until });
        self.ports.push_back(port);
    }

    #[inline]
    pub fn take(&mut self, flow: &Flow) -> Option<Expected> {
        while self.waiting.front().is_some_and(|oldest| oldest.until < flow.start) {
            self.remove(0);
        }
        let port = Some(flow.server().port).filter(|port| self.ports.contains(port))?;
        let is_it = |(expected, &awaited): (&Expected, &u16)| awaited == port && expected.hosts == hosts(flow);
        self.remove(self.waiting.iter().zip(&self.ports).rposition(is_it)?)
    }

    fn remove(&mut self, at: usize) -> Option<Expected> {
        self.ports.remove(at);
        self.waiting.remove(at)
    }
}

fn hosts(flow: &Flow) -> (Address, Address) {
    let (client, server) = (flow.client().address, flow.server().address);
    (client.min(server), client.max(server))
}
