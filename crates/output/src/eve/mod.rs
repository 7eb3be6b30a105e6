//! EVE: one JSON object on each line.
//!
//! `style.rs` reads the settings and `envelope.rs` writes what all records share. Each other file
//! writes one family of records. Protocols write their own members.

mod alert;
mod anomaly;
mod community;
mod envelope;
mod file;
mod flow;
mod lines;
mod matched;
mod notice;
mod packet;
mod payload;
mod stats;
mod stream;
mod style;
mod variables;
mod xff;

use std::sync::Arc;

use protocols::{AnyTx, File, Frame, Options, RecordDirection};

use self::envelope::Heading;
pub use self::envelope::{Common, Envelope};
pub use self::file::{read_wanted_facts, read_wanted_hashes, write_fileinfo};
use self::lines::Lines;
pub use self::matched::blocks;
use self::style::Style;
pub use self::xff::Xff;
use crate::setup::Setup;
use crate::writer::{MakeWriter, Writer};
use crate::{FlowEnd, FlowView, Inspected, Notice, OutputError, PacketView, Source, Stats};

pub fn open(options: &dyn Options, setup: &mut Setup<'_>) -> Result<MakeWriter, OutputError> {
    let mut common = Common::read(options, setup)?;
    let style = Arc::new(Style::read(options, setup)?);
    let sinks = match setup.is_kafka(options)? {
        true if !common.prefix.is_empty() => return Err(options.bad("prefix", "none for Kafka").into()),
        true => {
            common.host = common.host.or_else(|| Some(setup.carriage.as_ref()?.sensor().to_owned()));
            setup.carried(options)?
        }
        false => setup.log(options, "eve.json")?,
    };
    let common = Arc::new(common);
    Ok(Box::new(move |worker| {
        Box::new(Eve {
            style: style.clone(),
            lines: Lines { envelope: Envelope::new(common.clone()), buffer: sinks.buffer(worker) },
            rules: alert::RenderedRules::default(),
            previous_stats: stats::Previous::default(),
            tcp_states: stream::PreviousStates::default(),
        })
    }))
}

struct Eve {
    style: Arc<Style>,
    lines: Lines,
    rules: alert::RenderedRules,
    previous_stats: stats::Previous,
    tcp_states: stream::PreviousStates,
}

impl Writer for Eve {
    fn source(&mut self, source: &Source) {
        self.lines.envelope.set_source(source);
    }

    fn rules_changed(&mut self) {
        self.rules.clear();
    }

    fn packet(&mut self, packet: &PacketView<'_>, inspected: &Inspected<'_>) {
        let Self { style, lines, rules, tcp_states, .. } = self;
        if let Some(style) = &style.alert {
            alert::write_all(lines, style, rules, packet, inspected);
        }
        if let Some(style) = &style.anomaly {
            anomaly::write_packet_events(lines, style, packet, inspected);
        }
        if let Some((style, reason)) = style.drop.as_ref().zip(inspected.drop_reason) {
            packet::write_drop(lines, style, packet, inspected, reason);
        }
        if let Some(style) = &style.stream {
            stream::write(lines, style, tcp_states, packet, inspected);
        }
        if style.arp {
            packet::write_arp(lines, packet);
        }
        if style.metadata && !inspected.findings.variables.is_empty() {
            lines.write(Heading::new("metadata", packet).with_variables(&inspected.findings.variables), |_, _| ());
        }
    }

    fn transaction_event(&mut self, packet: &PacketView<'_>, tx: &dyn AnyTx, event: &'static str) {
        if let Some(style) = &self.style.anomaly {
            anomaly::write_transaction_event(&mut self.lines, style, packet, tx, event);
        }
    }

    fn transaction(&mut self, packet: &PacketView<'_>, tx: &dyn AnyTx) {
        let Some(protocol) = packet.flow.and_then(|flow| flow.app.current.id()) else { return };
        for log in &self.style.protocols[protocol.index()] {
            for record in 0..tx.records(&log.style) {
                let mut heading = Heading::new(tx.event_type().unwrap_or(log.event_type), packet);
                if let RecordDirection::Travelling(direction) = tx.record_direction(&log.style, record) {
                    heading = heading.towards(direction);
                }
                let forwarded = log.xff.as_ref().and_then(|xff| xff.apply(tx, &mut heading));
                self.lines.write(heading, |out, _| {
                    tx.log(&log.style, record, out);
                    xff::write(out, forwarded);
                });
            }
        }
    }

    fn file(&mut self, packet: &PacketView<'_>, tx: &dyn AnyTx, file: &File) {
        let Some(style) = &self.style.files else { return };
        if !style.stored_only || file.store().is_some_and(|store| store.stored_as().is_some()) {
            let Lines { envelope, buffer } = &mut self.lines;
            buffer
                .record(packet.packet.time, |out| write_fileinfo(out, envelope, style.xff.as_ref(), packet, tx, file));
        }
    }

    fn frame(&mut self, packet: &PacketView<'_>, frame: &Frame) {
        if let Some(limit) = self.style.frame {
            self.lines.write(Heading::new("frame", packet), |out, _| {
                packet.flow.into_iter().for_each(|flow| flow::write_app_protocols(out, &flow.app));
                payload::write_frame(out, packet, frame, limit);
            });
        }
    }

    fn flow(&mut self, flow: &FlowView<'_>, end: &FlowEnd<'_>) {
        if self.style.stream.is_some() {
            self.tcp_states.remove(&flow.id);
        }
        if self.style.flow {
            flow::write_flow(&mut self.lines, flow, end);
        }
        if self.style.netflow {
            flow::write_netflows(&mut self.lines, flow, end);
        }
    }

    fn notice(&mut self, notice: &Notice<'_>) {
        if self.style.notice {
            notice::write(&mut self.lines, notice);
        }
    }

    fn stats(&mut self, stats: &Stats<'_>) {
        if let Some(style) = &self.style.stats {
            stats::write(&mut self.lines, style, &mut self.previous_stats, stats);
        }
    }

    fn flush(&mut self) {
        self.lines.buffer.flush();
    }
}
