//! Each detector on traffic that must raise it, and on look-alikes that must not.

use serde_json::{Value, json};
use testkit::flags::{ACK, FIN, RST, SYN};
use testkit::{Capture, Side, dns, ping, tcp, udp};

use crate::harness::Sensor;

/// The notices, which must be the same with one worker and with three.
fn notices_with(capture: &Capture, settings: &[&str]) -> Vec<Value> {
    let [alone, together] = ["1", "3"].map(|threads| {
        let sensor = Sensor::new().capture(capture).args(&["--behaviour", "--disable-detection", "--threads", threads]);
        let outcome = settings.iter().fold(sensor, |sensor, setting| sensor.set(&format!("behaviour.{setting}"))).run();
        let mut notices: Vec<Value> = outcome.records("notice").iter().map(|record| record["notice"].clone()).collect();
        notices.sort_by_key(Value::to_string);
        notices
    });
    assert_eq!(alone, together);
    alone
}

fn notes(capture: &Capture, settings: &[&str]) -> Vec<String> {
    let mut notes: Vec<String> =
        notices_with(capture, settings).iter().map(|notice| notice["note"].as_str().unwrap().to_owned()).collect();
    notes.sort();
    notes
}

#[track_caller]
fn only_notice(capture: &Capture, settings: &[&str], note: &str) -> Value {
    let notices = notices_with(capture, settings);
    assert!(notices.len() == 1 && notices[0]["note"] == note, "{notices:#?}");
    notices[0].clone()
}

#[track_caller]
fn assert_quiet(capture: &Capture, settings: &[&str]) {
    assert_eq!(notices_with(capture, settings), [] as [Value; 0]);
}

/// A capture of `count` steps.
fn repeated(count: u32, mut step: impl FnMut(&mut Capture, u32)) -> Capture {
    let mut capture = Capture::new();
    (0..count).for_each(|number| step(&mut capture, number));
    capture
}

/// The same client each time, from another port.
fn client(number: u32) -> String {
    format!("10.0.0.1:{}", 20_000 + number)
}

/// Another host outside `HOME_NET` each time.
fn outsider(number: u32, port: u16) -> String {
    format!("198.18.{}.{}:{port}", number / 250, 1 + number % 250)
}

/// Numbers that look random.
fn noise(number: u32) -> u64 {
    let mixed = u64::from(number + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (mixed ^ mixed >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9)
}

fn port_scan() -> Capture {
    repeated(40, |capture, number| {
        let target = format!("10.0.0.9:{}", number + 1);
        capture.push(tcp("192.0.2.1:5555", &target).flags(SYN).seq(1).ack(0));
        capture.push(tcp(&target, "192.0.2.1:5555").flags(RST | ACK).ack(2));
    })
}

#[test]
fn a_port_scan_goes_to_both_logs_with_its_evidence() {
    let notice = only_notice(&port_scan(), &[], "Scan::Port_Scan");
    assert_eq!([&notice["src"], &notice["dst"]], ["192.0.2.1", "10.0.0.9"]);
    assert_eq!(notice["evidence"]["ports"], 40);
    assert_eq!(notice["evidence"]["examples"].as_array().unwrap().len(), 5);
    let log = Sensor::new().capture(&port_scan()).args(&["--behaviour"]).run().read("notice.log");
    assert!(log.contains("Scan::Port_Scan\t192.0.2.1 tried 40 ports of 10.0.0.9 in vain\tports=40 "), "{log}");
}

#[test]
fn detectors_are_off_until_asked_for_and_take_settings() {
    let outcome = Sensor::new().capture(&port_scan()).run();
    assert!(outcome.records("notice").is_empty() && !outcome.path("notice.log").exists());
    assert_quiet(&port_scan(), &["port-scan.ports=41"]);
    assert_quiet(&port_scan(), &["port-scan.enabled=no"]);
    let sensor = Sensor::new().capture(&port_scan()).args(&["--behaviour"]).set("behaviour.beacon.window=0");
    sensor.run_to_status(1).assert_says("behaviour.beacon.window");
}

#[test]
fn stealthy_and_slow_scans_are_found_once() {
    let fin =
        repeated(20, |capture, port| _ = capture.push(tcp(&client(0), &format!("10.0.0.9:{}", port + 1)).flags(FIN)));
    only_notice(&fin, &[], "Scan::Port_Scan");
    let slow =
        repeated(200, |capture, port| _ = capture.push(udp(&client(0), &format!("10.0.0.9:{}", port + 1), "")).wait(8));
    only_notice(&slow, &[], "Scan::Port_Scan");
}

#[test]
fn an_address_scan_adds_up_over_workers() {
    let syns = repeated(30, |capture, host| _ = capture.push(tcp(&client(host), &outsider(host, 445)).flags(SYN)));
    let notice = only_notice(&syns, &[], "Scan::Address_Scan");
    assert_eq!((&notice["port"], &notice["evidence"]["hosts"]), (&json!(445), &json!(30)));
    let pings = repeated(30, |capture, host| _ = capture.push(ping("10.0.0.1", &format!("10.0.1.{host}"), 1, 1, "")));
    only_notice(&pings, &[], "Scan::Address_Scan");
}

#[test]
fn a_busy_browser_is_neither_a_scan_nor_a_beacon() {
    let capture = repeated(400, |capture, number| {
        if number % 10 == 0 {
            // A tracker that the firewall blocks.
            capture.push(tcp(&client(number), &outsider(1000 + number, 443)).flags(SYN));
        } else {
            capture.tcp(&client(number), &outsider(number % 150, 443)).handshake().close();
        }
    });
    assert_quiet(&capture, &[]);
    let visits = repeated(60, |capture, number| {
        capture.tcp(&client(number), &outsider(0, 443)).handshake().close().wait(5 + noise(number) % 200);
    });
    assert_quiet(&visits, &[]);
}

/// Connections that change keys, and in which the server then sends packets of these sizes.
fn ssh(replies: &[usize]) -> Capture {
    let packet = |code: u8, size: usize| [&(size as u32 + 2).to_be_bytes()[..], &[4, code], &vec![0; size]].concat();
    repeated(25, |capture, number| {
        let mut talk = capture.tcp(&client(number), "10.0.0.9:22");
        talk.handshake().client("SSH-2.0-client\r\n").server("SSH-2.0-server\r\n");
        talk.client(packet(20, 900)).server(packet(20, 900)).server(packet(21, 10)).client(packet(21, 10));
        replies.iter().for_each(|&size| _ = talk.client([7; 84]).server(vec![7; size]));
        talk.close();
    })
}

#[test]
fn ssh_guessing_is_told_from_short_sessions_and_health_checks() {
    let notice = only_notice(&ssh(&[44, 52, 52, 52]), &[], "SSH::Password_Guessing");
    assert_eq!((&notice["dst"], &notice["count"]), (&json!("10.0.0.9"), &json!(25)));
    assert_quiet(&ssh(&[44, 52, 28, 44]), &[]);
    assert_quiet(&ssh(&[64, 80, 48, 640, 64, 200]), &[]);
    let checks = repeated(25, |capture, number| {
        capture.tcp(&client(number), "10.0.0.9:22").handshake().server("SSH-2.0-s\r\n").client("SSH-2.0-c\r\n").close();
    });
    assert_quiet(&checks, &[]);
}

#[test]
fn ftp_guessing_needs_refused_passwords() {
    let logins = |reply| {
        repeated(25, |capture, number| {
            let mut talk = capture.tcp(&client(number), "10.0.0.9:21");
            talk.handshake().server("220 hello\r\n").client("USER a\r\n").server("331 go on\r\n");
            talk.client(format!("PASS {number}\r\n")).server(reply).client("PWD\r\n").server("530 no\r\n").close();
        })
    };
    only_notice(&logins("530 Login incorrect\r\n"), &[], "FTP::Password_Guessing");
    assert_quiet(&logins("230 Welcome\r\n"), &[]);
}

#[test]
fn http_guessing_needs_refused_passwords() {
    let requests = |start: &str, header: &str, status: u16| {
        repeated(25, |capture, number| {
            let request = format!("{start} HTTP/1.1\r\nHost: a\r\n{header}Content-Length: 0\r\n\r\n");
            let response = format!("HTTP/1.1 {status} X\r\nContent-Length: 0\r\n\r\n");
            capture.tcp(&client(number), "10.0.0.9:80").handshake().client(request).server(response).close();
        })
    };
    only_notice(&requests("GET /", "Authorization: Basic YTpi\r\n", 401), &[], "HTTP::Password_Guessing");
    only_notice(&requests("POST /Login.php", "", 403), &[], "HTTP::Password_Guessing");
    assert_quiet(&requests("GET /", "Authorization: Basic YTpi\r\n", 200), &[]);
    assert_quiet(&requests("GET /", "", 401), &[]);
    assert_quiet(&requests("GET /", "Authorization: NTLM TlRMTVNTUAABAAAA\r\n", 401), &[]);
}

#[test]
fn a_syn_flood_is_told_from_a_crowd() {
    let flood =
        repeated(1200, |capture, number| _ = capture.push(tcp(&outsider(number, 4000), "10.0.0.9:80").flags(SYN)));
    let notice = only_notice(&flood, &[], "Flood::SYN");
    assert_eq!((&notice["dst"], &notice["port"], &notice["src"]), (&json!("10.0.0.9"), &json!(80), &Value::Null));
    let crowd = repeated(1200, |capture, number| _ = capture.tcp(&outsider(number, 4000), "10.0.0.9:80").handshake());
    assert_quiet(&crowd, &[]);
}

#[test]
fn a_udp_flood_is_told_from_a_busy_time_server() {
    let limit = ["udp-flood.packets=500"];
    let forged = repeated(900, |capture, number| _ = capture.push(udp(&outsider(number, 4000), "10.0.0.9:7777", "x")));
    only_notice(&forged, &limit, "Flood::UDP");
    let one_flow = repeated(900, |capture, _| _ = capture.push(udp("192.0.2.1:4000", "10.0.0.9:7777", "x")));
    assert_eq!(only_notice(&one_flow, &limit, "Flood::UDP")["src"], "192.0.2.1");
    let served = repeated(900, |capture, number| {
        let client = outsider(number, 4000);
        capture.push(udp(&client, "10.0.0.9:123", [0x23; 48])).push(udp("10.0.0.9:123", &client, [0x24; 48]));
    });
    assert_quiet(&served, &["udp-flood.packets=400"]);
}

#[test]
fn a_beacon_is_found_through_jitter_and_ntp_is_not_one() {
    let beacon = repeated(30, |capture, number| {
        capture.tcp(&client(number), "192.0.2.1:443").handshake().close().wait(55 + noise(number) % 11);
    });
    let notice = only_notice(&beacon, &[], "Beacon::Regular");
    assert!((55..=66).contains(&notice["evidence"]["interval"].as_u64().unwrap()), "{notice}");
    let ntp = repeated(30, |capture, number| {
        let (client, server) = (client(number), "192.0.2.1:123");
        capture.push(udp(&client, server, [0x23; 48])).push(udp(server, &client, [0x24; 48])).wait(64);
    });
    assert_quiet(&ntp, &[]);
    only_notice(&ntp, &["beacon.ignore-ports=53"], "Beacon::Regular");
}

fn lookups(count: u32, name: impl Fn(u32) -> String) -> Capture {
    repeated(count, |capture, number| {
        let (client, server, name) = (client(number), format!("10.0.0.{}:53", 50 + number % 4), name(number));
        capture.push(udp(&client, &server, dns::query(1, &name, dns::A)));
        capture.push(udp(&server, &client, dns::address_reply(1, &name, "192.0.2.9")));
    })
}

#[test]
fn a_dns_tunnel_is_told_from_the_long_names_of_a_cdn() {
    let hex = |number| format!("{:016x}{:016x}", noise(number), noise(number + 1000));
    let tunnel = lookups(100, |number| format!("{}.{}.t.example.co.uk", hex(number), hex(number + 1)));
    let notice = only_notice(&tunnel, &[], "DNS::Tunnel");
    assert_eq!((&notice["evidence"]["domain"], &notice["count"]), (&json!("example.co.uk"), &json!(100)));
    assert_quiet(&tunnel, &["dns-tunnel.ignore-domains=example.co.uk"]);
    let edges = |number| format!("edge-video-cache-{number}.eu-central-1.prod.delivery.streaming.example.net");
    assert_quiet(&lookups(400, edges), &[]);
    assert_quiet(&lookups(400, |number| format!("{}.assets.cdn.example.net", hex(number % 60))), &[]);
    assert_quiet(&lookups(400, |number| format!("{}.cloudfront.net", hex(number))), &[]);
}

const HOURS_OF_A_DAY: u32 = 24;

/// Three days of a host that backs up `backup` bytes each night, and then does `last`.
fn days(backup: usize, last: impl FnOnce(&mut Capture)) -> Capture {
    let mut capture = repeated(3 * HOURS_OF_A_DAY, |capture, hour| {
        let size = if hour % HOURS_OF_A_DAY == 3 { backup } else { 100 };
        upload(capture, hour, size);
        capture.wait(3600);
    });
    last(&mut capture);
    capture
}

fn upload(capture: &mut Capture, number: u32, size: usize) {
    let mut talk = capture.tcp(&client(number), "10.0.0.9:873");
    talk.handshake();
    vec![0; size].chunks(30_000).for_each(|chunk| _ = talk.send(Side::Client, chunk).ack(Side::Server));
    talk.close();
}

#[test]
fn a_host_that_leaves_its_baseline_is_told_from_a_nightly_backup() {
    let floor = ["baseline.bytes=200kb"];
    assert_quiet(&days(600_000, |_| ()), &floor);
    let notice = only_notice(&days(100, |capture| upload(capture, 99, 600_000)), &floor, "Baseline::Volume");
    assert!(notice["src"] == "10.0.0.1" && notice["evidence"]["bytes"].as_u64() > Some(550_000), "{notice}");

    let connect =
        |capture: &mut Capture, number, server: String| _ = capture.tcp(&client(100 + number), &server).handshake();
    let peers = days(100, |capture| (0..60).for_each(|number| connect(capture, number, outsider(number, 873))));
    assert_eq!(notes(&peers, &[]), ["Baseline::Peers"]);
    let services =
        days(100, |capture| (0..12).for_each(|number| connect(capture, number, outsider(0, 80 + number as u16))));
    assert_eq!(notes(&services, &[]), ["Baseline::Services"]);
    assert_quiet(&services, &["baseline.learning=400000"]);
}

#[test]
fn forged_noise_is_bounded_and_does_not_hide_a_scan() {
    let capture = repeated(3000, |capture, number| {
        capture.push(udp(&outsider(number, 4000), &format!("10.1.{}.1:9", number % 200), ""));
        if number % 20 == 0 {
            capture.push(tcp("192.0.2.1:5555", &format!("10.0.0.9:{}", number + 1)).flags(SYN));
        }
    });
    let outcome = Sensor::new().capture(&capture).args(&["--behaviour"]).set("behaviour.max-keys=400").run();
    assert_eq!(outcome.records("notice")[0]["notice"]["note"], "Scan::Port_Scan");
    assert!(outcome.records("stats").last().unwrap()["stats"]["behaviour"]["evicted"].as_u64() > Some(2000));
}
