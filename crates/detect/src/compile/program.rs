//! One rule to one program: its kind, its trigger, and which raw bytes it sees.

use flow::{Direction, PerDirection};
use rules::{
    Action, Arrow, BitScope, Check, Counter, Effect, FlowOptions, PacketTest, Property, Rule, Scope, Side, StateOp,
    Transport,
};

use super::{Builder, Compiled, Fault, conditions, steps};
use crate::apps::AppSet;
use crate::catalog::Source;
use crate::program::{Buffer, Condition, Header, Kind, Limit, Origin, Outcome, Part, PartTest, PayloadMode, Program};

/// One bit of a transaction's notes goes to each part.
const MAX_PARTS: usize = 31;

impl Builder {
    pub(super) fn program(&mut self, rule: &Rule) -> Compiled<Program> {
        let mut parts = self.parts(rule, header_apps(rule))?;
        let scripts = self.scripts(rule, &mut parts)?;
        if parts.list.len() > MAX_PARTS {
            return Err(Fault::new("", format!("a rule may inspect at most {MAX_PARTS} buffers")));
        }
        let mut conditions = self.conditions(rule)?;
        match rule.protocol.hook.as_deref().filter(|_| rule.protocol.application.is_none()) {
            Some("flow_start") => conditions.insert(0, Condition::First),
            None | Some("all") => {}
            Some(hook) => return Err(Fault::new(hook, format!("there is no packet hook `{hook}`"))),
        }
        let kind = self.kind(rule, &parts.list, &conditions)?;
        let only_recognition = parts.list.is_empty() && tests_only_recognition(rule, &conditions);
        if only_recognition {
            conditions.insert(0, Condition::Recognised);
        }
        let payload = self.payload_mode(rule, &parts.list);
        self.needs.raw |= parts.list.iter().any(|part| part.is_payload(&self.buffers))
            && (payload != PayloadMode::Packet || kind == Kind::Transaction || !rule.state.is_empty());
        let passes_numbers = rule.variables > 0 && parts.list.len() > 1;
        let replay =
            passes_numbers || parts.list.iter().filter_map(Part::bytes).any(|(_, steps)| steps::leaves_notes(steps));
        let trigger = arrange(&mut parts.list, &self.buffers, passes_numbers);

        let of_body = |part: &Part| part.is_fleeting(&self.buffers) && !part.is_payload(&self.buffers);
        let looks_back = parts.list.iter().any(of_body)
            && (0..).zip(&parts.list).any(|(at, part)| at != trigger && part.is_payload(&self.buffers));
        Direction::BOTH
            .into_iter()
            .for_each(|direction| self.needs.lookback[direction] |= looks_back && !parts.apps[direction].is_empty());

        // A rule that spans both directions is tried on the response.
        let ends = [rule.source.clone(), rule.destination.clone()];
        let [source, destination] =
            if rule.arrow == Arrow::Transaction { [ends[1].clone(), ends[0].clone()] } else { ends };
        let services = rule.services.iter().fold(AppSet::default(), |all, name| all.or(AppSet::named(name)));
        let names_protocol =
            rule.protocol.application.is_some() && parts.list.is_empty() && payload != PayloadMode::Packet;
        let about_flow =
            only_recognition || names_protocol || kind == Kind::Transaction || tests_only_addresses(rule, &parts.list);
        Ok(Program {
            kind,
            header: Header {
                transport: rule.protocol.transport,
                source,
                destination,
                apps: parts.apps,
                services,
                // A transaction is neither a packet nor a stream. There these only say where raw contents are sought.
                flow: FlowOptions { stream: rule.flow.stream.filter(|_| kind != Kind::Transaction), ..rule.flow },
                ends_settled: false,
            },
            outcome: Outcome {
                signature: self.signatures.len() as u32,
                action: rule.action,
                noalert: rule.noalert
                    || (matches!(rule.action, Action::Pass | Action::Config | Action::Log) && !rule.also_alert),
                whole_flow: rule.action_scope.map(|scope| scope == Scope::Flow).or(about_flow.then_some(true)),
                changes: conditions::changes(rule),
                effects: rule.effects.as_slice().into(),
                limits: rule.thresholds.iter().copied().map(Limit::Threshold).collect(),
            },
            conditions: conditions.into(),
            parts: parts.list.into(),
            trigger,
            replay,
            looks_back,
            payload,
            scripts,
        })
    }

    fn kind(&self, rule: &Rule, parts: &[Part], conditions: &[Condition]) -> Compiled<Kind> {
        let is_frame = |part: &Part| {
            part.bytes().is_some_and(|(buffer, _)| matches!(self.buffers[buffer.index()].origin, Origin::Frame(_)))
        };
        let of_transaction = |part: &Part| !part.is_payload(&self.buffers) && !self.is_header(part);
        let transaction_bits =
            rule.state.iter().any(|op| matches!(op, StateOp::Bit { scope: BitScope::Transaction, .. }));
        let negated = rule.source.addresses.negation || rule.destination.addresses.negation;
        if parts.iter().any(is_frame) {
            let mixed = || Fault::new("frame", "a rule that inspects a frame cannot inspect other buffers");
            parts.iter().all(is_frame).then_some(Kind::Frame).ok_or_else(mixed)
        } else if parts.iter().any(of_transaction) || transaction_bits {
            Ok(Kind::Transaction)
        } else if tests_only_addresses(rule, parts) && !negated && !conditions.contains(&Condition::First) {
            Ok(Kind::IpOnly)
        } else {
            Ok(Kind::Packet)
        }
    }

    fn is_header(&self, part: &Part) -> bool {
        part.field(&self.buffers).is_some_and(|field| matches!(field.field().source, Source::Packet(_)))
    }

    fn payload_mode(&self, rule: &Rule, parts: &[Part]) -> PayloadMode {
        let needs_packet = |test: &PacketTest| match test {
            PacketTest::Number(property, _) => *property != Property::IpVersion,
            PacketTest::Counter(counter, ..) => *counter != Counter::StreamSize,
            PacketTest::IpOption(_) | PacketTest::SameIp | PacketTest::Rpc { .. } | PacketTest::Country { .. } => true,
            _ => false,
        };
        let anchored = |check: &Check| matches!(check, Check::Content(content) if content.offset.is_some() || content.depth.is_some());
        let payloads = rule.sections.iter().filter(|section| section.buffer == rules::Buffer::Payload);
        if rule.protocol.transport == Transport::TcpStream || rule.flow.stream == Some(true) {
            PayloadMode::StreamOnly
        } else if rule.protocol.transport == Transport::TcpPacket
            || rule.flow.stream == Some(false)
            || rule.packet_tests.iter().any(needs_packet)
            || parts.iter().any(|part| self.is_header(part))
        {
            PayloadMode::Packet
        } else if payloads.flat_map(|section| &section.checks).any(anchored)
            || rule.packet_tests.iter().any(|test| matches!(test, PacketTest::Counter(..)))
        {
            PayloadMode::Both
        } else {
            PayloadMode::Stream
        }
    }
}

fn header_apps(rule: &Rule) -> PerDirection<AppSet> {
    let apps = rule.protocol.application.map_or(AppSet::ALL, AppSet::named);
    let of_http1 = rule.is_for_http1.then(|| apps.and(AppSet::named("http1"))).filter(|apps| !apps.is_empty());
    let apps = of_http1.unwrap_or(apps);
    let side = if rule.arrow == Arrow::Transaction { Some(Side::ToClient) } else { rule.flow.side };
    PerDirection::from_fn(|direction| match (side, direction) {
        (Some(Side::ToServer), Direction::ToClient) | (Some(Side::ToClient), Direction::ToServer) => AppSet::default(),
        _ => apps,
    })
}

/// Whether the rule's answer is the same for every packet of one direction of a flow.
fn tests_only_addresses(rule: &Rule, parts: &[Part]) -> bool {
    let of_flow = |test: &PacketTest| {
        matches!(
            test,
            PacketTest::Number(Property::IpProtocol | Property::IpVersion, _) | PacketTest::Reputation { .. }
        )
    };
    let of_hosts = |op: &StateOp| match op {
        StateOp::Bit { scope: BitScope::Flow, verb, .. } => *verb == rules::BitVerb::Set,
        StateOp::Bit { scope, .. } => *scope != BitScope::Transaction,
        StateOp::Integer { .. } | StateOp::Text { .. } => false,
    };
    parts.is_empty()
        && rule.protocol.application.is_none()
        && !rule.flow.written
        && rule.scripts.is_empty()
        && rule.packet_tests.iter().all(of_flow)
        && rule.state.iter().all(of_hosts)
        && rule.effects.iter().all(|effect| matches!(effect, Effect::Tag(_) | Effect::Activates(_)))
}

/// Whether the rule asks only which protocol a flow is, which it does once that is known.
fn tests_only_recognition(rule: &Rule, conditions: &[Condition]) -> bool {
    let of_protocol = |condition: &Condition| matches!(condition, Condition::App { .. });
    rule.protocol.application.is_none()
        && conditions.iter().any(of_protocol)
        && conditions.iter().all(|condition| {
            of_protocol(condition) || matches!(condition, Condition::Bit { scope: BitScope::Flow, .. })
        })
}

/// Puts parts in the order that they become available, after the trigger, and returns its place.
fn arrange(parts: &mut [Part], buffers: &[Buffer], keep_order: bool) -> u8 {
    let stage = |part: &Part| match part.field(buffers) {
        Some(field) => (field.field().stage(), part.is_fleeting(buffers)),
        None if matches!(part.test, PartTest::Event(_)) => (0, false),
        None => (u8::MAX, part.is_payload(buffers)),
    };
    if !keep_order {
        parts.sort_by_key(stage);
    }
    let merit = |part: &Part| {
        let weak = part.is_payload(buffers)
            || part
                .field(buffers)
                .is_some_and(|field| ["http.method", "http.stat_code", "http.stat_msg"].contains(&field.field().name));
        let contents = part.bytes().into_iter().flat_map(|(_, steps)| steps.contents());
        let best =
            contents.map(|content| (content.fast_pattern, !content.negated, !weak, content.needle.bytes().len())).max();
        (part.direction.is_none(), best)
    };
    let trigger = (0..parts.len()).rev().max_by_key(|&at| merit(&parts[at])).unwrap_or(0);
    if keep_order || parts.is_empty() {
        return trigger as u8;
    }
    parts[..=trigger].rotate_right(1);
    0
}
