//! Rules that the prefilters cannot keep away from most traffic, or whose patterns backtrack.

use rules::{BitVerb, Buffer, Check, Content, Diagnostic, Pcre, Rule, Section, StateOp};
use search::Rarity;

use super::contents;

/// A shorter literal with no fixed place turns up in much of any large stream.
const SHORTEST_SELECTIVE: usize = 4;

pub fn find(rule: &Rule) -> Option<Diagnostic> {
    let say =
        |culprit: &str, message: &str, help: &str| Some(Diagnostic::for_rule(rule, culprit, message).suggest(help));
    if let Some(pcre) = patterns(rule).find(|pcre| has_nested_repeat(&pcre.regex.pattern)) {
        let help = "repeat only once, or make the inner repeat possessive, as in `(a++)+`";
        return say(&pcre.regex.pattern, "a repeat of a repeat can backtrack without end, and is then given up", help);
    }
    let mut needed = rule
        .sections
        .iter()
        .flat_map(|section| contents(section).filter(|it| !it.negated).map(move |it| (section, it)));
    let has_content = needed.clone().next().is_some();
    if is_gated(rule) || needed.any(|(section, content)| is_selective(section, content)) {
        None
    } else if has_content {
        let help = "add a longer and more varied `content`, or pin this one with `depth` or `startswith`";
        say("content", "its contents are too short or too plain to keep it away from most data", help)
    } else {
        let help = "add a `content` with the longest text that every match has";
        patterns(rule).next().and(say(
            "pcre",
            "with no `content`, its `pcre` runs on all traffic that fits its header",
            help,
        ))
    }
}

fn patterns(rule: &Rule) -> impl Iterator<Item = &Pcre> {
    let checks = rule.sections.iter().flat_map(|section| &section.checks);
    checks.filter_map(|check| if let Check::Pcre(pcre) = check { Some(pcre) } else { None })
}

/// Whether few packets get as far as its bytes.
fn is_gated(rule: &Rule) -> bool {
    let needs_bit = |operation: &StateOp| matches!(operation, StateOp::Bit { verb: BitVerb::IsSet, .. });
    !rule.packet_tests.is_empty() || rule.state.iter().any(needs_bit)
}

fn is_selective(section: &Section, content: &Content) -> bool {
    let is_large = matches!(
        section.buffer,
        Buffer::Payload | Buffer::Field("file.data" | "http.request_body" | "http.response_body")
    );
    let is_plain = content.bytes.len() < SHORTEST_SELECTIVE || Rarity::floods(&content.bytes);
    !is_large || !is_plain || content.depth.is_some()
}

/// Finds a repeated group that is all one repeated item, such as `(a+)+` or `(?:[a-z]*)*`.
fn has_nested_repeat(pattern: &str) -> bool {
    let is_one_item = |text: &str| match text.as_bytes() {
        [b'[', inner @ .., b']'] => !inner.contains(&b'['),
        [b'\\', _] | [_] => true,
        _ => false,
    };
    pattern.split('(').skip(1).filter_map(|rest| rest.split_once(')')).any(|(group, after)| {
        let item = group.trim_start_matches("?:").strip_suffix(['+', '*']);
        item.is_some_and(is_one_item) && after.starts_with(['+', '*']) && !after[1..].starts_with('+')
    })
}
