//! `-D`: the program starts itself again in the background, and returns once that copy is ready or has failed.
//!
//! Until then the copy shares the terminal for its messages. Its standard input is the pipe on which it reports.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode, Stdio};

use nix::sys::stat::{Mode, umask};
use nix::unistd;
use protocols::{BadOption, Options};

use crate::{failed, systemd};

/// Set for the copy in the background.
const IS_COPY: &str = "LAPWING_DAEMON";

pub enum Role {
    /// The program has done its part, and should end so.
    Starter(ExitCode),
    Daemon(Daemon),
}

/// The process in the background, while its starter waits.
pub struct Daemon(());

pub fn detach(options: &dyn Options) -> io::Result<Role> {
    if std::env::var_os(IS_COPY).is_none() {
        return start_copy().map(Role::Starter).map_err(failed("start in the background"));
    }
    unistd::setsid()?;
    if let Some(folder) = options.text("daemon-directory") {
        std::env::set_current_dir(folder).map_err(failed(format!("enter daemon-directory {folder}")))?;
    }
    Ok(Role::Daemon(Daemon(())))
}

fn start_copy() -> io::Result<ExitCode> {
    let ((mut report, reporter), mut arguments) = (io::pipe()?, std::env::args_os());
    let mut copy = Command::new(std::env::current_exe()?)
        .arg0(arguments.next().unwrap_or_default())
        .args(arguments)
        .env(IS_COPY, "1")
        .stdin(reporter)
        .stdout(Stdio::null())
        .spawn()?;
    if report.read_exact(&mut [0]).is_err() {
        return Ok(if copy.wait()?.success() { ExitCode::SUCCESS } else { ExitCode::FAILURE });
    }
    // systemd listens only to the process that it started, until that names another.
    systemd::notify(&format!("MAINPID={}\nREADY=1", copy.id()));
    Ok(ExitCode::SUCCESS)
}

impl Daemon {
    /// Lets go of the terminal, and lets the starter return.
    pub fn release_starter(self) -> io::Result<()> {
        let nowhere = File::options().read(true).write(true).open("/dev/null")?;
        unistd::dup2_stderr(&nowhere)?;
        // A starter that has been killed is no reason to stop.
        let _ = unistd::write(io::stdin(), b"\n");
        Ok(unistd::dup2_stdin(&nowhere)?)
    }
}

/// Applies the `umask` setting.
pub fn set_umask(options: &dyn Options) -> Result<(), BadOption> {
    let octal = |text: &str| Mode::from_bits(nix::libc::mode_t::from_str_radix(text, 8).ok()?);
    options.parsed("umask", "an octal mask such as 027", octal)?.map(umask);
    Ok(())
}
