//! A worker's part in a reload of the rules.
//!
//! A flow is brought over to the new rules by its next packet. Quiet flows are visited a few at a time, between batches,
//! so that no flow is ever two generations behind and no pause is long.

use std::sync::Arc;

use detect::Succession;
use flow::Handle;
use protocols::session::SessionSetup;

use super::Worker;

/// How many places in the flow table are visited between two batches.
const PLACES_AT_ONCE: usize = 1024;

/// The places that have not been visited since the rules changed.
pub(super) type Stragglers = Option<Box<dyn Iterator<Item = Handle> + Send>>;

impl Worker {
    pub(crate) fn change_rules(&mut self, succession: &Succession, sessions: Arc<SessionSetup>) {
        while self.bring_over_some() {}
        let stages = &mut self.stages;
        stages.detector.iter_mut().for_each(|detector| detector.change_rules(succession));
        stages.driver.set_setup(sessions);
        stages.logger.rules_changed();
        self.stragglers = Some(Box::new(self.flows.handles()));
    }

    /// Says whether there may be more to do.
    pub(crate) fn bring_over_some(&mut self) -> bool {
        let (Some(stragglers), Some(detector)) = (&mut self.stragglers, &self.stages.detector) else { return false };
        for _ in 0..PLACES_AT_ONCE {
            let Some(handle) = stragglers.next() else {
                self.stragglers = None;
                return false;
            };
            if let Some(entry) = self.flows.get_mut(handle) {
                detector.bring_over(&mut entry.upper.rules, &mut entry.upper.session);
            }
        }
        true
    }
}
