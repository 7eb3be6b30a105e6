//! Running the sensor: on interfaces, on captures that are named, or on those that come through the socket.

use std::io::IsTerminal;
use std::path::Path;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use engine::methods::Method;
use engine::run::{Feed, FeedSettings, LivePlan, Totals, read_filter_file};
use engine::settings::Settings;
use engine::{Control, Engine, Request};
use indicatif::{ProgressBar, ProgressStyle};
use service::daemon::{self, Role};
use service::{Mode, Queue};

use crate::args::Args;
use crate::lifetime::{Span, Starting};
use crate::{Failure, blind_spots, messages, print, profile, shipping, summary};

/// A run that is over sooner than this never shows a progress bar.
const PROGRESS_DELAY: Duration = Duration::from_millis(500);

/// How much of a profile is shown on the console.
const PROFILE_LINES: usize = 30;

enum Traffic {
    Captures(Box<Feed>),
    Queue(Queue),
    Live(LivePlan, &'static Method),
}

impl Traffic {
    fn asked_for(args: &Args, settings: &Settings, control: &Control) -> Result<Self, Failure> {
        if let Some((plan, method)) = live_plan(args, settings)?.zip(args.interfaces.method) {
            return Ok(Self::Live(plan, method));
        }
        let feed = FeedSettings::read(settings.options(), filter(args, settings)?)?;
        if !args.captures.is_empty() {
            Ok(Self::Captures(Box::new(Feed::new(&args.captures, feed, control.stop_flag())?)))
        } else if args.unix_socket.is_some() {
            Ok(Self::Queue(Queue::new(feed)))
        } else {
            Err("there is nothing to inspect: name a capture with -r or an interface with -i, or only check the rules with -T".into())
        }
    }

    fn span(&self) -> Span {
        match self {
            Self::Captures(feed) if feed.total_size().is_some() => Span::Files,
            Self::Live(..) => Span::Live,
            _ => Span::Open,
        }
    }

    fn plan(&self) -> Option<&LivePlan> {
        if let Self::Live(plan, _) = self { Some(plan) } else { None }
    }
}

/// `-T`.
pub fn check(args: &Args, settings: &Settings) -> Result<ExitCode, Failure> {
    messages::configure(settings.options(), args.verbosity, None)?;
    shipping::settings(settings)?.iter().try_for_each(cluster::sensor::Settings::check)?;
    assemble(settings, live_plan(args, settings)?.as_ref(), Request { check_only: true, ..args.request() })?;
    log::info!("the settings and rules are in order");
    Ok(ExitCode::SUCCESS)
}

pub fn sensor(args: &Args, settings: &'static Settings) -> Result<ExitCode, Failure> {
    // A daemon may change its working folder, and must still find its settings for a reload.
    let sources = args.settings_sources().absolute()?;
    let daemon = match args.daemon.then(|| daemon::detach(settings.options())).transpose()? {
        Some(Role::Starter(status)) => return Ok(status),
        Some(Role::Daemon(daemon)) => Some(daemon),
        None => None,
    };
    let request = args.request();
    let traffic = Traffic::asked_for(args, settings, &request.control)?;
    let mut starting = Starting::new(args, settings, sources, daemon, &request.control, traffic.span())?;
    let request = starting.equip(request);
    let is_queue = matches!(traffic, Traffic::Queue(_));
    let tally = std::io::stdout().is_terminal() && !is_queue;
    let engine = assemble(
        settings,
        traffic.plan(),
        Request { tally, logs_later: is_queue || starting.has_account(), ..request },
    )?;
    if starting.has_account() && !is_queue {
        starting.open_logs(engine)?;
    }
    match traffic {
        Traffic::Captures(mut feed) => {
            let _running = starting.finish(engine, Mode::Captures)?;
            let totals = run_with_progress(engine, &mut feed)?;
            if feed.was_stopped() {
                log::warn!("stopped by a signal; the rest of the input was not read");
            }
            conclude(args, settings, engine, &totals)?;
            Ok(if feed.unreadable() > 0 { ExitCode::FAILURE } else { ExitCode::SUCCESS })
        }
        Traffic::Live(plan, method) => {
            let capture = plan.open()?;
            let _running = starting.finish(engine, Mode::Live(method.flag))?;
            conclude(args, settings, engine, &engine.run_live(capture)?)?;
            Ok(ExitCode::SUCCESS)
        }
        Traffic::Queue(queue) => {
            let running = starting.finish(engine, Mode::Queue(queue))?;
            running.sensor.work_through_queue(|totals, log_dir| account_for(totals, settings, log_dir));
            Ok(ExitCode::SUCCESS)
        }
    }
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
fn assemble(settings: &Settings, plan: Option<&LivePlan>, request: Request) -> Result<&'static Engine, Failure> {
    let prevention = request.prevention || plan.is_some_and(LivePlan::prevention);
    let request = Request { prevention, live: plan.is_some(), workers: plan.map(LivePlan::workers), ..request };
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

/// Shows what a run has found.
fn conclude(args: &Args, settings: &Settings, engine: &Engine, totals: &Totals) -> Result<(), Failure> {
    let (generation, log_dir) = (engine.generation(), Engine::log_dir(settings));
    let signatures = generation.as_ref().map_or(&[][..], |generation| generation.rules.signatures());
    if std::io::stdout().is_terminal() && totals.count("decoder.pkts") > 0 {
        let (_, width) = console::Term::stdout().size();
        print(&summary::screen(&totals.tally, signatures, width.into()))?;
    }
    if let Some((profile, ranking)) = totals.profile.as_ref().zip(args.profile_rules) {
        let (lines, file) = (profile::report(profile, signatures, ranking), log_dir.join("profile.log"));
        print(&lines[..lines.len().min(PROFILE_LINES)])?;
        std::fs::write(&file, lines.join("\n") + "\n")
            .map_err(|error| format!("cannot write {}: {error}", file.display()))?;
    }
    account_for(totals, settings, &std::path::absolute(&log_dir)?);
    Ok(())
}

fn account_for(totals: &Totals, settings: &Settings, log_dir: &Path) {
    log::info!("{}; logs are in {}", summary::line(totals), log_dir.display());
    blind_spots::find(totals, settings.options()).iter().for_each(|warning| log::warn!("{warning}"));
}
