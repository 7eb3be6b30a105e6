//! The agent that runs an engine and watches it.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use capture::{Batch, Input, Reader};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::logs::{AlertReader, Alerts, CounterReader, Pattern, Reported, Tail};
use super::process::{CONSOLE, Process, command, confine, signal_named};
use super::quota::Quota;
use super::usage::{self, Core, Usage};
use super::{Agent, wait_until};
use crate::error::Context;
use crate::profile::{Recipe, fill};
use crate::setup::Limits;
use crate::traffic::Background;
use crate::traffic::file::{Size, write_capture};
use crate::traffic::schedule::merge;
use crate::traffic::template::Template;
use crate::{Result, Traffic};

/// To load rules, with a cold cache on a slow machine.
const START_PATIENCE: Duration = Duration::from_secs(900);
const STOP_PATIENCE: Duration = Duration::from_secs(10);
const READ_PATIENCE: Duration = Duration::from_secs(86_400);
/// For counters that stand still, short of the packets received.
const COUNTER_PATIENCE: Duration = Duration::from_secs(4);
/// For the answer to one round of fences.
const FENCE_PATIENCE: Duration = Duration::from_millis(100);

#[derive(Serialize, Deserialize)]
pub enum Request {
    /// Writes the capture for an engine to read, and is answered by its [`Size`].
    Write(Box<Traffic>, Vec<Template>),
    /// Answered by [`Started`], once the engine is ready.
    Start(Box<Recipe>, String),
    Limit(Limits),
    /// Answered by a [`Sample`].
    Sample,
    /// Answered by the serial numbers of fences that have alerted since last asked.
    Fences,
    /// Waits for the engine to finish reading, and is answered by the most memory that it was seen to hold.
    Wait,
    /// Answered by the [`Alerts`] since last asked.
    Alerts,
    /// Waits for the engine to account for so many packets since it started, and is answered by [`Reported`].
    Counters(u64),
    Stop,
    /// Answered by an error that says this of the engine, and quotes it.
    Blame(String),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Started {
    pub seconds: f64,
    /// What the engine says that it is.
    pub identity: String,
    pub command: String,
}

/// Running totals at one moment.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sample {
    pub seconds: f64,
    pub usage: Usage,
    pub cores: Vec<Core>,
    pub received: u64,
    pub queue_drops: u64,
}

pub(super) struct Sensor {
    interfaces: Vec<String>,
    engine: Option<Engine>,
    /// What an offline engine reads.
    capture: PathBuf,
    folder: TempDir,
}

/// The process comes before its quota, which can only be removed after it.
struct Engine {
    process: Process,
    quota: Option<Quota>,
    limits: Limits,
    recipe: Recipe,
    began: Instant,
    alerts: AlertReader,
    counters: Option<CounterReader>,
}

impl Agent for Sensor {
    type Request = Request;

    fn new(interfaces: Vec<String>) -> Result<Self> {
        interfaces.iter().try_for_each(|name| usage::interface(name).map(drop))?;
        let folder = tempfile::Builder::new().prefix("lapwing-testbed-").tempdir()?;
        Ok(Self { interfaces, engine: None, capture: folder.path().join("traffic.pcap"), folder })
    }

    fn handle(&mut self, request: Request) -> Result<Value> {
        Ok(match (request, &mut self.engine) {
            (Request::Write(traffic, attacks), _) => json!(self.write(&traffic, &attacks)?),
            (Request::Start(recipe, rules), _) => json!(self.start(*recipe, &rules)?),
            (_, None) => return Err("no engine is running".into()),
            (Request::Limit(limits), Some(engine)) => json!(engine.limit(limits)?),
            (Request::Sample, Some(engine)) => json!(engine.sample(self.interfaces.first())?),
            (Request::Fences, Some(engine)) => json!(engine.fences()?),
            (Request::Wait, Some(engine)) => json!(engine.wait()?),
            (Request::Alerts, Some(engine)) => json!(engine.alerts()?),
            (Request::Counters(received), Some(engine)) => json!(engine.counters(received)?),
            (Request::Stop, Some(engine)) => json!(engine.stop()?),
            (Request::Blame(what), Some(engine)) => return Err(engine.process.complaint(&what)),
        })
    }
}

impl Sensor {
    fn write(&mut self, traffic: &Traffic, attacks: &[Template]) -> Result<Size> {
        let Some(path) = traffic.plain_capture() else {
            let background = Background::load(traffic)?;
            return write_capture(&self.capture, merge(background.stream(0), traffic.attacks(attacks, 0)));
        };
        self.capture = path.clone();
        measure_capture(path).context(path.display())
    }

    fn start(&mut self, recipe: Recipe, rules: &str) -> Result<Started> {
        let (folder, values) = (self.folder.path(), self.values()?);
        std::fs::write(folder.join("testbed.rules"), rules)?;
        for (name, text) in &recipe.files {
            std::fs::write(folder.join(name), fill(text, &values)).context(name)?;
        }
        let line = |rest: &[String]| recipe.program.iter().chain(rest).map(|word| fill(word, &values)).collect();
        let (words, identity): (Vec<_>, _) = (line(&recipe.arguments), identify(&line(&recipe.identify)));
        let alerts = AlertReader::new(&recipe.alerts, folder)?;
        let counters = recipe.counters.as_ref().map(|log| CounterReader::new(log, folder)).transpose()?;
        let (mut ready, mut console) = (Pattern::new(&recipe.ready)?, Tail::new(folder.join(CONSOLE)));

        let (began, process, mut is_ready) = (Instant::now(), Process::start(&words, folder)?, false);
        wait_until(START_PATIENCE, || {
            let has_ended = process.has_ended();
            console.read(|line| is_ready |= ready.matches(line))?;
            Ok(is_ready || has_ended)
        })?;
        if !is_ready {
            return Err(process.complaint("did not become ready"));
        }
        let command = [&recipe.program[..], &recipe.arguments].concat().join(" ");
        self.engine = Some(Engine { process, quota: None, limits: Limits::default(), recipe, began, alerts, counters });
        Ok(Started { seconds: began.elapsed().as_secs_f64(), identity, command })
    }

    /// What only this machine can fill into a recipe.
    fn values(&self) -> Result<Vec<(&'static str, String)>> {
        let home = std::env::home_dir().unwrap_or_else(|| self.folder.path().into());
        let cache = std::env::var_os("XDG_CACHE_HOME").map_or(home.join(".cache"), PathBuf::from);
        let paths = [
            ("self", std::env::current_exe()?),
            ("folder", self.folder.path().into()),
            ("rules", self.folder.path().join("testbed.rules")),
            ("file", self.capture.clone()),
            ("cache", cache.join("lapwing-testbed")),
        ];
        let interfaces = ["interface", "second-interface"].into_iter().zip(self.interfaces.iter().cloned());
        Ok(paths.into_iter().map(|(name, path)| (name, path.display().to_string())).chain(interfaces).collect())
    }
}

/// The first line with a digit that the command prints. If it cannot run, starting the engine will say why.
fn identify(words: &[String]) -> String {
    let output = command(words).ok().and_then(|mut command| command.stdin(Stdio::null()).output().ok());
    let text = output.map(|output| [output.stdout, output.stderr].concat()).unwrap_or_default();
    let has_digit = |line: &&str| line.contains(|character: char| character.is_ascii_digit());
    String::from_utf8_lossy(&text).lines().find(has_digit).unwrap_or_default().trim().to_owned()
}

/// Reading it also brings it into the page cache, for every engine alike.
fn measure_capture(path: &Path) -> Result<Size> {
    let (mut size, mut batch) = (Size::default(), Batch::new());
    for input in Input::expand(path, false)? {
        let mut reader = Reader::open(&input)?;
        while reader.fill(&mut batch)? {
            size.frames += batch.len() as u64;
            size.bytes += batch.frames().map(|frame| frame.data.len() as u64).sum::<u64>();
        }
    }
    Ok(size)
}

impl Engine {
    /// Only what differs is set, so an engine that places its own threads is otherwise left to.
    fn limit(&mut self, limits: Limits) -> Result {
        let (family, old) = (usage::family(self.process.id()), std::mem::replace(&mut self.limits, limits.clone()));
        let mut impose = || -> Result {
            if limits.affinity != old.affinity {
                family.iter().try_for_each(|&pid| confine(pid, limits.affinity.as_ref()))?;
            }
            if limits.priority != old.priority {
                let threads = family.iter().flat_map(|&pid| usage::threads(pid)).map(|thread| thread.to_string());
                let mut renice = Command::new("renice");
                renice.args([&limits.priority.to_string(), "-p"]).args(threads);
                lab::output_of(&mut renice).context("cannot set the priority")?;
            }
            match (limits.cpu_quota, &self.quota) {
                (None, _) => Ok(()),
                (Some(percent), Some(quota)) => quota.set(percent),
                (Some(percent), None) => self.quota.insert(Quota::new(&family)?).set(percent),
            }
        };
        // An engine may be through a small capture already.
        impose().or_else(|error| if self.process.wait(super::POLL * 20)? { Ok(()) } else { Err(error) })
    }

    fn sample(&self, interface: Option<&String>) -> Result<Sample> {
        Ok(Sample {
            seconds: self.began.elapsed().as_secs_f64(),
            usage: usage::of_family(self.process.id()),
            cores: usage::cores(),
            received: interface.map(|name| usage::interface(name)).transpose()?.unwrap_or_default().received,
            queue_drops: usage::queue_drops(),
        })
    }

    fn fences(&mut self) -> Result<Vec<u16>> {
        wait_until(FENCE_PATIENCE, || self.alerts.read().map(|()| !self.alerts.fences.is_empty()))?;
        if self.process.has_ended() {
            return Err(self.process.complaint("ended in mid-trial"));
        }
        Ok(std::mem::take(&mut self.alerts.fences))
    }

    fn wait(&self) -> Result<u64> {
        let mut peak = 0;
        let has_ended = wait_until(READ_PATIENCE, || {
            peak = usage::of_family(self.process.id()).resident_bytes.max(peak);
            Ok(self.process.has_ended())
        })?;
        if has_ended { self.process.check_status().map(|()| peak) } else { Err(self.process.complaint("never ended")) }
    }

    fn alerts(&mut self) -> Result<Alerts> {
        self.alerts.read()?;
        Ok(std::mem::take(&mut self.alerts.alerts))
    }

    fn counters(&mut self, received: u64) -> Result<Option<Reported>> {
        let Some((reader, log)) = self.counters.as_mut().zip(self.recipe.counters.as_ref()) else { return Ok(None) };
        if let Some(signal) = &log.signal {
            self.process.signal(signal_named(signal)?)?;
        }
        let (mut last, mut changed) = (reader.reported, Instant::now());
        wait_until(COUNTER_PATIENCE * 4, || {
            let has_ended = self.process.has_ended();
            reader.read()?;
            if reader.reported != last {
                (last, changed) = (reader.reported, Instant::now());
            }
            Ok(last.total() >= received || has_ended || changed.elapsed() > COUNTER_PATIENCE)
        })?;
        Ok(Some(last))
    }

    /// Lets the engine put its interfaces back as it found them. If it dawdles, it is killed with the agent's end.
    fn stop(&self) -> Result {
        self.process.signal(signal_named(&self.recipe.stop)?)?;
        self.process.wait(STOP_PATIENCE).map(drop)
    }
}
