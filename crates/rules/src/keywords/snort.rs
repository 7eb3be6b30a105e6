//! Keywords that only Snort has, lowered to Suricata's buffers and checks.

use super::content;
use super::row::{Builtin, keyword};
use crate::parse::value::{choice, first_item, first_word, items, negation, number, quoted, settings, unquoted};
use crate::parse::{Dialects, Draft, Fault, Result, Role, ensure};
use crate::{Buffer, Check, Dialect, Effect, FieldTest, IntTest, Pcre, Regex, Side, Transform, UriPart};

macro_rules! http_buffer {
    ($name:literal, $field:literal) => {
        keyword($name, concat!("Snort 3: select ", $field), |d, a| http_buffer(d, $name, $field, a))
            .optional()
            .only(Dialects::SNORT3)
    };
}

pub(super) const KEYWORDS: &[Builtin] = &[
    keyword("service", "Snort 3: the protocols that the rule is for", services).only(Dialects::SNORT3),
    keyword("rem", "Snort 3: a comment", |_, _| Ok(())).only(Dialects::SNORT3),
    keyword("enable", "Snort 3: `no` turns the rule off", |_, a| choice(a, &[("yes", ()), ("inherit", ())]))
        .only(Dialects::SNORT3),
    keyword("bufferlen", "Snort 3: the length of the buffer", bufferlen).role(Role::Check).only(Dialects::SNORT3),
    keyword("raw_data", "Snort 3: select the payload as it was sent", raw_data).bare().only(Dialects::SNORT3),
    keyword("js_data", "Snort 3: select file.data", |d, _| d.select(d.field("file.data"), None, false))
        .bare()
        .only(Dialects::SNORT3),
    http_buffer!("http_version", "http.protocol"),
    http_buffer!("http_raw_request", "http.request_line"),
    http_buffer!("http_raw_status", "http.response_line"),
    http_buffer!("http_trailer", "http.header"),
    http_buffer!("http_raw_trailer", "http.header.raw"),
    keyword("http_raw_body", "Snort 3: select the HTTP body", |d, a| {
        http_buffer(d, "http_raw_body", by_direction(d, "http.request_body", "http.response_body"), a)
    })
    .optional()
    .only(Dialects::SNORT3),
    keyword("http_true_ip", "Snort 3: select the X-Forwarded-For header", |d, _| {
        http_buffer(d, "http_true_ip", "http.header", "field x-forwarded-for")
    })
    .optional()
    .only(Dialects::SNORT3),
    keyword("http_param", "Snort 3: select a parameter of the URI's query", http_param).only(Dialects::SNORT3),
    keyword("sip_method", "Snort: the SIP method is one of these", sip_method).only(Dialects::SNORT),
    keyword("sip_stat_code", "Snort: the SIP status, or its first digit, is one of these", sip_status)
        .only(Dialects::SNORT),
    keyword("sip_header", "Snort: select the SIP headers", |d, _| sip_frame(d, "headers")).bare().only(Dialects::SNORT),
    keyword("sip_body", "Snort: select the SIP body", |d, _| sip_frame(d, "body")).bare().only(Dialects::SNORT),
    keyword("modbus_func", "Snort: the Modbus function", modbus_function).only(Dialects::SNORT),
    keyword("modbus_unit", "Snort: the Modbus unit", |d, a| modbus(d, "unit", number(a)?)).only(Dialects::SNORT),
    keyword("activates", "Snort 2: turn on the dynamic rules with this number", |d, a| {
        number(a).map(|group| d.rule.effects.push(Effect::Activates(group)))
    })
    .only(Dialects::SNORT2),
    keyword("activated_by", "Snort 2: the number that turns this dynamic rule on", |d, a| {
        number(a).map(|group| d.pending.activated_by = Some(group))
    })
    .only(Dialects::SNORT2),
    keyword("count", "Snort 2: how many packets a dynamic rule logs", |d, a| {
        number(a).map(|count| d.pending.activation_count = Some(count))
    })
    .only(Dialects::SNORT2),
    keyword("resp", "Snort 2: accepted with a warning, and has no effect", no_effect)
        .also(&["react", "logto", "session", "stream_reassemble"])
        .optional()
        .only(Dialects::SNORT2),
];

const MODBUS_FUNCTIONS: [(&str, u8); 19] = [
    ("read_coils", 1),
    ("read_discrete_inputs", 2),
    ("read_holding_registers", 3),
    ("read_input_registers", 4),
    ("write_single_coil", 5),
    ("write_single_register", 6),
    ("read_exception_status", 7),
    ("diagnostics", 8),
    ("get_comm_event_counter", 11),
    ("get_comm_event_log", 12),
    ("write_multiple_coils", 15),
    ("write_multiple_registers", 16),
    ("report_slave_id", 17),
    ("read_file_record", 20),
    ("write_file_record", 21),
    ("mask_write_register", 22),
    ("read_write_multiple_registers", 23),
    ("read_fifo_queue", 24),
    ("encapsulated_interface_transport", 43),
];

pub(super) fn services(draft: &mut Draft<'_, '_>, argument: &str) -> Result {
    let lexicon = &draft.context.lexicon;
    draft.rule.services.extend(items(argument).map(unquoted).map(|name| lexicon.protocol(name).unwrap_or(name).into()));
    Ok(())
}

/// In Snort 2's `dsize` and `urilen`, `1<>5` includes both ends.
pub(super) fn inclusive_in_snort2(draft: &Draft<'_, '_>, test: &str, largest: u64) -> Result<IntTest> {
    Ok(match draft.rule.dialect {
        Dialect::Snort2 => IntTest::parse_up_to(&test.replace("<>", "<=>"), &[], largest)?,
        _ => IntTest::parse_up_to(test, &[], largest)?,
    })
}

/// Rewrites the argument of a Snort 3 keyword that Suricata has too, but punctuates differently.
pub(super) fn protocol_argument(keyword: &str, argument: &str) -> Box<str> {
    let parts: Vec<_> = match keyword {
        "dcerpc.iface" => {
            let value = |(name, value)| if matches!(name, "uuid" | "version") { value } else { name };
            settings(argument).map(value).collect()
        }
        "dcerpc.opnum" => items(unquoted(argument)).flat_map(str::split_whitespace).collect(),
        _ => return argument.into(),
    };
    parts.join(",").into()
}

fn raw_data(draft: &mut Draft<'_, '_>, _: &str) -> Result {
    draft.pending.raw_data = true;
    draft.select(Buffer::Payload, None, false)
}

/// Selects Suricata's `field`, or one that it is made from, with the transforms that give Snort 3's `keyword`.
pub(super) fn http_buffer(draft: &mut Draft<'_, '_>, keyword: &str, field: &'static str, argument: &str) -> Result {
    use Transform::{HeaderLines, HeaderValue, PercentDecode};
    const RAW_HEADERS: &str = "http.header.raw";
    const URI_PARTS: [(&str, UriPart); 6] = [
        ("scheme", UriPart::Scheme),
        ("host", UriPart::Host),
        ("port", UriPart::Port),
        ("path", UriPart::Path),
        ("query", UriPart::Query),
        ("fragment", UriPart::Fragment),
    ];
    let (mut side, mut transform) = (None, None);
    for option in items(argument) {
        match first_word(option) {
            ("field", name) => transform = Some(HeaderValue(unquoted(name).to_ascii_lowercase().into())),
            ("request", _) => side = Some(Side::ToServer),
            // These only say how long Snort must keep the buffer.
            ("with_header" | "with_body" | "with_trailer", _) => {}
            _ => transform = Some(Transform::UriPart(choice(option, &URI_PARTS)?)),
        }
    }
    // Snort decodes twice, and `http.uri` is decoded once already.
    let (field, transforms) = match (keyword, transform) {
        // Suricata keeps cookies out of the normalised headers.
        (_, Some(HeaderValue(name))) if name.ends_with("cookie") => (RAW_HEADERS, vec![HeaderValue(name)]),
        ("http_uri", part) => (field, part.into_iter().chain([PercentDecode]).collect()),
        (_, Some(transform)) => (field, vec![transform]),
        ("http_header", None) => (RAW_HEADERS, vec![HeaderLines { cookies: false }, PercentDecode, PercentDecode]),
        ("http_raw_header", None) => (field, vec![HeaderLines { cookies: true }]),
        ("http_cookie" | "http_client_body", None) => (field, vec![PercentDecode, PercentDecode]),
        _ => (field, Vec::new()),
    };
    draft.select(draft.field(field), side, false)?;
    transforms.into_iter().try_for_each(|transform| draft.transform(transform))
}

fn http_param(draft: &mut Draft<'_, '_>, argument: &str) -> Result {
    let (name, option) = first_item(argument);
    let nocase = !option.is_empty() && choice(option, &[("nocase", true)])?;
    draft.select(draft.field("http.uri"), None, false)?;
    draft.transform(Transform::Parameter { name: content::decode(quoted(name)?, false)?, nocase })?;
    // The parameter must exist even if nothing more is asked of it.
    draft.push(Check::Size { test: IntTest::between(0, u64::MAX), relative: false }, false)
}

fn bufferlen(draft: &mut Draft<'_, '_>, argument: &str) -> Result {
    let (test, option) = first_item(argument);
    let relative = !option.is_empty() && choice(option, &[("relative", true)])?;
    draft.push(Check::Size { test: IntTest::parse(test, &[])?, relative }, false)
}

fn by_direction<T>(draft: &Draft<'_, '_>, request: T, response: T) -> T {
    if draft.rule.flow.side == Some(Side::ToClient) { response } else { request }
}

fn sip_frame(draft: &mut Draft<'_, '_>, part: &str) -> Result {
    let message = by_direction(draft, "request", "response");
    draft.select(Buffer::Frame(format!("sip.{message}.{part}").into()), None, false)
}

fn sip_method(draft: &mut Draft<'_, '_>, argument: &str) -> Result {
    let (negated, methods) = negation(unquoted(argument));
    one_of(draft, "sip.method", methods, negated, str::to_owned)
}

fn sip_status(draft: &mut Draft<'_, '_>, argument: &str) -> Result {
    let pattern = |code: &str| if code.len() == 1 { format!("{code}..") } else { code.into() };
    one_of(draft, "sip.stat_code", unquoted(argument), false, pattern)
}

/// Requires a field to be one of the listed words, leaving the selected buffer as it is.
fn one_of(
    draft: &mut Draft<'_, '_>,
    field: &'static str,
    list: &str,
    negated: bool,
    pattern: fn(&str) -> String,
) -> Result {
    ensure!(list.bytes().all(|c| c.is_ascii_alphanumeric() || b", -_".contains(&c)), "expected a list of words");
    let words: Vec<_> = items(list).flat_map(str::split_whitespace).map(pattern).collect();
    let regex = Regex { pattern: format!("^(?:{})$", words.join("|")).into(), caseless: true, ..Regex::default() };
    let place = draft.place_in(field, None);
    draft.checks(place).push(Check::Pcre(Pcre { regex, negated, ..Pcre::default() }));
    Ok(())
}

fn modbus_function(draft: &mut Draft<'_, '_>, argument: &str) -> Result {
    let named = argument.starts_with(char::is_alphabetic);
    modbus(draft, "function", if named { choice(argument, &MODBUS_FUNCTIONS)? } else { number(argument)? })
}

fn modbus(draft: &mut Draft<'_, '_>, what: &str, value: u8) -> Result {
    draft.rule.field_tests.push(FieldTest { keyword: "modbus", argument: format!("{what} {value}").into() });
    Ok(())
}

fn no_effect(draft: &mut Draft<'_, '_>, _: &str) -> Result {
    draft.warnings.push(Fault::new("this keyword has no effect; the rest of the rule works"));
    Ok(())
}
