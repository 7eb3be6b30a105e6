//! From the rule files that were asked for to a rule set, with an account of what did not load.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use detect::{Builder, Catalog, DetectSettings};
use foldhash::HashSet;
use output::{Needs, RuleCounts};
use protocols::file::StoreDecision;
use protocols::session::SessionSetup;
use rules::{Buffer, Diagnostic, Loader, Report, Rule, Severity};
use script::RuleScripts;

use crate::run::wall_clock;
use crate::settings::{Settings, detection};
use crate::{Error, Generation};

/// The key of each file that goes with the rules, and where Suricata keeps it.
const COMPANIONS: [(&str, &str); 3] = [
    ("classification-file", "/etc/suricata/classification.config"),
    ("reference-config-file", "/etc/suricata/reference.config"),
    ("threshold-file", "/etc/suricata/threshold.config"),
];

/// How many errors, and how many warnings, are shown without `-v`.
const MOST_SHOWN: usize = 100;

/// How many errors are kept, for an operator to ask about.
const MOST_KEPT: usize = 5000;

/// Which rules to load.
#[derive(Clone, Debug, Default)]
pub struct RuleRequest {
    /// Files, folders or patterns.
    pub files: Vec<PathBuf>,
    /// Whether to leave out the `rule-files` of the settings.
    pub files_only: bool,
    /// Rules from another machine, each text with a name for messages. None of them may have a fault.
    pub published: Arc<[(PathBuf, String)]>,
    pub strict_keywords: Vec<String>,
    /// Whether to measure where the time goes.
    pub profile: bool,
    pub observer: Option<Arc<dyn RuleObserver>>,
}

/// Takes part in loading, for a program that studies rules. Nothing about them is logged then.
pub trait RuleObserver: std::fmt::Debug + Send + Sync {
    fn adjust(&self, _settings: &mut DetectSettings) {}
    /// Is shown each rule that parses, and says whether to compile it.
    fn admits(&self, rule: &Rule) -> bool;
    fn note(&self, diagnostic: &Diagnostic);
}

pub(crate) struct Loading<'a> {
    pub settings: &'a Settings,
    pub request: &'a RuleRequest,
    pub sessions: &'a SessionSetup,
    pub outputs: &'a Needs,
    /// Whether a fault in a companion file is an error too.
    pub check_only: bool,
    /// The rules that these will take over from.
    pub previous: Option<&'a Generation>,
    pub script_errors: &'a Arc<script::Errors>,
}

/// Rules that parsed, but did not become part of the set.
#[derive(Default)]
struct LeftOut {
    failed: usize,
    skipped: usize,
    /// How many are for each protocol that the settings turn off.
    inactive: BTreeMap<&'static str, usize>,
}

impl Loading<'_> {
    pub fn load(&self, mut detector: DetectSettings) -> Result<Generation, Error> {
        let observer = self.request.observer.as_deref();
        observer.inspect(|observer| observer.adjust(&mut detector));
        let is_strict = self.settings.options().flag("engine.init-failure-fatal", false)?;
        let files = self.files();
        let mut loader = Loader::new(Catalog::get(), self.loader_options()?);
        self.companions().iter().for_each(|file| loader.add_settings(file));
        files.iter().for_each(|file| loader.add_rules(file));
        self.request.published.iter().for_each(|(name, text)| loader.add_foreign_text(name, text));

        // The files' texts were large blocks, whose room the many small ones of rules would not get.
        capture::heap::release_unused();
        let lua = script::Settings::read(self.settings.options())?;
        let scripts = lua
            .allow_rules
            .then(|| Arc::new(RuleScripts::new(lua, self.script_errors.clone(), self.sessions.clone())) as _);
        let mut builder = Builder::after(
            self.previous.map(|previous| &*previous.rules),
            DetectSettings { profile: self.request.profile, keep_text: self.outputs.rule_text, scripts, ..detector },
        )?;
        builder.reserve(loader.rule_count());
        let (mut left_out, mut diagnostics) = (LeftOut::default(), Diagnostics { observer, ..Diagnostics::default() });
        let mut in_use = HashSet::default();
        let mut report = loader.finish(|rule| {
            if observer.is_some_and(|observer| !observer.admits(&rule)) {
                return;
            }
            if let Some(protocol) = self.switched_off_protocol(&rule) {
                if let Some(observer) = observer {
                    let message = format!("{protocol} is turned off under app-layer.protocols");
                    observer.note(&Diagnostic::for_rule(&rule, "", message).into_warning());
                }
                *left_out.inactive.entry(protocol).or_default() += 1;
            } else if let Err(diagnostic) = self.use_keywords(&rule, &mut in_use).and_then(|()| builder.add(rule)) {
                *if diagnostic.severity == Severity::Error { &mut left_out.failed } else { &mut left_out.skipped } += 1;
                diagnostics.show(&diagnostic);
            }
        });
        report.diagnostics.iter().for_each(|diagnostic| diagnostics.show(diagnostic));
        let errors = diagnostics.finish(report.omitted_diagnostics);

        let inactive = left_out.inactive.values().sum::<usize>();
        report.loaded -= left_out.failed + left_out.skipped + inactive;
        report.skipped += left_out.skipped;
        report.failed += left_out.failed;
        if observer.is_none() {
            announce(&report, &left_out, files.is_empty() && self.request.published.is_empty());
        }
        self.judge_published(&report, &errors)?;
        self.judge(&report, inactive, is_strict)?;
        let faults = report.failed + report.missing_files + report.bad_settings;
        self.compare(faults, &errors)?;

        std::mem::take(&mut report.filters).into_iter().for_each(|filter| builder.filter(filter));
        let [loaded, failed, skipped] = [report.loaded, report.failed + inactive, report.skipped].map(|n| n as u64);
        let counts = RuleCounts { last_reload: wall_clock(), loaded, failed, skipped };
        // What parsing has freed is of other sizes than prefilters take, and what they free than flows take.
        capture::heap::release_unused();
        let rules = Arc::new(builder.finish()?);
        capture::heap::release_unused();
        Ok(Generation { rules, counts, errors, faults, request: self.request.clone() })
    }

    fn files(&self) -> Vec<PathBuf> {
        let mut files =
            if self.request.files_only { Vec::new() } else { detection::rule_files(self.settings.options()) };
        files.extend(self.request.files.iter().cloned());
        files
    }

    fn loader_options(&self) -> Result<rules::Options, Error> {
        let stores_files = self.outputs.files.store != StoreDecision::Discard;
        let features = ["ja3", "ja4", "lua"].into_iter().chain(stores_files.then_some("output::file-store"));
        Ok(rules::Options {
            features: features.map(str::to_owned).collect(),
            strict_keywords: self.request.strict_keywords.clone(),
            ..detection::loader(self.settings.options())?
        })
    }

    fn companions(&self) -> Vec<&Path> {
        let mut files = Vec::new();
        for (key, usual) in COMPANIONS {
            match self.settings.options().text(key).map(Path::new) {
                Some(file) if file.exists() => files.push(file),
                Some(file) if key == "threshold-file" => log::warn!("{key} {} does not exist", file.display()),
                Some(file) => log::info!("{key} {} does not exist; using the built-in one", file.display()),
                None if !self.settings.is_built_in() && Path::new(usual).exists() => files.push(Path::new(usual)),
                None => {}
            }
        }
        files
    }

    fn switched_off_protocol(&self, rule: &Rule) -> Option<&'static str> {
        let name = rule.protocol.application?;
        let mut named = protocols::all().filter(|(_, protocol)| protocol.rule_names.contains(&name)).peekable();
        (named.peek().is_some() && !named.any(|(id, _)| self.sessions.is_enabled(id))).then_some(name)
    }

    /// Some fields, such as fingerprints, are worked out only once a rule asks for them.
    fn use_keywords(&self, rule: &Rule, in_use: &mut HashSet<&'static str>) -> Result<(), Box<Diagnostic>> {
        for section in &rule.sections {
            if let Buffer::Field(keyword) = section.buffer
                && !in_use.contains(keyword)
            {
                self.sessions.use_keyword(keyword).map_err(|reason| Diagnostic::for_rule(rule, keyword, reason))?;
                in_use.insert(keyword);
            }
        }
        Ok(())
    }

    /// A reload is refused if more is wrong than before: a rule that has just been broken would silently stop matching.
    fn compare(&self, faults: usize, errors: &[Diagnostic]) -> Result<(), Error> {
        let is_lenient = self.is_lenient()?;
        let Some(previous) = self.previous.filter(|previous| faults > previous.faults && !is_lenient) else {
            return Ok(());
        };
        let known: HashSet<_> = previous.errors.iter().map(|error| (&error.source, &error.message)).collect();
        let first = errors.iter().find(|error| !known.contains(&(&error.source, &error.message)));
        Err(Error::NewFaults(format!("the rules have new faults{}", first.map(as_example).unwrap_or_default())))
    }

    /// A sensor that is starting has no better rules to keep, and takes what loads.
    fn judge_published(&self, report: &Report, errors: &[Diagnostic]) -> Result<(), Error> {
        if self.request.published.is_empty() || self.previous.is_none() && !self.check_only {
            return Ok(());
        }
        let names: HashSet<&Path> = self.request.published.iter().map(|(name, _)| name.as_path()).collect();
        match errors.iter().find(|error| names.contains(&*error.location.file)) {
            Some(first) if !self.is_lenient()? => {
                Err(Error::NewFaults(format!("the rules have faults{}", as_example(first))))
            }
            _ if report.loaded == 0 => Err(Error::Rules("there is no rule to load")),
            _ => Ok(()),
        }
    }

    fn is_lenient(&self) -> Result<bool, Error> {
        Ok(self.settings.options().flag("detect.reload-despite-errors", false)?)
    }

    fn judge(&self, report: &Report, inactive: usize, is_strict: bool) -> Result<(), Error> {
        // A settings file may name rules that have not been fetched yet.
        let files_were_named = report.missing_files > 0 && !self.request.files.is_empty();
        if report.loaded == 0 && (report.failed + inactive > 0 || files_were_named) {
            Err(Error::Rules("no rule of those given could be loaded"))
        } else if is_strict && report.failed + inactive + report.missing_files > 0 {
            Err(Error::Rules("not all rules could be loaded"))
        } else if self.check_only && report.bad_settings > 0 {
            Err(Error::Rules("the files that go with the rules have faults"))
        } else {
            Ok(())
        }
    }
}

fn as_example(Diagnostic { location, message, .. }: &Diagnostic) -> String {
    format!(", as at {}:{}: {message}", location.file.display(), location.line)
}

fn announce(report: &Report, left_out: &LeftOut, has_no_files: bool) {
    if has_no_files {
        return log::warn!("no rules were given, so there will be no alerts: name a rule file with -S");
    }
    for (protocol, count) in &left_out.inactive {
        log::warn!("{protocol} is turned off under app-layer.protocols, which leaves {count} of the rules inactive");
    }
    let Report { loaded, failed, skipped, .. } = report;
    let (noun, inactive) = (if *loaded == 1 { "rule" } else { "rules" }, left_out.inactive.values().sum::<usize>());
    log::info!("{loaded} {noun} loaded, {failed} failed, {inactive} inactive, {skipped} skipped");
}

/// Shows the first faults of each severity, and the rest only at a higher log level.
#[derive(Default)]
struct Diagnostics<'a> {
    observer: Option<&'a dyn RuleObserver>,
    errors: usize,
    warnings: usize,
    kept: Vec<Diagnostic>,
}

impl Diagnostics<'_> {
    fn show(&mut self, diagnostic: &Diagnostic) {
        if let Some(observer) = self.observer {
            return observer.note(diagnostic);
        }
        let (count, level) = match diagnostic.severity {
            Severity::Error => (&mut self.errors, log::Level::Error),
            Severity::Warning => (&mut self.warnings, log::Level::Warn),
        };
        *count += 1;
        if diagnostic.severity == Severity::Error && *count <= MOST_KEPT {
            self.kept.push(diagnostic.clone());
        }
        log::log!(if *count <= MOST_SHOWN { level } else { log::Level::Debug }, "{diagnostic}");
    }

    /// Gives the first errors.
    fn finish(self, omitted: usize) -> Arc<[Diagnostic]> {
        let more = self.errors.saturating_sub(MOST_SHOWN) + self.warnings.saturating_sub(MOST_SHOWN) + omitted;
        if more > 0 {
            log::warn!("there are {more} more messages about rules; -v shows more of them");
        }
        self.kept.into()
    }
}
