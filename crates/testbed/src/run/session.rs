//! One run of an engine, and the trials made on it.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use super::network::Network;
use super::outcome::{Control, Live, Outcome};
use crate::agent::Role;
use crate::agent::link::Link;
use crate::agent::logs::Reported;
use crate::agent::sender::{self, Job};
use crate::agent::sensor::{self, Sample, Started};
use crate::measure::Measure;
use crate::plan::Plan;
use crate::results::Trial;
use crate::setup::{Limits, Mode, Sending, Setup};
use crate::traffic::attacks::Attacks;
use crate::traffic::file::Size;
use crate::traffic::template::Template;
use crate::traffic::{Source, probes};
use crate::{Result, Traffic};

/// How long an engine may take to get through what is queued for it.
const DRAIN_PATIENCE: Duration = Duration::from_secs(120);

/// In a round of fences. With so many, it is unlikely that a worker gets none.
const FENCES_PER_THREAD: u16 = 16;

/// Attacks a second in the control run.
const CONTROL_RATE: f64 = 400.0;

/// The agents come before the network, which has to outlive them.
pub struct Session<'a> {
    sensor: Link,
    /// Offline there is none.
    sender: Option<Link>,
    _network: Network<'a>,
    plan: &'a Plan,
    threads: u16,
    rules: String,
    rule_count: usize,
    started: Started,
    attacks: Option<Attacks>,
    control: Option<Control>,
    /// What the interface had received when the engine became ready.
    first_received: u64,
    /// The engine's counters, if they are known to cover all traffic so far.
    settled: Option<Reported>,
}

impl<'a> Session<'a> {
    /// Live, this starts the engine and warms it up. Offline it leaves that to the session's one trial.
    pub fn open(plan: &'a Plan, setup: &Setup) -> Result<Self> {
        let (network, rules) = (Network::new(plan.hosts.as_ref(), setup)?, plan.rules.select(setup.launch.rule_count));
        if let Some(wanted) = setup.launch.rule_count.filter(|&wanted| wanted > rules.count) {
            log::warn!("{wanted} rules are asked for, but there are only {}", rules.count);
        }
        let is_live = setup.launch.mode != Mode::Offline;
        let mut session = Self {
            sensor: network.agent(Role::Sensor, setup)?,
            sender: is_live.then(|| network.agent(Role::Sender, setup)).transpose()?,
            _network: network,
            plan,
            threads: setup.launch.threads as u16,
            rules: rules.text,
            rule_count: rules.count,
            started: Started::default(),
            attacks: None,
            control: None,
            first_received: 0,
            settled: None,
        };
        if is_live {
            session.start(setup)?;
            session.first_received = session.sample()?.received;
            session.drain()?;
            if plan.warm_up > 0.0 {
                let traffic = Traffic { seconds: plan.warm_up, attacks_per_second: 0.0, ..setup.traffic.clone() };
                session.exchange(&traffic, &setup.sending)?;
            }
        }
        Ok(session)
    }

    pub fn is_live(&self) -> bool {
        self.sender.is_some()
    }

    pub fn close(mut self) -> Result {
        self.sensor.ask(sensor::Request::Stop)
    }

    pub fn trial(&mut self, sweep: &str, setup: &Setup, round: u32) -> Result<Trial> {
        let outcome = if self.is_live() { self.live_trial(setup)? } else { self.offline_trial(setup)? };
        let mut measures = outcome.measures(self.attacks.as_ref(), self.control.as_ref());
        measures.extend([(Measure::Rules, self.rule_count as f64), (Measure::StartSeconds, self.started.seconds)]);
        let sender = self.sender.iter().filter(|_| self.plan.hosts.is_some());
        let machines = sender.map(|link| format!("Sender: {}", link.machine));
        Ok(Trial {
            sweep: sweep.into(),
            round,
            setup: setup.clone(),
            measures,
            cores: outcome.core_loads(),
            program: self.plan.engines[&setup.launch.engine].command.clone(),
            command: self.started.command.clone(),
            identity: self.started.identity.clone(),
            machines: machines.chain([format!("Sensor: {}", self.sensor.machine)]).collect(),
        })
    }

    fn start(&mut self, setup: &Setup) -> Result {
        let recipe = self.plan.engines[&setup.launch.engine].recipe(&setup.launch)?;
        let rules = format!("{}\n{}", self.rules, probes::rules());
        self.started = self.sensor.ask(sensor::Request::Start(Box::new(recipe), rules))?;
        Ok(())
    }

    fn live_trial(&mut self, setup: &Setup) -> Result<Outcome> {
        if setup.traffic.attack_count() > 0 && self.control.is_none() {
            self.control = Some(self.control_run(&setup.traffic)?);
        }
        self.sensor.ask::<()>(sensor::Request::Limit(setup.limits.clone()))?;
        let before = if self.settled.is_some() { self.settled } else { self.counters()? };
        let mut outcome = self.exchange(&setup.traffic, &setup.sending)?;
        self.settled = self.counters()?;
        outcome.reported = before.zip(self.settled);
        Ok(outcome)
    }

    /// Sends each attack once, with nothing else for the engine to do.
    fn control_run(&mut self, traffic: &Traffic) -> Result<Control> {
        let count = self.attack_flows(traffic)?.len() as f64;
        let seconds = (count - 0.5) / CONTROL_RATE;
        let traffic = Traffic { source: Source::None, attacks_per_second: CONTROL_RATE, seconds, ..Traffic::default() };
        self.sensor.ask::<()>(sensor::Request::Limit(Limits::default()))?;
        Ok(self.exchange(&traffic, &Sending::default())?.attack_alerts().collect())
    }

    fn offline_trial(&mut self, setup: &Setup) -> Result<Outcome> {
        let attacks = self.attack_flows(&setup.traffic)?;
        let size: Size = self.sensor.ask(sensor::Request::Write(Box::new(setup.traffic.clone()), attacks))?;
        self.start(setup)?;
        let before = self.sample()?;
        self.sensor.ask::<()>(sensor::Request::Limit(setup.limits.clone()))?;
        let resident_bytes = self.sensor.ask(sensor::Request::Wait)?;
        let mut after = self.sample()?;
        after.usage.resident_bytes = before.usage.resident_bytes.max(resident_bytes);
        let reported: Option<Reported> = self.sensor.ask(sensor::Request::Counters(size.frames))?;
        Ok(Outcome {
            size,
            attacks: (0, setup.traffic.attack_count()),
            alerts: self.sensor.ask(sensor::Request::Alerts)?,
            reported: reported.map(|reported| (Reported::default(), reported)),
            samples: [before, after.clone(), after],
            live: None,
        })
    }

    fn attack_flows(&mut self, traffic: &Traffic) -> Result<Vec<Template>> {
        Ok(match &self.attacks {
            _ if traffic.attack_count() == 0 => Vec::new(),
            Some(attacks) => attacks.flows.clone(),
            None => self.attacks.insert(Attacks::from_rules(&self.rules)?).flows.clone(),
        })
    }

    /// Sends traffic, and waits until the engine is through with it.
    fn exchange(&mut self, traffic: &Traffic, sending: &Sending) -> Result<Outcome> {
        let job = Job { traffic: traffic.clone(), sending: sending.clone(), attacks: self.attack_flows(traffic)? };
        self.sender()?.ask::<()>(sender::Request::Prepare(Box::new(job)))?;
        self.settled = None;
        let before = self.sample()?;
        let sent: sender::Sent = self.sender()?.ask(sender::Request::Send)?;
        let during = self.sample()?;
        let fences = self.drain()?;
        let after = self.sample()?;
        Ok(Outcome {
            size: sent.size,
            attacks: (sent.first_attack, sent.attacks),
            live: Some(Live { sent, fences, passed: self.sender()?.ask(sender::Request::Finish)? }),
            alerts: self.sensor.ask(sensor::Request::Alerts)?,
            reported: None,
            samples: [before, during, after],
        })
    }

    /// Sends rounds of fences until all of one round have alerted, and says how many that took.
    fn drain(&mut self) -> Result<u64> {
        let (start, count) = (Instant::now(), FENCES_PER_THREAD * self.threads);
        let (mut rounds, mut seen) = (Vec::<BTreeSet<u16>>::new(), BTreeSet::new());
        while start.elapsed() < DRAIN_PATIENCE {
            rounds.push(self.sender()?.ask(sender::Request::Fence(count))?);
            while let fences @ [_, ..] = &self.sensor.ask::<Vec<u16>>(sensor::Request::Fences)?[..] {
                seen.extend(fences);
                if rounds.iter().any(|round| round.is_subset(&seen)) {
                    return Ok(rounds.len() as u64 * u64::from(count));
                }
            }
        }
        let what = format!("raised no alert on the testbed's own rules in {} s", DRAIN_PATIENCE.as_secs());
        self.sensor.ask(sensor::Request::Blame(what))
    }

    fn counters(&mut self) -> Result<Option<Reported>> {
        if !self.plan.counters {
            return Ok(None);
        }
        let sample = self.sample()?;
        let reached = sample.received.saturating_sub(self.first_received + sample.queue_drops);
        match self.sensor.ask::<Option<Reported>>(sensor::Request::Counters(reached))? {
            // Some engines publish a thread's counters only when it next gets a packet.
            Some(reported) if reported.total() < reached => {
                self.drain()?;
                self.sensor.ask(sensor::Request::Counters(reached))
            }
            reported => Ok(reported),
        }
    }

    fn sample(&mut self) -> Result<Sample> {
        self.sensor.ask(sensor::Request::Sample)
    }

    fn sender(&mut self) -> Result<&mut Link> {
        Ok(self.sender.as_mut().ok_or("nothing is sent offline")?)
    }
}
