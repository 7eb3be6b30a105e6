//! Regular expressions. They are cut up here and compiled by the caller.

use super::row::{Builtin, keyword};
use crate::parse::value::{choice, items, negation, quoted, unexpected, unquoted};
use crate::parse::{Dialects, Draft, Fault, Result, Role, ensure};
use crate::{Check, Pcre, Regex, TextScope};

pub(super) const KEYWORDS: &[Builtin] = &[
    keyword("pcre", "A Perl-compatible regular expression", pcre).role(Role::Check),
    keyword("regex", "Snort 3: a regular expression with its options after commas", regex)
        .role(Role::Check)
        .only(Dialects::SNORT3),
];

/// The flags that name a buffer.
const BUFFER_FLAGS: [(char, &str); 14] = [
    ('U', "http.uri"),
    ('I', "http.uri.raw"),
    ('P', "http.request_body"),
    ('Q', "http.response_body"),
    ('H', "http.header"),
    ('D', "http.header.raw"),
    ('M', "http.method"),
    ('C', "http.cookie"),
    ('K', "http.cookie"),
    ('S', "http.stat_code"),
    ('Y', "http.stat_msg"),
    ('V', "http.user_agent"),
    ('W', "http.host"),
    ('Z', "http.host.raw"),
];

const CAPTURE_SCOPES: [(&str, TextScope); 3] =
    [("flow", TextScope::Flow), ("pkt", TextScope::Packet), ("alert", TextScope::Alert)];

fn pcre(draft: &mut Draft<'_, '_>, argument: &str) -> Result {
    let (negated, text) = negation(argument);
    let (mut pcre, field) = expression(unquoted(text), !draft.is_suricata())?;
    pcre.negated = negated;
    let strict = draft.is_suricata();
    let place = match field {
        // In an HTTP response, the file is the body.
        Some("http.response_body") if draft.sticky() == Some(&draft.field("file.data")) => draft.place(false),
        Some(field) if draft.sticky() != Some(&draft.field(field)) => {
            if strict && draft.sticky().is_some() {
                let fault = Fault::new(format!("a flag names the buffer `{field}` while another is selected"));
                return Err(fault.suggest(format!("drop the flag and put `{field};` before the expression")));
            }
            draft.rule.is_for_http1 |= draft.rule.dialect != crate::Dialect::Snort3;
            draft.place_in(field, None)
        }
        _ => draft.place(false),
    };
    let has_origin = draft.sticky().is_some() || draft.is_decoded() || !draft.checks(place).is_empty();
    ensure!(!strict || !pcre.relative || has_origin, "the `R` flag needs an earlier match in the same buffer");
    draft.push_at(place, Check::Pcre(pcre))
}

/// Reads `/pattern/flags, captures`, and gives the buffer that a flag names. Snort also has `m!pattern!flags`.
fn expression(text: &str, snort: bool) -> Result<(Pcre, Option<&'static str>)> {
    let malformed = || Fault::new("a regular expression is written \"/pattern/flags\"");
    let mut characters = text.strip_prefix('m').filter(|_| snort).unwrap_or(text).chars();
    let delimiter = characters.next().filter(|&c| c == '/' || snort && text.starts_with('m')).ok_or_else(malformed)?;
    let body = characters.as_str();
    // Both the pattern and the names of captures may contain the delimiter.
    let (pattern, flags, captures) = body
        .match_indices(delimiter)
        .find_map(|(at, found)| {
            let tail = &body[at + found.len()..];
            let (flags, rest) = tail.split_at(tail.find(|c: char| !c.is_ascii_alphabetic()).unwrap_or(tail.len()));
            let captures = rest.trim_start_matches([',', ' ']);
            let names_captures = captures.len() < rest.len()
                && CAPTURE_SCOPES
                    .iter()
                    .any(|(scope, _)| captures.strip_prefix(scope).is_some_and(|c| c.starts_with(':')));
            (rest.trim_start().is_empty() || names_captures).then(|| (&body[..at], flags, captures))
        })
        .ok_or_else(malformed)?;

    let mut pcre = Pcre { regex: Regex { pattern: pattern.into(), ..Regex::default() }, ..Pcre::default() };
    let mut field = None;
    for flag in flags.chars() {
        match flag {
            'i' => pcre.regex.caseless = true,
            's' => pcre.regex.dot_all = true,
            'm' => pcre.regex.multi_line = true,
            'x' => pcre.regex.extended = true,
            'A' => pcre.regex.anchored = true,
            'E' => pcre.regex.dollar_end_only = true,
            'G' => pcre.regex.ungreedy = true,
            'O' => pcre.regex.unlimited = true,
            'R' => pcre.relative = true,
            // Raw bytes, which the payload always is.
            'B' => {}
            _ => {
                let known = BUFFER_FLAGS.iter().find(|(letter, _)| *letter == flag);
                let &(_, name) = known.ok_or_else(|| Fault::new(format!("unknown flag `{flag}`")))?;
                ensure!(field.replace(name).is_none_or(|earlier| earlier == name), "the flags name two buffers");
            }
        }
    }
    for capture in items(captures) {
        let (scope, name) = capture.split_once(':').unwrap_or((capture, ""));
        ensure!(!name.is_empty(), "a capture is written `flow:name`, `pkt:name` or `alert:name`");
        pcre.captures.push((choice(scope.trim(), &CAPTURE_SCOPES)?, name.trim().into()));
    }
    Ok((pcre, field))
}

fn regex(draft: &mut Draft<'_, '_>, argument: &str) -> Result {
    let (text, options) = argument.split_at(argument.rfind('"').map_or(0, |at| at + 1));
    let text = quoted(text)?;
    let mut pcre = match expression(text, false) {
        Ok((pcre, None)) => pcre,
        _ => Pcre { regex: Regex { pattern: text.into(), ..Regex::default() }, ..Pcre::default() },
    };
    for option in items(options) {
        match option {
            "nocase" => pcre.regex.caseless = true,
            "dotall" => pcre.regex.dot_all = true,
            "multiline" => pcre.regex.multi_line = true,
            "relative" => pcre.relative = true,
            "fast_pattern" => {}
            _ => return Err(unexpected(option, &["nocase", "dotall", "multiline", "relative", "fast_pattern"])),
        }
    }
    draft.push(Check::Pcre(pcre), false)
}
