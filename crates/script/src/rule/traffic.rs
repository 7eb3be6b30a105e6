//! The packet, its flow, and the rule that has matched them.

use flow::Direction::{ToClient, ToServer};
use protocols::Clock;
use protocols::session::AppProto;
use rules::Action;
use wire::{Address, Packet, Timestamp, Transport};

use super::call::{Call, Class, Returned};
use crate::common::address_text;

pub const PACKET: Class = Class {
    missing: |_| None,
    methods: &[
        ("timestamp", |call| call.give((call.scene.packet.time.seconds(), call.scene.packet.time.microseconds()))),
        ("timestring_legacy", |call| legacy_time(call, call.scene.packet.time)),
        ("timestring_iso8601", |call| iso_time(call, call.scene.packet.time)),
        ("tuple", |call| {
            let packet = call.scene.packet;
            match packet.is_ip() || call.scene.flow.is_some() {
                true => tuple(call, [packet.src, packet.dst], packet.protocol, selectors(packet)),
                false => call.give(0),
            }
        }),
        ("sp", |call| port(call, call.scene.packet.src_port)),
        ("dp", |call| port(call, call.scene.packet.dst_port)),
        ("payload", |call| call.give_bytes(Some(call.scene.packet.payload))),
        ("packet", |call| call.give_bytes(Some(call.scene.packet.data))),
        ("pcap_cnt", |call| call.give(call.scene.packet.number)),
    ],
};

pub const FLOW: Class = Class {
    missing: |scene| scene.flow.is_none().then_some("the packet has no flow"),
    methods: &[
        ("id", |call| call.give(call.flow()?.id)),
        ("timestamps", |call| {
            let (start, last) = (call.flow()?.start, call.flow()?.last);
            call.give((start.seconds(), last.seconds(), start.microseconds(), last.microseconds()))
        }),
        ("timestring_legacy", |call| legacy_time(call, call.flow()?.start)),
        ("timestring_iso8601", |call| iso_time(call, call.flow()?.start)),
        ("tuple", |call| {
            let flow = call.flow()?;
            let (client, server) = (flow.client(), flow.server());
            let message = flow.icmp().map(|icmp| [icmp[ToServer].kind, icmp[ToServer].code].map(u16::from));
            tuple(
                call,
                [client.address, server.address],
                flow.protocol(),
                message.unwrap_or([client.port, server.port]),
            )
        }),
        ("app_layer_proto", |call| {
            let (now, each, original) = call.scene.apps;
            let expected = if original == AppProto::Unknown { original } else { now };
            call.give((now.name(), each[ToServer].name(), each[ToClient].name(), original.name(), expected.name()))
        }),
        ("has_alerts", |call| call.give(call.scene.state.alerted)),
        ("stats", |call| {
            let [up, down] = call.flow()?.totals.0;
            call.give((up.packets, up.bytes, down.packets, down.bytes))
        }),
    ],
};

pub const RULE: Class = Class {
    missing: |_| None,
    methods: &[
        ("sid", |call| call.give(call.scene.rule.description.sid)),
        ("gid", |call| call.give(call.scene.rule.description.gid)),
        ("rev", |call| call.give(call.scene.rule.description.rev)),
        ("msg", |call| call.give(&*call.scene.rule.description.message)),
        ("priority", |call| call.give(call.scene.rule.description.priority)),
        ("class_description", |call| {
            call.give(call.scene.rule.description.class.as_ref().map_or("", |class| &class.text))
        }),
        ("action", |call| {
            call.give(match call.scene.rule.action {
                Action::Alert | Action::Log => "alert",
                Action::Pass => "pass",
                Action::Config => "config",
                Action::Drop => "drop",
                Action::RejectSource | Action::RejectDestination | Action::RejectBoth => "reject",
            })
        }),
    ],
};

fn iso_time(call: &Call<'_, '_>, time: Timestamp) -> Returned {
    call.give_bytes(Some(&Clock::local().format(time)))
}

fn legacy_time(call: &Call<'_, '_>, time: Timestamp) -> Returned {
    let mut text = Vec::new();
    output::write_legacy_time(time, &mut Clock::local(), &mut text);
    call.give_bytes(Some(&text))
}

/// The ports, or ICMP's type and code.
fn selectors(packet: &Packet<'_>) -> [u16; 2] {
    match packet.transport {
        Transport::Icmpv4(icmp) => [icmp.kind(), icmp.code()].map(u16::from),
        Transport::Icmpv6(icmp) => [icmp.kind(), icmp.code()].map(u16::from),
        _ => [packet.src_port, packet.dst_port],
    }
}

fn tuple(call: &Call<'_, '_>, [src, dst]: [Address; 2], protocol: u8, [first, second]: [u16; 2]) -> Returned {
    let text = |address| address_text(call.lua, address);
    call.give((if src.is_ipv4() { 4 } else { 6 }, text(src)?, text(dst)?, protocol, first, second))
}

fn port(call: &Call<'_, '_>, port: u16) -> Returned {
    use wire::protocol::{SCTP, TCP, UDP};
    call.give_or([TCP, UDP, SCTP].contains(&call.scene.packet.protocol).then_some(port), "the packet has no ports")
}
