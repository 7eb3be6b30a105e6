//! Windows, where a sensor runs in the foreground. What takes Unix is refused by name.

use std::io;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use engine::Control;
use protocols::Options;
use signal_hook::consts::SIGINT;

use crate::Sensor;

fn needs_unix<T>(what: &str) -> io::Result<T> {
    Err(io::Error::new(io::ErrorKind::Unsupported, format!("{what} is not available on Windows")))
}

pub enum PidFile {}

impl PidFile {
    pub fn create(_: &Path) -> io::Result<Self> {
        needs_unix("a pid file")
    }
}

/// Ctrl-C stops the sensor, and a second one ends the program.
pub struct Signals(Arc<AtomicBool>);

impl Signals {
    pub fn catch(control: &Control) -> io::Result<Self> {
        let has_come = Arc::default();
        signal_hook::flag::register_conditional_default(SIGINT, Arc::clone(&has_come))?;
        signal_hook::flag::register(SIGINT, Arc::clone(&has_come))?;
        signal_hook::flag::register(SIGINT, control.stop_flag())?;
        Ok(Self(has_come))
    }

    pub fn deliver_to(self, sensor: &'static Sensor) -> io::Result<()> {
        crate::spawn("signals", move || {
            while !self.0.load(Ordering::Relaxed) {
                std::thread::sleep(Control::POLL_INTERVAL);
            }
            sensor.shut_down();
        })
    }
}

pub mod daemon {
    use std::process::ExitCode;

    use super::{Options, io, needs_unix};

    pub enum Role {
        Starter(ExitCode),
        Daemon(Daemon),
    }

    pub enum Daemon {}

    impl Daemon {
        pub fn release_starter(self) -> io::Result<()> {
            match self {}
        }
    }

    pub fn detach(_: &dyn Options) -> io::Result<Role> {
        needs_unix("-D")
    }

    pub fn set_umask(options: &dyn Options) -> io::Result<()> {
        options.text("umask").map_or(Ok(()), |_| needs_unix("umask"))
    }
}

/// No service manager listens.
pub mod systemd {
    pub fn notify(_: &str) {}

    pub(crate) fn reloading() {}
}
