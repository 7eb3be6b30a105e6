//! A plan: sweeps over factors, expanded into the points that are measured.

mod file;
mod search;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::Value;

pub use self::file::Host;
use self::file::{PlanFile, SweepEntry};
pub use self::search::{Attempt, Search};
use crate::Result;
use crate::error::{Context, known_version, within};
use crate::measure::Measure;
use crate::profile::{Profile, alternatives};
use crate::rule_file::{RuleFile, read_text};
use crate::setup::{Factors, Mode, Setup, spelled};
use crate::traffic::RATES;

/// In one sweep. At a few seconds each, this is days.
const MOST_POINTS: usize = 100_000;

/// What the command line changes in a plan.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct Overrides {
    /// The rule file that every engine gets
    #[arg(long, value_name = "FILE")]
    rules: Option<PathBuf>,
    /// Run the plan's short form: fewer points and seconds, and one trial of each
    #[arg(long)]
    short: bool,
    /// How often each point is measured
    #[arg(long, value_name = "N")]
    trials: Option<u32>,
    /// Give a factor other values, as in seconds=2 or mbps=100,500; may be repeated
    #[arg(long, value_name = "FACTOR=VALUES", value_parser = name_and_value)]
    set: Vec<(String, String)>,
    /// Run only the sweep of this name; may be repeated
    #[arg(long, value_name = "NAME")]
    sweep: Vec<String>,
    /// Start an engine by another command, as in suricata=/opt/bin/suricata; may be repeated
    #[arg(long, value_name = "NAME=COMMAND", value_parser = name_and_value)]
    engine: Vec<(String, String)>,
    /// Time the engines on captures of the plan's traffic; this needs neither root nor a network
    #[arg(long)]
    offline: bool,
}

pub struct Plan {
    pub title: String,
    /// The file as written, for the report.
    pub text: String,
    pub trials: u32,
    /// Seconds of traffic that a fresh engine gets before it is measured.
    pub warm_up: f64,
    /// Whether to wait for an engine's own counters after each trial.
    pub counters: bool,
    pub rules: RuleFile,
    pub engines: BTreeMap<String, Profile>,
    /// The sender and the sensor, unless they are namespaces.
    pub hosts: Option<[Host; 2]>,
    pub sweeps: Vec<Sweep>,
    /// Why points were left out.
    pub omissions: Vec<String>,
}

pub struct Sweep {
    pub name: String,
    pub title: String,
    pub search: Option<Search>,
    pub x: String,
    pub y: Vec<Measure>,
    pub points: Vec<Point>,
}

pub struct Point {
    pub setup: Setup,
    /// The factors that tell it from others in its sweep, and `x`.
    pub labels: Factors,
}

fn name_and_value(text: &str) -> std::result::Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("expected a name, = and a value")?;
    Ok((name.trim().into(), value.trim().into()))
}

impl Overrides {
    fn factors(&self) -> Factors {
        // A value in double quotes may hold commas.
        let values = |text: &str| {
            let value = |text: &str| serde_json::from_str::<Value>(text).unwrap_or_else(|_| text.trim().into());
            serde_json::from_str(&format!("[{text}]")).unwrap_or_else(|_| text.split(',').map(value).collect::<Value>())
        };
        let offline = self.offline.then(|| ("mode".into(), "offline".into()));
        self.set.iter().map(|(name, text)| (name.clone(), values(text))).chain(offline).collect()
    }
}

impl Plan {
    pub fn load(path: &Path, overrides: &Overrides) -> Result<Self> {
        let name = path.file_stem().unwrap_or_default().to_string_lossy();
        Self::parse(read_text(path)?, &name, path.parent().unwrap_or(path), overrides).context(path.display())
    }

    /// Paths in the text are relative to `folder`.
    fn parse(text: String, name: &str, folder: &Path, overrides: &Overrides) -> Result<Self> {
        let file: PlanFile = toml::from_str(&text).map_err(|error| locate(&text, &error))?;
        file.version.map_or(Ok(()), known_version)?;
        let is_named = |name: &String| file.sweeps.iter().any(|sweep| sweep.name == *name);
        if let Some(name) = overrides.sweep.iter().find(|name| !is_named(name)) {
            return Err(format!("there is no sweep `{name}`").into());
        }
        let mut sweeps: Vec<Sweep> = Vec::new();
        for entry in file.sweeps.iter().filter(|one| overrides.sweep.is_empty() || overrides.sweep.contains(&one.name))
        {
            if sweeps.iter().any(|sweep| sweep.name == entry.name) {
                return Err(format!("two sweeps are named `{}`", entry.name).into());
            }
            sweeps.push(expand(&file, entry, folder, overrides).context(format_args!("sweep {}", entry.name))?);
        }
        if sweeps.is_empty() {
            return Err("there is no [[sweep]]".into());
        }
        let needs_rules = sweeps.iter().flat_map(|sweep| &sweep.points).any(|p| p.setup.launch.rule_count != Some(0));
        let rules =
            match (overrides.rules.clone().or(file.rules.as_ref().map(|path| folder.join(path))), &file.rule_text) {
                (Some(path), _) => RuleFile::new(&read_text(&path)?),
                (None, Some(text)) => RuleFile::new(text),
                (None, None) if needs_rules => return Err("name a rule file with --rules".into()),
                (None, None) => RuleFile::default(),
            };
        let engines = engines(&file, &sweeps, folder, overrides)?;
        let mut plan = Self {
            title: file.title.unwrap_or_else(|| name.into()),
            trials: overrides.trials.or(overrides.short.then_some(1)).or(file.trials).unwrap_or(3),
            warm_up: file.warm_up.unwrap_or(1.0).min(if overrides.short { 0.5 } else { f64::MAX }),
            counters: file.counters.unwrap_or(!overrides.short),
            hosts: match (file.sender, file.sensor) {
                (Some(sender), Some(sensor)) => Some([sender, sensor]),
                (None, None) => None,
                _ => return Err("[sender] and [sensor] go together".into()),
            },
            omissions: Vec::new(),
            text,
            rules,
            engines,
            sweeps,
        };
        within("trials", plan.trials, 1..=1000)?;
        within("warm-up", plan.warm_up, 0.0..=3600.0)?;
        plan.omit_what_engines_lack();
        Ok(plan)
    }

    fn omit_what_engines_lack(&mut self) {
        for sweep in &mut self.sweeps {
            sweep.points.retain(|point| {
                let launch = &point.setup.launch;
                let Some(reason) = self.engines[&launch.engine].lacks(launch) else { return true };
                if !self.omissions.contains(&reason) {
                    self.omissions.push(reason);
                }
                false
            });
        }
    }
}

/// A TOML error on one line.
fn locate(text: &str, error: &toml::de::Error) -> String {
    let before = text.get(..error.span().map_or(0, |span| span.start)).unwrap_or_default();
    format!("line {}: {}", before.matches('\n').count() + 1, error.message())
}

fn engines(
    file: &PlanFile,
    sweeps: &[Sweep],
    folder: &Path,
    overrides: &Overrides,
) -> Result<BTreeMap<String, Profile>> {
    let used = sweeps.iter().flat_map(|sweep| &sweep.points).map(|point| &point.setup.launch.engine);
    let commands: BTreeMap<_, _> = overrides.engine.iter().cloned().collect();
    let mut engines = BTreeMap::new();
    for name in used.chain(commands.keys()) {
        if !engines.contains_key(name) {
            let entry = file.engines.get(name).cloned().unwrap_or_default();
            let mut profile = Profile::load(entry.profile.as_ref().unwrap_or(name), folder)?;
            profile.command = commands.get(name).cloned().or(entry.command).unwrap_or(profile.command);
            engines.insert(name.clone(), profile);
        }
    }
    Ok(engines)
}

/// Lays one set of factors over another. A rate displaces a rate in any unit.
fn overlay(base: &mut Factors, over: &Factors) {
    if RATES.iter().any(|rate| over.contains_key(*rate)) {
        base.retain(|name, _| !RATES.contains(&name.as_str()));
    }
    base.extend(over.clone());
}

/// Every combination of the factors' values. The first factor by name varies slowest.
fn combinations(factors: &Factors) -> Result<Vec<Factors>> {
    factors.iter().try_fold(vec![Factors::new()], |so_far, (name, values)| {
        let values = alternatives(values);
        within(&format!("with {name}, the number of points"), so_far.len() * values.len(), 1..=MOST_POINTS)?;
        let with = |(mut factors, value): (Factors, &Value)| {
            factors.insert(name.clone(), value.clone());
            factors
        };
        Ok(so_far.iter().flat_map(|factors| values.iter().map(|value| with((factors.clone(), value)))).collect())
    })
}

fn expand(file: &PlanFile, entry: &SweepEntry, folder: &Path, overrides: &Overrides) -> Result<Sweep> {
    let search = entry.search.clone().filter(|_| !overrides.offline);
    search.as_ref().map_or(Ok(()), Search::check)?;
    let (mut factors, given) = (file.factors.clone(), overrides.factors());
    if !entry.cases.is_empty() {
        factors.insert("case".into(), entry.cases.keys().cloned().collect());
    }
    let short = [&file.short, &entry.short].into_iter().filter(|_| overrides.short);
    [&entry.factors].into_iter().chain(short).chain([&given]).for_each(|layer| overlay(&mut factors, layer));
    factors.retain(|name, _| search.is_none() || !RATES.contains(&name.as_str()));
    let varying: Vec<_> = factors.keys().filter(|name| alternatives(&factors[*name]).len() > 1).collect();
    let is_factor = |name: &String| name == "case" || Setup::default().factors().contains_key(name);
    if let Some(x) = entry.x.as_ref().filter(|x| !is_factor(x)) {
        return Err(format!("x is `{x}`, which is not a factor").into());
    }
    let x = entry.x.as_ref().filter(|x| factors.contains_key(*x)).or(varying.last().copied());
    let x = x.cloned().unwrap_or("engine".into());

    let mut points = Vec::new();
    for mut chosen in combinations(&factors)? {
        let mut labels: Factors =
            chosen.clone().into_iter().filter(|(name, _)| varying.contains(&name) || *name == x).collect();
        if let Some(case) = chosen.remove("case").as_ref().map(spelled) {
            let mut fixed = entry.cases.get(&case).ok_or_else(|| format!("there is no case `{case}`"))?.clone();
            fixed.retain(|name, _| !given.contains_key(name));
            overlay(&mut chosen, &fixed);
        }
        let mut setup = Setup::new(&chosen)?;
        let folder = if given.contains_key("file") { Path::new("") } else { folder };
        setup.traffic.file = setup.traffic.file.map(|path| std::path::absolute(folder.join(path))).transpose()?;
        if search.is_some() && setup.launch.mode == Mode::Offline {
            return Err("nothing is lost offline, so there is nothing to search for".into());
        }
        labels.entry("engine").or_insert_with(|| setup.launch.engine.clone().into());
        points.push(Point { setup, labels });
    }
    let usual = if search.is_some() || overrides.offline { Measure::Mbps } else { Measure::LossPercent };
    let y = if entry.y.is_empty() || overrides.offline { vec![usual] } else { entry.y.clone() };
    let title = entry.title.as_ref().unwrap_or(&entry.name).clone();
    Ok(Sweep { name: entry.name.clone(), title, search, x, y, points })
}
