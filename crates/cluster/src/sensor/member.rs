//! The life of a sensor in a cluster, from its start to its last status.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;
use std::time::Instant;

use behaviour::Outlet;
use output::Carrier;

use super::records::Records;
use super::rules::Rules;
use super::windows::Windows;
use super::{Inspector, Settings};
use crate::format::{Message, RuleText, RulesStatus, Run, SpoolStatus, Status, WindowPacker, now};
use crate::spool::{Outbox, Pace, Spool};
use crate::{Error, kafka};

pub struct Member {
    settings: Settings,
    run: Run,
    pace: Pace,
    outbox: Arc<Outbox>,
    records: Arc<Records>,
    windows: Option<Arc<Windows>>,
    rules: Option<Rules>,
    is_leaving: AtomicBool,
}

impl Member {
    /// Opens the spool, and starts nothing. Also gives the published rules that were last in force.
    pub fn open(settings: Settings, pace: Pace) -> Result<(Self, Option<RuleText>), Error> {
        settings.check()?;
        let outbox = Arc::new(Outbox::new(Spool::open(&settings.folder, settings.limit)?, pace, settings.timeout));
        if let waiting @ 1.. = outbox.status().waiting {
            log::info!("records of an earlier run that wait in {}: {waiting}", settings.folder.display());
        }
        let windows = settings.sends_windows.then(|| Arc::new(Windows::new(outbox.clone(), pace)));
        let (rules, kept) = settings.follows_rules.then(|| Rules::open(&settings.folder)).unzip();
        let run = Run::random()?;
        let records = Arc::new(Records::new(&settings.name, run, outbox.clone()));
        let member = Self { settings, run, pace, outbox, records, windows, rules, is_leaving: false.into() };
        Ok((member, kept.flatten()))
    }

    pub fn carrier(&self) -> Arc<dyn Carrier> {
        self.records.clone()
    }

    pub fn outlet(&self) -> Option<Arc<dyn Outlet>> {
        self.windows.clone().map(|windows| windows as _)
    }

    /// Starts the threads. Files are not read until the published rules are in force, if the broker answers in time.
    pub fn join(self, inspector: impl Inspector + 'static) -> Result<Membership, Error> {
        let (member, inspector): (_, Arc<dyn Inspector>) = (Arc::new(self), Arc::new(inspector));
        let spawn = |name: &'static str, work: Work| {
            let (member, inspector) = (member.clone(), inspector.clone());
            let run = move || work(&member, &*inspector).unwrap_or_else(|error| log::error!("{name}: {error}"));
            std::thread::Builder::new().name(name.into()).spawn(run)
        };
        member.outbox.expect_progress();
        let sender = spawn("kafka", Box::new(|it, _| kafka::deliver(&it.settings.connection, &it.outbox)))?;
        let reporter = spawn("status", Box::new(Self::keep_reporting))?;
        let packer = spawn("windows", Box::new(|member, _| member.pack_windows()))?;
        let (progress, steps) = mpsc::channel();
        let wake = reporter.thread().clone();
        let follower =
            spawn("rules", Box::new(move |member, inspector| member.follow_rules(inspector, progress, &wake)))?;
        if member.pace == Pace::Broker {
            // The first step is to have read the topic. The channel is closed once what was read is in force.
            match steps.recv_timeout(member.settings.timeout) {
                Err(mpsc::RecvTimeoutError::Timeout) => log::warn!("going on without the latest published rules"),
                _ => drop(steps.recv()),
            }
        }
        Ok(Membership { member, inspector, sender: Some(sender), helpers: vec![reporter, packer, follower] })
    }

    fn is_leaving(&self) -> bool {
        self.is_leaving.load(Ordering::Relaxed)
    }

    fn pack_windows(&self) -> Result<(), Error> {
        self.windows.iter().try_for_each(|windows| windows.pack(WindowPacker::new(&self.settings.name, self.run)))
    }

    fn follow_rules(
        &self,
        inspector: &dyn Inspector,
        progress: mpsc::Sender<()>,
        reporter: &std::thread::Thread,
    ) -> Result<(), Error> {
        let (Some(rules), mut progress) = (&self.rules, Some(progress)) else { return Ok(()) };
        kafka::follow_rules(&self.settings.connection, &|| self.is_leaving(), &mut |log| {
            let _until_adopted = progress.take().inspect(|progress| _ = progress.send(()));
            rules.adopt(log, inspector);
            reporter.unpark();
        })
    }

    fn keep_reporting(&self, inspector: &dyn Inspector) -> Result<(), Error> {
        while !self.is_leaving() {
            self.report(inspector, false)?;
            std::thread::park_timeout(self.settings.status_interval);
        }
        Ok(())
    }

    fn report(&self, inspector: &dyn Inspector, stopped: bool) -> Result<(), Error> {
        let (rules, counts) = (self.rules.as_ref().map(Rules::status).unwrap_or_default(), inspector.counts());
        let status = Status {
            sensor: self.settings.name.clone(),
            run: self.run,
            release: env!("CARGO_PKG_VERSION").into(),
            time: now(),
            interval: self.settings.status_interval.as_secs(),
            uptime: counts.uptime,
            stopped,
            packets: counts.packets,
            lost: counts.lost,
            alerts: counts.alerts,
            records: self.records.made(),
            rules: RulesStatus { loaded: counts.rules_loaded, failed: counts.rules_failed, ..rules },
            spool: SpoolStatus { discarded: counts.discarded, ..self.outbox.status() },
        };
        self.outbox.report(Message { value: Some(status.encode()?), key: status.sensor });
        Ok(())
    }
}

type Work = Box<dyn FnOnce(&Member, &dyn Inspector) -> Result<(), Error> + Send>;

/// A member whose threads run. It is to be dropped once the logs are closed.
pub struct Membership {
    member: Arc<Member>,
    inspector: Arc<dyn Inspector>,
    sender: Option<JoinHandle<()>>,
    /// Those that give the sender work.
    helpers: Vec<JoinHandle<()>>,
}

impl Drop for Membership {
    /// Sends what the broker will take, and tells what is left. Once asked to stop, it waits one timeout at most.
    fn drop(&mut self) {
        let Self { member, inspector, sender, helpers } = self;
        let Member { settings, outbox, .. } = &**member;
        member.is_leaving.store(true, Ordering::Relaxed);
        member.windows.iter().for_each(|windows| windows.close());
        helpers.iter().for_each(|helper| helper.thread().unpark());
        // A thread's panic has been printed.
        helpers.drain(..).for_each(|helper| drop(helper.join()));

        let hurry = std::cell::OnceCell::new();
        outbox.drain(|| inspector.is_stopping() && hurry.get_or_init(Instant::now).elapsed() >= settings.timeout);
        if !outbox.is_stalled() && member.report(&**inspector, true).is_ok() {
            outbox.await_report();
        }
        outbox.close();
        drop(sender.take().map(JoinHandle::join));
        outbox.persist();

        let SpoolStatus { sent, waiting, discarded, .. } = outbox.status();
        log::info!("records sent to Kafka: {sent}");
        if discarded > 0 {
            log::warn!("records for Kafka that were discarded: {discarded}");
        }
        if waiting > 0 {
            log::warn!("records still in {}, which the next run will send: {waiting}", settings.folder.display());
        }
    }
}
