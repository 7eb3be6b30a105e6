//! The command line.

mod args;
mod blind_spots;
mod commands;
mod interfaces;
mod keywords;
mod listings;
mod messages;
mod profile;
mod sniff;
mod summary;
mod text;
mod tune;

use std::io::{ErrorKind, IsTerminal, Write};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use clap::Parser;
use engine::run::{Feed, LivePlan, Totals, read_filter_file};
use engine::settings::Settings;
use engine::{Control, Engine, Request};
use indicatif::{ProgressBar, ProgressStyle};
use signal_hook::consts::{SIGINT, SIGTERM};

use crate::args::Args;
use crate::text::counted;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// A run that is over sooner than this never shows a progress bar.
const PROGRESS_DELAY: Duration = Duration::from_millis(500);

/// How much of a profile is shown on the console.
const PROFILE_LINES: usize = 30;

/// Why the program ends with status 1.
type Failure = Box<dyn std::error::Error>;

fn main() -> ExitCode {
    messages::start();
    let outcome = match Args::try_parse() {
        Ok(args) => act(&args),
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
        return command.run();
    }
    if let Some(listing) = listings::asked_for(args)? {
        return print(&listing);
    }
    let settings = Settings::load(&args.settings_sources())?;
    if args.dump_config {
        return print(&settings.dump());
    }
    if args.test { check(args, &settings) } else { inspect(args, &settings) }
}

fn print(lines: &[String]) -> Result<ExitCode, Failure> {
    match std::io::stdout().write_all((lines.join("\n") + "\n").as_bytes()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(ExitCode::SUCCESS),
    }
}

fn check(args: &Args, settings: &Settings) -> Result<ExitCode, Failure> {
    messages::configure(settings.options(), args.verbosity, None)?;
    assemble(args, settings, live_plan(args, settings)?.as_ref(), false, Control::default())?;
    log::info!("the settings and rules are in order");
    Ok(ExitCode::SUCCESS)
}

fn inspect(args: &Args, settings: &Settings) -> Result<ExitCode, Failure> {
    let options = settings.options();
    let control = Control::default();
    let stop = control.stop_flag();
    let plan = live_plan(args, settings)?;
    if plan.is_none() && args.captures.is_empty() {
        return Err("there is nothing to inspect: name a capture with -r or an interface with -i, or only check the rules with -T".into());
    }
    let recursive = plan.is_none() && options.flag("pcap-file.recursive", false)?;
    let mut feed = Feed::new(&args.captures, recursive, filter(args, settings)?, stop.clone())?;
    let log_dir = Engine::log_dir(settings);
    std::fs::create_dir_all(&log_dir)
        .map_err(|error| format!("cannot make the folder {}: {error}", log_dir.display()))?;
    messages::configure(options, args.verbosity, Some(&log_dir))?;
    let is_terminal = std::io::stdout().is_terminal();
    let engine = assemble(args, settings, plan.as_ref(), is_terminal, control)?;
    let capture = plan.map(LivePlan::open).transpose()?;

    // The first signal lets what has been read be inspected and logged. A second ends the program.
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register_conditional_default(signal, stop.clone())?;
        signal_hook::flag::register(signal, stop.clone())?;
    }
    log::info!("engine started with {}", counted(engine.workers() as u64, "worker"));
    let totals = match capture {
        Some(capture) => engine.run_live(capture)?,
        None => run_with_progress(engine, &mut feed)?,
    };
    if feed.was_stopped() && !args.captures.is_empty() {
        log::warn!("stopped by a signal; the rest of the input was not read");
    }

    let generation = engine.generation();
    let signatures = generation.as_ref().map_or(&[][..], |generation| generation.rules.signatures());
    if is_terminal && totals.count("decoder.pkts") > 0 {
        let (_, width) = console::Term::stdout().size();
        print(&summary::screen(&totals.tally, signatures, width.into()))?;
    }
    if let Some((profile, ranking)) = totals.profile.as_ref().zip(args.profile_rules) {
        let (lines, file) = (profile::report(profile, signatures, ranking), log_dir.join("profile.log"));
        print(&lines[..lines.len().min(PROFILE_LINES)])?;
        std::fs::write(&file, lines.join("\n") + "\n")
            .map_err(|error| format!("cannot write {}: {error}", file.display()))?;
    }
    log::info!("{}; logs are in {}", summary::line(&totals), std::path::absolute(&log_dir)?.display());
    blind_spots::find(&totals, options).iter().for_each(|warning| log::warn!("{warning}"));
    Ok(if feed.unreadable() > 0 { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

fn live_plan(args: &Args, settings: &Settings) -> Result<Option<LivePlan>, Failure> {
    let Some(method) = args.interfaces.method else { return Ok(None) };
    Ok(Some(LivePlan::new(settings, method, &args.interfaces.names, filter(args, settings)?.as_deref())?))
}

fn filter(args: &Args, settings: &Settings) -> Result<Option<String>, Failure> {
    Ok(match &args.filter_file {
        Some(file) => Some(read_filter_file(file)?),
        None if args.filter.is_empty() => settings.options().text("bpf-filter").map(str::to_owned),
        None => Some(args.filter.join(" ")),
    })
}

/// The engine lives until the program ends, which frees a large rule set faster than dropping it would.
fn assemble(
    args: &Args,
    settings: &Settings,
    plan: Option<&LivePlan>,
    tally: bool,
    control: Control,
) -> Result<&'static Engine, Failure> {
    let request = Request {
        rules: args.rule_request(),
        prevention: plan.is_some_and(LivePlan::prevention) || args.simulate_ips || args.inline_dry_run,
        dry_run: args.inline_dry_run,
        check_only: args.test,
        tally,
        live: plan.is_some(),
        workers: plan.map(LivePlan::workers),
        control,
    };
    let engine = Engine::new(settings, &request)?;
    let audit = settings.audit();
    audit.unknown.iter().for_each(|unknown| log::warn!("{unknown}"));
    if !audit.without_effect.is_empty() {
        log::info!("settings without effect on this run: {}", audit.without_effect.join(", "));
    }
    Ok(Box::leak(Box::new(engine)))
}

fn run_with_progress(engine: &Engine, feed: &mut Feed) -> Result<Totals, Failure> {
    let size = feed.total_size();
    let style = ProgressStyle::with_template(match size {
        Some(_) => "{wide_bar} {percent:>3}% of {total_bytes}, {bytes_per_sec}, {eta} left",
        None => "{spinner} {bytes} read, {bytes_per_sec}",
    })?;
    let (start, mut bar) = (Instant::now(), None);
    let totals = engine.run(feed, &mut |read| {
        if start.elapsed() > PROGRESS_DELAY {
            let new_bar = || ProgressBar::with_draw_target(size, indicatif::ProgressDrawTarget::hidden());
            bar.get_or_insert_with(|| messages::SCREEN.add(new_bar().with_style(style.clone()))).set_position(read);
        }
    });
    bar.inspect(ProgressBar::finish_and_clear);
    Ok(totals?)
}
