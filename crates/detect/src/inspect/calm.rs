//! A short cut for datagrams that no parser reads and no rule is picked for, as in media streams, tunnels and floods.

use flow::tcp::Tracked;
use flow::{Direction, Flow};
use protocols::session::Session;
use wire::{Packet, protocol};

use super::Detector;
use crate::subject::View;
use crate::{FlowState, Stage};

impl Detector {
    /// Whether [`Self::inspect`] would find nothing and change nothing. The datagram's session must have no parser.
    ///
    /// It is searched twice if a rule is picked after all, so this is tried only while its flow is calm.
    #[inline]
    pub fn passes_over(
        &mut self,
        packet: &Packet<'_>,
        tracked: &Tracked,
        flow: &Flow,
        direction: Direction,
        state: &mut FlowState,
        session: &Session,
    ) -> bool {
        let (rules, selector) = (&*self.rules, &mut self.work.selector);
        let is_up_to_date = state.generation == rules.generation
            && state.seen[direction]
            && state.recognised[direction] == session.seen(direction);
        if !state.is_calm || !is_up_to_date || state.extras.is_some() || rules.shared.has_tags() {
            return false;
        }
        let (established, apps) = (flow.is_established(), session.apps());
        let view = View { flow: Some(flow), direction, established, apps, ..View::plain(packet, tracked) };
        let Some(payload) = view.payload() else { return false };
        selector.classify(rules, &view, state.bit_summary, &mut state.classes);
        selector.clear();
        selector.select(rules, &rules.prefilters.packets(protocol::UDP, direction).payload, &view, payload);
        let is_passed_over = selector.ranks().is_empty();
        self.work.lap(Stage::Prefilters);
        is_passed_over
    }
}
