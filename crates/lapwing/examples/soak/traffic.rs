//! Ordinary traffic that never repeats itself: every flow, name and file is new, so whatever is kept of them shows.

use testkit::{Capture, Side, dns, tls, udp};

/// One of each kind of conversation. Some raise alerts, and some never end.
fn round(number: u32) -> Capture {
    let [_, high, middle, low] = number.to_be_bytes();
    let client = format!("10.0.{}.{low}:{}", middle % 4, 1024 + number % 60_000);
    let server = |port: u16| format!("198.{}.{middle}.{low}:{port}", 18 + high % 2);
    let name = format!("host{number}.example{}.org", number % 5000);
    let page = format!("<p>Story number {number} of the day</p>\n").repeat(100);
    let agent = if number.is_multiple_of(20) { "BlackSun" } else { "Mozilla/5.0" };

    let mut capture = Capture::new();
    capture.push(udp(&client, "10.9.0.53:53", dns::query(number as u16, &name, dns::A)));
    capture.push(udp("10.9.0.53:53", &client, dns::address_reply(number as u16, &name, "198.18.0.1")));
    capture
        .tcp(&client, &server(80))
        .handshake()
        .client(format!("GET /{number} HTTP/1.1\r\nHost: {name}\r\nUser-Agent: {agent}\r\n\r\n"))
        .server(format!("HTTP/1.1 200 OK\r\nContent-Type: text/html\r\nContent-Length: {}\r\n\r\n{page}", page.len()))
        .close();
    capture
        .tcp(&client, &server(443))
        .handshake()
        .client(tls::client_hello(&name))
        .server(tls::server_hello())
        .client(tls::record(tls::APPLICATION_DATA, &[0x5a; 300]))
        .reset(Side::Client);
    capture
        .tcp(&client, &server(25))
        .handshake()
        .server("220 mail ESMTP\r\n")
        .client(format!("EHLO {name}\r\n"))
        .server("250 mail\r\n")
        .lose(Side::Client, 10)
        .send(Side::Client, "QUIT\r\n");
    capture.push(udp(&client, &server(9), [0; 64]).id(number as u16).fragment(0, true, [0; 32]));
    capture
}

pub fn frames() -> impl Iterator<Item = Vec<u8>> {
    (0..).flat_map(|number| round(number).records().to_vec()).map(|record| record.data)
}
