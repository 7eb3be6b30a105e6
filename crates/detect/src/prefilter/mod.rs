//! Finds the few rules that might match, out of tens of thousands.
//!
//! A prefilter may only discard a rule that cannot match; `inspect` gives the same results with
//! none. Rules are grouped by where they are tried (an [`Index`] for each). `plan` works out what a
//! rule's bytes must hold, `class` which flows it applies to, and `key` what its packet must look like.

mod class;
mod finder;
mod hosts;
mod index;
mod key;
mod oddity;
mod plan;
mod ports;
mod selector;
mod transactions;

use std::collections::BTreeMap;

use flow::{Direction, PerDirection};
use rules::{PacketTest, Property, Transport};
use search::{MatcherError, Rarity};
use wire::protocol;

use self::class::Classifier;
pub use self::index::Index;
use self::index::{Entry, Means};
use self::key::Keys;
use self::plan::Plan;
pub use self::selector::Selector;
pub use self::transactions::{TransactionIndexes, Watched};
use crate::DetectSettings;
use crate::apps::AppSet;
use crate::catalog::Source;
use crate::program::carries;
use crate::program::{Absent, Buffer, BufferId, Header, Kind, Origin, Part, PayloadMode, Program, Rank};

pub struct Prefilters {
    means: Means,
    /// One more than the highest number that an index has.
    index_count: usize,
    pub ip_only: Index,
    /// For TCP, for UDP and for the rest.
    packets: Vec<PerDirection<PacketIndexes>>,
    pub transactions: PerDirection<TransactionIndexes>,
    pub frames: Vec<(BufferId, Index)>,
}

pub struct PacketIndexes {
    /// Rules that need no payload, for packets that show none.
    pub bare: Index,
    /// Those rules again, and the ones that look at a packet's payload.
    pub payload: Index,
    /// For TCP only. It also holds the transaction rules that raw data triggers.
    pub stream: Index,
}

/// Where a rule is looked for.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Group {
    IpOnly,
    Bare(usize, usize),
    Payload(usize, usize),
    Stream(usize),
    BareTransaction(usize),
    Buffer(usize, BufferId),
    Frame(BufferId),
}

const TCP: usize = 0;

#[inline]
fn family(protocol: u8) -> usize {
    match protocol {
        protocol::TCP => TCP,
        protocol::UDP => 1,
        _ => 2,
    }
}

impl Prefilters {
    pub fn new(programs: &[Program], buffers: &[Buffer], settings: &DetectSettings) -> Result<Self, MatcherError> {
        let all_steps = programs.iter().flat_map(|program| &program.parts).filter_map(Part::bytes);
        let rarity =
            Rarity::learn(all_steps.flat_map(|(_, steps)| steps.contents()).map(|content| content.needle.bytes()));
        let (classifier, keys) = (Classifier::new(programs), Keys::new(programs));
        let means = Means { classifier, keys, rarity, algorithm: settings.algorithm };
        // One block goes back to the system when it is freed, which a growing list for each group would not.
        let mut entries = Vec::with_capacity(2 * programs.len());
        // With no prefilter, the detector tries every rule and asks no index.
        for (rank, program) in (0..).zip(programs).filter(|_| settings.prefilter) {
            place(rank, program, buffers, &means.rarity, |entry| entries.push(entry));
        }
        entries.sort_unstable_by_key(|entry| (entry.group, entry.rank));
        let mut indexes = BTreeMap::new();
        for (number, entries) in (1..).zip(entries.chunk_by(|one, next| one.group == next.group)) {
            let group = entries[0].group;
            let is_short = matches!(group, Group::Buffer(_, id) if matches!(buffers[id.index()].origin, Origin::Field(field) if !field.field().is_fleeting()));
            indexes.insert(group, Index::new(number, entries, is_short, &means)?);
        }
        let index_count = indexes.len() + 1;

        let mut take = |group| indexes.remove(&group).unwrap_or_default();
        let ip_only = take(Group::IpOnly);
        let packets = (0..3).map(|family| {
            PerDirection::from_fn(|direction| PacketIndexes {
                bare: take(Group::Bare(family, direction as usize)),
                payload: take(Group::Payload(family, direction as usize)),
                stream: if family == TCP { take(Group::Stream(direction as usize)) } else { Index::default() },
            })
        });
        let packets = packets.collect();
        let mut transactions = PerDirection::from_fn(|direction| {
            TransactionIndexes::new(take(Group::BareTransaction(direction as usize)), buffers, direction)
        });
        let mut frames = Vec::new();
        for (group, index) in indexes {
            match group {
                Group::Buffer(direction, buffer) => {
                    transactions.0[direction].watch(buffer, buffers, Direction::BOTH[direction], index)
                }
                Group::Frame(buffer) => frames.push((buffer, index)),
                _ => {}
            }
        }
        Ok(Self { means, index_count, ip_only, packets, transactions, frames })
    }

    /// Whether being picked proves all that a rule asks of addresses and ports.
    pub fn settle_ends(&self, header: &Header) -> bool {
        self.means.classifier.settles_ends(header)
    }

    #[inline]
    pub fn packets(&self, protocol: u8, direction: Direction) -> &PacketIndexes {
        &self.packets[family(protocol)][direction]
    }
}

/// Enters a rule in each group where it could match.
fn place<'a>(rank: Rank, program: &'a Program, buffers: &[Buffer], rarity: &Rarity, mut enter: impl FnMut(Entry<'a>)) {
    let filter = filtering_part(program, buffers, rarity);
    // Where the bytes searched are the packet's payload, `dsize` tells their length.
    let mut enter = |group: Group, sees_packet: bool| {
        let mut plan = filter.as_ref().map(|(_, plan)| plan.clone()).unwrap_or_default();
        for test in program.packet_tests().filter(|_| sees_packet) {
            if let PacketTest::Number(Property::PayloadSize, size) = test {
                plan.limit_length(size.bounds());
            }
        }
        enter(Entry { group, rank, program, plan })
    };
    let buffer = filter.as_ref().map(|&(buffer, _)| buffer);
    match (program.kind, buffer) {
        (Kind::IpOnly, _) => return enter(Group::IpOnly, false),
        (Kind::Frame, _) => {
            return program
                .trigger()
                .and_then(Part::bytes)
                .into_iter()
                .for_each(|(id, _)| enter(Group::Frame(id), false));
        }
        _ => {}
    }
    let transport = program.header.transport;
    let other = !matches!(transport, Transport::Tcp | Transport::TcpPacket | Transport::TcpStream | Transport::Udp);
    let apps = program.header.apps.0[0].or(program.header.apps.0[1]);
    let runs_over = |kind| apps == AppSet::ALL || apps.protocols().any(|id| id.protocol().transports.contains(&kind));
    let families = [
        carries(transport, protocol::TCP) && runs_over(protocols::Transport::Tcp),
        carries(transport, protocol::UDP) && runs_over(protocols::Transport::Udp),
        other,
    ];
    let is_packet = program.kind == Kind::Packet;
    for direction in (0..2).filter(|&direction| !program.header.apps.0[direction].is_empty()) {
        match buffer {
            None if !is_packet => enter(Group::BareTransaction(direction), false),
            Some(buffer) if buffer != BufferId::PAYLOAD => enter(Group::Buffer(direction, buffer), false),
            _ => {
                for family in (0..3).filter(|&family| families[family]) {
                    if buffer.is_none() {
                        enter(Group::Bare(family, direction), true);
                        enter(Group::Payload(family, direction), true);
                        continue;
                    }
                    if family != TCP
                        || (is_packet && matches!(program.payload, PayloadMode::Packet | PayloadMode::Both))
                    {
                        enter(Group::Payload(family, direction), true);
                    }
                    if family == TCP && !(is_packet && program.payload == PayloadMode::Packet) {
                        enter(Group::Stream(direction), false);
                    }
                }
            }
        }
    }
}

/// The buffer in which the rule is best looked for, and what to look for there.
fn filtering_part<'a>(program: &'a Program, buffers: &[Buffer], rarity: &Rarity) -> Option<(BufferId, Plan<'a>)> {
    let trigger = program.trigger()?;
    let stage = |part: &Part| part.field(buffers).map(|field| field.field().stage());
    let fleeting = program.parts.iter().filter(|part| part.is_fleeting(buffers)).count();
    // Another part will do where it cannot matter when the rule starts, and no window is missed by waiting for it.
    let may_stand_in = |part: &Part| match program.kind {
        Kind::Packet => true,
        Kind::Transaction if program.is_timeless() && !part.is_payload(buffers) && !trigger.is_payload(buffers) => {
            if trigger.is_fleeting(buffers) {
                stage(part) < stage(trigger) && !part.is_fleeting(buffers)
            } else {
                fleeting <= 1 || !part.is_fleeting(buffers)
            }
        }
        _ => false,
    };
    let plans =
        program.parts.iter().filter(|&part| std::ptr::eq(part, trigger) || may_stand_in(part)).filter_map(|part| {
            let (buffer, steps) =
                part.bytes().filter(|(_, steps)| steps.absent == Absent::Fails && part.direction.is_none())?;
            let searchable = match buffers[buffer.index()].origin {
                Origin::Payload => buffer == BufferId::PAYLOAD,
                Origin::Field(field) => !matches!(field.field().source, Source::Packet(_)),
                Origin::Frame(_) => true,
            };
            // Every literal in a long buffer's table slows the scan of all its bytes.
            let cost = if part.is_fleeting(buffers) { 8 } else { 0 };
            searchable.then(|| Plan::new(steps, cost == 0, rarity)).map(|plan| (plan.merit() - cost, buffer, plan))
        });
    plans.max_by_key(|&(merit, ..)| merit).map(|(_, buffer, plan)| (buffer, plan))
}
