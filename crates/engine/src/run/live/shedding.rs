//! When an overloaded worker gives up which flows: first the encrypted, which hide their content anyway, then the long.

use protocols::{BadOption, Options};

use crate::worker::Expendable;

/// How many ticks of overload it takes before long flows go too.
const PATIENCE: u32 = 3;
/// Looking for flows to shed is work too, so it is done on one batch in this many.
const BATCHES_APART: u32 = 8;
const USUAL_LENGTH: u64 = 1 << 20;

/// `capture.shedding`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Shedding(Expendable);

impl Shedding {
    pub fn read(options: &dyn Options) -> Result<Option<Self>, BadOption> {
        if !options.flag("capture.shedding.enabled", false)? {
            return Ok(None);
        }
        let length = options.size("capture.shedding.longer-than", USUAL_LENGTH)?;
        let encrypted = options.flag("capture.shedding.encrypted", true)?;
        Ok(Some(Self(Expendable { encrypted, longer_than: if length == 0 { u64::MAX } else { length } })))
    }
}

pub(super) struct Shedder {
    most: Expendable,
    /// Rises with each tick of overload, and falls with each without.
    pressure: u32,
    batches: u32,
}

impl Shedder {
    pub fn new(Shedding(most): Shedding) -> Self {
        Self { most, pressure: 0, batches: 0 }
    }

    pub fn tick(&mut self, is_overloaded: bool) {
        self.pressure = if is_overloaded { PATIENCE.min(self.pressure + 1) } else { self.pressure.saturating_sub(1) };
    }

    /// Which of the batch's flows should go.
    #[inline]
    pub fn after_batch(&mut self) -> Option<Expendable> {
        self.batches = (self.batches + 1) % BATCHES_APART;
        let longer_than = if self.pressure == PATIENCE { self.most.longer_than } else { u64::MAX };
        (self.pressure > 0 && self.batches == 0).then_some(Expendable { longer_than, ..self.most })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn encrypted_flows_go_before_long_ones_and_none_go_without_overload() {
        let mut shedder = Shedder::new(Shedding::read(&[("capture.shedding.enabled", "yes")]).unwrap().unwrap());
        let limits = [false, true, true, true, false, false, false].map(|is_overloaded| {
            shedder.tick(is_overloaded);
            (0..BATCHES_APART).filter_map(|_| shedder.after_batch()).last().map(|chosen| chosen.longer_than)
        });
        let (encrypted, long) = (Some(u64::MAX), Some(USUAL_LENGTH));
        assert_eq!(limits, [None, encrypted, encrypted, long, encrypted, encrypted, None]);
    }
}
