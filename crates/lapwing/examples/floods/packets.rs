//! Floods against the flow table, reassembly and the decoder.

use testkit::flags::SYN;
use testkit::{Capture, Side, dns, ip, tcp, udp};

use super::flood::Flood;
use super::flood::Script::{Fixed, Growing};

const CLIENT: &str = "10.0.0.0:40000";
const SERVER: &str = "192.0.2.1:80";

const REASSEMBLY: &[&str] = &["stream.reassembly.memcap"];
const SHED: &[&str] = &["tcp.reassembly_shed"];
const DEFRAG: &[&str] = &["defrag.tracker_hard_reuse", "defrag.max_trackers_reached", "defrag.max_frags_reached"];

/// Enough of [`IDLE`] to fill the buffers that any run has.
pub const IDLE_SIZE: u64 = 100_000;

/// Traffic of which next to nothing is kept.
pub const IDLE: Flood = Flood {
    name: "idle",
    caps: &[],
    counters: &[],
    cost: 1.0,
    script: Growing(|capture, steps| _ = capture.push_all((0..steps).map(|_| udp(CLIENT, SERVER, [0; 200])))),
};

pub const FLOODS: &[Flood] = &[
    Flood {
        name: "new TCP flows",
        caps: &["flow.memcap", "stream.memcap"],
        counters: &["flow.memcap"],
        cost: 1.0,
        script: Fixed(|capture| _ = capture.push(tcp(CLIENT, SERVER).flags(SYN))),
    },
    Flood {
        name: "new UDP flows",
        caps: &["flow.memcap"],
        counters: &["flow.memcap"],
        cost: 1.0,
        script: Fixed(|capture| _ = capture.push(udp(CLIENT, "192.0.2.1:9", "x"))),
    },
    Flood {
        name: "new flows with queries",
        caps: &["flow.memcap", "app-layer.memcap"],
        counters: &["flow.memcap", "app_layer.memcap"],
        cost: 4.0,
        script: Fixed(|capture| _ = capture.push(udp(CLIENT, "192.0.2.1:53", dns::query(1, "a.example", dns::A)))),
    },
    Flood {
        name: "new flows with variables",
        caps: &["flow.memcap", "app-layer.memcap"],
        counters: &["app_layer.memcap"],
        cost: 20.0,
        script: Fixed(|capture| _ = capture.push(udp(CLIENT, SERVER, format!("remember {:4000}", "")))),
    },
    Flood {
        name: "new hosts with thresholds",
        caps: &["detect.thresholds.memcap"],
        counters: &["detect.state_refused"],
        cost: 2.0,
        script: Fixed(|capture| _ = capture.push(udp(CLIENT, SERVER, "count"))),
    },
    Flood {
        name: "connections on the same ports",
        caps: &[],
        counters: &["flow.tcp_reuse"],
        cost: 4.0,
        script: Growing(|capture, steps| {
            for step in 0..steps {
                capture.tcp(CLIENT, SERVER).initial_seqs(step << 16, step << 17).handshake().reset(Side::Server);
            }
        }),
    },
    Flood {
        name: "first fragments",
        caps: &["defrag.memcap"],
        counters: DEFRAG,
        cost: 2.0,
        script: Fixed(|capture| _ = capture.push(udp(CLIENT, SERVER, "").fragment(0, true, [0; 8]))),
    },
    Flood {
        name: "large fragments",
        caps: &["defrag.memcap"],
        counters: DEFRAG,
        cost: 40.0,
        script: Fixed(|capture| {
            capture.push_all((1..6).map(|place| udp(CLIENT, SERVER, "").fragment(place * 8000, true, [0; 1400])));
        }),
    },
    Flood {
        name: "scattered fragments",
        caps: &["defrag.memcap"],
        counters: DEFRAG,
        cost: 2.0,
        script: Growing(|capture, steps| {
            let places = (0..steps.min(4000) as usize).rev();
            capture.push_all(places.map(|place| udp(CLIENT, SERVER, "").fragment(16 + place * 16, true, [0; 8])));
        }),
    },
    Flood {
        name: "data behind a gap",
        caps: REASSEMBLY,
        counters: SHED,
        cost: 15.0,
        script: Growing(|capture, steps| {
            let mut connection = capture.tcp(CLIENT, SERVER);
            connection.handshake().lose(Side::Client, 1);
            (0..steps).for_each(|_| _ = connection.send(Side::Client, [b'x'; 1400]));
        }),
    },
    Flood {
        name: "one byte behind a wide gap",
        caps: REASSEMBLY,
        counters: SHED,
        cost: 200.0,
        script: Fixed(|capture| _ = capture.tcp(CLIENT, SERVER).handshake().send_at(Side::Client, 60_000, "x")),
    },
    Flood {
        name: "a gap after every byte",
        caps: REASSEMBLY,
        counters: SHED,
        cost: 2.0,
        script: Growing(|capture, steps| {
            let mut connection = capture.tcp(CLIENT, SERVER);
            connection.handshake();
            (1..=steps).rev().for_each(|step| _ = connection.send_at(Side::Client, step * 2, "x"));
        }),
    },
    Flood {
        name: "tunnels within tunnels",
        caps: &["flow.memcap"],
        counters: &["decoder.too_many_layers", "decoder.event.ipv4.too_many_layers", "decoder.invalid"],
        cost: 20.0,
        script: Fixed(nested_tunnels),
    },
];

fn nested_tunnels(capture: &mut Capture) {
    const IP_IN_IP: u8 = 4;
    let wrap = |inner: testkit::Packet, _| ip("10.0.0.0", "192.0.2.1", IP_IN_IP, inner.datagram());
    capture.push((0..70).fold(udp(CLIENT, SERVER, "x"), wrap));
}
