//! Keywords that keep state between packets.

use super::content;
use super::row::{Builtin, keyword};
use crate::parse::value::{COMPARISONS, choice, first_item, number, number_in, settings, unexpected, unquoted};
use crate::parse::{Draft, Result, ensure};
use crate::{BitScope, BitVerb, IntegerValue, IntegerVerb, StateOp, TextScope};

pub(super) const KEYWORDS: &[Builtin] = &[
    keyword("flowbits", "Set or test a named bit on the flow", |d, a| bits(d, a, flowbits)),
    keyword("xbits", "Set or test a bit on a host, a pair of hosts or a transaction", |d, a| bits(d, a, xbits))
        .suricata(),
    keyword("hostbits", "Set or test a bit on a host", |d, a| bits(d, a, hostbits)).suricata(),
    keyword("flowint", "Change or test a named counter on the flow", flowint).suricata(),
    keyword("flowvar", "Test text that a pcre stored on the flow", |d, a| text(d, TextScope::Flow, a)).suricata(),
    keyword("pktvar", "Test text that a pcre stored on the packet", |d, a| text(d, TextScope::Packet, a)).suricata(),
];

/// In seconds.
const XBITS_LIFETIME: u32 = 30;
const HOSTBITS_LIFETIME: u32 = 300;

const VERBS: [(&str, BitVerb); 5] = [
    ("set", BitVerb::Set),
    ("isset", BitVerb::IsSet),
    ("isnotset", BitVerb::IsNotSet),
    ("unset", BitVerb::Unset),
    ("toggle", BitVerb::Toggle),
];

fn push(draft: &mut Draft<'_, '_>, operation: StateOp) -> Result {
    draft.pending.content_is_latest = false;
    draft.rule.state.push(operation);
    Ok(())
}

/// Reads the `verb, name` that all kinds of bit start with, and passes them on with the rest.
fn bits(
    draft: &mut Draft<'_, '_>,
    argument: &str,
    kind: fn(&mut Draft<'_, '_>, BitVerb, &str, &str) -> Result,
) -> Result {
    if argument == "noalert" {
        draft.rule.noalert = true;
        return Ok(());
    }
    let (verb, rest) = first_item(argument);
    let (name, options) = first_item(rest);
    let verb = choice(verb, &VERBS)?;
    ensure!(!name.is_empty(), "the bit needs a name");
    kind(draft, verb, name, options)
}

/// Snort's third item names a group, which matters only to verbs that are not supported.
fn flowbits(draft: &mut Draft<'_, '_>, verb: BitVerb, names: &str, _group: &str) -> Result {
    let snort = !draft.is_suricata();
    let is_test = matches!(verb, BitVerb::IsSet | BitVerb::IsNotSet);
    for alternatives in names.split(|c| snort && c == '&') {
        let names = alternatives.split(|c| is_test && c == '|').map(str::trim).filter(|name| !name.is_empty());
        let names: Vec<Box<str>> = names.map(Into::into).collect();
        ensure!(!names.is_empty() && !names.iter().any(|name| name.contains(' ')), "a bit needs a name without spaces");
        push(draft, StateOp::Bit { scope: BitScope::Flow, verb, names, expire: None })?;
    }
    Ok(())
}

fn xbits(draft: &mut Draft<'_, '_>, verb: BitVerb, name: &str, options: &str) -> Result {
    const SCOPES: [(&str, BitScope); 4] = [
        ("ip_src", BitScope::SourceHost),
        ("ip_dst", BitScope::DestinationHost),
        ("ip_pair", BitScope::HostPair),
        ("tx", BitScope::Transaction),
    ];
    let (mut scope, mut expire) = (BitScope::SourceHost, XBITS_LIFETIME);
    for (option, value) in settings(options) {
        match option {
            "track" => scope = choice(value, &SCOPES)?,
            "expire" => expire = number_in(value, 1..=u32::MAX.into())? as u32,
            _ => return Err(unexpected(option, &["track", "expire"])),
        }
    }
    push(draft, StateOp::Bit { scope, verb, names: vec![name.into()], expire: Some(expire) })
}

fn hostbits(draft: &mut Draft<'_, '_>, verb: BitVerb, name: &str, host: &str) -> Result {
    let scope = match host {
        "" => BitScope::SourceHost,
        _ => choice(host, &[("src", BitScope::SourceHost), ("dst", BitScope::DestinationHost)])?,
    };
    push(draft, StateOp::Bit { scope, verb, names: vec![name.into()], expire: Some(HOSTBITS_LIFETIME) })
}

fn flowint(draft: &mut Draft<'_, '_>, argument: &str) -> Result {
    let (name, rest) = first_item(argument);
    let (operator, operand) = first_item(rest);
    ensure!(!name.is_empty() && !operator.is_empty(), "expected `name, operator, value` or `name, isset`");
    let value = || match operand.starts_with(char::is_alphabetic) {
        true => Ok(IntegerValue::Named(operand.into())),
        false => number(operand).map(IntegerValue::Literal),
    };
    let verb = match operator {
        "isset" => IntegerVerb::IsSet,
        "notset" | "isnotset" => IntegerVerb::IsNotSet,
        "=" => IntegerVerb::Set(value()?),
        "+" => IntegerVerb::Add(value()?),
        "-" => IntegerVerb::Subtract(value()?),
        _ => IntegerVerb::Compare(choice(operator, &COMPARISONS)?, value()?),
    };
    push(draft, StateOp::Integer { name: name.into(), verb })
}

fn text(draft: &mut Draft<'_, '_>, scope: TextScope, argument: &str) -> Result {
    let (name, value) = first_item(argument);
    push(draft, StateOp::Text { scope, name: name.into(), bytes: content::decode(unquoted(value), true)? })
}
