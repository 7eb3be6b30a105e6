//! An explanation, as text for people and as JSON for programs.

use std::net::SocketAddr;
use std::ops::Range;

use detect::RuleId;
use detect::watch::{Excerpt, Fate, Hint, Record, Subject, Trail};
use flow::Direction;
use rules::{Diagnostic, Location, Rule};
use serde_json::{Value, json};
use wire::protocol;

use crate::Survey;
use crate::cause::{Case, Cause, cause, of_fate};
use crate::header::written;

/// The version of the JSON form.
const FORMAT: u32 = 1;
/// How many characters of a buffer are shown on a line.
const WIDTH: usize = 96;

pub struct Explanation {
    id: RuleId,
    location: Location,
    text: String,
    alerts: u64,
    held_back: u64,
    /// `None` for a rule that fired.
    cause: Option<Cause>,
    flows: Vec<FlowReport>,
}

struct FlowReport {
    trail: Trail,
    /// `alert`, `held back` or `no match`.
    outcome: &'static str,
    causes: Vec<Cause>,
    conditions: Vec<ConditionReport>,
}

struct ConditionReport {
    text: String,
    /// `held`, `failed` or `not reached`.
    state: &'static str,
    buffer: Option<&'static str>,
    /// What was really there.
    found: Option<String>,
    /// Each with its buffer's name and the packet on which it was inspected. The last step of a buffer has them.
    excerpts: Vec<(&'static str, Option<u64>, Excerpt)>,
}

impl Explanation {
    pub(crate) fn of_refusal(id: RuleId, refusal: &Diagnostic) -> Self {
        let help = refusal.suggestion.as_ref().map_or(String::new(), |help| format!(" ({help})"));
        let cause = Some(cause("not-loaded", format!("The rule is not loaded: {}{help}.", refusal.message)));
        let (location, text) = (refusal.location.clone(), refusal.source.clone());
        Self { id, location, text, alerts: 0, held_back: 0, cause, flows: Vec::new() }
    }

    pub(crate) fn of_trial(survey: &Survey, rule: &Rule, record: &Record, most: usize) -> Self {
        let mut shown: Vec<(Option<Fate>, &Trail)> =
            record.matches.iter().map(|(fate, trail)| (Some(*fate), trail)).collect();
        shown.sort_by_key(|&(fate, _)| fate != Some(Fate::Alerted));
        if shown.is_empty() {
            let mut flows = foldhash::HashSet::default();
            let trails = record.trails().into_iter().filter(|trail| trail.flow_id.is_none_or(|id| flows.insert(id)));
            shown.extend(trails.map(|trail| (None, trail)));
        }
        let report = |(fate, trail)| FlowReport::new(&Case { survey, rule, trail }, fate);
        let flows: Vec<_> = shown.into_iter().take(most.max(1)).map(report).collect();
        let no_traffic = || cause("no-traffic", "The capture has no IP packet for the rule to be tried on.");
        let cause = flows.first().and_then(|flow| flow.causes.first().cloned()).unwrap_or_else(no_traffic);
        let about = &rule.description;
        Self {
            id: (about.gid, about.sid),
            location: about.location.clone(),
            text: about.text.to_string(),
            alerts: record.alerts,
            held_back: record.held_back,
            cause: (record.alerts == 0).then_some(cause),
            flows,
        }
    }

    /// Bytes from traffic are escaped. Text from the rules is as it was written.
    pub fn lines(&self) -> Vec<String> {
        let Self { id: (_, sid), alerts, held_back, .. } = self;
        let mut lines =
            vec![format!("{}:{}: {}", self.location.file.display(), self.location.line, self.text), String::new()];
        lines.push(match &self.cause {
            Some(cause) => format!("Rule {sid} did not fire. {}", cause.text),
            None if *held_back > 0 => format!("Rule {sid} fired. Alerts: {alerts}; matches held back: {held_back}."),
            None => format!("Rule {sid} fired. Alerts: {alerts}."),
        });
        self.flows.iter().for_each(|flow| flow.write(&mut lines));
        lines
    }

    pub fn json(&self) -> Value {
        json!({
            "version": FORMAT,
            "gid": self.id.0,
            "sid": self.id.1,
            "file": self.location.file.to_string_lossy(),
            "line": self.location.line,
            "rule": self.text,
            "fired": self.alerts > 0,
            "alerts": self.alerts,
            "held_back": self.held_back,
            "cause": self.cause.as_ref().map(cause_json),
            "flows": Value::from_iter(self.flows.iter().map(FlowReport::json)),
        })
    }
}

fn cause_json(cause: &Cause) -> Value {
    json!({ "code": cause.code, "text": cause.text })
}

fn direction(trail: &Trail) -> &'static str {
    if trail.direction == Direction::ToServer { "to_server" } else { "to_client" }
}

fn transport(trail: &Trail) -> String {
    match trail.protocols.0 {
        protocol::TCP => "tcp".to_owned(),
        protocol::UDP => "udp".to_owned(),
        protocol::ICMP | protocol::ICMPV6 => "icmp".to_owned(),
        other => format!("ip protocol {other}"),
    }
}

fn list(numbers: &[u64]) -> String {
    numbers.iter().map(u64::to_string).collect::<Vec<_>>().join(", ")
}

fn moment(packet: Option<u64>) -> String {
    packet.map_or("at the end of the flow".to_owned(), |number| format!("on packet {number}"))
}

impl FlowReport {
    fn new(case: &Case<'_>, fate: Option<Fate>) -> Self {
        let (trail, mut conditions) = (case.trail, Vec::new());
        for (test, result) in trail.tests.iter().zip(&trail.results) {
            let end = |of_source| if of_source { trail.source } else { trail.destination };
            let mut found = match test.subject {
                Subject::Transport => Some(transport(trail)),
                Subject::Protocol => Some(trail.protocols.1.to_owned()),
                Subject::Direction => Some(direction(trail).to_owned()),
                Subject::Address { of_source } => Some(end(of_source).address.to_string()),
                Subject::Port { of_source } => Some(end(of_source).port.to_string()),
                _ => (!result.numbers.is_empty()).then(|| list(&result.numbers)),
            };
            let written = written(&test.subject, case.rule, trail, case.survey.settings.options());
            for (name, value) in written.iter().flat_map(|written| &written.variables) {
                found.iter_mut().zip(value).for_each(|(found, value)| *found += &format!("; {name} is {value}"));
            }
            let buffer = if let Subject::Buffer(name) = test.subject { Some(name) } else { None };
            // A match proves that all held, even a bit that was set on its very packet.
            let held = if fate.is_some() { usize::MAX } else { result.held };
            for (at, step) in test.steps.iter().enumerate() {
                let state = ["held", "failed", "not reached"][usize::from(at >= held) + usize::from(at > held)];
                let text = written.as_ref().map_or(step, |written| &written.text).clone();
                conditions.push(ConditionReport { text, state, buffer, found: found.take(), excerpts: Vec::new() });
            }
            let other =
                if let Some(Hint::Elsewhere(name, excerpt)) = &result.hint { Some((*name, excerpt)) } else { None };
            let excerpts = buffer.zip(result.excerpt.as_ref()).into_iter().chain(other);
            if let Some(last) = conditions.last_mut() {
                last.excerpts.extend(excerpts.map(|(name, excerpt)| (name, result.packet, excerpt.clone())));
            }
        }
        let (outcome, causes) = match fate.map(of_fate) {
            Some(None) => ("alert", Vec::new()),
            Some(Some(cause)) => ("held back", vec![cause]),
            None => ("no match", case.causes()),
        };
        Self { trail: trail.clone(), outcome, causes, conditions }
    }

    fn is_match(&self) -> bool {
        self.outcome != "no match"
    }

    fn write(&self, lines: &mut Vec<String>) {
        let trail = &self.trail;
        let [source, destination] = [trail.source, trail.destination].map(SocketAddr::from);
        let flow = trail.flow_id.map_or(String::new(), |id| format!(", flow_id {id}"));
        let when = if self.is_match() { format!(" {}", moment(trail.latest.0)) } else { String::new() };
        lines.push(String::new());
        lines.push(format!(
            "{source} -> {destination} {}, {}{flow}: {}{when}",
            transport(trail),
            direction(trail),
            self.outcome
        ));
        if !trail.data_packets.is_empty() {
            lines.push(format!("  latest packets with data: {}", list(&trail.data_packets)));
        }
        for condition in &self.conditions {
            let buffer = condition.buffer.map_or(String::new(), |name| format!("{name}: "));
            let found = condition.found.as_ref().map_or(String::new(), |found| format!("  (found {found})"));
            let state = if condition.state == "failed" { "FAILED" } else { condition.state };
            lines.push(format!("  {state:<12}{buffer}{}{found}", condition.text));
            for (name, packet, excerpt) in &condition.excerpts {
                let Excerpt { offset, end, bytes, .. } = excerpt;
                let shown = *offset + bytes.len() as u64;
                lines.push(format!("{:14}{name} {}, bytes {offset} to {shown} of {end}:", "", moment(*packet)));
                lines.extend(marked(excerpt).into_iter().map(|line| format!("{:16}{line}", "")));
            }
        }
        lines.extend(self.causes.iter().map(|cause| format!("  cause: {}", cause.text)));
    }

    fn json(&self) -> Value {
        let trail = &self.trail;
        let excerpt = |(name, packet, excerpt): &(&str, Option<u64>, Excerpt)| {
            let span = |range: &Range<usize>| json!([range.start, range.end]);
            json!({
                "buffer": name,
                "packet": packet,
                "offset": excerpt.offset,
                "buffer_size": excerpt.end,
                "text": excerpt.bytes.escape_ascii().to_string(),
                "hex": String::from_iter(excerpt.bytes.iter().map(|byte| format!("{byte:02x}"))),
                "matched": Value::from_iter(excerpt.matched.iter().map(span)),
                "near_miss": excerpt.missed.as_ref().map(span),
            })
        };
        let condition = |it: &ConditionReport| {
            let excerpts = Value::from_iter(it.excerpts.iter().map(excerpt));
            json!({ "text": it.text, "state": it.state, "buffer": it.buffer, "found": it.found, "excerpts": excerpts })
        };
        json!({
            "flow_id": trail.flow_id,
            "src_ip": trail.source.address.to_string(),
            "src_port": trail.source.port,
            "dest_ip": trail.destination.address.to_string(),
            "dest_port": trail.destination.port,
            "proto": transport(trail),
            "app_proto": trail.protocols.1,
            "direction": direction(trail),
            "outcome": self.outcome,
            "packet": trail.latest.0.filter(|_| self.is_match()),
            "data_packets": trail.data_packets,
            "conditions": Value::from_iter(self.conditions.iter().map(condition)),
            "causes": Value::from_iter(self.causes.iter().map(cause_json)),
        })
    }
}

/// The bytes as lines of text, with `^` under those that matched and `~` under a near miss.
fn marked(excerpt: &Excerpt) -> Vec<String> {
    let (mut lines, mut text, mut marks) = (Vec::new(), String::new(), String::new());
    for (at, byte) in excerpt.bytes.iter().enumerate() {
        let shown = if b"\"'".contains(byte) { char::from(*byte).to_string() } else { byte.escape_ascii().to_string() };
        let mark = match () {
            () if excerpt.missed.as_ref().is_some_and(|range| range.contains(&at)) => "~",
            () if excerpt.matched.iter().any(|range| range.contains(&at)) => "^",
            () => " ",
        };
        marks += &mark.repeat(shown.len());
        text += &shown;
        if *byte == b'\n' || text.len() >= WIDTH || at + 1 == excerpt.bytes.len() {
            lines.push(std::mem::take(&mut text));
            lines.extend(Some(std::mem::take(&mut marks).trim_end().to_owned()).filter(|marks| !marks.is_empty()));
        }
    }
    lines
}
