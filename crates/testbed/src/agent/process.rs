//! A program that an agent runs, with all that it starts in turn.

use std::fs::File;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::Pid;

use super::{usage, wait_until};
use crate::Result;
use crate::error::Context;
use crate::setup::Cores;

/// The file, in the program's folder, that takes all that it prints.
pub const CONSOLE: &str = "console";

/// How much of that a complaint quotes.
const LAST_LINES: usize = 5;

/// Dropping it kills the program's whole group.
pub struct Process {
    child: Child,
    name: String,
    console: PathBuf,
}

pub fn command(words: &[String]) -> Result<Command> {
    let (program, arguments) = words.split_first().ok_or("the command is empty")?;
    // It will run in another folder.
    let mut command = Command::new(if program.contains('/') { std::path::absolute(program)? } else { program.into() });
    command.args(arguments);
    Ok(command)
}

/// A signal by a name such as `TERM`.
pub fn signal_named(name: &str) -> Result<Signal> {
    format!("SIG{}", name.trim_start_matches("SIG")).parse().map_err(|_| format!("{name} is not a signal").into())
}

/// Confines all threads of a process to some cores, or to those that the agent began with.
pub fn confine(pid: u32, cores: Option<&Cores>) -> Result {
    let cores = cores.map_or_else(usage::usual_cores, Cores::to_string);
    let mut taskset = Command::new("taskset");
    taskset.args(["--all-tasks", "--pid", "--cpu-list", "--", &cores, &pid.to_string()]);
    lab::output_of(&mut taskset).map(drop).context(format_args!("cannot set an affinity of {cores}"))
}

impl Process {
    pub fn start(words: &[String], folder: &Path) -> Result<Self> {
        let (mut command, console) = (command(words)?, folder.join(CONSOLE));
        let (name, output) = (command.get_program().display().to_string(), File::create(&console)?);
        command.current_dir(folder).stdin(Stdio::null()).stdout(output.try_clone()?).stderr(output).process_group(0);
        Ok(Self { child: command.spawn().context(format_args!("cannot run {name}"))?, name, console })
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// It is not reaped, so what it used can still be read, and its number stays its own.
    pub fn has_ended(&self) -> bool {
        usage::is_zombie(self.id())
    }

    pub fn signal(&self, signal: Signal) -> Result {
        Ok(kill(Pid::from_raw(self.id() as i32), signal)?)
    }

    /// Whether it ended by itself in time.
    pub fn wait(&self, patience: Duration) -> Result<bool> {
        wait_until(patience, || Ok(self.has_ended()))
    }

    /// An error if it has ended with one.
    pub fn check_status(&self) -> Result {
        if self.has_ended() && usage::exit_status(self.id()) != 0 { Err(self.complaint("failed")) } else { Ok(()) }
    }

    /// What happened, and the last that the program said.
    pub fn complaint(&self, what: &str) -> crate::Error {
        let console = std::fs::read(&self.console).unwrap_or_default();
        let console = String::from_utf8_lossy(&console);
        let lines: Vec<_> = console.lines().filter(|line| !line.trim().is_empty()).collect();
        match lines[lines.len().saturating_sub(LAST_LINES)..].join(" / ") {
            last if last.is_empty() => format!("{} {what}", self.name).into(),
            last => format!("{} {what}, having said: {last}", self.name).into(),
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = killpg(Pid::from_raw(self.id() as i32), Signal::SIGKILL);
        let _ = self.child.wait();
    }
}
