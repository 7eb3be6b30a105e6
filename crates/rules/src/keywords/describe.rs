//! Keywords that describe a rule and its alerts.

use super::row::{Builtin, keyword};
use crate::parse::value::{choice, first_item, items, number, quoted, set_once, unquoted};
use crate::parse::{Draft, Fault, Result, ensure, swallowed_keyword};
use crate::{Dialect, Target};

pub(super) const KEYWORDS: &[Builtin] = &[
    keyword("msg", "The text of the alert", message),
    keyword("sid", "The rule's number", |d, a| set_once(&mut d.pending.sid, positive(a)?, "`sid`")),
    keyword("rev", "The rule's revision", |d, a| set_once(&mut d.pending.rev, positive(a)?, "`rev`")),
    keyword("gid", "The group that the rule's number belongs to", |d, a| {
        number(unquoted(a)).map(|gid| d.rule.description.gid = gid)
    }),
    keyword("classtype", "The alert's category and default priority", class),
    keyword("priority", "The alert's severity; 1 is the highest", priority),
    keyword("reference", "Where to read more", reference),
    keyword("metadata", "Free keys and values, copied to the alert", metadata),
    keyword("target", "Which end is under attack: src_ip or dest_ip", target),
    // Read before the rest of the rule, which may be meant for another release.
    keyword("requires", "Skip the rule unless the engine has a version, feature or keyword", |_, _| Ok(())).suricata(),
];

fn positive(argument: &str) -> Result<u32> {
    let value = number(unquoted(argument))?;
    ensure!(value > 0, "the number must be at least 1");
    Ok(value)
}

fn message(draft: &mut Draft<'_, '_>, argument: &str) -> Result {
    ensure!(draft.rule.description.message.is_empty(), "`msg` is given twice");
    let text = quoted(argument)?;
    if memchr::memchr2(b'\\', b'"', text.as_bytes()).is_none() {
        draft.rule.description.message = text.into();
        return Ok(());
    }
    if let Some(keyword) = swallowed_keyword(argument, &draft.context.lexicon).filter(|_| !text.contains("\\\"")) {
        let warning = Fault::new(format!("`{keyword}` has become part of the message"));
        draft.warnings.push(warning.suggest(format!("is a `;` missing before `{keyword}`?")));
    }
    let mut characters = text.chars();
    let unescaped =
        std::iter::from_fn(|| characters.next().and_then(|c| if c == '\\' { characters.next() } else { Some(c) }));
    draft.rule.description.message = unescaped.collect();
    Ok(())
}

/// A name that the classification or reference file lacks is a warning, once, unless the keyword is strict.
fn report_unknown(draft: &mut Draft<'_, '_>, keyword: &str, fault: Fault) -> Result {
    if draft.context.options.strict_keywords.iter().any(|strict| strict == keyword || strict == "all") {
        return Err(fault);
    }
    draft.warnings.push(fault);
    Ok(())
}

fn class(draft: &mut Draft<'_, '_>, name: &str) -> Result {
    let name = unquoted(name);
    ensure!(name.bytes().all(|c| c.is_ascii_alphanumeric() || b"-_".contains(&c)), "`{name}` cannot name a class");
    let class = match draft.context.catalog.class(name) {
        Some(class) => class,
        None => {
            report_unknown(draft, "classtype", Fault::unknown("class", name, draft.context.catalog.class_names()))?;
            draft.context.catalog.add_unknown_class(name)
        }
    };
    let chosen = &mut draft.rule.description.class;
    if chosen.as_ref().is_none_or(|earlier| class.priority < earlier.priority) {
        *chosen = Some(class);
    }
    Ok(())
}

fn priority(draft: &mut Draft<'_, '_>, argument: &str) -> Result {
    let priority = u8::try_from(number::<u32>(unquoted(argument))?).unwrap_or(u8::MAX);
    draft.pending.priority = Some(draft.pending.priority.map_or(priority, |earlier| earlier.min(priority)));
    Ok(())
}

fn reference(draft: &mut Draft<'_, '_>, argument: &str) -> Result {
    let (system, id) = first_item(unquoted(argument));
    ensure!(!id.is_empty(), "a reference is a system and an identifier, such as `cve,2014-0160`");
    let id = unquoted(id);
    let url = match draft.context.catalog.reference_prefix(system) {
        Some(_) if id.split_once("://").is_some_and(|(scheme, _)| scheme.bytes().all(|c| c.is_ascii_alphabetic())) => {
            id.into()
        }
        Some(prefix) => [prefix, id].concat(),
        None => {
            let fault = Fault::unknown("reference system", system, draft.context.catalog.reference_systems());
            report_unknown(draft, "reference", fault)?;
            draft.context.catalog.add_reference_system(system, "");
            id.into()
        }
    };
    draft.rule.description.references.push(url.into());
    Ok(())
}

fn metadata(draft: &mut Draft<'_, '_>, argument: &str) -> Result {
    let all = &mut draft.rule.description.metadata.0;
    all.reserve_exact(argument.split(',').count());
    all.extend(argument.split(',').map(|entry| draft.context.catalog.metadata_entry(entry.trim())));
    if draft.rule.dialect == Dialect::Suricata {
        return Ok(());
    }
    let mut services = items(argument).filter_map(|entry| entry.strip_prefix("service "));
    services.try_for_each(|service| super::snort::services(draft, service))
}

fn target(draft: &mut Draft<'_, '_>, argument: &str) -> Result {
    const TARGETS: [(&str, Target); 3] =
        [("src_ip", Target::Source), ("dest_ip", Target::Destination), ("dst_ip", Target::Destination)];
    let target = choice(argument, &TARGETS)?;
    ensure!(*draft.rule.description.target.get_or_insert(target) == target, "the rule has two different targets");
    Ok(())
}
