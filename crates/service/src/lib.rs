//! A sensor as a system service.
//!
//! A [`Sensor`] is a running engine as its operator sees it. [`Signals`], the command [`socket`] and the
//! [`prometheus`] endpoint all act through it, each on threads of its own. [`daemon`], [`Account`], [`PidFile`] and
//! [`systemd`] give the process its place in the system.

mod account;
pub mod daemon;
mod pid_file;
pub mod prometheus;
mod queue;
mod sensor;
mod signals;
pub mod socket;
pub mod systemd;

use std::fmt::Display;
use std::io;

pub use account::Account;
pub use pid_file::PidFile;
pub use queue::Queue;
pub use sensor::{Mode, Sensor};
pub use signals::Signals;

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
