//! Suricata's YAML settings: read into a tree, then handed to each stage as its plain struct.
//!
//! The tree notes which keys are read. Once every stage is built, whatever is left unread is either
//! a typing mistake or a setting without effect, and [`Settings::audit`] says which.

mod audit;
pub(crate) mod detection;
pub(crate) mod stages;
#[cfg(test)]
mod tests;
mod tree;
mod yaml;

use std::path::PathBuf;

use protocols::{NoOptions, Options};

pub use audit::{Audit, UnknownSetting};
pub use detection::{loader as rule_options, rule_files};
use tree::{Node, Origin};

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct SettingsError(String);

impl SettingsError {
    fn new(origin: &Origin, message: impl std::fmt::Display) -> Self {
        Self(format!("{origin}: {message}"))
    }
}

/// Where settings come from. Each source overrides those before it.
#[derive(Clone, Debug, Default)]
pub struct Sources {
    /// Without a file, the built-in settings apply.
    pub file: Option<PathBuf>,
    pub includes: Vec<PathBuf>,
    /// Dotted names and their values.
    pub overrides: Vec<(String, String)>,
}

impl Sources {
    /// The same files, whatever the working folder becomes.
    pub fn absolute(self) -> std::io::Result<Self> {
        let file = self.file.map(std::path::absolute).transpose()?;
        // Those that are not here are looked for beside the main file.
        let includes =
            self.includes.iter().map(|file| if file.exists() { std::path::absolute(file) } else { Ok(file.clone()) });
        Ok(Self { file, includes: includes.collect::<Result<_, _>>()?, ..self })
    }
}

#[derive(Debug)]
pub struct Settings {
    root: Node,
    is_built_in: bool,
}

impl Settings {
    pub fn load(sources: &Sources) -> Result<Self, SettingsError> {
        let mut root = Node::default();
        let mut loader = yaml::Loader::new(sources.file.as_deref());
        if sources.file.is_none() {
            loader.load_built_in(include_str!("defaults.yaml"), &mut root)?;
        }
        for file in sources.file.iter().chain(&sources.includes) {
            loader.load_file(file, &mut root)?;
        }
        for (name, value) in &sources.overrides {
            yaml::check_depth(name.matches('.').count(), &Origin::CommandLine)?;
            let node = root.entry(name, &Origin::CommandLine);
            node.redefine(&Origin::CommandLine);
            node.value = Some(value.clone());
        }
        Ok(Self { root, is_built_in: sources.file.is_none() })
    }

    pub fn options(&self) -> &dyn Options {
        &self.root
    }

    /// The same, for threads to share.
    pub fn shared(&self) -> &(dyn Options + Sync) {
        &self.root
    }

    /// The settings below one key.
    pub fn section(&self, key: &str) -> &dyn Options {
        self.root.find(key).map_or(&NoOptions, |node| node)
    }

    /// Whether there is no settings file, so that defaults suit someone holding a capture.
    pub fn is_built_in(&self) -> bool {
        self.is_built_in
    }

    /// Every setting as a `key = value` line.
    pub fn dump(&self) -> Vec<String> {
        let mut lines = Vec::new();
        self.root.dump(&mut lines);
        lines
    }

    /// One setting, as it may be shown.
    pub fn shown(&self, key: &str) -> Option<&str> {
        self.root.find(key)?.shown().filter(|text| !text.is_empty())
    }

    /// What nothing has read so far.
    pub fn audit(&self) -> Audit {
        Audit::of(&self.root)
    }
}
