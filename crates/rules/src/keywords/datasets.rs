//! Keywords that look a buffer or an address up in data kept outside the rule.

use std::path::{Component, Path};

use super::row::{Builtin, keyword};
use crate::parse::value::{
    choice, first_item, items, lookup, negation, number, required, set_once, settings, unexpected,
};
use crate::parse::{Draft, Fault, Result, ensure};
use crate::{Check, Datarep, Dataset, DatasetVerb, Hosts, IntTest, JsonLayout, PacketTest, SetDeclaration, SetKind};

pub(super) const KEYWORDS: &[Builtin] = &[
    keyword("dataset", "Look the buffer up in a set, or add it to one", dataset).suricata(),
    keyword("datarep", "Compare the buffer's reputation in a set with a value", datarep).suricata(),
    keyword("iprep", "Compare an address's reputation with a value", iprep).suricata(),
    keyword("geoip", "The country of an address", geoip).suricata(),
];

const HOSTS: [(&str, Hosts); 5] = [
    ("src", Hosts::Source),
    ("dst", Hosts::Destination),
    ("dest", Hosts::Destination),
    ("any", Hosts::Either),
    ("both", Hosts::Both),
];

fn dataset(draft: &mut Draft<'_, '_>, argument: &str) -> Result {
    use DatasetVerb::{IsNotSet, IsSet, Set, Unset};
    let (verb, rest) = first_item(argument);
    let (name, options) = first_item(rest);
    let verb = choice(verb, &[("set", Set), ("unset", Unset), ("isset", IsSet), ("isnotset", IsNotSet)])?;
    let (set, subdomains) = declaration(draft, name, options)?;
    let reads_only = matches!(verb, IsSet | IsNotSet);
    ensure!(reads_only || !subdomains, "`match subdomain` works only with `isset` and `isnotset`");
    ensure!(reads_only || set.json.is_none(), "a set in JSON works only with `isset` and `isnotset`");
    ensure!(
        !subdomains || set.kind.is_none_or(|kind| kind == SetKind::String),
        "`match subdomain` needs `type string`"
    );
    draft.push(Check::Dataset(Box::new(Dataset { verb, subdomains, set })), false)
}

fn datarep(draft: &mut Draft<'_, '_>, argument: &str) -> Result {
    let (name, rest) = first_item(argument);
    let (operator, rest) = first_item(rest);
    let (value, options) = first_item(rest);
    let test = IntTest::parse_up_to(&[operator, value].concat(), &[], u16::MAX.into())?;
    let (set, _) = declaration(draft, name, options)?;
    draft.push(Check::Datarep(Box::new(Datarep { set, test })), false)
}

/// Also says whether `match subdomain` is among the options.
fn declaration(draft: &Draft<'_, '_>, name: &str, options: &str) -> Result<(SetDeclaration, bool)> {
    ensure!(draft.sticky().is_some(), "a set needs a sticky buffer before it");
    ensure!(!name.is_empty() && !name.contains(' '), "the set needs a name without spaces");
    let mut set = SetDeclaration { name: name.into(), ..SetDeclaration::default() };
    let (mut json, mut is_json, mut subdomains) = (JsonLayout::default(), false, false);
    for (option, value) in settings(options) {
        ensure!(!value.is_empty() || option == "remove_key", "`{option}` needs a value");
        match option {
            "type" => set.kind = Some(choice(value, &SetKind::NAMES)?),
            "load" | "save" | "state" => {
                draft.context.allow_file()?;
                if option != "save" {
                    set_once(&mut set.load, value.into(), "the file to load")?;
                }
                if option != "load" {
                    set_once(&mut set.save, writable(draft, value)?, "the file to save")?;
                }
            }
            "memcap" => set.memcap = Some(number(value)?),
            "hashsize" => set.hash_size = Some(number(value)?),
            "match" => subdomains = choice(value, &[("subdomain", true)])?,
            "format" => {
                let formats = [("csv", (false, false)), ("json", (true, false)), ("ndjson", (true, true))];
                (is_json, json.lines) = choice(value, &formats)?;
            }
            "value_key" => json.value_key = value.into(),
            "array_key" => json.array_key = Some(value.into()),
            "context_key" => json.context_key = Some(value.into()),
            "remove_key" => json.remove_key = true,
            _ => return Err(unexpected(option, &["type", "load", "save", "state", "memcap", "hashsize", "format"])),
        }
    }
    ensure!(!is_json || !json.value_key.is_empty(), "a set in JSON needs a `value_key`");
    ensure!(!is_json || set.save.is_none(), "a set in JSON cannot be saved");
    set.json = is_json.then_some(json);
    Ok((set, subdomains))
}

/// Rules come from third parties, so they may write only inside the data folder.
fn writable(draft: &Draft<'_, '_>, path: &str) -> Result<Box<str>> {
    let options = &draft.context.options;
    ensure!(!options.forbid_dataset_writes, "rules may not save sets: datasets.rules.allow-write is off");
    let confined = Path::new(path).components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
    if confined || options.allow_absolute_dataset_paths {
        return Ok(path.into());
    }
    let fault = Fault::new(format!("`{path}` is outside the data folder"));
    Err(fault.suggest("use a relative path without `..`, or set datasets.rules.allow-absolute-filenames"))
}

fn iprep(draft: &mut Draft<'_, '_>, argument: &str) -> Result {
    const HIGHEST_SCORE: u64 = 127;
    let (hosts, category, score) = match items(argument).collect::<Vec<_>>()[..] {
        [hosts, category, "isset"] => (hosts, category, Some(IntTest::between(0, u64::MAX))),
        [hosts, category, "isnotset"] => (hosts, category, None),
        [hosts, category, operator, value] => {
            (hosts, category, Some(IntTest::parse_up_to(&[operator, value].concat(), &[], HIGHEST_SCORE)?))
        }
        _ => return Err(Fault::new("expected `side, category, operator, score` or `side, category, isset`")),
    };
    draft.test(PacketTest::Reputation { hosts: choice(hosts, &HOSTS)?, category: category.into(), score })
}

fn geoip(draft: &mut Draft<'_, '_>, argument: &str) -> Result {
    let (first, rest) = first_item(argument);
    let (hosts, list) = lookup(first, &HOSTS).map_or((Hosts::Either, argument), |hosts| (hosts, rest));
    let (negated, list) = negation(list);
    let code = |text: &str| {
        let code = <[u8; 2]>::try_from(text.as_bytes()).map(|code| code.map(|letter| letter.to_ascii_uppercase()));
        code.map_err(|_| Fault::new(format!("`{text}` is not a two-letter country code")))
    };
    let countries = items(list).map(code).collect::<Result<Vec<_>>>()?;
    required(countries.first(), "country")?;
    draft.test(PacketTest::Country { hosts, countries, negated })
}
