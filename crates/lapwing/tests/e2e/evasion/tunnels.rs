//! Each way of carrying one packet in another.

use testkit::{Packet, ip, udp};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tunnel {
    IpInIp,
    Gre,
    GreBridge,
    Pptp,
    Erspan1,
    Erspan2,
    Erspan3,
    Vxlan,
    Geneve,
    /// It carries IPv6 only.
    Teredo,
    Gtp,
    Ayiya,
    GreInUdp,
}

use Tunnel::*;

impl Tunnel {
    pub const ALL: [Self; 13] =
        [IpInIp, Gre, GreBridge, Pptp, Erspan1, Erspan2, Erspan3, Vxlan, Geneve, Teredo, Gtp, Ayiya, GreInUdp];

    pub fn wrap(self, inner: &Packet, [src, dst]: [&str; 2]) -> Packet {
        let (bare, framed) = (inner.datagram(), inner.frame());
        let ether_type = [framed[12], framed[13]];
        let (protocol, ppp) = if ether_type == [8, 0] { (4, 0x21) } else { (41, 0x57) };
        let [high, low] = (bare.len() as u16).to_be_bytes();
        let gre = |parts: &[&[u8]]| ip(src, dst, 47, parts.concat());
        let over_udp = |port: u16, parts: &[&[u8]]| udp(&endpoint(src, port), &endpoint(dst, port), parts.concat());
        match self {
            IpInIp => ip(src, dst, protocol, bare),
            Gre => gre(&[&[0, 0], &ether_type, &bare]),
            GreBridge => gre(&[b"\x20\0\x65\x58key.", &framed]),
            Pptp => gre(&[b"\x30\x01\x88\x0b", &[high, low, 0, 1], b"seq.\xff\x03\0", &[ppp], &bare]),
            Erspan1 => gre(&[b"\0\0\x88\xbe", &framed]),
            Erspan2 => gre(&[b"\x10\0\x88\xbeseq.\x10", &[0; 7], &framed]),
            Erspan3 => gre(&[b"\x10\0\x22\xebseq.\x20", &[0; 11], &framed]),
            Vxlan => over_udp(4789, &[&[8, 0, 0, 0, 0, 0, 1, 0], &framed]),
            Geneve => over_udp(6081, &[&[1, 0, 0x65, 0x58, 0, 0, 1, 0, 1, 1, 1, 0], &framed]),
            Teredo => over_udp(3544, &[&bare]),
            Gtp => over_udp(2152, &[&[0x30, 0xff, high, low, 0, 0, 0, 1], &bare]),
            Ayiya => over_udp(5072, &[&[0x20, 0, 1, protocol], b"timewho.", &bare]),
            GreInUdp => over_udp(4754, &[&[0, 0], &ether_type, &bare]),
        }
    }
}

pub fn endpoint(address: &str, port: u16) -> String {
    if address.contains(':') { format!("[{address}]:{port}") } else { format!("{address}:{port}") }
}
