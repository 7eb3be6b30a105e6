//! Keywords that name a Lua script.

use super::row::{Builtin, keyword};
use crate::parse::value::{negation, unquoted};
use crate::parse::{Draft, Result, ensure};
use crate::{ScriptTest, Transform};

pub(super) const KEYWORDS: &[Builtin] = &[
    keyword("lua", "A Lua script's `match` function returns 1", lua).also(&["luajit"]).suricata(),
    keyword("luaxform", "Replace the buffer with what a Lua script's `transform` function returns", luaxform)
        .suricata(),
];

fn file(draft: &Draft<'_, '_>, text: &str) -> Result<Box<str>> {
    draft.context.allow_file()?;
    let name = unquoted(text.trim());
    ensure!(!name.is_empty(), "the name of a script is missing");
    Ok(name.into())
}

fn lua(draft: &mut Draft<'_, '_>, argument: &str) -> Result {
    let (negated, name) = negation(argument);
    draft.pending.content_is_latest = false;
    let file = file(draft, name)?;
    draft.rule.scripts.push(ScriptTest { file, negated, variables: draft.variables.clone() });
    Ok(())
}

/// As in Suricata, arguments keep the blanks around them.
fn luaxform(draft: &mut Draft<'_, '_>, argument: &str) -> Result {
    let mut items = argument.split(',');
    let file = file(draft, items.next().unwrap_or_default())?;
    draft.transform(Transform::Script { file, arguments: items.map(Box::from).collect() })
}
