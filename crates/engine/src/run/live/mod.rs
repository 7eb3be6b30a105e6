//! Drives workers over interfaces.
//!
//! A [`LivePlan`] comes from the settings alone. Opening it takes privileges; running what it opened takes none.
//!
//! A `reader` empties some queues into a sink: its own worker (`inspector`) or, under `autofp`, the queues of all
//! workers (`dealer`). The calling thread is the `supervisor` of links and of the books. Nothing keeps workers in packet
//! order, since no frame can wait for that.

mod affinity;
mod dealer;
mod inspector;
mod plan;
mod reader;
mod shedding;
mod supervisor;
mod warnings;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::channel;
use std::thread::{Scope, ScopedJoinHandle};
use std::time::Instant;

use self::affinity::Seat;
use self::dealer::{Backlog, Dealer};
use self::inspector::Inspector;
pub use self::plan::{LivePlan, OpenCapture};
use self::reader::Reader;
use self::supervisor::Supervisor;
use super::Totals;
use super::parallel::STACK_SIZE;
use super::stats::{StatsWriter, worker_name};
use crate::accounts::Accounts;
use crate::{Control, Engine, Error};

impl Engine {
    /// Inspects until the engine's control says stop, and then what is still queued. The engine must have been built for
    /// the plan's number of workers.
    pub fn run_live(&self, capture: OpenCapture) -> Result<Totals, Error> {
        let OpenCapture { plan: LivePlan { layout, open }, ports } = capture;
        let start = Instant::now();
        let names = layout.interfaces.iter().map(|interface| interface.name.clone());
        let accounts = self.accounts.get_or_init(|| Accounts::new(names));
        let (orders, mailboxes): (Vec<_>, Vec<_>) = layout.readers.iter().map(|_| channel()).unzip();
        let backlogs: Vec<_> = (0..layout.workers()).map(|_| Backlog::default()).collect();
        let (layout, ending) = (&layout, &AtomicBool::new(false));
        let mut supervisor = Supervisor::new(self, layout, accounts, open, orders, ports);

        let finished = std::thread::scope(|scope| {
            let end = raise_on_drop(ending);
            let readers = mailboxes.into_iter().map(|mailbox| Reader::new(mailbox, accounts, ending));
            let (mut workers, control) = (Vec::new(), self.control());
            let inspector = |index| Inspector::new(self, layout, accounts, index);
            if layout.deals {
                let mut queues = Vec::new();
                for (index, (seat, backlog)) in layout.seats.workers.iter().zip(&backlogs).enumerate() {
                    let (queue, parcels) = channel();
                    let work = move || dealer::serve(inspector(index), parcels, backlog);
                    workers.push(spawn(scope, worker_name(index), seat, control, work)?);
                    queues.push((queue, backlog));
                }
                for (index, (reader, seat)) in readers.zip(&layout.seats.receivers).enumerate() {
                    let mut dealer = Dealer::new(self, layout, accounts, index, queues.clone());
                    spawn(scope, format!("RX#{:02}", index + 1), seat, control, move || reader.run(&mut dealer))?;
                }
            } else {
                for (index, (reader, seat)) in readers.zip(&layout.seats.workers).enumerate() {
                    let work = move || {
                        let mut inspector = inspector(index);
                        reader.run(&mut inspector);
                        inspector.finish()
                    };
                    workers.push(spawn(scope, worker_name(index), seat, control, work)?);
                }
            }
            layout.seats.management.take("the management thread");
            supervisor.run(StatsWriter::new(self, start));
            supervisor.settle_links();
            drop(end);
            let results = workers.into_iter().map(|worker| worker.join());
            Ok::<_, Error>(
                results.map(|result| result.unwrap_or_else(|panic| std::panic::resume_unwind(panic))).collect(),
            )
        })?;
        // A link may hold a count back for one round.
        supervisor.settle_links();
        let totals = self.conclude(finished, start)?;
        supervisor.report(&totals.counters);
        Ok(totals)
    }
}

/// A thread that ends, as by a panic, stops the run, which would otherwise go on half blind.
fn spawn<'scope, T: Send + 'scope>(
    scope: &'scope Scope<'scope, '_>,
    name: String,
    seat: &'scope Seat,
    control: &'scope Control,
    work: impl FnOnce() -> T + Send + 'scope,
) -> Result<ScopedJoinHandle<'scope, T>, Error> {
    let thread = std::thread::Builder::new().name(name.clone()).stack_size(STACK_SIZE);
    let settled = move || {
        let stop = control.stop_flag();
        let _stop = raise_on_drop(&stop);
        // Before the worker is built, so that its memory is near its processor.
        seat.take(&name);
        work()
    };
    thread.spawn_scoped(scope, settled).map_err(Error::Thread)
}

fn raise_on_drop(flag: &AtomicBool) -> impl Drop {
    struct Raise<'a>(&'a AtomicBool);
    impl Drop for Raise<'_> {
        fn drop(&mut self) {
            self.0.store(true, Ordering::Relaxed);
        }
    }
    Raise(flag)
}
