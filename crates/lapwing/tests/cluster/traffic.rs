//! What crosses the link.

use testkit::flags::SYN;
use testkit::{Capture, tcp, udp};

pub const SCANNER: &str = "192.0.2.66";
/// The default of `behaviour.address-scan.hosts`.
pub const SCAN_THRESHOLD: usize = 25;

/// Each fires only on a sensor that has seen both directions of a flow, or all of its segments or fragments.
pub const RULES: &str = r#"
alert http any any -> any any (http.uri; content:"/admin/panel"; flowbits:set,asked; sid:1;)
alert http any any -> any any (flowbits:isset,asked; http.stat_code; content:"200"; sid:2;)
alert udp any any -> any any (content:"first"; content:"last"; distance:100; sid:3;)
"#;
pub const ALERTS_PER_ROUND: usize = 3;

/// Two flows, from a client that no other round has.
pub fn round(number: usize) -> Capture {
    let (client, mut capture) = (format!("10.1.{}.{}", number / 250, 1 + number % 250), Capture::new());
    capture
        .tcp(&format!("{client}:40000"), "10.0.0.1:80")
        .handshake()
        .client("GET /admin")
        .client("/panel HTTP/1.1\r\nHost: intranet\r\n\r\n")
        .server("HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")
        .close();
    let datagram = udp(&format!("{client}:4000"), "10.0.0.2:5000", format!("first{:200}last", ""));
    capture.push_all(datagram.fragments(80));
    capture
}

/// An attempt at SSH on each of these hosts.
pub fn scan(hosts: impl Iterator<Item = usize>) -> Capture {
    let mut capture = Capture::new();
    capture.push_all(hosts.map(|host| tcp(&format!("{SCANNER}:5555"), &format!("10.2.0.{}:22", host + 1)).flags(SYN)));
    capture
}

pub fn frames(capture: &Capture) -> impl Iterator<Item = Vec<u8>> {
    capture.records().iter().map(|record| record.data.clone())
}
