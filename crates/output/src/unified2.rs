//! `unified2-alert`: Snort's binary log of alerts and their packets.

use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use detect::Alert;
use foldhash::HashMap;
use protocols::Options;
use rules::Description;
use wire::{LinkType, Packet, Timestamp};

use crate::eve::{Xff, blocks};
use crate::setup::Setup;
use crate::sink::{Buffer, Framing};
use crate::tuple::{Tuple, octets};
use crate::writer::{MakeWriter, Writer};
use crate::{FlowEnd, FlowView, Inspected, OutputError, PacketView};

const PACKET: u32 = 2;
const IPV4_EVENT: u32 = 104;
const IPV6_EVENT: u32 = 105;
const EXTRA_DATA: u32 = 110;
/// The most reassembled bytes that go with one alert.
const MAX_STREAM_BYTES: usize = 32 << 10;

struct Shared {
    sensor: u32,
    payload: bool,
    xff: Option<Xff>,
    inline: bool,
    next_event: AtomicU32,
}

pub fn open(options: &dyn Options, setup: &mut Setup<'_>) -> Result<MakeWriter, OutputError> {
    let shared = Arc::new(Shared {
        sensor: options.size("sensor-id", 0)?,
        payload: options.flag("payload", true)?,
        xff: Xff::read(options)?,
        inline: setup.environment.inline,
        next_event: AtomicU32::new(1),
    });

    let limit = options.size("limit", 32 << 20)?;
    let name = format!("{}.%s", options.text("filename").unwrap_or("unified2.alert"));
    let sinks = setup.files(options, &setup.environment.log_dir, &[name], |plan| {
        plan.series = true;
        plan.framing =
            Framing::Counted { start: 0, head: 8, length: |head| head.last_chunk().copied().map(u32::from_be_bytes) };
        plan.rotation.size.get_or_insert(limit);
    })?;
    Ok(Box::new(move |worker| {
        Box::new(Unified2 { shared: shared.clone(), buffer: sinks.buffer(worker), latest: HashMap::default() })
    }))
}

/// What ties packets and extra data to their alert: the sensor, a number and a second.
type EventKey = [u32; 3];

struct Unified2 {
    shared: Arc<Shared>,
    buffer: Buffer,
    /// Each flow's latest alert, for the packets that it tags.
    latest: HashMap<u64, EventKey>,
}

fn put(out: &mut Vec<u8>, words: &[u32]) {
    out.extend(words.iter().flat_map(|word| word.to_be_bytes()));
}

fn put_record(out: &mut Vec<u8>, kind: u32, fill: impl FnOnce(&mut Vec<u8>)) {
    put(out, &[kind, 0]);
    let start = out.len();
    fill(out);
    let length = (out.len() - start) as u32;
    out[start - 4..start].copy_from_slice(&length.to_be_bytes());
}

fn put_packet(out: &mut Vec<u8>, key: EventKey, time: Timestamp, link: LinkType, data: &[u8]) {
    put_record(out, PACKET, |out| {
        put(out, &key);
        put(out, &[time.seconds() as u32, time.microseconds(), link.0.into(), data.len() as u32]);
        out.extend_from_slice(data);
    });
}

fn put_forwarded(out: &mut Vec<u8>, key: EventKey, address: IpAddr) {
    const EVENT_TYPE: u32 = 4;
    const BLOB: u32 = 1;
    let (kind, bytes) = (if address.is_ipv4() { 1 } else { 2 }, octets(address.into()));
    put_record(out, EXTRA_DATA, |out| {
        put(out, &[EVENT_TYPE, 32 + bytes.len() as u32]);
        put(out, &key);
        put(out, &[kind, BLOB, 8 + bytes.len() as u32]);
        out.extend_from_slice(&bytes);
    });
}

impl Shared {
    fn put_event(
        &self,
        out: &mut Vec<u8>,
        key: EventKey,
        view: &PacketView<'_>,
        tuple: &Tuple,
        alert: &Alert,
        rule: &Description,
    ) {
        const BLOCKED: u8 = 0x20;
        let ports = view.icmp().map_or([tuple.src_port, tuple.dst_port], |(kind, code)| [kind.into(), code.into()]);
        let is_blocked = u8::from(blocks(alert.action, self.inline));
        let class = rule.class.as_ref().map_or(0, |class| class.id);
        let vlan = view.flow.map_or(view.packet.vlans, |flow| flow.vlans).padded()[0];
        put_record(out, if tuple.src.is_ipv4() { IPV4_EVENT } else { IPV6_EVENT }, |out| {
            put(out, &key);
            put(out, &[view.packet.time.microseconds(), rule.sid, rule.gid, rule.rev, class, rule.priority.into()]);
            out.extend([tuple.src, tuple.dst].into_iter().flat_map(octets));
            out.extend(ports.into_iter().flat_map(u16::to_be_bytes));
            out.extend([tuple.protocol, is_blocked * BLOCKED, 0, is_blocked]);
            put(out, &[0, u32::from(vlan) << 16]);
        });
    }

    fn put_evidence(&self, out: &mut Vec<u8>, key: EventKey, view: &PacketView<'_>, tuple: &Tuple, alert: &Alert) {
        let stream = view.stream().filter(|_| alert.in_stream && self.payload);
        let (mut room, time) = (MAX_STREAM_BYTES, view.packet.time);
        // Readers expect the bytes of a match to be inside a packet.
        for chunk in stream.into_iter().flat_map(|stream| stream.chunks(stream.retained())) {
            let data = &chunk.bytes[..chunk.bytes.len().min(room)];
            if data.is_empty() {
                break;
            }
            room -= data.len();
            put_packet(out, key, time, LinkType::RAW, &tuple.segment(data));
        }
        if let Some(packet) = captured(view).filter(|_| room == MAX_STREAM_BYTES) {
            put_packet(out, key, time, packet.link, packet.data);
        }
    }
}

fn captured<'a>(view: &PacketView<'a>) -> Option<&'a Packet<'a>> {
    view.real().map(|packet| view.outer.filter(|_| packet.depth > 0).unwrap_or(packet))
}

impl Writer for Unified2 {
    fn packet(&mut self, view: &PacketView<'_>, inspected: &Inspected<'_>) {
        let (shared, time) = (&self.shared, view.packet.time);
        // The format has no place for a packet that is not IP, so its addresses are zeros.
        let none = wire::Address::default();
        let tuple = view.tuple().unwrap_or(Tuple { src: none, dst: none, src_port: 0, dst_port: 0, protocol: 0 });
        for (alert, rule) in inspected.alerts() {
            let key = [shared.sensor, shared.next_event.fetch_add(1, Relaxed), time.seconds() as u32];
            let tx = alert.tx.and_then(|id| inspected.parser?.tx_by_id(id));
            self.buffer.record(time, |out| {
                shared.put_event(out, key, view, &tuple, alert, rule);
                shared.put_evidence(out, key, view, &tuple, alert);
                if let Some(address) = shared.xff.as_ref().zip(tx).and_then(|(xff, tx)| xff.address(tx)) {
                    put_forwarded(out, key, address);
                }
            });
            self.latest.extend(view.flow.map(|flow| (flow.id, key)));
        }
        if let Some(packet) =
            captured(view).filter(|_| inspected.findings.tagged && inspected.findings.alerts.is_empty())
        {
            let key = view.flow.and_then(|flow| self.latest.get(&flow.id).copied());
            let key = key.unwrap_or([shared.sensor, 0, time.seconds() as u32]);
            self.buffer.record(time, |out| put_packet(out, key, time, packet.link, packet.data));
        }
    }

    fn flow(&mut self, flow: &FlowView<'_>, _: &FlowEnd<'_>) {
        self.latest.remove(&flow.id);
    }

    fn flush(&mut self) {
        self.buffer.flush();
    }
}
