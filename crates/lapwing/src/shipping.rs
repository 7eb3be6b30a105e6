//! Ties a sensor's engine to its end of the cluster.

use cluster::format::RuleText;
use cluster::sensor::{Counts, Inspector, Member, Membership};
use cluster::spool::Pace;
use engine::settings::Settings;
use engine::{Engine, Request, RuleRequest};
use service::Sensor;

use crate::Failure;
use crate::args::Args;

/// `None` where they name no broker.
pub fn settings(settings: &Settings) -> Result<Option<cluster::sensor::Settings>, Failure> {
    let host = platform::host_name()?;
    Ok(cluster::sensor::Settings::read(settings.options(), &Engine::log_dir(settings), &host)?)
}

/// A sensor that is not yet sending.
pub struct Shipping {
    member: Member,
    kept: Option<RuleText>,
    /// The rules that stay beside a published set.
    local: RuleRequest,
}

impl Shipping {
    pub fn open(args: &Args, settings: cluster::sensor::Settings, pace: Pace) -> Result<Self, Failure> {
        let (member, kept) = Member::open(settings, pace)?;
        let asked = args.rule_request().unwrap_or_default();
        Ok(Self { member, kept, local: RuleRequest { files: args.more_rules.clone(), files_only: true, ..asked } })
    }

    pub fn equip(&mut self, request: &mut Request) {
        (request.carrier, request.outlet) = (Some(self.member.carrier()), self.member.outlet());
        if let Some((rules, kept)) = request.rules.as_mut().zip(self.kept.take()) {
            *rules = with_published(&self.local, &kept);
        }
    }

    pub fn start(self, sensor: &'static Sensor, engine: &'static Engine) -> Result<Membership, Failure> {
        Ok(self.member.join(Inspecting { sensor, engine, local: self.local })?)
    }
}

fn with_published(local: &RuleRequest, rules: &RuleText) -> RuleRequest {
    let names = (1..).map(|number| format!("published file {number}").into());
    RuleRequest { published: names.zip(rules.files()).collect(), ..local.clone() }
}

struct Inspecting {
    sensor: &'static Sensor,
    engine: &'static Engine,
    local: RuleRequest,
}

impl Inspector for Inspecting {
    fn counts(&self) -> Counts {
        let snapshot = self.engine.snapshot();
        let (rules_loaded, rules_failed) = snapshot.rules.map_or((0, 0), |rules| (rules.loaded, rules.failed));
        Counts {
            uptime: snapshot.uptime,
            packets: snapshot.count("decoder.pkts"),
            lost: snapshot.count("capture.lost.total"),
            alerts: snapshot.count("detect.alert"),
            rules_loaded,
            rules_failed,
            discarded: snapshot.count("kafka.discarded"),
        }
    }

    fn load(&self, rules: &RuleText) -> Result<(), String> {
        self.sensor.reload_with(Some(&with_published(&self.local, rules)))
    }

    fn is_stopping(&self) -> bool {
        self.engine.control().is_stopping()
    }
}
