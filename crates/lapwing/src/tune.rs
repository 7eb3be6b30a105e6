//! `lapwing tune`: what in a card's and a machine's settings will cost packets or hide attacks.

use std::io::{ErrorKind, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use tune::{Cpus, Finding, Machine, Purpose, Topic, UndoScript, judge};

use crate::Failure;
use crate::text::counted;

#[derive(Debug, clap::Args)]
pub struct Tune {
    /// The interface that is to capture
    #[arg(value_name = "IFACE")]
    interface: String,
    /// The CPUs that workers are pinned to, such as 2-7; by default a choice is suggested
    #[arg(long, value_name = "LIST")]
    worker_cpus: Option<Cpus>,
    /// Also prepare the machine for DPDK
    #[arg(long)]
    dpdk: bool,
    /// Run the commands, and save a script that undoes them. The link may drop for some seconds
    #[arg(long)]
    apply: bool,
    /// Where to save that script [default: undo-tune-IFACE.sh]
    #[arg(long, value_name = "FILE", requires = "apply")]
    undo_script: Option<PathBuf>,
}

impl Tune {
    pub fn run(&self) -> Result<ExitCode, Failure> {
        let findings = self.findings()?;
        let mut out = std::io::stdout();
        for finding in &findings {
            let mark = if finding.is_fault { "FIX" } else { "ok " };
            writeln!(out, "{mark} {}: {}", finding.topic.title(), finding.text)?;
            finding.changes.iter().try_for_each(|change| writeln!(out, "        {}", change.command))?;
        }
        match findings.iter().map(|finding| finding.changes.len() as u64).sum() {
            0 => writeln!(out, "\nThere is no command to run.")?,
            _ if self.apply => return self.apply(findings),
            count => writeln!(out, "\nNothing was changed. --apply runs {}.", counted(count, "command"))?,
        }
        Ok(ExitCode::SUCCESS)
    }

    fn findings(&self) -> Result<Vec<Finding>, Failure> {
        let machine = Machine::read(&self.interface)?;
        if let Some(workers) = self.worker_cpus.as_ref().filter(|workers| !workers.0.is_subset(&machine.cpus.0)) {
            return Err(format!("--worker-cpus is {workers}, but this machine's CPUs are {}", machine.cpus).into());
        }
        Ok(judge(&machine, &Purpose { workers: self.worker_cpus.clone(), uses_dpdk: self.dpdk }))
    }

    fn apply(&self, findings: Vec<Finding>) -> Result<ExitCode, Failure> {
        let path = self.undo_script.clone().unwrap_or_else(|| format!("undo-tune-{}.sh", self.interface).into());
        let path = std::path::absolute(path)?;
        let mut script = UndoScript::create(&path).map_err(|error| match error.kind() {
            ErrorKind::AlreadyExists => {
                format!("nothing was changed, since {} exists: move it, or give --undo-script", path.display())
            }
            _ => format!("nothing was changed, since {} cannot be written: {error}", path.display()),
        })?;
        let mut status = ExitCode::SUCCESS;
        for mut finding in findings {
            if finding.topic == Topic::Interrupts {
                // A driver makes its interrupts anew when its rings or queues change.
                finding = self.findings()?.into_iter().find(|fresh| fresh.topic == finding.topic).unwrap_or(finding);
            }
            for change in &finding.changes {
                if let Err(complaint) = script.apply(change)? {
                    log::error!("`{}` failed: {complaint}", change.command);
                    status = ExitCode::FAILURE;
                }
            }
        }
        if script.finish()? {
            writeln!(std::io::stdout(), "\nThe changes last until a reboot. To undo them, run {}", path.display())?;
        }
        Ok(status)
    }
}
