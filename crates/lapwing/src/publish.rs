//! `lapwing publish-rules`.

use std::path::PathBuf;
use std::process::ExitCode;

use cluster::Connection;
use cluster::format::RuleText;
use engine::settings::{Settings, Sources, rule_files};
use engine::{Engine, Request, RuleRequest};

use crate::flags::name_and_value;
use crate::{Failure, print};

#[derive(Debug, clap::Args)]
pub struct PublishRules {
    /// Rule files, folders or patterns, if not those of the settings
    #[arg(value_name = "RULES", required_unless_present = "settings")]
    rules: Vec<PathBuf>,
    /// A settings file, with the brokers and with the variables that the rules use
    #[arg(short = 'c', value_name = "FILE")]
    settings: Option<PathBuf>,
    /// Override one setting, such as kafka.brokers=localhost:9092; may be repeated
    #[arg(long, value_name = "NAME=VALUE", value_parser = name_and_value)]
    set: Vec<(String, String)>,
}

impl PublishRules {
    pub fn run(&self) -> Result<ExitCode, Failure> {
        let sources = Sources { file: self.settings.clone(), includes: Vec::new(), overrides: self.set.clone() };
        let settings = Settings::load(&sources)?;
        let options = settings.options();
        let (connection, timeout) = (Connection::require(options)?, cluster::sensor::timeout(options)?);
        let files = read(&if self.rules.is_empty() { rule_files(options) } else { self.rules.clone() })?;
        let rules = RuleText::of_files(files.iter().map(|(_, text)| text.as_str()));

        let asked = RuleRequest { files_only: true, published: files.into(), ..RuleRequest::default() };
        let checked = Engine::new(&settings, &Request { rules: Some(asked), check_only: true, ..Request::default() });
        checked.map_err(|error| format!("nothing was published: {error}"))?;
        settings.audit().unknown.iter().for_each(|unknown| log::warn!("{unknown}"));

        cluster::kafka::publish_rules(&connection, &rules, timeout)?;
        log::info!("published to {}", connection.topic(cluster::Topic::Rules));
        print(&[rules.version().to_owned()])
    }
}

/// Each file's name and text.
fn read(patterns: &[PathBuf]) -> Result<Vec<(PathBuf, String)>, Failure> {
    let mut files = Vec::new();
    for pattern in patterns {
        let paths = rules::rule_files_at(pattern);
        if paths.is_empty() {
            return Err(format!("no rule file matches {}", pattern.display()).into());
        }
        for path in paths {
            let text = rules::read_text(&path, |text, _| text.to_owned());
            files.push((path.clone(), text.map_err(|error| format!("cannot read {}: {error}", path.display()))?));
        }
    }
    if files.is_empty() { Err("there are no rules to publish: name their files".into()) } else { Ok(files) }
}
