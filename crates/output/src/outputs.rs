//! The outputs that the settings ask for, shared by all workers.

use std::path::PathBuf;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, PoisonError};

use protocols::{BadOption, FileSettings, Options};

use crate::setup::{Entry, Setup};
use crate::sink::{Carriage, Carrier, Health, Sink};
use crate::writer::{MakeWriter, Writer};
use crate::zeek::{PolicyLogs, Shelf, TrafficPlan};
use crate::{Counter, Logger, Stats, certificates, eve, fast, pcap, stats, store, tcp_data, unified2};

type Open = fn(&dyn Options, &mut Setup<'_>) -> Result<MakeWriter, OutputError>;

/// Each kind of output, by its name under `outputs`.
const KINDS: &[(&str, Open)] = &[
    ("eve-log", eve::open),
    ("fast", fast::open),
    ("stats", stats::open),
    ("syslog", fast::open_syslog),
    ("file-store", store::open),
    ("tls-store", certificates::open),
    ("tcp-data", tcp_data::open),
    ("pcap-log", pcap::open),
    ("unified2-alert", unified2::open),
];

/// Tells the user of a problem that does not stop the run.
pub type Warn = Arc<dyn Fn(&str) + Send + Sync>;

/// Whether an address is inside `HOME_NET`.
pub type HomeNet = Arc<dyn Fn(wire::Address) -> bool + Send + Sync>;

/// Whether a frame passes a filter, or why the filter cannot be applied to it.
pub type FrameFilter = Box<dyn FnMut(&wire::Frame<'_>) -> Result<bool, String> + Send>;

/// What outputs need to know besides their settings.
pub struct Environment {
    /// Where relative names start.
    pub log_dir: PathBuf,
    pub workers: usize,
    /// Whether drops take effect.
    pub inline: bool,
    /// Whether drops are worked out and logged, but take no effect.
    pub dry_run: bool,
    /// Whether traffic will not wait, so that a worker must lose records rather than wait for a log.
    pub live: bool,
    /// EVE's `suricata_version`.
    pub version: String,
    /// Whether settings are only being checked, so that no log may be opened, let alone emptied.
    pub check_only: bool,
    pub warn: Warn,
    pub home_net: Option<HomeNet>,
    /// What `filetype: kafka` writes to.
    pub carrier: Option<Arc<dyn Carrier>>,
    /// Compiles an expression in tcpdump's language.
    pub compile_filter: fn(&str) -> Result<FrameFilter, String>,
}

/// What the engine must keep or work out for the outputs' sake.
#[derive(Clone, Debug, Default)]
pub struct Needs {
    /// Every protocol's frames.
    pub frames: bool,
    /// The hashes, type and storing that logs ask for, to be joined with what rules ask for.
    pub files: FileSettings,
    /// Calls of `Flow::record_macs`.
    pub macs: bool,
    /// Each rule as it was written, or its references.
    pub rule_text: bool,
    /// Calls of [`Logger::stream_data`].
    pub stream_data: bool,
    /// Calls of [`Outputs::stats`].
    pub stats: bool,
    /// Calls of [`Logger::traffic`], and what parsers keep for it.
    pub zeek: bool,
    pub(crate) file_records: bool,
    pub(crate) every_packet: bool,
    pub(crate) packet_events: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum OutputError {
    #[error(transparent)]
    Setting(#[from] BadOption),
    #[error("cannot open {}: {cause}", path.display())]
    Open { path: PathBuf, cause: std::io::Error },
}

pub struct Outputs {
    makers: Vec<MakeWriter>,
    needs: Needs,
    sinks: Vec<Arc<Sink>>,
    shelf: Arc<Shelf>,
    traffic: Option<TrafficPlan>,
    healths: Vec<Arc<Health>>,
    counters: Vec<(&'static str, Arc<AtomicU64>)>,
    carriage: Option<Carriage>,
    warn: Warn,
    stats_writers: Mutex<Vec<Box<dyn Writer>>>,
}

impl Outputs {
    /// Opens every enabled entry of `outputs`. `settings` is the root of the settings.
    pub fn open(settings: &dyn Options, environment: &Environment) -> Result<Self, OutputError> {
        let mut setup = Setup::new(settings, environment);
        let mut makers = Vec::new();
        for entry in Entry::all(settings, "outputs") {
            let options: &dyn Options = &entry;
            if let Some((_, open)) = KINDS.iter().find(|(name, _)| *name == entry.name)
                && options.flag("enabled", false)?
            {
                makers.push(open(options, &mut setup)?);
            }
        }
        let shelf = Shelf::open(&mut setup)?;
        let traffic = TrafficPlan::read(&mut setup, &shelf)?;
        if makers.is_empty() && traffic.is_none() && !environment.check_only {
            (environment.warn)("no output is enabled under `outputs`, so no alert will be logged");
        }
        let Setup { needs, sinks, healths, counters, carriage, .. } = setup;
        let stats_writers = Mutex::new(makers.iter().map(|make| make(0)).collect());
        Ok(Self {
            makers,
            needs,
            sinks,
            shelf,
            traffic,
            healths,
            counters,
            carriage,
            warn: environment.warn.clone(),
            stats_writers,
        })
    }

    pub fn needs(&self) -> &Needs {
        &self.needs
    }

    /// The logger of the worker with that index, from 0.
    pub fn logger(&self, worker: usize) -> Logger {
        let writers = self.makers.iter().map(|make| make(worker)).collect();
        let traffic = self.traffic.as_ref().map(|plan| Box::new(plan.writer()));
        Logger::new(writers, self.needs.clone(), PolicyLogs::new(self.shelf.clone()), traffic)
    }

    /// Writes a stats record at once.
    pub fn stats(&self, stats: &Stats<'_>) {
        for writer in self.stats_writers.lock().unwrap_or_else(PoisonError::into_inner).iter_mut() {
            writer.stats(stats);
            writer.flush();
        }
    }

    /// The outputs' own counters, for the totals of [`Stats`].
    pub fn counters(&self) -> Vec<Counter> {
        let mut counters: Vec<Counter> =
            self.counters.iter().map(|(name, count)| ((*name).into(), count.load(Relaxed))).collect();
        let discarded = self.carriage.as_ref().map_or(0, |carriage| carriage.count(&mut counters));
        let lost: u64 = self.healths.iter().map(|health| health.lost()).sum();
        counters.push(("output.lost_records".into(), lost + discarded));
        counters
    }

    /// Opens files afresh, after a log rotator has moved them.
    pub fn reopen(&self) {
        self.sinks.iter().for_each(|sink| sink.reopen());
        self.shelf.reopen();
    }

    /// Finishes delivery and reports what was lost. Drop or flush the loggers first.
    pub fn close(&self) {
        self.sinks.iter().for_each(|sink| sink.close());
        self.traffic.iter().for_each(TrafficPlan::finish);
        self.shelf.close();
        for health in self.healths.iter().filter(|health| health.lost() > 0) {
            (self.warn)(&format!("records lost on the way to {}: {}", health.name(), health.lost()));
        }
    }
}
