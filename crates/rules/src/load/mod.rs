//! Rule files to rules.
//!
//! Adding a file acts on its settings and surveys its rules: their numbers, and the dialects each
//! could be in. [`Loader::finish`] then parses the rules and hands them over one at a time.

mod entries;
mod files;
mod filters;
mod report;
mod rule;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use foldhash::HashMap;

use entries::{entries, starts_rule};
pub use files::{expand as rule_files_at, read as read_text};
pub use report::Report;
use rule::Source;

use crate::keywords::lexicon;
use crate::parse::value::{first_word, number, unquoted};
use crate::parse::{self, Catalog, Context, Dialects, Fault, Kind, Preference, Sets, Tokens, ensure};
use crate::{Diagnostic, Location, Options, Rule, Vocabulary};

const DEEPEST_INCLUDE: usize = 16;
/// Of files read in one run, which bounds includes that multiply.
const MOST_FILES: usize = 100_000;

/// The first words of the lines of a snort.conf that set up Snort itself.
const SNORT_SETTINGS: [&str; 8] = [
    "config",
    "preprocessor",
    "output",
    "dynamicpreprocessor",
    "dynamicengine",
    "dynamicdetection",
    "dynamicoutput",
    "attribute_table",
];

struct RuleFile {
    path: Arc<Path>,
    lossy: bool,
    is_foreign: bool,
    /// Each with its line. Texts are kept apart, so that each is freed as soon as it has been parsed.
    rules: Vec<(u32, Box<str>, Dialects)>,
}

/// Reads rule files. A bad line is reported and the others still load.
pub struct Loader<'v> {
    context: Context<'v>,
    files: Vec<RuleFile>,
    /// Snort's `var` lines, for the paths in `include` lines.
    path_variables: HashMap<String, String>,
    /// The files being read, outermost first.
    including: Vec<PathBuf>,
    /// How many rules have each `sid`.
    sids: HashMap<u32, u32>,
    /// Parsed last, when all variables are known.
    filter_lines: Vec<(String, Location)>,
    report: Report,
}

impl<'v> Loader<'v> {
    pub fn new(vocabulary: &'v dyn Vocabulary, mut options: Options) -> Self {
        let sets = Sets::new(std::mem::take(&mut options.variables));
        Self {
            context: Context {
                lexicon: lexicon(vocabulary),
                sets,
                catalog: Catalog::new(),
                options,
                is_foreign: false,
            },
            files: Vec::new(),
            path_variables: HashMap::default(),
            including: Vec::new(),
            sids: HashMap::default(),
            filter_lines: Vec::new(),
            report: Report::default(),
        }
    }

    /// Reads a classification.config, reference.config or threshold.config.
    pub fn add_settings(&mut self, path: &Path) {
        if let Err(error) = files::read(path, |text, lossy| self.add(path, text, lossy)) {
            self.report.bad_settings += 1;
            self.report.note(about_file(path, format!("cannot read the file: {error}")).into_warning());
        }
    }

    /// Reads a rule file or snort.conf, the `.rules` files in a folder, or the files that match a pattern.
    pub fn add_rules(&mut self, pattern: &Path) {
        let paths = files::expand(pattern);
        if paths.is_empty() {
            self.report.missing_files += 1;
            self.report.note(about_file(pattern, "no rule file matches".into()));
        }
        for path in paths {
            let read = files::read(&path, |text, lossy| {
                self.report.files += 1;
                self.add(&path, text, lossy);
            });
            if let Err(error) = read {
                self.report.missing_files += 1;
                self.report.note(about_file(&path, format!("cannot read the rule file: {error}")));
            }
        }
    }

    /// Reads text as if it were the rule file `name`.
    pub fn add_text(&mut self, name: &Path, text: &str) {
        self.add(name, text, false);
    }

    /// The same for text from another machine, which may name no file of this one.
    pub fn add_foreign_text(&mut self, name: &Path, text: &str) {
        self.context.is_foreign = true;
        self.add(name, text, text.contains(char::REPLACEMENT_CHARACTER));
        self.context.is_foreign = false;
    }

    fn add(&mut self, path: &Path, text: &str, lossy: bool) {
        let file: Arc<Path> = path.into();
        self.including.push(path.canonicalize().unwrap_or_else(|_| path.into()));
        let (mut rules, mut snort_settings) = (Vec::new(), 0);
        for entry in entries(text) {
            let line = entry.text(text);
            let location = Location { file: file.clone(), line: entry.line };
            if starts_rule(&line) {
                rules.push((entry.line, line.as_ref().into(), self.survey(&line)));
                continue;
            }
            match self.setting(&line, &location) {
                Some(Ok(())) => {}
                Some(Err(fault)) => {
                    self.report.bad_settings += 1;
                    self.report.note(fault.locate(&line, location));
                }
                None if SNORT_SETTINGS.contains(&first_word(&line).0) => snort_settings += 1,
                // Suricata passes over every indented line, so rule files have come to hold such remains.
                None if entry.indented => {
                    let fault = Fault::new("this indented line is not a rule, and is ignored");
                    self.report.note(fault.locate(&line, location).into_warning());
                }
                // The parser will say what is wrong with it.
                None => rules.push((entry.line, line.into(), Dialects::ALL)),
            }
        }
        if snort_settings > 0 {
            let message = format!("{snort_settings} of Snort's own settings are not read; its variables and rules are");
            self.report.note(about_file(path, message).into_warning());
        }
        self.including.pop();
        self.files.push(RuleFile { path: file, lossy, is_foreign: self.context.is_foreign, rules });
    }

    fn survey(&mut self, rule: &str) -> Dialects {
        let Ok(tokens) = Tokens::new(rule) else { return Dialects::ALL };
        if let Some(Ok(sid)) = tokens.arguments("sid").next().map(|sid| number(unquoted(sid))) {
            *self.sids.entry(sid).or_default() += 1;
        }
        Dialects::of(&tokens, &self.context.lexicon)
    }

    /// Acts on a line that is not a rule, if it is a setting that we know.
    fn setting(&mut self, line: &str, location: &Location) -> Option<parse::Result> {
        let (word, rest) = first_word(line);
        Some(match (word, rest.split_once(':').map(|(name, value)| (name.trim(), value))) {
            ("config", Some(("classification", definition))) => self.context.catalog.define_class(definition),
            ("config", Some(("reference", definition))) => self.context.catalog.define_reference_system(definition),
            ("var" | "ipvar" | "portvar", _) => self.define(word, without_comment(rest)),
            ("include", _) => self.include(unquoted(without_comment(rest)), &location.file),
            _ if filters::WORDS.contains(&word) => {
                self.filter_lines.push((line.into(), location.clone()));
                Ok(())
            }
            _ => return None,
        })
    }

    fn define(&mut self, word: &str, definition: &str) -> parse::Result {
        let (name, value) = first_word(definition);
        ensure!(!value.is_empty(), "expected `{word} NAME value`");
        if word != "portvar" {
            self.context.sets.define(Kind::Address, name, value);
        }
        if word != "ipvar" {
            self.context.sets.define(Kind::Port, name, value);
        }
        if word == "var" {
            let path = self.expand_path(unquoted(value)).unwrap_or_else(|_| value.into());
            self.path_variables.insert(name.into(), path);
        }
        Ok(())
    }

    /// Replaces a variable at the start of a path, as in `$RULE_PATH/local.rules`.
    fn expand_path(&self, path: &str) -> parse::Result<String> {
        let Some(rest) = path.strip_prefix('$') else { return Ok(path.into()) };
        let (name, rest) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        let unknown = || Fault::unknown("variable", name, self.path_variables.keys().map(String::as_str));
        Ok([self.path_variables.get(name).ok_or_else(unknown)?, rest].concat())
    }

    fn include(&mut self, name: &str, from: &Path) -> parse::Result {
        self.context.allow_file()?;
        ensure!(!name.is_empty(), "`include` needs a file");
        let path = from.parent().unwrap_or(from).join(self.expand_path(name)?);
        ensure!(self.including.len() < DEEPEST_INCLUDE, "includes are nested more than {DEEPEST_INCLUDE} deep");
        ensure!(self.report.files < MOST_FILES, "more than {MOST_FILES} files are included");
        let open = |path: &PathBuf| path.canonicalize().is_ok_and(|path| self.including.contains(&path));
        ensure!(!files::expand(&path).iter().any(open), "`{name}` includes itself");
        self.add_rules(&path);
        Ok(())
    }

    /// How many rules have been added, whether or not they will parse.
    pub fn rule_count(&self) -> usize {
        self.files.iter().map(|file| file.rules.len()).sum()
    }

    /// Parses every rule added and passes each to `accept`, in the order read. Rules that share a
    /// number come last, and only the highest revision of each.
    pub fn finish(mut self, mut accept: impl FnMut(Rule)) -> Report {
        let mut contested = BTreeMap::new();
        for file in std::mem::take(&mut self.files) {
            self.context.is_foreign = file.is_foreign;
            let preference = Preference::of(file.rules.iter().map(|&(.., dialects)| dialects));
            for (line, text, dialects) in file.rules {
                let location = Location { file: file.path.clone(), line };
                let source = Source { text: &text, location, dialect: preference.choose(dialects), lossy: file.lossy };
                match self.parse(&source) {
                    Some(rule) if self.sids.get(&rule.description.sid) > Some(&1) => self.contest(rule, &mut contested),
                    Some(rule) => {
                        self.report.loaded += 1;
                        accept(rule);
                    }
                    None => {}
                }
            }
        }
        self.report.loaded += contested.len();
        contested.into_values().for_each(accept);
        for (line, location) in &self.filter_lines {
            match filters::parse(line, location.clone(), &mut self.context.sets) {
                Ok(filter) => self.report.filters.push(filter),
                Err(fault) => {
                    self.report.bad_settings += 1;
                    self.report.note(fault.locate(line, location.clone()));
                }
            }
        }
        self.report
    }

    fn parse(&mut self, source: &Source<'_>) -> Option<Rule> {
        let mut warnings = Vec::new();
        let outcome = rule::parse(source, &mut self.context, &mut warnings);
        for warning in warnings {
            self.report.note(warning.locate(source.text, source.location.clone()).into_warning());
        }
        match outcome {
            Ok(Some(rule)) => return Some(rule),
            Ok(None) => self.report.skipped += 1,
            Err(fault) => {
                self.report.failed += 1;
                self.report.note(fault.locate(source.text, source.location.clone()));
            }
        }
        None
    }

    /// Keeps the highest revision of a rule. A repeat that is no newer is an error.
    fn contest(&mut self, rule: Rule, kept: &mut BTreeMap<(u32, u32), Rule>) {
        let (key, rev) = ((rule.description.gid, rule.description.sid), rule.description.rev);
        if let Some(earlier) = kept.get(&key).map(|earlier| &earlier.description) {
            let place = format!("{}:{}", earlier.location.file.display(), earlier.location.line);
            if rev <= earlier.rev {
                let diagnostic =
                    Diagnostic::for_rule(&rule, "sid", format!("sid {} is already used at {place}", key.1));
                self.report.failed += 1;
                self.report.note(diagnostic.suggest("give it another `sid`, or a higher `rev` to replace that rule"));
                return;
            }
            let message = format!("this rule replaces revision {} at {place}", earlier.rev);
            self.report.skipped += 1;
            self.report.note(Diagnostic::for_rule(&rule, "rev", message).into_warning());
        }
        kept.insert(key, rule);
    }
}

fn about_file(path: &Path, message: String) -> Diagnostic {
    Diagnostic::error(Location { file: path.into(), line: 0 }, message)
}

fn without_comment(text: &str) -> &str {
    text.split_once(" #").map_or(text, |(before, _)| before.trim_end())
}
