//! Each action, policy and corner of the stream, by example.

use capture::Mark;
use serde_json::json;
use testkit::Side::{Client, Server};
use testkit::flags::{ACK, RST, SYN};
use testkit::{Capture, icmp, ip, tcp, udp};
use wire::Checksum;

use super::{Firewall, decode};
use crate::Request;

const DROP_EVIL: &str = r#"drop ip any any -> any any (content:"evil"; sid:1;)"#;
const REJECT_EVIL: &str = r#"rejectboth ip any any -> any any (content:"evil"; sid:1;)"#;
const ENDS: [(&str, &str); 2] = [("10.0.0.1:4000", "10.0.0.2:80"), ("[2001:db8::1]:4000", "[2001:db8::2]:80")];
const CLIENT: &str = ENDS[0].0;
const SERVER: &str = ENDS[0].1;

#[test]
fn a_retransmission_that_differs_goes_on_with_the_first_bytes() {
    for (client, server) in ENDS {
        let mut capture = Capture::new();
        let mut script = capture.tcp(client, server);
        let mended = script.handshake().next_segment(Client).payload("good news").frame();
        let lying = script.next_segment(Client).payload("evil news");
        script.send(Client, "good").push(lying);
        let verdict = Firewall::new(DROP_EVIL, &[]).judge(&capture).pop().unwrap();
        assert_eq!((verdict.drop, verdict.changed), (false, Some(mended)));
    }
}

#[test]
fn a_segment_beyond_the_depth_leaves_those_before_it_under_inspection() {
    let mut capture = Capture::new();
    capture
        .tcp(CLIENT, SERVER)
        .handshake()
        .send_at(Client, 500, "far")
        .send_at(Client, 0, "ev")
        .send_at(Client, 2, "il");
    assert_eq!(Firewall::new(DROP_EVIL, &[("stream.reassembly.depth", "100")]).drops(&capture), [6]);
}

#[test]
fn a_window_probe_is_part_of_the_stream() {
    let mut capture = Capture::new();
    let mut script = capture.tcp(CLIENT, SERVER);
    let full = script.handshake().send(Client, "evi").next_segment(Server).window(0);
    script.push(full).send(Client, "l");
    assert_eq!(Firewall::new(DROP_EVIL, &[]).drops(&capture), [6]);
}

#[test]
fn data_that_was_lost_before_the_firewall_still_passes_after_both_ends_have_closed() {
    let mut capture = Capture::new();
    let mut script = capture.tcp(CLIENT, SERVER);
    script
        .handshake()
        .client("hello")
        .fin(Client)
        .lose(Server, 4)
        .fin(Server)
        .ack_to(Client, 0)
        .send_at(Server, 0, "tail");
    assert_eq!(Firewall::new(DROP_EVIL, &[]).drops(&capture), [0; 0]);
}

#[test]
fn the_last_fragment_of_a_dropped_datagram_cannot_be_sent_again() {
    let fragments = udp(CLIENT, SERVER, "12345678evil").fragments(16);
    let mut capture = Capture::new();
    capture.push_all(fragments.clone()).push(fragments[1].clone());
    let firewall = Firewall::new(DROP_EVIL, &[]);
    assert_eq!(firewall.drops(&capture), [2, 3]);
    assert_eq!(firewall.logged("drop", "/drop/reason")[2], "defrag error");
}

#[test]
fn duplicated_and_reordered_fragments_pass() {
    let fragments = udp(CLIENT, SERVER, [b'a'; 40]).fragments(16);
    let mut capture = Capture::new();
    capture.push_all([2, 0, 2, 0, 1].map(|index| fragments[index].clone()));
    assert_eq!(Firewall::new(DROP_EVIL, &[]).drops(&capture), [0; 0]);
}

#[test]
fn a_flood_of_fragments_cannot_make_the_firewall_forget_a_datagram() {
    let fragments = |id| udp(CLIENT, SERVER, "123456evil").id(id).fragments(16);
    let mut capture = Capture::new();
    capture.push_all((1..=4).map(|id| fragments(id).remove(0))).push(fragments(1).remove(1));
    assert_eq!(Firewall::new(DROP_EVIL, &[("defrag.trackers", "2")]).drops(&capture), [3, 4, 5]);
}

#[test]
fn each_end_gets_a_reset_at_the_number_that_it_expects() {
    for (client, server) in ENDS {
        let mut capture = Capture::new();
        capture.tcp(client, server).handshake().send(Client, "evil");
        for prevention in [true, false] {
            let rule = REJECT_EVIL.replace("sid", "dsize:4; sid");
            let firewall = Firewall::asked(&rule, &[], Request { prevention, ..Request::default() });
            let verdict = firewall.judge(&capture).pop().unwrap();
            assert_eq!(verdict.drop, prevention);
            let expected = [tcp(server, client).seq(5001).ack(1005), tcp(client, server).seq(1001).ack(5001)];
            assert_eq!(verdict.rejects.len(), 2);
            for (reject, expected) in verdict.rejects.iter().zip(expected) {
                let (sent, expected) = (decode(&reject.frame), expected.flags(RST | ACK).window(0).packet());
                assert_eq!(sent.tcp().unwrap().segment, expected.payload());
                assert_eq!(sent.transport_checksum(), Some(Checksum::Valid));
                assert_ne!(sent.ipv4_checksum(), Some(Checksum::Invalid));
            }
        }
    }
}

#[test]
fn a_rejected_syn_is_refused_as_by_a_closed_port() {
    let mut capture = Capture::new();
    capture.push(tcp(CLIENT, SERVER).seq(7).flags(SYN));
    let verdict = Firewall::new("reject tcp any any -> any 80 (sid:1;)", &[]).judge(&capture).remove(0);
    let [reject] = &verdict.rejects[..] else { panic!("{verdict:?}") };
    assert_eq!(decode(&reject.frame).tcp().map(|tcp| (tcp.seq(), tcp.ack())), Some((0, 8)));
}

#[test]
fn a_rejected_datagram_is_answered_on_its_vlan_with_an_error_that_quotes_it() {
    let errors = [("10.0.0.2", "10.0.0.1", 3, 10, 28), ("2001:db8::2", "2001:db8::1", 1, 1, 48)];
    for ((client, server), (from, to, kind, code, quoted)) in ENDS.into_iter().zip(errors) {
        let datagram = udp(client, server, "evil").vlan(7);
        let mut capture = Capture::new();
        capture.push(datagram.clone());
        let verdict = Firewall::new(&REJECT_EVIL.replace("both", "src"), &[]).judge(&capture).remove(0);
        let [reject] = &verdict.rejects[..] else { panic!("{verdict:?}") };
        let expected = icmp(from, to, kind, code, [&[0; 4], &datagram.datagram()[..quoted]].concat());
        assert!(reject.to_sender && reject.frame.ends_with(expected.payload()));
        let sent = decode(&reject.frame);
        assert_eq!((sent.vlans.as_slice(), sent.dst.to_ip().to_string()), (&[7][..], to.to_owned()));
        assert_eq!(sent.ethernet.unwrap().dst(), [2, 0, 0, 0, 0, 1]);
    }
}

#[test]
fn resets_errors_groups_and_tunnelled_packets_get_no_answer() {
    let mut capture = Capture::new();
    capture.push(tcp(CLIENT, SERVER).flags(RST).payload("evil")).push(udp(CLIENT, "224.0.0.1:9", "evil"));
    capture.push(icmp("2001:db8::1", "2001:db8::2", 4, 0, "....evil"));
    capture.push(ip("192.0.2.1", "192.0.2.2", 4, udp(CLIENT, SERVER, "evil").datagram()));
    let verdicts = Firewall::new("rejectboth ip any any -> !192.0.2.2 any (sid:1;)", &[]).judge(&capture);
    assert!(verdicts.iter().all(|verdict| verdict.drop && verdict.rejects.is_empty()), "{verdicts:?}");
}

#[test]
fn replace_changes_the_bytes_that_matched_and_no_others() {
    let rule = r#"alert ip any any -> any any (content:"abc"; replace:"xyz"; content:"!"; within:1; sid:1;)"#;
    for (client, server) in ENDS {
        let mut capture = Capture::new();
        capture.push(udp(client, server, "abc abc!"));
        let mut script = capture.tcp(client, server);
        let segment = script.handshake().client("before").next_segment(Client);
        script.push(segment.clone().payload("abc abc!"));
        let changed = Firewall::new(rule, &[]).judge(&capture).into_iter().filter_map(|verdict| verdict.changed);
        let expected = [udp(client, server, "abc xyz!").frame(), segment.payload("abc xyz!").frame()];
        assert_eq!(changed.collect::<Vec<_>>(), expected);
    }
}

#[test]
fn the_marks_of_several_rules_add_up() {
    let rules = "alert udp any any -> any any (nfq_set_mark:0x13/0xf0; sid:1;)\n\
                 alert udp any any -> any any (nfq_set_mark:0x2/0xf; sid:2;)";
    let mut capture = Capture::new();
    capture.push(udp(CLIENT, SERVER, "a"));
    assert_eq!(Firewall::new(rules, &[]).judge(&capture)[0].mark, Some(Mark { value: 0x12, mask: 0xff }));
}

#[test]
fn a_full_flow_table_applies_its_policy_until_a_flow_times_out() {
    let mut capture = Capture::new();
    capture.push(udp(CLIENT, SERVER, "a")).push(udp(CLIENT, "10.0.0.3:9", "a")).push(udp(SERVER, CLIENT, "a"));
    capture.wait(200).push(udp(CLIENT, "10.0.0.3:9", "a"));
    let firewall = Firewall::new(DROP_EVIL, &[("flow.memcap", "1")]);
    assert_eq!((firewall.drops(&capture), firewall.logged("drop", "/drop/reason")), (vec![2], json!(["flow memcap"])));
    let lenient = Firewall::new(DROP_EVIL, &[("flow.memcap", "1"), ("flow.memcap-policy", "ignore")]);
    assert_eq!(lenient.drops(&capture), [0; 0]);
}

#[test]
fn a_dry_run_logs_what_it_would_drop_and_does_nothing() {
    let mut capture = Capture::new();
    capture.push(udp(CLIENT, SERVER, "evil"));
    let firewall = Firewall::asked(REJECT_EVIL, &[], Request { prevention: true, dry_run: true, ..Request::default() });
    assert_eq!(firewall.judge(&capture), [capture::Verdict::default()]);
    assert_eq!(firewall.logged("alert", "/alert/action"), json!(["allowed"]));
    let logged = ["/drop/reason", "/drop/dry_run"].map(|member| firewall.logged("drop", member));
    assert_eq!(logged, [json!(["rules"]), json!([true])]);
}

#[test]
fn a_frame_that_causes_a_panic_is_dropped() {
    let firewall = Firewall::new(DROP_EVIL, &[]);
    let (mut path, frame) = (firewall.path(), udp(CLIENT, SERVER, "a").frame());
    let frames = (1..=3).map(|number| wire::Frame { number, ..decode(&frame).frame() });
    path.worker.process(frames, |number| assert_ne!(number, 2));
    assert_eq!(
        path.worker.take_verdicts().map(|verdict| (verdict.number, verdict.drop)).collect::<Vec<_>>(),
        [(2, true)]
    );
}

#[test]
fn a_shunted_flow_is_forwarded_and_counted_until_its_ports_are_used_again() {
    let mut capture = Capture::new();
    capture.tcp(CLIENT, SERVER).handshake().client("hello").client("evil");
    capture.tcp(CLIENT, SERVER).initial_seqs(9000, 9000).handshake().send(Client, "evil");
    for limit in [("flow.shunt.packets", "5"), ("flow.shunt.bytes", "250")] {
        let firewall = Firewall::new(DROP_EVIL, &[limit]);
        assert_eq!(firewall.drops(&capture), [11]);
        assert_eq!(firewall.logged("flow", "/flow/state"), json!(["bypassed", "established"]));
        assert_eq!(firewall.logged("flow", "/flow/pkts_toserver"), json!([4, 3]));
    }
}

#[test]
fn bypass_saves_neither_a_dropped_flow_nor_what_a_tunnel_carries() {
    let rules = format!("{DROP_EVIL}\nalert ip any any -> any any (dsize:4; flow:established; bypass; sid:2;)");
    let carried = |text| ip("192.0.2.1", "192.0.2.2", 4, udp(CLIENT, SERVER, text).datagram());
    let mut capture = Capture::new();
    capture.push(carried("a")).push(carried("evil"));
    let firewall = Firewall::new(&format!("{DROP_EVIL}\nalert ip 192.0.2.1 any -> any any (bypass; sid:2;)"), &[]);
    let verdicts = firewall.judge(&capture);
    assert_eq!(
        verdicts.iter().map(|verdict| (verdict.drop, verdict.bypass)).collect::<Vec<_>>(),
        [(false, false), (true, false)]
    );

    let mut capture = Capture::new();
    capture.tcp(CLIENT, SERVER).handshake().send(Client, "evil").send_at(Client, 0, "evil");
    assert_eq!(Firewall::new(&rules, &[]).drops(&capture), [4, 5]);
}

#[test]
fn a_closed_connection_holds_no_data_and_no_parser_while_it_waits_to_time_out() {
    let mut capture = Capture::new();
    let (request, reply) = ("GET / HTTP/1.1\r\nHost: a\r\n\r\n", "HTTP/1.1 200 OK\r\nContent-Length: 4\r\n\r\ngood");
    capture.tcp(CLIENT, SERVER).handshake().client(request).server(reply).close();
    let mut path = Firewall::new(DROP_EVIL, &[]).path();
    capture.records().iter().for_each(|record| _ = path.forward(record.data.clone()));
    path.worker.tick(wire::Timestamp(Capture::START));

    let waiting = path.worker.flows.handles().next().and_then(|handle| path.worker.flows.get_mut(handle)).unwrap();
    assert_eq!(waiting.flow.tcp.as_ref().unwrap().heap_size(), 0);
    assert_eq!((waiting.upper.session.parser().is_none(), waiting.upper.session.transactions()), (true, 1));
}
