//! Reloading the rules, and how their loading went.

use output::RuleCounts;
use serde_json::{Value, json};

use super::{Answer, Call, Command, command};

pub const COMMANDS: &[Command] = &[
    command("reload-rules", &[], "Load the rules again, and wait until they are in force", reload),
    command("ruleset-reload-rules", &[], "The same", reload),
    command("ruleset-reload-nonblocking", &[], "Load the rules again, without waiting", reload_soon),
    command("ruleset-reload-time", &[], "When the rules in force were loaded", reload_time),
    command("ruleset-stats", &[], "How many rules loaded, failed and were skipped", |call| {
        Ok(json!([counts(call.generation()?.counts)]))
    }),
    command("ruleset-failed-rules", &[], "The rules that failed, and why", failed_rules),
];

pub fn counts(rules: RuleCounts) -> Value {
    json!({ "id": 0, "rules_loaded": rules.loaded, "rules_failed": rules.failed, "rules_skipped": rules.skipped })
}

pub fn last_reload(rules: RuleCounts) -> String {
    let time = jiff::Timestamp::from_microsecond(rules.last_reload.0 as i64).unwrap_or_default();
    time.to_zoned(jiff::tz::TimeZone::system()).strftime("%Y-%m-%dT%H:%M:%S%.6f%z").to_string()
}

fn reload(call: &Call<'_>) -> Answer {
    call.sensor.reload().map(|()| "done".into())
}

fn reload_soon(call: &Call<'_>) -> Answer {
    call.generation()?;
    call.sensor.reload_soon();
    Ok("done".into())
}

fn reload_time(call: &Call<'_>) -> Answer {
    Ok(json!([{ "id": 0, "last_reload": last_reload(call.generation()?.counts) }]))
}

fn failed_rules(call: &Call<'_>) -> Answer {
    let describe = |rules::Diagnostic { location, source, message, .. }: &_| {
        let file = location.file.to_string_lossy();
        json!({ "tenant_id": 0, "rule": source, "filename": file, "line": location.line, "error": message })
    };
    Ok(call.generation()?.errors.iter().map(describe).collect())
}
