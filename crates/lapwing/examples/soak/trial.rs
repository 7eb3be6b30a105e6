//! The sensor, what is done to it, and the verdict.

use std::error::Error;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use lab::{Pace, Passive, Veth};
use serde_json::Value;
use service::socket::{Client, request};

use crate::traffic;

type Outcome<T> = Result<T, Box<dyn Error>>;

/// Memory is flat if the last third of the run has no more than this many times that of the middle third.
const FLAT: f64 = 1.05;

/// Flows that never end must time out within the first third, or their number would pass for a leak.
const SETTINGS: [&str; 4] = [
    "flow-timeouts.tcp.established=60",
    "flow-timeouts.udp.established=60",
    "outputs.1.eve-log.rotate-size=16MiB",
    "outputs.1.eve-log.disk-budget=128MiB",
];

/// Runs a sensor on live traffic with reloads and rotations, and says whether its memory stays flat
#[derive(clap::Parser)]
pub struct Trial {
    /// The program to run
    lapwing: PathBuf,
    rules: PathBuf,
    /// How many times the rules are reloaded and the logs rotated
    #[arg(long, default_value_t = 30, value_parser = clap::value_parser!(u32).range(3..))]
    rounds: u32,
    /// The length of a round
    #[arg(long, default_value_t = 60)]
    seconds: u64,
    /// Frames a second
    #[arg(long, default_value_t = 2000.0)]
    rate: f64,
}

struct Sensor<'a> {
    pid: u32,
    folder: &'a Path,
}

impl Sensor<'_> {
    fn ask(&self, command: &str) -> Outcome<Value> {
        Ok(Client::connect(&self.folder.join("socket"))?.call(&request(command, &[])?)??)
    }

    /// Leaves out the capture rings and the program's own file, whose sizes are fixed.
    fn mebibytes(&self) -> Outcome<f64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.pid))?;
        let line = status.lines().find_map(|line| line.strip_prefix("RssAnon:")).ok_or("the sensor has ended")?;
        Ok(line.trim_end_matches("kB").trim().parse::<f64>()? / 1024.0)
    }

    fn open_files(&self) -> Outcome<usize> {
        Ok(fs::read_dir(format!("/proc/{}/fd", self.pid))?.count())
    }

    /// As logrotate does, keeping nothing.
    fn rotate(&self) -> Outcome<()> {
        for log in glob::glob(&format!("{}/logs/**/*.log", self.folder.display()))? {
            fs::remove_file(log?)?;
        }
        self.ask("reopen-log-files").map(drop)
    }
}

fn median(samples: &[f64]) -> f64 {
    let mut sorted = samples.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted[sorted.len() / 2]
}

impl Trial {
    pub fn run(&self) -> Outcome<ExitCode> {
        let (net, folder) = (Passive::new(Veth { queues: 2, mtu: 1500 })?, tempfile::tempdir()?);
        let console = folder.path().join("console");
        let mut command = net.sensor.command(fs::canonicalize(&self.lapwing)?);
        command.args(["-i", Passive::SENSOR, "--threads", "2", "-l", "logs", "--unix-socket=./socket"]);
        command.args(["--zeek-logs", "--behaviour", "-S"]).arg(fs::canonicalize(&self.rules)?);
        command.args(SETTINGS.iter().flat_map(|setting| ["--set", setting]));
        let mut process = command.current_dir(&folder).stderr(File::create(&console)?).spawn()?;
        while !fs::read_to_string(&console)?.contains("engine started") {
            if process.try_wait()?.is_some() {
                return Err(fs::read_to_string(&console)?.into());
            }
            std::thread::sleep(Duration::from_millis(100));
        }

        let (sensor, sender) = (Sensor { pid: process.id(), folder: folder.path() }, net.sender()?);
        let over = AtomicBool::new(false);
        let samples = std::thread::scope(|scope| {
            let frames = traffic::frames().take_while(|_| !over.load(Ordering::Relaxed));
            let sending = scope.spawn(|| sender.send(frames, Pace::FramesPerSecond(self.rate)));
            let samples = self.rounds(&sensor);
            over.store(true, Ordering::Relaxed);
            sending.join().map_err(|_| "the sender panicked")??;
            samples
        })?;
        sensor.ask("shutdown")?;
        if !process.wait()?.success() {
            return Err(fs::read_to_string(&console)?.into());
        }

        let third = samples.len() / 3;
        let (middle, last) = (median(&samples[third..2 * third]), median(&samples[2 * third..]));
        let flat = last <= middle * FLAT;
        println!(
            "\nMemory is {}: the last third has {:.2} times that of the middle third, and {:.2} times that before any reload.",
            if flat { "flat" } else { "NOT flat" },
            last / middle,
            last / samples[0]
        );
        Ok(if flat { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }

    /// Gives the memory at the end of each round, just before the next reload.
    fn rounds(&self, sensor: &Sensor) -> Outcome<Vec<f64>> {
        println!("| Second | Reloads | MiB | Open files | Frames | Lost | Flows | Alerts |\n|{}", "--:|".repeat(8));
        let (start, mut samples) = (Instant::now(), Vec::new());
        for round in 0..self.rounds {
            std::thread::sleep((Duration::from_secs(self.seconds) * (round + 1)).saturating_sub(start.elapsed()));
            let (memory, files, counters) = (sensor.mebibytes()?, sensor.open_files()?, sensor.ask("dump-counters")?);
            let counts = ["/capture/seen", "/capture/lost/total", "/flow/active", "/detect/alert"]
                .map(|name| counters.pointer(name).and_then(Value::as_u64).unwrap_or(0).to_string());
            println!("| {} | {round} | {memory:.1} | {files} | {} |", start.elapsed().as_secs(), counts.join(" | "));
            samples.push(memory);
            sensor.ask("reload-rules")?;
            sensor.rotate()?;
        }
        Ok(samples)
    }
}
