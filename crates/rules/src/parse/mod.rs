//! One rule's text to its typed form.
//!
//! The `lexer` cuts the text up, `dialect` decides how to read it, `header` and the keywords' own
//! parsers fill in a `Draft`, and `validate` looks at the result as a whole.

mod dialect;
mod draft;
mod fault;
mod header;
mod lexer;
mod lexicon;
mod requires;
mod sets;
mod snort3;
mod validate;
pub(crate) mod value;

pub(crate) use dialect::{Dialects, Preference};
pub(crate) use draft::Draft;
pub use fault::nearest;
pub(crate) use fault::{Fault, Result, ensure};
pub(crate) use header::is_action;
pub(crate) use lexer::Tokens;
pub(crate) use lexicon::{Lexicon, Word};
pub use sets::Variables;
pub(crate) use sets::{Kind, Sets};

use crate::keywords::{Role, protocol_keyword};
use crate::load::Catalog;
use crate::{Dialect, Location, Options, Rule};
use header::Header;
use lexer::RuleOption;

/// What rules are read against.
pub(crate) struct Context<'v> {
    pub lexicon: Lexicon<'v>,
    pub sets: Sets,
    pub catalog: Catalog,
    pub options: Options,
    /// Whether the text at hand came from another machine.
    pub is_foreign: bool,
}

impl Context<'_> {
    /// To be called wherever text names a file.
    pub fn allow_file(&self) -> Result {
        ensure!(!self.is_foreign, "published rules may not name files");
        Ok(())
    }
}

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
        validate::validate(&rule)?;
    }
    Ok(Some(rule))
}

fn apply(option: &RuleOption<'_>, draft: &mut Draft<'_, '_>, lossy: bool) -> Result {
    let lexicon = &draft.context.lexicon;
    match lexicon.word(option.name).ok_or_else(|| lexicon.unknown_keyword(option.name))? {
        Word::Protocol(keyword) => protocol_keyword(draft, keyword, option.argument),
        Word::Builtin(builtin) => {
            if lossy && builtin.role != Role::Other && option.argument.contains(char::REPLACEMENT_CHARACTER) {
                let fault = Fault::new("the pattern has bytes that are not UTF-8");
                return Err(fault.suggest("write them in hexadecimal, as |e9| in a content or \\xe9 in a pcre"));
            }
            builtin.apply(draft, option.argument)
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

/// A keyword outside the quotes of another's argument.
pub(crate) fn swallowed_keyword<'t>(argument: &'t str, lexicon: &Lexicon<'_>) -> Option<&'t str> {
    let outside_quotes = argument.split('"').step_by(2);
    let mut words = outside_quotes.flat_map(|text| text.split(',')).flat_map(|item| item.split(' ').skip(1));
    words.find_map(|word| {
        let name = word.split(':').next()?;
        let stands_alone = name.len() < word.len() || argument.ends_with(word);
        (stands_alone && lexicon.word(name).is_some()).then_some(name)
    })
}
