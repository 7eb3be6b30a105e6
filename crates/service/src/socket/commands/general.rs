//! What a sensor says about itself, its counters and its flows.

use engine::SURICATA_VERSION;
use output::Counter;
use serde_json::{Value, json};

use super::Kind::{Number, Text};
use super::{Answer, Call, Command, command, ruleset};
use crate::Mode;

pub const COMMANDS: &[Command] = &[
    command("shutdown", &[], "Inspect and log what has been read, then exit", shutdown),
    command("version", &[], "The Suricata release that lapwing stands in for, and its own", version),
    command("uptime", &[], "Seconds since the start", |call| Ok(call.sensor.engine.uptime().into())),
    command("running-mode", &[], "single, autofp or workers", running_mode),
    command("capture-mode", &[], "Where the traffic comes from", capture_mode),
    command("conf-get", &[("variable", Text)], "The value that a setting had at the start", setting),
    command("dump-counters", &[], "All counters as they are now, in total and for each worker", counters),
    command("reopen-log-files", &[], "Open the logs afresh, after they have been moved", reopen),
    command("get-flow-stats-by-id", &[("flow_id", Number)], "The packets, bytes and age of an open flow", flow),
];

fn shutdown(call: &Call<'_>) -> Answer {
    call.sensor.shut_down();
    Ok("Closing Suricata".into())
}

fn version(_: &Call<'_>) -> Answer {
    Ok(format!("{SURICATA_VERSION} RELEASE (lapwing {})", env!("CARGO_PKG_VERSION")).into())
}

fn running_mode(call: &Call<'_>) -> Answer {
    let usual = if matches!(call.sensor.mode, Mode::Live(_)) { "workers" } else { "autofp" };
    Ok(call.sensor.settings.options().text("runmode").unwrap_or(usual).into())
}

fn capture_mode(call: &Call<'_>) -> Answer {
    Ok(match call.sensor.mode {
        Mode::Captures => "PCAP_FILE".into(),
        Mode::Queue(_) => "UNIX_SOCKET".into(),
        Mode::Live(method @ ("af-packet" | "af-xdp" | "pcap")) => {
            format!("{}_DEV", method.replace('-', "_").to_uppercase()).into()
        }
        Mode::Live(method) => method.to_uppercase().into(),
    })
}

fn setting(call: &Call<'_>) -> Answer {
    Ok(call.sensor.settings.shown(call.text("variable")?).ok_or("Unable to get value")?.into())
}

fn counters(call: &Call<'_>) -> Answer {
    let snapshot = call.sensor.engine.snapshot();
    let mut all = nested(&snapshot.totals);
    all["uptime"] = snapshot.uptime.into();
    all["threads"] =
        Value::Object(snapshot.threads.iter().map(|(name, counters)| (name.clone(), nested(counters))).collect());
    if let Some(rules) = snapshot.rules {
        let mut engine = ruleset::counts(rules);
        engine["last_reload"] = ruleset::last_reload(rules).into();
        all["detect"]["engines"] = json!([engine]);
    }
    Ok(all)
}

/// Dotted names as objects within objects.
fn nested(counters: &[Counter]) -> Value {
    let mut all = json!({});
    for (name, value) in counters {
        let place = name.split('.').try_fold(&mut all, |parent, key| (!parent.is_number()).then(|| &mut parent[key]));
        place.into_iter().for_each(|place| *place = (*value).into());
    }
    all
}

fn reopen(call: &Call<'_>) -> Answer {
    call.sensor.reopen_logs();
    Ok("done".into())
}

fn flow(call: &Call<'_>) -> Answer {
    let id = call.number("flow_id")?;
    let found = call.sensor.engine.control().ask(move |worker| {
        let flow = worker.flow(id)?;
        let [to_server, to_client] = flow::Direction::BOTH.map(|direction| &flow.totals[direction]);
        Some(json!({
            "pkts_toserver": to_server.packets, "pkts_toclient": to_client.packets,
            "bytes_toserver": to_server.bytes, "bytes_toclient": to_client.bytes,
            "age": flow.last.seconds().saturating_sub(flow.start.seconds()),
        }))
    });
    Ok(found.into_iter().find_map(|(_, stats)| stats).ok_or("Not found")?)
}
