//! How to start an engine, know that it is ready, stop it, and read its counters and alerts.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Result;
use crate::error::{Context, known_version};
use crate::rule_file::read_text;
use crate::setup::{Launch, factors_of, spelled};

const BUILT_IN: [(&str, &str); 5] = [
    ("lapwing", include_str!("../profiles/lapwing.toml")),
    ("suricata", include_str!("../profiles/suricata.toml")),
    ("snort2", include_str!("../profiles/snort2.toml")),
    ("snort3", include_str!("../profiles/snort3.toml")),
    ("zeek", include_str!("../profiles/zeek.toml")),
];

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Profile {
    version: u32,
    /// A built-in profile that gives whatever this one leaves out, and the options before this one's.
    #[serde(rename = "like")]
    _like: Option<String>,
    pub command: String,
    /// Whether the profile has never been run against its engine.
    #[serde(default)]
    pub untested: bool,
    identify: String,
    ready: String,
    stop: String,
    alerts: AlertLog,
    counters: Option<CounterLog>,
    #[serde(default, rename = "option")]
    options: Vec<Choice>,
}

/// A file with a line for each alert. Patterns have one group, or two for the addresses.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AlertLog {
    pub file: String,
    pub sid: String,
    pub addresses: String,
}

/// A file in which running totals appear.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CounterLog {
    pub file: String,
    /// What makes the engine write them, if it does not do so every second or so.
    pub signal: Option<String>,
    pub packets: String,
    pub drops: String,
    pub bypassed: Option<String>,
}

/// Arguments and text for files, which apply when the factors have one of the values listed.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
struct Choice {
    when: BTreeMap<String, Value>,
    arguments: String,
    /// Arguments that are repeated for each thread.
    each_thread: String,
    files: BTreeMap<String, String>,
}

/// A profile applied to one setup. The names of files and interfaces are filled in where it runs.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Recipe {
    pub program: Vec<String>,
    pub arguments: Vec<String>,
    pub identify: Vec<String>,
    pub files: BTreeMap<String, String>,
    pub ready: String,
    pub stop: String,
    pub alerts: AlertLog,
    pub counters: Option<CounterLog>,
}

/// Splits a command line as a shell would, without expanding anything.
pub fn words(line: &str) -> Result<Vec<String>> {
    Ok(shlex::split(line).ok_or_else(|| format!("a quote is not closed in `{line}`"))?)
}

/// Replaces each `{name}`.
pub fn fill(text: &str, values: &[(&str, String)]) -> String {
    values.iter().fold(text.to_owned(), |text, (name, value)| text.replace(&format!("{{{name}}}"), value))
}

/// A value, or each of a list.
pub fn alternatives(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}

fn built_in(name: &str) -> Result<toml::Table> {
    let Some((_, text)) = BUILT_IN.iter().find(|(known, _)| *known == name) else {
        let known = BUILT_IN.map(|(name, _)| name).join(", ");
        return Err(format!("there is no such profile; use one of {known}, or a file that ends in .toml").into());
    };
    with_parent(text)
}

fn with_parent(text: &str) -> Result<toml::Table> {
    let own: toml::Table = toml::from_str(text)?;
    let Some(parent) = own.get("like").and_then(toml::Value::as_str) else { return Ok(own) };
    let mut table = built_in(parent).context(parent)?;
    for (key, value) in own {
        match (table.get_mut(&key), value) {
            (Some(toml::Value::Array(inherited)), toml::Value::Array(more)) => inherited.extend(more),
            (_, value) => drop(table.insert(key, value)),
        }
    }
    Ok(table)
}

impl Profile {
    /// A built-in profile, or a file relative to `folder`.
    pub fn load(name: &str, folder: &Path) -> Result<Self> {
        let load = || -> Result<Self> {
            let is_file = name.ends_with(".toml");
            let table = if is_file { with_parent(&read_text(&folder.join(name))?)? } else { built_in(name)? };
            let profile = Self::deserialize(table)?;
            known_version(profile.version)?;
            let factors = factors_of(&Launch::default());
            match profile.options.iter().flat_map(|choice| choice.when.keys()).find(|key| !factors.contains_key(*key)) {
                Some(key) => Err(format!("an option cannot depend on `{key}`").into()),
                None => Ok(profile),
            }
        };
        load().context(format_args!("the profile {name}"))
    }

    /// Why the engine cannot be run so, if it cannot. No factor may be passed over in silence: each must be in the
    /// `when` or the text of an option that applies, unless it has the value that asks for nothing.
    pub fn lacks(&self, launch: &Launch) -> Option<String> {
        let (factors, usual) = (factors_of(launch), factors_of(&Launch::default()));
        let is_heeded = |name: &str| {
            let placeholder = format!("{{{name}}}");
            self.choices(launch).any(|choice| {
                let mut texts = choice.files.values().chain([&choice.arguments]);
                let is_repeated = name == "threads" && !choice.each_thread.is_empty();
                is_repeated || choice.when.contains_key(name) || texts.any(|text| text.contains(&placeholder))
            })
        };
        let asked = ["matcher", "bypass", "threads"].into_iter().filter(|name| factors[*name] != usual[*name]);
        let name = ["capture", "mode"].into_iter().chain(asked).find(|name| !is_heeded(name))?;
        let [value, mode, capture] = [name, "mode", "capture"].map(|name| spelled(&factors[name]));
        let asked = if ["capture", "mode"].contains(&name) { String::new() } else { format!(" with {name} {value}") };
        Some(format!("the profile of {} has no {mode} {capture}{asked}", launch.engine))
    }

    pub fn recipe(&self, launch: &Launch) -> Result<Recipe> {
        let factors = factors_of(launch);
        let values: Vec<_> = factors.iter().map(|(name, value)| (name.as_str(), spelled(value))).collect();
        let (mut arguments, mut files) = (Vec::new(), BTreeMap::<_, String>::new());
        for choice in self.choices(launch) {
            arguments.extend(words(&fill(&choice.arguments, &values))?);
            for thread in 0..launch.threads {
                arguments.extend(words(&fill(&choice.each_thread, &[("thread", thread.to_string())]))?);
            }
            for (name, text) in &choice.files {
                files.entry(name.clone()).or_default().push_str(&fill(text, &values));
            }
        }
        let Self { ready, stop, alerts, counters, .. } = self.clone();
        let (program, identify) = (words(&self.command)?, words(&self.identify)?);
        Ok(Recipe { program, arguments, identify, files, ready, stop, alerts, counters })
    }

    fn choices(&self, launch: &Launch) -> impl Iterator<Item = &Choice> {
        let factors = factors_of(launch);
        self.options.iter().filter(move |choice| {
            choice
                .when
                .iter()
                .all(|(name, values)| factors.get(name).is_some_and(|own| alternatives(values).contains(own)))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::setup::Mode;

    fn profile(name: &str) -> Profile {
        Profile::load(name, Path::new(".")).unwrap()
    }

    #[test]
    fn each_built_in_profile_can_listen_and_read_a_file() {
        let offline = Launch { mode: Mode::Offline, capture: "file".into(), ..Launch::default() };
        for (name, _) in BUILT_IN {
            for (launch, input) in [(&Launch::default(), "{interface}"), (&offline, "{file}")] {
                assert_eq!(profile(name).lacks(launch), None, "{name}");
                let recipe = profile(name).recipe(launch).unwrap();
                assert!(
                    recipe.arguments.iter().chain(recipe.files.values()).any(|text| text.contains(input)),
                    "{name}"
                );
            }
        }
    }

    #[test]
    fn a_factor_that_a_profile_would_ignore_is_named() {
        let launch = Launch { engine: "suricata".into(), matcher: "wm".into(), ..Launch::default() };
        let reason = profile("suricata").lacks(&launch).unwrap();
        assert_eq!(reason, "the profile of suricata has no passive af-packet with matcher wm");
        assert!(profile("lapwing").recipe(&launch).unwrap().arguments.contains(&"mpm-algo=wm".into()));
        assert!(profile("lapwing").lacks(&Launch { mode: Mode::Inline, capture: "pcap".into(), ..launch }).is_some());
    }
}
