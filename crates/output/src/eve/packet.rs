//! Records and members that describe one packet: `drop`, `arp`, its bytes and its verdict.

use detect::Verdict;
use protocols::{BadOption, Options, Record};
use rules::Action;
use wire::{LinkType, Network, Packet, Transport, protocol, tcp_flags};

use super::envelope::{Heading, write_direction};
use super::lines::Lines;
use super::matched;
use crate::{Environment, FlowView, Inspected, PacketView};

/// The `packet` and `packet_info` members.
pub fn write_bytes(out: &mut Record<'_>, view: &PacketView<'_>, limit: usize) {
    let stand_in = view.pseudo.and(view.tuple()).map(|tuple| tuple.segment(&[]));
    let (link, data) = stand_in.as_ref().map_or((view.packet.link, view.packet.data), |data| (LinkType::RAW, data));
    out.base64("packet", &data[..data.len().min(limit)]);
    out.object("packet_info", |out| {
        out.number("linktype", link.0);
        link.name().into_iter().for_each(|name| out.word("linktype_name", name));
    });
}

pub fn write_verdict(out: &mut Record<'_>, view: &PacketView<'_>, inspected: &Inspected<'_>, inline: bool) {
    let Verdict { pass, drop, reject_source, reject_destination, .. } = inspected.findings.verdict;
    out.object("verdict", |out| {
        let is_dropped = inline && (drop || reject_source || reject_destination || inspected.drop_reason.is_some());
        out.word(
            "action",
            if is_dropped {
                "drop"
            } else if pass {
                "pass"
            } else {
                "alert"
            },
        );
        let target = match (reject_source, reject_destination) {
            (false, false) => return,
            (true, true) => "both",
            (true, false) => "to_client",
            (false, true) => "to_server",
        };
        out.word("reject-target", target);
        let is_tcp = view.tuple().is_some_and(|tuple| tuple.protocol == protocol::TCP);
        out.array("reject", |out| out.word("", if is_tcp { "tcp-reset" } else { "icmp-prohib" }));
    });
}

pub struct DropStyle {
    alerts: bool,
    /// Log every dropped packet, not only those that rules match and the first each way of a dropped flow.
    all: bool,
    verdict: bool,
    inline: bool,
    dry_run: bool,
}

impl DropStyle {
    /// For a log that asks for no drop records, though they are what a dry run is for.
    pub const OF_DRY_RUN: Self = Self { alerts: true, all: true, verdict: true, inline: false, dry_run: true };

    pub fn read(options: &dyn Options, environment: &Environment) -> Result<Self, BadOption> {
        Ok(Self {
            alerts: options.flag("alerts", false)?,
            all: options.choice("flows", &[("start", false), ("all", true)], false)?,
            verdict: options.flag("verdict", false)?,
            inline: environment.inline,
            dry_run: environment.dry_run,
        })
    }
}

pub fn write_drop(
    lines: &mut Lines,
    style: &DropStyle,
    view: &PacketView<'_>,
    inspected: &Inspected<'_>,
    reason: &'static str,
) {
    let Some(packet) = view.real().filter(|_| style.inline || style.dry_run) else { return };
    let starts_flow_drop = |flow: &FlowView<'_>| flow.rules.verdict.drop && inspected.is_first_drop;
    let is_by_rule = inspected.findings.dropped_by.is_some();
    if !(style.all || is_by_rule || view.flow.is_none_or(starts_flow_drop)) {
        return;
    }
    lines.write(Heading::new("drop", view), |out, _| {
        if view.flow.is_some() {
            write_direction(out, view.direction);
        }
        out.object("drop", |out| {
            write_headers(out, packet);
            out.word("reason", reason);
            if style.dry_run {
                out.flag("dry_run", true);
            }
        });
        if style.verdict {
            write_verdict(out, view, inspected, true);
        }
        if let Some(alert) = inspected.findings.dropped_by.as_ref().filter(|_| style.alerts)
            && let Some(signature) = inspected.signatures.get(alert.rule as usize)
        {
            matched::write_transaction_id(out, alert);
            out.object("alert", |out| {
                matched::write_action(out, Action::Drop, style.inline);
                matched::write_identity(out, &signature.description);
            });
        }
    });
}

/// The fields of the IP and transport headers.
pub fn write_headers(out: &mut Record<'_>, packet: &Packet<'_>) {
    match packet.network {
        Network::Ipv4(ip) => {
            out.number("len", ip.total_length());
            out.number("tos", ip.tos());
            out.number("ttl", ip.ttl());
            out.number("ipid", ip.id());
        }
        Network::Ipv6(ip) => {
            out.number("len", ip.payload_length());
            out.number("tc", ip.traffic_class());
            out.number("hoplimit", ip.hop_limit());
            out.number("flowlbl", ip.flow_label());
        }
        Network::Arp(_) | Network::None => {}
    }
    match packet.transport {
        Transport::Icmpv4(icmp) => {
            // Suricata shows these with their bytes swapped.
            out.number("icmp_id", icmp.id().unwrap_or(0).swap_bytes());
            out.number("icmp_seq", icmp.seq().unwrap_or(0).swap_bytes());
        }
        Transport::Udp(udp) => out.number("udplen", udp.length()),
        Transport::Tcp(tcp) => {
            use tcp_flags::{ACK, FIN, PSH, RST, SYN, URG};
            out.number("tcpseq", tcp.seq());
            out.number("tcpack", tcp.ack());
            out.number("tcpwin", tcp.window());
            for (flag, name) in [(SYN, "syn"), (ACK, "ack"), (PSH, "psh"), (RST, "rst"), (URG, "urg"), (FIN, "fin")] {
                out.flag(name, tcp.flags() & flag != 0);
            }
            out.number("tcpres", tcp.reserved());
            out.number("tcpurgp", tcp.urgent_pointer());
        }
        Transport::Icmpv6(_) | Transport::Sctp(_) | Transport::Esp(_) | Transport::None => {}
    }
}

pub fn write_arp(lines: &mut Lines, view: &PacketView<'_>) {
    const OPCODES: [&str; 4] = ["request", "reply", "request_reverse", "reply_reverse"];
    let Some(Network::Arp(arp)) = view.real().map(|packet| packet.network) else { return };
    lines.write(Heading::new("arp", view), |out, _| {
        out.object("arp", |out| {
            out.word("hw_type", "ethernet");
            out.word("proto_type", "ipv4");
            out.word("opcode", OPCODES.get(usize::from(arp.opcode()).wrapping_sub(1)).unwrap_or(&"unknown"));
            out.colon_hex("src_mac", &arp.src_mac());
            out.address("src_ip", arp.src());
            out.colon_hex("dest_mac", &arp.dst_mac());
            out.address("dest_ip", arp.dst());
        });
    });
}
