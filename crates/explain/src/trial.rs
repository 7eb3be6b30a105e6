//! Runs the reference evaluator on captures, with some rules watched.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use detect::watch::Watch;
use detect::{DetectSettings, RuleId};
use engine::RuleObserver;
use engine::run::{Feed, FeedSettings};
use foldhash::HashSet;
use rules::{Diagnostic, Rule, Severity};

use crate::survey::id_of;
use crate::{Error, Explanation, Survey};

#[derive(Debug)]
struct Trial {
    loaded: HashSet<RuleId>,
    watch: Arc<Watch>,
    diagnostics: Mutex<Vec<Diagnostic>>,
}

impl RuleObserver for Trial {
    fn adjust(&self, settings: &mut DetectSettings) {
        (settings.prefilter, settings.watch) = (false, Some(self.watch.clone()));
        settings.lists.read_only = true;
    }

    fn admits(&self, rule: &Rule) -> bool {
        self.loaded.contains(&id_of(rule))
    }

    fn note(&self, diagnostic: &Diagnostic) {
        self.diagnostics.lock().unwrap_or_else(PoisonError::into_inner).push(diagnostic.clone());
    }
}

/// Whether a rule's text gives it that sid, even if it does not parse.
fn has_sid(text: &str, sid: u32) -> bool {
    let mut options = text.split([';', '(']).filter_map(|option| option.split_once(':'));
    options.any(|(name, value)| name.trim() == "sid" && value.trim_matches([' ', '"', ')']).parse() == Ok(sid))
}

impl Survey {
    /// Gives what the watch saw, and what loading had to say.
    fn try_out(
        &self,
        chosen: &[RuleId],
        captures: &[PathBuf],
        examines: bool,
    ) -> Result<(Arc<Watch>, Vec<Diagnostic>), Error> {
        let watch = Arc::new(Watch::new(chosen.iter().copied(), examines));
        let trial =
            Arc::new(Trial { loaded: self.bearing_on(chosen), watch: watch.clone(), diagnostics: Mutex::default() });
        let (settings, engine) = self.inputs.engine(trial.clone())?;
        let filter = settings.options().text("bpf-filter").map(str::to_owned);
        // Whatever a sensor's settings say, the captures are read once and left in place.
        let reading = FeedSettings {
            continuous: false,
            delete_when_done: false,
            ..FeedSettings::read(settings.options(), filter)?
        };
        let mut feed = Feed::new(captures, reading, Arc::default())?;
        match engine {
            Ok(engine) => drop(engine.run(&mut feed, &mut |_| ())?),
            Err(engine::Error::Rules(_)) if examines => {}
            Err(error) => return Err(error.into()),
        }
        if feed.unreadable() > 0 {
            return Err(Error::Input("not every capture could be read".to_owned()));
        }
        Ok((watch, std::mem::take(&mut *trial.diagnostics.lock().unwrap_or_else(PoisonError::into_inner))))
    }

    /// Which of the rules fire, as [`Self::explain`] would say of each.
    pub fn firing(&self, rules: &[RuleId], captures: &[PathBuf]) -> Result<Vec<RuleId>, Error> {
        let (watch, _) = self.try_out(rules, captures, false)?;
        Ok(rules.iter().copied().filter(|&rule| watch.take(rule).alerts > 0).collect())
    }

    /// Shows at most `most` flows.
    pub fn explain(&self, id: RuleId, captures: &[PathBuf], most: usize) -> Result<Explanation, Error> {
        let Some(rule) = self.rules.iter().find(|rule| id_of(rule) == id) else {
            let refusal = self.diagnostics.iter().find(|it| has_sid(&it.source, id.1));
            let unreadable = self.diagnostics.iter().find(|it| it.location.line == 0 && it.severity == Severity::Error);
            let absent = || format!("no rule has gid {} and sid {}; is it commented out?", id.0, id.1);
            let error = || Error::Input(unreadable.map_or_else(absent, Diagnostic::to_string));
            return refusal.map(|refusal| Explanation::of_refusal(id, refusal)).ok_or_else(error);
        };
        let (watch, diagnostics) = self.try_out(&[id], captures, true)?;
        let record = watch.take(id);
        let is_about_it = |it: &&Diagnostic| it.location == rule.description.location;
        let is_untried = record.alerts == 0 && record.trails().is_empty();
        // Loading warns of some rules that it keeps, and those were heard of in the survey.
        let is_refusal = |it: &&Diagnostic| it.severity == Severity::Error || !self.diagnostics.contains(it);
        Ok(match diagnostics.iter().filter(is_about_it).find(is_refusal).filter(|_| is_untried) {
            Some(refusal) => Explanation::of_refusal(id, refusal),
            None => Explanation::of_trial(self, rule, &record, most),
        })
    }
}
