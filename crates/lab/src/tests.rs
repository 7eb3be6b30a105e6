use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;
use std::time::Duration;

use crate::{Inline, Listener, Namespace, Pace, Passive, Veth, skipped};

const PATIENCE: Duration = Duration::from_secs(60);

fn datagram(size: usize) -> Vec<u8> {
    testkit::udp("10.0.0.1:1000", "192.0.2.1:2000", vec![7; size]).frame()
}

#[test]
fn a_pace_spaces_frames_by_count_or_by_size() {
    let due = |pace: Pace| pace.schedule([[0; 125]; 3]).map(|(due, _)| due.as_millis()).collect::<Vec<_>>();
    assert_eq!(due(Pace::Unlimited), [0, 0, 0]);
    assert_eq!(due(Pace::FramesPerSecond(4.0)), [0, 250, 500]);
    assert_eq!(due(Pace::BitsPerSecond(2000.0)), [0, 500, 1000]);
}

#[test]
fn the_sensor_gets_what_was_sent_and_nothing_else() {
    if skipped() {
        return;
    }
    let net = Passive::new(Veth { queues: 2, mtu: 9000 }).unwrap();
    let listener = net.sensor.enter(|| Listener::open(Passive::SENSOR)).unwrap();
    let frames = vec![datagram(8000); 200];
    let sent = net.sender().unwrap().send(&frames, Pace::FramesPerSecond(20_000.0)).unwrap();
    let counters = net.sensor.counters(Passive::SENSOR).unwrap();
    assert_eq!((sent.frames, counters.received, counters.received_bytes), (200, 200, sent.bytes));
    assert_eq!(listener.receive(PATIENCE).unwrap().unwrap().frame, frames[0]);

    let refusal = net.sender().unwrap().send([datagram(10_000)], Pace::Unlimited).unwrap_err();
    assert!(refusal.to_string().contains("10042 bytes"), "{refusal}");
}

#[test]
fn a_routed_sensor_forwards_connections_and_raw_frames() {
    if skipped() {
        return;
    }
    let net = Inline::routed(Veth::default()).unwrap();
    let listener = net.server.enter(|| Listener::open(Inline::SERVER)).unwrap();
    net.sender().unwrap().send([datagram(9)], Pace::Unlimited).unwrap();
    assert!(listener.receive(PATIENCE).unwrap().unwrap().frame.ends_with(&[7; 9]));

    let server = net.server.enter(|| TcpListener::bind((Inline::SERVER_ADDRESS, 80))).unwrap();
    net.client.enter(|| TcpStream::connect((Inline::SERVER_ADDRESS, 80))?.write_all(b"hello")).unwrap();
    let mut text = String::new();
    server.accept().unwrap().0.read_to_string(&mut text).unwrap();
    assert_eq!(text, "hello");
}

#[test]
fn a_program_sees_the_namespace_and_ends_with_it() {
    if skipped() {
        return;
    }
    let net = Inline::bridged(Veth::default()).unwrap();
    let script = "echo $(ls -d /sys/class/net/s*0 /sys/class/net/s*1); exec sleep 600";
    let mut child = net.sensor.command("sh").args(["-c", script]).stdout(Stdio::piped()).spawn().unwrap();
    let line = BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    assert_eq!(line, "/sys/class/net/sensor0 /sys/class/net/sensor1");
    drop(net);
    assert_eq!(child.wait().unwrap().signal(), Some(9));
}

#[test]
fn a_failing_script_gives_its_complaint() {
    if skipped() {
        return;
    }
    let error = Namespace::new().unwrap().run("ip link set absent0 up").unwrap_err();
    assert!(error.to_string().contains("Cannot find device"), "{error}");
}
