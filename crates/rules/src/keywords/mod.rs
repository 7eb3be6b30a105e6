//! The keywords of the rule language itself. Each file has a table of its keywords, then their parsers.

mod buffers;
mod bytes;
mod content;
mod datasets;
mod describe;
mod effects;
mod flow;
mod packet;
mod pcre;
mod scripts;
mod snort;
mod state;
pub(crate) mod threshold;
mod transforms;

pub(crate) use buffers::protocol_keyword;

use crate::parse::{Dialects, Draft, Result, ensure};

/// Keywords of Suricata and Snort that get a plain refusal instead of a guess at a misspelling.
pub(crate) const UNSUPPORTED: [&str; 17] = [
    "appid",
    "appids",
    "cvs",
    "file_type",
    "file_group",
    "gtp_info",
    "gtp_type",
    "gtp_version",
    "http_encode",
    "md5",
    "protected_content",
    "sd_pattern",
    "sha256",
    "sha512",
    "so",
    "soid",
    "vba_data",
];

/// Every keyword that this crate knows without a [`crate::Vocabulary`].
pub fn builtins() -> impl Iterator<Item = &'static Builtin> {
    [
        describe::KEYWORDS,
        content::KEYWORDS,
        pcre::KEYWORDS,
        bytes::KEYWORDS,
        buffers::KEYWORDS,
        transforms::KEYWORDS,
        datasets::KEYWORDS,
        scripts::KEYWORDS,
        packet::KEYWORDS,
        flow::KEYWORDS,
        state::KEYWORDS,
        threshold::KEYWORDS,
        effects::KEYWORDS,
        snort::KEYWORDS,
    ]
    .into_iter()
    .flatten()
}

type Parser = fn(&mut Draft<'_, '_>, &str) -> Result;

/// One row of the keyword table.
#[derive(Clone, Copy)]
pub struct Builtin {
    pub name: &'static str,
    pub aliases: &'static [&'static str],
    /// One line for `--list-keywords` and the manual.
    pub summary: &'static str,
    /// The dialects that have the keyword. Any rule may use it; this only helps to tell a rule's dialect.
    pub(crate) dialects: Dialects,
    pub(crate) role: Role,
    argument: Argument,
    parser: Parser,
}

/// What the order of a rule's keywords says about its dialect.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    Content,
    /// Any other check of a buffer.
    Check,
    /// Comes before its checks in Snort 3, and after a content elsewhere.
    HttpBuffer,
    Other,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Argument {
    Required,
    Optional,
    Refused,
}

/// A keyword of all dialects that needs an argument.
const fn keyword(name: &'static str, summary: &'static str, parser: Parser) -> Builtin {
    let (dialects, role, argument) = (Dialects::ALL, Role::Other, Argument::Required);
    Builtin { name, aliases: &[], summary, dialects, role, argument, parser }
}

impl Builtin {
    const fn bare(self) -> Self {
        Self { argument: Argument::Refused, ..self }
    }

    const fn optional(self) -> Self {
        Self { argument: Argument::Optional, ..self }
    }

    const fn also(self, aliases: &'static [&'static str]) -> Self {
        Self { aliases, ..self }
    }

    const fn only(self, dialects: Dialects) -> Self {
        Self { dialects, ..self }
    }

    const fn suricata(self) -> Self {
        self.only(Dialects::SURICATA)
    }

    const fn role(self, role: Role) -> Self {
        Self { role, ..self }
    }

    /// The name, then the aliases.
    pub fn names(&self) -> impl Iterator<Item = &'static str> {
        std::iter::once(self.name).chain(self.aliases.iter().copied())
    }

    pub(crate) fn apply(&self, draft: &mut Draft<'_, '_>, argument: &str) -> Result {
        ensure!(self.argument != Argument::Required || !argument.is_empty(), "`{}` needs a value", self.name);
        ensure!(self.argument != Argument::Refused || argument.is_empty(), "`{}` takes no value", self.name);
        (self.parser)(draft, argument)
    }
}
