//! Watches over a live run: follows its links, opens anew those that fail, and keeps the books.

use std::io;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::{Duration, Instant};

use capture::live::{Link, LinkState, Port};
use output::Counter;

use super::plan::Layout;
use super::reader::{Intake, Order};
use super::warnings::Warnings;
use crate::accounts::{Account, Accounts, sum};
use crate::methods::Opener;
use crate::run::stats::StatsWriter;
use crate::worker::add_up;
use crate::{Control, Engine};

const ROUND_INTERVAL: Duration = Duration::from_millis(500);

/// Interfaces that are opened and closed together.
enum Group {
    Open {
        links: Vec<Box<dyn Link>>,
        failures: Receiver<io::Error>,
    },
    /// With why it could last not be opened.
    Closed(String),
}

pub(super) struct Supervisor<'a> {
    engine: &'a Engine,
    layout: &'a Layout,
    accounts: &'a Accounts,
    open: Opener,
    /// To each reader.
    orders: Vec<Sender<Order>>,
    groups: Vec<Group>,
    warnings: Warnings,
}

impl<'a> Supervisor<'a> {
    pub fn new(
        engine: &'a Engine,
        layout: &'a Layout,
        accounts: &'a Accounts,
        open: Opener,
        orders: Vec<Sender<Order>>,
        ports: Vec<Vec<Port>>,
    ) -> Self {
        let mut this =
            Self { engine, layout, accounts, open, orders, groups: Vec::new(), warnings: Warnings::default() };
        this.groups = layout.groups.iter().zip(ports).map(|(members, ports)| this.hand_out(members, ports)).collect();
        this
    }

    /// Returns when the run is told to stop.
    pub fn run(&mut self, mut stats: StatsWriter<'_>) {
        let (control, mut last_round) = (self.engine.control(), Instant::now());
        while !control.is_stopping() {
            std::thread::sleep(Control::POLL_INTERVAL);
            if last_round.elapsed() >= ROUND_INTERVAL {
                last_round = Instant::now();
                self.settle_links();
                (0..self.groups.len()).for_each(|index| self.tend(index));
                self.look_for_loss();
            }
            if stats.is_due() {
                self.engine.write_stats(&self.engine.snapshot());
            }
        }
    }

    /// Enters what the links have lost in the accounts.
    pub fn settle_links(&mut self) {
        self.accounts.interfaces.iter().for_each(Account::count_bypassed);
        for (group, members) in self.groups.iter_mut().zip(&self.layout.groups) {
            let Group::Open { links, .. } = group else { continue };
            links
                .iter_mut()
                .zip(members)
                .for_each(|(link, &member)| self.accounts.interfaces[member].lose(link.take_losses()));
        }
    }

    /// Closes the books.
    pub fn report(&mut self, totals: &[Counter]) {
        self.warnings.review(self.accounts, totals, Instant::now()).iter().for_each(|warning| log::warn!("{warning}"));
        let [seen, inspected, bypassed, lost] =
            ["seen", "inspected", "bypassed", "lost.total"].map(|name| sum(totals, &format!("capture.{name}")));
        log::info!("packets: {seen} seen = {inspected} inspected + {bypassed} bypassed + {lost} lost");
    }

    fn hand_out(&self, members: &[usize], ports: Vec<Port>) -> Group {
        let (mut links, (failure, failures)) = (Vec::new(), channel());
        for (&interface, Port { sources, link }) in members.iter().zip(ports) {
            for (queue, source) in sources.into_iter().enumerate() {
                let reader = self.layout.readers.iter().position(|queues| queues.contains(&(interface, queue)));
                // A reader that has ended has stopped the run.
                let _ = reader.map(|at| {
                    self.orders[at].send(Order::Read(Intake { interface, source, failure: failure.clone() }))
                });
            }
            self.accounts.interfaces[interface].set_flow_map(link.flow_map());
            links.push(link);
        }
        Group::Open { links, failures }
    }

    fn tend(&mut self, index: usize) {
        let members = &self.layout.groups[index];
        let names = self.layout.names(members);
        match &mut self.groups[index] {
            Group::Open { links, failures } => {
                let mut fault = failures.try_recv().ok().map(|error| error.to_string());
                for (link, account) in
                    links.iter_mut().zip(members.iter().map(|&member| &self.accounts.interfaces[member]))
                {
                    let (name, state) = (&account.name, link.state());
                    match (account.set_up(state == LinkState::Up), state) {
                        (_, LinkState::Gone) => fault = Some(format!("{name} is gone")),
                        (true, LinkState::Down) => log::warn!("{name} is down; capture resumes when it comes up"),
                        (false, LinkState::Up) => log::info!("{name} is up"),
                        _ => {}
                    }
                }
                if let Some(fault) = fault {
                    log::warn!("capture on {names} has stopped, and resumes as soon as it can: {fault}");
                    self.close(members);
                    self.groups[index] = Group::Closed(String::new());
                }
            }
            Group::Closed(last_cause) => match self.layout.open(&self.open, members) {
                Ok(ports) => {
                    self.groups[index] = self.hand_out(members, ports);
                    log::info!("capture on {names} has resumed");
                }
                Err(error) if error.to_string() != *last_cause => {
                    *last_cause = error.to_string();
                    log::warn!("cannot capture on {names} yet: {error}");
                }
                Err(_) => {}
            },
        }
    }

    /// Returns when every source of the interfaces has been dropped.
    fn close(&self, members: &[usize]) {
        let (done, all_done) = channel();
        for &member in members {
            self.accounts.interfaces[member].set_up(false);
            self.orders.iter().for_each(|reader| drop(reader.send(Order::Close(member, done.clone()))));
        }
        drop(done);
        all_done.iter().for_each(drop);
    }

    fn look_for_loss(&mut self) {
        let control = self.engine.control();
        let answers = control.ask(|worker| (worker.loss_counters(), worker.take_strays()));
        let (counters, strays): (Vec<_>, Vec<_>) = answers.into_iter().map(|(_, answer)| answer).unzip();
        let strays: Arc<[_]> = strays.into_iter().flatten().collect();
        if !strays.is_empty() && counters.len() > 1 {
            let found = control.ask(move |worker| strays.iter().filter(|stray| worker.awaits(stray)).count() as u64);
            self.accounts.split_flows.add(found.into_iter().map(|(_, count)| count).sum());
        }
        let mut totals = add_up(counters.iter().map(Vec::as_slice));
        self.accounts.complete(&mut totals);
        self.warnings.review(self.accounts, &totals, Instant::now()).iter().for_each(|warning| log::warn!("{warning}"));
    }
}
