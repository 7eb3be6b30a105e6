//! A rule's sections and transaction tests to parts, and the flows on which they can be read.

use std::cmp::Ordering;

use flow::{Direction, PerDirection};
use protocols::FieldKind;
use protocols::session::SessionEvent;
use rules::{Arrow, Check, Digest, Effect, IntTest, PacketTest, Rule, Section, Side};

use super::{Builder, Compiled, Fault};
use crate::Catalog;
use crate::apps::AppSet;
use crate::catalog::{FieldId, Source};
use crate::program::{Buffer, BufferId, FileTest, Origin, Part, PartTest, Transform};

/// A rule's parts so far, and where all of them exist.
pub struct Parts {
    pub list: Vec<Part>,
    pub apps: PerDirection<AppSet>,
    spans_both: bool,
}

impl Parts {
    /// Adds a part that exists on the flows of `apps`, for the keyword `name`.
    fn push(&mut self, name: &str, test: PartTest, mut apps: PerDirection<AppSet>, side: Option<Side>) -> Compiled<()> {
        let reads_request = self.spans_both && (side == Some(Side::ToServer) || apps[Direction::ToClient].is_empty());
        if reads_request {
            apps.swap();
        }
        self.apps = PerDirection::from_fn(|direction| self.apps[direction].and(apps[direction]));
        if self.apps.0.iter().all(|apps| apps.is_empty()) {
            return Err(Fault::new(
                name,
                format!("`{name}` does not exist in the protocol and direction that the rest of the rule needs"),
            ));
        }
        self.list.push(Part { test, direction: reads_request.then_some(Direction::ToServer) });
        Ok(())
    }
}

fn both(apps: AppSet) -> PerDirection<AppSet> {
    PerDirection::new(apps, apps)
}

fn in_either_case(checks: &[Check]) -> Vec<Check> {
    let mut checks = checks.to_vec();
    for check in &mut checks {
        if let Check::Content(content) = check {
            content.nocase = true;
        }
    }
    checks
}

fn field(name: &str) -> Compiled<FieldId> {
    Catalog::get().find(name).ok_or_else(|| Fault::new(name, format!("no protocol has the keyword `{name}`")))
}

impl Builder {
    pub(super) fn parts(&mut self, rule: &Rule, apps: PerDirection<AppSet>) -> Compiled<Parts> {
        let mut parts = Parts { list: Vec::new(), apps, spans_both: rule.arrow == Arrow::Transaction };
        for section in &rule.sections {
            self.section(rule, section, &mut parts)?;
        }
        for test in &rule.field_tests {
            let is_repeated = rule.field_tests.iter().filter(|other| other.keyword == test.keyword).count() > 1;
            field_test(test, is_repeated, &mut parts)?;
        }
        for test in &rule.packet_tests {
            match test {
                PacketTest::AppLayerEvent(name) if SessionEvent::from_name(name).is_none() => event(name, &mut parts)?,
                PacketTest::AppLayerState { name, ordering } => stage(name, *ordering, false, &mut parts)?,
                _ => {}
            }
        }
        if let (Some(_), Some(hook)) = (rule.protocol.application, &rule.protocol.hook) {
            stage(hook, Ordering::Equal, true, &mut parts)?;
        }
        self.files(rule, &mut parts)?;
        Ok(parts)
    }

    pub(super) fn section(&mut self, rule: &Rule, section: &Section, parts: &mut Parts) -> Compiled<()> {
        let (name, logged_as, origin, apps) = match &section.buffer {
            rules::Buffer::Payload => ("content", "content", Origin::Payload, both(AppSet::ALL)),
            rules::Buffer::Frame(name) => {
                let (frame, apps) = self.frame(name)?;
                (&**name, "frame", Origin::Frame(frame), both(apps))
            }
            rules::Buffer::Field(name) => {
                let id = field(name)?;
                let field = id.field();
                self.needs.files.inspect |= matches!(field.source, Source::FileData);
                self.needs.files.magic |= matches!(field.source, Source::FileMagic);
                match field.source {
                    Source::Packet(_) => (*name, *name, Origin::Field(id), both(AppSet::ALL)),
                    Source::FileData => (*name, "file_data", Origin::Field(FieldId::FILE_DATA), field.apps),
                    _ => (*name, *name, Origin::Field(id), field.apps),
                }
            }
        };
        let buffer = self.buffer(rule, origin, &section.transforms)?;
        let is_hex = matches!(origin, Origin::Field(id) if id.field().hex) && section.transforms.is_empty();
        let checks = if is_hex { &in_either_case(&section.checks) } else { &section.checks };
        let steps = self.steps(rule, checks, logged_as)?;
        parts.push(name, PartTest::Bytes { buffer, steps }, apps, section.side)
    }

    fn frame(&mut self, name: &str) -> Compiled<(&'static str, AppSet)> {
        let (protocol, wanted) = name.split_once('.').unwrap_or(("", name));
        let frames =
            |id: protocols::ProtocolId| id.protocol().frames.iter().chain(&["stream"]).find(|&&frame| frame == wanted);
        let apps = AppSet::named(protocol).and(AppSet::of(|id| frames(id).is_some()));
        let frame = apps
            .protocols()
            .find_map(frames)
            .ok_or_else(|| Fault::new(wanted, format!("there is no frame `{name}`")))?;
        self.needs.frames.extend(apps.protocols());
        Ok((frame, apps))
    }

    fn buffer(&mut self, rule: &Rule, origin: Origin, transforms: &[rules::Transform]) -> Compiled<BufferId> {
        let key = (origin, transforms.to_vec());
        if let Some(&known) = self.buffer_ids.get(&key) {
            return Ok(known);
        }
        let transforms = transforms.iter().map(|transform| match transform {
            rules::Transform::Extract(regex) => self.regex(regex, true).map(Transform::Extract),
            rules::Transform::Script { file, arguments } => self.script_transform(rule, file, arguments),
            plain => Ok(Transform::Plain(plain.clone())),
        });
        let transforms = transforms.collect::<Compiled<_>>()?;
        self.buffers.push(Buffer { origin, transforms });
        Ok(*self.buffer_ids.entry(key).or_insert(BufferId(self.buffers.len() as u32 - 1)))
    }

    fn files(&mut self, rule: &Rule, parts: &mut Parts) -> Compiled<()> {
        // Even with no test of its own, `filestore` waits for a file.
        if rule.file_tests.is_empty() && !rule.effects.iter().any(|effect| matches!(effect, Effect::FileStore { .. })) {
            return Ok(());
        }
        let tests = rule.file_tests.iter().map(|test| match test {
            rules::FileTest::Size(size) => Ok(FileTest::Size(*size)),
            &rules::FileTest::Digest { algorithm, ref list, negated } => {
                let files = &mut self.needs.files;
                *match algorithm {
                    Digest::Md5 => &mut files.md5,
                    Digest::Sha1 => &mut files.sha1,
                    Digest::Sha256 => &mut files.sha256,
                } = true;
                let beside_rule = rule.description.location.file.parent().unwrap_or(&self.settings.lists.rule_dir);
                let found = self.lists.digests(list, algorithm, [&self.settings.lists.rule_dir, beside_rule]);
                Ok(FileTest::Digest { algorithm, list: found.map_err(|message| Fault::new(list, message))?, negated })
            }
        });
        parts.push(
            "file",
            PartTest::Files(tests.collect::<Compiled<_>>()?),
            FieldId::FILE_DATA.field().apps,
            rule.file_side,
        )
    }
}

fn field_test(test: &rules::FieldTest, is_repeated: bool, parts: &mut Parts) -> Compiled<()> {
    let id = field(test.keyword)?;
    let field = id.field();
    let bad = |message: String| Fault::new(&test.argument, format!("{}: {message}", test.keyword));
    let compiled = if matches!(field.source, Source::Protocol(FieldKind::Number)) {
        let parse = if field.bits { IntTest::parse_bits } else { IntTest::parse };
        PartTest::Number(id, parse(&test.argument, field.names).map_err(|error| bad(error.to_string()))?)
    } else {
        let offering = field.apps[Direction::ToServer].or(field.apps[Direction::ToClient]).protocols();
        let compile = |id: protocols::ProtocolId| {
            let (protocol, index) = (id.protocol(), field.binding(id).index);
            if is_repeated && protocol.fields[index].once {
                return Err("a rule may use this keyword only once".to_owned());
            }
            Ok((id, (protocol.compile_test)(index, &test.argument)?))
        };
        PartTest::Custom(id, offering.map(compile).collect::<Result<_, _>>().map_err(bad)?)
    };
    parts.push(test.keyword, compiled, field.apps, None)
}

fn event(name: &str, parts: &mut Parts) -> Compiled<()> {
    let (protocol, wanted) = name.split_once('.').unwrap_or(("", name));
    let find = |id: protocols::ProtocolId| {
        id.protocol().events.iter().chain(&["too_many_transactions"]).find(|event| event.eq_ignore_ascii_case(wanted))
    };
    let apps = AppSet::named(protocol).and(AppSet::of(|id| find(id).is_some()));
    // Rule files outlive the events of old releases, which can then never be raised.
    let unknown = || Fault { skip: true, ..Fault::new(name, format!("there is no event `{name}`")) };
    let event = apps.protocols().find_map(find).ok_or_else(unknown)?;
    parts.push(name, PartTest::Event(event), both(apps), None)
}

fn stage(name: &str, ordering: Ordering, hook: bool, parts: &mut Parts) -> Compiled<()> {
    let apps =
        PerDirection::from_fn(|direction| AppSet::of(|id| crate::inspect::stage_named(id, direction, name).is_some()));
    parts.push(name, PartTest::Stage { name: name.into(), ordering, hook }, apps, None)
}
