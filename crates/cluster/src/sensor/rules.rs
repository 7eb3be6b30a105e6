//! Which published set is in force, and its copy on disk, by which a sensor starts without a broker.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use super::Inspector;
use crate::format::{LARGEST_RULES, Refusal, RuleText, RulesLog, RulesStatus, now};
use crate::lock;

/// The copy's first line is this and the set's version.
const FIRST_LINE: &str = "# lapwing rules 1 ";
/// A reason may quote a rule, and goes into every status.
const LONGEST_REASON: usize = 1000;

pub struct Rules {
    copy: PathBuf,
    /// Without the counts, which are the engine's.
    status: Mutex<RulesStatus>,
}

impl Rules {
    /// Also gives the last good set, which the engine is to start with.
    pub fn open(folder: &Path) -> (Self, Option<RuleText>) {
        let copy = folder.join("published.rules");
        let kept = read_copy(&copy).inspect_err(|error| {
            if error.kind() != io::ErrorKind::NotFound {
                log::warn!("cannot use {}: {error}; starting with the local rules", copy.display());
            }
        });
        let version = kept.as_ref().ok().map(|rules| rules.version().to_owned());
        version.iter().for_each(|version| log::info!("starting with the published rules of version {version}"));
        (Self { copy, status: Mutex::new(RulesStatus { version, ..RulesStatus::default() }) }, kept.ok())
    }

    pub fn status(&self) -> RulesStatus {
        lock(&self.status).clone()
    }

    /// Puts the latest set into force, if it is new and sound.
    pub fn adopt(&self, log: &RulesLog, inspector: &dyn Inspector) {
        let version = log.version();
        let outcome = match version.is_some() && version == self.status().version {
            true => Ok(()),
            false => self.load(log, inspector),
        };
        lock(&self.status).refusal = outcome.err().map(|mut reason| {
            reason.truncate(reason.floor_char_boundary(LONGEST_REASON));
            log::warn!("refused the published rules of version {}: {reason}", version.as_deref().unwrap_or("unknown"));
            Refusal { version, time: now(), reason }
        });
    }

    fn load(&self, log: &RulesLog, inspector: &dyn Inspector) -> Result<(), String> {
        let Some(rules) = log.rules().map_err(|error| error.to_string())? else { return Ok(()) };
        inspector.load(&rules)?;
        if let Err(error) = write_copy(&self.copy, &rules) {
            log::warn!("cannot write {}: {error}; a restart would begin with older rules", self.copy.display());
        }
        lock(&self.status).version = Some(rules.version().to_owned());
        log::info!("the published rules of version {} are in force", rules.version());
        Ok(())
    }
}

fn read_copy(path: &Path) -> io::Result<RuleText> {
    let mut bytes = Vec::new();
    File::open(path)?.take(2 * LARGEST_RULES as u64).read_to_end(&mut bytes)?;
    let length = bytes.iter().position(|&byte| byte == b'\n').map_or(0, |end| end + 1);
    let line: Vec<u8> = bytes.drain(..length).collect();
    let rules = RuleText::new(bytes);
    match line == first_line(&rules).as_bytes() {
        true => Ok(rules),
        false => Err(io::Error::other("it has been changed, or is of another version of lapwing")),
    }
}

/// The old copy stays until the new one is whole.
fn write_copy(path: &Path, rules: &RuleText) -> io::Result<()> {
    let draft = path.with_extension("new");
    let written = File::create(&draft).and_then(|mut file| {
        file.write_all(first_line(rules).as_bytes())?;
        file.write_all(&rules.text)?;
        file.sync_data()
    });
    written.and_then(|()| fs::rename(&draft, path)).inspect_err(|_| drop(fs::remove_file(&draft)))
}

fn first_line(rules: &RuleText) -> String {
    format!("{FIRST_LINE}{}\n", rules.version())
}
