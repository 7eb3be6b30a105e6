//! The members that all EVE records share.

use std::sync::Arc;

use detect::Variables;
use flow::Direction;
use protocols::{BadOption, Clock, Options, Record};
use wire::{Origin, Timestamp, Vlans};

use super::{community, variables};
use crate::setup::Setup;
use crate::tuple::Tuple;
use crate::{FlowView, PacketView, Pseudo, Source};

/// What all of a log's records have.
#[derive(Default)]
pub struct Common {
    pub prefix: String,
    /// Whether to show variables.
    pub metadata: bool,
    pub ethernet: bool,
    pub community_seed: Option<u16>,
    pub pcap_file: bool,
    pub host: Option<String>,
    pub version: Option<String>,
}

impl Common {
    pub fn read(options: &dyn Options, setup: &mut Setup<'_>) -> Result<Self, BadOption> {
        let ethernet = options.flag("ethernet", false)?;
        setup.needs.macs |= ethernet;
        let seed = options.size("community-id-seed", 0)?;
        Ok(Self {
            prefix: options.text("prefix").unwrap_or_default().to_owned(),
            metadata: options.flag("metadata", true)?,
            ethernet,
            community_seed: options.flag("community-id", false)?.then_some(seed),
            pcap_file: options.flag("pcap-file", false)?,
            host: options.text("sensor-name").or(setup.settings.text("sensor-name")).map(str::to_owned),
            version: options.flag("suricata-version", false)?.then(|| setup.environment.version.clone()),
        })
    }
}

/// What sets apart the start of one record written on a packet.
pub struct Heading<'a> {
    pub event_type: &'static str,
    pub packet: &'a PacketView<'a>,
    /// The direction whose sender is the record's source.
    pub direction: Direction,
    pub tuple: Option<Tuple>,
    pub variables: Option<&'a Variables>,
}

impl<'a> Heading<'a> {
    #[inline]
    pub fn new(event_type: &'static str, packet: &'a PacketView<'a>) -> Self {
        Self { event_type, packet, direction: packet.direction, tuple: packet.tuple(), variables: None }
    }

    #[inline]
    pub fn towards(self, direction: Direction) -> Self {
        Self { direction, tuple: self.packet.tuple_towards(direction), ..self }
    }

    /// Shows the packet's own variables too.
    pub fn with_variables(self, variables: &'a Variables) -> Self {
        Self { variables: Some(variables), ..self }
    }
}

pub struct Envelope {
    common: Arc<Common>,
    pub clock: Clock,
    is_live: bool,
    /// Members that change only with the source: `in_iface`, and those that end a record.
    interface: Vec<u8>,
    ending: Vec<u8>,
}

impl Envelope {
    pub fn new(common: Arc<Common>) -> Self {
        let mut this =
            Self { common, clock: Clock::local(), is_live: false, interface: Vec::new(), ending: Vec::new() };
        this.render_ending(None);
        this
    }

    pub fn set_source(&mut self, source: &Source) {
        self.interface.clear();
        self.is_live = matches!(source, Source::Interface(_));
        match source {
            Source::File(name) => self.render_ending(Some(name)),
            Source::Interface(name) => Record::members(&mut self.interface).text("in_iface", name),
        }
    }

    fn render_ending(&mut self, file: Option<&str>) {
        self.ending.clear();
        let mut out = Record::members(&mut self.ending);
        let Common { host, version, pcap_file, .. } = &*self.common;
        let file = file.filter(|_| *pcap_file);
        for (key, value) in
            [("suricata_version", version.as_deref()), ("host", host.as_deref()), ("pcap_filename", file)]
        {
            value.into_iter().for_each(|value| out.text(key, value));
        }
    }

    /// Any record: its time, what `body` writes, and the log's own members.
    #[inline]
    pub fn line(&mut self, buffer: &mut Vec<u8>, time: Timestamp, body: impl FnOnce(&mut Record<'_>, &mut Self)) {
        if !self.common.prefix.is_empty() {
            buffer.extend_from_slice(self.common.prefix.as_bytes());
        }
        Record::line(buffer, |out| {
            out.time("timestamp", time, &mut self.clock);
            body(out, self);
            if !self.ending.is_empty() {
                out.raw(&self.ending);
            }
        });
    }

    /// A record written on a packet.
    #[inline]
    pub fn on_packet(
        &mut self,
        buffer: &mut Vec<u8>,
        heading: &Heading<'_>,
        body: impl FnOnce(&mut Record<'_>, &mut Self),
    ) {
        self.line(buffer, heading.packet.packet.time, |out, this| {
            this.write_heading(out, heading);
            body(out, this);
        });
    }

    fn write_heading(&self, out: &mut Record<'_>, heading: &Heading<'_>) {
        let view = heading.packet;
        self.write_ids(out, view.flow);
        if let Some(number) = self.packet_number(view) {
            out.number("pcap_cnt", number);
        }
        out.word("event_type", heading.event_type);
        write_vlans(out, view.flow.filter(|_| view.pseudo.is_some()).map_or(&view.packet.vlans, |flow| &flow.vlans));
        if let Some(tuple) = &heading.tuple {
            write_endpoints(out, tuple, tuple.has_ports());
            write_protocol(out, tuple);
            write_ip_version(out, tuple);
            if let Some((kind, code)) = view.icmp() {
                out.number("icmp_type", kind);
                out.number("icmp_code", code);
            }
        }
        match (view.pseudo, view.packet.origin) {
            (None, origin) => out.word("pkt_src", origin.name()),
            (Some(Pseudo::FlowTimeout), _) => out.word("pkt_src", "stream (flow timeout)"),
            (Some(Pseudo::Flush), _) => out.word("pkt_src", "stream (detect/log)"),
        }
        self.write_variables(out, view.flow, heading.variables);
        if self.common.ethernet {
            write_packet_macs(out, view, heading.direction);
        }
        self.write_community_id(out, view.flow);
    }

    /// A packet's place in its capture file.
    pub fn packet_number(&self, view: &PacketView<'_>) -> Option<u64> {
        view.real().filter(|packet| packet.origin == Origin::Wire && !self.is_live).map(|packet| packet.number)
    }

    pub fn is_live(&self) -> bool {
        self.is_live
    }

    #[inline]
    pub fn write_ids(&self, out: &mut Record<'_>, flow: Option<&FlowView<'_>>) {
        if let Some(flow) = flow {
            out.number("flow_id", flow.id);
            if let Some(parent) = flow.parent() {
                out.number("parent_id", parent);
            }
        }
        if self.is_live {
            out.raw(&self.interface);
        }
    }

    /// The variables, hardware addresses and community id of a record about a whole flow.
    #[inline]
    pub fn write_flow_options(&self, out: &mut Record<'_>, flow: &FlowView<'_>, direction: Direction) {
        self.write_variables(out, Some(flow), None);
        if self.common.ethernet && !flow.macs(direction).is_empty() {
            out.object("ether", |out| {
                for (key, direction) in [("dest_macs", direction.opposite()), ("src_macs", direction)] {
                    out.array(key, |out| flow.macs(direction).iter().for_each(|mac| out.colon_hex("", mac)));
                }
            });
        }
        self.write_community_id(out, Some(flow));
    }

    #[inline]
    fn write_variables(&self, out: &mut Record<'_>, flow: Option<&FlowView<'_>>, of_packet: Option<&Variables>) {
        let of_flow = flow.and_then(|flow| flow.rules.variables()).filter(|variables| !variables.is_empty());
        let of_packet = of_packet.filter(|variables| !variables.is_empty());
        if (of_flow.is_some() || of_packet.is_some()) && self.common.metadata {
            let none = Variables::default();
            variables::write(out, of_flow.unwrap_or(&none), of_packet.unwrap_or(&none));
        }
    }

    #[inline]
    fn write_community_id(&self, out: &mut Record<'_>, flow: Option<&FlowView<'_>>) {
        if let Some((seed, flow)) = self.common.community_seed.zip(flow) {
            out.text("community_id", community::id(flow, seed));
        }
    }
}

fn write_packet_macs(out: &mut Record<'_>, view: &PacketView<'_>, direction: Direction) {
    let mut write = |ether_type: Option<u16>, src: &[u8; 6], dst: &[u8; 6]| {
        out.object("ether", |out| {
            ether_type.into_iter().for_each(|ether_type| out.number("ether_type", ether_type));
            out.colon_hex("src_mac", src);
            out.colon_hex("dest_mac", dst);
        });
    };
    if let Some(ethernet) = view.real().and_then(|packet| packet.ethernet) {
        let (src, dst) = (ethernet.src(), ethernet.dst());
        let (src, dst) = if direction == view.direction { (src, dst) } else { (dst, src) };
        write(Some(ethernet.ether_type()), &src, &dst);
    } else if let Some(flow) = view.flow
        && let ([src, ..], [dst, ..]) = (flow.macs(Direction::ToServer), flow.macs(Direction::ToClient))
    {
        // With no frame to go by, Suricata puts the client first whatever the direction.
        write(None, src, dst);
    }
}

#[inline]
pub fn write_vlans(out: &mut Record<'_>, vlans: &Vlans) {
    if !vlans.as_slice().is_empty() {
        out.array("vlan", |out| vlans.as_slice().iter().for_each(|&id| out.number("", id)));
    }
}

pub fn write_endpoints(out: &mut Record<'_>, tuple: &Tuple, with_ports: bool) {
    out.address("src_ip", tuple.src);
    if with_ports {
        out.number("src_port", tuple.src_port);
    }
    out.address("dest_ip", tuple.dst);
    if with_ports {
        out.number("dest_port", tuple.dst_port);
    }
}

#[inline]
pub fn write_protocol(out: &mut Record<'_>, tuple: &Tuple) {
    match tuple.protocol_name() {
        Some(name) => out.word("proto", name),
        None => out.display("proto", format_args!("{:03}", tuple.protocol)),
    }
}

#[inline]
pub fn write_ip_version(out: &mut Record<'_>, tuple: &Tuple) {
    out.raw(if tuple.src.is_ipv4() { b"\"ip_v\":4," } else { b"\"ip_v\":6," });
}

#[inline]
pub fn write_direction(out: &mut Record<'_>, direction: Direction) {
    out.word("direction", if direction == Direction::ToServer { "to_server" } else { "to_client" });
}
