//! Checks that `explain` and the engine agree on which of some sampled rules fire.
//!
//!     cargo run --release -p lapwing --example explain-agreement -- RULES CAPTURE [COUNT]
//!
//! The engine runs all the rules with its prefilters. `explain` runs the reference evaluator on the sample, all in one
//! pass, and on the rules that the sample depends on.

use std::collections::HashSet;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use detect::RuleId;
use engine::run::{Feed, FeedSettings};
use engine::settings::{Settings, Sources};
use engine::{Engine, Request, RuleRequest};
use explain::{Inputs, Survey};

type Outcome<T> = Result<T, Box<dyn std::error::Error>>;

/// The rules that an ordinary run names in its fast.log.
fn fired_in_engine(rules: &[PathBuf], captures: &[PathBuf]) -> Outcome<HashSet<RuleId>> {
    let logs = tempfile::tempdir()?;
    let overrides = [("default-log-dir", &*logs.path().to_string_lossy()), ("outputs.1.eve-log.enabled", "no")]
        .map(|(name, value)| (name.to_owned(), value.to_owned()));
    let settings = Settings::load(&Sources { overrides: overrides.into(), ..Sources::default() })?;
    let rules = Some(RuleRequest { files: rules.to_vec(), files_only: true, ..RuleRequest::default() });
    let mut feed = Feed::new(captures, FeedSettings::read(settings.options(), None)?, Arc::default())?;
    Engine::new(&settings, &Request { rules, ..Request::default() })?.run(&mut feed, &mut |_| ())?;
    let rule_of = |line: &str| {
        let mut numbers = line.split_once("[**] [")?.1.split(':').map(|number| number.parse().ok());
        numbers.next()?.zip(numbers.next()?)
    };
    Ok(String::from_utf8_lossy(&std::fs::read(logs.path().join("fast.log"))?).lines().filter_map(rule_of).collect())
}

fn main() -> Outcome<ExitCode> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [rules, capture, count @ ..] = &arguments[..] else { return Err("expected RULES CAPTURE [COUNT]".into()) };
    let count: usize = count.first().map_or(Ok(1000), |count| count.parse())?;
    let (rules, captures) = (vec![PathBuf::from(rules)], [PathBuf::from(capture)]);

    let fired = fired_in_engine(&rules, &captures)?;
    let survey = Survey::new(Inputs { rules, ..Inputs::default() })?;
    let all: Vec<RuleId> = survey.ids().collect();
    let count = count.min(all.len());
    let sample: Vec<RuleId> = (0..count).map(|at| all[at * all.len() / count]).collect();
    let explained: HashSet<RuleId> = survey.firing(&sample, &captures)?.into_iter().collect();

    let with = |verdicts| {
        sample
            .iter()
            .filter(|rule| (fired.contains(rule), explained.contains(rule)) == verdicts)
            .map(|rule| rule.1)
            .collect::<Vec<_>>()
    };
    let [both, neither, engine_only, explain_only] =
        [(true, true), (false, false), (true, false), (false, true)].map(with);
    println!("| Sampled | Fire in both | In neither | In the engine alone | In explain alone |\n|---|---|---|---|---|");
    println!("| {count} | {} | {} | {engine_only:?} | {explain_only:?} |", both.len(), neither.len());
    Ok(if both.len() + neither.len() == count { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
