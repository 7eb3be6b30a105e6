//! The factors: all that a plan can vary.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::error::{Context, within};
use crate::{Result, Traffic};

/// Factors by name.
pub type Factors = Map<String, Value>;

/// One value of each factor.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Setup {
    #[serde(flatten)]
    pub launch: Launch,
    #[serde(flatten)]
    pub limits: Limits,
    #[serde(flatten)]
    pub sending: Sending,
    #[serde(flatten)]
    pub traffic: Traffic,
}

/// The factors that an engine must be started anew for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct Launch {
    pub engine: String,
    pub mode: Mode,
    pub capture: String,
    pub matcher: String,
    pub bypass: String,
    pub threads: u32,
    pub rule_count: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Mode {
    Passive,
    Inline,
    Offline,
}

/// What is imposed on a running engine from outside.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct Limits {
    pub affinity: Option<Cores>,
    /// The nice value.
    pub priority: i32,
    /// In percent of one core.
    pub cpu_quota: Option<u32>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct Sending {
    /// `tcpreplay` or a command, in place of the built-in sender.
    pub sender: Option<String>,
    pub sender_affinity: Option<Cores>,
}

/// One core, or a list such as `0,2-3`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged, expecting = "expected a core's number, or a list such as \"0,2-3\"")]
pub enum Cores {
    One(u32),
    List(String),
}

impl std::fmt::Display for Cores {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::One(core) => core.fmt(out),
            Self::List(list) => list.fmt(out),
        }
    }
}

impl Default for Launch {
    fn default() -> Self {
        Self {
            engine: "lapwing".into(),
            mode: Mode::Passive,
            capture: "af-packet".into(),
            matcher: "auto".into(),
            bypass: "off".into(),
            threads: 1,
            rule_count: None,
        }
    }
}

impl Launch {
    /// Whether the sensor's kernel routes the traffic and hands it to the engine.
    pub fn is_routed(&self) -> bool {
        self.capture == "nfqueue"
    }
}

impl Setup {
    /// The word `default` puts a factor back as if it were not set.
    pub fn new(factors: &Factors) -> Result<Self> {
        let given: Factors = factors.clone().into_iter().filter(|(_, value)| value != "default").collect();
        let known = Self::default().factors();
        for (name, value) in &given {
            if !known.contains_key(name) {
                let hint = rules::nearest(name, known.keys().map(String::as_str));
                let hint = hint.map(|near| format!("; did you mean `{near}`?")).unwrap_or_default();
                return Err(format!("there is no factor `{name}`{hint}").into());
            }
            Self::deserialize(serde_json::json!({ name: value })).context(name)?;
        }
        let mut setup = Self::deserialize(Value::Object(given))?;
        if setup.launch.mode == Mode::Offline {
            (setup.launch.capture, setup.sending) = ("file".into(), Sending::default());
        }
        within("threads", setup.launch.threads, 1..=256)?;
        within("priority", setup.limits.priority, -20..=19)?;
        within("cpu-quota", setup.limits.cpu_quota.unwrap_or(100), 5..=100_000)?;
        setup.traffic.check()?;
        Ok(setup)
    }

    pub fn factors(&self) -> Factors {
        factors_of(self)
    }

    /// Whether one run of an engine can serve both. A quota moves it to a control group, and there is no way back.
    pub fn shares_engine_with(&self, other: &Self) -> bool {
        self.launch == other.launch
            && self.traffic.mtu == other.traffic.mtu
            && self.limits.cpu_quota.is_some() == other.limits.cpu_quota.is_some()
    }
}

pub fn factors_of(part: &impl Serialize) -> Factors {
    match serde_json::to_value(part) {
        Ok(Value::Object(factors)) => factors,
        _ => Factors::new(),
    }
}

/// A factor's value as a plan would spell it, without quotes.
pub fn spelled(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Number(number) => number.as_f64().unwrap_or_default().to_string(),
        Value::Null => String::new(),
        other => other.to_string(),
    }
}
