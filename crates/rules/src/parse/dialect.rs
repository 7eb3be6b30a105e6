//! Which engine a rule was written for: its own syntax says which it can be, and its file picks among those.

use super::dialects::{Dialects, Role};
use super::lexer::Tokens;
use super::value::{first_word, items};
use super::{Lexicon, Word};
use crate::Dialect;

/// Protocol keywords that Snort spells as Suricata does. All the others are Suricata's alone.
const SHARED_PROTOCOL_KEYWORDS: [&str; 11] = [
    "file_data",
    "dce_iface",
    "dce_opnum",
    "dce_stub_data",
    "ssl_state",
    "ssl_version",
    "ftpbounce",
    "dnp3_func",
    "dnp3_ind",
    "dnp3_obj",
    "dnp3_data",
];

impl Dialects {
    /// The dialects that a rule could be written in.
    pub fn of(tokens: &Tokens<'_>, lexicon: &Lexicon<'_>) -> Self {
        let mut possible = Self::of_header(tokens.header);
        let (mut content_seen, mut modifier_is_last) = (false, false);
        for option in &tokens.options {
            if possible.is_settled() {
                return possible;
            }
            let (dialects, role) = match lexicon.word(option.name) {
                Some(Word::Builtin { dialects, role, .. }) => (dialects, role),
                Some(Word::Protocol(_)) if !SHARED_PROTOCOL_KEYWORDS.contains(&option.name) => {
                    possible.narrow(Self::SURICATA);
                    continue;
                }
                _ => continue,
            };
            possible.narrow(dialects);
            match role {
                Role::Content => {
                    (content_seen, modifier_is_last) = (true, false);
                    if option.argument.rsplit_once('"').is_some_and(|(_, after)| after.trim_start().starts_with(',')) {
                        possible.narrow(Self::SNORT3);
                    }
                }
                Role::Check => modifier_is_last = false,
                Role::HttpBuffer if !content_seen || !option.argument.is_empty() => possible.narrow(Self::SNORT3),
                Role::HttpBuffer => modifier_is_last = true,
                Role::Other => {}
            }
        }
        if modifier_is_last {
            possible.narrow(Self::NOT_SNORT3);
        }
        if tokens.arguments("metadata").flat_map(items).any(is_snort_metadata) {
            possible.narrow(Self::SNORT);
        }
        possible
    }

    fn of_header(header: &str) -> Self {
        let (action, rest) = first_word(header);
        let (protocol, endpoints) = first_word(rest);
        match (action, protocol) {
            _ if endpoints.is_empty() => Self::SNORT3,
            ("block" | "react" | "rewrite", _) | (_, "ssl" | "file") => Self::SNORT3,
            ("sdrop" | "activate" | "dynamic", _) => Self::SNORT2,
            ("log", _) => Self::SNORT,
            (_, "tcp" | "udp" | "icmp" | "ip") => Self::ALL,
            _ => Self::NOT_SNORT2,
        }
    }
}

/// The metadata that Snort acts on, and the mark of its community rules.
fn is_snort_metadata(entry: &str) -> bool {
    entry.starts_with("service ")
        || entry == "ruleset community"
        || entry.starts_with("policy ") && entry.contains("-ips")
}

/// The order in which a file's rules take the dialects open to them.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Preference([Dialect; 3]);

impl Preference {
    /// A file is Snort's when at least a quarter of its rules are, and fewer are Suricata's alone.
    pub fn of(rules: impl Iterator<Item = Dialects> + Clone) -> Self {
        let count = |test: fn(&Dialects) -> bool| rules.clone().filter(test).count();
        let snort = count(|rule| !rule.contains(Dialect::Suricata));
        let snort3 = count(|&rule| rule == Dialects::SNORT3) > count(|&rule| rule == Dialects::SNORT2);
        let mut order = [Dialect::Suricata, Dialect::Snort2, Dialect::Snort3];
        if snort3 {
            order.swap(1, 2);
        }
        if snort > count(|&rule| rule == Dialects::SURICATA) && snort * 4 >= count(|_| true) {
            order.swap(0, 1);
        }
        Self(order)
    }

    pub fn choose(self, possible: Dialects) -> Dialect {
        self.0.into_iter().find(|&dialect| possible.contains(dialect)).unwrap_or(Dialect::Suricata)
    }
}
