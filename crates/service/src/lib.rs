//! A sensor as a system service.
//!
//! A [`Sensor`] is a running engine as its operator sees it. [`Signals`], the command [`socket`] and the
//! [`prometheus`] endpoint all act through it, each on threads of its own. [`daemon`], [`Account`], [`Confinement`],
//! [`PidFile`] and [`systemd`] give the process its place in the system.

#[cfg_attr(any(windows, target_vendor = "apple"), path = "no_account.rs")]
mod account;
mod confinement;
#[cfg(unix)]
pub mod daemon;
#[cfg(unix)]
mod pid_file;
pub mod prometheus;
mod queue;
mod sensor;
#[cfg(unix)]
mod signals;
pub mod socket;
#[cfg(unix)]
pub mod systemd;
#[cfg(windows)]
mod windows;

use std::fmt::Display;
use std::io;

pub use account::Account;
pub use confinement::{Confinement, advice_on};
pub use queue::Queue;
pub use sensor::{Mode, Sensor};
#[cfg(windows)]
pub use windows::{PidFile, Signals, daemon, systemd};
#[cfg(unix)]
pub use {pid_file::PidFile, signals::Signals};

/// Puts what was being tried in front of an error.
fn failed<E: Into<io::Error>>(what: impl Display) -> impl FnOnce(E) -> io::Error {
    move |error| {
        let error = error.into();
        io::Error::new(error.kind(), format!("cannot {what}: {error}"))
    }
}

fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> io::Result<()> {
    std::thread::Builder::new().name(name.to_owned()).spawn(work).map(drop).map_err(failed("start a thread"))
}
