//! The command line.

mod analysis;
mod args;
#[cfg(target_os = "linux")]
mod balance;
mod blind_spots;
mod commands;
mod ctl;
mod dashboard;
mod flags;
mod hub;
mod interfaces;
mod keywords;
mod lifetime;
mod listings;
mod messages;
mod profile;
mod publish;
mod reference;
mod run;
mod shipping;
mod slips;
mod sniff;
mod summary;
#[cfg(target_os = "linux")]
mod testbed;
mod text;
mod tune;

use std::io::{ErrorKind, Write};
use std::process::ExitCode;

use capture::heap::Heap;
use clap::{CommandFactory, Parser};
use engine::settings::Settings;

use crate::args::Args;

#[global_allocator]
static ALLOCATOR: Heap = Heap { note: protocols::memory::note };

/// Why the program ends with status 1.
type Failure = Box<dyn std::error::Error>;

fn main() -> ExitCode {
    messages::start();
    let outcome = match Args::try_parse() {
        Ok(args) => act(&args),
        Err(usage) if let Some(advice) = slips::foreign_flag(&usage) => Err(advice.into()),
        Err(usage) if usage.use_stderr() => usage.print().map(|()| ExitCode::FAILURE).map_err(Failure::from),
        Err(help) => help.print().map(|()| ExitCode::SUCCESS).map_err(Failure::from),
    };
    outcome.unwrap_or_else(|failure| {
        log::error!("{failure}");
        ExitCode::FAILURE
    })
}

fn act(args: &Args) -> Result<ExitCode, Failure> {
    if let Some(command) = &args.command {
        return command.run(Args::command);
    }
    if let Some(listing) = listings::asked_for(args)? {
        return print(&listing);
    }
    slips::check(args)?;
    let settings = Settings::load(&args.settings_sources())?;
    if args.dump_config {
        return print(&settings.dump());
    }
    if args.test { run::check(args, &settings) } else { run::sensor(args, Box::leak(Box::new(settings))) }
}

fn print(lines: &[String]) -> Result<ExitCode, Failure> {
    match std::io::stdout().write_all((lines.join("\n") + "\n").as_bytes()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(ExitCode::SUCCESS),
    }
}
