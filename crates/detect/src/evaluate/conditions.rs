//! A rule's header and conditions: all that it asks of a packet, apart from its bytes.

use protocols::session::AppProto;
use rules::{BitScope, Endpoint, FlowOptions, Hosts, PacketTest, ProtocolMode, TextScope, Transport};
use wire::{Address, Origin, Packet, protocol};

use super::{direction_of, packet_test};
use crate::program::{Condition, Header, IntegerTest, Program, carries};
use crate::subject::View;
use crate::{FlowState, Gate, RuleSet, Variables};

/// Everything that conditions may look at.
pub struct Surroundings<'a> {
    pub rules: &'a RuleSet,
    pub view: &'a View<'a>,
    pub state: &'a FlowState,
    pub packet_variables: &'a Variables,
    pub gate: &'a dyn Gate,
    /// The transaction under inspection.
    pub tx: Option<u64>,
}

impl Surroundings<'_> {
    #[inline]
    pub fn admit(&self, program: &Program) -> bool {
        let has_addresses = self.view.packet.is_ip() || self.view.pseudo;
        (!has_addresses || header_holds(&program.header, self.view))
            && program.conditions.iter().all(|condition| self.holds(condition))
    }

    pub fn holds(&self, condition: &Condition) -> bool {
        let (view, packet) = (self.view, self.view.packet);
        let variables = self.state.variables();
        match condition {
            Condition::Packet(PacketTest::Country { hosts, countries, negated }) => {
                on_hosts(*hosts, packet, |address| {
                    let country = self.rules.lists.countries.as_ref().and_then(|database| database.of(address.to_ip()));
                    country.is_some_and(|country| countries.contains(&country) != *negated)
                })
            }
            Condition::Packet(test) => packet_test(test, view),
            Condition::DecoderEvent(event) => packet.events.contains(*event),
            Condition::StreamEvent(event) => view.tracked.events.contains(*event),
            Condition::RecognitionEvent(event) => view.events.contains(*event),
            Condition::App { apps, negated, mode } => {
                let is = |app: AppProto| {
                    if *negated { app != AppProto::Unknown && !apps.contains(app) } else { apps.contains(app) }
                };
                match mode {
                    ProtocolMode::Direction => is(view.apps.each[view.direction]),
                    ProtocolMode::Side(side) => is(view.apps.each[direction_of(*side)]),
                    ProtocolMode::Either if *negated => view.apps.each.0.into_iter().all(is),
                    ProtocolMode::Either => view.apps.each.0.into_iter().any(is),
                    ProtocolMode::Final => is(view.apps.current),
                    ProtocolMode::Original => is(view.apps.original),
                }
            }
            Condition::Recognised => view.recognised,
            Condition::First => view.first && view.flow.is_some(),
            Condition::Reputation { hosts, category, score } => on_hosts(*hosts, packet, |address| {
                match (self.rules.lists.reputation.score(address.to_ip(), *category), score) {
                    (Some(found), Some(test)) => test.matches(found.into()),
                    (found, test) => found.is_none() && test.is_none(),
                }
            }),
            Condition::Bit { scope: BitScope::Flow, set, names } => {
                view.flow.is_some() && names.iter().any(|&name| self.state.has_bit(name) == *set)
            }
            Condition::Bit { scope: BitScope::Transaction, set, names } => {
                self.tx.is_some_and(|tx| names.iter().any(|&name| self.state.has_transaction_bit(tx, name) == *set))
            }
            Condition::Bit { scope, set, names } => {
                let hosts = self.rules.shared.enter(self.gate);
                names.iter().any(|&name| hosts.has_bit(*scope, name, packet) == *set)
            }
            Condition::Integer { name, test } => {
                let value = variables.and_then(|variables| variables.integer(*name));
                view.flow.is_some()
                    && match *test {
                        IntegerTest::IsSet(wanted) => value.is_some() == wanted,
                        IntegerTest::Compare(comparison, operand) => {
                            value.is_some_and(|value| comparison.holds(value, operand.value_in(self.state)))
                        }
                    }
            }
            Condition::Text { scope, name, needle } => {
                let variables = if *scope == TextScope::Flow { variables } else { Some(self.packet_variables) };
                variables
                    .and_then(|variables| variables.text(name.as_bytes()))
                    .is_some_and(|text| needle.find(text).is_some())
            }
            Condition::Activated(group) => self.rules.shared.enter(self.gate).is_active(*group),
        }
    }
}

impl Condition {
    /// Whether it reads state that workers share, and so must wait its turn.
    pub fn spans_flows(&self) -> bool {
        match self {
            Self::Bit { scope, .. } => !matches!(scope, BitScope::Flow | BitScope::Transaction),
            _ => matches!(self, Self::Activated(_)),
        }
    }
}

pub fn on_hosts(hosts: Hosts, packet: &Packet<'_>, mut holds: impl FnMut(Address) -> bool) -> bool {
    match hosts {
        Hosts::Source => holds(packet.src),
        Hosts::Destination => holds(packet.dst),
        Hosts::Either => holds(packet.src) || holds(packet.dst),
        Hosts::Both => holds(packet.src) && holds(packet.dst),
    }
}

#[inline]
pub fn header_holds(header: &Header, view: &View<'_>) -> bool {
    let packet = view.packet;
    let has_ports =
        matches!(packet.protocol, protocol::TCP | protocol::UDP | protocol::SCTP) && packet.fragment.is_none();
    let port_holds = |end: &Endpoint, port: u16| end.ports.is_any() || (has_ports && end.ports.contains(port));
    let other_version = if packet.src.is_ipv4() { Transport::Ipv6 } else { Transport::Ipv4 };
    header.apps[view.direction].contains(view.apps.current)
        && carries(header.transport, packet.protocol)
        && header.transport != other_version
        && flow_holds(&header.flow, view)
        && (header.ends_settled
            || (header.services.contains(view.apps.current)
                || (port_holds(&header.destination, packet.dst_port) && port_holds(&header.source, packet.src_port)))
                && header.destination.addresses.contains(packet.dst.to_ip())
                && header.source.addresses.contains(packet.src.to_ip()))
}

#[inline]
fn flow_holds(options: &FlowOptions, view: &View<'_>) -> bool {
    (view.flow.is_some() || !options.tests_state())
        && options.established.is_none_or(|wanted| wanted == view.established)
        && options.fragment.is_none_or(|wanted| wanted == (view.packet.origin == Origin::Defrag))
        && options.stream.is_none_or(|wanted| if wanted { view.raw_ready } else { !view.pseudo })
}
