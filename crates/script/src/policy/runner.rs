//! One worker's copies of the policy scripts, and when their handlers are called.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, PoisonError};

use behaviour::windows::{Collector, Key, Tally, Window};
use flow::EndReason;
use mlua::{Error, Function, IntoLua, Lua, Table, Value};
use output::{FlowView, Inspected, PacketView};
use protocols::{AnyTx, File};
use wire::Timestamp;

use super::Policy;
use super::context::{Context, Worker};
use super::declarations::Declarations;
use super::events::{Detail, Event, Occasion, seconds};
use crate::common::address_text;
use crate::errors::Result;
use crate::sandbox::Sandbox;
use crate::transaction::Transaction;

/// The most hosts in one window of a counter.
const MOST_HOSTS: usize = 1 << 16;
/// A timer that is due this many seconds later than it can be was set before the clock stepped back.
const STEP_BACK: u64 = 60;

/// A function, with the index of its script.
#[derive(Clone)]
struct Handler(usize, Function);

pub struct Runner {
    policy: Arc<Policy>,
    worker: usize,
    /// By script. `None` where this copy could not be made.
    sandboxes: Vec<Option<Sandbox>>,
    /// By [`Event::index`].
    handlers: Vec<Vec<Handler>>,
    /// Each with its index among its script's.
    timers: Vec<(usize, Handler)>,
    /// By series.
    reports: Vec<Option<Handler>>,
    collector: Collector,
    /// The seconds in which timers were last looked at, and windows last handed in.
    timed: u64,
    handed_in: u64,
}

impl Runner {
    pub fn new(policy: Arc<Policy>, worker: usize) -> Self {
        let (mut sandboxes, mut timers, mut reports) = (Vec::new(), Vec::new(), Vec::new());
        let mut handlers = vec![Vec::new(); Event::count()];
        for (index, script) in policy.scripts.iter().enumerate() {
            let copy = Declarations::of(&script.source).and_then(|copy| match copy.1.shape == script.shape {
                true => Ok(copy),
                false => Err(Error::runtime("the top level must declare the same things each time that it runs")),
            });
            let (sandbox, declared) = copy.inspect_err(|error| script.source.report(error, None)).ok().unzip();
            let (declared, handler) = (declared.unwrap_or_default(), |function| Handler(index, function));
            declared.handlers.into_iter().for_each(|(event, function)| handlers[event.index()].push(handler(function)));
            timers.extend(declared.timers.into_iter().map(handler).enumerate());
            reports.extend(declared.reports.into_iter().map(handler).map(Some));
            reports.resize(script.first_series + script.shape.counters.len(), None);
            sandboxes.push(sandbox);
        }
        let collector = Collector::new(policy.scripts.iter().flat_map(|it| it.shape.counters.clone()), MOST_HOSTS);
        Self { policy, worker, sandboxes, handlers, timers, reports, collector, timed: u64::MAX, handed_in: u64::MAX }
    }

    pub fn wants_files(&self) -> bool {
        !self.handlers[Event::File.index()].is_empty()
    }

    pub fn runs(&self, policy: &Arc<Policy>) -> bool {
        Arc::ptr_eq(&self.policy, policy)
    }

    /// Comes before a packet is handled, with the flow that it `starts`, if it does.
    #[inline]
    pub fn packet(&mut self, worker: Worker<'_>, time: Timestamp, starts: Option<&FlowView<'_>>) {
        self.run_timers(Worker { logger: worker.logger, ..worker }, time);
        if starts.is_some() {
            self.raise(worker, Event::FlowStart, Occasion { flow: starts, ..Occasion::at(time) });
        }
    }

    #[inline]
    pub fn flow_end(&mut self, worker: Worker<'_>, time: Timestamp, flow: &FlowView<'_>, reason: EndReason) {
        self.raise(worker, Event::FlowEnd, Occasion { time, flow: Some(flow), tx: None, detail: Detail::End(reason) });
    }

    /// Takes a transaction that is ready for the logs, or one of its files that has ended.
    #[inline]
    pub fn transaction(&mut self, worker: Worker<'_>, packet: &PacketView<'_>, tx: &dyn AnyTx, file: Option<&File>) {
        let Some(protocol) = packet.flow.and_then(|flow| flow.app.current.id()) else { return };
        let (event, detail) =
            file.map_or((Event::Transaction(protocol), Detail::Nothing), |it| (Event::File, Detail::File(it)));
        let tx = Some(Transaction { protocol, tx });
        self.raise(worker, event, Occasion { time: packet.packet.time, flow: packet.flow, tx, detail });
    }

    pub fn alerts(&mut self, worker: Worker<'_>, packet: &PacketView<'_>, inspected: &Inspected<'_>) {
        for alert in &inspected.findings.alerts {
            let Some(rule) = inspected.signatures.get(alert.rule as usize) else { continue };
            let tx = || {
                Some(Transaction {
                    protocol: packet.flow?.app.current.id()?,
                    tx: inspected.parser?.tx_by_id(alert.tx?)?,
                })
            };
            let detail = Detail::Alert(rule, packet.packet);
            let occasion = Occasion { time: packet.packet.time, flow: packet.flow, tx: tx(), detail };
            self.raise(Worker { logger: worker.logger, ..worker }, Event::Alert, occasion);
        }
    }

    #[inline]
    fn raise(&mut self, mut worker: Worker<'_>, event: Event, occasion: Occasion<'_>) {
        for index in 0..self.handlers[event.index()].len() {
            let handler = self.handlers[event.index()][index].clone();
            self.call(&mut worker, &handler, occasion, true, |lua| occasion.table(lua).map(Value::Table));
        }
    }

    fn call(
        &mut self,
        worker: &mut Worker<'_>,
        Handler(script, function): &Handler,
        occasion: Occasion<'_>,
        is_in_order: bool,
        argument: impl FnOnce(&Lua) -> Result<Value>,
    ) {
        let Some(sandbox) = &self.sandboxes[*script] else { return };
        let (policy, in_order) = (&*self.policy, is_in_order.then_some((worker.gate, &mut self.collector)));
        let mut context =
            Context { policy, script: &policy.scripts[*script], occasion, logger: worker.logger, in_order, records: 0 };
        let work = || sandbox.call::<()>(function, argument(&sandbox.lua)?);
        if let Err(error) = sandbox.lend(|lua, question| context.answer(lua, question), work) {
            sandbox.source.report(&error, Some(function));
        }
    }

    /// Fires the timers that are due before a packet of that time, unless another worker has.
    #[inline]
    fn run_timers(&mut self, worker: Worker<'_>, now: Timestamp) {
        if !self.timers.is_empty() && std::mem::replace(&mut self.timed, now.seconds()) != now.seconds() {
            self.fire_timers(worker, now);
        }
    }

    fn fire_timers(&mut self, mut worker: Worker<'_>, now: Timestamp) {
        let (policy, second) = (self.policy.clone(), now.seconds());
        for (timer, handler) in self.timers.clone() {
            let script = &policy.scripts[handler.0];
            let (due, period) = (&script.due[timer], script.shape.timers[timer]);
            let next = second - second % period + period;
            let is_stale = |due: u64| due <= second || due > next + period + STEP_BACK;
            if !is_stale(due.load(Relaxed)) {
                continue;
            }
            worker.gate.wait_turn();
            let replaced = due.fetch_update(Relaxed, Relaxed, |due| is_stale(due).then_some(next));
            if replaced.is_ok_and(|due| (1..=second).contains(&due)) {
                self.call(&mut worker, &handler, Occasion::at(now), true, |lua| seconds(now).into_lua(lua));
            }
        }
    }

    /// Tells the time that all workers are at, or with `None` that this policy is over. The last worker to get past a
    /// window reports it.
    pub fn advance(&mut self, mut worker: Worker<'_>, now: Option<Timestamp>) {
        // Between batches only the first worker can take its turn without waiting for more packets.
        if let Some(now) = now.filter(|_| self.worker == 0) {
            self.run_timers(Worker { logger: worker.logger, ..worker }, now);
        }
        let is_known = now.is_some_and(|now| std::mem::replace(&mut self.handed_in, now.seconds()) == now.seconds());
        if is_known || self.reports.is_empty() {
            return;
        }
        let ended = self.collector.take(now);
        let whole = self.policy.merger.lock().unwrap_or_else(PoisonError::into_inner).hand_in(self.worker, now, ended);
        whole.into_iter().for_each(|(series, window)| self.report(&mut worker, series, window));
    }

    fn report(&mut self, worker: &mut Worker<'_>, series: usize, window: Window) {
        self.policy.errors.count_evicted(window.evicted);
        let (Some(handler), start) = (self.reports[series].clone(), window.start) else { return };
        let mut tallies: Vec<_> = window.into_tallies().collect();
        tallies.sort_unstable_by_key(|(key, _)| key.host);
        for (key, tally) in tallies {
            let argument = |lua: &Lua| tally_table(lua, start, &key, &tally).map(Value::Table);
            self.call(worker, &handler, Occasion::at(tally.last()), false, argument);
        }
    }
}

fn tally_table(lua: &Lua, start: u64, key: &Key, tally: &Tally) -> Result<Table> {
    let numbers = [("start", start), ("count", tally.count), ("sum", tally.amount), ("distinct", tally.values())];
    let table = lua.create_table_from(numbers)?;
    table.raw_set("host", address_text(lua, key.host.into())?)?;
    let examples = tally.value_examples().into_iter().map(|item| lua.create_string(item.text()));
    table.raw_set("examples", examples.collect::<Result<Vec<_>>>()?)?;
    Ok(table)
}
