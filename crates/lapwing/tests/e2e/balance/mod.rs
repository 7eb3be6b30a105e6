//! `lapwing balance`, in network namespaces.

mod frames;
pub mod rig;

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use lab::{Balanced, Listener, Namespace, Passive, Veth};
use serde_json::json;
use testkit::{ethernet, icmp, ip, ping, udp};

use self::frames::{behind_extensions, on_every_link};
use self::rig::{Balancer, mirror};
use crate::running::eventually;

type Frame = Vec<u8>;

fn network(sensors: usize) -> Option<Balanced> {
    (!lab::skipped()).then(|| Balanced::new(Veth::default(), sensors).unwrap())
}

/// Sends frames, and gives the first `expected` to reach a sensor, each with that sensor's number.
fn arrivals(net: &Balanced, frames: &[Frame], expected: usize) -> Vec<(Frame, usize)> {
    let listen = |sensor: &Namespace| sensor.enter(|| Listener::open(Passive::SENSOR)).unwrap();
    let (listeners, mut arrived) = (net.sensors.iter().map(listen).collect::<Vec<_>>(), Vec::new());
    mirror(net, frames);
    eventually("the frames", || {
        for (sensor, listener) in listeners.iter().enumerate() {
            let waiting = std::iter::from_fn(|| listener.receive(Duration::ZERO).unwrap());
            arrived.extend(waiting.map(|arrival| (arrival.frame, sensor)));
        }
        (arrived.len() >= expected).then_some(())
    });
    arrived
}

/// The sensor of each frame. They are told apart by their ends, since a listener does not see the outer VLAN tag.
fn sensors_of(net: &Balanced, frames: &[Frame]) -> Vec<usize> {
    let numbered: Vec<_> =
        (0_u32..).zip(frames).map(|(number, frame)| [frame, &number.to_be_bytes()[..]].concat()).collect();
    let arrived = arrivals(net, &numbered, frames.len());
    let by_end: HashMap<_, _> = arrived.iter().map(|(frame, sensor)| (frame.last_chunk::<4>(), *sensor)).collect();
    numbered.iter().map(|frame| by_end[&frame.last_chunk()]).collect()
}

fn flows(count: usize) -> Vec<Frame> {
    (0..count)
        .map(|host| udp(&format!("10.0.{}.{}:4000", host / 250, host % 250), "192.0.2.1:53", "hello").frame())
        .collect()
}

fn share(sensors: &[usize], sensor: usize) -> usize {
    sensors.iter().filter(|&&other| other == sensor).count()
}

/// What two hosts might send one another.
fn exchange(host: u8) -> Vec<Frame> {
    let [one, two] = match host % 2 {
        0 => [format!("10.0.0.{host}"), "192.0.2.1".to_owned()],
        _ => [format!("2001:db8::{host}"), "2001:db8:1::1".to_owned()],
    };
    let end = |address: &str, port| std::net::SocketAddr::new(address.parse().unwrap(), port).to_string();
    let (question, answer) =
        (udp(&end(&one, 4000), &end(&two, 53), [1; 40]), udp(&end(&two, 53), &end(&one, 4000), [2; 40]));
    let special = match host % 2 {
        0 => icmp("198.51.100.9", &one, 3, 1, [&[0; 4], &question.datagram()[..28]].concat()),
        _ => behind_extensions(&two, &one, &answer),
    };
    let packets =
        [question.fragments(16), answer.fragments(24), vec![question, answer, special, ping(&one, &two, 1, 1, "")]];
    packets.iter().flatten().flat_map(on_every_link).collect()
}

#[test]
fn all_that_two_hosts_exchange_reaches_one_sensor() {
    let Some(net) = network(3) else { return };
    let balancer = Balancer::start(&net, "out0\nout1\nout2", &[]);
    let arp = |host: u8| {
        let (one, two) = ([2, 0, 0, 0, 1, host], [2, 0, 0, 0, 2, 0]);
        [[one, two], [two, one]].map(|macs| [macs.as_flattened(), &[8, 6], &[0; 28]].concat()).to_vec()
    };
    let mut sent = 0;
    for groups in [(0..30).map(exchange).collect::<Vec<_>>(), (0..30).map(arp).collect()] {
        let sensors = sensors_of(&net, &groups.concat());
        for group in sensors.chunks(groups[0].len()) {
            assert_eq!(share(group, group[0]), group.len(), "{group:?}");
        }
        assert_eq!(HashSet::<&usize>::from_iter(&sensors).len(), 3);
        sent += sensors.len();
    }
    let counters = balancer.finish();
    assert_eq!([&counters["received"], &counters["forwarded"], &counters["not_ip"]], [sent, sent, 60]);
    for (number, sensor) in net.sensors.iter().enumerate() {
        let (seen, counted) =
            (sensor.counters(Passive::SENSOR).unwrap(), &counters["sensors"][Balanced::output(number)]);
        assert_eq!([&counted["forwarded"], &counted["bytes"]], [seen.received, seen.received_bytes]);
    }
}

#[test]
fn a_change_of_the_list_moves_only_that_sensors_flows() {
    let Some(net) = network(4) else { return };
    let (balancer, flows) = (Balancer::start(&net, "out0\nout1\nout2 weight=2", &[]), flows(2000));
    let first = sensors_of(&net, &flows);
    assert!((0..3).zip([500, 500, 1000]).all(|(sensor, due)| share(&first, sensor).abs_diff(due) < 80));

    balancer.relist("out2 weight=2\nout0");
    let fewer = sensors_of(&net, &flows);
    assert!(first.iter().zip(&fewer).all(|(&old, &new)| (old == new) != (old == 1)));

    for (list, fault) in [("out0\nout9", "no interface named out9"), ("out0 two", "line 1"), ("", "lists no sensor")] {
        balancer.relist(list);
        assert!(balancer.messages().contains(fault), "{}", balancer.messages());
    }
    assert_eq!(sensors_of(&net, &flows), fewer);

    balancer.relist("out0\nout2 weight=2\nout3");
    let more = sensors_of(&net, &flows);
    assert!(fewer.iter().zip(&more).all(|(&old, &new)| old == new || new == 3) && share(&more, 3) > 400);

    // A sensor's flows go with its name.
    balancer.relist("out0\nout2 weight=2\nout1 name=out3");
    assert_eq!(sensors_of(&net, &flows), more.iter().map(|&old| if old == 3 { 1 } else { old }).collect::<Vec<_>>());

    let counters = balancer.finish();
    assert_eq!(counters["forwarded"], 10_000);
    assert_eq!(
        [&counters["sensors"]["out1"]["state"], &counters["sensors"]["out1"]["forwarded"]],
        [&json!("removed"), &json!(share(&first, 1))]
    );
}

#[test]
fn reloads_under_traffic_lose_nothing() {
    let Some(net) = network(3) else { return };
    let balancer = Balancer::start(&net, "out0\nout1", &[]);
    let sent = std::thread::scope(|scope| {
        let reloads = scope.spawn(|| ["out1\nout2", "out0", "out2\nout0"].map(|list| balancer.relist(list)));
        mirror(&net, flows(500).iter().cycle().take_while(|_| !reloads.is_finished()))
    });
    balancer.await_counter("/forwarded", sent);
    assert_eq!(net.sensors.iter().map(|sensor| sensor.counters(Passive::SENSOR).unwrap().received).sum::<u64>(), sent);
}

#[test]
fn chosen_protocols_and_ports_pass_with_their_fragments() {
    let Some(net) = network(2) else { return };
    let balancer = Balancer::start(&net, "out0\nout1", &["--protocols", "UDP,icmp", "--ports", "53, 8000-8100"]);
    let (v4, v6) = (
        |from, to| udp(&format!("10.0.0.1:{from}"), &format!("10.0.0.2:{to}"), [0; 40]),
        |to| udp("[2001:db8::1]:9", &format!("[2001:db8::2]:{to}"), [0; 40]),
    );
    let extended = |to| behind_extensions("2001:db8::1", "2001:db8::2", &v6(to));
    let tcp = ip("10.0.0.1", "10.0.0.2", 6, [0, 53].repeat(20));
    let whole = vec![
        v4(9, 53),
        v4(53, 9),
        v4(9, 8100).options(&[1; 8]),
        v6(8000),
        extended(53),
        ping("10.0.0.1", "10.0.0.2", 1, 1, ""),
    ];
    let chosen = [whole, v4(9, 53).fragments(16), v6(53).fragments(16)].concat();
    let others =
        [vec![v4(9, 54), v4(9, 8101).options(&[0, 53, 0, 53]), v6(7999), extended(54)], tcp.fragments(16), vec![tcp]]
            .concat();

    let others: Vec<_> = others.iter().flat_map(on_every_link).chain([ethernet(0x0806, [0; 28])]).collect();
    let too_deep = ethernet(0x8100, [0, 7, 0x81, 0].repeat(30));
    let chosen: Vec<_> = chosen.iter().flat_map(on_every_link).chain([too_deep]).collect();
    mirror(&net, &others);
    sensors_of(&net, &chosen);
    let counters = balancer.await_counter("/received", others.len() + chosen.len());
    assert_eq!([&counters["filtered"], &counters["forwarded"]], [others.len(), chosen.len()]);
}

#[test]
fn sensors_behind_a_switch_are_reached_by_their_addresses() {
    let Some(mut net) = network(1) else { return };
    let switch = net.sensors.remove(0);
    switch
        .run(
            "ip link add switch type bridge mcast_snooping 0; ip link set sensor0 master switch; ip link set switch up",
        )
        .unwrap();
    for number in 0..2 {
        let (sensor, port) = (Namespace::new().unwrap(), format!("port{number}"));
        Veth::default().connect((&switch, &port), (&sensor, Passive::SENSOR)).unwrap();
        switch
            .run(&format!(
                "ip link set {port} master switch; bridge fdb add 02:00:00:00:09:0{number} dev {port} master static"
            ))
            .unwrap();
        net.sensors.push(sensor);
    }
    net.balancer.run("ip link set out0 address 02:00:00:00:08:00").unwrap();
    let _balancer = Balancer::start(&net, "out0 02:00:00:00:09:00\nout0 02:00:00:00:09:01", &[]);
    let flows = flows(100);
    let arrived = arrivals(&net, &flows, flows.len());
    assert!(arrived.len() == flows.len() && arrived[0].1 != arrived[99].1);
    for (frame, sensor) in arrived {
        assert_eq!(frame[..12], [2, 0, 0, 0, 9, sensor as u8, 2, 0, 0, 0, 8, 0]);
        assert!(flows.iter().any(|sent| sent[12..] == frame[12..]));
    }
}

#[test]
fn flows_leave_a_link_while_it_is_down_and_what_cannot_be_sent_is_counted() {
    let Some(net) = network(2) else { return };
    let (balancer, flows) = (Balancer::start(&net, "out0\nout1", &[]), flows(200));
    let first = sensors_of(&net, &flows);
    net.balancer.run("ip link set out1 down").unwrap();
    balancer.await_counter("/sensors/out1/state", "down");
    assert_eq!(sensors_of(&net, &flows), [0; 200]);

    net.balancer.run("ip link delete out0").unwrap();
    balancer.await_counter("/sensors/out0/state", "down");
    mirror(&net, &flows);
    assert_eq!(balancer.await_counter("/failed", 200)["sensors"]["out1"]["failed"], share(&first, 1));

    let narrow = Veth { mtu: 1000, ..Veth::default() };
    narrow.connect((&net.balancer, "out0"), (&net.sensors[0], Passive::SENSOR)).unwrap();
    balancer.await_counter("/sensors/out0/state", "up");
    mirror(&net, [1018, 1019].map(|length| ethernet(0x0806, vec![0; length - 14])));
    balancer.await_counter("/failed", 201);
    assert_eq!(net.sensors[0].counters(Passive::SENSOR).unwrap().received, 1);

    net.balancer.run("ip link set out1 up").unwrap();
    balancer.await_counter("/sensors/out1/state", "up");
    assert_eq!(sensors_of(&net, &flows), first);
}

#[test]
fn jumbo_frames_pass_in_either_mode_and_a_kill_leaves_nothing_attached() {
    if lab::skipped() {
        return;
    }
    let net = Balanced::new(Veth { queues: 2, mtu: 9000 }, 2).unwrap();
    // This makes a veth take what a driver's XDP sends.
    net.sensors.iter().for_each(|sensor| drop(sensor.run("ethtool -K sensor0 gro on").unwrap()));
    let frames = [flows(50), vec![udp("10.0.0.1:1", "10.0.0.2:2", [7; 8900]).frame()]].concat();
    let outcomes = ["soft", "driver"].map(|mode| {
        let _balancer = Balancer::start(&net, "out0\nout1", &["--xdp-mode", mode]);
        assert!(net.balancer.run("ip -details link show mirror0").unwrap().contains("promiscuity 1"));
        HashMap::<_, _>::from_iter(arrivals(&net, &frames, frames.len()))
    });
    assert!(outcomes[0] == outcomes[1] && frames.iter().all(|frame| outcomes[0].contains_key(frame)));
    let links = net.balancer.run("ip -details link").unwrap();
    assert!(!links.contains("xdp") && !links.contains("promiscuity 1"), "{links}");
}

#[test]
fn a_list_from_windows_is_read_and_faults_are_named() {
    let Some(net) = network(1) else { return };
    for (list, args, fault) in [
        ("out7", &[][..], "no interface named out7"),
        ("lo", &[], "lo is not Ethernet"),
        ("out0", &["-i", "mirror7"], "no interface named mirror7"),
        ("out0", &["--ports", "90-80"], "a range such as"),
        ("out0", &["--protocols", "http"], "expected tcp, udp"),
        ("out0", &["--protocols", "icmp", "--ports", "80"], "none of the chosen protocols"),
    ] {
        let said = Balancer::refusal(&net, list, args);
        assert!(said.contains(fault), "{said}");
    }
    let list: Vec<u8> = "\u{feff}out0 name=süd \r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(Balancer::start(&net, list, &[]).finish()["sensors"]["süd"]["state"], "up");
}
