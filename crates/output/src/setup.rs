//! What all outputs share while they are opened: their part of the settings, and their sinks.

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use protocols::{BadOption, Options};

use crate::sink::{
    Buffer, Carriage, FilePlan, Folder, Health, NamePattern, Redis, Rotation, Sink, SocketKind, SocketPlan,
};
use crate::{Environment, Needs, OutputError};

/// One item of a list such as `outputs` or `types`: a name, alone or with settings below it.
pub struct Entry<'a> {
    pub name: String,
    parent: &'a dyn Options,
    path: String,
}

impl<'a> Entry<'a> {
    pub fn all(parent: &'a dyn Options, list: &str) -> Vec<Self> {
        let entry = |item: String| {
            let item = format!("{list}.{item}");
            let name = parent.children(&item).into_iter().next().or_else(|| parent.text(&item).map(str::to_owned))?;
            Some(Self { path: format!("{item}.{name}"), name, parent })
        };
        parent.children(list).into_iter().filter_map(entry).collect()
    }

    /// The settings below a key that is in no list.
    pub fn section(parent: &'a dyn Options, name: &str) -> Self {
        Self { name: name.to_owned(), parent, path: name.to_owned() }
    }

    fn full(&self, key: &str) -> String {
        if key.is_empty() { self.path.clone() } else { format!("{}.{key}", self.path) }
    }
}

impl Options for Entry<'_> {
    fn text(&self, key: &str) -> Option<&str> {
        self.parent.text(&self.full(key))
    }

    fn children(&self, key: &str) -> Vec<String> {
        self.parent.children(&self.full(key))
    }

    fn locate(&self, key: &str) -> String {
        self.parent.locate(&self.full(key))
    }
}

/// One output's sinks: one for all workers, or one for each.
pub struct Sinks(Vec<Arc<Sink>>);

impl Sinks {
    pub fn buffer(&self, worker: usize) -> Buffer {
        Buffer::new(self.0[worker % self.0.len()].clone())
    }
}

#[derive(Clone, Copy)]
enum FileType {
    Regular,
    Stream,
    Datagram,
    Syslog,
    Redis,
}

pub struct Setup<'a> {
    /// The root of the settings.
    pub settings: &'a dyn Options,
    pub environment: &'a Environment,
    pub needs: Needs,
    pub sinks: Vec<Arc<Sink>>,
    pub healths: Vec<Arc<Health>>,
    pub counters: Vec<(&'static str, Arc<AtomicU64>)>,
    pub carriage: Option<Carriage>,
}

impl<'a> Setup<'a> {
    pub fn new(settings: &'a dyn Options, environment: &'a Environment) -> Self {
        let carriage = Carriage::new(environment.carrier.clone(), environment.live, &environment.warn);
        Self {
            settings,
            environment,
            needs: Needs::default(),
            sinks: Vec::new(),
            healths: carriage.iter().map(Carriage::health).collect(),
            carriage,
            counters: Vec::new(),
        }
    }

    pub fn health(&mut self, name: impl Display) -> Arc<Health> {
        self.healths.push_mut(Health::new(name, self.environment.warn.clone())).clone()
    }

    /// The counter of that name, which outputs of one kind share.
    pub fn counter(&mut self, name: &'static str) -> Arc<AtomicU64> {
        match self.counters.iter().find(|(known, _)| *known == name) {
            Some((_, count)) => count.clone(),
            None => self.counters.push_mut((name, Arc::default())).1.clone(),
        }
    }

    /// A folder for an output of many small files, whose names `is_own` recognises.
    pub fn folder(
        &mut self,
        options: &dyn Options,
        name: &str,
        is_own: fn(&str) -> bool,
    ) -> Result<Arc<Folder>, OutputError> {
        let path = self.environment.log_dir.join(name);
        let (budget, health) = (limit(options, "disk-budget")?, self.health(path.display()));
        if self.environment.check_only {
            return Ok(Folder::unopened(path, health).into());
        }
        let failed = |cause| OutputError::Open { path: path.clone(), cause };
        let mut folder = Folder::open(path.clone(), budget, is_own, health.clone()).map_err(failed)?;
        folder.relay = self.environment.live.then(|| Sink::for_chores(health)).transpose().map_err(failed)?;
        self.sinks.extend(folder.relay.clone());
        Ok(folder.into())
    }

    /// Whether the output's `filetype` is `kafka`.
    pub fn is_kafka(&self, options: &dyn Options) -> Result<bool, BadOption> {
        let is_kafka = options.text("filetype").is_some_and(|name| name.eq_ignore_ascii_case("kafka"));
        let has_way = match self.environment.check_only {
            true => is_kafka && !self.settings.list("kafka.brokers").is_empty(),
            false => self.carriage.is_some(),
        };
        match is_kafka && !has_way {
            true => {
                Err(options.bad("filetype", "another type, since only a sensor with kafka.brokers writes to Kafka"))
            }
            false => Ok(is_kafka),
        }
    }

    /// The destination of EVE records that go to Kafka.
    pub fn carried(&mut self, options: &dyn Options) -> Result<Sinks, BadOption> {
        let block_size = block_size(options)?;
        let sink = match &self.carriage {
            Some(carriage) if !self.environment.check_only => carriage.sink(None, block_size),
            _ => Sink::nowhere(self.health("Kafka")),
        };
        Ok(Sinks(vec![self.sinks.push_mut(sink).clone()]))
    }

    /// The destination of a log of text, as its `filetype` and `filename` give it.
    pub fn log(&mut self, options: &dyn Options, default_name: &str) -> Result<Sinks, OutputError> {
        use FileType::{Datagram, Regular, Stream, Syslog};
        let types = [
            ("regular", Regular),
            ("file", Regular),
            ("unix_stream", Stream),
            ("unix_dgram", Datagram),
            ("syslog", Syslog),
            ("redis", FileType::Redis),
        ];
        let name = options.text("filename").unwrap_or(default_name);
        let folder = &self.environment.log_dir;
        match options.choice("filetype", &types, Regular)? {
            Stream => self.socket(options, SocketPlan { path: folder.join(name), kind: SocketKind::Stream }),
            Datagram => self.socket(options, SocketPlan { path: folder.join(name), kind: SocketKind::Datagram }),
            Syslog => self.syslog(options, "local5"),
            FileType::Redis => {
                let redis = Redis::read(options)?;
                self.remote(options, redis.name().into(), |block_size, health| Sink::redis(redis, block_size, health))
            }
            Regular => {
                let names = match name.rsplit_once('.') {
                    _ if !options.flag("threaded", false)? => vec![name.to_owned()],
                    Some((stem, ending)) => self.per_worker(|number| format!("{stem}.{number}.{ending}")),
                    None => self.per_worker(|number| format!("{name}.{number}")),
                };
                self.files(options, folder, &names, |_| ())
            }
        }
    }

    /// A name for each worker, counting from 1.
    pub fn per_worker(&self, name: impl Fn(usize) -> String) -> Vec<String> {
        (1..=self.environment.workers.max(1)).map(name).collect()
    }

    /// Files with the settings that all file outputs have. `adjust` applies the output's own.
    pub fn files(
        &mut self,
        options: &dyn Options,
        folder: &Path,
        names: &[String],
        adjust: impl Fn(&mut FilePlan),
    ) -> Result<Sinks, OutputError> {
        let mut sinks = Vec::new();
        for name in names {
            let mut plan = FilePlan { append: options.flag("append", true)?, ..self.file_plan(options, folder, name)? };
            let path = plan.name.unexpanded();
            adjust(&mut plan);
            plan.rotation.share_budget(names.len());
            let (block_size, health) = (block_size(options)?, self.health(path.display()));
            if self.environment.check_only {
                sinks.push(Sink::nowhere(health));
                continue;
            }
            let sink = Sink::file(plan, block_size, health);
            sinks.push(sink.map_err(|cause| OutputError::Open { path, cause })?);
        }
        self.sinks.extend(sinks.iter().cloned());
        Ok(Sinks(sinks))
    }

    pub fn syslog(&mut self, options: &dyn Options, default_facility: &str) -> Result<Sinks, OutputError> {
        const LEVELS: [&str; 8] = ["emergency", "alert", "critical", "error", "warning", "notice", "info", "debug"];
        #[rustfmt::skip]
        const FACILITIES: [&str; 24] = [
            "kern", "user", "mail", "daemon", "auth", "syslog", "lpr", "news", "uucp", "cron", "authpriv", "ftp",
            "ntp", "security", "console", "clock", "local0", "local1", "local2", "local3", "local4", "local5", "local6", "local7",
        ];
        let code = |key: &str, names: &[&'static str], default: &str| {
            let choices: Vec<(&str, usize)> = names.iter().copied().zip(0..).collect();
            options.choice(key, &choices, names.iter().position(|name| *name == default).unwrap_or_default())
        };
        let priority = code("facility", &FACILITIES, default_facility)? * 8 + code("level", &LEVELS, "info")?;
        let tag = format!("<{priority}>{}[{}]: ", options.text("identity").unwrap_or("suricata"), std::process::id());
        let path = PathBuf::from(options.text("socket").unwrap_or("/dev/log"));
        self.socket(options, SocketPlan { path, kind: SocketKind::Syslog(tag) })
    }

    fn socket(&mut self, options: &dyn Options, plan: SocketPlan) -> Result<Sinks, OutputError> {
        self.remote(options, plan.path.clone(), |block_size, health| Sink::socket(plan, block_size, health))
    }

    /// One sink for all workers, which another program reads.
    fn remote(
        &mut self,
        options: &dyn Options,
        path: PathBuf,
        open: impl FnOnce(usize, Arc<Health>) -> std::io::Result<Arc<Sink>>,
    ) -> Result<Sinks, OutputError> {
        let (block_size, health) = (block_size(options)?, self.health(path.display()));
        if self.environment.check_only {
            return Ok(Sinks(vec![Sink::nowhere(health)]));
        }
        let sink = open(block_size, health).map_err(|cause| OutputError::Open { path, cause })?;
        self.sinks.push(sink.clone());
        Ok(Sinks(vec![sink]))
    }

    /// A file with the mode and rotation that the settings give.
    pub fn file_plan(&self, options: &dyn Options, folder: &Path, name: &str) -> Result<FilePlan, BadOption> {
        let mode = options.parsed("filemode", "an octal mode such as 640", |text| u32::from_str_radix(text, 8).ok())?;
        let bad_name = || options.bad("filename", "a name whose % conversions are strftime's");
        let name = NamePattern::new(folder, name).ok_or_else(bad_name)?;
        Ok(FilePlan { mode, never_waits: self.environment.live, ..FilePlan::new(name, rotation(options)?) })
    }
}

fn block_size(options: &dyn Options) -> Result<usize, BadOption> {
    let asked: usize = options.size("buffer-size", 0)?;
    Ok(if asked == 0 { Sink::BLOCK_SIZE } else { asked.min(Sink::BLOCK_SIZE) })
}

/// A size, where 0 is no limit.
fn limit(options: &dyn Options, key: &str) -> Result<Option<u64>, BadOption> {
    options.size(key, 0).map(|size| (size > 0).then_some(size))
}

fn rotation(options: &dyn Options) -> Result<Rotation, BadOption> {
    let interval =
        options.parsed("rotate-interval", "minute, hour, day, or a span such as 30s, 5m, 2h, 1d or 1w", seconds)?;
    Ok(Rotation { size: limit(options, "rotate-size")?, interval, budget: limit(options, "disk-budget")?, files: None })
}

fn seconds(text: &str) -> Option<u64> {
    let (count, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
    let (count, unit) = match unit {
        "minute" | "hour" | "day" if count.is_empty() => (1, &unit[..1]),
        _ => (count.parse::<u64>().ok()?, unit),
    };
    let units = [("", 1), ("s", 1), ("m", 60), ("h", 3600), ("d", 86_400), ("w", 604_800)];
    count.checked_mul(units.iter().find(|(name, _)| *name == unit)?.1).filter(|&seconds| seconds > 0)
}
