//! `anomaly` records: the events of decoders, streams, recognition and parsers.

use protocols::session::SessionEvent;
use protocols::{AnyTx, BadOption, Options, Record};

use super::envelope::Heading;
use super::lines::Lines;
use super::packet::write_bytes;
use crate::{Inspected, Needs, PacketView};

/// How much of a packet `packethdr` shows.
const HEADER_BYTES: usize = 32;

pub struct AnomalyStyle {
    decode: bool,
    stream: bool,
    applayer: bool,
    packet_header: bool,
}

impl AnomalyStyle {
    pub fn read(options: &dyn Options, needs: &mut Needs) -> Result<Self, BadOption> {
        let decode = options.flag("types.decode", false)?;
        needs.packet_events |= decode;
        Ok(Self {
            decode,
            stream: options.flag("types.stream", false)?,
            applayer: options.flag("types.applayer", true)?,
            packet_header: options.flag("packethdr", false)?,
        })
    }
}

pub fn write_packet_events(
    lines: &mut Lines,
    style: &AnomalyStyle,
    packet: &PacketView<'_>,
    inspected: &Inspected<'_>,
) {
    let decoded = packet.real().filter(|_| style.decode).into_iter().flat_map(|packet| packet.events.iter());
    let streamed = inspected.tracked.filter(|_| style.stream).into_iter().flat_map(|tracked| tracked.events.iter());
    for (kind, event) in
        decoded.map(|event| ("decode", event.name())).chain(streamed.map(|event| ("stream", event.name())))
    {
        lines.write(Heading::new("anomaly", packet), |out, _| {
            out.object("anomaly", |out| {
                out.word("type", kind);
                out.word("event", event);
            });
            if style.packet_header {
                write_bytes(out, packet, HEADER_BYTES);
            }
        });
    }
    for event in inspected.recognition_events.iter().filter(|_| style.applayer).map(SessionEvent::name) {
        lines.write(Heading::new("anomaly", packet), |out, _| {
            write_applayer(out, packet, event, "proto_detect");
        });
    }
}

pub fn write_transaction_event(
    lines: &mut Lines,
    style: &AnomalyStyle,
    packet: &PacketView<'_>,
    tx: &dyn AnyTx,
    event: &str,
) {
    if style.applayer {
        lines.write(Heading::new("anomaly", packet), |out, _| {
            out.number("tx_id", tx.meta().id);
            write_applayer(out, packet, event, "proto_parser");
        });
    }
}

fn write_applayer(out: &mut Record<'_>, packet: &PacketView<'_>, event: &str, layer: &'static str) {
    out.object("anomaly", |out| {
        if let Some(name) = packet.flow.and_then(|flow| flow.app.current.known_name()) {
            out.word("app_proto", name);
        }
        out.word("type", "applayer");
        out.text("event", event);
        out.word("layer", layer);
    });
}
