//! `content` and its modifiers.

use std::ops::RangeInclusive;

use super::row::{Builtin, keyword};
use crate::parse::value::{bounded, c_number, first_item, negation, number, quoted, set_once, settings, unexpected};
use crate::parse::{Dialects, Draft, Fault, Result, Role, ensure};
use crate::{Check, Content, FastPattern, Operand};

/// The largest `distance` and `within`.
const FARTHEST: i64 = 1 << 20;
const LARGEST_OFFSET: i64 = u16::MAX as i64;

pub(super) const KEYWORDS: &[Builtin] = &[
    keyword("content", "Bytes that the buffer must, or with ! must not, contain", content).role(Role::Content),
    modifier(keyword("nocase", "Match the content in any case", nocase).bare()),
    modifier(keyword("offset", "Start looking this far into the buffer", offset)),
    modifier(keyword("depth", "Look at only this many bytes from the offset", depth)),
    modifier(keyword("distance", "Start looking this far after the previous match", distance)),
    modifier(keyword("within", "Look at only this many bytes from the distance", within)),
    modifier(keyword("fast_pattern", "Use this content to select the rule", fast_pattern).optional()),
    modifier(keyword("rawbytes", "Match the payload as it was sent", rawbytes).bare()),
    keyword("startswith", "The content is at the start of the buffer", startswith).bare().suricata(),
    keyword("endswith", "The content is at the end of the buffer", |d, _| d.content().map(|c| c.endswith = true))
        .bare()
        .suricata(),
    keyword("prefilter", "Use the previous keyword to select the rule", prefilter).bare().suricata(),
    keyword("replace", "Overwrite the matched content when inline", replace),
];

/// Snort 3 writes these after a comma, inside the `content` option.
const fn modifier(builtin: Builtin) -> Builtin {
    builtin.only(Dialects::NOT_SNORT3)
}

/// Reads `"text"` or `!"text"`.
pub(super) fn literal(draft: &Draft<'_, '_>, argument: &str) -> Result<Content> {
    let (negated, text) = negation(argument);
    Ok(Content { bytes: decode(quoted(text)?, draft.is_suricata())?, negated, ..Content::default() })
}

/// Resolves `|41 42|` and backslashes. Snort lets any character be escaped; Suricata is `strict`.
pub(super) fn decode(text: &str, strict: bool) -> Result<Box<[u8]>> {
    let mut bytes = Vec::with_capacity(text.len());
    let mut rest = text.as_bytes();
    while let Some(special) = memchr::memchr3(b'|', b'\\', b'"', rest) {
        bytes.extend_from_slice(&rest[..special]);
        rest = match &rest[special..] {
            [b'|', after @ ..] => {
                let unclosed = || Fault::new("a `|` has no partner").suggest("write a literal `|` as |7c|");
                let length = memchr::memchr(b'|', after).ok_or_else(unclosed)?;
                decode_hex(&after[..length], &mut bytes)?;
                &after[length + 1..]
            }
            [b'\\', escaped, after @ ..] if !strict || b":;\\\"".contains(escaped) => {
                bytes.push(*escaped);
                after
            }
            [b'\\', ..] => {
                let fault = Fault::new("only `\"`, `;`, `:` and `\\` can follow a backslash");
                return Err(fault.suggest("write a backslash as |5c|, and other bytes in hexadecimal too"));
            }
            _ => return Err(Fault::new("a quote inside the text is not escaped").suggest("write it as |22|")),
        };
    }
    bytes.extend_from_slice(rest);
    ensure!(!bytes.is_empty(), "the content is empty");
    Ok(bytes.into())
}

pub(super) fn decode_hex(digits: &[u8], bytes: &mut Vec<u8>) -> Result {
    let mut high = None;
    for &digit in digits.iter().filter(|digit| !digit.is_ascii_whitespace() && **digit != b',') {
        let invalid = || Fault::new(format!("`{}` is not a hexadecimal digit", digit.escape_ascii()));
        let nibble = char::from(digit).to_digit(16).ok_or_else(invalid)? as u8;
        match high.take() {
            Some(high) => bytes.push(high << 4 | nibble),
            None => high = Some(nibble),
        }
    }
    ensure!(high.is_none(), "a byte in hexadecimal needs two digits");
    Ok(())
}

fn content(draft: &mut Draft<'_, '_>, argument: &str) -> Result {
    let (text, modifiers) = match argument.rfind('"').map(|at| argument.split_at(at + 1)) {
        Some((text, modifiers)) if modifiers.trim_start().starts_with(',') => (text, modifiers),
        _ => (argument, ""),
    };
    draft.push(Check::Content(literal(draft, text)?), false)?;
    let (mut chop_offset, mut chop_length) = (None, None);
    for (name, value) in settings(modifiers) {
        match (name, value) {
            ("nocase", "") => nocase(draft, value)?,
            ("fast_pattern", "") => fast_pattern(draft, value)?,
            ("offset", _) => offset(draft, value)?,
            ("depth", _) => depth(draft, value)?,
            ("distance", _) => distance(draft, value)?,
            ("within", _) => within(draft, value)?,
            ("fast_pattern_offset", _) => chop_offset = Some(number(value)?),
            ("fast_pattern_length", _) => chop_length = Some(number(value)?),
            _ => return Err(unexpected(name, &["nocase", "offset", "depth", "distance", "within", "fast_pattern"])),
        }
    }
    if chop_offset.or(chop_length).is_some() {
        let content = draft.content()?;
        let offset: u16 = chop_offset.unwrap_or(0);
        let rest = u16::try_from(content.bytes.len()).unwrap_or(u16::MAX).saturating_sub(offset);
        content.fast_pattern = Some(chop(content, offset, chop_length.unwrap_or(rest))?);
    }
    Ok(())
}

fn nocase(draft: &mut Draft<'_, '_>, _: &str) -> Result {
    let strict = draft.is_suricata();
    let content = draft.content()?;
    ensure!(!strict || !content.nocase, "`nocase` is given twice");
    content.nocase = true;
    Ok(())
}

fn offset(draft: &mut Draft<'_, '_>, argument: &str) -> Result {
    // Snort takes a negative offset, and then searches from the start.
    let least = if draft.is_suricata() { 0 } else { -LARGEST_OFFSET };
    let offset = draft.operand(argument, |text| Ok(amount(draft, text, least..=LARGEST_OFFSET)?.max(0)))?;
    position(draft, |content| set_once(&mut content.offset, offset, "`offset`"))
}

fn depth(draft: &mut Draft<'_, '_>, argument: &str) -> Result {
    let depth = window(draft, argument, LARGEST_OFFSET)?;
    position(draft, |content| set_once(&mut content.depth, depth, "`depth` or `startswith`"))
}

fn distance(draft: &mut Draft<'_, '_>, argument: &str) -> Result {
    let distance = draft.operand(argument, |text| amount(draft, text, -FARTHEST..=FARTHEST))?;
    position(draft, |content| set_once(&mut content.distance, distance, "`distance`"))
}

fn within(draft: &mut Draft<'_, '_>, argument: &str) -> Result {
    let within = window(draft, argument, FARTHEST)?;
    position(draft, |content| set_once(&mut content.within, within, "`within`"))
}

fn startswith(draft: &mut Draft<'_, '_>, _: &str) -> Result {
    position(draft, |content| {
        ensure!(content.offset.is_none(), "`startswith` cannot be combined with `offset`");
        set_once(&mut content.depth, Operand::Literal(content.bytes.len() as i64), "`depth` or `startswith`")
    })
}

fn amount(draft: &Draft<'_, '_>, text: &str, range: RangeInclusive<i64>) -> Result<i64> {
    bounded(if draft.is_suricata() { c_number(text)? } else { number(text)? }, range)
}

/// The length of a window, which must have room for the content.
fn window(draft: &mut Draft<'_, '_>, argument: &str, longest: i64) -> Result<Operand> {
    let needed = draft.content()?.bytes.len() as i64;
    draft.operand(argument, |text| {
        let length = amount(draft, text, 1..=longest)?;
        ensure!(length >= needed, "the content is {needed} bytes long and cannot fit in {length}");
        Ok(length)
    })
}

fn position(draft: &mut Draft<'_, '_>, set: impl FnOnce(&mut Content) -> Result) -> Result {
    let content = draft.content()?;
    set(content)?;
    ensure!(
        !content.is_relative() || content.offset.or(content.depth).is_none(),
        "`distance` and `within` cannot be combined with `offset`, `depth` or `startswith`"
    );
    Ok(())
}

fn fast_pattern(draft: &mut Draft<'_, '_>, argument: &str) -> Result {
    let snort = !draft.is_suricata();
    ensure!(snort || !draft.is_decoded(), "decoded data cannot hold the fast pattern");
    let content = draft.content()?;
    content.fast_pattern = Some(match first_item(argument) {
        ("", "") => FastPattern::Whole,
        ("only", "") => {
            content.nocase |= snort;
            FastPattern::Only
        }
        (offset, length) => chop(content, number(offset)?, number(length)?)?,
    });
    Ok(())
}

fn chop(content: &Content, offset: u16, length: u16) -> Result<FastPattern> {
    let end = usize::from(offset) + usize::from(length);
    ensure!(end <= content.bytes.len(), "the fast pattern reaches past the end of the content");
    Ok(if length == 0 { FastPattern::Whole } else { FastPattern::Chop { offset, length } })
}

/// After anything but a content this is a hint that changes no result.
fn prefilter(draft: &mut Draft<'_, '_>, _: &str) -> Result {
    if draft.pending.content_is_latest
        && let Ok(content) = draft.content()
    {
        content.fast_pattern.get_or_insert(FastPattern::Whole);
    }
    Ok(())
}

fn rawbytes(draft: &mut Draft<'_, '_>, _: &str) -> Result {
    ensure!(!draft.is_suricata() || draft.sticky().is_none(), "`rawbytes` applies only to the payload");
    draft.content().map(|content| content.rawbytes = true)
}

fn replace(draft: &mut Draft<'_, '_>, argument: &str) -> Result {
    let replacement = decode(quoted(argument)?, draft.is_suricata())?;
    let content = draft.content()?;
    ensure!(!content.negated, "a negated content cannot be replaced");
    if replacement.len() == content.bytes.len() {
        content.replace = Some(replacement);
    } else {
        draft.warnings.push(Fault::new("nothing is replaced: the replacement must be as long as the content"));
    }
    Ok(())
}
