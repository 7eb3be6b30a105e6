//! The settings of the rule loader and of the detector.

use std::path::{Path, PathBuf};

use detect::{DetectSettings, ListSettings, ReputationFiles};
use protocols::{BadOption, Options};
use rules::{Action, SetDeclaration, SetKind};
use search::{Algorithm, RegexLimits};

use super::stages::{memcap, variables};

const ACTIONS: [(&str, Action); 4] =
    [("pass", Action::Pass), ("drop", Action::Drop), ("reject", Action::RejectSource), ("alert", Action::Alert)];

pub fn loader(options: &dyn Options) -> Result<rules::Options, BadOption> {
    Ok(rules::Options {
        variables: variables(options),
        allow_absolute_dataset_paths: options.flag("datasets.rules.allow-absolute-filenames", false)?,
        forbid_dataset_writes: !options.flag("datasets.rules.allow-write", true)?,
        ..rules::Options::default()
    })
}

/// The files of `rule-files`, which may be patterns.
pub fn rule_files(options: &dyn Options) -> Vec<PathBuf> {
    paths(options, "default-rule-path", "rule-files")
}

fn paths(options: &dyn Options, folder: &str, list: &str) -> Vec<PathBuf> {
    let folder = Path::new(options.text(folder).unwrap_or_default());
    options.list(list).into_iter().map(|file| folder.join(file)).collect()
}

pub(crate) fn detector(options: &dyn Options) -> Result<DetectSettings, BadOption> {
    let stock = DetectSettings::default();
    let unless_zero = |limit: u32| if limit == 0 { u32::MAX } else { limit };
    let path = |key: &str| options.text(key).map(PathBuf::from);
    let reputation_folder = path("default-reputation-path").unwrap_or_default();
    Ok(DetectSettings {
        prefilter: options.choice(
            "detect.prefilter.default",
            &[("auto", true), ("mpm", true), ("none", false)],
            true,
        )?,
        watch: None,
        profile: false,
        keep_text: false,
        algorithm: options.choice("mpm-algo", Algorithm::NAMES, stock.algorithm)?,
        regex_limits: RegexLimits {
            steps: regex_limit(options, "pcre.match-limit", stock.regex_limits.steps)?,
            depth: regex_limit(options, "pcre.match-limit-recursion", stock.regex_limits.depth)?,
        },
        max_steps: unless_zero(options.size("detect.inspection-recursion-limit", stock.max_steps)?),
        max_alerts: Some(options.size("packet-alert-max", 0)?).filter(|&most| most > 0).unwrap_or(stock.max_alerts),
        action_order: action_order(options)?.unwrap_or(stock.action_order),
        guess_transactions: options.flag("detect.guess-applayer-tx", stock.guess_transactions)?,
        state_memcap: memcap(options, "detect.thresholds.memcap", stock.state_memcap)?,
        lists: ListSettings {
            rule_dir: path("default-rule-path").unwrap_or_default(),
            data_dir: path("default-data-dir").unwrap_or_default(),
            datasets: datasets(options)?,
            dataset_memcap: memcap(options, "datasets.defaults.memcap", stock.lists.dataset_memcap)?,
            reputation: path("reputation-categories-file").map(|categories| ReputationFiles {
                categories: if categories.exists() { categories } else { reputation_folder.join(categories) },
                lists: paths(options, "default-reputation-path", "reputation-files"),
            }),
            countries: path("geoip-database"),
            read_only: false,
        },
        scripts: None,
    })
}

fn regex_limit(options: &dyn Options, key: &str, default: u32) -> Result<u32, BadOption> {
    let limit = |text: &str| if text == "-1" { Some(u32::MAX) } else { text.parse().ok() };
    Ok(options.parsed(key, "a number of steps, or -1 for no limit", limit)?.unwrap_or(default))
}

fn action_order(options: &dyn Options) -> Result<Option<Vec<Action>>, BadOption> {
    let names = options.list("action-order");
    let order: Vec<Action> =
        names.iter().filter_map(|name| Some(ACTIONS.iter().find(|row| row.0 == *name)?.1)).collect();
    if names.is_empty() {
        Ok(None)
    } else if names.len() == ACTIONS.len() && ACTIONS.iter().all(|(_, action)| order.contains(action)) {
        Ok(Some(order))
    } else {
        Err(BadOption {
            found: names.join(", "),
            ..options.bad("action-order", "pass, drop, reject and alert, once each")
        })
    }
}

/// Every member of `datasets` that has a `type` declares a set.
fn datasets(options: &dyn Options) -> Result<Vec<SetDeclaration>, BadOption> {
    let kinds = SetKind::NAMES.map(|(name, kind)| (name, Some(kind)));
    let mut sets = Vec::new();
    for name in options.children("datasets") {
        let key = |member: &str| format!("datasets.{name}.{member}");
        let Some(kind) = options.choice(&key("type"), &kinds, None)? else { continue };
        let file = |member: &str| options.text(&key("state")).or(options.text(&key(member))).map(Box::from);
        sets.push(SetDeclaration {
            kind: Some(kind),
            load: file("load"),
            save: file("save"),
            memcap: Some(options.size(&key("memcap"), 0)?).filter(|&cap| cap > 0),
            name: name.into(),
            ..SetDeclaration::default()
        });
    }
    Ok(sets)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn declared_sets_and_the_order_of_actions_are_read() {
        let order = ["alert", "pass", "drop", "reject"];
        let options = [
            ("datasets.defaults.memcap", "1 KiB"),
            ("datasets.seen.type", "md5"),
            ("datasets.seen.state", "seen.lst"),
            ("action-order.0", order[0]),
            ("action-order.1", order[1]),
            ("action-order.2", order[2]),
            ("action-order.3", order[3]),
            ("mpm-algo", "ac"),
        ];
        let settings = detector(&options).unwrap();
        let [set] = &settings.lists.datasets[..] else { panic!("{:?}", settings.lists.datasets) };
        assert_eq!((&*set.name, set.kind, set.save.as_deref()), ("seen", Some(SetKind::Md5), Some("seen.lst")));
        assert_eq!((settings.lists.dataset_memcap, settings.action_order[0]), (1024, Action::Alert));
        assert_eq!(detector(&[("action-order.0", "pass")]).unwrap_err().found, "pass");
    }
}
