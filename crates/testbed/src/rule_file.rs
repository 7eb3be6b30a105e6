//! The user's rules, cut or grown to a number.

use std::path::Path;

use crate::Result;
use crate::error::Context;

const ACTIONS: [&str; 6] = ["alert ", "drop ", "block ", "reject", "pass ", "log "];

#[derive(Debug, Default)]
pub struct RuleFile {
    /// With continued lines joined.
    text: String,
}

/// Rules as an engine gets them.
pub struct Selection {
    pub text: String,
    pub count: usize,
}

/// Reads any of the testbed's text files as rule files are read.
pub fn read_text(path: &Path) -> Result<String> {
    rules::read_text(path, |text, _| text.replace("\r\n", "\n")).context(format_args!("cannot read {}", path.display()))
}

fn is_rule(line: &str) -> bool {
    ACTIONS.iter().any(|action| line.starts_with(action)) && line.contains("sid:") && line.ends_with(')')
}

/// `count` of `items`, evenly spread, or all if there are no more.
pub fn spread<T>(items: Vec<T>, count: usize) -> impl Iterator<Item = T> {
    let total = items.len();
    let is_taken = move |index: usize| (index + 1) * count.min(total) / total > index * count.min(total) / total;
    items.into_iter().enumerate().filter(move |(index, _)| is_taken(*index)).map(|(_, item)| item)
}

impl RuleFile {
    pub fn new(text: &str) -> Self {
        Self { text: text.replace("\\\n", "") }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// Fewer rules than the file has are an even sample. More are made up from those that it has commented out.
    pub fn select(&self, count: Option<usize>) -> Selection {
        let (enabled, others): (Vec<_>, Vec<_>) = self.text.lines().map(str::trim).partition(|line| is_rule(line));
        let Some(count) = count else { return Selection { text: self.text.clone(), count: enabled.len() } };
        let (comments, settings): (Vec<_>, Vec<_>) = others.into_iter().partition(|line| line.starts_with('#'));
        let disabled = comments.iter().map(|line| line.trim_start_matches(['#', ' '])).filter(|line| is_rule(line));
        let shortfall = count.saturating_sub(enabled.len());
        let chosen: Vec<_> = spread(enabled, count).chain(spread(disabled.collect(), shortfall)).collect();
        Selection { count: chosen.len(), text: [settings, chosen].concat().join("\n") }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_count_samples_the_rules_and_then_draws_on_commented_ones() {
        let rule = |sid| format!("alert ip any any -> any any (\\\nsid:{sid};)\n");
        let file = RuleFile::new(&format!("var A 1\n{}# alert me\n# {}", [1, 2, 3, 4].map(rule).concat(), rule(5)));
        let sids = |count| {
            let Selection { text, count } = file.select(Some(count));
            assert!(text.starts_with("var A 1"));
            (count, text.split("sid:").skip(1).map(|rest| &rest[..1]).collect::<String>())
        };
        assert_eq!(sids(0), (0, String::new()));
        assert_eq!(sids(2), (2, "24".into()));
        assert_eq!(sids(9), (5, "12345".into()));
        assert_eq!(file.select(None).count, 4);
    }
}
