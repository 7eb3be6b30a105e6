//! What is wrong with a set of rules, found without traffic.

mod impossible;
mod slow;

use foldhash::HashSet;
use rules::{BitScope, BitVerb, Diagnostic, IntegerVerb, Rule, Severity, StateOp};
use serde_json::{Value, json};

use crate::survey::State;
use crate::{Error, Inputs, Survey};

pub struct Finding {
    /// For programs. The manual lists them.
    pub code: &'static str,
    pub diagnostic: Diagnostic,
}

impl Finding {
    pub fn is_error(&self) -> bool {
        self.diagnostic.severity == Severity::Error
    }

    pub fn json(&self) -> Value {
        let Diagnostic { location, message, source, suggestion, .. } = &self.diagnostic;
        json!({
            "file": location.file.to_string_lossy(),
            "line": location.line,
            "severity": if self.is_error() { "error" } else { "warning" },
            "code": self.code,
            "message": message,
            "help": suggestion,
            "rule": source,
        })
    }
}

/// Gives the findings by file and line, and how many rules parsed.
pub fn check(inputs: Inputs) -> Result<(Vec<Finding>, usize), Error> {
    let survey = Survey::load(inputs, true)?;
    let mut findings: Vec<Finding> = survey.diagnostics.iter().cloned().map(of_loading).collect();
    let refused: HashSet<_> = findings.iter().filter(|it| it.is_error()).map(|it| place(&it.diagnostic)).collect();
    let is_loaded =
        |rule: &&Rule| !refused.contains(&(rule.description.location.file.clone(), rule.description.location.line));
    let loaded: Vec<&Rule> = survey.rules.iter().filter(is_loaded).collect();
    let set: HashSet<State<'_>> = loaded.iter().flat_map(|rule| state_set_by(rule)).collect();
    // A script may set anything.
    let has_scripts = loaded.iter().any(|rule| !rule.scripts.is_empty());
    for rule in loaded {
        findings.extend(impossible::find(rule).map(|diagnostic| Finding { code: "never-matches", diagnostic }));
        findings.extend(never_set(rule, &set, has_scripts).map(|diagnostic| Finding { code: "never-set", diagnostic }));
        findings.extend(slow::find(rule).map(|it| Finding { code: "slow", diagnostic: it.into_warning() }));
    }
    findings.sort_by_key(|finding| place(&finding.diagnostic));
    Ok((findings, survey.rules.len()))
}

fn place(diagnostic: &Diagnostic) -> (std::sync::Arc<std::path::Path>, u32) {
    (diagnostic.location.file.clone(), diagnostic.location.line)
}

fn of_loading(diagnostic: Diagnostic) -> Finding {
    let is_duplicate =
        ["is already used at", "replaces revision"].iter().any(|words| diagnostic.message.contains(words));
    Finding { code: if is_duplicate { "duplicate-sid" } else { "loading" }, diagnostic }
}

fn state_set_by(rule: &Rule) -> impl Iterator<Item = State<'_>> {
    rule.state.iter().flat_map(|operation| match operation {
        StateOp::Bit { scope, verb: BitVerb::Set | BitVerb::Toggle, names, .. } => {
            names.iter().map(|name| State::Bit(*scope == BitScope::Flow, name)).collect()
        }
        StateOp::Integer { name, verb: IntegerVerb::Set(_) | IntegerVerb::Add(_) } => vec![State::Integer(name)],
        _ => Vec::new(),
    })
}

fn never_set<'a>(rule: &'a Rule, set: &'a HashSet<State<'_>>, has_scripts: bool) -> impl Iterator<Item = Diagnostic> {
    rule.state.iter().filter(|operation| operation.is_test()).filter_map(move |operation| {
        let (unset, total, needs_set): (Vec<&str>, _, _) = match operation {
            StateOp::Bit { scope, verb, names, .. } => {
                let is_unset = |name: &&str| !set.contains(&State::Bit(*scope == BitScope::Flow, name));
                (names.iter().map(|name| &**name).filter(is_unset).collect(), names.len(), *verb == BitVerb::IsSet)
            }
            StateOp::Integer { name, verb } if !set.contains(&State::Integer(name)) => {
                (vec![name], 1, *verb != IntegerVerb::IsNotSet)
            }
            _ => return None,
        };
        let (name, is_fatal) = (unset.first()?, needs_set && unset.len() == total && !has_scripts);
        let effect = if is_fatal { ", so this rule can never match" } else { "" };
        let diagnostic = Diagnostic::for_rule(rule, name, format!("no loaded rule sets `{name}`{effect}"));
        let diagnostic = diagnostic.suggest("check its spelling, or enable the rule that sets it");
        Some(if is_fatal { diagnostic } else { diagnostic.into_warning() })
    })
}

fn contents(section: &rules::Section) -> impl Iterator<Item = &rules::Content> + Clone {
    section
        .checks
        .iter()
        .filter_map(|check| if let rules::Check::Content(content) = check { Some(content) } else { None })
}
