//! What every inline capture method must do.

use std::io::{ErrorKind, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};

use lab::Inline;

pub use super::reloading::reloads_under_traffic_lose_nothing;
use super::rig::{PATIENCE, Rig, Setup, counter};
use crate::harness::Sensor;

pub const RULES: &str = r#"
drop http any any -> any any (http.uri; content:"/dropped"; sid:1;)
rejectboth http any any -> any any (http.uri; content:"/rejected"; sid:2;)
"#;

/// A client that has sent a request for `path`, and the server's end of its connection.
pub fn request(rig: &Rig, path: &str) -> (TcpStream, TcpStream) {
    let listener = rig.net.server.enter(|| TcpListener::bind((Inline::SERVER_ADDRESS, 0))).unwrap();
    let mut client = rig.net.client.enter(|| TcpStream::connect_timeout(&listener.local_addr()?, PATIENCE)).unwrap();
    let (server, _) = listener.accept().unwrap();
    [&client, &server].iter().for_each(|end| end.set_read_timeout(Some(PATIENCE)).unwrap());
    client.write_all(format!("GET {path} HTTP/1.1\r\nHost: a\r\n\r\n").as_bytes()).unwrap();
    (client, server)
}

/// Fetches two megabytes, which must arrive unharmed.
pub fn download(rig: &Rig, path: &str) {
    let (mut client, mut server) = request(rig, path);
    let body: Vec<u8> = (0..2_000_000_u32).map(|index| (index % 251) as u8).collect();
    let response = [format!("HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n", body.len()).into_bytes(), body].concat();
    let mut received = Vec::new();
    std::thread::scope(|scope| {
        scope.spawn(|| {
            assert!(server.read(&mut [0; 100]).unwrap() > 0);
            server.write_all(&response).and_then(|()| server.shutdown(Shutdown::Write)).unwrap();
        });
        client.read_to_end(&mut received).unwrap();
    });
    assert!(received == response, "{} of {} bytes came", received.len(), response.len());
}

pub fn transfers_pass_and_matching_requests_do_not(setup: Setup) {
    let rig = setup.start(Sensor::new().rules(RULES));
    download(&rig, "/allowed");

    let (_client, mut starved) = request(&rig, "/dropped");
    // The request and its first retransmission.
    rig.await_count("ips.blocked", 2);
    starved.set_nonblocking(true).unwrap();
    assert_eq!(starved.read(&mut [0; 100]).unwrap_err().kind(), ErrorKind::WouldBlock);

    let (client, server) = request(&rig, "/rejected");
    for mut end in [client, server] {
        assert_eq!(end.read(&mut [0; 100]).unwrap_err().kind(), ErrorKind::ConnectionReset);
    }
    download(&rig, "/allowed");
    let (outcome, stats) = rig.finish();
    assert_eq!(outcome.sids(), [1, 2]);
    assert!(outcome.records("alert").iter().all(|alert| alert["alert"]["action"] == "blocked"));
    assert_eq!(counter(&stats, "capture.unsent"), 0);
}

pub fn what_is_forwarded_and_lost_adds_up_to_what_was_sent(setup: Setup) {
    let (rig, sent) = setup.overload();
    let forwarded = rig.net.server.counters(Inline::SERVER).unwrap().received;
    let (_, stats) = rig.finish();
    assert_eq!(counter(&stats, "capture.seen"), sent);
    assert_eq!(counter(&stats, "capture.inspected"), forwarded + counter(&stats, "capture.unsent"));
    assert!(forwarded > 0 && counter(&stats, "capture.lost.total") > 0, "{stats}");
}
