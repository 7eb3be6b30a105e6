//! Puts a watched rule's tests to the evaluator one at a time, and notes what becomes of its matches.

use std::ops::Range;
use std::sync::Arc;

use flow::Endpoint;
use flow::tcp::{Reach, Refusal};
use protocols::session::Session;
use protocols::{FieldKind, Values, Window};
use rules::{Action, Effect, PacketTest};
use search::Needle;
use wire::protocol;

use super::Inspection;
use super::buffers::{Place, Side};
use super::frames::due;
use super::transaction::Answer;
use crate::catalog::Source;
use crate::evaluate::{Machine, Surroundings, header_holds, on_hosts, packet_number};
use crate::program::{Condition, Kind, Limit, Origin, PartTest, PayloadMode, Program, Rank, Step};
use crate::watch::{Excerpt, Fate, Hint, MAX_MATCHES, Observation, Obstacle, Probe, Probes, Trail, TrailKey, Watch};

/// How many of a direction's latest packets with data are remembered.
const DATA_PACKETS: usize = 8;

impl Inspection<'_> {
    /// To be called before the rules are tried, as that moves windows on.
    #[cold]
    pub(super) fn examine(&mut self, watch: &Watch, session: Option<&Session>) {
        if !watch.examines || !(self.view.packet.is_ip() || self.view.pseudo) {
            return;
        }
        let (rules, records) = (self.rules, &mut *watch.records());
        let watched = records.probes.get_or_insert_with(|| {
            let programs =
                (0..).zip(&rules.programs).filter(|(_, it)| records.rules.contains_key(&self.id_of(&it.outcome)));
            programs.map(|(rank, program)| (rank, Probes::of(program, &rules.buffers))).collect()
        });
        for (rank, probes) in &*Arc::clone(watched) {
            let program = &rules.programs[*rank as usize];
            let Some(record) = records.rules.get_mut(&self.id_of(&program.outcome)) else { continue };
            record.make_room();
            let trail = record.trails.entry(self.trail_key(*rank)).or_insert_with(|| self.new_trail(program, probes));
            self.follow(trail);
            for (at, probe) in probes.probes.iter().enumerate() {
                let work_limits = self.work.machine.limits_reached();
                for mut found in self.probe(program, probe, session, &mut trail.obstacles) {
                    found.packet = trail.latest.0;
                    found.held = if found.holds { probes.tests[at].steps.len() } else { found.held };
                    // Of several that hold, the latest is the one that a match is about.
                    if found.holds || found.merit() > trail.results[at].merit() {
                        trail.results[at] = found;
                    }
                }
                note(&mut trail.obstacles, self.work.machine.limits_reached() > work_limits, Obstacle::Work);
            }
        }
        self.work.buffers.forget();
        self.work.machine.notes = None;
    }

    fn trail_key(&self, rank: Rank) -> TrailKey {
        let packet = self.view.packet;
        (rank, self.view.flow.map_or(packet.number, |flow| flow.id), (packet.src, packet.src_port))
    }

    fn new_trail(&self, program: &Program, probes: &Probes) -> Trail {
        let (view, packet) = (self.view, self.view.packet);
        Trail {
            flow_id: view.flow.map(|flow| flow.id),
            direction: view.direction,
            source: Endpoint { address: packet.src, port: packet.src_port },
            destination: Endpoint { address: packet.dst, port: packet.dst_port },
            protocols: (packet.protocol, ""),
            first_packet: if view.pseudo { u64::MAX } else { packet.number },
            latest: Default::default(),
            data_packets: Vec::new(),
            wanted_source: program.header.source.clone(),
            fits_reversed: header_holds(&probes.reversed, view),
            obstacles: Vec::new(),
            tests: probes.tests.clone(),
            results: vec![Observation::default(); probes.tests.len()],
        }
    }

    fn follow(&self, trail: &mut Trail) {
        let (view, packet) = (self.view, self.view.packet);
        (trail.direction, trail.protocols.1) = (view.direction, view.apps.current.name());
        trail.latest = ((!view.pseudo).then_some(packet.number), packet.time);
        let has_data = !packet.payload.is_empty();
        if has_data {
            trail.data_packets.drain(..trail.data_packets.len().saturating_sub(DATA_PACKETS - 1));
            trail.data_packets.push(packet.number);
        }
        let (obstacles, is_damaged) = (&mut trail.obstacles, view.tracked.refusal == Some(Refusal::BadChecksum));
        note(obstacles, is_damaged, Obstacle::BadChecksum);
        let Some(flow) = view.flow else { return };
        note(obstacles, !flow.inspect_payload, Obstacle::Encryption);
        note(obstacles, has_data && packet.tcp().is_some() && flow.tcp.is_none() && !is_damaged, Obstacle::NoSession);
        let is_at_depth = flow.tcp.as_ref().is_some_and(|tcp| tcp.stream(view.direction).depth_reached());
        note(obstacles, is_at_depth, Obstacle::StreamDepth);
    }

    /// What a test finds in each place that it can look at now.
    fn probe(
        &mut self,
        program: &Program,
        probe: &Probe,
        session: Option<&Session>,
        obstacles: &mut Vec<Obstacle>,
    ) -> Vec<Observation> {
        let sides = self.sides(session);
        match *probe {
            Probe::Header(ref header) => {
                vec![Observation { holds: header_holds(header, self.view), ..Default::default() }]
            }
            Probe::Condition(at) => {
                let Self { rules, view, state, findings, work, .. } = self;
                let (condition, gate) = (&program.conditions[at], &*work.machine.gate);
                let holds = |tx| {
                    Surroundings { rules, view, state, packet_variables: &findings.variables, gate, tx }
                        .holds(condition)
                };
                let holds = holds(None) || sides.iter().any(|side| holds(Some(side.meta.id)));
                let number = match *condition {
                    // Most flows start with empty packets, which would say nothing.
                    Condition::Packet(PacketTest::Number(property, _)) if holds || !view.packet.payload.is_empty() => {
                        packet_number(property, view)
                    }
                    _ => None,
                };
                vec![Observation { holds, numbers: number.into_iter().collect(), ..Default::default() }]
            }
            Probe::Part(at) => {
                let part = &program.parts[at];
                let field = part.field(&self.rules.buffers).map(|field| field.field());
                if let Some((buffer, steps)) =
                    part.bytes().filter(|_| field.is_none_or(|it| matches!(it.source, Source::Packet(_))))
                {
                    let places = self.raw_places(program, self.rules.buffers[buffer.index()].origin, session);
                    return places.iter().flat_map(|place| self.values(buffer, &steps.steps, place, &sides)).collect();
                }
                sides.iter().flat_map(|&side| self.transaction_part(program, at, side, obstacles)).collect()
            }
        }
    }

    /// The transactions that rules may still look at in the packet's direction.
    fn sides<'s>(&self, session: Option<&'s Session>) -> Vec<Side<'s>> {
        let direction = self.view.direction;
        let Some((protocol, parser)) = session.and_then(|it| it.protocol().id().zip(it.parser())) else {
            return Vec::new();
        };
        let open = parser.txs().filter(|tx| tx.meta().inspects(direction) && !tx.meta().inspection[direction].finished);
        let side = |tx: &'s dyn protocols::AnyTx| {
            let (progress, complete) = (tx.progress(direction), tx.is_complete(direction));
            Side { meta: tx.meta(), tx, protocol, direction, progress, complete, in_retrospect: false }
        };
        open.map(side).collect()
    }

    fn transaction_part(
        &mut self,
        program: &Program,
        at: usize,
        side: Side<'_>,
        obstacles: &mut Vec<Obstacle>,
    ) -> Vec<Observation> {
        let part = &program.parts[at];
        let read = part.direction.map_or(side, |direction| side.looking_back(direction));
        let binding =
            part.field(&self.rules.buffers).map(|field| (field.field(), field.field().binding(side.protocol)));
        if binding.is_some_and(|(_, binding)| binding.stages[read.direction].is_none_or(|stage| stage > read.progress))
        {
            return Vec::new();
        }
        self.work.buffers.forget();
        let mut whole = Observation { holds: self.part(program, at, side) == Answer::Yes, ..Default::default() };
        let mut found = Vec::new();
        match (&part.test, binding) {
            (PartTest::Bytes { buffer, steps }, Some((field, _))) => {
                let is_cut = read.bodies(field).unwrap_or_default().iter().any(|(body, _)| body.is_full());
                note(obstacles, is_cut, Obstacle::BodyLimit);
                found = self.values(*buffer, &steps.steps, &Place::Transaction(read), &[read]);
                found.iter_mut().for_each(|value| value.holds &= whole.holds);
            }
            (PartTest::Number(..), Some((_, binding))) => {
                read.tx.numbers(binding.index, read.direction, &mut |number| whole.numbers.push(number));
            }
            _ => {}
        }
        found.insert(0, whole);
        found
    }

    /// The places where a buffer that is no transaction's has a value now.
    fn raw_places<'p>(&self, program: &Program, origin: Origin, session: Option<&Session>) -> Vec<Place<'p>>
    where
        Self: 'p,
    {
        let view = self.view;
        match origin {
            Origin::Field(_) => vec![Place::Packet(view.packet)],
            Origin::Frame(name) => {
                let frames =
                    session.and_then(Session::frames).into_iter().flat_map(|frames| &frames.live[view.direction]);
                let ended = session.is_some_and(|session| session.has_ended(view.direction));
                let windows = frames.filter(|frame| frame.name == name).filter_map(|frame| due(view, frame, ended));
                windows.flat_map(|(windows, _)| windows).map(Place::Raw).collect()
            }
            Origin::Payload => {
                let is_packet_rule = program.kind == Kind::Packet;
                let sees_packet = if is_packet_rule {
                    !self.is_seen_in_stream(program)
                } else {
                    view.packet.protocol != protocol::TCP
                };
                let reach = if program.looks_back { Reach::Message } else { Reach::New };
                let chunks = view.chunks(reach).filter(|_| !is_packet_rule || program.payload != PayloadMode::Packet);
                chunks.chain(view.payload().filter(|_| sees_packet)).map(Place::Raw).collect()
            }
        }
    }

    /// How far the steps get in each value of a buffer. A content that is missing is looked for in the other buffers of `sides`.
    fn values(
        &mut self,
        buffer: crate::program::BufferId,
        steps: &[Step],
        place: &Place<'_>,
        sides: &[Side<'_>],
    ) -> Vec<Observation> {
        let (work, mut found) = (&mut *self.work, Vec::new());
        let compiled = &self.rules.buffers[buffer.index()];
        let own = if let Origin::Field(field) = compiled.origin { field.field().name } else { "" };
        work.buffers.forget();
        work.buffers.any((buffer, compiled), place, &mut work.machine, |window, machine| {
            let mut value = run_steps(steps, window, machine);
            if let (None, Some(Step::Content(content))) = (&value.hint, steps.get(value.held)) {
                value.hint = sides.iter().find_map(|side| elsewhere(&content.needle, own, side));
            }
            found.push(value);
            false
        });
        found
    }

    /// Settles the packet's matches as ever, and notes the fate of those that are watched.
    #[cold]
    pub(super) fn settle_watched(&mut self, watch: &Watch) {
        let mut ranks: Vec<Rank> = self.work.matches.iter().map(|found| found.rank).collect();
        self.settle();
        ranks.sort_unstable();
        let programs = || ranks.iter().map(|&rank| (rank, &self.rules.programs[rank as usize]));
        let first = |acts: &dyn Fn(&Program) -> bool| {
            programs().find(|(_, it)| acts(it)).map(|(_, it)| self.id_of(&it.outcome))
        };
        let passer = first(&|it| it.outcome.action == Action::Pass).filter(|_| self.findings.verdict.pass);
        let ender = first(&|it| {
            let takes_flow =
                self.findings.verdict.whole_flow && (it.outcome.action == Action::Pass || it.outcome.action.drops());
            takes_flow || it.outcome.effects.contains(&Effect::Bypass)
        });
        let records = &mut *watch.records();
        let mut alerts: Vec<u32> = self.findings.alerts.iter().map(|alert| alert.rule).collect();
        for (rank, program) in programs() {
            let Some(record) = records.rules.get_mut(&self.id_of(&program.outcome)) else { continue };
            let alert = alerts.iter().position(|&rule| rule == program.outcome.signature).map(|at| alerts.remove(at));
            let count = if alert.is_some() { &mut record.alerts } else { &mut record.held_back };
            *count += 1;
            if let Some(trail) = record.trails.get(&self.trail_key(rank)).filter(|_| *count <= MAX_MATCHES as u64) {
                let fate = alert.map_or_else(|| self.why_held_back(program, passer), |_| Fate::Alerted);
                record.matches.push((fate, trail.clone()));
            }
        }
        if let Some((rule, flow)) = ender.zip(self.view.flow) {
            let trails = records.rules.values_mut().flat_map(|record| record.trails.values_mut());
            trails
                .filter(|trail| trail.flow_id == Some(flow.id))
                .for_each(|it| note(&mut it.obstacles, true, Obstacle::Rule(rule)));
        }
    }

    fn why_held_back(&self, program: &Program, passer: Option<crate::RuleId>) -> Fate {
        let limit = program.outcome.limits.iter().find_map(|limit| match limit {
            Limit::Suppress(hosts, set) => {
                on_hosts(*hosts, self.view.packet, |address| set.contains(address.to_ip())).then_some(Fate::Suppressed)
            }
            Limit::Threshold(threshold) => Some(Fate::Threshold(*threshold)),
        });
        let silent = program.outcome.noalert.then_some(Fate::Silent);
        silent.or(passer.map(Fate::Passed)).or(limit).unwrap_or(Fate::Overflowed)
    }
}

fn note(obstacles: &mut Vec<Obstacle>, is_met: bool, obstacle: Obstacle) {
    if is_met && !obstacles.contains(&obstacle) {
        obstacles.push(obstacle);
    }
}

/// Finds the longest run of first steps that matches.
fn run_steps(steps: &[Step], window: Window<'_>, machine: &mut Machine) -> Observation {
    let (mut held, mut matched) = (0, Vec::new());
    while let Some(marks) = steps.get(..=held).and_then(|first| machine.mark(first, window)) {
        (held, matched) = (held + 1, marks);
    }
    let (hint, missed) = match steps.get(held) {
        Some(Step::Content(content)) => {
            let (needle, caseless) = (&content.needle, Needle::new(content.needle.bytes(), true));
            match find(needle, window.data) {
                Some(place) if content.negated => Some((Hint::Present, place)),
                Some(place) => Some((Hint::Position(window.offset + place.start as u64), place)),
                None => find(&caseless, window.data).map(|place| (Hint::Case, place)),
            }
        }
        _ => None,
    }
    .unzip();
    let excerpt = Some(Excerpt::new(window, &matched, missed));
    Observation { holds: held == steps.len(), held, excerpt, hint, ..Default::default() }
}

fn find(needle: &Needle, data: &[u8]) -> Option<Range<usize>> {
    needle.find(data).map(|at| at..at + needle.bytes().len())
}

/// The buffer of a transaction that has the bytes: the raw or normalised form of `own` if that does, or else the shortest.
fn elsewhere(needle: &Needle, own: &str, side: &Side<'_>) -> Option<Hint> {
    /// Shorter contents turn up anywhere by chance.
    const SHORTEST: usize = 3;
    let (mut best, mut values) = (None, Values::default());
    let mut consider = |name: &'static str, data: &[u8]| {
        let rank = (name.trim_end_matches(".raw") != own.trim_end_matches(".raw"), data.len());
        if let Some(place) =
            find(needle, data).filter(|_| name != own && best.as_ref().is_none_or(|(best, _)| rank < *best))
        {
            best = Some((rank, Hint::Elsewhere(name, Excerpt::new(Window { offset: 0, data }, &[], Some(place)))));
        }
    };
    let fields = side.protocol.protocol().fields.iter().enumerate().filter(|_| needle.bytes().len() >= SHORTEST);
    for (index, field) in fields.filter(|(_, it)| it.stages[side.direction].is_some_and(|stage| stage <= side.progress))
    {
        values.clear();
        match field.kind {
            FieldKind::Bytes => side.tx.bytes(index, side.direction, &mut values),
            FieldKind::Body => values.extend(side.tx.body(index, side.direction).map(|body| body.kept())),
            _ => {}
        }
        values.iter().for_each(|value| consider(field.name, value));
    }
    best.map(|(_, hint)| hint)
}
