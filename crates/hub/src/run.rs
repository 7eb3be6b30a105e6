//! Reads the settings, and runs the threads that they call for.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering;
use std::time::Duration;

use cluster::Connection;
use protocols::Options;
use signal_hook::consts::{SIGINT, SIGTERM};
use store::Store;

use crate::judging::Bench;
use crate::kafka::Site;
use crate::shift::Shift;
use crate::stores::{Console, OpenSearch};
use crate::{Error, judging, records, statuses};

const REPORT_INTERVAL: Duration = Duration::from_secs(60);

type Job<'a> = Box<dyn FnOnce() -> Result<(), Error> + Send + 'a>;

/// Runs until a signal comes. Events go to `store`, if there is one, and to OpenSearch, if the settings name it.
pub fn run(options: &(dyn Options + Sync), connection: Connection, store: Option<&Store>) -> Result<(), Error> {
    let shift = Shift::default();
    for signal in [SIGINT, SIGTERM] {
        // A second signal does not wait for a server that is away.
        signal_hook::flag::register_conditional_default(signal, shift.is_over.clone())?;
        signal_hook::flag::register(signal, shift.is_over.clone())?;
    }
    let outcome = serve(options, connection, store, &shift);
    log::info!("{}", shift.counts);
    if let Err(Error::Stopped) = outcome { Ok(()) } else { outcome }
}

fn serve(
    options: &(dyn Options + Sync),
    connection: Connection,
    store: Option<&Store>,
    shift: &Shift,
) -> Result<(), Error> {
    let (bench, opensearch) = (Bench::read(options)?, OpenSearch::read(options)?);
    let site = &Site::reach(connection, options.text("hub.group"), shift)?;
    let mut jobs: Vec<Job<'_>> = vec![Box::new(|| judging::run(site, &bench)), Box::new(|| report(shift))];
    if let Some(store) = store {
        let console = Console::new(store, options);
        jobs.push(Box::new(|| records::run(site, "console", console)));
        jobs.push(Box::new(|| statuses::run(site, store)));
    }
    if let Some(mut opensearch) = opensearch {
        jobs.push(Box::new(move || {
            shift.persist(|| opensearch.prepare())?;
            records::run(site, "opensearch", opensearch)
        }));
    }
    log::info!("hub started");
    run_all(jobs, shift)
}

/// The first job to end ends the others.
fn run_all(jobs: Vec<Job<'_>>, shift: &Shift) -> Result<(), Error> {
    let fault = || Err(Error::Lasting("the hub met a fault in lapwing".into()));
    let work = |job| {
        let outcome = catch_unwind(AssertUnwindSafe(job)).unwrap_or_else(|_| fault());
        shift.is_over.store(true, Ordering::Relaxed);
        outcome
    };
    std::thread::scope(|scope| {
        let threads: Vec<_> = jobs.into_iter().map(|job| scope.spawn(|| work(job))).collect();
        let mut outcomes = threads.into_iter().map(|thread| thread.join().unwrap_or_else(|_| fault()));
        outcomes.find(|outcome| !matches!(outcome, Err(Error::Stopped))).unwrap_or(Err(Error::Stopped))
    })
}

fn report(shift: &Shift) -> Result<(), Error> {
    let mut told = shift.counts.to_string();
    loop {
        shift.pause(REPORT_INTERVAL)?;
        let counts = shift.counts.to_string();
        if counts != told {
            log::info!("{counts}");
            told = counts;
        }
    }
}
