//! The detector's settings.

use std::sync::Arc;

use rules::Action;
use search::{Algorithm, RegexLimits};

use crate::ListSettings;
use crate::scripts::Interpreter;
use crate::watch::Watch;

#[derive(Clone, Debug)]
pub struct DetectSettings {
    /// With this off every rule is tried everywhere: the reference that prefilters are held to.
    pub prefilter: bool,
    /// Where to record how some rules fare.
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
    pub lists: ListSettings,
    /// `None` refuses the rules that have scripts.
    pub scripts: Option<Arc<dyn Interpreter>>,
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
            lists: ListSettings::default(),
            scripts: None,
        }
    }
}
