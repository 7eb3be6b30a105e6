//! TERM and INT stop the sensor, HUP reopens its logs and USR2 reloads its rules.

use std::io;
use std::sync::Arc;

use engine::Control;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGUSR2};

use crate::Sensor;

pub struct Signals(signal_hook::iterator::Signals);

impl Signals {
    /// From now on signals are kept for [`Self::deliver_to`], so that one that comes while rules load is neither lost
    /// nor fatal.
    pub fn catch(control: &Control) -> io::Result<Self> {
        // The first lets what has been read be inspected and logged. A second ends the program.
        let is_second = Arc::default();
        for signal in [SIGINT, SIGTERM] {
            signal_hook::flag::register_conditional_default(signal, Arc::clone(&is_second))?;
            signal_hook::flag::register(signal, Arc::clone(&is_second))?;
            signal_hook::flag::register(signal, control.stop_flag())?;
        }
        signal_hook::iterator::Signals::new([SIGINT, SIGTERM, SIGHUP, SIGUSR2]).map(Self)
    }

    pub fn deliver_to(mut self, sensor: &'static Sensor) -> io::Result<()> {
        crate::spawn("signals", move || {
            for signal in self.0.forever() {
                match signal {
                    SIGHUP => sensor.reopen_logs(),
                    SIGUSR2 => sensor.reload_soon(),
                    _ => sensor.shut_down(),
                }
            }
        })
    }
}
