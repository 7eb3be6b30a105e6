//! The interfaces of a live run.

use serde_json::{Map, json};

use super::Kind::Text;
use super::{Answer, Call, Command, command, counted};

pub const COMMANDS: &[Command] = &[
    command("iface-list", &[], "The interfaces", list),
    command("iface-stat", &[("iface", Text)], "The packets that an interface has had, and lost", statistics),
];

fn list(call: &Call<'_>) -> Answer {
    Ok(counted("ifaces", call.sensor.engine.interfaces().iter().map(|interface| &interface.name[..])))
}

fn statistics(call: &Call<'_>) -> Answer {
    let (name, engine) = (call.text("iface")?, call.sensor.engine);
    let interface =
        engine.interfaces().iter().find(|interface| interface.name == name).ok_or("Iface does not exist")?;
    let totals = engine.snapshot().totals;
    let total = |wanted| totals.iter().find(|(name, _)| name == wanted).map_or(0, |&(_, value)| value);
    let lost = interface.lost();
    let dropped: u64 = lost.iter().map(|(_, count)| count).sum();
    Ok(json!({
        // Those lost in our queues had been received.
        "pkts": (interface.received.get() + dropped).saturating_sub(interface.queue.get()),
        "drop": dropped,
        "invalid-checksums": total("tcp.invalid_checksum"),
        "bypassed": total("capture.bypassed"),
        "lost": Map::from_iter(lost.map(|(place, count)| (place.to_owned(), count.into()))),
        "up": interface.is_up(),
    }))
}
