//! A rule while its options are being read: which buffer is selected, and what a modifier would apply to.

use std::mem;

use super::header::Header;
use super::value::required;
use super::{Context, Fault, Result, ensure, snort3};
use crate::{
    Buffer, Check, Content, Description, Dialect, Effect, FlowOptions, Location, Metadata, Operand, PacketTest, Rule,
    Section, Side, Transform,
};

const DEFAULT_PRIORITY: u8 = 3;

/// A list of checks: a section's own, or those inside the `base64_decode` at an index in it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Place {
    section: usize,
    decoded: Option<usize>,
}

/// The buffer that checks go to by default. Its section is made when the first check arrives.
struct Selection {
    buffer: Buffer,
    side: Option<Side>,
    transforms: Vec<Transform>,
    /// Checks carry on from an earlier section on the same buffer, if there is one.
    continues: bool,
    place: Option<Place>,
    used: bool,
}

/// Options that may be written only once, or whose effect is settled at the end.
#[derive(Default)]
pub(crate) struct Pending {
    pub sid: Option<u32>,
    pub rev: Option<u32>,
    pub priority: Option<u8>,
    pub activated_by: Option<u32>,
    pub activation_count: Option<u32>,
    /// The latest option that tests anything is a `content`, to which `prefilter` would apply.
    pub content_is_latest: bool,
    /// Snort 3's `raw_data`, which keeps the payload as it was sent even on an HTTP flow.
    pub raw_data: bool,
}

pub(crate) struct Draft<'d, 'v> {
    pub rule: Rule,
    pub context: &'d mut Context<'v>,
    pub pending: Pending,
    pub warnings: Vec<Fault>,
    selection: Selection,
    /// Where the last check went, which is where a relative one must follow it.
    latest: Option<Place>,
    latest_content: Option<(Place, usize)>,
    latest_decode: Option<Place>,
    /// By slot.
    pub variables: Vec<String>,
}

impl Selection {
    fn new(buffer: Buffer, side: Option<Side>, continues: bool) -> Self {
        let used = buffer == Buffer::Payload;
        Self { buffer, side, transforms: Vec::new(), continues, place: None, used }
    }
}

impl<'d, 'v> Draft<'d, 'v> {
    pub fn new(header: Header, dialect: Dialect, text: &str, location: Location, context: &'d mut Context<'v>) -> Self {
        let description = Description {
            gid: 1,
            sid: 0,
            rev: 0,
            message: Box::default(),
            class: None,
            priority: DEFAULT_PRIORITY,
            references: Vec::new(),
            metadata: Metadata::default(),
            target: None,
            text: text.into(),
            location,
        };
        let rule = Rule {
            action: header.action,
            action_scope: header.scope,
            protocol: header.protocol,
            source: header.source,
            destination: header.destination,
            arrow: header.arrow,
            dialect,
            services: Vec::new(),
            description,
            flow: FlowOptions::default(),
            noalert: header.silent,
            also_alert: false,
            packet_tests: Vec::new(),
            state: Vec::new(),
            sections: Vec::new(),
            http_sections: Vec::new(),
            is_for_http1: false,
            variables: 0,
            field_tests: Vec::new(),
            file_tests: Vec::new(),
            file_side: None,
            scripts: Vec::new(),
            effects: Vec::new(),
            thresholds: Vec::new(),
        };
        let buffer =
            if header.on_files { Buffer::Field(context.lexicon.canonical("file.data")) } else { Buffer::Payload };
        Self {
            rule,
            context,
            pending: Pending::default(),
            warnings: Vec::new(),
            selection: Selection::new(buffer, None, true),
            latest: None,
            latest_content: None,
            latest_decode: None,
            variables: Vec::new(),
        }
    }

    /// Suricata refuses many rules that cannot match, or that mix styles. Snort loads them.
    pub fn is_suricata(&self) -> bool {
        self.rule.dialect == Dialect::Suricata
    }

    pub fn test(&mut self, test: PacketTest) -> Result {
        self.pending.content_is_latest = false;
        self.rule.packet_tests.push(test);
        Ok(())
    }

    /// The buffer that a protocol's keyword names.
    pub fn field(&self, name: &'static str) -> Buffer {
        Buffer::Field(self.context.lexicon.canonical(name))
    }

    /// The buffer that a sticky keyword chose, if one is in force.
    pub fn sticky(&self) -> Option<&Buffer> {
        Some(&self.selection.buffer).filter(|&buffer| *buffer != Buffer::Payload)
    }

    pub fn is_decoded(&self) -> bool {
        self.selection.place.is_some_and(|place| place.decoded.is_some())
    }

    /// In Suricata, naming a buffer again carries on where its checks left off, unless it is `multi`.
    /// In Snort it moves the cursor back to the start.
    pub fn select(&mut self, buffer: Buffer, side: Option<Side>, multi: bool) -> Result {
        self.ensure_selection_used()?;
        // Suricata's `pkt_data` only ends the sticky buffer: modifiers and relative checks still look back.
        if !self.is_suricata() || buffer != Buffer::Payload {
            (self.latest, self.latest_content) = (None, None);
        }
        self.selection = Selection::new(buffer, side, self.is_suricata() && !multi);
        Ok(())
    }

    /// Selects what the last `base64_decode` produces.
    pub fn select_decoded(&mut self) -> Result {
        let place = self.latest_decode.ok_or_else(|| Fault::new("`base64_data` needs a `base64_decode` before it"))?;
        self.select(self.rule.sections[place.section].buffer.clone(), None, false)?;
        self.selection.place = Some(place);
        (self.latest, self.latest_content) = (None, None);
        Ok(())
    }

    fn ensure_selection_used(&self) -> Result {
        let name = match &self.selection.buffer {
            _ if self.selection.used || !self.is_suricata() => return Ok(()),
            Buffer::Payload => return Ok(()),
            Buffer::Field(name) => *name,
            Buffer::Frame(name) => name,
        };
        let fault = Fault::new(format!("nothing is tested in the buffer `{name}`"));
        Err(fault.suggest("a sticky buffer goes before the `content` that it applies to"))
    }

    /// Transforms apply to the checks after them, up to the next transform that follows a check.
    pub fn transform(&mut self, transform: Transform) -> Result {
        ensure!(self.sticky().is_some() && !self.is_decoded(), "a transform needs a sticky buffer before it");
        if self.selection.place.take().is_some() {
            self.selection.transforms.clear();
        }
        self.selection.transforms.push(transform);
        self.selection.continues = false;
        self.latest = None;
        Ok(())
    }

    /// Where a check goes. With the older content modifiers, one that `follows` goes wherever the last one went.
    pub fn place(&mut self, follows: bool) -> Place {
        self.selection.used = true;
        if let Some(place) = self.latest.filter(|_| follows).or(self.selection.place) {
            return place;
        }
        let Selection { buffer, side, transforms, continues, .. } = &self.selection;
        let section =
            Section { buffer: buffer.clone(), side: *side, transforms: transforms.clone(), checks: Vec::new() };
        let place = self.open(section, *continues);
        *self.selection.place.insert(place)
    }

    /// The section for a keyword that names its own buffer, whatever is selected.
    pub fn place_in(&mut self, field: &'static str, side: Option<Side>) -> Place {
        self.open(Section { buffer: self.field(field), side, transforms: Vec::new(), checks: Vec::new() }, true)
    }

    fn open(&mut self, section: Section, continues: bool) -> Place {
        let sections = &mut self.rule.sections;
        let earlier = sections.iter().rposition(|earlier| continues && reads_the_same(earlier, &section));
        let section = earlier.unwrap_or_else(|| {
            sections.push(section);
            sections.len() - 1
        });
        Place { section, decoded: None }
    }

    pub fn checks(&mut self, place: Place) -> &mut Vec<Check> {
        let checks = &mut self.rule.sections[place.section].checks;
        let Some(index) = place.decoded else { return checks };
        match &mut checks[index] {
            Check::Base64Decode(decode) => &mut decode.checks,
            _ => unreachable!("decoded places are forgotten when checks move"),
        }
    }

    pub fn push(&mut self, check: Check, follows: bool) -> Result {
        let place = self.place(follows);
        self.push_at(place, check)
    }

    pub fn push_at(&mut self, place: Place, check: Check) -> Result {
        let index = self.checks(place).len();
        self.pending.content_is_latest = matches!(check, Check::Content(_));
        match check {
            Check::Content(_) => self.latest_content = Some((place, index)),
            Check::Base64Decode(_) => {
                ensure!(place.decoded.is_none(), "decoded data cannot be decoded again");
                self.latest_decode = Some(Place { decoded: Some(index), ..place });
            }
            _ => {}
        }
        self.latest = Some(place);
        self.checks(place).push(check);
        Ok(())
    }

    /// The content that a modifier applies to.
    pub fn content(&mut self) -> Result<&mut Content> {
        match self.latest_content.and_then(|(place, index)| self.checks(place).get_mut(index)) {
            Some(Check::Content(content)) => Ok(content),
            _ => Err(Fault::new("this keyword needs a `content` before it")),
        }
    }

    /// Removes the selected buffer's last content, for a modifier to put in another buffer.
    pub fn take_content(&mut self) -> Result<Content> {
        let place = self.place(false);
        let checks = self.checks(place);
        let index = checks.iter().rposition(|check| matches!(check, Check::Content(_)));
        let Some(Check::Content(content)) = index.map(|index| checks.remove(index)) else {
            return Err(Fault::new("this keyword needs a `content` of its own before it"));
        };
        self.latest_decode = self
            .latest_decode
            .filter(|decode| place.decoded.is_some() || decode.section != place.section || decode.decoded < index);
        Ok(content)
    }

    /// The slot for a variable that `byte_extract` or `byte_math` names.
    pub fn define(&mut self, name: &str) -> Result<u8> {
        ensure!(name.starts_with(|c: char| c.is_alphabetic() || c == '_'), "`{name}` cannot name a variable");
        ensure!(self.rule.variables < u8::MAX, "a rule may have at most {} variables", u8::MAX);
        self.variables.push(name.into());
        self.rule.variables += 1;
        Ok(self.rule.variables - 1)
    }

    /// A variable's slot, or the number that `literal` reads.
    pub fn operand(&self, text: &str, literal: impl FnOnce(&str) -> Result<i64>) -> Result<Operand> {
        if !text.starts_with(|c: char| c.is_alphabetic() || c == '_') {
            return literal(text).map(Operand::Literal);
        }
        let slot = self.variables.iter().rposition(|name| name == text);
        slot.map(|slot| Operand::Variable(slot as u8))
            .ok_or_else(|| Fault::unknown("variable", text, self.variables.iter().map(String::as_str)))
    }

    pub fn finish(self) -> Result<Rule> {
        self.ensure_selection_used()?;
        let Self { mut rule, pending, context, .. } = self;
        let description = &mut rule.description;
        let no_sid = || Fault::new("the rule has no `sid`").suggest("add one of your own, such as `sid:1000001;`");
        description.sid = pending.sid.ok_or_else(no_sid)?;
        description.rev = pending.rev.unwrap_or(0);
        let of_class = description.class.as_ref().map(|class| class.priority);
        description.priority = pending.priority.or(of_class).unwrap_or(DEFAULT_PRIORITY);
        if let Some(group) = pending.activated_by {
            let count = required(pending.activation_count, "count")?;
            rule.effects.push(Effect::ActivatedBy { group, count });
        }
        rule.sections.retain(|section| !section.checks.is_empty());
        if rule.dialect != Dialect::Suricata {
            rule.sections = join_sections(mem::take(&mut rule.sections));
        }
        if rule.dialect == Dialect::Snort3 && !pending.raw_data {
            snort3::payload_to_body(&mut rule, &context.lexicon);
        }
        Ok(rule)
    }
}

fn reads_the_same(one: &Section, other: &Section) -> bool {
    one.buffer == other.buffer && one.side == other.side && one.transforms == other.transforms
}

/// Joins a Snort rule's sections on one buffer wherever the cursor's return to the start changes nothing.
fn join_sections(sections: Vec<Section>) -> Vec<Section> {
    let mut joined: Vec<Section> = Vec::with_capacity(sections.len());
    for section in sections {
        match joined.iter_mut().rfind(|earlier| reads_the_same(earlier, &section)) {
            Some(earlier) if ignores_cursor(&section.checks) => earlier.checks.extend(section.checks),
            _ => joined.push(section),
        }
    }
    joined
}

/// Whether the checks set the cursor before any of them reads it. Variables count as reading it,
/// since joining could move their use ahead of their extraction.
fn ignores_cursor(checks: &[Check]) -> bool {
    let mut cursor_set = false;
    checks.iter().all(|check| {
        let (relative, sets_cursor) = match check {
            Check::Content(content) => {
                let operands = [content.offset, content.depth, content.distance, content.within];
                if operands.iter().any(|operand| matches!(operand, Some(Operand::Variable(_)))) {
                    return false;
                }
                (content.is_relative(), !content.negated)
            }
            Check::Pcre(pcre) => (pcre.relative, !pcre.negated),
            Check::Size { relative, .. } => (*relative, false),
            _ => return false,
        };
        let independent = cursor_set || !relative;
        cursor_set |= sets_cursor;
        independent
    })
}
