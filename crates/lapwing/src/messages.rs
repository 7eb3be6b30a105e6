//! The program's own messages: to the console, and to the log file that the settings name.

use std::fs::{File, OpenOptions};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, Mutex, OnceLock, PoisonError};

use console::Style;
use indicatif::MultiProgress;
use log::{Level, LevelFilter, Log, Metadata, Record};
use protocols::Options;

use crate::Failure;
use crate::text::printable;

/// Suricata's names for levels, and ours. Its `notice` is what a plain run shows.
const LEVELS: &[(&str, LevelFilter)] = &[
    ("none", LevelFilter::Off),
    ("emergency", LevelFilter::Error),
    ("alert", LevelFilter::Error),
    ("critical", LevelFilter::Error),
    ("error", LevelFilter::Error),
    ("warning", LevelFilter::Warn),
    ("notice", LevelFilter::Info),
    ("info", LevelFilter::Debug),
    ("perf", LevelFilter::Trace),
    ("config", LevelFilter::Trace),
    ("debug", LevelFilter::Trace),
];

/// Progress bars are drawn through this, so that a message never lands in the middle of one.
pub static SCREEN: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);
static DESTINATIONS: OnceLock<Vec<Destination>> = OnceLock::new();

struct Destination {
    level: LevelFilter,
    is_json: bool,
    /// `None` is the console.
    file: Option<(PathBuf, Mutex<File>)>,
}

fn open(path: &Path) -> Option<File> {
    let file = OpenOptions::new().append(true).create(true).open(path);
    file.inspect_err(|error| log::warn!("cannot write messages to {}: {error}", path.display())).ok()
}

/// Opens the files afresh, after a log rotator has moved them.
pub fn reopen() {
    for (path, file) in DESTINATIONS.get().into_iter().flatten().filter_map(|destination| destination.file.as_ref()) {
        if let Some(new) = open(path) {
            *file.lock().unwrap_or_else(PoisonError::into_inner) = new;
        }
    }
}

/// Sends messages to the console until [`configure`] says otherwise.
pub fn start() {
    if log::set_logger(&Messages).is_ok() {
        log::set_max_level(LevelFilter::Trace);
    }
}

/// Applies the `logging` settings. Without a folder, no log file is opened.
pub fn configure(options: &dyn Options, verbosity: u8, folder: Option<&Path>) -> Result<(), Failure> {
    let at_least = match verbosity {
        0 => LevelFilter::Off,
        1 => LevelFilter::Debug,
        _ => LevelFilter::Trace,
    };
    let default_level = options.choice("logging.default-log-level", LEVELS, LevelFilter::Info)?;
    let mut console = Destination { level: default_level.max(at_least), is_json: false, file: None };
    let mut destinations = Vec::new();
    for item in options.children("logging.outputs") {
        let item = format!("logging.outputs.{item}");
        for kind in options.children(&item).into_iter().filter(|kind| kind == "console" || kind == "file") {
            let key = |name: &str| format!("{item}.{kind}.{name}");
            let is_enabled = options.flag(&key("enabled"), true)?;
            let level = options.choice(&key("level"), LEVELS, default_level)?.max(at_least);
            let is_json = options.choice(&key("type"), &[("regular", false), ("json", true)], false)?;
            let name = options.text(&key("filename")).unwrap_or("suricata.log");
            if kind == "console" {
                // Whatever ends the run must be said somewhere that is seen.
                let level = if is_enabled { level } else { at_least }.max(LevelFilter::Error);
                console = Destination { level, is_json, file: None };
            } else if let Some(path) = folder.filter(|_| is_enabled).map(|folder| folder.join(name)) {
                destinations.extend(open(&path).map(|file| Destination {
                    level,
                    is_json,
                    file: Some((path, file.into())),
                }));
            }
        }
    }
    destinations.push(console);
    DESTINATIONS.get_or_init(|| destinations);
    Ok(())
}

impl Destination {
    fn write(&self, level: Level, message: &str) {
        let message = &service::advice_on(message).map_or(message.to_owned(), |advice| format!("{message}; {advice}"));
        let (name, style) = match level {
            Level::Error => ("Error", Style::new().red().bold()),
            Level::Warn => ("Warning", Style::new().yellow().bold()),
            Level::Info => ("Notice", Style::new()),
            Level::Debug => ("Info", Style::new()),
            Level::Trace => ("Config", Style::new()),
        };
        let now = || jiff::Zoned::now().strftime("%Y-%m-%dT%H:%M:%S%.6f%z").to_string();
        let line = if self.is_json {
            let engine = serde_json::json!({ "message": message });
            let record = serde_json::json!({
                "timestamp": now(), "log_level": name, "event_type": "engine", "engine": engine
            });
            format!("{record}\n")
        } else if self.file.is_some() {
            format!("{} {name}: {message}\n", now())
        } else if level <= Level::Warn {
            format!("{}: {message}\n", style.for_stderr().apply_to(name.to_lowercase()))
        } else {
            format!("{message}\n")
        };
        // A message that cannot be written has nowhere else to go, and must not stop inspection.
        let _ = match self.file.as_ref() {
            Some((_, file)) => file.lock().unwrap_or_else(PoisonError::into_inner).write_all(line.as_bytes()),
            None => SCREEN.suspend(|| std::io::stderr().write_all(line.as_bytes())),
        };
    }
}

struct Messages;

impl Log for Messages {
    fn enabled(&self, _: &Metadata) -> bool {
        true
    }

    fn log(&self, record: &Record) {
        let at_start = [Destination { level: LevelFilter::Info, is_json: false, file: None }];
        let message = record.args().to_string().lines().map(printable).collect::<Vec<_>>().join("\n");
        for destination in DESTINATIONS.get().map_or(&at_start[..], Vec::as_slice) {
            if record.level() <= destination.level {
                destination.write(record.level(), &message);
            }
        }
    }

    fn flush(&self) {}
}
