//! `lapwing balance`: spreads a mirrored link over several sensors.

use std::io::Write;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use balance::{Report, Spread, choice, list};
use service::systemd;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGUSR2};
use signal_hook::iterator::Signals;

use crate::Failure;
use crate::text::counted;

/// How often signals and links are looked at.
const TICK: Duration = Duration::from_millis(100);

#[derive(Debug, clap::Args)]
pub struct Balance {
    /// The interface that the mirrored traffic comes in on; give both of a tap's
    #[arg(short, long = "interface", value_name = "IFACE", required = true)]
    interfaces: Vec<String>,
    /// The sensors, one a line: INTERFACE [MAC] [weight=N] [name=NAME]. SIGHUP reads it again
    #[arg(long, value_name = "FILE")]
    sensors: PathBuf,
    /// Pass only these IP protocols, such as tcp,udp,47
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = choice::protocol)]
    protocols: Vec<u8>,
    /// Pass only TCP, UDP and SCTP from or to these ports, such as 53,8000-8100
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = choice::ports)]
    ports: Vec<RangeInclusive<u16>>,
    /// Where the program runs [default: in the drivers, if all interfaces allow it]
    #[arg(long, value_name = "MODE")]
    xdp_mode: Option<Mode>,
    /// How often to print the counters, as a line of JSON
    #[arg(long, value_name = "SECONDS", default_value_t = 8, value_parser = clap::value_parser!(u32).range(1..))]
    stats_interval: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
enum Mode {
    Driver,
    Soft,
}

impl Balance {
    pub fn run(&self) -> Result<(), Failure> {
        let mut signals = Signals::new([SIGHUP, SIGUSR2, SIGINT, SIGTERM])?;
        let (sensors, selection) = (list::read(&self.sensors)?, choice::selection(&self.protocols, &self.ports)?);
        let in_driver = self.xdp_mode.map(|mode| mode == Mode::Driver);
        let mut spread = Spread::start(&self.interfaces, &sensors, selection.as_ref(), in_driver)?;
        let (sensors, mode) =
            (counted(sensors.len() as u64, "sensor"), if spread.in_driver { "driver" } else { "soft" });
        log::info!("balancing {} over {sensors}, with XDP in {mode} mode", self.interfaces.join(" and "));
        systemd::notify("READY=1");

        let mut last_report = Instant::now();
        loop {
            for signal in signals.pending() {
                match signal {
                    SIGHUP | SIGUSR2 => self
                        .reload(&mut spread)
                        .unwrap_or_else(|error| log::error!("the list was not reloaded: {error}")),
                    _ => return finish(spread),
                }
            }
            spread.follow_links()?;
            if last_report.elapsed().as_secs() >= self.stats_interval.into() {
                print(&spread.report()?);
                last_report = Instant::now();
            }
            std::thread::sleep(TICK);
        }
    }

    fn reload(&self, spread: &mut Spread) -> Result<(), Failure> {
        let sensors = list::read(&self.sensors)?;
        let size = counted(sensors.len() as u64, "sensor");
        spread.relist(sensors)?;
        log::info!("reloaded the list: {size}");
        Ok(())
    }
}

fn finish(spread: Spread) -> Result<(), Failure> {
    let report = spread.stop()?;
    print(&report);
    let Report { received, forwarded, filtered, failed, .. } = report;
    log::info!("{}: {forwarded} forwarded, {filtered} filtered, {failed} failed", counted(received, "frame"));
    Ok(())
}

fn print(report: &Report) {
    let timestamp = jiff::Zoned::now().strftime("%Y-%m-%dT%H:%M:%S%.6f%z").to_string();
    let record = serde_json::json!({ "timestamp": timestamp, "event_type": "balance", "balance": report });
    // Forwarding goes on without a reader.
    if let Err(error) = std::io::stdout().write_all(format!("{record}\n").as_bytes()) {
        log::warn!("cannot print the counters: {error}");
    }
}
