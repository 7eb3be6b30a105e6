//! `alert` records, and `packet` records for tagged packets.

use detect::Alert;
use flow::Direction;
use foldhash::HashMap;
use protocols::{AnyTx, BadOption, Options, Record};
use rules::{Action, Description, Target};

use super::envelope::{Envelope, Heading, write_direction, write_endpoints, write_protocol};
use super::file;
use super::flow::{write_app_protocols, write_progress};
use super::lines::Lines;
use super::matched::{write_action, write_identity, write_transaction_id};
use super::packet::{write_bytes, write_verdict};
use super::payload::{Excerpt, read_payload_limit, write_frame};
use super::xff::{self, Xff};
use crate::tuple::Tuple;
use crate::{Environment, FlowView, Inspected, Needs, PacketView, fields};

/// The buffers that an alert may quote in its protocol's object, each with its setting.
const QUOTABLE: [(&str, Quote); 3] = [
    (
        "http-body",
        Quote { buffer: "http.request_body", direction: Some(Direction::ToServer), key: "http_request_body" },
    ),
    (
        "http-body",
        Quote { buffer: "http.response_body", direction: Some(Direction::ToClient), key: "http_response_body" },
    ),
    ("websocket-payload", Quote { buffer: "websocket.payload", direction: None, key: "payload_base64" }),
];

#[derive(Clone, Copy)]
struct Quote {
    buffer: &'static str,
    /// `None` for the packet's.
    direction: Option<Direction>,
    /// The member for base64. That for text has `_printable` in place of any `_base64`.
    key: &'static str,
}

/// Each rule's constant members of `alert`, rendered on first use.
pub type RenderedRules = HashMap<u32, Box<[u8]>>;

pub struct AlertStyle {
    app_layer: bool,
    flow: bool,
    rule_metadata: bool,
    rule_text: bool,
    references: bool,
    payload: bool,
    payload_printable: bool,
    payload_length: bool,
    payload_limit: usize,
    /// Each with its member, and whether that is text.
    quotes: Vec<(Quote, String, bool)>,
    packet: bool,
    tagged_packets: bool,
    verdict: bool,
    xff: Option<Xff>,
    inline: bool,
    dry_run: bool,
}

impl AlertStyle {
    pub fn read(
        options: &dyn Options,
        xff: Option<Xff>,
        environment: &Environment,
        needs: &mut Needs,
    ) -> Result<Self, BadOption> {
        let metadata = options.flag("metadata", true)?;
        let mut quotes = Vec::new();
        for (setting, quote) in QUOTABLE {
            if options.flag(setting, false)? {
                quotes.push((quote, quote.key.to_owned(), false));
            }
            if options.flag(&format!("{setting}-printable"), false)? {
                quotes.push((quote, format!("{}_printable", quote.key.trim_end_matches("_base64")), true));
            }
        }
        // A response's body is kept as a file's content.
        needs.files.inspect |= !quotes.is_empty();
        needs.rule_text |=
            options.flag("metadata.rule.raw", false)? | options.flag("metadata.rule.reference", false)?;
        Ok(Self {
            quotes,
            app_layer: options.flag("metadata.app-layer", metadata)?,
            flow: options.flag("metadata.flow", metadata)?,
            rule_metadata: options.flag("metadata.rule.metadata", metadata)?,
            rule_text: options.flag("metadata.rule.raw", false)?,
            references: options.flag("metadata.rule.reference", false)?,
            payload: options.flag("payload", false)?,
            payload_printable: options.flag("payload-printable", false)?,
            payload_length: options.flag("payload-length", false)?,
            payload_limit: read_payload_limit(options)?,
            packet: options.flag("packet", false)?,
            tagged_packets: options.flag("tagged-packets", false)?,
            verdict: options.flag("verdict", false)?,
            xff,
            inline: environment.inline,
            dry_run: environment.dry_run,
        })
    }

    fn has_payload(&self) -> bool {
        self.payload || self.payload_printable || self.payload_length
    }
}

pub fn write_all(
    lines: &mut Lines,
    style: &AlertStyle,
    rules: &mut RenderedRules,
    packet: &PacketView<'_>,
    inspected: &Inspected<'_>,
) {
    for (alert, rule) in inspected.alerts() {
        let rendered = rules.entry(alert.rule).or_insert_with(|| render(rule, style));
        let tx = alert.tx.and_then(|id| inspected.parser?.tx_by_id(id));
        AlertRecord { style, packet, inspected, alert, tx }.write(lines, rendered, rule.target);
    }
    if style.tagged_packets && inspected.findings.tagged && packet.pseudo.is_none() {
        lines.write(Heading::new("packet", packet), |out, _| write_bytes(out, packet, usize::MAX));
    }
}

#[cold]
fn render(rule: &Description, style: &AlertStyle) -> Box<[u8]> {
    let mut bytes = Vec::new();
    let out = &mut Record::members(&mut bytes);
    write_identity(out, rule);
    if style.references && !rule.references.is_empty() {
        out.array("references", |out| rule.references.iter().for_each(|reference| out.text("", &**reference)));
    }
    // Suricata sorts the keys, and lists each one's values last first.
    let mut pairs: Vec<(&str, &str)> = rule.metadata.pairs().rev().collect();
    pairs.sort_by_key(|&(key, _)| key);
    if style.rule_metadata && !pairs.is_empty() {
        out.object("metadata", |out| {
            for group in pairs.chunk_by(|a, b| a.0 == b.0) {
                out.keyed(group[0].0, |out| {
                    out.array("", |out| group.iter().for_each(|(_, value)| out.text("", value)))
                });
            }
        });
    }
    if style.rule_text {
        out.text("rule", &*rule.text);
    }
    bytes.into()
}

struct AlertRecord<'a> {
    style: &'a AlertStyle,
    packet: &'a PacketView<'a>,
    inspected: &'a Inspected<'a>,
    alert: &'a Alert,
    tx: Option<&'a dyn AnyTx>,
}

impl AlertRecord<'_> {
    fn write(&self, lines: &mut Lines, rendered: &[u8], target: Option<Target>) {
        let Self { style, packet, inspected, alert, .. } = *self;
        let mut heading = Heading::new("alert", packet).with_variables(&inspected.findings.variables);
        let forwarded = style.xff.as_ref().and_then(|xff| {
            let tx = self.tx.or_else(|| inspected.parser?.txs().find(|&tx| xff.address(tx).is_some()))?;
            xff.apply(tx, &mut heading)
        });
        let tuple = heading.tuple;
        lines.write(heading, |out, envelope| {
            write_transaction_id(out, alert);
            out.object("alert", |out| {
                write_action(out, if style.dry_run { Action::Alert } else { alert.action }, style.inline);
                out.raw(rendered);
                if let Some((target, tuple)) = target.zip(tuple) {
                    write_source_and_target(out, if target == Target::Source { tuple.reversed() } else { tuple });
                }
                if !alert.context.is_empty() {
                    out.object("context", |out| write_context(out, alert));
                }
                xff::write(out, forwarded);
            });
            self.write_tunnel(out, envelope);
            if let Some(flow) = packet.flow {
                self.write_flow(out, flow, envelope);
            }
            if style.has_payload() {
                self.write_payload(out);
            }
            let frames = alert.frame.and(inspected.frames).map(|frames| &frames.live[packet.direction]);
            if let Some(frame) = frames.and_then(|frames| frames.iter().find(|frame| Some(frame.id) == alert.frame)) {
                write_frame(out, packet, frame, style.payload_limit);
            }
            if style.packet {
                write_bytes(out, packet, usize::MAX);
            }
            if style.verdict {
                write_verdict(out, packet, inspected, style.inline);
            }
        });
    }

    fn write_tunnel(&self, out: &mut Record<'_>, envelope: &Envelope) {
        let Some(outer) = self.packet.outer else { return };
        let Some(tuple) = Tuple::of_packet(outer) else { return };
        out.object("tunnel", |out| {
            write_endpoints(out, &tuple, true);
            write_protocol(out, &tuple);
            out.number("depth", self.packet.packet.depth);
            if !envelope.is_live() {
                out.number("pcap_cnt", outer.number);
            }
            out.word("pkt_src", outer.origin.name());
        });
    }

    fn write_flow(&self, out: &mut Record<'_>, flow: &FlowView<'_>, envelope: &mut Envelope) {
        if let Some(tx) = self.tx.filter(|_| self.style.app_layer) {
            self.write_transaction(out, flow, tx);
        }
        write_app_protocols(out, &flow.app);
        write_direction(out, self.packet.direction);
        if self.style.flow {
            out.object("flow", |out| {
                write_progress(out, flow, &mut envelope.clock);
                if let Some(tuple) = self.packet.tuple_towards(Direction::ToServer) {
                    write_endpoints(out, &tuple, tuple.has_ports());
                }
            });
        }
    }

    fn write_transaction(&self, out: &mut Record<'_>, flow: &FlowView<'_>, tx: &dyn AnyTx) {
        if let Some(stages) =
            flow.app.current.id().map(|id| id.protocol().stages).filter(|stages| stages.0[0].len() > 2)
        {
            for (key, direction) in [("ts_progress", Direction::ToServer), ("tc_progress", Direction::ToClient)] {
                let stage = stages[direction].get(usize::from(tx.progress(direction)));
                stage.into_iter().for_each(|stage| out.word(key, stage));
            }
        }
        tx.describe(out);
        for (quote, key, is_text) in &self.style.quotes {
            let values = fields::read(flow, tx, quote.buffer, quote.direction.unwrap_or(self.packet.direction));
            if let Some(bytes) = values.iter().find(|bytes| !bytes.is_empty()) {
                out.extend_last(|out| if *is_text { out.printable(key, bytes) } else { out.base64(key, bytes) });
            }
        }

        let mut files = tx
            .meta()
            .files
            .iter()
            .filter(|file| file.direction == self.packet.direction && file.id > self.alert.settled_files)
            .peekable();
        if files.peek().is_some() {
            out.array("files", |out| files.for_each(|file| out.object("", |out| file::write_facts(out, tx, file))));
        }
    }

    fn write_payload(&self, out: &mut Record<'_>) {
        let Self { style, packet, .. } = *self;
        let stream = packet.stream().filter(|_| self.alert.in_stream || self.alert.frame.is_some());
        let excerpt = stream.map(|stream| Excerpt::of(stream, packet.quotable(), style.payload_limit));
        let own = packet.real().map_or(&[][..], |packet| packet.payload);
        let bytes = excerpt.as_ref().map(|excerpt| &excerpt.bytes[..]).filter(|bytes| !bytes.is_empty()).unwrap_or(own);
        if style.payload && !bytes.is_empty() {
            out.base64("payload", bytes);
        }
        if style.payload_length && (stream.is_none() || !bytes.is_empty()) {
            out.number("payload_length", bytes.len());
        }
        if style.payload_printable && !bytes.is_empty() {
            out.printable("payload_printable", bytes);
        }
        out.number("stream", u8::from(stream.is_some()));
    }
}

fn write_source_and_target(out: &mut Record<'_>, tuple: Tuple) {
    for (key, address, port) in [("source", tuple.src, tuple.src_port), ("target", tuple.dst, tuple.dst_port)] {
        out.object(key, |out| {
            out.address("ip", address);
            if tuple.has_ports() {
                out.number("port", port);
            }
        });
    }
}

fn write_context(out: &mut Record<'_>, alert: &Alert) {
    for (key, json) in &alert.context {
        out.keyed(key.as_str(), |out| {
            out.raw(json.as_bytes());
            out.raw(b",");
        });
    }
}
