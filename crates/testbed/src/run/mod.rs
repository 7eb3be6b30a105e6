//! Runs plans: decides the order of trials, and keeps an engine up across those that can share it.

mod network;
mod outcome;
mod session;

use std::fs::{File, TryLockError};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::{Path, PathBuf};

use self::session::Session;
use crate::error::Context;
use crate::plan::{Plan, Point, Sweep};
use crate::results::{self, Store};
use crate::setup::Mode;
use crate::{Overrides, Result};

/// Points that one run of an engine serves.
type Group<'a> = Vec<(&'a Sweep, &'a Point)>;

/// Runs the plans in turn, and hands each one's summary to `show`. Several get a folder each within `out`.
pub fn run(paths: &[PathBuf], overrides: &Overrides, out: &Path, show: impl Fn(&str) -> Result) -> Result {
    // A mistake in the last plan should not wait for the first to finish.
    let mut queue: Vec<(Plan, PathBuf)> = Vec::new();
    for path in paths {
        let folder = if paths.len() > 1 { out.join(path.file_stem().unwrap_or_default()) } else { out.into() };
        if queue.iter().any(|(_, other)| *other == folder) {
            return Err(format!("two plans would share {}; rename one", folder.display()).into());
        }
        let plan = Plan::load(path, overrides)?;
        check_network(&plan)?;
        queue.push((plan, folder));
    }
    let (_turn, mut failures) = (wait_for_turn()?, 0);
    for (plan, folder) in &queue {
        let mut run = Run { plan, folder, store: Store::open(folder, plan)?, failures: Vec::new() };
        run.all_rounds()?;
        show(&results::summary(plan, &run.store)?)?;
        log::info!("the report is {}", folder.join(results::REPORT).display());
        failures += run.failures.len();
    }
    if failures > 0 {
        return Err(format!("{failures} of the engine runs failed; the same command tries their trials again").into());
    }
    Ok(())
}

fn check_network(plan: &Plan) -> Result {
    let mut points = plan.sweeps.iter().flat_map(|sweep| &sweep.points).peekable();
    if points.peek().is_none() {
        return Err(format!("there is nothing to run: {}", plan.omissions.join("; ")).into());
    }
    if plan.hosts.is_none() && points.any(|point| point.setup.launch.mode != Mode::Offline) {
        lab::available().map_err(|error| {
            format!(
                "{error}. Live trials need root, iproute2 and ethtool; --offline times the engines on captures instead"
            )
        })?;
    }
    Ok(())
}

/// Two runs at once would measure each other.
fn wait_for_turn() -> Result<File> {
    let path = std::env::temp_dir().join(format!("lapwing-testbed-{}.lock", nix::unistd::geteuid()));
    let file = File::options().create(true).append(true).open(&path).context(path.display())?;
    if let Err(TryLockError::WouldBlock) = file.try_lock() {
        log::info!("waiting for another run of the testbed to end");
        file.lock()?;
    }
    Ok(file)
}

/// Each round starts with another group, and takes each group's points in another order, so that a drift in the
/// machine's speed falls on all alike.
fn groups(plan: &Plan, round: u32) -> Vec<Group<'_>> {
    let mut groups: Vec<Group> = Vec::new();
    for (sweep, point) in plan.sweeps.iter().flat_map(|sweep| sweep.points.iter().map(move |point| (sweep, point))) {
        match groups.iter_mut().find(|group| group[0].1.setup.shares_engine_with(&point.setup)) {
            Some(group) => group.push((sweep, point)),
            None => groups.push(vec![(sweep, point)]),
        }
    }
    let hasher = BuildHasherDefault::<DefaultHasher>::default();
    for group in &mut groups {
        group.sort_by_cached_key(|(sweep, point)| {
            hasher.hash_one((round, &sweep.name, results::describe(&point.labels)))
        });
    }
    let turn = (round as usize - 1) % groups.len().max(1);
    groups.rotate_left(turn);
    groups
}

struct Run<'a> {
    plan: &'a Plan,
    folder: &'a Path,
    store: Store,
    failures: Vec<String>,
}

impl Run<'_> {
    fn all_rounds(&mut self) -> Result {
        let plan = self.plan;
        plan.omissions.iter().for_each(|reason| log::info!("left out: {reason}"));
        for (name, _) in plan.engines.iter().filter(|(_, profile)| profile.untested) {
            log::warn!("the profile of {name} has never been run against the engine itself");
        }
        let total = plan.trials as usize * plan.sweeps.iter().map(|sweep| sweep.points.len()).sum::<usize>();
        log::info!("{}: {total} measurements, with {} trials kept from before", plan.title, self.store.trials().len());
        let mut done = 0;
        for round in 1..=plan.trials {
            for group in groups(plan, round) {
                if let Err(error) = self.group(&group, round, |index| format!("[{}/{total}]", done + index + 1)) {
                    let launch = &group[0].1.setup.launch;
                    let failure = format!("{} with {}, round {round}: {error}", launch.engine, launch.capture);
                    log::error!("{failure}");
                    self.failures.push(failure);
                }
                done += group.len();
            }
        }
        self.write()
    }

    fn group(&mut self, group: &Group, round: u32, progress: impl Fn(usize) -> String) -> Result {
        let mut running = None;
        for (index, (sweep, point)) in group.iter().enumerate() {
            while let Some(setup) = self.store.progress(sweep, point, round)?.next {
                let session = match &mut running {
                    Some(session) => session,
                    None => {
                        log::info!(
                            "{} starting {} with {}",
                            progress(index),
                            setup.launch.engine,
                            setup.launch.capture
                        );
                        running.insert(Session::open(self.plan, &setup)?)
                    }
                };
                let trial = session.trial(&sweep.name, &setup, round)?;
                running.take_if(|session| !session.is_live());
                log::info!(
                    "{} {}, {}: {}",
                    progress(index),
                    sweep.name,
                    results::describe(&point.labels),
                    trial.gist()
                );
                self.store.add(trial)?;
                self.write()?;
            }
        }
        running.map_or(Ok(()), Session::close)
    }

    fn write(&self) -> Result {
        results::write(self.folder, self.plan, &self.store, &self.failures)
    }
}
