//! A rule's scripts, which run once all else in it holds.

use super::buffers::Side;
use super::{Inspection, stage_named};
use crate::program::{PartTest, Program};
use crate::scripts::Scene;

impl Inspection<'_> {
    #[cold]
    pub(super) fn scripts_hold(&mut self, program: &Program, side: Option<Side<'_>>) -> bool {
        if side.is_some_and(|side| has_left_hook(program, side)) {
            return false;
        }
        let (view, machine) = (self.view, &self.work.machine);
        let mut scene = Scene {
            rule: &self.rules.signatures[program.outcome.signature as usize],
            packet: view.packet,
            flow: view.flow,
            apps: (view.apps.current, view.apps.each, view.apps.original),
            tx: side.map(|side| (side.protocol, side.tx)),
            extracted: machine.extracted(),
            state: self.state,
            lists: &self.rules.lists,
            gate: &*machine.gate,
        };
        program.scripts.iter().all(|test| test(&mut scene))
    }
}

/// Whether the transaction was past the rule's hook at an earlier inspection, which was the script's last chance.
fn has_left_hook(program: &Program, side: Side<'_>) -> bool {
    let previous = side.meta.inspection[side.direction].progress;
    program.parts.iter().all(|part| match &part.test {
        PartTest::Stage { name, hook: true, .. } => {
            stage_named(side.protocol, side.direction, name).is_some_and(|stage| previous > stage)
        }
        _ => false,
    }) && !program.parts.is_empty()
}
