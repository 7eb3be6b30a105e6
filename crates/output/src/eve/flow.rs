//! `flow` and `netflow` records, and the summary of a flow in alerts.

use flow::tcp::TcpSession;
use flow::{Direction, Flow, FlowState, IcmpMessage, PerDirection, Totals};
use protocols::session::{AppProto, Apps};
use protocols::{Clock, Record};
use wire::{protocol, tcp_flags};

use super::envelope::{Envelope, write_endpoints, write_ip_version, write_protocol, write_vlans};
use super::lines::Lines;
use crate::tuple::Tuple;
use crate::{FlowEnd, FlowView};

use Direction::{ToClient, ToServer};

#[inline]
pub fn write_app_protocols(out: &mut Record<'_>, app: &Apps) {
    if let Some(name) = app.current.known_name() {
        out.word("app_proto", name);
    }
    let others = [
        ("app_proto_ts", app.each[ToServer]),
        ("app_proto_tc", app.each[ToClient]),
        ("app_proto_orig", app.original),
        ("app_proto_expected", app.expected),
    ];
    for (key, other) in others {
        if other != app.current && other != AppProto::Unknown {
            out.word(key, other.name());
        }
    }
}

fn write_traffic(out: &mut Record<'_>, traffic: &PerDirection<Totals>) {
    out.number("pkts_toserver", traffic[ToServer].packets);
    out.number("pkts_toclient", traffic[ToClient].packets);
    out.number("bytes_toserver", traffic[ToServer].bytes);
    out.number("bytes_toclient", traffic[ToClient].bytes);
}

/// The members that the `flow` object starts with.
pub fn write_progress(out: &mut Record<'_>, flow: &FlowView<'_>, clock: &mut Clock) {
    write_traffic(out, &flow.totals);
    if flow.state == FlowState::Bypassed {
        out.object("bypassed", |out| write_traffic(out, flow.in_kernel().unwrap_or(&PerDirection::default())));
    }
    out.time("start", flow.start, clock);
}

#[inline]
fn write_heading(
    out: &mut Record<'_>,
    envelope: &Envelope,
    event_type: &'static str,
    flow: &FlowView<'_>,
    tuple: &Tuple,
) {
    envelope.write_ids(out, Some(flow));
    out.word("event_type", event_type);
    write_vlans(out, &flow.vlans);
    write_endpoints(out, tuple, tuple.has_ports());
}

fn write_icmp(out: &mut Record<'_>, keys: [&str; 2], IcmpMessage { kind, code }: IcmpMessage) {
    out.number(keys[0], kind);
    out.number(keys[1], code);
}

#[inline]
fn write_end(out: &mut Record<'_>, flow: &Flow, clock: &mut Clock) {
    out.time("end", flow.last, clock);
    out.number("age", flow.last.seconds().saturating_sub(flow.start.seconds()));
}

pub fn write_flow(lines: &mut Lines, flow: &FlowView<'_>, end: &FlowEnd<'_>) {
    let tuple = Tuple::of_flow(flow, ToServer);
    let body = |out: &mut Record<'_>, envelope: &mut Envelope| {
        write_heading(out, envelope, "flow", flow, &tuple);
        write_ip_version(out, &tuple);
        write_protocol(out, &tuple);
        if let Some(icmp) = flow.icmp() {
            write_icmp(out, ["icmp_type", "icmp_code"], icmp[ToServer]);
            if flow.totals[ToClient].packets > 0 {
                write_icmp(out, ["response_icmp_type", "response_icmp_code"], icmp[ToClient]);
            }
        } else if let Some(spi) = flow.spi() {
            out.number("spi", spi);
        }
        write_app_protocols(out, &flow.app);
        out.object("flow", |out| {
            write_progress(out, flow, &mut envelope.clock);
            write_end(out, flow, &mut envelope.clock);
            write_outcome(out, flow, end);
        });
        envelope.write_flow_options(out, flow, ToServer);
        if tuple.protocol == protocol::TCP {
            out.object("tcp", |out| write_tcp(out, flow.tcp.as_deref()));
        }
    };
    lines.buffer.record(end.now, |out| lines.envelope.line(out, end.now, body));
}

#[inline]
fn write_outcome(out: &mut Record<'_>, flow: &FlowView<'_>, end: &FlowEnd<'_>) {
    if flow.emergency {
        out.flag("emergency", true);
    }
    out.word("state", flow.state.name());
    if flow.state == FlowState::Bypassed {
        out.word("bypass", if flow.in_kernel().is_some() { "capture" } else { "local" });
    }
    out.word("reason", end.reason.name());
    out.flag("alerted", flow.rules.alerted);
    if flow.rules.verdict.drop {
        out.word("action", "drop");
    } else if flow.rules.verdict.pass {
        out.word("action", "pass");
    }
    if flow.exceptions().next().is_some() {
        out.array("exception_policy", |out| {
            for exception in flow.exceptions() {
                out.object("", |out| {
                    out.word("target", exception.name());
                    out.word("policy", end.policies.get(exception).name());
                });
            }
        });
    }
    if end.transactions > 0 {
        out.number("tx_cnt", end.transactions);
    }
}

#[inline]
fn write_tcp(out: &mut Record<'_>, tcp: Option<&TcpSession>) {
    let [client, server] = Direction::BOTH.map(|direction| tcp.map_or(0, |tcp| tcp.flags(direction)));
    out.hex("tcp_flags", &[client | server]);
    out.hex("tcp_flags_ts", &[client]);
    out.hex("tcp_flags_tc", &[server]);
    write_flag_names(out, client | server);
    let Some(tcp) = tcp else { return };
    out.word("state", tcp.state().name());
    let (client, server) = (tcp.stream(ToServer), tcp.stream(ToClient));
    for (key, stream) in [("tc_gap", server), ("ts_gap", client)] {
        if stream.has_gap() {
            out.flag(key, true);
        }
    }
    out.number("ts_max_regions", client.max_regions());
    out.number("tc_max_regions", server.max_regions());
    for (key, stream) in [("ts_urgent_oob_data", client), ("tc_urgent_oob_data", server)] {
        if stream.urgent_bytes() > 0 {
            out.number(key, stream.urgent_bytes());
        }
    }
}

#[inline]
fn write_flag_names(out: &mut Record<'_>, flags: u8) {
    use tcp_flags::{ACK, CWR, ECE, FIN, PSH, RST, SYN, URG};
    let names = [
        (SYN, "syn"),
        (FIN, "fin"),
        (RST, "rst"),
        (PSH, "psh"),
        (ACK, "ack"),
        (URG, "urg"),
        (ECE, "ecn"),
        (CWR, "cwr"),
    ];
    for (flag, name) in names {
        if flags & flag != 0 {
            out.flag(name, true);
        }
    }
}

/// One record for each direction that carried packets.
pub fn write_netflows(lines: &mut Lines, flow: &FlowView<'_>, end: &FlowEnd<'_>) {
    for direction in Direction::BOTH.into_iter().filter(|&way| way == ToServer || flow.totals[way].packets > 0) {
        let tuple = Tuple::of_flow(flow, direction);
        let body = |out: &mut Record<'_>, envelope: &mut Envelope| {
            write_heading(out, envelope, "netflow", flow, &tuple);
            write_protocol(out, &tuple);
            if let Some(icmp) = flow.icmp() {
                write_icmp(out, ["icmp_type", "icmp_code"], icmp[direction]);
            } else if let Some(spi) = flow.spi() {
                out.number("spi", spi);
            }
            out.word("app_proto", flow.app.each[direction].known_name().unwrap_or(flow.app.current.name()));
            out.object("netflow", |out| {
                out.number("pkts", flow.totals[direction].packets);
                out.number("bytes", flow.totals[direction].bytes);
                out.time("start", flow.start, &mut envelope.clock);
                write_end(out, flow, &mut envelope.clock);
                out.number("min_ttl", flow.ttl[direction].0);
                out.number("max_ttl", flow.ttl[direction].1);
                if end.transactions > 0 {
                    out.number("tx_cnt", end.transactions);
                }
            });
            if tuple.protocol == protocol::TCP {
                let flags = flow.tcp.as_ref().map_or(0, |tcp| tcp.flags(direction));
                out.object("tcp", |out| {
                    out.hex("tcp_flags", &[flags]);
                    write_flag_names(out, flags);
                });
            }
            envelope.write_flow_options(out, flow, direction);
        };
        lines.buffer.record(end.now, |out| lines.envelope.line(out, end.now, body));
    }
}
