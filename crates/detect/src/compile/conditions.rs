//! Tests of packets and state, and changes of state.

use flow::tcp::StreamEvent;
use protocols::session::SessionEvent;
use rules::{BitVerb, Effect, IntTest, IntegerValue, IntegerVerb, PacketTest, Property, Rule, StateOp};
use search::Needle;

use super::{Builder, Compiled, Fault};
use crate::Name;
use crate::apps::AppSet;
use crate::program::{Arithmetic, Change, Condition, Integer, IntegerTest};

impl Builder {
    /// Those that are cheap or seldom true come first, and those on state that workers share come last.
    pub(super) fn conditions(&mut self, rule: &Rule) -> Compiled<Vec<Condition>> {
        let mut conditions: Vec<Condition> = rule.state.iter().filter_map(state_test).collect();
        for test in &rule.packet_tests {
            conditions.extend(self.packet_test(test)?);
        }
        conditions.extend(rule.effects.iter().filter_map(|effect| match effect {
            Effect::ActivatedBy { group, .. } => Some(Condition::Activated(*group)),
            _ => None,
        }));
        // Suricata's `dsize:!9` does not match an empty packet.
        if rule
            .packet_tests
            .iter()
            .any(|test| matches!(test, PacketTest::Number(Property::PayloadSize, size) if size.negated))
        {
            conditions
                .push(Condition::Packet(PacketTest::Number(Property::PayloadSize, IntTest::between(1, u64::MAX))));
        }
        conditions.sort_by_key(Condition::spans_flows);
        Ok(conditions)
    }

    /// `None` for a test of a transaction, which becomes a part.
    fn packet_test(&mut self, test: &PacketTest) -> Compiled<Option<Condition>> {
        Ok(Some(match test {
            PacketTest::Event(name) => wire::Event::from_name(name)
                .map(Condition::DecoderEvent)
                .or_else(|| StreamEvent::from_name(name).map(Condition::StreamEvent))
                .ok_or_else(|| {
                    Fault::new(name.rsplit('.').next().unwrap_or(name), format!("there is no event `{name}`"))
                })?,
            PacketTest::AppLayerEvent(name) => {
                return Ok(SessionEvent::from_name(name).map(Condition::RecognitionEvent));
            }
            PacketTest::AppLayerState { .. } => return Ok(None),
            &PacketTest::AppLayerProtocol { name, negated, mode } => {
                Condition::App { apps: AppSet::named(name), negated, mode }
            }
            PacketTest::Reputation { hosts, category, score } => {
                let unknown =
                    || Fault::new(category, format!("`reputation-categories-file` lists no category `{category}`"));
                Condition::Reputation {
                    hosts: *hosts,
                    category: self.lists.reputation.category(category).ok_or_else(unknown)?,
                    score: *score,
                }
            }
            PacketTest::Country { .. } if self.lists.countries.is_none() => {
                return Err(Fault::new("geoip", "geoip needs a database: set `geoip-database` to an .mmdb file"));
            }
            test => Condition::Packet(test.clone()),
        }))
    }
}

fn integer(value: &IntegerValue) -> Integer {
    match value {
        IntegerValue::Literal(number) => Integer::Literal(*number),
        IntegerValue::Named(name) => Integer::Named(Name::new(name)),
    }
}

fn state_test(operation: &StateOp) -> Option<Condition> {
    Some(match operation {
        StateOp::Bit { scope, verb: verb @ (BitVerb::IsSet | BitVerb::IsNotSet), names, .. } => Condition::Bit {
            scope: *scope,
            set: *verb == BitVerb::IsSet,
            names: names.iter().map(|name| Name::new(name)).collect(),
        },
        StateOp::Bit { .. } => return None,
        StateOp::Integer { name, verb } => {
            let test = match verb {
                IntegerVerb::IsSet => IntegerTest::IsSet(true),
                IntegerVerb::IsNotSet => IntegerTest::IsSet(false),
                IntegerVerb::Compare(comparison, value) => IntegerTest::Compare(*comparison, integer(value)),
                IntegerVerb::Set(_) | IntegerVerb::Add(_) | IntegerVerb::Subtract(_) => return None,
            };
            Condition::Integer { name: Name::new(name), test }
        }
        StateOp::Text { scope, name, bytes } => {
            Condition::Text { scope: *scope, name: name.clone(), needle: Needle::new(bytes, false) }
        }
    })
}

pub fn changes(rule: &Rule) -> Box<[Change]> {
    let mut changes = Vec::new();
    for operation in rule.state.iter().filter(|operation| !operation.is_test()) {
        match operation {
            &StateOp::Bit { scope, verb, ref names, expire } => {
                let seconds = expire.unwrap_or(u32::MAX);
                changes.extend(names.iter().map(|name| Change::Bit { scope, verb, name: Name::new(name), seconds }));
            }
            StateOp::Integer { name, verb } => {
                let (value, apply): (_, Arithmetic) = match verb {
                    IntegerVerb::Set(value) => (value, |_, new| Some(new)),
                    IntegerVerb::Add(value) => (value, |old, more| Some(old.unwrap_or(0).wrapping_add(more))),
                    IntegerVerb::Subtract(value) => (value, |old, less| Some(old?.wrapping_sub(less))),
                    _ => continue,
                };
                changes.push(Change::Integer { name: Name::new(name), operand: integer(value), apply });
            }
            StateOp::Text { .. } => {}
        }
    }
    changes.into()
}
