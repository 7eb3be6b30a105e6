//! Measures how many records a second one sensor ships to a real Kafka, beside writing the same to a file.
//!
//!     cargo run --release --all-features --example sensor-rate -- target/release/lapwing [DATAGRAMS]
//!
//! Each datagram is a flow of its own and gives three records: an alert, a DNS query and the flow. Inspection is so
//! cheap here that the figure is that of logging. The broker shares this machine, so the rate by the sensor's own CPU
//! time is given too.

use std::error::Error;
use std::net::Ipv4Addr;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;
use servers::Kafka;
use testkit::{Capture, dns, udp};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const DEFAULT_DATAGRAMS: u32 = 400_000;
const RULE: &str = r#"alert dns any any -> any any (msg:"A query"; dns.query; content:"example"; sid:1;)"#;
const SETTINGS: &str = "outputs: [eve-log: {enabled: yes, types: [alert, dns, flow]}]";

fn main() -> Result<()> {
    let args: Vec<String> = std::env::args().collect();
    let lapwing = Path::new(args.get(1).ok_or("usage: sensor-rate LAPWING [DATAGRAMS]")?).canonicalize()?;
    let datagrams = args.get(2).map_or(Ok(DEFAULT_DATAGRAMS), |count| count.parse())?;
    let (folder, mut capture) = (tempfile::tempdir()?, Capture::new());
    capture.push_all((0..datagrams).map(|number| {
        let query = dns::query(number as u16, &format!("host{number}.example.org"), dns::A);
        udp(&format!("{}:4000", Ipv4Addr::from_bits(10 << 24 | number)), "192.0.2.53:53", query)
    }));
    capture.write(folder.path().join("queries.pcap"))?;
    std::fs::write(folder.path().join("query.rules"), RULE)?;
    std::fs::write(folder.path().join("sensor.yaml"), SETTINGS)?;
    let run = |settings: &[&str]| {
        let mut sensor = Command::new(&lapwing);
        sensor.args(["-c", "sensor.yaml", "-r", "queries.pcap", "-S", "query.rules", "--threads", "1"]);
        time(sensor.args(settings.iter().flat_map(|setting| ["--set", setting])).current_dir(&folder))
    };

    let (to_file, _) = run(&[])?;
    let records = std::fs::read_to_string(folder.path().join("eve.json"))?.lines().count();
    let kafka = Kafka::start();
    let settings =
        ["outputs.0.eve-log.filetype=kafka", "kafka.timeout=120", &format!("kafka.brokers={}", kafka.address())];
    // The first run creates the topics, and warms the broker.
    let (_, (to_kafka, said)) = (run(&settings)?, run(&settings)?);
    if !said.contains(&format!("records sent to Kafka: {records}\n")) {
        return Err(format!("not all of {records} records arrived:\n{said}").into());
    }

    println!(
        "| Output | Records | Records a second | Records a second of the sensor's CPU time | CPU time, to a file's |"
    );
    println!("|---|--:|--:|--:|--:|");
    for (name, times) in [("A file", to_file), ("Kafka, until all is confirmed", to_kafka)] {
        let [wall, cpu] = times.map(|time| records as f64 / time.as_secs_f64());
        println!("| {name} | {records} | {wall:.0} | {cpu:.0} | {:.2} |", times[1].div_duration_f64(to_file[1]));
    }
    Ok(())
}

/// The time by the wall clock and on the CPU, and what it said.
fn time(command: &mut Command) -> Result<([Duration; 2], String)> {
    let cpu = || -> Result<Duration> {
        let usage = getrusage(UsageWho::RUSAGE_CHILDREN)?;
        Ok(Duration::from_micros((usage.user_time() + usage.system_time()).num_microseconds().try_into()?))
    };
    let (start, before) = (Instant::now(), cpu()?);
    let output = command.output()?;
    let said = String::from_utf8(output.stderr)?;
    if output.status.success() { Ok(([start.elapsed(), cpu()? - before], said)) } else { Err(said.into()) }
}
