//! Finished trials, kept so that an interrupted plan goes on where it stopped.
//!
//! The file has a line of JSON that says what the trials have in common, and then one for each.

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::io::{Read, Write};
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::words::number;
use crate::Result;
use crate::error::Context;
use crate::measure::{Measure, Measures};
use crate::plan::{Attempt, Plan, Point, Sweep};
use crate::setup::Setup;

const FILE: &str = "trials.jsonl";

/// Under this percentage of the rate asked for, the sender was the bottleneck.
const FULL_PACE: f64 = 97.0;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Trial {
    /// The first that asked for it. Sweeps share a trial where their setups are the same.
    pub sweep: String,
    pub round: u32,
    pub setup: Setup,
    pub measures: Measures,
    pub cores: Vec<CoreLoad>,
    /// The engine's command as the plan gave it, and with all its arguments.
    pub program: String,
    pub command: String,
    pub identity: String,
    pub machines: Vec<String>,
}

/// In percent. Softirq is not part of busy.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct CoreLoad {
    pub busy: f64,
    pub softirq: f64,
}

impl Trial {
    pub fn get(&self, measure: Measure) -> Option<f64> {
        self.measures.get(&measure).copied()
    }

    pub fn is_sender_limited(&self) -> bool {
        self.get(Measure::PacePercent).is_some_and(|pace| pace < FULL_PACE)
    }

    /// For a line of progress.
    pub fn gist(&self) -> String {
        let parts = [(Measure::Mbps, " Mb/s"), (Measure::LossPercent, "% lost"), (Measure::MissedPercent, "% missed")];
        let parts = parts.iter().filter_map(|&(measure, unit)| Some(number(self.get(measure)?) + unit));
        let limit = self.is_sender_limited().then(|| "limited by the sender".to_owned());
        parts.chain(limit).collect::<Vec<_>>().join(", ")
    }
}

/// How far one round has come with one point.
pub struct Progress<'a> {
    /// The trial that speaks for the point. In a search it is the fastest that lost nothing.
    pub result: Option<&'a Trial>,
    /// What is still to be tried.
    pub next: Option<Setup>,
}

pub struct Store {
    file: File,
    trials: Vec<Trial>,
    /// By [`key`].
    places: HashMap<String, usize>,
    /// Each engine's command. Trials of another do not count as done.
    programs: BTreeMap<String, String>,
}

fn key(setup: &Setup, round: u32, program: &str) -> String {
    json!([setup, round, program]).to_string()
}

impl Store {
    pub fn open(folder: &Path, plan: &Plan) -> Result<Self> {
        let path = folder.join(FILE);
        std::fs::create_dir_all(folder).context(format_args!("cannot make {}", folder.display()))?;
        Self::read(&path, plan).context(path.display())
    }

    fn read(path: &Path, plan: &Plan) -> Result<Self> {
        let (mut file, mut bytes) = (File::options().create(true).read(true).append(true).open(path)?, Vec::new());
        file.read_to_end(&mut bytes)?;
        let programs = plan.engines.iter().map(|(name, profile)| (name.clone(), profile.command.clone())).collect();
        let mut store = Self { file, trials: Vec::new(), places: HashMap::new(), programs };
        let rules = hex::encode(Sha256::digest(plan.rules.text()));
        let header = json!({ "version": crate::FORMAT, "rules": rules, "hosts": plan.hosts });

        // An interruption may have left half a line.
        let lines: Vec<_> = bytes.split_inclusive(|&byte| byte == b'\n').filter(|line| line.ends_with(b"\n")).collect();
        let [first, trials @ ..] = &lines[..] else { return store.begin(&header) };
        if trials.is_empty() {
            return store.begin(&header);
        } else if serde_json::from_slice::<Value>(first).context("line 1")? != header {
            return Err("it holds trials of other rules, hosts or versions; name another folder with --out".into());
        }
        for (index, line) in trials.iter().enumerate() {
            store.remember(serde_json::from_slice(line).context(format_args!("line {}", index + 2))?);
        }
        store.file.set_len(lines.iter().map(|line| line.len() as u64).sum())?;
        Ok(store)
    }

    fn begin(mut self, header: &Value) -> Result<Self> {
        self.file.set_len(0)?;
        self.file.write_all(format!("{header}\n").as_bytes())?;
        Ok(self)
    }

    pub fn trials(&self) -> &[Trial] {
        &self.trials
    }

    pub fn add(&mut self, trial: Trial) -> Result {
        self.file.write_all((serde_json::to_string(&trial)? + "\n").as_bytes()).context(FILE)?;
        self.remember(trial);
        Ok(())
    }

    fn remember(&mut self, trial: Trial) {
        self.places.insert(key(&trial.setup, trial.round, &trial.program), self.trials.len());
        self.trials.push(trial);
    }

    fn find(&self, setup: &Setup, round: u32) -> Option<&Trial> {
        self.trials.get(*self.places.get(&key(setup, round, self.programs.get(&setup.launch.engine)?))?)
    }

    /// A search is retraced from its first step, so it needs no state besides the trials.
    pub fn progress(&self, sweep: &Sweep, point: &Point, round: u32) -> Result<Progress<'_>> {
        let Some(search) = &sweep.search else {
            let result = self.find(&point.setup, round);
            return Ok(Progress { result, next: result.is_none().then(|| point.setup.clone()) });
        };
        let (mut attempts, mut result) = (Vec::new(), None);
        while let Some(rate) = search.next(&attempts) {
            let mut factors = point.setup.factors();
            factors.insert(search.factor.clone(), rate.into());
            let setup = Setup::new(&factors)?;
            let Some(trial) = self.find(&setup, round) else { return Ok(Progress { result: None, next: Some(setup) }) };
            let attempt = Attempt {
                rate: rate * trial.get(Measure::PacePercent).unwrap_or(100.0) / 100.0,
                loss_percent: trial.get(Measure::LossPercent).unwrap_or(100.0),
                is_sender_limited: trial.is_sender_limited(),
            };
            // Each step after a pass is faster than it.
            result = search.passes(&attempt).then_some(trial).or(result);
            attempts.push(attempt);
        }
        Ok(Progress { result, next: None })
    }
}
