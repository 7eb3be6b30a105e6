//! One row of the table of keywords.

use crate::parse::{Dialects, Draft, Result, Role, ensure};

type Parser = fn(&mut Draft<'_, '_>, &str) -> Result;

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

#[derive(Clone, Copy, PartialEq, Eq)]
enum Argument {
    Required,
    Optional,
    Refused,
}

/// A keyword of all dialects that needs an argument.
pub(super) const fn keyword(name: &'static str, summary: &'static str, parser: Parser) -> Builtin {
    let (dialects, role, argument) = (Dialects::ALL, Role::Other, Argument::Required);
    Builtin { name, aliases: &[], summary, dialects, role, argument, parser }
}

impl Builtin {
    pub(super) const fn bare(self) -> Self {
        Self { argument: Argument::Refused, ..self }
    }

    pub(super) const fn optional(self) -> Self {
        Self { argument: Argument::Optional, ..self }
    }

    pub(super) const fn also(self, aliases: &'static [&'static str]) -> Self {
        Self { aliases, ..self }
    }

    pub(super) const fn only(self, dialects: Dialects) -> Self {
        Self { dialects, ..self }
    }

    pub(super) const fn suricata(self) -> Self {
        self.only(Dialects::SURICATA)
    }

    pub(super) const fn role(self, role: Role) -> Self {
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
