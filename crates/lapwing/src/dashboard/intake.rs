//! Feeds the store for as long as the console runs.

use std::time::Duration;

use store::{Follower, Imported, Log};
use web::Console;

use crate::text::counted;

const POLL_INTERVAL: Duration = Duration::from_millis(500);

/// Trouble is shown on the page as well as the terminal. A follower goes on trying, as the disk may be freed.
pub fn run(console: &Console, logs: Vec<Log>, mut followers: Vec<Follower>) -> ! {
    let mut lasting = console.update_intake(|intake| intake.faults.clone());
    for log in logs {
        let fault = match console.store.import(&log) {
            Ok(Imported { events, is_cut_short }) => {
                log::info!("{}: {}", log.path().display(), counted(events as u64, "new event"));
                is_cut_short.then(|| format!("{} ends in the middle of a record", log.path().display()))
            }
            Err(error) => Some(error.to_string()),
        };
        lasting.extend(fault.inspect(|fault| log::warn!("{fault}")));
    }
    let mut previous = None;
    loop {
        console.update_intake(|intake| {
            let passing = followers.iter().flat_map(Follower::faults).chain(&previous);
            (intake.importing, intake.faults) = (false, lasting.iter().chain(passing).cloned().collect());
        });
        let polled = followers.iter_mut().try_for_each(|follower| follower.poll(&console.store));
        let failure = polled.and_then(|()| console.store.prune()).err().map(|error| error.to_string());
        if let Some(failure) = failure.as_ref().filter(|_| failure != previous) {
            log::error!("{failure}");
        }
        previous = failure;
        std::thread::sleep(POLL_INTERVAL);
    }
}
