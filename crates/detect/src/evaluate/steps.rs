//! Runs steps over bytes, backtracking where a later step may then succeed.

use std::ops::Range;
use std::sync::Arc;

use protocols::Window;
use rules::{Base64Mode, DatasetVerb, EntropyTest, TextScope};
use search::RegexScratch;

use super::numbers::Variables;
use super::{ber, numbers};
use crate::findings::Replacement;
use crate::lists::Dataset;
use crate::program::{Base64Step, Bound, ContentStep, LookupStep, PcreStep, Step};
use crate::state::Text;
use crate::{DetectSettings, Gate, Name};

/// What steps found that is acted on only if the whole rule matches.
#[derive(Default)]
pub struct Notes {
    pub captures: Vec<(TextScope, Text)>,
    /// Values to add to a set, or else to remove from it.
    pub set_changes: Vec<(Arc<Dataset>, Box<[u8]>, bool)>,
    pub context: Vec<(Name, Box<str>)>,
    pub entropies: Vec<(Name, f64)>,
    pub replacements: Vec<Replacement>,
}

/// One worker's means of evaluation.
pub struct Machine {
    pub regex: RegexScratch,
    pub gate: Box<dyn Gate>,
    pub notes: Option<Box<Notes>>,
    /// How many evaluations ran out of steps.
    pub exhausted: u64,
    /// Where in memory the contents and patterns of a match lie, while [`Self::mark`] asks.
    marks: Option<Vec<Range<usize>>>,
    variables: Box<Variables>,
    max_steps: u32,
    steps_left: u32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Run {
    Matched,
    /// Another choice at an earlier step might help.
    Failed,
    Hopeless,
}

impl Machine {
    pub fn new(settings: &DetectSettings, gate: Box<dyn Gate>) -> Self {
        let (regex, variables) =
            (RegexScratch::new(settings.regex_limits), Box::new(Variables { slots: [0; 256], big_endian: false }));
        Self {
            regex,
            gate,
            notes: None,
            marks: None,
            exhausted: 0,
            variables,
            max_steps: settings.max_steps,
            steps_left: 0,
        }
    }

    /// Sets the byte order that the `dce` modifier stands for.
    #[inline]
    pub fn set_big_endian(&mut self, big_endian: bool) {
        self.variables.big_endian = big_endian;
    }

    /// What `byte_extract` and `byte_math` last left in each slot.
    pub fn extracted(&self) -> &[u64] {
        &self.variables.slots
    }

    #[inline]
    pub fn matches(&mut self, steps: &[Step], window: Window<'_>) -> bool {
        self.steps_left = self.max_steps;
        self.run(steps, window, 0) == Run::Matched
    }

    /// As [`Self::matches`], and gives the places of the contents and patterns.
    pub fn mark(&mut self, steps: &[Step], window: Window<'_>) -> Option<Vec<Range<usize>>> {
        self.marks = Some(Vec::new());
        let (matches, marks) = (self.matches(steps, window), self.marks.take()?);
        // Those in decoded base64 lie outside the window.
        let start = window.data.as_ptr().addr();
        let inside = marks.into_iter().filter(|mark| start <= mark.start && mark.end <= start + window.data.len());
        matches.then(|| inside.map(|mark| mark.start - start..mark.end - start).collect())
    }

    #[cold]
    fn note_match(&mut self, data: &[u8], place: Range<usize>) -> Run {
        let start = data.as_ptr().addr();
        self.marks.iter_mut().for_each(|marks| marks.push(start + place.start..start + place.end));
        Run::Matched
    }

    /// How many evaluations were given up, for their steps or for a regular expression's work.
    pub fn limits_reached(&self) -> u64 {
        self.exhausted + self.regex.exhausted
    }

    fn run(&mut self, mut steps: &[Step], window: Window<'_>, mut cursor: usize) -> Run {
        while let [step, rest @ ..] = steps {
            if self.steps_left == 0 {
                self.exhausted += 1;
                return Run::Hopeless;
            }
            self.steps_left -= 1;
            let data = window.data;
            let holds = match step {
                Step::Content(content) => return self.content(content, rest, window, cursor),
                Step::Pcre(pcre) => return self.pcre(pcre, rest, window, cursor),
                Step::Size { test, relative: false } => test.matches(window.offset + data.len() as u64),
                Step::Size { test, relative: true } => test.matches((data.len() - cursor) as u64),
                Step::Plain(check) => numbers::apply(check, data, cursor, &mut self.variables)
                    .or_else(|| ber::apply(check, data, cursor))
                    .map(|moved| cursor = moved)
                    .is_some(),
                Step::Entropy(step) => self.entropy(&step.0, step.1, data),
                Step::Lookup(lookup) => self.lookup(lookup, data),
                Step::Base64(decode) => self.base64(decode, data, cursor),
                Step::Replace(bytes) => return self.replace(bytes, rest, window, cursor),
            };
            if !holds {
                return Run::Failed;
            }
            steps = rest;
        }
        Run::Matched
    }

    #[inline]
    fn content(&mut self, step: &ContentStep, rest: &[Step], window: Window<'_>, cursor: usize) -> Run {
        let number = |bound| match bound {
            Bound::Literal(number) => i64::from(number),
            Bound::Variable(slot) => self.variables.slots[usize::from(slot)].min(u32::MAX.into()) as i64,
        };
        let (data, length) = (window.data, step.needle.bytes().len());
        let base = if step.relative { cursor } else { 0 };
        let start = base as i64 + number(step.skip);
        // A limit that counts from the start of a body counts the windows before this one too.
        let passed = if base == 0 { window.offset as i64 } else { 0 };
        let end =
            step.span.map_or(data.len(), |span| (start + number(span) - passed).clamp(0, data.len() as i64) as usize);
        let mut from = start.max(0) as usize;
        if step.endswith && !step.negated {
            from = from.max(data.len().saturating_sub(length));
        }
        let give_up = if step.decisive { Run::Hopeless } else { Run::Failed };
        if passed > 0 && end == 0 {
            // Its place is in an earlier window, so this one cannot show it to be absent either.
            return give_up;
        }
        loop {
            let found = data.get(from..end).and_then(|within| step.needle.find(within));
            let at = match (found, step.negated) {
                (None, true) => return self.run(rest, window, cursor),
                // As in Suricata, only the first occurrence is asked whether it is at the end.
                (Some(at), true) if step.endswith && from + at + length < data.len() => {
                    return self.run(rest, window, cursor);
                }
                (Some(at), false) => from + at,
                _ => return give_up,
            };
            match self.run(rest, window, at + length) {
                Run::Failed if step.retry => from = at + 1,
                Run::Failed => return give_up,
                Run::Matched => return self.note_match(data, at..at + length),
                done => return done,
            }
        }
    }

    #[cold]
    fn replace(&mut self, bytes: &[u8], rest: &[Step], window: Window<'_>, cursor: usize) -> Run {
        let run = self.run(rest, window, cursor);
        if let Some(at) = cursor.checked_sub(bytes.len()).filter(|_| run == Run::Matched) {
            self.notes.get_or_insert_default().replacements.push((at, bytes.into()));
        }
        run
    }

    fn pcre(&mut self, step: &PcreStep, rest: &[Step], window: Window<'_>, cursor: usize) -> Run {
        let base = if step.relative { cursor } else { 0 };
        let (subject, mut from) = (&window.data[base..], 0);
        let give_up = if step.relative { Run::Failed } else { Run::Hopeless };
        loop {
            let found = match (step.regex.find(subject, from, &mut self.regex), step.negated) {
                (Ok(None), true) => return self.run(rest, window, cursor),
                (Ok(Some(found)), false) => found,
                _ => return give_up,
            };
            self.capture(step, subject);
            match self.run(rest, window, base + found.end) {
                Run::Failed if step.retry && found.start < subject.len() => from = found.start.max(from) + 1,
                Run::Matched => return self.note_match(subject, found),
                done => return done,
            }
        }
    }

    fn capture(&mut self, step: &PcreStep, subject: &[u8]) {
        const LONGEST: usize = u16::MAX as usize;
        let mut pending_key: Option<&[u8]> = None;
        for (group, (scope, name)) in (1..).zip(&step.captures) {
            let Some(text) = self.regex.group(group).and_then(|range| subject.get(range)) else { continue };
            let text = &text[..text.len().min(LONGEST)];
            if *scope == TextScope::Packet && &**name == "key" {
                pending_key = Some(text);
            } else {
                let key = pending_key.take().unwrap_or(name.as_bytes());
                self.notes.get_or_insert_default().captures.push((*scope, (key.into(), text.into())));
            }
        }
    }

    fn entropy(&mut self, step: &rules::Entropy, buffer: Name, data: &[u8]) -> bool {
        let Some(data) = data.get(step.offset as usize..) else { return false };
        let data = if step.bytes == 0 { data } else { &data[..data.len().min(step.bytes as usize)] };
        let mut counts = [0_u32; 256];
        data.iter().for_each(|&byte| counts[usize::from(byte)] += 1);
        let shares = counts.iter().filter(|&&count| count > 0).map(|&count| f64::from(count) / data.len() as f64);
        let entropy = shares.fold(0.0, |sum, share| sum - share * share.log2());
        self.notes.get_or_insert_default().entropies.push((buffer, entropy));
        match step.test {
            EntropyTest::Compare(comparison, value) => comparison.holds(entropy, value),
            EntropyTest::Range { low, high, negated } => (low < entropy && entropy < high) != negated,
        }
    }

    fn lookup(&mut self, step: &LookupStep, data: &[u8]) -> bool {
        let Some(key) = step.set.key(data) else { return false };
        if step.set.changes() {
            self.gate.wait_turn();
        }
        let parents = || memchr::memchr_iter(b'.', key).find_map(|dot| step.set.get(&key[dot..]));
        let entry = step.set.get(key).or_else(|| step.subdomains.then(parents).flatten());
        match (step.verb, entry) {
            (DatasetVerb::IsNotSet, entry) => entry.is_none(),
            (DatasetVerb::IsSet, Some(entry)) => {
                if let Some(context) = step.context.zip(entry.json) {
                    self.notes.get_or_insert_default().context.push(context);
                }
                step.reputation.is_none_or(|test| test.matches(entry.reputation.unwrap_or(0).into()))
            }
            (DatasetVerb::Set, None) | (DatasetVerb::Unset, Some(_)) => {
                let change = (step.set.clone(), key.into(), step.verb == DatasetVerb::Set);
                self.notes.get_or_insert_default().set_changes.push(change);
                true
            }
            _ => false,
        }
    }

    fn base64(&mut self, step: &Base64Step, data: &[u8], cursor: usize) -> bool {
        let encoded = data.get(if step.relative { cursor } else { 0 } + step.offset..).unwrap_or_default();
        let mut decoded = Vec::new();
        crate::base64::decode(&encoded[..encoded.len().min(step.bytes)], Base64Mode::Rfc4648, &mut decoded);
        !decoded.is_empty() && self.run(&step.steps, Window { offset: 0, data: &decoded }, 0) == Run::Matched
    }
}
