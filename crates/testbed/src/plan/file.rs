//! A plan as it is written.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::Search;
use crate::measure::Measure;
use crate::setup::Factors;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct PlanFile {
    pub version: Option<u32>,
    pub title: Option<String>,
    pub rules: Option<PathBuf>,
    pub rule_text: Option<String>,
    pub trials: Option<u32>,
    pub warm_up: Option<f64>,
    pub counters: Option<bool>,
    #[serde(default)]
    pub factors: Factors,
    #[serde(default)]
    pub short: Factors,
    #[serde(default)]
    pub engines: BTreeMap<String, EngineEntry>,
    pub sender: Option<Host>,
    pub sensor: Option<Host>,
    #[serde(default, rename = "sweep")]
    pub sweeps: Vec<SweepEntry>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct EngineEntry {
    pub profile: Option<String>,
    pub command: Option<String>,
}

/// A real machine, in place of a namespace.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Host {
    /// The destination. Without one, it is this machine.
    pub ssh: Option<String>,
    #[serde(default)]
    pub ssh_options: Vec<String>,
    /// The command that runs lapwing there.
    pub lapwing: Option<String>,
    /// The one that traffic leaves or arrives by, and for inline trials the one for its way back.
    #[serde(default)]
    pub interfaces: Vec<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SweepEntry {
    pub name: String,
    pub title: Option<String>,
    #[serde(default)]
    pub factors: Factors,
    #[serde(default)]
    pub short: Factors,
    /// Named sets of factors that vary together. The factor `case` picks among them.
    #[serde(default)]
    pub cases: BTreeMap<String, Factors>,
    pub search: Option<Search>,
    /// The factor along the charts' horizontal axis.
    pub x: Option<String>,
    /// A chart is drawn of each.
    #[serde(default)]
    pub y: Vec<Measure>,
}
