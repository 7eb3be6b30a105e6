//! The console's own run of the sensor, for captures and for the text of rules.

use std::collections::HashMap;
use std::path::PathBuf;
use std::process::Command;

use engine::settings::{Settings, Sources};
use engine::{Engine, Request, RuleRequest};
use store::Log;

use crate::Failure;
use crate::flags::name_and_value;

/// The EVE log among the built-in outputs.
const EVE_LOG: &str = "outputs.1.eve-log.";
/// What the page shows of an alert, and the log leaves out by default.
const ALERT_EXTRAS: &[&str] = &["payload", "packet", "http-body", "metadata.rule.raw", "metadata.rule.reference"];

#[derive(Debug, clap::Args)]
pub struct Inspection {
    /// Inspect a capture file, a folder of them, or - for standard input; may be repeated
    #[arg(short = 'r', value_name = "PATH")]
    pub captures: Vec<PathBuf>,
    /// The rules to inspect with, and to show beside alerts from logs; may be repeated
    #[arg(short = 'S', value_name = "FILE")]
    rules: Vec<PathBuf>,
    /// A settings file in Suricata's format; its outputs are not used
    #[arg(short = 'c', value_name = "FILE")]
    settings: Option<PathBuf>,
    /// Override one setting; may be repeated
    #[arg(long, value_name = "NAME=VALUE", value_parser = name_and_value)]
    set: Vec<(String, String)>,
    /// Verify all checksums, or none
    #[arg(short = 'k', value_name = "WHICH", value_parser = ["all", "none"], requires = "captures")]
    checksums: Option<String>,
}

impl Inspection {
    pub fn has_captures(&self) -> bool {
        !self.captures.is_empty()
    }

    /// Puts the built-in EVE log in the place of all outputs, so that a sensor's own logs and topics are left alone.
    fn overrides(&self) -> Result<Vec<(String, String)>, Failure> {
        let built_in = Settings::load(&Sources::default())?.dump();
        let eve_log = built_in.iter().filter(|line| line.starts_with(EVE_LOG) && !line.ends_with("(null)"));
        let extras = ALERT_EXTRAS.iter().map(|extra| format!("{EVE_LOG}types.0.alert.{extra}=yes"));
        let ours = ["outputs=", "kafka=", "zeek-logs.filetype="]
            .map(str::to_owned)
            .into_iter()
            .chain(eve_log.cloned())
            .chain(extras);
        let ours: Vec<_> = ours.map(|line| name_and_value(&line)).collect::<Result<_, _>>()?;
        Ok([ours, self.set.clone()].concat())
    }

    /// By gid, sid and revision.
    pub fn rule_texts(&self) -> Result<HashMap<(u64, u64, u64), String>, Failure> {
        if self.rules.is_empty() && self.settings.is_none() {
            return Ok(HashMap::new());
        }
        let sources = Sources { file: self.settings.clone(), overrides: self.overrides()?, ..Sources::default() };
        let rules =
            RuleRequest { files: self.rules.clone(), files_only: !self.rules.is_empty(), ..RuleRequest::default() };
        let request = Request { rules: Some(rules), check_only: true, ..Request::default() };
        let generation = Engine::new(&Settings::load(&sources)?, &request)?.generation();
        let rules = generation.iter().flat_map(|generation| generation.rules.signatures()).map(|it| &it.description);
        Ok(rules.map(|rule| ((rule.gid.into(), rule.sid.into(), rule.rev.into()), rule.text.to_string())).collect())
    }

    /// The log of the captures, if there are any. It is an ordinary run in a process of its own, which
    /// gives the usual messages and hands back the rules' memory.
    pub fn run(&self, faults: &mut Vec<String>) -> Result<Option<Log>, Failure> {
        if !self.has_captures() {
            return Ok(None);
        }
        let folder = tempfile::tempdir()?;
        let mut sensor = Command::new(std::env::current_exe()?);
        // With one thread the same capture gives the same log, which the store then recognises.
        sensor.args(["--runmode", "single", "-l"]).arg(folder.path());
        for (flag, paths) in [("-r", &self.captures[..]), ("-S", &self.rules), ("-c", self.settings.as_slice())] {
            sensor.args(paths.iter().flat_map(|path| [flag.as_ref(), path.as_os_str()]));
        }
        sensor.args(self.checksums.iter().flat_map(|which| ["-k", which]));
        sensor.args(self.overrides()?.iter().map(|(name, value)| format!("--set={name}={value}")));
        let (status, log) = (sensor.status()?, folder.path().join("eve.json"));
        if !status.success() {
            if !log.metadata().is_ok_and(|log| log.len() > 0) {
                return Err("the captures could not be inspected".into());
            }
            faults.push("not all of the captures could be inspected; the terminal says why".into());
        }
        Ok(Some(Log::open(&log)?))
    }
}
