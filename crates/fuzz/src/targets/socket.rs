//! The command socket of a sensor that queues captures, but never reads them.

use std::io::{Read, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;

use engine::run::FeedSettings;
use serde_json::Value;
use service::socket::{Listener, request, usage};
use service::{Mode, Queue};

use super::Work;
use super::sensor::Sensor;

const RULES: &str = "alert udp any any -> any any (xbits:isset,seen,track ip_src; sid:1;)
alert udp any any -> any any (ip.src; dataset:isset,hosts,type ip; sid:2;)
alert dns any any -> any any (dns.query; dataset:isset,names,type string; sid:3;)";

/// Each command, with arguments that are right for some.
pub fn seeds() -> Vec<Vec<u8>> {
    let arguments =
        ["10.0.0.1 seen 9", "hosts ip 10.0.0.1 {}", "names string YWJj {}", "flow 64mb", "7", ". . 0 no no"];
    let usage = usage();
    let commands = usage.lines().step_by(2).filter_map(|synopsis| synopsis.trim().split(' ').next());
    let mut seeds: Vec<_> = commands
        .flat_map(|name| {
            arguments.iter().filter_map(move |words| {
                let words: Vec<_> = words.split(' ').map(str::to_owned).collect();
                (0..=words.len()).rev().find_map(|count| request(name, &words[..count]).ok())
            })
        })
        .map(|request| format!(r#"{{"version":"0.2"}}{request}"#).into_bytes())
        .collect();
    seeds.dedup();
    seeds
}

/// All that one client sends.
pub fn commands() -> Work {
    let Sensor { engine, settings, sources, folder } = Sensor::new(RULES, false);
    let queue = Queue::new(FeedSettings::read(settings.options(), None).unwrap());
    let (engine, settings) = (Box::leak(Box::new(engine)), Box::leak(Box::new(settings)));
    let sensor = service::Sensor::new(engine, settings, sources, Mode::Queue(queue), || ());
    // It serves for as long as the program runs.
    std::mem::forget(Listener::bind(&folder.path().join("socket")).unwrap().serve(sensor).unwrap());
    Box::new(move |input| {
        let (mut stream, mut answers) = (UnixStream::connect(folder.path().join("socket")).unwrap(), Vec::new());
        // The sensor hangs up on a bad request, which may show as an error on either side of the stream.
        let sent = stream.write_all(input).and_then(|()| stream.shutdown(Shutdown::Write));
        if sent.and(stream.read_to_end(&mut answers)).is_ok() {
            for answer in serde_json::Deserializer::from_slice(&answers).into_iter::<Value>() {
                assert!(matches!(answer.unwrap()["return"].as_str(), Some("OK" | "NOK")));
            }
        }
    })
}
