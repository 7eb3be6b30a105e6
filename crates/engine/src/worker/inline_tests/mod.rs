//! What a worker forwards, changes and sends when it sits inline.

mod actions;
mod receiver;
mod soundness;

use capture::Verdict;
use serde_json::Value;
use tempfile::TempDir;
use testkit::Capture;
use wire::{DecodeSettings, Frame, LinkType, Packet, Timestamp};

use super::Worker;
use crate::settings::{Settings, Sources};
use crate::{Engine, Request, RuleRequest};

/// An engine with some rules, which picks no connection up midway.
struct Firewall {
    engine: Engine,
    folder: TempDir,
}

/// One worker, and the frames that it has seen.
struct Path {
    worker: Worker,
    frames: u64,
}

impl Firewall {
    fn new(rules: &str, overrides: &[(&str, &str)]) -> Self {
        Self::asked(rules, overrides, Request { prevention: true, ..Request::default() })
    }

    fn asked(rules: &str, overrides: &[(&str, &str)], request: Request) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("test.rules");
        std::fs::write(&file, rules).unwrap();
        let usual = [
            ("default-log-dir", folder.path().to_str().unwrap()),
            ("runmode", "single"),
            ("engine.init-failure-fatal", "yes"),
            ("stream.midstream", "no"),
            ("stream.async-oneside", "no"),
        ];
        let overrides = usual.iter().chain(overrides).map(|&(key, value)| (key.into(), value.into())).collect();
        let settings = Settings::load(&Sources { overrides, ..Sources::default() }).unwrap();
        let rules = Some(RuleRequest { files: vec![file], files_only: true, ..RuleRequest::default() });
        Self { engine: Engine::new(&settings, &Request { rules, ..request }).unwrap(), folder }
    }

    fn path(&self) -> Path {
        let (mut worker, _) = self.engine.worker(0, detect::Ungated);
        worker.keep_verdicts();
        Path { worker, frames: 0 }
    }

    /// The verdict on each frame.
    fn judge(&self, capture: &Capture) -> Vec<Verdict> {
        let mut path = self.path();
        let verdicts = capture.records().iter().map(|record| path.judge_at(&record.data, record.time)).collect();
        path.worker.finish();
        verdicts
    }

    /// The numbers of the frames that are dropped.
    fn drops(&self, capture: &Capture) -> Vec<u64> {
        self.judge(capture).iter().filter(|verdict| verdict.drop).map(|verdict| verdict.number).collect()
    }

    /// The member at `pointer` of each record of one type.
    fn logged(&self, event_type: &str, pointer: &str) -> Value {
        self.engine.outputs().close();
        let log = std::fs::read(self.folder.path().join("eve.json")).unwrap();
        let records = serde_json::Deserializer::from_slice(&log).into_iter::<Value>().map(Result::unwrap);
        records
            .filter(|record| record["event_type"] == event_type)
            .map(|record| record.pointer(pointer).cloned())
            .collect()
    }
}

impl Path {
    fn judge_at(&mut self, frame: &[u8], time: u64) -> Verdict {
        self.frames += 1;
        self.worker.process([Frame::new(frame, LinkType::ETHERNET, Timestamp(time), self.frames)].into_iter(), |_| ());
        self.worker.take_verdicts().next().unwrap_or_default()
    }

    /// What comes out at the other end.
    fn forward(&mut self, frame: Vec<u8>) -> Option<Vec<u8>> {
        let verdict = self.judge_at(&frame, Capture::START);
        (!verdict.drop).then(|| verdict.changed.unwrap_or(frame))
    }
}

fn decode(frame: &[u8]) -> Packet<'_> {
    Packet::decode(&Frame::new(frame, LinkType::ETHERNET, Timestamp(0), 0), &DecodeSettings::default())
}
