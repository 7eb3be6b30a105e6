//! Measures how many events a second one hub writes to each store, from a backlog in a real Kafka.
//!
//!     cargo run --release --all-features --example hub-rate -- target/release/lapwing [CLIENTS]
//!
//! The broker and OpenSearch share this machine, so the rate by the hub's own CPU time is given too.

use std::error::Error;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use cluster::kafka::rdkafka::consumer::{BaseConsumer, Consumer};
use cluster::kafka::rdkafka::{ClientConfig, TopicPartitionList};
use nix::time::ClockId;
use nix::unistd::Pid;
use servers::{Kafka, OpenSearch};
use testkit::{Capture, dns, udp};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// Each gives five events.
const DEFAULT_CLIENTS: u32 = 40_000;
const TOPIC: &str = "lapwing.events";
const PARTITIONS: i32 = 8;
const PATIENCE: Duration = Duration::from_secs(600);

fn main() -> Result<()> {
    let mut args = std::env::args().skip(1);
    let lapwing = std::fs::canonicalize(args.next().ok_or("usage: hub-rate LAPWING [CLIENTS]")?)?;
    let clients = args.next().map_or(Ok(DEFAULT_CLIENTS), |text| text.parse())?;
    let (folder, kafka) = (tempfile::tempdir()?, Kafka::start());
    traffic(clients).write(folder.path().join("traffic.pcap"))?;
    let command = |args: &str| program(&lapwing, folder.path(), &kafka, args);
    let sensor = "-r traffic.pcap --disable-detection --set outputs.1.eve-log.filetype=kafka";
    if !command(sensor).status()?.success() {
        return Err("the sensor failed".into());
    }

    println!("| Store | Events | Events a second | Events a second of the hub's CPU time |\n|---|--:|--:|--:|");
    println!("| The console's | {} |", measure(&kafka, "console", command("hub"))?);
    let opensearch = OpenSearch::start();
    let hub = command(&format!("hub --opensearch {}", opensearch.url()));
    println!("| OpenSearch | {} |", measure(&kafka, "opensearch", hub)?);
    Ok(())
}

/// Each client looks up a name and fetches a page.
fn traffic(clients: u32) -> Capture {
    let mut capture = Capture::new();
    for number in 0..clients {
        let client = format!("{}:40000", std::net::Ipv4Addr::from_bits((10 << 24) + number));
        let name = format!("www{}.example.org", number % 5000);
        capture.push(udp(&client, "192.0.2.53:53", dns::query(1, &name, dns::A)));
        capture.push(udp("192.0.2.53:53", &client, dns::address_reply(1, &name, "192.0.2.80")));
        let request = format!("GET /pages/{number} HTTP/1.1\r\nHost: {name}\r\nUser-Agent: Mozilla/5.0\r\n\r\n");
        capture.tcp(&client, "192.0.2.80:80").handshake().client(request).server("HTTP/1.1 204 OK\r\n\r\n").close();
    }
    capture
}

fn program(lapwing: &Path, folder: &Path, kafka: &Kafka, args: &str) -> Command {
    let mut command = Command::new(lapwing);
    command.args(args.split(' ')).args(["--set", &format!("kafka.brokers={}", kafka.address())]);
    command.current_dir(folder).stdout(Stdio::null());
    command
}

/// The cells of one row.
fn measure(kafka: &Kafka, store: &str, mut hub: Command) -> Result<String> {
    let (brokers, group) = (kafka.address(), format!("lapwing.hub.{store}"));
    let asker = ClientConfig::new().set("bootstrap.servers", brokers).set("group.id", group).create()?;
    let mut hub = hub.spawn()?;
    let cells = watch(&asker, &hub);
    hub.kill().and_then(|()| hub.wait())?;
    cells
}

/// Times the hub from its first commit to its last, which leaves out its start.
fn watch(asker: &BaseConsumer, hub: &Child) -> Result<String> {
    let end = |partition| asker.fetch_watermarks(TOPIC, partition, PATIENCE).map(|(_, end)| end);
    let events: i64 = (0..PARTITIONS).map(end).sum::<std::result::Result<_, _>>()?;
    let mut partitions = TopicPartitionList::new();
    partitions.add_partition_range(TOPIC, 0, PARTITIONS - 1);
    let (start, cpu) = (Instant::now(), ClockId::pid_cpu_clock_id(Pid::from_raw(hub.id().try_into()?))?);
    let once_past = |least: i64| -> Result<(i64, Duration, Duration)> {
        while start.elapsed() < PATIENCE {
            let offsets = asker.committed_offsets(partitions.clone(), PATIENCE)?;
            let done = offsets.elements().iter().filter_map(|place| place.offset().to_raw()).filter(|it| *it > 0).sum();
            if done >= least {
                return Ok((done, start.elapsed(), cpu.now()?.into()));
            }
            std::thread::sleep(Duration::from_millis(50));
        }
        Err("the hub did not finish".into())
    };
    let (first, last) = (once_past(1)?, once_past(events)?);
    let rate = |time: Duration| (last.0 - first.0) as f64 / time.as_secs_f64();
    Ok(format!("{events} | {:.0} | {:.0}", rate(last.1 - first.1), rate(last.2 - first.2)))
}
