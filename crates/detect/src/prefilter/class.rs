//! What the packets of one direction of a flow have in common, as far as any rule can tell.
//!
//! Addresses and ports that every rule treats alike give the same class, so a few hundred classes cover most traffic.

use std::sync::Arc;

use foldhash::HashMap;
use rules::{AddressSet, BitScope, PacketTest, PortSet, Property};
use wire::{Address, protocol};

use super::hosts::{Listed, is_narrow};
use super::oddity;
use super::ports::PortClasses;
use crate::apps::{AppSet, app_number};
use crate::program::carries;
use crate::program::{BufferId, Condition, Header, Kind, Part, Program};
use crate::subject::View;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Class {
    pub stage: FlowStage,
    /// The lowest ports that no rule tells from the source's and the destination's.
    ports: [u16; 2],
    /// Which of the commonest address sets hold the source and the destination, one bit each.
    sets: [u8; 2],
    protocol: u8,
    /// Whether a rule that lists a few hosts may list one of the two.
    pub is_listed: bool,
}

/// The part of a class that changes as a flow goes on: the summary of its bits, its application protocol, whether it
/// is established, and what is odd about the packet.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct FlowStage(u64);

impl FlowStage {
    #[inline]
    fn flow_bits(self) -> u32 {
        self.0 as u32
    }

    #[inline]
    fn app(self) -> u8 {
        (self.0 >> 32) as u8
    }

    fn is_established(self) -> bool {
        self.0 >> 40 & 1 != 0
    }

    fn oddities(self) -> u8 {
        (self.0 >> 48) as u8
    }
}

/// A quick test of the class, for a rule whose literal has been found.
#[derive(Clone, Copy)]
pub struct Guard {
    apps: AppSet,
    /// The lowest and the highest, of the source and of the destination.
    ports: [(u16, u16); 2],
    /// One of these must be in the flow's summary, unless there are none.
    flow_bits: u32,
    sets: [u8; 2],
}

impl Guard {
    /// Whether it says nothing of the source (0) or the destination (1).
    pub fn ignores(&self, end: usize) -> bool {
        self.sets[end] == 0
    }

    #[inline]
    pub fn passes(&self, class: &Class) -> bool {
        self.passes_but_for_bits(class) & self.has_bits(class)
    }

    #[inline]
    pub fn has_bits(&self, class: &Class) -> bool {
        self.flow_bits == 0 || self.flow_bits & class.stage.flow_bits() != 0
    }

    #[inline]
    pub fn passes_but_for_bits(&self, class: &Class) -> bool {
        let holds = |end: usize| {
            (class.sets[end] & self.sets[end] == self.sets[end])
                & (self.ports[end].0..=self.ports[end].1).contains(&class.ports[end])
        };
        holds(0) & holds(1) & self.apps.has(class.stage.app())
    }
}

impl Class {
    /// What a guard leaves open and the class settles.
    pub fn suits(&self, program: &Program) -> bool {
        let header = &program.header;
        let rules_out = |test: &PacketTest| matches!(test, PacketTest::Number(Property::IpProtocol, test) if !test.matches(self.protocol.into()));
        let has_ports = matches!(self.protocol, protocol::TCP | protocol::UDP | protocol::SCTP);
        let ports = [&header.source.ports, &header.destination.ports];
        carries(header.transport, self.protocol)
            && !program.packet_tests().any(rules_out)
            && oddity::needed_by(program) & !self.stage.oddities() == 0
            && header.flow.established.is_none_or(|wanted| wanted == self.stage.is_established())
            && (header.services.has(self.stage.app())
                || ports
                    .iter()
                    .zip(self.ports)
                    .all(|(ports, port)| ports.is_any() || has_ports && ports.contains(port)))
    }
}

/// Sorts packets into classes.
pub struct Classifier {
    sets: Vec<Arc<AddressSet>>,
    /// For the first byte of an IPv4 address, the sets that hold every address that starts so.
    by_first_byte: [Option<u8>; 256],
    /// Where each stretch of IPv4 addresses starts, with the sets that hold it.
    stretches: Vec<(u32, u8)>,
    ports: PortClasses,
    listed: Listed,
    /// Those that are looked for. Every packet counts as having the others.
    oddities: u8,
}

/// The distinct things that `shared` points at, each with how often.
fn counted<'a, T>(shared: impl Iterator<Item = &'a Arc<T>>) -> Vec<(&'a Arc<T>, usize)> {
    let (mut counts, mut places) = (Vec::new(), HashMap::default());
    for item in shared {
        let place = *places.entry(Arc::as_ptr(item)).or_insert(counts.len());
        if place == counts.len() {
            counts.push((item, 0));
        }
        counts[place].1 += 1;
    }
    counts
}

/// The eight commonest of `counted`.
pub fn commonest<T: PartialEq>(mut counted: Vec<(T, usize)>) -> Vec<T> {
    counted.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
    let mut distinct = Vec::new();
    for (item, _) in counted {
        if distinct.len() < 8 && !distinct.contains(&item) {
            distinct.push(item);
        }
    }
    distinct
}

impl Classifier {
    pub fn new(programs: &[Program]) -> Self {
        let ends = || programs.iter().flat_map(|program| [&program.header.source, &program.header.destination]);
        let mut sets = counted(ends().map(|end| &end.addresses));
        let all_sets: Vec<_> = sets.iter().map(|&(set, _)| set).collect();
        sets.retain(|(set, count)| !set.is_any() && *count > 1);
        let sets: Vec<_> = commonest(sets).into_iter().cloned().collect();
        let listed = all_sets.into_iter().filter(|set| is_narrow(set) && !sets.contains(set)).map(|set| &**set);
        let listed = Listed::new(listed);

        let edges =
            sets.iter().flat_map(|set| set.v4.ranges()).flat_map(|&(first, last)| [first, last.wrapping_add(1)]);
        let mut starts: Vec<u32> = edges.chain([0]).collect();
        starts.sort_unstable();
        starts.dedup();
        let stretches: Vec<(u32, u8)> =
            starts.into_iter().map(|start| (start, bits(&sets, |set| set.v4.contains(start)))).collect();
        let by_first_byte = std::array::from_fn(|byte| {
            let [first, last] = [0, 0xff_ffff].map(|rest| stretch_of(&stretches, (byte as u32) << 24 | rest));
            (first == last).then_some(first.1)
        });
        let ports = PortClasses::new(counted(ends().map(|end| &end.ports)).into_iter().map(|(set, _)| &**set));
        // With a content to go by, a rule is seldom picked anyway.
        let bare = programs.iter().filter(|program| program.parts.is_empty());
        let oddities = bare.fold(0, |all, program| all | oddity::needed_by(program));
        Self { sets, by_first_byte, stretches, ports, listed, oddities }
    }

    #[inline]
    pub fn stage(&self, view: &View<'_>, flow_bits: u32) -> FlowStage {
        let oddities = !self.oddities | if self.oddities == 0 { 0 } else { oddity::of(view) };
        let [app, established, oddities] =
            [app_number(view.apps.current), view.established.into(), oddities].map(u64::from);
        FlowStage(u64::from(flow_bits) | app << 32 | established << 40 | oddities << 48)
    }

    #[inline]
    fn sets_holding(&self, address: Address) -> u8 {
        if address.is_ipv6() {
            return bits(&self.sets, |set| set.v6.contains(address.as_u128()));
        }
        let address = address.as_u128() as u32;
        self.by_first_byte[(address >> 24) as usize].unwrap_or_else(|| stretch_of(&self.stretches, address).1)
    }

    pub fn classify(&self, view: &View<'_>, stage: FlowStage) -> Class {
        let packet = view.packet;
        Class {
            stage,
            ports: [self.ports.lowest_like(packet.src_port), self.ports.lowest_like(packet.dst_port)],
            sets: [self.sets_holding(packet.src), self.sets_holding(packet.dst)],
            protocol: packet.protocol,
            is_listed: self.listed.may_hold(packet.src) || self.listed.may_hold(packet.dst),
        }
    }

    pub fn guard(&self, program: &Program) -> Guard {
        let header = &program.header;
        let hull = |ports: &PortSet| match ports.ranges() {
            ranges @ [(low, _), ..] if header.services.is_empty() => (*low, ranges[ranges.len() - 1].1),
            _ => (0, u16::MAX),
        };
        let needed_bits = program.conditions.iter().find_map(|condition| match condition {
            Condition::Bit { scope: BitScope::Flow, set: true, names } => {
                Some(names.iter().fold(0, |all, name| all | name.summary()))
            }
            _ => None,
        });
        let is_raw = program.trigger().and_then(Part::bytes).is_some_and(|(buffer, _)| buffer == BufferId::PAYLOAD);
        let ends = [&header.source, &header.destination];
        Guard {
            apps: header.apps.0[0].or(header.apps.0[1]),
            ports: ends.map(|end| hull(&end.ports)),
            sets: ends.map(|end| bits(&self.sets, |set| *set == end.addresses)),
            // A transaction's rule may be picked from raw data before other rules have set its bit.
            flow_bits: needed_bits.filter(|_| program.kind != Kind::Transaction || !is_raw).unwrap_or(0),
        }
    }

    /// Whether passing its guard proves all that a rule asks of addresses and ports.
    pub fn settles_ends(&self, header: &Header) -> bool {
        [&header.source, &header.destination]
            .iter()
            .all(|end| end.ports.is_any() && (end.addresses.is_any() || self.sets.contains(&end.addresses)))
    }
}

#[inline]
fn stretch_of(stretches: &[(u32, u8)], address: u32) -> (u32, u8) {
    stretches[stretches.partition_point(|&(start, _)| start <= address) - 1]
}

/// One bit for each of up to eight items that `holds`.
#[inline]
pub fn bits<T>(items: &[T], mut holds: impl FnMut(&T) -> bool) -> u8 {
    items.iter().rfold(0, |bits, item| bits << 1 | u8::from(holds(item)))
}
