//! The settings that judging needs.

use behaviour::Judge;
use protocols::{BadOption, Options};

const DEFAULT_PATIENCE: u16 = 30;

pub struct Bench<'a> {
    /// In milliseconds: for how long a window waits for a sensor.
    pub patience: u64,
    pub most_keys: usize,
    settings: &'a (dyn Options + Sync),
}

impl<'a> Bench<'a> {
    pub fn read(settings: &'a (dyn Options + Sync)) -> Result<Self, BadOption> {
        let options: &dyn Options = settings;
        let seconds = |text: &str| text.parse().ok().filter(|&seconds: &u16| seconds > 0);
        let patience = options.parsed("hub.patience", "seconds, from 1 to 65535", seconds)?.unwrap_or(DEFAULT_PATIENCE);
        Ok(Self { patience: u64::from(patience) * 1000, most_keys: Judge::new(options)?.most_keys(), settings })
    }

    /// One that has seen nothing yet.
    pub fn judge(&self) -> Result<Judge, BadOption> {
        Judge::new(self.settings)
    }
}
