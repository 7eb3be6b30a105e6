//! What rules remember across flows: host bits and datasets.

use std::net::IpAddr;

use detect::{Name, NamedSet};
use engine::run::wall_clock;
use rules::SetKind;
use serde_json::{Value, json};
use wire::Address;

use super::Kind::{Number, Text};
use super::{Answer, Call, Command, Kind, command, counted};

const HOST: (&str, Kind) = ("ipaddress", Text);
const BIT: (&str, Kind) = ("hostbit", Text);
const SET: (&str, Kind) = ("setname", Text);
const TYPE: (&str, Kind) = ("settype", Text);
const VALUE: (&str, Kind) = ("datavalue", Text);

pub const COMMANDS: &[Command] = &[
    command("add-hostbit", &[HOST, BIT, ("expire", Number)], "Set a host's bit for some seconds", add_bit),
    command("remove-hostbit", &[HOST, BIT], "Unset a host's bit", remove_bit),
    command("list-hostbit", &[HOST], "A host's bits, with the seconds that each has left", list_bits),
    command("dataset-add", &[SET, TYPE, VALUE], "Add a value to a set; a string is in base64", |call| add(call, None)),
    command("dataset-add-json", &[SET, TYPE, VALUE, ("datajson", Text)], "The same, with its context", add_json),
    command("dataset-remove", &[SET, TYPE, VALUE], "Take a value out of a set", remove),
    command("dataset-lookup", &[SET, TYPE, VALUE], "Whether a set has a value", look_up),
    command("dataset-clear", &[SET, TYPE], "Empty a set", clear),
    command("dataset-dump", &[], "Write every set that has a file to save to", dump),
];

fn host(call: &Call<'_>) -> Result<Address, String> {
    Ok(call.text(HOST.0)?.parse::<IpAddr>().map_err(|_| "invalid address string")?.into())
}

fn bit(call: &Call<'_>) -> Result<Name, String> {
    Ok(Name::known(call.text(BIT.0)?).ok_or("hostbit not found")?)
}

fn add_bit(call: &Call<'_>) -> Answer {
    let (host, seconds) = (host(call)?, u32::try_from(call.number("expire")?).unwrap_or(u32::MAX));
    let is_set = call.generation()?.rules.host_bits().set(host, bit(call)?, wall_clock(), seconds);
    if is_set { Ok("hostbit added".into()) } else { Err("the table of bits is at detect.thresholds.memcap".into()) }
}

fn remove_bit(call: &Call<'_>) -> Answer {
    call.generation()?.rules.host_bits().unset(host(call)?, bit(call)?);
    Ok("hostbit removed".into())
}

fn list_bits(call: &Call<'_>) -> Answer {
    let mut bits = call.generation()?.rules.host_bits().of(host(call)?, wall_clock());
    if bits.is_empty() {
        return Err("host not found".into());
    }
    bits.sort_by_key(|(name, _)| name.as_str());
    Ok(counted("hostbits", bits.iter().map(|(name, left)| json!({ "name": name.as_str(), "expire": left }))))
}

fn with_set(call: &Call<'_>, act: impl FnOnce(NamedSet<'_>) -> Result<&'static str, String>) -> Answer {
    let (kind, rules) = (call.text(TYPE.0)?, call.generation()?.rules);
    let (_, kind) =
        SetKind::NAMES.into_iter().find(|(name, _)| name.eq_ignore_ascii_case(kind)).ok_or("unknown settype")?;
    let set = rules.dataset(call.text(SET.0)?).filter(|set| set.kind() == kind).ok_or("set not found or wrong type")?;
    act(set).map(Value::from)
}

fn add(call: &Call<'_>, context: Option<&Value>) -> Answer {
    with_set(call, |set| {
        let is_new = set.add(call.text(VALUE.0)?, context).map_err(|error| format!("failed to add data: {error}"))?;
        Ok(if is_new { "data added" } else { "data already in set" })
    })
}

fn add_json(call: &Call<'_>) -> Answer {
    let context =
        serde_json::from_str(call.text("datajson")?).map_err(|error| format!("datajson is not JSON: {error}"))?;
    add(call, Some(&context))
}

fn remove(call: &Call<'_>) -> Answer {
    with_set(call, |set| {
        Ok(set.remove(call.text(VALUE.0)?)?.then_some("data removed").ok_or("failed to remove data")?)
    })
}

fn look_up(call: &Call<'_>) -> Answer {
    with_set(call, |set| {
        Ok(set.contains(call.text(VALUE.0)?)?.then_some("item found in set").ok_or("item not found in set")?)
    })
}

fn clear(call: &Call<'_>) -> Answer {
    with_set(call, |set| set.clear().map(|()| "dataset cleared").map_err(|error| error.to_string()))
}

fn dump(call: &Call<'_>) -> Answer {
    call.generation()?.rules.save_datasets().map(|()| "datasets dump done".into()).map_err(|error| error.to_string())
}
