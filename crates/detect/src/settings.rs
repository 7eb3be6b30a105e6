//! The detector's settings.

use std::path::PathBuf;
use std::sync::Arc;

use rules::{Action, SetDeclaration};
use search::{Algorithm, RegexLimits};

use crate::scripts::Interpreter;
use crate::watch::Watch;

#[derive(Clone, Debug)]
pub struct DetectSettings {
    /// With this off every rule is tried everywhere: the reference that prefilters are held to.
    pub prefilter: bool,
    /// Where to record how some rules fare. A run that is watched saves no dataset.
    pub watch: Option<Arc<Watch>>,
    /// `--profile-rules`
    pub profile: bool,
    /// Whether signatures keep their rules as written and their references, which is most of their size.
    pub keep_text: bool,
    /// `mpm-algo`
    pub algorithm: Algorithm,
    /// `pcre.match-limit` and `pcre.match-limit-recursion`
    pub regex_limits: RegexLimits,
    /// `detect.inspection-recursion-limit`: the most steps that one rule takes on one value.
    pub max_steps: u32,
    /// `packet-alert-max`
    pub max_alerts: usize,
    /// `action-order`. Every kind of reject goes with `RejectSource`.
    pub action_order: Vec<Action>,
    /// `detect.guess-applayer-tx`
    pub guess_transactions: bool,
    /// `detect.thresholds.memcap`, which also bounds the bits and tags of hosts.
    pub state_memcap: u64,
    /// Where relative paths of hash lists start.
    pub rule_dir: PathBuf,
    /// Where datasets are saved.
    pub data_dir: PathBuf,
    /// The sets declared under `datasets`.
    pub datasets: Vec<SetDeclaration>,
    /// `datasets.defaults.memcap`
    pub dataset_memcap: u64,
    pub reputation: Option<ReputationFiles>,
    /// `geoip-database`
    pub countries: Option<PathBuf>,
    /// `None` refuses the rules that have scripts.
    pub scripts: Option<Arc<dyn Interpreter>>,
}

#[derive(Clone, Debug)]
pub struct ReputationFiles {
    pub categories: PathBuf,
    pub lists: Vec<PathBuf>,
}

impl Default for DetectSettings {
    fn default() -> Self {
        Self {
            prefilter: true,
            watch: None,
            profile: false,
            keep_text: false,
            algorithm: Algorithm::default(),
            regex_limits: RegexLimits::default(),
            max_steps: 3000,
            max_alerts: 15,
            action_order: vec![Action::Pass, Action::Drop, Action::RejectSource, Action::Alert],
            guess_transactions: false,
            state_memcap: 16 << 20,
            rule_dir: PathBuf::new(),
            data_dir: PathBuf::new(),
            datasets: Vec::new(),
            dataset_memcap: 1 << 30,
            reputation: None,
            countries: None,
            scripts: None,
        }
    }
}
