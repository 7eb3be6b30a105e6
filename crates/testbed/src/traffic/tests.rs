use std::collections::BTreeSet;

use testkit::{Capture, ping, tcp, udp};
use wire::{Checksum, DecodeSettings, Frame, LinkType, Packet, Timestamp};

use super::attacks::Attacks;
use super::schedule::Timed;
use super::template::Step;
use super::{Background, Source, Traffic};

fn decode(frame: &[u8]) -> Packet<'_> {
    Packet::decode(&Frame::new(frame, LinkType::ETHERNET, Timestamp(0), 1), &DecodeSettings::default())
}

fn play(traffic: Traffic) -> Vec<Timed> {
    traffic.check().unwrap();
    let frames: Vec<_> = Background::load(&traffic).unwrap().stream(0).collect();
    assert!(frames.is_sorted_by_key(|timed| timed.due));
    frames
}

fn copies(frames: &[Timed]) -> usize {
    frames.iter().map(|timed| timed.copy).collect::<BTreeSet<_>>().len()
}

fn one_second(source: Source) -> Traffic {
    Traffic { source, seconds: 1.0, ..Traffic::default() }
}

#[test]
fn copies_have_other_addresses_and_valid_checksums() {
    let packets = [
        tcp("10.0.255.250:40000", "192.0.2.1:80").payload("odd").packet().vlan(7),
        udp("[2001:db8::1]:53", "[2001:db8::ffff]:65535", "hi"),
        ping("2001:db8::1", "2001:db8::2", 1, 2, "x"),
        ping("10.0.0.1", "10.0.0.2", 1, 2, "x"),
    ];
    for original in packets.map(|packet| packet.frame()) {
        let step = Step::new(0.0, original.clone());
        assert_eq!(step.render(0), original);
        for copy in (1..400_000).step_by(97) {
            let frame = step.render(copy);
            let packet = decode(&frame);
            assert_ne!(frame, original);
            assert_eq!(packet.transport_checksum(), Some(Checksum::Valid), "copy {copy}");
            assert_eq!(packet.ipv4_checksum().unwrap_or(Checksum::Valid), Checksum::Valid);
        }
    }
}

#[test]
fn a_copy_of_fragments_is_the_fragments_of_a_copy() {
    let pieces = |from, to| udp(from, to, [7; 100]).fragments(64).into_iter().map(|piece| piece.frame());
    let copy = pieces("10.0.0.1:9", "10.0.0.2:7").map(|frame| Step::new(0.0, frame).render(5));
    assert!(copy.eq(pieces("10.0.0.6:9", "10.0.0.7:7")));
}

#[test]
fn udp_has_the_size_rate_and_flows_asked_for() {
    let frames = play(Traffic { frame_size: 64, pps: Some(1000.0), marker: true, ..one_second(Source::Udp) });
    assert_eq!((frames.len(), copies(&frames)), (1000, 16));
    assert!(frames.iter().all(|timed| timed.frame.len() == 64 && timed.frame[42..].starts_with(b"testbed-marker")));
    assert_eq!(play(Traffic { frame_size: 1250, mbps: Some(2.0), ..one_second(Source::Udp) }).len(), 200);
}

#[test]
fn a_tcp_window_is_one_burst() {
    let traffic = Traffic { window: 4000, flow_size: 40_000, flows: 2, mbps: Some(8.0), ..one_second(Source::Tcp) };
    let frames = play(traffic);
    let bursts = frames.chunk_by(|one, next| one.due == next.due);
    let sizes = bursts.map(|burst| burst.iter().map(|timed| decode(&timed.frame).payload.len()).sum::<usize>());
    assert_eq!(sizes.collect::<BTreeSet<_>>(), [0, 4000].into());
    assert!(frames.iter().map(|timed| timed.frame.len()).sum::<usize>().abs_diff(1_000_000) < 5000);
}

#[test]
fn a_mix_starts_flows_at_its_rate() {
    let frames = play(Traffic { flows_per_second: Some(3000.0), ..one_second(Source::Mix) });
    assert_eq!(copies(&frames), 3000);
    let ports = frames.iter().map(|timed| decode(&timed.frame)).map(|packet| packet.src_port.min(packet.dst_port));
    assert_eq!(ports.collect::<BTreeSet<_>>(), [53, 80, 443].into());
}

#[test]
fn a_capture_loops_in_its_own_time_without_frames_that_do_not_fit() {
    let (file, mut capture) = (tempfile::NamedTempFile::new().unwrap(), Capture::new());
    capture.push_all([10, 2000, 10].map(|size| udp("10.0.0.1:9", "10.0.0.2:7", vec![0; size])));
    capture.write(file.path()).unwrap();
    // Its two frames are 2 ms apart, so a lap takes 3.
    let frames =
        play(Traffic { file: Some(file.path().into()), copies: 3, seconds: 0.03, ..one_second(Source::Capture) });
    assert_eq!((frames.len(), copies(&frames)), (60, 30));
}

#[test]
fn attacks_come_only_from_rules_that_literals_can_satisfy() {
    let rules = r#"
alert udp any any -> any 7 (content:"ab"; offset:2; depth:2; content:"cd"; distance:1; within:2; sid:1;)
alert udp any any -> any any (content:"ab"; pcre:"/c+/"; sid:2;)
alert udp any any -> any any (content:"ab"; content:"cd"; depth:2; sid:3;)
alert udp 192.0.2.1 any -> any any (content:"ab"; sid:4;)
alert dns any any -> any any (dns.query; content:"a..b"; sid:5;)
alert udp any any -> any any (content:"ab"; flowbits:isset,seen; sid:6;)"#;
    let attacks = Attacks::from_rules(rules).unwrap();
    assert_eq!(attacks.sids, [1]);
    let packet = decode(&attacks.flows[0].0[0].frame);
    assert_eq!((packet.payload, packet.dst_port), (&b"xxabxcd"[..], 7));
    assert!(Attacks::from_rules("").is_err());
}
