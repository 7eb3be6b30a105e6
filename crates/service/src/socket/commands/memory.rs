//! Memory caps.

use engine::worker::Memcap;
use serde_json::json;

use super::Kind::Text;
use super::{Answer, Call, Command, command};

pub const COMMANDS: &[Command] = &[
    command("memcap-list", &[], "The memory caps that can be changed", list),
    command("memcap-show", &[("config", Text)], "One memory cap", show),
    command("memcap-set", &[("config", Text), ("memcap", Text)], "Change a memory cap; 0 lifts it", set),
];

const CAPS: [(&str, Memcap); 4] = [
    ("stream", Memcap::Stream),
    ("stream-reassembly", Memcap::Reassembly),
    ("flow", Memcap::Flow),
    ("defrag", Memcap::Defrag),
];

fn named(call: &Call<'_>) -> Result<(&'static str, Memcap), String> {
    let wanted = call.text("config")?;
    Ok(CAPS
        .into_iter()
        .find(|(name, _)| *name == wanted)
        .ok_or("Memcap value not found. Use 'memcap-list' to show all")?)
}

/// In the largest unit that it is a whole number of.
fn size(bytes: u64) -> String {
    match [("gb", 30), ("mb", 20), ("kb", 10)].into_iter().find(|&(_, shift)| bytes.trailing_zeros() >= shift) {
        _ if bytes == u64::MAX => "unlimited".to_owned(),
        Some((unit, shift)) => format!("{}{unit}", bytes >> shift),
        None => bytes.to_string(),
    }
}

fn list(call: &Call<'_>) -> Answer {
    Ok(CAPS.iter().map(|&(name, cap)| json!({ "name": name, "value": size(call.sensor.engine.memcap(cap)) })).collect())
}

fn show(call: &Call<'_>) -> Answer {
    Ok(json!({ "value": size(call.sensor.engine.memcap(named(call)?.1)) }))
}

fn set(call: &Call<'_>) -> Answer {
    let (name, cap) = named(call)?;
    let bytes =
        protocols::parse_size(call.text("memcap")?).ok_or("error parsing memcap specified, value not changed")?;
    let too_low =
        |least| format!("memcap value specified for '{name}' is less than the memory in use: {}", size(least));
    call.sensor.engine.set_memcap(cap, if bytes == 0 { u64::MAX } else { bytes }).map_err(too_low)?;
    Ok(format!("memcap value for '{name}' updated: {bytes} {}", if bytes == 0 { "(unlimited)" } else { "" }).into())
}
