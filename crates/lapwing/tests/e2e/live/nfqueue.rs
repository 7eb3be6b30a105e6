//! NFQUEUE's modes and marks, and the ways out for rejects.

use std::io::{ErrorKind, Read};
use std::net::{TcpListener, TcpStream, UdpSocket};

use lab::{Inline, Listener};
use testkit::udp;

use super::guarding::{RULES, download, request};
use super::rig::{PATIENCE, Rig, Setup, counter, datagrams, probe_frames, until};
use super::{AF_PACKET, NFQUEUE};
use crate::harness::{PROBE_RULE, Sensor};
use crate::running::Running;

/// How many packets have matched each rule of a chain.
fn matched(rig: &Rig, chain: &str) -> Vec<u64> {
    let listing = rig.net.sensor.run(&format!("iptables -nvx -L {chain}")).unwrap();
    listing.lines().filter_map(|line| line.split_whitespace().next()?.parse().ok()).collect()
}

fn await_forwarded(rig: &Rig, count: u64) {
    until("the packets", || rig.net.server.counters(Inline::SERVER).unwrap().received >= count);
}

#[test]
fn repeat_mode_leaves_packets_to_the_rest_of_the_table_with_their_marks() {
    if lab::skipped() {
        return;
    }
    let prepare = "iptables -t mangle -A PREROUTING -j MARK --set-mark 0x100
                   iptables -A FORWARD -m mark ! --mark 1/1 -j NFQUEUE
                   iptables -A FORWARD -m mark --mark 0x121 -j DROP
                   iptables -A FORWARD -m mark --mark 0x101 -j ACCEPT";
    let setup = Setup { prepare, ..NFQUEUE.with("--set nfq.mode=repeat --set nfq.repeat-mark=1") };
    let rig = setup.start(Sensor::new().rules(&PROBE_RULE.replace("sid", "nfq_set_mark:0x20/0xf0; sid")));
    rig.send(probe_frames(3).into_iter().chain(datagrams(5, b"other")));
    until("the verdicts", || matched(&rig, "FORWARD") == [8, 3, 5]);
    rig.finish();
}

#[test]
fn route_mode_hands_packets_to_the_next_queue() {
    if lab::skipped() {
        return;
    }
    let first = NFQUEUE.with("--set nfq.mode=route --set nfq.route-queue=5");
    let rig = first.start(Sensor::new().rules(&PROBE_RULE.replace("alert", "drop")));
    let next = Sensor::new().rules("alert udp any any -> any any (dsize:5; sid:2;)").args(&["-q", "5"]);
    let next = rig.net.sensor.enter(|| Ok(Running::start(next))).unwrap();
    rig.send(probe_frames(3).into_iter().chain(datagrams(2, b"other")));
    await_forwarded(&rig, 2);
    assert_eq!(next.shut_down().sids(), [2, 2]);
    assert_eq!(counter(&rig.finish().1, "ips.blocked"), 3);
}

#[test]
fn fail_open_forwards_what_finds_no_room_and_counts_it_as_lost() {
    if lab::skipped() {
        return;
    }
    let setup = NFQUEUE.with("--set nfq.fail-open=yes --set nfq.buffer-size=100KiB --set nfq.batchcount=7");
    let rig = setup.start(Sensor::new().rules(PROBE_RULE));
    let sent = rig.flood(datagrams(2000, &[0; 1400]));
    rig.await_count("capture.seen", sent);
    await_forwarded(&rig, sent);
    let (_, stats) = rig.finish();
    assert!(counter(&stats, "capture.seen") == sent && counter(&stats, "capture.lost.ring") > 0, "{stats}");
}

#[test]
fn a_bypass_mark_lets_the_firewall_keep_a_flow_out_of_the_queue() {
    if lab::skipped() {
        return;
    }
    let prepare = "iptables -A FORWARD -m connmark --mark 2/2 -j ACCEPT
                   iptables -A FORWARD -j NFQUEUE
                   iptables -t mangle -A POSTROUTING -m mark --mark 2/2 -j CONNMARK --set-mark 2/2";
    let setup = Setup { prepare, ..NFQUEUE.with("--set nfq.bypass-mark=2 --set nfq.bypass-mask=2") };
    let rig =
        setup.start(Sensor::new().rules(r#"alert http any any -> any any (http.uri; content:"/big"; bypass; sid:1;)"#));
    download(&rig, "/big");
    let counts = matched(&rig, "FORWARD");
    assert!(counts[0] > 1000 && counts[1] < 10, "{counts:?}");
    assert_eq!(rig.finish().0.records("flow")[0]["flow"]["state"], "bypassed");
}

#[test]
fn replaced_bytes_and_icmp_errors_reach_real_sockets() {
    if lab::skipped() {
        return;
    }
    let rules = r#"alert tcp any any -> any any (content:"/secret"; replace:"/public"; sid:1;)
                   reject udp any any -> any any (sid:2;)"#;
    let rig = NFQUEUE.start(Sensor::new().rules(rules));
    let (_client, mut server) = request(&rig, "/secret");
    let mut line = [0; 11];
    server.read_exact(&mut line).unwrap();
    assert_eq!(&line, b"GET /public");

    let socket = rig.net.client.enter(|| UdpSocket::bind((Inline::CLIENT_ADDRESS, 0))).unwrap();
    socket.set_read_timeout(Some(PATIENCE)).and_then(|()| socket.connect((Inline::SERVER_ADDRESS, 9))).unwrap();
    assert_eq!(socket.send(b"a").and_then(|_| socket.recv(&mut line)).unwrap_err().kind(), ErrorKind::HostUnreachable);
    assert_eq!(counter(&rig.finish().1, "ips.replaced"), 1);
}

#[test]
fn a_host_that_guards_itself_does_not_drop_its_own_resets() {
    if lab::skipped() {
        return;
    }
    let prepare = "echo 0 >/proc/sys/net/ipv6/conf/lo/disable_ipv6
                   for tables in iptables ip6tables; do
                       $tables -A INPUT -i lo -p tcp -j NFQUEUE --queue-num 0
                   done";
    let rig = Setup { prepare, ..NFQUEUE }.start(Sensor::new().rules(RULES));
    for address in ["127.0.0.1:0", "[::1]:0"] {
        let listener = rig.net.sensor.enter(|| TcpListener::bind(address)).unwrap();
        let mut client = rig.net.sensor.enter(|| TcpStream::connect(listener.local_addr()?)).unwrap();
        client.set_read_timeout(Some(PATIENCE)).unwrap();
        std::io::Write::write_all(&mut client, b"GET /rejected HTTP/1.1\r\nHost: a\r\n\r\n").unwrap();
        assert_eq!(client.read(&mut [0]).unwrap_err().kind(), ErrorKind::ConnectionReset);
    }
    assert_eq!(rig.finish().0.sids(), [2, 2]);
}

#[test]
fn a_dry_run_forwards_what_it_logs_as_dropped() {
    if lab::skipped() {
        return;
    }
    let rig = NFQUEUE.with("--inline-dry-run").start(Sensor::new().rules(RULES));
    download(&rig, "/rejected");
    let drops = rig.finish().0.records("drop");
    assert!(drops[0]["drop"]["reason"] == "rules" && drops.iter().all(|record| record["drop"]["dry_run"] == true));
}

#[test]
fn a_queue_that_is_taken_is_an_error() {
    if lab::skipped() {
        return;
    }
    let rig = NFQUEUE.start(Sensor::new().rules(PROBE_RULE));
    let second = Sensor::new().rules(PROBE_RULE).args(&["-q", "0"]);
    let output = rig.net.sensor.enter(|| second.command().output()).unwrap();
    second.outcome(&output, 1).assert_says("cannot bind queue 0, which another program may have");
    rig.finish();
}

#[test]
fn a_passive_sensor_rejects_on_its_own_interface_or_on_the_one_named() {
    if lab::skipped() {
        return;
    }
    for (flags, is_elsewhere) in [("", false), ("--reject-dev sensor1", true)] {
        let rig = AF_PACKET.with(flags).start(Sensor::new().rules(&PROBE_RULE.replace("alert", "reject")));
        let (host, interface) =
            if is_elsewhere { (&rig.net.server, Inline::SERVER) } else { (&rig.net.client, Inline::CLIENT) };
        let listener = host.enter(|| Listener::open(interface)).unwrap();
        let probe = udp("10.0.0.1:1", "192.0.2.1:2", "probe");
        rig.send([probe.frame()]);
        let mut heard = std::iter::repeat_with(|| listener.receive(PATIENCE).unwrap().unwrap().frame);
        assert!(heard.find(|frame| *frame != probe.frame()).unwrap().ends_with(&probe.datagram()[..28]));
        assert_eq!(rig.net.client.counters(Inline::CLIENT).unwrap().received, u64::from(!is_elsewhere));
        rig.finish();
    }
}
