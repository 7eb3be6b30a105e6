//! A worker's side of the outputs: decides what is due, and shows it to each writer.

use detect::Findings;
use flow::Direction;
use protocols::{AnyParser, AnyTx, File, FileState, Frames};
use wire::{Network, Packet, Timestamp};

use crate::writer::Writer;
use crate::zeek::{PolicyLogs, TrafficLogs};
use crate::{CustomLog, FlowEnd, FlowView, Inspected, Needs, Notice, PacketView, Source, Value};

/// For each packet a worker calls [`Self::packet`], [`Self::frames`] and [`Self::transactions`], in
/// that order and after detection. Dropping the logger flushes it.
pub struct Logger {
    writers: Vec<Box<dyn Writer>>,
    needs: Needs,
    policy: PolicyLogs,
    traffic: Option<Box<TrafficLogs>>,
}

impl Logger {
    pub(crate) fn new(
        writers: Vec<Box<dyn Writer>>,
        needs: Needs,
        policy: PolicyLogs,
        traffic: Option<Box<TrafficLogs>>,
    ) -> Self {
        Self { writers, needs, policy, traffic }
    }

    /// Zeek's logs of traffic, if they are on. They keep state for each flow, so a worker drives them itself.
    #[inline]
    pub fn traffic(&mut self) -> Option<&mut TrafficLogs> {
        self.traffic.as_deref_mut()
    }

    #[inline]
    fn each(&mut self, mut show: impl FnMut(&mut dyn Writer)) {
        self.writers.iter_mut().for_each(|writer| show(writer.as_mut()));
    }

    /// Names the capture file or interface that the next packets come from.
    pub fn set_source(&mut self, source: &Source) {
        self.each(|writer| writer.source(source));
    }

    /// To be called before the first alert of another rule set.
    pub fn rules_changed(&mut self) {
        self.each(|writer| writer.rules_changed());
    }

    /// Whether [`Self::packet`] has work on a packet that is not dropped and has no stream or
    /// recognition events. If not, its views need not be built.
    #[inline]
    pub fn wants_packet(&self, packet: &Packet<'_>, findings: &Findings) -> bool {
        !findings.alerts.is_empty()
            || findings.tagged
            || findings.store_certificates.is_some()
            || !findings.variables.is_empty()
            || self.wants_anyway(packet)
    }

    /// The same, whatever rules find.
    #[inline]
    pub fn wants_anyway(&self, packet: &Packet<'_>) -> bool {
        self.needs.every_packet
            || (self.needs.packet_events && !packet.events.is_empty())
            || matches!(packet.network, Network::Arp(_))
    }

    /// Logs a packet's alerts, events and fate.
    pub fn packet(&mut self, packet: &PacketView<'_>, inspected: &Inspected<'_>) {
        self.each(|writer| writer.packet(packet, inspected));
        self.traffic.iter_mut().for_each(|traffic| traffic.events(packet, inspected));
    }

    /// Logs new events, finished files and ready transactions, and marks them as logged. With
    /// `ending` no more data will come, so everything is due. `also` is shown each file and transaction in its turn.
    pub fn transactions(
        &mut self,
        packet: &PacketView<'_>,
        parser: &mut dyn AnyParser,
        ending: bool,
        mut also: impl FnMut(&mut Self, &dyn AnyTx, Option<&File>),
    ) {
        let is_muted = packet.flow.is_some_and(|flow| flow.rules.unlogged);
        parser.each_due(packet.direction, &mut |tx| {
            let meta = tx.meta();
            let is_due = !meta.logged && (ending || tx.ready_to_log());
            if !meta.files.is_empty() {
                self.files(packet, tx, ending, &mut also);
            }
            let meta = tx.meta();
            let (logged, raised) = (usize::from(meta.events_logged), meta.events.len());
            if logged < raised {
                for event in &meta.events[logged..] {
                    self.each(|writer| writer.transaction_event(packet, tx, event));
                }
                tx.meta_mut().events_logged = u8::try_from(raised).unwrap_or(u8::MAX);
            }
            if is_due {
                if !is_muted {
                    self.each(|writer| writer.transaction(packet, tx));
                }
                also(self, tx, None);
                tx.meta_mut().logged = true;
            }
        });
    }

    /// Has files followed to their ends, even if no log records them.
    pub fn want_files(&mut self) {
        self.needs.file_records = true;
    }

    /// A file waits for a packet of its own direction, on which rules have had their say.
    fn files(
        &mut self,
        packet: &PacketView<'_>,
        tx: &mut dyn AnyTx,
        ending: bool,
        also: &mut impl FnMut(&mut Self, &dyn AnyTx, Option<&File>),
    ) {
        if !self.needs.file_records {
            return;
        }
        let is_over = ending || Direction::BOTH.iter().all(|&direction| tx.is_complete(direction));
        for index in 0..tx.meta().files.len() {
            let file = &mut tx.meta_mut().files[index];
            if file.logged || !(ending || file.direction == packet.direction) {
                continue;
            }
            if is_over {
                file.truncate();
            }
            let has_ended = file.state() != FileState::Open;
            file.logged = has_ended;
            let file = &tx.meta().files[index];
            self.each(|writer| writer.file_content(packet, tx, file));
            if has_ended {
                self.each(|writer| writer.file(packet, tx, file));
                also(self, tx, Some(file));
            }
        }
    }

    /// Whether logs have no more use for a transaction.
    #[inline]
    pub fn is_done_with(&self, tx: &dyn AnyTx) -> bool {
        let meta = tx.meta();
        meta.logged && (!self.needs.file_records || meta.files.iter().all(|file| file.logged))
    }

    /// Logs the frames of the packet's direction that are whole, or with `ending` all of them, and
    /// marks them as logged.
    pub fn frames(&mut self, packet: &PacketView<'_>, frames: &mut Frames, ending: bool) {
        let available = if ending || packet.stream().is_none() { u64::MAX } else { packet.quotable().end };
        for frame in &mut frames.live[packet.direction] {
            if !frame.logged && frame.end().unwrap_or(u64::MAX) <= available {
                frame.logged = true;
                self.each(|writer| writer.frame(packet, frame));
            }
        }
    }

    /// Takes the next reassembled bytes of a direction, where [`Needs::stream_data`] asks for them.
    pub fn stream_data(&mut self, packet: &PacketView<'_>, direction: Direction, data: &[u8]) {
        self.each(|writer| writer.stream_data(packet, direction, data));
    }

    /// Logs a flow's end.
    pub fn flow(&mut self, flow: &FlowView<'_>, end: &FlowEnd<'_>) {
        self.each(|writer| writer.flow(flow, end));
    }

    /// Writes a notice to `notice.log` and to EVE.
    pub fn notice(&mut self, notice: &Notice<'_>) {
        self.policy.notice(notice);
        self.each(|writer| writer.notice(notice));
    }

    /// Writes a row of a script's own log. A column that cannot hold its value is left unset.
    pub fn custom(&mut self, log: &CustomLog, time: Timestamp, values: &[Value<'_>]) {
        self.policy.custom(log, time, values);
    }

    /// Hands over what is buffered. On live traffic a worker calls this about once a second.
    pub fn flush(&mut self) {
        self.each(|writer| writer.flush());
        self.policy.flush();
        self.traffic.iter_mut().for_each(|traffic| traffic.flush());
    }
}
