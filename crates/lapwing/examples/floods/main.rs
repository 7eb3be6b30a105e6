//! Floods a sensor in every way that makes it keep something, and says whether it holds.
//!
//!     cargo run --release --example floods -- target/release/lapwing

mod flood;
mod packets;
mod sessions;
mod trial;

use std::error::Error;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;

use crate::trial::Trial;

/// The most memory that a flood may add, over the sum of the caps.
const MOST_MEMORY: f64 = 1.2;

/// Each flood is also run at a quarter of its size. A frame then costs half as much if work is quadratic within a flow,
/// and a quarter if it is so across flows.
const MOST_SLOWDOWN: f64 = 1.7;

/// Says whether memory stays within the caps, time stays linear and an established connection still alerts
#[derive(Parser)]
struct Args {
    /// The program to run
    lapwing: PathBuf,
    /// How many new flows a flood has. The other floods are about as much work.
    #[arg(long, default_value_t = 10_000_000)]
    size: u64,
    /// Each cap that a flood aims at, in MiB
    #[arg(long, default_value_t = 64)]
    cap: u64,
    /// Run the floods whose names have this text
    #[arg(long, default_value = "")]
    only: String,
    /// More arguments for the program, such as --zeek-logs
    #[arg(last = true)]
    arguments: Vec<String>,
}

fn main() -> Result<ExitCode, Box<dyn Error>> {
    let args = Args::parse();
    let trial = Trial { program: &args.lapwing, arguments: &args.arguments, cap: args.cap << 20 };
    let idle = trial.run(&packets::IDLE, packets::IDLE_SIZE)?;
    println!("| Flood | Frames | Memory ÷ caps | Cost of a frame ÷ that at a quarter | Innocent flow | Shed | |");
    println!("|---|--:|--:|--:|---|---|---|");
    let mut all_hold = true;
    for flood in packets::FLOODS.iter().chain(sessions::FLOODS).filter(|flood| flood.name.contains(&args.only)) {
        let (quarter, full) =
            match trial.run(flood, args.size / 4).and_then(|run| Ok((run, trial.run(flood, args.size)?))) {
                Ok(runs) => runs,
                Err(error) => {
                    println!("| {} | | | | | {} | FAILS |", flood.name, error.to_string().replace('\n', " "));
                    all_hold = false;
                    continue;
                }
            };
        let memory = full.peak.saturating_sub(idle.peak) as f64 / full.allowed as f64;
        let slowdown = (full.cpu_seconds / full.frames as f64) / (quarter.cpu_seconds / quarter.frames as f64);
        let holds = memory <= MOST_MEMORY && slowdown <= MOST_SLOWDOWN && full.alerted;
        all_hold &= holds;
        println!(
            "| {} | {} | {memory:.2} | {slowdown:.2} | {} | {} | {} |",
            flood.name,
            full.frames,
            if full.alerted { "alerts" } else { "missed" },
            full.shed.map_or("nothing".into(), |(counter, count)| format!("`{counter}` {count}")),
            if holds { "holds" } else { "FAILS" },
        );
    }
    Ok(if all_hold { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
