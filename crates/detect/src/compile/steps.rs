//! A section's checks to steps, with what is known in advance about backtracking.

use std::borrow::Cow;
use std::sync::Arc;

use rules::{Check, DatasetVerb, Dialect, IsDataAt, JumpOrigin, Operand, Rule};
use search::{Needle, Regex, RegexFlags};

use super::{Builder, Compiled, Fault};
use crate::Name;
use crate::program::{Absent, Base64Step, Bound, ContentStep, LookupStep, PcreStep, Step, Steps};

impl Builder {
    /// `buffer` names what the checks look at, for logs.
    pub(super) fn steps(&mut self, rule: &Rule, checks: &[Check], buffer: &str) -> Compiled<Steps> {
        let (absent, checks) = match checks {
            [Check::Absent { or_else }, rest @ ..] => (if *or_else { Absent::Matches } else { Absent::Required }, rest),
            _ => (Absent::Fails, checks),
        };
        let checks = &*with_implied_ends(rule, checks);
        let mut steps = Vec::with_capacity(checks.len());
        for (at, check) in checks.iter().enumerate() {
            steps.push(self.step(rule, checks, at, buffer)?);
            if let Check::Content(content) = check {
                steps.extend(content.replace.clone().map(Step::Replace));
            }
        }
        Ok(Steps { steps: steps.into(), absent })
    }

    fn step(&mut self, rule: &Rule, checks: &[Check], at: usize, buffer: &str) -> Compiled<Step> {
        let next_use = checks[at + 1..].iter().find(|check| is_relative(check) || check.moves_cursor());
        let retry = next_use.is_some_and(is_relative);
        Ok(match &checks[at] {
            Check::Content(content) => {
                let relative = content.is_relative();
                let (skip, span) =
                    if relative { (content.distance, content.within) } else { (content.offset, content.depth) };
                // Other choices for earlier literals would only move this one's window further on.
                let only_shrinks = span.is_none()
                    && !content.negated
                    && checks[..at].iter().all(|check| matches!(check, Check::Content(_)) || !check.moves_cursor());
                Step::Content(ContentStep {
                    needle: Needle::new(&content.bytes, content.nocase),
                    skip: skip.map_or(Bound::Literal(0), bound),
                    span: span.map(bound),
                    relative,
                    negated: content.negated,
                    endswith: content.endswith,
                    fast_pattern: content.fast_pattern.is_some(),
                    retry,
                    decisive: rule.variables == 0 && (!relative || only_shrinks),
                })
            }
            Check::Pcre(pcre) => Step::Pcre(Box::new(PcreStep {
                regex: self.regex(&pcre.regex, !pcre.captures.is_empty())?,
                negated: pcre.negated,
                relative: pcre.relative,
                retry,
                captures: pcre.captures.clone(),
            })),
            &Check::Size { test, relative } => Step::Size { test, relative },
            Check::Entropy(entropy) => Step::Entropy(Box::new((*entropy, Name::new(buffer)))),
            Check::Dataset(dataset) => self.lookup(rule, &dataset.set, dataset.verb, None, dataset.subdomains)?,
            Check::Datarep(datarep) => {
                self.lookup(rule, &datarep.set, DatasetVerb::IsSet, Some(datarep.test), false)?
            }
            Check::Base64Decode(decode) => Step::Base64(Box::new(Base64Step {
                bytes: if decode.bytes == 0 { usize::MAX } else { decode.bytes as usize },
                offset: decode.offset as usize,
                relative: decode.relative,
                steps: self.steps(rule, &decode.checks, "base64_data")?.steps,
            })),
            check => Step::Plain(Box::new(check.clone())),
        })
    }

    fn lookup(
        &mut self,
        rule: &Rule,
        declaration: &rules::SetDeclaration,
        verb: DatasetVerb,
        reputation: Option<rules::IntTest>,
        subdomains: bool,
    ) -> Compiled<Step> {
        let beside_rule = rule.description.location.file.parent().unwrap_or(&self.settings.lists.rule_dir);
        let set = self.lists.dataset(declaration, beside_rule, reputation.is_some(), &self.settings.lists);
        let set = set.map_err(|message| Fault::new(&declaration.name, message))?;
        if matches!(verb, DatasetVerb::Set | DatasetVerb::Unset) {
            set.expect_changes();
        }
        let context = declaration.json.as_ref().and_then(|json| json.context_key.as_deref()).map(Name::new);
        Ok(Step::Lookup(Box::new(LookupStep { set, verb, reputation, subdomains, context })))
    }

    pub(super) fn regex(&mut self, regex: &rules::Regex, captures: bool) -> Compiled<Arc<Regex>> {
        let rules::Regex { caseless, dot_all, multi_line, extended, anchored, dollar_end_only, ungreedy, .. } = *regex;
        let generous = regex.unlimited;
        let flags = RegexFlags {
            caseless,
            dot_all,
            multi_line,
            extended,
            anchored,
            dollar_end_only,
            ungreedy,
            captures,
            generous,
        };
        let key = (regex.pattern.clone(), flags);
        if let Some(known) = self.regexes.get(&key) {
            return Ok(known.clone());
        }
        let compiled = Regex::new(&regex.pattern, flags).map_err(|error| {
            Fault::new(
                regex.pattern.get(error.offset.saturating_sub(1)..).unwrap_or_default(),
                format!("bad pattern: {error}"),
            )
        })?;
        Ok(self.regexes.entry(key).or_insert(Arc::new(compiled)).clone())
    }
}

/// In Suricata `isdataat:!1,relative` after a content is that content's `endswith`, even if it is negated.
fn with_implied_ends<'a>(rule: &Rule, checks: &'a [Check]) -> Cow<'a, [Check]> {
    let mut checks = Cow::Borrowed(checks);
    for at in (1..checks.len()).rev().filter(|_| rule.dialect == Dialect::Suricata) {
        let at_end = |test: &IsDataAt| test.relative && test.negated && test.count == Operand::Literal(1);
        if matches!(&checks[at - 1..=at], [Check::Content(_), Check::IsDataAt(test)] if at_end(test)) {
            checks.to_mut().remove(at);
            if let Check::Content(content) = &mut checks.to_mut()[at - 1] {
                content.endswith = true;
            }
        }
    }
    checks
}

fn bound(operand: Operand) -> Bound {
    match operand {
        Operand::Literal(number) => Bound::Literal(number.clamp(i32::MIN.into(), i32::MAX.into()) as i32),
        Operand::Variable(slot) => Bound::Variable(slot),
    }
}

fn is_relative(check: &Check) -> bool {
    match check {
        Check::Content(content) => content.is_relative(),
        Check::Pcre(pcre) => pcre.relative,
        Check::ByteTest(test) => test.read.relative,
        Check::ByteJump(jump) => {
            jump.read.relative && (jump.from == JumpOrigin::AfterNumber || jump.read.length != Operand::Literal(0))
        }
        Check::ByteExtract(extract) => extract.read.relative,
        Check::ByteMath(math) => math.read.relative,
        Check::IsDataAt(test) => test.relative,
        Check::Size { relative, .. } => *relative,
        Check::Base64Decode(decode) => decode.relative,
        Check::Asn1(asn1) => asn1.relative,
        Check::BerData { .. } | Check::BerSkip { .. } => true,
        Check::Absent { .. } | Check::Entropy(_) | Check::Dataset(_) | Check::Datarep(_) => false,
    }
}

pub fn captures(steps: &Steps) -> bool {
    steps.steps.iter().any(|step| matches!(step, Step::Pcre(pcre) if !pcre.captures.is_empty()))
}

/// Whether the steps leave notes that are acted on when the whole rule has matched.
pub fn leaves_notes(steps: &Steps) -> bool {
    captures(steps) || steps.steps.iter().any(|step| matches!(step, Step::Lookup(_) | Step::Entropy(_)))
}
