//! A program taken apart into its tests, each with its text.

use std::fmt::Write;
use std::sync::Arc;

use flow::PerDirection;
use rules::{AddressSet, BitScope, Check, Endpoint, FlowOptions, IntTest, PacketTest, PortSet, Property, Transport};

use super::{Subject, Test};
use crate::apps::AppSet;
use crate::program::{
    Absent, Bound, Buffer, Condition, ContentStep, Header, IntegerTest, Origin, Part, PartTest, Program, Step,
};

/// How one test is made.
pub(crate) enum Probe {
    /// A header that asks only this.
    Header(Header),
    /// By its index in the program.
    Condition(usize),
    Part(usize),
}

pub(crate) struct Probes {
    pub tests: Arc<[Test]>,
    /// One for each test.
    pub probes: Vec<Probe>,
    /// Asks only for the addresses and ports, with the ends swapped.
    pub reversed: Header,
}

impl std::fmt::Debug for Probes {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.tests.fmt(out)
    }
}

fn any_end() -> Endpoint {
    Endpoint { addresses: Arc::new(AddressSet::any()), ports: Arc::new(PortSet::any()) }
}

/// A header that asks only what `narrow` puts in it.
fn asking(narrow: impl FnOnce(&mut Header)) -> Header {
    let mut header = Header {
        transport: Transport::Any,
        source: any_end(),
        destination: any_end(),
        apps: PerDirection::new(AppSet::ALL, AppSet::ALL),
        services: AppSet::default(),
        flow: FlowOptions::default(),
        ends_settled: false,
    };
    narrow(&mut header);
    header
}

impl Probes {
    pub fn of(program: &Program, buffers: &[Buffer]) -> Self {
        let conditions = program.conditions.iter().enumerate().map(|(at, it)| (condition(it), Probe::Condition(at)));
        let parts = program.parts.iter().enumerate().map(|(at, it)| (part(it, buffers), Probe::Part(at)));
        let (tests, probes): (Vec<_>, _) =
            header_tests(&program.header).into_iter().chain(conditions).chain(parts).unzip();
        let Header { source, destination, .. } = &program.header;
        let reversed = asking(|it| (it.source, it.destination) = (destination.clone(), source.clone()));
        Self { tests: tests.into(), probes, reversed }
    }
}

fn header_tests(header: &Header) -> Vec<(Test, Probe)> {
    let mut tests = Vec::new();
    let mut add = |is_asked: bool, subject, text: String, narrow: &dyn Fn(&mut Header)| {
        tests.extend(is_asked.then(|| (Test { subject, steps: vec![text] }, Probe::Header(asking(narrow)))));
    };
    let Header { transport, flow, .. } = *header;
    add(transport != Transport::Any, Subject::Transport, words(transport), &|it| it.transport = transport);
    let apps = header.apps.0[0].or(header.apps.0[1]);
    let names: Vec<_> = apps.protocols().map(|id| id.protocol().name).collect();
    add(apps != AppSet::ALL, Subject::Protocol, names.join(" or "), &|it| it.apps = PerDirection::new(apps, apps));
    let sides = PerDirection(header.apps.0.map(|apps| if apps.is_empty() { apps } else { AppSet::ALL }));
    let side = if sides.0[0].is_empty() { "to_client" } else { "to_server" };
    add(sides.0[0] != sides.0[1], Subject::Direction, side.to_owned(), &|it| {
        (it.apps, it.flow.side) = (sides, flow.side)
    });
    let states = [
        (flow.established, ["not_established", "established"]),
        (flow.stateless.then_some(true), ["", "stateless"]),
        (flow.stream, ["no_stream", "only_stream"]),
        (flow.fragment, ["no_frag", "only_frag"]),
    ];
    let states: Vec<_> = states.iter().filter_map(|&(asked, names)| Some(names[usize::from(asked?)])).collect();
    add(!states.is_empty(), Subject::FlowState, format!("flow:{}", states.join(",")), &|it| it.flow = flow);
    for (of_source, end) in [(true, &header.source), (false, &header.destination)] {
        let place: fn(&mut Header) -> &mut Endpoint =
            if of_source { |it| &mut it.source } else { |it| &mut it.destination };
        add(!end.addresses.is_any(), Subject::Address { of_source }, String::new(), &|it| {
            place(it).addresses = end.addresses.clone();
        });
        add(!end.ports.is_any(), Subject::Port { of_source }, String::new(), &|it| {
            (place(it).ports, it.services) = (end.ports.clone(), header.services);
        });
    }
    tests
}

/// The name of a variant in small letters: `icmp_type` for `IcmpType`.
fn words(value: impl std::fmt::Debug) -> String {
    let name = format!("{value:?}");
    let letters = name.chars().take_while(char::is_ascii_alphanumeric).enumerate();
    let spaced =
        letters.flat_map(|(at, it)| (at > 0 && it.is_ascii_uppercase()).then_some('_').into_iter().chain([it]));
    spaced.collect::<String>().to_ascii_lowercase()
}

fn range(test: &IntTest) -> String {
    let IntTest { mask, min, max, negated } = *test;
    let not = if negated { "!" } else { "" };
    match () {
        () if mask != u64::MAX => format!("&{mask:#x}{not}={min:#x}"),
        () if min == max => format!("{not}{min}"),
        () if max == u64::MAX => format!("{not}>={min}"),
        () if min == 0 => format!("{not}<={max}"),
        () => format!("{not}{min}<=>{max}"),
    }
}

fn condition(condition: &Condition) -> Test {
    let other = |text| (Subject::Other, text);
    let (subject, text) = match condition {
        Condition::Bit { scope, set, names } => {
            let names: Vec<_> = names.iter().map(|name| name.as_str()).collect();
            let keyword = if *scope == BitScope::Flow { "flowbits" } else { "xbits" };
            let text = format!("{keyword}:{},{}", if *set { "isset" } else { "isnotset" }, names.join("|"));
            (Subject::State { names, wants_set: *set }, text)
        }
        Condition::Integer { name, test } => {
            let wants_set = *test != IntegerTest::IsSet(false);
            (Subject::State { names: vec![name.as_str()], wants_set }, format!("flowint:{}", name.as_str()))
        }
        Condition::Packet(PacketTest::Number(Property::PayloadSize, test)) => other(format!("dsize:{}", range(test))),
        Condition::Packet(PacketTest::Number(property, test)) => other(format!("{}:{}", words(property), range(test))),
        Condition::Packet(PacketTest::Counter(counter, _, test)) => {
            other(format!("{}:{}", words(counter), range(test)))
        }
        Condition::Packet(test) => other(words(test)),
        Condition::DecoderEvent(event) => other(format!("decode-event:{}", event.name())),
        Condition::StreamEvent(event) => other(format!("stream-event:{}", event.name())),
        Condition::RecognitionEvent(event) => other(format!("app-layer-event:{}", event.name())),
        Condition::App { .. } => other("app-layer-protocol".to_owned()),
        Condition::Text { name, .. } => other(format!("flowvar:{name}")),
        _ => other(words(condition)),
    };
    Test { subject, steps: vec![text] }
}

fn part(part: &Part, buffers: &[Buffer]) -> Test {
    let text = match &part.test {
        PartTest::Bytes { buffer, steps } => {
            let name = match buffers[buffer.index()].origin {
                Origin::Payload => "payload",
                Origin::Field(field) => field.field().name,
                Origin::Frame(name) => name,
            };
            let absent = (steps.absent == Absent::Required).then(|| "absent".to_owned());
            return Test {
                subject: Subject::Buffer(name),
                steps: steps.steps.iter().map(step).chain(absent).collect(),
            };
        }
        PartTest::Number(field, test) => format!("{}:{}", field.field().name, range(test)),
        PartTest::Custom(field, _) => field.field().name.to_owned(),
        PartTest::Event(event) => format!("app-layer-event:{event}"),
        PartTest::Stage { name, .. } => format!("app-layer-state:{name}"),
        PartTest::Files(_) => "a file of that size or hash".to_owned(),
    };
    Test { subject: Subject::Other, steps: vec![text] }
}

fn step(step: &Step) -> String {
    match step {
        Step::Content(step) => content(step),
        Step::Pcre(step) => format!("pcre:{}\"/{}/\"", if step.negated { "!" } else { "" }, step.regex.pattern()),
        Step::Size { test, .. } => format!("bsize:{}", range(test)),
        Step::Plain(check) if matches!(**check, Check::IsDataAt(_)) => "isdataat".to_owned(),
        Step::Plain(check) => words(check),
        Step::Entropy(_) => "entropy".to_owned(),
        Step::Lookup(_) => "dataset".to_owned(),
        Step::Base64(_) => "base64_decode".to_owned(),
        Step::Replace(_) => "replace".to_owned(),
    }
}

fn content(step: &ContentStep) -> String {
    let mut text = String::from(if step.negated { "content:!\"" } else { "content:\"" });
    let is_plain = |byte: &u8| matches!(byte, b' '..=b'~') && !b"\"|;\\".contains(byte);
    for run in step.needle.bytes().chunk_by(|a, b| is_plain(a) == is_plain(b)) {
        match run.iter().all(is_plain) {
            true => text.extend(run.iter().copied().map(char::from)),
            false => {
                text += &format!("|{}|", run.iter().map(|byte| format!("{byte:02x}")).collect::<Vec<_>>().join(" "))
            }
        }
    }
    text.push('"');
    let names = if step.relative { ["distance", "within"] } else { ["offset", "depth"] };
    let skip = Some(step.skip).filter(|&skip| step.relative || skip != Bound::Literal(0));
    for (name, bound) in names.into_iter().zip([skip, step.span]) {
        let _ = match bound {
            Some(Bound::Literal(number)) => write!(text, "; {name}:{number}"),
            Some(Bound::Variable(_)) => write!(text, "; {name}:VARIABLE"),
            None => Ok(()),
        };
    }
    text.extend(
        [(step.needle.nocase(), "; nocase"), (step.endswith, "; endswith")].iter().filter(|it| it.0).map(|it| it.1),
    );
    text
}
