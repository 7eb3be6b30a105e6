//! The same packet under every kind of header that the balancer reads.

use testkit::{Packet, ethernet, ip};

/// The packet on each kind of link. Only the first frame has the usual MAC addresses.
pub fn on_every_link(packet: &Packet) -> Vec<Vec<u8>> {
    let (plain, datagram) = (packet.frame(), packet.datagram());
    let (typed, ppp) = (&plain[12..], if plain[12] == 8 { 0x21 } else { 0x57 });
    let (label, last_label, tag) = ([0, 1, 0, 64], [0, 2, 1, 64], [0, 7, 0x81, 0]);
    let wrappings: [(u16, &[&[u8]]); 12] = [
        (0x8100, &[&[0, 7], typed]),
        (0x88a8, &[&tag, &[0, 9], typed]),
        (0x9100, &[&tag, &tag, &[0, 9], typed]),
        (0x8847, &[&last_label, &datagram]),
        (0x8848, &[&label.repeat(5), &last_label, &datagram]),
        (0x8100, &[&[0, 7, 0x88, 0x47], &last_label, &datagram]),
        (0x8847, &[&last_label, &[0; 4], &plain]),
        (0x8864, &[&[0x11, 0, 0, 1, 0, 0, 0, ppp], &datagram]),
        (0x8926, &[&[0; 4], typed]),
        (0x893f, &[&[0; 6], typed]),
        (0x88e7, &[&[0; 4], &plain]),
        (100, &[&[0xaa, 0xaa, 3, 0, 0, 0], typed]),
    ];
    let wrapped = (3..).zip(wrappings).map(|(station, (ether_type, parts))| {
        let mut frame = ethernet(ether_type, parts.concat());
        frame[5] = station;
        frame
    });
    [plain.clone()].into_iter().chain(wrapped).collect()
}

/// An IPv6 datagram behind options, a routing header, a fragment header that cuts nothing, and authentication.
pub fn behind_extensions(src: &str, dst: &str, udp: &Packet) -> Packet {
    let extensions: [&[u8]; 5] = [
        &[60, 0, 1, 4, 0, 0, 0, 0],
        &[43, 1, 1, 12, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0],
        &[44, 0, 253, 0, 0, 0, 0, 0],
        &[51, 0, 0, 0, 0, 0, 0, 1],
        &[17, 2, 0, 0, 0, 0, 0, 1, 0, 0, 0, 1, 0, 0, 0, 0],
    ];
    ip(src, dst, 0, [&extensions.concat(), udp.payload()].concat())
}
