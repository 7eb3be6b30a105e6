//! What went uninspected in a run, why, and what to do about it.

use engine::run::Totals;
use protocols::Options;

use crate::text::counted;

/// Counters, what they count, what became of it, and the remedy.
type BlindSpot = (&'static [&'static str], &'static str, &'static str, &'static str);

#[rustfmt::skip]
const BLIND_SPOTS: &[BlindSpot] = &[
    (&["tcp.invalid_checksum"], "packet", "with a bad checksum stayed out of TCP streams",
        "if the capture was taken on a host that sent them, use -k none"),
    (&["decoder.truncated"], "packet", "lost bytes to the capture's length limit",
        "capture whole packets, as with tcpdump -s 0"),
    (&["decoder.invalid"], "packet", "could not be decoded",
        "the decoder.event counters in the stats say why"),
    (&["tcp.no_session"], "TCP segment", "had no handshake and went unparsed",
        "use --set stream.midstream=yes, and stream.async-oneside=yes if one direction is missing"),
    (&["flow.tunnel_split"], "flow", "took several tunnels and reached more than one worker",
        "use --set threading.tunnel-hosts=inner, or --runmode single if the tunnels are fragmented"),
    (&["tcp.reassembly_gap"], "gap", "in TCP streams hid data",
        "the capture lacks packets; look for drops where it was taken"),
    (&["tcp.stream_depth_reached"], "TCP stream", "went past the reassembly depth",
        "to inspect the rest, use --set stream.reassembly.depth=0"),
    (&["tcp.insert_data_normal_fail"], "TCP segment", "fell in a stream too scattered to hold more",
        "raise stream.reassembly.max-regions"),
    (&["flow.memcap", "flow.get_used"], "flow", "did not fit in the flow table",
        "raise flow.memcap"),
    (&["tcp.ssn_memcap_drop"], "TCP connection", "did not fit in memory",
        "raise stream.memcap"),
    (&["tcp.segment_memcap_drop"], "TCP segment", "did not fit in memory",
        "raise stream.reassembly.memcap"),
    (&["tcp.reassembly_shed"], "TCP connection", "held the most data when memory ran short, and had only raw inspection from there",
        "raise stream.reassembly.memcap"),
    (&["app_layer.memcap"], "flow", "held the most protocol state when memory ran short, and lost it",
        "raise app-layer.memcap, or the protocol's own memcap"),
    (&["defrag.max_*_reached", "defrag.tracker_hard_reuse"], "fragmented datagram", "did not fit in memory",
        "raise defrag.memcap, defrag.trackers or defrag.max-frags"),
    (&["app_layer.error.*.parser"], "flow", "broke the rules of a protocol and had only raw inspection from there",
        "the app_layer.error counters in the stats name the protocols"),
    (&["detect.alert_queue_overflow"], "alert", "came on a packet that had too many to log",
        "raise packet-alert-max"),
    (&["detect.limit_reached"], "rule evaluation", "took too many steps and counted as no match",
        "raise detect.inspection-recursion-limit and pcre.match-limit"),
    (&["detect.state_refused"], "threshold, bit or dataset value", "could not be kept",
        "raise detect.thresholds.memcap or the set's memcap, and check that its file can be written"),
    (&["detect.lua.errors"], "call", "of a script ended in an error",
        "the warnings above give the lines"),
    (&["detect.lua.evicted"], "value", "did not fit in a script's table or counter",
        "raise the table's size"),
    (&["behaviour.evicted"], "count", "of a host's behaviour did not fit in memory",
        "raise behaviour.max-keys"),
    (&["engine.panics"], "flow", "met a fault in lapwing",
        "please report it, with the capture if you can"),
];

pub fn find(totals: &Totals, options: &dyn Options) -> Vec<String> {
    let mut warnings = Vec::new();
    for (counters, noun, fate, remedy) in BLIND_SPOTS {
        let count: u64 = counters.iter().map(|counter| totals.count(counter)).sum();
        if count > 0 {
            warnings.push(format!("{} {fate}: {remedy}", counted(count, noun)));
        }
    }
    let home_net = options.list("vars.address-groups.HOME_NET").join(",");
    if !home_net.is_empty() && totals.count("flow.total") > 0 && totals.count("flow.home_net") == 0 {
        warnings.push(format!(
            "no address was inside HOME_NET, {home_net}, so rules that name it could not match: \
             use --set vars.address-groups.HOME_NET=NETWORKS"
        ));
    }
    warnings
}
