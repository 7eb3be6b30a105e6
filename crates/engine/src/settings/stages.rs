//! Each stage's plain settings, read from the tree. An unset key has the value that it has in
//! Suricata, which is not always the one in Suricata's stock file.

use std::sync::Arc;

use behaviour::HomeNet;
use flow::defrag::DefragSettings;
use flow::tcp::{TcpSettings, UrgentPolicy};
use flow::{
    Direction, Exception, ExceptionPolicies, ExceptionPolicy, FlowSettings, FlowTimeouts, HostTable, OsPolicies,
    OsPolicy, PerDirection, Timeouts,
};
use output::TrafficLogs;
use protocols::{BadOption, Options, parse_flag, parse_size};
use rules::Variables;
use wire::DecodeSettings;

use super::Settings;
use crate::Request;
use crate::worker::{ChecksumChecks, ChecksumSample, Shunt, WorkerSettings};

pub(crate) fn worker(settings: &Settings, request: &Request) -> Result<WorkerSettings, BadOption> {
    let options = settings.options();
    let variables = variables(options);
    let prefix = options.text("stats.decoder-events-prefix").unwrap_or("decoder.event");
    let exceptions = exception_policies(options, request.prevention)?;
    let keeps_oldest = request.prevention && exceptions.get(Exception::DefragMemcap).drops();
    Ok(WorkerSettings {
        decode: decode(options, &variables)?,
        defrag: DefragSettings { inline: request.prevention, keeps_oldest, ..defrag(options)? },
        flow: flow(options)?,
        tcp: tcp(options, request.prevention)?,
        sessions_memcap: options
            .text("app-layer.memcap")
            .map(|_| memcap(options, "app-layer.memcap", 0))
            .transpose()?,
        exceptions,
        checksums: checksums(options, settings.is_built_in())?,
        checksum_sample: ChecksumSample::default(),
        prevention: request.prevention,
        dry_run: request.dry_run,
        shunt: shunt(options)?,
        home_net: home_net(options, &variables)?,
        count_stream_events: options.flag("stats.stream-events", false)?,
        decoder_events_prefix: options.flag("stats.decoder-events", true)?.then(|| prefix.to_owned()),
        tally: request.tally,
        live: request.live,
    })
}

pub(crate) fn variables(options: &dyn Options) -> Variables {
    let group = |group: &str| {
        let value = |name: &str| match options.list(&format!("{group}.{name}"))[..] {
            [one] => one.to_owned(),
            // Without quotes, YAML takes `[a, b]` for a list of its own.
            ref several => format!("[{}]", several.join(",")),
        };
        options.children(group).into_iter().map(|name| (name.clone(), value(&name))).collect()
    };
    Variables { addresses: group("vars.address-groups"), ports: group("vars.port-groups") }
}

pub(crate) fn home_net(options: &dyn Options, variables: &Variables) -> Result<Option<HomeNet>, BadOption> {
    let Some(list) = variables.addresses.get("HOME_NET") else { return Ok(None) };
    let bad = |fault| options.bad("vars.address-groups.HOME_NET", &format!("a list of networks ({fault})"));
    let set = variables.address_set(list).map_err(|fault| BadOption { found: list.clone(), ..bad(fault) })?;
    Ok(Some(Arc::new(move |address| set.contains(address.to_ip()))))
}

fn decode(options: &dyn Options, variables: &Variables) -> Result<DecodeSettings, BadOption> {
    let stock = DecodeSettings::default();
    // `None` leaves the tunnel on its usual ports.
    let ports = |tunnel: &str| {
        let key = format!("decoder.{tunnel}.ports");
        if !options.flag(&format!("decoder.{tunnel}.enabled"), true)? {
            return Ok(Some(Vec::new()));
        }
        let Some(list) = options.text(&key) else { return Ok(None) };
        let set = variables.port_set(list).map_err(|fault| options.bad(&key, &format!("a list of ports ({fault})")))?;
        Ok((!set.is_any()).then(|| set.ranges().iter().flat_map(|&(first, last)| first..=last).collect()))
    };
    Ok(DecodeSettings {
        teredo_ports: ports("teredo")?,
        vxlan_ports: ports("vxlan")?.unwrap_or(stock.vxlan_ports),
        geneve_ports: ports("geneve")?.unwrap_or(stock.geneve_ports),
        more_tunnels: options.flag("decoder.more-tunnels", options.flag("zeek-logs.enabled", false)?)?,
        max_layers: options.size("decoder.max-layers", stock.max_layers)?,
    })
}

fn checksums(options: &dyn Options, is_built_in: bool) -> Result<ChecksumChecks, BadOption> {
    let of_files = flag_or_auto(options, "pcap-file.checksum-checks")?;
    Ok(match (options.flag("stream.checksum-validation", true)?, of_files) {
        (false, _) | (_, Some(false)) => ChecksumChecks::None,
        (true, Some(true)) => ChecksumChecks::All,
        (true, None) if is_built_in => ChecksumChecks::AcceptOffloaded,
        (true, None) => ChecksumChecks::Auto,
    })
}

/// A setting that is `yes`, `no` or `auto`. `None` is `auto` or unset.
fn flag_or_auto(options: &dyn Options, key: &str) -> Result<Option<bool>, BadOption> {
    let parse = |text: &str| if text.eq_ignore_ascii_case("auto") { Some(None) } else { parse_flag(text).map(Some) };
    Ok(options.parsed(key, "yes, no or auto", parse)?.flatten())
}

/// A memory cap, where 0 lifts it.
pub(super) fn memcap(options: &dyn Options, key: &str, default: u64) -> Result<u64, BadOption> {
    options.size(key, default).map(|cap| if cap == 0 { u64::MAX } else { cap })
}

fn flow(options: &dyn Options) -> Result<FlowSettings, BadOption> {
    let stock = FlowSettings::default();
    let percentage = |text: &str| text.parse().ok().filter(|number| (1..=100).contains(number));
    let recovery = options.parsed("flow.emergency-recovery", "a percentage from 1 to 100", percentage)?;
    // Zeek's logs more than double what a flow takes, and should not lower the number that fit by default.
    let (kept_elsewhere, factor) =
        if options.flag("zeek-logs.enabled", false)? { (TrafficLogs::BYTES_PER_FLOW, 3) } else { (0, 1) };
    Ok(FlowSettings {
        memcap: memcap(options, "flow.memcap", factor * stock.memcap)?,
        kept_elsewhere,
        emergency_recovery: recovery.unwrap_or(stock.emergency_recovery),
        timeouts: timeouts(options, "", stock.timeouts.default, 10)?,
        emergency_timeouts: timeouts(options, "emergency-", stock.emergency_timeouts.default, 5)?,
        track_vlans: options.flag("vlan.use-for-tracking", stock.track_vlans)?,
        track_tunnel_depth: options.flag("decoder.recursion-level.use-for-tracking", stock.track_tunnel_depth)?,
    })
}

fn shunt(options: &dyn Options) -> Result<Option<Shunt>, BadOption> {
    let (packets, bytes) = (memcap(options, "flow.shunt.packets", 0)?, memcap(options, "flow.shunt.bytes", 0)?);
    Ok((packets.min(bytes) < u64::MAX).then_some(Shunt { packets, bytes }))
}

fn timeouts(options: &dyn Options, prefix: &str, unset: Timeouts, tcp_closed: u32) -> Result<FlowTimeouts, BadOption> {
    let read = |protocol: &str, unset: Timeouts| {
        let seconds =
            |state: &str, unset| seconds(options, &format!("flow-timeouts.{protocol}.{prefix}{state}"), unset);
        Ok(Timeouts {
            new: seconds("new", unset.new)?,
            established: seconds("established", unset.established)?,
            closed: seconds("closed", unset.closed)?,
            bypassed: seconds("bypassed", unset.bypassed)?,
        })
    };
    Ok(FlowTimeouts {
        tcp: read("tcp", Timeouts { closed: tcp_closed, ..unset })?,
        udp: read("udp", unset)?,
        icmp: read("icmp", unset)?,
        default: read("default", unset)?,
    })
}

pub(crate) fn seconds(options: &dyn Options, key: &str, default: u32) -> Result<u32, BadOption> {
    Ok(options.parsed(key, "a whole number of seconds", |text| text.parse().ok())?.unwrap_or(default))
}

fn tcp(options: &dyn Options, is_ips: bool) -> Result<TcpSettings, BadOption> {
    let stock = TcpSettings::default();
    let chunk_size = |key: &str, direction: Direction| {
        let size = |text: &str| u16::try_from(parse_size(text)?).ok().filter(|&size| size > 0);
        Ok(options.parsed(key, "a size from 1 to 65535", size)?.unwrap_or(stock.chunk_size[direction]))
    };
    let at_limit: Vec<_> = UrgentPolicy::NAMES.into_iter().filter(|name| name.1 != UrgentPolicy::OutOfBand).collect();
    Ok(TcpSettings {
        memcap: memcap(options, "stream.memcap", stock.memcap)?,
        reassembly_memcap: memcap(options, "stream.reassembly.memcap", stock.reassembly_memcap)?,
        midstream: options.flag("stream.midstream", stock.midstream)?,
        async_oneside: options.flag("stream.async-oneside", stock.async_oneside)?,
        inline: flag_or_auto(options, "stream.inline")?.unwrap_or(is_ips),
        drop_invalid: options.flag("stream.drop-invalid", stock.drop_invalid)?,
        bypass: options.flag("stream.bypass", stock.bypass)?,
        liberal_timestamps: options.flag("stream.liberal-timestamps", stock.liberal_timestamps)?,
        max_syn_queued: options.size("stream.max-syn-queued", stock.max_syn_queued)?,
        max_synack_queued: options.size("stream.max-synack-queued", stock.max_synack_queued)?,
        depth: options.size("stream.reassembly.depth", 0)?,
        chunk_size: PerDirection::new(
            chunk_size("stream.reassembly.toserver-chunk-size", Direction::ToServer)?,
            chunk_size("stream.reassembly.toclient-chunk-size", Direction::ToClient)?,
        ),
        raw: options.flag("stream.reassembly.raw", stock.raw)?,
        max_regions: options.size("stream.reassembly.max-regions", stock.max_regions)?,
        urgent: options.choice("stream.reassembly.urgent.policy", &UrgentPolicy::NAMES, stock.urgent)?,
        urgent_limit: options.choice("stream.reassembly.urgent.oob-limit-policy", &at_limit, stock.urgent_limit)?,
        os_policies: os_policies(options)?,
        ..stock
    })
}

fn defrag(options: &dyn Options) -> Result<DefragSettings, BadOption> {
    let stock = DefragSettings::default();
    let timeout = seconds(options, "defrag.timeout", stock.timeout)?;
    let mut host_timeouts = HostTable::default();
    for item in options.children("defrag.host-config") {
        for name in options.children(&format!("defrag.host-config.{item}")) {
            let group = format!("defrag.host-config.{item}.{name}");
            let timeout = seconds(options, &format!("{group}.timeout"), timeout)?;
            add_networks(options, &format!("{group}.address"), &mut host_timeouts, timeout)?;
        }
    }
    Ok(DefragSettings {
        memcap: usize::try_from(memcap(options, "defrag.memcap", stock.memcap as u64)?).unwrap_or(usize::MAX),
        trackers: options.size("defrag.trackers", stock.trackers)?,
        max_fragments: options.size("defrag.max-frags", stock.max_fragments)?,
        timeout,
        host_timeouts,
        policies: os_policies(options)?,
        use_vlans: options.flag("vlan.use-for-tracking", stock.use_vlans)?,
        ..stock
    })
}

fn os_policies(options: &dyn Options) -> Result<OsPolicies, BadOption> {
    let mut policies = OsPolicies::default();
    for name in options.children("host-os-policy") {
        if let Some(policy) = OsPolicy::from_name(&name) {
            add_networks(options, &format!("host-os-policy.{name}"), &mut policies, policy)?;
        }
    }
    Ok(policies)
}

fn add_networks<T: Copy>(
    options: &dyn Options,
    key: &str,
    table: &mut HostTable<T>,
    value: T,
) -> Result<(), BadOption> {
    for text in options.list(key) {
        let network = protocols::parse_network(text)
            .ok_or_else(|| BadOption { found: text.to_owned(), ..options.bad(key, "networks such as 10.0.0.0/8") })?;
        table.insert(network.addr(), network.prefix_len(), value);
    }
    Ok(())
}

/// Each exception takes its own setting, or else `exception-policy`. `auto` drops when lapwing
/// can drop, except that it never drops a flow that `stream.midstream` asks to be picked up.
fn exception_policies(options: &dyn Options, is_ips: bool) -> Result<ExceptionPolicies, BadOption> {
    use ExceptionPolicy::{DropFlow, DropPacket, Ignore, PassFlow, PassPacket};
    let names: Vec<_> =
        ExceptionPolicy::NAMES.iter().map(|&(name, policy)| (name, Some(policy))).chain([("auto", None)]).collect();
    let overall = options.choice("exception-policy", &names, None)?;
    let overall =
        overall.map(|policy| if !is_ips && matches!(policy, DropFlow | DropPacket) { Ignore } else { policy });
    let picks_up = options.flag("stream.midstream", false)?;
    let mut policies = ExceptionPolicies::default();
    for exception in Exception::ALL {
        let key = match exception {
            Exception::DefragMemcap => "defrag.memcap-policy",
            Exception::StreamMemcap => "stream.memcap-policy",
            Exception::ReassemblyMemcap => "stream.reassembly.memcap-policy",
            Exception::FlowMemcap => "flow.memcap-policy",
            Exception::Midstream => "stream.midstream-policy",
            Exception::AppLayerError => "app-layer.error-policy",
            Exception::AppLayerMemcap => "app-layer.memcap-policy",
        };
        let auto = if is_ips && !(exception == Exception::Midstream && picks_up) { DropFlow } else { Ignore };
        let policy = match options.choice(key, &names, overall)?.unwrap_or(auto) {
            DropFlow if !exception.allows(DropFlow) => DropPacket,
            PassFlow if !exception.allows(PassFlow) => PassPacket,
            DropPacket if exception == Exception::AppLayerMemcap => DropFlow,
            PassPacket if exception == Exception::AppLayerMemcap => Ignore,
            policy => policy,
        };
        policies.set(exception, policy);
    }
    check_midstream_policy(options, policies.get(Exception::Midstream), picks_up, is_ips)?;
    Ok(policies)
}

/// A policy that makes no sense here still applies, as in Suricata, unless errors are to be fatal.
fn check_midstream_policy(
    options: &dyn Options,
    policy: ExceptionPolicy,
    picks_up: bool,
    is_ips: bool,
) -> Result<(), BadOption> {
    const KEY: &str = "stream.midstream-policy";
    let is_fatal = options.flag("engine.init-failure-fatal", false)?;
    let expected = match policy {
        _ if options.text(KEY).is_none() => return Ok(()),
        ExceptionPolicy::Ignore | ExceptionPolicy::PassFlow => return Ok(()),
        _ if picks_up => "ignore or pass-flow, since stream.midstream is on",
        _ if !Exception::Midstream.allows(policy) => "a policy for the whole flow",
        ExceptionPolicy::DropFlow if !is_ips => "a policy that needs no dropping, since lapwing is not inline",
        _ => return Ok(()),
    };
    let fault = options.bad(KEY, expected);
    if is_fatal {
        return Err(fault);
    }
    log::warn!("{fault}");
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn unset_keys_have_suricatas_own_values() {
        let options = [("flow-timeouts.udp.emergency-new", "3"), ("stream.memcap", "0")];
        let (flow, tcp) = (flow(&options).unwrap(), tcp(&options, false).unwrap());
        assert_eq!(flow.timeouts.tcp, Timeouts { new: 30, established: 300, closed: 10, bypassed: 100 });
        assert_eq!(flow.emergency_timeouts.udp.new, 3);
        assert_eq!((tcp.depth, tcp.memcap, tcp.inline), (0, u64::MAX, false));
    }

    #[test]
    fn hosts_get_their_policy_and_timeout() {
        let options = [
            ("host-os-policy.windows.0", "0.0.0.0/0"),
            ("host-os-policy.linux.0", "10.0.0.0/8"),
            ("defrag.host-config.0.dmz.timeout", "5"),
            ("defrag.host-config.0.dmz.address.0", "::1"),
        ];
        let defrag = defrag(&options).unwrap();
        assert_eq!(defrag.policies.get("10.1.1.1".parse().unwrap()), Some(OsPolicy::Linux));
        assert_eq!(defrag.policies.get("11.1.1.1".parse().unwrap()), Some(OsPolicy::Windows));
        assert_eq!(defrag.host_timeouts.get("::1".parse().unwrap()), Some(5));
        assert_eq!(os_policies(&[("host-os-policy.bsd.0", "10.0.0.0/33")]).unwrap_err().found, "10.0.0.0/33");
    }

    #[test]
    fn exception_policies_depend_on_the_mode() {
        use ExceptionPolicy::{Bypass, DropFlow, DropPacket, Ignore};
        let read = |options: &dyn Options, is_ips| {
            let policies = exception_policies(options, is_ips).unwrap();
            [Exception::FlowMemcap, Exception::Midstream, Exception::AppLayerError].map(|kind| policies.get(kind))
        };
        assert_eq!(read(&[], false), [Ignore; 3]);
        assert_eq!(read(&[], true), [DropPacket, DropFlow, DropFlow]);
        assert_eq!(read(&[("stream.midstream", "yes")], true), [DropPacket, Ignore, DropFlow]);
        let options = [("exception-policy", "drop-flow"), ("app-layer.error-policy", "bypass")];
        assert_eq!(read(&options, false), [Ignore, Ignore, Bypass]);
    }

    #[test]
    fn a_midstream_policy_at_odds_with_the_mode_is_refused_when_errors_are_fatal() {
        let read = |fatal, is_ips| {
            exception_policies(
                &[("stream.midstream-policy", "drop-flow"), ("engine.init-failure-fatal", fatal)],
                is_ips,
            )
        };
        assert_eq!(read("yes", false).unwrap_err().found, "drop-flow");
        for policies in [read("no", false), read("yes", true)] {
            assert_eq!(policies.unwrap().get(Exception::Midstream), ExceptionPolicy::DropFlow);
        }
    }
}
