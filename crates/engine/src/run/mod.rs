//! Drives workers over a feed of captures: on the calling thread (`single`), or on one thread each
//! with the calling thread as their reader (`parallel`).
//!
//! Both give the same records. Workers tick at the same places in the packet order, which
//! `cues` picks from packet time alone, and enter shared state in that order (`gate`). Interfaces have a driver of
//! their own (`live`).

mod cues;
mod feed;
mod gate;
mod live;
mod parallel;
mod pipe;
mod seating;
mod single;
mod stats;
mod watch;

use std::time::{Duration, Instant};

use detect::Profile;
use output::Counter;
use protocols::{BadOption, Options};

pub use self::feed::{Feed, FeedSettings, read_filter_file};
pub use self::live::{LivePlan, OpenCapture};
pub use self::parallel::STACK_SIZE;
pub(crate) use self::seating::Seating;
use self::stats::StatsWriter;
pub use self::stats::{Snapshot, wall_clock};
use crate::methods::RunMode;
use crate::settings::stages::seconds;
use crate::tally::Tally;
use crate::worker::Worker;
use crate::{Engine, Error, Post};

const MOST_WORKERS: usize = 1024;

/// Each run mode's name, and what it does.
pub const RUN_MODES: [(&str, RunMode, &str); 3] = [
    ("single", RunMode::Single, "One thread reads and inspects"),
    ("autofp", RunMode::AutoFp, "Some threads read, and each pair of hosts goes to one of several workers"),
    ("workers", RunMode::Workers, "Each thread reads a queue of an interface and inspects it; on captures, as autofp"),
];

pub(crate) struct RunSettings {
    pub workers: usize,
    asked_workers: Option<usize>,
    mode: Option<RunMode>,
    /// By the wall clock. `None` where stats are off.
    stats_interval: Option<Duration>,
}

impl RunSettings {
    pub fn read(options: &dyn Options) -> Result<Self, BadOption> {
        let mode = options.choice("runmode", &RUN_MODES.map(|(name, mode, _)| (name, Some(mode))), None)?;
        let count = |text: &str| text.parse().ok().filter(|count| (1..=MOST_WORKERS).contains(count));
        let asked = options.parsed("threading.workers", &format!("a number from 1 to {MOST_WORKERS}"), count)?;
        let ratio = |text: &str| text.parse().ok().filter(|&ratio: &f64| ratio > 0.0);
        let ratio = options.parsed("threading.detect-thread-ratio", "a number above 0", ratio)?.unwrap_or(1.0);
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        // A ratio such as 1/3 is written rounded down, and must still give one core of three.
        let by_ratio = ((cores as f64 * ratio + 0.01) as usize).clamp(1, MOST_WORKERS);
        let interval = Duration::from_secs(seconds(options, "stats.interval", 8)?.max(1).into());
        // Workers share frames out by outer address, which would part the two ways of a flow that is tunnelled in one.
        let flows_span_tunnels = !options.flag("decoder.recursion-level.use-for-tracking", true)?;
        let mode = if flows_span_tunnels { Some(RunMode::Single) } else { mode };
        Ok(Self {
            workers: if mode == Some(RunMode::Single) { 1 } else { asked.unwrap_or(by_ratio) },
            asked_workers: asked,
            mode,
            stats_interval: options.flag("stats.enabled", true)?.then_some(interval),
        })
    }
}

/// What came of a run.
pub struct Totals {
    counters: Vec<Counter>,
    /// Empty unless it was asked for.
    pub tally: Tally,
    pub profile: Option<Profile>,
    pub elapsed: Duration,
}

impl Totals {
    /// The sum of the counters that `pattern` names, in which one `*` stands for any text.
    pub fn count(&self, pattern: &str) -> u64 {
        crate::accounts::sum(&self.counters, pattern)
    }
}

/// What is left of a worker after the last packet.
struct Finished {
    profile: Option<Profile>,
    counters: Vec<Counter>,
    tally: Tally,
}

impl Finished {
    fn of(mut worker: Worker) -> Self {
        worker.finish();
        Self { counters: worker.counters(), tally: worker.take_tally(), profile: worker.take_profile() }
    }
}

impl Engine {
    /// Inspects the feed to its end. `progress` is told now and then how many bytes have been read.
    pub fn run(&self, feed: &mut Feed, progress: &mut dyn FnMut(u64)) -> Result<Totals, Error> {
        let start = Instant::now();
        let mut stats = StatsWriter::new(self, start);
        let finished = match self.run.workers {
            // A lone thread that waited for a silent stream could not attend its post.
            1 if feed.total_size().is_some() => vec![single::run(self, feed, &mut stats, progress)],
            _ => parallel::run(self, feed, &mut stats, progress)?,
        };
        self.conclude(finished, start)
    }

    /// Writes the last stats, and closes the logs.
    fn conclude(&self, finished: Vec<Finished>, start: Instant) -> Result<Totals, Error> {
        let (mut counters, mut tally) = (Vec::new(), Tally::default());
        let mut profiles = Vec::new();
        for worker in finished {
            profiles.extend(worker.profile);
            counters.push(worker.counters);
            tally.merge(worker.tally);
        }
        let counters = StatsWriter::new(self, start).write(counters);
        self.outputs().close();
        self.generation()
            .iter()
            .try_for_each(|generation| generation.rules.save_datasets())
            .map_err(Error::Datasets)?;
        let profile = profiles.into_iter().reduce(|mut all, profile| {
            all.merge(&profile);
            all
        });
        Ok(Totals { counters, tally, profile, elapsed: start.elapsed() })
    }

    /// A worker, and the post that its loop must attend.
    pub fn worker(&self, index: usize, gate: impl detect::Gate + Clone + 'static) -> (Worker, Post) {
        // Enlisted before it takes the rules, it cannot miss a reload.
        let post = self.control().enlist(stats::worker_name(index));
        let detector =
            self.generation().map(|generation| detect::Detector::new(generation.rules, Box::new(gate.clone())));
        let mut worker = Worker::new(&self.setup, detector, self.outputs().logger(index));
        worker.tunnelled = self.tunnelled.for_worker(index);
        self.apply_memcaps(&mut worker);
        let observer = self.watchers.behaviour.clone().map(|behaviour| behaviour::Observer::new(behaviour, index));
        worker.watch(index, Box::new(gate), observer);
        worker.change_policy(self.watchers.policy());
        (worker, post)
    }
}
