//! An engine in a scratch folder, with every log on and rules that use every field.

use std::fmt::Write;
use std::fs;

use engine::settings::{Settings, Sources};
use engine::worker::Worker;
use engine::{Engine, Request, RuleRequest};
use protocols::FieldKind;
use tempfile::TempDir;
use wire::Frame;

use super::assert_json_lines;

pub const SETTINGS: &str = include_str!("sensor.yaml");

/// Rules for the language's own keywords, and one for each field and frame in the registry.
pub fn rules() -> String {
    let (mut rules, mut sids) = (include_str!("sensor.rules").to_owned(), 1000..);
    for (_, protocol) in protocols::all() {
        let fields = protocol.fields.iter().filter_map(|field| match field.kind {
            FieldKind::Test => None,
            FieldKind::Number => Some(format!("{}:3;", field.name)),
            _ => Some(format!("{}; bsize:3;", field.name)),
        });
        let frames = protocol.frames.iter().map(|frame| format!(r#"frame:{}.{frame}; content:"qq";"#, protocol.name));
        for (test, sid) in fields.chain(frames).zip(&mut sids) {
            let name = protocol.rule_names.last().unwrap_or(&"ip");
            writeln!(rules, "alert {name} any any -> any any ({test} sid:{sid};)").unwrap();
        }
    }
    rules
}

fn settings(folder: &TempDir) -> (Settings, Sources) {
    let file = folder.path().join("sensor.yaml");
    fs::write(&file, SETTINGS).unwrap();
    let here = |key: &str| (key.to_owned(), folder.path().display().to_string());
    let overrides = ["default-log-dir", "default-data-dir", "default-rule-path"].map(here).into();
    let sources = Sources { file: Some(file), includes: Vec::new(), overrides };
    (Settings::load(&sources).unwrap(), sources)
}

pub fn settings_alone() -> Settings {
    settings(&tempfile::tempdir().unwrap()).0
}

pub struct Sensor {
    pub engine: Engine,
    pub settings: Settings,
    pub sources: Sources,
    pub folder: TempDir,
}

impl Sensor {
    pub fn new(rules: &str, prevention: bool) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let (file, (settings, sources)) = (folder.path().join("sensor.rules"), settings(&folder));
        fs::write(&file, rules).unwrap();
        let rules = Some(RuleRequest { files: vec![file], files_only: true, ..RuleRequest::default() });
        let engine = Engine::new(&settings, &Request { rules, prevention, tally: true, ..Request::default() }).unwrap();
        let refused = engine.generation().unwrap().errors;
        assert!(refused.is_empty(), "{}", refused.iter().map(|error| format!("{error}\n")).collect::<String>());
        Self { engine, settings, sources, folder }
    }

    /// Says whether any rule has loaded.
    pub fn reload(&self, rules: &[u8]) -> bool {
        fs::write(self.folder.path().join("sensor.rules"), rules).unwrap();
        self.engine.reload(&self.settings, None).is_ok()
            && self.engine.generation().is_some_and(|it| it.counts.loaded > 0)
    }

    /// Gives a fresh worker to `feed`, and then checks its records.
    pub fn run(&self, feed: impl FnOnce(&mut Worker)) {
        self.engine.start_afresh();
        let (mut worker, _post) = self.engine.worker(0, detect::Ungated);
        worker.keep_verdicts();
        feed(&mut worker);
        worker.finish();
        let log = self.folder.path().join("eve.json");
        assert_json_lines(&fs::read(&log).unwrap());
        fs::File::options().write(true).open(log).and_then(|log| log.set_len(0)).unwrap();
    }
}

/// Handles frames as a live sensor does, which ticks in every second.
pub fn inspect<'a>(worker: &mut Worker, frames: impl Iterator<Item = Frame<'a>>) {
    let frames: Vec<_> = frames.collect();
    for second in frames.chunk_by(|one, next| one.time.seconds() == next.time.seconds()) {
        worker.tick(second[0].time);
        worker.process(second.iter().copied(), |_| ());
        worker.take_verdicts().for_each(drop);
    }
}
