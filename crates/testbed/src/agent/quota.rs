//! A share of CPU time, imposed through a control group of either version.

use std::fs;
use std::path::{Path, PathBuf};

use crate::Result;
use crate::error::Context;

const ROOT: &str = "/sys/fs/cgroup";

/// In microseconds. It is short, so that an engine is slowed rather than stopped for long.
const PERIOD: u32 = 20_000;

/// Dropping it removes the group, whose processes must have ended.
pub struct Quota {
    group: PathBuf,
}

impl Quota {
    pub fn new(pids: &[u32]) -> Result<Self> {
        let is_unified = Path::new(ROOT).join("cgroup.controllers").exists();
        let parent = Path::new(ROOT).join(if is_unified { "" } else { "cpu" });
        let group = parent.join(format!("lapwing-testbed-{}", std::process::id()));
        fs::create_dir(&group).context(format_args!("a CPU quota needs the control group {}", group.display()))?;
        let quota = Self { group };
        pids.iter().try_for_each(|pid| quota.write("cgroup.procs", pid.to_string()))?;
        Ok(quota)
    }

    /// In percent of one core.
    pub fn set(&self, percent: u32) -> Result {
        let time = PERIOD / 100 * percent;
        if self.group.join("cpu.max").exists() {
            return self.write("cpu.max", format!("{time} {PERIOD}"));
        }
        self.write("cpu.cfs_period_us", PERIOD.to_string())?;
        self.write("cpu.cfs_quota_us", time.to_string())
    }

    fn write(&self, name: &str, value: String) -> Result {
        let path = self.group.join(name);
        fs::write(&path, value).context(format_args!("cannot set a CPU quota through {}", path.display()))
    }
}

impl Drop for Quota {
    fn drop(&mut self) {
        if let Err(error) = fs::remove_dir(&self.group) {
            log::warn!("cannot remove {}: {error}", self.group.display());
        }
    }
}
