//! One rule's text to its typed form.
//!
//! The lexer cuts the text up, the header's and the keywords' own parsers fill in a draft, and `validate` looks at the
//! result as a whole.

use crate::keywords::{builtin, protocol_keyword};
use crate::parse::{Context, Draft, Fault, Header, Lexicon, Result, Role, RuleOption, Tokens, Word};
use crate::parse::{requires, swallowed_keyword, validate, value};
use crate::{Dialect, Location, Rule};

pub(crate) struct Source<'t> {
    pub text: &'t str,
    pub location: Location,
    pub dialect: Dialect,
    /// The file was not valid text, so a replacement character stands for bytes that are lost.
    pub lossy: bool,
}

/// `None` for a rule that is meant for another engine or release.
pub(crate) fn parse(source: &Source<'_>, context: &mut Context<'_>, warnings: &mut Vec<Fault>) -> Result<Option<Rule>> {
    let text = source.text;
    let tokens = Tokens::new(text)?;
    for argument in tokens.arguments("requires") {
        if !requires::are_met(argument, context).map_err(|fault| fault.at(text, argument))? {
            return Ok(None);
        }
    }
    if tokens.arguments("enable").any(|argument| argument == "no") {
        return Ok(None);
    }
    let header = Header::parse(text, tokens.header, context)?;
    let mut draft = Draft::new(header, source.dialect, text, source.location.clone(), context);
    for option in &tokens.options {
        let outcome = apply(option, &mut draft, source.lossy);
        outcome.map_err(|fault| explain(fault, option, &draft.context.lexicon).at(text, option.whole))?;
        warnings.extend(draft.warnings.drain(..).map(|warning| warning.at(text, option.whole)));
    }
    let rule = draft.finish()?;
    if rule.dialect == Dialect::Suricata {
        validate(&rule)?;
    }
    Ok(Some(rule))
}

fn apply(option: &RuleOption<'_>, draft: &mut Draft<'_, '_>, lossy: bool) -> Result {
    let lexicon = &draft.context.lexicon;
    match lexicon.word(option.name).ok_or_else(|| lexicon.unknown_keyword(option.name))? {
        Word::Protocol(keyword) => protocol_keyword(draft, keyword, option.argument),
        Word::Builtin { index, role, .. } => {
            if lossy && role != Role::Other && option.argument.contains(char::REPLACEMENT_CHARACTER) {
                let fault = Fault::new("the pattern has bytes that are not UTF-8");
                return Err(fault.suggest("write them in hexadecimal, as |e9| in a content or \\xe9 in a pcre"));
            }
            builtin(index).apply(draft, option.argument)
        }
    }
}

/// Looks for the slips of the pen behind most faults in an option.
fn explain(fault: Fault, option: &RuleOption<'_>, lexicon: &Lexicon<'_>) -> Fault {
    if option.whole.contains(['\u{201c}', '\u{201d}', '\u{2018}', '\u{2019}']) {
        return fault.suggest("replace the curly quotes with straight ones (\")");
    }
    if option.whole.contains('\u{a0}') {
        return fault.suggest("replace the non-breaking space with a plain one");
    }
    let (first, rest) = value::first_word(option.name);
    if !rest.is_empty() && lexicon.word(first).is_some() {
        let next_is_keyword = lexicon.word(value::first_word(rest).0).is_some();
        return fault.suggest(format!("put `{}` after `{first}`", if next_is_keyword { ';' } else { ':' }));
    }
    match swallowed_keyword(option.argument, lexicon) {
        Some(keyword) => fault.suggest(format!("is a `;` missing before `{keyword}`?")),
        None => fault,
    }
}
