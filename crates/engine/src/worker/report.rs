//! Showing packets, transactions and flows to the logger, and to whatever watches them.

use flow::{EndReason, Flow, FlowState};
use output::{FlowEnd, FlowView, Inspected, PacketView};
use protocols::session::Session;

use super::stages::{Stages, Upper, Visit};
use super::verdict::DropReason;

impl Stages {
    #[inline]
    pub fn watch_before(&mut self, visit: &Visit<'_>, flow: &Flow, upper: &Upper) {
        self.watch.before(&mut self.logger, visit.packet.time, || {
            let starts = flow.totals.0.iter().all(|totals| totals.packets == 0);
            starts.then(|| flow_view(flow, &upper.session, &upper.rules))
        });
    }

    /// `before` is the state that the flow was in until this packet.
    #[inline]
    pub fn watch_after(&mut self, visit: &Visit<'_>, flow: &Flow, upper: &Upper, before: FlowState) {
        if let Some(observer) = self.watch.observer() {
            observer.packet(visit.packet, flow, visit.direction, before, upper.session.protocol().id());
        }
    }

    #[inline]
    pub fn report_packet(&mut self, visit: &Visit<'_>, flow: Option<(&Flow, &mut Upper)>) {
        let eventful = visit.fate.verdict.drop || !visit.tracked.events.is_empty() || !visit.fed.events.is_empty();
        if eventful || self.logger.wants_packet(visit.packet, &self.findings) {
            self.show_packet(visit, flow);
        }
    }

    #[inline(never)]
    fn show_packet(&mut self, visit: &Visit<'_>, flow: Option<(&Flow, &mut Upper)>) {
        if let Some((tally, detector)) = self.tally.as_mut().zip(self.detector.as_ref()) {
            for alert in &self.findings.alerts {
                let rule = detector.rules().signatures()[alert.rule as usize].id();
                tally.alert(rule, [visit.packet.src, visit.packet.dst]);
            }
        }
        let mut inspected = Inspected {
            tracked: Some(&visit.tracked),
            recognition_events: visit.fed.events,
            drop_reason: visit.fate.reason.map(DropReason::name),
            ..Inspected::new(
                &self.findings,
                self.detector.as_ref().map_or(&[], |detector| detector.rules().signatures()),
            )
        };
        let Some((flow, upper)) = flow else {
            self.logger.packet(&packet_view(visit, None), &inspected);
            return self.watch.alerts(&mut self.logger, &packet_view(visit, None), &inspected);
        };
        if visit.fate.verdict.drop && visit.pseudo.is_none() {
            inspected.is_first_drop = !std::mem::replace(&mut upper.dropped[visit.direction], true);
        }
        (inspected.parser, inspected.frames) = (upper.session.parser(), upper.session.frames());
        let view = flow_view(flow, &upper.session, &upper.rules);
        self.logger.packet(&packet_view(visit, Some(&view)), &inspected);
        self.watch.alerts(&mut self.logger, &packet_view(visit, Some(&view)), &inspected);
    }

    /// Shows a packet to Zeek's logs, before it is parsed. They take nothing out of a tunnel with a wrong checksum.
    #[inline(never)]
    pub fn report_connection(&mut self, visit: &mut Visit<'_>, flow: Option<(&Flow, &mut Upper)>) {
        let checks = self.settings.checksums;
        let is_sound = visit.outer.is_none_or(|outer| outer.tunnel.is_none() || checks.accepts(outer));
        let Some(traffic) = self.logger.traffic().filter(|_| is_sound) else { return };
        let Some((flow, upper)) = flow else { return traffic.stray_packet(visit.packet) };
        visit.verified = !flow.has_ports() || checks.accepts(visit.packet);
        traffic.packet(&mut upper.conn, flow, visit.packet, visit.direction, visit.verified);
    }

    /// Logs the frames and transactions that are due.
    #[inline(never)]
    pub fn report_session(&mut self, visit: &Visit<'_>, flow: &Flow, upper: &mut Upper) {
        let Upper { session, rules, conn, .. } = upper;
        if !self.needs.frames && session.parser().is_none_or(|parser| parser.tx(0).is_none()) {
            return;
        }
        let view = flow_view(flow, session, rules);
        let packet = packet_view(visit, Some(&view));
        let has_ended = session.has_ended(visit.direction);
        if let Some(frames) = session.frames_mut().filter(|_| self.needs.frames) {
            self.logger.frames(&packet, frames, has_ended);
        }
        let ending = visit.is_last || session.is_over();
        if let Some(parser) = session.parser_mut() {
            self.logger.transactions(&packet, parser, ending, |logger, tx, file| {
                self.watch.transaction(logger, &packet, tx, file)
            });
            self.logger.traffic().into_iter().for_each(|traffic| traffic.transactions(*conn, &packet, parser, ending));
        }
    }

    /// Logs the stream data that has become final.
    #[inline(never)]
    pub fn report_streams(&mut self, visit: &Visit<'_>, flow: &mut Flow, upper: &Upper) {
        for direction in [visit.direction.opposite(), visit.direction] {
            let Some(session) = &mut flow.tcp else { return };
            let settled = session.settled(direction, visit.tracked.at_end && direction == visit.direction);
            let range = session.stream_mut(direction).take_unlogged(settled);
            let view = flow_view(flow, &upper.session, &upper.rules);
            for chunk in flow.tcp.iter().flat_map(|session| session.stream(direction).chunks(range.clone())) {
                self.logger.stream_data(&packet_view(visit, Some(&view)), direction, chunk.bytes);
            }
        }
    }

    pub fn report_flow(&mut self, flow: &Flow, upper: &Upper, reason: EndReason) {
        if let Some(tally) = &mut self.tally {
            tally.flow(flow, upper.session.protocol().id().map(|id| id.protocol().name));
        }
        let transactions = upper.session.transactions();
        let end = FlowEnd { now: self.now, reason, transactions, policies: &self.settings.exceptions };
        let view = flow_view(flow, &upper.session, &upper.rules);
        self.logger.flow(&view, &end);
        self.watch.flow_end(&mut self.logger, self.now, &view, reason);
        self.logger.traffic().into_iter().for_each(|traffic| traffic.end(upper.conn, flow, &view.app));
    }
}

fn packet_view<'a>(visit: &Visit<'a>, flow: Option<&'a FlowView<'a>>) -> PacketView<'a> {
    PacketView { packet: visit.packet, pseudo: visit.pseudo, outer: visit.outer, flow, direction: visit.direction }
}

#[inline]
fn flow_view<'a>(flow: &'a Flow, session: &Session, rules: &'a detect::FlowState) -> FlowView<'a> {
    FlowView { flow, app: session.apps(), rules }
}
