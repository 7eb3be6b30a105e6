//! Keywords that make a rule do something when it matches.

use super::row::{Builtin, keyword};
use crate::parse::value::{choice, first_item, first_word, items, lookup, number, required, settings, unexpected};
use crate::parse::{Draft, Result, ensure};
use crate::{Effect, Scope, Side, Subsystem, Tag, TagSubject, TagUnit};

pub(super) const KEYWORDS: &[Builtin] = &[
    keyword("noalert", "Act without logging an alert", |d, _| alert(d, false)).bare().suricata(),
    keyword("alert", "Log an alert even though the action is pass", |d, _| alert(d, true)).bare().suricata(),
    keyword("bypass", "Stop inspecting the flow", |d, _| add(d, Effect::Bypass)).bare().suricata(),
    keyword("tag", "Log further packets of the session or host", tag),
    keyword("filestore", "Store the file, or all of a transaction's or flow's", filestore).optional().suricata(),
    keyword("tls.store", "Store the certificate", |d, _| add(d, Effect::TlsStore))
        .bare()
        .also(&["tls_store"])
        .suricata(),
    keyword("config", "Turn off logging for the transaction or flow", config).suricata(),
    keyword("nfq_set_mark", "Set the packet's netfilter mark", set_mark).suricata(),
];

const DEFAULT_TAGGED_PACKETS: u32 = 256;

fn add(draft: &mut Draft<'_, '_>, effect: Effect) -> Result {
    draft.rule.effects.push(effect);
    Ok(())
}

fn alert(draft: &mut Draft<'_, '_>, wanted: bool) -> Result {
    (draft.rule.also_alert, draft.rule.noalert) = (wanted, !wanted);
    Ok(())
}

/// `host, 100, packets, src`, or Snort 3's `host_src, packets 100`.
fn tag(draft: &mut Draft<'_, '_>, argument: &str) -> Result {
    const SUBJECTS: [(&str, TagSubject); 4] = [
        ("session", TagSubject::Session),
        ("host", TagSubject::DestinationHost),
        ("host_src", TagSubject::SourceHost),
        ("host_dst", TagSubject::DestinationHost),
    ];
    const UNITS: [(&str, TagUnit); 3] =
        [("packets", TagUnit::Packets), ("bytes", TagUnit::Bytes), ("seconds", TagUnit::Seconds)];
    let (subject, rest) = first_item(argument);
    let mut subject = choice(subject, &SUBJECTS)?;
    let (mut count, mut unit) = (None, None);
    for word in items(rest).flat_map(str::split_whitespace) {
        match word {
            "src" | "dst" if subject == TagSubject::Session => {}
            "src" => subject = TagSubject::SourceHost,
            "dst" => subject = TagSubject::DestinationHost,
            "exclusive" => {}
            _ if word.starts_with(char::is_alphabetic) => unit = Some(choice(word, &UNITS)?),
            _ => count = Some(number(word)?),
        }
    }
    ensure!(count.is_some() == unit.is_some(), "give both a count and its unit: packets, bytes or seconds");
    let (count, unit) = count.zip(unit).unwrap_or((DEFAULT_TAGGED_PACKETS, TagUnit::Packets));
    add(draft, Effect::Tag(Tag { subject, count, unit }))
}

fn filestore(draft: &mut Draft<'_, '_>, argument: &str) -> Result {
    const DIRECTIONS: [(&str, Option<Side>); 5] = [
        ("request", Some(Side::ToServer)),
        ("to_server", Some(Side::ToServer)),
        ("response", Some(Side::ToClient)),
        ("to_client", Some(Side::ToClient)),
        ("both", None),
    ];
    const SCOPES: [(&str, Scope); 4] =
        [("file", Scope::File), ("tx", Scope::Transaction), ("flow", Scope::Flow), ("ssn", Scope::Flow)];
    let (mut side, mut scope) = (None, Scope::File);
    for word in items(argument) {
        match lookup(word, &SCOPES) {
            Some(chosen) => scope = chosen,
            None => side = choice(word, &DIRECTIONS)?,
        }
    }
    add(draft, Effect::FileStore { side, scope })
}

fn config(draft: &mut Draft<'_, '_>, argument: &str) -> Result {
    const SCOPES: [(&str, Scope); 3] = [("tx", Scope::Transaction), ("flow", Scope::Flow), ("packet", Scope::Packet)];
    let (first, rest) = first_item(argument);
    let (subsystem, verb) = first_word(first);
    let subsystem = choice(subsystem, &[("logging", Subsystem::Logging), ("tracking", Subsystem::Tracking)])?;
    choice(verb, &[("disable", ())])?;
    let (mut kind, mut scope) = (None, None);
    for (name, value) in settings(rest) {
        match name {
            "type" => kind = Some(choice(value, &SCOPES)?),
            "scope" => scope = Some(choice(value, &SCOPES)?),
            _ => return Err(unexpected(name, &["type", "scope"])),
        }
    }
    required(kind, "type")?;
    let before_flow = draft.rule.protocol.hook.as_deref() == Some("pre_flow");
    ensure!(subsystem == Subsystem::Logging || before_flow, "tracking can be disabled only in the `pre_flow` hook");
    add(draft, Effect::Config { subsystem, scope: required(scope, "scope")? })
}

fn set_mark(draft: &mut Draft<'_, '_>, argument: &str) -> Result {
    let (mark, mask) = argument.split_once('/').unwrap_or((argument, "0xffff"));
    add(draft, Effect::SetMark { mark: number(mark.trim())?, mask: number(mask.trim())? })
}
