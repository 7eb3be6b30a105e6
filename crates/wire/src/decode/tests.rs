use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use testkit::{ethernet, flags, icmp, ip, ping, tcp, udp};

use crate::Event::*;
use crate::*;

fn decode(link: LinkType, data: &[u8]) -> Packet<'_> {
    testkit::offer_seed("headers", || testkit::Capture::with_link_type(link.0).push(data).pcap());
    Packet::decode(&Frame::new(data, link, Timestamp(0), 1), &DecodeSettings::default())
}

/// The packet, and those inside it.
fn nested(link: LinkType, data: &[u8]) -> Vec<Packet<'_>> {
    std::iter::successors(Some(decode(link, data)), |packet| packet.inner(&DecodeSettings::default())).collect()
}

/// The bytes that `hex` spells, then `rest`.
fn behind(hex: &str, rest: &[u8]) -> Vec<u8> {
    let digits: Vec<u8> = hex.chars().filter_map(|digit| Some(digit.to_digit(16)? as u8)).collect();
    digits.chunks(2).map(|pair| pair[0] << 4 | pair[1]).chain(rest.iter().copied()).collect()
}

fn v4() -> testkit::Packet {
    udp("10.0.0.1:1000", "10.0.0.2:2000", b"hello")
}

fn v6() -> testkit::Packet {
    udp("[2001:db8::1]:1000", "[2001:db8::2]:2000", b"hello")
}

fn in_v4(protocol: u8, hex: &str, rest: &[u8]) -> Vec<u8> {
    ip("192.0.2.1", "192.0.2.2", protocol, behind(hex, rest)).frame()
}

fn in_v6(protocol: u8, hex: &str, rest: &[u8]) -> Vec<u8> {
    ip("::1", "::2", protocol, behind(hex, rest)).frame()
}

fn in_udp(port: u16, hex: &str, rest: &[u8]) -> Vec<u8> {
    udp("192.0.2.1:50000", &format!("192.0.2.2:{port}"), behind(hex, rest)).frame()
}

/// Frames that all lead to the same UDP payload, each with a layer that it passes.
fn links() -> Vec<(LinkType, Layer, Vec<u8>)> {
    let (ip4, ip6, frame) = (v4().datagram(), v6().datagram(), v4().frame());
    let tagged = |layer, kind, hex, rest: &[u8]| (LinkType::ETHERNET, layer, ethernet(kind, behind(hex, rest)));
    let wireless =
        |control: &str, more: &str| format!("{control} 0000 {} 0000 {more} aaaa03000000 0800", "02".repeat(18));
    let radiotap = "0000 1900 03000080 00000000 00000000 1111111111111111 20";
    vec![
        (LinkType::ETHERNET, Layer::Ipv6, v6().frame()),
        (LinkType::ETHERNET, Layer::VlanQinqinq, v4().vlan(1).vlan(2).vlan(3).frame()),
        tagged(Layer::Ethernet, 41, "aaaa03000000 0800", &ip4),
        tagged(Layer::Ieee8021ah, 0x88e7, "00000001", &frame),
        tagged(Layer::Vntag, 0x8926, "00000000 86dd", &ip6),
        tagged(Layer::Etag, 0x893f, "000000000000 0800", &ip4),
        tagged(Layer::Ethernet, 0x8903, "0020", &frame),
        tagged(Layer::Mpls, 0x8847, "00010040 00011140", &ip6),
        tagged(Layer::Mpls, 0x8847, "00011140 00000000", &frame),
        tagged(Layer::Nsh, 0x894f, "0002 0203 00000101", &frame),
        tagged(Layer::Pppoe, 0x8864, "1100 0001 0023 0021", &ip4),
        (LinkType::PPP, Layer::Ppp, behind("ff03 0021", &ip4)),
        (LinkType::PPP, Layer::Ppp, behind("57", &ip6)),
        (LinkType::CISCO_HDLC, Layer::Chdlc, behind("0f00 0800", &ip4)),
        (LinkType::LINUX_COOKED, Layer::Sll, behind("0000", &frame)),
        (LinkType::LINUX_COOKED_V2, Layer::Sll2, behind("86dd 0000 00000001 0001 0006 0200000000010000", &ip6)),
        (LinkType::RAW, Layer::Raw, ip6.clone()),
        (LinkType::NULL, Layer::Null, behind("1e000000", &ip6)),
        (LinkType::LOOP, Layer::Null, behind("00000002", &ip4)),
        (LinkType::NFLOG, Layer::Nflog, behind("02000000 0500 0a00 00000000 2500 0900", &ip4)),
        (LinkType::NFLOG, Layer::Nflog, behind("02000000 0005 000a 00000000 0025 0009", &ip4)),
        (LinkType::IEEE802_11, Layer::Ieee80211, behind(&wireless("0803", "020202020202"), &ip4)),
        (LinkType::RADIOTAP, Layer::Ieee80211, behind(radiotap, &behind(&wireless("8801", "0000 0000"), &ip4))),
    ]
}

fn tunnels() -> Vec<(Origin, Vec<u8>)> {
    let (ip4, ip6, frame) = (v4().datagram(), v6().datagram(), v4().frame());
    vec![
        (Origin::Ipv4, in_v4(4, "", &ip4)),
        (Origin::Ipv4, in_v4(41, "", &ip6)),
        (Origin::Ipv6, in_v6(4, "", &ip4)),
        (Origin::Ipv6, in_v6(60, "2900 0502 00000000", &ip6)),
        (Origin::Gre, in_v4(47, "b000 86dd 00000000 00000001 00000002", &ip6)),
        (Origin::Gre, in_v4(47, "4000 0800 00000000 08000004 0a000001 00000000", &ip4)),
        (Origin::Gre, in_v6(47, "0000 6558", &frame)),
        (Origin::Gre, in_v4(47, "3001 880b 00230001 00000001 0021", &ip4)),
        (Origin::Gre, in_v4(47, "0000 88be", &frame)),
        (Origin::Gre, in_v4(47, "1000 88be 00000001 10170001 00000000", &frame)),
        (Origin::Gre, in_v4(47, "0000 22eb 20000001 00000000 00000001 0000000000000000", &frame)),
        (Origin::Vxlan, in_udp(4789, "08000000 00000100", &v4().vlan(7).frame())),
        (Origin::Geneve, in_udp(6081, "0100 6558 00000100 01020300", &frame)),
        (Origin::Geneve, in_udp(6081, "0000 86dd 00000100", &ip6)),
        (Origin::Teredo, in_udp(3544, "", &ip6)),
        (Origin::Teredo, in_udp(3544, "0000 1111 22222222", &ip6)),
    ]
}

#[test]
fn a_tcp_segment_shows_its_fields_and_not_the_padding() {
    let segment = tcp("10.0.0.1:1000", "10.0.0.2:80").seq(7).ack(9).flags(flags::SYN).window(512).payload(b"hi");
    let segment = segment.option(2, &[5, 180]).option(3, &[7]).option(4, &[]).timestamps(3, 4).option(34, &[]);
    let mut frame = segment.option(5, &[0, 0, 0, 1, 0, 0, 0, 2]).packet().ttl(33).vlan(10).vlan(20).frame();
    frame.extend([0xee; 6]);
    let packet = decode(LinkType::ETHERNET, &frame);
    assert_eq!(
        format!("{}:{} {}:{}", packet.src, packet.src_port, packet.dst, packet.dst_port),
        "10.0.0.1:1000 10.0.0.2:80"
    );
    assert_eq!((packet.vlans.as_slice(), packet.ttl(), packet.payload), (&[10, 20][..], Some(33), &b"hi"[..]));
    assert_eq!(
        packet.layers.iter().map(Layer::name).collect::<Vec<_>>(),
        ["ipv4", "ethernet", "tcp", "vlan", "vlan_qinq"]
    );
    let tcp = packet.tcp().unwrap();
    assert_eq!((tcp.seq(), tcp.ack(), tcp.flags(), tcp.window(), tcp.header().len()), (7, 9, tcp_flags::SYN, 512, 52));
    let options = tcp.options();
    assert_eq!((options.mss, options.window_scale, options.timestamps), (Some(1460), Some(7), Some((3, 4))));
    assert_eq!(options.sack_blocks().collect::<Vec<_>>(), [(1, 2)]);
    assert!(options.sack_permitted && options.fast_open && packet.events.is_empty());
}

#[test]
fn every_link_leads_to_the_payload() {
    for (link, layer, frame) in links() {
        let packet = decode(link, &frame);
        assert_eq!((packet.dst_port, packet.payload), (2000, &b"hello"[..]), "{layer:?}");
        assert!(packet.layers.contains(layer) && packet.events.is_empty(), "{packet:?}");
    }
}

#[test]
fn every_tunnel_gives_a_packet_of_its_own() {
    for (origin, frame) in tunnels() {
        let [outer, inner] = nested(LinkType::ETHERNET, &frame)[..] else { panic!("{origin:?}: {frame:02x?}") };
        assert_eq!((inner.origin, inner.depth, inner.payload), (origin, 1, &b"hello"[..]));
        assert!(outer.events.is_empty() && inner.events.is_empty(), "{outer:?} {inner:?}");
    }
}

#[test]
fn udp_tunnels_keep_to_their_ports() {
    let settings = DecodeSettings { teredo_ports: Some(vec![3544]), vxlan_ports: vec![], ..DecodeSettings::default() };
    let is_tunnel = |data: Vec<u8>| {
        Packet::decode(&Frame::new(&data, LinkType::ETHERNET, Timestamp(0), 1), &settings).tunnel.is_some()
    };
    assert!(is_tunnel(in_udp(3544, "", &v6().datagram())));
    assert!(!is_tunnel(in_udp(3545, "", &v6().datagram())));
    assert!(!is_tunnel(in_udp(3544, "", &[&v6().datagram()[..], b"more"].concat())));
    assert!(!is_tunnel(in_udp(4789, "08000000 00000100", &v4().frame())));
}

#[test]
fn nesting_ends_at_the_limit_with_an_event() {
    let datagram = (0..100).fold(v4().datagram(), |inner, _| ip("10.0.0.1", "10.0.0.2", 4, inner).datagram());
    let packets = nested(LinkType::RAW, &datagram);
    assert_eq!((packets.len(), packets[15].events.iter().collect()), (16, vec![TooManyLayers]));
}

#[test]
fn malformed_headers_raise_their_events() {
    let spoilt = |mut frame: Vec<u8>, at: usize, byte: u8| {
        frame[at] = byte;
        frame
    };
    let segment = || tcp("10.0.0.1:1", "10.0.0.2:2");
    let with_options = |hex| v4().options(&behind(hex, &[])).frame();
    let (fatal, minor) = (true, false);
    let cases = [
        (EthernetPktTooSmall, fatal, vec![0; 13]),
        (EthernetUnknownEthertype, minor, ethernet(0x88cc, [])),
        (VlanTooManyLayers, fatal, v4().vlan(1).vlan(2).vlan(3).vlan(4).frame()),
        (MplsBadLabelImplicitNull, fatal, ethernet(0x8847, behind("00003140", &[]))),
        (PppoeMalformedTags, fatal, ethernet(0x8863, behind("1109 0000 0004 0101 0001", &[]))),
        (Ipv4WrongIpVersion, fatal, spoilt(v4().frame(), 14, 0x55)),
        (Ipv4HlenTooSmall, fatal, spoilt(v4().frame(), 14, 0x44)),
        (Ipv4IplenSmallerThanHlen, fatal, spoilt(v4().frame(), 17, 19)),
        (Ipv4TruncPkt, fatal, spoilt(v4().frame(), 17, 34)),
        (Ipv4OptPadRequired, minor, with_options("94040000")),
        (Ipv4OptDuplicate, minor, with_options("94040000 94040000")),
        (Ipv4OptMalformed, fatal, with_options("07070300 000000")),
        (Ipv4OptInvalidLen, fatal, with_options("07090400 00000000")),
        (Ipv6TruncPkt, fatal, spoilt(v6().frame(), 19, 14)),
        (Ipv6TruncExthdr, fatal, in_v6(60, "3b01 0000 00000000", &[])),
        (Ipv6HopoptsOnlyPadding, minor, in_v6(0, "3b00 0104 00000000", &[])),
        (Ipv6RhType0, minor, in_v6(43, "3b00 0000 00000000", &[])),
        (Ipv6ExthdrDuplRh, minor, in_v6(43, "2b00 0200 00000000 3b00 0200 00000000", &[])),
        (Ipv6ExthdrUselessFh, minor, in_v6(44, "1100 0000 00000001", v6().payload())),
        (Ipv6Ipv4InIpv6WrongVersion, fatal, in_v6(4, "", &v6().datagram())),
        (TcpPktTooSmall, fatal, in_v4(6, "", &[0; 19])),
        (TcpInvalidOptlen, fatal, spoilt(segment().frame(), 46, 0x40)),
        (TcpHlenTooSmall, fatal, spoilt(segment().frame(), 46, 0x60)),
        (TcpOptInvalidLen, minor, segment().option(2, &[1]).frame()),
        (TcpOptDuplicate, minor, segment().option(4, &[]).option(4, &[]).frame()),
        (TcpOptWscaleOverMax, minor, segment().option(3, &[15]).frame()),
        (UdpPktTooSmall, fatal, spoilt(v4().frame(), 39, 14)),
        (UdpLenInvalid, fatal, spoilt(v4().frame(), 39, 7)),
        (Icmpv4UnknownCode, minor, in_v4(1, "0801 0000 00000000", &[])),
        (Icmpv4Ipv4TruncPkt, fatal, in_v4(1, "0303 0000 00000000 45", &[])),
        (Icmpv6MldMessageWithInvalidHl, minor, in_v6(58, "8200 0000 00000000", &[])),
        (GreVersion1NoKey, fatal, in_v4(47, "0001 880b", &[])),
        (VxlanUnknownPayloadType, fatal, in_udp(4789, "08000000 00000100", &ethernet(0x1234, []))),
    ];
    for (event, invalid, frame) in cases {
        let packet = decode(LinkType::ETHERNET, &frame);
        assert_eq!((packet.events.iter().collect(), packet.invalid), (vec![event], invalid));
        assert_eq!([event.name(), event.short_name()].map(Event::from_name), [Some(event); 2]);
    }
}

#[test]
fn a_length_left_to_the_card_is_that_of_the_frame() {
    for (src, dst, length_at) in [("10.0.0.1:1", "10.0.0.2:2", 16), ("[::1]:1", "[::2]:2", 18)] {
        let mut frame = tcp(src, dst).frame();
        frame[length_at..length_at + 2].fill(0);
        frame.extend([7; 70_000]);
        assert_eq!(decode(LinkType::ETHERNET, &frame).payload.len(), 70_000);
    }
}

#[test]
fn icmp_shows_echo_numbers_and_the_quoted_packet() {
    let echo = ping("10.0.0.1", "10.0.0.2", 5, 6, b"abc").frame();
    let Transport::Icmpv4(message) = decode(LinkType::ETHERNET, &echo).transport else { panic!("not ICMP") };
    assert_eq!((message.id(), message.seq(), message.embedded()), (Some(5), Some(6), None));

    let error = icmp("::3", "2001:db8::1", 2, 0, behind("00000500", &v6().datagram())).frame();
    let Transport::Icmpv6(message) = decode(LinkType::ETHERNET, &error).transport else { panic!("not ICMPv6") };
    let Embedded { dst, protocol, src_port, dst_port, .. } = message.embedded().unwrap();
    assert_eq!((message.mtu(), dst.to_string().as_str()), (Some(1280), "2001:db8::2"));
    assert_eq!((protocol, src_port, dst_port), (17, 1000, 2000));
}

#[test]
fn the_host_pair_hash_ignores_direction_and_links_and_spreads_hosts() {
    let hash = |link, data: &[u8]| host_pair_hash(&Frame::new(data, link, Timestamp(0), 1));
    let replies = [ip("10.0.0.2", "10.0.0.1", 6, []), ip("2001:db8::2", "2001:db8::1", 6, [])];
    let replies = replies.map(|reply| hash(LinkType::ETHERNET, &reply.frame()));
    assert!(links().iter().all(|(link, _, frame)| replies.contains(&hash(*link, frame))));
    let unreachable = icmp("192.0.2.9", "10.0.0.1", 3, 1, behind("00000000", &v4().datagram()));
    assert_eq!(hash(LinkType::ETHERNET, &unreachable.frame()), replies[0]);

    let mut loads = [0; 4];
    for host in 0..=255 {
        loads[hash(LinkType::RAW, &ip(&format!("10.{host}.0.1"), "10.0.0.2", 6, []).datagram()) as usize % 4] += 1;
    }
    assert!(loads.iter().all(|load| (44..84).contains(load)), "{loads:?}");
}

fn samples() -> Vec<(LinkType, Vec<u8>)> {
    let tunnels = tunnels().into_iter().map(|(_, frame)| (LinkType::ETHERNET, frame));
    links().into_iter().map(|(link, _, frame)| (link, frame)).chain(tunnels).collect()
}

proptest! {
    #![proptest_config(Config { cases: 5000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_spoilt_frame_decodes_to_parts_of_itself(
        (link, mut frame) in prop::sample::select(samples()),
        changes in prop::collection::vec((any::<prop::sample::Index>(), prop_oneof![0..64_u8, any::<u8>()]), 0..6),
        length in 0..400_usize,
    ) {
        for (at, byte) in changes {
            *at.get_mut(&mut frame) = byte;
        }
        frame.truncate(length);
        for packet in nested(link, &frame) {
            prop_assert!(packet.payload.first().is_none_or(|first| frame.element_offset(first).is_some()));
            prop_assert!(!packet.invalid || !packet.events.is_empty());
            prop_assert!(packet.is_ip() || packet.transport_checksum().is_none());
        }
    }

    #[test]
    fn the_short_cut_gives_what_the_general_decoder_gives(
        kind in 0..4_usize,
        tagged: bool,
        change in (any::<prop::sample::Index>(), prop_oneof![0..64_u8, any::<u8>()]),
        length in 30..200_usize,
    ) {
        let segment = tcp("10.0.0.1:1", "10.0.0.2:2").payload(b"hello");
        let packet = [v4(), v6(), segment.packet(), segment.timestamps(1, 2).packet()][kind].clone();
        let mut data = if tagged { packet.vlan(5) } else { packet }.frame();
        let settings = DecodeSettings::default();
        prop_assert!(super::plain::decode(&Frame::new(&data, LinkType::ETHERNET, Timestamp(0), 1), &settings, drop).is_some());
        *change.0.get_mut(&mut data) = change.1;
        data.resize(length, 0);
        let frame = Frame::new(&data, LinkType::ETHERNET, Timestamp(0), 1);
        let [short, general] = [Packet::decode, Packet::decode_any].map(|decode| format!("{:?}", decode(&frame, &settings)));
        prop_assert_eq!(short, general);
    }
}
