//! Attempts to reach a service, and whether they came to anything.

use std::net::IpAddr;

use flow::{Direction, Flow, FlowState};
use foldhash::HashMap;
use wire::tcp_flags::{ACK, RST, SYN};
use wire::{Address, Packet, Timestamp, Transport, protocol};

use super::counts::Counts;
use crate::Measure;
use crate::windows::{GRACE, Key, Service, shed};

/// Of the datagrams that follow a flow's first without an answer, one in this many is counted, for that many.
const DATAGRAM_STEP: u64 = 32;
const FIRST_UNPRIVILEGED_PORT: u16 = 1024;
const ICMP_ECHO: u8 = 8;
const ICMPV6_ECHO: u8 = 128;

/// Events are counted this many at a time, by one detector after another, which then finds its table in the cache.
const BATCH: usize = 2048;

#[derive(Clone, Copy)]
struct Attempt {
    time: Timestamp,
    client: Address,
    server: Address,
    service: Service,
    is_syn: bool,
}

/// The attempts that still wait for an answer, by flow.
pub struct Attempts {
    waiting: HashMap<u64, Attempt>,
    most: usize,
    /// What has yet to be counted.
    begun: Vec<Attempt>,
    succeeded: Vec<Attempt>,
    /// Sampled datagrams: each with its sender and its receiver.
    unanswered: Vec<(Timestamp, Address, Address)>,
}

impl Attempts {
    pub fn new(most: usize) -> Self {
        Self { waiting: HashMap::default(), most, begun: Vec::new(), succeeded: Vec::new(), unanswered: Vec::new() }
    }

    /// False for the datagrams that are left out of the sample, which are most of a flood.
    #[inline]
    pub fn may_count(packet: &Packet<'_>, flow: &Flow, direction: Direction) -> bool {
        let sent = flow.totals[direction].packets;
        packet.protocol != protocol::UDP || flow.state != FlowState::New || sent == 1 || is_sampled(sent, flow)
    }

    /// Takes a packet of a flow that was not established before it.
    pub fn packet(&mut self, counts: &mut Counts, packet: &Packet<'_>, flow: &Flow, direction: Direction) {
        let (sent, received) = (flow.totals[direction].packets, flow.totals[direction.opposite()].packets);
        let flags = if let Transport::Tcp(tcp) = packet.transport { tcp.flags() & (SYN | ACK | RST) } else { 0 };
        // The flags cover a connection that is not followed, as after a bad checksum.
        let completes = flags == ACK && direction == Direction::ToServer && received > 0;
        if sent + received == 1 && direction == Direction::ToServer && is_attempt(packet, flags) {
            let service = Service { protocol: packet.protocol, port: packet.dst_port };
            let attempt =
                Attempt { time: packet.time, client: packet.src, server: packet.dst, service, is_syn: flags == SYN };
            self.begun.push(attempt);
            if self.waiting.len() >= self.most {
                fail(shed(&mut self.waiting, |attempt| attempt.time.0).iter().map(|(_, attempt)| attempt), counts);
            }
            self.waiting.insert(flow.id, attempt);
        } else if completes || matches!(flow.state, FlowState::Established | FlowState::Bypassed) {
            match self.waiting.remove(&flow.id) {
                Some(attempt) if attempt.is_overdue(packet.time) => fail([&attempt].into_iter(), counts),
                Some(attempt) => self.succeeded.push(attempt),
                None => {}
            }
        } else if flags == SYN {
            let service = Service { protocol: protocol::TCP, port: packet.dst_port };
            let key = Key { service: Some(service), ..Key::of(packet.dst) };
            counts.count(Measure::SynFlood, packet.time, key, |tally| tally.add(1, 0).see_peer(packet.src));
        } else if packet.protocol == protocol::UDP && is_sampled(sent, flow) && !is_group(packet.dst) {
            self.unanswered.push((packet.time, packet.src, packet.dst));
        }
        if self.begun.len() + self.succeeded.len() + self.unanswered.len() >= BATCH {
            self.count(counts);
        }
    }

    fn count(&mut self, counts: &mut Counts) {
        begin(&mut self.begun, counts);
        succeed(&mut self.succeeded, counts);
        for (time, sender, receiver) in self.unanswered.drain(..) {
            let key = Key::of(receiver);
            counts.count(Measure::UdpFlood, time, key, |tally| tally.add(DATAGRAM_STEP, 0).see_peer(sender));
        }
    }

    /// Gives up on the attempts that are overdue at `now`, or with `None` on all.
    pub fn settle(&mut self, counts: &mut Counts, now: Option<Timestamp>) {
        self.count(counts);
        let overdue = self.waiting.extract_if(|_, attempt| now.is_none_or(|now| attempt.is_overdue(now)));
        fail(overdue.map(|(_, attempt)| attempt).collect::<Vec<_>>().iter(), counts);
        // A table that a flood has stretched would take long to go through ever after.
        self.waiting.shrink_to(self.waiting.len().saturating_mul(4).max(64));
    }
}

#[inline]
fn is_sampled(sent: u64, flow: &Flow) -> bool {
    (sent + flow.id).is_multiple_of(DATAGRAM_STEP)
}

/// Whether the first packet of a flow asks for an answer. Probes without SYN, as in FIN and Xmas scans, do.
fn is_attempt(packet: &Packet<'_>, flags: u8) -> bool {
    !is_group(packet.dst)
        && match packet.transport {
            Transport::Tcp(_) => flags & (ACK | RST) == 0,
            // From a server's port to a client's goes an answer whose question was missed.
            Transport::Udp(_) => {
                packet.src_port >= FIRST_UNPRIVILEGED_PORT || packet.dst_port < FIRST_UNPRIVILEGED_PORT
            }
            Transport::Icmpv4(icmp) => icmp.kind() == ICMP_ECHO,
            Transport::Icmpv6(icmp) => icmp.kind() == ICMPV6_ECHO,
            _ => false,
        }
}

fn is_group(address: Address) -> bool {
    match address.to_ip() {
        IpAddr::V4(address) => address.is_multicast() || address.is_broadcast(),
        IpAddr::V6(address) => address.is_multicast(),
    }
}

impl Attempt {
    fn is_overdue(&self, now: Timestamp) -> bool {
        now.seconds().abs_diff(self.time.seconds()) > GRACE
    }

    fn at_service(&self, host: Address) -> Key {
        Key { service: Some(self.service), ..Key::of(host) }
    }

    fn add_to_baseline(&self, counts: &mut Counts, host: Address, peer: Address) {
        counts.count(Measure::Baseline, self.time, Key::of(host), |tally| {
            tally.add(1, 0).see_peer(peer).see_service(self.service)
        });
    }
}

fn begin(attempts: &mut Vec<Attempt>, counts: &mut Counts) {
    attempts.retain(|attempt| counts.is_home(attempt.client));
    attempts.iter().for_each(|attempt| attempt.add_to_baseline(counts, attempt.client, attempt.server));
    for attempt @ Attempt { time, client, server, .. } in attempts.drain(..) {
        if !counts.is_home(server) {
            let key = Key { peer: Some(server.to_ip()), ..attempt.at_service(client) };
            counts.count(Measure::Beacon, time, key, |tally| tally.add(1, 0).see_moment(time));
        }
    }
}

fn succeed(attempts: &mut Vec<Attempt>, counts: &mut Counts) {
    for attempt in attempts.iter() {
        counts.count(Measure::AddressScan, attempt.time, attempt.at_service(attempt.client), |tally| tally.add(0, 1));
    }
    for attempt in attempts.iter().filter(|attempt| attempt.is_syn) {
        counts.count(Measure::SynFlood, attempt.time, attempt.at_service(attempt.server), |tally| tally.add(0, 1));
    }
    for attempt in attempts.drain(..) {
        if counts.is_home(attempt.server) {
            attempt.add_to_baseline(counts, attempt.server, attempt.client);
        }
    }
}

fn fail<'a>(attempts: impl Iterator<Item = &'a Attempt> + Clone, counts: &mut Counts) {
    for &Attempt { time, client, server, service, .. } in attempts.clone() {
        let pair = Key { peer: Some(server.to_ip()), ..Key::of(client) };
        counts.count(Measure::PortScan, time, pair, |tally| tally.add(1, 0).see_service(service));
    }
    for attempt @ &Attempt { time, client, server, .. } in attempts.clone() {
        counts.count(Measure::AddressScan, time, attempt.at_service(client), |tally| tally.add(1, 0).see_peer(server));
    }
    for attempt @ &Attempt { time, client, server, service, is_syn } in attempts {
        if is_syn {
            counts.count(Measure::SynFlood, time, attempt.at_service(server), |tally| tally.add(1, 0).see_peer(client));
        } else if service.protocol == protocol::UDP {
            counts.count(Measure::UdpFlood, time, Key::of(server), |tally| tally.add(1, 0).see_peer(client));
        }
    }
}
