//! One connection, and its row in `conn.log`.

use flow::Direction::{self, ToClient, ToServer};
use flow::{Endpoint, PerDirection};
use protocols::session::Apps;
use protocols::zeek::{Connection, Interval, List, Logs, Notes, Spelled, Table, Uid};
use wire::tcp_flags::{ACK, SYN};
use wire::{Address, Network, Origin, Packet, Timestamp, Transport, protocol};

use super::history::{Counted, History};
use super::tcp::TcpCourse;

const ICMP_HEADER: usize = 8;

/// The ports by which a server is told when the start of a connection is not seen.
#[rustfmt::skip]
const TCP_SERVERS: &[u16] = &[
    21, 22, 25, 53, 79, 80, 81, 88, 110, 135, 139, 143, 389, 443, 445, 502, 563, 585, 587, 614, 631, 636, 989, 990, 992,
    993, 995, 1080, 1434, 1883, 2811, 3128, 3268, 3306, 3389, 5222, 5223, 5269, 5432, 6379, 6666, 6667, 6668, 6669, 8000,
    8080, 8888, 20000,
];
#[rustfmt::skip]
const UDP_SERVERS: &[u16] = &[
    53, 67, 88, 123, 137, 161, 162, 389, 443, 514, 1812, 2123, 2152, 3389, 3544, 4011, 4789, 5060, 5072, 5353, 5355, 6081,
    20000,
];

/// The ICMP types that answer each other.
const ICMPV4_PAIRS: &[(u8, u8)] = &[(8, 0), (13, 14), (15, 16), (10, 9), (17, 18)];
const ICMPV6_PAIRS: &[(u8, u8)] = &[(128, 129), (130, 131), (133, 134), (135, 136), (139, 140), (144, 145)];

#[derive(Clone, Copy, Default)]
struct Sent {
    packets: u64,
    ip_bytes: u64,
    payload: u64,
    /// When it last carried data.
    latest: Timestamp,
}

/// Directions are those of Zeek's originator and responder, which need not be the flow's client and server.
pub struct Conn {
    pub id: Connection,
    start: Timestamp,
    pub last: Timestamp,
    sent: PerDirection<Sent>,
    history: History,
    tcp: Option<Box<TcpCourse>>,
    /// The tunnel that it is, and the one that it lies in.
    carries: Option<Origin>,
    pub parent: Option<Uid>,
    pub notes: Notes,
    /// Whether its latest packet is a datagram with a wrong checksum, which parsers read and Zeek does not.
    pub is_damaged: bool,
}

/// A packet's two ends. ICMP's ports are its type, and the type that answers it or else its code.
#[inline]
pub fn ends(packet: &Packet<'_>) -> (Endpoint, Endpoint) {
    let icmp = |pairs: &[(u8, u8)], kind: u8, code: u8| {
        let answer = pairs.iter().find_map(|&(a, b)| if a == kind { Some(b) } else { (b == kind).then_some(a) });
        (kind.into(), answer.unwrap_or(code).into())
    };
    let (source, destination) = match packet.transport {
        Transport::Tcp(_) | Transport::Udp(_) => (packet.src_port, packet.dst_port),
        Transport::Icmpv4(message) => icmp(ICMPV4_PAIRS, message.kind(), message.code()),
        Transport::Icmpv6(message) => icmp(ICMPV6_PAIRS, message.kind(), message.code()),
        _ => (0, 0),
    };
    (Endpoint { address: packet.src, port: source }, Endpoint { address: packet.dst, port: destination })
}

/// Whether a connection's first packet seems to be the responder's.
fn is_backwards(packet: &Packet<'_>) -> bool {
    let serves = |ports: &[u16]| [packet.src_port, packet.dst_port].map(|port| ports.binary_search(&port).is_ok());
    match packet.transport {
        Transport::Tcp(tcp) if tcp.flags() & SYN != 0 => tcp.flags() & ACK != 0,
        Transport::Tcp(_) => matches!(serves(TCP_SERVERS), [true, both] if !both || packet.src_port < packet.dst_port),
        Transport::Udp(_) => serves(UDP_SERVERS) == [true, false] && packet.dst != Address::ipv4(u32::MAX),
        _ => false,
    }
}

impl Conn {
    #[inline]
    pub fn new(flow_id: u64, packet: &Packet<'_>) -> Self {
        let (client, server) = ends(packet);
        let mut this = Self {
            id: Connection { flow_id, client, server, protocol: packet.protocol },
            start: packet.time,
            last: packet.time,
            sent: PerDirection::default(),
            history: History::default(),
            tcp: (packet.protocol == protocol::TCP).then(Box::default),
            carries: None,
            parent: None,
            notes: Notes::default(),
            is_damaged: false,
        };
        if is_backwards(packet) {
            this.flip();
        }
        this
    }

    #[inline]
    pub fn course(&self) -> Option<&TcpCourse> {
        self.tcp.as_deref()
    }

    fn flip(&mut self) {
        std::mem::swap(&mut self.id.client, &mut self.id.server);
        self.sent.swap();
        self.history.flip();
        self.tcp.iter_mut().for_each(|tcp| tcp.flip());
    }

    /// Takes a parser's word for which end is the client, unless a handshake or the ports have told.
    #[inline]
    pub fn take_client(&mut self, client: Endpoint) {
        if client != self.id.client && !self.history.letters().iter().any(|letter| b"^Sh".contains(letter)) {
            self.flip();
        }
    }

    /// When each direction of a flow with that client last carried data.
    #[inline]
    pub fn latest(&self, client: Endpoint) -> PerDirection<Timestamp> {
        let [originator, responder] = self.sent.0.map(|sent| sent.latest);
        PerDirection(if client == self.id.client { [originator, responder] } else { [responder, originator] })
    }

    /// Says whether the packet brings new data.
    #[inline]
    pub fn count(&mut self, packet: &Packet<'_>, is_intact: bool) -> bool {
        let has_ports = matches!(packet.transport, Transport::Tcp(_) | Transport::Udp(_));
        let is_originators =
            packet.src == self.id.client.address && (!has_ports || packet.src_port == self.id.client.port);
        let direction: Direction = if is_originators { ToServer } else { ToClient };
        if self.tcp.as_ref().is_none_or(|tcp| !tcp.is_over()) {
            self.last = self.last.max(packet.time);
        }
        self.is_damaged = !is_intact && self.id.protocol == protocol::UDP;
        if !is_intact {
            self.history.count(Counted::BadChecksum, direction);
            return false;
        }
        let (sent, length) = (&mut self.sent[direction], packet.payload.len());
        sent.packets += 1;
        sent.ip_bytes += match packet.network {
            Network::Ipv4(ip) => ip.total_length().into(),
            Network::Ipv6(ip) => ip.datagram.len() as u64,
            Network::Arp(_) | Network::None => 0,
        };
        let length = match packet.transport {
            Transport::Tcp(tcp) => {
                let course = self.tcp.as_mut();
                if course.is_some_and(|course| course.segment(&tcp, length, direction, &mut self.history)) {
                    length
                } else {
                    0
                }
            }
            Transport::Udp(_) => {
                self.history.once(b'D', direction);
                self.carries = self.carries.or(packet.tunnel.map(|tunnel| tunnel.origin));
                length
            }
            Transport::Icmpv4(icmp) => icmp.message.len().saturating_sub(ICMP_HEADER),
            Transport::Icmpv6(icmp) => icmp.message.len().saturating_sub(ICMP_HEADER),
            _ => 0,
        };
        if length > 0 {
            (sent.payload, sent.latest) = (sent.payload + length as u64, packet.time);
        }
        length > 0
    }

    fn state(&self) -> &'static str {
        match (self.id.protocol, self.sent.0.map(|sent| sent.packets > 0)) {
            _ if let Some(tcp) = &self.tcp => tcp.summary(&self.history),
            (protocol::UDP, [true, true]) => "SF",
            (protocol::UDP, [true, false]) => "S0",
            (protocol::UDP, [false, true]) => "SHR",
            _ => "OTH",
        }
    }

    /// Zeek's name for a protocol.
    fn service(&self, name: &'static str) -> &'static str {
        match (name, self.id.protocol == protocol::TCP) {
            ("tls", _) => "ssl",
            ("quic", _) => "quic,ssl",
            ("mdns", _) => "dns",
            ("dcerpc", _) => "dce_rpc",
            ("pgsql", _) => "postgresql",
            ("krb5", is_tcp) => ["krb", "krb_tcp"][usize::from(is_tcp)],
            ("ldap", is_tcp) => ["ldap_udp", "ldap_tcp"][usize::from(is_tcp)],
            ("dnp3", is_tcp) => ["dnp3_udp", "dnp3_tcp"][usize::from(is_tcp)],
            _ => name,
        }
    }

    pub fn write(&self, app: &Apps, logs: &mut dyn Logs) {
        let tunnel = self.carries.and_then(|origin| match origin {
            Origin::Vxlan => Some("vxlan"),
            Origin::Geneve => Some("geneve"),
            Origin::Teredo => Some("teredo"),
            Origin::Gtp => Some("gtpv1"),
            Origin::Ayiya => Some("ayiya"),
            _ => None,
        });
        let services = [app.original, app.current].map(|app| app.id().map(|id| self.service(id.protocol().name)));
        let (sizes, missed) = match &self.tcp {
            Some(tcp) => (tcp.sizes().0, tcp.missed),
            None => (self.sent.0.map(|sent| sent.payload), 0),
        };
        let [is_local_client, is_local_server] = [self.id.client, self.id.server].map(|end| logs.is_local(end.address));
        logs.row(Table::Conn, self.start, &mut |row| {
            self.id.write_id(row);
            row.put(self.id.transport());
            match services {
                [Some(first), Some(second)] => row.put(Spelled(|out: &mut Vec<u8>| {
                    out.extend([first, ",", second].into_iter().flat_map(str::bytes))
                })),
                [first, second] => row.put(tunnel.or(first).or(second)),
            };
            match self.last > self.start {
                true => row.put(Interval::between(self.start, self.last)).put(sizes[0]).put(sizes[1]),
                false => row.skip(3),
            };
            row.put(self.state()).put(is_local_client).put(is_local_server).put(missed);
            row.put(Some(self.history.letters()).filter(|letters| !letters.is_empty()));
            self.sent.0.iter().for_each(|sent| _ = row.put(sent.packets).put(sent.ip_bytes));
            row.put(self.parent.map(|parent| List([parent]))).put(self.id.protocol);
        });
    }
}
